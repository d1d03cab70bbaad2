"""Layers on sparse features agree with their dense runs, or say why they cannot."""

import copy
from functools import partial

import layer_cases
import pytest
import scipy.sparse
import torch
from layer_cases import (
    ALLOW,
    EVEN_PAIR,
    PAIR,
    WEIGHTED,
    WITH_EDGES,
    assert_agree,
    case,
    disturb,
    make_graph,
    mlp,
    observe,
)
from torch import nn
from torch.nn.utils import prune

import edgewise as ew

pytestmark = [
    pytest.mark.filterwarnings("error::edgewise.FallbackWarning"),
    pytest.mark.filterwarnings("ignore:Sparse"),
]

FEATURES = ("feat", "node_feat", "node_feats", "x")
BY_FEATURE = {**layer_cases.FEAT, "edge_weight": ("weight", 6)}
GIVEN_WEIGHT = {**layer_cases.FEAT, "weight": ("matrix", 6, 8)}

TAKING = [
    *(case("GraphConv", 6, out, norm) for out in (4, 8) for norm in ("both", "left", "right")),
    case("GraphConv", 6, 6, norm="none", on="bipartite", takes=PAIR | WEIGHTED),
    case("GraphConv", 6, 8, weight=False, on="block", takes=GIVEN_WEIGHT),
    case("SAGEConv", 6, 4, "mean", on="holes", takes=WEIGHTED),
    case("SAGEConv", (6, 5), 8, "mean", on="bipartite", takes=PAIR),
    case("SAGEConv", 6, 8, "gcn", on="block"),
    case("SAGEConv", 6, 8, "gcn", on="bipartite", takes=EVEN_PAIR),
    case("SAGEConv", 6, 4, "pool", on="holes", takes=WEIGHTED),
    case("GATConv", 6, 3, 2, residual=True, activation=torch.tanh, on="block"),
    case("GATConv", (6, 5), 3, 2, residual=True, on="bipartite", takes=PAIR),
    case("GATv2Conv", 6, 3, 2, residual=True, activation=torch.tanh, on="block"),
    case("DotGatConv", (6, 5), 3, 2, on="bipartite", takes=PAIR),
    case("GINConv", mlp(6, 4, 5), init_eps=0.3, learn_eps=True, on="block"),
    case("GINConv", mlp(6, 4, 5), "mean", on="bipartite", takes=WEIGHTED | EVEN_PAIR),
    case("SGConv", 6, 4, k=2, **ALLOW, on="holes"),
    case("SGConv", 6, 4, k=3, bias=False, takes=WEIGHTED),
    case("EdgeConv", 6, 4, on="block"),
    case("EdgeConv", 6, 4, batch_norm=True, on="bipartite", takes=EVEN_PAIR),
    case("CFConv", 6, 2, 5, 4, on="holes", takes=layer_cases.FILTERED),
    case("GatedGCNConv", 6, 6, 6, takes=WITH_EDGES),
    case("GlobalAttentionPooling", mlp(6, 3, 1), mlp(6, 5, 4), on="batch"),
]
REFUSING = [
    case("GraphConv", 6, 6, weight=False),
    case("GraphConv", 6, 6, takes=BY_FEATURE),
    case("SAGEConv", 6, 6, "mean", takes=BY_FEATURE),
    case("SAGEConv", 6, 4, "lstm"),
    case("GINConv"),
    case("GINConv", mlp(6, 4, 5), "max"),
    case("GINConv", mlp(6, 6, 5), takes=BY_FEATURE),
    case("GINConv", nn.Sequential(nn.Tanh(), nn.Linear(6, 4))),
    case("GINConv", prune.identity(nn.Linear(6, 4), "weight")),
    case("GINEConv", takes={**layer_cases.NODE_FEAT, "edge_feat": ("edge", 6)}),
    case("SGConv", 6, 4, norm=torch.tanh),
    case("APPNPConv", 3, 0.2),
    case("GatedGraphConv", 6, 8, 2, 1),
    case("RelGraphConv", 6, 4, 4, takes=layer_cases.TYPED),
    case("HGTConv", 6, 3, 2, 3, 4, takes=layer_cases.HGT_INPUTS),
    case("NNConv", 6, 3, mlp(2, 4, 18), takes=layer_cases.EFEAT),
    case("EGNNConv", 6, 5, 4, takes=layer_cases.POINTS),
    layer_cases.USUAL_PNA,
    *(case(name) for name in ("SumPooling", "AvgPooling", "MaxPooling")),
    case("GlobalAttentionPooling", mlp(6, 3, 1)),
]
FORMS = {
    "csr": ew.sparse.to_sparse_csr,
    "coo": lambda x: ew.sparse.to_sparse_coo(x, 2),
    "csc": lambda x: ew.sparse.to_sparse_csr(x).to_sparse_csc(),
    "torch csr": torch.Tensor.to_sparse_csr,
    "torch coo": torch.Tensor.to_sparse,
}


def with_features(call, *converters):
    """Thins the features, and converts the one tensor, or each of the pair in turn."""

    def convert(value):
        if isinstance(value, tuple):
            return tuple(each(x * (x > 0.5)) for each, x in zip(converters, value, strict=True))
        return converters[0](value * (value > 0.5))

    return lambda **inputs: call(
        **{name: convert(value) if name in FEATURES else value for name, value in inputs.items()}
    )


def observed(case, *converters):
    layer, graph = disturb(case.make_layer(ew)), make_graph(ew, case.graph)
    call = with_features(partial(layer, graph), *converters)
    return observe(layer, case.make_inputs(graph), call)


def dense(x):
    return x


def test_every_layer_of_node_features_has_a_case():
    layers = {*ew.nn.conv.__all__, *ew.nn.glob.__all__} - {"EdgeWeightNorm"}
    assert {case.layer for case in TAKING + REFUSING} == layers


@pytest.mark.parametrize("case", TAKING, ids=str)
def test_results_and_gradients_are_the_dense_ones(case):
    expected = observed(case, dense, dense)
    for form in FORMS.values():
        assert_agree(observed(case, form, form), expected)
    if isinstance(case.inputs.get("feat"), list):
        assert_agree(observed(case, FORMS["csr"], dense), expected)
        assert_agree(observed(case, dense, FORMS["csr"]), expected)


@pytest.mark.parametrize("form", ["csr", "torch csr"])
@pytest.mark.parametrize("case", REFUSING, ids=str)
def test_a_layer_that_cannot_multiply_first_says_so(case, form):
    layer, graph = case.make_layer(ew), make_graph(ew, case.graph)
    with pytest.raises(ew.DGLError, match=r"(sparse (\w*feat|x)|'feat' is sparse).*to_dense\(\)"):
        with_features(partial(layer, graph), FORMS[form])(**case.make_inputs(graph))


@pytest.mark.parametrize(
    "case",
    [
        case("SGConv", 6, 4),
        case("GINConv", mlp(6, 4, 5)),
        case("GINConv", layer_cases.Later(lambda: nn.Linear(6, 4))),
        case("GraphConv", 6, 4),
    ],
    ids=str,
)
def test_autocast_gives_the_dense_runs_dtype(case):
    graph, layer, x = make_graph(ew, "plain"), disturb(case.make_layer(ew)), torch.eye(12, 6)
    with torch.autocast("cpu", torch.bfloat16):
        ours, expected = layer(graph, FORMS["csr"](x)), layer(graph, x)
    torch.testing.assert_close(ours, expected, rtol=0, atol=0.03)


def test_a_scipy_matrix_serves_as_features():
    graph, layer, x = make_graph(ew, "block"), ew.nn.SAGEConv(6, 4, "mean"), torch.eye(12, 6)
    torch.testing.assert_close(layer(graph, scipy.sparse.csr_array(x.numpy())), layer(graph, x))


def test_dropout_drops_stored_entries_and_scales_the_others():
    nodes = torch.arange(4000)
    layer = ew.nn.SAGEConv(6, 4, "gcn", feat_drop=0.75, bias=False)
    nn.init.ones_(layer.fc_neigh.weight)
    x = ew.sparse.sparse_coo_tensor(torch.stack([nodes, nodes % 6]), torch.ones(4000))
    graph = ew.graph((nodes, nodes))
    torch.manual_seed(0)
    kept = layer(graph, x)
    assert kept.unique().tolist() == [0, 4] and 0.9 < kept.mean() < 1.1
    assert layer.eval()(graph, x).unique().tolist() == [1]


def test_a_cached_sgconv_keeps_its_first_input_and_still_learns():
    graph, x = make_graph(ew, "plain"), torch.eye(12, 6)
    ours = ew.nn.SGConv(6, 4, k=2, cached=True)
    twin = copy.deepcopy(ours)
    for layer, first in (ours, ew.sparse.to_sparse_csr(x)), (twin, x):
        optimizer = torch.optim.SGD(layer.parameters(), 0.1)
        for feat in first, 2 * first, x + 1:
            optimizer.zero_grad()
            layer(graph, feat).square().sum().backward()
            optimizer.step()
    assert_agree(ours.state_dict(), twin.state_dict())


WIDTH = 2**20
WIDE_LAYERS = {
    "GraphConv": lambda: ew.nn.GraphConv(WIDTH, 4),
    "SAGEConv": lambda: ew.nn.SAGEConv(WIDTH, 4, "mean", feat_drop=0.5),
    "GATConv": lambda: ew.nn.GATConv(WIDTH, 3, 2, feat_drop=0.5, residual=True),
    "GINConv": lambda: ew.nn.GINConv(nn.Linear(WIDTH, 4)),
    "SGConv": lambda: ew.nn.SGConv(WIDTH, 4, k=2, cached=True),
}


@pytest.mark.parametrize("name", WIDE_LAYERS)
def test_features_that_would_take_a_terabyte_if_dense(name):
    nodes = torch.arange(2**18)
    values = torch.ones(len(nodes), requires_grad=True)
    graph = ew.graph((nodes, nodes.roll(1)))
    offsets = torch.arange(len(nodes) + 1)
    graph.ndata["x"] = ew.sparse.sparse_csr_tensor(offsets, 4 * nodes, values, (len(nodes), WIDTH))
    graph, layer = ew.add_self_loop(graph.subgraph(nodes[1:])), WIDE_LAYERS[name]()
    layer(graph, graph.ndata["x"]).square().sum().backward()
    assert values.grad[0] == 0 and values.grad.count_nonzero() > len(nodes) / 3
    weight = next(each for each in layer.parameters() if WIDTH in each.shape)
    by_feature = weight.grad.abs().sum(1 - weight.shape.index(WIDTH))
    assert by_feature[4::4].any() and not by_feature[1::4].any()
