"""Parts of a graph, with the matching rows of its fields, which are gathered when first read.

With ``relabel_nodes`` a subgraph has only its own nodes, numbered from 0; without, it has all the
graph's. ``store_ids`` puts the old ids in ``edata[EID]`` and, when relabelling, ``ndata[NID]``.
With several types, ids come as a dict by type, and a type that it leaves out has none. The result
is on ``output_device``, or else on the graph's.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from edgewise import adjacency
from edgewise.devices import Device
from edgewise.errors import DGLError
from edgewise.graphs.editing import Editing, Graph
from edgewise.graphs.ids import Ids, ids_or_mask
from edgewise.graphs.schema import EdgeType, Part
from edgewise.structure import End


def node_subgraph(
    graph: Graph,
    nodes: Ids,
    *,
    relabel_nodes: bool = True,
    store_ids: bool = True,
    output_device: Device = None,
) -> Graph:
    """The edges among ``nodes``, which are distinct ids or a mask, ordered by source.

    The nodes keep the given order.
    """
    if graph.is_block:
        raise DGLError("a block has no subgraphs by nodes")
    schema = graph._schema
    rows = _filled(graph, schema.node_parts, graph._nodes_by_type(nodes, None, ids_or_mask))
    for part, ids in rows.items():
        values, counts = torch.unique(ids, return_counts=True)
        if len(values) < len(ids):
            raise DGLError(
                f"a subgraph's nodes{graph._of_type(part)} must differ, "
                f"got {int(values[counts > 1][0])} twice"
            )
    kept = dict(rows) if relabel_nodes else {}
    for part in schema.edge_parts:
        structure, (source, destination) = graph._structures[part], schema.ends[part]
        edges = adjacency.incident_edges(structure, "src", rows[source])
        kept[part] = edges[torch.isin(structure.end("dst")[edges], rows[destination])]
    return graph._subgraph(kept, store_ids).to(output_device)


def edge_subgraph(
    graph: Graph,
    edges: Ids,
    *,
    relabel_nodes: bool = True,
    store_ids: bool = True,
    output_device: Device = None,
) -> Graph:
    """These edges, which are ids or a mask, in the given order.

    Relabelled nodes are in order of first appearance: relation by relation, among the sources and
    then the destinations.
    """
    parts = graph._schema.edge_parts
    given = {parts[index]: ids for index, ids in graph._edges_by_type(edges, ids_or_mask).items()}
    return _of_edges(graph, _filled(graph, parts, given), relabel_nodes, store_ids, output_device)


def in_subgraph(
    graph: Graph,
    nodes: Ids,
    *,
    relabel_nodes: bool = False,
    store_ids: bool = True,
    output_device: Device = None,
) -> Graph:
    """The edges into each of ``nodes`` in turn."""
    return _of_edges(graph, _incident(graph, "dst", nodes), relabel_nodes, store_ids, output_device)


def out_subgraph(
    graph: Graph,
    nodes: Ids,
    *,
    relabel_nodes: bool = False,
    store_ids: bool = True,
    output_device: Device = None,
) -> Graph:
    """The edges out of each of ``nodes`` in turn."""
    return _of_edges(graph, _incident(graph, "src", nodes), relabel_nodes, store_ids, output_device)


def node_type_subgraph(graph: Graph, ntypes: Iterable[str], output_device: Device = None) -> Graph:
    """``edge_type_subgraph`` of the relations among these node types."""
    schema, ntypes = graph._schema, _listed(ntypes)
    nodes = {schema.node_part(ntype) for ntype in ntypes}
    if schema.is_block:
        nodes |= {part for part in schema.node_parts if schema.ntypes[part] in ntypes}
    edges = [part for part in schema.edge_parts if nodes.issuperset(schema.ends[part])]
    if not edges:
        raise DGLError(f"none of the relations {list(schema.relations)} is among {ntypes}")
    return edge_type_subgraph(graph, schema.names(edges), output_device)


def edge_type_subgraph(
    graph: Graph, etypes: Iterable[EdgeType], output_device: Device = None
) -> Graph:
    """These relations, in this order, and the node types that they join.

    It shares its fields with the graph, so that setting one shows in both.
    """
    schema = graph._schema
    edges = list(dict.fromkeys(schema.edge_part(etype) for etype in _listed(etypes)))
    if not edges:
        raise DGLError(f"a subgraph needs one or more of the relations {list(schema.relations)}")
    nodes = sorted({end for part in edges for end in schema.ends[part]})
    return graph._view(schema.only(nodes, edges), [*nodes, *edges]).to(output_device)


def _listed(types: Iterable[Any]) -> list[Any]:
    if isinstance(types, str) or not isinstance(types, Iterable):
        raise DGLError(f"expected a list of types, got {types!r}")
    return list(types)


def _filled(
    graph: Editing, parts: Sequence[Part], given: Mapping[Part, Tensor]
) -> dict[Part, Tensor]:
    none = torch.arange(0, device=graph.device)
    return {part: given.get(part, none) for part in parts}


def _incident(graph: Editing, end: End, nodes: Ids) -> dict[Part, Tensor]:
    schema = graph._schema
    given = graph._nodes_by_type(nodes, end if schema.is_block else None, ids_or_mask)
    rows = _filled(graph, schema.node_parts, given)
    return {
        part: adjacency.incident_edges(
            graph._structures[part], end, rows[schema.ends[part][end == "dst"]]
        )
        for part in schema.edge_parts
    }


def _of_edges(
    graph: Graph, edges: dict[Part, Tensor], relabel_nodes: bool, store_ids: bool, device: Device
) -> Graph:
    if graph.is_block and relabel_nodes:
        raise DGLError("a block's nodes cannot be relabelled; pass relabel_nodes=False")
    nodes: dict[Part, Tensor] = {}
    if relabel_nodes:
        found: dict[Part, list[Tensor]] = {part: [] for part in graph._schema.node_parts}
        for part, ids in edges.items():
            source, destination = graph._schema.ends[part]
            found[source].append(graph._structures[part].end("src")[ids])
            found[destination].append(graph._structures[part].end("dst")[ids])
        nodes = {part: first_appearances(own, graph.device) for part, own in found.items()}
    return graph._subgraph(nodes | edges, store_ids).to(device)


def first_appearances(vectors: Sequence[Tensor], device: torch.device) -> Tensor:
    """The distinct ids of all the vectors, in the order in which they first occur."""
    if not vectors:
        return torch.arange(0, device=device)
    ids = torch.cat(list(vectors))
    ascending, positions = ids.sort(stable=True)
    counts = torch.unique_consecutive(ascending, return_counts=True)[1]
    return ids[positions[counts.cumsum(0) - counts].sort().values]
