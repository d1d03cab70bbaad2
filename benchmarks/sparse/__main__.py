"""Times Edgewise's sparse conversions against SciPy's and PyTorch's, and checks every output."""

import argparse
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path

import torch

from benchmarks import graphs, machine, memory
from benchmarks.options import positive_float, positive_int
from benchmarks.results import write_json
from benchmarks.sparse import problems, report
from benchmarks.sparse.libraries import EDGEWISE, PYTORCH, SCIPY, library
from benchmarks.sparse.measure import Case, measure
from benchmarks.sparse.problems import CONVERSIONS, DENSE
from benchmarks.table import markdown
from benchmarks.timing import Budget

_PEERS = {"scipy": SCIPY, "torch": PYTORCH}
_INDEX_TYPES = ("int32", "int64")


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sparse", description=__doc__)
    add = parser.add_argument
    add("--graph", choices=graphs.SIZES, default="costar", metavar="NAME", help="of %(choices)s")
    add("--conversions", nargs="+", choices=CONVERSIONS, metavar="NAME", help="of %(choices)s")
    add("--indices", nargs="+", choices=_INDEX_TYPES, default=_INDEX_TYPES)
    add("--threads", nargs="+", type=positive_int, metavar="N", help="default: 1 and 2")
    add("--peers", nargs="+", choices=[*_PEERS, "none"], help="default: all that the device has")
    add("--samples", type=positive_int, default=5, help="at least; default: %(default)s")
    add("--seconds", type=positive_float, default=0.3, help="timed calls per library and case")
    add("--device", choices=("cpu", "cuda"), default="cpu")
    add("--output", type=Path, default=graphs.REPOSITORY / "build" / "bench", metavar="FOLDER")
    options = parser.parse_args()
    on_cpu = options.device == "cpu"
    if not on_cpu and not torch.cuda.is_available():
        parser.error("PyTorch sees no GPU")
    if not on_cpu and "scipy" in (options.peers or ()):
        parser.error("scipy runs only on the CPU")
    options.peers = options.peers or (list(_PEERS) if on_cpu else ["torch"])
    options.threads = sorted(set(options.threads or ((1, 2) if on_cpu else (1,))))
    return options


def _cases(
    options: argparse.Namespace,
    name: str,
    matrix: problems.Matrix,
    names: Sequence[str],
    timed: bool,
) -> Iterator[Case]:
    conversion = CONVERSIONS[name]
    arrays, wanted = matrix.arrays(conversion.source), problems.expected(matrix, conversion)
    libraries = {each: library(each, options.device) for each in names}
    budget = Budget(options.seconds, options.samples, min(2, options.samples)) if timed else None
    # A dense matrix has no indices, and Edgewise and PyTorch give it int64 ones.
    for index_type in ["int64"] if conversion.source == DENSE else dict.fromkeys(options.indices):
        for threads in options.threads if timed else options.threads[-1:]:
            case = Case(name, index_type, threads, matrix.side, len(matrix))
            measure(case, libraries, arrays, wanted, budget, options.device)
            yield case


def main() -> int:
    options = _parse_arguments()
    warnings.filterwarnings("ignore", "Sparse (CSR tensor support|invariant checks)")
    names = [EDGEWISE, *(name for option, name in _PEERS.items() if option in options.peers)]
    graph = graphs.load(options.graph)
    cases: list[Case] = []
    tenths: list[Case] = []
    for name in dict.fromkeys(options.conversions or CONVERSIONS):
        print(name, file=sys.stderr)
        conversion = CONVERSIONS[name]
        matrix = problems.matrix_of(graph, conversion.matrix)
        cases += _cases(options, name, matrix, names, timed=True)
        if DENSE not in (conversion.source, conversion.target):
            tenths += _cases(options, name, matrix[: len(matrix) // 10], [EDGEWISE], timed=False)

    on_cpu = options.device == "cpu"
    processor = machine.cpu_name() if on_cpu else torch.cuda.get_device_name()
    versions = "".join(f", {_PEERS[p]} {version(p)}" for p in _PEERS if p in options.peers)
    title = f"{graphs.label(graph.name, graph.generated)}, on {processor}{versions}"
    text = f"{title}\n\n{markdown(report.sections(cases, tenths, names))}"
    path = options.output / ("sparse.md" if on_cpu else "gpu-sparse.md")
    options.output.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    write_json({"title": title, "cases": cases, "tenths": tenths}, path.with_suffix(".json"))
    print(f"{text}\nWrote {path.with_suffix('.*')}.")
    return int(any(EDGEWISE in case.failures for case in cases + tenths))


if __name__ == "__main__":
    # glibc and NumPy read their settings as they load.
    if not memory.ALLOCATOR_ENVIRONMENT.items() <= os.environ.items():
        os.execve(sys.executable, sys.orig_argv, os.environ | memory.ALLOCATOR_ENVIRONMENT)
    sys.exit(main())
