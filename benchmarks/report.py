"""A run's results as text: every case first, the means last."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from statistics import geometric_mean, median

from benchmarks.graphs import SIZES
from benchmarks.results import OK, WOULD_NOT_FIT, Case, Results
from benchmarks.roster import DENSE, EDGEWISE, LIMIT, PEERS, ROSTER, TORCH_COMPILE
from benchmarks.table import figure, megabytes, milliseconds, table, times
from benchmarks.workloads import FAMILIES, WORKLOADS


def ordered(cases: Sequence[Case]) -> list[Case]:
    workloads, graphs = list(WORKLOADS), list(SIZES)
    return sorted(
        cases,
        key=lambda c: (c.threads, workloads.index(c.workload), graphs.index(c.graph), c.width),
    )


def thread_label(threads: int) -> str:
    return f"{threads} thread{'' if threads == 1 else 's'}"


def render(results: Results) -> str:
    cases = ordered(results.cases)
    sections = [
        *_case_tables(cases),
        *_compile_times(cases),
        *_conversion_times(cases),
        *_mostly_dense(cases),
        *_notes(results, cases),
        *_summary(results.cpu, cases),
    ]
    return "\n\n".join(f"## {title}\n\n{body}" for title, body in sections) + "\n"


Sections = Iterator[tuple[str, str]]


def _by_family(cases: Sequence[Case]) -> Iterator[tuple[int, str, list[Case]]]:
    for threads, family in itertools.product(sorted({case.threads for case in cases}), FAMILIES):
        if group := [case for case in cases if (case.threads, case.family) == (threads, family)]:
            yield threads, family, group


def _case_tables(cases: Sequence[Case]) -> Sections:
    for threads, family, group in _by_family(cases):
        names = [name for name in ROSTER if any(name in case.measurements for case in group)]
        header = ["workload", "graph", "width", *names, "/ limit", "speedup", "MB", "peer MB"]
        rows = [
            [
                case.workload,
                case.graph_label,
                str(case.width),
                *(_time_cell(case, name) for name in names),
                times(case.ratio(EDGEWISE, LIMIT)),
                times(case.speedup()),
                _memory_cell(case, EDGEWISE),
                _memory_cell(case, case.best_peer()),
            ]
            for case in group
        ]
        yield f"{family}, {thread_label(threads)}: median ms", _filled_columns(header, rows, 2)


def _filled_columns(header: list[str], rows: list[list[str]], text_columns: int) -> str:
    kept = [i for i in range(len(header)) if i < text_columns or any(row[i] for row in rows)]
    return table([header[i] for i in kept], [[row[i] for i in kept] for row in rows], text_columns)


def _time_cell(case: Case, name: str) -> str:
    measurement = case.measurements.get(name)
    if measurement is None:
        return ""
    if measurement.status == WOULD_NOT_FIT:
        return f"needs {figure(measurement.estimated_bytes / 1e9)} GB"
    return milliseconds(measurement.median) if measurement.status == OK else measurement.status


def _memory_cell(case: Case, name: str | None) -> str:
    return megabytes(case.measurements[name].peak_bytes) if name and case.median(name) else ""


def _setup_seconds(cases: Sequence[Case], name: str, kind: str) -> list[float]:
    setups = (case.measurements[name].setup_seconds for case in cases if name in case.measurements)
    return [setup[kind] for setup in setups if kind in setup]


def _compile_times(cases: Sequence[Case]) -> Sections:
    rows, ratios = [], {}
    for workload, width in dict.fromkeys((case.workload, case.width) for case in cases):
        same = [case for case in cases if (case.workload, case.width) == (workload, width)]
        ours = min(_setup_seconds(same, EDGEWISE, "compile"), default=None)
        theirs = min(_setup_seconds(same, TORCH_COMPILE, "compile"), default=None)
        ratio = theirs / ours if ours and theirs else None
        rows.append([workload, str(width), milliseconds(ours), milliseconds(theirs), times(ratio)])
        if ratio:
            ratios[f"{workload}, width {width}"] = ratio
    body = _filled_columns(["workload", "width", EDGEWISE, "torch.compile", "ratio"], rows, 1)
    if ratios:
        worst = min(ratios, key=ratios.__getitem__)
        body += (
            f"\n\ntorch.compile takes {times(geometric_mean(ratios.values()))} as long as Edgewise,"
            f" and at least {times(ratios[worst])} ({worst})."
        )
    if start := _setup_seconds(cases, TORCH_COMPILE, "start"):
        body += f"\nThat leaves out the {figure(start[0])} s that its first use in a process takes."
    yield "Cold compilation: ms", body


def _conversion_times(cases: Sequence[Case]) -> Sections:
    columns = {
        name: (name, "convert") for name, entry in ROSTER.items() if entry.computes_workload
    } | {"mkl_sparse_optimize": ("mkl", "optimize")}
    rows = []
    for label in dict.fromkeys(case.graph_label for case in cases):
        same = [case for case in cases if case.graph_label == label]
        samples = (_setup_seconds(same, *column) for column in columns.values())
        rows.append([label, *(milliseconds(median(each)) if each else "" for each in samples)])
    yield "Conversion from an edge list: ms", _filled_columns(["graph", *columns], rows, 1)


def _mostly_dense(cases: Sequence[Case]) -> Sections:
    rows = [
        [
            case.title,
            str(case.threads),
            milliseconds(case.median(EDGEWISE)),
            milliseconds(case.median(DENSE)),
            times(case.speedup()),
        ]
        for case in cases
        if case.is_mostly_dense()
    ]
    if rows:
        header = ["case", "threads", EDGEWISE, "the products", "speedup"]
        yield (
            "Mostly dense products on nodes, not in the means: ms",
            _filled_columns(header, rows, 1),
        )


def _notes(results: Results, cases: Sequence[Case]) -> Sections:
    notes = [f"{name} did not run: {reason}" for name, reason in results.unavailable.items()]
    if generated := sorted({case.graph for case in cases if case.generated}):
        notes.append(f"Power-law graphs stand in for missing data: {', '.join(generated)}.")
    for case in cases:
        where = f"{case.title}, {thread_label(case.threads)}"
        peers = [case.measurements[name] for name in PEERS if name in case.measurements]
        if case.measurements[EDGEWISE].status == WOULD_NOT_FIT:
            notes.append(f"{where}: its data would not fit in memory, so it is not in the means.")
        elif peers and all(peer.status == WOULD_NOT_FIT for peer in peers):
            notes.append(f"{where}: no peer would fit in memory, so it is not in the means.")
        elif not case.interleaved:
            notes.append(f"{where}: timed in groups, which fit in memory one at a time.")
        for name, measurement in case.measurements.items():
            if measurement.is_fault:
                reason = measurement.message.splitlines()[0]
                notes.append(f"{where}: {name} {measurement.status.upper()}: {reason}")
    if notes:
        yield "Notes", "\n".join(f"- {note}" for note in notes)


def _summary(cpu: str, cases: Sequence[Case]) -> Sections:
    rows = []
    for threads, family, group in _by_family(cases):
        counted = [case for case in group if not case.is_mostly_dense()]
        has_peers = any(case.best_peer() for case in group)
        in_mean = sum(bool(c.speedup() if has_peers else c.median(EDGEWISE)) for c in counted)
        rows.append(
            [
                family,
                str(threads),
                f"{in_mean} of {len(group)}",
                *_mean_and_worst(counted, Case.speedup, worst_is_largest=False),
                *_mean_and_worst(
                    counted, lambda c: c.ratio(EDGEWISE, LIMIT), worst_is_largest=True
                ),
            ]
        )
    header = ["family", "threads", "cases", "over best peer", "worst", "time / limit", "worst"]
    yield f"Geometric means on {cpu}", _filled_columns(header, rows, 1)


def _mean_and_worst(
    cases: Sequence[Case], ratio_of: Callable[[Case], float | None], worst_is_largest: bool
) -> list[str]:
    ratios = [(ratio, case.title) for case in cases if (ratio := ratio_of(case))]
    if not ratios:
        return ["", ""]
    worst, title = max(ratios) if worst_is_largest else min(ratios)
    return [times(geometric_mean(ratio for ratio, _ in ratios)), f"{times(worst)} ({title})"]
