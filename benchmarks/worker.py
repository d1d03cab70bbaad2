"""A worker process: serves one contender, answering a line of JSON with a line of JSON."""

import ctypes
import gc
import importlib
import json
import os
import resource
import signal
import sys
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from benchmarks import memory
from benchmarks.check import check, describe_failure
from benchmarks.contenders.base import Call, Contender, as_tuple
from benchmarks.exchange import Exchange
from benchmarks.roster import ROSTER, Entry
from benchmarks.workloads import WORKLOADS, Workload

Reply = dict[str, Any]

_PR_SET_PDEATHSIG = 1


class Timer:
    """The part of a server that times the call which `prepare` has set."""

    _call: Call | None = None

    def time(self, calls: int, warm_up_below: float) -> Reply:
        """Times calls in a row. If they take under `warm_up_below`, they only warm the next up."""
        timing = self._timed_calls(calls)[1]
        return self._timed_calls(calls)[1] if timing["seconds"] < warm_up_below else timing

    def _timed_calls(self, calls: int = 1) -> tuple[Any, Reply]:
        assert self._call is not None
        gc.disable()
        faults = _page_faults()
        start = perf_counter()
        for _ in range(calls):
            output = self._call()
        timing = {"seconds": perf_counter() - start, "page_faults": _page_faults() - faults}
        gc.enable()
        return output, timing


class Server(Timer):
    """Its public methods are the requests."""

    def __init__(self, entry: Entry, exchange: Exchange, workloads: Mapping[str, Workload]) -> None:
        self._entry = entry
        self._workloads = workloads
        self._exchange = exchange
        self._graphs: dict[str, tuple[Any, int, int]] = {}
        self._data: list[list[Any]] | None = None  # the inputs and the cotangents
        self._called_on: set[tuple[str, bool]] = set()
        module, _, name = entry.implementation.rpartition(".")
        module = module if "." in module else f"benchmarks.contenders.{module}"
        factory = getattr(importlib.import_module(module), name)
        self._contender: Contender = factory()
        gc.freeze()

    def version(self) -> Reply:
        return {"version": self._contender.version()}

    def prepare(self, workload: str, width: int, graph: str, threads: int) -> Reply:
        """Sets a case up, then makes one call, checking its output and counting its memory."""
        contender, definition = self._contender, self._workloads[workload]
        contender.set_threads(threads)
        if graph not in self._graphs:
            edges = self._exchange.graph(graph)
            with contender.setup("convert"):
                self._graphs[graph] = (contender.convert(edges), edges.num_nodes, edges.num_edges)
        converted, num_nodes, num_edges = self._graphs[graph]
        if self._data is None:
            arrays = (self._exchange.inputs(), self._exchange.cotangents())
            self._data = [[contender.adopt(array) for array in each] for each in arrays]
        inputs, cotangents = self._data
        self._call = (
            contender.bind_training(definition, width, converted, inputs, cotangents)
            if cotangents
            else contender.bind(definition, width, converted, inputs)
        )
        contender.warm_up(self._call)
        # A first call imports modules and builds formats, and the checked call may be a sample.
        if (graph, bool(cotangents)) not in self._called_on:
            self._called_on.add((graph, bool(cotangents)))
            self._call()

        contender.drop_scratch()
        (output, timing), peak_bytes = memory.peak_heap_bytes(self._timed_calls)
        error = None
        if self._entry.computes_workload:
            shape = definition.result_shape(width, num_nodes, num_edges)
            outputs = [np.asarray(result) for result in as_tuple(output)]
            error = check(definition, shape, outputs, self._exchange.expected())
        setup_seconds, contender.setup_seconds = contender.setup_seconds, {}
        return timing | {"peak_bytes": peak_bytes, "error": error, "setup_seconds": setup_seconds}

    def release(self, return_pages: bool) -> Reply:
        self._data = self._call = None
        self._contender.drop_scratch()
        if return_pages:
            memory.return_freed_pages()
        return {}


def _page_faults() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt


def main(roster: Mapping[str, Entry], workloads: Mapping[str, Workload]) -> None:
    serve(lambda name, exchange: Server(roster[name], exchange, workloads))


def serve(make_server: Callable[[str, Exchange], Timer]) -> None:
    name, folder, memory_cap = sys.argv[1:]
    # An idle worker is stopped, so it would not notice by itself that the harness has gone.
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    resource.setrlimit(resource.RLIMIT_DATA, (int(memory_cap), int(memory_cap)))
    del os.environ["LD_PRELOAD"]  # not for the compilers that contenders start
    # Libraries print, so replies get the real standard output to themselves.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)

    server = make_server(name, Exchange(Path(folder)))
    for line in sys.stdin:
        request = json.loads(line)
        try:
            reply = getattr(server, request.pop("request"))(**request)
        except Exception as error:
            traceback.print_exc()
            status, message = describe_failure(error)
            reply = {"status": status, "message": message}
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main(ROSTER, WORKLOADS)
