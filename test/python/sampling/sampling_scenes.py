"""Graphs to sample from, and plain ways to read a sample."""

import random

import torch

import edgewise as ew

ID_TYPES = [torch.int32, torch.int64]


def skewed_graph(seed, idtype=torch.int64, num_nodes=12, num_edges=70):
    """With hubs, isolated nodes, parallel edges, and weights "w" of which many are 0 or equal."""
    rng = random.Random(seed)
    ends = [
        [int((num_nodes - 1) * rng.random() ** 3) for _ in range(num_edges)] for _ in ("src", "dst")
    ]
    g = ew.graph(tuple(ends), num_nodes=num_nodes, idtype=idtype)
    g.edata["w"] = torch.tensor([rng.choice([0, 0, 0.5, 2, 7]) for _ in range(num_edges)]).float()
    g.edata["mask"] = g.edata["w"] > 1
    g.ndata["x"] = torch.arange(num_nodes * 2.0).view(-1, 2)
    return g


def large_graph(num_nodes=3000, num_edges=2**16):
    """Enough for threads, and for what is derived from weights to be kept."""
    generator = torch.Generator().manual_seed(0)
    ends = (torch.rand(2, num_edges, generator=generator) ** 2 * num_nodes).long()
    g = ew.graph(tuple(ends), num_nodes=num_nodes)
    g.edata["w"] = (torch.rand(num_edges, generator=generator) - 0.2).relu() ** 4
    return g


def shop(idtype=torch.int64):
    """Three node types, of which "shop" is no edge's destination."""
    g = ew.heterograph(
        {
            ("user", "follows", "user"): ([1, 2, 3, 0, 2, 3, 0], [0, 0, 0, 1, 1, 1, 2]),
            ("user", "buys", "item"): ([0, 0, 1, 3, 2], [0, 1, 2, 2, 2]),
            ("item", "tempts", "user"): ([2, 2, 2, 1, 1, 0], [0, 1, 2, 0, 3, 0]),
            ("shop", "sells", "item"): ([0, 1, 1], [2, 2, 0]),
        },
        idtype=idtype,
    )
    for ntype in g.ntypes:
        g.nodes[ntype].data["x"] = torch.arange(g.num_nodes(ntype)) * 10.0 + len(ntype)
    for etype in g.etypes:
        g.edges[etype].data["w"] = torch.arange(g.num_edges(etype)) * 3.0 % 5
    return g


def star(degree):
    """Edge i goes from node i + 1 to node 0."""
    return ew.graph((torch.arange(degree) + 1, torch.zeros(degree, dtype=torch.int64)))


def edges_at(g, node, edge_dir="in", etype=None):
    ends = g.edges(etype=etype)[edge_dir == "in"].tolist()
    return [edge for edge, end in enumerate(ends) if end == node]


def edge_ids(sample, etype=None):
    return sample.edges[etype].data[ew.EID].tolist() if etype else sample.edata[ew.EID].tolist()


def chosen_for(sample, node, edge_dir="in", etype=None):
    """The parent's ids of the edges that the sample has for that node, in its order."""
    ids = edge_ids(sample, etype)
    return [ids[edge] for edge in edges_at(sample, node, edge_dir, etype)]


def assert_is_part_of(sample, g):
    """Its edges, their ends and all fields are those that its ids name in ``g``."""
    assert sample.idtype == g.idtype and sample.canonical_etypes == g.canonical_etypes
    for relation in g.canonical_etypes:
        ids = sample.edges[relation].data[ew.EID]
        assert ids.dtype == g.idtype
        sides = sample.srcnodes[relation[0]], sample.dstnodes[relation[2]]
        for ends, original, side, ntype in zip(
            sample.edges(etype=relation), g.edges(etype=relation), sides, relation[::2], strict=True
        ):
            nodes = side.data[ew.NID] if sample.is_block else g.nodes(ntype)
            assert sample.is_block or sample.num_nodes(ntype) == g.num_nodes(ntype)
            assert nodes.dtype == g.idtype and torch.equal(nodes[ends], original[ids])
            for name, value in g.nodes[ntype].data.items():
                assert torch.equal(side.data[name], value[nodes])
        for name in set(g.edges[relation].data) - {ew.EID}:
            assert torch.equal(sample.edges[relation].data[name], g.edges[relation].data[name][ids])


def assert_obeys_fanout(chosen, candidates, fanout, replace):
    """The contract's table."""
    assert set(chosen) <= set(candidates)
    if fanout == -1:
        assert sorted(chosen) == candidates
    elif replace:
        assert len(chosen) == (fanout if candidates else 0)
    else:
        assert len(chosen) == len(set(chosen)) == min(fanout, len(candidates))
