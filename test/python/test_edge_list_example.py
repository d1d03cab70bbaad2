"""The example that coalesces COO input, converts it and aggregates, from C and from Python."""

import numpy as np
import pytest
import scipy.sparse
import torch
from commands import ROOT, tool

import edgewise as ew
from edgewise import ir
from edgewise.program import Program

SOURCE = ROOT / "examples" / "edge_list.mlir"
# The inputs that examples/edge_list.c makes.
SRC = np.array([4, 1, 0, 4, 2, 1, 0, 1, 2], np.int32)
DST = np.array([2, 0, 1, 2, 0, 3, 2, 0, 2], np.int32)
WEIGHTS = np.array([1, 2, -1, 0.5, 3, 4, 2, 1.5, -2], np.float32)
X = ((np.arange(20) * 3 % 11 - 4) / 4).astype(np.float32).reshape(5, 4)


@pytest.fixture(scope="module")
def from_c(tmp_path_factory):
    module = tmp_path_factory.mktemp("example") / "edge_list.so"
    tool("edgewise-compile", SOURCE, "-o", module)
    lines = tool("edgewise-edge-list", module).stdout.splitlines()
    return [np.array(line.split(), np.float32) for line in lines]


def assert_same(printed, arrays):
    for line, array in zip(printed, arrays, strict=True):
        np.testing.assert_array_equal(line, np.asarray(array).ravel())


def test_c_matches_scipy(from_c):
    csr = scipy.sparse.coo_array((WEIGHTS, (SRC, DST)), (5, 5)).tocsr()
    largest = [
        (column[column != 0, None] * X[column != 0]).max(0) if column.any() else np.zeros(4)
        for column in csr.toarray().T
    ]
    assert_same(from_c, [csr.indptr, csr.indices, csr.data, largest])


@pytest.mark.parametrize("lowering", ["fused", "reference", "sparsifier"])
def test_c_matches_the_jit(from_c, lowering):
    assert_same(from_c, ir.compile(SOURCE.read_text(), lowering=lowering)(SRC, DST, WEIGHTS, X))


def test_c_matches_the_python_package(from_c):
    coo = ew.sparse.sparse_coo_tensor(np.stack([SRC, DST]), WEIGHTS, (5, 5)).coalesce()
    csr = coo.to_sparse_csr()
    graph = ew.graph(tuple(coo.indices()), num_nodes=5)
    largest = ew.ops.u_mul_e_max(graph, torch.from_numpy(X), coo.values())
    assert_same(from_c, [csr.crows(), csr.cols(), csr.values(), largest])


def test_pytorch_differentiates_it_twice():
    program = Program(SOURCE.read_text().replace("f32", "f64"))
    generator = torch.Generator().manual_seed(0)
    inputs = [
        torch.randn(array.shape, dtype=torch.float64, generator=generator, requires_grad=True)
        for array in (WEIGHTS, X)
    ]

    def floats(weights, x):
        return program(torch.from_numpy(SRC), torch.from_numpy(DST), weights, x)[2:]

    assert torch.autograd.gradcheck(floats, inputs)
    assert torch.autograd.gradgradcheck(floats, inputs)
