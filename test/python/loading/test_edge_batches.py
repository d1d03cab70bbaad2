"""Batches of edges, what they exclude, and their negative pairs."""

import collections
import itertools

import pytest
import scipy.stats
import torch
from loader_scenes import (
    FOLLOWS,
    PLAYED_BY,
    PLAYS,
    ByHand,
    check_blocks,
    ids_of,
    plain_graph,
    random_ends,
    typed_graph,
)

import edgewise as ew
from edgewise.base import DGLWarning
from edgewise.dataloading import DataLoader, NeighborSampler, Sampler, as_edge_prediction_sampler
from edgewise.dataloading.negative_sampler import GlobalUniform, Uniform
from edgewise.sampling import global_uniform_negative_sampling

PLAIN = ("_N", "_E", "_N")
REVERSES = torch.arange(400).roll(200)


def pairs_of(src, dst):
    return list(zip(src.tolist(), dst.tolist(), strict=True))


def original_pairs(graph, relation):
    src, dst = graph.edges(etype=relation)
    sources, destinations = (graph.nodes[ntype].data[ew.NID] for ntype in relation[::2])
    return pairs_of(sources[src], destinations[dst])


def check_pair_graph(g, pairs, blocks):
    for ntype in g.ntypes:
        assert ids_of(pairs.nodes, ntype) == ids_of(blocks[-1].dstnodes, ntype)
    for relation in g.canonical_etypes:
        edges = pairs.edges[relation].data[ew.EID]
        assert original_pairs(pairs, relation) == pairs_of(*g.find_edges(edges, relation))
        assert torch.equal(pairs.edges[relation].data["w"], g.edges[relation].data["w"][edges])


@pytest.mark.parametrize("idtype", [torch.int32, torch.int64])
@pytest.mark.parametrize(
    ("exclude", "banned"),
    [
        (None, lambda ids: []),
        ("self", lambda ids: ids),
        ("reverse_id", lambda ids: ids + [(e + 200) % 400 for e in ids]),
        (lambda ids: ids // 2, lambda ids: [e // 2 for e in ids]),
        (torch.arange(100), lambda ids: range(100)),
    ],
)
def test_the_blocks_lack_exactly_the_excluded_edges(idtype, exclude, banned):
    g, seen = plain_graph(idtype), []
    sampler = as_edge_prediction_sampler(
        NeighborSampler([-1, -1]), exclude, REVERSES, prefetch_labels=["w"]
    )
    for _, pairs, blocks in DataLoader(g, range(150, 250), sampler, batch_size=40, shuffle=True):
        ids = pairs.edata[ew.EID].tolist()
        check_pair_graph(g, pairs, blocks)
        check_blocks(g, blocks, [-1, -1], {PLAIN: banned(ids)})
        assert pairs.idtype == idtype
        seen += ids
    assert sorted(seen) == [*range(150, 250)]


@pytest.mark.parametrize("exclude", ["reverse_types", "reverse_id"])
@pytest.mark.parametrize(("inner", "fanouts"), [(NeighborSampler([-1]), [-1]), (ByHand(), [3, 2])])
def test_reverse_edges_of_several_types_are_excluded(exclude, inner, fanouts):
    g, seeds = typed_graph(), {"plays": range(20), PLAYED_BY: range(10, 30), "follows": [3]}
    sampler = as_edge_prediction_sampler(
        inner,
        exclude,
        reverse_eids={etype: g.edges("eid", etype=etype).flip(0) for etype in g.etypes},
        reverse_etypes={"plays": "played-by", "played-by": "plays"},
        negative_sampler=Uniform(2),
    )
    for _, pairs, negatives, blocks in DataLoader(g, seeds, sampler, batch_size=15, shuffle=True):
        own = {relation: ids_of(pairs.edges, relation) for relation in g.canonical_etypes}
        if exclude == "reverse_id":
            banned = {r: ids + [g.num_edges(r) - 1 - e for e in ids] for r, ids in own.items()}
        else:
            banned = own | dict.fromkeys([PLAYS, PLAYED_BY], own[PLAYS] + own[PLAYED_BY])
        check_pair_graph(g, pairs, blocks)
        check_blocks(g, blocks, fanouts, banned)
        for relation in own:
            sources = [u for u, _ in original_pairs(pairs, relation) for _ in range(2)]
            assert [u for u, _ in original_pairs(negatives, relation)] == sources


@pytest.mark.parametrize("negative", [Uniform(3), GlobalUniform(3)])
def test_a_seed_fixes_the_negative_pairs(negative):
    g = plain_graph(torch.int32)
    sampler = as_edge_prediction_sampler(NeighborSampler([2]), negative_sampler=negative)

    def drawn(seed, **options):
        ew.seed(seed)
        loader = DataLoader(g, range(30), sampler, batch_size=10, **options)
        return [original_pairs(batch[2], PLAIN) for batch in loader]

    wanted = drawn(1, use_prefetch_thread=False)
    assert wanted == drawn(1, num_workers=2) != drawn(2) and [*map(len, wanted)] == [30] * 3


def test_a_function_serves_as_a_negative_sampler():
    g = plain_graph()
    sampler = as_edge_prediction_sampler(
        NeighborSampler([2]), negative_sampler=lambda g, ids: (ids, ids + 40)
    )
    ((_, pairs, negatives, blocks),) = DataLoader(g, [1, 2], sampler, batch_size=2)
    assert original_pairs(negatives, PLAIN) == [(1, 41), (2, 42)]
    check_pair_graph(g, pairs, blocks)


def is_uniform(draws, candidates):
    counts = collections.Counter(draws)
    assert counts.keys() == set(candidates)
    return scipy.stats.chisquare(list(counts.values())).pvalue > 1e-3


def test_per_source_destinations_are_uniform_over_their_type():
    ew.seed(0)
    src, dst = Uniform(3000)(typed_graph(), {"plays": torch.tensor([5])})[PLAYS]
    assert is_uniform(dst.tolist(), range(12)) and len(src.unique()) == 1


@pytest.mark.parametrize("no_loops", [False, True])
@pytest.mark.parametrize("kinds", [("a", "a"), ("a", "b")])
def test_global_pairs_are_exactly_those_that_are_no_edge(no_loops, kinds):
    for seed, (count, edges) in enumerate(itertools.product([1, 2, 5], [0, 3, 20, 200])):
        counts = {"b": count + 1, "a": count}
        ends = random_ends(count, counts[kinds[1]], edges, seed)
        g = ew.heterograph(
            {(kinds[0], "e", kinds[1]): ends}, {kind: counts[kind] for kind in kinds}
        )
        free = set(itertools.product(range(count), range(counts[kinds[1]]))) - {*pairs_of(*ends)}
        free = {(u, v) for u, v in free if u != v or not no_loops or kinds[1] == "b"}
        assert sorted(pairs_of(*global_uniform_negative_sampling(g, 99, no_loops))) == sorted(free)
        repeating = pairs_of(*g.global_uniform_negative_sampling(99, no_loops, replace=True))
        assert set(repeating) <= free and len(repeating) == (99 if free else 0)


@pytest.mark.parametrize("replace", [False, True])
def test_global_pairs_are_uniform(replace):
    ew.seed(0)
    g = ew.graph(([0, 0, 1, 3, 3, 2], [1, 1, 1, 0, 2, 3]))
    free = set(itertools.permutations(range(4), 2)) - {*pairs_of(*g.edges())}
    draws = [pairs_of(*global_uniform_negative_sampling(g, 3, replace=replace)) for _ in range(600)]
    assert is_uniform(itertools.chain(*draws), free)
    assert any(len(set(draw)) < 3 for draw in draws) == replace


def test_global_pairs_of_a_huge_graph_need_no_table_of_nodes():
    src, dst = global_uniform_negative_sampling(ew.graph(([0], [1]), num_nodes=3 * 10**9), 1000)
    assert len(src) == 1000 and min(src.max(), dst.max()) > 2**31 and (src != dst).all()


def test_excluding_an_edge_that_the_graph_lacks_is_a_warning():
    g = plain_graph()
    sampler = as_edge_prediction_sampler(NeighborSampler([-1]), "reverse_id", REVERSES + 400)
    with pytest.warns(DGLWarning, match="edge 603"):
        _, _, blocks = sampler.sample(g, torch.tensor([3]))
    check_blocks(g, blocks, [-1], {PLAIN: [3]})


@pytest.mark.parametrize(
    ("seeds", "options", "message"),
    [
        ({"plays": [0]}, {"exclude": "reverse"}, "got 'reverse'"),
        ({"plays": [0]}, {"exclude": "reverse_id"}, "needs reverse_eids"),
        ({"plays": [0]}, {"exclude": "reverse_types"}, "needs reverse_etypes"),
        ({"plays": [0]}, {"exclude": "reverse_types", "reverse_etypes": {"plays": "x"}}, "'x'"),
        ({"plays": [0]}, {"exclude": "reverse_id", "reverse_eids": {FOLLOWS: [0]}}, "plays"),
        ({"plays": [8]}, {"exclude": "reverse_id", "reverse_eids": {PLAYS: [0]}}, "got 8"),
        ({"plays": [0]}, {"negative_sampler": lambda g, ids: {PLAYS: ([0], [12])}}, "12"),
        ({"plays": [0]}, {"negative_sampler": lambda g, ids: {PLAYS: None}}, "got None"),
        ({"plays": [90]}, {}, "90"),
        ({"likes": [0]}, {}, "likes"),
        ([0], {}, "type"),
    ],
)
def test_bad_input_is_named(seeds, options, message):
    with pytest.raises(ew.DGLError, match=message):
        sampler = as_edge_prediction_sampler(NeighborSampler([2]), **options)
        list(DataLoader(typed_graph(), seeds, sampler))


def test_a_sampler_that_cannot_exclude_is_refused():
    with pytest.raises(TypeError, match="third argument"):
        as_edge_prediction_sampler(Sampler())


def test_a_slice_whose_types_are_not_in_order_gets_negative_pairs():
    g = ew.heterograph({("u", "p", "g"): ([0, 1, 2], [0, 0, 1]), ("u", "f", "u"): ([0], [1])})
    loading = ew.dataloading
    sampler = loading.as_edge_prediction_sampler(
        loading.MultiLayerFullNeighborSampler(1),
        negative_sampler=loading.negative_sampler.Uniform(2),
    )
    ((_, _, negative, _),) = loading.DataLoader(g["p"], {"p": [1, 2]}, sampler, batch_size=2)
    assert negative.nodes["u"].data[ew.NID][negative.edges()[0]].tolist() == [1, 1, 2, 2]


def test_apply_each_goes_one_level_deep():
    assert ew.apply_each({"a": [1]}, list.__add__, [2]) == {"a": [1, 2]}
    assert (ew.apply_each(([1], []), len), ew.apply_each(-3, abs)) == ([1, 0], 3)
