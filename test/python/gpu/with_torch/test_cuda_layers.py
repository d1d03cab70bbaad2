"""Every layer on a GPU, against its formula on the CPU. A warm step does not wait for it."""

import copy
import inspect
import re
from functools import partial
from types import SimpleNamespace

import pytest
import torch
from cuda_checks import from_cuda, needs_capture, never_waiting, to_cuda
from layers import layer_oracles
from layers.layer_cases import CASES, assert_agree, disturb, make_graph, observe
from torch.utils._pytree import tree_leaves, tree_map_only

import edgewise as ew

pytestmark = pytest.mark.filterwarnings("error::edgewise.FallbackWarning")

OF_BUILTINS = {"GraphConv", "SAGEConv", "GINConv", "SGConv", "EdgeWeightNorm", *ew.nn.glob.__all__}
# These wait, for the runtime to find the segments that it keeps for their types.
GROUPING_BY_TYPE = {"RelGraphConv", "HGTConv"}


def with_marks(case):
    """Each layer's first case is a quick one."""
    is_first = case is next(other for other in CASES if other.layer == case.layer)
    marks = [] if is_first else [pytest.mark.slow]
    return pytest.param(case, marks=marks + [needs_capture] * (case.layer not in OF_BUILTINS))


@pytest.fixture(autouse=True)
def _exact_products(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)


@pytest.mark.parametrize("case", list(map(with_marks, CASES)), ids=str)
def test_a_layer_computes_its_formula(case):
    layer, graph = disturb(case.make_layer(ew)), make_graph(ew, case.graph)
    twin, on_gpu = copy.deepcopy(layer).double(), graph.cuda()
    options = inspect.signature(type(layer)).bind(*case.args, **case.options)
    options.apply_defaults()
    oracle = getattr(layer_oracles, case.layer)
    formula = partial(
        oracle, layer_oracles.Edges(graph), twin, SimpleNamespace(**options.arguments)
    )
    wide = tree_map_only(
        torch.Tensor, lambda x: x.double() if x.is_floating_point() else x, case.make_inputs(graph)
    )
    seen = observe(
        layer.cuda(),
        case.make_inputs(graph),
        lambda **inputs: from_cuda(layer(on_gpu, **to_cuda(inputs))),
    )
    assert_agree({name: x.cpu() for name, x in seen.items()}, observe(twin, wide, formula))

    if case.layer in GROUPING_BY_TYPE:
        return
    inputs = to_cuda(case.make_inputs(graph))
    for value in tree_leaves(inputs):
        if isinstance(value, torch.Tensor) and value.is_floating_point():
            value.requires_grad_()

    def step():
        sum(result.sum() for result in tree_leaves(layer(on_gpu, **inputs))).backward()

    step()
    with never_waiting():
        step()


@needs_capture
@pytest.mark.parametrize(
    "dtype", [torch.float16, pytest.param(torch.bfloat16, marks=pytest.mark.slow)]
)
def test_attention_under_autocast(dtype):
    graph, layer, x = make_graph(ew, "plain"), ew.nn.GATConv(6, 4, 2), torch.randn(12, 6)
    expected = layer(graph, x)
    with torch.autocast("cuda", dtype):
        result = layer.cuda()(graph.cuda(), x.cuda())
    torch.testing.assert_close(result.cpu(), expected, rtol=0, atol=8 * torch.finfo(dtype).eps)


@needs_capture
@pytest.mark.slow
def test_the_demo_learns(monkeypatch, capsys):
    demo = pytest.importorskip("examples.demo")
    monkeypatch.setattr(demo.citations, "load", lambda: ("a", demo.citations.generate(160, 7, 10)))
    demo.main(["--device", "cuda", "--epochs", "10"])
    found = re.findall(r"test accuracy ([\d.]+)%", capsys.readouterr().out)
    # Guessing gets 14%.
    assert len(found) == 2 and min(map(float, found)) > 40


def test_weights_are_checked_again_once_they_change():
    graph, norm = make_graph(ew, "plain").cuda(), ew.nn.EdgeWeightNorm()
    weights = torch.ones(graph.num_edges()).cuda()
    norm(graph, weights)
    weights[3] = -2
    with pytest.raises(ew.DGLError, match="got -2"):
        norm(graph, weights)
