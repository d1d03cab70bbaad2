"""Chi-square tests of whole samples against their exact chances, and that they can fail."""

import itertools
import random
from collections import Counter

import pytest
import torch
from sampling_scenes import star
from scipy.stats import chisquare

import edgewise as ew
from edgewise import sampling
from edgewise.sampling import weights as kept_weights

TRIALS = 20_000
WEIGHTS = [4.0, 1.0, 0.0, 2.5, 0.5, 3.0, 2.0]
TAGS, BIAS = [2, 0, 1, 0, 2, 2, 3], [3.0, 0.0, 1.0, 2.0]
each_kind = pytest.mark.parametrize("replace", [False, True])


@pytest.fixture(autouse=True)
def repeatable():
    with ew.random.seeded(0):
        yield


def chances(weights, fanout, replace=False):
    """Of each set of edges, if each draw takes a remaining edge in proportion to its weight."""
    edges, found = [edge for edge, weight in enumerate(weights) if weight], Counter()
    for order in itertools.product(edges, repeat=fanout):
        if replace or len(set(order)) == fanout:
            chance = 1.0
            for draw, edge in enumerate(order):
                remaining = [each for each in edges if replace or each not in order[:draw]]
                chance *= weights[edge] / sum(weights[each] for each in remaining)
            found[tuple(sorted(order))] += chance
    return found


def fits(ids, expected):
    """Whether ``TRIALS`` sets of edge ids, one after another, pass at the level of 0.001."""
    counts = Counter(map(tuple, torch.as_tensor(ids).view(TRIALS, -1).sort().values.tolist()))
    if not counts.keys() <= expected.keys():
        return False
    # The test needs about five in each class, so the rare ones form one.
    classes = [[edges] for edges, chance in expected.items() if chance * TRIALS >= 5]
    classes[0] += [edges for edges, chance in expected.items() if chance * TRIALS < 5]
    observed = [sum(counts[edges] for edges in each) for each in classes]
    wanted = [sum(expected[edges] for edges in each) * TRIALS for each in classes]
    return chisquare(observed, wanted).pvalue > 0.001


def draw(weights, fanout, replace=False, degree=7, **options):
    g = star(len(weights) if weights else degree)
    if weights:
        g.edata["w"] = torch.tensor(weights, dtype=torch.float64)
    prob = "w" if weights else None
    return g.sample_neighbors([0] * TRIALS, fanout, "in", prob, replace, **options).edata[ew.EID]


@each_kind
@pytest.mark.parametrize(("degree", "fanout"), [(2, 1), (7, 3), (5, 4), (300, 1)])
def test_uniform(replace, degree, fanout):
    expected = chances([1] * degree, fanout, replace)
    assert fits(draw(None, fanout, replace, degree), expected)
    assert not fits(draw(None, fanout, replace, degree - 1 or 1), expected)


@pytest.mark.parametrize(("shortfall", "passes"), [(0, True), (1, False)])
def test_an_off_by_one_in_floyds_algorithm_would_fail(shortfall, passes):
    """Every edge still comes up, and never twice."""
    rng, ids = random.Random(0), []
    for _ in range(TRIALS):
        chosen = set()
        for last in range(4, 7):
            drawn = rng.randrange(last + 1 - shortfall)
            chosen.add(last if drawn in chosen else drawn)
        ids += chosen
    assert fits(ids, chances([1] * 7, 3)) == passes


@each_kind
@pytest.mark.parametrize("fanout", [1, 3, 5])
def test_weighted(replace, fanout):
    expected = chances(WEIGHTS, fanout, replace)
    assert fits(draw(WEIGHTS, fanout, replace), expected)
    # As if the search had ended one edge late, even if it skipped the weight of 0.
    assert not fits(draw([2.0, 4.0, 0.0, 1.0, 2.5, 0.5, 3.0], fanout, replace), expected)


def test_weighted_in_a_long_row():
    weights = [float(edge % 5) for edge in range(333)]
    assert fits(draw(weights, 1), chances(weights, 1))


@pytest.mark.parametrize("heavy", [30.0, 1e3, 1e30])
def test_light_edges_keep_their_proportions_once_the_heavy_ones_are_taken(heavy):
    expected = chances([1.0, heavy, 2.0, 0.0, heavy, 3.0, 0.5], 4)
    assert fits(draw([1.0, heavy, 2.0, 0.0, heavy, 3.0, 0.5], 4), expected)
    assert not fits(draw([0.5, heavy, 1.0, 0.0, heavy, 2.0, 3.0], 4), expected)


@each_kind
def test_masked(replace):
    g = star(7)
    g.edata["mask"] = torch.tensor(WEIGHTS) > 1
    sample = g.sample_neighbors([0] * TRIALS, 2, prob="mask", replace=replace)
    assert fits(sample.edata[ew.EID], chances([weight > 1 for weight in WEIGHTS], 2, replace))


@each_kind
@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_with_edges_excluded_first(replace, weights):
    left = [0 if edge in (0, 4) else w for edge, w in enumerate(weights or [1] * 7)]
    for excluded, passes in ([0, 4], True), ([0, 5], False):
        ids = draw(weights, 2, replace, exclude_edges=excluded, exclude_first=True)
        assert fits(ids, chances(left, 2, replace)) == passes


@each_kind
@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize("types", [[0, 0, 0, 0, 1, 1, 1], [1, 0, 0, 1, 0, 0, 1]])
def test_by_type(replace, weights, types):
    def sample(types):
        typing = {"etypes": types}
        if types == sorted(types):
            typing = {"etype_offset": [0, types.count(0), 7]}
        prob = torch.tensor(weights) if weights else None
        return star(7).sample_etype_neighbors(
            [0] * TRIALS, fanout=[2, 1], prob=prob, replace=replace, **typing
        )

    by_type = [
        chances(
            [w * (t == etype) for w, t in zip(weights or [1] * 7, types, strict=True)], k, replace
        )
        for etype, k in enumerate([2, 1])
    ]
    expected = {
        tuple(sorted(first + second)): by_type[0][first] * by_type[1][second]
        for first, second in itertools.product(*by_type)
    }
    assert fits(sample(types).edata[ew.EID], expected)
    assert not fits(sample(types[1:] + types[-1:]).edata[ew.EID], expected)


@each_kind
@pytest.mark.parametrize("fanout", [1, 3, 5])
def test_biased(replace, fanout):
    g = ew.sort_csc_by_tag(star(7), TAGS, tag_type="edge")
    expected = chances([BIAS[tag] for tag in TAGS], fanout, replace)

    def sample():
        return g.sample_neighbors_biased([0] * TRIALS, fanout, BIAS, replace=replace).edata[ew.EID]

    assert fits(sample(), expected)
    g.ndata["_TAG_OFFSET"][0, 3] -= 1
    assert not fits(sample(), expected)


@each_kind
@pytest.mark.parametrize("prob", [None, "w"])
def test_blocks_are_independent_from_hop_to_hop(replace, prob):
    """Every node has the same seven in-neighbours. The second sample uses kept sums."""
    edges = torch.arange(7 * TRIALS)
    assert len(edges) >= kept_weights.FEWEST_EDGES_TO_KEEP
    g = ew.graph((edges % 7, edges // 7))
    g.edata["w"] = torch.tensor(WEIGHTS).repeat(TRIALS)
    weights = WEIGHTS if prob else [1] * 7
    for _ in range(2):
        blocks = sampling.sample_blocks(g, g.nodes(), [1, 1, 3], prob=prob, replace=replace)
        first, second, last = (block.edata[ew.EID] % 7 for block in blocks)
        assert fits(last, chances(weights, 3, replace))
        assert fits(torch.stack([first, second], 1), chances(weights, 2, replace=True))


def test_neighbouring_seed_values_are_independent():
    pairs = []
    for value in 5, 6:
        with ew.random.seeded(value):
            pairs.append(draw(None, 1))
    assert fits(torch.stack(pairs, 1), chances([1] * 7, 2, replace=True))
    assert fits(torch.stack([pairs[0], pairs[1].roll(1)], 1), chances([1] * 7, 2, replace=True))
