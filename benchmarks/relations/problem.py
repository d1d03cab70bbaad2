"""The graph, the layer's seeded inputs, and its right answer.

The layer is ``out[v] = sum of norm * x[u] @ W[type] + x[v] @ loop + bias``. ``norm`` makes each
relation's part a mean, as in the paper and in PyG's default. The "plain" workload has none.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from benchmarks import graphs
from benchmarks.check import Expected
from benchmarks.graphs import Graph, GraphSize, Ids
from benchmarks.workloads import Array, Operand, Workload

FB15K237 = "fb15k237"
# Each graph's size, and its number of relations.
SIZES = {
    FB15K237: (GraphSize(14_541, 272_115, 6_289), 237),
    graphs.SMALL: (graphs.SIZES[graphs.SMALL], 20),
}
FULL, PLAIN, BASIS, BDD = "full", "plain", "basis", "bdd"
NUM_BASES, NUM_BLOCKS = 30, 8


def _workload(name: str, *weights: str) -> Workload:
    operands = (Operand(each, (), "") for each in ("x", "loop", "bias", *weights))
    return Workload(name, "Relations", tuple(operands))


WORKLOADS = {
    workload.name: workload
    for workload in (
        _workload(FULL, "W"),
        _workload(PLAIN, "W"),
        _workload(BASIS, "W", "coeff"),
        _workload(BDD, "W"),
    )
}


@dataclass(frozen=True)
class TypedGraph:
    """Its edges are in no order, and two nodes may be joined by several relations."""

    edges: Graph
    types: Ids
    num_types: int


def load(name: str) -> TypedGraph:
    size, num_types = SIZES[name]
    if (path := graphs.data_file(name)).exists():
        with np.load(path) as data:
            edges = Graph(name, data["src"], data["dst"], int(data["num_nodes"]), generated=False)
            return TypedGraph(edges, data["etype"], int(data["num_etypes"]))
    random, made = np.random.default_rng(0), graphs.generate(name, size)
    order, shares = random.permutation(size.num_edges), 1 / np.arange(4.0, num_types + 4)
    edges = Graph(name, made.src[order], made.dst[order], size.num_nodes, generated=True)
    types = random.choice(num_types, size.num_edges, p=shares / shares.sum())
    return TypedGraph(edges, types.astype(np.int32), num_types)


def inputs(workload: str, width: int, graph: TypedGraph) -> tuple[list[Any], list[Array]]:
    """The workload's operands, then the types and any norm; and the cotangent."""
    random, nodes, relations = np.random.default_rng(0), graph.edges.num_nodes, graph.num_types

    def normal(*shape: int, terms: int = 1) -> Array:
        return random.standard_normal(shape, np.float32) / np.float32(math.sqrt(terms))

    # The bias is one row, so that its gradient's error counts against the row's size.
    arrays: list[Any] = [normal(nodes, width), normal(width, width, terms=width), normal(1, width)]
    if workload == BASIS:
        arrays.append(normal(NUM_BASES, width, width, terms=width))
        arrays.append(normal(relations, NUM_BASES, terms=NUM_BASES))
    elif workload == BDD:
        side = width // NUM_BLOCKS
        arrays.append(normal(relations, NUM_BLOCKS, side, side, terms=side))
    else:
        arrays.append(normal(relations, width, width, terms=width))
    arrays.append(graph.types.astype(np.int64))
    if workload != PLAIN:
        keys = graph.edges.dst.astype(np.int64) * relations + graph.types
        arrays.append((1 / np.bincount(keys)[keys, None]).astype(np.float32))
    return arrays, [normal(nodes, width)]


@torch.enable_grad()
def expected(workload: str, graph: Graph, arrays: Sequence[Any], cotangent: Array) -> Expected:
    """From the formula in f64, one relation at a time."""
    torch.set_num_threads(1)  # an idle pool would spin on the workers' time
    count = len(WORKLOADS[workload].operands)
    leaves = [torch.tensor(a, dtype=torch.float64, requires_grad=True) for a in arrays[:count]]
    (x, loop, bias, *weights), (types, *norm) = leaves, arrays[count:]
    matrices = _matrices(workload, *weights)
    order = np.argsort(types, kind="stable")
    runs = x[graph.src[order]].split(np.bincount(types, minlength=len(matrices)).tolist())  # type: ignore[no-untyped-call]
    messages = torch.cat([run @ matrix for run, matrix in zip(runs, matrices, strict=True)])
    if norm:
        messages = messages * torch.from_numpy(norm[0][order])
    result = (x @ loop + bias).index_add(0, torch.from_numpy(graph.dst[order]), messages)
    gradients = torch.autograd.grad(result, leaves, torch.from_numpy(cotangent).double())
    value, *slopes = (each.detach().float().numpy() for each in (result, *gradients))
    return Expected(np.arange(graph.num_nodes), [value], slopes)


def _matrices(workload: str, weight: Tensor, coeff: Tensor | None = None) -> Sequence[Tensor]:
    if workload == BDD:
        return [torch.block_diag(*blocks) for blocks in weight]  # type: ignore[no-untyped-call]
    return (weight if coeff is None else torch.einsum("rb,bio->rio", coeff, weight)).unbind()
