"""Writes the ops between the markers of a user's reduce function as a reduce region."""

import operator
from typing import Any

import sympy
import torch
from torch import Tensor, fx

from edgewise import symbolic
from edgewise.capture import numbers
from edgewise.capture.arrays import ALL, ROWS, Array, Axes, Axis, Extent
from edgewise.capture.context import Context
from edgewise.capture.rules import RULES
from edgewise.deploy.importer import ModelImporter, example_of, export_rule
from edgewise.deploy.indexing import Ids
from edgewise.deploy.tracing import place_in
from edgewise.ir_text import Location, NotCompilable, Type, Value, typed_list
from edgewise.models.sizes import expression_of


def _row(value: Value, name: str) -> Value:
    return Value(name, Type(value.type.shape[1:], value.type.dtype))


def _declared(values: list[Value]) -> str:
    return ", ".join(f"{value}: {value.type}" for value in values)


class _Region(Context):
    """Values from outside it are the model's: static ones as they are, and others by their rows."""

    def __init__(self, outer: ModelImporter, opened: fx.Node) -> None:
        super().__init__(outer.builder, opened)
        self._outer, self._opened = outer, opened
        self._num_nodes, self._degree = map(expression_of, example_of(opened).shape)
        self.symbols[self._degree] = self.degree
        # For each whole tensor, its mailbox, or its row.
        self.messages: dict[Value, Value] = {}
        self.nodes: dict[Value, Value] = {}
        self._values: dict[fx.Node, Any] = {}

    def axes_of(self, sizes: Any) -> Axes:
        extents: dict[sympy.Expr, Extent] = {self._num_nodes: "rows", self._degree: "degree"}
        axes = []
        for size in map(expression_of, sizes):
            count, factors = (1, [size]) if size in extents else size.as_coeff_mul()
            if not set(factors) <= extents.keys():
                raise NotCompilable("a size depends on the data, or on the mailbox's length")
            held = tuple((name, 1) for symbol, name in extents.items() if symbol in factors)
            axes.append(Axis(int(count), held))
        return tuple(axes)

    def length(self) -> str:
        mailbox = next(iter(self.messages.values()))
        return self.builder.emit(f"tensor.dim {mailbox}, {self._outer.index(0)} : {mailbox.type}")

    def number(self, expression: sympy.Basic) -> Array:
        return numbers.to_array(self, expression)

    def random_source(self, per_message: bool) -> tuple[Value, int, Value]:
        return self._outer.random_source(per_message)

    def ops_behind(self, result: fx.Node) -> list[fx.Node]:
        """Those that depend on the mailboxes or the degree, in order."""
        inside: dict[fx.Node, None] = {self._opened: None}
        node = self._opened
        while node is not self._outer.node:
            node = node.next
            if node.target is symbolic.REDUCED or not isinstance(
                node.meta.get("val"), Tensor | tuple | list
            ):
                continue
            sizes = [v for v in map(example_of, node.all_input_nodes) if isinstance(v, _NUMBERS)]
            if any(self._degree in size.node.expr.free_symbols for size in sizes) or any(
                operand in inside for operand in node.all_input_nodes
            ):
                inside[node] = None
        needed = {result}
        for node in reversed(inside):
            if node in needed:
                needed.update(node.all_input_nodes)
        return [node for node in inside if node in needed and node is not self._opened]

    def prepare(self, ops: list[fx.Node], result: fx.Node, ids: Ids) -> None:
        """Emit what the region reads, ahead of it."""
        outer = self._outer
        for node in ops:
            if node.target is symbolic.MAILBOX:
                self._values[node] = self._mailbox(outer.value_of(node.args[1]), ids, node)
        if not self.messages:
            self._mailbox(ids.vector(), ids, self._opened)
        for node in [
            result,
            *(o for op in ops if op not in self._values for o in op.all_input_nodes),
        ]:
            if node not in ops and node not in self._values:
                self._values[node] = self._from_outside(node)

    def _mailbox(self, messages: Array, ids: Ids, node: fx.Node) -> Array:
        whole = self._outer.compacted(messages, ids.mask).value
        mailbox = self.messages.setdefault(whole, Value(self.builder.name(), whole.type))
        return Array(mailbox, self.axes_of(example_of(node).shape))

    def _from_outside(self, node: fx.Node) -> Any:
        if isinstance(example_of(node), _NUMBERS):
            return example_of(node)
        array = self._outer.value_of(node)
        if not any(axis.extents for axis in array.axes):
            return array
        row = self.nodes.setdefault(array.value, _row(array.value, self.builder.name()))
        self.axes_of(example_of(node).shape)  # Its rows must be the destinations.
        axes = [Axis(a.size, tuple(("rows", inner) for _, inner in a.extents)) for a in array.axes]
        return Array(row, tuple(axes))

    def run(self, ops: list[fx.Node], result: fx.Node) -> Array:
        for self.node in ops:
            if self.node not in self._values:
                self.builder.location = place_in(self.node.stack_trace) or Location("<model>", 0)
                self._values[self.node] = self._import(self.node)
        return self._values[result]  # type: ignore[no-any-return]

    def _import(self, node: fx.Node) -> Any:
        arguments: Any
        arguments, keywords = fx.node.map_arg((node.args, node.kwargs), self._values.__getitem__)
        if node.target is operator.getitem:
            return arguments[0][arguments[1]]
        try:
            if node.target not in RULES or RULES[node.target].takes_nodes:
                raise NotCompilable("there is no rule for it in a reduce function")
            result = RULES[node.target].function(self, *arguments, **keywords)
            if isinstance(result, Array):
                self.check(result)
        except NotCompilable as failure:
            raise self._outer.refusal(node, failure) from None
        return result


_NUMBERS = (torch.SymInt, torch.SymFloat, torch.SymBool)


@export_rule(symbolic.REDUCED)
def _reduced(b: ModelImporter, opened: fx.Node, result: fx.Node) -> Array:
    dst, num_dst = opened.args
    ids, region = Ids(b, dst), _Region(b, opened)  # type: ignore[arg-type]
    if ids.mask is None:
        graph = ids.into(example_of(num_dst))
    else:
        # A mailbox has no place for edges that do not count.
        kept = b.compacted(ids.vector(), ids.mask)
        graph = b.from_ids(kept, b.counts[expression_of(example_of(num_dst))].length())
    ops, location = region.ops_behind(result), b.builder.location
    region.prepare(ops, result, ids)
    with b.builder.block() as lines:
        row = region.run(ops, result)
    b.builder.location = location
    if row.axes[0] != ROWS or any(axis.extents for axis in row.axes[1:]):
        raise NotCompilable("a result lacks one row of a fixed shape for each node")
    nodes = list(region.nodes.values())
    sent = [_row(whole, b.builder.name()) for whole in region.messages]
    unread = [Value(b.builder.name(), node.type) for node in nodes]
    clauses = [
        f"graph.update_all {graph} : {graph.type}",
        *([f"dst({typed_list(list(region.nodes))})"] if nodes else []),
        f"edge({typed_list(list(region.messages))})",
        f"message({_declared(unread + sent)}) {{ graph.yield {typed_list(sent)} }}",
        f"reduce({_declared([*region.messages.values(), *nodes])}) {{",
        *(f"  {line}" for line in [*lines, f"graph.yield {typed_list([row.value])}"]),
        f"}} -> {row.value.type.with_rows()}",
    ]
    return b.op("\n    ".join(clauses), (ALL, *row.axes[1:]), row.dtype)
