"""Rules for ops that gather rows by ids, or reduce them into rows."""

from typing import Any

import torch
from torch import fx

from edgewise.capture.arrays import ALL, UNIT, Array, Axis, combiner, require_static, value_shape
from edgewise.capture.rules.layout import pick, replaced, take
from edgewise.deploy.importer import ModelImporter, example_of, export_rule
from edgewise.deploy.rows import Graph, Rows, require_exact
from edgewise.deploy.subsets import choose_rows
from edgewise.ir_text import NotCompilable, Type, type_list
from edgewise.models.sizes import expression_of
from edgewise.passing import operators

aten = torch.ops.aten

_KINDS = {"mean": "sum", "amax": "max", "amin": "min"}


class Ids:
    """A vector of ids along axis ``dim`` of a tensor, which repeats it along the others."""

    def __init__(self, b: ModelImporter, node: fx.Node, dim: int = 0) -> None:
        self._b, array, example = b, b.value_of(node), example_of(node)
        self.ends = b.ends.get(node)
        self.graph, self.key = (self.ends.graph, self.ends.key) if self.ends else (None, None)
        others = [other for other, axis in enumerate(array.axes) if other != dim and axis != UNIT]
        if not self.key and any(expression_of(example.stride(other)) != 0 for other in others):
            raise NotCompilable("its ids differ within a row")
        if not self.key:
            self.graph = None
        rows = b.rows_in(example)
        b.on(rows)
        for other in others:
            array = take(b, array, other, range(1))
        self.axis = array.axes[dim] if array.axes else UNIT
        self.mask = rows[0].mask if rows else None
        self._array = array._replace(axes=(self.axis,))

    def vector(self) -> Array:
        """With a dynamic length, and valid also in the rows that do not count."""
        b = self._b
        return b.masked(b.cast(b.as_rows(self._array, 0), torch.int64), self.mask, 0)

    def into(self, size: Any) -> Graph:
        """A graph with an edge for each id, into that one of ``size`` nodes."""
        b, count = self._b, expression_of(size)
        if count in b.counts and b.counts[count].mask is not None:
            raise NotCompilable("it writes into rows that a mask has chosen")
        if self.graph is None or self.key is None or not b.bind(self.graph, self.key, size):
            length = b.counts[count].length() if count in b.counts else b.index(int(count))
            return b.from_ids(self.vector(), length)
        return self.graph if self.key == "dst" else b.derived("reverse", self.graph)


def _whole_rows(b: ModelImporter, node: fx.Node, dim: int) -> Array:
    rows = b.rows_in(example_of(node))
    return b.compacted(b.as_rows(b.value_of(node), dim), rows[0].mask if rows else None)


def _is_across_rows(array: Array, dim: int) -> bool:
    return any(axis.extents for axis in replaced(array.axes, dim))


def _require_an_exact_end(b: ModelImporter, node: fx.Node) -> None:
    for rows in b.rows_in(example_of(node)):
        require_exact(rows)


def _from_the_end(b: ModelImporter, ids: Array, length: str) -> Array:
    """Only ``x[ids]`` counts negative ids backwards."""
    if b.node.target is not aten.index.Tensor:
        return ids
    is_negative = b.compare("lt", ids, b.operand(0, torch.int64))
    return b.where(is_negative, b.map("arith.addi", ids, b.as_number(length)), ids)


def _checked(b: ModelImporter, ids: Array, size: int) -> Array:
    """The ids, by way of a look-up that fails the call if one is out of range."""
    rows = b.enter_op()
    ids = _from_the_end(b, b.cast(ids, torch.int64), b.index(size))
    is_negative = b.compare("lt", ids, b.operand(0, torch.int64))
    static = [dim for dim, axis in enumerate(ids.axes) if not axis.extents]
    worst = b.reduce("max", b.where(is_negative, b.operand(size, torch.int64), ids), static)
    has_rows = len(static) < len(ids.axes)
    vector = b.masked(worst, rows[0].mask, 0) if has_rows else b.as_rows(worst, 0)
    found = b.lookup(b.iota(b.index(size)), vector)
    zero = b.map("arith.subi", found._replace(axes=vector.axes), vector)
    return b.map("arith.addi", ids, zero if has_rows else b.as_static(zero, 1))


def _pick_in_each_row(b: ModelImporter, table: Array, dim: int, index: Array) -> Array:
    """``index`` has the result's axes, or 1 in their place."""
    index = _checked(b, index, require_static(table.axes[dim]))
    table = table._replace(axes=replaced(table.axes, dim, table.axes[dim], UNIT))
    index = index._replace(axes=replaced(index.axes, dim, UNIT, index.axes[dim]))
    picked = pick(b, table, dim, index)
    return picked._replace(axes=replaced(picked.axes, dim))


def _gather(b: ModelImporter, node: fx.Node, dim: int, ids: Ids) -> Array:
    table = _whole_rows(b, node, dim)
    if ids.graph and ids.key and b.bind(ids.graph, ids.key, example_of(node).shape[dim]):
        table = b.where_received.get((table.value, ids.graph, ids.key, ids.mask), table)
        return b.gather(ids.graph, ids.key, table)
    if b.node.target is aten.index.Tensor:
        _require_an_exact_end(b, node)
    vector = ids.vector()
    b.on([Rows(lambda: b.length_of(vector.value))])
    rows = b.lookup(table, _from_the_end(b, vector, b.length_of(table.value)))
    return rows if ids.axis == ALL else b.as_static(rows, ids.axis.size)


@export_rule(aten.index_select.default)
def _index_select(b: ModelImporter, node: fx.Node, dim: int, index: fx.Node) -> Array:
    table, ids = b.value_of(node), b.value_of(index)
    dim %= len(table.axes)
    if _is_across_rows(table, dim):
        axes = replaced([UNIT] * len(table.axes), dim, *(ids.axes or [UNIT]))
        return _pick_in_each_row(b, table, dim, ids._replace(axes=axes))
    return _gather(b, node, dim, Ids(b, index))


@export_rule(aten.gather.default)
def _gather_elements(b: ModelImporter, node: fx.Node, dim: int, index: fx.Node, **_: Any) -> Array:
    table, ids = b.value_of(node), b.value_of(index)
    dim %= len(table.axes)
    if replaced(ids.axes, dim) != replaced(table.axes, dim):
        raise NotCompilable("its index is smaller than its tensor")
    if table.axes[dim] != ALL and ids.axes[dim] != ALL:
        return _pick_in_each_row(b, table, dim, ids)
    return _gather(b, node, dim, Ids(b, index, dim))


@export_rule(aten.embedding.default)
def _embedding(b: ModelImporter, table: fx.Node, index: fx.Node, *_: Any, **__: Any) -> Array:
    ids, axes = b.value_of(index), b.axes_of(b.example.shape)
    long = [dim for dim, axis in enumerate(ids.axes) if axis != UNIT]
    if len(long) < 2:
        return _gather(b, table, 0, Ids(b, index, *long))._replace(axes=axes)
    if len(long) > 2 or ids.axes[long[0]] != ALL:
        raise NotCompilable("its ids have more axes than the rows and one other")
    rows, whole, pieces = b.rows_in(example_of(index)), _whole_rows(b, table, 0), []
    for column in range(ids.axes[long[1]].size):
        b.on(rows)
        vector = b.masked(take(b, ids, long[1], range(column, column + 1)), rows[0].mask, 0)
        found = b.lookup(whole, vector).value
        pieces.append(b.builder.reshape(found, (found.type.shape[0], 1, *found.type.shape[1:])))
    types = f"({type_list(piece.type for piece in pieces)}) -> {Type(value_shape(axes), b.dtype)}"
    return b.op(f"tensor.concat dim(1) {', '.join(map(str, pieces))} : {types}", axes, b.dtype)


def _only_index(indices: list[Any]) -> tuple[int, fx.Node]:
    given = [(dim, index) for dim, index in enumerate(indices) if index is not None]
    if len(given) != 1:
        raise NotCompilable("it has several indices")
    return given[0]


@export_rule(aten.index.Tensor)
def _index(b: ModelImporter, table: fx.Node, indices: list[Any]) -> Array:
    dim, index = _only_index(indices)
    if example_of(index).dtype == torch.bool:
        return choose_rows(b, table, dim, index)
    if example_of(index).dim() == 1:
        return _index_select(b, table, dim, index)  # type: ignore[no-any-return]
    if dim != 0:
        raise NotCompilable("its index is not a vector")
    return _embedding(b, table, index)  # type: ignore[no-any-return]


@export_rule(aten.slice.Tensor)
def _slice(
    b: ModelImporter, node: fx.Node, dim: int = 0, start: Any = None, end: Any = None, step: int = 1
) -> Any:
    """The first rows, which a block's destinations are."""
    size = expression_of(b.example.shape[dim])
    if b.value_of(node).axes[dim] != ALL or size == expression_of(example_of(node).shape[dim]):
        return NotImplemented
    rows = b.counts.get(size)
    if start not in (None, 0) or step != 1 or rows is None or rows.mask is not None:
        raise NotCompilable("it takes other rows than the first, up to another count")
    return b.lookup(_whole_rows(b, node, dim), b.iota(rows.length()))


@export_rule(aten.select.int)
def _select(b: ModelImporter, node: fx.Node, dim: int, index: Any) -> Any:
    if b.value_of(node).axes[dim] != ALL:
        return NotImplemented
    table, position = _whole_rows(b, node, dim), b.operand(b.value_of(index), torch.int64)
    if isinstance(index, int) and index < 0:
        _require_an_exact_end(b, node)
        position = b.map("arith.addi", position, b.as_number(b.length_of(table.value)))
    row = b.as_static(b.lookup(table, b.as_rows(position._replace(axes=(UNIT,)), 0)), 1)
    return row._replace(axes=replaced(row.axes, dim))


def _edge_values(b: ModelImporter, node: Any, ids: Ids, dim: int, like: Any) -> Array:
    """With the axes of ``like``, but a row for each id."""
    values, rows = b.operand(b.value_of(node)), b.rows_in(example_of(node))
    if rows and rows[0].mask != ids.mask:
        raise NotCompilable("different masks have chosen its ids and its values")
    axes = replaced(b.axes_of(like.shape), dim, ids.axis)
    b.on([Rows(lambda: b.length_of(ids.vector().value))])
    return b.as_rows(b.broadcast(values, axes), dim)


def _finished(b: ModelImporter, result: Array, dim: int) -> Array:
    axis: Axis = b.axes_of(b.example.shape)[dim]
    return result if axis == ALL else b.as_static(result, axis.size)


def _is_full_of(node: Any, number: int) -> bool:
    is_full = isinstance(node, fx.Node) and node.target is aten.full.default
    return bool(is_full and node.args[1] == number)


def _reduce(
    b: ModelImporter, start: Any, dim: int, ids: Ids, node: Any, how: str, includes_start: bool
) -> Array:
    """``start`` is None for zeros."""
    graph, kind = ids.into(b.example.shape[dim]), _KINDS.get(how, how)
    values = _edge_values(b, node, ids, dim, b.example)
    if values.dtype == torch.bool or (how == "mean" and not values.dtype.is_floating_point):
        raise NotCompilable(f"it has no rule for {values.dtype}")
    nodes = [Rows(lambda: b.count(graph, "dst"))]
    degrees = b.along(b.degrees(graph, ids.mask), values)
    if kind == "sum" and _is_full_of(node, 1):
        b.on(nodes)
        result = b.broadcast(b.operand(degrees), values.axes)
    elif how == "last":
        result = _last_values(b, graph, values, ids.mask)
    else:
        result = b.fold(graph, kind, values, ids.mask)
    b.on(nodes)
    one = b.operand(1, degrees.dtype)
    is_zero = start is None or _is_full_of(start, 0)
    old = b.operand(0) if is_zero else b.as_rows(b.value_of(start), dim)
    if includes_start and not (is_zero and kind == "sum"):
        result = b.map(combiner(kind, b.dtype), old, result)
    if how == "mean":
        count = b.map("arith.addi" if includes_start else "arith.maxsi", degrees, one)
        result = b.map("arith.divf", result, b.operand(count))
    if includes_start or (is_zero and kind == "sum"):
        return _finished(b, result, dim)
    whole = b.where(b.compare("ge", degrees, one), result, old)
    b.where_received[whole.value, ids.graph, ids.key, ids.mask] = result
    return _finished(b, whole, dim)


def _last_values(b: ModelImporter, graph: Graph, values: Array, mask: Array | None) -> Array:
    own = b.edges(graph, "edge")
    last = b.gather(graph, "dst", b.fold(graph, "max", own, mask))
    return b.fold(graph, "sum", values, b.compare("eq", own, last))


@export_rule(aten.scatter_add.default, aten.scatter_reduce.two)
def _scatter(
    b: ModelImporter,
    start: fx.Node,
    dim: int,
    index: fx.Node,
    values: fx.Node,
    reduce: str = "sum",
    include_self: bool = True,
) -> Array:
    dim %= b.example.dim()
    if replaced(b.value_of(index).axes, dim) != replaced(b.axes_of(b.example.shape), dim):
        raise NotCompilable("its index is smaller than its tensor")
    return _reduce(b, start, dim, Ids(b, index, dim), values, reduce, include_self)


@export_rule(aten.scatter.value)
def _mark(b: ModelImporter, start: fx.Node, dim: int, index: fx.Node, number: Any) -> Array:
    """As in a one-hot encoding."""
    old, ids = b.value_of(start), b.value_of(index)
    if ids.axes != replaced(old.axes, dim, UNIT):
        raise NotCompilable("it needs one index for each vector along its axis")
    ids = _checked(b, ids, require_static(old.axes[dim]))
    is_marked = b.compare("eq", b.positions(old.axes, dim), ids)
    return b.where(is_marked, b.operand(b.value_of(number)), old)


@export_rule(aten.index_reduce.default)
def _index_reduce(
    b: ModelImporter,
    start: fx.Node,
    dim: int,
    index: fx.Node,
    values: fx.Node,
    reduce: str,
    include_self: bool = True,
) -> Array:
    return _reduce(b, start, dim % b.example.dim(), Ids(b, index), values, reduce, include_self)


@export_rule(aten.index_put.default)
def _index_put(
    b: ModelImporter, start: fx.Node, indices: list[Any], values: fx.Node, accumulate: bool = False
) -> Array:
    dim, index = _only_index(indices)
    if example_of(index).dtype != torch.bool:
        if example_of(index).dim() != 1:
            raise NotCompilable("its index is not a vector")
        return _reduce(
            b, start, dim, Ids(b, index), values, "sum" if accumulate else "last", accumulate
        )
    old, mask, new = b.value_of(start), b.value_of(index), b.operand(b.value_of(values))
    axes = (*[UNIT] * dim, *mask.axes, *[UNIT] * (len(old.axes) - dim - len(mask.axes)))
    given = example_of(values)
    if b.rows_in(given):
        if b.masks.get(expression_of(given.shape[new.axes.index(ALL)])) is not index:
            raise NotCompilable("the same mask has not chosen its values")
    elif given.numel() != 1 and given.dim() > len(axes) - dim - len(mask.axes):
        raise NotCompilable("it has a value for each chosen element")
    b.on(b.rows_in(b.example))
    new = b.map(combiner("sum", b.dtype), old, new) if accumulate else new
    return b.where(mask._replace(axes=axes), new, old)


@export_rule(operators.GSPMM)
def _builtin_reducer(b: ModelImporter, src: fx.Node, dst: fx.Node, *rest: Any) -> Array:
    reducer, (messages,) = rest[-2:]
    return _reduce(b, None, 0, Ids(b, dst), messages, reducer, False)


@export_rule(operators.EDGE_SOFTMAX)
def _edge_softmax(b: ModelImporter, src: fx.Node, dst: fx.Node, *rest: Any) -> Array:
    _, num_dst, logits = rest
    ids = Ids(b, dst)
    graph = ids.into(example_of(num_dst))
    values = b.masked(_edge_values(b, logits, ids, 0, b.example), ids.mask, -torch.inf)
    text = f"graph.edge_softmax {graph}, {values.value} : {graph.type}, {values.value.type}"
    return b.op(text, values.axes, values.dtype)
