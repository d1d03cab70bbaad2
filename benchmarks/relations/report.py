"""The tables of the R-GCN benchmark."""

from collections.abc import Callable, Sequence

from benchmarks.relations.problem import FB15K237, FULL, TypedGraph
from benchmarks.relations.roster import LAYER, PEERS, ROSTER, SEGMENTS
from benchmarks.results import OK, Case, Measurement, Results
from benchmarks.table import Sections, figure, filled_table, megabytes, milliseconds, table, times

_TARGET = 3


def title(results: Results, graph: TypedGraph) -> str:
    first, versions = results.cases[0], "; ".join(dict.fromkeys(results.versions.values()))
    return (
        f"R-GCN at width {first.width}, {first.passes}, on {first.graph_label} "
        f"({graph.edges.num_edges:,} edges of {graph.num_types} types). {results.cpu}; {versions}."
    )


def _by_contender(cases: Sequence[Case], cell: Callable[[Measurement], str]) -> str:
    def shown(found: Measurement | None) -> str:
        return "" if found is None else cell(found) if found.status == OK else found.status

    rows = [[name, *(shown(case.measurements.get(name)) for case in cases)] for name in ROSTER]
    header = ["Workload, threads", *(f"{case.workload}, {case.threads}" for case in cases)]
    return table(header, [row for row in rows if any(row[1:])])


def _summary(case: Case) -> list[str]:
    peaks = {name: m.peak_bytes for name, m in case.measurements.items() if m.status == OK}
    least = min(peaks.keys() & PEERS, key=peaks.__getitem__, default=None)
    saving = peaks[least] / peaks[LAYER] if least and LAYER in peaks else None
    speedup, verdict = case.speedup(), ""
    entered = case.measurements.keys() & PEERS
    has_both = all(any(name.startswith(library) for name in peaks) for library in ("dgl", "pyg"))
    is_whole = has_both and not any(case.measurements[name].is_fault for name in entered)
    if (case.workload, case.graph, case.width) == (FULL, FB15K237, 64) and is_whole:
        is_met = (speedup or 0) >= _TARGET and (saving or 0) > 1
        verdict = f"{_TARGET}x in less memory {'met' if is_met else 'MISSED'}"
    ratios = [case.best_peer() or "", times(speedup), least or "", times(saving)]
    return [case.workload, str(case.threads), *ratios, times(case.ratio(SEGMENTS, LAYER)), verdict]


def _setup_seconds(measurement: Measurement) -> str:
    return figure(sum(measurement.setup_seconds.values()))


def sections(results: Results) -> Sections:
    cases = results.cases
    yield "Milliseconds", _by_contender(cases, lambda m: milliseconds(m.median))
    yield "Peak extra memory in MB", _by_contender(cases, lambda m: megabytes(m.peak_bytes))
    yield "Seconds to convert and compile, outside the timing", _by_contender(cases, _setup_seconds)
    header = ["Workload", "Threads", "Fastest peer", "Speed-up", "Smallest peer", "Saving"]
    rows = [_summary(case) for case in cases]
    yield f"Against {LAYER}", filled_table([*header, SEGMENTS, "Target"], rows, text_columns=1)

    notes = [f"{name} did not run: {reason}" for name, reason in results.unavailable.items()]
    for case in cases:
        if not case.interleaved:
            notes.append(f"{case.workload} did not fit in memory at once, and ran in groups.")
        notes += [
            f"{name} in {case.workload}, {m.status}: {m.message}"
            if m.is_fault
            else f"{name} in {case.workload} would need about {megabytes(m.estimated_bytes)} MB."
            for name, m in case.measurements.items()
            if m.status != OK
        ]
    if notes:
        yield "Notes", "\n".join(f"- {note}" for note in dict.fromkeys(notes))
