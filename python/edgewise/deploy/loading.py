"""Calls an exported model from Python, through the same library and runtime as C does."""

import ast
import json
import os
import reprlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

from edgewise import _native, ir
from edgewise.deploy.inputs import Inputs, Leaf, by_name
from edgewise.random import draw_seed
from edgewise.structure import Structure

MANIFEST = "edgewise.json"
VERSION = 1


class ExportedModel:
    """Takes what the model took, and returns what it returned. Any thread may call it."""

    def __init__(self, folder: Path, weights: str | os.PathLike[str] | None = None) -> None:
        path = folder / MANIFEST
        try:
            manifest = json.loads(path.read_bytes())
            if manifest["version"] != VERSION:
                raise ValueError(
                    f"it has format version {manifest['version']!r}, "
                    f"and this Edgewise reads version {VERSION}"
                )
            name, self._parameters = manifest["name"], manifest["parameters"]
            self._paths, self._constants = set(manifest["paths"]), manifest["constants"]
            self._sources, self._row_axes = manifest["inputs"], manifest["row_axes"]
            self._layout = ast.literal_eval(manifest["results"])
            _check_manifest(manifest, self._layout)
        except (KeyError, MemoryError, RecursionError, SyntaxError, TypeError, ValueError) as error:
            reason = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise ValueError(f"cannot read {path}: {reason}") from error
        self._path = path
        weights = folder / f"{name}.safetensors" if weights is None else weights
        self._native = _native.Model(folder / f"lib{name}.so", Path(weights))

    def load_weights(self, path: str | os.PathLike[str]) -> None:
        """Take the weights from a safetensors file of the model's ``state_dict()``."""
        self._native.set_weights(Path(path))

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        named = by_name(self._parameters, arguments, keywords)
        inputs = Inputs(named)
        self._require_like_the_example(named, inputs)
        with torch.no_grad():
            results = self._native(*[_value(source, inputs.leaves) for source in self._sources])
        tensors = results if isinstance(results, tuple) else (results,)
        if len(tensors) != len(self._row_axes) or any(
            axis and axis >= tensor.ndim
            for axis, tensor in zip(self._row_axes, tensors, strict=True)
        ):
            raise ValueError(f"the results in {self._path} are not those of its library")

        def result(index: int) -> Tensor:
            axis, tensor = self._row_axes[index], torch.as_tensor(tensors[index])
            return tensor.movedim(0, axis) if axis else tensor

        return tree_map_only(int, result, self._layout)

    def _require_like_the_example(self, named: Mapping[str, Any], inputs: Inputs) -> None:
        """Whatever differs here may have sent the model down another branch."""
        if named.keys() != set(self._parameters):
            raise TypeError(
                f"the model was exported with the inputs {self._parameters}, got {list(named)}"
            )
        for path in self._constants.keys() | inputs.constants.keys():
            old, new = self._constants.get(path, "a tensor"), inputs.constants.get(path, "a tensor")
            if old != new:
                raise ValueError(f"the model was exported with {old} as {path}, got {new}")
        for path in inputs.leaves.keys() - self._paths:
            if path.endswith(_OPTIONAL_FIELDS):
                raise ValueError(f"the model was exported without {path}")


_OPTIONAL_FIELDS = (".batch", ".edge_attr", ".edge_weight")


def _check_manifest(manifest: Mapping[str, Any], layout: Any) -> None:
    def is_list(name: str, fits: Callable[[Any], bool]) -> bool:
        return isinstance(manifest[name], list) and all(map(fits, manifest[name]))

    axes = manifest["row_axes"]
    verdicts = {
        "name": isinstance(manifest["name"], str) and manifest["name"].isidentifier(),
        "parameters": is_list("parameters", lambda name: isinstance(name, str)),
        "paths": is_list("paths", lambda path: isinstance(path, str)),
        "constants": isinstance(manifest["constants"], dict),
        "inputs": is_list("inputs", _is_source),
        "row_axes": is_list("row_axes", lambda axis: type(axis) is int and axis >= 0),
        "results": not isinstance(axes, list)
        or all(
            leaf is None or (type(leaf) is int and 0 <= leaf < len(axes))
            for leaf in tree_leaves(layout)
        ),
    }
    for name, is_sound in verdicts.items():
        if not is_sound:
            raise ValueError(f"its {name!r} is damaged: {reprlib.repr(manifest[name])}")


def _is_source(source: Any) -> bool:
    match source:
        case {"kind": "edges", "path": str(), **rest}:
            # A graph object has its own counts.
            return "counts" not in rest or (
                isinstance(counts := rest["counts"], list)
                and len(counts) == 2
                and all(
                    _is_source(n) and n["kind"] in ("constant", "count", "size") for n in counts
                )
            )
        case {"kind": "count" | "size" | "tensor", "path": str()} | {"kind": "seed"}:
            return True
        case {"kind": "constant", "value": int(value)}:
            return 0 <= value < 2**63
    return False


def _value(source: Mapping[str, Any], leaves: Mapping[str, Leaf]) -> Any:
    kind = source["kind"]
    if kind == "seed":
        return (draw_seed() + 2**63) % 2**64 - 2**63
    if kind == "constant":
        return source["value"]
    if source["path"] not in leaves:
        raise ValueError(f"the model needs {source['path']}")
    value = leaves[source["path"]].get()
    if kind == "count":
        return len(value) if isinstance(value, Tensor) else value
    if kind == "size":
        return int(value.max()) + 1 if value.numel() else 0
    if kind == "tensor":
        return value
    if isinstance(value, Structure):
        return value.native
    if leaves[source["path"]].kind != "edges":
        got = f"{value.dtype} of shape {tuple(value.shape)}"
        raise ValueError(f"{source['path']} must be 2 rows of ids, got {got}")
    if "counts" not in source:
        raise ValueError(f"the model was exported with a graph as {source['path']}, got a tensor")
    # An id that is out of range stays so.
    src, dst = value.clamp(-1, 2**31 - 1).int()
    return ir.Graph(src, dst, *[_value(count, leaves) for count in source["counts"]])
