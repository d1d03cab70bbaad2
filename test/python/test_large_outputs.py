"""Outputs of 8 MiB or more are written by other instructions, which need whole aligned lines."""

import numpy as np
import pytest

from edgewise import ir

NODES = 1000


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [
        ((16,), "f32"),
        ((8,), "f64"),
        ((96,), "f16"),
        ((4, 20), "f32"),
        ((4, 132), "f32"),
        ((208,), "f32"),
        ((100,), "f32"),
    ],
)
def test_large_edge_and_node_results(shape, dtype):
    rows = f"tensor<?x{'x'.join(map(str, shape))}x{dtype}>"
    module = ir.compile(f"""
      func.func @both(%g: !graph.graph<i64>, %x: {rows}) -> ({rows}, {rows}) {{
        %e = graph.apply_edges %g : !graph.graph<i64> src(%x : {rows}) message u_add_u -> {rows}
        %h = graph.update_all %g : !graph.graph<i64> src(%x : {rows})
            message copy_u reduce sum -> {rows}
        return %e, %h : {rows}, {rows}
      }}""")
    random = np.random.default_rng(0)
    x = random.integers(-9, 9, (NODES, *shape)).astype(f"float{dtype[1:]}")
    count = (9 << 20) // x[0].nbytes
    src, dst = random.integers(NODES, size=count), random.permutation(count)
    on_edges, on_nodes = module(ir.Graph(src, dst, NODES, count), x)
    np.testing.assert_array_equal(on_edges, 2 * x[src])
    np.testing.assert_array_equal(on_nodes[dst], x[src])
