"""Writes statements as ops on whole tensors, whose first axis has all the nodes or edges."""

import operator
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import sympy
import torch
from torch import Tensor, fx

from edgewise.capture.arrays import ALL, Array, Axes, Axis
from edgewise.capture.context import Context
from edgewise.capture.locations import parse_stack
from edgewise.capture.rules import RULES
from edgewise.ir_text import DYNAMIC, Builder, Location, NotCompilable, Number, Type, Value
from edgewise.models.graph_ops import GraphOp
from edgewise.models.sizes import expression_of
from edgewise.models.statements import Rows, Statement

GRAPH_TYPE = "!graph.graph<i32>"
SEED = Value("%seed", Type((), torch.int64))

GraphOpWriter = Callable[[GraphOp, Callable[[fx.Node], Array]], Array]


class WholeImporter(Context):
    """``keys`` says whether each count is that of the "src" nodes, the "dst" nodes or each "edge".

    Any other size must be a constant. ``fix`` makes one of a symbol.
    """

    def __init__(
        self,
        keys: Mapping[sympy.Expr, str],
        all_counts: Collection[sympy.Expr],
        fix: Callable[[Any], Any],
    ) -> None:
        super().__init__(Builder(), fx.Graph().placeholder("none"))
        self.streams = 0
        self._keys = keys
        self._symbols = set().union(*(count.free_symbols for count in all_counts))
        self._fix = fix
        self._counts: Sequence[sympy.Expr] = ()
        self._constants: dict[Value, Number] = {}

    def enter(self, statement: Statement, count: sympy.Expr) -> None:
        """Go on to a statement whose result has that many rows."""
        op = statement.graph_op
        self._counts = (op.num_edges, op.num_nodes) if op else (count,)
        self.builder.location = parse_stack(statement.node.stack_trace) or Location("<model>", 0)

    def run(
        self, statement: Statement, operands: Mapping[fx.Node, Array], write: GraphOpWriter
    ) -> Array:
        """The result of the statement last entered. Raises ``NotCompilable``."""
        assert statement.recording is not None
        recording, graph_op = statement.recording, statement.graph_op
        values: dict[fx.Node, Any] = {
            placeholder: operands[operand]
            for placeholder, operand in recording.operands.items()
            if operand in operands
        }
        for self.node in needed_ops(statement):
            if graph_op and self.node is graph_op.op:
                values[self.node] = write(graph_op, values.__getitem__)
            else:
                values[self.node] = self._apply_rule(values)
            if isinstance(values[self.node], Array):
                self.check(values[self.node])
        result: Array = values[recording.result]
        return result

    def _apply_rule(self, values: Mapping[fx.Node, Any]) -> Any:
        def convert(argument: Any) -> Any:
            if isinstance(argument, fx.Node):
                return values[argument]
            is_size = isinstance(argument, torch.SymInt | torch.SymFloat)
            return self._fix(argument) if is_size and self._can_fix(argument) else argument

        target = self.node.target
        given: Any = self.node.args, self.node.kwargs
        arguments, keywords = fx.node.map_aggregate(given, convert)
        if target is operator.getitem:
            return arguments[0][arguments[1]]
        # PyTorch detaches what a factory such as `zeros` makes.
        if target is torch.ops.aten.detach.default and self.constant(arguments[0]) is not None:
            return arguments[0]
        if target not in RULES or RULES[target].takes_nodes:
            raise NotCompilable(f"there is no rule for {target}")
        return RULES[target].function(self, *arguments, **keywords)

    def _can_fix(self, size: Any) -> bool:
        return size.node.hint is not None and not size.node.expr.free_symbols & self._symbols

    def rows_of(self, example: Tensor) -> Rows | None:
        """None for a tensor that is the same for every row."""
        axes = self.axes_of(example.shape)
        if any(axis.extents and axis != ALL for axis in axes) or axes.count(ALL) > 1:
            raise NotCompilable("a tensor has no single axis of nodes or edges")
        if ALL in axes:
            return Rows(expression_of(example.shape[axes.index(ALL)]), axes.index(ALL))
        if not all(expression_of(size).is_Integer for size in example.shape):
            raise NotCompilable("the shape of an operand without rows may change")
        return None

    def axes_of(self, sizes: Any) -> Axes:
        return tuple(map(self._axis_of, sizes))

    def _axis_of(self, size: Any) -> Axis:
        expression = expression_of(size)
        if expression in self._counts:
            return ALL
        if expression.is_Integer:
            return Axis(int(expression))
        if self._can_fix(size):
            return Axis(self._fix(size))
        for count in self._counts:
            if (factor := sympy.cancel(expression / count)).is_Integer:
                return ALL._replace(size=int(factor))
        raise NotCompilable("a size depends on the data, or on other nodes or edges")

    def length(self) -> str:
        example = self.example[0] if isinstance(self.example, tuple | list) else self.example
        sizes = [expression_of(size) for size in example.shape]
        count = next((c for c in self._counts if c in sizes), self._counts[0])
        return self.builder.emit(f"graph.count %g[{self._keys[count]}] : {GRAPH_TYPE}")

    def number(self, expression: sympy.Basic) -> Array:
        raise NotCompilable("it uses a number that changes from call to call")

    def random_source(self, per_message: bool) -> tuple[Value, int, Value]:
        if [self._keys[count] for count in self._counts] != ["edge"]:
            raise NotCompilable("it draws numbers for nodes")
        self.streams += 1
        ids = self.builder.op(f"graph.edges %g[edge] : {GRAPH_TYPE}", Type((DYNAMIC,), torch.int64))
        return SEED, self.streams, ids

    def constant(self, array: Array) -> Number | None:
        """The number that all its elements are, if that is known."""
        return self._constants.get(array.value)

    def full(self, number: Number, axes: Sequence[Axis], dtype: torch.dtype) -> Array:
        array = super().full(number, axes, dtype)
        self._constants[array.value] = number
        return array

    def rearrange(self, array: Array, axes: Sequence[Axis], places: Sequence[int]) -> Array:
        return self._like(array, super().rearrange(array, axes, places))

    def with_axes(self, array: Array, axes: Sequence[Axis]) -> Array:
        return self._like(array, super().with_axes(array, axes))

    def _like(self, old: Array, new: Array) -> Array:
        if old.value in self._constants:
            self._constants[new.value] = self._constants[old.value]
        return new


def needed_nodes(statement: Statement) -> set[fx.Node]:
    """Those of its recording whose elements reach the result, other than as ids."""
    assert statement.recording is not None
    needed, graph_op = {statement.recording.result}, statement.graph_op
    for node in reversed(statement.recording.graph.nodes):
        if graph_op and node is graph_op.op:
            needed |= {graph_op.values, graph_op.start} - {None}
        elif node in needed:
            needed.update(node.all_input_nodes)
    return needed


def needed_ops(statement: Statement) -> list[fx.Node]:
    """In order."""
    assert statement.recording is not None
    needed = needed_nodes(statement)
    return [op for op in statement.recording.ops() if op in needed]
