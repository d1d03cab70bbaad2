"""Seeded random user functions: against PyTorch, and against finite differences."""

import os
import random

import pytest
import torch
import torch.nn.functional as F

from message_passing.oracle import NUM_EDGES, NUM_NODES, check_update, leaf, make_graph

SEEDS = range(24) if os.environ.get("EDGEWISE_SLOW") == "1" else [1, 2]

# Each keeps the shape (..., 4), and the values at unit scale.
UNARY = [
    "torch.tanh({})",
    "torch.sigmoid({})",
    "F.leaky_relu({}, 0.2)",
    "F.elu({})",
    "F.gelu({})",
    "F.silu({})",
    "F.softplus({})",
    "{}.softmax(-1)",
    "F.normalize({} + bias, dim=-1)",
    "F.layer_norm({} + bias, (4,), eps=0.1)",
    "F.linear({}, weight[:, :4], bias)",
    "{}.roll(1, -1)",
    "{}.unflatten(-1, (2, 2)).transpose(-1, -2).flatten(-2)",
]
BINARY = [
    "({} + {})",
    "({} - 0.5 * {})",
    "({} * {})",
    "({} / (1 + {} ** 2))",
    "torch.maximum({}, {} + bias)",
    "({} * {}.mean(-1, keepdim=True))",
    "(torch.cat(torch.broadcast_tensors({}, {}), -1) @ weight.T)",
]
REDUCERS = [
    "{}.sum(1)",
    "{}.mean(1)",
    "{}.max(1)[0]",
    "{}.logsumexp(1)",
    "{}[:, 0]",
    "{}.var(1, correction=0)",
    "({}.softmax(1) * m).sum(1)",
    "({}.sum(1) / m.shape[1] ** 0.5)",
]


def expression(rng, leaves, depth):
    if depth == 0:
        return rng.choice(leaves)
    form = rng.choice(rng.choice([UNARY, BINARY]))
    return form.format(*(expression(rng, leaves, rng.randrange(depth)) for _ in range(2)))


def source(seed):
    rng = random.Random(seed)
    operands = ["edges.src['x']", "edges.dst['x']", "edges.data['w']"]
    message = rng.choice(BINARY).format(*(expression(rng, operands, 2) for _ in range(2)))
    mailbox = rng.choice(BINARY).format("m", expression(rng, ["m", "x[:, None]"], 2))
    return f"""
def functions(weight, bias):
    def message(edges):
        return {{"m": {message}}}
    def reduce(nodes):
        m, x = nodes.mailbox["m"], nodes.data["x"]
        return {{"o": {rng.choice(REDUCERS).format(mailbox)}}}
    def apply(nodes):
        return {{"o": {rng.choice(BINARY).format("nodes.data['o']", "nodes.data['x']")}}}
    return message, reduce, {rng.choice(["apply", "None"])}
"""


@pytest.mark.parametrize("seed", SEEDS)
def test_first_and_second_derivatives(seed):
    print(source(seed))
    scope = {"torch": torch, "F": F}
    exec(source(seed), scope)

    def layer(x, w, weight, bias):
        graph = make_graph({"x": x}, {"w": w})
        graph.update_all(*scope["functions"](weight, bias))
        return graph.ndata["o"]

    inputs = x, w, weight, bias = leaf(NUM_NODES, 4), leaf(NUM_EDGES, 4), leaf(4, 8), leaf(4)
    parameters = {"weight": weight, "bias": bias}
    check_update({"x": x}, {"w": w}, *scope["functions"](weight, bias), parameters, 1e-8)
    assert torch.autograd.gradcheck(layer, inputs, fast_mode=True)
    assert torch.autograd.gradgradcheck(layer, inputs, fast_mode=True)
