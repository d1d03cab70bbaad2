"""The processes that share a store, on ``torch.distributed``."""

import atexit
import contextlib
import datetime
import functools
import math
import os
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from edgewise.devices import CPU
from edgewise.errors import DGLError

DEFAULT_TIMEOUT = 300.0

# One worker's error of these types has the same type in the others.
_SHARED_ERRORS = (
    DGLError,
    KeyError,
    TypeError,
    ValueError,
    FileNotFoundError,
    OSError,
    MemoryError,
)


class WorkerError(RuntimeError):
    """Another worker has died or has not answered in time. Start again from a checkpoint."""


@dataclass
class Agreement:
    """What the workers tell each other before a call moves any data."""

    # Must be the same in all of them.
    terms: Any = None
    note: Any = None
    # Afterwards, every worker's note.
    notes: list[Any] = field(default_factory=list)


class Workers:
    """One process by itself."""

    rank, size = 0, 1

    def __init__(self) -> None:
        # Hold it through a call, so that two threads' exchanges do not interleave.
        self.lock = threading.RLock()

    @contextlib.contextmanager
    def together(self, call: str) -> Iterator[Agreement]:
        """Raises in every worker if the block raises in any, or if their calls or terms differ."""
        agreement = Agreement()
        yield agreement
        agreement.notes = [agreement.note]

    def broadcast(self, tensor: Tensor) -> None:
        """Overwrites a contiguous tensor with the first worker's."""

    def add_up(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        """Each tensor's sum over the workers, with the same bits in all of them."""
        return list(tensors)

    def exchange(self, rows: Tensor, sent: Sequence[int], received: Sequence[int]) -> Tensor:
        """Sends the next ``sent[w]`` rows to worker ``w``. The result has theirs, by worker."""
        return rows


class Group(Workers):
    """All processes of the job, in a process group apart from the model's."""

    def __init__(self, timeout: float) -> None:
        super().__init__()
        if not isinstance(timeout, int | float) or not 0.001 <= timeout < 1e9:
            raise ValueError(f"the timeout must be from 0.001 to 1e9 seconds, got {timeout!r}")
        limit = datetime.timedelta(seconds=timeout)
        if not dist.is_initialized():
            _join_job(max(limit, datetime.timedelta(seconds=DEFAULT_TIMEOUT)))
        self.rank, self.size = dist.get_rank(), dist.get_world_size()
        self._has_nccl = "nccl" in dist.get_backend_config() and torch.cuda.is_available()
        self._timeout = timeout
        self._failure: str | None = None
        with self._talking():
            self._group: Any = dist.new_group(timeout=limit, backend=_backend(self._has_nccl))

    @contextlib.contextmanager
    def _talking(self) -> Iterator[None]:
        if self._failure:  # The workers may no longer be in the same exchange.
            raise WorkerError(self._failure)
        try:
            yield
        except RuntimeError as error:
            self._failure = (
                f"worker {self.rank} of {self.size} has lost another worker, which died or did not "
                f"make the same call within {self._timeout:g} s: {str(error).splitlines()[0]}"
            )
            raise WorkerError(self._failure) from error

    def _gather(self, report: Any) -> list[Any]:
        reports = [None] * self.size
        with self._talking():
            dist.all_gather_object(reports, report, self._group)
        return reports

    @contextlib.contextmanager
    def together(self, call: str) -> Iterator[Agreement]:
        agreement = Agreement()
        try:
            yield agreement
        except Exception as error:
            kind = next((kind for kind in _SHARED_ERRORS if isinstance(error, kind)), RuntimeError)
            cause = error.args[0] if kind is KeyError and error.args else error
            self._gather((kind(f"worker {self.rank} failed in {call}: {cause}"), None, None))
            raise
        failures, calls, notes = zip(
            *self._gather((None, (call, agreement.terms), agreement.note)), strict=True
        )
        for failure in filter(None, failures):
            raise failure
        for rank, other in enumerate(calls):
            if other != calls[0]:
                raise ValueError(
                    "all workers must make the same calls in the same order, but worker 0 has "
                    f"{_describe(*calls[0])} and worker {rank} has {_describe(*other)}"
                )
        agreement.notes = list(notes)

    def _wire(self, tensor: Tensor) -> torch.device:
        return tensor.device if self._has_nccl else CPU

    def broadcast(self, tensor: Tensor) -> None:
        own = as_bytes(tensor)
        moved = own.to(self._wire(tensor))
        with self._talking():
            dist.broadcast(moved, 0, self._group)
        own.copy_(moved)

    def add_up(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        sums = list(tensors)
        buckets: dict[tuple[torch.dtype, torch.device], list[int]] = {}
        for place, tensor in enumerate(tensors):
            buckets.setdefault((_summed_in(tensor.dtype), self._wire(tensor)), []).append(place)
        for (dtype, device), places in buckets.items():
            parts = [tensors[place].reshape(-1).to(device, dtype) for place in places]
            joined = torch.cat(parts)
            with self._talking():
                dist.all_reduce(joined, group=self._group)
            for place, total in zip(places, torch.split(joined, [*map(len, parts)]), strict=True):
                sums[place] = total.view(tensors[place].shape).to(tensors[place])
        return sums

    def exchange(self, rows: Tensor, sent: Sequence[int], received: Sequence[int]) -> Tensor:
        wire, row_shape = self._wire(rows), rows.shape[1:]
        row_bytes = math.prod(row_shape) * rows.element_size()
        result = torch.empty((sum(received), *row_shape), dtype=rows.dtype, device=wire)
        outgoing = as_bytes(rows.to(wire).contiguous())
        bytes_in, bytes_out = ([n * row_bytes for n in counts] for counts in (received, sent))
        with self._talking():
            dist.all_to_all_single(as_bytes(result), outgoing, bytes_in, bytes_out, self._group)
        return result.to(rows.device)


def as_bytes(tensor: Tensor) -> Tensor:
    """A contiguous tensor's memory. Neither transport knows every dtype."""
    if not tensor.numel():
        return tensor.new_empty(0, dtype=torch.uint8)
    return tensor.as_strided((tensor.numel(),), (1,)).view(torch.uint8)


def _summed_in(dtype: torch.dtype) -> torch.dtype:
    return torch.promote_types(dtype, torch.float32) if dtype.is_floating_point else torch.int64


def _describe(call: str, terms: Any) -> str:
    return call if terms is None else f"{call} of {terms!r:.1000}"


def _backend(has_nccl: bool) -> str:
    return "cpu:gloo,cuda:nccl" if has_nccl else "gloo"


def _join_job(timeout: datetime.timedelta) -> None:
    if missing := {"RANK", "WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT"} - os.environ.keys():
        raise RuntimeError(
            "a distributed store needs a process group: start the program with torchrun, or call "
            f"torch.distributed.init_process_group first. Not set: {', '.join(sorted(missing))}"
        )
    has_nccl = torch.cuda.is_available() and dist.is_nccl_available()
    dist.init_process_group(_backend(has_nccl), timeout=timeout)
    atexit.register(_leave_job)


def _leave_job() -> None:
    if dist.is_initialized():
        dist.destroy_process_group()


def current(timeout: float) -> Workers:
    """The job's processes, if ``torch.distributed`` has several, and otherwise this one."""
    if dist.is_available() and dist.is_initialized() and dist.get_world_size() > 1:
        return _group_in(dist.group.WORLD, timeout)
    return Workers()


@functools.lru_cache(8)
def _group_in(world: object, timeout: float) -> Group:
    return Group(timeout)
