"""The same nodes and edges under other types."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from edgewise.base import ETYPE, NID, NTYPE
from edgewise.errors import DGLError
from edgewise.graphs.dglgraph import DGLGraph, assemble, graph_of
from edgewise.graphs.ids import as_ids
from edgewise.graphs.lazy import Frame, inherit
from edgewise.graphs.schema import Part, Relation, as_relation, schema_of
from edgewise.graphs.slicing import joined_edges, joined_fields, origins
from edgewise.structure import Structure


def to_homogeneous(
    G: DGLGraph,
    ndata: Sequence[str] | None = None,
    edata: Sequence[str] | None = None,
    store_type: bool = True,
    return_count: bool = False,
) -> Any:
    """One graph with the nodes of each type in turn, and the edges of each relation in turn.

    ``ndata`` and ``edata`` list the fields to join, which every type that has rows must have.
    ``NID`` and ``EID`` get each row's id in its type and, with ``store_type``, ``NTYPE`` and
    ``ETYPE`` that type's id. With ``return_count`` the result is the graph, the list of node
    counts by type and the list of edge counts.
    """
    nodes, edges = G._schema.node_parts, G._schema.edge_parts
    graph = graph_of(joined_edges(G, edges, nodes, nodes))
    for part, parts, names in (0, nodes, ndata), (-1, edges, edata):
        types, ids = origins(G, parts)
        fields = joined_fields(G, parts, () if names is None else names) | {NID: ids}
        graph._write(part, fields | {NTYPE: types} if store_type else fields)
    if return_count:
        return graph, [G._counts[part] for part in nodes], [G._counts[part] for part in edges]
    return graph


def to_heterogeneous(
    G: DGLGraph,
    ntypes: Sequence[str],
    etypes: Sequence[str],
    ntype_field: str = NTYPE,
    etype_field: str = ETYPE,
    metagraph: Any = None,
) -> DGLGraph:
    """A homogeneous graph, split by two fields of positions in ``ntypes`` and ``etypes``.

    There is a relation for each kind of edge that occurs or, given a ``metagraph``, for each of
    its edges, and then other edges are left out. Rows keep their order, their other fields and,
    in ``NID`` and ``EID``, their old ids.
    """
    if not G.is_homogeneous:
        raise DGLError(f"to_heterogeneous needs a homogeneous graph, got {G.canonical_etypes}")
    ntypes, etypes = _names(ntypes, "ntypes"), _names(etypes, "etypes")
    if len(set(ntypes)) < len(ntypes):
        raise DGLError(f"ntypes must differ, got {ntypes}")
    node_types = _type_ids(G, 0, ntype_field, ntypes)
    edge_types = _type_ids(G, -1, etype_field, etypes)
    src, dst = G.structure.end("src"), G.structure.end("dst")

    nodes = dict.fromkeys(sorted(ntypes), node_types[:0])
    local_ids = torch.empty_like(node_types)
    for index, ids in _groups(node_types):
        nodes[ntypes[index]] = ids
        local_ids[ids] = torch.arange(len(ids), device=G.device)
    edges: dict[Relation, Tensor] = {}
    width = len(ntypes)
    for key, ids in _groups((edge_types * width + node_types[src]) * width + node_types[dst]):
        edges[ntypes[key // width % width], etypes[key // width**2], ntypes[key % width]] = ids
    if metagraph is not None:
        edges = {r: edges.get(r, edge_types[:0]) for r in _relations(metagraph, ntypes, etypes)}
    if not edges:
        raise DGLError("a graph needs a relation: without edges, give a metagraph that has one")

    schema = schema_of(tuple(nodes), tuple(sorted(edges)))
    structures = []
    for relation in schema.relations:
        ids, sizes = edges[relation], (len(nodes[relation[0]]), len(nodes[relation[2]]))
        structures.append(Structure(local_ids[src[ids]], local_ids[dst[ids]], *sizes, G.idtype))
    frames = [_rows(G, 0, ids, ntype_field) for ids in nodes.values()]
    frames += [_rows(G, -1, edges[relation], etype_field) for relation in schema.relations]
    return assemble(schema, structures, [len(ids) for ids in nodes.values()], frames)


def _names(names: Sequence[str], what: str) -> list[str]:
    if isinstance(names, str) or not all(isinstance(name, str) for name in names):
        raise DGLError(f"{what} must be a list of names, got {names!r}")
    return [str(name) for name in names]


def _type_ids(graph: DGLGraph, part: Part, field: str, names: list[str]) -> Tensor:
    """The field's checked ids, where those of one name have become the first of them."""
    value = graph._dense_field(part, field)
    ids = as_ids(value, len(names), f"the type ids in field {field!r}", graph.device)
    first = {name: index for index, name in reversed(list(enumerate(names)))}
    return torch.tensor([first[name] for name in names], dtype=torch.int64).to(ids.device)[ids]


def _groups(keys: Tensor) -> list[tuple[int, Tensor]]:
    """Each key that occurs, and its positions in ascending order."""
    ascending, positions = keys.sort(stable=True)
    distinct, counts = torch.unique_consecutive(ascending, return_counts=True)
    return list(zip(distinct.tolist(), positions.split_with_sizes(counts.tolist()), strict=True))


def _relations(metagraph: Any, ntypes: list[str], etypes: list[str]) -> list[Relation]:
    relations = [as_relation((src, name, dst)) for src, dst, name in metagraph.edges(keys=True)]
    for src, name, dst in relations:
        if src not in ntypes or dst not in ntypes or name not in etypes:
            raise DGLError(
                f"the metagraph's relation {(src, name, dst)} must be made of the node types "
                f"{ntypes} and the edge types {etypes}"
            )
    return relations


def _rows(graph: DGLGraph, part: Part, ids: Tensor, type_field: str) -> Frame:
    frame = graph._frames[part].copy()
    del frame[type_field]
    return inherit(frame, ids, graph.device, torch.int64)


def block_to_graph(block: DGLGraph) -> DGLGraph:
    """The block as a plain graph, whose node types end in "_src" and "_dst"."""
    if not block.is_block:
        raise DGLError("block_to_graph needs a block, got a graph that is none")
    ntypes = [f"{name}_src" for name in block.srctypes] + [f"{name}_dst" for name in block.dsttypes]
    relations = [(f"{src}_src", name, f"{dst}_dst") for src, name, dst in block.canonical_etypes]
    schema = schema_of(tuple(ntypes), tuple(relations))
    return block.local_var()._view(schema, block._schema.parts)
