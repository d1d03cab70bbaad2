"""Times one conversion with the libraries taking turns, and checks what each gives."""

import resource
import statistics
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np
import torch

from benchmarks import memory
from benchmarks.check import describe_failure
from benchmarks.sparse.libraries import EDGEWISE, Library
from benchmarks.sparse.problems import CONVERSIONS, Arrays, check
from benchmarks.timing import MAX_DISCARDED, MAX_SAMPLES, Budget, is_free_of_faults
from edgewise import ir

# A peer this much slower than another cannot change a ratio.
_OUTCLASSED_FACTOR = 1.5


@dataclass
class Case:
    """One conversion in one setting. The dicts are by library."""

    conversion: str
    index_type: str
    threads: int
    side: int
    entries: int
    seconds: dict[str, list[float]] = field(default_factory=dict)
    peak_bytes: dict[str, int] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    def median(self, name: str) -> float | None:
        return statistics.median(self.seconds[name]) if self.seconds.get(name) else None

    def best_peer_seconds(self) -> float | None:
        peers = (self.median(name) for name in self.seconds if name != EDGEWISE)
        return min(filter(None, peers), default=None)

    def speedup(self) -> float | None:
        ours, theirs = self.median(EDGEWISE), self.best_peer_seconds()
        return theirs / ours if ours and theirs else None


def measure(
    case: Case,
    libraries: Mapping[str, Library],
    arrays: Arrays,
    wanted: Arrays,
    budget: Budget | None,
    device: str,
) -> None:
    """Fills in the case. Without a budget nothing is timed."""
    torch.set_num_threads(case.threads)
    conversion = CONVERSIONS[case.conversion]
    arrays = (*(ids.astype(case.index_type, copy=False) for ids in arrays[:-1]), arrays[-1])
    calls = {}
    for name, library in libraries.items():
        convert = partial(library.convert, conversion=conversion)
        try:
            make = library.maker(conversion.source, arrays, case.side)
            results, peak_bytes = _with_peak_bytes(partial(convert, make()), device)
            check([np.asarray(r.cpu() if torch.is_tensor(r) else r) for r in results], wanted)
            del results
        except Exception as error:
            case.failures[name] = describe_failure(error)[1]
        else:
            case.peak_bytes[name], case.seconds[name], calls[name] = peak_bytes, [], (make, convert)
    while budget and (waiting := [name for name in calls if _needs_sample(case, name, budget)]):
        for name in waiting:
            case.seconds[name].append(_sample(*calls[name], device))


def _with_peak_bytes(call: Callable[[], Any], device: str) -> tuple[Any, int]:
    ir.release_workspace()
    if device == "cpu":
        return memory.peak_resident_bytes(call)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    return call(), torch.cuda.max_memory_allocated() - before


def _needs_sample(case: Case, name: str, budget: Budget) -> bool:
    samples, own, best = case.seconds[name], case.median(name), case.best_peer_seconds()
    if name != EDGEWISE and own and best and own > _OUTCLASSED_FACTOR * best:
        return len(samples) < budget.min_samples_if_outclassed
    is_cheap = len(samples) < MAX_SAMPLES and sum(samples) < budget.seconds
    return len(samples) < budget.min_samples or is_cheap


def _sample(make: Callable[[], Any], convert: Callable[[Any], Any], device: str) -> float:
    wait = torch.get_device_module(device).synchronize
    for _ in range(1 + MAX_DISCARDED):
        matrix = make()
        wait()
        faults, start = _page_faults(), perf_counter()
        results = convert(matrix)
        wait()
        timing = {"seconds": perf_counter() - start, "page_faults": _page_faults() - faults}
        del matrix, results
        if is_free_of_faults(timing):
            break
    return timing["seconds"]


def _page_faults() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt
