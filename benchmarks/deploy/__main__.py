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
        runs = [[_first_line(c, threads) for c in (ours, theirs)] for _ in range(options.starts)]
        (_, mine), (_, expected) = runs[0]
        if sum(map(str.__ne__, mine, expected)) > len(expected) / 1000 or len(mine) != len(
            expected
        ):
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
    rows = []
    for threads in options.threads:
        torch.set_num_threads(threads)
        numbers = [str(threads), str(options.calls)]
        new, kept, *values = map(
            float, _first_line([*command, folder / "graph.bin", *numbers], threads)[1]
        )
        torch.testing.assert_close(
            torch.tensor(values), model(*inputs).flatten(), rtol=1e-4, atol=1e-4
        )
        theirs = [_median_seconds(peer, inputs, options.calls) for peer in peers]
        figures = [figure(seconds * 1e6) for seconds in (new, kept, *theirs)]
        rows.append(
            [name, str(threads), *figures, times(min(theirs) / new), times(min(theirs) / kept)]
        )
    return rows


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.deploy", description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--threads", nargs="+", type=positive_int, default=[1, 2])
    parser.add_argument("--calls", type=positive_int, default=3000, help="for each warm median")
    parser.add_argument("--starts", type=positive_int, default=5, help="for each start-up median")
    parser.add_argument("--epochs", type=positive_int, default=100, help="of the GAT's training")
    parser.add_argument("--no-compile", action="store_true", help="leave out torch.compile")
    options = parser.parse_args(arguments)
    peers = ["PyG"] if options.no_compile else ["PyG", "torch.compile"]
    header = ["Model", "Threads", "New graph", "Kept graph", *peers, "Speed-up, new", "Kept"]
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
    print(f"{machine.cpu_name()}. The runtime has {size} MB.\n\n{markdown(list(sections.items()))}")


if __name__ == "__main__":
    main()
