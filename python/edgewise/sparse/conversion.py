"""The runtime's conversions, with their gradients."""

import operator
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from edgewise import _native
from edgewise.sparse.pattern import Entries, Layout, Pattern, assemble

Axes = tuple[int, ...] | None
"""The input's axis for each of the result's; None for the same order."""


def convert(x: Entries, layout: Layout, sparse_dim: int = 0, axes: Axes = None) -> Entries:
    """A new, coalesced tensor. ``sparse_dim`` is for COO, where 0 means every axis."""
    result = _convert(x, layout, sparse_dim, axes, keep_duplicates=False)
    return Entries(result.pattern, _record(x, result.pattern, axes, lambda: result.values))


def in_layout(x: Entries, layout: Layout, sparse_dim: int | None = None) -> Entries:
    """``x`` itself if it has that layout, and otherwise its conversion."""
    if sparse_dim is not None and not 1 <= operator.index(sparse_dim) <= len(x.shape):
        raise ValueError(f"sparse_dim must be from 1 to the rank, {len(x.shape)}, got {sparse_dim}")
    if x.pattern.layout == layout and sparse_dim in (None, len(x.pattern.shape)):
        return x
    return convert(x, layout, operator.index(sparse_dim or 0))


def rearranged(x: Entries, axes: Axes = None) -> Entries:
    """A new, coalesced tensor in the same layout."""
    return convert(x, x.pattern.layout, _sparse_dim(x.pattern), axes)


def masked(x: Entries, pattern: Pattern, axes: Axes = None) -> Tensor:
    """The elements of ``x`` at each entry of ``pattern``."""
    shape = x.shape if axes is None else tuple(x.shape[axis] for axis in axes)
    target = pattern.layout, shape, pattern.offsets, pattern.indices, None
    return _record(x, pattern, axes, lambda: _native.sparse_mask(x.described(), target, axes))


def sort(x: Entries) -> Entries:
    """The entries in ascending order, with duplicates kept apart, in their order."""
    # The mask would add the duplicates' gradients, so the runtime sorts positions instead.
    positions = Entries(x.pattern, torch.arange(x.pattern.nnz, device=x.pattern.device))
    moved = _convert(positions, x.pattern.layout, _sparse_dim(x.pattern), None, True)
    return Entries(moved.pattern, take(x.values, moved.values))


def take(values: Tensor, positions: Tensor) -> Tensor:
    """Those rows. PyTorch cannot index its wider unsigned types, so they go as signed ones."""
    signed = {torch.uint16: torch.int16, torch.uint32: torch.int32, torch.uint64: torch.int64}
    if values.dtype in signed:
        return take(values.view(signed[values.dtype]), positions).view(values.dtype)
    return values.index_select(0, positions)


def coordinates(pattern: Pattern) -> tuple[Tensor, ...]:
    """Every entry's index on each sparse axis, in the stored order. They are checked copies."""
    if pattern.offsets is None:
        pattern.blank().check()
        return tuple(vector.clone() for vector in pattern.vectors())
    if pattern.layout == "csc":
        transposed = Pattern("csr", pattern.shape[::-1], pattern.offsets, pattern.indices)
        return coordinates(transposed)[::-1]
    # Sorting moves no entry to another row.
    *rows, _ = _convert(pattern.blank(), "coo", 0, None, keep_duplicates=True).pattern.vectors()
    return (*[vector.clone() for vector in rows], pattern.vectors()[0].clone())


def distinct(pattern: Pattern) -> Pattern:
    """The pattern itself if it has no duplicates, and otherwise the coalesced one."""

    def merge() -> Pattern | None:
        merged = None if pattern.is_coalesced() else rearranged(pattern.blank()).pattern
        return merged if merged and merged.nnz < pattern.nnz else None

    return pattern.derived("distinct", merge) or pattern


def elementwise(x: Entries) -> Entries:
    """An entry for every stored element. Unlike in a conversion, zeros get one, and a gradient."""
    if x.values.dim() == 1:
        return x
    ones = torch.ones((), dtype=torch.bool, device=x.values.device).expand(x.values.shape)
    pattern = x.pattern.derived(
        ("elementwise", ones.shape), lambda: convert(Entries(x.pattern, ones), "coo").pattern
    )
    return Entries(pattern, masked(x, pattern))


def _sparse_dim(pattern: Pattern) -> int:
    return len(pattern.shape) if pattern.layout == "coo" else 0


def _convert(
    x: Entries, layout: Layout, sparse_dim: int, axes: Axes, keep_duplicates: bool
) -> Entries:
    shape, offsets, indices, values = _native.sparse_convert(
        x.described(), layout, sparse_rank=sparse_dim, axes=axes, keep_duplicates=keep_duplicates
    )
    is_coalesced = None if keep_duplicates else True
    return assemble(layout, tuple(shape), offsets, indices, values, is_coalesced)


def _record(x: Entries, target: Pattern, axes: Axes, compute: Callable[[], Tensor]) -> Tensor:
    return _Masked.apply(x.values, x.pattern, target, axes, compute)  # type: ignore[no-any-return]


class _Masked(torch.autograd.Function):
    """Any map of values that equals a mask. Its adjoint is the mask the other way round."""

    @staticmethod
    def forward(
        ctx: Any,
        values: Tensor,
        source: Pattern,
        target: Pattern,
        axes: Axes,
        compute: Callable[[], Tensor],
    ) -> Tensor:
        ctx.source, ctx.target = source, target
        ctx.axes_back = axes and tuple(map(axes.index, range(len(axes))))
        return compute()

    @staticmethod
    def backward(ctx: Any, cotangent: Tensor) -> tuple[Tensor | None, ...]:
        gradient = masked(Entries(ctx.target, cotangent), ctx.source, ctx.axes_back)
        return gradient, None, None, None, None
