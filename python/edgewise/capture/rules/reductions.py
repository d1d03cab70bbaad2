"""Rules for reductions, softmax and matrix products, over features or over the mailbox."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import torch

from edgewise.capture.arrays import (
    DEGREE,
    ROWS,
    UNIT,
    Array,
    combiner,
    require_static,
    spans,
    value_axis,
)
from edgewise.capture.context import Context
from edgewise.capture.rules.layout import pick
from edgewise.capture.rules.table import aten, rule
from edgewise.ir_text import NotCompilable, typed_list

Dims = Sequence[int] | int | None


def _dims(x: Array, dims: Dims) -> list[int]:
    listed = [dims] if isinstance(dims, int) else dims or range(len(x.axes))
    return [dim % len(x.axes) for dim in listed if x.axes]


def _squeezed(x: Array, dims: Sequence[int], keepdim: bool) -> Array:
    return x._replace(axes=tuple(a for i, a in enumerate(x.axes) if keepdim or i not in dims))


def _has_gradient(b: Context, x: Array) -> bool:
    users = b.node.users
    return x.dtype.is_floating_point and any(u.target is not aten.detach.default for u in users)


def _reduce(
    kind: str, b: Context, x: Array, dim: Dims = None, keepdim: bool = False, dtype: Any = None
) -> Array:
    dims, x = _dims(x, dim), b.operand(x)
    if kind in ("sum", "prod") and x.dtype != torch.bool and DEGREE in [x.axes[d] for d in dims]:
        x = b.aggregate(kind, x)
    if kind in ("max", "min") and _has_gradient(b, x):
        # The kernel reduces features first, and would share a tie's gradient in two steps.
        axes = [x.axes[d] for d in dims]
        if spans(axes, "degree") and any(axis.size != 1 for axis in axes):
            raise NotCompilable("it shares ties across the mailbox and a feature axis at once")
    return _squeezed(b.reduce(kind, x, dims), dims, keepdim)


for _kind, _names in {
    "sum": "sum.dim_IntList",
    "prod": "prod prod.dim_int",
    "max": "amax max any any.dim any.dims",
    "min": "amin min all all.dim all.dims",
}.items():
    rule(*_names.split())(functools.partial(_reduce, _kind))


@rule("mean", "mean.dim")
def _mean(
    b: Context, x: Array, dim: Dims = None, keepdim: bool = False, dtype: Any = None
) -> Array:
    dims, x = _dims(x, dim), b.operand(x)
    if DEGREE in [x.axes[dim] for dim in dims]:
        x = b.aggregate("mean", x)
    axes, total = [x.axes[dim] for dim in dims], b.reduce("sum", x, dims)
    if (count := math.prod(axis.size for axis in axes)) != 1:
        total = b.map("arith.divf", total, b.operand(count))
    if spans(axes, "degree"):
        total = b.map("arith.divf", total, b.operand(b.degree()))
    return _squeezed(total, dims, keepdim)


def _first_position(b: Context, kind: str, x: Array, dim: int) -> Array:
    """Where the extreme first stands. A NaN counts as the extreme."""
    positions = b.positions(x.axes, dim)
    is_best = b.compare("eq", x, b.reduce(kind, x, [dim]))
    if x.dtype.is_floating_point:
        is_best = b.map("arith.ori", is_best, b.compare("ne", x, x))
    candidates = b.where(is_best, positions, b.operand(2**62, torch.int64))
    return b.reduce("min", candidates, [dim])._replace(indexes=x.axes[dim])


def _extreme(kind: str, b: Context, x: Array, dim: int, keepdim: bool = False) -> list[Array]:
    if not x.axes:
        raise NotCompilable("its operand has no axis")
    dim %= len(x.axes)
    position = _first_position(b, kind, x, dim)
    is_builtin = x.axes[dim] == DEGREE and x.dtype != torch.bool
    value = b.aggregate(kind, x) if is_builtin else pick(b, x, dim, position)
    return [_squeezed(result, [dim], keepdim) for result in (value, position)]


def _position(kind: str, b: Context, x: Array, dim: Any = None, keepdim: bool = False) -> Array:
    if dim is None:
        require_static(ROWS)
    return _extreme(kind, b, x, dim, keepdim)[1]


for _kind in ("max", "min"):
    rule(f"{_kind}.dim")(functools.partial(_extreme, _kind))
    rule(f"arg{_kind}")(functools.partial(_position, _kind))


@rule("_softmax")
def _softmax(b: Context, x: Array, dim: int, half_to_float: bool) -> Array:
    axis = x.axes[dim] if x.axes else UNIT
    if axis == UNIT:
        return b.map("math.exp", b.map("arith.subf", x, x))
    if axis != DEGREE:
        require_static(axis)
    at = 0 if axis == DEGREE else value_axis(x.axes, dim % len(x.axes))
    operands = f"ins({typed_list([x.value])}) outs({typed_list([x.value])})"
    return b.op(f"linalg.softmax dimension({at}) {operands} -> {x.value.type}", x.axes, x.dtype)


@rule("cumsum")
def _cumulative_sum(b: Context, x: Array, dim: int, dtype: Any = None) -> Array:
    if not x.axes or require_static(x.axes[dim]) > 64:
        raise NotCompilable("its cost in a kernel is the square of its axis's length")
    dim %= len(x.axes)
    terms = b.operand(x)._replace(axes=(*x.axes[:dim], UNIT, *x.axes[dim:]))
    square = (*x.axes[: dim + 1], *x.axes[dim:])
    is_before = b.compare("ge", b.positions(square, dim), b.positions(square, dim + 1))
    return _reduce("sum", b, b.where(is_before, terms, b.operand(0)), dim + 1)


@rule("mm", "bmm")
def _matrix_product(b: Context, lhs: Array, rhs: Array) -> Array:
    lhs, rhs = b.operand(lhs), b.operand(rhs)
    *batch, height, depth = lhs.axes
    if (*batch, depth) != rhs.axes[:-1] or depth.has_rows():
        require_static(ROWS)
    loops = (*batch, height, rhs.axes[-1], depth)
    *shared, i, j, k = range(len(loops))
    if depth in (DEGREE, UNIT):
        # Written as the user's twin would be: a product, and the builtin sum.
        terms = b.map(
            combiner("prod", b.dtype),
            b.rearrange(lhs, loops, [*shared, i, k]),
            b.rearrange(rhs, loops, [*shared, k, j]),
        )
        return _reduce("sum", b, terms, k)

    def accumulate(left: str, right: str, total: str) -> str:
        element = lhs.value.type.element
        product = b.builder.emit(f"{combiner('prod', b.dtype)} {left}, {right} : {element}")
        return b.builder.emit(f"{combiner('sum', b.dtype)} {total}, {product} : {element}")

    inputs = [(lhs, [*shared, i, k]), (rhs, [*shared, k, j])]
    return b.generic(loops, inputs, (b.full(0, loops[:-1], b.dtype), [*shared, i, j]), accumulate)
