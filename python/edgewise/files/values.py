"""Fields, labels and attributes as JSON: a plain value, or an object whose one key is its kind."""

import math
import reprlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from edgewise.errors import DGLError
from edgewise.files.tensors import TensorReader, TensorWriter
from edgewise.sparse.pattern import checked
from edgewise.sparse.tensor import SparseTensor, entries_of

_TORCH_LAYOUTS = {
    "coo": torch.sparse_coo,
    "csr": torch.sparse_csr,
    "csc": torch.sparse_csc,
    "bsr": torch.sparse_bsr,
    "bsc": torch.sparse_bsc,
}


def encode_items(items: Mapping[Any, Any], writer: TensorWriter, what: str) -> list[list[Any]]:
    """Pairs of a name and a value, since JSON's own keys are only strings."""
    pairs = []
    for name, value in items.items():
        try:
            pairs.append([_encode(name, writer), _encode(value, writer)])
        except (DGLError, TypeError, ValueError, RuntimeError) as error:
            raise DGLError(f"{what} {reprlib.repr(name)} cannot be saved: {error}") from error
    return pairs


def decode_items(pairs: list[list[Any]], reader: TensorReader) -> dict[Any, Any]:
    """The inverse of ``encode_items``."""
    return {_decode(name, reader): _decode(value, reader) for name, value in pairs}


def _encode(value: Any, writer: TensorWriter) -> Any:
    kind = type(value)
    if value is None or kind in (bool, int, str):
        return value
    if kind is float:
        return value if math.isfinite(value) else {"float": repr(value)}
    if kind is np.str_:
        return str(value)
    if kind in (list, tuple):
        return {kind.__name__: [_encode(item, writer) for item in value]}
    if kind is dict:
        return {"dict": [[_encode(k, writer), _encode(v, writer)] for k, v in value.items()]}
    if kind is np.ndarray or isinstance(value, np.generic):
        place = writer.add(torch.from_numpy(np.array(value)))
        return {"numpy" if kind is np.ndarray else "numpy_scalar": place}
    if isinstance(value, Tensor):
        return _encode_tensor(value, writer)
    if isinstance(value, SparseTensor):
        return _encode_sparse(value, writer)
    raise DGLError(f"it holds a {kind.__name__}, and only tensors and plain values are saved")


def _encode_tensor(tensor: Tensor, writer: TensorWriter) -> dict[str, Any]:
    for kind in "quantized", "nested", "meta", "mkldnn":
        if getattr(tensor, f"is_{kind}"):
            raise DGLError(f"it is a {kind} tensor")
    flag = {"requires_grad": True} if tensor.requires_grad else {}
    tensor = tensor.detach()
    if tensor.layout == torch.strided:
        return {"tensor": writer.add(tensor) | flag}
    layout = str(tensor.layout).removeprefix("torch.sparse_")
    if layout == "coo":
        indices, values = [tensor._indices()], tensor._values()
    elif layout in ("csr", "bsr"):
        indices, values = [tensor.crow_indices(), tensor.col_indices()], tensor.values()
    else:
        indices, values = [tensor.ccol_indices(), tensor.row_indices()], tensor.values()
    parts = {
        "layout": layout,
        "shape": [*tensor.shape],
        "indices": [writer.add(array) for array in indices],
        "values": writer.add(values),
        "coalesced": layout == "coo" and tensor.is_coalesced(),
    }
    return {"torch_sparse": parts | flag}


def _encode_sparse(tensor: SparseTensor, writer: TensorWriter) -> dict[str, Any]:
    pattern, values = entries = entries_of(tensor)
    entries.check()  # The arrays may be the user's, and have changed into some that would not load.
    parts = {
        "layout": tensor.layout,
        "shape": [*tensor.shape],
        "offsets": None if pattern.offsets is None else writer.add(pattern.offsets),
        "indices": writer.add(pattern.matrix() if tensor.layout == "coo" else pattern.vectors()[0]),
        "values": _encode_tensor(values, writer),
    }
    return {"sparse": parts}


def _decode(value: Any, reader: TensorReader) -> Any:
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    match kind:
        case "float":
            return float(content)
        case "list":
            return [_decode(item, reader) for item in content]
        case "tuple":
            return tuple(_decode(item, reader) for item in content)
        case "dict":
            return decode_items(content, reader)
        case "numpy":
            return reader.get(content).numpy()
        case "numpy_scalar":
            return reader.get(content).numpy()[()]
        case "tensor":
            return reader.get(content).requires_grad_("requires_grad" in content)
        case "sparse":
            return _sparse(content, reader)
        case "torch_sparse":
            return _torch_sparse(content, reader).requires_grad_("requires_grad" in content)
    raise DGLError(f"a value is of the unknown kind {kind!r}")


def _sparse(parts: dict[str, Any], reader: TensorReader) -> SparseTensor:
    offsets = parts["offsets"] and reader.get(parts["offsets"])
    indices, values = reader.get(parts["indices"]), _decode(parts["values"], reader)
    return SparseTensor(checked(parts["layout"], tuple(parts["shape"]), offsets, indices, values))


def _torch_sparse(parts: dict[str, Any], reader: TensorReader) -> Tensor:
    indices, values = [reader.get(place) for place in parts["indices"]], reader.get(parts["values"])
    layout, shape = _TORCH_LAYOUTS[parts["layout"]], parts["shape"]
    if layout == torch.sparse_coo:
        return torch.sparse_coo_tensor(
            indices[0], values, shape, is_coalesced=parts["coalesced"], check_invariants=True
        )
    return torch.sparse_compressed_tensor(
        indices[0], indices[1], values, shape, layout=layout, check_invariants=True
    )
