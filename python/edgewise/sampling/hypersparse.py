"""Sampling among far more nodes than edges, where an offset for each node would not fit."""

import torch
from torch import Tensor

from edgewise.structure import End, Structure

_FEWEST_NODES = 2**24
_NODES_PER_EDGE = 16


def _known_nodes(structure: Structure, end: End) -> Tensor | None:
    """The nodes that have edges, if they are so few that only they get rows."""
    if structure.num_nodes(end) < max(_FEWEST_NODES, _NODES_PER_EDGE * structure.num_edges):
        return None
    ids = structure.end(end)
    known: Tensor = structure.derived(("known", end), lambda: torch.unique(ids).long())
    return known


def rows_of(structure: Structure, end: End, nodes: Tensor) -> Tensor:
    """The nodes' ids in ``with_few_rows``. Those without edges share its last row."""
    known = _known_nodes(structure, end)
    if known is None:
        return nodes
    nodes = nodes.long().contiguous()
    return torch.searchsorted(known, nodes).where(torch.isin(nodes, known), len(known))


def with_few_rows(structure: Structure, end: End) -> Structure:
    """The structure itself, or the same edges with that end numbered afresh."""
    known = _known_nodes(structure, end)
    if known is None:
        return structure

    def renumber() -> Structure:
        ends: dict[End, Tensor] = {"src": structure.end("src"), "dst": structure.end("dst")}
        counts = {side: structure.num_nodes(side) for side in ends}
        ends[end], counts[end] = rows_of(structure, end, ends[end]), len(known) + 1
        return Structure(ends["src"], ends["dst"], counts["src"], counts["dst"], structure.idtype)

    return structure.derived(("few rows", end), renumber)
