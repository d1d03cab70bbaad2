"""What runs in the place of a region."""

import functools
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd import forward_ad

from edgewise import ir
from edgewise.errors import FallbackWarning
from edgewise.ir_text import NotCompilable
from edgewise.models.importer import GRAPH_TYPE
from edgewise.models.sizes import expression_of
from edgewise.passing import report
from edgewise.passing.plan import draw_seed, program_for
from edgewise.program import Argument, Program
from edgewise.structure import Structure


class Layout(NamedTuple):
    """How PyTorch would have laid out a result. Later code may take views that need just that."""

    rows_axis: int
    # The axes from the slowest in memory to the fastest. None if that is their own order.
    order: list[int] | None

    @staticmethod
    def of(example: Tensor, rows_axis: int) -> "Layout":
        strides = [expression_of(stride) for stride in example.stride()]
        steps = [int(each.subs(dict.fromkeys(each.free_symbols, 2))) for each in strides]
        order = sorted(range(len(steps)), key=lambda axis: -steps[axis])
        long = [axis for axis in order if expression_of(example.shape[axis]) != 1]
        return Layout(rows_axis, None if long == sorted(long) else order)

    def restore(self, result: Tensor) -> Tensor:
        """A program's result has its rows first, and is contiguous."""
        if self.order is None:
            return result.movedim(0, self.rows_axis).contiguous() if self.rows_axis else result
        in_memory = result.movedim(0, self.rows_axis).permute(self.order).contiguous()
        return in_memory.movedim(list(range(len(self.order))), self.order)


@dataclass(eq=False)
class Fused:
    """Takes the structure, the program's inputs, and a tuple of arguments for ``original``.

    That is the PyTorch code that the program replaces. It runs if there is no structure, because an
    id is out of range or counts from the end, so that the result or the error is PyTorch's own.
    """

    text: str
    takes_seed: bool
    # Where PyTorch has the rows of each input.
    input_axes: Sequence[int]
    layouts: Sequence[Layout]
    original: Callable[..., tuple[Tensor, ...]]
    title: str
    saved_bytes_per_edge: int
    refusal: NotCompilable | None = None

    def __call__(
        self, structure: Structure | None, inputs: Sequence[Tensor], given: Sequence[Any]
    ) -> Sequence[Tensor]:
        if structure is None:
            return self._fall_back("an id is negative or out of range", given)
        if forward_ad._current_level >= 0 or torch._C._are_functorch_transforms_active():
            return self._fall_back("it is called in forward mode, or under torch.func", given)
        if self.refusal:
            return self._fall_back(str(self.refusal), given)
        program = _program(self.text, structure.native_dtype)
        if any(self.input_axes):
            pairs = zip(inputs, self.input_axes, strict=True)
            inputs = [x.movedim(axis, 0) if axis else x for x, axis in pairs]
        arguments: list[Argument] = [structure.native, *inputs]
        if self.takes_seed:
            arguments.append(draw_seed(structure.device))
        try:
            results = program(*arguments)
        except ir.CompileError as error:
            self.refusal = NotCompilable.from_diagnostic(str(error))
            text = f"{self.refusal}; the layer runs in PyTorch instead, and stores values per edge"
            warnings.warn(text, FallbackWarning, stacklevel=2)
            return self._fall_back(str(self.refusal), given)
        saved = self.saved_bytes_per_edge * structure.num_edges
        report.note_program(self.title, program, arguments, saved)
        return list(map(Layout.restore, self.layouts, results))

    def _fall_back(self, reason: str, given: Sequence[Any]) -> Sequence[Tensor]:
        report.note(report.Step(f"in PyTorch: {self.title}", fallback=reason), is_drawn=False)
        return self.original(*given)


@functools.lru_cache(maxsize=1024)
def _program(text: str, id_dtype: torch.dtype) -> Program:
    is_wide = id_dtype == torch.int64
    return program_for(text.replace(f": {GRAPH_TYPE}", ": !graph.graph<i64>") if is_wide else text)
