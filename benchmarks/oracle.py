"""The right answers, in f64 NumPy over explicit mailboxes. No contender computes them this way."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.graphs import Graph
from benchmarks.workloads import LEAKY_SLOPE, VARIANCE_EPSILON, Array, Workload

Exact = NDArray[np.float64]
Rows = NDArray[np.int64]

_SAMPLE_ABOVE_EDGES = 5_000_000
_SAMPLED_NODES = 2_000
_BLOCK_ELEMENTS = 1 << 16


@dataclass(frozen=True)
class Expected:
    rows: Rows  # the rows of the results that `values` holds, ascending
    values: Sequence[Array]


def _softmax(logits: Exact) -> Exact:
    weights: Exact = np.exp(logits - logits.max(1, keepdims=True))
    weights /= weights.sum(1, keepdims=True)
    return weights


def _leaky_relu(x: Exact) -> Exact:
    return np.maximum(x, LEAKY_SLOPE * x)


def _attend(logits: Exact, values: Exact) -> list[Exact]:
    return [np.einsum("nmh,nmhd->nhd", _softmax(logits), values)]


def _edge_conv(x_u: Exact, x_v: Exact, w: Exact) -> list[Exact]:
    pairs = np.concatenate([np.broadcast_to(x_v, x_u.shape), x_u - x_v], axis=-1)
    return [np.maximum(np.tensordot(pairs, w.T, 1), 0).max(1)]


def _moments(x: Exact) -> list[Exact]:
    return [x.mean(1), x.max(1), x.min(1), np.sqrt(x.var(1) + VARIANCE_EPSILON)]


# Operands read at u or e have shape (nodes, degree, ...), and those read at v (nodes, 1, ...).
_DEFINITIONS: dict[str, Callable[..., list[Exact]]] = {
    "copy_u_sum": lambda x: [x.sum(1)],
    "u_mul_e_sum": lambda x, w: [np.einsum("nmf,nm->nf", x, w)],
    "copy_u_mean": lambda x: [x.mean(1)],
    "copy_u_max": lambda x: [x.max(1)],
    "u_dot_v": lambda a, b: [(a * b).sum(-1, keepdims=True)],
    "u_add_v": lambda a, b: [a + b],
    "edge_softmax": lambda logits: [_softmax(logits)],
    "gat": lambda x, el, er: _attend(_leaky_relu(el + er), x),
    "gatv2": lambda xl, xr, att: _attend(np.einsum("nmhd,hd->nmh", _leaky_relu(xl + xr), att), xl),
    "dot_attention": lambda query, key, value: _attend(
        np.einsum("nhd,nmhd->nmh", query[:, 0], key) / np.sqrt(key.shape[-1]), value
    ),
    "gated_sum": lambda a, b, x: [(x / (1 + np.exp(-(a + b)))).sum(1)],
    "edge_conv": _edge_conv,
    "moments": _moments,
}


def expected(workload: Workload, width: int, graph: Graph, inputs: Sequence[Array]) -> Expected:
    """Every row of the results or, on a very large graph, a sample of them."""
    offsets = graph.offsets().astype(np.int64)
    degrees = np.diff(offsets)
    chosen = _checked_nodes(degrees)
    is_checked = chosen[graph.dst] if workload.results_on_edges else chosen
    rows, positions = np.flatnonzero(is_checked), np.cumsum(is_checked) - 1

    shape = (len(rows), *workload.result_shape(width, graph.num_nodes, graph.num_edges)[1:])
    values = [np.zeros(shape, np.float32) for _ in range(workload.num_results)]
    if workload.name == "moments":
        values[-1][:] = np.sqrt(VARIANCE_EPSILON)  # the deviation of a node with no messages

    for nodes in _blocks_of_equal_degree(np.flatnonzero(chosen), degrees, width):
        edges = offsets[nodes, None] + np.arange(degrees[nodes[0]])
        ids: dict[str, NDArray[Any]] = {"u": graph.src[edges], "v": nodes[:, None], "e": edges}
        arguments = []
        for operand, array in zip(workload.operands, inputs, strict=True):
            parts = [array[ids[end]] for end in operand.read_at] or [array]
            arguments += [part.astype(np.float64) for part in parts]
        written = positions[edges if workload.results_on_edges else nodes]
        for value, block in zip(values, _DEFINITIONS[workload.name](*arguments), strict=True):
            value[written] = block
    return Expected(rows, values)


def _checked_nodes(degrees: Rows) -> NDArray[np.bool_]:
    if degrees.sum() <= _SAMPLE_ABOVE_EDGES:
        return np.ones(len(degrees), np.bool_)
    chosen = np.zeros(len(degrees), np.bool_)
    chosen[np.random.default_rng(0).integers(len(degrees), size=_SAMPLED_NODES)] = True
    by_degree = np.argsort(degrees)
    # Kernels go wrong at the ends, on empty rows and on the longest ones.
    chosen[[0, -1, *by_degree[:8], *by_degree[-8:]]] = True
    return chosen


def _blocks_of_equal_degree(nodes: Rows, degrees: Rows, width: int) -> Iterator[Rows]:
    nodes = nodes[np.argsort(degrees[nodes], kind="stable")]
    for group in np.split(nodes, np.flatnonzero(np.diff(degrees[nodes])) + 1):
        if degree := int(degrees[group[0]]):
            step = max(1, _BLOCK_ELEMENTS // (degree * width))
            yield from (group[start : start + step] for start in range(0, len(group), step))
