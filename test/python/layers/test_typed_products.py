"""Products by type, on plain rows and in layers, against a matrix for each row in PyTorch."""

import copy
import subprocess
from functools import partial
from types import SimpleNamespace

import layer_oracles
import pytest
import torch
import typed_cases
from layer_cases import EDGES, NODES, assert_agree, disturb, make_graph, observe, signatures
from layer_oracles import by_type
from real_dgl import DGL_PYTHON, needs_dgl
from torch.testing import assert_close
from typed_cases import REGULARIZERS

import edgewise as ew
from edgewise import function as fn
from edgewise import nn
from edgewise.ops import gather_mm, segment_mm

pytestmark = pytest.mark.filterwarnings("error::edgewise.FallbackWarning")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def product(a, b, ids):
    return (a[:, :, None] * b[ids]).sum(1)


def derivatives(result, leaves, order):
    """The result, its gradients, and those of their squares, up to that order."""
    found, last = [result], [result]
    for remaining in reversed(range(order)):
        total = sum(x.sin().sum() for x in last)
        last = torch.autograd.grad(total, leaves, create_graph=remaining > 0)
        found += last
    return dict(enumerate(x.detach() for x in found))


def factors(rows, types, dtype=torch.float32):
    return [torch.randn(s).to(dtype).requires_grad_() for s in ((rows, 6), (types, 6, 5))]


def widened(leaves):
    return [x.detach().double().requires_grad_() for x in leaves]


# The last has a type of more rows than a kernel takes at once.
@pytest.mark.parametrize(
    "lengths", [[], [0, 0], [1], [0, 7, 0, 0, 2, 33, 0], [3] * 40, [5, 2500, 0, 17]], ids=str
)
def test_any_runs_in_any_order(lengths):
    lengths = torch.tensor(lengths, dtype=torch.int64)
    ids = torch.repeat_interleave(lengths)
    shuffled, leaves = ids[torch.randperm(len(ids))], factors(len(ids), len(lengths))
    wide = widened(leaves)
    for result, order in [
        (segment_mm(*leaves, lengths), ids),
        (gather_mm(*leaves, idx_b=shuffled), shuffled),
    ]:
        expected = derivatives(product(*wide, order), wide, 1)
        assert_agree(derivatives(result, leaves, 1), expected)


def test_second_derivatives_with_narrow_ids_and_any_strides():
    leaves = [torch.randn(s, dtype=torch.float64, requires_grad=True) for s in ((6, 40), (5, 6, 7))]
    a, b, ids = leaves[0].T[::2], leaves[1].permute(2, 1, 0), torch.randint(7, (40,)).int()[::2]
    ours = derivatives(gather_mm(a, b, idx_b=ids), leaves, 2)
    assert_agree(ours, derivatives(product(a, b, ids), leaves, 2))


@pytest.mark.parametrize(("depth", "width"), [(0, 3), (3, 0), (1, 1)])
def test_the_smallest_matrices(depth, width):
    leaves = [torch.randn(s, requires_grad=True) for s in ((4, depth), (2, depth, width))]
    ours = derivatives(gather_mm(*leaves, idx_b=[1, 0, 1, 1]), leaves, 1)
    assert_agree(ours, derivatives(product(*leaves, [1, 0, 1, 1]), leaves, 1))


def test_a_matrix_that_no_row_has_is_never_read():
    a, b = factors(9, 3)
    b.detach()[1] = torch.nan
    result = gather_mm(a, b, idx_b=[0, 2, 2] * 3)
    result.sum().backward()
    assert result.isfinite().all() and a.grad.isfinite().all() and not b.grad[1].any()


def test_ids_that_change_in_place_are_read_again():
    g, layer = make_graph(ew, "plain"), nn.RelGraphConv(6, 48, 20)
    (a, b), x, ids = factors(EDGES, 4), torch.randn(NODES, 6), torch.randint(4, (EDGES,))
    for _ in range(2):
        assert_close(gather_mm(a, b, idx_b=ids), product(a, b, ids))
        expected = layer_oracles.RelGraphConv(
            layer_oracles.Edges(g), layer, layer_options(), x, ids
        )
        assert_close(layer(g, x, ids), expected)
        ids.numpy()[:] = (ids + 1) % 4  # PyTorch's version counter does not see this.


def layer_options():
    return SimpleNamespace(layer_norm=False, bias=True, self_loop=True, activation=None)


@pytest.mark.parametrize(
    "dtype", [torch.float16, pytest.param(torch.bfloat16, marks=pytest.mark.slow)]
)
def test_half_precision_adds_in_f32(dtype):
    a = torch.ones(4096, 6, dtype=dtype)
    b = torch.randn(2, 6, 5).to(dtype).requires_grad_()
    result = segment_mm(a, b, [0, 4096])
    assert_close(result, b[1].float().sum(0).to(dtype).expand(4096, 5))
    result.sum().backward()
    assert b.grad.dtype == dtype and (b.grad[1] == 4096).all()


@pytest.mark.parametrize("regularizer", REGULARIZERS)
def test_typed_linear(regularizer):
    layer = disturb(typed_cases.make_layer(ew, regularizer))
    twin, wide = copy.deepcopy(layer).double(), typed_cases.make_inputs(torch.float64)
    expected = observe(twin, wide, lambda x, x_type: by_type(twin, x, x_type))
    assert_agree(observe(layer, typed_cases.make_inputs(), layer), expected)


@needs_dgl
def test_typed_linear_and_the_ops_are_dgls(tmp_path):
    subprocess.run([DGL_PYTHON, typed_cases.__file__, tmp_path / "records.pt"], check=True)
    records = torch.load(tmp_path / "records.pt")
    assert_agree(typed_cases.record_ops(ew), records["ops"])
    for regularizer in REGULARIZERS:
        layer, theirs = typed_cases.make_layer(ew, regularizer), records[regularizer]
        assert (signatures(layer), repr(layer)) == theirs["looks"]
        assert list(layer.state_dict()) == list(theirs["seen"]["initial"])
        for name, seen in typed_cases.record_layer(layer).items():
            assert_agree(seen, theirs["seen"][name])


def typed_layers(dtype=torch.float32):
    """Each layer, with its inputs after the features and the options that its oracle reads."""
    etype, ntype = torch.randint(20, (EDGES,)), torch.randint(3, (NODES,))
    norm = torch.rand(EDGES, 1, dtype=dtype)
    heads = SimpleNamespace(head_size=12, num_heads=2, use_norm=False)
    return {
        **{
            str(name): (
                nn.RelGraphConv(6, 48, 20, name, 2).to(dtype),
                (etype, norm),
                layer_options(),
            )
            for name in REGULARIZERS
        },
        "HGT": (nn.HGTConv(6, 12, 2, 3, 20, 0.0).to(dtype), (ntype, etype), heads),
    }


def mostly_slow(quick):
    return [
        pytest.param(name, marks=[] if name in quick else [pytest.mark.slow])
        for name in ("None", "basis", "bdd", "HGT")
    ]


@pytest.mark.parametrize("name", mostly_slow(quick=["None"]))
def test_a_layers_second_derivatives(name):
    (layer, inputs, options), g = typed_layers(torch.float64)[name], make_graph(ew, "holes")
    x = torch.randn(NODES, 6, dtype=torch.float64, requires_grad=True)
    oracle = partial(getattr(layer_oracles, type(layer).__name__), layer_oracles.Edges(g), layer)
    leaves = [x, *disturb(layer).parameters()]
    expected = derivatives(oracle(options, x, *inputs), leaves, 2)
    assert_agree(derivatives(layer(g, x, *inputs), leaves, 2), expected)


@pytest.mark.parametrize("precision", ["autocast", pytest.param("half", marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", mostly_slow(quick=["None"]))
def test_a_layer_in_lower_precision(name, precision):
    (layer, inputs, _), g = typed_layers()[name], make_graph(ew, "plain")
    x = torch.randn(NODES, 6, requires_grad=True)
    expected = derivatives(layer(g, x, *inputs), [x, *layer.parameters()], 1)
    if precision == "half":
        layer, x = layer.half(), x.half()
        inputs = [value.half() if value.is_floating_point() else value for value in inputs]
    with torch.autocast("cpu", torch.float16, enabled=precision == "autocast"):
        result = layer(g, x, *inputs)
    assert result.dtype == x.dtype and not torch.equal(result.float(), expected[0])
    ours = derivatives(result, [x, *layer.parameters()], 1)
    assert_close(ours, expected, rtol=0.02, atol=0.03, check_dtype=False)


def test_autocast_narrows_a_product_as_it_does_matmul():
    (a, b), ids = factors(9, 3), torch.randint(3, (9,))
    with torch.autocast("cpu", torch.float16):
        assert_close(gather_mm(a.half(), b, idx_b=ids), (a[:, None] @ b[ids])[:, 0])
        assert gather_mm(*widened([a, b]), idx_b=ids.int()).dtype == torch.float64


@pytest.mark.parametrize("name", mostly_slow(quick=["None", "HGT"]))
def test_no_matrix_is_stored_for_an_edge(name):
    (layer, inputs, _), g = typed_layers()[name], make_graph(ew, "plain")
    more = ew.graph(tuple(ids.repeat(200) for ids in g.edges()))
    inputs = [torch.cat([x] * 200) if len(x) == EDGES else x for x in inputs]
    x, sizes = torch.randn(NODES, 6, requires_grad=True), []
    # After a layer with other types, the lengths of the tables are symbols.
    nn.HGTConv(6, 12, 2, 3, 21)(g, x, *typed_layers()["HGT"][1])

    def record(tensor):
        sizes.append(tensor.numel())
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(record, lambda tensor: tensor):
        layer(more, x, *inputs)
    assert 0 < max(sizes) <= more.num_edges()


def test_a_graph_without_nodes():
    g, none = ew.graph(([], []), num_nodes=0), torch.zeros(0, dtype=torch.int64)
    layers, x = typed_layers(), torch.zeros(0, 6, requires_grad=True)
    for name, inputs, width in ("None", (none, torch.zeros(0)), 48), ("HGT", (none, none), 24):
        layer = layers[name][0]
        result = layer(g, x, *inputs)
        result.sum().backward()
        assert result.shape == (0, width) and not any(p.grad.any() for p in layer.parameters())


def test_the_graphs_norm_is_the_default_as_in_dgl():
    (layer, (etype, norm), _), g = typed_layers()["None"], make_graph(ew, "plain")
    x = torch.randn(NODES, 6)
    expected, g.edata["norm"] = layer(g, x, etype, norm), norm
    assert_close(layer(g, x, etype.tolist()), expected)
    assert_close(layer(g, x, etype, 0 * norm), x @ layer.loop_weight)


def test_products_by_type_compile_within_a_users_function():
    g, linear, table = make_graph(ew, "plain"), nn.TypedLinear(6, 6, 20, "bdd", 2), factors(0, 3)[1]
    g.ndata.update(h=torch.randn(NODES, 6), kind=torch.randint(3, (NODES,)))
    g.edata["kind"] = torch.randint(20, (EDGES,))

    def message(edges):
        h = linear(edges.src["h"], edges.data["kind"]).tanh()
        return {"m": gather_mm(h, table, idx_b=edges.dst["kind"])}

    g.update_all(message, fn.sum("m", "out"))
    e, leaves = layer_oracles.Edges(g), [linear.W, table]
    h = by_type(linear, g.ndata["h"][e.src], g.edata["kind"]).tanh()
    expected = e.reduce("sum", product(h, table, g.ndata["kind"][e.dst]))
    assert_agree(derivatives(g.ndata["out"], leaves, 1), derivatives(expected, leaves, 1))
    g.edata["kind"][5] = 20
    with pytest.raises(ew.DGLError, match="20"):
        g.update_all(message, fn.sum("m", "out"))


def test_a_callers_torch_compile_is_not_given_the_lookup():
    (a, b), ids, seen = factors(9, 3), torch.randint(3, (9,)), []

    def backend(module, inputs):
        seen.append(module.code)
        return module

    model = torch.compile(lambda a: gather_mm(a.cos(), b, idx_b=ids), backend=backend)
    assert_close(model(a), product(a.cos(), b, ids))
    assert "cos" in "".join(seen) and "index_select" not in "".join(seen)


A, B, G = torch.ones(3, 6), torch.ones(2, 6, 5), make_graph(ew, "plain")
X, ETYPES, NTYPES = torch.ones(NODES, 6), [0] * EDGES, [0] * NODES
RGCN, HGT = nn.RelGraphConv(6, 4, 2), nn.HGTConv(6, 3, 2, 2, 3)
TWO_RELATIONS = ew.heterograph({("a", name, "a"): ([0], [NODES - 1]) for name in "rs"})
MISTAKES = {
    "idx_b must be below 2, got 7": lambda: gather_mm(A, B, idx_b=[0, 7, 1]),
    "idx_b must not be negative, got -1": lambda: gather_mm(A, B, idx_b=[0, -1, 1]),
    "idx_b must have length 3, got 2": lambda: gather_mm(A, B, idx_b=[0, 1]),
    "idx_b must have dtype .* torch.float32": lambda: gather_mm(A, B, idx_b=torch.zeros(3)),
    r"a must be 6 wide, got shape \(3, 4\)": lambda: gather_mm(A[:, :4], B, idx_b=[0] * 3),
    r"b must have 3 axes, got shape \(6, 5\)": lambda: gather_mm(A, B[0], idx_b=[0] * 3),
    "a must be a tensor, got ndarray": lambda: gather_mm(A.numpy(), B, idx_b=[0] * 3),
    "a is sparse": lambda: gather_mm(A.to_sparse(), B, idx_b=[0] * 3),
    "got torch.float64 and torch.float32": lambda: gather_mm(A.double(), B, idx_b=[0] * 3),
    "floating-point dtype, got torch.int64": lambda: segment_mm(A.long(), B.long(), [1, 2]),
    "seglen_a must add up to 3, got 4": lambda: segment_mm(A, B, [2, 2]),
    "seglen_a must not be negative, got -1": lambda: segment_mm(A, B, [4, -1]),
    "each of 2 matrices, got 3": lambda: segment_mm(A, B, [1, 1, 1]),
    "x_type must be below 2, got 2": lambda: nn.TypedLinear(6, 4, 2, "bdd", 2)(A, [0, 1, 2]),
    "x must be 4 wide": lambda: nn.TypedLinear(4, 4, 2)(A, [0] * 3),
    "etypes must be below 2, got 9": lambda: RGCN(G, X, [9] * EDGES),
    "etypes must not be negative, got -2": lambda: RGCN(G, X, [-2] * EDGES),
    "etypes must have length 41, got 12": lambda: RGCN(G, X, NTYPES),
    r"feat must be 6 wide, got shape \(12, 5\)": lambda: RGCN(G, X[:, :5], ETYPES),
    "norm must have 41 rows": lambda: RGCN(G, X, ETYPES, torch.ones(NODES)),
    r"1 or 4 wide, got shape \(41, 3\)": lambda: RGCN(G, X, ETYPES, torch.ones(EDGES, 3)),
    "the graph has the relations": lambda: RGCN(TWO_RELATIONS, X, [0, 1]),
    "ntype must be below 2, got 2": lambda: HGT(G, X, [2] * NODES, ETYPES),
    "etype must be below 3, got 3": lambda: HGT(G, X, NTYPES, [3] * EDGES),
    "x must have 12 rows": lambda: HGT(G, A, NTYPES, ETYPES),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named(message):
    with pytest.raises(ew.DGLError, match=message):
        MISTAKES[message]()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["block"], "got 'block'"), (["basis"], "got None"), (["bdd", 3], "divide 6 and 4, got 3")],
)
def test_a_bad_regularizer_is_a_value_error_as_in_dgl(arguments, message):
    with pytest.raises(ValueError, match=message):
        nn.TypedLinear(6, 4, 2, *arguments)
