"""``edgewise.ops`` and the readouts against plain PyTorch, in values and gradients."""

import itertools
import math
import os
import random

import pytest
import torch

import edgewise as ew
from edgewise import ops

SRC, DST = torch.tensor([3, 0, 3, 1, 0, 3, 2, 3, 1]), torch.tensor([1, 2, 0, 1, 1, 1, 2, 0, 2])
GRAPH = ew.create_block((SRC, DST), num_src_nodes=5, num_dst_nodes=4)
ROWS = {"u": 5, "v": 4, "e": 9}
AT_EDGES = {"u": SRC, "v": DST, "e": torch.arange(9)}
BINARY = {
    "add": torch.add,
    "sub": torch.sub,
    "mul": torch.mul,
    "div": torch.div,
    "dot": lambda a, b: (a * b).sum(-1, keepdim=True),
}
REDUCERS = {"sum": torch.sum, "mean": torch.mean, "max": torch.amax, "min": torch.amin}
SHAPES = [((), ()), ((3,), ()), ((), (1,)), ((2, 3), (2, 1)), ((3,), (2, 3)), ((2, 1), (1, 3))]
DOT_SHAPES = [((3,), (3,)), ((2, 3), (3,)), ((2, 1, 3), (1, 4, 3))]
SIZES, OWNERS = [3, 0, 1, 5], torch.tensor([0, 0, 0, 2, 3, 3, 3, 3, 3])


def leaf(rows, shape=()):
    return (torch.rand(rows, *shape, dtype=torch.float64) + 0.5).requires_grad_()


def assert_agree(actual, expected, inputs):
    torch.testing.assert_close(actual, expected)
    seed = torch.randn_like(expected)
    torch.testing.assert_close(
        torch.autograd.grad(actual, inputs, seed), torch.autograd.grad(expected, inputs, seed)
    )


def combine(op, a, b):
    if op == "copy":
        return a
    row = torch.broadcast_shapes(a.shape[1:], b.shape[1:])
    return BINARY[op](*(torch.stack([each.expand(row) for each in x]) for x in (a, b)))


def reduce_groups(reducer, values, groups, count):
    parts = [values[groups == group] for group in range(count)]
    return torch.stack([REDUCERS[reducer if len(part) else "sum"](part, 0) for part in parts])


def softmax_groups(values, groups):
    totals = (groups[:, None] == groups).double()
    return values.exp() / torch.einsum("ij,j...->i...", totals, values.exp())


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


NAMES = [name for name in ops.__all__ if name.split("_")[0] in ("u", "v", "e", "copy")]


def test_all_named_forms_exist():
    assert len(NAMES) == 3 + 6 * 5 + 4 * (2 + 4)


@pytest.mark.parametrize("name", NAMES if os.environ.get("EDGEWISE_SLOW") == "1" else NAMES[::4])
def test_named_forms(name):
    words = name.split("_")
    reducer = words.pop() if words[-1] in REDUCERS else None
    op, targets = ("copy", words[1:]) if words[0] == "copy" else (words[1], words[::2])
    shapes = random.Random(name).choice(DOT_SHAPES if op == "dot" else SHAPES)
    inputs = [leaf(ROWS[target], shape) for target, shape in zip(targets, shapes, strict=False)]
    rows = [x[AT_EDGES[target]] for target, x in zip(targets, inputs, strict=True)]
    expected = combine(op, rows[0], rows[-1])
    if reducer:
        expected = reduce_groups(reducer, expected, DST, 4)
    assert_agree(getattr(ops, name)(GRAPH, *inputs), expected, inputs)


@pytest.mark.parametrize("target", "uve")
def test_both_operands_at_one_target(target):
    x, y, rows = leaf(ROWS[target], (2,)), leaf(ROWS[target]), AT_EDGES[target]
    actual = ops.gsddmm(GRAPH, "div", x, y, target, target)
    assert_agree(actual, x[rows] / y[rows, None], [x, y])


@pytest.mark.parametrize(("norm_by", "shape"), [("dst", ()), ("dst", (2, 1)), ("src", (3,))])
@pytest.mark.parametrize("eids", [ew.ALL, [8, 0, 3, 5, 1]])
def test_edge_softmax(norm_by, shape, eids):
    groups = DST if norm_by == "dst" else SRC
    groups = groups if eids is ew.ALL else groups[eids]
    logits = leaf(len(groups), shape)
    actual = ops.edge_softmax(GRAPH, logits, eids=eids, norm_by=norm_by)
    assert_agree(actual, softmax_groups(logits, groups), [logits])


def test_softmax_has_second_derivatives():
    assert torch.autograd.gradgradcheck(lambda logits: ops.edge_softmax(GRAPH, logits), [leaf(9)])


def test_softmax_takes_each_groups_own_maximum():
    weights = ops.segment_softmax([2, 2], torch.tensor([1, -1, -math.inf, 50]))
    assert weights.tolist() == pytest.approx([0.8808, 0.1192, 0, 1], abs=1e-4)


def test_ops_without_edges():
    g = ew.graph(([], []), num_nodes=2)
    assert ops.copy_u_mean(g, torch.ones(2, 3)).equal(torch.zeros(2, 3))
    assert ops.edge_softmax(g, torch.ones(0, 3)).shape == (0, 3)
    assert ops.segment_reduce([], torch.ones(0, 3)).shape == (0, 3)


def test_a_segments_infinity_survives_and_half_precision_sums_are_exact():
    values = torch.tensor([-math.inf, 1, math.inf])
    assert ops.segment_reduce([1, 0, 2], values, "max").tolist() == [-math.inf, 0, math.inf]
    assert ops.segment_reduce([4096], torch.ones(4096, dtype=torch.float16)).tolist() == [4096]


@pytest.fixture(params=["nodes", "edges"])
def batch(request):
    """A batch with ``SIZES`` nodes or edges, its fields, and its readouts by name."""
    kind = request.param
    g = ew.batch([ew.rand_graph(*((n, 0) if kind == "nodes" else (3, n))) for n in SIZES])
    fields = g.ndata if kind == "nodes" else g.edata
    fields.update(x=leaf(9, (2,)), w=leaf(9))
    return fields, lambda name, *args, **options: getattr(ew, f"{name}_{kind}")(g, *args, **options)


@pytest.mark.parametrize("reducer", REDUCERS)
def test_reducing_readouts(batch, reducer):
    fields, readout = batch
    x, w = fields["x"], fields["w"]
    weighted = reduce_groups(reducer, x * w[:, None], OWNERS, 4)
    assert_agree(readout("readout", "x", "w", op=reducer), weighted, [x, w])
    plain = ops.segment_reduce(SIZES, x, "min") if reducer == "min" else readout(reducer, "x")
    assert_agree(plain, reduce_groups(reducer, x, OWNERS, 4), [x])


def test_softmax_and_broadcast_readouts(batch):
    fields, readout = batch
    x, rows = fields["x"], leaf(4, (3,))
    assert_agree(readout("softmax", "x"), softmax_groups(x, OWNERS), [x])
    assert_agree(readout("broadcast", rows), rows[OWNERS], [rows])


@pytest.mark.parametrize(
    ("descending", "sortby"), list(itertools.product([True, False], [None, -1]))
)
def test_topk_readouts(batch, descending, sortby):
    fields, readout = batch
    top, positions = readout("topk", "x", 2, descending=descending, sortby=sortby)
    expected = []
    for part, found in zip(fields["x"].split(SIZES), positions, strict=True):
        keys = part if sortby is None else part[:, sortby]
        order = keys.topk(min(2, len(part)), 0, largest=descending).indices
        assert found[: len(order)].equal(order) and (found[len(order) :] >= len(part)).all()
        rows = part.gather(0, order) if sortby is None else part[order]
        expected.append(torch.nn.functional.pad(rows, (0, 0, 0, 2 - len(rows))))
    assert_agree(top, torch.stack(expected), [fields["x"]])


def test_readouts_follow_a_change_of_batch_sizes():
    g = ew.graph(([], []), num_nodes=3)
    g.ndata["x"] = torch.tensor([1.0, 2.0, 4.0])
    assert ew.sum_nodes(g, "x").tolist() == [7]
    assert ew.broadcast_nodes(g, torch.tensor([1, 2])).tolist() == [[1, 2]] * 3
    g.set_batch_num_nodes([1, 2])
    assert ew.sum_nodes(g, "x").tolist() == [1, 6]
    g.remove_nodes(1)
    assert ew.sum_nodes(g, "x").tolist() == [1, 4]
