"""Many graphs as one, and back."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from edgewise import rows
from edgewise.base import ALL, is_all
from edgewise.errors import DGLError
from edgewise.graphs.dglgraph import DGLGraph
from edgewise.graphs.fields import Fields, join_fields
from edgewise.graphs.ids import Ids, check_idtype
from edgewise.graphs.lazy import Frame
from edgewise.graphs.schema import Part, Schema
from edgewise.structure import End, Structure

Names = str | Sequence[str] | None


def batch(graphs: Sequence[DGLGraph], ndata: Names = ALL, edata: Names = ALL) -> DGLGraph:
    """One graph with the nodes and edges of each in turn, which remembers their counts.

    The graphs have the same types. ``ndata`` and ``edata`` list the fields to keep. The graphs
    must agree in those, except that one without nodes, or without edges, of a type need not have
    them. Batches in the list are flattened.
    """
    graphs = _alike(list(graphs))
    first, schema = graphs[0], graphs[0]._schema
    counts = [sum(own) for own in zip(*[graph._counts for graph in graphs], strict=True)]
    check_idtype(first.idtype, *counts)

    def joined(part: Part, end: End) -> Tensor:
        own = [graph._structures[part] for graph in graphs]
        sizes = [structure.num_nodes(end) for structure in own]
        # This runs at every training step, and NumPy repeats several times as fast as PyTorch.
        starts = np.repeat(np.cumsum(sizes) - sizes, [structure.num_edges for structure in own])
        ids = torch.from_numpy(starts).to(first.device)
        return ids.add_(torch.cat([structure.end(end) for structure in own]))

    structures = [
        Structure(joined(part, "src"), joined(part, "dst"), counts[src], counts[dst], first.idtype)
        for part, (src, dst) in zip(schema.edge_parts, schema.ends, strict=True)
    ]
    result = first._with_structures(structures, counts[: len(schema.ntypes)])
    result._write_parts(
        {part: _joined_fields(graphs, part, edata if part < 0 else ndata) for part in schema.parts}
    )
    result._set_segments(
        {part: [n for graph in graphs for n in _lengths(graph, part)] for part in schema.parts}
    )
    return result


def _lengths(graph: DGLGraph, part: Part) -> list[int]:
    return graph._batch[part].lengths.tolist() if part in graph._batch else [graph._counts[part]]


def _alike(graphs: list[DGLGraph]) -> list[DGLGraph]:
    """The graphs, with their types in the order of the first one's."""
    if not graphs:
        raise DGLError("a batch needs at least one graph")
    first = graphs[0]
    for index, graph in enumerate(graphs):
        if not isinstance(graph, DGLGraph) or graph.is_block:
            kind = "a block" if isinstance(graph, DGLGraph) else f"of type {type(graph).__name__}"
            raise DGLError(f"a batch is made of graphs, and item {index} is {kind}")
        if graph.device != first.device:
            raise DGLError(f"graph {index} is on {graph.device}, but graph 0 on {first.device}")
        if graph.idtype != first.idtype:
            raise DGLError(f"graph {index} has {graph.idtype} ids, but graph 0 has {first.idtype}")
        if graph._schema is not first._schema:
            graphs[index] = _in_order_of(first._schema, graph, index)
    return graphs


def _in_order_of(schema: Schema, graph: DGLGraph, index: int) -> DGLGraph:
    names, own = schema.names(schema.parts), graph._schema.names(graph._schema.parts)
    if set(names) != set(own):
        raise DGLError(f"graph {index} has the types {own}, but graph 0 has {names}")
    parts = [graph._schema.parts[own.index(name)] for name in names]
    ordered = graph._view(schema, parts)
    pairs = zip(schema.parts, parts, strict=True)
    ordered._batch = {new: graph._batch[old] for new, old in pairs if old in graph._batch}
    return ordered


def _joined_fields(graphs: Sequence[DGLGraph], part: Part, names: Names) -> Fields:
    holders = {i: graph._frames[part] for i, graph in enumerate(graphs) if graph._counts[part]}
    holders = holders or {0: graphs[0]._frames[part]}
    if is_all(names):
        names = list({name: None for fields in holders.values() for name in fields})
    elif names is None or not any(graph._counts[part] or graph._frames[part] for graph in graphs):
        return {}
    owner = graphs[0]._owner(part)
    return join_fields(holders, names, owner, lambda index: f"graph {index} of the batch")


def unbatch(g: DGLGraph, node_split: Ids = None, edge_split: Ids = None) -> list[DGLGraph]:
    """The graphs of a batch, or those with the given node and edge counts.

    With several types the counts are dicts by type. The graphs' dense fields are views of the
    batch's. An edge that leaves its own graph is an error.
    """
    g = g.local_var()
    if node_split is not None:
        g.set_batch_num_nodes(node_split)
    if edge_split is not None:
        g.set_batch_num_edges(edge_split)
    schema = g._schema
    sizes = [_lengths(g, part) for part in schema.parts]
    if len({len(lengths) for lengths in sizes}) > 1:
        counts = [len(lengths) for lengths in sizes]
        raise DGLError(f"the node and edge counts must be for equally many graphs, got {counts}")
    structures = []
    for part, (source, destination) in zip(schema.edge_parts, schema.ends, strict=True):
        src, dst = _local_ids(g, part, "src", source), _local_ids(g, part, "dst", destination)
        pieces = zip(src, dst, sizes[source], sizes[destination], strict=True)
        structures.append([Structure(*piece, g.idtype) for piece in pieces])
    frames: list[list[Frame]] = [[{} for _ in schema.parts] for _ in sizes[0]]
    for part in schema.parts:
        for name, value in g._frames[part].items():
            for own, piece in zip(frames, rows.split(value, sizes[part]), strict=True):
                own[part][name] = piece
    return [
        g._with_structures(
            [relation[i] for relation in structures], [sizes[p][i] for p in schema.node_parts], own
        )
        for i, own in enumerate(frames)
    ]


def _local_ids(g: DGLGraph, part: Part, end: End, nodes: Part) -> Sequence[Tensor]:
    """That end of each graph's edges, counted from the graph's first node."""
    counts, owners = g._segments(nodes).lengths, g._segments(part).owners()
    ids = g._structures[part].end(end) - (counts.cumsum(0) - counts)[owners]
    strays = ((ids < 0) | (ids >= counts[owners])).nonzero()
    if len(strays):
        edge = int(strays[0])
        raise DGLError(
            f"edge {edge}{g._of_type(part)} belongs to graph {int(owners[edge])}, "
            "but leaves its nodes"
        )
    return ids.split_with_sizes(_lengths(g, part))
