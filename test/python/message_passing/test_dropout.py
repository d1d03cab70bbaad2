"""A random value is a function of the seed, the op, the edge's own id and the element."""

import pytest
import torch
import torch.nn.functional as F

import edgewise as ew
import edgewise.function as fn

NODES, EDGES, WIDTH = 200, 2000, 8


@pytest.fixture
def graph():
    graph = ew.rand_graph(NODES, EDGES)
    graph.edata["x"] = torch.ones(EDGES, WIDTH, requires_grad=True)
    return graph


def drop(edges):
    return {"m": F.dropout(edges.data["x"], 0.25)}


def dropped(graph, seed=None):
    if seed is not None:
        torch.manual_seed(seed)
    graph.apply_edges(drop)
    return graph.edata.pop("m")


def test_rate_scale_and_seed(graph):
    first, second, again = dropped(graph, 1), dropped(graph), dropped(graph, 1)
    assert first.unique().tolist() == pytest.approx([0, 4 / 3])
    assert (first == 0).float().mean().item() == pytest.approx(0.25, abs=0.015)
    assert (first != second).float().mean().item() == pytest.approx(0.375, abs=0.015)
    assert torch.equal(first, again)


def test_each_op_has_its_own_mask(graph):
    graph.apply_edges([drop, lambda edges: {"a": drop(edges)["m"], "b": drop(edges)["m"]}])
    masks = torch.stack([graph.edata[name].flatten() for name in "mab"])
    assert (masks.corrcoef() - torch.eye(3)).abs().max() < 0.04


def test_backward_recomputes_the_same_mask(graph):
    def in_the_mailbox(nodes):
        return {"o": F.dropout(nodes.mailbox["m"], 0.25).sum(1)}

    mask = dropped(graph, 1)
    for functions in [(drop, fn.sum("m", "o")), (fn.copy_e("x", "m"), in_the_mailbox)]:
        saved = []
        torch.manual_seed(1)
        with torch.autograd.graph.saved_tensors_hooks(lambda x: saved.append(x) or x, lambda x: x):  # noqa: B023
            graph.update_all(*functions)
        (gradient,) = torch.autograd.grad(graph.ndata["o"].sum(), graph.edata["x"])
        assert torch.equal(gradient, mask)
        expected = torch.zeros(NODES, WIDTH).index_add(0, graph.edges()[1], mask)
        torch.testing.assert_close(graph.ndata["o"], expected)
        assert all(x.numel() < EDGES or x is graph.edata["x"] for x in saved)


def test_the_mask_follows_the_original_edge_id(graph):
    mask, ids = dropped(graph, 1), torch.tensor([1900, 7, 512])
    torch.manual_seed(1)
    graph.apply_edges(drop, ids)
    assert torch.equal(graph.edata["m"][ids], mask[ids])
    torch.manual_seed(1)
    graph.send_and_recv(ids, drop, fn.sum("m", "o"))
    torch.testing.assert_close(graph.ndata["o"].sum(0), mask[ids].sum(0))


def test_a_module_follows_its_mode_and_rate(graph):
    dropout = torch.nn.Dropout(0.5)
    for training, p, kept in [(True, 0.5, 0.5), (False, 0.5, 1), (True, 0.9, 0.1), (True, 1.0, 0)]:
        dropout.train(training).p = p
        graph.apply_edges(lambda edges: {"m": dropout(edges.data["x"])})
        assert (graph.edata["m"] != 0).float().mean().item() == pytest.approx(kept, abs=0.015)


def test_other_random_values(graph):
    def reduce(nodes):
        total = nodes.mailbox["m"].sum(1)
        return {"uniform": torch.rand_like(total), "normal": torch.randn_like(total)}

    graph.update_all(fn.copy_e("x", "m"), reduce)
    assert torch.std_mean(graph.ndata["uniform"]) == pytest.approx((12**-0.5, 0.5), abs=0.03)
    assert torch.std_mean(graph.ndata["normal"]) == pytest.approx((1, 0), abs=0.08)

    ones = torch.ones(WIDTH)
    graph.apply_edges(lambda edges: {"m": edges.data["x"] * F.dropout(ones, 0.5)})
    assert len(graph.edata["m"].unique(dim=0)) == 1
