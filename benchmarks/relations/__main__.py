"""Times one R-GCN layer, forward plus backward, against DGL's and PyG's, and checks all outputs."""

import argparse
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from benchmarks import graphs, machine, memory
from benchmarks.exchange import Exchange
from benchmarks.options import positive_int
from benchmarks.process import Worker, WorkerError
from benchmarks.relations import problem, report
from benchmarks.relations.problem import BASIS, BDD, FULL, NUM_BLOCKS, WORKLOADS, TypedGraph
from benchmarks.relations.roster import EDGEWISE, ROSTER, SEGMENTS, Case
from benchmarks.results import WOULD_NOT_FIT, Measurement, Results
from benchmarks.runner import USABLE_SHARE, groups_that_fit, start_workers
from benchmarks.table import markdown
from benchmarks.timing import Budget, measure

_OTHERS = [name for name in ROSTER if name not in EDGEWISE]
# Without --full, each workload has the peers that come near to being the fastest or the smallest.
_QUICK_PEERS = {
    FULL: [SEGMENTS, "pyg-compile", "pyg", "dgl", "dgl-sorted", "dgl-hetero"],
    BASIS: [SEGMENTS, "pyg-compile", "dgl-sorted"],
    BDD: ["pyg-compile", "dgl"],
}


def _parse_arguments(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.relations", description=__doc__)
    add = parser.add_argument
    add("--full", action="store_true", help="every workload, peer and thread count")
    add("--workloads", nargs="+", choices=WORKLOADS)
    add("--peers", nargs="+", choices=[*_OTHERS, "none"], metavar="NAME", help="of %(choices)s")
    add("--threads", nargs="+", type=positive_int, metavar="N", help="default: 1 and 2")
    add("--width", type=positive_int, default=64, help="default: %(default)s")
    add("--graph", choices=problem.SIZES, default=problem.FB15K237)
    add("--output", type=Path, default=graphs.REPOSITORY / "build" / "bench", metavar="FOLDER")
    options = parser.parse_args(arguments)
    options.workloads = options.workloads or list(WORKLOADS if options.full else _QUICK_PEERS)
    if BDD in options.workloads and options.width % NUM_BLOCKS:
        parser.error(f"bdd needs a width that {NUM_BLOCKS} divides, got {options.width}")
    return options


def _contenders(options: argparse.Namespace, workload: str) -> list[str]:
    quick = _QUICK_PEERS.get(workload, _QUICK_PEERS[FULL])
    chosen = [*EDGEWISE, *(options.peers or (_OTHERS if options.full else quick))]
    return [name for name, entry in ROSTER.items() if name in chosen and workload in entry.runs]


def _measure(
    options: argparse.Namespace,
    workload: str,
    graph: TypedGraph,
    workers: Sequence[Worker],
    exchange: Exchange,
    capacity: int,
) -> list[Case]:
    """One case for each thread count."""
    edges, width = graph.edges, options.width
    arrays, cotangents = problem.inputs(workload, width, graph)
    exchange.put_case(arrays, cotangents, problem.expected(workload, edges, arrays, *cotangents))
    needs = {w: ROSTER[w.entry.name].bytes_needed(workload, width, graph) for w in workers}
    groups = groups_that_fit(needs, capacity)
    threads = options.threads or ((1, 2) if options.full or workload == FULL else (2,))
    cases = [
        Case(workload, width, edges.name, True, edges.generated, count, len(groups) <= 1)
        for count in sorted(set(threads))
    ]
    for case in cases:
        for worker, need in needs.items():
            case.measurements[worker.entry.name] = (
                Measurement(need) if need <= capacity else Measurement(need, WOULD_NOT_FIT)
            )
    for group in groups:
        for case in cases:
            names = ", ".join(worker.entry.name for worker in group)
            print(f"{workload} on {case.threads} thread(s): {names}", file=sys.stderr)
            measure(case, group, Budget(1.0, 5, 3) if options.full else Budget(0.5, 3, 1))
        for worker in group:
            if worker.is_running:
                with suppress(WorkerError):  # a worker that has died is started again when needed
                    worker.ask("release", return_pages=len(groups) > 1)
    return cases


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parse_arguments(arguments)
    graph, results = problem.load(options.graph), Results(machine.cpu_name())
    plan = {workload: _contenders(options, workload) for workload in options.workloads}
    entries = [entry for name, entry in ROSTER.items() if any(name in p for p in plan.values())]
    cap = memory.available_bytes()
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="edgewise-bench-"))
        exchange = Exchange(Path(folder))
        exchange.put_graph(graph.edges)
        logs = options.output / "logs" / "relations"
        workers = start_workers(entries, exchange, cap, results, logs, stack)
        for name in results.unavailable.keys() & EDGEWISE:
            raise SystemExit(f"{name} did not start: {results.unavailable[name]}")
        for workload, names in plan.items():
            entrants, capacity = [w for w in workers if w.entry.name in names], USABLE_SHARE * cap
            results.cases += _measure(options, workload, graph, entrants, exchange, int(capacity))

    text = f"{report.title(results, graph)}\n\n{markdown(report.sections(results))}"
    path = options.output / "relations.md"
    path.write_text(text)
    results.save(path.with_suffix(".json"))
    print(f"{text}\nWrote {path.with_suffix('.*')}.")
    return int(any(case.edgewise_failed for case in results.cases))


if __name__ == "__main__":
    sys.exit(main())
