"""A trained model as a C library, which needs neither Python nor PyTorch."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from torch import nn

from edgewise.deploy.loading import ExportedModel

__all__ = ["ExportedModel", "export", "load"]


def export(
    model: nn.Module,
    example_inputs: Any,
    path: str | os.PathLike[str],
    target: str | Sequence[str] | None = None,
    *,
    name: str | None = None,
    kwargs: Mapping[str, Any] | None = None,
) -> Path:
    """Compile ``model(*example_inputs, **kwargs)``, in eval mode, into the folder ``path``.

    The folder gets ``NAME.mlir``, ``NAME.safetensors``, ``NAME.h``, ``libNAME.so``, ``libNAME.a``
    and ``edgewise.json``. ``name`` defaults to the folder's. Only the example's dtypes and widths
    are kept: the numbers of nodes, edges and graphs may differ from call to call.

    ``target`` lists CPUs by LLVM's names, of which the loader takes the best, or "aarch64", or GPUs
    such as "sm_90". By default the code runs on any CPU of this machine's architecture.

    Raises ``ExportError``, with the model's line, for what cannot be compiled.
    """
    # This imports Dynamo, which takes a second.
    from edgewise.deploy.folder import write_folder

    arguments = example_inputs if isinstance(example_inputs, tuple) else (example_inputs,)
    write_folder(model, arguments, kwargs or {}, Path(path), target, name)
    return Path(path)


def load(
    path: str | os.PathLike[str], weights: str | os.PathLike[str] | None = None
) -> ExportedModel:
    """The model that ``export`` wrote to that folder, with its own weights or another file's.

    That runs the folder's code: trust it. Raises ``FileNotFoundError``, or ``ValueError`` for a
    file that is damaged, of a later version, or for another model or CPU.
    """
    return ExportedModel(Path(path), weights)
