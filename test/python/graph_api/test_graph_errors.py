"""Bad input names its cause, and leaves the graph as it was."""

import re

import networkx as nx
import numpy as np
import pytest
import scipy.sparse
import torch
from graph_model import pairs_of
from torch import ones

import edgewise as ew
import edgewise.function as fn
from edgewise import ops

COPY, SUM = fn.copy_u("x", "m"), fn.sum("m", "x")
BLOCK = ew.create_block(([0], [0]))


def half_bad(batch):
    return {"new": batch.data["x"], "x": batch.data["x"][:, :1]}


CASES = [
    (lambda g: ew.graph(([0, 1], [1])), "one length, got 2 and 1"),
    (lambda g: ew.graph(([0, -2], [1, 1])), "source node ids must not be negative, got -2"),
    (lambda g: ew.graph(([0.5], [1])), "got [0.5]"),
    (lambda g: ew.graph(([2**64], [1])), "fit int64"),
    (lambda g: ew.graph((np.array([2**63], np.uint64), [1])), "fit int64"),
    (lambda g: ew.graph((ones(1), [1])), "got torch.float32"),
    (lambda g: ew.graph(([[0], [1, 2]], [1])), "must be a vector"),
    (lambda g: ew.graph(([0], [7]), num_nodes=7), "largest node id, 7, got 7"),
    (lambda g: ew.graph(([0], [0]), num_nodes=2.5), "num_nodes must be an integer, got 2.5"),
    (lambda g: ew.graph(([0], [0]), idtype=torch.int8), "got torch.int8"),
    (lambda g: ew.graph(([2**31], [0]), idtype=torch.int32), "too many for idtype torch.int32"),
    (lambda g: ew.graph([[0, 1, 2], [1, 2, 0]]), "as a tuple (src, dst)"),
    (lambda g: ew.graph(None), "got None"),
    (lambda g: ew.graph(("csr", ([0, 2, 1], [0], []))), "must not be negative, got -1"),
    (lambda g: ew.graph(("csr", ([0, 3], [0], []))), "must add up to 1, got 3"),
    (lambda g: ew.graph(("csc", ([1, 2], [0], []))), "must start with 0, got [1]"),
    (lambda g: ew.graph(("csr", ([0, 2], [0, 0], [1, 1]))), "each once, got [1, 1]"),
    (lambda g: ew.graph(nx.path_graph(2)), "from_networkx"),
    (lambda g: ew.graph(([0], [0]), device="meta"), "runs on the CPU and on NVIDIA GPUs"),
    (lambda g: ew.from_scipy(scipy.sparse.eye(2, 3)), "square matrix, got shape (2, 3)"),
    (lambda g: ew.from_scipy(np.eye(2)), "got ndarray"),
    (lambda g: ew.from_networkx(nx.path_graph(2), ["x"]), "the attribute 'x'"),
    (lambda g: ew.from_networkx(nx.karate_club_graph(), ["club"]), "'club' does not make a tensor"),
    (lambda g: ew.create_block(([0], [3]), 1, 2), "destinations must be above"),
    (lambda g: ew.rand_graph(2, 5), "at most 2 x 2, got 5"),
    (lambda g: g.to("cuda:99"), "cannot use device 'cuda:99'"),
    (lambda g: g.to(99), "cannot use device '99'"),
    (lambda g: g.num_edges("likes"), "no edge type 'likes'"),
    (lambda g: g.num_nodes("user"), "got 'user'"),
    (lambda g: g.edges(form="vu"), "got 'vu'"),
    (lambda g: g.formats("dense"), "got 'dense'"),
    (lambda g: g.in_degrees([3]), "must be below 3, got 3"),
    (lambda g: g.out_edges(-1), "must not be negative, got -1"),
    (lambda g: g.find_edges([[0]]), "got shape (1, 1)"),
    (lambda g: g.edge_ids([0, 2, 1], [1, 1, 1]), "(2, 1) is not an edge, nor are 1 more"),
    (lambda g: g.nodes[1:], "slice(1, None, None)"),
    (lambda g: g.ndata.update(new=ones(3), x=ones(4)), "'x' must have 3 rows, got shape (4,)"),
    (lambda g: g.ndata.update(x=ones(())), "got shape ()"),
    (lambda g: g.ndata.update(x=np.ones(3)), "must be a tensor, got ndarray"),
    (lambda g: g.edata.update(w=ones(2, device="meta")), "got device meta"),
    (lambda g: g.nodes[0].data.update(new=ones(1), x=ones(1, 5)), "got Scheme(shape=(5,)"),
    (lambda g: g.edges[0].data.update(w=ones(1).double()), "torch.float64"),
    (lambda g: g.nodes[0].data.pop("x"), "only for all rows"),
    (lambda g: g.set_n_repr(ones(3)), "dict of tensors, got Tensor"),
    (lambda g: g.add_nodes(-1), "must not be negative, got -1"),
    (lambda g: g.add_nodes(2, {"x": ones(1, 2)}), "must have 2 rows"),
    (lambda g: g.add_edges([0, 1], [0, 1, 2]), "got 2 and 3"),
    (lambda g: g.add_edges(9, 9, {"w": ones(1, 4)}), "field 'w' has rows of"),
    (lambda g: g.add_edges(9, -1), "must not be negative, got -1"),
    (lambda g: g.remove_edges([0, 2]), "edge ids must be below 2, got 2"),
    (lambda g: g.remove_nodes(torch.tensor([True, False, True])), "got torch.bool"),
    (lambda g: g.subgraph([1, 0, 1]), "got 1 twice"),
    (lambda g: g.subgraph(ones(2, dtype=torch.bool)), "shape (3,), got (2,)"),
    (lambda g: g.add_self_loop(fill_data="median"), "got 'median'"),
    (lambda g: BLOCK.add_self_loop(), "homogeneous graph, got a block"),
    (lambda g: g.set_batch_num_nodes([1, 1]), "must add up to 3, got 2"),
    (lambda g: ew.batch([]), "at least one graph"),
    (lambda g: ew.batch([g, BLOCK]), "item 1 is a block"),
    (lambda g: ew.batch([g, g.int()]), "graph 1 has torch.int32"),
    (lambda g: ew.batch([g, ew.rand_graph(2, 0)]), "graph 1 of the batch lacks the node field 'x'"),
    (lambda g: ew.unbatch(g, [2, 1], [1, 1]), "edge 1 belongs to graph 1"),
    (lambda g: ew.unbatch(g, [2, 1]), "equally many graphs, got [2, 1]"),
    (lambda g: g.pull([3], COPY, SUM), "destination node ids must be below 3, got 3"),
    (lambda g: g.push([-1], COPY, SUM), "source node ids must not be negative, got -1"),
    (lambda g: g.send_and_recv([2], COPY, SUM), "edge ids must be below 2, got 2"),
    (lambda g: g.send_and_recv((0, 2), COPY, SUM), "(0, 2) is not an edge"),
    (lambda g: g.send_and_recv((0, 1, 1), COPY, SUM), "got 3 items"),
    (lambda g: g.update_all(COPY, [SUM, fn.sum("typo", "y")]), "'typo'"),
    (lambda g: g.update_all(COPY, SUM, etype="likes"), "no edge type 'likes'"),
    (lambda g: g.update_all(COPY, SUM, lambda nodes: {"x": nodes.data["x"][:1]}), "(1, 2)"),
    (lambda g: g.apply_nodes(half_bad, [0]), "field 'x' has rows of"),
    (lambda g: g.apply_edges(fn.copy_u("x", "w"), [0]), "field 'w' has rows of"),
    (lambda g: g.filter_nodes(lambda nodes: nodes.data["x"] > 0), "got shape (3, 2)"),
    (lambda g: ops.gspmm(g, "pow", "sum", ones(3), ones(2)), "got 'pow'"),
    (lambda g: ops.gspmm(g, "mul", "sum", ones(3), None), "rhs_data must be a tensor, got None"),
    (lambda g: ops.gsddmm(g, "add", ones(3), ones(3), "u", "w"), "got 'w'"),
    (lambda g: ops.u_mul_e_sum(g, ones(3), ones(3)), "rhs_data must have 2 rows"),
    (lambda g: ops.u_add_v(g, ones(3, 2), ones(3, 4)), "(4,)"),
    (lambda g: ops.u_add_v(g, ones(3), ones(3).double()), "float64"),
    (lambda g: ops.edge_softmax(g, ones(2), eids=[0]), "logits must have 1 rows"),
    (lambda g: ops.edge_softmax(g, ones(2).long()), "got torch.int64"),
    (lambda g: ops.edge_softmax(g, ones(2), norm_by="both"), "got 'both'"),
    (lambda g: ops.segment_reduce([1, 1], ones(3)), "seglen must add up to 3, got 2"),
    (lambda g: ops.segment_reduce([2**62] * 4, ones(0)), "seglen must add up to 0"),
    (lambda g: ew.broadcast_nodes(ew.batch([g, g]), ones(3, 1)), "must have 2 rows"),
    (lambda g: ew.from_pyg(g), "got DGLGraph"),
]


@pytest.mark.parametrize(("call", "message"), CASES, ids=[message for _, message in CASES])
def test_an_error_names_its_cause_and_changes_nothing(call, message):
    g = ew.graph(([0, 1], [1, 2]))
    g.ndata["x"], g.edata["w"] = x, w = ones(3, 2), ones(2)
    with pytest.raises(ew.DGLError, match=re.escape(message)):
        call(g)
    assert (pairs_of(g), g.num_nodes(), g.batch_size) == ([(0, 1), (1, 2)], 3, 1)
    assert (list(g.ndata), list(g.edata)) == (["x"], ["w"])
    assert g.ndata["x"] is x and g.edata["w"] is w and x.eq(1).all() and w.eq(1).all()


def test_pyg_cannot_hold_two_fields_of_one_name():
    g = ew.graph(([0], [1]))
    g.ndata["h"], g.edata["h"] = ones(2), ones(1)
    with pytest.raises(ew.DGLError, match="two attributes named 'h'"):
        ew.to_pyg(g)
