"""Particular forms of graphs and arguments."""

import doctest
import gc
import re
import weakref

import numpy as np
import pytest
import scipy.sparse
import torch
from commands import ROOT
from graph_model import pairs_of

import edgewise as ew
import edgewise.function as fn
from edgewise import structure


def test_the_package_docstring_runs():
    outcome = doctest.testmod(ew)
    assert outcome.attempted > 0 and outcome.failed == 0


def test_the_version_is_the_projects():
    assert re.search(f'^version = "{ew.__version__}"', (ROOT / "pyproject.toml").read_text(), re.M)


@pytest.mark.parametrize(
    "ids",
    [
        [2, 1, 0],
        (2, 1, 0),
        range(2, -1, -1),
        np.arange(3)[::-1],
        np.array([2, 1, 0], np.uint8),
        np.array([2, 1, 0], ">i4"),
        np.broadcast_to(np.array([2, 1, 0]), 3),
        list(torch.tensor([2, 1, 0])),
        torch.tensor([[2, 9], [1, 9], [0, 9]])[:, 0],
    ],
)
def test_ids_may_be_any_sequence_of_integers(ids):
    g = ew.graph((ids, [0, 0, 1]))
    assert (pairs_of(g), g.idtype) == ([(2, 0), (1, 0), (0, 1)], torch.int64)
    assert g.in_degrees(ids).tolist() == [0, 1, 2]


def test_a_plain_id_gets_a_plain_answer():
    g = ew.graph((torch.tensor([0, 0], dtype=torch.int32), [1, 1]))
    answers = [
        g.in_degrees(np.int64(1)),
        g.edge_ids(0, 1),
        g.has_nodes(2**40),
        g.has_edges_between(0, 1),
    ]
    assert [(type(a), a) for a in answers] == [(int, 2), (int, 0), (bool, False), (bool, True)]
    assert g.in_degrees(torch.tensor(1)).tolist() == [2] and g.idtype == torch.int32


@pytest.mark.parametrize("idtype", [torch.int32, torch.int64])
def test_changing_ids_given_or_returned_leaves_the_graph_alone(idtype):
    src, dst, sizes = (torch.tensor(ids, dtype=idtype) for ids in ([0, 1], [1, 2], [3]))
    g = ew.graph((src, dst))
    g.set_batch_num_nodes(sizes)
    part = g.subgraph(src)
    returned = [
        *g.edges(),
        g.in_degrees(),
        g.batch_num_nodes(),
        *g.adj_tensors("csr"),
        g.adj()._indices(),
    ]
    for tensor in src, dst, sizes, *returned:
        tensor.fill_(99)
    assert pairs_of(g) == [(0, 1), (1, 2)] and g.out_edges(1, "eid").tolist() == [1]
    assert (g.in_degrees().tolist(), g.batch_num_nodes().tolist()) == ([0, 1, 1], [3])
    assert part.ndata[ew.NID].tolist() == [0, 1]


def test_a_large_graph_keeps_one_copy_of_its_edges(monkeypatch):
    monkeypatch.setattr(structure, "LARGE_EDGE_COUNT", 3)
    g = ew.graph(([2, 0, 1], [0, 1, 1]))
    ends = weakref.ref(g.structure.end("src"))
    g.create_formats_()
    gc.collect()
    assert ends() is None
    assert g.in_degrees().tolist() == [1, 2, 0]
    assert pairs_of(g.int()) == pairs_of(g) == [(2, 0), (0, 1), (1, 1)]


def test_ids_beyond_int32():
    g = ew.graph(([2**40, 1], [0, 2**40]))
    assert pairs_of(g.reverse()) == [(0, 2**40), (2**40, 1)]
    with pytest.raises(ew.DGLError, match="1099511627777 nodes or edges are too many"):
        g.int()


def test_edges_can_be_sorted_under_torch_func():
    def chosen_sum(weights):
        g = ew.to_bidirected(ew.graph(([0, 2, 0], [1, 1, 1])))
        return weights[g.in_edges(1, "eid")].sum() + 2 * weights[g.edge_ids(1, 2)]

    assert torch.func.grad(chosen_sum)(torch.ones(4)).tolist() == [1, 0, 2, 1]


def test_pairs_among_more_nodes_than_have_an_int64_key():
    big = 2**62
    pairs = [(big, 0), (1, big), (big, big), (1, big), (big - 2, 5), (1, 0)]
    g = ew.graph(pairs)
    nodes = [0, 1, 2, 5, big - 2, big - 1, big]
    asked = [(u, v) for u in nodes for v in nodes]
    assert g.has_edges_between(*zip(*asked, strict=True)).tolist() == [p in pairs for p in asked]
    assert g.edge_ids(1, big, return_uv=True)[2].tolist() == [1, 3]
    assert g.edges("eid", "srcdst").tolist() == [5, 1, 3, 4, 0, 2]
    simple = ew.to_simple(g)
    assert pairs_of(simple) == sorted(set(pairs))
    assert simple.edata["count"].tolist() == [1, 2, 1, 1, 1]
    assert g.is_multigraph and not simple.is_multigraph


def test_what_inference_mode_cached_can_be_used_in_training():
    with torch.inference_mode():
        g = ew.graph(([0, 1], [1, 1]))
        g.in_degrees()
    x = torch.ones(2, requires_grad=True)
    (x * g.structure.degrees("dst") + x[g.structure.end("src")]).sum().backward()
    assert x.grad.tolist() == [1, 3]


def test_a_partial_write_passes_gradients_to_the_rows_that_remain():
    g = ew.graph(([0], [2]))
    old, new = torch.ones(3, requires_grad=True), torch.tensor([5.0, 6.0], requires_grad=True)
    g.ndata["x"] = old
    g.nodes[[1, 1]].data["x"] = new
    g.ndata["x"].sum().backward()
    assert (g.ndata["x"].tolist(), old.tolist()) == ([1, 6, 1], [1, 1, 1])
    assert (old.grad.tolist(), new.grad.tolist()) == ([1, 0, 1], [0, 1])


def test_a_scope_ends_after_an_exception_and_views_follow_it():
    g = ew.graph(([0], [1]))
    data = g.ndata
    with pytest.raises(ZeroDivisionError), g.local_scope():
        data["x"] = torch.zeros(2)
        assert list(g.srcdata) == list(g.dstdata) == ["x"]
        raise ZeroDivisionError
    assert data == {}


def test_masks_select_subgraphs():
    g = ew.graph(([0, 1, 2], [1, 2, 0]))
    mask = torch.tensor([False, True, True])
    assert g.subgraph(mask).edata[ew.EID].tolist() == [1]
    assert pairs_of(g.subgraph(mask.numpy(), relabel_nodes=False)) == [(1, 2)]
    assert g.edge_subgraph(mask).ndata[ew.NID].tolist() == [1, 2, 0]
    assert (pairs_of(g.in_subgraph([0])), pairs_of(g.out_subgraph([0]))) == ([(2, 0)], [(0, 1)])


def test_self_loops_and_merged_edges_get_reduced_rows():
    g = ew.graph(([0, 0, 1], [1, 1, 1]))
    g.edata.update(w=torch.tensor([1.0, 2.0, 4.0]), other=torch.ones(3))
    looped = g.add_self_loop(["w"], fill_data="sum")
    assert looped.edata["w"].tolist() == [1, 2, 4, 0, 7]
    assert looped.edata["other"].tolist() == [1, 1, 1, 0, 0]
    assert ew.ToSimple(aggregator="mean")(g).edata["w"].tolist() == [1.5, 4]
    both = ew.Compose([ew.AddSelfLoop(), ew.AddReverse()])(g)
    assert pairs_of(both) == [(0, 1), (0, 1), (0, 0), (1, 1), (1, 0), (1, 0), (0, 0), (1, 1)]
    assert both.edata["w"].tolist() == [1, 2, 1, 1, 0, 0, 0, 0]


def test_a_block_keeps_its_two_sides_apart():
    block = ew.create_block(([0, 3, 2], [0, 0, 1]), num_src_nodes=5, num_dst_nodes=2)
    x = torch.arange(5.0)
    block.srcdata["x"], block.dstdata["x"] = ew.utils.expand_as_pair(x, block)
    block.update_all(fn.u_add_v("x", "x", "m"), fn.sum("m", "x"))
    assert (block.srcdata["x"] is x, block.dstdata["x"].tolist()) == (True, [3, 3])
    assert block.dstnodes[1].data["x"].tolist() == [3] and block.srcnodes().tolist() == x.tolist()
    assert (block.is_block, block.is_homogeneous, block.num_nodes()) == (True, False, 7)
    assert repr(block) == "Block(num_src_nodes=5, num_dst_nodes=2, num_edges=3)"
    assert block.ndata["x"] == {"_N": x}
    with pytest.raises(ew.DGLError, match="srcdata, dstdata"):
        block.ndata["x"] = x


def test_a_bipartite_graph_is_edited_side_by_side():
    g = ew.heterograph({("user", "buys", "item"): ([0, 2, 2], [1, 0, 1])})
    g.nodes["user"].data["x"] = torch.tensor([1.0, 2.0, 3.0])
    g.add_nodes(1, {"y": torch.ones(1)}, ntype="item")
    g.add_edges(3, 2, etype="buys")
    g.remove_nodes(0, ntype="user")
    assert pairs_of(g) == [(1, 0), (1, 1), (2, 2)]
    assert (g.srcdata["x"].tolist(), g.dstdata["y"].tolist()) == ([2, 3, 0], [0, 0, 1])
    assert pairs_of(g.subgraph({"user": [1], "item": [1, 2]})) == [(0, 0)]
    back = ew.unbatch(ew.batch([g, g]))[1].reverse()
    assert back.canonical_etypes == [("item", "buys", "user")]
    assert (pairs_of(back), list(back.srcdata)) == ([(0, 1), (1, 1), (2, 2)], ["y"])


def test_early_dgl_builds_a_graph_piece_by_piece():
    g = ew.DGLGraph()
    assert (g.number_of_nodes(), g.number_of_edges()) == (0, 0)
    g.add_nodes(3)
    g.add_edge(0, 1)
    g.add_edge(2, 1)
    g.set_n_repr({"x": torch.tensor([1.0, 2.0, 3.0])})
    g.set_e_repr({"w": torch.tensor([[10.0], [100.0]])})
    g.set_n_repr({"x": torch.tensor([4.0])}, u=[2])
    g.update_all(fn.src_mul_edge(src="x", edge="w", out="m"), fn.sum(msg="m", out="x"))
    assert g.get_n_repr()["x"].tolist() == [0, 410, 0]
    assert g.get_e_repr((2, 1))["w"].tolist() == [[100]]


def test_a_readonly_matrix_keeps_early_dgls_meaning():
    matrix = scipy.sparse.coo_matrix(([1, 1], ([0, 0], [1, 2])), shape=(4, 4))
    g = ew.DGLGraph(matrix, readonly=True)
    assert np.array_equal(g.int().adjacency_matrix().to_dense(), matrix.T.toarray())
    assert np.array_equal(ew.DGLGraph(matrix).adjacency_matrix().to_dense(), matrix.toarray())
    assert ew.add_edges(g, 3, 0).adjacency_matrix().to_dense()[3, 0] == 1
    g.ndata["x"] = torch.tensor([5.0, 6.0, 7.0, 8.0])
    with pytest.warns(ew.base.DGLWarning, match=r"\(3, 2\) is not an edge") as caught:
        g.send_and_recv(([0, 3], [1, 2]), fn.copy_src("x", "m"), fn.sum("m", "x"))
    assert g.ndata["x"].tolist() == [5, 5, 7, 8] and caught[0].filename == __file__
    with pytest.raises(ew.DGLError, match="readonly=True"):
        g.add_edge(3, 0)


def test_formats_are_recorded():
    g = ew.graph(([0], [1]))
    assert g.formats() == {"created": ["coo"], "not created": ["csr", "csc"]}
    assert g.formats("csc").formats() == {"created": ["csc"], "not created": []}
    g.create_formats_()
    assert g.formats() == {"created": ["coo", "csr", "csc"], "not created": []}


def test_random_graphs_are_simple_uniform_and_seeded(monkeypatch):
    monkeypatch.setattr(ew.random, "_shared", None)
    for seed in torch.manual_seed, ew.seed:
        seed(1)
        first, second = pairs_of(ew.rand_graph(10**6, 20)), pairs_of(ew.rand_graph(10**6, 20))
        seed(1)
        assert pairs_of(ew.rand_graph(10**6, 20)) == first != second
    total = sum(ew.rand_graph(3, 3).adj().to_dense().clamp(max=1) for _ in range(600))
    assert total.sum() == 1800 and (total - 200).abs().max() < 50


def test_the_loader_batches_graphs_inside_items():
    items = [{"graph": ew.rand_graph(n, 1), "rest": (float(n), "name")} for n in range(1, 6)]
    batches = list(ew.dataloading.GraphDataLoader(items, batch_size=2))
    assert [b["graph"].batch_num_nodes().tolist() for b in batches] == [[1, 2], [3, 4], [5]]
    assert batches[1]["rest"][0].tolist() == [3, 4]


def test_the_loader_shares_items_between_processes(monkeypatch):
    monkeypatch.setattr(torch.distributed, "get_world_size", lambda: 2)
    seen = []
    for rank in range(2):
        monkeypatch.setattr(torch.distributed, "get_rank", lambda rank=rank: rank)
        loader = ew.dataloading.GraphDataLoader(range(8), use_ddp=True, shuffle=True, batch_size=4)
        loader.set_epoch(3)
        seen += next(iter(loader)).tolist()
    assert sorted(seen) == list(range(8))


def test_repr_shows_counts_and_fields():
    g = ew.graph(([0], [1]))
    g.ndata["x"] = torch.zeros(2, 3)
    assert repr(g).splitlines() == [
        "Graph(num_nodes=2, num_edges=1,",
        "      ndata_schemes={'x': Scheme(shape=(3,), dtype=torch.float32)}",
        "      edata_schemes={})",
    ]


def test_dynamo_traces_fields_and_scopes_without_a_break():
    def normalised(g, x):
        with g.local_scope():
            g.ndata["h"] = x / g.num_edges()
            g.dstdata.update({"k": g.srcdata["h"] + 1})
            return g.ndata.pop("k")

    g = ew.graph(([0, 1], [1, 2]))
    traced = torch.compile(normalised, fullgraph=True, backend="eager")
    assert traced(g, torch.tensor([2.0, 4.0, 6.0])).tolist() == [2, 3, 4]
    assert not g.ndata
