"""The built-in updaters against PyTorch's optimisers, with one of those for each row."""

import pytest
import torch

import edgewise as ew
from edgewise.kv import SGD, Adagrad, Adam
from edgewise.sparse import row_sparse_tensor

PAIRS = [
    (SGD(0.1), lambda p: torch.optim.SGD(p, 0.1)),
    (SGD(0.1, 0.9, weight_decay=0.01), lambda p: torch.optim.SGD(p, 0.1, 0.9, weight_decay=0.01)),
    (Adagrad(0.1, eps=0), lambda p: torch.optim.Adagrad(p, 0.1, eps=0)),
    (Adagrad(0.1, eps=0.5), lambda p: torch.optim.Adagrad(p, 0.1, 0, 0, 0.5, eps=0)),
    (Adam(), torch.optim.Adam),
    (
        Adam(0.1, (0.5, 0.8), 0.01, weight_decay=0.1),
        lambda p: torch.optim.Adam(p, 0.1, (0.5, 0.8), 0.01, weight_decay=0.1),
    ),
]


def trained(updater, value, gradients):
    store = ew.kv.create()
    store.init(0, value)
    store.set_updater(updater)
    for gradient in gradients:
        store.push(0, gradient)
    return store


@pytest.mark.parametrize(("updater", "make_peer"), PAIRS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("shape", [(), (50,), (20, 43), (3, 5, 7), (300, 130)])
def test_dense_pushes_match_pytorch(updater, make_peer, dtype, shape):
    torch.manual_seed(0)
    value, *gradients = torch.randn(6, *shape, dtype=dtype)
    store = trained(updater, value, [[gradient / 2] * 2 for gradient in gradients])
    peer = make_peer([value := value.clone()])
    for value.grad in gradients:
        peer.step()
    torch.testing.assert_close(store.pull(0), value)


@pytest.mark.parametrize(("updater", "make_peer"), PAIRS)
def test_only_the_pushed_rows_and_their_state_change(updater, make_peer):
    torch.manual_seed(0)
    table = torch.randn(40, 43)
    table[39] = torch.nan
    batches = [(torch.randint(30, (25,)), torch.randn(25, 43)) for _ in range(8)]
    store = trained(updater, table, [row_sparse_tensor(*batch, table.shape) for batch in batches])
    peer = make_peer(rows := [row.clone() for row in table])
    for ids, gradients in batches:
        for number, row in enumerate(rows):
            row.grad = gradients[ids == number].sum(0) if number in ids else None
        peer.step()
    torch.testing.assert_close(store.pull(0), torch.stack(rows), equal_nan=True)
    assert torch.equal(store.pull(0)[30:39], table[30:39])


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_half_keeps_its_state_in_float(dtype):
    # The gradient's square is 0 in float16, and the step would then be a thousand times too long.
    store = trained(Adam(1), torch.zeros(41, dtype=dtype), [torch.full((41,), 1e-4, dtype=dtype)])
    assert store.pull(0).tolist() == [-1] * 41


def test_adam_corrects_its_bias_after_many_steps():
    gradients = torch.randn(3000, 1, dtype=torch.float64)
    store = trained(Adam(), value := torch.zeros(1, dtype=torch.float64), gradients)
    peer = torch.optim.Adam([value])
    for value.grad in gradients:
        peer.step()
    torch.testing.assert_close(store.pull(0), value, rtol=1e-10, atol=1e-12)


def test_the_state_outlasts_a_new_rate_but_not_another_rule():
    one = torch.ones(1)
    store = trained(SGD(1, 0.5), torch.zeros(1), [one])
    store.set_updater(SGD(10, 0.5))
    store.push(0, one)
    assert store.pull(0).item() == -16
    store.set_updater(Adam())
    store.set_updater(SGD(10, 0.5))
    store.push(0, one)
    assert store.pull(0).item() == -26


def test_a_zero_gradient_leaves_a_fresh_row():
    for updater in SGD(1, 0.5), Adagrad(), Adam():
        assert trained(updater, torch.ones(9), [torch.zeros(9)]).pull(0).tolist() == [1] * 9


@pytest.mark.parametrize(
    ("error", "message", "make"),
    [
        (ValueError, "lr must be at least 0", lambda: SGD(-1)),
        (ValueError, "lr .* got nan", lambda: Adam(torch.nan)),
        (ValueError, "momentum .* below 1, got 1", lambda: SGD(momentum=1)),
        (ValueError, "betas .* got 1.5", lambda: Adam(betas=(0.9, 1.5))),
        (ValueError, "rescale_grad must be positive", lambda: Adagrad(rescale_grad=0)),
        (TypeError, "betas must be two numbers", lambda: Adam(betas=0.9)),
        (TypeError, "eps must be a number", lambda: Adagrad(eps="1e-8")),
    ],
)
def test_a_bad_setting_is_named(error, message, make):
    with pytest.raises(error, match=message):
        make()
