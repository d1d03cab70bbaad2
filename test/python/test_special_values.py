"""NaN, infinities and huge values go through reductions and rewrites as IEEE arithmetic says."""

import math

import pytest
import torch
from program_text import (
    FLOATS,
    GRAPH,
    REDUCERS,
    SCALARS,
    assert_close,
    assert_equal,
    every_reducer,
    floats,
    graph_function,
    groups,
    make_graph,
    random_floats,
    row,
    rows,
)

INF, NAN = math.inf, math.nan
TORCH_REDUCERS = dict(zip(REDUCERS, ["sum", "mean", "amax", "amin", "prod"], strict=True))
# Every position of short mailboxes, and both sides of each place where a long one may be cut.
PLACES = [(degree, at) for degree in (1, 2, 3, 9, 17) for at in range(degree)] + [
    (10_000, at) for at in (0, 1023, 1024, 4095, 4096, 9999)
]


@pytest.mark.parametrize("special", [NAN, INF, -INF])
@pytest.mark.parametrize(("shape", "dtype"), [((), "f32"), *(((19,), d) for d in FLOATS)], ids=str)
def test_reducers_keep_a_special_value_at_any_position(build, special, shape, dtype):
    mailboxes = [torch.ones(degree, *shape, dtype=FLOATS[dtype]) for degree, _ in PLACES]
    for node, (mailbox, (degree, at)) in enumerate(zip(mailboxes, PLACES, strict=True)):
        mailbox.view(degree, -1)[at, node % math.prod(shape)] = special
    module = build(every_reducer(*shape, dtype=dtype, role="edge"))
    results = module(groups([degree for degree, _ in PLACES]), torch.cat(mailboxes))
    for result, reducer in zip(results, TORCH_REDUCERS.values(), strict=True):
        expected = torch.stack([getattr(mailbox.double(), reducer)(0) for mailbox in mailboxes])
        assert_close(result, expected.to(FLOATS[dtype]), 1e-6)


def test_infinities_are_not_mistaken_for_an_empty_mailbox(build):
    messages = floats([-INF, -INF, INF, INF, INF, -INF, INF, 0])
    results = build(every_reducer(role="edge"))(groups([2, 0, 2, 2, 2]), messages)
    expected = {
        "sum": [-INF, 0, INF, NAN, INF],
        "mean": [-INF, 0, INF, NAN, INF],
        "max": [-INF, 0, INF, INF, INF],
        "min": [-INF, 0, INF, -INF, 0],
        "prod": [INF, 0, INF, -INF, NAN],
    }
    for result, reducer in zip(results, REDUCERS, strict=True):
        assert_equal(result, expected[reducer])


def test_a_zero_weight_does_not_hide_an_infinity(build):
    module = build(graph_function("message u_mul_e reduce sum", rows(3), src=rows(3), edge=SCALARS))
    assert_equal(module(groups([1]), floats([[INF, NAN, 1]]), floats([0])), [[NAN, NAN, 0]])


@pytest.mark.parametrize("special", [INF, NAN])
@pytest.mark.parametrize("reducer", ["sum", "mean", "max"])
@pytest.mark.parametrize(("length", "width"), [(3, 40), (40, 3)], ids=["widening", "narrowing"])
def test_a_node_that_no_edge_reads_does_not_leak_through_a_product(
    build, length, width, reducer, special
):
    vector, joined, matrix, result = (
        row(length),
        row(2 * length),
        row(2 * length, width),
        row(width),
    )
    regions = f"""
      message(%u: {vector}, %v: {vector}) {{
        %both = tensor.concat dim(0) %u, %v : ({vector}, {vector}) -> {joined}
        %zeros = arith.constant dense<0.0> : {result}
        %m = linalg.vecmat ins(%both, %given0 : {joined}, {matrix})
            outs(%zeros : {result}) -> {result}
        graph.yield %m : {result}
      }} reduce {reducer}"""
    module = build(
        graph_function(regions, rows(width), src=rows(length), dst=rows(length), given=matrix)
    )
    x, weights = random_floats(5, length), random_floats(2 * length, width) / length**0.5
    x[[0, 4]] = special
    src, dst = [1, 2, 3, 1], [2, 1, 1, 3]
    messages = torch.cat([x[src], x[dst]], 1).double() @ weights.double()
    expected = torch.zeros(5, width, dtype=torch.float64)
    for node in set(dst):
        expected[node] = getattr(messages[torch.tensor(dst) == node], TORCH_REDUCERS[reducer])(0)
    assert_close(module(make_graph(src, dst, 5), x, x, weights), expected)


def test_an_infinite_weight_does_not_reach_a_node_without_messages(build):
    vector, matrix, result = row(2), row(2, 40), row(40)
    regions = f"""
      message(%u: {vector}) {{
        %zeros = arith.constant dense<0.0> : {result}
        %m = linalg.vecmat ins(%u, %given0 : {vector}, {matrix})
            outs(%zeros : {result}) -> {result}
        graph.yield %m : {result}
      }} reduce sum"""
    module = build(graph_function(regions, rows(40), src=rows(2), given=matrix))
    summed = module(groups([0, 2]), torch.ones(1, 2), torch.full((2, 40), INF))
    assert_equal(summed, [[0] * 40, [INF] * 40])


def softmax_functions(features):
    """The weights alone, and a sum of values under them, which fuses with the softmax."""
    softmax = f"%weights = graph.edge_softmax %g, %logits : {GRAPH}, {features}"
    return f"""
      func.func @weights(%g: {GRAPH}, %logits: {features}) -> {features} {{
        {softmax}
        return %weights : {features}
      }}
      func.func @attend(%g: {GRAPH}, %logits: {features}, %values: {features}) -> {features} {{
        {softmax}
        %sum = graph.update_all %g : {GRAPH} edge(%weights, %values : {features}, {features})
            message(%w: ROW, %value: ROW) {{
              %m = arith.mulf %w, %value : ROW
              graph.yield %m : ROW
            }} reduce sum -> {features}
        return %sum : {features}
      }}""".replace("ROW", features.replace("?x", ""))


def with_one(degree, at, value, others):
    return [value if position == at else others for position in range(degree)]


LOGITS = {
    "one -inf": [with_one(degree, at, -INF, 0.5) for degree, at in PLACES if degree > 1],
    "one finite": [with_one(degree, at, -3, -INF) for degree, at in PLACES],
    "one huge": [with_one(degree, at, 1e30, 1) for degree, at in PLACES],
    "all -inf": [[-INF], [1, 2], [-INF] * 3, [-INF] * 10_000],
    "groups far apart": [[1e30, 1e30], [-1e30, -1e30, -2e30], [1000, 1001], [-1000, -1001], [0, 1]],
    "NaN": [[1, 2], [NAN, 1], [3], [1, NAN], [1, 2, NAN, 3]],
}


class TestSoftmax:
    def test_known_values(self, build):
        weights = build(softmax_functions(SCALARS))["weights"]
        assert_close(weights(groups([2, 2]), floats([1, -1, -INF, 50])), [0.880797, 0.119203, 0, 1])

    @pytest.mark.parametrize("case", LOGITS)
    @pytest.mark.parametrize("shape", [(), (3,)], ids=str)
    def test_builtin(self, build, case, shape):
        module = build(softmax_functions(rows(*shape)))
        degrees = [len(group) for group in LOGITS[case]]
        logits = floats(sum(LOGITS[case], []))
        expected = torch.cat([group.softmax(0) for group in logits.double().split(degrees)])
        expected[logits == -INF] = 0
        if shape:
            logits, expected = (x[:, None].repeat(1, *shape) for x in (logits, expected))
        weights = module["weights"](groups(degrees), logits)
        torch.testing.assert_close(weights.double(), expected, rtol=1e-5, atol=0, equal_nan=True)
        values = random_floats(*logits.shape)
        sums = torch.stack([part.sum(0) for part in (expected * values).split(degrees)])
        assert_close(module["attend"](groups(degrees), logits, values), sums)

    def test_in_a_reducer_is_pytorchs(self, build):
        regions = """message copy_e
          reduce(%mailbox: tensor<?xf32>) {
            %weights = linalg.softmax dimension(0) ins(%mailbox : tensor<?xf32>)
                outs(%mailbox : tensor<?xf32>) -> tensor<?xf32>
            %r = graph.aggregate max %weights : tensor<?xf32> -> tensor<f32>
            graph.yield %r : tensor<f32>
          }"""
        module = build(graph_function(regions, SCALARS, edge=SCALARS))
        logits = floats([-INF, -INF, -INF, 2, 1e30, 1e30])
        assert_close(module(groups([2, 0, 2, 2]), logits), [NAN, 0, 1, 0.5])
