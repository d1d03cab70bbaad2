"""Functions that make one graph from another. They share tensors, and change no argument."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from edgewise import adjacency
from edgewise.base import EID
from edgewise.errors import DGLError
from edgewise.graphs.core import EdgeType
from edgewise.graphs.editing import Editing, Graph
from edgewise.graphs.fields import take_rows
from edgewise.graphs.ids import Ids, check_idtype
from edgewise.ops.kernels import reduce_edges
from edgewise.rows import is_sparse
from edgewise.structure import Structure


def require_homogeneous(g: Editing, action: str) -> None:
    """Refuse a graph whose sources and destinations are different nodes."""
    if not g.is_homogeneous:
        kind = "a block" if g.is_block else f"the bipartite {g.canonical_etypes[0]}"
        raise DGLError(f"{action} needs a homogeneous graph, got {kind}")


def _with_edges(g: Graph, src: Tensor, dst: Tensor, copy_ndata: bool) -> Graph:
    """Other edges among the same nodes."""
    check_idtype(g.idtype, len(src))
    graph = g._with_structure(Structure(src, dst, g.num_src_nodes(), g.num_dst_nodes(), g.idtype))
    if copy_ndata:
        graph.srcdata.update(g.srcdata)
        graph.dstdata.update(g.dstdata)
    return graph


def _copy_edge_rows(g: Editing, ids: Tensor, into: Editing) -> None:
    into.edata.update({**take_rows(g.edata, ids), EID: ids.long()})


def add_nodes(
    g: Graph, num: int, data: Mapping[str, Tensor] | None = None, ntype: str | None = None
) -> Graph:
    """``DGLGraph.add_nodes`` on a copy."""
    g = g._editable_copy()
    g.add_nodes(num, data, ntype)
    return g


def add_edges(
    g: Graph, u: Ids, v: Ids, data: Mapping[str, Tensor] | None = None, etype: EdgeType = None
) -> Graph:
    """``DGLGraph.add_edges`` on a copy."""
    g = g._editable_copy()
    g.add_edges(u, v, data, etype)
    return g


def remove_nodes(g: Graph, nids: Ids, ntype: str | None = None, store_ids: bool = False) -> Graph:
    """``DGLGraph.remove_nodes`` on a copy."""
    g = g._editable_copy()
    g.remove_nodes(nids, ntype, store_ids)
    return g


def remove_edges(g: Graph, eids: Ids, etype: EdgeType = None, store_ids: bool = False) -> Graph:
    """``DGLGraph.remove_edges`` on a copy."""
    g = g._editable_copy()
    g.remove_edges(eids, etype, store_ids)
    return g


def add_self_loop(
    g: Graph,
    edge_feat_names: Sequence[str] | None = None,
    fill_data: float | str | None = 1.0,
    etype: EdgeType = None,
) -> Graph:
    """The graph with one more edge from each node to itself, even if it has one.

    The new edges come last. In the fields ``edge_feat_names``, by default all, they hold
    ``fill_data``: a number, or the "sum", "mean", "max" or "min" over the node's in-edges. In the
    others they hold 0. A batch becomes one plain graph.
    """
    require_homogeneous(g, "add_self_loop")
    structure, data = g._structure_of(etype), {}
    for name in g.edata if edge_feat_names is None else edge_feat_names:
        value = g.edata[name]
        if is_sparse(value) and fill_data not in (0, None):
            raise DGLError(
                f"edge field {name!r} is sparse, so its new rows cannot hold {fill_data!r}; "
                "pass fill_data=0, or leave it out of edge_feat_names"
            )
        if isinstance(fill_data, str):
            data[name] = reduce_edges(structure, fill_data, value)
        elif fill_data is not None and not is_sparse(value):
            data[name] = value.new_full((g.num_nodes(), *value.shape[1:]), fill_data)
    nodes = torch.arange(g.num_nodes(), dtype=structure.native_dtype, device=g.device)
    return add_edges(g, nodes, nodes, data)


def remove_self_loop(g: Graph, etype: EdgeType = None) -> Graph:
    """The graph without the edges from a node to itself. A batch stays a batch."""
    require_homogeneous(g, "remove_self_loop")
    structure = g._structure_of(etype)
    return remove_edges(g, (structure.end("src") == structure.end("dst")).nonzero()[:, 0])


def reverse(
    g: Graph,
    copy_ndata: bool = True,
    copy_edata: bool = False,
    *,
    share_ndata: bool | None = None,
    share_edata: bool | None = None,
) -> Graph:
    """The graph with every edge turned round, under the same id.

    ``share_ndata`` and ``share_edata`` are older names of the two flags.
    """
    if g.is_block:
        raise DGLError("a block cannot be reversed")
    old = g.structure
    source, name, destination = g.canonical_etypes[0]
    graph = object.__new__(type(g))
    graph._assemble(
        Structure(old.end("dst"), old.end("src"), old.num_dst, old.num_src, old.idtype),
        (destination, name, source),
    )
    if copy_ndata if share_ndata is None else share_ndata:
        graph.srcdata.update(g.dstdata)
        graph.dstdata.update(g.srcdata)
    if copy_edata if share_edata is None else share_edata:
        graph.edata.update(g.edata)
    return graph


def add_reverse_edges(
    g: Graph,
    readonly: bool | None = None,
    copy_ndata: bool = True,
    copy_edata: bool = False,
    ignore_bipartite: bool = False,
    exclude_self: bool = True,
) -> Graph:
    """The graph's edges and then their reverses; with ``exclude_self``, not those of self loops.

    With ``copy_edata`` a reverse has its edge's rows, and ``edata[EID]`` that edge's id.
    ``readonly`` has no effect.
    """
    if not ignore_bipartite:
        require_homogeneous(g, "add_reverse_edges")
    src, dst = g.structure.end("src"), g.structure.end("dst")
    ids = turned = torch.arange(len(src), device=g.device)
    if not g.is_homogeneous:
        turned = ids[:0]
    elif exclude_self:
        turned = ids[src != dst]
    graph = _with_edges(g, torch.cat([src, dst[turned]]), torch.cat([dst, src[turned]]), copy_ndata)
    if copy_edata:
        _copy_edge_rows(g, torch.cat([ids, turned]), graph)
    return graph


def to_simple(
    g: Editing,
    return_counts: str | None = "count",
    writeback_mapping: bool = False,
    copy_ndata: bool = True,
    copy_edata: bool = False,
    aggregator: str = "arbitrary",
) -> Any:
    """The graph with one edge for each connected pair, ordered by source, then destination.

    The edge field ``return_counts`` says how many edges were merged. With ``copy_edata`` a merged
    edge has the rows of the lowest id, which is kept in ``edata[EID]``, or their "sum" or "mean".
    With ``writeback_mapping`` the result is the graph and each old edge's new id.
    """
    if g.is_block:
        raise DGLError("a block cannot be made simple")
    if aggregator not in ("arbitrary", "sum", "mean"):
        raise DGLError(f"aggregator must be 'arbitrary', 'sum' or 'mean', got {aggregator!r}")
    pairs, order = adjacency.sorted_pairs(g.structure)
    is_start = adjacency.pair_starts(pairs)
    starts, groups = is_start.nonzero()[:, 0], is_start.cumsum(0) - 1
    lowest, counts = order[starts], starts.diff(append=starts.new_tensor([len(order)]))
    new_ids = torch.empty_like(groups).index_copy_(0, order.long(), groups)
    graph = _with_edges(g, pairs[0][starts], pairs[1][starts], copy_ndata)
    if copy_edata and aggregator == "arbitrary":
        _copy_edge_rows(g, lowest, graph)
    elif copy_edata:
        merging = Structure(torch.zeros_like(new_ids), new_ids, 1, len(counts), g.idtype)
        for name in g.edata:
            graph.edata[name] = reduce_edges(merging, aggregator, g._dense_field("edge", name))
    if return_counts is not None:
        graph.edata[return_counts] = counts.to(g.idtype)
    return (graph, new_ids.to(g.idtype)) if writeback_mapping else graph


def to_bidirected(g: Graph, copy_ndata: bool = False, readonly: bool | None = None) -> Graph:
    """The simple graph with both directions of every edge, and no edge fields."""
    require_homogeneous(g, "to_bidirected")
    graph: Graph = to_simple(add_reverse_edges(g, copy_ndata=copy_ndata), return_counts=None)
    return graph


def line_graph(g: Graph, backtracking: bool = True, shared: bool = False) -> Graph:
    """A node for each edge, and an edge from it to each other edge that leaves its destination.

    Without ``backtracking``, not to one that returns to its source. With ``shared`` the nodes
    have the edges' fields.
    """
    require_homogeneous(g, "line_graph")
    src, dst = g.structure.end("src"), g.structure.end("dst")
    first = torch.repeat_interleave(g.structure.degrees("src")[dst].long())
    second = adjacency.incident_edges(g.structure, "src", dst)
    kept = first != second if backtracking else (first != second) & (dst[second] != src[first])
    check_idtype(g.idtype, int(kept.sum()))
    graph = g._with_structure(Structure(first[kept], second[kept], len(src), len(src), g.idtype))
    if shared:
        graph.ndata.update(g.edata)
    return graph
