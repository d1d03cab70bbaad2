"""Ops on tensors whose dynamic axis may be any of a model's counts.

Rows that a mask has chosen are not moved: all rows are kept, and reductions skip the others. So a
layer that drops self loops still runs on the caller's graph.
"""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import sympy
import torch
from torch import Tensor, fx

from edgewise.capture import numbers
from edgewise.capture.arrays import (
    ALL,
    UNIT,
    Array,
    Axes,
    Axis,
    combiner,
    identity,
    value_shape,
)
from edgewise.capture.context import Context
from edgewise.capture.rules.layout import replaced
from edgewise.ir_text import (
    DYNAMIC,
    ELEMENT_TYPES,
    Builder,
    NotCompilable,
    Type,
    Value,
    quoted,
)
from edgewise.models.sizes import expression_of


class Graph(NamedTuple):
    """A graph in the IR. ``root`` is the path of the input that has the same nodes."""

    value: str
    type: str
    root: str | None = None

    def __str__(self) -> str:
        return self.value


@dataclass(frozen=True, eq=False)
class Rows:
    """What a count stands for. ``length`` emits the number of stored rows, as an ``index``."""

    length: Callable[[], str]
    # Which of the stored rows count, and whether that is all edges but the self loops.
    mask: Array | None = None
    drops_loops: bool = False
    # False if more rows may be stored than PyTorch has, which must then never show.
    is_exact: bool = True


class RowEmitter(Context):
    """``counts`` has every size that is a dynamic axis."""

    def __init__(self) -> None:
        super().__init__(Builder(), fx.Graph().placeholder("none"))
        self.counts: dict[sympy.Expr, Rows] = {}
        self._current: list[Rows] = []

    def declare(self, size: Any, rows: Rows) -> None:
        """The first meaning of a count stays."""
        count = expression_of(size)
        if self.counts.setdefault(count, rows) is rows and count.is_Symbol:
            self.symbols[count] = functools.partial(self.count_of, rows)

    def _count_in(self, size: Any) -> tuple[sympy.Expr | None, int]:
        expression = expression_of(size)
        if expression in self.counts:
            return expression, 1
        factor, count = expression.as_content_primitive()
        if expression.is_Integer:
            return None, int(expression)
        if count not in self.counts:
            raise NotCompilable("a size depends on the data, or on several counts")
        return count, int(factor)

    def axes_of(self, sizes: Any) -> Axes:
        parts = map(self._count_in, sizes)
        return tuple(Axis(n) if count is None else ALL._replace(size=n) for count, n in parts)

    def rows_in(self, *examples: Any) -> list[Rows]:
        """Those of the dynamic axes of any tensors among the examples."""
        tensors = [t for t in torch.utils._pytree.tree_leaves(examples) if isinstance(t, Tensor)]
        counts = [self._count_in(size)[0] for tensor in tensors for size in tensor.shape]
        return [self.counts[count] for count in counts if count is not None]

    def on(self, rows: Sequence[Rows]) -> None:
        """Set the rows that new tensors get."""
        self._current = list(rows)

    def length(self) -> str:
        return self._current[0].length()

    def number(self, expression: sympy.Basic) -> Array:
        return numbers.to_array(self, expression)

    def random_source(self, per_message: bool) -> tuple[Value, int, Value]:
        raise NotCompilable("it draws random numbers, even in eval mode")

    def index(self, number: int) -> str:
        return self.builder.emit(f"arith.constant {number} : index")

    def length_of(self, value: Value) -> str:
        return self.builder.emit(f"tensor.dim {value}, {self.index(0)} : {value.type}")

    def require_equal(self, actual: Rows, expected: Rows, rule: str) -> None:
        """Fail the call otherwise."""
        counts = f"{actual.length()}, {expected.length()}"
        self.builder.lines.append(f"graph.require_equal {counts}, {quoted(rule)}")

    def as_number(self, length: str) -> Array:
        number = self.builder.emit(f"arith.index_cast {length} : index to i64")
        return self.op(f"tensor.from_elements {number} : tensor<i64>", (), torch.int64)

    def count_of(self, rows: Rows) -> Array:
        require_exact(rows)
        if rows.mask is None:
            return self.as_number(rows.length())
        return self.cast(self._total(self.cast(rows.mask, torch.float64)), torch.int64)._replace(
            axes=()
        )

    def constant(self, tensor: Tensor) -> Value:
        """The tensor's elements, as part of the code."""
        type = Type(tuple(tensor.shape), tensor.dtype)
        elements = tensor.detach().cpu().flatten().clone()
        if tensor.dtype == torch.bool:
            wide = self.constant(elements.to(torch.int8).view(tensor.shape))
            return self.builder.op(f"arith.trunci {wide} : {wide.type} to {type}", type)
        text = f'"0x{elements.view(torch.uint8).numpy().tobytes().hex()}"' if len(elements) else ""
        return self.builder.op(f"arith.constant dense<{text}> : {type}", type)

    def _retyped(self, value: Value, first: int) -> Value:
        type = Type((first, *value.type.shape[1:]), value.type.dtype)
        return self.builder.op(f"tensor.cast {value} : {value.type} to {type}", type)

    def as_rows(self, array: Array, dim: int) -> Array:
        """The array with axis ``dim`` as its dynamic one."""
        if array.axes[dim] == ALL:
            return array
        if any(axis.extents for axis in array.axes):
            raise NotCompilable("it needs two axes of nodes or edges in one tensor")
        order = [dim, *(other for other in range(len(array.axes)) if other != dim)]
        first = self.rearrange(array, [array.axes[i] for i in order], _inverse(order))
        axes = replaced(array.axes, dim, ALL)
        value = self.builder.reshape(first.value, (array.axes[dim].size, *value_shape(axes)[1:]))
        return Array(self._retyped(value, DYNAMIC), axes)

    def as_static(self, array: Array, size: int) -> Array:
        """The inverse, for an array that has that many rows."""
        dim = array.axes.index(ALL)
        order = [dim, *(other for other in range(len(array.axes)) if other != dim)]
        axes = replaced(array.axes, dim, Axis(size))
        moved = tuple(axes[i] for i in order)
        first = self.with_axes(Array(self._retyped(array.value, size), moved), moved)
        return self.rearrange(first, axes, order)

    def from_ids(self, ids: Array, length: str) -> Graph:
        """A loop for each id, among that many nodes."""
        type = f"!graph.graph<{ELEMENT_TYPES[ids.dtype]}>"
        text = f"{ids.value}, {ids.value}, {length}, {length} : {ids.value.type} -> {type}"
        return Graph(self.builder.emit(f"graph.from_coo {text}"), type)

    def _zero_ids(self, length: str) -> Array:
        zero = self.builder.emit("arith.constant 0 : i64")
        return self.op(f"tensor.splat {zero}[{length}] : tensor<?xi64>", [ALL], torch.int64)

    def iota(self, length: str) -> Array:
        """0, 1, 2 and so on."""
        graph = self.from_ids(self._zero_ids(self.index(0)), length)
        text = f"graph.nodes {graph}[src] : {graph.type} -> tensor<?xi64>"
        return self.op(text, [ALL], torch.int64)

    def count(self, graph: Graph, key: str) -> str:
        return self.builder.emit(f"graph.count {graph}[{key}] : {graph.type}")

    def edges(self, graph: Graph, key: str) -> Array:
        return self.op(f"graph.edges {graph}[{key}] : {graph.type}", [ALL], torch.int64)

    def derived(self, op: str, graph: Graph) -> Graph:
        return graph._replace(value=self.builder.emit(f"graph.{op} {graph} : {graph.type}"))

    def gather(self, graph: Graph, key: str, values: Array) -> Array:
        text = f"graph.gather {graph}[{key}], {values.value} : {graph.type}, {values.value.type}"
        return self.op(text, values.axes, values.dtype)

    def lookup(self, table: Array, ids: Array) -> Array:
        text = f"graph.lookup {table.value}, {ids.value} : {table.value.type}, {ids.value.type}"
        return self.op(text, table.axes, table.dtype)

    def along(self, vector: Array, like: Array) -> Array:
        """A vector with a row for each of ``like``'s, ready to broadcast against that."""
        return vector._replace(axes=tuple(ALL if a.extents else UNIT for a in like.axes))

    def masked(self, values: Array, mask: Array | None, other: Any) -> Array:
        if mask is None:
            return values
        self.on([Rows(lambda: self.length_of(values.value))])
        return self.where(self.along(mask, values), values, self.operand(other, values.dtype))

    def fold(self, graph: Graph, kind: str, values: Array, mask: Array | None = None) -> Array:
        """Reduce at each destination. One without edges gets the identity."""
        values = self.masked(values, mask, identity(kind, values.dtype))
        name = combiner(kind, values.dtype).removeprefix("arith.").replace("si", "s")
        text = f"graph.reduce {name} {graph}, {values.value} : {graph.type}, {values.value.type}"
        self.on([Rows(lambda: self.count(graph, "dst"))])
        return self.op(text, values.axes, values.dtype)

    def degrees(self, graph: Graph, mask: Array | None) -> Array:
        if mask is None:
            return self.op(f"graph.degrees {graph} : {graph.type}", [ALL], torch.int64)
        return self.fold(graph, "sum", self.cast(mask, torch.int32))

    def compacted(self, values: Array, mask: Array | None) -> Array:
        """Only the rows that count."""
        if mask is None:
            return values
        flags = self.cast(mask, torch.int8).value
        sparse = "tensor<?xi8, #sparse_tensor.encoding<{map = (i) -> (i : compressed)}>>"
        entries = self.builder.emit(f"sparse_tensor.convert {flags} : {flags.type} to {sparse}")
        ids = Value(self.builder.name(), Type((DYNAMIC,), torch.int64))
        self.builder.lines.append(
            f"{ids}, {self.builder.name()} = graph.disassemble {entries} : {sparse} -> "
            f"{ids.type}, {flags.type} {self.builder.location.attribute()}"
        )
        return self.lookup(values, Array(ids, (ALL,)))

    def _total(self, values: Array) -> Array:
        axes = [UNIT if axis == ALL else axis for axis in values.axes]
        types = f"{values.value.type} -> {Type(value_shape(axes), values.dtype)}"
        return self.op(f"graph.total {values.value} : {types}", axes, values.dtype)

    def reduce(self, kind: str, array: Array, dims: Sequence[int]) -> Array:
        if ALL not in [array.axes[dim] for dim in dims]:
            return super().reduce(kind, array, dims)
        rows = self._current[-1]
        require_exact(rows)
        array = super().reduce(kind, array, [dim for dim in dims if array.axes[dim] != ALL])
        if kind == "sum" and array.dtype.is_floating_point:
            result = self._total(self.masked(array, rows.mask, 0))
        else:
            to_one = self.from_ids(self._zero_ids(self.length_of(array.value)), self.index(1))
            result = self.as_static(self.fold(to_one, kind, array, rows.mask), 1)
        self.on([rows])
        return result

    def mean(self, array: Array, dims: Sequence[int]) -> Array:
        """Over axes of which one is dynamic."""
        count = self.cast(self.count_of(self._current[-1]), array.dtype)
        width = self.operand(math.prod(array.axes[dim].size for dim in dims), array.dtype)
        return self.map(
            "arith.divf", self.reduce("sum", array, dims), self.map("arith.mulf", count, width)
        )


def require_exact(rows: Rows) -> None:
    if not rows.is_exact:
        raise NotCompilable("it takes the number of nodes from the largest id; pass that number")


def _inverse(order: Sequence[int]) -> list[int]:
    return [order.index(place) for place in range(len(order))]
