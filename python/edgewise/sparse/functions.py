"""Functions of sparse tensors. They take SciPy's and PyTorch's too, and lists and NumPy arrays."""

from collections.abc import Iterable
from typing import Any, TypeGuard

from edgewise.sparse import conversion, inputs, normalization, products, rows
from edgewise.sparse.pattern import DENSE, Entries, Layout
from edgewise.sparse.tensor import SparseTensor, entries_of, wrap

_STORAGE_TYPES: dict[str, Layout] = {"default": "dense", "csr": "csr", "row_sparse": "row_sparse"}


def is_sparse(x: object) -> TypeGuard[SparseTensor]:
    """Whether it is a ``SparseTensor``."""
    return isinstance(x, SparseTensor)


def to_sparse_coo(x: Any, sparse_dim: int | None = None) -> SparseTensor:
    """COO with indices for the first ``sparse_dim`` axes, and no entry for a slice of zeros."""
    return _in_layout(x, "coo", sparse_dim)  # type: ignore[no-any-return]


def to_sparse_csr(x: Any) -> SparseTensor:
    """CSR. Raises ValueError unless the rank is 2 or 3."""
    return _in_layout(x, "csr")  # type: ignore[no-any-return]


def to_sparse_csc(x: Any) -> SparseTensor:
    """CSC. Raises ValueError unless the rank is 2."""
    return _in_layout(x, "csc")  # type: ignore[no-any-return]


def cast_storage(x: Any, stype: str) -> Any:
    """As a dense PyTorch tensor for "default", or in the layout "csr" or "row_sparse"."""
    if not isinstance(stype, str) or stype not in _STORAGE_TYPES:
        raise ValueError(f"stype must be one of {tuple(_STORAGE_TYPES)}, got {stype!r}")
    return _in_layout(x, _STORAGE_TYPES[stype])


def _in_layout(x: Any, layout: Layout, sparse_dim: int | None = None) -> Any:
    given = entries_of(x)
    result = conversion.in_layout(given, layout, sparse_dim)
    return x if result is given and is_sparse(x) else wrap(result)


def coalesce(x: Any) -> SparseTensor:
    """Sorted, with duplicates added. Raises TypeError for a dense tensor."""
    return (x if is_sparse(x) else SparseTensor(_sparse(x, "coalesce"))).coalesce()


def cat(tensors: Iterable[Any], dim: int = 0) -> SparseTensor:
    """The rows of sparse tensors, one after the other, in the first one's layout."""
    if is_sparse(tensors):
        raise TypeError("cat needs a sequence of sparse tensors, got one tensor")
    parts = [_sparse(x, "cat") for x in tensors]
    if not parts:
        raise ValueError("cat needs at least one tensor, got none")
    if inputs.as_axis(dim, len(parts[0].shape)):
        raise ValueError(f"sparse tensors join only by rows, along axis 0, got axis {dim}")
    return SparseTensor(rows.join(parts))


def matmul(x: Any, y: Any) -> Any:
    """``x @ y``: dense if one of them is, and otherwise CSR or CSC if ``x`` is, or else COO.

    Vectors and batches follow ``torch.matmul``, but a sparse operand's batch axes do not stretch.
    Raises TypeError for dtypes that differ, and ValueError for shapes or devices that do not fit.
    """
    return wrap(products.matmul(entries_of(x), entries_of(y)))


def masked_matmul(x: Any, y: Any, mask: Any) -> SparseTensor:
    """The elements of the dense product ``x @ y`` at the entries of ``mask``, and no others.

    The mask's values do not matter, and a mask with duplicates is coalesced. Raises as ``matmul``.
    """
    return SparseTensor(products.masked_matmul(entries_of(x), entries_of(y), entries_of(mask)))


def softmax(x: Any, axis: int = -1) -> SparseTensor:
    """The softmax of the stored entries along an axis. Missing ones take no part.

    A tensor with duplicates is coalesced first. An entry of ``-inf`` gets 0 wherever it stands.
    """
    return SparseTensor(normalization.softmax(_sparse(x, "softmax"), axis))


def _sparse(x: Any, function: str) -> Entries:
    entries = entries_of(x)
    if entries.pattern is DENSE:
        raise TypeError(
            f"{function} needs sparse tensors, got a dense one; convert it with to_sparse_coo(), "
            "or call to_dense() on the others"
        )
    return entries
