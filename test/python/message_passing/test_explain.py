"""``explain``, and what it shows of the kernels."""

import re

import pytest
import torch

import edgewise as ew
import edgewise.function as fn
from message_passing.oracle import NUM_EDGES, NUM_NODES, leaf, make_graph


@pytest.fixture
def graph():
    return make_graph({"h": leaf(NUM_NODES, 16)}, {"w": leaf(NUM_EDGES, 1)})


def weighted(edges):
    return {"m": edges.src["h"] * edges.data["w"]}


def attend(nodes):
    return {"o": (nodes.mailbox["m"].softmax(1) * nodes.mailbox["m"]).sum(1)}


def test_each_call_is_reported_with_the_users_lines(graph):
    def model(graph, reducer):
        graph.update_all(weighted, reducer)
        graph.apply_edges(fn.u_dot_v("o", "h", "score"))

    report = ew.explain(model, graph, reducer=attend)
    titles = ["update_all(weighted, attend)", "apply_edges(u_dot_v('o', 'h', 'score'))"]
    assert [step.title for step in report.steps] == titles
    assert all(step.remarks["forward"] and step.remarks["backward"] for step in report.steps)
    assert f"{__file__}:{attend.__code__.co_firstlineno + 1}:" in str(report)
    fused, scores = ("\n".join(step.remarks["forward"]) for step in report.steps)
    assert "kernel" in fused and "stored an edge value" not in fused
    assert "stored an edge value" in scores
    assert "score" in graph.edata


def test_a_graph_is_left_as_it_was(graph):
    with torch.no_grad():
        (step,) = ew.explain(graph, weighted, fn.sum("m", "o")).steps
    assert list(step.remarks) == ["forward"] and "o" not in graph.ndata
    with pytest.raises(TypeError, match="got 3"):
        ew.explain(3)


def test_a_fallback_says_why_each_time(graph):
    def smallest(nodes):
        return {"o": nodes.mailbox["m"].sort(1)[0][:, 0]}

    with pytest.warns(ew.FallbackWarning):
        graph.update_all(weighted, smallest)
    assert "sort is not compiled" in ew.explain(graph, weighted, smallest)


@pytest.mark.parametrize("reducer", ["sum", "mean", "max"])
def test_a_user_function_gets_its_builtin_twins_kernels(graph, reducer):
    def reduce(nodes):
        result = getattr(torch, reducer)(nodes.mailbox["m"], 1)
        return {"o": result[0] if reducer == "max" else result}

    def kernels(*functions):
        (step,) = ew.explain(graph, *functions).steps
        return {
            direction: sorted(re.sub(r".*?:\d+:\d+: ", "", remark) for remark in remarks)
            for direction, remarks in step.remarks.items()
        }

    builtins = fn.u_mul_e("h", "w", "m"), getattr(fn, reducer)("m", "o")
    assert kernels(weighted, reduce) == kernels(*builtins)


def test_names_and_paths_stay_text(graph):
    name, scope = 'a") %0 \\ \n é', {}
    exec(compile("message = lambda e: {name: e.src['h'] * 2}", name, "exec"), {"name": name}, scope)
    graph.update_all(scope["message"], fn.sum(name, name))
    graph.update_all(fn.copy_u("h", "m"), fn.sum("m", "o"))
    torch.testing.assert_close(graph.ndata[name], 2 * graph.ndata["o"])
