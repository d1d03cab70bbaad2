"""Inherited fields are gathered when first read, and otherwise behave as any other."""

import pickle
import weakref

import numpy as np
import pytest
import torch
from typed_graphs import FOLLOWS, pairs_in, small

import edgewise as ew
import edgewise.function as fn
from edgewise.graphs.derived import block_of, sample_of
from edgewise.graphs.lazy import is_pending
from edgewise.structure import Structure


def ring(count=6):
    g = ew.graph((torch.arange(count), (torch.arange(count) + 1) % count))
    g.ndata.update(x=torch.arange(count * 2.0).view(count, 2), label=torch.arange(count) * 10)
    g.edata["w"] = torch.arange(float(count))
    return g


def unread(g):
    return [name for frame in g._frames for name in frame if is_pending(frame, name)]


def test_only_reading_a_field_gathers_it():
    part = ring().subgraph([3, 4, 1], store_ids=False)
    assert (list(part.ndata), "x" in part.ndata, len(part.edata)) == (["x", "label"], True, 1)
    assert "'x': Scheme(shape=(2,), dtype=torch.float32)" in repr(part)
    copies = [part.clone(), part.int(), part.reverse(copy_edata=True), part["_E"]]
    with part.local_scope():
        part.ndata.clear()
    assert all(unread(g) == ["x", "label", "w"] for g in [part, *copies])
    with part.local_scope():
        part.update_all(fn.copy_u("x", "m"), fn.sum("m", "label"))
        assert part.ndata["label"].tolist() == [[0, 0], [6, 7], [0, 0]]
    assert unread(part) == ["label", "w"]
    assert all(g.ndata["x"] is part.ndata["x"] for g in copies)


@pytest.mark.filterwarnings("error::edgewise.FallbackWarning")
def test_user_functions_compile_and_gather_only_what_they_read():
    g = ring()
    w = g.edata["w"].requires_grad_()
    part = g.subgraph([3, 4], store_ids=False)
    part.update_all(
        lambda edges: {"m": edges.data["w"] * len(edges.src)},
        fn.sum("m", "y"),
        lambda nodes: {"y": nodes.data["y"] + nodes.data["label"]},
    )
    assert part.ndata["y"].tolist() == [30, 46] and unread(part) == ["x"]
    assert torch.autograd.grad(part.ndata["y"].sum(), w)[0].tolist() == [0, 0, 0, 2, 0, 0]


def test_a_first_read_under_torch_func_leaves_a_plain_tensor():
    part = ring().subgraph([3, 4])
    assert torch.func.grad(lambda a: (a * part.ndata["x"]).sum())(torch.ones(())) == 30
    assert part.ndata["x"].numpy().tolist() == [[6, 7], [8, 9]]


def test_rows_of_rows_come_from_the_first_tensor():
    outer = ring().subgraph([5, 3, 1, 2])
    outer.ndata["x"][3] = -1
    inner = ew.remove_nodes(outer.subgraph([3, 0, 1], store_ids=False), 2)
    assert inner.ndata["label"].tolist() == [20, 50] and "label" in unread(outer)
    assert inner.ndata[ew.NID].tolist() == [2, 5]
    assert inner.ndata["x"].tolist() == [[-1, -1], [10, 11]]


def test_changing_ids_does_not_change_the_rows():
    ids = torch.tensor([4, 2])
    part = ring().subgraph(ids)
    ids.zero_()
    part.ndata[ew.NID].zero_()
    assert part.ndata["label"].tolist() == [40, 20]


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad, torch.inference_mode])
def test_gradients_do_not_depend_on_the_first_reader(mode):
    g = ring()
    x = g.ndata["x"].requires_grad_()
    part = g.subgraph([4, 2, 0]).subgraph([1, 0])
    with mode():
        assert part.ndata["x"].shape[0] == part.ndata["label"].shape[0] == 2
    (part.ndata["x"][:, 0] * part.ndata["label"]).sum().backward()
    assert x.grad[:, 0].tolist() == [0, 0, 20, 0, 40, 0]
    with mode():
        made_within = g.subgraph([1])
        tracks_grad = g.subgraph([1]).ndata["x"].requires_grad
    assert tracks_grad == (mode is torch.enable_grad)
    assert torch.autograd.grad(made_within.ndata["x"].sum(), x)[0].sum() == 2


def test_a_gathered_field_lets_its_source_go_and_a_pickle_holds_only_its_rows():
    g = ring(10_000)
    source, part = weakref.ref(g.ndata["x"]), g.subgraph([7, 9])
    del g
    assert source() is not None
    saved = pickle.dumps(part)
    assert len(saved) < 5000 and source() is None
    assert pickle.loads(saved).ndata["x"].tolist() == [[14, 15], [18, 19]]


def test_sparse_and_memory_mapped_fields(tmp_path):
    g, mapped = ring(), np.memmap(tmp_path / "rows", np.float32, "w+", shape=(6, 2))
    dense = g.ndata["x"]
    mapped[:] = dense.numpy()
    g.ndata.update(x=torch.from_numpy(mapped), ours=ew.sparse.to_sparse_csr(dense))
    g.ndata["torch"] = dense.to_sparse()
    part = g.subgraph([5, 1, 3]).subgraph([2, 0], store_ids=False)
    assert str(part.node_attr_schemes()["ours"]).startswith("SparseScheme(shape=(2,)")
    for name in "x", "ours", "torch":
        assert name in unread(part) and part.ndata[name].layout == g.ndata[name].layout
        assert part.ndata[name].to_dense().equal(dense[[3, 5]])


def test_dynamo_traces_a_first_read_and_typed_views_without_a_break():
    def total(part, typed):
        with part.local_scope():
            return part.ndata["x"].sum() + typed.nodes["user"].data["x"].sum()

    part = ring().subgraph([1, 2])
    assert torch.compile(total, fullgraph=True, backend="eager")(part, small()) == 14 + 6
    assert part.ndata["x"].tolist() == [[2, 3], [4, 5]]


def test_samples_and_blocks_inherit_their_parents_rows():
    g = small().edge_type_subgraph([FOLLOWS, "plays"])
    g.edata["w"] = {FOLLOWS: torch.tensor([1, 2]), "plays": torch.tensor([3, 4, 5])}
    ids = [torch.tensor(own, dtype=torch.int32) for own in ([], [1], [2], [2, 1], [0])]
    none, one, two, two_one, zero = ids
    edges = [Structure(one, two, 3, 3, g.idtype), Structure(two, one, 3, 2, g.idtype)]
    sample = sample_of(g, edges, [one, two])
    assert [w.tolist() for w in sample.edata["w"].values()] == [[2], [5]]
    assert sample.nodes["user"].data["x"] is g.nodes["user"].data["x"]
    edges = [Structure(one, zero, 2, 1, g.idtype), Structure(none, none, 2, 0, g.idtype)]
    block = block_of(sample, edges, [none, two_one], [none, two], [None, none])
    assert len(unread(block)) == 12 and pairs_in(block, FOLLOWS) == [(1, 0)]
    assert block.srcdata["x"]["user"].tolist() == [[3], [2]]
    assert (block.dstdata["x"]["user"].tolist(), block[FOLLOWS].edata["w"].tolist()) == ([[3]], [2])
    assert block.srcdata[ew.NID]["user"].equal(two_one) and block[FOLLOWS].edata[ew.EID] == 0
    assert block.srcdata[ew.NID]["user"].dtype == torch.int64
