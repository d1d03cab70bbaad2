"""A worker process for this benchmark's contenders."""

import contextlib
import gc
import itertools
import os
import pkgutil
from collections.abc import Iterator
from functools import partial
from typing import Any

import torch

from benchmarks import worker
from benchmarks.exchange import Exchange
from benchmarks.sampling import check
from benchmarks.sampling.library import Library
from benchmarks.sampling.model import Batch, Sage, train
from benchmarks.sampling.problem import DROPOUT_EPOCH, SAMPLING, WEIGHTED, Problem
from benchmarks.sampling.roster import ROSTER, Entry
from benchmarks.worker import Reply


class Server(worker.Timer):
    """Its public methods are the requests."""

    def __init__(self, entry: Entry, exchange: Exchange) -> None:
        self._entry, self._exchange = entry, exchange
        self._kind: type[Library] = pkgutil.resolve_name(entry.implementation)
        self._library: Library | None = None
        self._cores = sorted(os.sched_getaffinity(0))
        self._compiled_by_first_batch: int | None = None
        gc.freeze()

    def version(self) -> Reply:
        api = self._kind.api
        return {"version": f"{api.__name__} {api.__version__} on PyTorch {torch.__version__}"}

    def prepare(self, workload: str, width: int, graph: str, threads: int) -> Reply:
        """Sets a case up, and makes one call whose output is checked."""
        self._call = None
        gc.collect()  # ends the last case's sampling processes
        # Otherwise a loader's thread or process would have a core that the case does not grant.
        for thread in os.listdir("/proc/self/task"):
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread), self._cores[:threads])
        if self._library is None or self._library.problem.graph.name != graph:
            problem = Problem(self._exchange.graph(graph))
            self._library = self._kind(problem, getattr(torch, self._entry.idtype))
        self._library.set_threads(threads - self._entry.spared_cores)
        if workload in SAMPLING:
            reply = self._prepare_sampling(self._library, workload == WEIGHTED)
        else:
            reply = self._prepare_epoch(self._library, width, 0.5 * (workload == DROPOUT_EPOCH))
        # The first call builds formats and starts processes, so it is no sample.
        return reply | {"seconds": 0, "page_faults": 0, "peak_bytes": 0, "setup_seconds": {}}

    def time(self, calls: int, warm_up_below: float) -> Reply:
        """Page faults spoil no sample: a sampling process hands over fresh pages each time."""
        return super().time(calls, warm_up_below) | {"page_faults": 0}

    def compilations(self) -> Reply:
        """How many there have been since the case's first batch."""
        assert self._compiled_by_first_batch is not None
        return {"count": self._kind.compilations - self._compiled_by_first_batch}

    def _prepare_sampling(self, library: Library, weighted: bool) -> Reply:
        sample, batches = library.sampler(weighted), library.problem.batches().to(library.idtype)
        sample(batches[-2])  # A sampler may keep state, so the first call proves less.
        check.check_blocks(library.problem, weighted, batches[-1], *sample(batches[-1]))
        # New seeds for each call, so that their edges are not in the caches.
        turns = itertools.cycle(batches)
        self._call = lambda: sample(next(turns))
        return {"error": None}

    def _prepare_epoch(self, library: Library, width: int, dropout: float) -> Reply:
        torch.manual_seed(0)
        model, epoch = (
            Sage(library.api.nn.SAGEConv, width, dropout),
            library.epoch(self._entry.workers),
        )
        step = partial(train, model, torch.optim.Adam(model.parameters(), lr=1e-3))
        reply: dict[str, Any] = {}

        def checked() -> Iterator[Batch]:
            for number, batch in enumerate(epoch()):
                yield batch
                if not number:
                    self._compiled_by_first_batch = self._kind.compilations
                    reply["error"] = check.check_step(library.problem, model, batch)

        check.check_epoch(library.problem, *step(checked()))
        self._call = lambda: step(epoch())
        return reply


if __name__ == "__main__":
    worker.serve(lambda name, exchange: Server(ROSTER[name], exchange))
