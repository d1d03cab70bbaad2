"""Each compiled op against PyTorch, in values and gradients."""

import math

import pytest
import torch

import edgewise.function as fn
from message_passing import op_tables as tables
from message_passing.oracle import NUM_EDGES, NUM_NODES, check_edges, check_update, leaf, make_graph


def groups(table, size):
    """Several ops share a program, to save compiles. Each has its own fields and result."""
    names = list(table)
    parts = [names[start : start + size] for start in range(0, len(names), size)]
    return pytest.mark.parametrize(
        "ops", [pytest.param({name: table[name] for name in p}, id="-".join(p)) for p in parts]
    )


def fields(ops, prefix, make):
    return {prefix + name: make() for name in ops}


def tied(*shape):
    values = torch.randint(-1, 2, shape).double()
    values[3] = 0
    return values.requires_grad_()


def check_on_edges(ops, *inputs):
    def message(edges):
        return {name: op(edges.src["x" + name], edges.data["y" + name]) for name, op in ops.items()}

    for make in inputs:
        ndata = fields(ops, "x", lambda make=make: make(NUM_NODES, 6))
        edata = fields(ops, "y", lambda make=make: make(NUM_EDGES, 6))
        check_edges(ndata, edata, message, tables.PARAMETERS)


def check_on_mailboxes(ops, *inputs):
    def message(edges):
        sent = {"m" + name: edges.src["x" + name] for name in ops}
        return sent | {"n" + name: edges.data["y" + name] for name in ops}

    def reduce(nodes):
        return {
            name: op(nodes.mailbox["m" + name], nodes.mailbox["n" + name], nodes.data["x" + name])
            for name, op in ops.items()
        }

    for make in inputs:
        ndata = fields(ops, "x", lambda make=make: make(NUM_NODES, 4))
        edata = fields(ops, "y", lambda make=make: make(NUM_EDGES, 4))
        check_update(ndata, edata, message, reduce, None, tables.PARAMETERS)


@groups(tables.ACTIVATIONS, 17)
def test_activations(ops):
    def message(edges):
        return {name: op(edges.data["x" + name]) for name, op in ops.items()}

    def check(values):
        # PyTorch's own slope of hardsigmoid is 1/6 in f32.
        values = torch.tensor(values, dtype=torch.float64).expand(NUM_EDGES, -1)
        check_edges(
            {}, fields(ops, "x", lambda: values.clone().requires_grad_()), message, (), 1e-7
        )

    check([0, 1, -1, 3, -3, 6, 0.5, 2.5, -0.3, 4.7])
    check([30, -30, 700, -700, 1e-30, -1e-30, 19.9, 20.1, 0.1, -5])
    with torch.no_grad():
        check([math.inf, -math.inf, math.nan, 1e4, -1e4, 0, 1, 2, 3, 4])


@groups(tables.WITH_TIES, 12)
def test_ops_with_ties(ops):
    check_on_edges(ops, leaf, tied)


@groups(tables.FEATURES, 11)
def test_ops_on_features(ops):
    check_on_edges(ops, leaf)


@groups(tables.MAILBOX_WITH_TIES, 5)
def test_ops_on_mailboxes_with_ties(ops):
    check_on_mailboxes(ops, leaf, tied)


@groups(tables.MAILBOX, 6)
def test_ops_on_mailboxes(ops):
    check_on_mailboxes(ops, leaf)


@groups(tables.INTEGERS, 15)
def test_integers_booleans_and_promotion(ops):
    def message(edges):
        i, j, x = edges.src["i"], edges.data["j"], edges.dst["x"]
        return {name: op(i, j, x) for name, op in ops.items()}

    ndata = {
        "i": torch.randint(-4, 5, (NUM_NODES, 3)),
        "x": leaf(NUM_NODES, 3, dtype=torch.float32),
    }
    check_edges(ndata, {"j": torch.randint(-2, 2, (NUM_EDGES, 3)) * 2 + 1}, message, tolerance=1e-5)


def test_reductions_of_infinities_and_nan():
    def message(edges):
        x = edges.src["x"]
        return {"m": x, "best": x.max(1)[0], "at": x.argmin(1), "soft": x.softmax(1)}

    def reduce(nodes):
        m = nodes.mailbox["m"]
        return {
            "max": m.max(1)[0],
            "argmax": m.argmax(1),
            "amin": m.amin(1),
            "first": m[:, 0],
            "softmax": m.softmax(1)[:, -1],
            "logsumexp": m.logsumexp(1),
            **{name: nodes.mailbox[name][:, 0] for name in ("best", "at", "soft")},
        }

    choices = torch.tensor([-math.inf, -math.inf, math.inf, math.nan, 0, 1, -2, 3])
    for _ in range(20):
        ndata = {"x": choices[torch.randint(8, (NUM_NODES, 3))]}
        check_update(ndata, {}, message, reduce, tolerance=1e-5)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision(dtype):
    linear = torch.nn.Linear(4, 3, dtype=dtype)

    def message(edges):
        x = edges.src["x"]
        return {"m": linear(x * 0.1).tanh() * edges.data["w"], "wide": x * edges.dst["y"]}

    def reduce(nodes):
        return {"h": nodes.mailbox["m"].mean(1), "wide": nodes.mailbox["wide"].sum(1)}

    ndata = {"x": leaf(NUM_NODES, 4, dtype=dtype), "y": leaf(NUM_NODES, 4, dtype=torch.float32)}
    edata = {"w": leaf(NUM_EDGES, 1, dtype=dtype)}
    tolerance = 4 * torch.finfo(dtype).eps
    check_update(ndata, edata, message, reduce, None, linear.named_parameters(), tolerance)


def test_half_precision_messages_are_not_rounded_before_they_are_reduced():
    def message(edges):
        return {"m": edges.src["x"] * edges.data["w"]}

    half = {"dtype": torch.bfloat16}
    graph = make_graph({"x": leaf(NUM_NODES, 8, **half)}, {"w": leaf(NUM_EDGES, 1, **half)})
    graph.update_all(message, fn.sum("m", "mixed"))
    graph.update_all(fn.u_mul_e("x", "w", "m"), fn.sum("m", "builtin"))
    torch.testing.assert_close(graph.ndata["mixed"], graph.ndata["builtin"], rtol=0, atol=0)
