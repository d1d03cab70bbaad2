"""Times the demo's GCN on Cora with dense and with CSR features, after checking that they agree."""

import argparse
import statistics
from collections.abc import Callable
from functools import partial
from time import perf_counter
from typing import Any

import torch
from torch.nn.functional import cross_entropy

import edgewise as ew
from benchmarks import machine, memory
from benchmarks.options import positive_int
from benchmarks.table import milliseconds, table, times
from examples import citations
from examples.models import GCN

_WARM_UP_ROUNDS = 5


def _loss(model: GCN, graph: ew.DGLGraph, features: Any) -> torch.Tensor:
    mask = graph.ndata["train_mask"]
    return cross_entropy(model(graph, features)[mask], graph.ndata["label"][mask])


def _medians(step: Callable[[Any], object], inputs: tuple[Any, ...], samples: int) -> list[float]:
    def seconds(features: Any) -> float:
        start = perf_counter()
        step(features)
        return perf_counter() - start

    rounds = [[*map(seconds, inputs)] for _ in range(_WARM_UP_ROUNDS + samples)]
    return [statistics.median(each) for each in zip(*rounds[_WARM_UP_ROUNDS:], strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.sparse.features", description=__doc__
    )
    parser.add_argument("--threads", nargs="+", type=positive_int, default=(1, 2), metavar="N")
    parser.add_argument("--samples", type=positive_int, default=51, help="default: %(default)s")
    options = parser.parse_args()
    memory.keep_freed_pages()
    name, graph = citations.load()
    graph = ew.add_self_loop(graph)
    inputs = graph.ndata["feat"].to_dense(), graph.ndata["feat"]
    torch.manual_seed(0)
    model = GCN(inputs[0].shape[1], int(graph.ndata["label"].max()) + 1).eval()
    optimizer, loss = model.optimizer(), partial(_loss, model, graph)

    def outcome(features: Any) -> tuple[torch.Tensor, ...]:
        return model(graph, features), *torch.autograd.grad(loss(features), [*model.parameters()])

    torch.testing.assert_close(*map(outcome, inputs), rtol=1e-4, atol=1e-7)

    def epoch(features: Any) -> None:
        optimizer.zero_grad()
        torch.autograd.backward(loss(features))
        optimizer.step()

    steps: dict[str, tuple[Callable[[Any], object], bool]] = {
        "Epoch": (epoch, True),
        "Epoch without dropout": (epoch, False),
        "Inference": (torch.no_grad()(partial(model, graph)), False),
    }
    rows = []
    for title, (step, has_dropout) in steps.items():
        model.train(has_dropout)
        for threads in options.threads:
            torch.set_num_threads(threads)
            dense, csr = _medians(step, inputs, options.samples)
            rows.append([title, str(threads), *map(milliseconds, (dense, csr)), times(dense / csr)])
    print(f"A GCN on {name}, on {machine.cpu_name()}, in milliseconds\n")
    print(table(["Step", "Threads", "Dense", "CSR", "Speed-up"], rows))


if __name__ == "__main__":
    main()
