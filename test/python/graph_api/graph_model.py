"""A graph as Python lists, which the tests keep in step with the real one."""

import dataclasses
import random

import torch

import edgewise as ew


@dataclasses.dataclass
class Model:
    """``nodes`` has each node's "x", and ``edges`` each edge's (source, destination, "w")."""

    nodes: list
    edges: list
    idtype: torch.dtype = torch.int64

    @classmethod
    def draw(cls, rng: random.Random, idtype=None):
        count = rng.choice([0, 1, 2, 5, 9])
        edges = [
            (rng.randrange(count), rng.randrange(count), value(rng))
            for _ in range(rng.choice([0, 1, 6, 25]) if count else 0)
        ]
        idtype = idtype or rng.choice([torch.int32, torch.int64])
        return cls([value(rng) for _ in range(count)], edges, idtype)

    @classmethod
    def of(cls, g):
        src, dst = g.edges()
        assert src.dtype == dst.dtype == g.idtype
        assert (len(g.ndata["x"]), len(src)) == (g.num_nodes(), g.num_edges())
        edges = zip(src.tolist(), dst.tolist(), g.edata["w"].tolist(), strict=True)
        return cls(g.ndata["x"].tolist(), list(edges), g.idtype)

    @property
    def pairs(self):
        return [(u, v) for u, v, _ in self.edges]

    def build(self):
        g = ew.graph(self.pairs, num_nodes=len(self.nodes), idtype=self.idtype)
        g.ndata["x"] = torch.tensor(self.nodes)
        g.edata["w"] = torch.tensor([w for _, _, w in self.edges])
        return g

    def restricted(self, nodes, edge_ids):
        edges = [self.edges[i] for i in edge_ids]
        return Model(
            [self.nodes[node] for node in nodes],
            [(nodes.index(u), nodes.index(v), w) for u, v, w in edges],
            self.idtype,
        )


def value(rng):
    return float(rng.randrange(1, 1000))


def some(rng, count):
    """Ids below ``count``, perhaps repeated."""
    return rng.choices(range(count), k=rng.randrange(5)) if count else []


def pairs_of(g):
    return list(zip(*(ids.tolist() for ids in g.edges()), strict=True))
