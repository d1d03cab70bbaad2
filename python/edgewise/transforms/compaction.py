"""Graphs without the nodes that have no edge."""

from collections.abc import Iterable
from typing import Any

from torch import Tensor

from edgewise.errors import DGLError
from edgewise.graphs.editing import Editing
from edgewise.graphs.ids import Ids
from edgewise.graphs.lazy import inherit
from edgewise.subgraph import first_appearances


def compact_graphs(
    graphs: Any, always_preserve: Ids = None, copy_ndata: bool = True, copy_edata: bool = True
) -> Any:
    """The graph, or each of a list, with only the nodes that have an edge in one of them.

    The graphs have the same nodes, and so have the results, with their old ids in ``ndata[NID]``.
    Those of ``always_preserve``, which is ids or a dict by type, are kept too and come first.
    The others are in order of first appearance. Edges keep their ids.
    """
    if not isinstance(graphs, Iterable):
        return compact_graphs([graphs], always_preserve, copy_ndata, copy_edata)[0]
    graphs = list(graphs)
    if not graphs:
        return []
    _check_same_nodes(graphs)
    first = graphs[0]
    found: list[list[Tensor]] = [[] for _ in first.ntypes]
    if always_preserve is not None:
        for part, ids in first._nodes_by_type(always_preserve).items():
            found[part].append(ids)
    for graph in graphs:
        for structure, (src, dst) in zip(graph._structures, graph._schema.ends, strict=True):
            found[src].append(structure.end("src"))
            found[dst].append(structure.end("dst"))
    rows = {part: first_appearances(own, first.device) for part, own in enumerate(found)}

    def compacted(graph: Editing) -> Editing:
        old = graph._frames
        frames = [
            inherit(old[part] if copy_ndata else {}, ids, graph.device, graph.idtype)
            for part, ids in rows.items()
        ]
        frames += [old[part].copy() if copy_edata else {} for part in graph._schema.edge_parts]
        return graph._restricted(rows, frames)

    return [compacted(graph) for graph in graphs]


def _check_same_nodes(graphs: list[Any]) -> None:
    def nodes(graph: Editing) -> str:
        counts = dict(zip(graph.ntypes, graph._num_nodes(), strict=True))
        return f"the nodes {counts}, with {graph.idtype} ids on {graph.device}"

    for index, graph in enumerate(graphs):
        if not isinstance(graph, Editing) or graph.is_block:
            kind = "a block" if isinstance(graph, Editing) else f"of type {type(graph).__name__}"
            raise DGLError(f"only graphs can be compacted, and item {index} is {kind}")
        if index and nodes(graph) != nodes(graphs[0]):
            raise DGLError(f"graph {index} has {nodes(graph)}, but graph 0 {nodes(graphs[0])}")
