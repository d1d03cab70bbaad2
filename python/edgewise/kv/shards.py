"""Tables dealt out by row: of n workers, number ``id % n`` has a row, as its ``id // n``."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from edgewise.kv.arguments import Rows, as_value
from edgewise.kv.workers import Workers, as_bytes
from edgewise.sparse.inputs import as_shape

# A whole table moves in pieces of about this size, so that no worker need hold it.
_PIECE_BYTES = 2**25


def own_rows(workers: Workers, num_rows: int) -> range:
    """The ids of this worker's rows."""
    return range(num_rows)[workers.rank :: workers.size]


def read_own_rows(workers: Workers, rows: Any, num_rows: int | None) -> tuple[int, Tensor]:
    """The number of all rows, and this worker's, from an array or a function of their ids."""
    if callable(rows):
        if num_rows is None or as_shape([num_rows])[0] < 0:
            raise ValueError(f"a function for the rows needs num_rows, got {num_rows}")
    elif not getattr(rows, "shape", ()) or num_rows not in (None, rows.shape[0]):
        found = f"shape {list(rows.shape)}" if hasattr(rows, "shape") else type(rows).__name__
        raise ValueError(
            f"expected a function, or an array of {num_rows or 'any'} rows, got {found}"
        )
    count = int(rows.shape[0] if num_rows is None else num_rows)
    ids = own_rows(workers, count)
    if callable(rows):
        own = as_value(rows(torch.arange(len(ids)) * ids.step + ids.start))
    else:
        own = as_value(rows[ids.start : ids.stop : ids.step])
    if isinstance(own, Rows) or own.shape[:1] != (len(ids),):
        raise ValueError(f"expected {len(ids)} dense rows, got a value of shape {list(own.shape)}")
    return count, own


def check_row_ids(ids: Tensor, num_rows: int) -> None:
    """Raises as the runtime does."""
    if len(ids) and (int(ids.min()) < 0 or int(ids.max()) >= num_rows):
        place = int(((ids < 0) | (ids.long() >= num_rows)).nonzero()[0])
        raise ValueError(
            f"row id {int(ids[place])} at position {place} is out of range for {num_rows} rows"
        )


def take(rows: Tensor, places: Tensor) -> Tensor:
    """``rows[places]``, for any dtype."""
    result = rows.new_empty((len(places), *rows.shape[1:]))
    if result.numel():
        source = as_bytes(rows.contiguous()).view(len(rows), -1)
        torch.index_select(source, 0, places, out=as_bytes(result).view(len(places), -1))
    return result


class Route(NamedTuple):
    """Where this worker's ids go. The others must learn ``counts`` before any data moves."""

    workers: Workers
    # The ids' positions, and their rows at the receivers, grouped by receiver.
    places: Tensor
    ids: Tensor
    counts: list[int]

    @classmethod
    def to_owners(cls, workers: Workers, ids: Tensor, num_rows: int) -> "Route":
        """Checks the ids, which are on the table's device."""
        check_row_ids(ids, num_rows)
        owners, places = (ids % workers.size).sort(stable=True)
        counts = torch.bincount(owners, minlength=workers.size).tolist()
        return cls(workers, places, ids[places].long() // workers.size, counts)

    @classmethod
    def to_all(cls, workers: Workers, ids: Tensor) -> "Route":
        """For a value of which every worker has a copy."""
        places = torch.arange(len(ids), device=ids.device).repeat(workers.size)
        return cls(workers, places, ids[places].long(), [len(ids)] * workers.size)

    def _received(self, all_counts: Sequence[Sequence[int]]) -> list[int]:
        return [counts[self.workers.rank] for counts in all_counts]

    def send(self, all_counts: Sequence[Sequence[int]], rows: Tensor) -> tuple[Tensor, Tensor]:
        """Sends a row for each id. Returns the ids and rows that arrive, in the workers' order."""
        counts, exchange = (self.counts, self._received(all_counts)), self.workers.exchange
        return exchange(self.ids, *counts), exchange(take(rows, self.places), *counts)

    def fetch(
        self, all_counts: Sequence[Sequence[int]], serve: Callable[[Tensor], Tensor]
    ) -> Tensor:
        """A row for each id. ``serve`` gives this worker's rows to the others."""
        received, exchange = self._received(all_counts), self.workers.exchange
        rows = exchange(serve(exchange(self.ids, self.counts, received)), received, self.counts)
        inverse = torch.empty_like(self.places)
        inverse[self.places] = torch.arange(len(inverse), device=inverse.device)
        return take(rows, inverse)


class Shard(NamedTuple):
    """This worker's part of an array: its rows of ``num_rows`` or, without that, a whole copy."""

    workers: Workers
    local: Tensor
    num_rows: int | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        """The whole array's."""
        own = tuple(self.local.shape)
        return own if self.num_rows is None else (self.num_rows, *own[1:])

    def pieces(self) -> Iterator[slice]:
        """Runs of rows that cover the array. One of rank 0 counts as a row."""
        return pieces_of(self.shape, self.local.dtype)

    def _rows(self) -> Tensor:
        return self.local if self.local.dim() else self.local[None]

    def read(self, piece: slice, everywhere: bool = False) -> Tensor:
        """Those rows, in the first worker or in all. Every worker must call it."""
        if self.num_rows is None or self.workers.size == 1:
            return self._rows()[piece]
        route, counts = self._route(piece, everywhere)
        return route.fetch(counts, lambda ids: take(self.local, ids))

    def write(self, piece: slice, rows: Tensor | None) -> None:
        """Sets those rows to the first worker's. Every worker must call it."""
        if self.num_rows is None or self.workers.size == 1:
            target = self._rows()[piece]
            if rows is not None:
                target.copy_(rows)
            return self.workers.broadcast(target)
        route, counts = self._route(piece, everywhere=False)
        sent = self.local[:0] if rows is None else rows.to(self.local)
        ids, arrived = route.send(counts, sent)
        if len(ids):
            self.local[int(ids[0]) : int(ids[-1]) + 1] = arrived

    def whole(self) -> Tensor:
        """A copy on the CPU, in every worker."""
        result = torch.empty(self.shape, dtype=self.local.dtype, device="cpu")
        for piece in self.pieces():
            result[piece] = self.read(piece, everywhere=True)
        return result

    def _route(self, piece: slice, everywhere: bool) -> tuple[Route, list[list[int]]]:
        asks = everywhere or not self.workers.rank
        with self.workers.together("a table's transfer") as agreement:
            ids = torch.arange(piece.start, piece.stop if asks else piece.start)
            route = Route.to_owners(self.workers, ids.to(self.local.device), piece.stop)
            agreement.terms, agreement.note = (self.shape, piece.start, everywhere), route.counts
        return route, agreement.notes


def pieces_of(shape: Sequence[int], dtype: torch.dtype) -> Iterator[slice]:
    """As ``Shard.pieces``."""
    count = shape[0] if shape else 1
    step = max(_PIECE_BYTES // (math.prod(shape[1:]) * dtype.itemsize + 8), 1)
    return (slice(start, min(start + step, count)) for start in range(0, count, step))
