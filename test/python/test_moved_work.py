"""Work that moves out of a sum or past a maximum keeps its values and its gradients."""

import math

import pytest
import torch
from program_text import assert_close
from torch.nn.functional import leaky_relu, relu

import edgewise as ew

pytestmark = pytest.mark.filterwarnings("error::edgewise.FallbackWarning")

SRC = torch.tensor([0, 1, 2, 3, 1, 1, 0, 3, 2, 2])
DST = torch.tensor([1, 1, 1, 1, 2, 2, 3, 3, 3, 0])
NODES = 5


def attend(logits, values):
    return (logits.softmax(1).unsqueeze(-1) * values).sum(1)


# Each takes mailboxes of the source's and the destination's row. Then the sweeps of its backward.
FUNCTIONS = {
    "attention": (lambda u, v: attend(leaky_relu(u[..., 0] + v[..., 1]), u), 1),
    "gate": (lambda u, v: (torch.sigmoid(u - v) * u).sum(1), 1),
    "quotient": (lambda u, v: (u / (1 + v * v + u * u)).mean(1), 1),
    "dot attention": (lambda u, v: attend((u * v).sum(-1), u), 2),
    "shifted max": (lambda u, v: relu(u + v).max(1)[0], 1),
    "shifted min": (lambda u, v: relu(u - v).min(1)[0], 1),
    "even max": (lambda u, v: relu(v + u).amax(1), 1),
    "reversed order": (lambda u, v: (v - u).max(1)[0], 2),
}


def compiled(function, u, v):
    graph = ew.graph((SRC, DST), num_nodes=NODES)
    graph.srcdata["u"], graph.dstdata["v"] = u, v
    graph.update_all(
        lambda edges: {"u": edges.src["u"], "v": edges.dst["v"]},
        lambda nodes: {"h": function(nodes.mailbox["u"], nodes.mailbox["v"])},
    )
    return graph.dstdata["h"]


def eager(function, u, v):
    mailboxes = [DST.eq(node) for node in DST.unique()]
    received = [function(u[SRC[edges]][None], v[DST[edges]][None]) for edges in mailboxes]
    return torch.cat([*received, torch.zeros_like(received[0])])


@pytest.mark.parametrize("name", FUNCTIONS)
def test_agrees_with_pytorch(name):
    function, sweeps = FUNCTIONS[name]
    # Small integers tie often, also at the ReLU's corner. The last node has no edges.
    generator = torch.Generator().manual_seed(1)
    u, v, cotangent = torch.randint(-2, 3, (3, NODES, 2, 4), generator=generator).float()
    u[-1], v[-1] = math.inf, math.nan
    u.requires_grad_(), v.requires_grad_()
    actual, expected = (run(function, u, v) for run in (compiled, eager))
    assert_close(actual, expected)
    for found, wanted in zip(
        *(torch.autograd.grad(h, (u, v), cotangent) for h in (actual, expected)), strict=True
    ):
        assert_close(found, wanted)
    (step,) = ew.explain(compiled, function, u, v).steps
    assert sum("with 1 sweep" in remark for remark in step.remarks["backward"]) == sweeps


def test_a_nan_passes_a_relu_and_a_maximum():
    u, v = torch.ones(2, NODES, 2)
    u[3, 0] = math.nan
    function = FUNCTIONS["shifted max"][0]
    assert_close(compiled(function, u, v), eager(function, u, v))


@pytest.mark.parametrize("create_graph", [False, True])
def test_ties_of_a_product_survive_its_reordering(create_graph):
    # Backward does not read the difference's sum, so there alone the product could split.
    def function(u, v):
        difference = u - v
        return (difference @ weights).amax(1) + difference.sum(1)

    generator = torch.Generator().manual_seed(2)
    weights = torch.randn(8, 8, generator=generator)
    u, v = (torch.randn(NODES, 8, generator=generator).requires_grad_() for _ in range(2))
    actual, expected = (
        torch.autograd.grad(run(function, u, v).sum(), (u, v), create_graph=create_graph)
        for run in (compiled, eager)
    )
    assert_close(torch.stack(actual), torch.stack(expected))
