"""A DGL script that makes many calls on seeded random graphs, and prints each result as JSON.

Each line is evaluated afresh for each graph, and may leave its result in ``g`` instead.
"""

import inspect
import json
import random
import warnings
from collections.abc import Mapping

import dgl
import dgl.function as fn
import networkx as nx
import scipy.sparse
import torch

CALLS = """
g.edges("all"), g.nodes(), g.srcnodes(), g.dstnodes(), g.edges(order="srcdst"), repr(g)
g.ntypes, g.etypes, g.canonical_etypes, g.srctypes, g.is_block, g.is_homogeneous, g.is_multigraph
g.in_degrees(), g.out_degrees(nodes), g.in_degrees(0), g.batch_size, g.batch_num_nodes()
g.in_edges(nodes, "all"), g.out_edges(nodes, "all"), g.predecessors(1), g.successors(2)
g.find_edges(ids), g.edge_ids(*g.find_edges(ids)), g.has_edges_between(nodes, nodes[::-1])
g.edge_ids(*g.find_edges(ids[:1]), return_uv=True), g.has_nodes([0, 99]), g.has_nodes(1)
g.adj_external().to_dense(), g.adj_external(True, scipy_fmt="csr").toarray()
g.adj_tensors("csr"), g.adj_tensors("csc"), g.inc("in").to_dense(), g.inc("both").to_dense()
g.nodes[nodes].data["x"], g.edges[ids].data["w"], g.edges[g.find_edges(ids)].data["w"]
g.nodes[nodes].data.update({"x": -x[nodes], "new": x[nodes]})
dgl.reorder_graph(g, "rcmk", "custom", True, {"edges_perm": g.edges("eid").flip(0)})
g.add_nodes(2, {"new": torch.ones(2, 1)})
g.add_edges([0, 11], 3, {"w": torch.ones(2, 1)})
g.remove_edges(ids, store_ids=True)
g.remove_nodes(nodes, store_ids=True)
g.add_self_loop(), g.add_self_loop(fill_data="mean"), g.remove_self_loop()
g.int().edges(), g.long().in_degrees(), g.to("cpu"), g.clone(), g.local_var()
g.reverse(), dgl.reverse(g, False, True), dgl.add_reverse_edges(g, copy_edata=True)
dgl.to_bidirected(g), dgl.to_bidirected(g, copy_ndata=True), g.to_simple(writeback_mapping=True)
g.to_simple(copy_edata=True), g.to_simple(copy_edata=True, aggregator="mean")
g.line_graph(), g.line_graph(backtracking=False, shared=True)
dgl.AddSelfLoop()(g), dgl.AddReverse()(g), dgl.ToSimple()(g), dgl.RemoveSelfLoop()(g)
g.subgraph(nodes), g.subgraph(x[:, 0] > 0), g.subgraph(nodes, relabel_nodes=False)
g.edge_subgraph(ids), g.edge_subgraph(ids, relabel_nodes=False, store_ids=False)
g.in_subgraph(nodes), g.out_subgraph(nodes), g.in_subgraph(nodes, relabel_nodes=True)
batch, dgl.unbatch(batch), dgl.batch([batch, g], ndata=["x"], edata=None)
dgl.remove_nodes(batch, nodes), batch.remove_self_loop(), batch.add_self_loop()
dgl.sum_nodes(batch, "x"), dgl.mean_edges(batch, "w", "w"), dgl.max_nodes(batch, "x")
dgl.readout_edges(batch, "w", op="min"), dgl.softmax_nodes(batch, "x"), dgl.sum_nodes(g, "x")
dgl.broadcast_edges(batch, x[:2]), dgl.topk_nodes(batch, "x", 2)
dgl.topk_edges(batch, "w", 3, descending=False, sortby=0), dgl.topk_nodes(batch, "x", 5)[0]
dgl.from_networkx(g.to_networkx(["x"], ["w"]), ["x"], ["w"], "id")
dgl.from_networkx(g.to_networkx()), dgl.from_networkx(nx.Graph(g.to_networkx()))
dgl.from_scipy(scipy.sparse.csr_matrix(x[:, :1] * x[:, 1] > 0)), dgl.DGLGraph()
dgl.from_scipy(scipy.sparse.coo_matrix(x[:3].relu().numpy()), "w", torch.int32)
dgl.graph(("csc", g.adj_tensors("csc"))), dgl.graph([(0, 1), (4, 2)], num_nodes=6)
repr(dgl.create_block(g.edges())), dgl.create_block(g.edges(), 20, 10).in_degrees()
g.filter_nodes(lambda n: n.data["x"][:, 0] > 0)
g.filter_edges(lambda e: e.data["w"][:, 0] > 0).tolist()
g.update_all(fn.u_mul_e("x", "w", "m"), fn.mean("m", "x"))
g.update_all(fn.copy_u("x", "m"), fn.sum("m", "h"), lambda n: {"h": n.data["h"] + n.data["x"]})
g.update_all(lambda e: {"m": e.src["x"] - e.dst["x"]}, lambda n: {"h": n.mailbox["m"].sum(1)})
g.pull(nodes, fn.copy_u("x", "m"), fn.sum("m", "x"))
g.push(g.find_edges(ids[:1])[0], fn.copy_u("x", "m"), fn.sum("m", "h"))
g.send_and_recv(ids, fn.u_add_e("x", "w", "m"), fn.max("m", "x"))
g.send_and_recv(g.find_edges(ids[:1]), fn.copy_e("w", "m"), fn.sum("m", "h"))
g.apply_edges(fn.u_dot_v("x", "x", "w"), ids)
g.apply_nodes(lambda n: {"h": n.data["x"] * 2}, nodes)
dgl.ops.u_mul_e_sum(g, x, w[:, 0]), dgl.ops.copy_e_mean(g, w), dgl.ops.u_add_e_sum(g, x[:, 0], w)
dgl.ops.u_dot_v(g, x, x), dgl.ops.e_sub_v(g, w, x), dgl.ops.copy_v(g, x[:, 0])
dgl.ops.u_mul_v(g, x[:, 0], x[:, 1]), dgl.ops.copy_u_sum(g, x[:, 0]), dgl.ops.copy_e(g, w)
dgl.ops.edge_softmax(g, w), dgl.ops.edge_softmax(g, w[:, 0], norm_by="src")
dgl.ops.edge_softmax(g, w[ids], eids=torch.tensor(ids))
dgl.ops.segment_reduce(torch.tensor([2, 0, 6]), x, "mean")
"""

SIGNATURES = """
graph from_scipy from_networkx bipartite_from_scipy create_block heterograph rand_graph batch
unbatch add_nodes add_edges remove_nodes remove_edges add_self_loop remove_self_loop reverse
to_bidirected to_simple add_reverse_edges node_subgraph edge_subgraph in_subgraph line_graph
readout_nodes sum_edges mean_nodes max_edges softmax_nodes broadcast_edges topk_nodes AddSelfLoop
save_graphs load_graphs seed ops.gspmm ops.gsddmm ops.edge_softmax ops.segment_reduce ops.u_dot_v
reorder_graph
ops.segment_softmax ops.copy_u_sum data.CoraGraphDataset data.DGLDataset utils.expand_as_pair
dataloading.GraphDataLoader DGLGraph.update_all DGLGraph.pull DGLGraph.push DGLGraph.send_and_recv
DGLGraph.apply_edges DGLGraph.apply_nodes DGLGraph.edge_ids DGLGraph.in_edges DGLGraph.out_edges
DGLGraph.all_edges DGLGraph.in_degrees DGLGraph.out_degrees DGLGraph.find_edges DGLGraph.adj
DGLGraph.adj_external DGLGraph.add_edges DGLGraph.add_nodes DGLGraph.remove_nodes DGLGraph.to
DGLGraph.filter_nodes DGLGraph.filter_edges DGLGraph.successors DGLGraph.has_edges_between
"""


def plain(value):
    if isinstance(value, dgl.DGLGraph):
        sizes = value.batch_num_nodes(), value.batch_num_edges()
        return plain([value.edges(), value.num_nodes(), value.ndata, value.edata, *sizes])
    if isinstance(value, torch.Tensor):
        return [str(value.dtype), list(value.shape), value.flatten().tolist()]
    if isinstance(value, Mapping):
        return [[name, plain(value[name])] for name in sorted(value)]
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value


def scene(seed):
    rng = random.Random(seed)
    pairs = [(rng.randrange(7), rng.randrange(7)) for _ in range(20)]
    g = dgl.graph(pairs, num_nodes=8, idtype=torch.int32 if seed % 2 else torch.int64)
    g.ndata["x"] = x = torch.tensor([[rng.gauss(0, 1) for _ in range(3)] for _ in range(8)])
    g.edata["w"] = w = torch.tensor([[rng.gauss(0, 1)] for _ in pairs])
    small = dgl.graph(([0, 1, 2], [1, 1, 0]), idtype=g.idtype)
    small.ndata["x"], small.edata["w"] = -x[:3], -w[:3]
    nodes, ids = rng.sample(range(8), 4), rng.sample(range(20), 6)
    return {"g": g, "x": x, "w": w, "nodes": nodes, "ids": ids, "batch": dgl.batch([g, small])}


def main():
    warnings.simplefilter("ignore")
    results = {}
    for seed in range(6):
        for call in CALLS.strip().splitlines():
            names = {"dgl": dgl, "fn": fn, "nx": nx, "scipy": scipy, "torch": torch} | scene(seed)
            results[f"{seed}: {call}"] = plain([eval(call, names), names["g"]])
    for name in SIGNATURES.split():
        results[name] = [
            [each.name, str(each.kind), "" if each.name in ("device", "ctx") else str(each.default)]
            for each in inspect.signature(eval(f"dgl.{name}")).parameters.values()
            if each.name != "sparse_features"  # A keyword that only Edgewise has.
        ]
    print(json.dumps(results))


if __name__ == "__main__":
    main()
