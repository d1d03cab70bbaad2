"""`edgewise.sparse` on PyTorch's CUDA tensors, against dense PyTorch on the CPU."""

import pickle

import pytest
import torch
import torch.nn.functional as F
from cuda_checks import captured, from_cuda, never_waiting
from random_sparse import (
    DTYPES,
    INDEX_DTYPES,
    PAIRS,
    Format,
    arrays_of,
    assert_equal,
    assert_holds,
    convert,
    random_case,
)

from edgewise import sparse

COO, CSR, BATCHED = Format("coo", 2, 2), Format("csr", 2, 2), Format("csr", 3, 3)


def assert_agree(actual, expected, leaves):
    actual = from_cuda(actual.to_dense())
    torch.testing.assert_close(actual, expected)
    cotangent = torch.randn_like(expected)
    gradients = [torch.autograd.grad(y, leaves, cotangent) for y in (actual, expected)]
    torch.testing.assert_close(*gradients)


def matrix(format=CSR):
    case = random_case(0, format, torch.float32, torch.int32, (2, 5, 4)[-format.rank :], nnz=12)
    case.values.requires_grad_()
    return case


@pytest.mark.parametrize(("source", "target"), [p for p in PAIRS if p[0].rank == 2], ids=str)
def test_conversions_and_their_gradients(source, target):
    seed = PAIRS.index((source, target))
    case = random_case(seed, source, DTYPES[seed % len(DTYPES)], INDEX_DTYPES[seed % 2])
    x = convert(case.build(case.values.cuda()), target)
    assert x.device.type == "cuda"
    assert_holds(x.cpu(), case if source == target else case.converted(target))

    case = random_case(seed, source, shape=(4, 3), nnz=7)
    values = (case.values + 0.125).requires_grad_()
    assert_agree(convert(case.build(values.cuda()), target), case.dense(values), values)


@pytest.mark.parametrize("format", [COO, BATCHED], ids=str)
def test_products_and_softmax(format):
    case = matrix(format)
    right, left = torch.randn(4, 3).requires_grad_(), torch.randn(3, 5).requires_grad_()

    def x():
        return case.build().cuda()

    assert_agree(x() @ right.cuda(), case.dense() @ right, (case.values, right))
    assert_agree(left.cuda() @ x(), left @ case.dense(), (case.values, left))
    assert_agree(x() @ x().transpose(), case.dense() @ case.dense().mT, case.values)
    scores = sparse.masked_matmul(left.T.cuda(), right.T.cuda(), x())
    weights = (left.T @ right.T).exp() * case.stored()
    expected = weights / weights.sum(-1, keepdim=True).clamp(min=1e-9)
    assert_agree(sparse.softmax(scores), expected, (left, right))


def test_rows_and_factors():
    case, factor = matrix(), torch.rand(5, 1)

    def rearrange(x):
        x = x * factor.to(x.device)
        return torch.cat([x[[4, 0, 4]], x[1:3], x[factor[:, 0].to(x.device) > 0.5]])

    assert_agree(rearrange(case.build().cuda()), rearrange(case.dense()), case.values)


def test_moving_printing_and_pickling():
    x = sparse.sparse_coo_tensor([[1, 0]], [2, 3], dtype=torch.uint8, device="cuda")
    assert x.cuda() is x and "device='cuda:0'" in repr(x)
    assert from_cuda(pickle.loads(pickle.dumps(x.sort())).values()).tolist() == [3, 2]
    assert x.to("cpu", torch.float32).to_dense().tolist() == [3, 2]


def test_operands_on_two_devices_are_refused():
    x = matrix().build().cuda()
    for attempt in (
        lambda: x @ torch.ones(4),
        lambda: x * torch.ones(4),
        lambda: x.with_values(torch.ones(12)),
        lambda: x.backward(torch.ones(5, 4)),
        lambda: sparse.cat([x, x.cpu()]),
        lambda: sparse.masked_matmul(torch.ones(5, 1), torch.ones(1, 4), x),
    ):
        with pytest.raises(ValueError, match="cuda:0"):
            attempt()


def test_pytorch_shares_its_memory():
    x = matrix().build().detach().coalesce().cuda()
    back = sparse.from_torch(x.to_torch())
    assert [a.data_ptr() for a in arrays_of(back)] == [a.data_ptr() for a in arrays_of(x)]


def test_a_conversion_uses_pytorchs_memory_and_stream():
    case = random_case(0, COO, shape=(50, 50), nnz=1000)
    x, side = case.build().cuda(), torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    before = torch.cuda.memory_allocated()
    with torch.cuda.stream(side):
        compressed = x.to_sparse_csr()
        assert_holds(compressed.cpu(), case.converted(CSR))
    held = torch.cuda.memory_allocated() - before
    assert 0 <= held - sum(array.nbytes for array in arrays_of(compressed)) < 3 * 512
    del compressed
    assert torch.cuda.memory_allocated() == before


def test_a_warm_product_never_waits_and_can_be_captured():
    case = matrix()
    x, dense = case.build().detach().cuda(), torch.randn(4, 3).cuda()
    factor = torch.full((5, 1), 2.0).cuda()

    def step():
        return F.dropout(x.with_values(x.values()) * factor, 0.0) @ dense

    step()
    with never_waiting():
        step()
    replay, result = captured(step)
    dense.fill_(1)
    replay()
    assert_equal(result.cpu(), 2 * case.dense().detach() @ torch.ones(4, 3))
