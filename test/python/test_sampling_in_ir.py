"""graph.sample in compiled functions, against the package's sampler and from C."""

import numpy as np
import pytest
import torch
from commands import ROOT, tool
from program_text import GRAPH, IDS, assert_close, ids, rows

import edgewise as ew
from edgewise import ir
from edgewise.program import Program
from examples import citations, sage

SOURCE = ROOT / "examples" / "sampled_sage.mlir"
NODES, EDGES = 40, 600
WIDE_IDS = rows(dtype="i64")


def sampling(options, weights=None):
    given = f", %w: {weights}" if weights else ""
    return f"""
      func.func @f(%g: {GRAPH}, %nodes: {IDS}, %seed: tensor<i64>{given})
          -> ({IDS}, {WIDE_IDS}, {WIDE_IDS}, {WIDE_IDS}, {IDS}, {IDS}) {{
        %b = graph.sample %g : {GRAPH} nodes(%nodes : {IDS}) seed(%seed) stream 0 {options}
            {f"weights(%w : {weights})" if weights else ""}
        %inputs = graph.nodes %b[origin] : {GRAPH} -> {IDS}
        %edges = graph.edges %b[origin] : {GRAPH}
        %src = graph.edges %b[src] : {GRAPH}
        %dst = graph.edges %b[dst] : {GRAPH}
        %sources = graph.nodes %b[src] : {GRAPH} -> {IDS}
        %destinations = graph.nodes %b[dst] : {GRAPH} -> {IDS}
        return %inputs, %edges, %src, %dst, %sources, %destinations
            : {IDS}, {WIDE_IDS}, {WIDE_IDS}, {WIDE_IDS}, {IDS}, {IDS}
      }}"""


@pytest.fixture
def graph():
    torch.manual_seed(0)
    return ew.graph(tuple(torch.randint(NODES - 1, (2, EDGES))), num_nodes=NODES)


@pytest.mark.parametrize(
    ("fanout", "replace", "weights"),
    [
        (3, False, None),
        (0, False, None),
        (20, True, None),
        (-1, False, ("i1", torch.bool)),
        (4, False, ("f32", torch.float32)),
        (4, True, ("f64", torch.float64)),
    ],
)
def test_a_block_is_the_packages_for_the_same_seed(compile_module, graph, fanout, replace, weights):
    text = sampling(f"fanout {fanout} {'replace' * replace}", weights and rows(dtype=weights[0]))
    if weights:
        graph.edata["w"] = torch.randint(3, (EDGES,)).to(weights[1])
    sampler = ew.dataloading.NeighborSampler([fanout], prob=weights and "w", replace=replace)
    for seed, nodes in [(0, [7, 39, 2]), (-5, list(range(NODES))), (2**62, [])]:
        ew.seed(seed)
        (block,) = sampler.sample(graph, torch.tensor(nodes, dtype=torch.int64))[2]
        results = compile_module(text)("f")(
            graph.structure.native, ids(nodes), seed, *graph.edata.values()
        )
        expected = [block.srcdata[ew.NID], block.edata[ew.EID], *block.edges()]
        expected += [block.srcnodes(), block.dstnodes()]
        assert [result.tolist() for result in results] == [array.tolist() for array in expected]


def test_bad_nodes_and_weights_are_named(graph):
    function, native = ir.compile(sampling("fanout 2", rows())), graph.structure.native
    weights = torch.ones(EDGES)
    for nodes, given, message in [
        ([1, 40], weights, "40"),
        ([5, 1, 5], weights, "5"),
        ([1], weights[1:], "argument 3 needs one row per edge: expected 600, got 599"),
        ([1], weights * -2, "-2"),
    ]:
        with pytest.raises(ValueError, match=message):
            function(native, ids(nodes), 0, given)


def test_a_gpu_is_refused():
    with pytest.raises(ir.CompileError, match="'graph.sample' op runs only on the CPU"):
        ir.compile(sampling("fanout 2"), gpu="sm_90")


@pytest.fixture(scope="module")
def trained():
    """The example's model after a few batches, its graph, and the IR function's parameters."""
    torch.manual_seed(0)
    ew.seed(0)
    graph, cpu = citations.load()[1], torch.device("cpu")
    words = graph.ndata["feat"].to_dense()
    # The generated graph has fewer words than Cora.
    graph.ndata["feat"] = torch.nn.functional.pad(words, (0, 1433 - words.shape[1]))
    model = sage.SAGE(1433, 7)
    sage.train(model, *(sage.loader_of(graph, part, 70, cpu) for part in ("train", "val")), 1)
    parameters = [
        parameter
        for layer in (model.conv1, model.conv2)
        for parameter in (layer.fc_neigh.weight, layer.fc_self.weight, layer.fc_self.bias)
    ]
    return model.eval(), graph, parameters


def classify(model, graph, nodes, seed):
    ew.seed(seed)
    blocks = ew.dataloading.NeighborSampler([10, 10]).sample(graph, nodes)[2]
    return model(blocks, blocks[0].srcdata["feat"])


@torch.no_grad()
def test_c_matches_python_for_the_same_seed(trained, tmp_path):
    model, graph, parameters = trained
    nodes = graph.in_degrees().topk(30).indices
    tool("edgewise-compile", SOURCE, "-o", tmp_path / "sage.so")
    arrays = [*map(ids, (*graph.edges(), nodes)), graph.ndata["feat"], *parameters]
    files = [tmp_path / f"{index}.bin" for index in range(len(arrays))]
    for array, file in zip(arrays, files, strict=True):
        array.detach().numpy().tofile(file)
    runs = []
    for seed in (3, 2**64 - 1):
        printed = tool("edgewise-sampled-sage", tmp_path / "sage.so", str(seed), *files).stdout
        runs.append(torch.from_numpy(np.loadtxt(printed.splitlines())))
        assert_close(runs[-1], classify(model, graph, nodes, seed))
    assert (runs[0] - runs[1]).abs().max() > 1e-3


def test_the_sampling_module_trains(trained):
    model, graph, parameters = trained
    nodes, graph = torch.arange(0, 200, 7), graph.local_var()
    features = graph.ndata["feat"] = graph.ndata["feat"].clone().requires_grad_()
    program = Program(SOURCE.read_text())
    (logits,) = program(graph.structure.native, 9, ids(nodes), features, *parameters)
    found, wanted = (
        torch.autograd.grad(result.square().sum(), [features, *parameters])
        for result in (logits, classify(model, graph, nodes, 9))
    )
    torch.testing.assert_close(found, wanted, rtol=1e-4, atol=1e-5)
