"""One seed value gives one sample, and kept sums of weights never give another."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from sampling_scenes import edge_ids, large_graph, star

import edgewise as ew
from edgewise import _native
from edgewise.sampling import sample_blocks


@pytest.fixture(autouse=True)
def unseeded(monkeypatch):
    monkeypatch.setattr(ew.random, "_shared", None)


def contents(blocks):
    return [(edge_ids(block), block.srcdata[ew.NID].tolist()) for block in blocks]


def test_any_thread_count_gives_one_sample():
    g = large_graph()
    nodes, types = g.nodes(), torch.arange(g.num_edges()) % 3
    tagged = ew.sort_csc_by_tag(g, types, tag_type="edge")

    def samples(threads):
        ew.ir.set_num_threads(threads)
        ew.seed(3)
        frontiers = [
            g.sample_neighbors(nodes, 4, exclude_edges=range(5000)),
            g.sample_neighbors(nodes, 4, "out", "w", True),
            g.sample_etype_neighbors(nodes, [1, 2, 3], prob="w", etypes=types),
            tagged.sample_neighbors_biased(nodes, 4, [1, 2, 3]),
            g.select_topk(4, "w"),
        ]
        return [*map(edge_ids, frontiers), contents(sample_blocks(g, nodes, [20, 3], prob="w"))]

    try:
        assert samples(1) == samples(2) == samples(5)
    finally:
        ew.ir.set_num_threads(0)


def test_python_threads_may_share_a_graph():
    def sample(g, seed):
        return contents(sample_blocks(g, range(500), [3, 3], prob="w", seed=seed, threads=1))

    shared, alone = large_graph(), large_graph()
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(sample, [shared] * 8, range(8)))
    assert found == [sample(alone, seed) for seed in range(8)]


def test_the_first_sample_after_seeding_uses_that_value():
    g = star(1000)
    ew.seed(-7)
    ew.rand_graph(5, 5)
    first, second = (edge_ids(g.sample_neighbors([0], 5)) for _ in range(2))
    assert first == edge_ids(sample_blocks(g, [0], [5], seed=2**64 - 7)[0]) != second
    ew.seed(-7)
    assert [edge_ids(g.sample_neighbors([0], 5)) for _ in range(2)] == [first, second]


def test_samples_follow_pytorchs_seed_until_then():
    def sample(value):
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(value)
            return edge_ids(star(1000).sample_neighbors([0], 5))

    assert sample(1) == sample(1) != sample(2)


def test_a_threads_own_seed_leaves_the_others_alone():
    ew.seed(1)
    seen = []
    with ew.random.seeded(2):
        other = threading.Thread(target=lambda: seen.append(ew.random.draw_seed()))
        other.start()
        other.join()
        seen.append(ew.random.draw_seed())
    assert seen == [1, 2] and ew.random.draw_seed() not in seen


@pytest.mark.parametrize("edge_dir", ["in", "out"])
def test_sums_are_made_once_and_change_nothing(monkeypatch, edge_dir):
    g, made, make = large_graph(), [], _native.CumulativeWeights
    monkeypatch.setattr(_native, "CumulativeWeights", lambda *given: made.append(1) or make(*given))
    options = {"edge_dir": edge_dir, "prob": "w", "exclude_eids": range(99), "exclude_first": True}
    samples = []
    for count in 0, 1, 1:
        samples.append(contents(sample_blocks(g, range(1000), [-1, 12], seed=1, **options)))
        assert len(made) == count
    assert samples[0] == samples[1] == samples[2]


EDITS = {
    "one element": lambda w: w[7:8].fill_(1e9),
    "through detach": lambda w: w.detach()[7].add_(1e9),
    "through data": lambda w: w.data.copy_(w.flip(0)),
    "through NumPy": lambda w: w.numpy().fill(1),
    "new data": lambda w: setattr(w, "data", w.index_fill(0, torch.tensor(7), 1e9)),
}


@pytest.mark.parametrize("edit", EDITS)
def test_edited_weights_are_read_again(edit):
    def sample(g):
        return contents(sample_blocks(g, g.nodes(), [1], prob="w", seed=1))

    g, fresh = large_graph(), large_graph()
    before = [sample(g), sample(g)]
    for graph in g, fresh:
        EDITS[edit](graph.edata["w"])
    assert sample(g) == sample(g) == sample(fresh) != before[0]


def test_weights_made_in_inference_mode_are_read_each_time():
    with torch.inference_mode():
        g = large_graph()
        for _ in range(3):
            g.sample_neighbors([0], 1, prob="w")
        edge = int(g.in_edges(0, "eid")[1])
        g.edata["w"][edge] = 1e30
        assert edge_ids(g.sample_neighbors([0], 1, prob="w")) == [edge]


def test_edited_types_are_read_again():
    g = large_graph()
    types, edge = torch.zeros(g.num_edges(), dtype=torch.int64), int(g.in_edges(0, "eid")[1])
    assert not edge_ids(g.sample_etype_neighbors([0], [0, 1], etypes=types))
    types[edge] = 1
    assert edge_ids(g.sample_etype_neighbors([0], [0, 1], etypes=types)) == [edge]
