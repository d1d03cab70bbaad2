"""Every conversion, against plain PyTorch, SciPy and torch.sparse."""

import itertools
import warnings

import numpy as np
import pytest
import scipy.sparse
import torch
from random_sparse import (
    DTYPES,
    FLOATS,
    INDEX_DTYPES,
    PAIRS,
    SPARSE_FORMATS,
    Format,
    arrays_of,
    assert_equal,
    assert_holds,
    convert,
    random_case,
)

from edgewise import ir, sparse

TYPES = list(enumerate(itertools.product(DTYPES, INDEX_DTYPES)))
MATRICES = [Format("dense", 2, 0), *(Format(layout, 2, 2) for layout in ("coo", "csr", "csc"))]


@pytest.mark.parametrize(("source", "target"), PAIRS, ids=str)
def test_every_pair_of_formats_in_every_dtype(source, target):
    for seed, types in TYPES:
        case = random_case(seed + 100 * PAIRS.index((source, target)), source, *types)
        expected = case if source == target else case.converted(target)
        assert_holds(convert(case.build(), target), expected)


@pytest.mark.parametrize("format", SPARSE_FORMATS, ids=str)
def test_coalesce_sort_and_transpose(format):
    for seed, types in TYPES:
        case = random_case(seed, format, *types)
        x, merged = case.build(), case.converted(format)
        assert_holds(x.coalesce(), merged)
        assert x.is_coalesced() == torch.equal(case.coordinates, merged.coordinates)

        keys = case.coordinates.numpy()
        order = np.lexsort(keys if format.layout == "csc" else keys[::-1])
        ordered = case._replace(coordinates=case.coordinates[:, order], values=case.values[order])
        assert_holds(x.sort(), ordered)

        axes = list(range(format.rank))
        assert_holds(x.T, case.converted(format, axes[::-1]))
        a, b = seed % format.rank, seed // 3 % format.rank
        axes[a], axes[b] = b, a
        assert_holds(x.transpose(a, b - format.rank), case.converted(format, axes))


def in_scipy(case):
    if case.format.layout == "dense":
        return scipy.sparse.coo_array(case.values.numpy())
    (offsets, indices), values = case.arrays(), case.values.numpy()
    if offsets is None:
        return scipy.sparse.coo_array((values, tuple(indices.numpy())), case.shape, copy=True)
    kind = getattr(scipy.sparse, f"{case.format.layout}_array")
    return kind((values, indices.numpy(), offsets.numpy()), case.shape, copy=True)


def assert_agrees_with_scipy(case, target):
    x, expected = convert(case.build(), target), in_scipy(case)
    if target.layout == "dense":
        return np.testing.assert_array_equal(x.numpy(), expected.toarray(), strict=True)
    expected = expected.asformat(target.layout)
    expected.sum_duplicates()
    offsets, indices, values = arrays_of(x.coalesce())
    np.testing.assert_array_equal(values.numpy(), expected.data, strict=True)
    np.testing.assert_array_equal(indices, expected.coords if offsets is None else expected.indices)
    if offsets is not None:
        np.testing.assert_array_equal(offsets, expected.indptr)


@pytest.mark.parametrize("source", MATRICES, ids=str)
@pytest.mark.parametrize("target", MATRICES, ids=str)
def test_matrices_agree_with_scipy(source, target):
    for seed, (dtype, index_dtype) in TYPES:
        if dtype not in (torch.float16, torch.bfloat16):
            assert_agrees_with_scipy(random_case(seed, source, dtype, index_dtype), target)


def in_torch(case):
    """Coalesced, since PyTorch's other layouts allow nothing else."""
    if case.format.layout == "dense":
        return case.values
    arrays = case.coordinates, case.values, case.shape
    return torch.sparse_coo_tensor(*arrays, check_invariants=True).coalesce()


@pytest.mark.parametrize(
    ("source", "target"),
    [
        (a, b)
        for a, b in PAIRS
        if a.sparse_dim in (0, b.sparse_dim) and b.sparse_dim and b != Format("csr", 3, 3)
    ],
    ids=str,
)
def test_conversions_agree_with_torch_sparse(source, target):
    for seed, types in TYPES:
        case = random_case(seed, source, *types)
        if 0 in case.shape:
            continue  # PyTorch cannot reshape these.
        offsets, indices, values = arrays_of(convert(case.build(), target).coalesce())
        expected = in_torch(case).to_sparse(target.sparse_dim)
        with warnings.catch_warnings(action="ignore"):
            if target.layout == "csr":
                expected = expected.to_sparse_csr()
                found = expected.crow_indices(), expected.col_indices()
            elif target.layout == "csc":
                expected = expected.to_sparse_csc()
                found = expected.ccol_indices(), expected.row_indices()
            else:
                found = (expected.indices().view(indices.shape),)
        assert_equal([a.long() for a in (offsets, indices) if a is not None], list(found))
        assert_equal(values, expected.values())


@pytest.fixture
def threads():
    yield ir.set_num_threads
    ir.set_num_threads(0)


@pytest.mark.parametrize("source", MATRICES, ids=str)
def test_large_skewed_matrices_agree_with_scipy(source, threads):
    threads(3)
    shape = (700, 500) if source.layout == "dense" else (5000, 90_000)
    case = random_case(0, source, torch.float32, torch.int32, shape, nnz=200_000)
    for target in MATRICES[source.layout != "dense" :]:
        assert_agrees_with_scipy(case, target)


@pytest.mark.parametrize(
    ("source", "target", "shape"),
    [
        (Format("coo", 2, 2), Format("csr", 2, 2), (900, 800)),
        (Format("coo", 2, 2), Format("dense", 2, 0), (900, 800)),
        (Format("csr", 2, 2), Format("csc", 2, 2), (900, 800)),
        (Format("csc", 2, 2), Format("row_sparse", 2, 1), (900, 800)),
        (Format("coo", 3, 3), Format("csr", 3, 3), (40, 300, 60)),
        (Format("csr", 3, 3), Format("coo", 3, 2), (40, 300, 60)),
        (Format("coo", 3, 2), Format("coo", 3, 3), (400, 300, 3)),
    ],
    ids=str,
)
def test_sums_and_gradients_have_the_same_bits_on_any_thread_count(source, target, shape, threads):
    case = random_case(1, source, shape=shape, nnz=150_000)
    values = torch.randn(case.values.shape, generator=torch.Generator().manual_seed(0))
    values.requires_grad_()
    outcomes = []
    for count in (1, 2, 5):
        threads(count)
        x = convert(case.build(values), target)
        arrays = arrays_of(x) if target.sparse_dim else (x,)
        outcomes.append((*arrays, *torch.autograd.grad(arrays[-1], values, arrays[-1])))
    assert_equal(outcomes[1:], outcomes[:1] * 2)
    expected = case._replace(values=values.detach()).converted(target)
    torch.testing.assert_close(outcomes[0][-2], expected.values, rtol=1e-4, atol=1e-3)
    gradient = case.dense(values.detach())[tuple(case.coordinates)]
    torch.testing.assert_close(outcomes[0][-1], gradient, rtol=1e-4, atol=1e-3)


def merged(values):
    """Their sum by each route."""
    x = sparse.sparse_coo_tensor(torch.zeros(2, len(values), dtype=torch.int32), values)
    results = x.coalesce(), x.to_sparse_csr(), x.T, sparse.cast_storage(x, "row_sparse")
    return [x.to_dense().item(), *[result.values().item() for result in results]]


@pytest.mark.parametrize(
    ("values", "total"),
    [
        (torch.ones(4096, dtype=torch.float16), 4096),
        (torch.ones(4096, dtype=torch.bfloat16), 4096),
        (torch.tensor([1e8, 1.0, -1e8, 1.0]), 1),
        (torch.ones(256, dtype=torch.bool), True),
        (torch.tensor([100, 100], dtype=torch.int8), -56),
        (torch.tensor([2**63 - 1, 1]), -(2**63)),
        (torch.tensor([2**16 - 1, 3], dtype=torch.uint16), 2),
        (torch.tensor([2**32 - 1, 3], dtype=torch.uint32), 2),
        (torch.tensor([2**63, 3], dtype=torch.uint64), 2**63 + 3),
        (torch.tensor([1.0, -1.0]), 0),
    ],
)
def test_how_duplicates_add(values, total):
    assert merged(values) == [total] * 5


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_only_zeros_are_left_out_of_a_dense_tensor(dtype):
    tiny = torch.finfo(dtype).smallest_normal / 2
    dense = torch.tensor([[0.0, -0.0, torch.nan], [-torch.inf, tiny, 0.0]], dtype=dtype)
    x = sparse.to_sparse_csr(dense)
    assert x.cols().tolist() == [2, 0, 1]
    assert_equal(x.to_dense(), dense)


@pytest.mark.parametrize("target", [f for f in SPARSE_FORMATS if f.rank == 3], ids=str)
def test_dense_tensors_of_any_strides(target):
    case = random_case(3, Format("dense", 3, 0), shape=(4, 6, 5))
    dense = case.values
    views = dense.permute(2, 0, 1), dense[1:, ::2, 1:], dense[:, :1].expand(4, 3, 5)
    for view in (*views, torch._neg_view(dense)):
        expected = case._replace(shape=view.shape, values=view.clone()).converted(target)
        assert_holds(convert(view, target), expected)


def test_cast_storage_drops_zeros_and_rows_of_zeros():
    dense = [[0.0, 1, 0], [0, 0, 0], [2, 0, 3]]
    rows, compressed = sparse.cast_storage(dense, "row_sparse"), sparse.cast_storage(dense, "csr")
    assert (rows.indices().tolist(), rows.values().tolist()) == ([0, 2], [dense[0], dense[2]])
    assert (compressed.crows().tolist(), compressed.cols().tolist()) == ([0, 1, 1, 3], [1, 0, 2])
    assert sparse.cast_storage(rows, "default").tolist() == dense
    assert_equal(arrays_of(sparse.cast_storage(rows, "csr")), arrays_of(compressed))
