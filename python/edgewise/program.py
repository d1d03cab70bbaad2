"""IR text as a differentiable PyTorch function."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from edgewise import ir

Argument = ir.Graph | Tensor | float | int | bool | None


def cache_folder() -> Path | None:
    """Where compiled kernels are kept; an empty ``EDGEWISE_CACHE`` turns the cache off."""
    folder = os.environ.get("EDGEWISE_CACHE")
    if folder is None:
        return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "edgewise")
    return Path(folder) if folder else None


class Program:
    """The one public function of some IR text, compiled on first use and for each set of gradients.

    Calling it takes the arguments of ``edgewise.ir.Function`` and returns a tuple of tensors,
    which can be differentiated any number of times.
    """

    def __init__(self, text: str, name: str = "<program>") -> None:
        self.text = text
        self.name = name
        self._plain: ir.Module | None = None

    def __call__(self, *arguments: Argument) -> tuple[Tensor, ...]:
        results = self.compile()(*arguments)
        return results if isinstance(results, tuple) else (results,)

    def compile(self) -> ir.Module:
        """Compile the function without gradients now. Raises ``edgewise.ir.CompileError``."""
        if self._plain is None:
            self._plain = ir.compile(self.text, name=self.name)
        return self._plain

    def remarks(self, *arguments: Argument) -> dict[str, list[str]]:
        """The compiler's decisions for this call, under "forward" and perhaps "backward"."""
        return {"forward": self.compile().remarks}
