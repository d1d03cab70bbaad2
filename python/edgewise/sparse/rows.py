"""Selects, joins and scales the rows of sparse tensors."""

import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from edgewise.sparse.conversion import convert, coordinates, take
from edgewise.sparse.inputs import as_index, of_one_dtype
from edgewise.sparse.pattern import Entries, Pattern


class Lookup:
    """Finds the entries that have a key, in memory that does not depend on the keys' range."""

    def __init__(self, keys: Tensor) -> None:
        self.keys, self.order = keys.long().sort(stable=True)

    def matches(self, queries: Tensor) -> tuple[Tensor, Tensor]:
        """The position of the query and that of the entry, for every pair with one key."""
        queries = queries.long().contiguous()
        starts = torch.searchsorted(self.keys, queries)
        counts = torch.searchsorted(self.keys, queries, right=True) - starts
        asked = torch.repeat_interleave(counts)
        shifts = starts - (counts.cumsum(0) - counts)
        return asked, self.order[torch.arange(len(asked), device=asked.device) + shifts[asked]]


def kept_coordinates(pattern: Pattern) -> tuple[Tensor, ...]:
    """``coordinates``, kept with the pattern."""
    return pattern.derived("coordinates", lambda: coordinates(pattern))


def select(x: Entries, rows: Tensor) -> Entries:
    """Those rows, which may repeat, in that order."""
    if rows.dim() > 1:
        raise ValueError(f"the rows must be a vector, got shape {tuple(rows.shape)}")
    rows = rows.reshape(-1)
    _check_range(rows, 0, x.shape[0])
    own, *others = kept_coordinates(x.pattern)
    lookup = x.pattern.derived("rows", lambda: Lookup(own))
    positions, entries = lookup.matches(rows.to(x.pattern.device))
    vectors = [_narrowed(positions, len(rows), own.dtype), *[v[entries] for v in others]]
    return _like(x.pattern, len(rows), vectors, take(x.values, entries))


def subscript(x: Entries, key: Any) -> Entries:
    """``x[key]``, for an integer, a slice, ids or a mask."""
    count = x.shape[0]
    if isinstance(key, tuple):
        raise TypeError(f"a sparse tensor takes one index, for its rows, got {len(key)}")
    if isinstance(key, slice):
        chosen = range(count)[key]
        step = chosen.step if len(chosen) > 1 else 1  # Any other may not fit int64.
        return select(x, chosen.start + step * torch.arange(len(chosen)))
    key = np.asarray(key) if isinstance(key, list) and key else key
    if getattr(key, "dtype", None) in (torch.bool, np.dtype(bool)):
        if tuple(key.shape) != (count,):
            raise IndexError(f"a mask of rows must have shape ({count},), got {tuple(key.shape)}")
        return select(x, key.nonzero()[:, 0] if isinstance(key, Tensor) else _where(key))
    rows = as_index(key, "the rows").long()
    _check_range(rows, -count, count)
    selected = select(x, torch.where(rows < 0, rows + count, rows))
    return selected if rows.dim() else _only_row(selected)


def _where(mask: np.ndarray) -> Tensor:
    return torch.from_numpy(np.flatnonzero(mask))


def _only_row(x: Entries) -> Entries:
    if len(x.pattern.shape) == 1:
        dense = convert(x, "dense")
        return Entries(dense.pattern, dense.values[0])
    return Entries(Pattern("coo", x.pattern.shape[1:], None, coordinates(x.pattern)[1:]), x.values)


def _check_range(rows: Tensor, start: int, end: int) -> None:
    for row in map(int, rows.aminmax() if rows.numel() else ()):
        if not start <= row < end:
            raise IndexError(f"row {row} is out of range for {end} rows")


def join(parts: Sequence[Entries]) -> Entries:
    """One after the other along the first axis, in the first one's layout."""
    first = parts[0]
    for part in parts:
        if part.shape[1:] != first.shape[1:] or part.values.dim() != first.values.dim():
            raise ValueError(
                "tensors to join must differ only in their first axis, got "
                f"{_describe(first)} and {_describe(part)}"
            )
        if part.values.device != first.values.device:
            raise ValueError(
                f"tensors to join must be on one device, got {first.values.device} "
                f"and {part.values.device}"
            )
    *starts, count = itertools.accumulate((part.shape[0] for part in parts), initial=0)
    if count >= 2**63:
        raise ValueError(f"the joined rows must fit int64, got {count}")
    rows, *others = zip(*[coordinates(part.pattern) for part in parts], strict=True)
    shifted = torch.cat([own.long() + start for own, start in zip(rows, starts, strict=True)])
    dtype = max((own.dtype for own in rows), key=operator.attrgetter("itemsize"))
    vectors = [_narrowed(shifted, count, dtype), *map(torch.cat, others)]
    return _like(first.pattern, count, vectors, torch.cat([part.values for part in parts]))


def _describe(x: Entries) -> str:
    return f"shape {x.shape} with {len(x.pattern.shape)} sparse axes"


def _narrowed(rows: Tensor, count: int, dtype: torch.dtype) -> Tensor:
    return rows.to(dtype) if max(count, len(rows)) <= torch.iinfo(dtype).max else rows


def _like(model: Pattern, count: int, vectors: Sequence[Tensor], values: Tensor) -> Entries:
    """Entries by their coordinates, in the model's layout but with ``count`` rows."""
    shape = (count, *model.shape[1:])
    if model.layout == "row_sparse":
        return Entries(Pattern("row_sparse", shape, None, vectors[0]), values)
    x = Entries(Pattern("coo", shape, None, of_one_dtype(*vectors)), values)
    return x if model.layout == "coo" else convert(x, model.layout)


def scale(x: Entries, factor: Any, combine: Callable[[Tensor, Any], Tensor]) -> Entries:
    """Multiplies or divides the stored values by a number, or by a tensor that broadcasts."""
    if not isinstance(factor, Tensor) or not factor.dim():
        return Entries(x.pattern, combine(x.values, factor))
    lengths = (1,) * (len(x.shape) - factor.dim()) + tuple(factor.shape)
    if len(lengths) > len(x.shape) or any(
        n not in (1, own) for n, own in zip(lengths, x.shape, strict=True)
    ):
        raise ValueError(f"a factor of shape {tuple(factor.shape)} does not broadcast to {x.shape}")
    if factor.device != x.values.device:
        raise ValueError(f"the factor must be on {x.values.device}, got one on {factor.device}")
    index = tuple(
        0 if length == 1 else kept_coordinates(x.pattern)[axis]
        for axis, length in enumerate(lengths[: len(x.pattern.shape)])
    )
    # With a row axis even if it has one element, since a scalar would not promote the dtype.
    found = factor.reshape(lengths)[index]
    return Entries(
        x.pattern, combine(x.values, found if found.dim() == x.values.dim() else found[None])
    )
