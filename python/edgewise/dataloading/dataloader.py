"""The loop over a graph's mini-batches."""

import contextlib
import os
import reprlib
from collections.abc import Callable, Generator, Iterator, Sequence, Set
from functools import partial
from typing import Any

import numpy as np
import torch

from edgewise import random
from edgewise.dataloading.background import in_background
from edgewise.dataloading.batches import Batches, is_indexable
from edgewise.dataloading.delivery import deliver
from edgewise.devices import CPU, Device, as_device
from edgewise.errors import DGLError
from edgewise.graphs.ids import as_count

# PyTorch's options for worker processes and pinned memory, of which there are none.
_WITHOUT_EFFECT = {"persistent_workers", "multiprocessing_context", "pin_memory", "in_order"}


class DataLoader:
    """Yields ``graph_sampler.sample(graph, batch)`` for each batch of ``indices``, on ``device``.

    ``indices`` are ids, a dict of ids by type, or an iterable of ready batches. Batches are
    prepared ahead of the loop by ``num_workers`` threads, or by one; with
    ``use_prefetch_thread=False`` and no workers, when they are asked for. Either way they are the
    same after the same ``edgewise.seed``. docs/minibatches.md describes every option.
    """

    def __init__(
        self,
        graph: Any,
        indices: Any,
        graph_sampler: Any,
        device: Device = None,
        use_ddp: bool = False,
        ddp_seed: int = 0,
        batch_size: int = 1,
        drop_last: bool = False,
        shuffle: bool = False,
        use_prefetch_thread: bool | None = None,
        use_alternate_streams: bool | None = None,
        pin_prefetcher: bool | None = None,
        use_uva: bool = False,
        gpu_cache: Any = None,
        **kwargs: Any,
    ) -> None:
        if not callable(getattr(graph_sampler, "sample", None)):
            raise DGLError(f"graph_sampler must have a sample method, got {graph_sampler!r}")
        self.graph, self.indices, self.graph_sampler = graph, indices, graph_sampler
        self._home: torch.device = getattr(graph, "device", CPU)
        self.device = as_device("cuda" if use_uva and device is None else device, self._home)
        self.batch_size, self.drop_last, self.shuffle = batch_size, drop_last, shuffle
        self.use_ddp, self.ddp_seed, self.use_uva = use_ddp, ddp_seed, use_uva

        self.num_workers = as_count(kwargs.pop("num_workers", 0), "num_workers")
        self.use_prefetch_thread = use_prefetch_thread is None or bool(use_prefetch_thread)
        ahead = kwargs.pop("prefetch_factor", None)
        self.prefetch_factor = 2 if ahead is None else as_count(ahead, "prefetch_factor")
        if not self.prefetch_factor:
            raise DGLError("prefetch_factor must be at least 1, got 0")
        self.timeout: float = kwargs.pop("timeout", None) or 0
        if self.timeout < 0:
            raise DGLError(f"timeout must not be negative, got {self.timeout}")
        self.worker_init_fn: Callable[[int], object] | None = kwargs.pop("worker_init_fn", None)
        self.generator: torch.Generator | None = kwargs.pop("generator", None)
        if unknown := sorted(kwargs.keys() - _WITHOUT_EFFECT):
            raise TypeError(f"DataLoader got an unexpected keyword argument {unknown[0]!r}")

        self._rank, processes = _place_in_group() if use_ddp else (0, 1)
        self._epoch = 0
        self._loader_cores: Sequence[int] = ()
        self.dataset = indices
        if is_indexable(indices):
            self.dataset = Batches(indices, batch_size, drop_last, self._rank, processes)
        elif isinstance(indices, Set) or not hasattr(indices, "__iter__"):
            got = reprlib.repr(indices)
            raise DGLError(
                f"indices must be a vector of ids, a dict of those or batches, got {got}"
            )
        elif shuffle and not hasattr(indices, "shuffle"):
            raise DGLError(f"to be shuffled, a {type(indices).__name__} needs a shuffle method")

    def __len__(self) -> int:
        return len(self.dataset)

    def __iter__(self) -> Generator[Any, None, None]:
        # All of an epoch's randomness comes from one number, drawn on the caller's thread.
        if self.generator is None:
            seed = random.draw_seed()
        else:
            seed = int(torch.randint(2**62, (), generator=self.generator))
        streams = [torch.cuda.current_stream(d) for d in (self._home, self.device) if d != CPU]
        tasks = (
            partial(self._prepare, batch, (seed, self._rank, number), streams)
            for number, batch in enumerate(self._batches(seed))
        )
        if not self.use_prefetch_thread and not self.num_workers:
            return (task() for task in tasks)
        threads = max(self.num_workers, 1)
        return in_background(
            tasks, threads, self.prefetch_factor, self._start_worker, self.timeout or None
        )

    def set_epoch(self, epoch: int) -> None:
        """Choose the next shuffle under ``use_ddp``. Without a call, epochs count from 0."""
        self._epoch = as_count(epoch, "epoch")

    @contextlib.contextmanager
    def enable_cpu_affinity(
        self,
        loader_cores: Sequence[int] | None = None,
        compute_cores: Sequence[int] | None = None,
        verbose: bool = True,
    ) -> Iterator[None]:
        """Within it the loader's threads have cores of their own, by default the first ones.

        The caller keeps to ``compute_cores``, by default the others, with a thread for each.
        """
        allowed, threads = sorted(os.sched_getaffinity(0)), torch.get_num_threads()
        loading = list(loader_cores or allowed[: max(self.num_workers, 1)])
        computing = list(compute_cores or [c for c in allowed if c not in loading] or allowed)
        if strangers := sorted({*loading, *computing} - {*allowed}):
            raise DGLError(f"this process may use the cores {allowed}, got {strangers[0]}")
        if verbose:
            print(f"Loading on cores {loading}, and computing on {computing}")
        try:
            self._loader_cores = loading
            os.sched_setaffinity(0, computing)
            torch.set_num_threads(len(computing))
            yield
        finally:
            self._loader_cores = ()
            os.sched_setaffinity(0, allowed)
            torch.set_num_threads(threads)

    def _batches(self, seed: int) -> Iterator[Any]:
        if not isinstance(self.dataset, Batches):
            if self.shuffle:
                self.dataset.shuffle()
            return iter(self.dataset)  # type: ignore[no-any-return]
        # Processes must agree on the order, however each was seeded.
        entropy = (int(self.ddp_seed) % 2**64, self._epoch) if self.use_ddp else seed
        self._epoch += 1
        return self.dataset.epoch(np.random.default_rng(entropy) if self.shuffle else None)

    def _start_worker(self, number: int) -> None:
        if cores := self._loader_cores:
            os.sched_setaffinity(0, [cores[number % len(cores)]])
        if self.num_workers and self.worker_init_fn is not None:
            self.worker_init_fn(number)

    def _prepare(self, batch: Any, key: tuple[int, int, int], streams: list[Any]) -> Any:
        seed = np.random.SeedSequence(key[0], spawn_key=key[1:]).generate_state(1, np.uint64)
        with contextlib.ExitStack() as stack:
            stack.enter_context(random.seeded(int(seed[0])))
            # On the loop's own streams, copies come before the kernels that read them.
            for stream in streams:
                stack.enter_context(torch.cuda.stream(stream))
            if self._home != CPU:
                batch = deliver(batch, self.graph, self._home)
            return deliver(self.graph_sampler.sample(self.graph, batch), self.graph, self.device)


def _place_in_group() -> tuple[int, int]:
    """This process's rank, and the number of processes."""
    try:
        return torch.distributed.get_rank(), torch.distributed.get_world_size()
    except ValueError as error:
        raise DGLError(f"use_ddp needs a process group: {error}") from None
