"""The rows of a field, which may be dense or sparse. A result is of the kind of its input."""

import itertools
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from edgewise import mapped, sparse
from edgewise.errors import DGLError
from edgewise.sparse import SparseTensor
from edgewise.sparse.exchange import is_scipy

Rows: TypeAlias = Tensor | SparseTensor

REMEDY = "apply a linear map first, such as an nn.Linear, or call to_dense()"


def is_sparse(value: object) -> bool:
    """Whether it is a sparse tensor of Edgewise's or of PyTorch's."""
    if isinstance(value, Tensor):
        return value.layout is not torch.strided
    return isinstance(value, SparseTensor)


def refusal(what: str) -> DGLError:
    """The error for sparse rows where only dense ones will do."""
    return DGLError(f"{what} is sparse, and this needs dense rows: {REMEDY}")


def as_rows(value: Any) -> Any:
    """A sparse matrix as a ``SparseTensor``, a memory map as a tensor, and the rest as it is."""
    if isinstance(value, Tensor):
        return value if value.layout is torch.strided else sparse.from_torch(value)
    if isinstance(value, np.memmap):
        return mapped.as_tensor(value)
    return sparse.from_scipy(value) if is_scipy(value) else value


def _like(model: Rows, result: SparseTensor) -> Any:
    return result.to_torch() if isinstance(model, Tensor) else result


def take(value: Tensor, ids: Tensor) -> Tensor:
    """Those rows, which may repeat."""
    if not is_sparse(value):
        return value.index_select(0, ids)
    taken: Tensor = _like(value, as_rows(value).index_select(0, ids))
    return taken


def first(value: Any, count: int) -> Any:
    """``value[:count]``, which PyTorch's sparse tensors lack."""
    return _like(value, as_rows(value)[:count]) if is_sparse(value) else as_rows(value)[:count]


def join(parts: Sequence[Tensor]) -> Tensor:
    """The rows of each in turn. They are all dense or all sparse."""
    return _like(parts[0], sparse.cat(parts)) if is_sparse(parts[0]) else torch.cat(list(parts))


def split(value: Tensor, lengths: list[int]) -> Sequence[Tensor]:
    """Runs of rows, which are views if they are dense."""
    if not is_sparse(value):
        return value.split_with_sizes(lengths)
    whole, bounds = as_rows(value), itertools.accumulate(lengths, initial=0)
    return [_like(value, whole[start:stop]) for start, stop in itertools.pairwise(bounds)]


def zeros(like: Tensor, count: int) -> Tensor:
    """That many rows of zeros."""
    shape = (count, *like.shape[1:])
    if not is_sparse(like):
        return like.new_zeros(shape)
    model = as_rows(like)
    no_indices = torch.empty(model.sparse_dim(), 0, dtype=torch.int64, device=like.device)
    blank = sparse.sparse_coo_tensor(no_indices, model.values().detach()[:0], shape)
    # Joining gives the layout of the first part.
    result: Tensor = _like(like, sparse.cat([model.detach()[:0], blank]))
    return result


def put(whole: Tensor, ids: Tensor, rows: Tensor) -> Tensor:
    """A copy with these rows at the distinct ``ids``."""
    if not is_sparse(whole):
        return whole.index_copy(0, ids, rows)
    count = whole.shape[0]
    places = torch.arange(count + len(ids), device=ids.device)
    return take(join([whole, rows]), places[:count].index_copy(0, ids, places[count:]))
