"""Products by type on a GPU, against PyTorch on the CPU."""

import copy

import pytest
import torch
from cuda_checks import from_cuda, needs_capture, random_graph, to_cuda
from layers.layer_cases import assert_agree, observe
from layers.layer_oracles import by_type
from torch.testing import assert_close

import edgewise as ew

pytestmark = pytest.mark.filterwarnings("error::edgewise.FallbackWarning")


@pytest.mark.parametrize("regularizer", [None, pytest.param("bdd", marks=pytest.mark.slow)])
def test_typed_linear_gives_its_formula(regularizer):
    layer = ew.nn.TypedLinear(6, 10, 5, regularizer, 2)
    twin, x, types = copy.deepcopy(layer), torch.randn(70, 6), torch.randint(4, (70,))
    expected = observe(twin, {"x": x.clone()}, lambda x: by_type(twin, x, types))
    layer, types = layer.cuda(), types.cuda()
    seen = observe(layer, {"x": x.clone()}, lambda x: from_cuda(layer(x.cuda(), types)))
    assert_agree({name: value.cpu() for name, value in seen.items()}, expected)


@needs_capture
def test_a_small_matrix_is_not_stored_for_each_edge():
    graph, weights = random_graph(12, 40), torch.randn(20, 3, 5)
    graph.ndata["x"], graph.edata["type"] = torch.randn(12, 3), torch.randint(20, (40,))
    expected = (graph.ndata["x"][graph.edges()[0], :, None] * weights[graph.edata["type"]]).sum(1)
    graph, weights = graph.cuda(), weights.cuda()

    def message(edges):
        return {"m": (edges.src["x"].unsqueeze(1) @ weights[edges.data["type"]]).squeeze(1)}

    assert "graph.lookup" in ew.explain(graph.apply_edges, message).steps[0].ir
    assert_close(graph.edata["m"].cpu(), expected)


def test_lengths_may_stay_on_the_cpu_as_in_dgl():
    a, b = torch.randn(7, 6), torch.randn(3, 6, 10)
    result = ew.ops.segment_mm(*to_cuda((a, b)), torch.tensor([2, 0, 5]))
    assert_close(from_cuda(result), torch.cat([a[:2] @ b[0], a[2:] @ b[2]]))


def test_mistakes_are_named_before_a_kernel_runs():
    a, b, ids = to_cuda((torch.ones(3, 6), torch.ones(2, 6, 10), torch.tensor([0, 1, 1])))
    ew.ops.gather_mm(a, b, idx_b=ids)
    ids[1] = 5
    with pytest.raises(ew.DGLError, match="idx_b must be below 2, got 5"):
        ew.ops.gather_mm(a, b, idx_b=ids)
    with pytest.raises(ew.DGLError, match="one device, got cuda:0 and cpu"):
        ew.ops.gather_mm(a, b.cpu(), idx_b=ids)


@needs_capture
@pytest.mark.slow
def test_a_relational_layer_under_autocast():
    graph, layer = random_graph(12, 40), ew.nn.RelGraphConv(6, 48, 20)
    inputs = torch.randn(12, 6), torch.randint(20, (40,))
    expected = layer(graph, *inputs)
    with torch.autocast("cuda", torch.float16):
        result = layer.cuda()(graph.cuda(), *to_cuda(inputs))
    assert_close(result.cpu(), expected, rtol=0, atol=0.02)
