"""``to_block``, and sampling straight into blocks."""

import itertools
import pickle
import random

import pytest
import torch
from sampling_scenes import ID_TYPES, assert_is_part_of, edge_ids, large_graph, shop, skewed_graph

import edgewise as ew
import edgewise.function as fn
from edgewise import _native
from edgewise.sampling import sample_blocks, sample_neighbors

each_idtype = pytest.mark.parametrize("idtype", ID_TYPES)


def nodes_of(block, side, ntype="_N"):
    return getattr(block, f"{side}nodes")[ntype].data[ew.NID].tolist()


def first_appearances(*lists):
    return list(dict.fromkeys(itertools.chain(*lists)))


@each_idtype
@pytest.mark.parametrize("include_dst_in_src", [True, False])
def test_destinations_keep_their_order_and_come_first(idtype, include_dst_in_src):
    for seed in range(8):
        g = skewed_graph(seed, idtype, num_nodes=30, num_edges=3 * seed)
        src, dst = (end.tolist() for end in g.edges())
        given = first_appearances(dst, [29, 7])
        random.Random(seed).shuffle(given)
        for dst_nodes, expected in (given, given), (None, sorted(set(dst))):
            block = ew.to_block(g, dst_nodes, include_dst_in_src)
            assert block.is_block and nodes_of(block, "dst") == expected
            first = expected if include_dst_in_src else []
            assert nodes_of(block, "src") == first_appearances(first, src)
            assert edge_ids(block) == list(range(g.num_edges()))
            assert_is_part_of(block, g)


@each_idtype
def test_a_block_has_every_type_on_both_sides(idtype):
    g = shop(idtype)
    frontier = sample_neighbors(g, {"item": [2, 0]}, -1)
    block = ew.to_block(frontier, {"item": [2, 0, 1]})
    assert block.srctypes == block.dsttypes == g.ntypes
    assert [nodes_of(block, "dst", ntype) for ntype in g.ntypes] == [[2, 0, 1], [], []]
    assert [nodes_of(block, "src", ntype) for ntype in g.ntypes] == [
        [2, 0, 1],
        [0, 1],
        [1, 3, 2, 0],
    ]
    assert_is_part_of(block, frontier)
    assert_is_part_of(ew.to_block(g), g)


def test_sources_can_be_given():
    g = ew.graph(([1, 2], [2, 3]), num_nodes=6)
    block = ew.to_block(g, [3, 2], src_nodes=[3, 2, 5, 1])
    assert nodes_of(block, "src") == [3, 2, 5, 1] and block.edges()[0].tolist() == [3, 1]
    block = ew.to_block(g, [3, 2], include_dst_in_src=False, src_nodes=[2, 1])
    assert nodes_of(block, "src") == [2, 1] and block.edges()[0].tolist() == [1, 0]


def test_a_graph_with_more_nodes_than_memory():
    ends = torch.randint(300, (2, 2000), generator=torch.Generator().manual_seed(0))
    near, far = (ew.to_block(ew.graph(tuple(ends * scale))) for scale in (1, 2**40))
    assert all(map(torch.equal, near.edges(), far.edges()))
    assert torch.equal(near.srcdata[ew.NID] * 2**40, far.srcdata[ew.NID])


def test_the_callers_nodes_are_not_kept():
    g, nodes = ew.graph(([1, 2], [2, 3])), torch.tensor([3, 2])
    blocks = [ew.to_block(g, nodes), *sample_blocks(g, nodes, [1])]
    nodes.zero_()
    assert [nodes_of(block, "dst") for block in blocks] == [[3, 2], [3, 2]]


@each_idtype
@pytest.mark.parametrize("typed", [False, True])
def test_the_fused_step_equals_sampling_and_then_to_block(idtype, typed):
    cases = itertools.product([0, 2, -1], [None, "w"], [False, True], [False, True])
    for seed, (fanout, prob, replace, first) in enumerate(cases):
        g = shop(idtype) if typed else skewed_graph(seed, idtype)
        nodes = {"user": [1, 0], "item": [2]} if typed else [5, 0, 11, 1]
        options = {
            "exclude_edges": {"follows": [1]} if typed else range(20),
            "exclude_first": first,
        }
        with ew.random.seeded(seed):
            fused = g.sample_neighbors_fused(nodes, fanout, "in", prob, replace, **options)
        with ew.random.seeded(seed):
            frontier = g.sample_neighbors(nodes, fanout, "in", prob, replace, **options)
        block = ew.to_block(frontier, nodes)
        assert_is_part_of(fused, g)
        for ntype, side in itertools.product(g.ntypes, ["src", "dst"]):
            assert nodes_of(fused, side, ntype) == nodes_of(block, side, ntype)
        for etype in g.etypes:
            assert edge_ids(fused, etype) == edge_ids(frontier, etype)
            assert torch.equal(fused.in_degrees(etype=etype), block.in_degrees(etype=etype))


@each_idtype
def test_each_hop_starts_from_the_sources_of_the_next(idtype):
    g = shop(idtype)
    only_buys = dict.fromkeys(g.etypes, 0) | {"buys": 1}
    blocks = sample_blocks(g, {"item": [2, 1]}, [-1, 2, only_buys], exclude_eids={"tempts": [0]})
    assert blocks[2].num_edges() == blocks[2].num_edges("buys") == 2
    assert nodes_of(blocks[2], "dst", "item") == [2, 1]
    for (inner, outer), ntype in itertools.product(itertools.pairwise(blocks), g.ntypes):
        assert nodes_of(inner, "dst", ntype) == nodes_of(outer, "src", ntype)
    for block in blocks:
        assert_is_part_of(block, g)
        assert 0 not in edge_ids(block, "tempts")
    assert sample_blocks(g, {"item": [2]}, []) == []


def test_out_edges_are_reversed_for_layers_but_not_by_dgls_function():
    g = shop()
    [block] = sample_blocks(g, {"user": [0]}, [-1], edge_dir="out")
    assert ("item", "buys", "user") in block.canonical_etypes
    assert nodes_of(block, "src", "item") == [0, 1] and block.in_degrees(etype="buys").tolist() == [
        2
    ]
    fused = g.sample_neighbors_fused({"user": [0]}, -1, "out")
    assert_is_part_of(fused, g)
    assert edge_ids(fused, "follows") == [3, 6] and nodes_of(fused, "dst", "user") == [0, 1, 2]


def test_kernels_read_blocks_as_they_are(monkeypatch):
    g = large_graph()
    g.ndata["h"] = torch.rand(g.num_nodes(), 4, requires_grad=True)

    def check(block):
        block.update_all(fn.u_mul_e("h", "w", "m"), fn.sum("m", "out"))
        ids, out = block.edata[ew.EID], block.dstdata["out"]
        messages = g.ndata["h"][g.edges()[0][ids]] * g.edata["w"][ids, None]
        expected = torch.zeros_like(out).index_add(0, block.edges()[1], messages)
        torch.testing.assert_close(out, expected)
        gradients = [torch.autograd.grad(y.square().sum(), g.ndata["h"]) for y in (out, expected)]
        torch.testing.assert_close(*gradients)

    check(sample_blocks(g, [0, 1], [3])[0])
    # Neither another compilation nor another native graph.
    monkeypatch.setattr(ew.ir, "compile", None)
    monkeypatch.setattr(ew.ir, "Graph", type("Unmade", (), {"__init__": None}))
    for size in 0, 1, 700:
        for block in sample_blocks(g, torch.arange(size), [15, -1]):
            check(block)
    check(g.sample_neighbors_fused([9, 4], 5))


def test_a_block_outlives_its_graph_and_its_memory_is_not_reused():
    g = large_graph()
    [block] = sample_blocks(g, g.nodes(), [-1])
    copy, origins = (
        pickle.loads(pickle.dumps(block)),
        _native.graph_ids(block.structure.native, "origin"),
    )
    del block
    for _ in range(3):
        sample_blocks(g, g.nodes().flip(0), [-1])
    del g
    ew.ir.release_workspace()
    assert origins.tolist() == edge_ids(copy)
