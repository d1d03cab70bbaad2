"""A run's figures against their targets, as Markdown for the results in docs/benchmarks.md."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from statistics import geometric_mean, median
from typing import TypeVar

from benchmarks.graphs import GROWING, TINY
from benchmarks.results import Case, Comparison, ModelRun, Results
from benchmarks.roster import DGL, DGL_UDF, EDGEWISE_BUILTIN, EDGEWISE_UDF, PEAK, PEERS, TWINS
from benchmarks.table import Sections, figure, filled_table, megabytes, times
from benchmarks.workloads import FAMILIES, FUSED, SUMS

# The least speedups over the best peer, without and with a backward pass.
_PEER_TARGETS = {
    False: dict(zip(FAMILIES, (1.5, 1.5, 10.0), strict=True)),
    True: {SUMS: 1.5, FUSED: 8.0},
}
_SUMS_LIMIT_TARGET, _TWO_THREADS_TARGET, _GROWTH_TARGET = 1.3, 1.7, 1.2
_FURTHEST_CASES = 10
_DGL_UDF_TARGET, _TWIN_TARGET, _CALL_TARGET = 15.0, 1.1, 1.0
_MODEL_TARGET_GIB = 4

C = TypeVar("C", bound=Comparison)
Ratio = Callable[[C], float | None]
Rows = Iterator[list[str]]


def sections(results: Results) -> Sections:
    cases = results.ordered_cases()
    tiny = [case for case in cases if case.graph == TINY]
    sized = [case for case in cases if case.graph not in (TINY, *GROWING)]
    yield "Machine", _machine(results)
    comparisons = {
        "Speedup over the best peer": _over_best_peer(sized),
        "User functions: speedup over DGL's": _over_dgl_user_functions(sized),
        "User functions: time over the builtin twin's": _over_twin(sized),
        "A cached call on 100 nodes: time over that of DGL's builtin": _over_dgl_call(tiny),
        "Time over the limit's": _over_limit(sized),
        "Speedup of two threads over one, where arithmetic binds": _over_one_thread(sized),
        "At ten times the edges: growth of the time over the limit's": _growth(cases),
    }
    header = ["of", "passes", "threads", "cases", "geometric mean", "target", "worst"]
    for title, rows in comparisons.items():
        if filled := list(rows):
            yield title, filled_table(header, filled, 2)
    if furthest := _furthest_from_limit(sized):
        header = ["case", "passes", "threads", "limit", "time over the limit's"]
        yield "The cases furthest from their limits", filled_table(header, furthest, 2)
    if results.model:
        yield "Training a two-layer GAT", _model(results.model)


def _machine(results: Results) -> str:
    versions = {results.versions[name] for name in PEERS if name in results.versions}
    return "; ".join([results.cpu, *sorted(versions)]) + "."


def _over_best_peer(cases: Sequence[Case]) -> Rows:
    for training, family in itertools.product((False, True), FAMILIES):
        group = [case for case in cases if (case.training, case.family) == (training, family)]
        target = _PEER_TARGETS[training].get(family)
        yield from ratio_rows(family, group, apart_from_dense(Case.speedup), target, min)


def _over_dgl_user_functions(cases: Sequence[Case]) -> Rows:
    ratio = apart_from_dense(_time_of(DGL_UDF, over=EDGEWISE_UDF))
    for family in (SUMS, FUSED):
        group = [case for case in cases if case.family == family and DGL_UDF in case.measurements]
        yield from ratio_rows(family, group, ratio, _DGL_UDF_TARGET, min)


def _over_twin(cases: Sequence[Case]) -> Rows:
    ratio = _time_of(EDGEWISE_UDF, over=EDGEWISE_BUILTIN)
    for family in FAMILIES:
        group = [case for case in cases if case.family == family and case.has_twins]
        yield from ratio_rows(family, group, ratio, _TWIN_TARGET, max)


def _over_dgl_call(cases: Sequence[Case]) -> Rows:
    for label, name in zip(("builtins", "user functions"), TWINS, strict=True):
        yield from ratio_rows(label, cases, _time_of(name, over=DGL), _CALL_TARGET, max)


def _over_limit(cases: Sequence[Case]) -> Rows:
    for training, family in itertools.product((False, True), FAMILIES):
        group = [case for case in cases if (case.training, case.family) == (training, family)]
        target = _SUMS_LIMIT_TARGET if (training, family) == (False, SUMS) else None
        yield from ratio_rows(family, group, apart_from_dense(Case.over_limit), target, max)


def _furthest_from_limit(cases: Sequence[Case]) -> list[list[str]]:
    ratios = [(ratio, case) for case in cases if (ratio := apart_from_dense(Case.over_limit)(case))]
    return [
        [case.title, case.passes, case.setting, case.limit() or "", times(ratio)]
        for ratio, case in sorted(ratios, key=lambda pair: -pair[0])[:_FURTHEST_CASES]
    ]


def _over_one_thread(cases: Sequence[Case]) -> Rows:
    by_key = {case.key: case for case in cases}

    def speedup(case: Case) -> float | None:
        alone = by_key.get(replace(case, threads=1).key)
        if not alone or alone.limit() != PEAK:
            return None
        return _quotient(alone.median(alone.subject), case.median(case.subject))

    paired = [case for case in cases if case.threads == 2]
    yield from ratio_rows("all", paired, speedup, _TWO_THREADS_TARGET, min)


def _growth(cases: Sequence[Case]) -> Rows:
    by_key = {case.key: case for case in cases}

    def growth(case: Case) -> float | None:
        smaller = by_key.get(replace(case, graph=GROWING[0]).key)
        return _quotient(case.over_limit(), smaller.over_limit()) if smaller else None

    for family in FAMILIES:
        group = [case for case in cases if (case.graph, case.family) == (GROWING[1], family)]
        yield from ratio_rows(family, group, growth, _GROWTH_TARGET, max)


def _quotient(above: float | None, below: float | None) -> float | None:
    return above / below if above and below else None


def _time_of(name: str, over: str) -> Ratio[Case]:
    return lambda case: case.ratio(name, over)


def apart_from_dense(ratio: Ratio[C]) -> Ratio[C]:
    return lambda case: None if case.is_mostly_dense() else ratio(case)


def ratio_rows(
    label: str,
    cases: Sequence[C],
    ratio_of: Ratio[C],
    target: float | None,
    worst_of: Callable[[list[tuple[float, str]]], tuple[float, str]],
) -> Rows:
    """One for each kind of pass and setting. `worst_of` is `min` where more is better."""
    for (passes, setting), same in itertools.groupby(cases, lambda c: (c.passes, c.setting)):
        group = list(same)
        if not (ratios := [(ratio, case.title) for case in group if (ratio := ratio_of(case))]):
            continue
        mean, (worst, title) = geometric_mean(ratio for ratio, _ in ratios), worst_of(ratios)
        verdict = ""
        if target:
            bound, met = ("least", mean >= target) if worst_of is min else ("most", mean <= target)
            has_faults = any(case.edgewise_failed for case in group)
            verdict = f"at {bound} {target:g}x: {'**faults**' if has_faults else _verdict(met)}"
        counts = [setting, f"{len(ratios)} of {len(group)}"]
        yield [label, passes, *counts, times(mean), verdict, f"{times(worst)} ({title})"]


def _verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def _model(run: ModelRun) -> str:
    if run.failure:
        return f"FAILED on {run.graph_label}: {run.failure}."
    peak, (first, *later) = run.peak_resident_bytes / 2**30, run.step_seconds
    verdict = f"under {_MODEL_TARGET_GIB} GiB: {_verdict(peak < _MODEL_TARGET_GIB)}"
    rows = [
        ["graph", f"{run.graph_label}, {run.num_edges:,} edges, built in another process"],
        ["threads", str(run.threads)],
        ["peak resident memory, with the graph", f"{figure(peak)} GiB ({verdict})"],
        ["a step", f"{figure(median(later))} s; the first, which compiles, {figure(first)} s"],
        ["loss at each step", ", ".join(f"{loss:.4f}" for loss in run.losses)],
        [
            "largest tensor saved for backward",
            f"{run.largest_saved}, {megabytes(run.largest_saved_bytes)} MB",
        ],
    ]
    return filled_table(["figure", "value"], rows, 2)
