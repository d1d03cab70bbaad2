"""graph.lookup in compiled functions. gpu/test_ops_on_device.py repeats the tests that take
`compile_module` on a GPU."""

import concurrent.futures

import pytest
import torch
from derivative_checks import check_derivatives
from program_text import GRAPH, IDS, assert_close, assert_equal, ids, make_graph, row, rows

from edgewise import ir

WIDTH = 16
VECTORS, MATRICES, TYPES = rows(WIDTH), rows(WIDTH, WIDTH), rows(dtype="i64")
VECTOR, MATRIX = row(WIDTH), row(WIDTH, WIDTH)
# Nodes, edges and types: empty, mostly empty, and with many equal pairs of source and type.
SIZES = [(3, 0, 2), (9, 5, 7), (6, 70, 3)]


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def product(name, vector, matrix):
    return f"""%{name}_zero = arith.constant dense<0.0> : {VECTOR}
          %{name} = linalg.vecmat ins({vector}, {matrix} : {VECTOR}, {MATRIX})
              outs(%{name}_zero : {VECTOR}) -> {VECTOR}"""


def layer(body, op="update_all", selection="", result=VECTORS):
    """`body` makes %m of the ends %u and %v, and of the type's matrix %w and vector %b."""
    given = f", %chosen: {IDS}" if selection else ""
    return f"""
      func.func @f(%g: {GRAPH}, %types: {TYPES}, %x: {VECTORS}, %weights: {MATRICES},
                   %biases: {VECTORS}{given}) -> {result} {{
        %ws = graph.lookup %weights, %types : {MATRICES}, {TYPES}
        %bs = graph.lookup %biases, %types : {VECTORS}, {TYPES}
        %h = graph.{op} %g : {GRAPH} {selection} src(%x : {VECTORS}) dst(%x : {VECTORS})
            edge(%ws, %bs : {MATRICES}, {VECTORS})
            message(%u: {VECTOR}, %v: {VECTOR}, %w: {MATRIX}, %b: {VECTOR}) {{
          {body}
          graph.yield %m : {result.replace("?x", "")}
        }} reduce sum -> {result}
        return %h : {result}
      }}"""


def times(vectors, matrices):
    return torch.einsum("ei,eio->eo", vectors, matrices)


BY_SOURCE = f"{product('p', '%u', '%w')}\n %m = arith.mulf %p, %b : {VECTOR}"
# The body, its oracle, and what the compiler says of it.
MESSAGES = {
    "source": (BY_SOURCE, lambda u, v, w, b: times(u, w) * b, "distinct pairs"),
    "both ends": (
        f"%d = arith.mulf %u, %v : {VECTOR}\n {product('m', '%d', '%w')}",
        lambda u, v, w, b: times(u * v, w),
        "segments of the edges",
    ),
    "each end": (
        f"{product('p', '%u', '%w')}\n {product('q', '%v', '%w')}\n"
        f"%m = arith.mulf %p, %q : {VECTOR}",
        lambda u, v, w, b: times(u, w) * times(v, w),
        "distinct pairs",
    ),
    "vector": (f"%m = arith.mulf %u, %b : {VECTOR}", lambda u, v, w, b: u * b, "did not store"),
}


def sample(nodes, edges, types):
    src, dst = torch.randint(nodes, (2, edges))
    floats = [
        torch.randn(nodes, WIDTH),
        torch.randn(types, WIDTH, WIDTH),
        torch.randn(types, WIDTH),
    ]
    # The last type has no edges.
    return src, dst, torch.randint(types - 1, (edges,)), [tensor / 4 for tensor in floats]


def summed(message, src, dst, types):
    def oracle(x, weights, biases):
        messages = message(x[src], x[dst], weights[types], biases[types])
        return [messages.new_zeros(len(x), *messages.shape[1:]).index_add(0, dst, messages)]

    return oracle


@pytest.mark.parametrize("name", MESSAGES)
def test_products_by_edge_type(compile_module, name):
    body, message, _ = MESSAGES[name]
    for nodes, *counts in SIZES:
        src, dst, types, floats = sample(nodes, *counts)
        arguments = [make_graph(src, dst, nodes), types, *floats]
        oracle = summed(message, src, dst, types)
        check_derivatives(compile_module, layer(body), "f", arguments, oracle)


def stored_edge_widths(remarks):
    marker = "stored an edge value of width "
    return [int(r.split(marker)[1].split(",")[0]) for r in remarks if f": {marker}" in r]


@pytest.mark.parametrize("gpu", [None, "sm_90"])
@pytest.mark.parametrize("name", MESSAGES)
def test_no_matrix_is_stored_for_an_edge(name, gpu):
    body, _, decision = MESSAGES[name]
    remarks = ir.compile(layer(body), gradients=[([], [])], gpu=gpu).remarks
    assert any(decision in remark for remark in remarks)
    widths = stored_edge_widths(remarks)
    assert max(widths) <= WIDTH if name != "vector" else not widths


def test_matrices_are_summed_without_being_stored(compile_module):
    text = layer(f"%m = arith.mulf %w, %w : {MATRIX}", result=MATRICES)
    src, dst, types, floats = sample(6, 40, 4)
    oracle = summed(lambda u, v, w, b: w * w, src, dst, types)
    check_derivatives(compile_module, text, "f", [make_graph(src, dst, 6), types, *floats], oracle)
    assert not stored_edge_widths(ir.compile(text, gradients=[([], [])]).remarks)


def test_some_edges_send(compile_module):
    text = layer(BY_SOURCE, "send_and_recv", f"edges(%chosen : {IDS})")
    src, dst, types, floats = sample(6, 40, 4)
    chosen = torch.tensor([7, 30, 2, 7, 39])
    oracle = summed(MESSAGES["source"][1], src[chosen], dst[chosen], types[chosen])
    arguments = [make_graph(src, dst, 6), types, *floats, ids(chosen)]
    check_derivatives(compile_module, text, "f", arguments, oracle)


def test_a_graph_keeps_types_apart_by_their_values(compile_module):
    function = compile_module(layer(BY_SOURCE))("f")
    src, dst, types, floats = sample(6, 40, 8)
    graph = make_graph(src, dst, 6)
    # More than the graph keeps, twice over, each differing from the last in one place.
    for last in [*range(7), *range(7), 6, 5]:
        types[-1] = last
        (expected,) = summed(MESSAGES["source"][1], src, dst, types)(*floats)
        assert_close(function(graph, types, *floats), expected)


def test_threads_share_a_graph_with_types_of_their_own():
    function = ir.compile(layer(BY_SOURCE))
    src, dst, _, floats = sample(20, 300, 5)
    graph, all_types = make_graph(src, dst, 20), list(torch.randint(5, (7, 300))) * 20
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda types: function(graph, types, *floats), all_types))
    for types, result in zip(all_types, results, strict=True):
        assert_close(result, *summed(MESSAGES["source"][1], src, dst, types)(*floats))


def test_long_segments_give_the_same_bits_on_any_threads():
    module = ir.compile(layer(BY_SOURCE), gradients=[([], [])], split=False)
    src, dst, types, floats = sample(9000, 20000, 3)
    graph, seed = make_graph(src, dst, 9000), torch.randn(9000, WIDTH)
    leaves = [tensor.double().requires_grad_() for tensor in floats]
    (result,) = summed(MESSAGES["source"][1], src, dst, types)(*leaves)
    runs = []
    try:
        for threads in (1, 3):
            ir.set_num_threads(threads)
            runs.append(module(graph, types, *floats, seed))
    finally:
        ir.set_num_threads(0)
    for one, three, wanted in zip(*runs, torch.autograd.grad(result, leaves, seed), strict=True):
        assert_equal(one, three)
        assert_close(one, wanted, 1e-4)


BY_NODE = f"""
  func.func @f(%types: {IDS}, %x: {rows(1, WIDTH)}, %weights: {MATRICES}) -> {rows(1, WIDTH)} {{
    %w = graph.lookup %weights, %types : {MATRICES}, {IDS}
    %c0 = arith.constant 0 : index
    %n = tensor.dim %x, %c0 : {rows(1, WIDTH)}
    %zero = arith.constant 0.0 : f32
    %zeros = tensor.splat %zero[%n] : {rows(1, WIDTH)}
    %squares = arith.mulf %x, %x : {rows(1, WIDTH)}
    %y = linalg.batch_matmul ins(%squares, %w : {rows(1, WIDTH)}, {MATRICES})
        outs(%zeros : {rows(1, WIDTH)}) -> {rows(1, WIDTH)}
    %z = math.tanh %y : {rows(1, WIDTH)}
    return %z : {rows(1, WIDTH)}
  }}"""


@pytest.mark.parametrize("count", [0, 1, 50])
def test_products_by_node_type(compile_module, count):
    types, x, weights = (
        torch.randint(3, (count,)),
        torch.randn(count, 1, WIDTH) / 2,
        sample(1, 0, 4)[3][1],
    )

    def oracle(x, weights):
        return [torch.bmm(x * x, weights[types]).tanh()]

    check_derivatives(compile_module, BY_NODE, "f", [ids(types), x, weights], oracle)


def test_no_matrix_is_stored_for_a_node():
    remarks = ir.compile(BY_NODE, gradients=[([], [])]).remarks
    assert any("segments of the rows by type" in remark for remark in remarks)
    assert set(stored_edge_widths(remarks)) == {WIDTH}


def plain_lookup(table):
    return f"""
      func.func @f(%table: {table}, %ids: {TYPES}) -> ({table}, {table}) {{
        %found = graph.lookup %table, %ids : {table}, {TYPES}
        return %found, %found : {table}, {table}
      }}"""


@pytest.mark.parametrize(
    ("name", "dtype"), [("f16", torch.float16), ("i1", torch.bool), ("i64", torch.int64)]
)
def test_rows_of_any_type_are_copied(compile_module, name, dtype):
    table, chosen = torch.randint(-2, 3, (5, 3)).to(dtype), torch.tensor([4, 0, 0, 2])
    for result in compile_module(plain_lookup(rows(3, dtype=name)))("f")(table, chosen):
        assert torch.equal(result, table[chosen])


def test_work_on_looked_up_rows_stays_off_the_table():
    text = f"""
      func.func @f(%table: {VECTORS}, %ids: {IDS}) -> {VECTORS} {{
        %found = graph.lookup %table, %ids : {VECTORS}, {IDS}
        %y = math.exp %found : {VECTORS}
        return %y : {VECTORS}
      }}"""
    assert not any("moved" in remark for remark in ir.compile(text).remarks)


@pytest.mark.parametrize("bad", [-1, 4, 2**32])
def test_an_id_out_of_range_is_named(compile_module, bad):
    src, dst, types, floats = sample(6, 10, 4)
    graph, function = make_graph(src, dst, 6), compile_module(layer(BY_SOURCE))("f")
    types[3] = 0
    function(graph, types, *floats)
    types[3] = bad
    message = f"id {bad} at position 3 is out of range: the table has 4 rows"
    with pytest.raises(ValueError, match=message):
        function(graph, types, *floats)
    with pytest.raises(ValueError, match=message):
        compile_module(plain_lookup(VECTORS))("f")(floats[2], types)


def test_lengths_must_agree(compile_module):
    src, dst, types, (x, weights, biases) = sample(6, 10, 4)
    graph, function = make_graph(src, dst, 6), compile_module(layer(BY_SOURCE))("f")
    with pytest.raises(ValueError, match="argument 1 needs one row per edge: expected 10, got 9"):
        function(graph, types[1:], x, weights, biases)
    with pytest.raises(ValueError, match="argument 4 needs as many rows as the other tables"):
        function(graph, types, x, weights, biases[1:])
