"""The limit of arithmetic: a workload's operations, at the rate of independent multiply-adds."""

import ctypes
import functools
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks import native
from benchmarks.contenders.base import Call, Contender
from benchmarks.graphs import Graph
from benchmarks.workloads import Array, Workload, dimensions

_EXP = 10  # its range reduction and polynomial
_SOFTMAX, _SOFTMAX_BACKWARD = _EXP + 4, 3


class _Operations(NamedTuple):
    """A multiply-add is one. Nothing is counted twice, although Edgewise recomputes."""

    element: int  # for each edge and element
    head: int = 0  # for each edge and head
    products: int = 0  # of the nodes' rows with a square matrix


# Forward, and backward.
_OPERATIONS = {
    "copy_u_sum": (_Operations(1), _Operations(1)),
    "u_mul_e_sum": (_Operations(1), _Operations(2)),
    "copy_u_mean": (_Operations(1), _Operations(1)),
    "copy_u_max": (_Operations(1), _Operations(2)),
    "u_dot_v": (_Operations(1), _Operations(2)),
    "u_add_v": (_Operations(1), _Operations(2)),
    "edge_softmax": (_Operations(_SOFTMAX), _Operations(_SOFTMAX_BACKWARD)),
    "gat": (_Operations(1, _SOFTMAX + 3), _Operations(2, _SOFTMAX_BACKWARD + 4)),
    "gatv2": (_Operations(5, _SOFTMAX), _Operations(7, _SOFTMAX_BACKWARD)),
    "dot_attention": (_Operations(2, _SOFTMAX + 1), _Operations(4, _SOFTMAX_BACKWARD + 1)),
    "gated_sum": (_Operations(_EXP + 4), _Operations(6)),
    "edge_conv": (_Operations(1, products=2), _Operations(2, products=4)),
    "moments": (_Operations(4), _Operations(6)),
}


class Peak(Contender):
    def __init__(self) -> None:
        super().__init__()
        self._threads = 1
        source, folder = Path(__file__).with_suffix(".c"), Path(tempfile.mkdtemp())
        library = native.build_library(source, folder, "-fopenmp", "-ffp-contract=fast")
        self._multiply_add = ctypes.CDLL(str(library)).multiplyAdd
        self._multiply_add.argtypes = ctypes.c_int64, ctypes.c_int, ctypes.c_float

    def version(self) -> str:
        return native.compiler_version()

    def set_threads(self, threads: int) -> None:
        self._threads = threads

    def convert(self, graph: Graph) -> Graph:
        return graph

    def bind(self, workload: Workload, width: int, graph: Graph, inputs: Sequence[Array]) -> Call:
        return self._doing(_OPERATIONS[workload.name][:1], width, graph)

    def bind_training(
        self,
        workload: Workload,
        width: int,
        graph: Graph,
        inputs: Sequence[Array],
        cotangents: Sequence[Array],
    ) -> Call:
        return self._doing(_OPERATIONS[workload.name], width, graph)

    def _doing(self, passes: Sequence[_Operations], width: int, graph: Graph) -> Call:
        count = sum(
            graph.num_edges * (each.element * width + each.head * dimensions(width)["heads"])
            + graph.num_nodes * each.products * width * width
            for each in passes
        )
        return functools.partial(self._multiply_add, count, self._threads, 0.5)
