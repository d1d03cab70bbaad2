"""PyG's own layers and models, against themselves in eager PyTorch."""

import copy
import io
import re
import subprocess
import sys
from xml.etree import ElementTree

import pytest
import torch
import torch_geometric.nn as pyg
from commands import ROOT
from model_checks import EDGES, NODES, WIDTH, assert_fused, check, edges, features, programs
from torch.utils.checkpoint import checkpoint
from torch_geometric.utils import to_torch_csr_tensor

import edgewise as ew
from benchmarks.models.layers import LAYERS, NEED_PACKAGES, random_problem
from benchmarks.models.steps import as_leaves
from edgewise import kept_structures

pytestmark = pytest.mark.filterwarnings("error::edgewise.FallbackWarning")

ONE_PROGRAM = (
    *("GCNConv", "SAGEConv", "GATConv", "GATv2Conv", "GINConv", "GINEConv", "EdgeConv"),
    *("TransformerConv", "PNAConv", "CGConv", "ResGatedGraphConv", "GENConv"),
)


def test_the_survey_has_every_convolution():
    assert {*LAYERS, *NEED_PACKAGES, "MessagePassing"} == set(pyg.conv.__all__)


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=() if n in ONE_PROGRAM else pytest.mark.slow) for n in LAYERS]
)
def test_a_layer(name):
    layer, problem = LAYERS[name], random_problem(23, 101, 16, dtype=torch.float64)
    report = check(layer.make(16).double(), *as_leaves(layer.inputs(problem)))
    if name in ONE_PROGRAM:
        assert len(report.steps) == 1 and "stored an edge value" not in report, report
        assert not [each for each in report.in_pytorch if "edge" in each.reason], report


def two_layers(kind=pyg.GAT, **options):
    return kind(WIDTH, 4, 2, **options).double()


def test_other_graphs_sizes_and_weights_compile_nothing(compilations):
    model = two_layers(heads=2)
    compiled = torch.compile(model, backend="edgewise")
    assert_fused(check(model, features(), edges(), compiled=compiled), 2)
    before = compilations()
    for seed, (nodes, count) in enumerate([(NODES, EDGES), (50, 50), (WIDTH, 2), (2, 300)], 1):
        with torch.no_grad():
            for parameter in model.parameters():
                parameter.normal_()
        check(model, features(nodes, WIDTH), edges(nodes, count, seed), compiled=compiled)
    assert compilations() == before


def test_training_and_evaluation_take_turns():
    model = two_layers(pyg.GraphSAGE, dropout=0.5, norm="batch_norm")
    twin, compiled = copy.deepcopy(model), ew.compile(model)
    for seed, is_training in enumerate([True, False, True, False]):
        results = []
        for each in twin, compiled:
            torch.manual_seed(seed)
            with torch.set_grad_enabled(is_training):
                results.append(each.train(is_training)(features(), edges()))
        torch.testing.assert_close(*results)
    torch.testing.assert_close(model.state_dict(), twin.state_dict())


def test_the_structure_is_built_once_and_never_outlives_a_change(count_calls):
    builds, model = count_calls(kept_structures, "_build"), two_layers(pyg.GCN)
    compiled, edge_index, other = ew.compile(model), edges(), edges(seed=5)
    for ids in edge_index, other, edge_index, other, other.clone():
        check(model, features(), ids, compiled=compiled)
    assert len(builds) == 2
    edge_index[0, 0] = 0
    check(model, features(), edge_index, compiled=compiled)
    edge_index.numpy()[1, -1] = 0  # PyTorch's version counter does not see this.
    check(model, features(), edge_index, compiled=compiled)
    check(model, features(NODES + 1, WIDTH), edge_index, compiled=compiled)
    assert len(builds) == 5


def test_a_structure_from_inference_mode_serves_training():
    model, edge_index = pyg.GCNConv(WIDTH, 4).double(), edges()
    compiled = ew.compile(model)
    with torch.inference_mode():
        torch.testing.assert_close(compiled(features(), edge_index), model(features(), edge_index))
    check(model, features(), edge_index, compiled=compiled)


@pytest.mark.parametrize("cached", [False, True])
def test_edge_weights(cached):
    model, weights = pyg.GCNConv(WIDTH, 4, cached=cached).double(), features(EDGES).detach().exp()
    compiled = ew.compile(copy.deepcopy(model))
    for _ in range(2):
        inputs = features(), edges(), weights.requires_grad_(not cached)
        torch.testing.assert_close(compiled(*inputs), model(*inputs))
    assert programs(check(model, *inputs))


def test_attention_weights_and_edge_features():
    model = pyg.GATConv(WIDTH, 4, heads=2, edge_dim=3).double()
    report = check(model, features(), edges(), features(EDGES, 3), None, True)
    assert programs(report)


def test_normalisations_and_activations_join_the_kernel():
    tail = torch.nn.Sequential(
        torch.nn.BatchNorm1d(WIDTH), torch.nn.GELU(), torch.nn.LayerNorm(WIDTH)
    )
    model = pyg.GINConv(tail).double()
    model(features(), edges())
    report = check(model.eval(), features(), edges())
    assert_fused(report)
    assert [each.op for each in report.in_pytorch] == ["add"]  # 1 + eps
    assert (
        sum(
            "into a kernel" in line and "static" not in line
            for line in report.steps[0].remarks["forward"]
        )
        == 1
    )


def test_a_product_goes_where_the_rows_are_narrow():
    narrowing, widening = pyg.SAGEConv(40, 4).double(), pyg.GCNConv(4, 40).double()
    assert "before" in check(narrowing, features(NODES, 40), edges())
    assert "product past" in check(widening, features(NODES, 4), edges())


def test_the_functions_that_pyg_has_wrapped_are_still_fused():
    code = """
import torch, torch_geometric, edgewise as ew
sums = lambda x, e: x.index_add(0, e[1], torch.index_select(x, 0, e[0]))
assert ew.explain(sums, torch.ones(3, 4), torch.tensor([[0, 1, 2, 2], [1, 1, 0, 1]])).steps
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_readout_over_a_batch():
    class Classifier(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.conv, self.norm = pyg.GraphConv(WIDTH, 4), pyg.GraphNorm(4)
            self.pool = pyg.aggr.SoftmaxAggregation(learn=True)

        def forward(self, x, edge_index, batch):
            h = self.norm(self.conv(x, edge_index), batch).relu()
            return self.pool(h, batch) + pyg.global_max_pool(h, batch)

    batch = torch.arange(NODES) // 4
    assert programs(check(Classifier().double(), features(), edges(), batch))


def test_a_sparse_adjacency():
    model = two_layers(pyg.GraphSAGE)
    adjacency = to_torch_csr_tensor(edges(), size=NODES).double()
    assert len(programs(check(model, features(), adjacency, compiled=ew.compile(model)))) == 2


def test_autocast():
    model, x = pyg.SAGEConv(WIDTH, 4), features(dtype=torch.float32)
    with torch.autocast("cpu", torch.bfloat16):
        assert programs(check(model, x, edges(), rtol=0.03, atol=0.05))


@pytest.mark.parametrize("is_inside", [False, True])
def test_activation_checkpointing(is_inside):
    model = pyg.GATv2Conv(WIDTH, 4).double()

    def saving(layer):
        return lambda *inputs: checkpoint(layer, *inputs, use_reentrant=False)

    compiled = ew.compile(saving(model)) if is_inside else saving(ew.compile(model))
    assert programs(check(model, features(), edges(), compiled=compiled))


def test_a_compiled_model_is_saved_and_copied():
    model = pyg.SAGEConv(WIDTH, 4).double()
    file = io.BytesIO()
    torch.save(ew.compile(model), file)
    file.seek(0)
    for other in torch.load(file, weights_only=False), copy.deepcopy(ew.compile(model)):
        with torch.no_grad():
            assert other.lin_l.weight is not model.lin_l.weight
            torch.testing.assert_close(other(features(), edges()), model(features(), edges()))


def test_explain_lists_and_draws(tmp_path):
    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.conv = pyg.GINConv(torch.nn.Identity())

        def forward(self, x, edge_index):
            return self.conv(x, edge_index).sort(1).values

    report = ew.explain(Model(), features(), edges())
    (step,) = report.steps
    assert "index_select" in step.title and step.remarks["forward"] and step.remarks["backward"]
    assert report.saved_bytes == EDGES * WIDTH * 8 and "memory saved" in report
    (rest,) = [each for each in report.in_pytorch if each.op == "sort"]
    assert rest.place == f"{__file__}:{Model.forward.__code__.co_firstlineno + 1}"
    report.svg(tmp_path / "flow.svg")
    boxes = ElementTree.parse(tmp_path / "flow.svg").findall("{*}g")
    assert [box.get("class") for box in boxes].count("kernel") == 1
    assert "sort" in "".join(boxes[-1].itertext())


def test_the_example_in_the_manual(capsys):
    (example,) = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/models.md").read_text(), re.DOTALL
    )
    exec(example, {})
    assert "memory saved" in capsys.readouterr().out


def test_the_backend_is_found_without_an_import():
    code = (
        "import sys, torch; f = torch.compile(lambda x: x + 1, backend='edgewise');"
        "assert f(torch.ones(2)).sum() == 4 and 'edgewise' in sys.modules;"
        "assert not torch._dynamo.config.capture_scalar_outputs"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
