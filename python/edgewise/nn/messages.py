"""What the layers share: message passing on given fields, and facts about degrees."""

from collections.abc import Callable
from typing import Any, Literal, TypeAlias

import torch
from torch import Tensor, nn

from edgewise import function as fn
from edgewise import passing
from edgewise.errors import DGLError
from edgewise.graphs.dglgraph import DGLGraph
from edgewise.graphs.fields import Fields, check_fields, check_rows
from edgewise.rows import Rows
from edgewise.structure import End

Features: TypeAlias = Rows | tuple[Rows, Rows]
"""One tensor for all nodes, or the sources' and the destinations'."""
Widths: TypeAlias = int | tuple[int, int]
"""One width for all nodes, or the sources' and the destinations'."""


def update_all(
    graph: DGLGraph,
    message: Any,
    reduce: Any,
    src: Fields,
    dst: Fields | None = None,
    edge: Fields | None = None,
) -> Fields:
    """The results of ``graph.update_all`` on these fields. The graph's own are left alone."""
    frames = _checked(graph, src, dst or {}, edge or {})
    return passing.send_and_reduce(graph.structure, *frames, message, reduce)


def apply_edges(
    graph: DGLGraph, message: Any, src: Fields, dst: Fields, edge: Fields | None = None
) -> Fields:
    """The results of ``graph.apply_edges`` on these fields. The graph's own are left alone."""
    return passing.apply_edges(graph.structure, *_checked(graph, src, dst, edge or {}), message)


def _checked(
    graph: DGLGraph, src: Fields, dst: Fields, edge: Fields
) -> tuple[Fields, Fields, Fields]:
    structure = graph.structure
    check_fields(src, structure.num_src, "source", structure.device)
    check_fields(dst, structure.num_dst, "destination", structure.device)
    check_fields(edge, structure.num_edges, "edge", structure.device)
    return src, dst, edge


_COPY, _WEIGH = fn.copy_u("feat", "m"), fn.u_mul_e("feat", "edge_weight", "m")


def aggregate(
    graph: DGLGraph, feat: Tensor, edge_weight: Tensor | None, reduce: Any = fn.sum
) -> Tensor:
    """Reduce the sources' rows, each times its edge's weight.

    ``reduce(msg, out)`` makes the reducer, as ``fn.sum`` does.
    """
    message, edge = _COPY, {}
    if edge_weight is not None:
        check_rows(edge_weight, graph.structure.num_edges, "edge_weight", graph.device)
        # Under autocast a layer's own linear map may have changed the features' dtype.
        dtype = torch.promote_types(feat.dtype, edge_weight.dtype)
        message, feat, edge = _WEIGH, feat.to(dtype), {"edge_weight": edge_weight.to(dtype)}
    return update_all(graph, message, reduce("m", "h"), {"feat": feat}, edge=edge)["h"]


def reducer_named(name: str) -> Callable[[str, str], fn.ReduceFunction]:
    """The builtin "sum", "mean" or "max". Another name is a ``KeyError``, as in DGL's layers."""
    reducers = {"sum": fn.sum, "mean": fn.mean, "max": fn.max}
    if name not in reducers:
        raise KeyError(f"aggregator_type must be one of {list(reducers)}, got {name!r}")
    return reducers[name]


def edge_input(edge_feat: Tensor | None, edge_feat_size: int) -> Fields:
    """The edge fields of a layer that reads ``edge_feat`` only if it was given a width for it."""
    if not edge_feat_size:
        return {}
    if edge_feat is None:
        raise DGLError(f"a layer with edge_feat_size={edge_feat_size} needs edge_feat, got None")
    return {"edge_feat": edge_feat}


def degree_factors(
    graph: DGLGraph, end: End, feat: Tensor, power: float, self_loops: Literal[0, 1] = 0
) -> Tensor:
    """A power of each node's degree as that end, to multiply ``feat`` by. 0 counts as 1.

    It is computed once for a graph, and shared: do not change it.
    """
    structure, dtype = graph.structure, feat.dtype
    check_rows(feat, structure.num_nodes(end), "feat", structure.device)
    if not dtype.is_floating_point:
        raise DGLError(f"feat must have a floating-point dtype, got {dtype}")

    def factors() -> Tensor:
        degrees = (structure.degrees(end) + self_loops).clamp(min=1)
        return degrees.double().pow(power).to(dtype).view(-1, *[1] * (feat.dim() - 1))

    key = ("degree factors", end, power, self_loops, dtype, feat.dim())
    return factors() if torch.compiler.is_dynamo_compiling() else structure.derived(key, factors)


def require_homogeneous(layer: nn.Module, graph: DGLGraph) -> None:
    """Refuse a graph whose results could not be sent again."""
    if not graph.is_homogeneous:
        raise DGLError(
            f"{type(layer).__name__} needs a homogeneous graph, got one with "
            f"{graph.num_src_nodes()} sources and {graph.num_dst_nodes()} other destinations"
        )


class NeedsInEdges(nn.Module):
    """A layer whose result says nothing about a node that has no in-edge."""

    def __init__(self, allow_zero_in_degree: bool) -> None:
        super().__init__()
        self._allow_zero_in_degree = allow_zero_in_degree

    def set_allow_zero_in_degree(self, set_value: bool) -> None:
        """Choose whether a node without in-edges aggregates to 0, or is a ``DGLError``."""
        self._allow_zero_in_degree = set_value

    def _check_in_degrees(self, graph: DGLGraph) -> None:
        if not self._allow_zero_in_degree and graph.structure.has_zero_in_degree:
            nodes = torch.nonzero(graph.structure.degrees("dst") == 0)
            raise DGLError(
                f"{type(self).__name__} has nothing to aggregate for 0-in-degree nodes, and the "
                f"graph has {len(nodes)}, from node {int(nodes[0])} on. Use add_self_loop(graph), "
                "or make the layer with allow_zero_in_degree=True."
            )
