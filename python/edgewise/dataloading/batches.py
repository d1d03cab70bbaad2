"""Which indices each batch of an epoch gets."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from edgewise.errors import DGLError
from edgewise.graphs.ids import as_count, as_vector


def is_indexable(indices: Any) -> bool:
    """Whether these are indices to cut into batches, rather than an iterable of batches."""
    return isinstance(indices, (Tensor, np.ndarray, Sequence, Mapping))


class Batches:
    """Cuts indices, or a dict of them by type, into the batches of one of ``processes``.

    Every process gets as many indices. For that, some are dropped with ``drop_last``, and
    otherwise some go to two processes.
    """

    def __init__(
        self, indices: Any, batch_size: int, drop_last: bool, rank: int = 0, processes: int = 1
    ) -> None:
        if not as_count(batch_size, "batch_size"):
            raise DGLError("batch_size must be at least 1, got 0")
        self._is_typed = isinstance(indices, Mapping)
        by_type = indices if self._is_typed else {None: indices}
        self._indices = {kind: _as_tensor(values) for kind, values in by_type.items()}
        self._count = sum(map(len, self._indices.values()))
        self._share = self._count // processes if drop_last else -(-self._count // processes)
        self._rank, self._size, self._drop_last = rank, int(batch_size), drop_last

    def __len__(self) -> int:
        return self._share // self._size if self._drop_last else -(-self._share // self._size)

    def epoch(self, shuffler: np.random.Generator | None) -> Iterator[Any]:
        """Each batch as a new CPU tensor, or as a dict of the types that occur in it."""
        order = np.arange(self._count) if shuffler is None else shuffler.permutation(self._count)
        # No share is longer than the whole, so one that wraps around repeats nothing.
        first = self._rank * self._share
        order = order.take(np.arange(first, first + self._share), mode="wrap")
        for start in range(0, len(self) * self._size, self._size):
            yield self._at(order[start : start + self._size])

    def _at(self, positions: Any) -> Any:
        if not self._is_typed:
            return self._indices[None][torch.from_numpy(positions)]
        batch, start = {}, 0
        for kind, values in self._indices.items():
            own = positions[(positions >= start) & (positions < start + len(values))]
            if len(own):
                batch[kind] = values[torch.from_numpy(own - start)]
            start += len(values)
        return batch


def _as_tensor(values: Any) -> Tensor:
    if not isinstance(values, Tensor):
        return as_vector(values, "indices")
    if values.dtype == torch.bool:
        raise DGLError("indices must be ids, got a mask: pass mask.nonzero()[:, 0]")
    return torch.atleast_1d(values).cpu()  # type: ignore[no-any-return, no-untyped-call]
