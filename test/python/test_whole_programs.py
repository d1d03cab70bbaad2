"""Programs whose graphs, row counts or sheer length put the passes' bookkeeping to work."""

import itertools

import pytest
import torch
from program_text import GRAPH, assert_close, assert_equal, ids, make_graph, random_floats, rows

from edgewise import ir


@pytest.mark.parametrize(("width_in", "width_out"), [(4, 8), (8, 4)])
@pytest.mark.parametrize("gathered_on", ["%g", "%r"])
@pytest.mark.parametrize("summed_on", ["%g", "%r"])
def test_edge_values_pass_between_a_graph_and_its_reverse(
    build, width_in, width_out, gathered_on, summed_on
):
    x_type, y_type = rows(width_in), rows(width_out)
    w_type = f"tensor<{width_in}x{width_out}xf32>"
    module = build(f"""
      func.func @f(%g: {GRAPH}, %x: {x_type}, %s: {rows(1)}, %w: {w_type}) -> {y_type} {{
        %n = graph.count %g[src] : {GRAPH}
        %zero = arith.constant 0.0 : f32
        %init = tensor.splat %zero[%n] : {y_type}
        %y = linalg.matmul ins(%x, %w : {x_type}, {w_type}) outs(%init : {y_type}) -> {y_type}
        %r = graph.reverse %g : {GRAPH}
        %m = graph.apply_edges {gathered_on} : {GRAPH} src(%y : {y_type}) message copy_u -> {y_type}
        %a = graph.apply_edges %g : {GRAPH} src(%s : {rows(1)}) message copy_u -> {rows(1)}
        %p = graph.binary mul %a, %m : {rows(1)}, {y_type} -> {y_type}
        %h = graph.update_all {summed_on} : {GRAPH} edge(%p : {y_type})
            message copy_e reduce sum -> {y_type}
        return %h : {y_type}
      }}""")
    src, dst = torch.tensor([0, 0, 1, 3, 3, 4]), torch.tensor([1, 2, 2, 0, 2, 3])
    ends = {"%g": (src, dst), "%r": (dst, src)}
    x, s, w = random_floats(5, width_in), random_floats(5, 1), random_floats(width_in, width_out)
    messages = s[src] * (x @ w)[ends[gathered_on][0]]
    expected = torch.zeros(5, width_out).index_add(0, ends[summed_on][1], messages)
    assert_close(module(make_graph(src, dst, 5), x, s, w), expected)


class TestRowsAreCheckedBeforeTheyAreRead:
    MANY = 5_000_000

    @pytest.mark.parametrize(
        "op",
        [
            "arith.addf %a, %b : T",
            "graph.binary add %a, %b : T, T -> T",
            "linalg.add ins(%a, %b : T, T) outs(%a : T) -> T",
        ],
    )
    def test_in_a_dense_op(self, build, op):
        text = f"func.func @f(%a: T, %b: T) -> T {{ %c = {op} return %c : T }}"
        with pytest.raises(ValueError, match=f"argument 1 .*expected {self.MANY}, got 1"):
            build(text.replace("T", rows()))(torch.zeros(self.MANY), torch.zeros(1))

    def test_where_a_count_is_known_only_after_a_kernel(self, build):
        module = build(f"""
          func.func @f(%ids: tensor<?xi32>, %a: {rows()}, %b: {rows()}, %n: index) -> {rows()} {{
            %doubled = arith.addi %ids, %ids : tensor<?xi32>
            %g = graph.from_coo %doubled, %doubled, %n, %n : tensor<?xi32> -> {GRAPH}
            %edges = graph.count %g[edge] : {GRAPH}
            %two = arith.constant 2.0 : f32
            %twos = tensor.splat %two[%edges] : {rows()}
            %c = math.fma %twos, %a, %b : {rows()}
            return %c : {rows()}
          }}""")
        assert_equal(module(ids([0, 0]), torch.ones(2), torch.ones(2), 1), [3, 3])
        with pytest.raises(ValueError, match=f"expected 2, got {self.MANY}"):
            module(ids([0, 0]), torch.ones(self.MANY), torch.ones(1), 1)


def chain_of(steps, width):
    """Each step makes %next from %last."""
    body = "\n".join(
        step.replace("%last", f"%x{index}")
        .replace("%next", f"%x{index + 1}")
        .replace("%temp", f"%temp{index}")
        for index, step in enumerate(steps)
    )
    return f"""
      !T = {rows(width)}
      func.func @f(%x0: !T, %y: !T) -> !T {{
        %c0 = arith.constant 0 : index
        %n = tensor.dim %x0, %c0 : !T
        {body}
        return %x{len(steps)} : !T
      }}"""


def test_a_long_chain_of_ops():
    steps = ["%next = arith.addf %last, %y : !T"] * 5000
    x = torch.arange(3.0).unsqueeze(1)
    assert_equal(ir.compile(chain_of(steps, 1))(x, x), 5001 * x)


def test_a_chain_past_the_limit_is_refused():
    with pytest.raises(ir.CompileError, match="limit of 20000 ops"):
        ir.compile(chain_of(["%next = arith.addf %last, %y : !T"] * 20000, 1))


def test_a_long_chain_of_channel_shuffles():
    shuffle = """
      %tempa = tensor.expand_shape %last [[0], [1, 2]] output_shape [%n, 4, 6]
          : !T into tensor<?x4x6xf32>
      %tempb = tensor.empty(%n) : tensor<?x6x4xf32>
      %tempc = linalg.transpose ins(%tempa : tensor<?x4x6xf32>) outs(%tempb : tensor<?x6x4xf32>)
          permutation = [0, 2, 1]
      %next = tensor.collapse_shape %tempc [[0], [1, 2]] : tensor<?x6x4xf32> into !T"""
    expected = x = random_floats(3, 24)
    for _ in range(40):
        expected = expected.view(3, 4, 6).transpose(1, 2).reshape(3, 24)
    assert_equal(ir.compile(chain_of([shuffle] * 40, 24))(x, x), expected)


@pytest.mark.parametrize(
    ("op", "expected"),
    [
        ("arith.shli", lambda a, b: (a << b) % 2**32 if 0 <= b < 32 else 0),
        ("arith.shrui", lambda a, b: a % 2**32 >> b if 0 <= b < 32 else 0),
        ("arith.shrsi", lambda a, b: (a >> (b if 0 <= b < 32 else 31)) % 2**32),
        ("math.ipowi", lambda a, b: (a ** abs(b) if b >= 0 or abs(a) == 1 else 0) % 2**32),
    ],
)
def test_integer_ops_are_defined_for_all_operands(build, op, expected):
    pairs = list(itertools.product([-7, -1, 0, 1, 5], [-3, 0, 1, 31, 32, 33]))
    text = f"func.func @f(%a: T, %b: T) -> T {{ %c = {op} %a, %b : T return %c : T }}"
    result = build(text.replace("T", rows(dtype="i32")))(*map(ids, zip(*pairs, strict=True)))
    assert (result.long() % 2**32).tolist() == [expected(a, b) for a, b in pairs]


def test_a_large_integer_exponent_keeps_its_parity(build):
    module = build("""
      func.func @f(%a: f32, %b: i32) -> f32 {
        %c = math.fpowi %a, %b : f32, i32
        return %c : f32
      }""")
    assert module(-1.0, 2**24 + 1) == -1


def test_a_destinations_factor_stays_on_its_messages(build):
    module = build(f"""
      func.func @f(%g: {GRAPH}, %x: {rows()}, %s: {rows()}) -> {rows()} {{
        %h = graph.update_all %g : {GRAPH} src(%x : {rows()}) dst(%s : {rows()})
            message u_mul_v reduce sum -> {rows()}
        return %h : {rows()}
      }}""")
    graph = make_graph([0, 1, 2, 2, 2, 2], [0, 0, 1, 1, 2, 2], 3)
    result = module(graph, torch.tensor([0, 1, 2.0**127]), torch.tensor([torch.inf, 2.0**-127, 0]))
    assert_equal(result, [torch.nan, 2, 0])
