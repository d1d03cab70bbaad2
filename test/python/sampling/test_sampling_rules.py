"""Which edges each sampler may return."""

import itertools
import random

import pytest
import torch
from sampling_scenes import (
    ID_TYPES,
    assert_is_part_of,
    assert_obeys_fanout,
    chosen_for,
    edge_ids,
    edges_at,
    shop,
    skewed_graph,
    star,
)

import edgewise as ew
from edgewise.graphs.lazy import is_pending
from edgewise.sampling import (
    sample_etype_neighbors,
    sample_neighbors,
    sample_neighbors_biased,
    select_topk,
)

each_idtype = pytest.mark.parametrize("idtype", ID_TYPES)
each_direction = pytest.mark.parametrize("edge_dir", ["in", "out"])
SORTS = {"in": ew.sort_csc_by_tag, "out": ew.sort_csr_by_tag}
CASES = list(itertools.product([0, 1, 3, 9, 100, -1], [False, True]))


@pytest.fixture(autouse=True)
def repeatable():
    with ew.random.seeded(0):
        yield


@each_idtype
@each_direction
@pytest.mark.parametrize("prob", [None, "w", "mask"])
def test_the_fanout_table(idtype, edge_dir, prob):
    for seed, (fanout, replace) in enumerate(CASES):
        g, nodes = skewed_graph(seed, idtype), [11, 0, 4, 1, 7]
        sample = sample_neighbors(g, nodes, fanout, edge_dir, prob, replace)
        assert_is_part_of(sample, g)
        for node in range(g.num_nodes()):
            edges = edges_at(g, node, edge_dir) if node in nodes else []
            candidates = [edge for edge in edges if not prob or g.edata[prob][edge] > 0]
            assert_obeys_fanout(chosen_for(sample, node, edge_dir), candidates, fanout, replace)


@each_direction
@pytest.mark.parametrize("replace", [False, True])
def test_five_nodes_without_edges_give_none(edge_dir, replace):
    g = ew.graph(([], []), num_nodes=5)
    g.edata["w"] = torch.ones(0)
    tagged = SORTS[edge_dir](g, [0, 1, 0, 1, 0])
    for sample in (
        sample_neighbors(g, [1, 2], 2, edge_dir, replace=replace),
        sample_neighbors(g, [1, 2], 2, edge_dir, "w", replace),
        sample_neighbors(g, [], 2, edge_dir, replace=replace),
        sample_etype_neighbors(g, [1, 2], [0, 0], [2], edge_dir, replace=replace),
        sample_etype_neighbors(g, [1, 2], None, [2], edge_dir, replace=replace, etypes=[]),
        sample_neighbors_biased(tagged, [1, 2], 2, [1, 1], edge_dir, replace=replace),
        select_topk(g, 2, "w", edge_dir=edge_dir),
    ):
        assert (sample.num_nodes(), sample.num_edges()) == (5, 0)
    assert sample_neighbors(ew.graph(([], [])), [], 2).num_nodes() == 0


@pytest.mark.parametrize(
    "dtype", [torch.float32, torch.float64, torch.float16, torch.bfloat16, torch.bool, torch.uint8]
)
def test_weights_0_0_1_give_the_third_edge_alone(dtype):
    g = star(3)
    g.edata["w"] = torch.tensor([[0], [0], [1]]).to(dtype)
    assert edge_ids(sample_neighbors(g, [0], 2, prob="w")) == [2]
    assert edge_ids(sample_neighbors(g, [0], -1, prob="w", replace=True)) == [2]
    assert edge_ids(sample_neighbors(g, [0], 2, prob="w", replace=True)) == [2, 2]


@pytest.mark.parametrize(
    "weights",
    [[1e308, 1e308, 0, 1e308, 1e-320], [1, 1e-100, 0, 1e-200, 5e-324], [5e-324] * 2 + [0]],
)
def test_no_weight_is_too_large_or_too_small(weights):
    g = star(len(weights))
    g.edata["w"] = torch.tensor(weights, dtype=torch.float64)
    positive = [edge for edge, weight in enumerate(weights) if weight]
    fanout = len(positive) - 1
    ids = edge_ids(sample_neighbors(g, [0] * 100, fanout, prob="w"))
    assert len(ids) == 100 * fanout
    assert set(ids) == ({0, 1, 3} if len(weights) == 5 else {0, 1})


def test_a_repeated_seed_is_sampled_for_each_occurrence():
    ids = sample_neighbors(star(1000), [0, 0, 0], 4).edata[ew.EID].view(3, 4)
    assert len({frozenset(row) for row in ids.tolist()}) == 3


def test_a_fanout_near_a_large_degree_gives_distinct_edges():
    g = star(50_000)
    g.edata["w"] = torch.linspace(0.01, 1, 50_000)
    for prob in None, "w":
        ids = sample_neighbors(g, [0], 49_990, prob=prob).edata[ew.EID]
        assert len(ids) == len(ids.unique()) == 49_990


@each_idtype
@each_direction
def test_each_relation_has_its_own_fanout_and_weights(idtype, edge_dir):
    g, nodes = shop(idtype), {"user": [0, 1], "item": 2}
    del g.edges["tempts"].data["w"]
    fanouts = {"follows": 2, ("user", "buys", "item"): -1, "tempts": 1, "sells": 0}
    sample = sample_neighbors(g, nodes, fanouts, edge_dir, "w")
    assert_is_part_of(sample, g)
    for etype, fanout in fanouts.items():
        ntype = g.to_canonical_etype(etype)[2 if edge_dir == "in" else 0]
        weights = g.edges[etype].data.get("w", torch.ones(g.num_edges(etype)))
        for node in range(g.num_nodes(ntype)):
            is_seed = node in {"user": [0, 1], "item": [2], "shop": []}[ntype]
            edges = [e for e in edges_at(g, node, edge_dir, etype) if is_seed and weights[e] > 0]
            assert_obeys_fanout(chosen_for(sample, node, edge_dir, etype), edges, fanout, False)


def test_relations_with_the_same_edges_are_sampled_independently():
    edges = star(1000).edges()
    g = ew.heterograph({("n", "a", "n"): edges, ("n", "b", "n"): edges})
    sample = sample_neighbors(g, [0], 5)
    assert not set(edge_ids(sample, "a")) & set(edge_ids(sample, "b"))


@each_direction
@pytest.mark.parametrize("prob", [None, "w"])
def test_edges_are_excluded_after_sampling_or_before(edge_dir, prob):
    for seed, (fanout, replace) in enumerate(CASES):
        g, nodes = skewed_graph(seed), torch.arange(12)
        excluded = torch.tensor(random.Random(seed).choices(range(70), k=30))
        originals = [each.clone() for each in (nodes, excluded, g.edata["w"])]
        samples = []
        for options in {}, {"exclude_first": False}, {"exclude_first": True}:
            with ew.random.seeded(seed):
                options |= {"exclude_edges": excluded} if options else {}
                samples += [sample_neighbors(g, nodes, fanout, edge_dir, prob, replace, **options)]
        plain, after, before = samples
        assert edge_ids(after) == [edge for edge in edge_ids(plain) if edge not in excluded]
        for node in range(12):
            edges = [edge for edge in edges_at(g, node, edge_dir) if edge not in excluded]
            candidates = [edge for edge in edges if not prob or g.edata[prob][edge] > 0]
            assert_obeys_fanout(chosen_for(before, node, edge_dir), candidates, fanout, replace)
        assert_is_part_of(after, g)
        assert all(map(torch.equal, originals, (nodes, excluded, g.edata["w"])))


def test_excluded_edges_go_by_relation():
    g = shop()
    nodes = {ntype: g.nodes(ntype) for ntype in g.ntypes}
    sample = sample_neighbors(g, nodes, -1, exclude_edges={"buys": [0, 4], "sells": []})
    assert sorted(edge_ids(sample, "buys")) == [1, 2, 3]
    assert sample.num_edges() == g.num_edges() - 2


@each_idtype
@each_direction
@pytest.mark.parametrize("given", ["offsets", "sorted", "shuffled"])
def test_each_type_of_edge_has_its_own_fanout(idtype, edge_dir, given):
    offsets, fanouts = [0, 30, 30, 45, 60, 70], torch.tensor([2, 5, -1, 0, 3])
    for seed, (replace, form) in enumerate(itertools.product([False, True], range(3))):
        g = skewed_graph(seed, idtype)
        types = torch.repeat_interleave(torch.tensor(offsets).diff())
        if given == "shuffled":
            types = types[random.Random(seed).sample(range(70), 70)]
        weights = g.edata["w"] if form else torch.ones(70)
        prob = [None, "w", [weights[types == etype] for etype in range(5)]][form]
        typing = {"etype_offset": offsets} if given == "offsets" else {"etypes": types}
        sample = sample_etype_neighbors(
            g, g.nodes(), fanout=fanouts, edge_dir=edge_dir, prob=prob, replace=replace, **typing
        )
        assert_is_part_of(sample, g)
        for node, etype in itertools.product(range(12), range(5)):
            chosen = [edge for edge in chosen_for(sample, node, edge_dir) if types[edge] == etype]
            edges = [e for e in edges_at(g, node, edge_dir) if types[e] == etype and weights[e] > 0]
            assert_obeys_fanout(chosen, edges, fanouts[etype], replace)


def test_types_may_be_a_field_and_some_may_lack_weights():
    g = star(4)
    g.edata["type"] = torch.tensor([1, 0, 1, 0])
    prob = [torch.tensor([]), torch.tensor([False, True]), None]
    assert edge_ids(g.sample_etype_neighbors([0], [-1, 2, 7], prob=prob, etypes="type")) == [
        1,
        3,
        2,
    ]


@each_idtype
@each_direction
@pytest.mark.parametrize("ascending", [False, True])
def test_top_k_goes_by_weight_and_then_by_id(idtype, edge_dir, ascending):
    for seed, k in enumerate([0, 1, 3, 100, -1]):
        g = skewed_graph(seed, idtype)
        g.edata["w"] = (g.edata["w"] - 1).index_fill(0, torch.tensor([3, 9]), torch.inf)
        keys = (g.edata["w"] if ascending else -g.edata["w"]).tolist()
        sample = select_topk(g, k, "w", None, edge_dir, ascending)
        assert_is_part_of(sample, g)
        for node in range(12):
            ranked = sorted(edges_at(g, node, edge_dir), key=lambda edge: (keys[edge], edge))
            assert chosen_for(sample, node, edge_dir) == (ranked if k == -1 else ranked[:k])


def test_top_k_goes_by_relation_and_tells_large_integers_apart():
    g = shop()
    g.edges["buys"].data["w"] = 2**60 + torch.tensor([0, 0, 1, 3, 2])
    sample = g.select_topk({"follows": 1, "buys": 2, "tempts": 0, "sells": -1}, "w", {"item": [2]})
    expected = {"follows": [], "buys": [3, 4], "tempts": [], "sells": [1, 0]}
    assert {etype: edge_ids(sample, etype) for etype in g.etypes} == expected


@each_idtype
@each_direction
def test_neighbours_are_sorted_by_tag(idtype, edge_dir):
    ends = [0] * 5, [0, 1, 2, 3, 4]
    g = ew.graph(ends if edge_dir == "out" else ends[::-1], idtype=idtype)
    listed = ew.DGLGraph.successors if edge_dir == "out" else ew.DGLGraph.predecessors
    for tag_type in "node", "edge":
        tagged = SORTS[edge_dir](g, torch.tensor([1, 1, 0, 2, 0]), tag_type=tag_type)
        assert listed(tagged, 0).tolist() == listed(tagged.long(), 0).tolist() == [2, 4, 0, 1, 3]
        assert tagged.adj_tensors("csr" if edge_dir == "out" else "csc")[1].tolist()[:2] == [2, 4]
        assert tagged.ndata["_TAG_OFFSET"].tolist() == [[0, 2, 4, 5]] + [[0] * 4] * 4
        assert tagged.ndata["_TAG_OFFSET"].dtype == idtype
        assert all(map(torch.equal, tagged.edges(), g.edges()))
    assert listed(g, 0).tolist() == [0, 1, 2, 3, 4] and not g.ndata


def test_a_mailbox_stays_in_the_order_of_ids_after_sorting():
    tagged = ew.sort_csc_by_tag(star(3), [2, 1, 0], tag_type="edge")
    assert ew.adjacency.degree_buckets(tagged.structure)[1].tolist() == [0, 1, 2]


@each_idtype
@each_direction
def test_biased_sampling_skips_tags_without_bias(idtype, edge_dir):
    for seed, (fanout, replace) in enumerate(CASES):
        ends = skewed_graph(seed).edges()
        g = ew.heterograph({("u", "to", "v"): ends}, {"u": 12, "v": 12}, idtype=idtype)
        tags, bias = torch.arange(12) % 4, [1e300, 0, 1e-300, 1e300]
        tagged = SORTS[edge_dir](g, tags, "starts")
        sample = sample_neighbors_biased(
            tagged, range(12), fanout, bias, edge_dir, "starts", replace
        )
        assert_is_part_of(sample, tagged)
        for node in range(12):
            edges = [
                e for e in edges_at(g, node, edge_dir) if bias[tags[ends[edge_dir == "out"][e]]]
            ]
            assert_obeys_fanout(chosen_for(sample, node, edge_dir), edges, fanout, replace)


@each_direction
@pytest.mark.parametrize("allowed", ["coo", "csr", "csc"])
def test_any_one_format_is_enough(edge_dir, allowed):
    def samples(g):
        with ew.random.seeded(1):
            tagged = SORTS[edge_dir](g, torch.arange(12) % 2)
            return [
                edge_ids(sample_neighbors(g, [0, 1], 2, edge_dir, "w")),
                edge_ids(g.sample_neighbors_fused([0, 1], 2, edge_dir)),
                edge_ids(sample_etype_neighbors(g, [0, 1], [0, 9, 70], [1, 2], edge_dir)),
                edge_ids(sample_neighbors_biased(tagged, [0, 1], 2, [1, 2], edge_dir)),
                edge_ids(select_topk(g, 2, "w", [0, 1], edge_dir)),
            ]

    restricted = skewed_graph(0).formats(allowed)
    assert samples(restricted) == samples(skewed_graph(0))
    assert restricted.formats() == {"created": [allowed], "not created": []}


def test_ids_beyond_int32():
    far = 2**40
    g = ew.heterograph({("u", "to", "v"): ([far, 3, far + 1], [1, 1, 0])})
    g.edata["w"] = torch.tensor([1.0, 0, 2])
    assert sample_neighbors(g, {"v": [1]}, 1, prob="w").edges()[0].tolist() == [far]
    [block] = ew.sampling.sample_blocks(g, {"v": [0, 1], "u": [3]}, [-1])
    assert block.srcnodes["u"].data[ew.NID].tolist() == [3, far + 1, far]
    assert [end.tolist() for end in block.edges()] == [[1, 2, 0], [0, 1, 1]]


def test_fields_are_gathered_when_read_and_pass_gradients():
    g = star(4)
    g.ndata["x"] = torch.ones(5)
    g.edata["w"] = weights = torch.tensor([0.0, 2, 0, 3], requires_grad=True)
    sample = sample_neighbors(g, [0], 2, prob="w")
    assert is_pending(sample._edge_fields(0), "w")
    sample.edata["w"].sum().backward()
    assert weights.grad.tolist() == [0, 1, 0, 1]
    for sampler in sample_neighbors, ew.sampling.sample_neighbors_fused:
        bare = sampler(g, [0], 2, copy_ndata=False, copy_edata=False)
        assert {*bare.srcdata, *bare.dstdata, *bare.edata} == {ew.EID}


@pytest.mark.parametrize("seeds", [[0], {"_N": [0]}])
def test_a_blocks_seeds_are_on_the_side_that_is_sampled(seeds):
    graph = ew.graph(([1, 2, 3, 0, 2, 3, 0], [0, 0, 0, 1, 1, 1, 2]))
    graph.edata["w"] = torch.arange(7.0)
    block = ew.to_block(graph, [0, 1, 2])
    for edge_dir, edges in [("in", [0, 1, 2]), ("out", [3, 6])]:
        every = ew.sampling.sample_neighbors(block, seeds, -1, edge_dir)
        top = ew.sampling.select_topk(block, 1, "w", seeds, edge_dir)
        assert (every.edata[ew.EID].tolist(), top.edata[ew.EID].tolist()) == (edges, edges[-1:])


@pytest.mark.parametrize("edge_dir", ["in", "out"])
def test_far_more_nodes_than_edges(edge_dir):
    far = 2**50 - 1
    ends = [1, far, 3, 0], [far, far, far, 1]
    graph = ew.graph(ends if edge_dir == "in" else ends[::-1], num_nodes=far + 1).formats("coo")
    graph.edata["w"] = torch.tensor([2.0, 0, 3, 1])
    for sample, edges in [
        (ew.sampling.sample_neighbors(graph, [1, 7, far], -1, edge_dir, "w"), [3, 0, 2]),
        (ew.sampling.select_topk(graph, 1, "w", [far, 2**40, 1], edge_dir), [2, 3]),
    ]:
        assert (sample.num_nodes(), sample.edata[ew.EID].tolist()) == (far + 1, edges)
        assert torch.equal(torch.stack(sample.edges()), torch.stack(graph.find_edges(edges)))
