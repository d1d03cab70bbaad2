"""The limit of moving data: limit.c, compiled for each workload's row widths."""

import ctypes
import functools
import math
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks import native
from benchmarks.contenders.base import Call, Contender, aligned_empty
from benchmarks.graphs import Graph, Ids
from benchmarks.workloads import Array, Workload

_SOURCE = Path(__file__).with_suffix(".c")
_MACROS = ("SRC_WIDTHS", "DST_WIDTHS", "EDGE_WIDTHS", "NODE_RESULTS", "EDGE_RESULTS")

Shapes = Sequence[tuple[int, ...]]


class _Compressed(NamedTuple):
    offsets: Ids
    sources: Ids


class _Directions(NamedTuple):
    forward: _Compressed
    reverse: _Compressed


def _pointers(arrays: Sequence[Array]) -> Any:
    return (ctypes.c_void_p * len(arrays))(*(array.ctypes.data for array in arrays))


@functools.cache
def _library(defines: tuple[str, ...]) -> ctypes.CDLL:
    folder = Path(tempfile.mkdtemp())
    return ctypes.CDLL(str(native.build_library(_SOURCE, folder, "-fopenmp", *defines)))


class Limit(Contender):
    def __init__(self) -> None:
        super().__init__()
        self._threads = 1

    def version(self) -> str:
        return native.compiler_version()

    def set_threads(self, threads: int) -> None:
        self._threads = threads

    def convert(self, graph: Graph) -> _Directions:
        order = np.argsort(graph.src, kind="stable")
        reverse = Graph("", graph.dst[order], graph.src[order], graph.num_nodes, graph.generated)
        return _Directions(*(_Compressed(each.offsets(), each.src) for each in (graph, reverse)))

    def bind(
        self, workload: Workload, width: int, graph: _Directions, inputs: Sequence[Array]
    ) -> Call:
        offsets, sources = graph.forward
        shape = workload.result_shape(width, len(offsets) - 1, len(sources))
        results = [shape] * workload.num_results
        pairs = list(zip(workload.operands, inputs, strict=True))
        read = [[x for operand, x in pairs if end in operand.read_at] for end in "uve"]
        written = ([], results) if workload.results_on_edges else (results, [])
        return self._sweep(graph.forward, read, written)

    def bind_training(
        self,
        workload: Workload,
        width: int,
        graph: _Directions,
        inputs: Sequence[Array],
        cotangents: Sequence[Array],
    ) -> Call:
        """Backward only brings each cotangent to the edges, and writes the gradients."""
        forward = self.bind(workload, width, graph, inputs)
        pairs = list(zip(workload.operands, inputs, strict=True))
        read = [[], [], cotangents] if workload.results_on_edges else [cotangents, [], []]
        on_nodes = [x.shape for operand, x in pairs if operand.read_at not in ("", "e")]
        on_edges = [x.shape for operand, x in pairs if operand.read_at == "e"]
        backward = self._sweep(graph.reverse, read, (on_nodes, on_edges))
        return lambda: (forward(), backward())

    def _sweep(
        self, graph: _Compressed, read: Sequence[Sequence[Array]], written: Sequence[Shapes]
    ) -> Call:
        """`read` and `written` are in the order of the macros."""
        shapes = [*([x.shape for x in arrays] for arrays in read), *written]
        widths = ("".join(f"{math.prod(shape[1:])}," for shape in each) for each in shapes)
        touch_rows = _library(tuple(map("-D{}={}".format, _MACROS, widths))).touchRows
        arguments = [*(ctypes.c_void_p(ids.ctypes.data) for ids in graph), *map(_pointers, read)]

        def call() -> list[list[Array]]:
            results = [list(map(aligned_empty, each)) for each in written]
            touch_rows(*arguments, *map(_pointers, results), len(graph.offsets) - 1, self._threads)
            return results

        return call
