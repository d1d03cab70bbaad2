"""Times unmodified PyG models with Edgewise as their backend, and surveys PyG's layers."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch

from benchmarks import graphs, machine, memory
from benchmarks.models import survey, training
from benchmarks.models.layers import LAYERS, NEED_PACKAGES, Problem
from benchmarks.native import build_library
from benchmarks.options import positive_int
from benchmarks.table import markdown, table


def _parse_arguments(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.models", description=__doc__)
    add = parser.add_argument
    add("part", choices=["training", "survey"])
    add("--layers", nargs="+", choices=LAYERS, metavar="NAME", help="such as GCNConv")
    add("--graphs", nargs="+", choices=graphs.SIZES, help="the survey takes the first")
    add("--threads", type=positive_int, default=len(os.sched_getaffinity(0)))
    add("--samples", type=positive_int, help="for each median")
    add("--no-compile", action="store_true", help="leave out PyTorch's own compiler")
    add("--output", type=Path, default=graphs.REPOSITORY / "build" / "bench", metavar="FOLDER")
    options = parser.parse_args(arguments)
    if options.part == "training" and set(options.layers or ()) - set(training.TARGETS):
        parser.error(f"the models are of {', '.join(training.TARGETS)}")
    return options


def _load(name: str) -> tuple[str, Problem]:
    graph = graphs.load(name)
    edge_index = torch.stack([torch.tensor(graph.src), torch.tensor(graph.dst)]).long()
    batch = torch.zeros(graph.num_nodes, dtype=torch.int64)
    return graphs.label(name, graph.generated), Problem(edge_index, batch, survey.WIDTH)


def _train(options: argparse.Namespace, errors: list[str | None]) -> Iterator[tuple[str, str]]:
    rows = []
    for label, problem in map(_load, options.graphs or ["blogcatalog", "slashdot"]):
        for name in options.layers or training.TARGETS:
            samples, with_inductor = options.samples or 5, not options.no_compile
            comparison = training.compare(name, label, problem, samples, with_inductor)
            errors.append(comparison.error)
            rows.append(comparison.cells())
            print(*rows[-1], file=sys.stderr)
    yield "A training step of two layers", table(training.HEADER, rows, 2)


def _survey(options: argparse.Namespace, errors: list[str | None]) -> Iterator[tuple[str, str]]:
    label, problem = _load((options.graphs or ["cora"])[0])
    rows = []
    for name in options.layers or LAYERS:
        rows.append(survey.survey_layer(name, problem, options.samples or 15))
        errors.append(rows[-1].error)
        print(*survey.cells(rows[-1]), file=sys.stderr)
    left_out = f"These need another package: {', '.join(NEED_PACKAGES)}."
    yield f"PyG's layers, on {label}", f"{survey.summary(rows)}\n\n{left_out}"


def main(arguments: Sequence[str]) -> int:
    options = _parse_arguments(arguments)
    if not memory.counts_heap():
        with tempfile.TemporaryDirectory(prefix="edgewise-bench-") as folder:
            preload = {"LD_PRELOAD": str(build_library(memory.HEAP_COUNTER, Path(folder)))}
            environment = os.environ | memory.ALLOCATOR_ENVIRONMENT | preload
            command = [sys.executable, "-m", __package__, *arguments]
            return subprocess.run(command, env=environment, cwd=graphs.REPOSITORY).returncode
    torch.set_num_threads(options.threads)
    errors: list[str | None] = []
    sections = (_train if options.part == "training" else _survey)(options, errors)
    text = f"{machine.cpu_name()}, {options.threads} thread(s).\n\n{markdown(sections)}"
    path = options.output / f"{options.part}.md"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    print(f"{text}\nWrote {path}.")
    return int(any(errors))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
