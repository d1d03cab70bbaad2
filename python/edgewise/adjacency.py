"""Look-ups of edges by one end or by both. Each index is built once for a structure."""

from collections.abc import Callable

import torch
from torch import Tensor

from edgewise import _native
from edgewise.errors import DGLError
from edgewise.structure import End, Structure

_LARGEST_KEY = torch.iinfo(torch.int64).max


def _sorted_ids(
    layout: str, shape: tuple[int, int], rows: Tensor, columns: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """The arrays of the matrix whose values are the edge ids. Equal entries go by id."""
    ids = torch.arange(len(rows), dtype=rows.dtype, device=rows.device)
    # Under torch.func a new tensor is a wrapper without memory. Ids carry no gradient to lose.
    rows, columns, ids = map(torch.func.debug_unwrap, (rows, columns, ids))
    entries = "coo", shape, None, (rows, columns), ids
    return _native.sparse_convert(entries, layout, keep_duplicates=True)[1:]


def grouped_by(structure: Structure, end: End, by_tag: bool = True) -> tuple[Tensor, Tensor]:
    """Each node's offset, and the edge ids by that end, any tag, and then id. Both are shared."""
    tags = structure.tags.get(end) if by_tag else None

    def group() -> tuple[Tensor, Tensor]:
        nodes = structure.end(end)
        columns = nodes.new_zeros(()).expand(len(nodes)) if tags is None else tags.to(nodes.dtype)
        width = 1 if tags is None or not len(tags) else int(tags.max()) + 1
        offsets, _, order = _sorted_ids("csr", (structure.num_nodes(end), width), nodes, columns)
        return offsets.long(), order

    return structure.derived(("grouped", end, tags is None), group)


def _spans(starts: Tensor, stops: Tensor) -> Tensor:
    """The ranges from each start to its stop, one after another."""
    lengths = stops - starts
    shifts = (stops - lengths.cumsum(0)).repeat_interleave(lengths)
    return shifts + torch.arange(len(shifts), device=shifts.device)


def incident_edges(structure: Structure, end: End, nodes: Tensor, by_tag: bool = True) -> Tensor:
    """The ids of the edges with that end in ``nodes``: node by node, as ``grouped_by`` has them."""
    offsets, order = grouped_by(structure, end, by_tag)
    return order[_spans(offsets[nodes], offsets[nodes + 1])]


def degree_buckets(structure: Structure) -> tuple[Tensor, Tensor, list[tuple[int, int]]]:
    """Nodes with in-edges by degree, their edges in mailbox order, and each (count, degree)."""

    def bucket() -> tuple[Tensor, Tensor, list[tuple[int, int]]]:
        degrees, nodes = structure.degrees("dst").sort(stable=True)
        degrees, nodes = degrees[degrees > 0], nodes[degrees > 0]
        distinct, counts = torch.unique_consecutive(degrees, return_counts=True)
        shapes = list(zip(counts.tolist(), distinct.tolist(), strict=True))
        return nodes, incident_edges(structure, "dst", nodes, by_tag=False), shapes

    return structure.derived("degree buckets", bucket)


def sorted_pairs(structure: Structure) -> tuple[Tensor, Tensor]:
    """The edges' ends as two rows, and their ids: by source, destination and id. Not kept."""
    shape = structure.num_src, structure.num_dst
    return _sorted_ids("coo", shape, structure.end("src"), structure.end("dst"))[1:]


def pair_starts(pairs: Tensor) -> Tensor:
    """For each of the sorted pairs, whether it differs from the one before."""
    starts = torch.ones(pairs.shape[1], dtype=torch.bool, device=pairs.device)
    starts[1:] = (pairs[0, 1:] != pairs[0, :-1]) | (pairs[1, 1:] != pairs[1, :-1])
    return starts


def _ranks(distinct: Tensor, nodes: Tensor) -> Tensor:
    """Numbers in the order of the nodes: odd for those among ``distinct``, and else even."""
    nodes = nodes.to(distinct.dtype).contiguous()
    return torch.searchsorted(distinct, nodes) + torch.searchsorted(distinct, nodes, right=True)


def _pair_index(structure: Structure) -> tuple[Callable[[Tensor, Tensor], Tensor], Tensor, Tensor]:
    """What gives a pair an integer, those of all edges in ascending order, and the edges' ids."""
    pairs, order = sorted_pairs(structure)
    width = structure.num_dst
    # Where the nodes are too many, only those that have edges count.
    known = [] if structure.num_src * width <= _LARGEST_KEY else [end.unique() for end in pairs]
    if known:
        width = 2 * len(known[1]) + 1
        if (2 * len(known[0]) + 1) * width > _LARGEST_KEY:
            raise DGLError(f"{structure.num_edges} edges are too many to index by pair")

    def key(src: Tensor, dst: Tensor) -> Tensor:
        if known:
            src, dst = _ranks(known[0], src), _ranks(known[1], dst)
        return src.long() * width + dst

    return key, key(pairs[0], pairs[1]), order


def edges_between(structure: Structure, src: Tensor, dst: Tensor) -> tuple[Tensor, Tensor]:
    """The ids of all edges of each pair, pair by pair and ascending, and how many each has."""
    key, keys, order = structure.derived("pairs", lambda: _pair_index(structure))
    wanted = key(src, dst)
    starts, stops = torch.searchsorted(keys, wanted), torch.searchsorted(keys, wanted, right=True)
    return order[_spans(starts, stops)], stops - starts


def lowest_edges(structure: Structure, src: Tensor, dst: Tensor) -> tuple[Tensor, Tensor]:
    """The lowest edge id of each pair that is an edge, and a mask of those pairs."""
    ids, counts = edges_between(structure, src, dst)
    found = counts > 0
    return ids[(counts.cumsum(0) - counts)[found]], found


def has_parallel_edges(structure: Structure) -> bool:
    """Whether two edges have the same source and the same destination."""
    return structure.derived("parallel", lambda: not pair_starts(sorted_pairs(structure)[0]).all())
