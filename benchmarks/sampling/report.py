"""The tables of the sampling benchmark."""

from collections.abc import Sequence

from benchmarks.results import OK
from benchmarks.sampling.problem import SAMPLING, TRAINING
from benchmarks.sampling.roster import ROSTER, Case
from benchmarks.table import Sections, filled_table, milliseconds, table, times


def _summary(case: Case) -> list[str]:
    peer, speedup = case.best_peer(), case.speedup()
    verdict = f"{case.target:g}x {'met' if speedup >= case.target else 'MISSED'}" if speedup else ""
    return [
        *(case.workload, case.graph_label, peer or "", str(case.width or ""), str(case.threads)),
        *(milliseconds(case.median(name or "")) for name in (case.subject, peer)),
        *(times(speedup), verdict, "" if case.compilations is None else str(case.compilations)),
    ]


def _by_contender(cases: Sequence[Case]) -> str:
    header = ["Workload", "Graph", "Contender", "Width", "Threads", "ms", "Samples"]
    rows = [
        [case.workload, case.graph_label, name, str(case.width or ""), str(case.threads)]
        + [milliseconds(found.median) or found.status, str(len(found.seconds))]
        for case in cases
        for name in ROSTER
        if (found := case.measurements.get(name))
    ]
    return filled_table(header, rows, text_columns=3)


def sections(cases: Sequence[Case]) -> Sections:
    header = ["Workload", "Graph", "Fastest peer", "Width", "Threads", "Edgewise, ms", "DGL, ms"]
    header += ["Speed-up", "Target", "Later compilations"]
    yield "Every contender", _by_contender(cases)
    for title, workloads in ("Sampling one batch", SAMPLING), ("A GraphSAGE epoch", TRAINING):
        if rows := [_summary(case) for case in cases if case.workload in workloads]:
            yield title, filled_table(header, rows, text_columns=3)
    if failures := [
        [name, case.workload, case.graph_label, found.message.splitlines()[0][:160]]
        for case in cases
        for name, found in case.measurements.items()
        if found.status != OK
    ]:
        yield "Failures", table(["Contender", "Workload", "Graph", "Cause"], failures, 4)
