"""Many graphs as one, and back."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from edgewise import rows
from edgewise.base import ALL, is_all
from edgewise.errors import DGLError
from edgewise.graphs.core import Part
from edgewise.graphs.dglgraph import DGLGraph
from edgewise.graphs.fields import Fields, concatenate
from edgewise.graphs.ids import Ids, check_idtype
from edgewise.structure import End, Structure

Names = str | Sequence[str] | None


def batch(graphs: Sequence[DGLGraph], ndata: Names = ALL, edata: Names = ALL) -> DGLGraph:
    """One graph with the nodes and edges of each in turn, which remembers their counts.

    ``ndata`` and ``edata`` list the fields to keep. The graphs must agree in those, except that
    one without nodes, or without edges, need not have them. Batches in the list are flattened.
    """
    graphs = list(graphs)
    _check_alike(graphs)
    first = graphs[0]
    edge_counts = [graph.structure.num_edges for graph in graphs]

    def joined(end: End) -> tuple[Tensor, int]:
        counts = [graph.structure.num_nodes(end) for graph in graphs]
        # This runs at every training step, and NumPy repeats several times as fast as PyTorch.
        ids = torch.from_numpy(np.repeat(np.cumsum(counts) - counts, edge_counts)).to(first.device)
        ids += torch.cat([graph.structure.end(end) for graph in graphs])
        return ids, sum(counts)

    (src, num_src), (dst, num_dst) = joined("src"), joined("dst")
    check_idtype(first.idtype, num_src, num_dst, len(src))
    result = first._with_structure(Structure(src, dst, num_src, num_dst, first.idtype))
    for part in first._distinct_parts():
        result._write(part, _joined_fields(graphs, part, edata if part == "edge" else ndata))
        result._set_segments(part, [n for graph in graphs for n in _lengths(graph, part)])
    return result


def _lengths(graph: DGLGraph, part: Part) -> list[int]:
    return graph._batch[part].lengths.tolist() if part in graph._batch else [graph._count(part)]


def _check_alike(graphs: Sequence[DGLGraph]) -> None:
    if not graphs:
        raise DGLError("a batch needs at least one graph")
    for index, graph in enumerate(graphs):
        if not isinstance(graph, DGLGraph) or graph.is_block:
            kind = "a block" if isinstance(graph, DGLGraph) else f"of type {type(graph).__name__}"
            raise DGLError(f"a batch is made of graphs, and item {index} is {kind}")
        if graph.device != graphs[0].device:
            raise DGLError(f"graph {index} is on {graph.device}, but graph 0 on {graphs[0].device}")
        if graph.idtype != graphs[0].idtype or graph._relation != graphs[0]._relation:
            raise DGLError(
                f"graph {index} has {graph.idtype} ids and the relation {graph._relation}, "
                f"but graph 0 has {graphs[0].idtype} and {graphs[0]._relation}"
            )


def _joined_fields(graphs: Sequence[DGLGraph], part: Part, names: Names) -> Fields:
    holders = {i: graph._fields[part] for i, graph in enumerate(graphs) if graph._count(part)}
    holders = holders or {0: graphs[0]._fields[part]}
    if is_all(names):
        names = list({name: None for fields in holders.values() for name in fields})
    elif isinstance(names, str):
        raise DGLError(f"the fields to batch must be a list of names, got {names!r}")
    for index, fields in holders.items():
        for name in names or ():
            if name not in fields:
                owner = "edge" if part == "edge" else "node"
                raise DGLError(f"graph {index} of the batch lacks the {owner} field {name!r}")
    return {
        name: concatenate(name, [fields[name] for fields in holders.values()])
        for name in names or ()
    }


def unbatch(g: DGLGraph, node_split: Ids = None, edge_split: Ids = None) -> list[DGLGraph]:
    """The graphs of a batch, or those with the given node and edge counts.

    Their dense fields are views of the batch's. An edge that leaves its own graph is an error.
    """
    g = g.local_var()
    if node_split is not None:
        g.set_batch_num_nodes(node_split)
    if edge_split is not None:
        g.set_batch_num_edges(edge_split)
    sizes = {part: _lengths(g, part) for part in _PARTS}
    if len({len(lengths) for lengths in sizes.values()}) > 1:
        counts = [len(sizes[part]) for part in g._distinct_parts()]
        raise DGLError(f"the node and edge counts must be for equally many graphs, got {counts}")
    src, dst = _local_ids(g, "src", sizes), _local_ids(g, "dst", sizes)
    graphs = [
        g._with_structure(Structure(src[i], dst[i], sizes["src"][i], sizes["dst"][i], g.idtype))
        for i in range(len(sizes["edge"]))
    ]
    for part in g._distinct_parts():
        for name, value in g._fields[part].items():
            for graph, own in zip(graphs, rows.split(value, sizes[part]), strict=True):
                graph._fields[part][name] = own
    return graphs


_PARTS: tuple[Part, ...] = ("src", "dst", "edge")


def _local_ids(g: DGLGraph, end: End, sizes: Mapping[Part, list[int]]) -> Sequence[Tensor]:
    """That end of each graph's edges, counted from the graph's first node."""
    counts, owners = g._segments(end).lengths, g._segments("edge").owners()
    ids = g.structure.end(end) - (counts.cumsum(0) - counts)[owners]
    strays = ((ids < 0) | (ids >= counts[owners])).nonzero()
    if len(strays):
        edge = int(strays[0])
        raise DGLError(f"edge {edge} belongs to graph {int(owners[edge])}, but leaves its nodes")
    return ids.split_with_sizes(sizes["edge"])
