"""Follows which tensors hold the ends of a graph's edges, so that they need no new sort."""

import operator
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor, fx

from edgewise.capture.arrays import ALL, Array, Axis
from edgewise.deploy.rows import Graph, RowEmitter

aten = torch.ops.aten

MOVES = {
    *(aten.view.default, aten._unsafe_view.default, aten.expand.default, aten.permute.default),
    *(aten.unsqueeze.default, aten.squeeze.default, aten.squeeze.dim, aten.squeeze.dims),
    *(aten.select.int, aten.slice.Tensor, aten.flip.default, aten.cat.default),
    *(aten.alias.default, aten.clone.default, aten.detach.default),
    *(aten.split_with_sizes.default, operator.getitem, aten._to_copy.default),
}


class Ends(NamedTuple):
    """A tensor of node ids. Without a graph, each row holds its own number.

    ``is_dst`` says which end each element is. It has the tensor's shape, with 1 for the edges.
    """

    graph: Graph | None
    is_dst: Any

    @property
    def key(self) -> str | None:
        """The end, if all elements of a row are the same one."""
        return "dst" if self.is_dst.all() else None if self.is_dst.any() else "src"

    def array(self, b: RowEmitter, example: Tensor) -> Array:
        """The ids, read from the graph."""
        assert self.graph is not None
        axes = b.axes_of(example.shape)
        like = Array(None, axes)  # type: ignore[arg-type]
        src, dst = (b.along(b.edges(self.graph, key), like) for key in ("src", "dst"))
        if self.key is None:
            static = tuple(Axis(axis.size) for axis in axes)
            ids = b.where(b.array(b.constant(self.is_dst), static), dst, src)
        else:
            ids = b.broadcast(dst if self.key == "dst" else src, axes)
        return b.cast(ids, example.dtype)


def both_ends(graph: Graph) -> Ends:
    """As an ``edge_index``."""
    return Ends(graph, torch.tensor([[False], [True]], device="cpu"))


def ends_after(b: RowEmitter, node: fx.Node, known: Mapping[fx.Node, Ends]) -> Ends | None:
    """What an op gives that only moves the elements within each row. It is run on ``is_dst``."""
    operands = [n for n in node.all_input_nodes if not isinstance(n.meta["val"], torch.SymInt)]
    if node.target not in MOVES or not all(operand in known for operand in operands):
        return None
    first, example = known[operands[0]], node.meta["val"]
    if node.target is aten._to_copy.default:
        return first if example.dtype in (torch.int32, torch.int64) else None
    if node.target is operator.getitem:
        item = first.is_dst[node.args[1]]
        return None if item is None else first._replace(is_dst=item)
    rows = b.rows_in(example, [operand.meta["val"] for operand in operands])
    stays = len(set(rows)) == 1 and b.rows_in(example)
    if not stays or any(known[operand].graph != first.graph for operand in operands):
        return None
    if isinstance(example, Tensor) and ALL not in b.axes_of(example.shape):
        return None

    def small(argument: fx.Node) -> Any:
        is_size = argument not in known
        return b.axes_of([argument.meta["val"]])[0].size if is_size else known[argument].is_dst

    def without_fixed_counts(argument: Any) -> Any:
        return 1 if type(argument) is int and argument in b.counts else argument

    op: Callable[..., Any] = node.target  # type: ignore[assignment]
    arguments: Any
    arguments, keywords = fx.node.map_arg((node.args, node.kwargs), small)
    if op in (aten.view.default, aten._unsafe_view.default):
        op = torch.reshape
    if op in (torch.reshape, aten.expand.default):
        arguments = arguments[0], list(map(without_fixed_counts, arguments[1]))
    if op in (aten.squeeze.default, aten.squeeze.dim, aten.squeeze.dims):
        return first._replace(
            is_dst=first.is_dst.reshape([a.size for a in b.axes_of(example.shape)])
        )
    return first._replace(is_dst=op(*arguments, **keywords))
