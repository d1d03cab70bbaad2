"""Makes sparse tensors from arrays, and from other libraries' sparse tensors.

The entries stay as they are given, and so does their memory unless a dtype or a device changes.
"""

from typing import Any

import numpy as np
from torch import Tensor

from edgewise.devices import CPU, Device
from edgewise.sparse import exchange, inputs
from edgewise.sparse.inputs import Array, Dtype
from edgewise.sparse.pattern import Indices, Layout, checked
from edgewise.sparse.tensor import SparseTensor, adopt


def sparse_coo_tensor(
    indices: Array,
    values: Array,
    shape: Any = None,
    dtype: Dtype = None,
    device: Device = None,
    requires_grad: bool = False,
) -> SparseTensor:
    """From indices of shape ``(sparse axes, entries)`` and values of ``(entries, *dense axes)``.

    A missing shape is the smallest that holds them. Raises TypeError for indices that are not
    integers, and ValueError for counts that disagree and for an index out of range.
    """
    if inputs.is_list_of(indices, Tensor | np.ndarray) and all(v.ndim for v in indices):
        vectors = inputs.of_one_dtype(*[inputs.as_index(v, "the indices") for v in indices])
        return _make("coo", None, vectors, values, shape, dtype, device, requires_grad)
    matrix = inputs.as_index(indices, "the indices")
    if matrix.dim() != 2 and matrix.shape != (0,):
        raise ValueError(
            f"the indices must have shape (sparse axes, entries), got {tuple(matrix.shape)}"
        )
    if matrix.dim() == 1:
        dense_dim = inputs.as_values(values).dim() - 1
        rank = 1 if shape is None else max(len(inputs.as_shape(shape)) - dense_dim, 1)
        matrix = matrix.expand(rank, 0)
    return _make("coo", None, matrix, values, shape, dtype, device, requires_grad)


def sparse_csr_tensor(
    crows: Array,
    cols: Array,
    values: Array,
    shape: Any = None,
    dtype: Dtype = None,
    device: Device = None,
    requires_grad: bool = False,
) -> SparseTensor:
    """From three vectors. At rank 3 the batches' offsets follow each other, each starting at 0.

    A missing shape comes from the offsets and the largest column. Raises as ``sparse_coo_tensor``
    does, and ValueError for offsets that do not fit or that can be read in two ways.
    """
    offsets, indices = _vectors("; the batches of CSR are concatenated", crows=crows, cols=cols)
    return _make("csr", offsets, indices, values, shape, dtype, device, requires_grad)


def sparse_csc_tensor(
    ccols: Array,
    rows: Array,
    values: Array,
    shape: Any = None,
    dtype: Dtype = None,
    device: Device = None,
    requires_grad: bool = False,
) -> SparseTensor:
    """As ``sparse_csr_tensor``, with offsets for the columns, and of rank 2 only."""
    offsets, indices = _vectors("; CSC has no batches", ccols=ccols, rows=rows)
    return _make("csc", offsets, indices, values, shape, dtype, device, requires_grad)


def row_sparse_tensor(
    indices: Array,
    values: Array,
    shape: Any = None,
    dtype: Dtype = None,
    device: Device = None,
    requires_grad: bool = False,
) -> SparseTensor:
    """From a vector of row ids and those rows. Raises as ``sparse_coo_tensor`` does."""
    ids = inputs.as_index(indices, "the indices")
    return _make("row_sparse", None, ids, values, shape, dtype, device, requires_grad)


def _vectors(hint: str, **arrays: Array) -> tuple[Tensor, ...]:
    vectors = {name: inputs.as_index(array, name) for name, array in arrays.items()}
    for name, vector in vectors.items():
        if vector.dim() != 1:
            raise ValueError(f"{name} must be a vector, got shape {tuple(vector.shape)}{hint}")
    return inputs.of_one_dtype(*vectors.values())


def _make(
    layout: Layout,
    offsets: Tensor | None,
    indices: Indices,
    values: Array,
    shape: Any,
    dtype: Dtype,
    device: Device,
    requires_grad: bool,
) -> SparseTensor:
    shape = None if shape is None else inputs.as_shape(shape)
    rows = inputs.as_values(values, dtype)
    if shape and offsets is None and isinstance(values, list | tuple) and not values:
        # An empty list cannot show the dense axes.
        sparse_dim = len(indices) if layout == "coo" else 1
        rows = rows.new_empty((0, *[max(length, 0) for length in shape[sparse_dim:]]))
    vectors = (indices,) if isinstance(indices, Tensor) else indices
    arrays = [rows, *vectors] if offsets is None else [rows, offsets, *vectors]
    if device is None:
        device = next((array.device for array in arrays if not array.is_cpu), CPU)
    target = inputs.as_usable_device(device)
    offsets = None if offsets is None else offsets.to(target)
    moved = tuple(vector.to(target) for vector in vectors)
    indices = moved[0] if isinstance(indices, Tensor) else moved
    result = adopt(checked(layout, shape, offsets, indices, rows.to(target)))
    return result.requires_grad_() if requires_grad else result


def from_scipy(matrix: Any) -> SparseTensor:
    """From a SciPy sparse matrix or array. Formats other than CSR and CSC become COO."""
    if not exchange.is_scipy(matrix):
        raise TypeError(f"expected a SciPy sparse matrix or array, got {type(matrix).__name__}")
    return SparseTensor(exchange.from_scipy(matrix))


def from_torch(tensor: Tensor) -> SparseTensor:
    """From a ``torch.sparse`` tensor, differentiably. Layouts that Edgewise lacks become COO."""
    if not exchange.is_torch_sparse(tensor):
        found = tensor.layout if isinstance(tensor, Tensor) else type(tensor).__name__
        raise TypeError(f"expected a tensor in one of PyTorch's sparse layouts, got {found}")
    return adopt(exchange.from_torch(tensor))
