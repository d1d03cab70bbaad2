"""Gathers and reductions in their many spellings, against eager PyTorch."""

import pytest
import torch
from model_checks import EDGES, NODES, WIDTH, assert_fused, check, edges, features, programs
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

import edgewise as ew

pytestmark = pytest.mark.filterwarnings("error::edgewise.FallbackWarning")


def spread(ids, like):
    return ids[:, None].expand(-1, like.shape[1])


GATHERS = {
    "index_select": lambda x, ids: x.index_select(0, ids),
    "indexing": lambda x, ids: x[ids],
    "slices": lambda x, ids: x[ids, :],
    "gather": lambda x, ids: x.gather(0, spread(ids, x)),
    "repeated": lambda x, ids: torch.gather(x, 0, ids.view(-1, 1).repeat(1, x.shape[1])),
    "transposed": lambda x, ids: x.T[:, ids].T,
}
SUMS = {
    "scatter_add": lambda out, ids, m: out.scatter_add(0, spread(ids, m), m),
    "scatter_add_": lambda out, ids, m: out.scatter_add_(0, ids.unsqueeze(-1).expand_as(m), m),
    "scatter_reduce": lambda out, ids, m: out.scatter_reduce(0, spread(ids, m), m, "sum"),
    "index_add": lambda out, ids, m: out.index_add(0, ids, m, alpha=2),
    "index_add_": lambda out, ids, m: out.index_add_(0, ids, m),
    "index_put": lambda out, ids, m: out.index_put_((ids,), m, accumulate=True),
}


@pytest.mark.parametrize(("gather", "add"), list(zip(GATHERS, SUMS, strict=True)))
def test_each_spelling_is_fused(gather, add):
    def layer(x, edge_index):
        src, dst = edge_index
        messages = (GATHERS[gather](x, src) - GATHERS[gather](x, dst)).tanh()
        return SUMS[add](torch.zeros_like(x), dst, messages)

    assert_fused(check(layer, features(), edges()))


@pytest.mark.parametrize("include_self", [False, True])
@pytest.mark.parametrize("reducer", ["sum", "mean", "prod", "amax", "amin"])
def test_reducers_share_ties_as_pytorch_does(reducer, include_self):
    def layer(x, start, edge_index):
        m, index = x[edge_index[0]], spread(edge_index[1], x)
        return start.scatter_reduce(0, index, m, reducer, include_self=include_self)

    x, start = (features(seed=seed).detach().round().requires_grad_() for seed in (1, 2))
    assert_fused(check(layer, x, start, edges()))


@pytest.mark.parametrize("start", [0.0, -torch.inf])
def test_a_maximum_from_a_constant_with_ties_and_infinities(start):
    def layer(x, edge_index):
        out = torch.full_like(x, start)
        return out.index_reduce_(0, edge_index[1], x[edge_index[0]], "amax", include_self=False)

    x = features().detach().round().clamp(max=0)
    x[3, 0] = torch.inf
    check(layer, x.requires_grad_(), edges())


def test_sums_at_both_ends_and_an_edge_result():
    def layer(x, weight, src, dst):
        flow = (x[src] - x[dst]) * weight[:, None]
        into = torch.zeros_like(x).index_add(0, dst, flow).index_add(0, src, -flow)
        return into, flow.square().sum(1)

    assert programs(check(layer, features(), features(EDGES), *edges()))


def test_scores_of_pairs():
    def scores(z, pairs):
        return (z[pairs[0]] * z[pairs[1]]).sum(-1).sigmoid()

    report = check(scores, features(), edges())
    assert len(programs(report)) == 1 and report.saved_bytes >= 3 * EDGES * WIDTH * 8


def test_nodes_on_a_later_axis_and_two_sets_of_nodes():
    def layer(x, y, edge_index):
        messages = x.index_select(1, edge_index[0]) * y.index_select(1, edge_index[1])
        return y.index_add(1, edge_index[1], messages).view(-1)

    assert_fused(check(layer, features(2, NODES + 3, 4), features(2, NODES, 4), edges()))


def test_picking_rows_is_left_to_pytorch():
    def pick(table, weight, ids):
        return F.linear(table[ids], weight).relu()

    assert not check(pick, features(), features(3, WIDTH), torch.tensor([4, 2, 2])).steps


@pytest.mark.parametrize("dynamic", [None, False])
@pytest.mark.parametrize(
    ("nodes", "count"), [(WIDTH, EDGES), (NODES, WIDTH), (NODES, NODES), (2, 1)]
)
def test_sizes_that_happen_to_be_equal(nodes, count, dynamic):
    def layer(x, weight, bias, edge_index):
        messages = (x[edge_index[0]] @ weight + bias * 2).sin()
        return x.index_add(0, edge_index[1], messages).T @ x

    compiled = torch.compile(layer, backend="edgewise", dynamic=dynamic)
    inputs = features(nodes, WIDTH), features(WIDTH, WIDTH), features(WIDTH), edges(nodes, count)
    check(layer, *inputs, compiled=compiled)


def neighbor_sum(x, edge_index):
    return torch.zeros_like(x).index_put((edge_index[1],), x[edge_index[0]], accumulate=True)


def test_ids_from_the_end_and_out_of_range_mean_what_they_do_in_pytorch():
    compiled = ew.compile(neighbor_sum)
    assert "an id is negative" in check(neighbor_sum, features(), -edges(), compiled=compiled)
    for bad in NODES, 2**32 + 1:
        with pytest.raises(IndexError, match="out of bounds"):
            compiled(features(), edges().index_fill(1, torch.tensor(3), bad))
    assert_fused(check(neighbor_sum, features(), edges(), compiled=compiled))


def test_a_graph_without_edges():
    check(neighbor_sum, features(), edges(count=0))


def test_an_op_without_a_rule_splits_the_layer():
    def layer(x, edge_index):
        messages = (x[edge_index[0]] + x[edge_index[1]]).sort(1).values
        return torch.zeros_like(x).index_add(0, edge_index[1], messages * x[edge_index[0]])

    report = check(layer, features(), edges())
    assert len(programs(report)) == 2 and "sort" in [each.op for each in report.in_pytorch]


def test_memory_that_is_written_under_another_name():
    def layer(x, edge_index):
        h = x * 2
        before = neighbor_sum(h, edge_index)
        h[:, :2] *= 3
        after = neighbor_sum(h, edge_index)
        after.view(-1)[::2] += before.view(-1)[::2]
        return before, after, h

    check(layer, features(), edges())


def test_a_value_that_is_overwritten_after_it_was_read():
    def layer(x, edge_index):
        h = x + 1
        sums = neighbor_sum(h, edge_index).exp() + 1
        h.mul_(3)
        return h.sort(0).values, sums.mul_(2).sort(0).values

    assert programs(check(layer, features(), edges()))


def test_inputs_that_the_function_changes():
    def layer(x, edge_index):
        before = neighbor_sum(x, edge_index)
        edge_index[0] = edge_index[0].flip(0)
        x += before
        return before, neighbor_sum(x, edge_index)

    ours, theirs = ([features().detach(), edges()] for _ in range(2))
    torch.testing.assert_close([ew.compile(layer)(*ours), ours], [layer(*theirs), theirs])


class Reversed(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.clone()

    @staticmethod
    def backward(ctx, gradient):
        return -gradient


def test_gradients_stop_or_turn_where_the_user_says():
    def layer(x, edge_index):
        src, dst = edge_index
        with torch.no_grad():
            gate = (x[src] * x[dst]).sum(1, keepdim=True)
        messages = Reversed.apply(x[src] * gate) + x[dst].detach() * x.data[src] * x[src]
        return torch.zeros_like(x).index_add(0, dst, messages), gate

    assert programs(check(layer, features(), edges()))


def test_detaching_in_place():
    def layer(x, edge_index):
        sums = neighbor_sum(x, edge_index) * 2
        before = sums + 1
        sums.detach_()
        return before + sums * x

    check(layer, features(), edges())


def test_a_hook_sees_the_gradient_from_every_reader():
    def inside(x, edge_index):
        sums = neighbor_sum(x, edge_index)
        curved = sums.tanh()
        sums.register_hook(lambda gradient: gradient * 3)
        return curved + sums

    def both(x, edge_index):
        sums = neighbor_sum(x, edge_index)
        return sums, sums.tanh()

    def outside(function):
        def hooked(*inputs):
            sums, curved = function(*inputs)
            sums.register_hook(lambda gradient: gradient * 3)
            return curved

        return hooked

    assert programs(check(inside, features(), edges()))
    assert programs(check(outside(both), features(), edges(), compiled=outside(ew.compile(both))))


def test_a_result_has_the_strides_that_it_has_in_pytorch():
    def layer(x, edge_index):
        by_head = neighbor_sum(x, edge_index).permute(2, 0, 1).relu()
        return by_head.permute(1, 2, 0).view(len(x), -1)

    assert programs(check(layer, features(NODES, 2, 3), edges()))


def test_a_scale_by_a_power_of_the_width():
    def layer(x, edge_index):
        return x.index_add(0, edge_index[1], x[edge_index[0]] * x.size(-1) ** -0.5)

    compiled = ew.compile(layer)
    for width in 3, 5:
        assert_fused(check(layer, features(NODES, width), edges(), compiled=compiled))


def test_second_derivatives():
    compiled = ew.compile(lambda x, edge_index: neighbor_sum(x.sin(), edge_index).square())
    assert torch.autograd.gradgradcheck(compiled, (features(5, 2), edges(5, 9)))


def test_forward_mode_runs_in_pytorch():
    compiled, x, forward_ad = ew.compile(neighbor_sum), features(), torch.autograd.forward_ad
    with forward_ad.dual_level():
        tangent = forward_ad.unpack_dual(compiled(forward_ad.make_dual(x, x), edges())).tangent
    torch.testing.assert_close(tangent, neighbor_sum(x, edges()))


def test_dropout_on_edges_is_one_mask_for_all_its_readers():
    def layer(x, edge_index):
        kept = F.dropout(x[edge_index[0]] * x[edge_index[1]], 0.25)
        return torch.zeros_like(x).index_add(0, edge_index[1], kept), kept.sort(1).values

    x, edge_index = torch.ones(NODES, 8, requires_grad=True), edges(count=4000)
    total, kept = ew.compile(layer)(x, edge_index)
    assert abs((kept == 0).float().mean() - 0.25) < 0.02
    expected = torch.zeros(NODES).index_add(0, edge_index[1], kept.sum(1))
    torch.testing.assert_close(total.sum(1), expected, rtol=1e-4, atol=0)
    total.sum().backward()
    torch.testing.assert_close(x.grad.sum(), 2 * kept.sum(), rtol=1e-4, atol=0)


def test_a_checkpoint_draws_the_same_numbers_again():
    def dropped(x, edge_index):
        messages = F.dropout(F.dropout(x)[edge_index[0]] * x[edge_index[1]])
        return torch.zeros_like(x).index_add(0, edge_index[1], messages)

    x = torch.ones(NODES, WIDTH, requires_grad=True)
    total = ew.compile(lambda *a: checkpoint(dropped, *a, use_reentrant=False))(x, edges()).sum(0)
    total.sum().backward()
    torch.testing.assert_close(x.grad.sum(0), 2 * total)


def test_dropout_on_nodes_has_pytorchs_own_numbers():
    def layer(x, edge_index):
        torch.rand(3)
        h = F.dropout(neighbor_sum(F.dropout(x), edge_index)) + torch.rand(WIDTH)
        return h.new_zeros(3, WIDTH).index_add(0, torch.arange(len(h)) % 3, h.square())

    results = []
    for function in layer, ew.compile(layer):
        torch.manual_seed(3)
        results.append(function(features(), edges()))
    torch.testing.assert_close(*results)


@pytest.mark.parametrize(
    ("layout", "reduce"), [("csr", "sum"), ("csr", "mean"), ("csr", "amax"), ("coo", "sum")]
)
def test_sparse_products(layout, reduce):
    def layer(x, matrix):
        return matrix @ x if reduce == "sum" else torch.sparse.mm(matrix, x, reduce)

    values = features(EDGES).detach()
    matrix = torch.sparse_coo_tensor(edges(), values, (NODES + 2, NODES), check_invariants=True)
    matrix = matrix.to_sparse_csr() if layout == "csr" else matrix
    assert_fused(check(layer, features(), matrix, compiled=ew.compile(layer)))
