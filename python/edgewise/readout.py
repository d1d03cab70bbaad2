"""One row for each graph of a batch, from the rows of its nodes or edges, and back.

``feat`` names a field. ``weight`` names another, by which it is first multiplied; their rows
broadcast, so one number for each node or edge will do. A graph without rows reduces to 0.
"""

import torch
from torch import Tensor

from edgewise.errors import DGLError
from edgewise.graphs.core import GraphCore
from edgewise.graphs.fields import check_rows
from edgewise.graphs.ids import as_count
from edgewise.graphs.schema import EdgeType, Part
from edgewise.ops import kernels
from edgewise.rows import is_sparse


def readout_nodes(
    graph: GraphCore,
    feat: str,
    weight: str | None = None,
    *,
    op: str = "sum",
    ntype: str | None = None,
) -> Tensor:
    """The "sum", "mean", "max" or "min" over each graph's nodes."""
    return _reduce(graph, graph._schema.node_part(ntype), feat, weight, op)


def readout_edges(
    graph: GraphCore,
    feat: str,
    weight: str | None = None,
    *,
    op: str = "sum",
    etype: EdgeType = None,
) -> Tensor:
    """The "sum", "mean", "max" or "min" over each graph's edges."""
    return _reduce(graph, graph._schema.edge_part(etype), feat, weight, op)


def sum_nodes(
    graph: GraphCore, feat: str, weight: str | None = None, *, ntype: str | None = None
) -> Tensor:
    """The sum over each graph's nodes."""
    return readout_nodes(graph, feat, weight, op="sum", ntype=ntype)


def sum_edges(
    graph: GraphCore, feat: str, weight: str | None = None, *, etype: EdgeType = None
) -> Tensor:
    """The sum over each graph's edges."""
    return readout_edges(graph, feat, weight, op="sum", etype=etype)


def mean_nodes(
    graph: GraphCore, feat: str, weight: str | None = None, *, ntype: str | None = None
) -> Tensor:
    """The sum over each graph's nodes, divided by their number and not by their weight."""
    return readout_nodes(graph, feat, weight, op="mean", ntype=ntype)


def mean_edges(
    graph: GraphCore, feat: str, weight: str | None = None, *, etype: EdgeType = None
) -> Tensor:
    """The sum over each graph's edges, divided by their number and not by their weight."""
    return readout_edges(graph, feat, weight, op="mean", etype=etype)


def max_nodes(
    graph: GraphCore, feat: str, weight: str | None = None, *, ntype: str | None = None
) -> Tensor:
    """The maximum over each graph's nodes."""
    return readout_nodes(graph, feat, weight, op="max", ntype=ntype)


def max_edges(
    graph: GraphCore, feat: str, weight: str | None = None, *, etype: EdgeType = None
) -> Tensor:
    """The maximum over each graph's edges."""
    return readout_edges(graph, feat, weight, op="max", etype=etype)


def softmax_nodes(graph: GraphCore, feat: str, *, ntype: str | None = None) -> Tensor:
    """The softmax of the field among each graph's nodes, with a row for each node."""
    return _softmax(graph, graph._schema.node_part(ntype), feat)


def softmax_edges(graph: GraphCore, feat: str, *, etype: EdgeType = None) -> Tensor:
    """The softmax of the field among each graph's edges, with a row for each edge."""
    return _softmax(graph, graph._schema.edge_part(etype), feat)


def broadcast_nodes(graph: GraphCore, graph_feat: Tensor, *, ntype: str | None = None) -> Tensor:
    """For each node, its graph's row. For a single graph, the bare row will do."""
    return _broadcast(graph, graph._schema.node_part(ntype), graph_feat)


def broadcast_edges(graph: GraphCore, graph_feat: Tensor, *, etype: EdgeType = None) -> Tensor:
    """For each edge, its graph's row. For a single graph, the bare row will do."""
    return _broadcast(graph, graph._schema.edge_part(etype), graph_feat)


def topk_nodes(
    graph: GraphCore,
    feat: str,
    k: int,
    *,
    descending: bool = True,
    sortby: int | None = None,
    ntype: str | None = None,
) -> tuple[Tensor, Tensor]:
    """Each graph's ``k`` first rows of an ``(N, D)`` field, as ``(B, k, D)``, and their positions.

    Rows are ranked by the column ``sortby``, and positions are ``(B, k)``; without it each column
    is ranked alone, and they are ``(B, k, D)``. Positions count from the graph's first node, and
    ties go to the lowest. A graph of fewer nodes is padded with rows of 0, at positions beyond
    its own.
    """
    return _topk(graph, graph._schema.node_part(ntype), feat, k, descending, sortby)


def topk_edges(
    graph: GraphCore,
    feat: str,
    k: int,
    *,
    descending: bool = True,
    sortby: int | None = None,
    etype: EdgeType = None,
) -> tuple[Tensor, Tensor]:
    """``topk_nodes``, for edges."""
    return _topk(graph, graph._schema.edge_part(etype), feat, k, descending, sortby)


def _reduce(graph: GraphCore, part: Part, feat: str, weight: str | None, op: str) -> Tensor:
    value, structure = graph._dense_field(part, feat), graph._segments(part).structure
    if weight is None:
        return kernels.reduce_edges(structure, op, value)
    weights = graph._dense_field(part, weight)
    dtype = torch.promote_types(value.dtype, weights.dtype)
    operands = [("e", value.to(dtype)), ("e", weights.to(dtype))]
    return kernels.reduce_messages(structure, "mul", op, operands)


def _softmax(graph: GraphCore, part: Part, feat: str) -> Tensor:
    return kernels.softmax(graph._segments(part).structure, graph._dense_field(part, feat), "dst")


def _broadcast(graph: GraphCore, part: Part, rows: Tensor) -> Tensor:
    segments = graph._segments(part)
    if len(segments.lengths) == 1 and isinstance(rows, Tensor) and rows.shape[:1] != (1,):
        rows = rows if is_sparse(rows) else rows[None]
    check_rows(rows, len(segments.lengths), "graph_feat", graph.device)
    return segments.spread(rows)


def _topk(
    graph: GraphCore, part: Part, feat: str, k: int, descending: bool, sortby: int | None
) -> tuple[Tensor, Tensor]:
    value, segments, k = graph._dense_field(part, feat), graph._segments(part), as_count(k, "k")
    if value.dim() > 2:
        raise DGLError(f"field {feat!r} must have rank 1 or 2, got shape {tuple(value.shape)}")
    value = value if value.dim() == 2 else value[:, None]
    keys = value if sortby is None else value[:, sortby, None]
    # Two stable sorts rank the rows within each graph, with no padding to the largest graph.
    ranked = keys.argsort(dim=0, descending=descending, stable=True)
    ranked = ranked.gather(0, segments.owners()[ranked].argsort(dim=0, stable=True))
    lengths, places = segments.lengths[:, None], torch.arange(k, device=graph.device)
    starts, exists = lengths.cumsum(0) - lengths, places < lengths
    rows = ranked[(starts + places)[exists]]
    top = value.new_zeros((len(lengths), k, value.shape[1]))
    top[exists] = value.gather(0, rows.expand(-1, value.shape[1]))
    positions = places[None, :, None].repeat(len(lengths), 1, keys.shape[1])
    positions[exists] = rows - starts.expand(-1, k)[exists][:, None]
    return top, positions if sortby is None else positions[..., 0]
