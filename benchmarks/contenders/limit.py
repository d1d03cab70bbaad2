"""The limit: limit.c, compiled for each workload's row widths."""

import ctypes
import math
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarks import native
from benchmarks.contenders.base import Call, Contender, aligned_empty
from benchmarks.graphs import Graph, Ids
from benchmarks.workloads import Array, Workload

_SOURCE = Path(__file__).with_suffix(".c")


def _pointers(arrays: Sequence[Array]) -> Any:
    return (ctypes.c_void_p * len(arrays))(*(array.ctypes.data for array in arrays))


class Limit(Contender):
    def __init__(self) -> None:
        super().__init__()
        self._threads = 1
        self._libraries: dict[tuple[str, ...], ctypes.CDLL] = {}

    def version(self) -> str:
        return native.compiler_version()

    def set_threads(self, threads: int) -> None:
        self._threads = threads

    def convert(self, graph: Graph) -> tuple[Ids, Ids]:
        return graph.offsets(), graph.src

    def bind(
        self, workload: Workload, width: int, graph: tuple[Ids, Ids], inputs: Sequence[Array]
    ) -> Call:
        num_nodes = len(graph[0]) - 1
        shape = workload.result_shape(width, num_nodes, len(graph[1]))
        macros: dict[str, object] = {
            "RESULT_WIDTH": math.prod(shape[1:]),
            "RESULT_COUNT": workload.num_results,
            "RESULTS_ON_EDGES": int(workload.results_on_edges),
        }
        arguments = [ctypes.c_void_p(ids.ctypes.data) for ids in graph]
        for end, macro in zip("uve", ("SRC_WIDTHS", "DST_WIDTHS", "EDGE_WIDTHS"), strict=True):
            read = [x for op, x in zip(workload.operands, inputs, strict=True) if end in op.read_at]
            macros[macro] = "".join(f"{math.prod(x.shape[1:])}," for x in read)
            arguments.append(_pointers(read))
        touch_rows = self._library(macros).touchRows

        def call() -> list[Array]:
            results = [aligned_empty(shape) for _ in range(workload.num_results)]
            touch_rows(*arguments, _pointers(results), num_nodes, self._threads)
            return results

        return call

    def _library(self, macros: dict[str, object]) -> ctypes.CDLL:
        defines = tuple(f"-D{name}={value}" for name, value in macros.items())
        if defines not in self._libraries:
            folder = Path(tempfile.mkdtemp())
            self._libraries[defines] = ctypes.CDLL(
                str(native.build_library(_SOURCE, folder, "-fopenmp", *defines))
            )
        return self._libraries[defines]
