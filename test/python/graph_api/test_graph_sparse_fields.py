"""Sparse fields go through a graph's operations as dense ones do, and stay sparse."""

import copy
import io
import pickle

import numpy as np
import pytest
import scipy.sparse
import torch
from test_graph_files import ARRAYS
from torch.testing import assert_close

import edgewise as ew
from edgewise import function as fn
from edgewise.sparse import SparseTensor

pytestmark = pytest.mark.filterwarnings("ignore:Sparse")

SRC, DST = [0, 1, 1, 3, 4, 4, 2], [1, 2, 2, 0, 4, 0, 1]


def shuffled_with_duplicates(x):
    places = x.nonzero().T.flip(1).repeat(1, 2)
    return ew.sparse.sparse_coo_tensor(places, x[tuple(places)] / 2, x.shape)


FORMS = {
    "csr": ew.sparse.to_sparse_csr,
    "csc": lambda x: ew.sparse.to_sparse_csr(x).to_sparse_csc(),
    "coo": shuffled_with_duplicates,
    "row_sparse": lambda x: ew.sparse.cast_storage(x, "row_sparse"),
    "torch csr": torch.Tensor.to_sparse_csr,
    "torch coo": torch.Tensor.to_sparse,
}


def thinned(rows, seed=0):
    """A leaf, and a matrix made of it that has mostly zeros, and an empty row."""
    leaf = torch.rand(rows, 4, generator=torch.Generator().manual_seed(seed)).requires_grad_()
    return leaf, leaf * ((leaf > 0.5) & (torch.arange(rows) != 2)[:, None])


def graph_with(form):
    g, (leaf, x) = ew.graph((SRC, DST)), thinned(5)
    g.ndata.update(x=form(x), h=torch.arange(15.0).view(5, 3))
    g.edata["x"] = form(thinned(len(SRC), 1)[1].detach())
    return g, leaf


def in_scope(g, form):
    with g.local_scope():
        g.ndata["x"] = g.ndata["h"]
    return g


def with_rows_written(g, form):
    g.nodes[[3, 0, 3]].data["x"] = g.nodes[[1, 4, 0]].data["x"]
    return g


def with_a_new_field_of_some_rows(g, form):
    g.nodes[[3, 1]].data["y"] = g.nodes[[0, 4]].data["x"]
    g.ndata["x"] = g.ndata.pop("y")
    return g


OPERATIONS = {
    "local_scope": in_scope,
    "subgraph": lambda g, _: g.subgraph([4, 0, 2, 1]),
    "empty subgraph": lambda g, _: g.subgraph([]),
    "edge_subgraph": lambda g, _: g.edge_subgraph([5, 1, 1]),
    "remove_nodes": lambda g, _: ew.remove_nodes(g, [1]),
    "add_nodes": lambda g, _: ew.add_nodes(g, 2),
    "add_nodes with rows": lambda g, form: ew.add_nodes(g, 2, {"x": form(torch.eye(2, 4))}),
    "add_edges": lambda g, _: ew.add_edges(g, [0], [6]),
    "add_self_loop": lambda g, _: ew.add_self_loop(ew.remove_self_loop(g), fill_data=0),
    "to_simple": lambda g, _: ew.to_simple(g, copy_edata=True),
    "reverse": lambda g, _: ew.add_reverse_edges(g.reverse(copy_edata=True), copy_edata=True),
    "batch": lambda g, _: ew.batch([g, g.subgraph([1, 2], store_ids=False), g]),
    "unbatch": lambda g, _: ew.unbatch(ew.batch([g.subgraph([1, 0], store_ids=False), g, g]))[1],
    "some rows": with_rows_written,
    "a new field": with_a_new_field_of_some_rows,
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize("operation", OPERATIONS.values(), ids=OPERATIONS)
def test_an_operation_keeps_the_form_the_values_and_the_gradients(operation, form):
    def run(form):
        g, leaf = graph_with(form)
        given = type(g.ndata["x"]), g.ndata["x"].layout
        g = operation(g, form)
        for field in g.ndata["x"], g.edata["x"]:
            assert (type(field), field.layout) == given
        x = g.ndata["x"].to_dense()
        (x * torch.arange(x.numel()).view(x.shape)).sum().backward()
        return x, g.edata["x"].to_dense(), leaf.grad

    assert_close(run(form), run(lambda x: x))


def saved_and_loaded(g):
    file = io.BytesIO()
    torch.save(g, file)
    file.seek(0)
    return torch.load(file, weights_only=True)


@pytest.mark.parametrize(
    "copied", [copy.deepcopy, lambda g: pickle.loads(pickle.dumps(g)), saved_and_loaded]
)
def test_a_copy_keeps_a_sparse_field(copied):
    g = ew.graph((SRC, DST))
    g.ndata["x"] = ew.sparse.to_sparse_csr(torch.eye(5, 4))
    x = copied(g).ndata["x"]
    assert x.layout == "csr" and x.to_dense().equal(torch.eye(5, 4))


def test_scipy_comes_in_pyg_gets_pytorchs_and_printing_says_sparse():
    g = ew.graph((SRC, DST))
    g.ndata["x"] = scipy.sparse.eye_array(5, 4, dtype=np.float32, format="csr")
    assert isinstance(g.ndata["x"], SparseTensor)
    assert "'x': SparseScheme(shape=(4,), dtype=torch.float32)" in repr(g)
    data = ew.to_pyg(g)
    assert data.x.layout == torch.sparse_csr
    assert ew.from_pyg(data).ndata["x"].to_dense().equal(torch.eye(5, 4))


def pull_into_x(g):
    g.ndata["wide"] = torch.ones(5, 4)
    g.pull([1], fn.copy_u("wide", "m"), fn.sum("m", "x"))


def summing_x(nodes):
    return {"out": nodes.mailbox["m"].sum(1) + nodes.data["x"][:, 1:].cumsum(1)}


REFUSED = {
    "builtin": lambda g: g.update_all(fn.copy_u("x", "m"), fn.sum("m", "out")),
    "edge builtin": lambda g: g.apply_edges(fn.u_mul_e("h", "x", "out"), [1, 2]),
    "copy": lambda g: g.update_all(lambda edges: {"m": edges.src["x"]}, fn.sum("m", "out")),
    "method": lambda g: g.apply_edges(lambda edges: {"out": edges.dst["x"].softmax(1).cumsum(1)}),
    "reducer": lambda g: g.update_all(fn.copy_u("h", "m"), summing_x),
    "apply_nodes": lambda g: g.apply_nodes(lambda nodes: {"out": torch.exp(nodes.data["x"])}),
    "pull": pull_into_x,
    "dense rows": lambda g: g.add_nodes(1, {"x": torch.ones(1, 4)}),
    "readout": lambda g: ew.mean_nodes(g, "x"),
    "weight": lambda g: ew.sum_nodes(g, "h", "x"),
    "softmax": lambda g: ew.softmax_edges(g, "x"),
    "topk": lambda g: ew.topk_nodes(g, "x", 2),
    "merging": lambda g: ew.to_simple(g, copy_edata=True, aggregator="sum"),
    "adj": lambda g: g.adj(eweight_name="x"),
    "networkx": lambda g: g.to_networkx(["x"]),
}


@pytest.mark.parametrize("form", ["csr", "torch csr"])
@pytest.mark.parametrize("call", REFUSED.values(), ids=REFUSED)
def test_what_needs_dense_rows_names_the_field(call, form):
    g, _ = graph_with(FORMS[form])
    x = g.ndata["x"]
    with pytest.raises(ew.DGLError, match=r"(?s)field 'x'.*to_dense\(\)"):
        call(g)
    assert g.ndata["x"] is x and "out" not in g.ndata and "out" not in g.edata


def test_other_refusals():
    g, _ = graph_with(FORMS["csr"])
    with pytest.raises(ew.DGLError, match="lhs_data is sparse"):
        ew.ops.copy_u_sum(g, g.ndata["x"])
    with pytest.raises(ew.DGLError, match="'x' is sparse.*fill_data=0"):
        ew.add_self_loop(g)
    with pytest.raises(ew.DGLError, match=r"'y' must have 5 rows, got shape \(7, 4\)"):
        g.ndata["y"] = g.edata["x"]


@pytest.mark.parametrize("edges", [range(len(SRC)), []], ids=["edges", "no edges"])
def test_user_functions_may_multiply_sparse_rows(edges, recwarn):
    linear = torch.nn.Linear(4, 3)

    def message(edges):
        return {"m": linear(edges.src["x"]) * linear(edges.data["x"]) + edges.dst["h"]}

    def reduce(nodes):
        return {"out": nodes.mailbox["m"].sum(1) * linear(nodes.data["x"])}

    def apply(nodes):
        return {"out": nodes.data["out"] + linear(nodes.data["x"])}

    def run(form):
        g, leaf = graph_with(form)
        g = g.edge_subgraph(edges, relabel_nodes=False)
        g.update_all(message, reduce, apply)
        g.apply_nodes(apply, [4, 1])
        linear.zero_grad()
        g.ndata["out"].square().sum().backward()
        return g.ndata["out"], leaf.grad, linear.weight.grad

    # A capture for dense fields must not serve sparse ones, nor the other way round.
    expected = run(lambda x: x)
    assert_close(run(FORMS["csr"]), expected)
    if edges:
        assert "reads the sparse source field 'x'" in str(recwarn.pop(ew.FallbackWarning).message)
    assert_close(run(lambda x: x), expected)
    assert not [each for each in recwarn if each.category is ew.FallbackWarning and edges]


@pytest.mark.filterwarnings("error::edgewise.FallbackWarning")
@pytest.mark.parametrize("message", [fn.copy_u("h", "m"), lambda edges: {"m": edges.src["h"]}])
def test_a_field_that_is_not_read_disturbs_nothing(message):
    g, _ = graph_with(FORMS["csr"])
    g.update_all(message, fn.sum("m", "out"))
    assert_close(g.ndata["out"], g.adj().to_dense().T @ g.ndata["h"])


@pytest.mark.parametrize("layout", ["coo", "csr", "csc"])
def test_a_graph_from_a_sparse_tensor_is_the_one_from_scipy(layout):
    values = torch.tensor([1.0, 2.0, 0.0, 4.0], requires_grad=True)
    arrays = values.detach().numpy(), [2, 0, 2, 1], [0, 3, 3, 4]
    if layout == "coo":
        theirs = scipy.sparse.coo_array((arrays[0], ([1, 0, 1, 2], arrays[1])), (3, 3))
        ours = ew.sparse.sparse_coo_tensor([[1, 0, 1, 2], arrays[1]], values, (3, 3))
    else:
        theirs = getattr(scipy.sparse, f"{layout}_array")(arrays, (3, 3))
        ours = getattr(ew.sparse, f"sparse_{layout}_tensor")(arrays[2], arrays[1], values, (3, 3))
    g, expected = ew.from_scipy(ours, "w"), ew.from_scipy(theirs, "w")
    assert_close((g.edges(), g.edata["w"]), (expected.edges(), expected.edata["w"]))
    assert_close(ew.DGLGraph(ours).edges(), expected.edges())
    g.edata["w"].square().sum().backward()
    assert values.grad.tolist() == [2, 4, 0, 8]


def test_only_a_matrix_gives_a_graph():
    wide = ew.sparse.to_sparse_csr(torch.eye(2, 3))
    assert ew.bipartite_from_scipy(wide, "a", "to", "b").num_dst_nodes() == 3
    with pytest.raises(ew.DGLError, match=r"square matrix, got shape \(2, 3\)"):
        ew.from_scipy(wide)
    with pytest.raises(ew.DGLError, match="two sparse axes"):
        ew.from_scipy(ew.sparse.to_sparse_coo(torch.eye(3), 1))


def test_a_citation_graphs_features_as_csr(tmp_path):
    np.savez(tmp_path / "cora.npz", **ARRAYS)
    dense, csr = (
        ew.data.CoraGraphDataset(tmp_path, reorder=True, sparse_features=flag)[0].ndata["feat"]
        for flag in (False, True)
    )
    assert (csr.layout, csr.nnz()) == ("csr", 4) and csr.to_dense().equal(dense)
