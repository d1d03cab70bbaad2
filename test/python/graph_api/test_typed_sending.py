"""Message passing across relations, against loops over the edges."""

import math
from collections import defaultdict

import pytest
import torch
from torch.testing import assert_close
from typed_graphs import FOLLOWS, pairs_in, random_graph, small

import edgewise as ew
import edgewise.function as fn
from edgewise import nn

REDUCERS = {"sum": torch.sum, "mean": torch.mean, "max": torch.amax, "min": torch.amin}
MESSAGE, COPY = fn.u_mul_e("x", "w", "m"), fn.copy_u("x", "m")


def with_gradients(seed):
    g = random_graph(seed, is_block=seed % 2)
    inputs = [g.srcnodes[t].data["x"] for t in g.srctypes]
    inputs += [g.edges[r].data["w"] for r in g.canonical_etypes]
    return g, [value.requires_grad_() for value in inputs]


def mailboxes(g):
    """For each destination type, node and relation into it, the list of messages."""
    boxes = {}
    for relation in g.canonical_etypes:
        source, _, destination = relation
        nodes = boxes.setdefault(destination, [[] for _ in range(g.num_dst_nodes(destination))])
        for node in nodes:
            node.append([])
        for (u, v), w in zip(pairs_in(g, relation), g.edges[relation].data["w"], strict=True):
            nodes[v][-1].append(g.srcnodes[source].data["x"][u] * w)
    return boxes


def reduced(name, rows):
    return REDUCERS[name](torch.stack(rows), 0) if rows else torch.zeros(2, dtype=torch.float64)


def check(g, inputs, expected):
    """The field "h" of each type against a list of rows, and the gradients of both."""
    ours = torch.cat([g.dstnodes[t].data["h"].flatten() for t in expected])
    rows = [row.flatten() for own in expected.values() for row in own]
    # The inputs take part even where no edge reads them.
    theirs = torch.cat([ours.detach()[:0], *rows]) + sum(x.sum() for x in inputs) * 0
    assert_close(ours, theirs)
    found = [
        torch.autograd.grad(out.sin().sum(), inputs, materialize_grads=True)
        for out in (ours, theirs)
    ]
    assert_close(*found)


@pytest.mark.parametrize("name", REDUCERS)
def test_update_all_reduces_the_messages_of_all_relations_together(name):
    for seed in range(12):
        g, inputs = with_gradients(seed)
        expected = {
            t: [reduced(name, sum(node, [])) for node in nodes] for t, nodes in mailboxes(g).items()
        }
        g.update_all(MESSAGE, getattr(fn, name)("m", "h"))
        check(g, inputs, expected)


@pytest.mark.parametrize("cross", [*REDUCERS, "stack"])
def test_multi_update_all_merges_each_relations_result(cross):
    def merged(node):
        if cross == "stack":
            return torch.stack([reduced("sum", rows) for rows in node])
        takes_part = [rows for rows in node if rows or cross in ("sum", "mean")]
        return reduced(cross, [reduced("sum", rows) for rows in takes_part])

    for seed in range(12):
        g, inputs = with_gradients(seed)
        expected = {t: [merged(node) for node in nodes] for t, nodes in mailboxes(g).items()}
        g.multi_update_all(
            {r: (MESSAGE, fn.sum("m", "h")) for r in g.canonical_etypes[::-1]}, cross
        )
        check(g, inputs, expected)


def two_relations(first, second, dtype=torch.float32):
    """Node 0 hears from the first alone, node 1 from the second, 2 from both and 3 from neither."""
    edges = {("a", "one", "b"): ([0, 0], [0, 2]), ("a", "two", "b"): ([1, 1], [1, 2])}
    g = ew.heterograph(edges, {"a": 2, "b": 4})
    g.srcdata["x"] = torch.tensor([first, second], dtype=dtype)
    return g


@pytest.mark.parametrize(
    ("name", "first", "second", "both"),
    [
        ("max", -5, -7, -5),
        ("min", 5, 7, 5),
        ("max", -math.inf, math.inf, math.inf),
        ("min", math.inf, math.inf, math.inf),
        ("max", math.nan, 1, math.nan),
        ("min", 1, math.nan, math.nan),
    ],
)
def test_a_relation_that_sent_nothing_takes_no_part_in_an_extreme(name, first, second, both):
    g, reduce = two_relations(first, second), getattr(fn, name)
    g.update_all(COPY, reduce("m", "whole"))
    g.multi_update_all({r: (COPY, reduce("m", "each")) for r in g.etypes}, name)
    layers = {r: nn.GraphConv(1, 1, "none", weight=False, bias=False) for r in g.etypes}
    inputs = {"a": g.srcdata["x"][:, None], "b": torch.zeros(4, 1)}
    g.dstdata["layer"] = nn.HeteroGraphConv(layers, name)(g, inputs)["b"][:, 0]
    for result in g.dstdata.values():
        assert_close(result, torch.tensor([first, second, both, 0.0]), equal_nan=True)


def test_a_ties_gradient_goes_to_the_lowest_edge_type():
    g = two_relations(-math.inf, -math.inf)
    x = g.srcdata["x"].requires_grad_()
    g.multi_update_all({r: (COPY, fn.max("m", "h")) for r in ("two", "one")}, "max")
    assert torch.autograd.grad(g.dstdata["h"], x, torch.tensor([1, 10, 100, 1e3]))[0].tolist() == [
        101,
        10,
    ]


def test_merging_keeps_the_dtype_and_adds_halves_in_f32():
    g = two_relations(60000, 60000, torch.float16)
    g.multi_update_all({r: (COPY, fn.sum("m", "h")) for r in g.etypes}, "mean")
    assert_close(g.dstdata["h"], torch.tensor([3e4, 3e4, 6e4, 0], dtype=torch.float16))
    g = two_relations(-3, -4, torch.int32)
    g.update_all(COPY, [fn.sum("m", "sum"), fn.max("m", "max")])
    assert_close(g.dstdata["sum"], torch.tensor([-3, -4, -7, 0], dtype=torch.int32))
    assert_close(g.dstdata["max"], torch.tensor([-3, -4, -3, 0], dtype=torch.int32))


def test_all_relations_read_the_values_from_before_the_call():
    g = small()
    functions = (COPY, fn.sum("m", "x"))
    g.multi_update_all(
        {FOLLOWS: functions, "plays": functions, "makes": functions},
        torch.hstack,
        lambda nodes: {"y": nodes.data["x"] + 1},
    )
    assert g.ndata["x"]["game"].tolist() == [[3, 0], [3, 1]]
    assert {t: y.tolist() for t, y in g.ndata["y"].items()} == {
        "game": [[4, 1], [4, 2]],
        "user": [[1], [2], [3]],
    }


def test_partial_sends_and_applies_work_on_one_relation():
    g = small()
    g.pull([0], COPY, fn.sum("m", "x"), etype="plays")
    g.send_and_recv(([1], [2]), COPY, fn.sum("m", "x"), etype=FOLLOWS)
    g.push(0, COPY, fn.sum("m", "y"), etype="makes")
    assert [x.flatten().tolist() for x in g.ndata["x"].values()] == [[3, 2], [1], [1, 2, 2]]
    assert g.ndata["y"]["game"].tolist() == [[0], [1]]
    g.apply_edges(fn.u_sub_v("x", "x", "d"))
    assert [d.flatten().tolist() for d in g.edata["d"].values()] == [
        [-1],
        [1],
        [-1, 0],
        [-2, -1, 0],
    ]
    assert g.filter_nodes(lambda nodes: nodes.data["x"] > 2, ntype="game").tolist() == [0]


@pytest.mark.parametrize("norm_by", ["src", "dst"])
def test_one_softmax_spans_a_nodes_edges_of_all_relations(norm_by):
    side = norm_by == "dst"
    for seed in range(12):
        g, inputs = with_gradients(seed)
        logits = {r: g.edges[r].data["w"] for r in g.canonical_etypes}
        totals = defaultdict(int)
        for relation, rows in logits.items():
            for pair, row in zip(pairs_in(g, relation), rows, strict=True):
                totals[relation[2 * side], pair[side]] += row.exp()
        weights = ew.ops.edge_softmax(g, logits, norm_by=norm_by)
        for relation, rows in logits.items():
            for edge, pair in enumerate(pairs_in(g, relation)):
                expected = rows[edge].exp() / totals[relation[2 * side], pair[side]]
                assert_close(weights[relation][edge], expected)


def test_a_softmax_follows_edits_and_chosen_edges():
    g = small()

    def into_games(count, eids=ew.ALL):
        logits = {"makes": torch.zeros(1), "plays": torch.zeros(count)}
        return [w.tolist() for w in ew.ops.edge_softmax(g, logits, eids).values()]

    assert into_games(3) == [[0.5], [0.5, 0.5, 0.5]]
    assert into_games(1, {"plays": [1]}) == [[1], [1]]
    g.remove_edges(2, "plays")
    assert into_games(2) == [[1], [0.5, 0.5]]


@pytest.mark.parametrize("seed", range(8))
def test_a_typed_layer_adds_its_modules_results(seed):
    g, inputs = with_gradients(seed)
    x = {t: g.srcnodes[t].data["x"] for t in g.srctypes}
    own = {t: g.dstnodes[t].data["x"] for t in g.dsttypes}
    layers = {r: nn.SAGEConv(2, 2, "mean").double() for r in g.canonical_etypes}
    weights = {r: {"edge_weight": g.edges[r].data["w"]} for r in g.canonical_etypes}
    results = nn.HeteroGraphConv(layers)(g, (x, own), mod_kwargs=weights)
    expected = {}
    for t, nodes in mailboxes(g).items():
        into = [layer for relation, layer in layers.items() if relation[2] == t]
        expected[t] = [
            sum(
                layer.fc_self(row) + layer.fc_neigh(reduced("mean", rows))
                for layer, rows in zip(into, node, strict=True)
            )
            for row, node in zip(own[t], nodes, strict=True)
        ]
        g.dstnodes[t].data["h"] = results.pop(t)
    assert not results
    check(g, inputs, expected)


def test_a_typed_layer_on_a_block_takes_the_first_rows_and_skips_absent_types():
    class Own(torch.nn.Module):
        def forward(self, graph, feat, factor=1):
            return feat[1] * factor

    edges = {FOLLOWS: ([2], [0]), ("user", "likes", "user"): [], ("game", "bores", "user"): []}
    block = ew.create_block(edges, {"user": 3, "game": 1, "idle": 1}, {"user": 2})
    layer = nn.HeteroGraphConv({"follows": Own(), "likes": Own()}, lambda rows, t: (t, rows))
    inputs = {"user": torch.tensor([1, 2, 3]), "idle": torch.ones(1)}
    ntype, rows = layer(block, inputs, {"likes": (10,)})["user"]
    assert (ntype, [own.tolist() for own in rows]) == ("user", [[1, 2], [10, 20]])


def test_typed_linear_maps_and_tables():
    linear, tables = (
        nn.HeteroLinear({"user": 2, FOLLOWS: 3}, 4),
        nn.HeteroEmbedding({FOLLOWS: 5}, 3),
    )
    rows = tables({FOLLOWS: torch.tensor([4, 0])})
    state = linear.state_dict()
    weight, bias = (state[f"linears.{FOLLOWS}.{name}"] for name in ("weight", "bias"))
    assert_close(linear(rows), {FOLLOWS: tables.weight[FOLLOWS][[4, 0]] @ weight.T + bias})
    tables.reset_parameters()
    assert tables.weight[FOLLOWS].abs().max() <= math.sqrt(6 / 8)


@pytest.mark.parametrize("compiles", [True, False])
def test_user_functions_know_their_types(compiles, recwarn):
    factors, shifts = {"plays": 10.0, "makes": 100.0, "follows": -1.0}, {"game": 1.0, "user": 2.0}

    def message(edges):
        rows = edges.src["x"] if compiles else torch.tensor(edges.src["x"].tolist())
        return {"m": rows * factors[edges.canonical_etype[1]]}

    def reduce(nodes):
        rows = nodes.mailbox["m"] if compiles else torch.tensor(nodes.mailbox["m"].tolist())
        return {"h": rows.sum(1) + shifts[nodes.ntype]}

    def apply(nodes):
        return {"h": nodes.data["h"] * shifts[nodes.ntype]}

    g = small()
    functions = dict.fromkeys(["plays", "makes", FOLLOWS], (message, reduce, apply))
    g.multi_update_all(functions, "sum", apply)
    assert [h.flatten().tolist() for h in g.ndata["h"].values()] == [[31, 132], [0, 4, 0]]
    g.apply_edges(message, [2], "plays")
    g.apply_edges(lambda edges: {"m": edges.data["m"] + 1}, [2, 0], "plays")
    assert g.edges["plays"].data["m"].flatten().tolist() == [1, 0, 31]
    assert compiles != any(each.category is ew.FallbackWarning for each in recwarn)
