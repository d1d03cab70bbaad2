"""Compiles a two-layer GCN and a GAT, and runs them beside plain PyTorch."""

import statistics
import sys
import time
import timeit
from collections.abc import Callable
from functools import partial

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from benchmarks import graphs, machine, memory
from benchmarks.table import megabytes, milliseconds, table, times
from edgewise import ir
from examples import models

# The number of features and of classes.
DATASETS = {"cora": (1433, 7), "slashdot": (64, 16)}
ROUNDS = 5
# Against PyTorch in f64, Edgewise may err by this much, or by this many times PyTorch's f32 error.
TOLERANCE, TOLERATED_FACTOR = 1e-5, 4

COLUMNS = (
    *("model", "graph", "check"),
    *("error", "PyTorch"),
    *("ms", "PyTorch", "speedup"),
    *("MB", "PyTorch"),
    "compile ms",
)


def node_features(graph: graphs.Graph, count: int) -> Tensor:
    if graph.name != "cora" or graph.generated:
        return torch.randn(graph.num_nodes, count, generator=torch.Generator().manual_seed(0))
    with np.load(graphs.data_file(graph.name)) as data:
        arrays = (data["feat_data"], data["feat_indices"], data["feat_indptr"])
        return torch.from_numpy(scipy.sparse.csr_array(arrays, (graph.num_nodes, count)).toarray())


def median_seconds(*calls: Callable[[], Tensor]) -> list[float]:
    """Takes turns, and times the second of two calls, when the caches are the caller's own."""
    rounds = [[timeit.repeat(call, number=1, repeat=2)[1] for call in calls] for _ in range(ROUNDS)]
    return [statistics.median(samples) for samples in zip(*rounds, strict=True)]


def largest_error(result: Tensor, exact: Tensor) -> float:
    return float(((result - exact).abs() / (1 + exact.abs())).max())


def compare(model: models.Model, graph: graphs.Graph, x: Tensor) -> tuple[bool, list[str]]:
    """Whether Edgewise agrees with PyTorch, and a row of the table."""
    start = time.perf_counter()
    compiled = ir.compile(model.program)
    compile_seconds = time.perf_counter() - start

    arguments = [x, *model.parameters]
    loops = torch.arange(graph.num_nodes)
    edges = [torch.cat([torch.from_numpy(ids), loops]) for ids in (graph.src, graph.dst)]
    ours = partial(compiled, ir.Graph(graph.src, graph.dst, graph.num_nodes), *arguments)
    theirs = partial(model.in_pytorch, *edges, *arguments)

    exact = model.in_pytorch(*edges, *(argument.double() for argument in arguments))
    our_error, their_error = largest_error(ours(), exact), largest_error(theirs(), exact)
    agrees = our_error <= max(TOLERANCE, TOLERATED_FACTOR * their_error)

    ir.release_workspace()  # so that it counts towards the peak
    peaks = [memory.peak_resident_bytes(call)[1] for call in (ours, theirs)]
    our_seconds, their_seconds = median_seconds(ours, theirs)
    return agrees, [
        model.name,
        graphs.label(graph.name, graph.generated),
        "agrees" if agrees else "DISAGREES",
        f"{our_error:.1e}",
        f"{their_error:.1e}",
        milliseconds(our_seconds),
        milliseconds(their_seconds),
        times(their_seconds / our_seconds),
        *map(megabytes, peaks),
        milliseconds(compile_seconds),
    ]


def main() -> int:
    memory.keep_freed_pages()
    torch.set_grad_enabled(False)
    print(f"{machine.cpu_name()}, threads: {torch.get_num_threads()}")

    outcomes = []
    for name, (features, classes) in DATASETS.items():
        graph = graphs.load(name)
        print(f"{name}: {graph.num_nodes:,} nodes, {graph.num_edges:,} edges, {features} features")
        if graph.generated:
            print(f"  {graphs.data_file(name)} is absent, so this is a generated graph of its size")
        x = node_features(graph, features)
        outcomes += [
            compare(make(features, classes), graph, x) for make in (models.gcn, models.gat)
        ]

    print(f"\n{table(COLUMNS, [row for _, row in outcomes], text_columns=3)}\n")
    print("Error against f64, median time and peak extra memory: Edgewise's, then PyTorch's.")
    return 0 if all(agrees for agrees, _ in outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
