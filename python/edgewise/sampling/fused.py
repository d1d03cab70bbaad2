"""Sampling straight into blocks, in the format that kernels read."""

import operator
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from edgewise import _native, symbolic
from edgewise.base import EID, NID
from edgewise.blocks import calling_runtime, node_types, nodes_on_cpu, to_block, wrap
from edgewise.devices import Device, as_device
from edgewise.errors import DGLError
from edgewise.graphs.derived import block_of
from edgewise.graphs.dglgraph import DGLGraph
from edgewise.graphs.ids import Ids, as_count, as_vector
from edgewise.random import draw_seed, seeded
from edgewise.sampling.draws import Drawing, Fanout, as_list, fanouts_by_relation
from edgewise.sampling.frontiers import sample_neighbors


def sample_blocks(
    g: DGLGraph,
    nodes: Ids,
    fanouts: Sequence[Fanout],
    *,
    edge_dir: str = "in",
    prob: str | None = None,
    mask: str | None = None,
    replace: bool = False,
    exclude_eids: Ids = None,
    exclude_first: bool = False,
    seed: int | None = None,
    threads: int | None = None,
    output_device: Device = None,
) -> list[DGLGraph]:
    """A block for each layer of a model that computes ``nodes``, which must be distinct.

    Blocks and ``fanouts`` start at the input layer. Each block's destinations are the next one's
    sources, and are sampled as by ``sample_neighbors``. Edges lead to the node that they were
    sampled for, so ``edge_dir="out"`` reverses them. ``mask`` is another name for ``prob``.

    ``seed`` defaults to ``edgewise.random.draw_seed()``. ``threads`` defaults to the kernels' and
    does not affect the sample. Other Python threads run meanwhile.
    """
    if prob is not None and mask is not None:
        raise DGLError(f"expected prob or mask but not both, got {prob!r} and {mask!r}")
    if (layers := as_list(fanouts)) is None:
        raise DGLError(f"fanouts must be a list with an entry for each layer, got {fanouts!r}")
    if isinstance(g._structures[0], symbolic.SymbolicStructure):
        if (
            len(g._structures) > 1
            or edge_dir != "in"
            or exclude_eids is not None
            or seed is not None
        ):
            raise DGLError(
                "an export samples the in-edges of one relation, with no seed or exclusions"
            )
        return _traced_blocks(g, as_vector(nodes, "nodes"), layers, replace, prob or mask)
    device, destinations = as_device(output_device, g.device), nodes_on_cpu(g, nodes)
    types = node_types(g, destinations)
    by_hop = [fanouts_by_relation(g, fanout) for fanout in reversed(layers)]
    prob = prob if mask is None else mask
    drawing = Drawing(g, edge_dir, prob, replace, exclude_eids, exclude_first)
    threads = None if threads is None else as_count(threads, "threads")
    value = draw_seed() if seed is None else operator.index(seed) % 2**64
    graphs = [
        (structure.native, *ends)
        for structure, ends in zip(drawing.structures, g._schema.ends, strict=True)
    ]
    hops = [
        [(*graph, draw) for graph, draw in zip(graphs, drawing.draws(row, value, hop), strict=True)]
        for hop, row in enumerate(by_hop)
    ]
    with calling_runtime():
        made = _native.make_blocks(types, hops, threads)
    blocks: list[DGLGraph] = []
    for natives, sources in made:
        if not blocks:  # The caller may change its own tensors.
            destinations = [
                ids[: len(given)] for ids, given in zip(sources, destinations, strict=True)
            ]
        structures = wrap(g, natives, device, has_csc=True)
        edge_ids = [_native.graph_ids(native, "origin") for native in natives]
        blocks.append(
            block_of(g, structures, sources, destinations, edge_ids, reverse=drawing.outward)
        )
        destinations = sources
    return blocks[::-1]


def _traced_blocks(
    g: DGLGraph, nodes: Tensor, fanouts: Sequence[Fanout], replace: bool, weights: str | None
) -> list[DGLGraph]:
    structure, blocks = g.structure, []
    parent = structure.end("src"), structure.end("dst")
    for hop, fanout in enumerate(reversed(fanouts)):
        how = hop, fanout, replace, None if weights is None else g.edata[weights]
        ends, sources, edge_ids = symbolic.SAMPLE_BLOCK(*parent, nodes, *how)
        num_src, num_dst = sources.shape[0], nodes.shape[0]
        torch._check(num_dst <= num_src)
        sample = symbolic.SymbolicStructure(ends[0], ends[1], num_src, num_dst, structure.idtype)
        blocks.append(block_of(g, [sample], [sources], [nodes], [edge_ids]))
        nodes = sources
    return blocks[::-1]


def sample_neighbors_fused(
    g: DGLGraph,
    nodes: Ids,
    fanout: Fanout,
    edge_dir: str = "in",
    prob: str | None = None,
    replace: bool = False,
    copy_ndata: bool = True,
    copy_edata: bool = True,
    exclude_edges: Ids = None,
    mapping: Mapping[str, object] | None = None,
    *,
    exclude_first: bool = False,
) -> DGLGraph:
    """``sample_neighbors`` and then ``to_block``, in one step. ``EID`` holds the ids in ``g``.

    With ``edge_dir="out"`` the edges keep their direction, and both sides of the block have
    ``nodes`` and then their neighbours. ``mapping`` is ignored: each thread keeps its own.
    """
    value = draw_seed()
    [block] = sample_blocks(
        g,
        nodes,
        [fanout],
        edge_dir=edge_dir,
        prob=prob,
        replace=replace,
        exclude_eids=exclude_edges,
        exclude_first=exclude_first,
        seed=value,
    )
    if edge_dir == "out":
        with seeded(value):
            frontier = sample_neighbors(
                *(g, nodes, fanout, edge_dir, prob, replace),
                exclude_edges=exclude_edges,
                exclude_first=exclude_first,
            )
        block = to_block(frontier, {ntype: block.srcnodes[ntype].data[NID] for ntype in g.ntypes})
        for relation in g.canonical_etypes:
            block.edges[relation].data[EID] = frontier.edges[relation].data[EID]
    _drop_fields(block, copy_ndata, copy_edata)
    return block


def _drop_fields(block: DGLGraph, copy_ndata: bool, copy_edata: bool) -> None:
    """Leaves the original ids, without which a block is of no use."""
    views = []
    if not copy_ndata:
        views += [block.srcnodes[ntype].data for ntype in block.srctypes]
        views += [block.dstnodes[ntype].data for ntype in block.dsttypes]
    if not copy_edata:
        views += [block.edges[relation].data for relation in block.canonical_etypes]
    for view in views:
        for name in set(view) - {NID, EID}:
            del view[name]
