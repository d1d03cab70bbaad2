"""MKL's inspector-executor sparse BLAS, called directly."""

import ctypes
import sys
import weakref
from collections.abc import Sequence
from ctypes import byref, c_float, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

from benchmarks.contenders.base import Call, Contender, aligned_empty
from benchmarks.graphs import Graph
from benchmarks.workloads import Array, Workload

# From mkl_spblas.h.
_INDEX_BASE_ZERO = 0
_NON_TRANSPOSE = 10
_TYPE_GENERAL = 20
_FILL_MODE_FULL = 42
_DIAG_NON_UNIT = 50
_ROW_MAJOR = 101

_EXPECTED_CALLS = 100_000


class _Description(ctypes.Structure):
    _fields_ = [("type", ctypes.c_int), ("mode", ctypes.c_int), ("diag", ctypes.c_int)]


_GENERAL = _Description(_TYPE_GENERAL, _FILL_MODE_FULL, _DIAG_NON_UNIT)


def _address(array: Any) -> c_void_p:
    return c_void_p(array.ctypes.data)


class _OptimizedMatrix:
    def __init__(self, mkl: ctypes.CDLL, csr: Any, width: int) -> None:
        self._mkl = mkl
        offsets, columns = (ids.astype(np.int32, copy=False) for ids in (csr.indptr, csr.indices))
        self._borrowed = (offsets[:-1], offsets[1:], columns, csr.data)
        self._handle = c_void_p()
        arrays = map(_address, self._borrowed)
        self._call("s_create_csr", byref(self._handle), _INDEX_BASE_ZERO, *csr.shape, *arrays)
        weakref.finalize(self, mkl.mkl_sparse_destroy, self._handle)
        self._call(
            "set_mm_hint",
            self._handle,
            _NON_TRANSPOSE,
            _GENERAL,
            _ROW_MAJOR,
            width,
            _EXPECTED_CALLS,
        )
        self._call("optimize", self._handle)

    def multiply(self, x: Array) -> Array:
        result, width = aligned_empty(x.shape), x.shape[1]
        matrix = (_NON_TRANSPOSE, c_float(1), self._handle, _GENERAL)
        dense = (_ROW_MAJOR, _address(x), width, width)
        self._call("s_mm", *matrix, *dense, c_float(0), _address(result), width)
        return result

    def _call(self, name: str, *arguments: object) -> None:
        if status := getattr(self._mkl, f"mkl_sparse_{name}")(*arguments):
            raise RuntimeError(f"mkl_sparse_{name} returned status {status}")


class Mkl(Contender):
    def __init__(self) -> None:
        super().__init__()
        libraries = sorted(Path(sys.prefix, "lib").glob("libmkl_rt.so*"))
        if not libraries:
            raise ImportError("the mkl package is not installed")
        self._mkl = ctypes.CDLL(str(libraries[-1]))

    def version(self) -> str:
        text = ctypes.create_string_buffer(256)
        self._mkl.MKL_Get_Version_String(text, len(text))
        return text.value.decode().split(" for ")[0]

    def set_threads(self, threads: int) -> None:
        self._mkl.MKL_Set_Dynamic(0)
        self._mkl.MKL_Set_Num_Threads(threads)

    def convert(self, graph: Graph) -> Any:
        ones = np.ones(graph.num_edges, np.float32)
        csr = scipy.sparse.csr_array((ones, (graph.dst, graph.src)), (graph.num_nodes,) * 2)
        csr.indptr, csr.indices = csr.indptr.astype(np.int32), csr.indices.astype(np.int32)
        return csr

    def bind(self, workload: Workload, width: int, graph: Any, inputs: Sequence[Array]) -> Call:
        with self.setup("optimize"):
            matrix = _OptimizedMatrix(self._mkl, _weighted(workload, graph, inputs), width)
        return lambda: matrix.multiply(inputs[0])

    def bind_training(
        self,
        workload: Workload,
        width: int,
        graph: Any,
        inputs: Sequence[Array],
        cotangents: Sequence[Array],
    ) -> Call:
        forward = self.bind(workload, width, graph, inputs)
        transpose = _OptimizedMatrix(self._mkl, _weighted(workload, graph, inputs).T.tocsr(), width)
        return lambda: (forward(), transpose.multiply(cotangents[0]))


def _weighted(workload: Workload, graph: Any, inputs: Sequence[Array]) -> Any:
    values = inputs[1] if workload.name == "u_mul_e_sum" else graph.data
    if workload.name == "copy_u_mean":
        degrees = np.diff(graph.indptr)
        values = values / np.repeat(degrees, degrees).astype(np.float32)
    return scipy.sparse.csr_array((values, graph.indices, graph.indptr), graph.shape)
