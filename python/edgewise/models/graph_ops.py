"""Recognises gathers and reductions among ATen ops, by what they compute."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import sympy
import torch
from torch import fx

from edgewise.models.ids import IdFinder, Ids, shape_of
from edgewise.models.recording import Recording, example_of
from edgewise.models.sizes import expression_of, tie
from edgewise.passing import operators

aten = torch.ops.aten


class End(NamedTuple):
    """One end of some edges: which ids they have there, and among how many nodes."""

    ids_number: int
    num_nodes: sympy.Expr


class GraphOp(NamedTuple):
    """``op`` gathers ``values`` by the ids, reduces them into ``start``, or takes their softmax.

    A reducer is named as for ``scatter_reduce``, or is the builtin "max" or "min".
    """

    kind: Literal["gather", "reduce", "softmax"]
    op: fx.Node
    ids: Ids
    values: fx.Node
    axis: int
    num_edges: sympy.Expr
    num_nodes: sympy.Expr
    reducer: str = "sum"
    # None stands for zeros.
    start: fx.Node | None = None
    includes_start: bool = False

    @property
    def end(self) -> End:
        return End(self.ids.number, self.num_nodes)


def find_graph_op(recording: Recording, finder: IdFinder) -> GraphOp | None:
    """The one such op of a call, if it has one. Sizes that it needs equal get one symbol."""
    found = [
        _READERS[op.target](_Reader(op, finder), *op.args, **op.kwargs)
        for op in recording.ops()
        if op.target in _READERS
    ]
    return found[0] if len(found) == 1 else None


class _Reader(NamedTuple):
    op: fx.Node
    finder: IdFinder

    def _ids(self, index: fx.Node, axis: int) -> Ids | None:
        spread = self.finder.spread_of(index)
        is_near = index.meta["val"].device == self.op.meta["val"].device
        return spread.ids if spread and spread.axis == axis and is_near else None

    def _vector(self, index: Any) -> Ids | None:
        return self._ids(index, 0) if index is not None and len(shape_of(index)) == 1 else None

    def _gather(self, table: fx.Node, axis: int, ids: Ids | None) -> GraphOp | None:
        _tie_shapes(table, self.op, but=axis)
        nodes, edges = shape_of(table), shape_of(self.op)
        if ids is None or not _differ_only_at(axis, nodes, edges):
            return None
        return GraphOp("gather", self.op, ids, table, axis, edges[axis], nodes[axis])

    def _reduce(
        self, start: fx.Node, axis: int, ids: Ids | None, values: fx.Node, *how: Any
    ) -> GraphOp | None:
        _tie_shapes(start, values, but=axis)
        if ids is None or not _differ_only_at(axis, shape_of(start), shape_of(values)):
            return None
        if not tie(values.meta["val"].shape[axis], example_of(ids.node).numel()):
            return None
        reducer, includes_start = how
        sizes = shape_of(values)[axis], shape_of(start)[axis]
        return GraphOp("reduce", self.op, ids, values, axis, *sizes, reducer, start, includes_start)

    def index_select(self, table: fx.Node, dim: int, index: fx.Node) -> GraphOp | None:
        return self._gather(table, _axis(table, dim), self._vector(index))

    def indexing(self, table: fx.Node, indices: list[Any]) -> GraphOp | None:
        axis, index = _only_index(indices)
        return self._gather(table, axis, self._vector(index))

    def gather(
        self, table: fx.Node, dim: int, index: fx.Node, sparse_grad: bool = False
    ) -> GraphOp | None:
        axis = _axis(table, dim)
        return None if sparse_grad else self._gather(table, axis, self._ids(index, axis))

    def scatter_reduce(
        self,
        start: fx.Node,
        dim: int,
        index: fx.Node,
        values: fx.Node,
        reducer: str = "sum",
        include_self: bool = True,
    ) -> GraphOp | None:
        axis = _axis(start, dim)
        _tie_shapes(index, values)
        ids = self._ids(index, axis) if shape_of(index) == shape_of(values) else None
        reducer = {"max": "amax", "min": "amin"}.get(reducer, reducer)
        return self._reduce(start, axis, ids, values, reducer, include_self)

    def index_reduce(
        self,
        start: fx.Node,
        dim: int,
        index: fx.Node,
        values: fx.Node,
        reducer: str = "sum",
        include_self: bool = True,
    ) -> GraphOp | None:
        ids = self._vector(index)
        return self._reduce(start, _axis(start, dim), ids, values, reducer, include_self)

    def index_put(
        self, start: fx.Node, indices: list[Any], values: fx.Node, accumulate: bool = False
    ) -> GraphOp | None:
        axis, index = _only_index(indices)
        ids = self._vector(index) if accumulate else None
        return self._reduce(start, axis, ids, values, "sum", True)

    def builtin(
        self, src: fx.Node, dst: fx.Node, num_src: Any, num_dst: Any, *rest: Any
    ) -> GraphOp | None:
        message, reducer, (values, *_) = rest
        return (
            self._by_end("reduce", dst, num_dst, values, reducer) if message == "copy_e" else None
        )

    def softmax(
        self, src: fx.Node, dst: fx.Node, num_src: Any, num_dst: Any, logits: fx.Node
    ) -> GraphOp | None:
        return self._by_end("softmax", dst, num_dst, logits, "sum")

    def _by_end(
        self, kind: Any, dst: fx.Node, num_dst: Any, values: fx.Node, reducer: str
    ) -> GraphOp | None:
        ids = self._vector(dst)
        if ids is None or not tie(dst.meta["val"].shape[0], values.meta["val"].shape[0]):
            return None
        sizes = shape_of(dst)[0], expression_of(num_dst)
        return (
            GraphOp(kind, self.op, ids, values, 0, *sizes, reducer) if len({*sizes}) > 1 else None
        )


def _tie_shapes(first: fx.Node, second: fx.Node, but: int | None = None) -> None:
    """An index may be smaller than its tensors, so nothing has made them equal yet."""
    shapes = first.meta["val"].shape, second.meta["val"].shape
    for axis, sizes in enumerate(zip(*shapes, strict=False)):
        if axis != but:
            tie(*sizes)


def _axis(tensor: fx.Node, dim: int) -> int:
    return dim % max(len(shape_of(tensor)), 1)


def _only_index(indices: list[Any]) -> tuple[int, Any]:
    given = [(axis, index) for axis, index in enumerate(indices) if index is not None]
    return given[0] if len(given) == 1 else (0, None)


def _differ_only_at(axis: int, nodes: list[Any], edges: list[Any]) -> bool:
    """With as many edges as nodes, nothing would tell the one from the other."""
    if len(nodes) != len(edges):
        return False
    return [i for i, (n, e) in enumerate(zip(nodes, edges, strict=True)) if n != e] == [axis]


# index_add arrives as index_put.
_READERS: dict[Any, Callable[..., GraphOp | None]] = {
    aten.index_select.default: _Reader.index_select,
    aten.index.Tensor: _Reader.indexing,
    aten.gather.default: _Reader.gather,
    aten.scatter_add.default: _Reader.scatter_reduce,
    aten.scatter_reduce.two: _Reader.scatter_reduce,
    aten.index_reduce.default: _Reader.index_reduce,
    aten.index_put.default: _Reader.index_put,
    operators.GSPMM: _Reader.builtin,
    operators.EDGE_SOFTMAX: _Reader.softmax,
}
