"""Random graphs and random edits, against lists, SciPy and NetworkX."""

import collections
import copy
import pickle
import random

import networkx as nx
import numpy as np
import pytest
import scipy.sparse
import torch
from graph_model import Model, pairs_of, some, value

import edgewise as ew


@pytest.fixture(params=range(30))
def rng(request):
    return random.Random(request.param)


def listed(tensors):
    return list(zip(*(tensor.tolist() for tensor in tensors), strict=True))


def check_queries(g, model, rng):
    count, pairs = len(model.nodes), model.pairs
    triples = [(u, v, i) for i, (u, v) in enumerate(pairs)]
    assert Model.of(g) == model
    assert listed(g.edges("all")) == triples
    assert listed(g.all_edges("all", order="srcdst")) == sorted(triples)
    assert g.is_multigraph == (len(set(pairs)) < len(pairs))
    assert g.nodes().tolist() == list(range(count))

    nodes = some(rng, count)
    assert listed(g.in_edges(nodes, "all")) == [t for n in nodes for t in triples if t[1] == n]
    assert listed(g.out_edges(nodes, "all")) == [t for n in nodes for t in triples if t[0] == n]
    assert g.in_degrees().tolist() == [sum(v == n for _, v in pairs) for n in range(count)]
    assert g.out_degrees(nodes).tolist() == [sum(u == n for u, _ in pairs) for n in nodes]
    assert g.has_nodes([*nodes, count]).tolist() == [True] * len(nodes) + [False]
    for node in nodes:
        assert g.predecessors(node).tolist() == [u for u, v in pairs if v == node]
        assert g.successors(node).tolist() == [v for u, v in pairs if u == node]

    others = [rng.randrange(count) for _ in nodes]
    asked = list(zip(nodes, others, strict=True))
    assert g.has_edges_between(nodes, others).tolist() == [pair in pairs for pair in asked]
    between = [t for pair in asked for t in triples if t[:2] == pair]
    assert listed(g.edge_ids(nodes, others, return_uv=True)) == between
    ids = some(rng, len(pairs))
    assert listed(g.find_edges(ids)) == [pairs[i] for i in ids]
    assert g.edge_ids(*g.find_edges(ids)).tolist() == [pairs.index(pairs[i]) for i in ids]
    results = [g.in_degrees(), g.nodes(), g.edge_ids([], []), *g.in_edges(nodes, "all")]
    assert {result.dtype for result in results} == {model.idtype}


def add_nodes(g, model, rng):
    rows = [value(rng) for _ in range(rng.randrange(3))]
    has_data = rng.random() < 0.5
    g.add_nodes(len(rows), {"x": torch.tensor(rows)} if has_data else None)
    model.nodes += rows if has_data else [0.0] * len(rows)
    return g, model


def add_edges(g, model, rng):
    src = some(rng, len(model.nodes) + 2)
    dst = rng.randrange(len(model.nodes) + 2)
    weights = [value(rng) for _ in src]
    g.add_edges(src, dst, {"w": torch.tensor(weights)})
    if src:
        model.nodes += [0.0] * (max(*src, dst) + 1 - len(model.nodes))
    model.edges += [(u, dst, w) for u, w in zip(src, weights, strict=True)]
    return g, model


def remove_edges(g, model, rng):
    ids = some(rng, len(model.edges))
    g.remove_edges(ids)
    model.edges = [edge for i, edge in enumerate(model.edges) if i not in ids]
    return g, model


def remove_nodes(g, model, rng):
    gone = some(rng, len(model.nodes))[:2]
    g.remove_nodes(gone)
    edges = [i for i, pair in enumerate(model.pairs) if not set(pair) & set(gone)]
    if gone:
        edges.sort(key=lambda i: model.edges[i][0])
    return g, model.restricted([n for n in range(len(model.nodes)) if n not in gone], edges)


def write_rows(g, model, rng):
    nodes = some(rng, len(model.nodes))
    rows = [value(rng) for _ in nodes]
    g.nodes[nodes].data["x"] = torch.tensor(rows)
    for node, row in zip(nodes, rows, strict=True):
        model.nodes[node] = row
    for u, v in model.pairs[-1:]:
        g.edges[u, v].data["w"] = torch.tensor([7.0])
        model.edges[model.pairs.index((u, v))] = (u, v, 7.0)
    return g, model


def add_self_loop(g, model, rng):
    model.edges += [(n, n, 3.0) for n in range(len(model.nodes))]
    return g.add_self_loop(fill_data=3), model


def remove_self_loop(g, model, rng):
    model.edges = [(u, v, w) for u, v, w in model.edges if u != v]
    return ew.remove_self_loop(g), model


def reverse(g, model, rng):
    model.edges = [(v, u, w) for u, v, w in model.edges]
    return g.reverse(copy_edata=True), model


def add_reverse_edges(g, model, rng):
    exclude_self = rng.random() < 0.5
    model.edges += [(v, u, w) for u, v, w in model.edges if u != v or not exclude_self]
    return ew.add_reverse_edges(g, copy_edata=True, exclude_self=exclude_self), model


def to_simple(g, model, rng):
    simple, new_ids = g.to_simple(writeback_mapping=True, copy_edata=True)
    pairs, counts = model.pairs, collections.Counter(model.pairs)
    assert simple.edata.pop("count").tolist() == [counts[pair] for pair in sorted(counts)]
    assert listed(simple.find_edges(new_ids)) == pairs
    model.edges = [model.edges[pairs.index(pair)] for pair in sorted(counts)]
    return simple, model


def node_subgraph(g, model, rng):
    nodes = rng.sample(range(len(model.nodes)), max(len(model.nodes) - 1, 0))
    edges = [i for n in nodes for i, (u, v) in enumerate(model.pairs) if u == n and v in nodes]
    part = g.subgraph(nodes)
    assert (part.ndata[ew.NID].tolist(), part.edata[ew.EID].tolist()) == (nodes, edges)
    return part, model.restricted(nodes, edges)


def edge_subgraph(g, model, rng):
    edges = some(rng, len(model.edges)) + some(rng, len(model.edges))
    relabel = rng.random() < 0.5
    ends = [model.edges[i][end] for end in (0, 1) for i in edges]
    nodes = list(dict.fromkeys(ends) if relabel else range(len(model.nodes)))
    return g.edge_subgraph(edges, relabel_nodes=relabel), model.restricted(nodes, edges)


def change_idtype(g, model, rng):
    model.idtype = rng.choice([torch.int32, torch.int64])
    return g.int() if model.idtype == torch.int32 else g.long(), model


def duplicate(g, model, rng):
    ways = [copy.copy, copy.deepcopy, ew.DGLGraph.clone, lambda g: pickle.loads(pickle.dumps(g))]
    return rng.choice(ways)(g), model


def edit_in_a_scope(g, model, rng):
    with g.local_scope():
        add_edges(g, copy.deepcopy(model), rng)
        del g.ndata["x"]
    return g, model


STEPS = [
    add_nodes,
    add_edges,
    add_edges,
    remove_edges,
    remove_nodes,
    write_rows,
    add_self_loop,
    remove_self_loop,
    reverse,
    add_reverse_edges,
    to_simple,
    node_subgraph,
    edge_subgraph,
    change_idtype,
    duplicate,
    edit_in_a_scope,
]


def test_a_graph_follows_its_model_and_leaves_earlier_graphs_alone(rng):
    model = Model.draw(rng)
    g, earlier = model.build(), []
    for step in rng.sample(STEPS, len(STEPS)):
        check_queries(g, model, rng)
        before = copy.deepcopy(model)
        earlier.append((g.local_var(), before))
        result, model = step(g, model, rng)
        if result is not g:
            earlier.append((g, before))
        g = result
    check_queries(g, model, rng)
    for graph, expected in earlier:
        assert Model.of(graph) == expected


def test_matrices_agree_with_scipy(rng):
    model = Model.draw(rng)
    g, count = model.build(), len(model.nodes)
    dense, weighted = np.zeros((2, count, count))
    for u, v, w in model.edges:
        dense[u, v] += 1
        weighted[u, v] += w
    assert np.array_equal(g.adj().to_dense(), dense)
    assert np.array_equal(g.adjacency_matrix().to_dense(), dense)
    assert np.array_equal(g.adj(eweight_name="w").to_dense(), weighted)
    assert np.array_equal(g.adj_external(transpose=True).to_dense(), dense.T)
    assert np.array_equal(g.adj_external(True, scipy_fmt="csr").toarray(), dense.T)
    assert np.array_equal(g.inc("out").to_dense() @ g.inc("in").to_dense().T, dense)
    assert g.inc("both").to_dense().equal((g.inc("in") - g.inc("out")).to_dense())
    for layout, matrix in ("csr", scipy.sparse.csr_array), ("csc", scipy.sparse.csc_array):
        offsets, neighbors, ids = g.adj_tensors(layout)
        arrays = (g.edata["w"][ids].numpy(), neighbors.numpy(), offsets.numpy())
        assert np.array_equal(matrix(arrays, shape=dense.shape).toarray(), weighted)
        rebuilt = ew.graph((layout, (offsets, neighbors, ids)))
        assert (pairs_of(rebuilt), rebuilt.num_nodes()) == (model.pairs, count)
        again = ew.from_scipy(matrix(weighted), eweight_name="w")
        assert np.array_equal(again.adj(eweight_name="w").to_dense(), weighted)


def test_conversions_agree_with_networkx(rng):
    model = Model.draw(rng, torch.int64)
    g = model.build()
    theirs = ew.to_networkx(g, ["x"], ["w"])
    assert sorted(theirs.edges()) == sorted(model.pairs)
    assert [degree for _, degree in theirs.in_degree()] == g.in_degrees().tolist()
    named = nx.relabel_nodes(theirs, {n: f"node {n}" for n in theirs})
    assert Model.of(ew.from_networkx(named, ["x"], ["w"], edge_id_attr_name="id")) == model

    undirected = nx.Graph(theirs)
    both_ways = sorted(undirected.to_directed().edges())
    assert pairs_of(ew.to_bidirected(g)) == both_ways
    assert sorted(pairs_of(ew.from_networkx(undirected))) == both_ways
    assert sorted(pairs_of(ew.DGLGraph(undirected))) == both_ways

    follows = nx.line_graph(theirs).edges()
    ids = [(theirs.edges[a]["id"], theirs.edges[b]["id"]) for a, b in follows if a != b]
    assert pairs_of(g.line_graph()) == sorted(ids)


def test_a_batch_comes_apart_again_after_removals(rng):
    models = [Model.draw(rng, torch.int32) for _ in range(rng.randrange(1, 5))]
    graphs = [model.build() for model in models]
    batch = ew.batch([ew.batch(graphs[:2]), *graphs[2:]])
    assert batch.batch_size == len(models)
    assert batch.batch_num_edges().tolist() == [len(model.edges) for model in models]
    assert [Model.of(g) for g in ew.unbatch(pickle.loads(pickle.dumps(batch)))] == models

    def pruned(g):
        g = ew.remove_nodes(g, (g.ndata["x"] < 200).nonzero()[:, 0])
        return ew.remove_edges(g, (g.edata["w"] < 300).nonzero()[:, 0]).remove_self_loop()

    for part, g in zip(ew.unbatch(pruned(batch)), graphs, strict=True):
        ours, alone = Model.of(part), Model.of(pruned(g))
        assert (ours.nodes, sorted(ours.edges)) == (alone.nodes, sorted(alone.edges))
    assert batch.batch_num_nodes().tolist() == [len(model.nodes) for model in models]


def test_pyg_round_trip(rng):
    from torch_geometric.data import Batch

    models = [Model.draw(rng, torch.int64) for _ in range(3)]
    datas = []
    for model in models:
        g = model.build()
        g.edata["edge_weight"] = g.edata.pop("w")
        datas.append(ew.to_pyg(g))
        assert datas[-1].edge_index.T.tolist() == [list(pair) for pair in model.pairs]
    joined = Batch.from_data_list(datas)
    batch = ew.from_pyg(joined)
    assert ew.to_pyg(batch).batch.equal(joined.batch)
    batch.edata["w"] = batch.edata.pop("edge_weight")
    assert [Model.of(g) for g in ew.unbatch(batch)] == models
