"""Runs products with PyTorch's sparse matrices, which Dynamo cannot trace, as compiled programs."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from edgewise import function as fn
from edgewise import passing
from edgewise.kept_structures import StructureSource

_PRODUCTS = {
    torch.mm,
    torch.spmm,
    torch.matmul,
    torch._C._sparse._sparse_mm,  # type: ignore[attr-defined]
    Tensor.mm,
    Tensor.matmul,
    Tensor.__matmul__,
}
_FLOATS = (torch.float32, torch.float64)


def _csr_edges(offsets: Tensor, columns: Tensor, *counts: int) -> Any:
    return columns, torch.repeat_interleave(offsets.diff()), *counts


_from_csr = StructureSource(_csr_edges, "csr")
_from_coo = StructureSource(lambda ids, *counts: (ids[1], ids[0], *counts), "coo")


def _product(matrix: Any, dense: Any, reduce: str = "sum") -> Tensor | None:
    """None leaves it to PyTorch, which also gives the errors."""
    if type(matrix) is not Tensor or not isinstance(dense, Tensor) or dense.layout != torch.strided:
        return None
    is_csr = matrix.layout == torch.sparse_csr
    if not (is_csr or matrix.is_sparse) or matrix.dense_dim() or matrix.requires_grad:
        return None
    if (
        (matrix.dim(), dense.dim()) != (2, 2)
        or (matrix.shape[1], matrix.dtype, matrix.device) != (len(dense), dense.dtype, dense.device)
        or dense.dtype not in _FLOATS
        or reduce not in (("sum", "mean", "max", "min", "amax", "amin") if is_csr else ("sum",))
        or torch.is_autocast_enabled(dense.device.type)
    ):
        return None
    counts = matrix.shape[1], matrix.shape[0]
    if is_csr:
        structure = _from_csr(matrix.crow_indices(), matrix.col_indices(), *counts)
    else:
        structure = _from_coo(matrix._indices(), *counts)
    if structure is None:
        return None
    weights = {"weight": matrix.values() if is_csr else matrix._values()}
    message = fn.u_mul_e("dense", "weight", "m")
    reducer = fn.ReduceFunction(reduce.removeprefix("a"), "m", "product")
    fields = passing.send_and_reduce(structure, {"dense": dense}, {}, weights, message, reducer)
    return fields["product"]


class _SparseProducts(TorchFunctionMode):
    def __torch_function__(
        self, function: Any, types: Any, arguments: Any = (), keywords: Any = None
    ) -> Any:
        is_product = function in _PRODUCTS and not keywords and len(arguments) in (2, 3)
        result = _product(*arguments) if is_product else None
        return function(*arguments, **keywords or {}) if result is None else result


def _is_adjacency(value: Any) -> bool:
    """A sparse tensor, or PyG's ``Data`` with one."""
    matrix = value if isinstance(value, Tensor) else getattr(value, "adj_t", None)
    return isinstance(matrix, Tensor) and matrix.layout in (torch.sparse_csr, torch.sparse_coo)


def _is_edge_index(value: Any) -> bool:
    return isinstance(value, Tensor) and value.dtype == torch.int64 and value.shape[:-1] == (2,)


def with_sparse_products(model: Callable[..., Any], compiled: Callable[..., Any]) -> Any:
    """Calls ``compiled``, unless the graph is a sparse matrix among the arguments or buffers."""
    holds_one = isinstance(model, nn.Module) and any(map(_is_adjacency, model.buffers()))

    def call(*arguments: Any, **keywords: Any) -> Any:
        given = [*arguments, *keywords.values()]
        has_matrix = holds_one or any(map(_is_adjacency, given))
        if not has_matrix or any(map(_is_edge_index, given)) or torch.compiler.is_compiling():
            return compiled(*arguments, **keywords)
        with _SparseProducts():
            return model(*arguments, **keywords)

    return call
