"""A run's results as text: every case first, the means last."""

import itertools
from collections.abc import Sequence
from statistics import geometric_mean, median

from benchmarks import summary
from benchmarks.graphs import GROWING, TINY
from benchmarks.results import WOULD_NOT_FIT, Case, Comparison, Results
from benchmarks.roster import DENSE, EDGEWISE_IR, PEERS, ROSTER, TORCH_COMPILE, TWINS
from benchmarks.table import (
    Sections,
    figure,
    filled_table,
    markdown,
    megabytes,
    milliseconds,
    times,
)


def thread_label(threads: int) -> str:
    return f"{threads} thread{'' if threads == 1 else 's'}"


def details(results: Results) -> str:
    cases = results.ordered_cases()
    sized = [case for case in cases if case.graph != TINY]
    return markdown(
        itertools.chain(
            _case_tables(sized),
            _call_times([case for case in cases if case.graph == TINY]),
            _compile_times([case for case in sized if not case.training]),
            _first_calls(cases),
            _conversion_times(sized),
        )
    )


def conclusions(results: Results) -> str:
    """The means and targets, with whatever was left out of them."""
    cases = results.ordered_cases()
    return markdown(
        itertools.chain(summary.sections(results), _mostly_dense(cases), _notes(results, cases))
    )


def _contenders(cases: Sequence[Case]) -> list[str]:
    return [name for name in ROSTER if any(name in case.measurements for case in cases)]


def _case_tables(cases: Sequence[Case]) -> Sections:
    for title, same in itertools.groupby(
        cases, lambda case: f"{case.family}, {case.passes}, {thread_label(case.threads)}"
    ):
        group = list(same)
        names = _contenders(group)
        header = ["workload", "graph", "width", *names, "/ limit", "speedup", "MB", "peer MB"]
        rows = [
            [
                case.workload,
                case.graph_label,
                str(case.width),
                *(time_cell(case, name) for name in names),
                times(case.over_limit()),
                times(case.speedup()),
                memory_cell(case, case.subject),
                memory_cell(case, case.best_peer()),
            ]
            for case in group
        ]
        yield f"{title}: median ms", filled_table(header, rows, 2)


def _call_times(cases: Sequence[Case]) -> Sections:
    names = _contenders(cases)
    rows = [
        [case.workload, case.passes, str(case.width), str(case.threads)]
        + [time_cell(case, name, per_second=1e6) for name in names]
        for case in cases
    ]
    if rows:
        header = ["workload", "passes", "width", "threads", *names]
        yield "A cached call on 100 nodes: median microseconds", filled_table(header, rows, 2)


def time_cell(case: Comparison, name: str, per_second: float = 1e3) -> str:
    measurement = case.measurements.get(name)
    if measurement is None:
        return ""
    if measurement.status == WOULD_NOT_FIT:
        return f"needs {figure(measurement.estimated_bytes / 1e9)} GB"
    return figure(per_second * measurement.median) if measurement.median else measurement.status


def memory_cell(case: Comparison, name: str | None) -> str:
    return megabytes(case.measurements[name].peak_bytes) if name and case.median(name) else ""


def _setup_seconds(cases: Sequence[Case], name: str, kind: str) -> list[float]:
    setups = (case.measurements[name].setup_seconds for case in cases if name in case.measurements)
    return [setup[kind] for setup in setups if kind in setup]


def _compile_times(cases: Sequence[Case]) -> Sections:
    rows, ratios = [], {}
    for workload, width in dict.fromkeys((case.workload, case.width) for case in cases):
        same = [case for case in cases if (case.workload, case.width) == (workload, width)]
        ours = min(_setup_seconds(same, EDGEWISE_IR, "compile"), default=None)
        theirs = min(_setup_seconds(same, TORCH_COMPILE, "compile"), default=None)
        ratio = theirs / ours if ours and theirs else None
        rows.append([workload, str(width), milliseconds(ours), milliseconds(theirs), times(ratio)])
        if ratio:
            ratios[f"{workload}, width {width}"] = ratio
    body = filled_table(["workload", "width", EDGEWISE_IR, "torch.compile", "ratio"], rows, 1)
    if ratios:
        worst = min(ratios, key=ratios.__getitem__)
        body += (
            f"\n\ntorch.compile takes {times(geometric_mean(ratios.values()))} as long as Edgewise,"
            f" and at least {times(ratios[worst])} ({worst})."
        )
    if start := _setup_seconds(cases, TORCH_COMPILE, "start"):
        body += f"\nThat leaves out the {figure(start[0])} s that its first use in a process takes."
    if rows:
        yield "Cold compilation, forward: ms", body


def _first_calls(cases: Sequence[Case]) -> Sections:
    rows = []
    for function in dict.fromkeys((case.workload, case.passes, case.width) for case in cases):
        same = [case for case in cases if (case.workload, case.passes, case.width) == function]
        seconds = [max(_setup_seconds(same, name, "first call"), default=None) for name in TWINS]
        if any(seconds):
            seconds.append(min(_setup_seconds(same, TORCH_COMPILE, "compile"), default=None))
            rows.append([*map(str, function), *map(milliseconds, seconds)])
    if rows:
        header = ["workload", "passes", "width", *TWINS, "torch.compile"]
        yield "First calls, which capture and compile: ms", filled_table(header, rows, 2)


def _conversion_times(cases: Sequence[Case]) -> Sections:
    columns = {
        name: (name, "convert") for name, entry in ROSTER.items() if entry.computes_workload
    } | {"mkl_sparse_optimize": ("mkl", "optimize")}
    rows = []
    for label in dict.fromkeys(case.graph_label for case in cases):
        same = [case for case in cases if case.graph_label == label]
        samples = (_setup_seconds(same, *column) for column in columns.values())
        rows.append([label, *(milliseconds(median(each)) if each else "" for each in samples)])
    if rows:
        yield "Conversion from an edge list: ms", filled_table(["graph", *columns], rows, 1)


def _mostly_dense(cases: Sequence[Case]) -> Sections:
    rows = [
        [
            case.title,
            case.passes,
            str(case.threads),
            milliseconds(case.median(case.subject)),
            milliseconds(case.median(DENSE)),
            times(case.speedup()),
        ]
        for case in cases
        if case.is_mostly_dense()
    ]
    if rows:
        header = ["case", "passes", "threads", "Edgewise", "the products", "speedup"]
        yield (
            "Mostly dense products on nodes, not in the means: ms",
            filled_table(header, rows, 2),
        )


def _notes(results: Results, cases: Sequence[Case]) -> Sections:
    notes = [f"{name} did not run: {reason}" for name, reason in results.unavailable.items()]
    if generated := sorted({case.graph for case in cases if case.generated} - {TINY, *GROWING}):
        notes.append(f"Power-law graphs stand in for missing data: {', '.join(generated)}.")
    for case in cases:
        where = f"{case.title}, {case.passes}, {thread_label(case.threads)}"
        peers = [case.measurements[name] for name in PEERS if name in case.measurements]
        if case.measurements[case.subject].status == WOULD_NOT_FIT:
            notes.append(f"{where}: its data would not fit in memory, so it is not in the means.")
        elif peers and all(peer.status == WOULD_NOT_FIT for peer in peers):
            notes.append(f"{where}: no peer would fit in memory, so it is not in the means.")
        elif not case.interleaved:
            notes.append(f"{where}: timed in groups, which fit in memory one at a time.")
        notes += [f"{where}: {fault}" for fault in faults(case)]
    if notes:
        yield "Notes", "\n".join(f"- {note}" for note in notes)


def faults(case: Comparison) -> list[str]:
    return [
        f"{name} {measurement.status.upper()}: {measurement.message.splitlines()[0]}"
        for name, measurement in case.measurements.items()
        if measurement.is_fault
    ]
