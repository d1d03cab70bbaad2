"""Sampling each type of edge apart, in a graph that holds all types as one relation."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from edgewise import _native
from edgewise.blocks import calling_runtime, nodes_on_cpu
from edgewise.devices import CPU, Device
from edgewise.errors import DGLError
from edgewise.graphs.dglgraph import DGLGraph
from edgewise.graphs.ids import Ids, as_ids, as_vector, id_limit
from edgewise.random import draw_seed
from edgewise.sampling.draws import Draw, Fanout, as_list, fanouts_by_type, is_outward, seed_end
from edgewise.sampling.frontiers import frontier_of
from edgewise.sampling.weights import check_shape, checked_weights, notes_on, weights_for_drawing
from edgewise.structure import Structure


def only_relation(g: DGLGraph, action: str) -> Structure:
    """The edges of a graph that has one relation."""
    if len(g._structures) != 1:
        raise DGLError(f"{action} needs a graph with one edge type, got {g.canonical_etypes}")
    return g.structure


def seeds_of(g: DGLGraph, nodes: Ids, outward: bool) -> Tensor:
    """Checked ids for one end of the only relation."""
    ntype = g._schema.ends[0][0 if outward else 1]
    if isinstance(nodes, Mapping):
        return nodes_on_cpu(g, nodes, seed_end(outward))[ntype]
    return as_ids(nodes, g._counts[ntype], "node ids", CPU)


def sample_etype_neighbors(
    g: DGLGraph,
    nodes: Ids,
    etype_offset: Ids = None,
    fanout: Fanout = None,
    edge_dir: str = "in",
    prob: Sequence[Tensor | None] | Tensor | str | None = None,
    replace: bool = False,
    copy_ndata: bool = True,
    copy_edata: bool = True,
    etype_sorted: bool = False,
    _dist_training: bool = False,
    output_device: Device = None,
    *,
    etypes: Ids | str = None,
) -> DGLGraph:
    """As ``sample_neighbors``, with ``fanout[t]`` edges of each type ``t`` for a node.

    ``etype_offset`` lists each type's first edge id, and then the number of edges. Or else
    ``etypes`` is each edge's type, in any order, or the name of that field. ``prob`` is a field's
    name, a weight for each edge, or a list with each type's weights, where an empty entry means
    uniform. ``etype_sorted`` is a hint that is not needed.
    """
    structure, outward = only_relation(g, "sampling by edge type").on_cpu, is_outward(edge_dir)
    if etypes is not None and fanout is None:
        etype_offset, fanout = None, etype_offset
    if (etype_offset is None) == (etypes is None):
        given = "neither" if etypes is None else "both"
        raise DGLError(f"expected either etype_offset or etypes, got {given}")
    types: list[int] | _native.TagOrder
    if etypes is None:
        types = _checked_offsets(etype_offset, structure.num_edges)
        fanouts = fanouts_by_type(fanout, len(types) - 1)
    else:
        etypes = as_vector(_field(g, etypes), "etypes")
        fanouts, types = _order_by_type(structure, etypes, fanout, outward)
    weights = None
    if isinstance(prob, list | tuple):
        weights = _joined_weights(prob, len(fanouts), types if etypes is None else etypes.cpu())
    elif prob is not None:
        weights, _ = weights_for_drawing(structure, _field(g, prob), "prob", None)
    seeds = seeds_of(g, nodes, outward)
    draw = Draw(-1, outward, bool(replace), weights, seed=draw_seed())
    with calling_runtime():
        sample = _native.sample_by_type(structure.native, seeds, draw, fanouts, types)
    return frontier_of(g, [sample], copy_ndata, copy_edata, output_device)


def _field(g: DGLGraph, value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if value not in g._edge_fields(0):
        raise DGLError(f"the graph has no edge field {value!r}")
    return g._edge_fields(0)[value]


def _checked_offsets(etype_offset: Ids, num_edges: int) -> list[int]:
    offsets = as_vector(etype_offset, "etype_offset").tolist()
    if offsets[:1] != [0] or offsets[-1] != num_edges or offsets != sorted(offsets):
        raise DGLError(
            f"etype_offset must ascend from 0 to the number of edges, {num_edges}, got {offsets}"
        )
    return offsets


def _order_by_type(
    structure: Structure, etypes: Tensor, fanout: Fanout, outward: bool
) -> tuple[list[int], _native.TagOrder]:
    """The fanouts, and each node's edges by type. Some types may have no edges."""
    check_shape(etypes, structure.num_edges, "etypes")
    notes = notes_on(structure, etypes)
    if "types" not in notes:
        notes["types"] = id_limit(etypes, "etypes")
    fanouts = fanouts_by_type(fanout, max(notes["types"], len(as_list(fanout) or ())))
    key = "order", outward, len(fanouts)
    if key not in notes:
        notes[key] = _native.TagOrder(structure.native, outward, etypes.cpu(), len(fanouts))
    return fanouts, notes[key]


def _joined_weights(parts: Sequence[Tensor | None], num_types: int, types: Any) -> Tensor:
    """A weight for each edge, from each type's. ``types`` are the offsets, or each edge's type."""
    if len(parts) != num_types:
        raise DGLError(f"expected prob for each of the {num_types} edge types, got {len(parts)}")
    by_edge = isinstance(types, Tensor)
    counts = types.bincount(minlength=num_types) if by_edge else torch.tensor(types).diff()
    joined = torch.ones(int(counts.sum()), dtype=torch.float64, device=CPU)
    for etype, (part, place) in enumerate(
        zip(parts, torch.split(joined, counts.tolist()), strict=False)
    ):
        if part is not None and getattr(part, "shape", None) != (0,):
            check_shape(part, len(place), f"prob[{etype}]")
            place.copy_(checked_weights(part, f"prob[{etype}]"))
    if not by_edge:
        return joined
    return torch.empty_like(joined).index_copy_(0, types.argsort(stable=True), joined)
