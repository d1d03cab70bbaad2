"""Products and softmax, with their gradients, against dense PyTorch."""

import re

import pytest
import torch
import torch.nn.functional as F
from random_sparse import (
    FLOATS,
    INDEX_DTYPES,
    MATRIX_FORMATS,
    SPARSE_FORMATS,
    Format,
    arrays_of,
    assert_equal,
    random_case,
)

from edgewise import ir, sparse
from edgewise.sparse import sparse_coo_tensor as coo

CSR = Format("csr", 2, 2)
# Every new width is compiled, so these tests keep to a few.
WIDTH = 3


def leaf(*shape):
    generator = torch.Generator().manual_seed(len(shape))
    return torch.randn(shape, generator=generator, dtype=torch.float64).requires_grad_()


def assert_agree(actual, expected, leaves):
    actual = actual.to_dense()
    torch.testing.assert_close(actual, expected)
    cotangent = leaf(*actual.shape).detach().cos()
    gradients = [torch.autograd.grad(y, leaves, cotangent) for y in (actual, expected)]
    torch.testing.assert_close(*gradients)


def cases(format):
    for seed in range(6):
        case = random_case(seed, format, index_dtype=INDEX_DTYPES[seed % 2])
        case.values.requires_grad_()
        yield case


@pytest.mark.parametrize("format", SPARSE_FORMATS, ids=str)
def test_sparse_times_dense(format):
    for case in cases(format):
        *batch, inner = case.shape[:-2] + case.shape[-1:]
        for shape in (inner,), (inner, WIDTH), (*batch, inner, WIDTH):
            dense = leaf(*shape)
            product = sparse.matmul(case.build(), dense)
            assert isinstance(product, torch.Tensor) and product.is_contiguous()
            assert_agree(product, case.dense() @ dense, (case.values, dense))


@pytest.mark.parametrize("format", SPARSE_FORMATS, ids=str)
def test_dense_times_sparse(format):
    for case in cases(format):
        batch, inner = case.shape[:-2], case.shape[-2:][0]
        for shape in (inner,), (WIDTH, inner), (*batch, WIDTH, inner):
            dense = leaf(*shape)
            assert_agree(dense @ case.build(), dense @ case.dense(), (case.values, dense))


@pytest.mark.parametrize("format", [CSR, Format("coo", 1, 1)], ids=str)
def test_one_matrix_times_a_dense_batch(format):
    case = random_case(0, format, shape=(5, 5)[: format.rank], nnz=9)
    case.values.requires_grad_()
    dense = leaf(2, 2, 5, WIDTH)
    assert_agree(case.build() @ dense, case.dense() @ dense, (case.values, dense))
    assert_agree(dense.mT @ case.build(), dense.mT @ case.dense(), (case.values, dense))


@pytest.mark.parametrize(
    ("left", "right"),
    [(a, b) for a in MATRIX_FORMATS for b in MATRIX_FORMATS]
    + [(Format("csr", 3, 3), Format("coo", 3, 3)), (Format("coo", 4, 4), Format("coo", 4, 2))],
    ids=str,
)
def test_sparse_times_sparse(left, right):
    for a in cases(left):
        b = random_case(7, right, shape=(*a.shape[:-2], a.shape[-1], 4), nnz=12)
        b.values.requires_grad_()
        product = a.build() @ b.build()
        assert product.layout == left.layout.replace("row_sparse", "coo") and product.is_coalesced()
        assert_agree(product, a.dense() @ b.dense(), (a.values, b.values))


@pytest.mark.parametrize("format", [f for f in SPARSE_FORMATS if f.rank > 1], ids=str)
def test_masked_matmul(format):
    for case in cases(format):
        *batch, rows, columns = case.shape
        x = leaf(*batch, rows, WIDTH)
        for y in leaf(*batch, WIDTH, columns), leaf(WIDTH, columns):
            product = sparse.masked_matmul(x, y, case.build())
            assert product.layout == format.layout
            assert_agree(product, (x @ y) * case.stored(), (x, y))


def test_a_mask_or_logits_without_duplicates_keep_their_order():
    mask = coo([[1, 0, 1], [1, 0, 0]], [True, False, True])
    product = sparse.masked_matmul(leaf(2, WIDTH), leaf(WIDTH, 2), mask)
    assert product.indices() is mask.indices() is sparse.softmax(product).indices()


def dense_softmax(case, axis):
    is_void = ~case.stored().any(axis, keepdim=True)
    logits = case.dense().masked_fill(~case.stored() & ~is_void, -torch.inf)
    return logits.softmax(axis) * case.stored()


@pytest.mark.parametrize("format", [f for f in SPARSE_FORMATS if f.rank < 4], ids=str)
def test_softmax(format):
    dense_axes = (WIDTH,) * (format.rank - format.sparse_dim)
    for seed, nnz in enumerate([0, 5, 20]):
        shape = (4, 3, 5)[: format.sparse_dim] + dense_axes
        case = random_case(seed, format, torch.float64, INDEX_DTYPES[seed % 2], shape, nnz)
        case.values.requires_grad_()
        for axis in -1, 0:
            result = sparse.softmax(case.build(), axis)
            assert result.layout == format.layout
            assert_agree(result, dense_softmax(case, axis), case.values)


def test_softmax_agrees_with_torch_sparse_on_duplicates():
    x = random_case(0, Format("coo", 3, 3), shape=(2, 3, 4), nnz=30).build()
    expected = torch.sparse.softmax(x.to_torch(), 2).coalesce()
    result = sparse.softmax(x)
    torch.testing.assert_close(arrays_of(result)[1:], (expected.indices(), expected.values()))


def test_softmax_of_large_and_infinite_logits():
    logits = torch.tensor([1, -1, -torch.inf, 50, 1e30, 1e30, -torch.inf, -torch.inf]).double()
    expected = pytest.approx([0.8808, 0.1192, 0, 1, 0.5, 0.5, 0, 0], abs=1e-4)
    x = sparse.sparse_csr_tensor([0, 2, 4, 6, 8], [0, 1] * 4, logits)
    assert sparse.softmax(x).values().tolist() == expected
    rows = sparse.row_sparse_tensor([0, 1, 2, 3], logits.view(4, 2), (4, 2))
    assert sparse.softmax(rows).values().flatten().tolist() == expected


def test_a_missing_entry_does_not_meet_an_infinity():
    x = coo([[0], [0]], [2.0], (2, 2), torch.float64)
    assert (x @ torch.tensor([1.0, torch.inf], dtype=torch.float64)).tolist() == [2, 0]


def test_second_derivatives_of_attention():
    mask = random_case(0, CSR, shape=(3, 4), nnz=7).build()

    def attention(queries, keys, values):
        return sparse.softmax(sparse.masked_matmul(queries, keys.T, mask)) @ values

    leaves = leaf(3, WIDTH), leaf(4, WIDTH), leaf(4, WIDTH)
    assert torch.autograd.gradgradcheck(attention, leaves, fast_mode=True)


@pytest.mark.parametrize("dtype", FLOATS[:3], ids=str)
def test_narrow_floats_add_in_float(dtype):
    ones = torch.ones(4096, dtype=dtype)
    row = sparse.to_sparse_csr(ones[None])
    assert_equal(row @ ones, torch.tensor([4096], dtype=dtype))
    assert_equal((row @ row.T).values(), torch.tensor([4096], dtype=dtype))
    assert_equal(sparse.softmax(row).values(), ones / 4096)


def test_autocast_applies_as_to_a_dense_product():
    x, dense = coo([[0], [0]], [2.0]), torch.ones(1, dtype=torch.bfloat16)
    with torch.autocast("cpu", torch.bfloat16):
        assert_equal(x @ dense, x.to_dense() @ dense)


def test_a_matrix_too_large_to_be_dense_agrees_with_scipy_on_any_thread_count():
    case = random_case(0, CSR, index_dtype=torch.int32, shape=(200_000, 200_000), nnz=100_000)
    x, dense = case.build(leaf(100_000).detach()), leaf(200_000, WIDTH).detach()
    outcomes = []
    for threads in (3, 1, 0):
        ir.set_num_threads(threads)
        scores = sparse.softmax(sparse.masked_matmul(dense, dense.T, x))
        outcomes.append((x @ dense, dense.T @ x, scores.values()))
    assert_equal(outcomes[0], outcomes[1])
    matrix = x.to_scipy()
    expected = matrix @ dense.numpy(), dense.numpy().T @ matrix
    torch.testing.assert_close(outcomes[0][:2], tuple(map(torch.from_numpy, expected)))


def test_a_pattern_keeps_its_graph(monkeypatch):
    built = []
    original = sparse.kernels.EntryGraph.__init__
    monkeypatch.setattr(
        sparse.kernels.EntryGraph, "__init__", lambda *a: built.append(original(*a))
    )
    x = random_case(0, CSR, shape=(4, 4), nnz=9).build()
    dense = leaf(4, WIDTH)
    for same in x, x.with_values(leaf(9)), F.dropout(x), x * 2, x.detach(), x.to("cpu"):
        assert (same @ dense).shape == (dense.T @ same).T.shape
    assert len(built) == 1


def test_pytorchs_functions():
    case = random_case(0, CSR, shape=(5, 4), nnz=9)
    x, dense = case.build(), case.dense()
    right, left, bias = leaf(4, WIDTH), leaf(WIDTH, 5), leaf(WIDTH)
    for function in (
        lambda x: torch.matmul(x, right),
        lambda x: torch.matmul(input=left, other=x),
        lambda x: torch.mm(x, right),
        lambda x: torch.spmm(x, right),
        lambda x: torch.sparse.mm(x, right),
        lambda x: left.mm(x),
        lambda x: left.matmul(x),
        lambda x: F.linear(x, right.T),
        lambda x: F.linear(x, weight=right.T, bias=bias),
        lambda x: F.linear(x, right[:, 0]),
        lambda x: F.linear(right.T, x, left[0]),
        lambda x: F.linear(right[:, 0], x),
    ):
        torch.testing.assert_close(function(x), function(dense))
    torch.testing.assert_close(left.detach().numpy() @ x, left @ dense)
    torch.testing.assert_close(sparse.matmul(x.to_scipy(), right), dense @ right)


X = coo([[0], [0]], [1.0], (2, 3))
BATCH = coo([[0], [0], [0]], [1.0], (2, 2, 3))
ones = torch.ones


@pytest.mark.parametrize(
    ("attempt", "error", "message"),
    [
        (lambda: X @ ones(2, 2), ValueError, "(2, 3) and (2, 2)"),
        (lambda: ones(3) @ X, ValueError, "(3,) and (2, 3)"),
        (lambda: X @ ones(()), ValueError, "(2, 3) and ()"),
        (lambda: X @ X, ValueError, "(2, 3) and (2, 3)"),
        (lambda: BATCH @ ones(5, 3, 1), ValueError, "(2,), got (5,)"),
        (lambda: BATCH @ X.T, ValueError, "(2, 2, 3) and (3, 2)"),
        (lambda: torch.mm(BATCH, ones(3, 1)), ValueError, "ranks 3 and 2"),
        (lambda: X @ ones(3, device="meta"), ValueError, "cpu and meta"),
        (lambda: X @ ones(3).double(), TypeError, "float32 and torch.float64"),
        (lambda: X.to(torch.bool) @ ones(3).bool(), TypeError, "torch.bool"),
        (lambda: X @ "text", TypeError, "'text'"),
        (lambda: sparse.matmul(ones(1), ones(1)), TypeError, "two dense"),
        (lambda: sparse.masked_matmul(ones(2, 4), ones(5, 3), X), ValueError, "(2, 4) and (5, 3)"),
        (lambda: sparse.masked_matmul(ones(3, 4), ones(4, 2), X), ValueError, "got (2, 3)"),
        (lambda: sparse.masked_matmul(ones(2, 2, 4), ones(4, 3), X), ValueError, "got (2, 3)"),
        (lambda: sparse.masked_matmul(ones(4), ones(4, 3), X), ValueError, "got (2, 3)"),
        (
            lambda: sparse.masked_matmul(ones(2, 1), ones(1, 3), ones(2, 3)),
            TypeError,
            "sparse mask",
        ),
        (lambda: sparse.masked_matmul(X, ones(3, 3), X), TypeError, "coo, dense, coo"),
        (lambda: sparse.softmax(X.to(torch.int64)), TypeError, "torch.int64"),
        (lambda: sparse.softmax(X, 2), ValueError, "no axis 2"),
        (lambda: sparse.softmax(ones(2)), TypeError, "dense"),
    ],
)
def test_errors(attempt, error, message):
    with pytest.raises(error, match=re.escape(message)):
        attempt()
