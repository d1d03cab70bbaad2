"""Functions that take a matrix by an edge's or a node's type."""

import math
import random
import re

import pytest
import torch
from torch import nn

import edgewise as ew
import edgewise.function as fn
from message_passing.oracle import (
    DST,
    NUM_EDGES,
    NUM_NODES,
    SRC,
    assert_agree,
    check_edges,
    check_update,
    leaf,
    make_graph,
    update,
)

WIDTH, TYPES = 16, 4


def fields():
    ndata = {"h": leaf(NUM_NODES, WIDTH), "kind": torch.randint(TYPES, (NUM_NODES,))}
    return ndata, {"w": leaf(NUM_EDGES, 1), "type": torch.randint(TYPES - 1, (NUM_EDGES,))}


def times(vectors, matrices):
    return torch.bmm(vectors.unsqueeze(1), matrices).squeeze(1) / 4


def total(nodes):
    return {"o": nodes.mailbox["m"].sum(1)}


def widest_stored_edge_value(*call):
    widths = re.findall(r"stored an edge value of width (\d+)", str(ew.explain(*call)))
    return max(map(int, widths), default=0)


# Each takes the edges, their types, and a table of matrices.
SPELLINGS = {
    "bmm": lambda e, t, w: times(e.src["h"], w[t]) * e.data["w"],
    "on the left": lambda e, t, w: (w[t] @ e.src["h"].unsqueeze(-1)).squeeze(-1),
    "einsum": lambda e, t, w: torch.einsum("eoi,ei->eo", w.index_select(0, t), e.dst["h"]),
    "by hand": lambda e, t, w: (e.src["h"].unsqueeze(2) * w[t]).sum(1),
    "embedding": lambda e, t, w: times(
        e.src["h"], nn.functional.embedding(t, w.flatten(1)).view(-1, WIDTH, WIDTH)
    ),
    "changed matrix": lambda e, t, w: times(e.src["h"], w[t].tanh().transpose(1, 2) * 2),
    "scaled input": lambda e, t, w: times(e.src["h"] * e.data["w"], w[t]),
    "scaled matrix": lambda e, t, w: times(e.src["h"], w[t] * e.data["w"].unsqueeze(-1)),
    "difference": lambda e, t, w: times(e.src["h"] - e.dst["h"], w[t]).relu(),
    "twice": lambda e, t, w: times(times(e.src["h"], w[t]).tanh(), w[t]),
    "from the end": lambda e, t, w: times(e.src["h"], w[t - 2]),
    "two types": lambda e, t, w: times(
        e.src["h"], torch.stack([w, -w * w], 1)[e.src["kind"], e.dst["kind"] % 2]
    ),
    "source's type": lambda e, t, w: times(e.src["h"], w[e.src["kind"]]),
    "other end's type": lambda e, t, w: times(e.src["h"], w[e.dst["kind"]]),
    "sum by two ids": lambda e, t, w: times(e.src["h"], w[t] - w[3 - t] + w[e.dst["kind"]]),
    "two ids": lambda e, t, w: times(e.src["h"], w[t]) * times(e.dst["h"], w[3 - t]),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_agrees_with_pytorch_and_stores_no_matrix_for_an_edge(name):
    weights, (ndata, edata), spelling = leaf(TYPES, WIDTH, WIDTH), fields(), SPELLINGS[name]

    def message(edges):
        return {"m": spelling(edges, edges.data["type"], weights)}

    check_update(ndata, edata, message, total, None, {"weights": weights})
    assert widest_stored_edge_value(make_graph(ndata, edata), message, total) <= WIDTH


def test_attention_by_type():
    keys, values, prior = leaf(20, 4, 16, 16), leaf(20, 4, 16, 16), leaf(20, 4)
    ndata = {"h": leaf(NUM_NODES, 4, 16)}
    edata = {"type": torch.randint(20, (NUM_EDGES,), dtype=torch.int32)}

    def message(edges):
        types, h = edges.data["type"], edges.src["h"] / 8
        key = torch.einsum("ehi,ehio->eho", h, keys[types])
        logit = (key * edges.dst["h"]).sum(-1) * prior[types]
        return {"logit": logit, "m": torch.einsum("ehi,ehio->eho", h, values[types])}

    def reduce(nodes):
        weights = nodes.mailbox["logit"].softmax(1).unsqueeze(-1)
        return {"o": (weights * nodes.mailbox["m"]).sum(1)}

    check_update(ndata, edata, message, reduce, None, {"k": keys, "v": values, "prior": prior})
    assert widest_stored_edge_value(make_graph(ndata, edata), message, reduce) <= 64


def test_edge_results_and_node_functions():
    weights, (ndata, edata) = leaf(TYPES, WIDTH, WIDTH), fields()

    def message(edges):
        return {"m": times(edges.src["h"], weights[edges.data["type"]]) * edges.dst["h"]}

    def reduce(nodes):
        return {"o": times(nodes.mailbox["m"].amax(1), weights[nodes.data["kind"]])}

    def apply(nodes):
        return {"p": times(nodes.data["o"] + nodes.data["h"], weights[nodes.data["kind"]]).relu()}

    check_edges(ndata, edata, message, {"weights": weights})
    check_update(ndata, edata, message, reduce, apply, {"weights": weights})


def test_partial_updates():
    weights, (ndata, edata) = leaf(TYPES, WIDTH, WIDTH), fields()

    def message(edges):
        return {"m": SPELLINGS["bmm"](edges, edges.data["type"], weights)}

    graph, edges = make_graph(ndata, edata), [9, 2, 2, 12]
    graph.send_and_recv(edges, message, total)
    expected = update(ndata, edata, message, total, None, edges)
    assert_agree(graph.ndata, expected, {**ndata, **edata, "weights": weights})
    assert widest_stored_edge_value(graph.send_and_recv, edges, message, total) <= WIDTH


def test_what_no_edge_reads_may_be_infinite():
    weights, (ndata, edata) = leaf(TYPES, WIDTH, WIDTH), fields()
    ndata["kind"] %= TYPES - 1
    with torch.no_grad():
        weights[-1], ndata["h"][-1] = math.inf, math.nan

    def message(edges):
        h = times(edges.src["h"], weights[edges.src["kind"]])
        return {"m": times(h, weights[edges.data["type"]])}

    check_update(ndata, edata, message, total, None, {"weights": weights})


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision(dtype):
    weights, h = leaf(TYPES, WIDTH, WIDTH, dtype=dtype), leaf(NUM_NODES, WIDTH, dtype=dtype)
    graph = make_graph({"h": h}, {"type": fields()[1]["type"]})

    def message(edges):
        return {"m": times(edges.src["h"], weights[edges.data["type"]])}

    graph.update_all(message, fn.sum("m", "o"))
    messages = times(h.double()[SRC], weights.double()[graph.edata["type"]])
    expected = messages.new_zeros(NUM_NODES, WIDTH).index_add(0, DST, messages).to(dtype)
    assert_agree(graph.ndata, {"o": expected}, {"h": h, "weights": weights}, 2e-2)
    assert widest_stored_edge_value(graph, message, fn.sum("m", "o")) <= WIDTH


def test_the_number_of_types_and_their_ids_may_change():
    graph, table = make_graph(*fields()), {}

    def message(edges):
        return {"m": times(edges.src["h"], table["weights"][edges.data["type"]])}

    for count in (4, 7, 3, 30):
        table["weights"] = leaf(count, WIDTH, WIDTH)
        graph.edata["type"].random_(count)
        graph.apply_edges(message)
        expected = times(graph.ndata["h"][SRC], table["weights"][graph.edata["type"]])
        assert_agree(graph.edata, {"m": expected}, table)
    graph.edata["type"][5] = 30
    with pytest.raises(IndexError, match="30"):
        graph.apply_edges(message)


REDUCERS = [
    lambda m: m.sum(1),
    lambda m: m.mean(1),
    lambda m: m.amax(1),
    lambda m: m.max(1)[0],
    lambda m: (m.softmax(1) * m).sum(1),
]


@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(4, 40))]
)
def test_random_mixtures_to_the_second_derivative(seed):
    choose = random.Random(seed)
    first, second = choose.sample(list(SPELLINGS.values()), 2)
    combine, reducer = choose.choice([torch.add, torch.mul]), choose.choice(REDUCERS)
    weights, (ndata, edata) = leaf(TYPES, WIDTH, WIDTH), fields()
    inputs = {"h": ndata["h"], "weights": weights}

    def message(edges):
        types = edges.data["type"]
        return {"m": combine(first(edges, types, weights), second(edges, types, weights) / 4)}

    def reduce(nodes):
        return {"o": reducer(nodes.mailbox["m"])}

    def slopes(result):
        found = torch.autograd.grad(result.sin().sum(), list(inputs.values()), create_graph=True)
        return dict(zip(inputs, found, strict=True))

    graph = make_graph(ndata, edata)
    graph.update_all(message, reduce)
    expected = update(ndata, edata, message, reduce)["o"]
    assert_agree(slopes(graph.ndata["o"]), slopes(expected), inputs, 1e-7)
