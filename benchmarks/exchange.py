"""The files through which the harness hands graphs, inputs and right answers to its workers."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.check import Expected
from benchmarks.graphs import Graph
from benchmarks.workloads import Array


class Exchange:
    """Holds every graph, and the data of the current case."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def put_graph(self, graph: Graph) -> None:
        np.savez(self.folder / f"{graph.name}.npz", **vars(graph))

    def graph(self, name: str) -> Graph:
        with np.load(self.folder / f"{name}.npz") as data:
            nodes, generated = int(data["num_nodes"]), bool(data["generated"])
            return Graph(name, data["src"], data["dst"], nodes, generated)

    def put_case(
        self, inputs: Sequence[Array], cotangents: Sequence[Array], expected: Expected
    ) -> None:
        # Unlinking, unlike overwriting, does not make the kernel write the old data to disk.
        for path in self.folder.glob("*.npy"):
            path.unlink()
        self._save("input", inputs)
        self._save("expected", [expected.rows, *expected.values])
        self._save("cotangent", cotangents)
        self._save("gradient", expected.gradients)

    def inputs(self) -> list[Array]:
        return self._map("input")

    def cotangents(self) -> list[Array]:
        """Empty unless the case has a backward pass."""
        return self._map("cotangent")

    def expected(self) -> Expected:
        rows, *values = self._map("expected")
        return Expected(rows, values, self._map("gradient"))

    def _save(self, stem: str, arrays: Sequence[Any]) -> None:
        for number, array in enumerate(arrays):
            np.save(self.folder / f"{stem}{number}.npy", array)

    def _map(self, stem: str) -> list[Any]:
        paths = sorted(self.folder.glob(f"{stem}*.npy"))
        return [np.asarray(np.load(path, mmap_mode="r")) for path in paths]
