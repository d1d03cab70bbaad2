"""Sparse fields and features on a GPU, against dense ones on the CPU."""

import copy
import json
import sys

import pytest
import torch
from cuda_checks import needs_capture, never_waiting, random_graph
from torch.testing import assert_close

import edgewise as ew
from benchmarks.graphs import TINY
from benchmarks.sparse.__main__ import main as benchmark


def graph_with_features():
    g = ew.add_self_loop(random_graph(30, 90))
    x = torch.rand(30, 12) * (torch.rand(30, 12) > 0.7)
    g.ndata.update(dense=x, csr=ew.sparse.to_sparse_csr(x))
    return g


def test_a_sparse_field_follows_its_graph():
    g = ew.add_nodes(graph_with_features().cuda(), 2)
    g.nodes[[3, 31]].data.update(g.nodes[[7, 8]].data)
    g = ew.unbatch(ew.batch([g, g.subgraph([31, 4, 3, 9], store_ids=False)]))[1]
    assert g.ndata["csr"].device == g.device and g.ndata["csr"].layout == "csr"
    fields = g.cpu().ndata
    assert fields["dense"].any() and fields["csr"].to_dense().equal(fields["dense"])


@pytest.mark.parametrize(
    "make",
    [
        pytest.param(lambda: ew.nn.GraphConv(12, 16), id="GraphConv"),
        pytest.param(lambda: ew.nn.GATConv(12, 3, 2), id="GATConv", marks=needs_capture),
    ],
)
def test_a_layer_multiplies_first_and_a_warm_step_never_waits(make):
    g, layer = graph_with_features(), make()
    on_gpu, twin = g.cuda(), copy.deepcopy(layer).cuda()

    def step(layer, g, features):
        result = layer(g, features)
        return [result, *torch.autograd.grad(result.square().sum(), list(layer.parameters()))]

    seen = step(twin, on_gpu, on_gpu.ndata["csr"])
    assert_close([x.cpu() for x in seen], step(layer, g, g.ndata["dense"]), rtol=1e-4, atol=1e-4)
    with never_waiting():
        step(twin, on_gpu, torch.nn.functional.dropout(on_gpu.ndata["csr"]))


def test_pairs_among_very_many_nodes():
    g = ew.graph([(2**62, 0), (1, 2**62), (1, 2**62), (1, 0)], device="cuda")
    assert g.edges("eid", "srcdst").tolist() == [3, 1, 2, 0]
    assert g.has_edges_between([1, 2, 2**62], 0).tolist() == [True, False, True]
    assert g.to_simple().edata["count"].tolist() == [1, 2, 1]


@pytest.mark.filterwarnings("ignore:Sparse")
def test_the_benchmarks_conversions_are_right(monkeypatch, tmp_path):
    options = f"--device cuda --graph {TINY} --indices int32 --samples 1 --seconds 1e-9".split()
    monkeypatch.setattr(sys, "argv", ["sparse", *options, "--output", str(tmp_path)])
    threads = torch.get_num_threads()
    try:
        assert benchmark() == 0
    finally:
        torch.set_num_threads(threads)
    cases = json.loads((tmp_path / "gpu-sparse.json").read_text())["cases"]
    assert all(case["peak_bytes"]["Edgewise"] and case["seconds"]["Edgewise"] for case in cases)
