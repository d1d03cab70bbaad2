"""Sums and sparse Adam steps. Each contender's result is checked before and after it is timed."""

import statistics
from collections.abc import Callable, Mapping
from functools import partial
from time import perf_counter
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor

import edgewise as ew
from benchmarks.check import WrongResult

STORE, EMBEDDING = "KVStore", "NodeEmbedding"
_RATE, _BETAS, _EPSILON = 0.01, (0.9, 0.999), 1e-12
_CHECKED_ROWS = 2000

Medians: TypeAlias = dict[str, float]


def _seconds(call: Callable[[], object], repeats: int = 1) -> float:
    start = perf_counter()
    for _ in range(repeats):
        call()
    return (perf_counter() - start) / repeats


def _medians(samples: Mapping[str, list[float]]) -> Medians:
    return {name: statistics.median(seconds) for name, seconds in samples.items()}


def require_close(name: str, found: Tensor, expected: Tensor) -> None:
    if not torch.allclose(found.double(), expected.double(), rtol=1e-4, atol=1e-5):
        raise WrongResult(f"{name} is off by up to {(found - expected).abs().max():.3g}")


def _add_in_place(out: Tensor, a: Tensor, b: Tensor, c: Tensor, d: Tensor) -> None:
    torch.add(a, b, out=out).add_(c).add_(d)


def _add_at_once(out: Tensor, a: Tensor, b: Tensor, c: Tensor, d: Tensor) -> None:
    out.copy_(a + b + c + d)


def time_sum(elements: int, samples: int, with_compiler: bool) -> Medians:
    """Four float32 vectors, into memory that exists."""
    values = [torch.randn(elements) for _ in range(4)]
    store, outs = ew.kv.create("local"), [torch.zeros(elements) for _ in range(2)]
    store.init(0, outs[0])
    calls: dict[str, Callable[[], object]] = {
        STORE: lambda: store.push(0, values),
        "PyTorch": lambda: _add_in_place(outs[0], *values),
    }
    if with_compiler:
        torch.compiler.reset()
        compiled = torch.compile(_add_at_once, dynamic=False, fullgraph=True)
        calls["torch.compile"] = lambda: compiled(outs[1], *values)
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(samples):
        for name, call in calls.items():
            call()
            times[name].append(_seconds(call, max(2**22 // (elements + 2**13), 1)))
    for name, found in zip(calls, [store.pull(0), *outs], strict=False):
        require_close(name, found, torch.stack(values).sum(0, dtype=torch.float64))
    return _medians(times)


def time_adam(table_rows: int, rows: int, width: int, samples: int) -> Medians:
    """Every step has other rows, distinct and in no order. Making the gradient is not timed."""
    shape, random = (table_rows, width), np.random.default_rng(0)
    store = ew.kv.create("local")
    store.init(0, ew.sparse.row_sparse_tensor([], [], shape))
    store.set_updater(ew.kv.Adam(_RATE, _BETAS, _EPSILON))
    embedding = ew.nn.NodeEmbedding(*shape, "table")
    ours = ew.optim.SparseAdam([embedding], _RATE, _BETAS, _EPSILON)
    weight = torch.zeros(shape, requires_grad=True)
    theirs = torch.optim.SparseAdam([weight], _RATE, _BETAS, _EPSILON)

    times: dict[str, list[float]] = {STORE: [], EMBEDDING: [], "PyTorch": []}
    history: list[tuple[Tensor, Tensor]] = []
    for _ in range(1 + samples):
        ids = torch.from_numpy(random.choice(table_rows, rows, replace=False))
        gradient = torch.randn(rows, width)
        watched = history[0][0] if history else ids[:_CHECKED_ROWS]
        is_watched = torch.isin(ids, watched)
        history.append((ids[is_watched], gradient[is_watched]))

        pushed = ew.sparse.row_sparse_tensor(ids, gradient, shape)
        times[STORE].append(_seconds(partial(store.push, 0, pushed)))
        ours.zero_grad()
        torch.autograd.backward(embedding(ids), gradient)
        times[EMBEDDING].append(_seconds(ours.step))
        weight.grad = torch.sparse_coo_tensor(ids[None], gradient, shape, check_invariants=False)
        times["PyTorch"].append(_seconds(theirs.step))

    require_close(STORE, store.pull_rows(0, watched), adam_of(history, per_row=True))
    require_close(EMBEDDING, embedding.weight[watched], adam_of(history, per_row=True))
    require_close("PyTorch", weight.detach()[watched], adam_of(history, per_row=False))
    # The first step makes the state.
    return _medians({name: seconds[1:] for name, seconds in times.items()})


def adam_of(history: list[tuple[Tensor, Tensor]], per_row: bool) -> Tensor:
    """The first step's rows in the end. PyTorch counts the table's steps, and DGL each row's."""
    watched, (beta1, beta2) = history[0][0], _BETAS
    value = torch.zeros(history[0][1].shape, dtype=torch.float64)
    mean, squares = value.clone(), value.clone()
    steps = torch.zeros(len(watched), 1, dtype=torch.float64)
    for ids, gradient in history:
        at = (ids[:, None] == watched).nonzero()[:, 1]
        steps[at if per_row else slice(None)] += 1
        mean[at] = beta1 * mean[at] + (1 - beta1) * gradient
        squares[at] = beta2 * squares[at] + (1 - beta2) * gradient**2
        spread = (squares[at] / (1 - beta2 ** steps[at])).sqrt() + _EPSILON
        value[at] -= _RATE * mean[at] / (1 - beta1 ** steps[at]) / spread
    return value
