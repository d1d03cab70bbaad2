"""Gradients of constructors and conversions, against dense PyTorch and torch.sparse."""

import pytest
import torch
from random_sparse import (
    FLOATS,
    FORMATS,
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

from edgewise import sparse
from edgewise.sparse import sparse_coo_tensor as coo


def gradient_of(output, values, seed):
    generator = torch.Generator().manual_seed(seed)
    cotangent = torch.randint(-3, 4, output.shape, generator=generator).to(output.dtype)
    return torch.autograd.grad(output, values, cotangent)[0]


def values_of(x):
    return x.values() if sparse.is_sparse(x) else x


def assert_same_gradient(case, operation, target, axes, seed):
    values = case.values.clone().requires_grad_()
    expected, dense = case.converted(target, axes), case.dense(values).permute(axes)
    plain = dense[tuple(expected.coordinates)] if target.sparse_dim else dense
    actual = values_of(operation(case.build(values)))
    assert_equal(gradient_of(actual, values, seed), gradient_of(plain, values, seed))


@pytest.mark.parametrize(("source", "target"), [(a, b) for a, b in PAIRS if a != b], ids=str)
def test_every_conversion(source, target):
    for seed in range(8):
        case = random_case(seed + 50, source, FLOATS[seed % 4], INDEX_DTYPES[seed // 4])
        axes = tuple(range(source.rank))
        assert_same_gradient(case, lambda x: convert(x, target), target, axes, seed)


@pytest.mark.parametrize("format", SPARSE_FORMATS, ids=str)
def test_coalesce_and_transpose(format):
    axes = tuple(range(format.rank))
    for seed in range(8):
        case = random_case(seed, format, FLOATS[seed % 4], INDEX_DTYPES[seed // 4])
        assert_same_gradient(case, sparse.coalesce, format, axes, seed)
        assert_same_gradient(case, lambda x: x.T, format, axes[::-1], seed)


@pytest.mark.parametrize("layout", ["coo", "csr", "csc"])
@pytest.mark.filterwarnings("ignore:Sparse")
def test_gradients_agree_with_torch_sparse(layout):
    target = Format(layout, 2, 2)
    for seed in range(6):
        dense = random_case(seed, Format("dense", 2, 0), shape=(4, 5)).values.requires_grad_()
        theirs = dense.to_sparse(layout=getattr(torch, f"sparse_{layout}")).values()
        ours = convert(dense, target).values()
        assert_equal(gradient_of(ours, dense, seed), gradient_of(theirs, dense, seed))

        case = random_case(seed, target, shape=(4, 5), nnz=12)
        values = case.values.requires_grad_()
        arrays = case.coordinates, values, case.shape
        theirs = torch.sparse_coo_tensor(*arrays, check_invariants=True).coalesce().values()
        ours = case.build().to_sparse_coo().coalesce().values()
        assert_equal(gradient_of(ours, values, seed), gradient_of(theirs, values, seed))


def test_sorting_keeps_the_gradients_of_duplicates_apart():
    x = coo([[1, 0, 1, 0]], [1.0, 2.0, 3.0, 4.0], requires_grad=True)
    x.sort().values().backward(torch.tensor([10.0, 20.0, 30.0, 40.0]))
    assert x.grad.values().tolist() == [30, 10, 40, 20]


@pytest.mark.parametrize("format", [f for f in SPARSE_FORMATS if f.rank in (2, 3)], ids=str)
def test_derivatives_of_higher_order(format):
    case = random_case(2, format, shape=(3, 2, 4)[: format.rank], nnz=7)
    values = (case.values.abs() + 1).requires_grad_()

    def derivatives(dense):
        total, found = (dense**4).sum(), []
        for _ in range(3):
            (gradient,) = torch.autograd.grad(total, values, create_graph=True)
            found.append(gradient)
            total = (gradient * values).sum()
        return found

    ours = case.build(values).T.to_sparse_coo(format.rank).sort().to_dense()
    assert_equal(derivatives(ours), derivatives(case.dense(values)))


@pytest.mark.parametrize(
    ("own", "incoming"), [(a, b) for a, b in PAIRS if a.sparse_dim and a.rank < 4], ids=str
)
def test_backward_drops_what_lies_outside_the_pattern(own, incoming):
    for seed in range(4):
        case = random_case(seed, own, index_dtype=INDEX_DTYPES[seed % 2])
        gradient = random_case(
            seed + 9, incoming, torch.float32, INDEX_DTYPES[seed // 2], case.shape
        )
        x = case.build().requires_grad_()
        x.backward(gradient.build())
        expected = gradient.dense().double()[tuple(case.coordinates)]
        assert_holds(x.grad, case._replace(values=expected))


@pytest.mark.filterwarnings("ignore:Sparse")
def test_a_gradient_may_come_from_any_library():
    gradient = torch.tensor([[0.0, 2.0], [0.0, 3.0]])
    forms = gradient.tolist(), gradient.numpy(), gradient.to_sparse(), gradient.to_sparse_csr()
    for form in (*forms, sparse.to_sparse_csr(gradient).to_scipy()):
        values = torch.tensor([1.0, 2.0], requires_grad=True)
        coo([[0, 1], [0, 1]], values).backward(form)
        assert values.grad.tolist() == [0, 3]
    with pytest.raises(ValueError, match=r"shape \(2, 2\), got \(2,\)"):
        coo([[0, 1], [0, 1]], values).backward(torch.ones(2))


def test_a_dense_tensor_gets_a_gradient_only_at_its_nonzeros():
    dense = torch.tensor([[0.0, 1.0], [2.0, 0.0]], requires_grad=True)
    sparse.to_sparse_csr(dense).backward()
    assert dense.grad.tolist() == [[0, 1], [1, 0]]


def test_tensors_on_the_same_values_have_their_own_gradients():
    values = torch.tensor([1.0, 2.0], requires_grad=True)
    a, b = coo([[0, 1]], values), coo([[1, 1]], values * 2)
    c = a.with_values(values)
    weights = torch.tensor([3.0, 5.0])
    ((a.to_dense() + 10 * b.to_dense() + 100 * c.to_dense()) @ weights).backward()
    assert [x.grad.values().tolist() for x in (a, b, c)] == [[3, 5], [50, 50], [300, 500]]
    assert values.grad.tolist() == [403, 605]


def test_a_tensor_follows_the_parameter_that_it_was_made_from():
    weights = torch.nn.Parameter(torch.tensor([1.0, 2.0]))
    x, optimizer = coo([[0, 0]], weights), torch.optim.SGD([weights], lr=1)
    for expected in ([0, 1], [-1, 0]):
        optimizer.zero_grad()
        x.grad = None
        x.to_dense().sum().backward()
        optimizer.step()
        assert (x.values().tolist(), x.grad.values().tolist()) == (expected, [1, 1])


def test_requires_grad_leaves_the_callers_array_alone():
    values = torch.tensor([1.0, 2.0])
    x = coo([[0, 1]], values, requires_grad=True)
    assert x.requires_grad and x.values().is_leaf and x.grad is None and not values.requires_grad
    detached = x.detach()
    assert not detached.requires_grad and detached.values().data_ptr() == values.data_ptr()
    detached.requires_grad = True
    assert detached.requires_grad and not x.requires_grad_(False).requires_grad
    with torch.no_grad():
        assert not coo([[0, 1]], detached.values()).requires_grad
        assert not detached.to_dense().requires_grad


def test_gradients_accumulate_and_can_be_retained_and_set():
    x = coo([[1, 0, 1], [0, 1, 0]], [1.0, 2.0, 3.0], requires_grad=True)
    compressed = x.to(torch.float64).to_sparse_csr()
    compressed.retain_grad()
    for _ in range(2):
        (compressed.to_dense() * torch.tensor([[1, 2], [3, 4]])).sum().backward(retain_graph=True)
    assert_equal(arrays_of(compressed.grad)[:2], arrays_of(compressed)[:2])
    assert (compressed.grad.values().tolist(), x.grad.values().tolist()) == ([4, 6], [6, 4, 6])
    x.grad = x.grad * 0.5
    assert x.grad.values().tolist() == [3, 2, 3]
    x.grad = torch.tensor([[1, 2], [3, 4]])
    assert x.grad.values().tolist() == [3, 2, 3] and x.grad.dtype == torch.float32


@pytest.mark.parametrize("format", [f for f in FORMATS if f.rank == 2 and f.sparse_dim], ids=str)
def test_what_inference_mode_made_can_be_trained_later(format):
    case = random_case(0, format, shape=(3, 4), nnz=6)
    x, scale = case.build(), torch.ones(3, 1, dtype=torch.float64, requires_grad=True)
    with torch.inference_mode():
        assert_equal((case.build().T.T[[2, 0]]).to_dense(), case.dense()[[2, 0]])
        _ = x * scale
    (x * scale).to_dense().sum().backward()
    assert_equal(scale.grad, case.dense().sum(1, keepdim=True))
