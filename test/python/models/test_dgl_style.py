"""Models on DGL's API under Edgewise's backend and under PyTorch's own, and their operators."""

import gc

import pytest
import torch
from model_checks import EDGES, NODES, WIDTH, assert_fused, check, edges, features, programs
from torch import nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

import edgewise as ew
from edgewise import function as fn
from edgewise import kept_structures
from edgewise.nn.functional import edge_softmax

pytestmark = pytest.mark.filterwarnings("error::edgewise.FallbackWarning")

ops = torch.ops.edgewise


def graph(nodes=NODES, count=EDGES, seed=0):
    return ew.graph(tuple(edges(nodes, count, seed)), num_nodes=nodes)


class ThreeCalls(nn.Module):
    def __init__(self, has_function=False):
        super().__init__()
        self.fc, self.has_function = nn.Linear(WIDTH, 8, dtype=torch.float64), has_function
        self.left, self.right = (nn.Parameter(features(2, 4, seed=seed)) for seed in (3, 4))

    def score(self, edges):
        return {"e": edges.src["el"] + edges.dst["er"]}

    def forward(self, g, x):
        with g.local_scope():
            h = g.ndata["h"] = self.fc(x).view(-1, 2, 4)
            g.ndata["el"] = (h * self.left).sum(-1, keepdim=True)
            g.ndata["er"] = (h * self.right).sum(-1, keepdim=True)
            g.apply_edges(self.score if self.has_function else fn.u_add_v("el", "er", "e"))
            g.edata["a"] = edge_softmax(g, F.leaky_relu(g.edata["e"]))
            g.update_all(fn.u_mul_e("h", "a", "m"), fn.sum("m", "out"))
            return g.ndata["out"]


@pytest.mark.parametrize("has_function", [False, True])
def test_three_calls_become_one_kernel(has_function, count_calls, compilations):
    layer, builds = ThreeCalls(has_function), count_calls(kept_structures, "_build")
    compiled = ew.compile(layer, fullgraph=True)
    report = check(layer, graph(), features(), compiled=compiled)
    assert_fused(report)
    assert sum("over the edges" in line for line in report.steps[0].remarks["forward"]) == 1
    layer(graph(30, 90), features(30, WIDTH)).sum().backward()
    before = compilations()
    check(layer, graph(30, 90), features(30, WIDTH), compiled=compiled)
    assert compilations() == before and not builds


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_pytorchs_own_backends_take_the_whole_layer(backend):
    layer = ThreeCalls()
    compiled = torch.compile(layer, backend=backend, fullgraph=True)
    for nodes in (NODES, 20) if backend == "aot_eager" else (NODES,):
        check(layer, graph(nodes, 3 * nodes), features(nodes, WIDTH), compiled=compiled)


def test_backward_outlives_the_graph():
    layer, x = ThreeCalls(), features()
    result = torch.compile(layer, backend="aot_eager")(graph(), x)
    gc.collect()
    gradients = [torch.autograd.grad(h.sum(), x) for h in (result, layer(graph(), x))]
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize("backend", ["edgewise", "aot_eager"])
def test_builtins_keep_their_own_rules(backend):
    def layer(g, x, weight):
        g.ndata["x"], g.edata["w"] = x, weight
        g.update_all(
            [fn.u_mul_e("x", "w", "a"), fn.u_dot_v("x", "x", "b"), fn.copy_u("x", "c")],
            [fn.mean("a", "mean"), fn.min("b", "min"), fn.max("c", "max")],
        )
        masked = edge_softmax(g, weight.masked_fill(weight < 0, -torch.inf), norm_by="src")
        return [g.ndata[name] for name in ("mean", "min", "max")], masked, g.in_degrees()

    tied = features().detach().round().requires_grad_()
    compiled = torch.compile(layer, backend=backend, fullgraph=True)
    check(layer, graph(), tied, features(EDGES), compiled=compiled)


LAYERS = {
    "GraphConv": lambda: ew.nn.GraphConv(WIDTH, 4, allow_zero_in_degree=True),
    "SAGEConv": lambda: ew.nn.SAGEConv(WIDTH, 4, "mean"),
    "GATConv": lambda: ew.nn.GATConv(WIDTH, 4, 2, allow_zero_in_degree=True),
}


@pytest.mark.parametrize("backend", ["edgewise", "aot_eager"])
@pytest.mark.parametrize("name", LAYERS)
def test_the_librarys_layers_on_graphs_and_sampled_blocks(name, backend):
    layer = LAYERS[name]().double()
    compiled = torch.compile(layer, backend=backend, fullgraph=name != "GATConv")
    check(layer, graph(), features(), compiled=compiled)
    (block,) = ew.dataloading.NeighborSampler([2]).sample(graph(), torch.tensor([5, 1, 3]))[2]
    check(layer, block, features(block.num_src_nodes(), WIDTH), compiled=compiled)


def test_three_calls_that_leave_their_fields_are_one_kernel_too():
    def layer(g, x):
        g.ndata["x"] = x
        g.apply_edges(fn.u_dot_v("x", "x", "e"))
        g.edata["a"] = edge_softmax(g, g.edata["e"])
        g.update_all(fn.u_mul_e("x", "a", "m"), fn.sum("m", "h"))
        return g.ndata["h"], g.edata["a"]

    g, x = graph(), features()
    layer(g, x)
    (step,) = check(layer, g, x).steps
    assert sum("into a kernel" in line for line in step.remarks["forward"]) == 1


def test_several_relations_are_traced_whole():
    def layer(g, x):
        g.ndata["x"] = x
        calls = {name: (fn.copy_u("x", "m"), fn.mean("m", "h")) for name in "ba"}
        g.multi_update_all(calls, "stack")
        return g.ndata.pop("h")

    g = ew.heterograph({("n", name, "n"): tuple(edges(seed=i)) for i, name in enumerate("ab")})
    assert (
        len(programs(check(layer, g, features(), compiled=ew.compile(layer, fullgraph=True)))) == 2
    )


def test_a_lookup_by_type_is_not_stored_for_each_edge():
    table = features(3, 16, 16)

    def layer(g, x):
        g.ndata["x"] = x
        message = lambda e: {"m": (e.src["x"][:, None] @ table[e.data["type"]])[:, 0]}  # noqa: E731
        g.update_all(message, fn.sum("m", "h"))
        return g.ndata["h"]

    g = graph()
    g.edata["type"] = torch.arange(EDGES) % 3
    (step,) = programs(check(layer, g, features(NODES, 16)))
    assert "graph.lookup" in step.ir


def test_an_error_is_the_eager_one():
    with pytest.raises(ew.DGLError, match="0-in-degree"):
        ew.compile(ew.nn.GraphConv(WIDTH, 4).double())(graph(), features())
    with pytest.raises(ew.DGLError, match="no source field 'x'"):
        ew.compile(lambda g: g.update_all(fn.copy_u("x", "m"), fn.sum("m", "h")))(graph())


@pytest.mark.parametrize("backend", ["edgewise", "aot_eager"])
def test_checkpointing_and_autocast(backend):
    layer, g = ew.nn.SAGEConv(WIDTH, 4, "mean"), graph()

    def saving(x):
        with torch.autocast("cpu", torch.bfloat16):
            return checkpoint(layer, g, x, use_reentrant=False)

    compiled = torch.compile(saving, backend=backend)
    check(saving, features(dtype=torch.float32), compiled=compiled, rtol=0.03, atol=0.05)


@pytest.mark.parametrize("backend", ["edgewise", "aot_eager"])
def test_distributed_data_parallel(backend, tmp_path):
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            # Its weights fill a bucket, and Dynamo cuts the graph after each.
            self.first, self.second = ThreeCalls(), ew.nn.SAGEConv(8, 20_000, "mean").double()

        def forward(self, g, x):
            return self.second(g, self.first(g, x).flatten(1))

    model, g = Model(), graph()
    expected = torch.autograd.grad(model(g, features()).sum(), list(model.parameters()))
    torch.distributed.init_process_group("gloo", f"file://{tmp_path}/store", rank=0, world_size=1)
    try:
        shared = nn.parallel.DistributedDataParallel(model, bucket_cap_mb=1)
        torch.compile(shared, backend=backend)(g, features()).sum().backward()
    finally:
        torch.distributed.destroy_process_group()
    torch.testing.assert_close([each.grad for each in model.parameters()], list(expected))


@pytest.mark.parametrize(
    ("op", "arguments"),
    [
        (ops.gspmm, ("u_mul_e", "sum", [features(NODES, 2, 3), features(EDGES, 2, 1)])),
        (ops.gspmm, ("copy_u", "max", [features()])),
        (ops.gsddmm, ("u_dot_v", [features(), features(NODES + 1, WIDTH).detach()])),
        (ops.edge_softmax, (features(EDGES, 2),)),
        (ops.gradients, ("copy_u", "sum", [features().detach()], [0], torch.ones(12, 6).double())),
    ],
)
def test_opcheck(op, arguments):
    src, dst = (ids.clone() for ids in edges())
    torch.library.opcheck(op.default, (src, dst, NODES, NODES + 1, *arguments))


def test_the_operators_refuse_bad_input():
    src, dst = edges()
    with pytest.raises(ew.DGLError, match="no builtin 'u_pow_e'"):
        ops.gspmm(src, dst, NODES, NODES, "u_pow_e", "sum", [features()])
    with pytest.raises(ew.DGLError, match="no builtin reducer"):
        ops.gspmm(src, dst, NODES, NODES, "copy_u", "median", [features()])
    with pytest.raises(ew.DGLError, match="ids below 3"):
        ops.edge_softmax(src, dst, 3, NODES, features(EDGES))
