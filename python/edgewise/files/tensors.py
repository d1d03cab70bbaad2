"""Dense tensors as stretches of an archive's flat arrays.

Small tensors of one dtype share an array, since each member of an archive costs time and room.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from edgewise.errors import DGLError
from edgewise.files.archive import Archive
from edgewise.files.contents import Array

_SHARED_ARRAY_BYTES = 2**20
_IN_NUMPY = {
    *(torch.bool, torch.int8, torch.int16, torch.int32, torch.int64),
    *(torch.uint8, torch.uint16, torch.uint32, torch.uint64),
    *(torch.float16, torch.float32, torch.float64, torch.complex64, torch.complex128),
}
_BITS = {1: torch.uint8, 2: torch.uint16, 4: torch.uint32, 8: torch.uint64}


def dtype_name(dtype: torch.dtype) -> str:
    """PyTorch's name, such as "bfloat16"."""
    return str(dtype).removeprefix("torch.")


def dtype_named(name: str) -> torch.dtype:
    """The inverse of ``dtype_name``, for all but the quantized dtypes."""
    dtype = vars(torch).get(name)
    if not isinstance(dtype, torch.dtype) or name.startswith("q"):
        raise DGLError(f"{name!r} is no dtype of a plain tensor in this PyTorch")
    return dtype


def _stored_dtype(dtype: torch.dtype) -> torch.dtype:
    return dtype if dtype in _IN_NUMPY else _BITS[dtype.itemsize]


class TensorWriter:
    """Gathers the parts of each array."""

    def __init__(self) -> None:
        self.arrays: dict[str, list[Array]] = {}
        self._open: dict[torch.dtype, tuple[str, int]] = {}

    def add(self, tensor: Tensor) -> dict[str, Any]:
        """Where the tensor will be found."""
        dtype = tensor.dtype
        flat = tensor.detach().cpu().resolve_conj().resolve_neg().reshape(-1)
        name, start = self._open.get(dtype, ("", 0))
        if not name or (start + flat.numel()) * dtype.itemsize > _SHARED_ARRAY_BYTES:
            name, start = f"{dtype_name(dtype)}_{len(self.arrays)}", 0
        self.arrays.setdefault(name, []).append(flat.view(_stored_dtype(dtype)).numpy())
        self._open[dtype] = name, start + flat.numel()
        return {"dtype": dtype_name(dtype), "shape": [*tensor.shape], "array": name, "start": start}


class TensorReader:
    """Reads only the arrays that are asked for, and gives each tensor memory of its own."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._shared: dict[str, Array] = {}

    def get(self, place: dict[str, Any]) -> Tensor:
        """The tensor that ``TensorWriter.add`` placed."""
        name, start, shape = place["array"], place["start"], place["shape"]
        dtype, count = dtype_named(place["dtype"]), math.prod(map(int, shape))
        array = self._shared[name] if name in self._shared else self._archive.array(name)
        if array.ndim != 1 or not 0 <= start <= start + count <= len(array):
            raise DGLError(f"the array {name!r}, of shape {array.shape}, does not hold {place}")
        if count < len(array):
            self._shared[name] = array
        flat = torch.from_numpy(
            np.array(array[start : start + count]) if name in self._shared else array
        )
        if flat.dtype != _stored_dtype(dtype):
            raise DGLError(f"the array {name!r}, of {array.dtype}, does not hold {place}")
        return flat.view(dtype).reshape(shape).detach()
