"""Sums and fused layers need memory for nodes, and none that grows with the edges."""

import numpy as np
import pytest

from benchmarks.workloads import WORKLOADS, inputs, program
from edgewise import ir

NODES, WIDTH = 2000, 64


def workspace_of(module, name, edges):
    random = np.random.default_rng(edges)
    src = random.integers(NODES, size=edges, dtype=np.int32)
    dst = (NODES * random.random(edges) ** 4).astype(np.int32)
    ir.release_workspace()
    module(ir.Graph(src, dst, NODES), *inputs(name, WIDTH, NODES, edges))
    return ir.workspace_bytes()


def growth_per_edge(name, lowering):
    module = ir.compile(program(name, WIDTH), lowering=lowering)
    return (workspace_of(module, name, 250_000) - workspace_of(module, name, 50_000)) / 200_000


@pytest.mark.parametrize(
    "name", [name for name in WORKLOADS if not WORKLOADS[name].results_on_edges]
)
def test_the_workspace_holds_less_than_one_number_per_edge(name):
    # Only the partial results of cut rows grow, by one record for thousands of edges.
    assert growth_per_edge(name, "fused") < 1


def test_the_measure_sees_the_reference_lowerings_messages():
    assert growth_per_edge("copy_u_sum", "reference") >= 0.9 * 4 * WIDTH
