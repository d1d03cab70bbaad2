"""A capture is reused whenever it fits, and never when it does not."""

import functools
import gc
import weakref

import pytest
import torch
from torch import nn

import edgewise as ew
import edgewise.function as fn
from edgewise.passing import user_stages
from message_passing import oracle
from message_passing.oracle import NUM_EDGES, NUM_NODES, SRC, check_edges, leaf, make_graph

GLOBAL_SCALE = 2


@pytest.fixture
def ndata():
    return {"h": torch.randn(NUM_NODES, 3, dtype=torch.float64)}


class Layer(nn.Module):
    def __init__(self, width=3, scale=1):
        super().__init__()
        self.linear = nn.Linear(3, width, dtype=torch.float64)
        self.scale = scale

    def forward(self, edges):
        h = self.linear(edges.src["h"]) * self.scale
        return {"m": h if self.training else -h}


def test_graph_sizes_share_one_capture_and_one_program(traces):
    def message(edges):
        return {"m": edges.src["h"].view(edges.batch_size(), 1, 2) * edges.data["w"][:, None, None]}

    def reduce(nodes):
        return {"o": nodes.mailbox["m"].sum(1).flatten(1) / nodes.mailbox["m"].shape[1]}

    programs = set()
    for num_nodes, num_edges in [(2, 2), (0, 0), (1, 0), (1, 1), (2, 3), (9, 1), (50, 400)]:
        src, dst = torch.randint(max(num_nodes, 1), (2, num_edges))
        graph = ew.graph((src, dst), num_nodes=num_nodes)
        h, w = torch.randn(num_nodes, 2), torch.randn(num_edges)
        graph.ndata["h"], graph.edata["w"] = h, w
        programs.add(ew.explain(graph.update_all, message, reduce).steps[0].ir)
        total = torch.zeros_like(h).index_add(0, dst, h[src] * w[:, None])
        degrees = dst.bincount(minlength=num_nodes).clamp(min=1)
        torch.testing.assert_close(graph.ndata["o"], total / degrees[:, None])
    assert (len(traces), len(programs)) == (2, 1)


def test_other_fields_are_not_looked_at(ndata, traces):
    graph = make_graph(ndata)
    for number, dtype in enumerate([torch.uint8, torch.complex64, torch.float32]):
        graph.ndata[f"n{number}"] = torch.zeros(NUM_NODES, number, dtype=dtype)
        graph.edata["e"] = torch.zeros(NUM_EDGES, number, dtype=dtype)
        graph.apply_edges(lambda edges: {"m": edges.src["h"]})
        assert torch.equal(graph.edata["m"], ndata["h"][SRC])
    assert len(traces) == 1


@pytest.mark.parametrize("method", ["forward", "step"])
def test_a_method_that_is_redefined(ndata, method):
    class Model(nn.Module):
        def forward(self, edges):
            return self.step(edges)

        def step(self, edges):
            return {"m": edges.src["h"]}

    model = Model()
    check_edges(ndata, {}, model)
    setattr(Model, method, lambda self, edges: {"m": -edges.src["h"]})
    check_edges(ndata, {}, model)
    # As a notebook's autoreload does it.
    getattr(Model, method).__code__ = (lambda self, edges: {"m": edges.dst["h"]}).__code__
    check_edges(ndata, {}, model)


def test_a_field_that_comes_and_goes(ndata):
    def message(edges):
        h = edges.src["h"] * edges.data.get("a", 2)
        return {"m": h * edges.data["w"] if "w" in edges.data else h}

    weights = torch.randn(NUM_EDGES, 1, dtype=torch.float64)
    for edata in [{}, {"w": weights}, {"a": weights}, {}]:
        check_edges(ndata, edata, message)


def test_a_function_of_all_fields(ndata):
    for more in [{}, {"k": ndata["h"] * 2}]:
        check_edges(ndata | more, {}, lambda edges: {"m": sum(edges.src.values())})


def test_an_uncompiled_function_is_not_traced_for_each_graph_size(traces):
    for size in range(2, 9):
        graph, scale = ew.rand_graph(size, 3), torch.randn(size, 1)
        graph.ndata["h"] = torch.ones(size, 2)
        graph.update_all(
            fn.copy_u("h", "m"),
            fn.sum("m", "o"),
            lambda nodes, scale=scale: {"o": nodes.data["o"] * scale},
        )
        torch.testing.assert_close(graph.ndata["o"][:, 0], graph.in_degrees() * scale[:, 0])
    assert len(traces) <= 3


def test_modules_share_a_capture_and_follow_their_state(ndata, traces):
    layers = [Layer() for _ in range(12)]
    for layer in layers:
        check_edges(ndata, {}, layer.forward, layer.named_parameters())
    assert len(traces) == 1
    for change in [
        lambda: layer.linear.weight.data.mul_(2),
        lambda: setattr(layer.linear, "bias", nn.Parameter(leaf(3))),
        lambda: layer.linear.bias.requires_grad_(False),
        layer.eval,
        layer.train,
        lambda: setattr(layer, "scale", 3),
        lambda: layer.linear.register_forward_hook(lambda module, inputs, output: output + 1),
        lambda: setattr(layer, "linear", nn.Tanh()),
    ]:
        change()
        check_edges(ndata, {}, layer, layer.named_parameters())


def test_a_module_converted_in_place(ndata):
    linear = nn.Linear(3, 2)

    def message(edges):
        return {"m": edges.src["h"][:, :2] * linear.bias}

    for convert in (linear.float, linear.double):
        convert()
        check_edges({"h": ndata["h"].float()}, {}, message, tolerance=1e-6)


def test_closures_partials_and_globals(ndata, traces, monkeypatch):
    def scaled(edges, weight, field="h"):
        return {"m": edges.src[field] * weight * GLOBAL_SCALE}

    for _ in range(3):
        weight = leaf(3)
        check_edges(ndata, {}, lambda edges: scaled(edges, weight), {"weight": weight})  # noqa: B023
        check_edges(ndata, {}, functools.partial(scaled, weight=weight), {"weight": weight})
    assert len(traces) == 2
    monkeypatch.setitem(globals(), "GLOBAL_SCALE", 5)
    check_edges(ndata, {}, functools.partial(scaled, weight=weight))
    other = {"k": ndata["h"] + 1}
    check_edges(ndata | other, {}, functools.partial(scaled, weight=weight, field="k"))


@pytest.mark.parametrize("values", [[0.5 + step / 7 for step in range(40)], range(2, 42)])
def test_a_number_that_changes_on_every_step(ndata, traces, values):
    layer = Layer()

    def message(edges):
        h = layer(edges)["m"]
        return {"m": h / value if value > 3 else h * (1 - value)}

    for value in values:
        layer.scale = value
        with torch.no_grad():
            check_edges(ndata, {}, message)
    assert len(traces) <= 4


def test_a_constant_that_keeps_changing_stops_being_compiled(ndata, traces, monkeypatch):
    def run(text):
        check_edges(ndata, {}, lambda edges: {"m": edges.src["h"] * len(text.strip())})

    monkeypatch.setattr(user_stages, "MAX_VARIANTS", 3)
    with pytest.warns(ew.FallbackWarning, match="keeps changing") as caught:
        for length in range(2, 20):
            run("x" * length)
    assert (len(caught), len(traces)) == (1, 4)


@pytest.mark.slow
def test_many_widths_and_many_functions(ndata, monkeypatch):
    monkeypatch.setattr(user_stages, "MAX_VARIANTS", 3)
    with torch.no_grad():
        for width in range(1, 11):
            linear = nn.Linear(3, width, dtype=torch.float64)
            check_edges(ndata, {}, lambda edges, op=linear: {"m": op(edges.src["h"])})
        for op in [torch.tanh, torch.exp, torch.abs, torch.neg, torch.relu]:
            check_edges(ndata, {}, lambda edges, op=op: {"m": op(edges.src["h"])})


@pytest.mark.slow
def test_a_dead_function_is_not_mistaken_for_a_new_one(ndata):
    for number in range(3):
        helper = eval(f"lambda h: h + {number}")
        check_edges(ndata, {}, lambda edges: {"m": helper(edges.src["h"])})  # noqa: B023
        helper = None
        gc.collect()


def test_captures_keep_no_tensor_alive(ndata):
    layer, graph = Layer(), make_graph(ndata)
    graph.update_all(layer, fn.sum("m", "o"))
    with pytest.warns(ew.FallbackWarning):
        graph.update_all(layer, lambda nodes: {"o": nodes.mailbox["m"].median(1)[0]})
    references = [weakref.ref(x) for x in (layer, layer.linear.weight, graph, ndata.pop("h"))]
    del layer, graph
    gc.collect()
    assert [reference() for reference in references] == [None] * 4


def test_modes_of_autograd(ndata):
    layer = Layer()
    for mode in [torch.inference_mode, torch.no_grad, torch.enable_grad]:
        with mode():
            check_edges(ndata, {}, layer.forward, layer.named_parameters())


@pytest.mark.slow
def test_inside_the_users_own_torch_compile(ndata):
    layer, graph = Layer(), make_graph()

    def model(h):
        graph.ndata["h"] = h * 2
        graph.update_all(layer, fn.sum("m", "o"))
        return graph.ndata["o"] + 1

    sums = oracle.update({"h": ndata["h"] * 2}, {}, layer, lambda n: {"o": n.mailbox["m"].sum(1)})
    torch.testing.assert_close(torch.compile(model, backend="eager")(ndata["h"]), sums["o"] + 1)
