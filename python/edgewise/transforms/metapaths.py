"""Graphs that follow several relations in turn."""

from collections.abc import Sequence

import torch

from edgewise import adjacency
from edgewise.errors import DGLError
from edgewise.graphs.editing import Graph
from edgewise.graphs.ids import check_idtype
from edgewise.graphs.schema import EdgeType, schema_of_relation
from edgewise.structure import Structure


def metapath_reachable_graph(g: Graph, metapath: Sequence[EdgeType]) -> Graph:
    """One edge for each pair of nodes that a path along these relations joins.

    The edges have the type "_E", and are ordered by source, then destination. The nodes are those
    of the path's first and last type, with their fields.
    """
    schema = g._schema
    if isinstance(metapath, str) or not len(metapath):
        raise DGLError(f"a metapath must be a list of one or more edge types, got {metapath!r}")
    first, *others = parts = [schema.edge_part(etype) for etype in metapath]
    reached = _simple(g._structures[first])
    for before, part in zip(parts, others, strict=False):
        if schema.ends[before][1] != schema.ends[part][0]:
            pair = schema.names([before, part])
            raise DGLError(f"in a metapath, {pair[1]} does not start where {pair[0]} ends")
        step, middles = _simple(g._structures[part]), reached.end("dst")
        src = reached.end("src").repeat_interleave(step.degrees("src")[middles].long())
        dst = step.end("dst")[adjacency.incident_edges(step, "src", middles)]
        reached = _simple(Structure(src, dst, reached.num_src, step.num_dst, torch.int64))
    check_idtype(g.idtype, reached.num_edges)
    source, destination = schema.ends[first][0], schema.ends[parts[-1]][1]
    new = schema_of_relation((schema.ntypes[source], "_E", schema.ntypes[destination]), g.is_block)
    old_parts = dict(zip(new.ends[0], (source, destination), strict=True))
    nodes = [old_parts[part] for part in new.node_parts]
    frames = [g._frames[part].copy() for part in nodes]
    counts = [g._counts[part] for part in nodes]
    return g._with_structures([reached.with_idtype(g.idtype)], counts, [*frames, {}], new)


def _simple(structure: Structure) -> Structure:
    pairs = adjacency.sorted_pairs(structure)[0]
    src, dst = pairs[:, adjacency.pair_starts(pairs)]
    return Structure(src, dst, structure.num_src, structure.num_dst, torch.int64)
