"""The constructors' rules, as docs/semantics.md gives them."""

import re

import numpy as np
import pytest
import torch
from random_sparse import SPARSE_FORMATS, assert_equal, assert_holds, convert, random_case

from edgewise import sparse
from edgewise.sparse import row_sparse_tensor as row_sparse
from edgewise.sparse import sparse_coo_tensor as coo
from edgewise.sparse import sparse_csc_tensor as csc
from edgewise.sparse import sparse_csr_tensor as csr


@pytest.mark.parametrize(
    ("make", "arrays", "shape"),
    [
        (coo, ([[0, 4], [2, 1]], [1, 2]), (5, 3)),
        (coo, ([[0, 4], [2, 1]], np.ones((2, 7, 6))), (5, 3, 7, 6)),
        (coo, ([[], []], []), (0, 0)),
        (coo, ([], []), (0,)),
        (csr, ([0, 2, 3, 5], [1, 3, 2, 0, 1], [1, 2, 3, 4, 5]), (3, 4)),
        (csr, ([0, 2, 2, 0, 1, 1, 0, 0, 0], [0, 1, 1], [1, 2, 5]), (3, 2, 2)),
        (csr, ([0, 1, 2, 0, 1, 1, 0, 1, 2], [0, 2, 1, 0, 1], [1, 2, 3, 4, 5]), (3, 2, 3)),
        (csr, ([0], [], []), (0, 0)),
        (csc, ([0, 2, 3, 5], [1, 3, 2, 0, 1], [1, 2, 3, 4, 5]), (4, 3)),
        (row_sparse, ([1, 4], np.ones((2, 3))), (5, 3)),
    ],
)
def test_a_missing_shape_is_the_smallest(make, arrays, shape):
    assert make(*arrays).shape == shape


def test_offsets_that_can_be_read_in_two_ways_ask_for_the_shape():
    offsets = [0, 0, 0, 0, 1, 1, 0, 0, 0, 0, 1, 1]
    with pytest.raises(ValueError, match="shape"):
        csr(offsets, [0, 0], [1, 2])
    assert csr(offsets, [0, 0], [1, 2], (4, 2, 1)).to_dense()[:, 0, 0].tolist() == [0, 1, 0, 2]
    assert csr(offsets, [0, 0], [1, 2], (2, 5, 1)).to_dense()[:, 3, 0].tolist() == [1, 2]


@pytest.mark.parametrize("format", SPARSE_FORMATS, ids=str)
def test_constructors_keep_the_entries_and_their_memory(format):
    case = random_case(1, format, index_dtype=torch.int32, shape=(3, 4, 2, 2)[: format.rank], nnz=9)
    x = case.build()
    assert_holds(x, case)
    assert x.values().data_ptr() == case.values.data_ptr()
    assert (x.nnz(), len(x), x.ndim, x.sparse_dim()) == (9, 3, format.rank, format.sparse_dim)
    assert convert(x, format) is x


def test_coalesce_sorts_and_sums_and_so_does_to_dense():
    x = coo([[1, 0, 0], [0, 1, 1]], [1.0, 2.0, 3.0])
    merged = sparse.coalesce(x)
    assert (merged.indices().tolist(), merged.values().tolist()) == ([[0, 1], [1, 0]], [5, 1])
    assert x.to_dense().tolist() == [[0, 5], [1, 0]]
    assert merged.is_coalesced() and not x.is_coalesced() and merged.coalesce() is merged


def test_the_format_that_a_tensor_has_gives_the_same_object():
    x, y = coo([[1, 0]], [[1.0], [2.0]]), csr([0, 2], [1, 0], [1.0, 2.0])
    assert x.to_sparse_coo() is x and x.to_sparse_coo(1) is x and y.to_sparse_csr() is y
    assert x.to("cpu") is x and x.to(torch.float32) is x
    dense = torch.ones(2)
    assert sparse.cast_storage(dense, "default") is dense


FLOAT_INDICES = [[0.0], [0, 1.5], np.zeros(1), torch.zeros(1), torch.zeros(0), np.zeros(0), [True]]


@pytest.mark.parametrize("index", FLOAT_INDICES, ids=repr)
def test_a_float_index_is_a_type_error_before_any_other(index):
    # The values, the shape, the dtype and the device are all wrong too.
    rest = [[1], [2, 3]], (-1,) * 5, "text", "elsewhere"
    for attempt in (
        lambda: coo(index, *rest),
        lambda: coo([index, index], *rest),
        lambda: csr(index, [-1], *rest),
        lambda: csr([5], index, *rest),
        lambda: csc([5], index, *rest),
        lambda: row_sparse(index, *rest),
    ):
        with pytest.raises(TypeError, match="must be integers"):
            attempt()


@pytest.mark.parametrize(
    ("make", "arguments", "named"),
    [
        # A shape too small on any axis.
        (coo, ([[0, 7], [0, 1]], [1, 2], (7, 9)), "7"),
        (coo, ([[0, 1], [0, 7]], [1, 2], (9, 7)), "7"),
        (coo, ([[0]], [[1, 2, 3]], (1, 2)), "3"),
        (coo, ([[0]], [[1, 2, 3]], (1, 4)), "4"),
        (csr, ([0, 1], [7], [1], (1, 7)), "7"),
        (csc, ([0, 1], [7], [1], (7, 1)), "7"),
        (row_sparse, ([7], [[1]], (7, 1)), "7"),
        (row_sparse, ([0], [[1, 2, 3]], (1, 2)), "3"),
        # Counts or ranks that disagree.
        (coo, ([[0, 1]], [1, 2, 3]), "3"),
        (coo, ([np.zeros(2, int), np.zeros(3, int)], [1, 2]), "3"),
        (coo, ([[0, 1], [0]], [1, 2]), "different lengths"),
        (coo, ([0, 1], [1, 2]), "(2,)"),
        (coo, ([[[0]]], [1]), "(1, 1, 1)"),
        (coo, ([[0], [0]], [1], (1, 1, 1)), "[1, 1, 1]"),
        (coo, ([[0], [0]], [1], (1,)), "2"),
        (coo, ([[0]], 1), ""),
        (coo, (np.zeros((0, 2), int), [1, 2]), "0"),
        (coo, (np.zeros((1000, 2), int), [1, 2]), "64"),
        (csr, ([0, 2], [0, 1], [1, 2, 3]), "3"),
        (csr, ([0, 1], [0], [[1, 2]], (1, 1)), "2"),
        (csr, ([[0, 1]], [0], [1], (1, 1)), "2"),
        (csr, ([0, 1], [[0]], [1], (1, 1)), "cols must be a vector, got shape (1, 1)"),
        (row_sparse, ([0, 1], [[1]], (2, 1)), "2"),
        (row_sparse, ([[0]], [[1]], (2, 1)), "[1, 1]"),
        # The rank of a compressed tensor.
        (csr, ([0, 1], [0], [1], (1,)), "1"),
        (csr, ([0, 1], [0], [1], (1, 1, 1, 1)), "4"),
        (csc, ([0, 1], [0], [1], (1, 1, 1)), "3"),
        # The offsets' length, first value and last value.
        (csr, ([0, 1], [0], [1], (2, 10)), "3"),
        (csr, ([0, 1, 1, 1], [0], [1], (2, 10)), "4"),
        (csr, ([0, 1, 0, 0, 0], [0], [1], (2, 1, 1)), "5"),
        (csr, ([], [], []), ""),
        (csr, ([1, 2], [0, 1], [1, 2], (1, 2)), "1"),
        (csr, ([0, 1, 7, 8], [0, 1], [1, 2], (2, 1, 2)), "7"),
        (csr, ([0, 7], [0, 1], [1, 2], (1, 2)), "7"),
        (csr, ([0, 1], [0, 1], [1, 2], (1, 2)), "1"),
        (csr, ([0, 1, 0, 2], [0, 1], [1, 2], (2, 1, 2)), "3"),
        # Offsets that fit no batch length, or that decrease.
        (csr, ([0, 1, 2, 0, 1], [0, 1, 0], [1, 2, 3]), ""),
        (csr, ([0, 7, 1, 2], [0, 1], [1, 2], (3, 2)), "7"),
        (csr, ([0, -7, 2], [0, 1], [1, 2], (2, 2)), "-7"),
        (csr, ([0, 1, 1, 0, 7, 1], [0, 1], [1, 2], (2, 2, 2)), "7"),
        (csr, ([0, 2**63 - 1, 0, 2**63 - 1, 0, 4], [0, 1], [1, 2], (3, 1, 2)), ""),
        # An index that is negative or out of range.
        (csr, ([0, 2], [-1, -1], [1, 2], (1, 2)), "-1"),
        (csr, ([0, 2], [-1, -1], [1, 2]), "-1"),
        (csc, ([0, 1], [-7], [1], (2, 1)), "-7"),
        (coo, ([[0], [-7]], [1]), "-7"),
        (coo, ([[-(2**63)]], [1], (3,)), str(-(2**63))),
        (coo, ([[2**63 - 1]], [1]), str(2**63 - 1)),
        (coo, ([[2**63]], [1]), str(2**63)),
        (coo, ([[2**70]], [1]), "int64"),
        (coo, (np.array([[2**64 - 1]], np.uint64), [1]), str(2**64 - 1)),
        (row_sparse, ([-7], [[1]], (2, 1)), "-7"),
        (coo, ([[], []], [], (-7, 2)), "-7"),
        (coo, ([[0]], [1], (2**63,)), "int64"),
        (coo, ([[0]], [1], (1,), None, "elsewhere"), "elsewhere"),
        (coo, ([[0]], torch.ones(1, device="meta")), "meta"),
    ],
)
def test_malformed_arrays_are_value_errors_that_name_the_value(make, arguments, named):
    with pytest.raises(ValueError, match=re.escape(named) or "."):
        make(*arguments)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: coo([[0]], [1j]), "1j"),
        (lambda: coo([[0]], torch.tensor([1j])), "complex"),
        (lambda: coo([[0]], ["a"]), "'a'"),
        (lambda: coo([[0]], None), "None"),
        (lambda: coo(None, [1]), "integers"),
        (lambda: coo([[0]], [1], (1.0,)), "shape"),
        (lambda: coo([[0]], [1], 3), "shape"),
        (lambda: coo([[0]], [1], dtype="text"), "text"),
        (lambda: coo([[0]], [1], dtype=torch.complex64), "complex64"),
        (lambda: coo([[0]], [1], requires_grad=True), "int64"),
        (lambda: coo([[0]], torch.ones(1).to_sparse()), "strided"),
        (lambda: sparse.SparseTensor(torch.ones(1)), "sparse_coo_tensor"),
        (lambda: sparse.coalesce(torch.ones(1)), "dense"),
        (lambda: sparse.to_sparse_coo(torch.ones(1), 1.0), "float"),
    ],
)
def test_wrong_types(attempt, message):
    with pytest.raises(TypeError, match=message):
        attempt()


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: sparse.to_sparse_csr(torch.ones(2)), "1"),
        (lambda: sparse.to_sparse_csr(torch.ones(1, 1, 1, 1)), "4"),
        (lambda: sparse.to_sparse_csc(torch.ones(1, 1, 1)), "3"),
        (lambda: sparse.to_sparse_coo(torch.ones(2, 2), 0), "got 0"),
        (lambda: sparse.to_sparse_coo(torch.ones(2, 2), 3), "got 3"),
        (lambda: sparse.to_sparse_coo(torch.tensor(1.0)), "0"),
        (lambda: sparse.cast_storage(torch.ones(2), "dense"), "'dense'"),
        (lambda: coo([[0]], [1]).crows(), "to_sparse_csr"),
        (lambda: csr([0], [], []).indices(), "to_sparse_coo"),
        (lambda: coo([[0]], [1]).transpose(0, 1), "no axis 1"),
        (lambda: coo([[0]], [1]).with_values([1, 2]), "2"),
        (lambda: coo([[0]], [1]).with_values(1), "."),
        (lambda: csr([0, 1], [0], [1]).with_values([[1, 2]]), "."),
    ],
)
def test_impossible_requests(attempt, message):
    with pytest.raises(ValueError, match=message):
        attempt()


@pytest.mark.parametrize("index_dtype", [torch.int32, torch.int64])
@pytest.mark.parametrize("length", [10**6, 2**31 - 1])
def test_coalescing_four_huge_axes_does_not_overflow(index_dtype, length):
    generator = torch.Generator().manual_seed(0)
    picks = torch.tensor([0, 1, length // 2, length - 2, length - 1])
    indices = picks[torch.randint(5, (4, 900), generator=generator)].to(index_dtype)
    x = coo(indices, torch.ones(900, dtype=torch.int64), (length,) * 4).coalesce()
    assert_equal((x.indices(), x.values()), indices.unique(dim=1, return_counts=True))
    assert_equal(x.T.indices(), indices.flip(0).unique(dim=1))
    with pytest.raises((MemoryError, ValueError)):
        x.to_dense()


def test_the_longest_axes_cost_nothing():
    last = 2**63 - 2
    x = coo([[1, 0, 1], [last, last, 5]], [1.0, 2.0, 3.0])
    assert x.shape == (2, last + 1)
    assert x.to_sparse_csr().cols().tolist() == [last, 5, last]
    assert x.T.to_sparse_csc().rows().tolist() == [last, 5, last]
    assert x.T[[last]].to_dense().tolist() == [[2, 1]]
    assert sparse.softmax(x.T).values().tolist() == pytest.approx([1, 0.7311, 0.2689], abs=1e-4)


def read_only(array):
    array.flags.writeable = False
    return array


ARRAY_FORMS = {
    "read-only": lambda a: read_only(a.copy()),
    "reversed": lambda a: a[..., ::-1].copy()[..., ::-1],
    "spaced": lambda a: np.repeat(a, 2, -1)[..., ::2],
    "column-major": np.asfortranarray,
    "big-endian": lambda a: a.astype(a.dtype.newbyteorder(">")),
    "packed": lambda a: np.rec.fromarrays([a.astype("u1"), a])["f1"],
    "tensor": lambda a: torch.from_numpy(np.repeat(a, 2, -1))[..., 1::2],
    "rows": list,
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", ARRAY_FORMS.values(), ids=ARRAY_FORMS)
def test_arrays_of_any_strides_and_flags(form):
    indices, values = np.array([[1, 0, 1], [2, 1, 0]], np.int32), np.array([0.1, 0.2, 0.3])
    expected = torch.tensor([[0, 0.2, 0], [0.3, 0, 0.1]], dtype=torch.float64)
    x = coo(form(indices), form(values))
    assert x.indices().dtype == torch.int32
    assert_equal(x.to_dense(), expected)
    y = csr(form(np.array([0, 1, 3])), form(np.array([1, 2, 0])), form(values[[1, 0, 2]]))
    assert_equal(y.to_dense(), expected)
    assert_equal(sparse.to_sparse_csr(form(expected.numpy())).to_dense(), expected)


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "u4", "u8", "q", "Q"])
def test_other_index_dtypes_widen(dtype):
    largest = min(np.iinfo(dtype).max, 2**62)
    x = coo(np.array([[largest]], dtype), [1.0])
    assert (x.shape, x.indices().dtype) == ((largest + 1,), torch.int64)
    y = csr(np.array([0, 1], np.int32), np.array([largest], dtype), [1.0])
    assert (y.cols().tolist(), y.crows().dtype) == ([largest], torch.int64)


@pytest.mark.parametrize(
    ("values", "dtype", "expected"),
    [
        ([0.1], None, torch.tensor([0.1])),
        ([1], None, torch.tensor([1])),
        ([True], None, torch.tensor([True])),
        ([0.1], torch.float64, torch.tensor([0.1], dtype=torch.float64)),
        ([0.1], "float64", torch.tensor([0.1], dtype=torch.float64)),
        ([1], np.float16, torch.tensor([1], dtype=torch.float16)),
        ([1], "bfloat16", torch.tensor([1], dtype=torch.bfloat16)),
        ([2**53 + 1], None, torch.tensor([2**53 + 1])),
    ],
)
def test_the_values_dtype(values, dtype, expected):
    assert_equal(coo([[0]], values, dtype=dtype).values(), expected)


def test_empty_lists_fit_any_shape():
    for x in (
        coo([], [], (2, 3)),
        coo([[]], [], (2, 3)),
        coo([[], []], [], (2, 3)),
        csr([0, 0, 0], [], [], (2, 3)),
        row_sparse([], [], (2, 3)),
    ):
        assert x.nnz() == 0
        assert_equal(x.to_dense(), torch.zeros(2, 3))
