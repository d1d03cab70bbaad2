"""``dgl_calls.py``, for graphs and blocks of several types."""

import inspect
import json
import random
import warnings

import dgl
import dgl.function as fn
import dgl_calls
import networkx as nx
import torch
from dgl import nn

CALLS = """
repr(g), repr(block), repr(g["plays"]), repr(g[follows]), repr(block["plays"]), repr(wide)
g.ntypes, g.etypes, g.srctypes, g.dsttypes, g.is_unibipartite, g.is_homogeneous, g.is_multigraph
wide.ntypes, wide.srctypes, wide.dsttypes, wide.is_unibipartite, wide.num_src_nodes(), wide.dstdata
block.ntypes, block.srctypes, block.dsttypes, block.num_nodes(), block.num_nodes("DST/user")
block.ndata["x"], block.srcdata["x"], block.dstdata["x"], block.dstnodes("game"), block.edata["w"]
[g.get_ntype_id(t) for t in g.ntypes], g.get_etype_id("wishes"), block.get_ntype_id_from_dst("user")
list(g.metagraph().edges(keys=True)), list(g.metagraph()), g.to_canonical_etype("plays")
g.num_nodes(), g.num_edges(), g.num_src_nodes(), g.num_dst_nodes("game"), g.num_edges(follows)
g.ndata["x"], g.edata["w"], g.ndata["age"], g.ndata["none"], sorted(g.ndata), len(g.edata)
g.ndata.pop("age"), g.edata.update({"v": {"plays": w, follows: -g.edges[follows].data["w"]}})
g.nodes[users, "user"].data["x"], g.nodes["game"].data["x"], repr(g.node_attr_schemes("user"))
g.edges("all", etype="plays"), g.edges(order="srcdst", etype=follows), g.nodes("game")
g.in_degrees(etype="plays"), g.out_degrees(users, "wishes"), g.in_edges([2, 0], "all", "plays")
g.successors(1, "plays"), g.predecessors(1, "wishes"), g.has_nodes([3, 5], "game")
g.edge_ids(*g.find_edges(ids, "plays"), etype="plays"), g.has_edges_between(users, 1, "plays")
g.adj_external(etype="plays").to_dense(), g.adj_tensors("csc", "wishes"), g.int()["plays"].edges()
g.inc("in", etype="plays").to_dense(), g.inc("both", etype=follows).to_dense()
g["plays"], g[follows], g["user", :, "user"], block["plays"], block[follows], g["plays"].ntypes
g["user", :, "game"], g[:, :, :], g[:, :, "game"], g["follows"], g["user", :, :]
g["plays"].edata.update({"v": -w}), g[follows].ndata.pop("age")
g.add_nodes(2, {"new": torch.ones(2, 1)}, "game")
g.add_edges([0, 9], 7, {"w": torch.ones(2, 1)}, "plays")
g.remove_edges(ids, "plays"), dgl.remove_edges(g, [0], follows, store_ids=True)
g.remove_nodes(users, "user"), dgl.remove_nodes(g, [1], "game", store_ids=True)
g.add_self_loop(etype=follows), g.add_self_loop(fill_data="sum", etype=follows)
g.remove_self_loop(follows), g.reverse(), g.reverse(False, True), dgl.RemoveSelfLoop()(g)
dgl.add_reverse_edges(g, copy_edata=True, ignore_bipartite=True), dgl.to_bidirected(social)
g.to_simple(writeback_mapping=True), g.to_simple(copy_edata=True, aggregator="sum")
dgl.AddSelfLoop()(g), dgl.AddSelfLoop(True, new_etypes=True)(g), dgl.ToSimple()(g)
dgl.AddReverse()(g), dgl.AddReverse(True)(g), dgl.AddReverse(True, sym_new_etype=True)(g)
g.subgraph({"user": users, "game": [2, 0]}), g.subgraph({"user": users}, relabel_nodes=False)
g.edge_subgraph({"plays": ids, follows: [3, 1]}), g.edge_subgraph({"plays": w[:, 0] > 0})
g.edge_subgraph({"plays": ids}, relabel_nodes=False, store_ids=False)
g.in_subgraph({"game": [2, 0], "user": users}), g.out_subgraph({"user": users}, relabel_nodes=True)
g.node_type_subgraph(["user", "game"]), g.edge_type_subgraph(["wishes", "makes"])
dgl.compact_graphs(few), dgl.compact_graphs([few, few.reverse()], {"game": [3], "user": users})
dgl.to_homogeneous(g, ["x"], ["w"]), dgl.to_homogeneous(g, store_type=False, return_count=True)
dgl.to_heterogeneous(dgl.to_homogeneous(g, ["x"], ["w"]), g.ntypes, g.etypes)
dgl.to_heterogeneous(mixed, ["b", "a", "c"], ["s", "r"], "kind", "kind")
dgl.to_heterogeneous(mixed, "b a c".split(), ["s", "r"], "kind", "kind", meta)
dgl.utils.recursive_apply([block.srcdata["x"], (w,)], torch.mul, 2)
dgl.block_to_graph(block), dgl.utils.expand_as_pair(block.srcdata["x"], block)
sorted(dgl.metapath_reachable_graph(g, [follows, "plays"]).adj_external().to_dense().tolist())
list(g.to_networkx(["age"], ["w"]).edges(data=True)), list(g.to_networkx(["age"]).nodes(data=True))
dgl.bipartite_from_scipy(g.adj_external(scipy_fmt="coo", etype="plays"), "u", "to", "a")
dgl.bipartite_from_networkx(two_sided, "u", "to", "a", ["x"], ["w"], ["y"], "id")
batch, dgl.unbatch(batch), dgl.batch([batch, g], ndata=["x"], edata=None)
dgl.remove_nodes(batch, users, "user"), dgl.remove_edges(batch, ids, "plays")
dgl.sum_nodes(batch, "x", ntype="game"), dgl.mean_edges(batch, "w", etype="plays")
dgl.softmax_nodes(batch, "x", ntype="user"), dgl.broadcast_edges(batch, w[:2], etype="wishes")
g.filter_nodes(lambda n: n.data["x"][:, 0] > 0, ntype="game")
g.apply_nodes(lambda n: {"h": n.data["x"] * 2}, users, "user")
g.apply_edges(fn.u_dot_v("x", "x", "d")), g.apply_edges(fn.copy_u("x", "c"), ids, "plays")
g.update_all(fn.u_mul_e("x", "w", "m"), fn.sum("m", "x"))
g.update_all(fn.copy_u("x", "m"), fn.max("m", "h")), g.update_all(copy, total, etype="plays")
block.update_all(copy, total, etype="plays"), block.dstnodes["game"].data["h"]
g.pull([2, 0], copy, total, etype="plays"), g.send_and_recv(ids, copy, total, etype="plays")
g.multi_update_all({r: (copy, total) for r in g.canonical_etypes}, "sum")
g.multi_update_all({"wishes": (copy, total, twice), "plays": (copy, total)}, "mean", twice)
g.multi_update_all({r: (copy, total) for r in g.canonical_etypes[::-1]}, "stack")
g.multi_update_all({r: (copy, total) for r in g.canonical_etypes[::-1]}, torch.hstack)
dgl.ops.edge_softmax(g, g.edata["w"])
conv("sum")(g, g.ndata["x"]), conv("stack")(block, block.srcdata["x"])
conv("mean")(block, (block.srcdata["x"], block.dstdata["x"])), list(conv("max").state_dict())
conv("sum")(g, g.ndata["x"], mod_kwargs={"plays": {"edge_weight": w}})
filled(nn.HeteroLinear({"user": 3, "plays": 1}, 2))({"user": g.ndata["x"]["user"], "plays": w})
filled(nn.HeteroEmbedding({"user": 6, follows: 2}, 2))({"user": torch.tensor(users)})
list(nn.HeteroEmbedding({follows: 2}, 2).state_dict()), list(nn.HeteroLinear({"a": 1}, 2).linears)
"""

SIGNATURES = """
to_homogeneous to_heterogeneous block_to_graph compact_graphs node_type_subgraph edge_type_subgraph
to_networkx bipartite_from_networkx metapath_reachable_graph AddReverse DGLGraph.multi_update_all
DGLGraph.get_ntype_id DGLGraph.get_etype_id nn.HeteroGraphConv nn.HeteroGraphConv.forward
nn.HeteroLinear nn.HeteroLinear.forward nn.HeteroEmbedding nn.HeteroEmbedding.forward
"""

FOLLOWS = ("user", "follows", "user")
RELATIONS = [
    *(("user", "wishes", "game"), FOLLOWS, ("user", "plays", "game")),
    *(("studio", "makes", "game"), ("user", "follows", "studio")),
]
COUNTS = {"user": 6, "game": 4, "studio": 3}
PAIRS = [(0, 3), (2, 1), (4, 3)]


def node_spaces(g):
    if g.is_block:
        return [g.srcnodes[t] for t in g.srctypes] + [g.dstnodes[t] for t in g.dsttypes]
    return [g.nodes[t] for t in g.ntypes]


def described(value):
    if isinstance(value, dgl.DGLGraph):
        g, relations = value, value.canonical_etypes
        nodes = [dict(space.data) for space in node_spaces(g)]
        edges = [(g.edges(etype=r), dict(g.edges[r].data)) for r in relations]
        sizes = [] if g.is_block else [g.batch_num_nodes(t) for t in g.ntypes]
        sizes += [g.batch_num_edges(r) for r in relations]
        return [g.ntypes, relations, g.is_block, g.num_nodes(), nodes, edges, sizes]
    return [described(item) for item in value] if isinstance(value, list | tuple) else value


def filled(module):
    """Both libraries then have the same weights, however they draw them."""
    for _, weight in sorted(module.named_parameters()):
        weight.data = torch.arange(weight.numel()).sin().view(weight.shape)
    return module


def conv(aggregate):
    layers = {FOLLOWS: nn.GraphConv(3, 2), "follows": nn.SAGEConv(3, 2, "mean")}
    layers |= {name: nn.GraphConv(3, 2, "right") for name in ("plays", "wishes", "makes")}
    return filled(nn.HeteroGraphConv(layers, aggregate))


def scene(seed):
    rng, idtype = random.Random(seed), torch.int32 if seed % 2 else torch.int64

    def rows(count, width):
        return torch.tensor([[rng.gauss(0, 1) for _ in range(width)] for _ in range(count)])

    def edges(relations, count, destinations=COUNTS):
        ends = {r: (COUNTS[r[0]], destinations[r[2]]) for r in relations}
        return {r: [tuple(map(rng.randrange, ends[r])) for _ in range(count)] for r in relations}

    def with_fields(g):
        counts = [g.num_src_nodes(t) for t in g.srctypes] + [g.num_dst_nodes(t) for t in g.dsttypes]
        counts = counts if g.is_block else map(g.num_nodes, g.ntypes)
        for space, count in zip(node_spaces(g), counts, strict=True):
            space.data["x"] = rows(count, 3)
        for relation in g.canonical_etypes:
            g.edges[relation].data["w"] = rows(g.num_edges(relation), 1)
        return g

    def graph(relations, count):
        g = with_fields(dgl.heterograph(edges(relations, count), COUNTS, idtype))
        g.nodes["user"].data["age"] = rows(6, 1)
        return g

    g, fewer = graph(RELATIONS, 9), {"user": 3, "game": 2, "studio": 1}
    mixed = dgl.graph(edges([FOLLOWS], 12)[FOLLOWS], num_nodes=6, idtype=idtype)
    mixed.ndata.update({"kind": torch.tensor([1, 0, 0, 1, 0, 1]), "x": rows(6, 2)})
    mixed.edata.update({"kind": torch.tensor([rng.randrange(2) for _ in range(12)])})
    two_sided = nx.DiGraph()
    two_sided.add_nodes_from(
        (n, {"bipartite": n % 2, "xy"[n % 2]: rows(1, 2)[0]}) for n in range(5)
    )
    two_sided.add_edges_from((u, v, {"id": 2 - u // 2, "w": rows(1, 1)[0]}) for u, v in PAIRS)
    return {
        **{"g": g, "w": g.edges["plays"].data["w"], "few": graph(RELATIONS, 1), "mixed": mixed},
        "batch": dgl.batch([g, graph(RELATIONS, 3)]),
        "block": with_fields(dgl.create_block(edges(RELATIONS, 5, fewer), COUNTS, fewer, idtype)),
        "wide": graph(RELATIONS[:1], 4),
        "social": dgl.heterograph(edges([FOLLOWS, ("user", "likes", "user")], 5), idtype=idtype),
        "meta": nx.MultiDiGraph([("a", "b", "r"), ("b", "b", "s"), ("c", "a", "r")]),
        **{"users": rng.sample(range(6), 3), "ids": rng.sample(range(9), 4), "follows": FOLLOWS},
        **{"copy": fn.copy_u("x", "m"), "total": fn.sum("m", "h"), "two_sided": two_sided},
        "twice": lambda nodes: {"h": nodes.data["h"] * 2},
    }


def main():
    warnings.simplefilter("ignore")
    results = {}
    for seed in range(6):
        for call in CALLS.strip().splitlines():
            names = globals() | scene(seed)
            results[f"{seed}: {call}"] = dgl_calls.plain(described([eval(call, names), names["g"]]))
    for name in SIGNATURES.split():
        parameters = inspect.signature(eval(f"dgl.{name}")).parameters.values()
        results[name] = [[each.name, str(each.kind), str(each.default)] for each in parameters]
    print(json.dumps(results))


if __name__ == "__main__":
    main()
