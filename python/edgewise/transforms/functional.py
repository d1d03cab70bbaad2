"""Functions that make one graph from another. They share tensors, and change no argument."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from edgewise import adjacency
from edgewise.base import EID
from edgewise.errors import DGLError
from edgewise.graphs.editing import Editing, Graph
from edgewise.graphs.fields import Fields, append_rows
from edgewise.graphs.ids import Ids, check_idtype
from edgewise.graphs.lazy import Frame, take_now
from edgewise.graphs.schema import EdgeType, Part
from edgewise.ops.kernels import reduce_edges
from edgewise.rows import is_sparse
from edgewise.structure import Structure
from edgewise.symbolic import SymbolicStructure


def require_homogeneous(g: Editing, action: str) -> None:
    """Refuse a graph of several node types or relations."""
    if not g.is_homogeneous:
        kind = "a block" if g.is_block else f"the types {g.ntypes} and {g.canonical_etypes}"
        raise DGLError(f"{action} needs a homogeneous graph, got {kind}")


def is_bipartite(g: Editing, part: Part) -> bool:
    """Whether a relation's sources and destinations are different nodes."""
    source, destination = g._schema.ends[part]
    return source != destination


def _refuse_bipartite(g: Editing, parts: Sequence[Part], action: str) -> None:
    if g.is_block:
        require_homogeneous(g, action)
    for part in parts:
        if is_bipartite(g, part):
            relation = g._schema.relations[part]
            raise DGLError(f"{action} needs one node type, got the bipartite {relation}")


def _with_edges(g: Graph, edges: Sequence[tuple[Tensor, Tensor, Frame]], copy_ndata: bool) -> Graph:
    """Other sources, destinations and fields for each relation, among the same nodes."""
    check_idtype(g.idtype, *[len(src) for src, _, _ in edges])
    structures = [
        Structure(src, dst, old.num_src, old.num_dst, g.idtype)
        for old, (src, dst, _) in zip(g._structures, edges, strict=True)
    ]
    frames = [g._frames[part].copy() if copy_ndata else {} for part in g._schema.node_parts]
    return g._with_structures(structures, None, frames + [fields for _, _, fields in edges])


def _edge_rows(g: Editing, part: Part, ids: Tensor) -> Frame:
    fields = take_now(g._frames[part], ids, g.device)
    fields[EID] = ids.to(torch.int64, copy=True)
    return fields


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
    part = g._schema.edge_part(etype)
    _refuse_bipartite(g, [part], "add_self_loop")
    structure, fields, data = g._structures[part], g._frames[part], {}
    for name in fields if edge_feat_names is None else edge_feat_names:
        value = fields[name]
        if is_sparse(value) and fill_data not in (0, None):
            raise DGLError(
                f"edge field {name!r} is sparse, so its new rows cannot hold {fill_data!r}; "
                "pass fill_data=0, or leave it out of edge_feat_names"
            )
        if isinstance(fill_data, str):
            data[name] = reduce_edges(structure, fill_data, value)
        elif fill_data is not None and not is_sparse(value):
            data[name] = value.new_full((structure.num_dst, *value.shape[1:]), fill_data)
    nodes = torch.arange(structure.num_dst, dtype=structure.native_dtype, device=g.device)
    if isinstance(structure, SymbolicStructure):
        loops = {"src": nodes, "dst": nodes}
        ends = append_rows(_ends(structure), structure.num_edges, loops, len(nodes))
        return _traced_edit(
            g, part, ends, append_rows(fields, structure.num_edges, data, len(nodes))
        )
    return add_edges(g, nodes, nodes, data, etype)


def _ends(structure: Structure) -> Fields:
    return {"src": structure.end("src"), "dst": structure.end("dst")}


def _traced_edit(g: Graph, part: Part, ends: Fields, fields: Fields) -> Graph:
    """The graph with other edges in one relation, while it is exported."""
    structures, frames = list(g._structures), [frame.copy() for frame in g._frames]
    old = structures[part]
    structures[part] = SymbolicStructure(
        ends["src"], ends["dst"], old.num_src, old.num_dst, old.idtype
    )
    frames[part] = fields
    return g._with_structures(structures, None, frames)


def remove_self_loop(g: Graph, etype: EdgeType = None) -> Graph:
    """The graph without the edges from a node to itself. A batch stays a batch."""
    _refuse_bipartite(g, [g._schema.edge_part(etype)], "remove_self_loop")
    structure = g._structure_of(etype)
    if isinstance(structure, SymbolicStructure):
        part, kept = g._schema.edge_part(etype), structure.end("src") != structure.end("dst")
        ends, fields = (
            {k: v[kept] for k, v in own.items()} for own in (_ends(structure), g._frames[part])
        )
        edited = _traced_edit(g, part, ends, fields)
        edited._batch = {each: own for each, own in g._batch.items() if each != part}
        return edited
    return remove_edges(g, (structure.end("src") == structure.end("dst")).nonzero()[:, 0], etype)


def reverse(
    g: Graph,
    copy_ndata: bool = True,
    copy_edata: bool = False,
    *,
    share_ndata: bool | None = None,
    share_edata: bool | None = None,
) -> Graph:
    """The graph with every edge turned round, under the same id and edge type.

    ``share_ndata`` and ``share_edata`` are older names of the two flags.
    """
    if g.is_block:
        raise DGLError("a block cannot be reversed")
    copy_ndata = copy_ndata if share_ndata is None else share_ndata
    copy_edata = copy_edata if share_edata is None else share_edata
    structures = [turned_round(structure) for structure in g._structures]
    frames = [
        g._frames[part].copy() if (copy_edata if part < 0 else copy_ndata) else {}
        for part in g._schema.parts
    ]
    return g._with_structures(structures, None, frames, g._schema.reversed)


def turned_round(old: Structure) -> Structure:
    """The edges from their destinations to their sources."""
    return Structure(old.end("dst"), old.end("src"), old.num_dst, old.num_src, old.idtype)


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
    A relation between two node types is an error or, with ``ignore_bipartite``, stays as it is.
    ``readonly`` has no effect.
    """
    if not ignore_bipartite:
        _refuse_bipartite(g, g._schema.edge_parts, "add_reverse_edges")
    edges = []
    for part in g._schema.edge_parts:
        src, dst = g._structures[part].end("src"), g._structures[part].end("dst")
        ids = turned = torch.arange(len(src), device=g.device)
        if is_bipartite(g, part):
            turned = ids[:0]
        elif exclude_self:
            turned = ids[src != dst]
        fields = _edge_rows(g, part, torch.cat([ids, turned])) if copy_edata else {}
        edges.append((torch.cat([src, dst[turned]]), torch.cat([dst, src[turned]]), fields))
    return _with_edges(g, edges, copy_ndata)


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
    With ``writeback_mapping`` the result is the graph and each old edge's new id, for several
    relations as a dict.
    """
    if g.is_block:
        raise DGLError("a block cannot be made simple")
    if aggregator not in ("arbitrary", "sum", "mean"):
        raise DGLError(f"aggregator must be 'arbitrary', 'sum' or 'mean', got {aggregator!r}")
    edges, mappings = [], {}
    for part in g._schema.edge_parts:
        pairs, order = adjacency.sorted_pairs(g._structures[part])
        is_start = adjacency.pair_starts(pairs)
        starts, groups = is_start.nonzero()[:, 0], is_start.cumsum(0) - 1
        counts = starts.diff(append=starts.new_tensor([len(order)]))
        new_ids = torch.empty_like(groups).index_copy_(0, order.long(), groups)
        fields: Frame = {}
        if copy_edata and aggregator == "arbitrary":
            fields = _edge_rows(g, part, order[starts])
        elif copy_edata:
            merging = Structure(torch.zeros_like(new_ids), new_ids, 1, len(counts), g.idtype)
            for name in g._frames[part]:
                fields[name] = reduce_edges(merging, aggregator, g._dense_field(part, name))
        if return_counts is not None:
            fields[return_counts] = counts.to(g.idtype)
        edges.append((pairs[0][starts], pairs[1][starts], fields))
        mappings[g._schema.relations[part]] = new_ids.to(g.idtype)
    graph = _with_edges(g, edges, copy_ndata)
    if not writeback_mapping:
        return graph
    return graph, mappings if len(mappings) > 1 else mappings.popitem()[1]


def to_bidirected(g: Graph, copy_ndata: bool = False, readonly: bool | None = None) -> Graph:
    """The simple graph with both directions of every edge, and no edge fields."""
    _refuse_bipartite(g, g._schema.edge_parts, "to_bidirected")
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
    structure = Structure(first[kept], second[kept], len(src), len(src), g.idtype)
    return g._with_structures([structure], [len(src)], [g._frames[-1].copy() if shared else {}, {}])
