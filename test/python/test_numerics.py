"""Half precision, the vector maths functions, and integer division."""

import math

import pytest
import torch
from program_text import (
    FLOATS,
    SCALARS,
    assert_equal,
    every_reducer,
    floats,
    graph_function,
    groups,
    random_floats,
    row,
    rows,
)

HALVES = ["f16", "bf16"]


class TestHalfPrecision:
    @pytest.mark.parametrize("dtype", HALVES)
    @pytest.mark.parametrize("shape", [(), (19,)], ids=str)
    @pytest.mark.parametrize("degree", [4096, 16_384])
    def test_accumulates_in_f32(self, build, dtype, shape, degree):
        ones = torch.ones(1, *shape, dtype=FLOATS[dtype])
        total, mean, *_ = build(every_reducer(*shape, dtype=dtype))(groups([degree]), ones)
        assert total.dtype == FLOATS[dtype]
        assert_equal(total, ones * degree)
        assert_equal(mean, ones)

    def test_a_mean_survives_a_sum_that_overflows_f16(self, build):
        x = torch.tensor([60_000], dtype=torch.float16)
        total, mean, *_ = build(every_reducer(dtype="f16"))(groups([4]), x)
        assert_equal(total, [math.inf])
        assert_equal(mean, x)

    @pytest.mark.parametrize("dtype", HALVES)
    def test_dot_accumulates_in_f32(self, build, dtype):
        vectors = rows(4096, dtype=dtype)
        function = graph_function(
            "message u_dot_v", rows(1, dtype=dtype), op="apply_edges", src=vectors, dst=vectors
        )
        ones = torch.ones(1, 4096, dtype=FLOATS[dtype])
        assert_equal(build(function)(groups([1]), ones, ones), [[4096]])

    @pytest.mark.parametrize("dtype", HALVES)
    def test_messages_are_not_rounded(self, build, dtype):
        features = rows(dtype=dtype)
        module = build(
            graph_function("message u_add_e reduce sum", features, src=features, edge=features)
        )
        # Rounded to half precision, 4096 + 1 would lose the 1.
        x, w = (floats(values).to(FLOATS[dtype]) for values in ([1], [4096, -4096]))
        assert_equal(module(groups([2]), x, w), [2])

    @pytest.mark.parametrize("dtype", HALVES)
    def test_truncf_rounds_to_nearest_even(self, build, dtype):
        wide, narrow = row(5), row(5, dtype=dtype)
        regions = f"""
          message(%e: {wide}) {{
            %narrow = arith.truncf %e : {wide} to {narrow}
            %m = arith.extf %narrow : {narrow} to {wide}
            graph.yield %m : {wide}
          }}"""
        module = build(graph_function(regions, rows(5), op="apply_edges", edge=rows(5)))
        ties = 1 + torch.arange(5) * torch.finfo(FLOATS[dtype]).eps / 2
        extremes = floats([[math.nan, math.inf, -3.4e38, 65_520, 1e-7]])
        x = torch.cat([random_floats(100, 5), ties[None], extremes])
        assert_equal(module(groups([len(x)]), x), x.to(FLOATS[dtype]))

    @pytest.mark.parametrize("dtype", HALVES)
    def test_every_value_survives_a_copy(self, build, dtype):
        x = torch.arange(-(2**15), 2**15).to(torch.int16).view(FLOATS[dtype])
        _, _, maxima, *_ = build(every_reducer(dtype=dtype, role="edge"))(groups([1] * len(x)), x)
        assert_equal(maxima, x)


SIGMOID = """%one = arith.constant dense<1.0> : ROW
    %negated = arith.negf %x : ROW
    %decay = math.exp %negated : ROW
    %sum = arith.addf %one, %decay : ROW
    %y = arith.divf %one, %sum : ROW"""
FUNCTIONS = {
    name: f"%y = math.{name} %x : ROW" for name in ("exp", "expm1", "tanh", "log", "log1p", "erf")
}
FUNCTIONS["sigmoid"] = SIGMOID
# A result below this may be flushed to zero.
FLUSH_LIMITS = {"f32": 1e-37, "f64": 1e-307}
UNITS_IN_THE_LAST_PLACE = 8
# Whole vectors and a masked tail.
WIDTH = 19


def on_edges(name, body, dtype):
    vector, features = row(WIDTH, dtype=dtype), rows(WIDTH, dtype=dtype)
    regions = f"message(%x: ROW) {{ {body} graph.yield %y : ROW }}".replace("ROW", vector)
    return graph_function(regions, features, op="apply_edges", name=name, edge=features)


def evaluate(build, name, dtype, x):
    module = build(*(on_edges(name, body, dtype) for name, body in FUNCTIONS.items()))
    padded = torch.cat([x, x.new_ones(-len(x) % WIDTH)]).reshape(-1, WIDTH)
    return module[name](groups([len(padded)]), padded).flatten()[: len(x)]


def whole_range(dtype):
    """Every binade of both signs, and a dense grid wherever one of the functions changes."""
    info = torch.finfo(dtype)
    exponents = torch.linspace(
        math.log2(info.tiny * info.eps), math.log2(info.max) - 1e-6, 60_000, dtype=torch.float64
    )
    overflow = math.log(info.max)
    spans = [(0, 2), (0, 20), (0, 1.2 * overflow), (overflow - 3, overflow + 1), (0.999, 1.001)]
    grids = [torch.linspace(*span, 20_000, dtype=torch.float64) for span in spans]
    magnitudes = torch.cat([exponents.exp2(), *grids]).to(dtype)
    return torch.cat([magnitudes, -magnitudes])


@pytest.mark.parametrize("dtype", FLUSH_LIMITS)
@pytest.mark.parametrize("name", FUNCTIONS)
class TestMathFunctions:
    def test_is_accurate_over_the_whole_range(self, build, name, dtype):
        x, info = whole_range(FLOATS[dtype]), torch.finfo(FLOATS[dtype])
        actual, exact = evaluate(build, name, dtype, x), getattr(torch, name)(x.double())
        # A unit in the last place is at most `eps` of a normal value, and constant below them.
        allowed = UNITS_IN_THE_LAST_PLACE * info.eps * exact.abs().clamp(min=info.tiny)
        right = (actual.double() - exact).abs() <= allowed.where(exact.isfinite(), 0)
        right |= (actual == exact.to(x.dtype)) | (actual.isnan() & exact.isnan())
        if name in ("exp", "sigmoid"):
            right |= (actual == 0) & (exact < FLUSH_LIMITS[dtype])
        examples = torch.stack([x.double(), actual.double(), exact], 1)[~right][:5].tolist()
        assert right.all(), f"{int((~right).sum())} wrong, such as (x, actual, exact) {examples}"

    def test_special_values(self, build, name, dtype):
        x = torch.tensor([math.nan, math.inf, -math.inf, 0.0, -0.0], dtype=FLOATS[dtype])
        actual, expected = evaluate(build, name, dtype, x), getattr(torch, name)(x)
        assert_equal(actual, expected)
        assert actual[3:].signbit().tolist() == expected[3:].signbit().tolist()


def test_exp_in_a_reducer_overflows_to_infinity(build):
    regions = """message copy_e
      reduce(%mailbox: tensor<?xf32>) {
        %scores = math.exp %mailbox : tensor<?xf32>
        %r = graph.aggregate sum %scores : tensor<?xf32> -> tensor<f32>
        graph.yield %r : tensor<f32>
      }"""
    module = build(graph_function(regions, SCALARS, edge=SCALARS))
    logits = floats([0, 0, 0, 1e30, 0, -1e30, -math.inf])
    assert_equal(module(groups([3, 2, 2]), logits), [3, math.inf, 0])


DIVISIONS = ["divsi", "divui", "ceildivsi", "ceildivui", "floordivsi", "remsi", "remui"]


@pytest.mark.parametrize("bits", [8, 32, 64])
class TestIntegerDivision:
    def divide(self, build, bits, dividends, divisors):
        vector, features = row(3, dtype=f"i{bits}"), rows(3, dtype=f"i{bits}")
        body = "\n".join(f"%{op} = arith.{op} %a, %b : {vector}" for op in DIVISIONS)
        results = (
            f"{', '.join(f'%{op}' for op in DIVISIONS)} : {', '.join([vector] * len(DIVISIONS))}"
        )
        regions = f"message(%a: {vector}, %b: {vector}) {{ {body} graph.yield {results} }}"
        function = graph_function(
            regions, [features] * len(DIVISIONS), op="apply_edges", edge=[features] * 2
        )
        a, b = torch.tensor([[dividends], [divisors]], dtype=getattr(torch, f"int{bits}"))
        results = build(function)(groups([1]), a, b)
        return {op: result[0].tolist() for op, result in zip(DIVISIONS, results, strict=True)}

    @pytest.mark.parametrize("dividend", [7, 0, -7])
    def test_by_zero_gives_zero(self, build, bits, dividend):
        results = self.divide(build, bits, [dividend, 12, dividend], [0, 4, 0])
        assert results == {op: [0, 0 if "rem" in op else 3, 0] for op in DIVISIONS}

    def test_that_overflows_leaves_the_other_elements_right(self, build, bits):
        results = self.divide(build, bits, [-(2 ** (bits - 1)), 12, 0], [-1, 4, 1])
        assert results["remsi"][0] == 0
        assert {op: values[1:] for op, values in results.items()} == {
            op: [0 if "rem" in op else 3, 0] for op in DIVISIONS
        }
