"""To and from SciPy and ``torch.sparse``, in the same memory where the layouts agree."""

import sys
from typing import Any

import torch
from torch import Tensor

from edgewise.sparse.conversion import convert, distinct, masked, rearranged
from edgewise.sparse.inputs import as_index, as_shape, as_values, of_one_dtype
from edgewise.sparse.pattern import DENSE, Entries, Pattern, checked


def is_scipy(value: object) -> bool:
    """Whether it is a sparse matrix or array of SciPy's. This imports nothing."""
    module = sys.modules.get("scipy.sparse")
    return bool(module and module.issparse(value))


def is_torch_sparse(value: object) -> bool:
    """Whether it is a tensor in any of PyTorch's sparse layouts."""
    return isinstance(value, Tensor) and str(value.layout).startswith("torch.sparse")


def from_foreign(value: Any) -> Entries:
    """Another library's sparse tensor, or anything dense."""
    if is_torch_sparse(value):
        return from_torch(value)
    return from_scipy(value) if is_scipy(value) else Entries(DENSE, as_values(value))


def from_scipy(matrix: Any) -> Entries:
    """CSR and CSC stay so, and every other format becomes COO."""
    shape = as_shape(matrix.shape)
    if matrix.format not in ("csr", "csc") or len(shape) != 2:
        matrix = matrix.tocoo(copy=False)
        vectors = of_one_dtype(*[as_index(vector, "the indices") for vector in matrix.coords])
        return checked("coo", shape, None, vectors, as_values(matrix.data))
    # SciPy's arrays may have room to spare.
    offsets, indices = of_one_dtype(
        as_index(matrix.indptr, "the offsets"),
        as_index(matrix.indices[: matrix.nnz], "the indices"),
    )
    x = checked(matrix.format, shape, offsets, indices, as_values(matrix.data[: matrix.nnz]))
    return x if x.pattern.is_coalesced() else _unshared(x)


def to_scipy(x: Entries) -> Any:
    """A ``csr_array``, ``csc_array`` or ``coo_array``."""
    import scipy.sparse

    values = x.values.detach().cpu()
    if values.dtype in (torch.float16, torch.bfloat16):
        values = values.float()
    x = Entries(x.pattern if x.values.is_cpu else x.pattern.map(Tensor.cpu), values)
    is_coalesced = x.check()  # SciPy trusts its indices.
    if x.pattern.offsets is not None and len(x.shape) == 2:
        (pattern, values) = x if is_coalesced else _unshared(x)
        assert pattern.offsets is not None
        kind = scipy.sparse.csr_array if pattern.layout == "csr" else scipy.sparse.csc_array
        arrays = values, *pattern.vectors(), pattern.offsets
        return kind(tuple(map(_as_numpy, arrays)), shape=x.shape)
    if x.pattern.layout != "coo" or values.dim() > 1:
        x = convert(x, "coo")
    vectors = tuple(map(_as_numpy, x.pattern.vectors()))
    return scipy.sparse.coo_array((_as_numpy(x.values), vectors), shape=x.shape)


def _as_numpy(array: Tensor) -> Any:
    return array.contiguous().numpy(force=True)


def _unshared(x: Entries) -> Entries:
    """SciPy sorts a compressed matrix in place whenever that suits it, even to read it."""
    return Entries(x.pattern.map(Tensor.clone), x.values.clone())


def from_torch(tensor: Tensor) -> Entries:
    """COO, CSR, CSC and CSR with one batch axis stay so, and the others become COO."""
    rank = tensor.dim()
    is_csr = tensor.layout == torch.sparse_csr and rank <= 3 and not tensor.dense_dim()
    is_csc = tensor.layout == torch.sparse_csc and rank == 2
    if not (is_csr or is_csc or tensor.layout == torch.sparse_coo):
        tensor = tensor.to_sparse(layout=torch.sparse_coo)
    x = _arrays_of(tensor.detach())
    if not (tensor.requires_grad and torch.is_grad_enabled()):
        return x
    if tensor.layout == torch.sparse_coo and distinct(x.pattern) is not x.pattern:
        # PyTorch has one gradient for each position, not for each duplicate.
        return from_torch(tensor.coalesce())
    return Entries(x.pattern, _ValuesOf.apply(tensor, x))


def _arrays_of(tensor: Tensor) -> Entries:
    shape = tuple(tensor.shape)
    if tensor.layout == torch.sparse_coo:
        return checked("coo", shape, None, tensor._indices(), tensor._values())
    if tensor.layout == torch.sparse_csc:
        return checked("csc", shape, tensor.ccol_indices(), tensor.row_indices(), tensor.values())
    arrays = tensor.crow_indices(), tensor.col_indices(), tensor.values()
    offsets, columns, values = (array.flatten() for array in arrays)
    return checked("csr", shape, offsets, columns, values)


def to_torch(x: Entries) -> Tensor:
    """A tensor that keeps PyTorch's invariants."""
    is_coalesced = x.check()  # PyTorch trusts its indices too.
    if x.pattern.offsets is not None and not is_coalesced:
        x, is_coalesced = rearranged(x), True
    if x.pattern.offsets is not None and not _has_even_batches(x.pattern):
        x = convert(x, "coo")
    return _AsTorch.apply(x.values, x.pattern, is_coalesced)  # type: ignore[no-any-return]


def _has_even_batches(pattern: Pattern) -> bool:
    if pattern.offsets is None or len(pattern.shape) == 2:
        return True
    rows = pattern.shape[1]
    counts = pattern.offsets[rows :: rows + 1]
    return bool((counts == counts[:1]).all())


class _AsTorch(torch.autograd.Function):
    """PyTorch's own constructors differentiate a compressed tensor by making it dense."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, pattern: Pattern, is_coalesced: bool) -> Tensor:
        ctx.pattern = pattern
        shape, values = Entries(pattern, values).shape, values.detach()
        options: dict[str, Any] = {"device": values.device, "check_invariants": False}
        if pattern.offsets is None:
            indices = pattern.matrix().long()
            return torch.sparse_coo_tensor(
                indices, values, shape, is_coalesced=is_coalesced, **options
            )
        arrays = [array.contiguous() for array in (pattern.offsets, *pattern.vectors(), values)]
        if len(shape) == 3:
            each = pattern.nnz // max(shape[0], 1)
            lengths = shape[1] + 1, each, each
            arrays = [a.view(shape[0], n) for a, n in zip(arrays, lengths, strict=True)]
        layout = torch.sparse_csr if pattern.layout == "csr" else torch.sparse_csc
        offsets, indices, values = arrays
        return torch.sparse_compressed_tensor(
            offsets, indices, values, shape, layout=layout, **options
        )

    @staticmethod
    def backward(ctx: Any, cotangent: Tensor) -> tuple[Tensor, None, None]:
        return masked(from_foreign(cotangent), ctx.pattern), None, None


class _ValuesOf(torch.autograd.Function):
    """PyTorch's ``values`` refuses unsorted COO, and loses the second derivative of CSR."""

    @staticmethod
    def forward(ctx: Any, tensor: Tensor, x: Entries) -> Tensor:
        ctx.pattern = x.pattern
        return x.values.detach()

    @staticmethod
    def backward(ctx: Any, cotangent: Tensor) -> tuple[Tensor, None]:
        return to_torch(Entries(ctx.pattern, cotangent)), None
