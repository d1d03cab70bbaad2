"""Graphs of several types: views, slices, edits, conversions, copies and errors."""

import copy
import pickle
import random
import re

import networkx as nx
import pytest
import torch
from torch import ones
from typed_graphs import FOLLOWS, contents, edges_by_rows, pairs_in, random_graph, small

import edgewise as ew
import edgewise.function as fn

SEEDS = range(25)
COPY, SUM = fn.copy_u("x", "m"), fn.sum("m", "x")
PLAYS = ("user", "plays", "game")


def test_types_are_numbered_in_sorted_order():
    g = small()
    assert g.ntypes == g.srctypes == g.dsttypes == ["game", "studio", "user"]
    assert g.etypes == ["makes", "follows", "follows", "plays"]
    assert (g.get_ntype_id("user"), g.get_etype_id(FOLLOWS), g.get_etype_id("plays")) == (2, 2, 3)
    assert (g.num_nodes(), g.num_edges(), g.is_homogeneous) == (6, 7, False)
    assert {(u, e, v) for u, v, e in g.metagraph().edges(keys=True)} == set(g.canonical_etypes)
    apart = ew.heterograph({PLAYS: ([0], [1])}, {"user": 1, "game": 2, "idle": 4})
    assert (apart.srctypes, apart.dsttypes, apart.num_src_nodes()) == (
        ["idle", "user"],
        ["game"],
        5,
    )


def test_relations_without_tensors_follow_the_others():
    ids = torch.tensor([0], dtype=torch.int32)
    assert ew.heterograph({FOLLOWS: ([], []), PLAYS: (ids, ids)}).idtype == torch.int32
    assert ew.heterograph({FOLLOWS: (ids, ids), PLAYS: (ids.long(),) * 2}).idtype == torch.int64


def test_fields_of_several_types_are_dicts():
    g, w = small(), ones(3)
    g.edata["w"] = {"plays": w}
    g.edata["w"] = {FOLLOWS: w[:2]}
    assert list(g.edata["w"]) == [FOLLOWS, PLAYS] and g.edges["plays"].data["w"] is w
    assert (g.ndata["none"], "none" in g.ndata, list(g.ndata), len(g.edata)) == (
        {},
        False,
        ["x"],
        1,
    )
    g.nodes[[2], "user"].data["x"] = ones(1, 1)
    assert g.ndata.pop("x")["user"].tolist() == [[1], [2], [1]] and not g.nodes["game"].data


def test_a_blocks_sides_have_their_own_types():
    block = ew.create_block({FOLLOWS: ([3], [0]), PLAYS: ([1], [2])})
    block.dstdata["h"] = {"user": ones(1), "game": ones(3)}
    block.srcdata["h"] = torch.zeros(4)
    assert (block.ntypes, block.num_nodes("DST/user")) == (["user", "game", "user"], 1)
    assert {t: h.tolist() for t, h in block.ndata["h"].items()} == {
        "user": [0] * 4,
        "game": [1] * 3,
    }
    assert block[FOLLOWS].is_block and block[FOLLOWS].dstdata["h"].tolist() == [1]
    flat = block[:, :, :]
    assert (flat.is_block, flat.ntypes) == (True, ["user", "game+user"])
    assert pairs_in(flat, None) == [(3, 3), (1, 2)]
    plain = ew.block_to_graph(block)
    assert plain.ntypes == ["user_src", "game_dst", "user_dst"] and not plain.is_block
    del plain.ndata["h"]
    assert "h" in block.srcdata


def test_a_slice_shares_fields_until_an_edit():
    g = small()
    plays, typed = g["plays"], g.node_type_subgraph(["user", "game"])
    plays.update_all(COPY, fn.sum("m", "y"))
    g.edges["plays"].data["w"] = ones(3)
    assert g.nodes["game"].data["y"] is typed.nodes["game"].data["y"] and "w" in plays.edata
    with g.local_scope():
        g["plays"].edata["scoped"] = ones(3)
    with plays.local_scope():
        plays.edata["scoped"] = ones(3)
    assert "scoped" not in g.edata
    plays.add_edges(5, 0)
    plays.srcdata["late"] = ones(6)
    assert (g.num_nodes("user"), g.num_edges("plays"), "late" in g.ndata) == (3, 3, False)
    with pytest.raises(TypeError, match="not iterable"):
        list(g)


@pytest.mark.parametrize("seed", SEEDS)
def test_joining_types_keeps_every_edge_and_can_be_undone(seed):
    g = random_graph(seed)
    whole, node_counts, edge_counts = ew.to_homogeneous(g, ["x"], ["w"], return_count=True)
    assert node_counts == [g.num_nodes(t) for t in g.ntypes] and sum(edge_counts) == g.num_edges()
    for flat in [whole, g[:, :, :]] if g.num_edges() else []:
        kinds = [g.canonical_etypes[i] for i in flat.edata[ew.ETYPE].tolist()]
        src, dst = flat.edges()
        rows = flat.srcdata["x"][src], flat.dstdata["x"][dst], flat.edata["w"]
        assert sorted(zip(kinds, *[own.tolist() for own in rows], strict=True)) == edges_by_rows(g)
    back = ew.to_heterogeneous(whole, g.ntypes, g.etypes, metagraph=g.metagraph())
    for relation, ids in back.edata[ew.EID].items():
        assert whole.edata[ew.EID][ids].tolist() == list(range(g.num_edges(relation)))
    del back.ndata[ew.NID], back.edata[ew.EID]
    assert contents(back) == contents(g)


@pytest.mark.parametrize("seed", SEEDS)
def test_subgraphs_and_removals_keep_the_right_edges(seed):
    g, rng = random_graph(seed), random.Random(seed)
    before, edges = contents(g), edges_by_rows(g)
    nodes = {t: rng.sample(range(g.num_nodes(t)), g.num_nodes(t) * 2 // 3) for t in "ab"}
    rows = {t: g.nodes[t].data["x"][ids].tolist() for t, ids in nodes.items()}
    kept = [*rows["a"], *rows["b"]]
    among = g.subgraph(nodes)
    assert edges_by_rows(among) == [e for e in edges if e[1] in kept and e[2] in kept]
    assert among.nodes["a"].data[ew.NID].tolist() == nodes["a"] and not among.num_nodes("c")
    into = g.in_subgraph(nodes)
    for part in into, ew.compact_graphs(into), g.in_subgraph(nodes, relabel_nodes=True):
        assert edges_by_rows(part) == [e for e in edges if e[2] in kept]
    assert edges_by_rows(g.out_subgraph(nodes)) == [e for e in edges if e[1] in kept]
    masks = {r: w[:, 0] > 0 for r, w in g.edata["w"].items()}
    assert edges_by_rows(g.edge_subgraph(masks)) == [e for e in edges if e[3][0] > 0]
    left = [e for e in edges if e[1] not in rows["a"] and e[2] not in rows["a"]]
    assert edges_by_rows(ew.remove_nodes(g, nodes["a"], "a")) == left
    assert edges_by_rows(ew.add_nodes(g, 2, ntype="b")) == edges
    turned = sorted((r[::-1], v, u, w) for r, u, v, w in edges)
    assert edges_by_rows(g.reverse(copy_edata=True)) == turned
    assert contents(g) == before


def test_compacted_graphs_share_their_nodes():
    first = ew.heterograph({PLAYS: ([7, 3], [5, 5])}, {"user": 9, "game": 9})
    second = ew.heterograph({("game", "hurts", "user"): ([2], [7])}, {"user": 9, "game": 9})
    first.nodes["user"].data["x"], first.edata["w"] = torch.arange(9) * 10, ones(2)
    one, two = ew.compact_graphs([first, second], {"user": [8]})
    for g in one, two:
        assert [ids.tolist() for ids in g.ndata[ew.NID].values()] == [[5, 2], [8, 7, 3]]
    assert (pairs_in(one, None), pairs_in(two, None)) == ([(1, 0), (2, 0)], [(1, 1)])
    assert one.srcdata["x"].tolist() == [80, 70, 30] and one.edata["w"] is first.edata["w"]


@pytest.mark.parametrize("seed", SEEDS[:10])
def test_a_batch_comes_apart_again(seed):
    g = random_graph(seed)
    parts = [g, ew.add_nodes(g, 1, ntype="a"), ew.remove_edges(g, [], g.canonical_etypes[0])]
    batch = ew.batch(parts)
    assert [contents(own) for own in ew.unbatch(batch)] == [contents(own) for own in parts]
    sums = torch.stack([own.nodes["a"].data["x"].sum(0) for own in parts])
    torch.testing.assert_close(ew.sum_nodes(batch, "x", ntype="a"), sums)


def test_graphs_are_batched_by_the_names_of_their_types():
    g = small()
    other = ew.batch([g, g]).edge_type_subgraph(g.canonical_etypes[::-1])
    assert contents(ew.unbatch(ew.batch([g, other]))[1])[2][3][:2] == (
        PLAYS,
        [(0, 0), (1, 0), (2, 1), (3, 2), (4, 2), (5, 3)],
    )


def test_transforms_that_add_relations():
    g = small()
    g.edges["plays"].data["w"] = w = ones(3)
    both = ew.AddReverse(copy_edata=True)(g)
    assert pairs_in(both, "rev_plays") == [(0, 0), (0, 1), (1, 2)]
    assert pairs_in(both, FOLLOWS) == [(0, 1), (1, 2), (1, 0), (2, 1)]
    assert both.edges["rev_plays"].data["w"] is w and g.num_edges() == 7
    looped = ew.AddSelfLoop(new_etypes=True)(g)
    assert pairs_in(looped, ("game", "self", "game")) == [(0, 0), (1, 1)]
    assert (looped.num_edges(FOLLOWS), looped.num_edges("plays")) == (5, 3)
    reached = ew.metapath_reachable_graph(both, ["plays", "rev_plays", FOLLOWS])
    assert pairs_in(reached, None) == [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (2, 1)]


def test_networkx_gets_types_and_gives_a_bipartite_graph():
    exported = small()["plays"].to_networkx(["x"])
    assert [kind for _, kind in exported.nodes(data="ntype")] == ["user"] * 3 + ["game"] * 2
    assert list(exported.edges(data="etype")) == [(0, 3, PLAYS), (1, 3, PLAYS), (2, 4, PLAYS)]
    nx.set_node_attributes(exported, {node: int(node > 2) for node in exported}, "bipartite")
    back = ew.bipartite_from_networkx(exported, *PLAYS, ["x"], None, ["x"], "id")
    assert contents(back) == contents(small()["plays"])


@pytest.mark.parametrize("seed", SEEDS[:6])
def test_every_kind_of_copy_is_the_same_graph(seed, tmp_path):
    g = random_graph(seed)
    graphs = [ew.batch([g, g]), random_graph(seed, is_block=True), small()["plays"], g[:, :, :]]
    graphs.append(g.edge_subgraph({g.canonical_etypes[0]: []}))
    ew.save_graphs(tmp_path / "graphs", graphs)
    torch.save(graphs, tmp_path / "graphs.pt")
    for copies in [
        ew.load_graphs(tmp_path / "graphs")[0],
        torch.load(tmp_path / "graphs.pt"),
        pickle.loads(pickle.dumps(graphs)),
        copy.deepcopy(graphs),
    ]:
        assert [contents(own) for own in copies] == [contents(own) for own in graphs]


def flat(g):
    return ew.to_homogeneous(g)


ERRORS = [
    (lambda g: g.num_nodes("film"), "one of ['game', 'studio', 'user'], got 'film'"),
    (lambda g: g.nodes(), "node types ['game', 'studio', 'user']: name one"),
    (lambda g: g["plays"].num_dst_nodes("user"), "destination node type must be one of ['game']"),
    (lambda g: g.edges(), "('user', 'plays', 'game')]: name one"),
    (lambda g: g.edges(etype="likes"), "no edge type 'likes', only [('studio', 'makes', 'game'),"),
    (lambda g: g.num_edges(["user", "plays", "game"]), "no edge type ['user', 'plays', 'game']"),
    (lambda g: g.in_degrees(etype="follows"), "'follows' is ambiguous: give one of [('user', 'f"),
    (lambda g: g["likes"], "no edge type 'likes'"),
    (lambda g: g["game", :, :], "no edge type ('game',"),
    (lambda g: g["user", "plays"], "got ('user', 'plays')"),
    (lambda g: g[0], "each a name or ':', got 0"),
    (lambda g: g.ndata.update(y=ones(6)), "'y' must be a dict by type, got Tensor"),
    (lambda g: g.ndata.update(y={"user": ones(3), "game": ones(3)}), "'game' node field 'y' must"),
    (lambda g: g.edata.update(w={"plays": ones(3), "follows": ones(2)}), "ambiguous"),
    (lambda g: g.in_edges(2, etype="plays"), "ids of type 'game' must be below 2, got 2"),
    (lambda g: g.subgraph([0]), "name one"),
    (lambda g: g.subgraph({"user": [1, 1]}), "nodes of type 'user' must differ, got 1 twice"),
    (lambda g: g.edge_subgraph({"makes": [1]}), "('studio', 'makes', 'game') must be below 1"),
    (lambda g: g.node_type_subgraph(["game"]), "is among ['game']"),
    (lambda g: g.edge_type_subgraph("plays"), "list of types, got 'plays'"),
    (lambda g: g.edge_type_subgraph([]), "one or more of the relations"),
    (lambda g: g.add_edges(9, 9, {"w": ones(2)}, "plays"), "must have 1 rows"),
    (lambda g: g.add_self_loop(etype="plays"), "bipartite ('user', 'plays', 'game')"),
    (lambda g: g.inc("both", etype="plays"), "bipartite ('user', 'plays', 'game')"),
    (lambda g: ew.to_bidirected(g), "to_bidirected needs one node type"),
    (lambda g: g.line_graph(), "line_graph needs a homogeneous graph"),
    (lambda g: ew.AddReverse()(ew.AddReverse()(g)), "'rev_makes', 'studio') already"),
    (lambda g: ew.metapath_reachable_graph(g, ["plays", FOLLOWS]), "does not start where"),
    (lambda g: g.set_batch_num_nodes({"user": [1, 2], "game": [3]}), "'game' must add up to 2"),
    (lambda g: ew.batch([g, g["plays"]]), "graph 1 has the types ['user', 'game',"),
    (lambda g: ew.heterograph({}), "got an empty one"),
    (lambda g: ew.heterograph({"plays": ([0], [0])}), "three type names, got 'plays'"),
    (lambda g: ew.heterograph({FOLLOWS: [], PLAYS: ([0], [-1])}), "'game'): destination node ids"),
    (lambda g: ew.heterograph({PLAYS: ([0], [0])}, {"user": 1}), "lack the type 'game'"),
    (lambda g: ew.heterograph({PLAYS: ([0], [4])}, {"user": 1, "game": 4}), "'game' nodes must be"),
    (lambda g: ew.create_block({FOLLOWS: [], PLAYS: []}, 1, 1), "dict of ['game', 'user'], got 1"),
    (lambda g: ew.to_homogeneous(g, edata=["w"]), "'makes', 'game') lacks the edge field 'w'"),
    (lambda g: ew.to_homogeneous(g, "x"), "list of names, got 'x'"),
    (lambda g: ew.to_heterogeneous(g, g.ntypes, g.etypes), "needs a homogeneous graph"),
    (lambda g: ew.to_heterogeneous(flat(g), ["a", "b"], g.etypes), "must be below 2, got 2"),
    (lambda g: ew.to_heterogeneous(flat(g), ["a", "b", "a"], g.etypes), "ntypes must differ"),
    (lambda g: ew.block_to_graph(g), "needs a block"),
    (lambda g: ew.compact_graphs([g, ew.add_nodes(g, 1, None, "game")]), "graph 1 has the nodes"),
    (lambda g: ew.bipartite_from_networkx(nx.DiGraph([(4, 5)]), *PLAYS), "node 4 needs 0 or 1"),
    (lambda g: g.pull(0, COPY, SUM), "name one"),
    (lambda g: g.apply_edges(COPY, [0]), "name one"),
    (lambda g: g.update_all(COPY, lambda nodes: {}), "or use multi_update_all"),
    (lambda g: g.update_all(fn.copy_e("w", "m"), SUM), "'game'): there is no edge field 'w'"),
    (lambda g: g.multi_update_all({"plays": (COPY, SUM)}, "prod"), "got 'prod'"),
    (lambda g: g.multi_update_all({"plays": COPY}, "sum"), "needs (message, reduce)"),
    (
        lambda g: g.multi_update_all({FOLLOWS: (COPY, SUM), "plays": (COPY, COPY)}, "sum"),
        "reduce f",
    ),
    (
        lambda g: g.multi_update_all({"plays": (COPY, SUM), "makes": (COPY, SUM)}, torch.cat),
        "'game' node field 'x' must have 2 rows, got shape (4, 1)",
    ),
    (
        lambda g: g.multi_update_all(
            {"plays": (COPY, SUM), "makes": (COPY, SUM, lambda nodes: {"x": ones(2)})}, "max"
        ),
        "shape (2,) from ('studio', 'makes', 'game'), but (2, 1) from ('user', 'plays', 'game')",
    ),
    (lambda g: ew.ops.edge_softmax(g, {"plays": ones(2)}), "'game') must have 3 rows"),
    (lambda g: ew.nn.GraphConv(1, 1)(g, ones(3, 1)), "or take the slice g[etype]"),
    (lambda g: ew.nn.HeteroGraphConv({}, "prod"), "got 'prod'"),
    (lambda g: ew.nn.HeteroGraphConv({})(g, g.ndata["x"]), "no module for the type ('studio',"),
    (lambda g: ew.nn.HeteroGraphConv({})(g, ones(3, 1)), "dicts by node type, got Tensor"),
    (lambda g: ew.nn.HeteroLinear({"a": 1}, 1)({"b": ones(1, 1)}), "'b', only for ['a']"),
]


@pytest.mark.filterwarnings("ignore::edgewise.FallbackWarning")
@pytest.mark.parametrize(("call", "message"), ERRORS, ids=[message for _, message in ERRORS])
def test_an_error_names_its_cause_and_changes_nothing(call, message):
    g = small()
    with pytest.raises(ew.DGLError, match=re.escape(message)):
        call(g)
    assert contents(g) == contents(small())
