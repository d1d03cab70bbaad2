"""Every layer's results, gradients and statistics, against its formula and against real DGL."""

import copy
import inspect
import subprocess
from functools import partial
from types import SimpleNamespace

import layer_cases
import layer_oracles
import pytest
import torch
from layer_cases import CASES, assert_agree, case, disturb, make_graph, observe, signatures
from real_dgl import DGL_PYTHON, needs_dgl
from torch.utils._pytree import tree_map_only

import edgewise as ew

pytestmark = pytest.mark.filterwarnings("error::edgewise.FallbackWarning")


# DGL gives NaN, an error or a less exact result for these.
BEYOND_DGL = [
    layer_cases.USUAL_PNA,
    case("EGNNConv", 6, 5, 4, on="crowded", takes=layer_cases.POINTS),
    case("DotGatConv", 6, 3, 2, on="bipartite", takes=layer_cases.EVEN_PAIR),
    case("GATConv", 6, 3, 2, takes={"feat": ("src", 4, 6), "edge_weight": ("weight", 1)}),
    case("RelGraphConv", 6, 4, 4, takes={**layer_cases.TYPED, "norm": ("weight",)}),
    case("RelGraphConv", 6, 4, 4, on="bipartite", takes=layer_cases.TYPED | layer_cases.EVEN_PAIR),
    case("HGTConv", 6, 3, 2, 3, 4, dropout=0.0, on="edgeless", takes=layer_cases.HGT_INPUTS),
    case("PNAConv", 6, 6, ["max"], ["attenuation"], 1, on="edgeless", takes=layer_cases.NODE_FEAT),
]


def observe_ours(case, layer):
    graph = make_graph(ew, case.graph)
    seen = observe(layer, case.make_inputs(graph), partial(layer, graph))
    assert not graph.srcdata and not graph.dstdata and not graph.edata
    assert seen["result 0"].dtype == case.dtype
    return seen


def test_every_layer_has_a_case():
    assert {case.layer for case in CASES} == {*ew.nn.conv.__all__, *ew.nn.glob.__all__}


@pytest.mark.parametrize("case", CASES + BEYOND_DGL, ids=str)
def test_a_layer_computes_its_formula(case):
    layer, graph = disturb(case.make_layer(ew)), make_graph(ew, case.graph)
    twin = copy.deepcopy(layer).double()
    options = inspect.signature(type(layer)).bind(*case.args, **case.options)
    options.apply_defaults()
    oracle = getattr(layer_oracles, case.layer)
    call = partial(oracle, layer_oracles.Edges(graph), twin, SimpleNamespace(**options.arguments))
    inputs = tree_map_only(
        torch.Tensor, lambda x: x.double() if x.is_floating_point() else x, case.make_inputs(graph)
    )
    assert_agree(observe_ours(case, layer), observe(twin, inputs, call))


@pytest.fixture(scope="module")
def dgl_records(tmp_path_factory):
    path = tmp_path_factory.mktemp("dgl") / "records.pt"
    subprocess.run([DGL_PYTHON, layer_cases.__file__, path], check=True)
    return torch.load(path)


@needs_dgl
@pytest.mark.parametrize("index", range(len(CASES)), ids=map(str, CASES))
def test_a_layer_is_dgls(dgl_records, index):
    case, theirs = CASES[index], dgl_records[index]
    layer = case.make_layer(ew)
    assert signatures(layer) == theirs["signatures"]
    # An optimiser's checkpoint goes by the order of the parameters.
    assert list(layer.state_dict()) == list(theirs["state"])
    assert_agree(layer.state_dict(), theirs["initial"])
    layer.load_state_dict(theirs["state"], strict=True)
    assert_agree(observe_ours(case, layer), theirs["seen"])
