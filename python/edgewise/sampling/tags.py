"""Adjacency that is sorted by tag, and sampling with a bias for each tag."""

import reprlib
from collections.abc import Sequence

import torch
from torch import Tensor

from edgewise import _native
from edgewise.blocks import calling_runtime
from edgewise.devices import CPU, Device
from edgewise.errors import DGLError
from edgewise.graphs.dglgraph import DGLGraph
from edgewise.graphs.ids import ID_TYPES, Ids, as_vector, id_limit
from edgewise.random import draw_seed
from edgewise.sampling.draws import Draw, as_fanout, is_outward
from edgewise.sampling.frontiers import frontier_of
from edgewise.sampling.typed import only_relation, seeds_of
from edgewise.sampling.weights import as_numbers
from edgewise.structure import End, Structure


def sort_csr_by_tag(
    g: DGLGraph, tag: Ids, tag_offset_name: str = "_TAG_OFFSET", tag_type: str = "node"
) -> DGLGraph:
    """A copy of a graph of one relation, in which each node's out-edges are listed by tag.

    ``tag`` has an integer from 0 up for each destination or, if ``tag_type`` is "edge", for each
    edge. Edge ids do not change, and break ties. The sources get the field ``tag_offset_name``, of
    shape ``(nodes, tags + 1)``: where each tag starts among the node's edges.
    """
    return _sort_by_tag(g, "src", tag, tag_offset_name, tag_type)


def sort_csc_by_tag(
    g: DGLGraph, tag: Ids, tag_offset_name: str = "_TAG_OFFSET", tag_type: str = "node"
) -> DGLGraph:
    """As ``sort_csr_by_tag``, for in-edges: the sources have tags, and the destinations offsets."""
    return _sort_by_tag(g, "dst", tag, tag_offset_name, tag_type)


def _sort_by_tag(g: DGLGraph, end: End, tag: Ids, name: str, tag_type: str) -> DGLGraph:
    structure = only_relation(g, "sorting by tag")
    if tag_type not in ("node", "edge"):
        raise DGLError(f"tag_type must be 'node' or 'edge', got {tag_type!r}")
    other: End = "dst" if end == "src" else "src"
    tags = as_vector(tag, "tags").to(structure.device)
    num_tags = id_limit(tags, "tags")
    count = structure.num_edges if tag_type == "edge" else structure.num_nodes(other)
    if len(tags) != count:
        raise DGLError(f"expected a tag for each of the {count} {tag_type}s, got {len(tags)}")
    structure = structure.with_tags(
        end, tags.clone() if tag_type == "edge" else tags[structure.end(other)]
    )
    offsets = _order_by_tag(structure, end, num_tags).offsets()
    offsets = offsets.to(structure.device, structure.idtype)
    result = g.local_var()
    result._structures = (structure,)
    (result.srcdata if end == "src" else result.dstdata)[name] = offsets
    return result


def _order_by_tag(structure: Structure, end: End, num_tags: int = 0) -> _native.TagOrder:
    on_cpu = structure.on_cpu

    def sort() -> _native.TagOrder:
        tags = on_cpu.tags[end]
        count = num_tags or id_limit(tags, "tags")
        with calling_runtime():
            return _native.TagOrder(on_cpu.native, end == "src", tags, count)

    return on_cpu.derived(("order by tag", end), sort)


def sample_neighbors_biased(
    g: DGLGraph,
    nodes: Ids,
    fanout: int,
    bias: Tensor | Sequence[float],
    edge_dir: str = "in",
    tag_offset_name: str = "_TAG_OFFSET",
    replace: bool = False,
    copy_ndata: bool = True,
    copy_edata: bool = True,
    output_device: Device = None,
) -> DGLGraph:
    """As ``sample_neighbors``, with ``bias[tag]`` as the weight of every edge of that tag.

    ``g`` comes from ``sort_csc_by_tag``, or for out-edges from ``sort_csr_by_tag``. A seed costs
    O(fanout * tags), whatever its degree. Raises ``DGLError`` if the offsets do not fit the graph.
    """
    structure, outward = only_relation(g, "biased sampling"), is_outward(edge_dir)
    end: End = "src" if outward else "dst"
    fields, sorter = (g.srcdata, "sort_csr_by_tag") if outward else (g.dstdata, "sort_csc_by_tag")
    if tag_offset_name not in fields:
        raise DGLError(f"the graph has no tag offsets {tag_offset_name!r}; {sorter} makes them")
    if end not in structure.tags:
        raise DGLError(
            f"the tag offsets {tag_offset_name!r} do not fit the graph, whose {edge_dir}-edges are "
            f"not sorted by tag; {sorter} sorts them"
        )
    offsets = fields[tag_offset_name]
    if offsets.dtype not in ID_TYPES:
        raise DGLError(f"the tag offsets must have dtype int32 or int64, got {offsets.dtype}")
    seeds, biases = seeds_of(g, nodes, outward), _as_bias(bias)
    order, native = _order_by_tag(structure, end), structure.on_cpu.native
    draw = Draw(as_fanout(fanout), outward, bool(replace), seed=draw_seed())
    with calling_runtime():
        sample = _native.sample_biased(native, seeds, draw, order, offsets.cpu(), biases)
    return frontier_of(g, [sample], copy_ndata, copy_edata, output_device)


def _as_bias(bias: Tensor | Sequence[float]) -> Tensor:
    try:
        values = torch.as_tensor(bias, dtype=torch.float64, device=CPU)
    except (TypeError, ValueError, RuntimeError):
        raise DGLError(f"bias must be numbers, got {reprlib.repr(bias)}") from None
    if values.dim() != 1:
        raise DGLError(f"bias must be a vector, got shape {tuple(values.shape)}")
    return as_numbers(values)
