"""Writes an ATen graph as the body of a region."""

import operator
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable
from typing import Any, Protocol

import sympy
import torch
from torch import Tensor, fx

from edgewise.capture import numbers
from edgewise.capture.arrays import Array, Axes, Axis, Extent, spans
from edgewise.capture.aten import AtenGraph, origin_of
from edgewise.capture.context import Context
from edgewise.capture.hoisting import Evaluation, Hoisting, Operand
from edgewise.capture.rules import RULES
from edgewise.ir_text import Builder, Location, NotCompilable, Type, Value

Computation = Callable[[Evaluation], Any]
_NUMBERS = (torch.SymInt, torch.SymFloat, torch.SymBool, int, float)


class Region(Protocol):
    """Where the ops go, and where their inputs come from.

    A table is the set of rows, such as the sources, that some inputs are gathered from.
    """

    builder: Builder
    # The table that the region runs over, if an input can be added to it.
    own_table: Hashable | None
    # If not, a result of half precision is left as the f32 that it was computed in.
    rounds_results: bool

    def input(self, key: Hashable) -> Value:
        """This row, or mailbox, of an input of the trace."""

    def table_of(self, key: Hashable) -> Hashable | None:
        """The table that an input is gathered from. None if it exists only inside the kernel."""

    def computed(
        self, key: Hashable, table: Hashable | None, type: Type, how: Computation
    ) -> Value:
        """What PyTorch computes before the kernel: a row for each of a table's, or one for all."""

    def looked_up(self, table: Hashable, rows: Operand, ids: Operand) -> Value:
        """One of ``rows``. PyTorch computes those, and an id for each of the table's rows."""

    def mailbox(self) -> Value:
        """Any mailbox."""

    def random(self, per_message: bool) -> tuple[Value, int, Value]:
        """The seed, a new stream and the id for a ``graph.random``."""


class Importer(Context):
    """Imports a function of one row, and leaves to PyTorch what needs no row."""

    def __init__(self, graph: AtenGraph, region: Region, location: Location) -> None:
        super().__init__(region.builder, graph.module.graph.output_node())
        self.graph = graph
        self.region = region
        self.hoisting = Hoisting(graph, region.table_of)
        self._location = location
        self._values: dict[fx.Node, Any] = {}
        self._used: dict[fx.Node, set[fx.Node]] = defaultdict(set)
        self.table_lengths: list[torch.Size] = []
        self.symbols[graph.degree] = self.degree

    def run(self, needed: Collection[fx.Node] | None = None) -> dict[Hashable, Value]:
        """The graph's results, for one row. Raises ``NotCompilable``.

        ``needed`` is what ``needed()`` gave after an earlier run. It keeps what PyTorch has taken
        over, such as a whole embedding table, from becoming an argument.
        """
        nodes = [node for node in self.graph.module.graph.nodes if node.op != "output"]
        for node in nodes:
            if needed is None or node in needed or isinstance(node.meta.get("val"), _NUMBERS):
                self._values[node] = self._try_import(node)
        self.node = self.graph.module.graph.output_node()
        results = {key: self._result(key, node) for key, node in self.graph.outputs.items()}
        for node in filter(_has_effect, nodes):
            self.value_of(node)
        return results

    def needed(self) -> set[fx.Node]:
        """The nodes whose values reached the results of ``run``."""
        needed = {self.node}
        for node in reversed(self.graph.module.graph.nodes):
            if node in needed:
                needed |= self._used[node]
        return needed

    def _result(self, key: Hashable, node: fx.Node) -> Value:
        array, example = self.value_of(node), node.meta["val"]
        if array.axes[:1] != self.axes_of([self.graph.rows]) or spans(array.axes, "degree"):
            raise NotCompilable(f"the result {key!r} lacks one row of a fixed shape for each")
        if example.device != self.graph.device:
            raise NotCompilable(f"the result {key!r} is on {example.device}")
        value = (self.cast(array, example.dtype) if self.region.rounds_results else array).value
        return self.builder.reshape(value, [axis.size for axis in array.axes[1:]])

    def value_of(self, node: fx.Node) -> Any:
        """What an earlier node gave. Raises the reason if it could not be imported."""
        self._used[self.node].add(node)
        value = self._values.get(node, NotCompilable("PyTorch computes its operand"))
        if isinstance(value, NotCompilable):
            raise value
        return value

    def _try_import(self, node: fx.Node) -> Any:
        """A failure is kept as the node's value, as PyTorch may yet compute a user of it."""
        self.node = node
        name, location = origin_of(node)
        self.builder.location = location or self._location
        try:
            return self._import(node)
        except NotCompilable as failure:
            if failure.location is None and node.op == "call_function":
                reason = f"{name} is not compiled: {failure.reason}"
                failure = NotCompilable(reason, self.builder.location)
            try:
                if self.hoisting.is_uniform(node) and _is_plain_tensor(node):
                    self._used[node].clear()
                    return self.hoisted(node, None)
            except NotCompilable:
                pass
            return failure.with_traceback(None)

    def _import(self, node: fx.Node) -> Any:
        example: Any = node.meta.get("val")
        if isinstance(example, _NUMBERS):
            return numbers.define(self, node)
        if node in self.graph.inputs:
            if not node.users:
                return None
            return self.array(
                self.region.input(self.graph.inputs[node]), self.axes_of(example.shape)
            )
        if node.op != "call_function":
            has_rows = isinstance(example, Tensor) and self.hoisting.has_own_rows(node)
            if not node.users or not isinstance(example, Tensor):
                raise NotCompilable(f"{node.name} is not a tensor")
            if has_rows and self.region.own_table is None:
                raise NotCompilable("a tensor from outside would need one row for each node")
            return self.hoisted(node, self.region.own_table if has_rows else None)
        if node.target is operator.getitem:
            return self.value_of(node.args[0])[node.args[1]]  # type: ignore[arg-type]
        if node.target not in RULES:
            for operand in node.all_input_nodes:
                self.value_of(operand)
            if _has_effect(node):
                raise NotCompilable("it changes a tensor outside the function")
            raise NotCompilable(f"there is no rule for {node.target}")
        rule = RULES[node.target]
        if rule.takes_nodes:
            result = rule.function(self, *node.args, **node.kwargs)
        else:
            arguments, keywords = fx.node.map_arg((node.args, node.kwargs), self.value_of)
            result = rule.function(self, *arguments, **keywords)
        if isinstance(result, Array):
            self.check(result)
            if not self._is_near(example):
                raise NotCompilable(f"its result is on {example.device}")
        return result

    def _is_near(self, example: Tensor) -> bool:
        """Tracing has checked where PyTorch lets a CPU tensor meet those on a GPU."""
        return example.is_cpu or example.device == self.graph.device

    def hoisted(
        self, node: fx.Node, table: Hashable | None, how: Computation | None = None
    ) -> Array:
        """Leave a node to PyTorch: once for all rows, or for each row of a table."""
        example = node.meta["val"]
        axes = self.axes_of(example.shape)
        type = self._outside_type(example, axes if table is None else axes[1:])
        how = how or self.hoisting.computation(node, table)
        if example.device != self.graph.device and example.dim():
            how = self.hoisting.kept_if_constant(node, _moved(how, self.graph.device))
        return self.array(self.region.computed(node, table, type, how), axes)

    def looked_up(self, table: Hashable, key: Hashable, how: Computation, ids: Operand) -> Array:
        """The current op's result, whose rows are among those that ``how`` computes."""
        axes = self.axes_of(self.example.shape)
        rows = Operand(key, self._outside_type(self.example, axes[1:]), how)
        return self.array(self.region.looked_up(table, rows, ids), axes)

    def _outside_type(self, example: Tensor, row: Axes) -> Type:
        if (
            any(axis.extents for axis in row)
            or not self._is_near(example)
            or example.layout != torch.strided
        ):
            raise NotCompilable(f"a tensor from outside is not a dense one on {self.graph.device}")
        type = Type(tuple(axis.size for axis in row), example.dtype)
        type.require_supported()
        return type

    def is_degree(self, size: torch.SymInt) -> bool:
        return bool(size.node.expr == self.graph.degree)

    def axes_of(self, sizes: Any) -> Axes:
        """The axes of a shape. In a merged one, the rows vary most slowly, and then the degree."""
        extents: dict[sympy.Symbol, Extent] = {self.graph.rows: "rows", self.graph.degree: "degree"}
        axes = []
        for size in sizes:
            expression = sympy.sympify(size.node.expr if isinstance(size, torch.SymInt) else size)
            count, factors = expression.as_coeff_mul()
            if any(factor.is_Pow for factor in factors):
                raise NotCompilable("it pairs each row or message with every other")
            if not set(factors) <= extents.keys() or not count.is_Integer:
                raise NotCompilable("a size depends on the data, or on the mailbox's length")
            held = tuple((name, 1) for symbol, name in extents.items() if symbol in factors)
            axes.append(Axis(int(count), held))
        return tuple(axes)

    def length(self) -> str:
        mailbox, zero = self.region.mailbox(), self.builder.emit("arith.constant 0 : index")
        return self.builder.emit(f"tensor.dim {mailbox}, {zero} : {mailbox.type}")

    def number(self, expression: sympy.Basic) -> Array:
        return numbers.to_array(self, expression)

    def random_source(self, per_message: bool) -> tuple[Value, int, Value]:
        return self.region.random(per_message)


def _moved(how: Computation, device: torch.device) -> Computation:
    return lambda call: how(call).to(device)


def _is_plain_tensor(node: fx.Node) -> bool:
    return isinstance(node.meta.get("val"), Tensor) and not _has_effect(node)


def _has_effect(node: fx.Node) -> bool:
    """Whether an op matters though no result depends on it: it writes, or it checks."""
    schema = getattr(node.target, "_schema", None)
    return schema is not None and (schema.is_mutable or not schema.returns)
