"""Graphs of several types give on a GPU what they give on the CPU, and lazy fields follow them."""

import copy
from collections.abc import Mapping

import pytest
import torch
from cuda_checks import never_waiting

import edgewise as ew
import edgewise.function as fn
from edgewise.graphs.lazy import is_pending

CALLS = """
g["plays"], g[:, :, :], g.reverse(), g.to_simple(), ew.AddReverse()(g), copy.deepcopy(g)
g.subgraph({"user": [2, 0], "game": [0]}), g.edge_subgraph({"plays": [2]}), g.in_subgraph({})
ew.compact_graphs(g, {"game": [2]}), ew.remove_nodes(g, 1, "user"), ew.unbatch(ew.batch([g, g]))
ew.to_heterogeneous(ew.to_homogeneous(g, ["x"], ["w"]), g.ntypes, g.etypes)
ew.heterograph({("a", "r", "b"): g.edges(etype="plays"), ("b", "s", "a"): ([], [])})
ew.AddSelfLoop(new_etypes=True)(g), ew.metapath_reachable_graph(g, ["follows", "plays"])
g.update_all(COPY, fn.mean("m", "h")), ew.ops.edge_softmax(g, g.edata["w"])
g.multi_update_all({etype: (COPY, fn.mean("m", "h")) for etype in g.etypes}, "max")
"""
COPY = fn.copy_u("x", "m")


def scene():
    torch.manual_seed(0)
    edges = {
        ("user", "follows", "user"): ([0, 1], [1, 2]),
        ("user", "plays", "game"): ([0, 1, 2], [0, 0, 1]),
        ("game", "copies", "game"): ([1], [0]),
    }
    g = ew.heterograph(edges, {"user": 3, "game": 3})
    g.ndata["x"] = {ntype: torch.randn(3, 2) for ntype in g.ntypes}
    g.edata["w"] = {etype: torch.randn(g.num_edges(etype)) for etype in g.etypes}
    return g


def plain(value, where):
    if isinstance(value, ew.DGLGraph):
        edges = [value.edges(etype=relation) for relation in value.canonical_etypes]
        return plain([edges, value.ndata, value.edata], where)
    if isinstance(value, torch.Tensor):
        assert value.device.type == where
        return value.cpu()
    if isinstance(value, Mapping):
        return {name: plain(field, where) for name, field in value.items()}
    return value and [plain(item, where) for item in value]


@pytest.mark.parametrize("call", CALLS.strip().splitlines())
def test_a_call_is_as_on_the_cpu(call):
    def outcome(where):
        g = scene().to(where)
        return plain(
            [eval(call, {"ew": ew, "fn": fn, "copy": copy, "COPY": COPY, "g": g}), g], where
        )

    torch.testing.assert_close(outcome("cuda"), outcome("cpu"))


def test_sending_across_relations_waits_only_the_first_time():
    g = scene().cuda()

    def step():
        g.update_all(COPY, fn.mean("m", "h"))
        g.multi_update_all({etype: (COPY, fn.mean("m", "k")) for etype in g.etypes}, "max")
        return g.ndata["h"], g.ndata["k"], ew.ops.edge_softmax(g, g.edata["w"])

    first = step()
    with never_waiting():
        second = step()
    torch.testing.assert_close(plain(second, "cuda"), plain(first, "cuda"))


def test_an_unread_field_moves_when_it_is_read():
    g = scene()["follows"]
    x = g.ndata["x"].requires_grad_()
    moved = g.subgraph([2, 1, 0]).to("cuda", non_blocking=True)
    inner = moved.subgraph([0, 1], store_ids=False)
    assert is_pending(moved._frames[0], "x") and is_pending(inner._frames[0], "x")
    assert inner.ndata["x"].is_cuda and inner.ndata[ew.NID].is_cuda
    assert inner.ndata["x"].cpu().equal(x[[2, 1]]) and moved.cpu().ndata["x"].is_cpu
    assert torch.autograd.grad(inner.ndata["x"].sum(), x)[0][:, 0].tolist() == [0, 1, 1]
