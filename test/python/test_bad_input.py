"""A bad call raises an error that names the offending values, and leaves the module usable."""

import re

import pytest
import torch
from program_text import (
    GRAPH,
    IDS,
    SCALARS,
    assert_equal,
    graph_function,
    ids,
    make_graph,
    rows,
)

from edgewise import ir

SOURCES, DESTINATIONS, EDGES = 11, 13, 17
WEIGHTED_SUM = graph_function(
    "message u_mul_e reduce sum", rows(19), src=rows(19), dst=rows(19), edge=SCALARS
)


def graph():
    return make_graph(
        torch.arange(EDGES) % SOURCES, torch.arange(EDGES) % DESTINATIONS, SOURCES, DESTINATIONS
    )


def good_arguments():
    return [torch.ones(SOURCES, 19), torch.ones(DESTINATIONS, 19), torch.ones(EDGES)]


def raises_naming(error, *numbers):
    pattern = "".join(rf"(?=.*(?<![\d-]){number}(?!\d))" for number in numbers)
    return pytest.raises(error, match=re.compile(pattern, re.DOTALL))


@pytest.mark.parametrize("position", range(3), ids=["src", "dst", "edge"])
@pytest.mark.parametrize("count", [0, 7, 23])
def test_wrong_number_of_rows(build, position, count):
    module, arguments = build(WEIGHTED_SUM), good_arguments()
    expected, *shape = arguments[position].shape
    arguments[position] = torch.ones(count, *shape)
    with raises_naming(ValueError, count, expected):
        module(graph(), *arguments)
    assert_equal(module(graph(), *good_arguments())[:, 0], [2] * 4 + [1] * 9)


@pytest.mark.parametrize("shape", [(18,), (20,), (), (19, 1)], ids=str)
def test_wrong_feature_shape(build, shape):
    numbers = [19, *shape] if len(shape) == 1 else []
    with raises_naming(ValueError, *numbers):
        build(WEIGHTED_SUM)(graph(), torch.ones(SOURCES, *shape), *good_arguments()[1:])


@pytest.mark.parametrize("dtype", [torch.float64, torch.float16, torch.int16], ids=str)
def test_wrong_dtype(build, dtype):
    *features, weights = good_arguments()
    with raises_naming(TypeError, 32, 8 * dtype.itemsize):
        build(WEIGHTED_SUM)(graph(), *features, weights.to(dtype))


def test_graph_with_the_wrong_id_type(build):
    wide = ir.Graph(
        torch.arange(EDGES) % SOURCES, torch.arange(EDGES) % DESTINATIONS, SOURCES, DESTINATIONS
    )
    with raises_naming(TypeError, 32, 64):
        build(WEIGHTED_SUM)(wide, *good_arguments())


@pytest.mark.parametrize(
    ("src", "dst", "bad"), [(11, 0, 11), (0, 13, 13), (-5, 0, -5), (0, -5, -5)]
)
def test_graph_with_an_id_out_of_range(src, dst, bad):
    with raises_naming(ValueError, bad):
        make_graph([0, src], [0, dst], SOURCES, DESTINATIONS)


def partial_sum(op, **lists):
    return graph_function("message copy_e reduce sum", SCALARS, op=op, **lists, edge=SCALARS)


@pytest.mark.parametrize(
    ("op", "keyword", "limit"),
    [
        ("pull", "nodes", DESTINATIONS),
        ("push", "nodes", SOURCES),
        ("send_and_recv", "edges", EDGES),
    ],
)
def test_selected_id_out_of_range(build, op, keyword, limit):
    module = build(partial_sum(op, **{keyword: IDS}))
    for bad in (limit, -5, 2**31 - 1):
        with raises_naming(ValueError, bad):
            module(graph(), ids([0, bad]), torch.ones(EDGES))
    assert module(graph(), ids([limit - 1]), torch.ones(EDGES)).sum() == 1


@pytest.mark.parametrize(("src", "dst", "named"), [(7, 9, (7, 9)), (99, 9, (99,)), (7, -5, (-5,))])
def test_pair_that_is_no_edge(build, src, dst, named):
    module = build(partial_sum("send_and_recv", edges=[IDS, IDS]))
    with raises_naming(ValueError, *named):
        module(graph(), ids([0, src]), ids([0, dst]), torch.ones(EDGES))


def test_pair_lists_of_different_lengths(build):
    module = build(partial_sum("send_and_recv", edges=[IDS, IDS]))
    with raises_naming(ValueError, 5, 7):
        module(graph(), ids([0] * 5), ids([0] * 7), torch.ones(EDGES))


def test_into_with_the_wrong_number_of_rows(build):
    module = build(partial_sum("pull", nodes=IDS, into=SCALARS))
    with raises_naming(ValueError, 7, DESTINATIONS):
        module(graph(), ids([0]), torch.ones(7), torch.ones(EDGES))


def test_softmax_with_the_wrong_number_of_logits(build):
    module = build(f"""
      func.func @f(%g: {GRAPH}, %logits: {SCALARS}) -> {SCALARS} {{
        %weights = graph.edge_softmax %g, %logits : {GRAPH}, {SCALARS}
        return %weights : {SCALARS}
      }}""")
    with raises_naming(ValueError, 7, EDGES):
        module(graph(), torch.ones(7))


def test_dense_op_on_different_numbers_of_rows(build):
    module = build(f"""
      func.func @f(%a: {SCALARS}, %b: {SCALARS}) -> {SCALARS} {{
        %sum = arith.addf %a, %b : {SCALARS}
        return %sum : {SCALARS}
      }}""")
    with raises_naming(ValueError, 23, 7):
        module(torch.ones(23), torch.ones(7))


def test_self_loops_on_a_bipartite_graph(build):
    module = build(f"""
      func.func @f(%g: {GRAPH}) -> tensor<?xi64> {{
        %looped = graph.add_self_loops %g : {GRAPH}
        %degrees = graph.degrees %looped : {GRAPH}
        return %degrees : tensor<?xi64>
      }}""")
    with raises_naming(ValueError, SOURCES, DESTINATIONS):
        module(graph())


def test_from_coo_with_an_id_out_of_range(build):
    module = build(f"""
      func.func @f(%src: {IDS}, %dst: {IDS}) -> tensor<?xi64> {{
        %nodes = arith.constant 5 : index
        %g = graph.from_coo %src, %dst, %nodes, %nodes : {IDS} -> {GRAPH}
        %degrees = graph.degrees %g : {GRAPH}
        return %degrees : tensor<?xi64>
      }}""")
    with raises_naming(ValueError, 99):
        module(ids([0, 1]), ids([4, 99]))
    assert module(ids([0, 1]), ids([4, 4])).tolist() == [0, 0, 0, 0, 2]


@pytest.mark.parametrize(
    ("message", "weights", "named"),
    [
        ("u_mul_e", rows(19, dtype="f64"), ["f32", "f64"]),
        ("u_mul_e", rows(23), [19, 23]),
        ("u_dot_e", rows(23), [19, 23]),
    ],
    ids=["dtypes", "broadcast", "dot"],
)
def test_builtin_refuses_mismatched_operands(message, weights, named):
    function = graph_function(f"message {message} reduce sum", rows(19), src=rows(19), edge=weights)
    with pytest.raises(ir.CompileError, match="".join(f"(?=.*{part})" for part in named)):
        ir.compile(function)


def with_op(op):
    return f"""func.func @f(%x: tensor<2x3xf32>, %y: tensor<3x2xf32>) -> tensor<3x2xf32> {{
      %z = {op}
      return %z : tensor<3x2xf32>
    }}"""


OPERANDS = "ins(%x : tensor<2x3xf32>) outs(%y : tensor<3x2xf32>)"


@pytest.mark.parametrize(
    ("op", "message"),
    [
        (f"linalg.transpose {OPERANDS} permutation = [1, 0", "'permutation' needs a list"),
        (f"linalg.transpose {OPERANDS} permutation = [1, {2**63}]", "'permutation' needs a list"),
        (f"linalg.broadcast {OPERANDS} dimensions = 0", "'dimensions' needs a list"),
        (f"linalg.reduce {{arith.addf}} {OPERANDS} dimensions = [0,]", "'dimensions' needs a list"),
        (f"linalg.broadcast {OPERANDS} dimensions = [0, -0]", "has the axis 0 twice"),
        ('"linalg.broadcast"(%x, %y) <{dimensions = array<i64: 1, 0, 1>}>', "has the axis 1 twice"),
        (f"linalg.matmul<index> {OPERANDS}", "need to be a dictionary"),
        ("math.exp %y#2147483648 : tensor<3x2xf32>", "result number 2147483648 is past the limit"),
        ("arith.constant " + "[" * 2_000_000, "nested past the limit of 4096"),
    ],
    ids=[
        "unclosed",
        "too large",
        "no list",
        "last comma",
        "repeat",
        "generic repeat",
        "properties",
        "result",
        "nesting",
    ],
)
def test_text_that_would_crash_mlirs_parser(op, message):
    with pytest.raises(ir.CompileError, match=rf":2:\d+: error: .*{message}"):
        ir.compile(with_op(op))


@pytest.mark.parametrize(
    "type_", [f"tensor<{2**31}xf32>", "tensor<65536 x 65536 x f32>", "tensor<?xf32>", "!long"]
)
@pytest.mark.parametrize(
    "op", ["tensor.from_elements %s {a = 1 : i64} :", '"tensor.from_elements"(%s) : (f32) ->']
)
def test_a_list_of_elements_with_a_huge_type(op, type_):
    aliases = f"!first = tensor<{2**40}xf32> !long = !first "
    with pytest.raises(ir.CompileError, match=r":2:\d+: error: a list of elements needs a static"):
        ir.compile(aliases + with_op(f"{op} {type_}"))


def test_such_text_is_harmless_in_comments_strings_and_dictionaries():
    op = f"""linalg.transpose {OPERANDS} permutation = [ 0x1, // permutation = {"(" * 5000}
        -0 ] {{dimensions = "\\" %x#9999999 linalg.map<", permutation_ = 1, a = 2}}"""
    x = torch.arange(6.0).view(2, 3)
    assert torch.equal(ir.compile(with_op(op))(x, torch.zeros(3, 2)), x.T)
