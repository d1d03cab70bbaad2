"""Interleaved timing of one case, with the repetitions budgeted by time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from benchmarks.graphs import TINY
from benchmarks.process import Worker, WorkerError
from benchmarks.results import OK, Case, Measurement
from benchmarks.roster import DGL_UDF, TWINS

MAX_SAMPLES = 101
# A call this short depends on what is in the caches, and on whether its threads are awake.
_WARM_UP_BELOW_SECONDS = 0.03
# A call this long does not, so the checked call is a sample too.
_FIRST_CALL_COUNTS_ABOVE_SECONDS = 0.1
# A peer this much slower than the best one cannot change a ratio.
_OUTCLASSED_FACTOR = 1.5
# A generous price for a page fault, and the share of a sample that faults may then have taken.
_FAULT_SECONDS, _FAULT_SHARE = 2e-6, 0.05
MAX_DISCARDED = 3
# Beyond this much time in all, an outclassed peer gives no further sample.
_OUTCLASSED_SECONDS = 3.0
# Twins are compared to within a tenth, which takes more samples than a ratio of several times.
_TWIN_SAMPLES_FACTOR = 3
# One call on the tiny graph would mostly time the worker's waking up.
_CALLS_IN_A_TINY_SAMPLE = 25


@dataclass(frozen=True)
class Budget:
    seconds: float  # of timed calls, for each contender and case
    min_samples: int
    min_samples_if_outclassed: int


def measure(case: Case, workers: Sequence[Worker], budget: Budget) -> None:
    """Fills in these workers' measurements."""
    for worker in workers:
        measurement = case.measurements[worker.entry.name]
        with _recording_failure(measurement):
            reply = worker.ask(
                "prepare",
                workload=case.workload,
                width=case.width,
                graph=case.graph,
                threads=case.threads,
            )
            measurement.peak_bytes, measurement.error = reply["peak_bytes"], reply["error"]
            measurement.setup_seconds = reply["setup_seconds"]
            if reply["seconds"] > _FIRST_CALL_COUNTS_ABOVE_SECONDS and is_free_of_faults(reply):
                measurement.seconds.append(reply["seconds"])

    calls = _calls_in_a_sample(case)
    while waiting := [worker for worker in workers if _needs_sample(case, worker, budget)]:
        for worker in waiting:
            measurement = case.measurements[worker.entry.name]
            with _recording_failure(measurement):
                measurement.seconds.append(_sample(worker, calls) / calls)


def _calls_in_a_sample(case: Case) -> int:
    return _CALLS_IN_A_TINY_SAMPLE if case.graph == TINY else 1


def _sample(worker: Worker, calls: int) -> float:
    reply = worker.ask("time", calls=calls, warm_up_below=_WARM_UP_BELOW_SECONDS)
    # A heap can keep growing for a few calls, until its free blocks suit the call.
    for _ in range(MAX_DISCARDED):
        if is_free_of_faults(reply):
            break
        reply = worker.ask("time", calls=calls, warm_up_below=0)
    return float(reply["seconds"])


def is_free_of_faults(reply: dict[str, Any]) -> bool:
    return bool(reply["page_faults"] * _FAULT_SECONDS <= _FAULT_SHARE * reply["seconds"])


def _needs_sample(case: Case, worker: Worker, budget: Budget) -> bool:
    name = worker.entry.name
    measurement = case.measurements[name]
    if measurement.status != OK:
        return False
    count, spent = len(measurement.seconds), sum(measurement.seconds) * _calls_in_a_sample(case)
    best = case.best_peer()
    is_slower = name in case.peers and best and (case.ratio(name, best) or 0) > _OUTCLASSED_FACTOR
    if is_slower or name == DGL_UDF:
        return count < budget.min_samples_if_outclassed and spent < _OUTCLASSED_SECONDS
    is_twin = name in TWINS and case.has_twins
    min_samples = budget.min_samples * (_TWIN_SAMPLES_FACTOR if is_twin else 1)
    return count < min_samples or (count < MAX_SAMPLES and spent < budget.seconds)


@contextmanager
def _recording_failure(measurement: Measurement) -> Iterator[None]:
    try:
        yield
    except WorkerError as error:
        measurement.status, measurement.message = error.status, str(error)
