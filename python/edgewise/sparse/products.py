"""Matrix products with sparse operands or results."""

import math

import torch
from torch import Tensor

from edgewise.sparse.conversion import convert, coordinates, distinct, elementwise, masked
from edgewise.sparse.inputs import FLOAT_TYPES, of_one_dtype
from edgewise.sparse.kernels import EntryGraph, flat_index, matrix_graph
from edgewise.sparse.pattern import DENSE, Entries, Pattern
from edgewise.sparse.rows import Lookup


def matmul(x: Entries, y: Entries) -> Entries:
    """``x @ y``, which is sparse if both are."""
    if x.pattern is DENSE and y.pattern is DENSE:
        raise TypeError("a sparse product needs a sparse operand, got two dense ones")
    x, y = _operands(x, y)
    if x.pattern is DENSE:
        dense = x.values.mT if x.values.dim() > 1 else x.values
        # A vector is its own transpose.
        product = _times_dense(elementwise(y), dense, transposed=len(y.shape) > 1)
        is_matrix = len(x.shape) > 1 and len(y.shape) > 1
        return Entries(DENSE, (product.mT if is_matrix else product).contiguous())
    if y.pattern is DENSE:
        return Entries(DENSE, _times_dense(elementwise(x), y.values, transposed=False).contiguous())
    return _times_sparse(elementwise(x), elementwise(y))


def masked_matmul(x: Entries, y: Entries, mask: Entries) -> Entries:
    """The elements of the dense product ``x @ y`` at the mask's entries."""
    if x.pattern is not DENSE or y.pattern is not DENSE or mask.pattern is DENSE:
        found = ", ".join(operand.pattern.layout for operand in (x, y, mask))
        raise TypeError(f"masked_matmul takes two dense tensors and a sparse mask, got {found}")
    x, y = _operands(x, y)
    batch = mask.shape[:-2]
    is_fit = len(x.shape) > 1 and len(y.shape) > 1 and mask.shape[-2:] == (x.shape[-2], y.shape[-1])
    if not is_fit or not _broadcasts(x.shape[:-2], batch) or not _broadcasts(y.shape[:-2], batch):
        raise ValueError(
            f"the mask must have the shape of the product of {x.shape} and {y.shape}, "
            f"got {mask.shape}"
        )
    if mask.values.device != x.values.device:
        raise ValueError(f"the mask must be on {x.values.device}, got one on {mask.values.device}")
    pattern = distinct(mask.pattern)
    is_hybrid = mask.values.dim() > 1
    elements = (
        elementwise(Entries(mask.pattern, mask.values.detach())).pattern if is_hybrid else pattern
    )
    values = matrix_graph(elements).sampled_product(
        _stacked(x.values, batch), _stacked(y.values.mT, batch)
    )
    return Entries(pattern, masked(Entries(elements, values), pattern) if is_hybrid else values)


def _operands(x: Entries, y: Entries) -> tuple[Entries, Entries]:
    x, y = _autocast(x), _autocast(y)
    if x.values.dtype != y.values.dtype:
        raise TypeError(f"a product needs one dtype, got {x.values.dtype} and {y.values.dtype}")
    if x.values.dtype not in FLOAT_TYPES:
        raise TypeError(f"a product needs a floating-point dtype, got {x.values.dtype}")
    if x.values.device != y.values.device:
        raise ValueError(f"a product needs one device, got {x.values.device} and {y.values.device}")
    if not x.shape or not y.shape or x.shape[-1] != y.shape[-2:][0]:
        raise ValueError(f"cannot multiply shapes {x.shape} and {y.shape}")
    return x, y


def _autocast(x: Entries) -> Entries:
    """Does what ``torch.autocast`` does to the operands of a dense product."""
    kind = "cuda" if x.values.is_cuda else "cpu"
    is_eligible = x.values.is_floating_point() and x.values.dtype != torch.float64
    if is_eligible and torch.is_autocast_enabled(kind):
        return Entries(x.pattern, x.values.to(torch.get_autocast_dtype(kind)))
    return x


def _broadcasts(shape: tuple[int, ...], to: tuple[int, ...]) -> bool:
    pairs = zip(reversed(shape), reversed(to), strict=False)
    return len(shape) <= len(to) and all(length in (1, other) for length, other in pairs)


def _stacked(matrices: Tensor, batch: tuple[int, ...]) -> Tensor:
    """The rows of a matrix for each index of the batch, one after the other."""
    return matrices.expand(*batch, *matrices.shape[-2:]).flatten(0, -2)


def _times_dense(x: Entries, dense: Tensor, transposed: bool) -> Tensor:
    if dense.dim() == 1:
        return _times_dense(x, dense[:, None], transposed)[..., 0]
    batch, (*others, inner, width) = x.shape[:-2], dense.shape
    if batch and not _broadcasts(tuple(others), batch):
        raise ValueError(
            f"the dense operand's batch axes must broadcast to the sparse one's, {batch}, "
            f"got {tuple(others)}"
        )
    graph = matrix_graph(x.pattern)
    if batch:
        product = graph.product(x.values, _stacked(dense, batch), transposed)
        return product.view(*batch, x.shape[-1 if transposed else -2], width)
    # One matrix multiplies all those of a batch, side by side.
    columns = dense.movedim(-2, 0).reshape(inner, math.prod(others) * width)
    product = graph.product(x.values, columns, transposed)
    product = product.view(len(product), *others, width).movedim(0, -2)
    return product if len(x.shape) > 1 else product[..., 0, :]


def _times_sparse(x: Entries, y: Entries) -> Entries:
    """Lists every pair of entries that meet, and lets the conversion add their products."""
    if len(x.shape) < 2 or len(y.shape) < 2 or x.shape[:-2] != y.shape[:-2]:
        raise ValueError(
            "two sparse operands must be matrices with the same batch axes, "
            f"got shapes {x.shape} and {y.shape}"
        )
    of_x, of_y = coordinates(x.pattern), coordinates(y.pattern)
    lookup = Lookup(flat_index(of_y, y.shape, without=-1)[0])
    left, right = lookup.matches(flat_index(of_x, x.shape, without=-2)[0])
    vectors = of_one_dtype(*[vector[left] for vector in of_x[:-1]], of_y[-1][right])
    dtype = x.values.dtype
    wide = torch.promote_types(dtype, torch.float32)
    terms = EntryGraph(right, left, y.pattern.nnz, x.pattern.nnz).sampled_product(
        x.values.to(wide)[:, None], y.values.to(wide)[:, None]
    )
    pairs = Pattern("coo", (*x.shape[:-1], y.shape[-1]), None, vectors)
    pattern, values = convert(Entries(pairs, terms), x.pattern.layout)
    return Entries(pattern, values.to(dtype))
