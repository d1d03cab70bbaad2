"""Sparse tensors in COO, CSR, CSC and row-sparse layouts, on the CPU or a GPU, with gradients.

>>> import torch
>>> from edgewise import sparse
>>> x = sparse.sparse_coo_tensor([[1, 0, 1], [0, 1, 0]], [1.0, 2.0, 3.0])
>>> x.to_sparse_csr() @ torch.tensor([10.0, 100.0])
tensor([200.,  40.])
"""

from edgewise.sparse import overrides
from edgewise.sparse.creation import (
    from_scipy,
    from_torch,
    row_sparse_tensor,
    sparse_coo_tensor,
    sparse_csc_tensor,
    sparse_csr_tensor,
)
from edgewise.sparse.functions import (
    cast_storage,
    cat,
    coalesce,
    is_sparse,
    masked_matmul,
    matmul,
    softmax,
    to_sparse_coo,
    to_sparse_csc,
    to_sparse_csr,
)
from edgewise.sparse.tensor import SparseTensor

__all__ = [
    "SparseTensor",
    "cast_storage",
    "cat",
    "coalesce",
    "from_scipy",
    "from_torch",
    "is_sparse",
    "masked_matmul",
    "matmul",
    "row_sparse_tensor",
    "softmax",
    "sparse_coo_tensor",
    "sparse_csc_tensor",
    "sparse_csr_tensor",
    "to_sparse_coo",
    "to_sparse_csc",
    "to_sparse_csr",
]

overrides.install()
