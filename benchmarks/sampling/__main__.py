"""Times neighbour sampling and a GraphSAGE epoch against DGL's, and checks what each gives."""

import argparse
import itertools
import os
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from benchmarks import graphs, machine, memory
from benchmarks.exchange import Exchange
from benchmarks.options import positive_int
from benchmarks.process import Worker
from benchmarks.results import OK, Measurement, Results
from benchmarks.runner import start_workers
from benchmarks.sampling import report
from benchmarks.sampling.problem import EPOCH, SAMPLING, TRAINING, UNIFORM
from benchmarks.sampling.roster import EDGEWISE, FUSED, GRAPHBOLT, LIBRARIES, PLAIN, ROSTER, Case
from benchmarks.table import markdown, times
from benchmarks.timing import Budget, measure

_PEERS = [name for name in LIBRARIES if name != EDGEWISE]


def _parse_arguments(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sampling", description=__doc__)
    add = parser.add_argument
    add("--graphs", nargs="+", choices=graphs.SIZES, default=["slashdot", "costar"])
    add("--workloads", nargs="+", choices=[*SAMPLING, *TRAINING], default=[*SAMPLING, EPOCH])
    add("--widths", nargs="+", type=positive_int, default=[64, 256], help="of the hidden layers")
    add("--threads", nargs="+", type=positive_int, default=[1, 2], metavar="N")
    add("--peers", nargs="+", choices=[*_PEERS, "none"], default=_PEERS)
    add("--samples", type=positive_int, default=3, help="at least; default: %(default)s")
    add("--output", type=Path, default=graphs.REPOSITORY / "build" / "bench", metavar="FOLDER")
    return parser.parse_args(arguments)


class _Run:
    """Starts each worker when a case first needs it."""

    def __init__(self, options: argparse.Namespace, exchange: Exchange, stack: ExitStack) -> None:
        self.results = Results(machine.cpu_name())
        self.cases: list[Case] = []
        self._options, self._exchange, self._stack = options, exchange, stack
        self._workers: dict[str, Worker] = {}

    def on_graph(self, graph: graphs.Graph) -> None:
        options = self._options
        self._exchange.put_graph(graph)
        libraries = [EDGEWISE, *options.peers]
        samplers = [e.name for e in ROSTER.values() if e.library in libraries and not e.workers]
        trainings = [name for name in TRAINING if name in options.workloads]
        for threads in sorted(set(options.threads)):
            self._stop_workers(but=samplers)
            sampled = {}
            for workload in SAMPLING:
                # The epochs' contenders are chosen by their uniform sampling.
                if workload in options.workloads or (workload == UNIFORM and trainings):
                    case = Case(workload, 0, graph.name, False, graph.generated, threads)
                    sampled[workload] = self._measure(case, samplers)
            for workload, width in itertools.product(trainings, options.widths):
                self._stop_workers(but=_trainers(sampled[UNIFORM]))
                case = Case(workload, width, graph.name, True, graph.generated, threads)
                self._measure(case, _trainers(sampled[UNIFORM]))
                case.compilations = sum(
                    self._workers[name].ask("compilations")["count"]
                    for name in case.own_names
                    if case.measurements[name].status == OK
                )

    def _stop_workers(self, but: Sequence[str]) -> None:
        """Each has its own copy of the graph, and keeps the memory that it has freed."""
        for name in self._workers.keys() - set(but):
            self._workers.pop(name).close()

    def _measure(self, case: Case, names: Sequence[str]) -> Case:
        print(f"{case.workload}, {case.graph}, {case.threads} thread(s)", file=sys.stderr)
        known = {*self._workers, *self.results.unavailable}
        new = [ROSTER[name] for name in names if name not in known]
        logs, cap = self._options.output / "logs" / "sampling", memory.available_bytes()
        for worker in start_workers(new, self._exchange, cap, self.results, logs, self._stack):
            self._workers[worker.entry.name] = worker
        for name, reason in self.results.unavailable.items():
            if not ROSTER[name].is_peer:
                raise SystemExit(f"{name} did not start: {reason}")
        workers = [self._workers[name] for name in names if name in self._workers]
        case.measurements = {worker.entry.name: Measurement(0) for worker in workers}
        least = self._options.samples
        measure(
            case, workers, Budget(0, least, 1) if case.training else Budget(0, 7 * least, least)
        )
        print(f"  speed-up: {times(case.speedup()) or 'no peer'}", file=sys.stderr)
        self.cases.append(case)
        return case


def _trainers(sampled: Case) -> list[str]:
    """Edgewise, and each of DGL's two loaders with its fastest sampler, in every set-up."""
    names = [sampled.subject]
    for loader in (FUSED, PLAIN), (GRAPHBOLT,):
        if best := sampled.fastest(n for n, entry in ROSTER.items() if entry.library in loader):
            names += [name for name in ROSTER if name.startswith(best)]
    return [name for name in names if ROSTER[name].workers < sampled.threads]


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parse_arguments(arguments)
    # Only the main thread's heap keeps its freed pages, so all threads use that one.
    os.environ["MALLOC_ARENA_MAX"] = "1"
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="edgewise-bench-"))
        run = _Run(options, Exchange(Path(folder)), stack)
        for name in dict.fromkeys(options.graphs):
            run.on_graph(graphs.load(name))

    results = run.results
    results.cases += run.cases
    lines = [f"{results.cpu}; {'; '.join(dict.fromkeys(results.versions.values()))}."]
    lines += [f"{name} did not start: {reason}" for name, reason in results.unavailable.items()]
    text = "\n\n".join([*lines, markdown(report.sections(run.cases))])
    path = options.output / "sampling.md"
    path.write_text(text)
    results.save(path.with_suffix(".json"))
    print(f"{text}\nWrote {path.with_suffix('.*')}.")
    return int(any(case.edgewise_failed for case in run.cases))


if __name__ == "__main__":
    sys.exit(main())
