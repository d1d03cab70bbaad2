"""Builtins, user functions and plain PyTorch agree for each kind of call."""

import itertools
import subprocess
import sys

import pytest
import torch

import edgewise as ew
import edgewise.function as fn
from message_passing import oracle
from message_passing.oracle import DST, NUM_EDGES, NUM_NODES, SRC, assert_agree, leaf, make_graph

PULLED, SENT = [3, 0, 4, 3], [7, 2, 0, 12, 2]
# How to make the call, the edges that send, and the rows that are written.
CALLS = {
    "update_all": (lambda g, *functions: g.update_all(*functions), None, None),
    "pull": (
        lambda g, *functions: g.pull(PULLED, *functions),
        [edge for edge in range(NUM_EDGES) if DST[edge] in PULLED],
        PULLED,
    ),
    "push": (lambda g, *functions: g.push([3, 6, 3], *functions), [1, 6, 7], [0, 1, 2]),
    "send_and_recv": (lambda g, *functions: g.send_and_recv(SENT, *functions), SENT, [0, 1, 3]),
    "send_pairs": (
        lambda g, *functions: g.send_and_recv((SRC[SENT], DST[SENT]), *functions),
        SENT,
        [0, 1, 3],
    ),
}


def copy(edges):
    return {"m": edges.src["h"]}


def weighted(edges):
    h, w = edges.src["h"], edges.data["w"]
    if h.dim() == 1:
        return {"m": h * w.view(-1)}
    return {"m": h * w.view(len(edges), *[1] * (h.dim() - 1))}


def add_up(nodes):
    return {"h": nodes.mailbox["m"].sum(1)}


def largest(nodes):
    return {"h": torch.max(nodes.mailbox["m"], 1)[0]}


def double(nodes):
    return {"h": 2 * nodes.data["h"] + 1}


MESSAGES = {
    "copy": (fn.copy_src(src="h", out="m"), copy, ()),
    "weights": (fn.src_mul_edge(src="h", edge="w", out="m"), weighted, ()),
    "column": (fn.src_mul_edge(src="h", edge="w", out="m"), weighted, (1,)),
}
REDUCERS = {"sum": (fn.sum("m", "h"), add_up), "max": (fn.max("m", "h"), largest)}
SHAPES = {"N": (), "ND": (5,), "NHD": (2, 3)}


def matrix():
    """A quick run takes one case in seventeen, which still has every choice."""
    cases = itertools.product(CALLS, MESSAGES, REDUCERS, ["plain", "apply"], SHAPES)
    return [
        pytest.param(*case, marks=[pytest.mark.slow] * bool(number % 17))
        for number, case in enumerate(cases)
    ]


def fields(shape=(5,), weight_shape=()):
    ndata = {"h": leaf(NUM_NODES, *shape, dtype=torch.float32)}
    return ndata, {"w": leaf(NUM_EDGES, *weight_shape, dtype=torch.float32)}


@pytest.mark.parametrize("call, message, reducer, apply, shape", matrix())
def test_builtin_user_function_and_pytorch_agree(call, message, reducer, apply, shape):
    run, edges, written = CALLS[call]
    *messages, weight_shape = MESSAGES[message]
    reducers, apply = REDUCERS[reducer], double if apply == "apply" else None
    ndata, edata = fields(SHAPES[shape], weight_shape)
    before = ndata["h"].detach().clone()
    expected = oracle.update(ndata, edata, messages[1], reducers[1], apply, edges, written)
    for functions in itertools.product(messages, reducers):
        graph = make_graph(ndata, edata)
        run(graph, *functions, apply)
        assert_agree(graph.ndata, expected, ndata | edata, 1e-5)
        assert torch.equal(ndata["h"], before)


@pytest.mark.parametrize("call", ["update_all", "pull", "send_and_recv"])
def test_lists_are_joined_by_field_name(call):
    def two_messages(edges):
        return {"m": edges.src["h"], "n": edges.src["h"] * edges.data["w"][:, None]}

    def two_reduces(nodes):
        return {"h": nodes.mailbox["m"].sum(1), "a": nodes.mailbox["m"].max(1)[0]}

    def third_reduce(nodes):
        return {"b": nodes.mailbox["n"].mean(1)}

    def three_reduces(nodes):
        return two_reduces(nodes) | third_reduce(nodes)

    run, edges, written = CALLS[call]
    ndata, edata = fields()
    messages = [fn.copy_src("h", "m"), fn.src_mul_edge("h", "w", "n")]
    reducers = [fn.sum("m", "h"), fn.max("m", "a"), fn.mean("n", "b")]
    for message, reduce, twin in [
        (messages[0], reducers[:2], two_reduces),
        (copy, two_reduces, two_reduces),
        (messages[::-1], reducers, three_reduces),
        (two_messages, three_reduces, three_reduces),
        ([copy, messages[1]], [third_reduce, *reducers[:2]], three_reduces),
    ]:
        graph = make_graph(ndata, edata)
        assert len(ew.explain(run, graph, message, reduce).steps) == 1
        expected = oracle.update(ndata, edata, two_messages, twin, None, edges, written)
        assert_agree(graph.ndata, expected, ndata | edata, 1e-5)


@pytest.mark.parametrize("functions", [(fn.copy_u("h", "m"), fn.sum("m", "h")), (copy, add_up)])
def test_pull_is_rows_of_the_adjacency_matrix_times_the_features(functions):
    ndata, _ = fields()
    graph = make_graph(ndata)
    graph.pull(PULLED, *functions)
    expected = graph.adjacency_matrix().to_dense().T[PULLED] @ ndata["h"]
    assert_agree({"h": graph.ndata["h"][PULLED]}, {"h": expected}, ndata, 1e-5)


def test_only_a_list_of_reducers_is_written_beside_the_apply_function():
    for reduce, names in [(fn.sum("m", "r"), {"h", "o"}), ([fn.sum("m", "r")], {"h", "o", "r"})]:
        graph = make_graph(*fields())
        graph.update_all(fn.copy_u("h", "m"), reduce, lambda nodes: {"o": nodes.data["r"] + 1})
        assert set(graph.ndata) == names


def test_every_binary_builtin():
    operators = {"add": torch.add, "sub": torch.sub, "mul": torch.mul, "div": torch.div}
    operators["dot"] = lambda x, y: (x * y).sum(-1, keepdim=True)
    ndata = {"u": leaf(NUM_NODES, 2, 3), "v": leaf(NUM_NODES, 3)}
    edata = {"e": leaf(NUM_EDGES, 1, 3)}
    rows = {"u": ndata["u"][SRC], "v": ndata["v"][DST][:, None], "e": edata["e"]}
    builtins, expected = [], {}
    for (lhs, rhs), name in itertools.product(itertools.permutations("uve", 2), operators):
        out = f"{lhs}_{name}_{rhs}"
        builtins.append(getattr(fn, out)(lhs, rhs, out))
        expected[out] = operators[name](rows[lhs], rows[rhs])
    graph = make_graph(ndata, edata)
    graph.apply_edges(builtins)
    assert_agree(graph.edata, expected, ndata | edata)


def test_scalar_fields_keep_dgls_shapes():
    graph = make_graph(*fields((), (1,)))
    builtins = [
        fn.u_mul_e("h", "w", "a"),
        fn.src_mul_edge("h", "w", "b"),
        fn.u_dot_v("h", "h", "c"),
    ]
    graph.apply_edges(builtins)
    assert [graph.edata[name].shape[1:] for name in "abc"] == [(1,), (), ()]


@pytest.mark.parametrize("idtype", [torch.int32, torch.int64])
def test_ids_are_those_of_the_whole_graph(idtype):
    def message(edges):
        return {"m": torch.stack(edges.edges(), 1)}

    def reduce(nodes):
        return {"last": nodes.mailbox["m"][:, -1], "node": nodes.nodes()}

    graph = make_graph(idtype=idtype)
    graph.send_and_recv(SENT, message, reduce, lambda nodes: {**nodes.data, "again": nodes.nodes()})
    graph.apply_edges(message, [9, 2])
    assert graph.ndata["last"][:4].tolist() == [[3, 0, 7], [1, 1, 0], [0, 0, 0], [0, 3, 12]]
    assert graph.ndata["node"].tolist() == graph.ndata["again"].tolist() == [0, 1, 0, 3, 0, 0, 0]
    assert graph.edata["m"][[9, 2, 3]].tolist() == [[5, 3, 9], [5, 0, 2], [0, 0, 0]]
    assert graph.ndata["last"].dtype == graph.ndata["node"].dtype == idtype


def test_builtins_do_not_import_dynamo():
    program = """
import sys, torch, edgewise as ew, edgewise.function as fn
g = ew.graph(([0], [1]))
g.ndata["h"] = torch.ones(2, 5, requires_grad=True)
g.update_all(fn.copy_u("h", "m"), fn.sum("m", "h"))
g.ndata["h"].sum().backward()
sys.exit("torch._dynamo" in sys.modules)"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_nothing_is_allocated_for_each_edge():
    def message(edges):
        src, _, ids = edges.edges()
        h = torch.dropout(edges.src["h"], 0.5, True) * edges.data["w"] * (src < ids)[:, None]
        return {"m": h, "score": (edges.src["h"] * edges.dst["h"]).sum(1, keepdim=True)}

    def reduce(nodes):
        return {"o": (nodes.mailbox["score"].softmax(1) * nodes.mailbox["m"]).sum(1)}

    num_edges = 200_000
    graph = ew.rand_graph(1000, num_edges)
    graph.ndata["h"], graph.edata["w"] = leaf(1000, 2), torch.ones(num_edges, 1)
    with torch.profiler.profile(profile_memory=True) as profile:
        graph.update_all(message, reduce)
        graph.ndata["o"].sum().backward()
    assert 0 < max(event.cpu_memory_usage for event in profile.events()) < num_edges


def both(builtins, user_functions):
    return pytest.mark.parametrize("functions", [builtins, user_functions], ids=["builtin", "user"])


def updated(edges, h, functions, num_nodes=None):
    graph = ew.graph(edges, num_nodes=num_nodes)
    graph.ndata["h"] = h
    graph.update_all(*functions)
    return graph.ndata["h"]


@both((fn.copy_u("h", "m"), fn.max("m", "h")), (copy, largest))
def test_max_of_negative_features(functions):
    h = -torch.arange(1.0, 6.0)
    assert updated(([0, 1, 2, 3], [1, 2, 3, 4]), h, functions).tolist() == [0, -1, -2, -3, -4]


@both((fn.copy_u("h", "m"), fn.mean("m", "h")), (copy, lambda n: {"h": n.mailbox["m"].mean(1)}))
def test_mean_without_edges(functions):
    assert updated(([], []), torch.ones(3), functions, 3).tolist() == [0, 0, 0]


@both((fn.copy_u("h", "m"), fn.sum("m", "h")), (copy, add_up))
def test_half_precision_sum_does_not_stall(functions):
    h = torch.ones(2, dtype=torch.float16)
    assert updated(([0] * 4096, [1] * 4096), h, functions).tolist() == [0, 4096]


@both((fn.copy_u("h", "m"), fn.sum("m", "h")), (copy, add_up))
def test_second_derivative_of_a_sum(functions):
    h = torch.tensor([1.0, 2.0, 3.0], requires_grad=True)
    y = updated(([0, 1], [2, 2]), h, functions)
    (gradient,) = torch.autograd.grad((y * y).sum(), h, create_graph=True)
    assert torch.autograd.grad(gradient.sum(), h)[0].tolist() == [4, 4, 0]


@both(
    (fn.u_add_v("h", "h", "m"), fn.sum("m", "h")),
    (lambda edges: {"m": edges.src["h"] + edges.dst["h"]}, add_up),
)
def test_pull_reads_the_values_from_before(functions):
    graph = ew.graph(([0, 1, 2], [1, 2, 3]))
    graph.ndata["h"] = torch.tensor([1.0, 10, 100, 1000])
    graph.pull([2, 1], *functions)
    assert graph.ndata["h"].tolist() == [1, 11, 110, 1000]


def test_softmax_with_an_infinite_logit():
    def reduce(nodes):
        weights = nodes.mailbox["m"].softmax(1)
        return {"h": torch.stack([weights[:, 0], weights[:, -1]], 1)}

    h = torch.tensor([1, -1, -torch.inf, 50])
    result = updated(([0, 1, 2, 3], [0, 0, 1, 1]), h, (copy, reduce))[:2].flatten()
    assert result.tolist() == pytest.approx([0.8808, 0.1192, 0, 1], abs=1e-4)


def test_mailbox_is_in_ascending_edge_id():
    def as_digits(nodes):
        ids = nodes.mailbox["m"]
        return {"h": (ids * 10 ** torch.arange(ids.shape[1])).sum(1)}

    functions = lambda edges: {"m": edges.edges()[2]}, as_digits  # noqa: E731
    assert updated((SRC[:10], DST[:10]), torch.zeros(6), functions)[0] == 732
