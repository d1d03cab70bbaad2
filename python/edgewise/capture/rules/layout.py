"""Rules for ops that move elements without computing."""

from collections.abc import Sequence
from typing import Any

import torch

from edgewise.capture.arrays import (
    DEGREE,
    UNIT,
    Array,
    Axis,
    broadcast_axes,
    require_static,
    value_axis,
    value_shape,
)
from edgewise.capture.context import Context
from edgewise.capture.rules.table import rule
from edgewise.ir_text import DYNAMIC, NotCompilable, Type, type_list


def replaced(axes: Sequence[Axis], dim: int, *new: Axis) -> tuple[Axis, ...]:
    """The axes with ``new`` in the place of axis ``dim``."""
    dim %= len(axes)
    return (*axes[:dim], *new, *axes[dim + 1 :])


def _constant(number: Any) -> int:
    if not isinstance(number, int):
        raise NotCompilable("a position depends on the degree or the number of rows")
    return number


@rule("view", "_unsafe_view", "unsqueeze", "squeeze.dims", "squeeze.dim", "squeeze")
def _view(b: Context, x: Array, *sizes: Any) -> Array:
    # Where each extent stands among the static elements, which a view does not change.
    places, before = [], 1
    for axis in x.axes:
        places += [(name, before * inner) for name, inner in axis.extents]
        before *= axis.size
    axes, before = [], 1
    for axis in b.axes_of(b.example.shape):
        taken, places = places[: len(axis.extents)], places[len(axis.extents) :]
        if not all(
            axis.has(name) and before and place % before == 0 and before * axis.size % place == 0
            for name, place in taken
        ):
            raise NotCompilable("it moves elements between rows or between messages")
        axes.append(Axis(axis.size, tuple((name, place // before) for name, place in taken)))
        before *= axis.size
    return b.with_axes(x, axes)


@rule("permute")
def _permute(b: Context, x: Array, order: Sequence[int]) -> Array:
    order = [dim % len(order) for dim in order]
    return b.rearrange(
        x, [x.axes[dim] for dim in order], [order.index(i) for i in range(len(order))]
    )


@rule("expand")
def _expand(b: Context, x: Array, sizes: Any, implicit: bool = False) -> Array:
    wanted = b.axes_of(b.example.shape)
    own = (UNIT,) * (len(wanted) - len(x.axes)) + x.axes
    return b.broadcast(
        x, [new if old == UNIT else old for old, new in zip(own, wanted, strict=True)]
    )


def _slice_text(b: Context, whole: Array, dim: int, taken: range) -> tuple[str, Type]:
    """The offsets, sizes and strides of a slice of a static axis, and the slice's type."""
    shape, at = list(whole.value.type.shape), value_axis(whole.axes, dim)
    offsets, strides = [0] * len(shape), [1] * len(shape)
    offsets[at], shape[at], strides[at] = taken.start, len(taken), taken.step
    sizes = ", ".join(b.length() if size == DYNAMIC else str(size) for size in shape)
    return f"{offsets} [{sizes}] {strides}", Type(tuple(shape), whole.dtype)


def take(b: Context, x: Array, dim: int, taken: range) -> Array:
    """A slice of a static axis."""
    dim %= len(x.axes)
    if taken == range(require_static(x.axes[dim])):
        return x
    axes = replaced(x.axes, dim, Axis(len(taken)))
    if not taken:
        return b.full(0, axes, x.dtype)
    place, type = _slice_text(b, x, dim, taken)
    value = b.builder.op(f"tensor.extract_slice {x.value}{place} : {x.value.type} to {type}", type)
    return b.with_axes(x._replace(value=value), axes)


def _range(b: Context, axis: Axis, start: Any, end: Any, step: Any) -> range | None:
    """The positions that a slice takes, or None for all of a dynamic axis."""
    if axis.extents and str(start) in ("None", "0") and str(step) == "1":
        is_open = end is None or (isinstance(end, int) and end >= 2**62)
        if is_open or b.axes_of([end]) == (axis,):
            return None
    bounds = [None if bound is None else _constant(bound) for bound in (start, end, step)]
    return range(require_static(axis))[slice(*bounds)]


@rule("slice.Tensor")
def _slice(
    b: Context, x: Array, dim: int = 0, start: Any = None, end: Any = None, step: Any = 1
) -> Array:
    taken = _range(b, x.axes[dim], start, end, step)
    return x if taken is None else take(b, x, dim, taken)


@rule("select.int")
def _select(b: Context, x: Array, dim: int, index: Any) -> Array:
    dim %= len(x.axes)
    if x.axes[dim] != DEGREE:
        index = _constant(index) % require_static(x.axes[dim])
        picked = take(b, x, dim, range(index, index + 1))
    elif _constant(index) in (0, -1):
        last = b.map("arith.subi", b.degree(), b.operand(1, torch.int64))
        picked = pick(b, x, dim, last if index else b.operand(0, torch.int64))
    else:
        raise NotCompilable(f"a node may have no message {index}")
    return picked._replace(axes=replaced(picked.axes, dim))


def pick(b: Context, x: Array, dim: int, index: Array) -> Array:
    """The elements at ``index``, which broadcasts against ``x`` and has length 1 along ``dim``."""
    is_picked = b.compare("eq", b.positions(x.axes, dim), index)
    return b.reduce("sum", b.where(is_picked, x, b.full(0, (), x.dtype)), [dim])


@rule("split_with_sizes")
def _split(b: Context, x: Array, sizes: Sequence[Any], dim: int = 0) -> list[Array]:
    ends = [sum(map(_constant, sizes[:count])) for count in range(len(sizes) + 1)]
    return [take(b, x, dim, range(*ends[i : i + 2])) for i in range(len(sizes))]


@rule("cat")
def concatenate(b: Context, pieces: Sequence[Array], dim: int = 0) -> Array:
    """As ``torch.cat``, along a static axis."""
    dim %= b.example.ndim
    pieces = [b.operand(p) for p in pieces if p.axes != (Axis(0),) and require_static(p.axes[dim])]
    if len(pieces) < 2:
        return pieces[0] if pieces else b.full(0, b.axes_of(b.example.shape), b.dtype)
    others = broadcast_axes(*[p._replace(axes=replaced(p.axes, dim, UNIT)) for p in pieces])
    axes = replaced(others, dim, Axis(sum(piece.axes[dim].size for piece in pieces)))
    shape, at = value_shape(axes), value_axis(axes, dim)
    values = [
        b.builder.reshape(piece.value, (*shape[:at], piece.axes[dim].size, *shape[at + 1 :]))
        for piece in pieces
    ]
    types = f"({type_list(value.type for value in values)}) -> {Type(shape, b.dtype)}"
    return b.op(f"tensor.concat dim({at}) {', '.join(map(str, values))} : {types}", axes, b.dtype)


@rule("slice_scatter")
def _slice_scatter(
    b: Context,
    x: Array,
    new: Array,
    dim: int = 0,
    start: Any = None,
    end: Any = None,
    step: Any = 1,
) -> Array:
    dim %= len(x.axes)
    taken, new = _range(b, x.axes[dim], start, end, step), b.operand(new)
    if taken is None or taken == range(x.axes[dim].size):
        return new
    if not taken:
        return x
    broadcast_axes(x, new._replace(axes=replaced(new.axes, dim, UNIT)))
    place, type = _slice_text(b, x, dim, taken)
    source = b.builder.reshape(new.value, type.shape)
    text = f"tensor.insert_slice {source} into {x.value}{place} : {type} into {x.value.type}"
    return b.op(text, x.axes, x.dtype)


@rule("select_scatter")
def _select_scatter(b: Context, x: Array, new: Array, dim: int, index: Any) -> Array:
    dim %= len(x.axes)
    index = _constant(index) % require_static(x.axes[dim])
    new = new._replace(axes=(*new.axes[:dim], UNIT, *new.axes[dim:]))
    return _slice_scatter(b, x, new, dim, index, index + 1)


@rule("constant_pad_nd")
def _pad(b: Context, x: Array, padding: Sequence[Any], number: Any = 0) -> Array:
    for count, amounts in enumerate(zip(padding[::2], padding[1::2], strict=True)):
        low, high = map(_constant, amounts)
        if low or high:
            dim = len(x.axes) - 1 - count
            kept = take(b, x, dim, range(max(-low, 0), x.axes[dim].size - max(-high, 0)))
            before, after = (
                b.broadcast(b.operand(number), replaced(x.axes, dim, Axis(max(amount, 0))))
                for amount in (low, high)
            )
            x = concatenate(b, [before, kept, after], dim)
    return x


@rule("flip")
def _flip(b: Context, x: Array, dims: Sequence[int]) -> Array:
    for dim in dims:
        x = take(b, x, dim, range(require_static(x.axes[dim]))[::-1])
    return x


@rule("diagonal")
def _diagonal(b: Context, x: Array, offset: int = 0, first: int = 0, second: int = 1) -> Array:
    first, second = first % len(x.axes), second % len(x.axes)
    length = b.axes_of(b.example.shape)[-1].size
    for dim, start in ((first, max(-offset, 0)), (second, max(offset, 0))):
        x = take(b, x, dim, range(start, start + length))
    others = [dim for dim in range(len(x.axes)) if dim not in (first, second)]
    places = [others.index(dim) if dim in others else len(others) for dim in range(len(x.axes))]
    axes = [*(x.axes[dim] for dim in others), Axis(length)]
    return b.rearrange(x, axes, places)
