"""What the rules work with, in a region and between graph ops alike."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import sympy
import torch
from torch import fx

from edgewise.capture.arrays import Array, Axes, Emitter, Extent, compute_dtype
from edgewise.ir_text import Builder, NotCompilable, Value


class Context(Emitter):
    """``node`` is the ATen op being imported."""

    def __init__(self, builder: Builder, node: fx.Node) -> None:
        super().__init__(builder)
        self.node = node
        self.symbols: dict[sympy.Symbol, Callable[[], Array]] = {}

    @abstractmethod
    def axes_of(self, sizes: Any) -> Axes:
        """The axes of a shape."""

    @abstractmethod
    def number(self, expression: sympy.Basic) -> Array:
        """A symbolic number, as an array of rank 0."""

    @abstractmethod
    def random_source(self, per_message: bool) -> tuple[Value, int, Value]:
        """The seed, a new stream and the id for a ``graph.random``."""

    def is_degree(self, size: torch.SymInt) -> bool:
        """Whether the size is the length of a mailbox."""
        return False

    @property
    def example(self) -> Any:
        """The fake result of the current op."""
        return self.node.meta["val"]

    @property
    def dtype(self) -> torch.dtype:
        """The dtype that the current op's result is held in."""
        return compute_dtype(self.example.dtype)

    def array(self, value: Value, axes: Axes) -> Array:
        """A stored value, in the shape and the dtype that rules expect."""
        array = self.with_axes(Array(value, axes), axes)
        return self.cast(array, compute_dtype(array.dtype))

    def operand(self, value: Any, dtype: torch.dtype | None = None) -> Array:
        """An array, a number or a symbolic number as an array, by default of the result's dtype."""
        dtype = dtype or self.dtype
        if isinstance(value, int | float):
            return self.full(value, (), dtype)
        if not isinstance(value, Array | torch.SymInt | torch.SymFloat | torch.SymBool):
            raise NotCompilable(f"it has the operand {value!r}")
        return self.cast(value if isinstance(value, Array) else self.number(value.node.expr), dtype)

    def check(self, result: Array) -> None:
        """A rule that disagrees with PyTorch on the type must not give a wrong number."""

        def outline(axes: Axes) -> list[tuple[int, set[Extent]]]:
            return [(axis.size, {name for name, _ in axis.extents}) for axis in axes]

        example = self.example
        expected = outline(self.axes_of(example.shape)), self.dtype
        if (outline(result.axes), result.dtype) != expected:
            raise NotCompilable(f"it gives {example.dtype} of shape {tuple(example.shape)}")
