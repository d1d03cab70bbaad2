"""Seeded random graphs of several types, and their contents as plain lists."""

import random

import torch

import edgewise as ew

FOLLOWS = ("user", "follows", "user")


def small():
    """Two of its relations are called "follows"."""
    g = ew.heterograph(
        {
            ("user", "plays", "game"): ([0, 1, 2], [0, 0, 1]),
            FOLLOWS: ([0, 1], [1, 2]),
            ("user", "follows", "studio"): ([2], [0]),
            ("studio", "makes", "game"): ([0], [1]),
        }
    )
    g.ndata["x"] = {t: torch.arange(1.0, g.num_nodes(t) + 1)[:, None] for t in g.ntypes}
    return g


def random_graph(seed, is_block=False):
    """Types may lack nodes and relations edges. Each has a float64 field, "x" or "w"."""
    rng, generator = random.Random(seed), torch.Generator().manual_seed(seed)
    src, dst = ({t: rng.choice([0, 1, 4, 6, 6]) for t in "abc"} for _ in range(2))
    dst = dst if is_block else src
    edges = {}
    for _ in range(rng.randint(2, 6)):
        u, v = rng.choice("abc"), rng.choice("ab")
        count = rng.choice([0, 3, 8]) if src[u] and dst[v] else 0
        pairs = [(rng.randrange(src[u]), rng.randrange(dst[v])) for _ in range(count)]
        edges[u, f"r{len(edges) // 2}", v] = pairs
    idtype = rng.choice([torch.int32, torch.int64])
    g = ew.create_block(edges, src, dst, idtype) if is_block else ew.heterograph(edges, src, idtype)

    def rows(count):
        return torch.randn(count, 2, dtype=torch.float64, generator=generator)

    for name in node_names(g):
        g.nodes[name].data["x"] = rows(g.num_nodes(name))
    for relation in edges:
        g.edges[relation].data["w"] = rows(g.num_edges(relation))
    return g


def node_names(g):
    if not g.is_block:
        return g.ntypes
    return [f"SRC/{name}" for name in g.srctypes] + [f"DST/{name}" for name in g.dsttypes]


def pairs_in(g, relation):
    return list(zip(*[end.tolist() for end in g.edges(etype=relation)], strict=True))


def contents(g):
    def fields(space):
        return {name: (value.dtype, value.tolist()) for name, value in space.data.items()}

    nodes = [(t, g.batch_num_nodes(t).tolist(), fields(g.nodes[t])) for t in node_names(g)]
    edges = [
        (r, pairs_in(g, r), g.batch_num_edges(r).tolist(), fields(g.edges[r]))
        for r in g.canonical_etypes
    ]
    return g.idtype, nodes, edges


def edges_by_rows(g):
    """Each edge as its relation, its ends' rows and its own, which no renumbering changes."""
    found = []
    for relation in g.canonical_etypes:
        src, dst = g.srcnodes[relation[0]].data["x"], g.dstnodes[relation[2]].data["x"]
        rows = zip(pairs_in(g, relation), g.edges[relation].data["w"].tolist(), strict=True)
        found += [(relation, src[u].tolist(), dst[v].tolist(), w) for (u, v), w in rows]
    return sorted(found)
