"""The extension's sparse functions on NumPy arrays, and from several threads."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from random_sparse import Format, assert_holds, random_case

from edgewise import _native

INDICES, VALUES = np.array([[2, 0, 2], [0, 1, 0]]), np.array([1.0, 2.0, 4.0])
X = "coo", (3, 2), None, INDICES, VALUES


@pytest.mark.parametrize(
    "indices", [INDICES, tuple(INDICES), INDICES.T.copy().T, np.flip(np.flip(INDICES).copy())]
)
def test_numpy_arrays_give_numpy_arrays(indices):
    tensor = "coo", (3, 2), None, indices, VALUES
    shape, *arrays = _native.sparse_convert(tensor, "csr", index_bits=32, axes=(1, 0))
    assert [shape, *map(np.ndarray.tolist, arrays)] == [[2, 3], [0, 1, 2], [2, 0], [5, 2]]
    assert arrays[0].dtype == arrays[1].dtype == np.int32
    assert _native.sparse_mask(tensor, (*X[:-1], None)).tolist() == [5, 2, 5]


@pytest.mark.parametrize(
    ("attempt", "error", "message"),
    [
        (lambda: _native.sparse_convert(X, "bsr"), ValueError, "'bsr'"),
        (lambda: _native.sparse_convert(X, "coo", axes=[0]), ValueError, "2 axes, got 1"),
        (lambda: _native.sparse_mask(X, X, [0, 1, 2]), ValueError, "2 axes, got 3"),
        (lambda: _native.sparse_convert((*X[:-1], None), "coo"), ValueError, "values"),
        (lambda: _native.sparse_check((*X[:-1], [1.0])), TypeError, "the values: .*list"),
    ],
)
def test_errors(attempt, error, message):
    with pytest.raises(error, match=message):
        attempt()


def test_threads_may_share_a_tensor():
    case = random_case(0, Format("coo", 2, 2), shape=(50, 40), nnz=3000)
    x, dense = case.build(), torch.ones(40, dtype=torch.float64)
    with ThreadPoolExecutor(4) as pool:
        outcomes = list(pool.map(lambda _: (x.to_sparse_csc(), x @ dense), range(16)))
    for converted, product in outcomes:
        assert_holds(converted, case.converted(Format("csc", 2, 2)))
        assert torch.equal(product, case.dense() @ dense)
