"""Runs one layer eagerly and compiled: whether they agree, and their time and memory."""

import copy
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

import edgewise as ew
from benchmarks.models.layers import LAYERS, Problem, random_problem, small_graphs
from benchmarks.models.steps import (
    Inputs,
    as_leaves,
    disagreement,
    median_seconds,
    peak_bytes,
    step,
)
from benchmarks.table import table, times

WIDTH = 64
_BATCHES, _GRAPHS_IN_A_BATCH = 4, 32
# Graphs that differ in their edges alone. Edgewise's partial sums stop growing at 128 blocks of
# edges, which would take eager PyG up to 6 GB.
_NODES, _FEWER_EDGES, _MORE_EDGES = 1_000, (10_000, 150_000), 30_000


@dataclass
class Row:
    """Each pair has eager PyG's figure and Edgewise's."""

    name: str
    error: str | None
    programs: int
    cora_seconds: Sequence[float]
    batch_seconds: Sequence[float]
    bytes_per_edge: Sequence[float]

    @property
    def is_fused(self) -> bool:
        """Not even a mask has an element for each edge and feature."""
        return self.programs > 0 and self.bytes_per_edge[1] < WIDTH

    @property
    def speedups(self) -> list[float]:
        return [eager / own for eager, own in (self.cora_seconds, self.batch_seconds)]


def _fresh(inputs: Inputs) -> Inputs:
    """As a loader gives them: no earlier step has seen these ids."""
    return tree_map_only(Tensor, lambda x: x if x.is_floating_point() else x.clone(), inputs)  # type: ignore[no-any-return]


def survey_layer(name: str, cora: Problem, samples: int) -> Row:
    torch.compiler.reset()
    torch.manual_seed(0)
    layer = LAYERS[name]
    model = layer.make(WIDTH)
    wide, compiled = copy.deepcopy(model).double(), torch.compile(model, backend="edgewise")
    steps = [partial(step, each, list(model.parameters())) for each in (model, compiled)]

    def inputs_of(problem: Problem) -> Inputs:
        return as_leaves(layer.inputs(problem))

    def compare(run: Callable[[Any], object], count: int) -> list[float]:
        calls = {str(place): partial(run, each) for place, each in enumerate(steps)}
        median_seconds(calls, 2)
        return list(median_seconds(calls, count).values())

    whole = inputs_of(cora)
    batches = [inputs_of(small_graphs(_GRAPHS_IN_A_BATCH, WIDTH, s)) for s in range(_BATCHES)]
    errors = [disagreement(model, wide, compiled, inputs) for inputs in (whole, batches[0])]
    programs = sum(each.ir is not None for each in ew.explain(lambda: compiled(*whole)).steps)
    cora_seconds = compare(lambda run: run(whole), samples)
    epochs = compare(lambda run: [run(_fresh(batch)) for batch in batches], samples)

    def peak(run: Callable[[Any], object], edges: int) -> int:
        return peak_bytes(partial(run, inputs_of(random_problem(_NODES, edges, WIDTH))))

    sizes = zip(steps, _FEWER_EDGES, strict=True)
    growth = [peak(run, edges + _MORE_EDGES) - peak(run, edges) for run, edges in sizes]
    return Row(
        name,
        next(filter(None, errors), None),
        programs,
        cora_seconds,
        [seconds / _BATCHES for seconds in epochs],
        [max(size, 0) / _MORE_EDGES for size in growth],
    )


HEADER = ("Layer", "Agrees", "Fused", "Cora", "Batches", "PyG, bytes", "Edgewise, bytes")


def cells(row: Row) -> list[str]:
    fused = "yes" if row.is_fused else "in part" if row.programs else "no"
    sizes = (f"{size:,.0f}" for size in row.bytes_per_edge)
    return [row.name, "NO" if row.error else "yes", fused, *map(times, row.speedups), *sizes]


def summary(rows: Sequence[Row]) -> str:
    worst = min(rows, key=lambda row: min(row.speedups))
    facts = (
        f"{sum(not row.error for row in rows)} of {len(rows)} layers agree, and "
        f"{sum(row.is_fused for row in rows)} are fused. The least speed-up is "
        f"{times(min(worst.speedups))}, for {worst.name}."
    )
    errors = (f"{row.name}: {row.error}" for row in rows if row.error)
    return "\n\n".join(itertools.chain([table(HEADER, list(map(cells, rows)), 3), facts], errors))
