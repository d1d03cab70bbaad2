"""Times exported models, called from C, against Python with PyG."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch_geometric.nn import GAT, GCN, GIN, GraphSAGE

import edgewise as ew
from benchmarks import graphs, machine
from benchmarks.options import positive_int
from benchmarks.table import figure, markdown, megabytes, table, times
from examples.deploy.train import train_and_export, write_graph

WIDTH = 64
MODELS: dict[str, Callable[[], Any]] = {
    "GCN": lambda: GCN(WIDTH, WIDTH, 2),
    "GraphSAGE": lambda: GraphSAGE(WIDTH, WIDTH, 2),
    "GAT": lambda: GAT(WIDTH, WIDTH, 2, heads=8),
    "GIN": lambda: GIN(WIDTH, WIDTH, 2),
}
_LIBRARIES = graphs.REPOSITORY / "build" / "lib"


def _build(source: str, folder: Path, name: str) -> Path:
    dlpack = next(Path(sys.prefix).glob("lib/python*/site-packages/tvm_ffi/include"))
    flags = [f"-I{path}" for path in (folder, graphs.REPOSITORY / "include", dlpack)]
    flags += [f"-L{_LIBRARIES}", f"-Wl,-rpath,{_LIBRARIES}", "-ledgewise_runtime", "-lm"]
    files = graphs.REPOSITORY / source, folder / f"lib{name}.a"
    subprocess.run(["cc", "-O2", *files, *flags, "-o", folder / "program"], check=True)
    return folder / "program"


def _first_line(command: Sequence[Any], threads: int) -> tuple[float, list[str]]:
    """The seconds until the process prints, and all that it prints."""
    environment = {**os.environ, "OMP_NUM_THREADS": str(threads)}
    start = time.perf_counter()
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=environment, cwd=graphs.REPOSITORY
    ) as process:
        assert process.stdout is not None
        first = process.stdout.readline()
        seconds = time.perf_counter() - start
        printed = (first + process.stdout.read()).split()
    if process.returncode:
        raise SystemExit(f"{command[0]} failed")
    return seconds, printed


def start_up(folder: Path, options: argparse.Namespace) -> str:
    train_and_export(folder, options.epochs)
    files = folder / "gat.safetensors", folder / "graph.bin"
    ours = [_build("examples/deploy/classify.c", folder, "gat"), *files]
    theirs = [sys.executable, "-Wignore", "-m", "benchmarks.deploy.classify_with_pyg", *files]
    rows = []
    for threads in options.threads:
        runs = [[_first_line(c, threads) for c in (ours, theirs)] for _ in range(options.rounds)]
        (_, mine), (_, expected) = runs[0]
        # Rounding may swap two classes whose scores are all but equal.
        swapped = sum(map(str.__ne__, mine, expected))
        if len(mine) != len(expected) or swapped > len(expected) / 1000:
            raise SystemExit("the C program's classes differ from PyG's")
        c, python = (statistics.median(run[side][0] for run in runs) for side in (0, 1))
        rows.append([str(threads), figure(c * 1e3), figure(python * 1e3), times(python / c)])
    return table(["Threads", "C", "Python with PyG", "Speed-up"], rows, text_columns=0)


def _median_seconds(model: Any, inputs: Sequence[Any], calls: int) -> float:
    seconds = []
    with torch.inference_mode():
        for _ in range(calls):
            start = time.perf_counter()
            model(*inputs)
            seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def warm_calls(folder: Path, name: str, options: argparse.Namespace) -> list[list[str]]:
    torch.manual_seed(0)
    model, x, bonds = MODELS[name]().eval(), torch.randn(30, WIDTH), torch.randint(30, (2, 32))
    inputs = x, torch.cat([bonds, bonds.flip(0)], 1)
    ew.export(model, (torch.randn(50, WIDTH), torch.randint(50, (2, 200))), folder, name="net")
    write_graph(folder / "graph.bin", *inputs)
    command = [_build("benchmarks/deploy/warm.c", folder, "net"), folder / "net.safetensors"]
    peers = [model] if options.no_compile else [model, torch.compile(model, dynamic=True)]

    def one_round(threads: int) -> list[float]:
        numbers = [str(threads), str(options.calls)]
        _, printed = _first_line([*command, folder / "graph.bin", *numbers], threads)
        new, kept, *values = map(float, printed)
        expected = model(*inputs).flatten()
        torch.testing.assert_close(torch.tensor(values), expected, rtol=1e-4, atol=1e-4)
        return [new, kept, *(_median_seconds(peer, inputs, options.calls) for peer in peers)]

    rows = []
    for threads in options.threads:
        torch.set_num_threads(threads)
        rounds = [one_round(threads) for _ in range(options.rounds)]
        new, kept, *theirs = map(statistics.median, zip(*rounds, strict=True))
        figures = [figure(seconds * 1e6) for seconds in (new, kept, *theirs)]
        rows.append([name, str(threads), *figures, *(times(each / new) for each in theirs)])
    return rows


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.deploy", description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--threads", nargs="+", type=positive_int, default=[1, 2])
    parser.add_argument("--calls", type=positive_int, default=1000, help="in each warm round")
    parser.add_argument("--rounds", type=positive_int, default=5, help="for each median")
    parser.add_argument("--epochs", type=positive_int, default=100, help="of the GAT's training")
    parser.add_argument("--no-compile", action="store_true", help="leave out torch.compile")
    options = parser.parse_args(arguments)
    peers = ["PyG"] if options.no_compile else ["PyG", "torch.compile"]
    header = ["Model", "Threads", "New graph", "Kept graph", *peers]
    header += [f"Over {peer}" for peer in peers]
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        rows = [row for name in options.models for row in warm_calls(folder / name, name, options)]
        sections = {
            "From process start to the first prediction, in milliseconds": start_up(
                folder, options
            ),
            "A warm call on 30 nodes, in microseconds": table(header, rows),
        }
    size = megabytes((_LIBRARIES / "libedgewise_runtime.so").stat().st_size)
    print(f"{machine.cpu_name()}. The runtime has {size} MB.\n\n{markdown(iter(sections.items()))}")


if __name__ == "__main__":
    main()
