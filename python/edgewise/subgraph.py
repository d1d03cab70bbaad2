"""Parts of a graph, with the matching rows of its fields.

With ``relabel_nodes`` a subgraph has only its own nodes, numbered from 0; without, it has all the
graph's. ``store_ids`` puts the old ids in ``edata[EID]`` and, when relabelling, ``ndata[NID]``.
Ids may also come as a dict from the one node or edge type. The result is on ``output_device``, or
else on the graph's.
"""

from collections.abc import Mapping

import torch
from torch import Tensor

from edgewise import adjacency
from edgewise.devices import Device
from edgewise.errors import DGLError
from edgewise.graphs.core import Part
from edgewise.graphs.editing import Editing, Graph
from edgewise.graphs.ids import Ids, ids_or_mask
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

    The nodes keep the given order. A bipartite graph takes a dict by node type.
    """
    if graph.is_block:
        raise DGLError("a block has no subgraphs by nodes")
    rows = _nodes_by_end(graph, nodes)
    for ids in rows.values():
        values, counts = torch.unique(ids, return_counts=True)
        if len(values) < len(ids):
            raise DGLError(
                f"a subgraph's nodes must differ, got {int(values[counts > 1][0])} twice"
            )
    edges = adjacency.incident_edges(graph.structure, "src", rows["src"])
    edges = edges[torch.isin(graph.structure.end("dst")[edges], rows["dst"])]
    kept: dict[Part, Tensor] = {**(rows if relabel_nodes else {}), "edge": edges}
    return graph._restricted(kept, store_ids).to(output_device)


def edge_subgraph(
    graph: Graph,
    edges: Ids,
    *,
    relabel_nodes: bool = True,
    store_ids: bool = True,
    output_device: Device = None,
) -> Graph:
    """These edges, which are ids or a mask, in the given order.

    Relabelled nodes are in order of first appearance among the sources, then the destinations.
    """
    if graph.is_block and relabel_nodes:
        raise DGLError("a block's nodes cannot be relabelled; pass relabel_nodes=False")
    if isinstance(edges, Mapping):
        for etype in edges:
            graph._structure_of(etype)
        edges = next(iter(edges.values()), [])
    ids = ids_or_mask(edges, graph.num_edges(), "edge ids", graph.device)
    rows: dict[Part, Tensor] = {"edge": ids}
    if relabel_nodes:
        src, dst = graph.find_edges(rows["edge"])
        if graph.is_homogeneous:
            rows["src"] = rows["dst"] = _first_appearances(torch.cat([src, dst]))
        else:
            rows["src"], rows["dst"] = _first_appearances(src), _first_appearances(dst)
    return graph._restricted(rows, store_ids).to(output_device)


def in_subgraph(
    graph: Graph,
    nodes: Ids,
    *,
    relabel_nodes: bool = False,
    store_ids: bool = True,
    output_device: Device = None,
) -> Graph:
    """The edges into each of ``nodes`` in turn."""
    return _incident_subgraph(graph, "dst", nodes, relabel_nodes, store_ids, output_device)


def out_subgraph(
    graph: Graph,
    nodes: Ids,
    *,
    relabel_nodes: bool = False,
    store_ids: bool = True,
    output_device: Device = None,
) -> Graph:
    """The edges out of each of ``nodes`` in turn."""
    return _incident_subgraph(graph, "src", nodes, relabel_nodes, store_ids, output_device)


def _incident_subgraph(
    graph: Graph, end: End, nodes: Ids, relabel_nodes: bool, store_ids: bool, device: Device
) -> Graph:
    edges = adjacency.incident_edges(graph.structure, end, _nodes_by_end(graph, nodes)[end])
    return edge_subgraph(
        graph, edges, relabel_nodes=relabel_nodes, store_ids=store_ids, output_device=device
    )


def _nodes_by_end(graph: Editing, nodes: Ids) -> dict[Part, Tensor]:
    none = torch.arange(0, device=graph.device)
    rows: dict[Part, Tensor] = {"src": none, "dst": none}
    for ntype, ids in nodes.items() if isinstance(nodes, Mapping) else [(None, nodes)]:
        part = graph._node_part(ntype)
        checked = ids_or_mask(ids, graph._count(part), "node ids", graph.device)
        rows.update(dict.fromkeys(graph._same_rows(part), checked))
    return rows


def _first_appearances(ids: Tensor) -> Tensor:
    ascending, positions = ids.sort(stable=True)
    counts = torch.unique_consecutive(ascending, return_counts=True)[1]
    return ids[positions[counts.cumsum(0) - counts].sort().values]
