"""Rows, factors, dtypes, printing, and the manual's examples."""

import doctest
import re
import subprocess
import sys

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from commands import ROOT
from random_sparse import (
    DTYPES,
    INDEX_DTYPES,
    MATRIX_FORMATS,
    SPARSE_FORMATS,
    assert_equal,
    random_case,
)

from edgewise import sparse
from edgewise.sparse import sparse_coo_tensor as coo

X = coo([[0, 2, 0], [1, 0, 1]], [1.0, 2.0, 3.0])


def assert_same_with_gradients(function, case, *leaves):
    values = case.values.clone().requires_grad_()
    actual, expected = function(case.build(values)).to_dense(), function(case.dense(values))
    assert_equal(actual, expected)
    cotangent = torch.arange(expected.numel()).view(expected.shape).to(expected.dtype)
    assert_equal(
        *[torch.autograd.grad(y, (values, *leaves), cotangent) for y in (actual, expected)]
    )


KEYS = [
    [3, 0, 3, -1],
    [],
    np.array([2, 1], np.uint8).astype(np.int16),
    torch.tensor([1, 1], dtype=torch.int32),
    torch.tensor([True, False, False, True]),
    np.array([False, True, True, False]),
    [True, False, True, True],
    slice(1, None, 2),
    slice(9, None),
    slice(1, None, 10**10),
    2,
    -4,
    torch.tensor(1),
]


@pytest.mark.parametrize("format", SPARSE_FORMATS, ids=str)
def test_selecting_rows(format):
    for seed, key in enumerate(KEYS):
        shape = (4, 3, 2, 2)[: format.rank]
        case = random_case(seed, format, torch.float64, INDEX_DTYPES[seed % 2], shape, nnz=9)
        plain = torch.from_numpy(key.astype(int)) if getattr(key, "dtype", 0) == np.int16 else key
        assert_same_with_gradients(
            lambda x, key=key, plain=plain: x[key if sparse.is_sparse(x) else plain], case
        )
    rows = torch.tensor([3, 3, 0])
    assert_same_with_gradients(lambda x: torch.index_select(x, 0, rows), case)
    assert case.build().index_select(0, rows).layout == format.layout


def test_index_select_when_pyg_has_wrapped_it_first():
    script = """
import torch, torch_geometric
from edgewise import sparse
x = sparse.to_sparse_csr(torch.eye(2))
assert torch.index_select(x, 0, torch.tensor([1])).to_dense().tolist() == [[0, 1]]
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("dtype", [*DTYPES, torch.uint16, torch.uint32, torch.uint64], ids=str)
def test_rows_of_every_dtype(dtype):
    x = coo([[1, 0], [0, 1]], [1, 1], dtype=dtype)
    assert sparse.cat([x.sort(), x[::-1]]).to_dense().tolist() == [[0, 1], [1, 0], [1, 0], [0, 1]]
    assert [row.to_dense().tolist() for row in x] == [[0, 1], [1, 0]]


@pytest.mark.parametrize("format", SPARSE_FORMATS, ids=str)
def test_joining_rows(format):
    for seed in range(6):
        case = random_case(seed, format, index_dtype=INDEX_DTYPES[seed % 2])
        other = random_case(9, format, torch.float32, torch.int32, (seed % 3, *case.shape[1:]))

        def join(x, other=other):
            return torch.cat([x, other.build() if sparse.is_sparse(x) else other.dense(), x])

        assert_same_with_gradients(join, case)
        assert join(case.build()).layout == format.layout


def test_joining_layouts_and_more_rows_than_int32_holds():
    joined = sparse.cat([X.to_sparse_csr(), X, X.to_sparse_csc()])
    assert joined.layout == "csr"
    assert_equal(joined.to_dense(), X.to_dense().repeat(3, 1))
    tall = coo(torch.tensor([[2**31 - 2]], dtype=torch.int32), [1.0])
    assert sparse.cat([tall, tall]).indices().tolist() == [[2**31 - 2, 2**32 - 3]]


@pytest.mark.parametrize("format", [f for f in SPARSE_FORMATS if f.rank in (2, 3)], ids=str)
def test_factors(format):
    shape = (4, 3, 2)[: format.rank]
    case = random_case(0, format, shape=shape, nnz=9)
    for lengths in (), (1,), (4, 1, 1)[: format.rank], shape[-1:], shape:
        factor = (2.0 ** (torch.arange(np.prod(lengths)).view(lengths) % 3)).double()
        factor.requires_grad_()
        assert_same_with_gradients(lambda x, f=factor: -(f * x * f * 3) / f / 2, case, factor)
    assert_same_with_gradients(lambda x: torch.div(torch.mul(0.5 * x, 3), 4), case)


def test_factors_promote_as_in_pytorch():
    x = X.to(torch.float16)
    for factor in 2, 2.5, np.float64(2), torch.tensor(2.0), torch.ones(1), torch.ones(3, 1):
        assert_equal((factor * x).to_dense(), x.to_dense() * factor)
    assert_equal((X.to(torch.int64) / 2).to_dense(), X.to_dense() / 2)


@pytest.mark.parametrize("format", MATRIX_FORMATS, ids=str)
def test_dropout_acts_on_the_values(format):
    case = random_case(0, format, shape=(9, 9), nnz=400)
    x = case.build(torch.ones_like(case.values))
    torch.manual_seed(0)
    values = torch.nn.Dropout(0.75, inplace=True)(x).values()
    assert values.unique().tolist() == [0, 4] and 0.7 < values.mean() < 1.3
    assert x.values().all() and F.dropout(x, 0.75, training=False) is x


def test_to():
    for arguments in (torch.float64,), ("float64",), (np.float64,), ("cpu", torch.float64):
        assert X.to(*arguments).dtype == torch.float64
    assert X.to(dtype=torch.int8).values().tolist() == [1, 2, 3]
    assert X.to(torch.ones(1).half()).dtype == torch.float16
    assert X.to(device=torch.device("cpu")) is X.cpu() is X.to() is X
    assert X.to(torch.float64).indices() is X.indices()


def test_new_values_may_have_other_dense_axes():
    x = X.with_values([[1, 2], [3, 4], [5, 6]])
    assert x.shape == (3, 2, 2) and x.to_dense()[0, 1].tolist() == [6, 8]


@pytest.mark.parametrize(
    ("attempt", "error", "message"),
    [
        (lambda: X[3], IndexError, "row 3"),
        (lambda: X[[0, -4]], IndexError, "row -4"),
        (lambda: X.index_select(0, [-1]), IndexError, "row -1"),
        (lambda: X[[True]], IndexError, "(3,), got (1,)"),
        (lambda: X[[[0]]], ValueError, "(1, 1)"),
        (lambda: X[0, 1], TypeError, "one index"),
        (lambda: X[[0.5]], TypeError, "integers"),
        (lambda: X.index_select(1, [0]), ValueError, "axis 1"),
        (lambda: sparse.cat(X), TypeError, "sequence"),
        (lambda: X * torch.tensor(1j), TypeError, "complex64"),
        (lambda: sparse.cat([]), ValueError, "none"),
        (lambda: sparse.cat([X, X.T]), ValueError, "(2, 3)"),
        (lambda: sparse.cat([X, X.to_sparse_coo(1)]), ValueError, "1 sparse axes"),
        (lambda: torch.cat([X, X], dim=1), ValueError, "axis 1"),
        (lambda: torch.cat([X, torch.ones(1, 2)]), TypeError, "to_dense()"),
        (lambda: X * torch.ones(3), ValueError, "(3,) does not broadcast to (3, 2)"),
        (lambda: X * torch.ones(1, 3, 2), ValueError, "(1, 3, 2)"),
        (lambda: X.to("meta"), ValueError, "meta"),
        (lambda: X.to(torch.complex64), TypeError, "complex64"),
        (lambda: X * X, TypeError, "to_dense()"),
        (lambda: X + 1, TypeError, "to_dense()"),
        (lambda: torch.ones(3, 2) - X, TypeError, "to_dense()"),
        (lambda: torch.ones(3, 2) / X, TypeError, "to_dense()"),
        (lambda: torch.exp(X), TypeError, "torch.exp is not supported"),
        (lambda: F.relu(X), TypeError, "to_dense()"),
        (lambda: np.asarray(X), TypeError, "to_dense()"),
    ],
)
def test_errors(attempt, error, message):
    with pytest.raises(error, match=re.escape(message)):
        attempt()


def test_printing():
    assert repr(X.to_sparse_csr().to(torch.bfloat16).requires_grad_()) == (
        "SparseTensor(layout='csr', shape=(3, 2), nnz=2, dtype=torch.bfloat16,"
        " requires_grad=True,\n"
        "             crows=[0, 1, 1, 2],\n"
        "             cols=[1, 0],\n"
        "             values=[4., 2.])"
    )


@pytest.mark.parametrize("format", SPARSE_FORMATS, ids=str)
def test_printing_is_bounded(format):
    x = random_case(0, format, shape=(1000, 9, 9, 9)[: format.rank], nnz=500).build()
    assert "nnz=500" in repr(x) and len(repr(x)) < 4000


def test_the_manuals_examples_run():
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/sparse.md").read_text(), re.DOTALL)
    manual = doctest.DocTestParser().get_doctest("\n".join(examples), {}, "sparse.md", None, 0)
    for outcome in doctest.DocTestRunner().run(manual), doctest.testmod(sparse):
        assert outcome.attempted > 0 and outcome.failed == 0


@pytest.mark.parametrize("layout", ["coo", "csr", "csc", "row_sparse"])
def test_a_dense_tensor_takes_a_sparse_one_in_place(layout):
    others = {"coo": X, "csc": X.to_sparse_csc()}
    x = others[layout] if layout in others else sparse.cast_storage(X, layout)
    dense = same = torch.ones(3, 2)
    dense += x
    dense.sub_(x, alpha=3)
    dense -= X.to_sparse_coo(1)
    assert dense is same and dense.tolist() == [[1, -11], [1, 1], [-5, 1]]
    with pytest.raises(ValueError, match=r"shape \(3, 2\) to shape \(4, 2\)"):
        torch.ones(4, 2).add_(x)
