"""What cannot be compiled is still right, with one warning. What is wrong is an error."""

import contextlib
import random
import warnings

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

import edgewise as ew
import edgewise.function as fn
from message_passing import oracle
from message_passing.oracle import (
    NUM_EDGES,
    NUM_NODES,
    assert_agree,
    check_edges,
    check_update,
    leaf,
    make_graph,
)
from message_passing.test_calls import CALLS, add_up, copy, double

LSTM = nn.LSTM(3, 3, batch_first=True, dtype=torch.float64)
THREE = torch.arange(3.0, dtype=torch.float64)


@contextlib.contextmanager
def one_warning(match=None):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ew.FallbackWarning)
        yield caught
    caught[:] = [warning for warning in caught if warning.category is ew.FallbackWarning]
    assert len(caught) == 1
    assert match is None or match in str(caught[0].message)


@pytest.fixture
def ndata():
    return {"h": leaf(NUM_NODES, 3)}


class ReverseGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.clone()

    @staticmethod
    def backward(ctx, gradient):
        return -gradient


REDUCERS = {
    "LSTM": lambda m: LSTM(m)[0][:, -1],
    "sort": lambda m: m.sort(1)[0][:, 0],
    "cumsum": lambda m: m.cumsum(1).tanh().sum(1),
    "degree": lambda m: m[:, 0] * 5 if m.shape[1] == 1 else m.sum(1),
    "m[:, :2]": lambda m: m[:, :2].sum(1),
    "every other": lambda m: (m @ m.transpose(1, 2)).softmax(-1).sum(1).amax(1),
    "range(": lambda m: sum(m[:, i] * i for i in range(m.shape[1])),
}


@pytest.mark.parametrize("cause", REDUCERS)
def test_reducers_run_by_degree_buckets(ndata, traces, cause):
    op = REDUCERS[cause]

    def reduce(nodes):
        return {"o": op(nodes.mailbox["m"]), "id": nodes.nodes(), "h": nodes.data["h"] + 1}

    with one_warning() as caught:
        check_update(ndata, {}, copy, reduce, None, LSTM.named_parameters())
        traces.clear()
        check_update(ndata, {}, copy, reduce)
    assert traces == []
    line = op.__code__.co_firstlineno
    assert (caught[0].filename, caught[0].lineno) == (__file__, line)
    assert f"{__file__}:{line}:" in str(caught[0].message)
    assert cause == "m[:, :2]" or cause in str(caught[0].message)


@pytest.mark.parametrize(
    "op", [lambda m: m.amax((1, 2)), lambda m: m.flatten(1).amin(1), lambda m: m.max()[None]]
)
def test_ties_across_messages_and_features_share_evenly(op):
    ndata = {"h": torch.randint(2, (NUM_NODES, 3)).double().requires_grad_()}
    graph = make_graph(ndata)

    def reduce(nodes):
        return {"o": op(nodes.mailbox["m"])}

    with one_warning():
        graph.pull([0], copy, reduce)
    assert_agree(graph.ndata, oracle.update(ndata, {}, copy, reduce, written=[0]), ndata)


def test_torch_func_falls_back_only_while_it_is_active(ndata):
    def message(edges):
        return {"m": edges.src["h"].sin()}

    def loss(h):
        graph = make_graph({"h": h})
        graph.update_all(message, lambda nodes: {"o": nodes.mailbox["m"].sum(1)})
        return graph.ndata["o"].square().sum()

    with one_warning("torch.func"):
        found = torch.func.grad(loss)(ndata["h"])
    torch.testing.assert_close(found, torch.autograd.grad(loss(ndata["h"]), ndata["h"])[0])
    assert ew.explain(loss, ndata["h"]).steps[0].fallback is None


def test_the_warning_names_the_users_line_and_not_a_graph_method(ndata):
    graph = make_graph(ndata)
    with one_warning("graph.in_degrees(") as caught:
        graph.update_all(copy, lambda nodes: {"o": graph.in_degrees(nodes.nodes())})
    assert caught[0].filename == __file__
    assert graph.ndata["o"].tolist() == [4, 3, 2, 3, 0, 1, 0]


def test_functions_that_read_no_field(ndata):
    graph = make_graph(ndata)
    graph.update_all(copy, add_up, lambda nodes: {"y": torch.ones(NUM_NODES)})
    graph.update_all(copy, lambda nodes: {"z": torch.ones(len(nodes))})
    assert graph.ndata["y"].tolist() == [1] * NUM_NODES
    assert graph.ndata["z"].tolist() == [1, 1, 1, 1, 0, 1, 0]
    with pytest.raises(ew.DGLError, match="7 rows"):
        graph.update_all(copy, add_up, lambda nodes: {"y": torch.ones(2)})


MESSAGES = {
    "mean_of_rows": lambda x: x - x.mean(0),
    "sum_of_all": lambda x: x / x.abs().sum(),
    "softmax_of_rows": lambda x: x.softmax(0),
    "batch_norm": lambda x: F.batch_norm(x, None, None, training=True),
    "first_row": lambda x: x * x[0],
    "reversed_rows": lambda x: x.flip(0),
    "gram_matrix": lambda x: x @ (x.T @ x),
    "scrambled": lambda x: x.reshape(3, -1).T,
    "scrambled_copy": lambda x: x.new_zeros(x.numel()).copy_(x.T.reshape(-1)).view(-1, 3),
    "row_count": lambda x: x / len(x),
    "row_numbers": lambda x: x * torch.arange(len(x))[:, None],
    "branch_on_data": lambda x: x if x.sum() > 0 else -x,
    "print": lambda x: print(end="") or x,
    "numpy": lambda x: x * torch.from_numpy(np.median(x.detach().numpy(), 1, keepdims=True)),
    "custom_gradient": ReverseGradient.apply,
    "python_random": lambda x: x * (random.random() < 2),
    "unsigned": lambda x: x * (x * 100).abs().to(torch.uint8),
}


@pytest.mark.parametrize("name", MESSAGES)
def test_messages_run_on_all_edges(ndata, name):
    def message(edges):
        return {"m": MESSAGES[name](edges.src["h"])}

    with one_warning():
        check_update(ndata, {}, message, add_up)


def test_side_effects_happen_on_every_call(ndata):
    seen, norm = [], nn.BatchNorm1d(3, dtype=torch.float64)
    graph = make_graph(ndata)
    with one_warning("outside the function"):
        for _ in range(3):
            graph.apply_edges(lambda edges: seen.append(edges.src["h"]) or {"m": seen[-1]})
    assert [tuple(x.shape) for x in seen] == [(NUM_EDGES, 3)] * 3

    def normalize(edges):
        return {"m": norm(edges.src["h"])}

    with one_warning():
        graph.apply_edges(normalize)
    assert norm.num_batches_tracked == 1
    norm.eval()
    assert ew.explain(graph, normalize).steps[0].ir is not None
    check_edges(ndata, {}, normalize)


def test_a_failure_does_not_spread_to_other_users_of_the_code(ndata):
    def reducer(recurrent):
        return lambda nodes: {
            "o": (LSTM(nodes.mailbox["m"])[0] if recurrent else nodes.mailbox["m"]).sum(1)
        }

    with one_warning("LSTM"):
        check_update(ndata, {}, copy, reducer(True))
    assert ew.explain(make_graph(ndata), copy, reducer(False)).steps[0].ir is not None


def test_every_kind_of_call(ndata):
    def median(nodes):
        return {"h": nodes.mailbox["m"].median(1)[0] + nodes.mailbox["m"][:, 0]}

    with one_warning("median"):
        for run, edges, written in CALLS.values():
            for apply in (None, double):
                graph = make_graph(ndata)
                run(graph, fn.copy_u("h", "m"), median, apply)
                expected = oracle.update(ndata, {}, copy, median, apply, edges, written)
                assert_agree(graph.ndata, expected, ndata)


def test_an_apply_function_runs_in_pytorch_on_the_rows_written(ndata):
    def center(nodes):
        return {"h": nodes.data["h"] - nodes.data["h"].mean(0)}

    for run, edges, written in CALLS.values():
        graph = make_graph(ndata)
        run(graph, copy, add_up, center)
        rows = torch.tensor(sorted(set(written or range(NUM_NODES))))
        sums = oracle.update(ndata, {}, copy, add_up, None, edges)["h"][rows]
        assert_agree(graph.ndata, {"h": ndata["h"].index_copy(0, rows, sums - sums.mean(0))}, ndata)


def test_a_graph_without_edges_gives_zeros(ndata):
    graph = ew.graph(([], []), num_nodes=NUM_NODES)
    graph.ndata.update(ndata)
    with one_warning():
        graph.update_all(copy, lambda nodes: {"o": LSTM(nodes.mailbox["m"])[0][:, -1, :2]})
    assert graph.ndata["o"].tolist() == [[0, 0]] * NUM_NODES
    assert not torch.autograd.grad(graph.ndata["o"].sum(), ndata["h"])[0].any()


ERRORS = {
    "missing": (lambda e: {"m": e.src["x"]}, add_up, ew.DGLError, "source field 'x'"),
    "missing_builtin": (fn.copy_e("h", "m"), add_up, KeyError, "edge field 'h'"),
    "missing_message": (copy, fn.sum("x", "o"), ew.DGLError, "message field 'x'"),
    "missing_mailbox": (fn.copy_u("h", "x"), add_up, ew.DGLError, "message field 'm'"),
    "shapes": (lambda e: {"m": e.src["h"] * e.data["w"]}, add_up, RuntimeError, "must match"),
    "builtin_shapes": (fn.u_add_e("h", "p", "m"), add_up, ew.DGLError, r"\(3,\) and \(2,\)"),
    "dot_shapes": (fn.u_dot_e("h", "w", "m"), add_up, ew.DGLError, r"\(3,\) and \(\)"),
    "dtypes": (fn.u_mul_e("h", "i", "m"), add_up, ew.DGLError, "torch.int64"),
    "integer_mean": (fn.copy_e("i", "m"), fn.mean("m", "o"), ew.DGLError, "torch.int64"),
    "no_dict": (lambda e: e.src["h"], add_up, ew.DGLError, "dict of tensors, got Tensor"),
    "no_tensor": (lambda e: {"m": 1.0}, add_up, ew.DGLError, "got float for 'm'"),
    "rows": (lambda e: {"m": THREE}, add_up, ew.DGLError, "13 rows"),
    "per_degree": (copy, lambda n: {"o": n.mailbox["m"]}, ew.DGLError, "every degree"),
    "second_message": (copy, lambda n: {"o": n.mailbox["m"][:, 1]}, IndexError, "out of bounds"),
    "one_degree": (
        copy,
        lambda n: {"o": n.mailbox["m"].transpose(1, 2) @ THREE},
        RuntimeError,
        "size mismatch",
    ),
    "raises": (copy, lambda n: {"o": 1 // 0}, ZeroDivisionError, "zero"),
    "swapped": (fn.sum("m", "o"), add_up, ew.DGLError, "expected a message function"),
    "no_reducer": (copy, [], ew.DGLError, "expected a reduce function"),
}


@pytest.mark.parametrize("message, reduce, error, match", ERRORS.values(), ids=ERRORS)
def test_errors_come_without_a_warning(ndata, message, reduce, error, match):
    edata = {"w": leaf(NUM_EDGES), "p": leaf(NUM_EDGES, 2), "i": torch.arange(NUM_EDGES)}
    graph = make_graph(ndata, edata)
    for _ in range(2):
        with pytest.raises(error, match=match):
            graph.update_all(message, reduce)
    assert list(graph.ndata) == ["h"] and graph.ndata["h"] is ndata["h"]


def test_part_of_a_field_cannot_change_shape(ndata):
    with pytest.raises(ew.DGLError, match=r"shape \(\) .* 'h'"):
        make_graph(ndata).pull([0], copy, lambda nodes: {"h": nodes.mailbox["m"].sum((1, 2))})
