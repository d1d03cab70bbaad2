"""SciPy, torch.sparse and pickles, and arrays that are shared with them."""

import copy
import io
import pickle

import numpy as np
import pytest
import scipy.sparse
import torch
from random_sparse import (
    DTYPES,
    INDEX_DTYPES,
    SPARSE_FORMATS,
    Format,
    arrays_of,
    assert_equal,
    assert_holds,
    random_case,
)

from edgewise import sparse

pytestmark = pytest.mark.filterwarnings("ignore:Sparse")

DENSE = np.array([[0, 1, 0, 2], [0, 0, 0, 0], [3, 4, 0, 0]], np.float32)


def scipy_arrays(matrix):
    names = ("row", "col", "data") if matrix.format == "coo" else ("indptr", "indices", "data")
    return [getattr(matrix, name) for name in names]


@pytest.mark.parametrize("kind", ["matrix", "array"])
@pytest.mark.parametrize("layout", ["coo", "csr", "csc"])
def test_scipy_shares_its_memory_both_ways(layout, kind):
    matrix = getattr(scipy.sparse, f"{layout}_{kind}")(DENSE)
    x = sparse.from_scipy(matrix)
    back = x.to_scipy()
    assert x.layout == back.format == layout and isinstance(back, scipy.sparse.sparray)
    assert x.values().data_ptr() == matrix.data.ctypes.data
    assert all(map(np.shares_memory, scipy_arrays(back), scipy_arrays(matrix)))
    assert x.to_dense().tolist() == back.toarray().tolist() == DENSE.tolist()


def test_scipy_shares_int64_indices_too():
    x = sparse.to_sparse_csr(DENSE)
    assert all(map(np.shares_memory, scipy_arrays(x.to_scipy()), [a.numpy() for a in arrays_of(x)]))


@pytest.mark.parametrize("layout", ["coo", "csr", "csc", "bsr", "dia", "dok", "lil"])
def test_every_scipy_format_converts(layout):
    matrix = scipy.sparse.coo_array(DENSE).asformat(layout)
    assert_equal(sparse.to_sparse_csr(matrix).to_dense(), torch.from_numpy(DENSE))
    assert_equal(sparse.cast_storage(matrix, "default"), torch.from_numpy(DENSE))


def test_scipy_vectors_and_spare_room():
    assert sparse.from_scipy(scipy.sparse.csr_array(DENSE[0])).to_dense().tolist() == [0, 1, 0, 2]
    matrix = scipy.sparse.csr_array(DENSE)
    matrix.indices, matrix.data = np.append(matrix.indices, -1), np.append(matrix.data, 9)
    assert sparse.from_scipy(matrix).to_dense().tolist() == DENSE.tolist()


def test_scipy_cannot_reorder_our_entries_by_sorting_its_own():
    matrix = scipy.sparse.csr_array(([1.0, 2.0, 3.0], [1, 0, 1], [0, 3]), (1, 2))
    x = sparse.from_scipy(matrix)
    for other in (matrix, x.to_scipy()):
        other.sum_duplicates()
        assert other.data.tolist() == [2, 4]
    assert [array.tolist() for array in arrays_of(x)] == [[0, 3], [1, 0, 1], [1, 2, 3]]


@pytest.mark.parametrize("format", SPARSE_FORMATS, ids=str)
def test_every_format_goes_out_and_comes_back(format):
    for seed, dtype in enumerate(DTYPES * 2):
        case = random_case(seed, format, dtype, INDEX_DTYPES[seed // len(DTYPES)])
        x, dense = case.build(), case.dense()
        theirs = x.to_torch()
        assert_keeps_invariants(theirs)
        assert_equal(sparse.from_torch(theirs).to_dense(), dense)
        if dense.numel():
            assert_equal(theirs.to_dense(), dense)
            wide = dense.float() if dtype in (torch.float16, torch.bfloat16) else dense
            assert_equal(torch.from_numpy(x.to_scipy().toarray()), wide)
            assert_equal(sparse.from_scipy(x.to_scipy()).to_dense(), wide)


def torch_arrays(tensor):
    if tensor.layout == torch.sparse_coo:
        return tensor._indices(), tensor._values()
    if tensor.layout == torch.sparse_csr:
        return tensor.crow_indices(), tensor.col_indices(), tensor.values()
    return tensor.ccol_indices(), tensor.row_indices(), tensor.values()


def assert_keeps_invariants(tensor):
    arguments = *torch_arrays(tensor), tensor.shape
    if tensor.layout == torch.sparse_coo:
        torch._validate_sparse_coo_tensor_args(*arguments, tensor.is_coalesced())
    else:
        torch._validate_sparse_compressed_tensor_args(*arguments, tensor.layout)


def uncoalesced(dense):
    half = (dense / 2).to_sparse()
    arrays = half.indices().repeat(1, 2), half.values().repeat(2)
    return torch.sparse_coo_tensor(*arrays, dense.shape, check_invariants=True)


def stacked(dense):
    return torch.stack([dense, dense.flip(0)])


SHARED = {
    "coo": torch.Tensor.to_sparse,
    "uncoalesced": uncoalesced,
    "hybrid": lambda dense: dense.to_sparse(1),
    "csr": torch.Tensor.to_sparse_csr,
    "csc": torch.Tensor.to_sparse_csc,
    "batched": lambda dense: stacked(dense).to_sparse_csr(),
}
CONVERTED = {
    "blocks": lambda dense: dense.to_sparse_bsr((1, 2)),
    "hybrid csr": lambda dense: stacked(dense).to_sparse_csr(dense_dim=1),
    "batched csc": lambda dense: stacked(dense).to_sparse_csc(),
    "two batch axes": lambda dense: stacked(stacked(dense)).to_sparse_csr(),
}


@pytest.mark.parametrize("make", SHARED.values(), ids=SHARED)
def test_pytorch_shares_its_memory_both_ways(make):
    theirs = make(torch.from_numpy(DENSE))
    x = sparse.from_torch(theirs)
    back = x.to_torch()
    ours = [array for array in arrays_of(x) if array is not None]
    for arrays in ours, torch_arrays(back):
        assert [a.data_ptr() for a in arrays] == [a.data_ptr() for a in torch_arrays(theirs)]
    assert back.layout == theirs.layout
    assert_equal(x.to_dense(), theirs.to_dense())


@pytest.mark.parametrize("make", CONVERTED.values(), ids=CONVERTED)
def test_pytorchs_other_layouts_become_coo(make):
    theirs = make(torch.from_numpy(DENSE))
    x = sparse.from_torch(theirs)
    assert x.layout == "coo"
    assert_equal(x.to_dense(), theirs.to_dense())


@pytest.mark.parametrize("make", SHARED.values(), ids=SHARED)
def test_gradients_reach_pytorchs_tensors(make):
    theirs = make(torch.from_numpy(DENSE)).requires_grad_()
    weights = torch.arange(1.0, theirs.numel() + 1).view(theirs.shape)
    x = sparse.from_torch(theirs)
    # PyTorch cannot accumulate into the `grad` of a CSC tensor.
    (gradient,) = torch.autograd.grad(x.to_dense(), theirs, weights)
    stored = x.with_values(torch.ones_like(x.values())).to_dense() != 0
    assert_equal(gradient.to_dense(), weights * stored)


@pytest.mark.parametrize("format", [f for f in SPARSE_FORMATS if f.rank in (2, 3)], ids=str)
def test_gradients_come_back_from_pytorch(format):
    for nnz in (0, 9):
        case = random_case(4, format, shape=(3, 4, 2)[: format.rank], nnz=nnz)
        x = case.build().requires_grad_()
        theirs = x.to_torch()
        # PyTorch cannot differentiate `to_dense` of a batched CSR tensor.
        elements = theirs.values() if theirs.layout == torch.sparse_csr else theirs.to_dense()
        (elements**2).sum().backward()
        assert_equal(x.grad.values(), 2 * case.dense()[tuple(case.coordinates)])


@pytest.mark.parametrize("format", [f for f in SPARSE_FORMATS if f.rank in (2, 3)], ids=str)
def test_second_derivatives_cross_pytorch_both_ways(format):
    for nnz in 1, 7:
        case = random_case(4, format, shape=(1, 3, 2)[-format.rank :], nnz=nnz)

        def cubed(values, case=case):
            return sparse.from_torch(case.build(values).to_torch()).to_dense() ** 3

        values = (case.values + 0.125).requires_grad_()
        assert torch.autograd.gradcheck(cubed, values, fast_mode=True)
        assert torch.autograd.gradgradcheck(cubed, values, fast_mode=True)


def test_an_unsorted_tensor_that_requires_grad_is_shared():
    values = torch.tensor([1.0, 2.0], requires_grad=True)
    x = sparse.from_torch(torch.sparse_coo_tensor([[2, 0]], values, check_invariants=True))
    assert x.values().data_ptr() == values.data_ptr()
    x.values().backward(torch.tensor([3.0, 4.0]))
    assert values.grad.tolist() == x.grad.values().tolist() == [3, 4]


def test_a_batch_is_csr_in_pytorch_only_if_its_matrices_have_equally_many_entries():
    even = sparse.sparse_csr_tensor([0, 1, 0, 1], [1, 0], [2.0, 3.0], requires_grad=True)
    uneven = sparse.sparse_csr_tensor([0, 2, 0, 0], [1, 0], [2.0, 3.0], (2, 1, 2))
    assert (even.to_torch().layout, uneven.to_torch().layout) == (
        torch.sparse_csr,
        torch.sparse_coo,
    )
    (even.to_torch().values() ** 2).sum().backward()
    assert even.grad.values().tolist() == [4, 6]


@pytest.mark.parametrize("layout", ["coo", "csr"])
def test_gradients_come_back_from_pytorchs_products(layout):
    case = random_case(4, Format(layout, 2, 2), shape=(3, 4), nnz=9)
    x, dense = case.build().requires_grad_(), torch.arange(8.0, dtype=torch.float64).view(4, 2)
    for multiply in torch.sparse.mm, torch.mm:
        x.grad = None
        multiply(x.to_torch(), dense).sum().backward()
        assert_equal(x.grad.values(), dense.sum(1)[case.coordinates[1]])


def test_what_is_not_sparse_is_refused():
    for convert in sparse.from_scipy, sparse.from_torch:
        for value in DENSE, torch.ones(2):
            with pytest.raises(TypeError, match="sparse"):
                convert(value)


def test_malformed_tensors_of_other_libraries_are_refused():
    matrix = scipy.sparse.csr_array(DENSE)
    matrix.indices[0] = 99
    theirs = torch.sparse_coo_tensor([[99]], [1.0], (2,), check_invariants=False)
    for attempt in lambda: sparse.from_scipy(matrix), lambda: sparse.from_torch(theirs):
        with pytest.raises(ValueError, match="99"):
            attempt()


USES = [
    lambda x: x.to_dense(),
    lambda x: x.T.T.to_dense(),
    lambda x: x @ torch.eye(4),
    lambda x: (x * torch.ones(3, 1)).to_dense(),
    lambda x: x[[0, 1, 2]].to_dense(),
    lambda x: sparse.cat([x]).to_dense(),
    lambda x: x.to_torch().to_dense(),
    lambda x: torch.from_numpy(x.to_scipy().toarray()),
]


@pytest.mark.parametrize("convert", [sparse.to_sparse_coo, sparse.to_sparse_csr])
def test_a_change_of_the_indices_through_pytorch_is_seen(convert):
    x = convert(DENSE)
    for use in USES:
        assert use(x).tolist() == DENSE.tolist()
    columns = x.cols() if x.layout == "csr" else x.indices()[1]
    columns[1] = 0
    for use in USES:
        assert use(x)[0].tolist() == [2, 1, 0, 0]
    assert not x.is_coalesced()
    columns[1] = 10**9
    for use in USES:
        with pytest.raises(ValueError, match="1000000000"):
            use(x)


@pytest.mark.parametrize("array", ["indptr", "indices"])
@pytest.mark.parametrize("is_warm", [False, True])
def test_a_change_that_pytorch_cannot_see_gives_the_old_result_or_an_error(array, is_warm):
    matrix = scipy.sparse.csr_array(DENSE)
    x = sparse.from_scipy(matrix)
    for use in USES * is_warm:
        use(x)
    getattr(matrix, array)[1] = 10**9
    for use in USES:
        try:
            assert use(x).tolist() == DENSE.tolist() and is_warm
        except ValueError as error:
            assert "1000000000" in str(error)


def saved_and_loaded(x):
    file = io.BytesIO()
    torch.save(x, file)
    return torch.load(io.BytesIO(file.getvalue()), weights_only=True)


@pytest.mark.parametrize("format", [f for f in SPARSE_FORMATS if f.rank in (2, 3)], ids=str)
def test_copies_and_pickles(format):
    case = random_case(0, format, index_dtype=torch.int32, shape=(3, 4, 2)[: format.rank], nnz=9)
    x = case.build(case.values.clone().requires_grad_())
    assert_equal(x[[0]].to_dense(), case.dense()[:1])
    for other in pickle.loads(pickle.dumps(x)), copy.deepcopy(x), saved_and_loaded(x), x.clone():
        assert_holds(other, case)
        assert other.requires_grad
        for own, given in zip(arrays_of(other)[1:], arrays_of(x)[1:], strict=True):
            assert own.data_ptr() != given.data_ptr()


def test_a_pickle_is_checked():
    x = sparse.to_sparse_csr(DENSE)
    with pytest.raises(ValueError, match="format 2.*reads format 1"):
        x.__setstate__({**x.__getstate__(), "version": 2})
    x.cols()[0] = 99
    with pytest.raises(ValueError, match="99"):
        pickle.loads(pickle.dumps(x))
