"""Writes an exported model's files."""

import json
import os
import platform
import re
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor, nn

from edgewise import _native, ir
from edgewise.deploy.function import write_function
from edgewise.deploy.loading import MANIFEST, VERSION
from edgewise.deploy.tracing import trace
from edgewise.errors import ExportError
from edgewise.ir_text import NotCompilable

_ANY_CPU = {"x86_64": ["x86-64", "x86-64-v3", "x86-64-v4"], "aarch64": ["aarch64"]}


def write_folder(
    model: nn.Module,
    arguments: Sequence[Any],
    keywords: Mapping[str, Any],
    folder: Path,
    target: str | Sequence[str] | None,
    name: str | None,
) -> None:
    """Files are replaced only once all are made."""
    if not isinstance(model, nn.Module):
        raise TypeError(f"expected a torch.nn.Module, got {type(model).__name__}")
    model = getattr(model, "_orig_mod", model)
    name = _identifier(folder.resolve().name) if name is None else name
    if any(nn.parameter.is_lazy(tensor) for tensor in model.parameters()):
        raise ValueError("the model has lazy parameters; call it once before it is exported")
    state = {key: value for key, value in model.state_dict().items() if isinstance(value, Tensor)}
    try:
        text, manifest = write_function(trace(model, arguments, keywords), list(state))
    except NotCompilable as failure:
        raise ExportError(str(failure)) from failure.__cause__
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".edgewise-", dir=folder) as temporary:
        staged = Path(temporary)
        try:
            _native.compile_to_folder(text, staged, name, *_targets(target))
        except ir.CompileError as error:
            raise ExportError(str(NotCompilable.from_diagnostic(str(error)))) from error
        # Copies, since the format has no place for weights that are tied.
        weights = {key: value.to("cpu", copy=True).contiguous() for key, value in state.items()}
        (staged / f"{name}.safetensors").write_bytes(safetensors.torch.save(weights))
        (staged / f"{name}.mlir").write_text(text, encoding="ascii")
        manifest = {"version": VERSION, "name": name, **manifest}
        (staged / MANIFEST).write_text(json.dumps(manifest, indent=1) + "\n", encoding="ascii")
        for file in list(staged.iterdir()):
            os.replace(file, folder / file.name)


def _identifier(text: str) -> str:
    name = "_".join(re.findall("[A-Za-z0-9]+", text))[:64]
    # Of the one-letter names, "c" and "m" would hide the system's libraries.
    is_usable = len(name) > 1 and not re.match(r"\d|ew(_|$)", name)
    return name if is_usable else f"model_{name}".rstrip("_")


def _targets(target: str | Sequence[str] | None) -> tuple[str, str]:
    """The CPUs and the GPUs, each joined by commas."""
    if target is None:
        target = _ANY_CPU[platform.machine()]
    names = [name.strip() for name in (target.split(",") if isinstance(target, str) else target)]
    if not names or not all(names):
        raise ValueError(f"target must name CPUs or GPUs, got {target!r}")
    gpus = [name for name in names if name.startswith("sm_")]
    return ",".join(name for name in names if name not in gpus), ",".join(gpus)
