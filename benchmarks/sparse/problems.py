"""The matrices that are converted, and the right results, from NumPy alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchmarks.check import WrongResult
from benchmarks.graphs import Graph

Arrays = tuple[NDArray[Any], ...]
"""Rows, columns and values in COO; offsets, columns and values in CSR; or one dense matrix."""

DENSE, COO, CSR = "dense", "coo", "csr"
EDGES, REPEATS, SPARSE_BLOCK, DENSE_BLOCK = "edges", "repeats", "sparse block", "dense block"

_BLOCK_SIDE = 8192
# One entry in so many repeats another.
_REPEAT_EVERY = 4


class Conversion(NamedTuple):
    matrix: str
    source: str
    target: str
    transposes: bool = False


CONVERSIONS = {
    "coo_to_csr": Conversion(EDGES, COO, CSR),
    "transpose_csr": Conversion(EDGES, CSR, CSR, transposes=True),
    "transpose_coo": Conversion(EDGES, COO, COO, transposes=True),
    "coalesce": Conversion(EDGES, COO, COO),
    "coalesce_repeats": Conversion(REPEATS, COO, COO),
    "sparse_block_to_csr": Conversion(SPARSE_BLOCK, DENSE, CSR),
    "sparse_block_to_dense": Conversion(SPARSE_BLOCK, CSR, DENSE),
    "dense_block_to_csr": Conversion(DENSE_BLOCK, DENSE, CSR),
    "dense_block_to_dense": Conversion(DENSE_BLOCK, CSR, DENSE),
}


@dataclass(frozen=True)
class Matrix:
    """The entries of a square matrix, in any order."""

    side: int
    rows: NDArray[Any]
    columns: NDArray[Any]
    values: NDArray[np.float32]

    def __getitem__(self, entries: Any) -> "Matrix":
        return Matrix(self.side, self.rows[entries], self.columns[entries], self.values[entries])

    def __len__(self) -> int:
        return len(self.values)

    def coalesced(self) -> "Matrix":
        keys = self.rows.astype(np.int64) * self.side + self.columns
        order = np.argsort(keys)
        firsts = np.flatnonzero(np.diff(keys[order], prepend=-1))
        return replace(self[order[firsts]], values=np.add.reduceat(self.values[order], firsts))

    def arrays(self, layout: str) -> Arrays:
        """COO keeps the entries as they are."""
        if layout == COO:
            return self.rows, self.columns, self.values
        ordered = self.coalesced()
        if layout == CSR:
            offsets = np.searchsorted(ordered.rows, np.arange(self.side + 1, dtype=np.int32))
            return offsets, ordered.columns, ordered.values
        dense = np.zeros((self.side, self.side), np.float32)
        dense[ordered.rows, ordered.columns] = ordered.values
        return (dense,)


def matrix_of(graph: Graph, kind: str) -> Matrix:
    """The graph's shuffled edges, or what is made of them. Sums of the values are exact."""
    random = np.random.default_rng(0)
    values = random.integers(1, 1024, graph.num_edges).astype(np.float32)
    whole = Matrix(graph.num_nodes, graph.src, graph.dst, values)
    if kind == EDGES:
        return whole[random.permutation(len(whole))]
    if kind == REPEATS:
        entries, count = random.permutation(len(whole)), len(whole) // _REPEAT_EVERY
        entries[:count] = random.choice(entries[count:], count)
        return replace(whole[random.permutation(entries)], values=values)
    side = min(_BLOCK_SIDE, graph.num_nodes // 2)
    by_degree = np.argsort(-np.diff(graph.offsets()), kind="stable")
    nodes = (by_degree if kind == DENSE_BLOCK else random.permutation(graph.num_nodes))[:side]
    places = np.full(graph.num_nodes, -1, np.int32)
    places[nodes] = random.permutation(side)
    block = Matrix(side, places[whole.rows], places[whole.columns], values)
    return block[(block.rows >= 0) & (block.columns >= 0)]


def expected(matrix: Matrix, conversion: Conversion) -> Arrays:
    if conversion.transposes:
        matrix = replace(matrix, rows=matrix.columns, columns=matrix.rows)
    return (matrix.coalesced() if conversion.target == COO else matrix).arrays(conversion.target)


def check(results: Sequence[NDArray[Any]], wanted: Arrays) -> None:
    """Raises WrongResult unless every element is equal."""
    for number, (result, want) in enumerate(zip(results, wanted, strict=True)):
        if result.shape != want.shape:
            raise WrongResult(f"array {number} has shape {result.shape}, not {want.shape}")
        if len(wrong := np.flatnonzero(result != want)):
            raise WrongResult(f"array {number} differs first at element {wrong[0]}")
    if results[-1].dtype != wanted[-1].dtype:
        raise WrongResult(f"the values are {results[-1].dtype}, not {wanted[-1].dtype}")
