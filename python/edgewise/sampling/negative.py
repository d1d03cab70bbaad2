"""Pairs of nodes that no edge joins."""

from typing import Any

import torch
from torch import Tensor

from edgewise import adjacency, random
from edgewise.errors import DGLError
from edgewise.graphs.dglgraph import DGLGraph
from edgewise.graphs.ids import as_count
from edgewise.structure import Structure


def global_uniform_negative_sampling(
    g: DGLGraph,
    num_samples: int,
    exclude_self_loops: bool = True,
    replace: bool = False,
    etype: Any = None,
    redundancy: float | None = None,
) -> tuple[Tensor, Tensor]:
    """Sources and destinations, drawn uniformly from the pairs that are no edge of that type.

    There are ``num_samples``, unless the graph has too few such pairs. ``exclude_self_loops``
    matters only where both ends are the same nodes. No draw is rejected, so ``redundancy`` has
    no effect. The first call on a graph builds an index of 8 bytes an edge.
    """
    count = as_count(num_samples, "num_samples")
    structure, (source, _, destination) = g._structure_of(etype), g.to_canonical_etype(etype)
    no_loops = bool(exclude_self_loops) and source == destination and not g.is_block
    # The candidates are numbered row by row, in a matrix from which the diagonal may be cut.
    width = max(structure.num_dst - no_loops, 0)
    if structure.num_src * width > torch.iinfo(torch.int64).max:
        raise DGLError(f"{structure.num_src} x {structure.num_dst} pairs are too many to draw from")
    free_before = structure.derived(
        ("free pairs", no_loops), lambda: _free_before_edges(structure, width, no_loops)
    )
    free = structure.num_src * width - len(free_before)
    count = count if replace and free else min(count, free)
    ranks = torch.from_numpy(random.generator().choice(free, count, replace=bool(replace)))
    ranks = ranks.to(structure.device, torch.int64)
    places = ranks + torch.searchsorted(free_before, ranks, right=True)
    src, dst = places // max(width, 1), places % max(width, 1)
    if no_loops:
        dst += dst >= src
    return src.to(structure.idtype), dst.to(structure.idtype)


def _free_before_edges(structure: Structure, width: int, no_loops: bool) -> Tensor:
    """For each candidate that is an edge, in order, how many earlier ones are not."""
    pairs = adjacency.sorted_pairs(structure)[0]
    src, dst = pairs[:, adjacency.pair_starts(pairs)].long()
    places: Tensor = src * width + dst
    if no_loops:
        places = (places - (dst > src).long())[src != dst]
    return places - torch.arange(len(places), device=places.device)
