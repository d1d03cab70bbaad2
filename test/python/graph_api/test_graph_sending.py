"""The graph's message passing methods choose the right edges, and write the right rows."""

import random

import pytest
import torch
from graph_model import Model, some

import edgewise as ew
import edgewise.function as fn


def received(model, edge_ids, written):
    sums = dict.fromkeys(written, 0.0)
    for u, v, w in (model.edges[i] for i in edge_ids):
        sums[v] += model.nodes[u] + w
    return [sums.get(node, old) for node, old in enumerate(model.nodes)]


@pytest.mark.parametrize("seed", range(25))
def test_each_method_sends_along_its_edges(seed):
    rng = random.Random(seed)
    model = Model.draw(rng)
    pairs, everything = model.pairs, range(len(model.edges))
    nodes, ids = some(rng, len(model.nodes)), some(rng, len(pairs))
    by_pair = ([pairs[i][0] for i in ids], [pairs[i][1] for i in ids])
    for method, arguments, edge_ids, written in [
        ("update_all", [], everything, range(len(model.nodes))),
        ("pull", [ew.ALL], everything, range(len(model.nodes))),
        ("pull", [nodes], [i for i in everything if pairs[i][1] in nodes], nodes),
        ("push", [nodes], [i for i in everything if pairs[i][0] in nodes], None),
        ("send_and_recv", [ids], ids, None),
        ("send_and_recv", [by_pair], [pairs.index(pairs[i]) for i in ids], None),
    ]:
        g = model.build()
        old = g.ndata["x"]
        getattr(g, method)(*arguments, fn.u_add_e("x", "w", "m"), fn.sum("m", "x"))
        written = [pairs[i][1] for i in edge_ids] if written is None else written
        assert g.ndata["x"].tolist() == received(model, edge_ids, written), method
        assert (old.tolist(), list(g.ndata), list(g.edata)) == (model.nodes, ["x"], ["w"])


@pytest.mark.parametrize("seed", range(10))
def test_apply_writes_only_its_rows(seed):
    rng = random.Random(seed)
    model = Model.draw(rng)
    g, nodes, ids = model.build(), some(rng, len(model.nodes)), some(rng, len(model.edges))
    g.apply_edges(fn.u_sub_e("x", "w", "w"), ids)
    g.apply_nodes(lambda batch: {"x": -batch.data["x"], "id": batch.nodes()}, nodes)
    assert g.edata["w"].tolist() == [
        model.nodes[u] - w if i in ids else w for i, (u, _, w) in enumerate(model.edges)
    ]
    assert g.ndata["x"].tolist() == [-x if n in nodes else x for n, x in enumerate(model.nodes)]
    assert g.ndata["id"].tolist() == [n if n in nodes else 0 for n in range(len(model.nodes))]


def test_filters_give_ids():
    g = ew.graph(([0, 1, 2], [1, 2, 0]), idtype=torch.int32)
    g.ndata["x"] = torch.tensor([[1.0], [-1.0], [2.0]])
    assert g.filter_nodes(lambda nodes: nodes.data["x"] > 0).tolist() == [0, 2]
    assert g.filter_nodes(lambda nodes: nodes.data["x"] > 0, [2, 1]).tolist() == [2]
    falling = g.filter_edges(lambda edges: edges.src["x"] > edges.dst["x"])
    assert (falling.tolist(), falling.dtype, list(g.edata)) == ([0, 2], torch.int32, [])
