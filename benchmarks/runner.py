"""Goes through the selected cases, deciding who fits in memory and saving as it goes."""

import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from tqdm import tqdm

from benchmarks import graphs, oracle
from benchmarks.exchange import Exchange
from benchmarks.graphs import Graph
from benchmarks.plan import Plan, Problem
from benchmarks.process import Worker, WorkerError
from benchmarks.results import WOULD_NOT_FIT, Case, Measurement, Results
from benchmarks.roster import EDGEWISE, ROSTER, Entry
from benchmarks.timing import measure
from benchmarks.workloads import WORKLOADS, cotangents, inputs

# Estimates may fill this share of the cap. The rest is for the libraries, the converted graphs,
# the exchanged files and fragmentation of the heaps.
USABLE_SHARE = 0.6


def run(plan: Plan, results: Results, path: Path) -> None:
    """Measures the cases that `results` lacks, and saves it to `path` after each."""
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="edgewise-bench-"))
        exchange = Exchange(Path(folder))
        names = {name for problem in plan.problems for name in problem.contenders}
        needed, logs = [e for name, e in ROSTER.items() if name in names], path.parent / "logs"
        workers = start_workers(needed, exchange, plan.memory_cap, results, logs, stack)
        for name in results.unavailable.keys() & EDGEWISE:
            raise SystemExit(f"{name} did not start: {results.unavailable[name]}")

        loaded = {name: graphs.load(name) for name in {problem.graph for problem in plan.problems}}
        for graph in loaded.values():
            exchange.put_graph(graph)

        with tqdm(plan.problems, unit="case", dynamic_ncols=True, smoothing=0) as progress:
            for problem in progress:
                name, width, graph = problem.workload, problem.width, loaded[problem.graph]
                entrants = [worker for worker in workers if worker.entry.name in problem.contenders]
                cases = [
                    Case(name, width, graph.name, problem.training, graph.generated, threads)
                    for threads in plan.threads
                ]
                progress.set_description(f"{cases[0].title}, {cases[0].passes}")
                if cases := [case for case in cases if not _is_done(case, entrants, results)]:
                    _run_cases(problem, cases, graph, entrants, plan, exchange)
                    for case in cases:
                        results.add(case)
                    results.save(path)


def start_workers(
    entries: Sequence[Entry],
    exchange: Exchange,
    memory_cap: int,
    results: Results,
    logs: Path,
    stack: ExitStack,
) -> list[Worker]:
    """Those that start. `results` gets their versions, and why the others did not."""
    logs.mkdir(parents=True, exist_ok=True)
    workers = [Worker(entry, exchange, memory_cap, logs) for entry in entries]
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
        and not old.edgewise_failed
        for old in results.cases
    )


def _run_cases(
    problem: Problem,
    cases: Sequence[Case],
    graph: Graph,
    workers: Sequence[Worker],
    plan: Plan,
    exchange: Exchange,
) -> None:
    """Measures cases that differ only in their thread counts, and so share their data."""
    sizes = (WORKLOADS[problem.workload], problem.width, graph, problem.training)
    needs = {worker: worker.entry.estimated_bytes(*sizes) for worker in workers}
    capacity = int(USABLE_SHARE * plan.memory_cap)
    groups = groups_that_fit(needs, capacity)
    fitting = {worker for group in groups for worker in group}
    for case in cases:
        case.interleaved = len(groups) <= 1
        for worker, need in needs.items():
            case.measurements[worker.entry.name] = (
                Measurement(need) if worker in fitting else Measurement(need, WOULD_NOT_FIT)
            )

    if groups:
        _publish(problem, graph, exchange)
    # After a small case the heaps keep their pages, which spares the next one its page faults.
    is_large = sum(needs.values()) > capacity / 3
    for group in groups:
        for case in cases:
            measure(case, group, plan.budget)
        for worker in group:
            if worker.is_running:
                with suppress(WorkerError):  # a worker that has died is started again when needed
                    worker.ask("release", return_pages=is_large)


def groups_that_fit(needs: dict[Worker, int], capacity: int) -> list[list[Worker]]:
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


def _publish(problem: Problem, graph: Graph, exchange: Exchange) -> None:
    sizes = (problem.workload, problem.width, graph.num_nodes, graph.num_edges)
    data = inputs(*sizes), cotangents(*sizes) if problem.training else []
    expected = oracle.expected(WORKLOADS[problem.workload], problem.width, graph, *data)
    exchange.put_case(*data, expected)
