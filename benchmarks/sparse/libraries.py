"""Each library's fastest ordinary way to a sorted result without duplicates."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
import torch

from benchmarks.sparse.problems import COO, CSR, DENSE, Arrays, Conversion
from edgewise import sparse

EDGEWISE, SCIPY, PYTORCH = "Edgewise", "SciPy", "PyTorch"


class Library(Protocol):
    def maker(self, layout: str, arrays: Arrays, side: int) -> Callable[[], Any]:
        """What makes a new matrix of these arrays, on which no earlier call has left anything."""

    def convert(self, matrix: Any, conversion: Conversion) -> tuple[Any, ...]:
        """The arrays of the result."""


class SciPy:
    def __init__(self) -> None:
        import scipy.sparse  # only here, since the GPU kit runs without SciPy

        self._sparse = scipy.sparse

    def maker(self, layout: str, arrays: Arrays, side: int) -> Callable[[], Any]:
        if layout == DENSE:
            return lambda: arrays[0]
        major, columns, values = arrays
        if layout == COO:
            return lambda: self._sparse.coo_array((values, (major, columns)), (side, side))
        return lambda: self._sparse.csr_array((values, columns, major), (side, side))

    def convert(self, matrix: Any, conversion: Conversion) -> tuple[Any, ...]:
        if conversion.target == DENSE:
            return (matrix.toarray(),)
        if conversion.source == DENSE:
            csr = self._sparse.csr_array(matrix)
        else:
            csr = (matrix.T if conversion.transposes else matrix).tocsr()
        if conversion.target == CSR:
            return csr.indptr, csr.indices, csr.data
        # Through CSR, which is several times as fast as the lexsort of COO's sum_duplicates.
        coo = csr.tocoo(copy=False)
        return coo.row, coo.col, coo.data


class PyTorch:
    _coo: Any = staticmethod(torch.sparse_coo_tensor)
    _csr: Any = staticmethod(torch.sparse_csr_tensor)

    def __init__(self, device: str) -> None:
        self._device = device

    def maker(self, layout: str, arrays: Arrays, side: int) -> Callable[[], Any]:
        joined = (np.stack(arrays[:2]), arrays[2]) if layout == COO else arrays
        tensors = [torch.from_numpy(array).to(self._device) for array in joined]
        if layout == DENSE:
            return lambda: tensors[0]
        return lambda: (self._coo if layout == COO else self._csr)(*tensors, (side, side))

    def convert(self, matrix: Any, conversion: Conversion) -> tuple[Any, ...]:
        if conversion.transposes:
            matrix = matrix.transpose(0, 1)
        if conversion.target == DENSE:
            return (matrix.to_dense(),)
        if conversion.target == CSR:
            return self._as_csr(matrix)
        coo = matrix.coalesce()
        return *coo.indices(), coo.values()

    def _as_csr(self, matrix: Any) -> tuple[Any, ...]:
        csr = matrix.to_sparse_csr()
        return csr.crow_indices(), csr.col_indices(), csr.values()


class Edgewise(PyTorch):
    """It has PyTorch's names for nearly everything."""

    _coo = staticmethod(sparse.sparse_coo_tensor)
    _csr = staticmethod(sparse.sparse_csr_tensor)

    def _as_csr(self, matrix: Any) -> tuple[Any, ...]:
        csr = sparse.to_sparse_csr(matrix)
        return csr.crows(), csr.cols(), csr.values()


def library(name: str, device: str) -> Library:
    return SciPy() if name == SCIPY else (Edgewise if name == EDGEWISE else PyTorch)(device)
