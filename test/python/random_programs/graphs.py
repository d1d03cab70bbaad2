"""Random edge lists of every awkward kind."""

from dataclasses import dataclass, field

import numpy as np

KINDS = {
    "no nodes": 1,
    "no edges": 1,
    "one node": 0.5,
    "sorted": 2,
    "unsorted": 5,
    "isolated nodes": 3,
    "self loops": 2,
    "repeated edges": 2,
    "many nodes": 2.5,
    "hubs": 4,
}
# Rows are cut into parts of at most 4096 edges. These degrees fall on, around and far past cuts.
HUB_DEGREES = [(300, 1025), (4096, 4097), (10_000, 7), (12_289, 1), (10_001, 4200)]


@dataclass(eq=False)
class Rows:
    """A set of nodes or edges, with the function's arguments that have a row for each."""

    count: int
    inputs: list = field(default_factory=list)


@dataclass(frozen=True)
class Graph:
    name: str
    id_type: str
    src: np.ndarray
    dst: np.ndarray
    # The rows of each kind of operand: "src", "dst" and "edge".
    rows: dict

    def __str__(self):
        return self.name

    @property
    def type(self):
        return f"!graph.graph<{self.id_type}>"

    @property
    def bipartite(self):
        return self.rows["src"] is not self.rows["dst"]

    def degrees(self, edges=slice(None)):
        return np.bincount(self.dst[edges], minlength=self.rows["dst"].count)


def random_edges(random, kind, num_src, num_dst):
    generator = np.random.default_rng(random.getrandbits(32))
    if kind in ("no nodes", "no edges"):
        return np.zeros((2, 0), np.int64)
    count = num_dst * random.choice([1, 3, 6]) + random.randint(0, 9)
    src, dst = generator.integers(num_src, size=count), generator.integers(num_dst, size=count)
    if kind == "isolated nodes":
        # Leaves out the first node, the last and some runs between.
        dst = generator.choice(generator.integers(1, num_dst - 1, size=num_dst // 3), size=count)
    elif kind == "self loops":
        src[::2] = dst[::2] % num_src
    elif kind == "repeated edges":
        repeats = generator.integers(count // 3, size=count)
        src, dst = src[repeats], dst[repeats]
    elif kind == "hubs":
        hubs = generator.choice(num_dst, size=2, replace=False)
        dst = np.concatenate([dst[~np.isin(dst, hubs)], hubs.repeat(random.choice(HUB_DEGREES))])
        src = generator.integers(num_src, size=len(dst))
    order = np.argsort(dst, kind="stable") if kind == "sorted" else generator.permutation(len(dst))
    return src[order], dst[order]


def random_graph(random, name, kind, bipartite):
    fewest, most = {"no nodes": (0, 0), "one node": (1, 1), "many nodes": (700, 1500)}.get(
        kind, (6, 70)
    )
    destinations = Rows(random.randint(fewest, most))
    sources = Rows(random.randint(fewest, max(most, 3))) if bipartite else destinations
    src, dst = random_edges(random, kind, sources.count, destinations.count)
    rows = {"src": sources, "dst": destinations, "edge": Rows(len(src))}
    return Graph(name, random.choice(["i32", "i64"]), src, dst, rows)
