"""Goes through the selected cases, deciding who fits in memory and saving as it goes."""

import itertools
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from benchmarks import graphs, oracle
from benchmarks.exchange import Exchange
from benchmarks.graphs import Graph
from benchmarks.process import Worker, WorkerError
from benchmarks.results import WOULD_NOT_FIT, Case, Measurement, Results
from benchmarks.roster import EDGEWISE, ROSTER
from benchmarks.timing import Budget, measure
from benchmarks.workloads import WORKLOADS, Workload, inputs

# Estimates may fill this share of the cap. The rest is for the libraries, the converted graphs,
# the exchanged files and fragmentation of the heaps.
_USABLE_SHARE = 0.6


@dataclass(frozen=True)
class Plan:
    workloads: Sequence[str]
    widths: Sequence[int]
    graphs: Sequence[str]
    threads: Sequence[int]
    contenders: Sequence[str]
    budget: Budget
    memory_cap: int


def run(plan: Plan, results: Results, path: Path) -> None:
    """Measures the cases that `results` lacks, and saves it to `path` after each."""
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="edgewise-bench-"))
        exchange = Exchange(Path(folder))
        workers = _start_workers(plan, exchange, results, path.parent / "logs", stack)
        if EDGEWISE in results.unavailable:
            raise SystemExit(f"Edgewise did not start: {results.unavailable[EDGEWISE]}")

        # Largest first: torch.compile tunes its code for the first sizes that it sees.
        loaded = sorted(map(graphs.load, plan.graphs), key=lambda graph: -graph.num_edges)
        for graph in loaded:
            exchange.put_graph(graph)

        problems = list(itertools.product(plan.workloads, plan.widths, loaded))
        with tqdm(problems, unit="case", dynamic_ncols=True, smoothing=0) as progress:
            for name, width, graph in progress:
                progress.set_description(f"{name}, {graph.name}, width {width}")
                entrants = [worker for worker in workers if name in worker.entry.workloads]
                cases = [Case(name, width, graph.name, n, graph.generated) for n in plan.threads]
                if cases := [case for case in cases if not _is_done(case, entrants, results)]:
                    _run_cases(cases, graph, entrants, plan, exchange)
                    for case in cases:
                        results.add(case)
                    results.save(path)


def _start_workers(
    plan: Plan, exchange: Exchange, results: Results, logs: Path, stack: ExitStack
) -> list[Worker]:
    logs.mkdir(parents=True, exist_ok=True)
    entries = [ROSTER[name] for name in plan.contenders]
    needed = [entry for entry in entries if entry.workloads.keys() & set(plan.workloads)]
    workers = [Worker(entry, exchange, plan.memory_cap, logs) for entry in needed]
    for worker in workers:
        stack.callback(worker.close)
        with suppress(WorkerError):  # raised again, and reported, below
            worker.launch()
    for worker in tqdm(workers, "starting workers", leave=False):
        try:
            results.versions[worker.entry.name] = worker.ask("version")["version"]
            results.unavailable.pop(worker.entry.name, None)
        except WorkerError as error:
            results.unavailable[worker.entry.name] = str(error)
            worker.close()
    return [worker for worker in workers if worker.is_running]


def _is_done(case: Case, workers: Sequence[Worker], results: Results) -> bool:
    return any(
        (old.key, old.generated) == (case.key, case.generated)
        and all(worker.entry.name in old.measurements for worker in workers)
        and not old.measurements[EDGEWISE].is_fault
        for old in results.cases
    )


def _run_cases(
    cases: Sequence[Case], graph: Graph, workers: Sequence[Worker], plan: Plan, exchange: Exchange
) -> None:
    """Measures cases that differ only in their thread counts, and so share their data."""
    workload, width = WORKLOADS[cases[0].workload], cases[0].width
    needs = {worker: worker.entry.estimated_bytes(workload, width, graph) for worker in workers}
    capacity = int(_USABLE_SHARE * plan.memory_cap)
    groups = _groups_that_fit(needs, capacity)
    fitting = {worker for group in groups for worker in group}
    for case in cases:
        case.interleaved = len(groups) <= 1
        for worker, need in needs.items():
            case.measurements[worker.entry.name] = (
                Measurement(need) if worker in fitting else Measurement(need, WOULD_NOT_FIT)
            )

    if groups:
        _publish(workload, width, graph, exchange)
    # After a small case the heaps keep their pages, which spares the next one its page faults.
    is_large = sum(needs.values()) > capacity / 3
    for group in groups:
        for case in cases:
            measure(case, group, plan.budget)
        for worker in group:
            if worker.is_running:
                with suppress(WorkerError):  # a worker that has died is started again when needed
                    worker.ask("release", return_pages=is_large)


def _groups_that_fit(needs: dict[Worker, int], capacity: int) -> list[list[Worker]]:
    """Interleaved workers all keep their heaps, so a group's needs add up."""
    groups: list[list[Worker]] = []
    for worker, need in needs.items():
        if need > capacity:
            continue
        for group in groups:
            if need + sum(needs[member] for member in group) <= capacity:
                group.append(worker)
                break
        else:
            groups.append([worker])
    return groups


def _publish(workload: Workload, width: int, graph: Graph, exchange: Exchange) -> None:
    arrays = inputs(workload.name, width, graph.num_nodes, graph.num_edges)
    exchange.put_case(arrays, oracle.expected(workload, width, graph, arrays))
