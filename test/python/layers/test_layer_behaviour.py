"""What a formula does not say: dropout, what is saved, what is kept between calls, and errors."""

import copy
import pickle

import pytest
import torch
from layer_cases import EDGES, NODES, make_graph
from torch.testing import assert_close

import edgewise as ew
from edgewise import nn

pytestmark = pytest.mark.filterwarnings("error::edgewise.FallbackWarning")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def g():
    return make_graph(ew, "plain")


@pytest.fixture
def x():
    return torch.randn(NODES, 6, requires_grad=True)


def saved_sizes(call):
    sizes = []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: sizes.append(t.numel()), lambda t: t):
        call()
    return sizes


@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.GATConv(6, 3, 2, attn_drop=0.6),
        lambda: nn.GATv2Conv(6, 3, 2, attn_drop=0.6),
        lambda: nn.EdgeConv(6, 4, batch_norm=True),
        lambda: nn.APPNPConv(2, 0.1, edge_drop=0.6),
    ],
    ids=["GATConv", "GATv2Conv", "EdgeConv", "APPNPConv"],
)
def test_what_training_saves_does_not_grow_with_the_edges(make, g, x):
    layer, more = make(), ew.graph(tuple(ids.repeat(100) for ids in g.edges()))
    sizes = saved_sizes(lambda: layer(more, x))
    assert sizes and max(sizes) < more.num_edges()
    assert sizes == saved_sizes(lambda: layer(g, x))


def test_attention_that_is_asked_for_is_saved(g, x):
    layer = nn.GATConv(6, 3, 2, attn_drop=0.6)
    assert EDGES * 2 in saved_sizes(lambda: layer(g, x, get_attention=True))


def matching(count):
    return ew.graph((torch.arange(count), torch.arange(count).flip(0)))


def test_attention_dropout_drops_whole_heads_and_backward_drops_the_same():
    layer, g = nn.GATConv(6, 3, 2, attn_drop=0.6), matching(2000)
    x = torch.randn(2000, 6, requires_grad=True)
    h = layer(g, x)
    kept = (h != 0).any(-1, keepdim=True)
    assert kept.float().mean() == pytest.approx(0.4, abs=0.04)
    assert (kept[:, 0] != kept[:, 1]).any() and not torch.equal(h, layer(g, x))
    # A node's only edge has all its attention.
    whole = layer.fc(x).flip(0).view(-1, 2, 3)
    expected = whole * kept / 0.4
    assert_close(h, expected)
    assert_close(torch.autograd.grad(h.sum(), x), torch.autograd.grad(expected.sum(), x))
    assert_close(layer.eval()(g, x), whole)


def test_attention_dropout_comes_after_the_softmax():
    layer, g = nn.GATConv(6, 3, 2, attn_drop=0.6), ew.rand_bipartite("a", "to", "b", 99, 99, 9000)
    x = torch.ones(99, 6)
    shares = layer(g, (x, x)) / layer.eval()(g, (x, x))
    assert shares.mean().item() == pytest.approx(1, abs=0.05) and shares.std() > 0.05


def test_returned_attention_is_what_weighted_the_sum(g, x):
    layer, (src, dst) = nn.GATConv(6, 3, 2, attn_drop=0.6), g.edges()
    h, attention = layer(g, x, get_attention=True)
    assert (attention == 0).any()
    messages = attention * layer.fc(x).view(-1, 2, 3)[src]
    assert_close(h, torch.zeros_like(h).index_add(0, dst, messages))


@pytest.mark.parametrize("weight", [None, torch.full((2000,), 3.0)], ids=["plain", "weighted"])
def test_appnp_drops_whole_edges_anew_in_each_step(weight):
    x = torch.randn(2000, 6)
    h = nn.APPNPConv(2, 0.0, edge_drop=0.5)(matching(2000), x, weight)
    kept = (h != 0).any(1, keepdim=True)
    assert kept.float().mean() == pytest.approx(0.25, abs=0.04)
    assert_close(h, 4 * x * kept)


def test_degrees_follow_the_graph_and_outlive_inference_mode(x):
    layer, g = nn.GraphConv(6, 4), make_graph(ew, "holes")
    with pytest.raises(ew.DGLError):
        layer(g, x)
    g.add_edges(g.nodes(), g.nodes())
    with torch.inference_mode():
        before = layer(g, x)
    layer(g, x).sum().backward()
    g.add_edges(0, 1)
    assert not torch.allclose(layer(g, x), before)
    assert_close(layer(g, x), layer(ew.graph(g.edges()), x))


def test_the_graphs_own_fields_are_neither_read_nor_changed(g, x):
    layer = nn.GATConv(6, 3, 2)
    expected = layer(g, x)
    g.ndata["h"] = g.ndata["z"] = own = torch.zeros(NODES)
    g.edata["edge_weight"] = torch.zeros(EDGES)
    assert_close(layer(g, x), expected)
    assert g.ndata["h"] is own and g.ndata["z"] is own


def test_many_copies_of_a_layer_each_use_their_own_parameters(g, x):
    first = nn.GATConv(6, 3, 2)
    first(g, x)
    for layer in [pickle.loads(pickle.dumps(first)), *(copy.deepcopy(first) for _ in range(80))]:
        layer.reset_parameters()
        assert_close(layer(g, x), layer(g, x, get_attention=True)[0])


def test_autocast_may_narrow_the_features_and_not_the_weights(g, x):
    layer, weight = nn.SAGEConv(6, 4, "mean"), torch.rand(EDGES)
    with torch.autocast("cpu"):
        narrowed = layer(g, x, weight)
    assert_close(narrowed, layer(g, x, weight), rtol=0.05, atol=0.05)


def test_pnas_deviation_of_equal_messages_has_no_gradient_of_rounding_errors(g):
    layer, x = nn.PNAConv(6, 6, ["std"], ["identity"], 1.0).eval(), torch.randn(6).expand(NODES, 6)
    layer(g, x).sum().backward()
    assert layer.towers[0].M.weight.grad.abs().max() < 1e-4


def test_sgconv_keeps_its_first_propagation_only_if_asked(g, x):
    for cached in False, True:
        layer = nn.SGConv(6, 4, cached=cached)
        assert torch.equal(layer(g, x), layer(g, x + 1)) == cached


def test_sequential_passes_on_graphs_and_tuples(g, x):
    first, second, block = nn.GraphConv(6, 6), nn.GraphConv(6, 4), make_graph(ew, "block")
    assert_close(nn.Sequential(first, second)([g, block], x), second(block, first(g, x)))
    gated, edges = nn.GatedGCNConv(6, 6, 6), torch.randn(EDGES, 6)
    assert_close(nn.Sequential(gated, gated)(g, x, edges), gated(g, *gated(g, x, edges)))


@pytest.mark.parametrize(
    "name", ["GraphConv", "GATConv", "GATv2Conv", "DotGatConv", "EdgeConv", "SGConv"]
)
def test_nodes_without_in_edges_are_refused_until_allowed(name, x):
    heads = {"num_heads": 2} if "gat" in name.lower() else {}
    layer, g = getattr(nn, name)(6, 3, **heads), make_graph(ew, "holes")
    with pytest.raises(ew.DGLError, match=f"{name} .*0-in-degree.* has 5, from node 7"):
        layer(g, x)
    layer.set_allow_zero_in_degree(True)
    assert not layer(g, x)[7:].any()


ONES = torch.ones(EDGES)
MISTAKES = {
    "norm must be one of .*'up'": lambda g, x: nn.GraphConv(6, 4, "up"),
    "norm must be one of .*'left'": lambda g, x: nn.EdgeWeightNorm("left"),
    "aggregator_type .*'sum'": lambda g, x: nn.SAGEConv(6, 4, "sum"),
    "aggregators .*'median'": lambda g, x: nn.PNAConv(6, 6, ["median"], ["identity"], 1),
    "divide 6 and 6, got 4": lambda g, x: nn.PNAConv(6, 6, ["sum"], ["identity"], 1, num_towers=4),
    "at most out_feats, got 6 and 4": lambda g, x: nn.GatedGraphConv(6, 4, 1, 1),
    "weight=False": lambda g, x: nn.GraphConv(6, 4)(g, x, torch.ones(6, 4)),
    r"12 rows, got shape \(1, 4\)": lambda g, x: nn.GraphConv(6, 4)(g, x[:1]),
    r"12 rows, got shape \(1, 6\)": lambda g, x: nn.SAGEConv(6, 4, "mean")(g, (x, x[:1])),
    "destinations' features must have 12": lambda g, x: nn.GINConv()(g, (x, x[:1])),
    "edge_weight.* 41 rows": lambda g, x: nn.GraphConv(6, 4)(g, x, edge_weight=ONES[1:]),
    "one number an edge": lambda g, x: nn.GATConv(6, 3, 2)(g, x, torch.ones(EDGES, 2)),
    "positive.* -1.0": lambda g, x: nn.APPNPConv(1, 0.1)(g, x, -ONES),
    "floating-point.*int64": lambda g, x: nn.APPNPConv(1, 0.1)(g, x.long()),
    "needs etypes": lambda g, x: nn.GatedGraphConv(6, 6, 1, 2)(g, x),
    "etypes must be below 2, got 2": lambda g, x: nn.GatedGraphConv(6, 6, 1, 2)(g, x, [2] * EDGES),
    "needs edge_feat": lambda g, x: nn.EGNNConv(6, 5, 4, 2)(g, x, x),
    "SGConv needs a homogeneous": lambda g, x: nn.SGConv(6, 4)(make_graph(ew, "block"), x),
    "more than one edge": lambda g, x: nn.EdgeConv(6, 4, True)(matching(1), x[:1]),
    "length 1, got shape": lambda g, x: nn.GlobalAttentionPooling(torch.nn.Identity())(g, x),
    "each of 1 layers, got 2": lambda g, x: nn.Sequential(nn.GINConv())([g, g], x),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named(message, g, x):
    with pytest.raises(ew.DGLError, match=message):
        MISTAKES[message](g, x)


def test_an_unknown_aggregator_of_gin_is_a_key_error_as_in_dgl():
    with pytest.raises(KeyError, match="'min'"):
        nn.GINConv(aggregator_type="min")
