"""PyTorch tensors of many rows, as IR values of one.

A region describes one row, so a tensor's row axis is no axis of its value. The mailbox axis,
wherever PyTorch has it, is the value's first. The value's other axes are the tensor's, less those
of length 1. Between graph ops a value has all the rows, as the extent "all", on its first axis.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import torch

from edgewise.ir_text import (
    DYNAMIC,
    Builder,
    NotCompilable,
    Number,
    Type,
    Value,
    literal,
    typed_list,
)

Extent = Literal["rows", "degree", "all"]


class Axis(NamedTuple):
    """An axis of ``size`` times each extent in ``extents``.

    A view can merge the rows or the degree with static axes. So each extent comes with the product
    of the static sizes that vary more slowly than it within this axis.
    """

    size: int
    extents: tuple[tuple[Extent, int], ...] = ()

    def has(self, extent: Extent) -> bool:
        return any(name == extent for name, _ in self.extents)

    def has_rows(self) -> bool:
        return self.has("rows") or self.has("all")


UNIT = Axis(1)
ROWS = Axis(1, (("rows", 1),))
DEGREE = Axis(1, (("degree", 1),))
ALL = Axis(1, (("all", 1),))
Axes = tuple[Axis, ...]


def spans(axes: Sequence[Axis], extent: Extent) -> bool:
    """Whether one of the axes runs along the extent."""
    return any(axis.has(extent) for axis in axes)


def is_dynamic(axes: Sequence[Axis]) -> bool:
    """Whether the IR value starts with a dynamic axis."""
    return spans(axes, "degree") or spans(axes, "all")


def value_shape(axes: Sequence[Axis]) -> tuple[int, ...]:
    """The shape of the IR value of a tensor with these axes."""
    extents = [name for axis in axes for name, _ in axis.extents]
    if len(set(extents)) < len(extents):
        raise NotCompilable("it pairs each row or message with every other")
    return (DYNAMIC,) * is_dynamic(axes) + tuple(a.size for a in axes if a.size != 1)


def value_axis(axes: Sequence[Axis], dim: int) -> int:
    """Where static axis ``dim`` is, or would be, in the IR value."""
    return is_dynamic(axes) + sum(axis.size != 1 for axis in axes[:dim])


def require_static(axis: Axis) -> int:
    """The length of an axis that an op takes apart."""
    if axis.has_rows():
        raise NotCompilable("it mixes the rows of different edges or nodes")
    if axis.extents:
        raise NotCompilable("it depends on the order of the mailbox, or changes its length")
    return axis.size


def compute_dtype(dtype: torch.dtype) -> torch.dtype:
    """Half precision is held as f32, so that constants are not rounded."""
    return torch.float32 if dtype in (torch.float16, torch.bfloat16) else dtype


class Array(NamedTuple):
    """A tensor. ``indexes`` is an axis that its elements are known to be valid indices of."""

    value: Value
    axes: Axes
    indexes: Axis | None = None

    @property
    def dtype(self) -> torch.dtype:
        return self.value.type.dtype


def broadcast_axes(*arrays: Array) -> Axes:
    """By PyTorch's rule."""
    rank = max(len(array.axes) for array in arrays)
    padded = [(UNIT,) * (rank - len(array.axes)) + array.axes for array in arrays]
    choices = [set(axes) - {UNIT} or {UNIT} for axes in zip(*padded, strict=True)]
    if any(len(choice) > 1 for choice in choices):
        raise NotCompilable("it lines up the rows or the mailbox with another axis")
    return tuple(choice.pop() for choice in choices)


# For floats, integers and booleans.
_COMBINERS = {
    "sum": ("addf", "addi", "ori"),
    "prod": ("mulf", "muli", "andi"),
    "max": ("maximumf", "maxsi", "ori"),
    "min": ("minimumf", "minsi", "andi"),
}
_FLOAT_PREDICATES = {"eq": "oeq", "ne": "une", "lt": "olt", "le": "ole", "gt": "ogt", "ge": "oge"}


def combiner(kind: str, dtype: torch.dtype) -> str:
    """The ``arith`` op that a reduction folds with."""
    return "arith." + _COMBINERS[kind][0 if dtype.is_floating_point else 1 + (dtype == torch.bool)]


def identity(kind: str, dtype: torch.dtype) -> Number:
    """What a reduction starts from."""
    if kind in ("sum", "prod") or dtype == torch.bool:
        return int(kind in ("prod", "min"))
    if dtype.is_floating_point:
        return -math.inf if kind == "max" else math.inf
    return torch.iinfo(dtype).min if kind == "max" else torch.iinfo(dtype).max


class Emitter(ABC):
    """The few operations on arrays that every rule is made of."""

    def __init__(self, builder: Builder) -> None:
        self.builder = builder

    @abstractmethod
    def length(self) -> str:
        """That of the dynamic axis, as an ``index``."""

    def degree(self) -> Array:
        """The mailbox's length, as a number."""
        length = self.builder.emit(f"arith.index_cast {self.length()} : index to i64")
        return self.op(f"tensor.from_elements {length} : tensor<i64>", (), torch.int64)

    def op(self, text: str, axes: Sequence[Axis], dtype: torch.dtype) -> Array:
        """Add an op that gives a tensor with these axes."""
        return Array(self.builder.op(text, Type(value_shape(axes), dtype)), tuple(axes))

    def full(self, number: Number, axes: Sequence[Axis], dtype: torch.dtype) -> Array:
        """A constant."""
        type, text = Type(value_shape(axes), dtype), literal(number, dtype)
        scalar = self.builder.emit(
            f"arith.constant {text}" + ("" if dtype == torch.bool else f" : {type.element}")
        )
        sizes = f"[{self.length()}]" if is_dynamic(axes) else ""
        return self.op(f"tensor.splat {scalar}{sizes} : {type}", axes, dtype)

    def with_axes(self, array: Array, axes: Sequence[Axis]) -> Array:
        """The same static elements, in order, under other axes."""
        return Array(
            self.builder.reshape(array.value, value_shape(axes)), tuple(axes), array.indexes
        )

    def generic(
        self,
        loops: Sequence[Axis],
        inputs: Sequence[tuple[Array, Sequence[int]]],
        output: tuple[Array, Sequence[int]],
        body: Callable[..., str],
    ) -> Array:
        """A ``linalg.generic``. Each operand comes with the loop that each of its axes follows.

        ``body`` gets an element of each operand, and returns the name of the new output element.
        """

        def indices(array: Array, followed: Sequence[int]) -> list[str]:
            static = [
                f"d{i}" for axis, i in zip(array.axes, followed, strict=True) if axis.size != 1
            ]
            return ["m"] * is_dynamic(array.axes) + static

        names = indices(output[0]._replace(axes=tuple(loops)), range(len(loops)))
        operands = [*inputs, output]
        maps = [f"affine_map<({', '.join(names)}) -> ({', '.join(indices(*o))})>" for o in operands]
        kinds = ['"parallel"' if name in indices(*output) else '"reduction"' for name in names]
        values = [array.value for array, _ in operands]
        elements = [self.builder.name() for _ in values]
        result = values[-1]
        with self.builder.block() as lines:
            lines.append(f"linalg.yield {body(*elements)} : {result.type.element}")
        arguments = [
            f"{e}: {value.type.element}" for e, value in zip(elements, values, strict=True)
        ]
        ins = f"ins({typed_list(values[:-1])}) " if inputs else ""
        text = (
            f"linalg.generic {{indexing_maps = [{', '.join(maps)}], "
            f"iterator_types = [{', '.join(kinds)}]}} {ins}outs({typed_list([result])}) "
            f"{{ ^bb0({', '.join(arguments)}): {' '.join(lines)} }} -> {result.type}"
        )
        return self.op(text, output[0].axes, result.type.dtype)

    def rearrange(self, array: Array, axes: Sequence[Axis], places: Sequence[int]) -> Array:
        """Broadcast or transpose: axis ``i`` of ``array`` becomes axis ``places[i]``."""
        kept = [place for axis, place in zip(array.axes, places, strict=True) if axis.size != 1]
        if value_shape(axes) == array.value.type.shape and kept == sorted(kept):
            return array._replace(axes=tuple(axes))
        output = self.full(0, axes, array.dtype), range(len(axes))
        result = self.generic(axes, [(array, places)], output, lambda element, _: element)
        return result._replace(indexes=array.indexes)

    def broadcast(self, array: Array, axes: Sequence[Axis]) -> Array:
        """By PyTorch's rule."""
        broadcast_axes(array, array._replace(axes=tuple(axes)))
        return self.rearrange(array, axes, range(len(axes) - len(array.axes), len(axes)))

    def _aligned(self, arrays: Sequence[Array]) -> tuple[str, Array]:
        axes = broadcast_axes(*arrays)
        operands = [self.broadcast(array, axes) for array in arrays]
        return ", ".join(operand.value.name for operand in operands), operands[-1]

    def map(self, op: str, *arrays: Array) -> Array:
        """An elementwise op on arrays of one dtype."""
        operands, last = self._aligned(arrays)
        return self.op(f"{op} {operands} : {last.value.type}", last.axes, last.dtype)

    def compare(self, predicate: str, lhs: Array, rhs: Array) -> Array:
        """``predicate`` is one of eq, ne, lt, le, gt and ge."""
        operands, last = self._aligned([lhs, rhs])
        if last.dtype.is_floating_point:
            op = f"arith.cmpf {_FLOAT_PREDICATES[predicate]}"
        else:
            sign = "" if predicate in ("eq", "ne") else "u" if last.dtype == torch.bool else "s"
            op = f"arith.cmpi {sign}{predicate}"
        return self.op(f"{op}, {operands} : {last.value.type}", last.axes, torch.bool)

    def where(self, condition: Array, chosen: Array, other: Array) -> Array:
        """As ``torch.where``."""
        operands, last = self._aligned([condition, chosen, other])
        types = f"{last.value.type._replace(dtype=torch.bool)}, {last.value.type}"
        return self.op(f"arith.select {operands} : {types}", last.axes, last.dtype)

    def cast(self, array: Array, dtype: torch.dtype) -> Array:
        """As ``Tensor.to``."""
        source = array.dtype
        if source == dtype:
            return array
        if dtype == torch.bool:
            return self.compare("ne", array, self.full(0, (), source))
        is_wider = dtype.itemsize > source.itemsize or source == torch.bool
        if source.is_floating_point:
            op = "fptosi" if not dtype.is_floating_point else "extf" if is_wider else "truncf"
        elif dtype.is_floating_point:
            op = "uitofp" if source == torch.bool else "sitofp"
        else:
            op = "extui" if source == torch.bool else "extsi" if is_wider else "trunci"
        type = array.value.type
        text = f"arith.{op} {array.value} : {type} to {type._replace(dtype=dtype)}"
        return self.op(text, array.axes, dtype)

    def positions(self, axes: Sequence[Axis], dim: int) -> Array:
        """Each element's index along ``dim``, ready to broadcast against ``axes``."""
        axis = axes[dim]
        if axis != DEGREE:
            require_static(axis)
        own = [axis if i == dim % len(axes) else UNIT for i in range(len(axes))]
        zeros = self.full(0, own, torch.int64)
        if axis == UNIT:
            return zeros

        def position(_: str) -> str:
            index = self.builder.emit("linalg.index 0 : index")
            return self.builder.emit(f"arith.index_cast {index} : index to i64")

        return self.generic(own, [], (zeros, range(len(own))), position)._replace(indexes=axis)

    def reduce(self, kind: str, array: Array, dims: Sequence[int]) -> Array:
        """A sum, prod, max or min that keeps its axes. A tie shares the gradient evenly."""
        reduced = [array.axes[dim] for dim in dims]
        if any(axis.has_rows() for axis in reduced):
            require_static(ROWS)
        axes = [UNIT if dim in dims else axis for dim, axis in enumerate(array.axes)]
        if value_shape(axes) == array.value.type.shape:
            return array._replace(axes=tuple(axes))
        loops, op = range(len(axes)), combiner(kind, array.dtype)
        start = self.full(identity(kind, array.dtype), axes, array.dtype)

        def fold(element: str, total: str) -> str:
            return self.builder.emit(f"{op} {total}, {element} : {array.value.type.element}")

        return self.generic(array.axes, [(array, loops)], (start, loops), fold)

    def aggregate(self, kind: str, array: Array) -> Array:
        """A builtin reducer along the mailbox, whose axis stays with length 1."""
        axes = [UNIT if axis == DEGREE else axis for axis in array.axes]
        types = f"{array.value.type} -> {Type(value_shape(axes), array.dtype)}"
        return self.op(f"graph.aggregate {kind} {array.value} : {types}", axes, array.dtype)
