"""Sparse tensors as a module's attributes and buffers, and in ``torch.autograd.grad``."""

import copy
import io
import pickle

import pytest
import scipy.sparse
import torch
from torch import nn

from edgewise import sparse

IDS = [[1, 0], [0, 1]]
MATRIX = torch.tensor([[0.0, 2.0], [3.0, 0.0]])
LAYOUTS = [
    sparse.to_sparse_coo,
    sparse.to_sparse_csr,
    sparse.to_sparse_csc,
    lambda x: sparse.cast_storage(x, "row_sparse"),
]


class Learned(nn.Module):
    def __init__(self):
        super().__init__()
        self.p = nn.Parameter(torch.tensor([3.0, 2.0]))
        self.a = sparse.sparse_coo_tensor(IDS, self.p)


def holding(x):
    module = nn.Module()
    module.register_buffer("a", x)
    return module


def saved_and_loaded(value, **options):
    file = io.BytesIO()
    torch.save(value, file)
    return torch.load(io.BytesIO(file.getvalue()), **options)


@pytest.mark.parametrize(
    "duplicate",
    [
        copy.deepcopy,
        torch.no_grad()(copy.deepcopy),
        lambda module: pickle.loads(pickle.dumps(module)),
        lambda module: saved_and_loaded(module, weights_only=False),
    ],
)
def test_a_modules_copy_trains_its_own_parameter(duplicate):
    original = Learned()
    module = duplicate(duplicate(original))
    for _ in range(2):
        module.zero_grad()
        module.a.to_dense().backward(MATRIX)
        torch.optim.SGD(module.parameters(), lr=1).step()
    assert torch.equal(module.a.to_dense(), -MATRIX)
    assert original.p.grad is None and torch.equal(original.a.to_dense(), MATRIX)


def test_the_result_of_an_operation_has_no_deep_copy():
    module, cast = Learned(), Learned().double()
    for x in module.a * 2, module.a.with_values(module.p * 2), module.a.double(), cast.a:
        with pytest.raises(RuntimeError, match="graph leaf"):
            copy.deepcopy(x)


def test_with_values_follows_a_parameter_that_was_cast():
    module = Learned()
    module.register_buffer("pattern", module.a.detach())
    module = copy.deepcopy(module).double()
    module.pattern.with_values(module.p).to_dense().backward(MATRIX.double())
    assert (module.p.grad.dtype, module.p.grad.tolist()) == (torch.float64, [3, 2])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_buffer_is_cast_with_its_module(layout):
    module = holding(layout(MATRIX)).to("cpu").share_memory()
    assert module.a.values().is_shared()
    for name in "double", "half", "bfloat16", "float":
        torch.testing.assert_close(getattr(module, name)().a.to_dense(), getattr(MATRIX, name)())
    assert holding(layout(MATRIX.long())).to(torch.float64).a.dtype == torch.int64
    assert (module.a.is_sparse, module.a.is_cpu, module.a.is_cuda) == (True, True, False)
    assert torch.equal(module.a.t().to_dense(), MATRIX.t())


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("saved", [MATRIX * 2, torch.tensor([[0.0, 0.0], [0.0, 5.0]])])
def test_a_buffer_is_loaded_with_any_pattern(layout, saved):
    for form in *LAYOUTS, torch.clone:
        module, state = holding(layout(MATRIX)), holding(form(saved.double())).state_dict()
        module.load_state_dict(saved_and_loaded(state))
        torch.testing.assert_close(module.a.to_dense(), saved)
        assert module.a.layout == layout(MATRIX).layout
    module.load_state_dict({"a": (given := layout(MATRIX))}, assign=True)
    assert module.a is given
    with pytest.raises(RuntimeError, match="size mismatch for a"):
        module.load_state_dict({"a": layout(torch.eye(3))})


def test_loading_keeps_a_buffer_on_its_parameter():
    p = nn.Parameter(torch.zeros(2))
    module = holding(sparse.sparse_coo_tensor(IDS, p))
    module.load_state_dict({"a": sparse.sparse_coo_tensor(IDS, [3.0, 2.0])})
    module.a.to_dense().backward(MATRIX)
    assert p.tolist() == p.grad.tolist() == [3, 2]
    with pytest.raises(RuntimeError, match="only a tensor of the same pattern"):
        module.load_state_dict({"a": sparse.to_sparse_coo(torch.eye(2))})


@pytest.mark.parametrize("layout", LAYOUTS)
def test_autograd_grad_gives_sparse_gradients(layout):
    x, unused = (layout(MATRIX).requires_grad_() for _ in range(2))
    factor = torch.tensor(5.0, requires_grad=True)
    loss = (x.to_dense() ** 2).sum() * factor
    by_x, by_factor, by_unused = torch.autograd.grad(
        loss, [x, factor, unused], create_graph=True, allow_unused=True
    )
    assert (by_x.layout, by_factor.item(), by_unused, x.grad) == (x.layout, 13, None, None)
    assert torch.equal(by_x.to_dense(), 10 * MATRIX)
    (second,) = torch.autograd.grad(by_x, x, sparse.to_sparse_coo(MATRIX.T))
    assert torch.equal(second.to_dense(), 10 * MATRIX.T)


def test_messages_name_the_way_that_works():
    with pytest.raises(TypeError, match=r"sparse.matmul\(scipy_matrix, x\)"):
        scipy.sparse.csr_array(MATRIX.numpy()) @ sparse.to_sparse_csr(MATRIX)
    with pytest.raises(
        ValueError, match=r"crows must be a vector, got shape \(2, 2\).*concatenated"
    ):
        sparse.sparse_csr_tensor([[0, 1], [0, 1]], [[0], [0]], [[1.0], [2.0]])


@pytest.mark.parametrize("index", ["", ":0"])
def test_gpu_means_cuda(index):
    if torch.cuda.is_available():
        assert sparse.sparse_coo_tensor(IDS, [3.0, 2.0], device=f"gpu{index}").is_cuda
    else:
        with pytest.raises(ValueError, match=f"cannot use device 'cuda{index}'"):
            sparse.sparse_coo_tensor(IDS, [3.0, 2.0], device=f"gpu{index}")
