"""The measured graphs, or generated stand-ins of the same sizes."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Ids = NDArray[np.int32]

REPOSITORY = Path(__file__).resolve().parent.parent


@dataclass(frozen=True)
class GraphSize:
    num_nodes: int
    num_edges: int
    max_degree: int


# Always generated, and so small that a call on it is nearly all overhead.
TINY = "100-node"
# Always generated, for the GPU emulator: Slashdot's mean degree, and hubs whose rows are cut.
SMALL = "1000-node"
# Always generated: Slashdot's sizes, and ten times its nodes and edges.
GROWING = ("power-law", "power-law-x10")

SIZES = {
    TINY: GraphSize(100, 500, 20),
    SMALL: GraphSize(1_000, 10_000, 400),
    "cora": GraphSize(2_708, 10_556, 168),
    "pubmed": GraphSize(19_717, 88_648, 171),
    "blogcatalog": GraphSize(10_312, 667_966, 3_992),
    "slashdot": GraphSize(82_168, 870_161, 2_552),
    "costar": GraphSize(392_340, 30_076_166, 3_956),
    GROWING[0]: GraphSize(82_168, 870_161, 2_552),
    GROWING[1]: GraphSize(821_680, 8_701_610, 8_000),
}


@dataclass(frozen=True)
class Graph:
    """Distinct edges sorted by (dst, src), so edge data has the same order in COO and in CSR."""

    name: str
    src: Ids
    dst: Ids
    num_nodes: int
    generated: bool

    @property
    def num_edges(self) -> int:
        return len(self.src)

    def offsets(self) -> Ids:
        """Where each destination's edges begin, followed by the number of edges."""
        return np.searchsorted(self.dst, np.arange(self.num_nodes + 1, dtype=np.int32)).astype(
            np.int32
        )


def label(name: str, generated: bool) -> str:
    return f"{name} (generated)" if generated and name not in (TINY, SMALL, *GROWING) else name


def data_file(name: str) -> Path:
    folder = Path(os.environ.get("EDGEWISE_DATA") or REPOSITORY.parent / "shared" / "data")
    return folder / ("actor_movie.npz" if name == "costar" else f"{name}.npz")


def load(name: str) -> Graph:
    path = data_file(name)
    if not path.exists():
        return generate(name, SIZES[name])
    with np.load(path) as data:
        src, dst, num_nodes = data["src"], data["dst"], int(data["num_nodes"])
        if name == "costar":
            num_actors = int(data["num_actors"])
            src, dst = _costar_edges(src, dst, num_actors, num_nodes)
            num_nodes = num_actors
    return _from_keys(name, _distinct(_keys(src, dst, num_nodes)), num_nodes, generated=False)


def generate(name: str, size: GraphSize, seed: int = 0) -> Graph:
    """A Chung-Lu graph with exactly these counts, and about this largest degree."""
    random = np.random.default_rng(seed)
    shares = random.permutation(_power_law_shares(size))
    keys = np.empty(0, np.int64)
    while (missing := size.num_edges - len(keys)) > 0:
        nodes = np.arange(size.num_nodes, dtype=np.int32)
        dst = np.repeat(nodes, random.multinomial(missing, shares))
        src = random.permutation(np.repeat(nodes, random.multinomial(missing, shares)))
        keys = _distinct(np.concatenate([keys, _keys(src, dst, size.num_nodes)[src != dst]]))
    return _from_keys(name, keys, size.num_nodes, generated=True)


def _power_law_shares(size: GraphSize) -> NDArray[np.float64]:
    """Each node's share of the edges, for a degree distribution with exponent 2.25."""
    ranks = np.arange(size.num_nodes, dtype=np.float64)
    # Shifting the ranks flattens the head, so bisect for the shift that gives the largest degree.
    low, high = 1e-3, float(size.num_nodes)
    for _ in range(30):
        shift = (low * high) ** 0.5
        shares: NDArray[np.float64] = (ranks + shift) ** -0.8
        shares /= shares.sum()
        low, high = (shift, high) if shares[0] * size.num_edges > size.max_degree else (low, shift)
    return shares


def _costar_edges(actors: Ids, films: Ids, num_actors: int, num_nodes: int) -> tuple[Ids, Ids]:
    import scipy.sparse  # only here, since the GPU kit runs without SciPy

    casts = scipy.sparse.csr_array(
        (np.ones(len(actors), np.bool_), (actors, films)), shape=(num_actors, num_nodes)
    )
    pairs = (casts @ casts.T).tocoo()
    off_diagonal = pairs.row != pairs.col
    return pairs.col[off_diagonal], pairs.row[off_diagonal]


def _keys(src: Ids, dst: Ids, num_nodes: int) -> NDArray[np.int64]:
    return dst.astype(np.int64) * num_nodes + src


def _distinct(keys: NDArray[np.int64]) -> NDArray[np.int64]:
    # np.unique hashes, which is many times slower than this on tens of millions of keys.
    keys = np.sort(keys, kind="stable")
    is_first: NDArray[np.bool_] = np.diff(keys, prepend=-1) != 0
    return keys[is_first]


def _from_keys(name: str, keys: NDArray[np.int64], num_nodes: int, generated: bool) -> Graph:
    dst, src = np.divmod(keys, num_nodes)
    return Graph(name, src.astype(np.int32), dst.astype(np.int32), num_nodes, generated)
