"""Samples that keep all of a graph's nodes."""

from collections.abc import Sequence

import torch

from edgewise import _native, ir
from edgewise.blocks import calling_runtime, nodes_on_cpu, wrap
from edgewise.devices import CPU, Device, as_device
from edgewise.errors import DGLError
from edgewise.graphs.derived import sample_of
from edgewise.graphs.dglgraph import DGLGraph
from edgewise.graphs.ids import Ids
from edgewise.random import draw_seed
from edgewise.sampling.draws import (
    Draw,
    Drawing,
    Fanout,
    describe_field,
    fanouts_by_relation,
    is_outward,
    seed_end,
)
from edgewise.sampling.hypersparse import rows_of, with_few_rows
from edgewise.sampling.weights import as_numbers, check_shape
from edgewise.structure import Structure


def frontier_of(
    g: DGLGraph,
    natives: Sequence[ir.Graph],
    copy_ndata: bool,
    copy_edata: bool,
    output_device: Device,
) -> DGLGraph:
    """``g``'s nodes, with the edges that the runtime took from each relation."""
    device = as_device(output_device, g.device)
    structures = wrap(g, natives, device)
    edge_ids = [_native.graph_ids(native, "origin") for native in natives]
    for etype, (parent, ids) in enumerate(zip(g._structures, edge_ids, strict=True)):
        counts = parent.num_src, parent.num_dst
        if (natives[etype].num_src, natives[etype].num_dst) != counts:  # It had few rows.
            src, dst = parent.on_cpu.end("src")[ids], parent.on_cpu.end("dst")[ids]
            structures[etype] = Structure(src.to(device), dst.to(device), *counts, g.idtype)
    return sample_of(g, structures, edge_ids, copy_ndata=copy_ndata, copy_edata=copy_edata)


def _seeds_by_relation(g: DGLGraph, nodes: list[torch.Tensor], outward: bool) -> list[torch.Tensor]:
    return [
        rows_of(structure.on_cpu, seed_end(outward), nodes[src if outward else dst])
        for structure, (src, dst) in zip(g._structures, g._schema.ends, strict=True)
    ]


def sample_neighbors(
    g: DGLGraph,
    nodes: Ids,
    fanout: Fanout,
    edge_dir: str = "in",
    prob: str | None = None,
    replace: bool = False,
    copy_ndata: bool = True,
    copy_edata: bool = True,
    _dist_training: bool = False,
    exclude_edges: Ids = None,
    output_device: Device = None,
    *,
    exclude_first: bool = False,
) -> DGLGraph:
    """A graph with all of ``g``'s nodes, and random in-edges or out-edges of each of ``nodes``.

    A node gets ``fanout`` distinct edges of each relation, or all that it has if they are fewer or
    the fanout is -1. With ``replace`` it gets exactly ``fanout``, unless it has none. ``prob``
    names an edge field of weights or booleans, and an edge of weight 0 is never taken.
    ``exclude_edges`` are dropped from the sample or, with ``exclude_first``, before it.

    With several types, ``nodes`` and ``exclude_edges`` are dicts, and ``fanout`` may be.
    ``edata[EID]`` holds the ids in ``g``, and other fields are gathered when they are first read.
    """
    seeds = nodes_on_cpu(g, nodes, seed_end(is_outward(edge_dir)))
    fanouts = fanouts_by_relation(g, fanout)
    drawing = Drawing(g, edge_dir, prob, replace, exclude_edges, exclude_first, few_rows=True)
    rows = zip(
        drawing.structures,
        _seeds_by_relation(g, seeds, drawing.outward),
        drawing.draws(fanouts, draw_seed()),
        strict=True,
    )
    with calling_runtime():
        natives = [_native.sample_neighbors(each.native, ids, draw) for each, ids, draw in rows]
    return frontier_of(g, natives, copy_ndata, copy_edata, output_device)


def select_topk(
    g: DGLGraph,
    k: Fanout,
    weight: str,
    nodes: Ids = None,
    edge_dir: str = "in",
    ascending: bool = False,
    copy_ndata: bool = True,
    copy_edata: bool = True,
    output_device: Device = None,
) -> DGLGraph:
    """As ``sample_neighbors``, but with the ``k`` edges of the largest ``weight``, or all for -1.

    A node's edges come largest first, or smallest first if ``ascending``, and on a tie by id.
    ``nodes`` defaults to all. Every relation needs the field, and a NaN in it is an error.
    """
    outward, counts = is_outward(edge_dir), fanouts_by_relation(g, k, "k")
    if nodes is None:
        seeds = [torch.arange(g._counts[ntype], device=CPU) for ntype in g._schema.node_parts]
    else:
        seeds = nodes_on_cpu(g, nodes, seed_end(outward))
    natives = []
    for etype, ids in enumerate(_seeds_by_relation(g, seeds, outward)):
        structure = with_few_rows(g._structures[etype].on_cpu, seed_end(outward))
        fields = g._edge_fields(etype)
        what = describe_field(g, weight, etype)
        if not isinstance(weight, str) or weight not in fields:
            raise DGLError(f"the graph has no {what} to take weights from")
        check_shape(fields[weight], structure.num_edges, what)
        draw = Draw(counts[etype], outward, weights=as_numbers(fields[weight]))
        with calling_runtime():
            natives.append(_native.select_topk(structure.native, ids, draw, bool(ascending)))
    return frontier_of(g, natives, copy_ndata, copy_edata, output_device)
