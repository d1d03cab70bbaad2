"""Rules for ops that treat each element alone, and for those that make new tensors."""

import functools
import math
from typing import Any

import torch
from torch import fx

from edgewise.capture.arrays import Array, combiner, compute_dtype, spans, value_shape
from edgewise.capture.context import Context
from edgewise.capture.rules.table import rule
from edgewise.ir_text import NotCompilable, Type

_FLOAT_FUNCTIONS = (
    "exp exp2 expm1 log log1p log2 log10 sqrt rsqrt erf erfc sin cos tan asin acos atan atan2 "
    "sinh cosh tanh asinh acosh atanh"
)
# The op for floats, for integers, and for booleans. An empty one leaves the operand as it is.
_OPS: dict[str, tuple[str | None, str | None, str | None]] = {
    **{name: (f"math.{name}", None, None) for name in _FLOAT_FUNCTIONS.split()},
    "abs": ("math.absf", "math.absi", None),
    "floor": ("math.floor", "", None),
    "ceil": ("math.ceil", "", None),
    "trunc": ("math.trunc", "", None),
    "round": ("math.roundeven", "", None),
    "mul.Tensor mul.Scalar": ("arith.mulf", "arith.muli", "arith.andi"),
    "div.Tensor div.Scalar": ("arith.divf", None, None),
    "fmod.Tensor fmod.Scalar": ("arith.remf", "arith.remsi", None),
    "pow.Tensor_Tensor pow.Tensor_Scalar pow.Scalar": ("math.powf", "math.ipowi", None),
    "maximum": ("arith.maximumf", "arith.maxsi", "arith.ori"),
    "minimum": ("arith.minimumf", "arith.minsi", "arith.andi"),
    "bitwise_and.Tensor bitwise_and.Scalar logical_and": (None, "arith.andi", "arith.andi"),
    "bitwise_or.Tensor bitwise_or.Scalar logical_or": (None, "arith.ori", "arith.ori"),
    "bitwise_xor.Tensor bitwise_xor.Scalar logical_xor": (None, "arith.xori", "arith.xori"),
}


def _simple(ops: tuple[str | None, ...], b: Context, *operands: Any) -> Array:
    op = ops[0 if b.dtype.is_floating_point else 1 + (b.dtype == torch.bool)]
    if op is None:
        raise NotCompilable(f"it has no rule for {b.dtype}")
    arrays = [b.operand(operand) for operand in operands]
    return b.map(op, *arrays) if op else arrays[0]


for _names, _ops in _OPS.items():
    rule(*_names.split())(functools.partial(_simple, _ops))


def _scaled(b: Context, value: Any, alpha: Any) -> Array:
    if isinstance(alpha, int | float) and alpha == 1:
        return b.operand(value)
    return b.map(combiner("prod", b.dtype), b.operand(value), b.operand(alpha))


@rule("add.Tensor", "add.Scalar")
def _add(b: Context, lhs: Any, rhs: Any, alpha: Any = 1) -> Array:
    return b.map(combiner("sum", b.dtype), b.operand(lhs), _scaled(b, rhs, alpha))


@rule("sub.Tensor", "sub.Scalar")
def _subtract(b: Context, lhs: Any, rhs: Any, alpha: Any = 1) -> Array:
    return _simple(("arith.subf", "arith.subi", None), b, lhs, _scaled(b, rhs, alpha))


@rule("neg")
def _negate(b: Context, x: Array) -> Array:
    return b.map("arith.negf", x) if x.dtype.is_floating_point else _subtract(b, 0, x)


@rule("reciprocal")
def _reciprocal(b: Context, x: Array) -> Array:
    return b.map("arith.divf", b.operand(1), b.operand(x))


@rule("div.Tensor_mode", "div.Scalar_mode", "floor_divide")
def _divide(b: Context, lhs: Any, rhs: Any, rounding_mode: str | None = "floor") -> Array:
    x, y = b.operand(lhs), b.operand(rhs)
    if not b.dtype.is_floating_point:
        return b.map("arith.floordivsi" if rounding_mode == "floor" else "arith.divsi", x, y)
    quotient, zero = b.map("arith.divf", x, y), b.operand(0)
    if rounding_mode != "floor":
        return b.map("math.trunc", quotient) if rounding_mode else quotient
    # By way of the remainder, as in Python: 1 // 0.1 is 9, though 1 / 0.1 rounds to 10.
    rest = b.map("arith.remf", x, y)
    whole = b.map("math.roundeven", b.map("arith.divf", b.map("arith.subf", x, rest), y))
    signs_differ = b.compare("ne", b.compare("lt", rest, zero), b.compare("lt", y, zero))
    borrow = b.operand(b.map("arith.andi", signs_differ, b.compare("ne", rest, zero)))
    return _detach(b, b.where(b.compare("eq", y, zero), quotient, _subtract(b, whole, borrow)))


@rule("bitwise_not", "logical_not")
def _invert(b: Context, x: Array) -> Array:
    return b.map("arith.xori", b.operand(x), b.operand(-1))


def _rounded(b: Context, value: Any, dtype: torch.dtype) -> Array:
    """The value as ``dtype`` would hold it."""
    held = compute_dtype(dtype)
    return b.cast(b.cast(b.operand(value, held), dtype), held)


def _compare(predicate: str, b: Context, lhs: Any, rhs: Any) -> Array:
    examples = [
        arg.meta["val"] if isinstance(value, Array) and isinstance(arg, fx.Node)
        # Only the kind of a number matters to type promotion.
        else 0.0 if isinstance(value, float | torch.SymFloat) else 0
        for arg, value in zip(b.node.args, (lhs, rhs), strict=True)
    ]  # fmt: skip
    dtype = torch.result_type(*examples)
    return b.compare(predicate, _rounded(b, lhs, dtype), _rounded(b, rhs, dtype))


for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    rule(f"{_name}.Tensor", f"{_name}.Scalar")(functools.partial(_compare, _name))


@rule("isnan")
def _is_nan(b: Context, x: Array) -> Array:
    return b.compare("ne", x, x)


@rule("isinf")
def _is_infinite(b: Context, x: Array) -> Array:
    if not x.dtype.is_floating_point:
        return b.full(False, x.axes, torch.bool)
    return b.compare("eq", b.map("math.absf", x), b.operand(math.inf, x.dtype))


@rule("where.self")
def _where(b: Context, condition: Array, chosen: Array, other: Array) -> Array:
    return b.where(b.operand(condition, torch.bool), b.operand(chosen), b.operand(other))


@rule("_to_copy")
def _convert(b: Context, x: Array, **options: Any) -> Array:
    return _rounded(b, x, b.example.dtype)


@rule("copy", "fill.Tensor")
def _copy(b: Context, into: Array, source: Any, non_blocking: bool = False) -> Array:
    return b.broadcast(_rounded(b, source, b.example.dtype), into.axes)


@rule("clone", "alias", "lift_fresh_copy")
def _same(b: Context, x: Array, **options: Any) -> Array:
    return x


@rule("detach")
def _detach(b: Context, x: Array) -> Array:
    if not x.dtype.is_floating_point:
        return x
    return b.op(f"graph.detach {x.value} : {x.value.type}", x.axes, x.dtype)


@rule("scalar_tensor")
def _scalar(b: Context, number: Any, **options: Any) -> Array:
    return b.operand(number)


@rule("full", "full_like", "empty.memory_format", "empty_like")
def _full(b: Context, like: Any, number: Any = 0, **options: Any) -> Array:
    axes = like.axes if isinstance(like, Array) else b.axes_of(b.example.shape)
    return b.broadcast(b.operand(number), axes)


@rule("empty_permuted", "empty_strided")
def _empty(b: Context, sizes: Any, layout: Any, **options: Any) -> Array:
    return _full(b, sizes)


@rule("arange.start_step")
def _arange(b: Context, start: Any, end: Any, step: Any = 1, **options: Any) -> Array:
    positions = b.positions(b.axes_of(b.example.shape), 0)
    if str((start, step)) == "(0, 1)" and b.dtype == torch.int64:
        return positions
    return _add(b, start, positions, step)


@rule("rand_like", "rand")
def _random(b: Context, like: Any, **options: Any) -> Array:
    axes = like.axes if isinstance(like, Array) else b.axes_of(b.example.shape)
    if not any(axis.has_rows() for axis in axes) or b.example.dtype != b.dtype:
        raise NotCompilable("it draws half precision, or one value for all nodes of a degree")
    seed, stream, id = b.random_source(spans(axes, "degree"))
    types = f"{id.type} -> {Type(value_shape(axes), torch.float32)}"
    text = f"graph.random {seed}, {id} stream {stream} : {types}"
    return b.operand(b.op(text, axes, torch.float32))
