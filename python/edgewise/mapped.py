"""Memory-mapped NumPy arrays as tensors."""

import mmap
import os
from typing import Any

import numpy as np
import torch
from torch import Tensor

from edgewise.errors import DGLError

# Linux's flag for a mapping that may be larger than the memory which could back a copy of it.
_MAP_NORESERVE = getattr(mmap, "MAP_NORESERVE", 0x4000)


def as_tensor(array: "np.memmap[Any, Any]") -> Tensor:
    """A tensor over the same file, of which nothing is read.

    PyTorch has no read-only tensors, and a write to a read-only mapping would end the process. So
    such a file is mapped again, and writes go to private copies of their pages.
    """
    try:
        return torch.from_numpy(array if array.flags.writeable else _mapped_privately(array))
    except (TypeError, ValueError) as error:
        raise DGLError(f"this memory map of {array.dtype} cannot be a tensor: {error}") from None


def _mapped_privately(array: Any) -> Any:
    old = array._mmap
    if old is None or array.filename is None:
        return array
    try:
        with open(array.filename, "rb") as file:
            if os.fstat(file.fileno()).st_size != old.size():  # It has been replaced.
                return array
            start = array.offset - array.offset % mmap.ALLOCATIONGRANULARITY
            new = mmap.mmap(
                file.fileno(), len(old), mmap.MAP_PRIVATE | _MAP_NORESERVE, offset=start
            )
    except OSError:
        return array
    new.madvise(mmap.MADV_RANDOM)  # Reading ahead would fetch rows that no batch asked for.
    offset = array.ctypes.data - np.frombuffer(old, np.uint8).ctypes.data
    return np.ndarray(array.shape, array.dtype, new, offset, array.strides)
