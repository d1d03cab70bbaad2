"""What runs in the place of a region."""

import functools
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from edgewise import ir
from edgewise.capture.builder import NotCompilable
from edgewise.errors import FallbackWarning
from edgewise.models.importer import GRAPH_TYPE
from edgewise.passing import report
from edgewise.passing.plan import draw_seed, program_for
from edgewise.program import Argument, Program
from edgewise.structure import Structure


@dataclass(eq=False)
class Fused:
    """Takes the structure, the program's inputs, and a tuple of arguments for ``original``.

    That is the PyTorch code that the program replaces. It runs if there is no structure, because an
    id is out of range or counts from the end, so that the result or the error is PyTorch's own.
    """

    text: str
    takes_seed: bool
    # Where PyTorch has the rows of each input and output.
    input_axes: Sequence[int]
    output_axes: Sequence[int]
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
        arguments: list[Argument] = [structure.native, *_moved(inputs, self.input_axes, True)]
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
        return _moved(results, self.output_axes, False)

    def _fall_back(self, reason: str, given: Sequence[Any]) -> Sequence[Tensor]:
        report.note(report.Step(f"in PyTorch: {self.title}", fallback=reason), is_drawn=False)
        return self.original(*given)


def _moved(tensors: Sequence[Tensor], axes: Sequence[int], to_front: bool) -> Sequence[Tensor]:
    if not any(axes):
        return tensors
    # Later code may take any view that was valid when it was traced, as all are of dense memory.
    return [
        x.movedim(axis, 0) if to_front else x.movedim(0, axis).contiguous() if x.dim() else x
        for x, axis in zip(tensors, axes, strict=True)
    ]


@functools.lru_cache(maxsize=1024)
def _program(text: str, id_dtype: torch.dtype) -> Program:
    is_wide = id_dtype == torch.int64
    return program_for(text.replace(f": {GRAPH_TYPE}", ": !graph.graph<i64>") if is_wide else text)
