"""Turns what callers pass into tensors, dtypes, devices and shapes, sharing what it can."""

import operator
import reprlib
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from edgewise.devices import CPU, Device, as_device
from edgewise.errors import DGLError

Array: TypeAlias = Any
"""A tensor, a NumPy array, or nested lists."""
Dtype: TypeAlias = Any
"""A PyTorch or NumPy dtype, or its name."""

_SIGNED = (torch.int8, torch.int16, torch.int32, torch.int64)
_UNSIGNED = (torch.uint8, torch.uint16, torch.uint32, torch.uint64)
FLOAT_TYPES = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
VALUE_TYPES = frozenset((torch.bool, *_SIGNED, *_UNSIGNED, *FLOAT_TYPES))


def as_index(array: Array, what: str) -> Tensor:
    """Integers as an int32 tensor if they are that, and otherwise as int64."""
    if not isinstance(array, Tensor):
        numbers = _as_numpy(array, what)
        if not numbers.size and not _has_dtype(array):
            numbers = numbers.astype(np.int64)
        if numbers.dtype == object and all(isinstance(n, int) for n in numbers.flat):
            raise ValueError(f"{what} must fit int64, got {reprlib.repr(array)}")
        if numbers.dtype.kind not in "iu":
            raise TypeError(f"{what} must be integers, got {numbers.dtype}")
        array = _from_numpy(numbers)
    index: Tensor = array
    if index.dtype not in _SIGNED + _UNSIGNED:
        raise TypeError(f"{what} must be integers, got {index.dtype}")
    wide = index if index.dtype == torch.int32 else index.long()
    if index.dtype == torch.uint64 and wide.numel() and wide.min() < 0:
        raise ValueError(f"{what} must fit int64, got {int(wide.min()) + 2**64}")
    return wide


def of_one_dtype(*indices: Tensor) -> tuple[Tensor, ...]:
    """The results of ``as_index``, widened if they differ."""
    if len({index.dtype for index in indices}) == 1:
        return indices
    return tuple(index.long() for index in indices)


def as_values(array: Array, dtype: Dtype = None) -> Tensor:
    """Numbers as a tensor. Python's floats get PyTorch's default dtype."""
    wanted = None if dtype is None else as_dtype(dtype)
    if is_list_of(array, Tensor):
        if len({row.shape for row in array}) > 1:
            raise ValueError(f"the values must have one shape, got {reprlib.repr(array)}")
        array = torch.stack(list(array))
    if not isinstance(array, Tensor):
        numbers = _as_numpy(array, "the values")
        if numbers.dtype.kind not in "biuf" or numbers.itemsize > 8:
            raise TypeError(f"expected booleans, integers or floats, got {reprlib.repr(array)}")
        if wanted is None and numbers.dtype.kind == "f" and not _has_dtype(array):
            wanted = torch.get_default_dtype()
        array = _from_numpy(numbers)
    values: Tensor = array if wanted is None else array.to(wanted)
    return values


def as_dtype(dtype: Dtype) -> torch.dtype:
    """One of ``VALUE_TYPES``."""
    found = dtype
    if not isinstance(dtype, torch.dtype):
        found = getattr(torch, dtype if isinstance(dtype, str) else np.dtype(dtype).name, None)
    if not isinstance(found, torch.dtype) or found not in VALUE_TYPES:
        raise TypeError(f"the dtype must be boolean, integer or floating-point, got {dtype!r}")
    return found


def as_usable_device(device: Device) -> torch.device:
    """The device as a tensor there would name it. Paddle's "gpu" is "cuda"."""
    if isinstance(device, str) and device.partition(":")[0] == "gpu":
        device = device.replace("gpu", "cuda", 1)
    try:
        return as_device(device, CPU)
    except DGLError as error:
        raise ValueError(*error.args) from None


def as_target(first: Any, dtype: Dtype) -> tuple[torch.device | None, torch.dtype | None]:
    """The device and the dtype that the arguments of ``to`` ask for."""
    if hasattr(first, "shape") and isinstance(getattr(first, "dtype", None), torch.dtype):
        return as_usable_device(first.device), as_dtype(first.dtype)
    is_dtype_name = isinstance(first, str) and isinstance(getattr(torch, first, None), torch.dtype)
    if dtype is None and (is_dtype_name or not isinstance(first, Device)):
        first, dtype = None, first
    device = None if first is None else as_usable_device(first)
    return device, None if dtype is None else as_dtype(dtype)


def as_shape(shape: Any) -> tuple[int, ...]:
    """Whole numbers that the runtime can take."""
    try:
        lengths = tuple(map(operator.index, shape))
    except TypeError:
        raise TypeError(f"a shape is a sequence of integers, got {reprlib.repr(shape)}") from None
    if any(abs(length) >= 2**63 for length in lengths):
        raise ValueError(f"a shape's lengths must fit int64, got {reprlib.repr(lengths)}")
    return lengths


def as_axis(axis: int, rank: int) -> int:
    """An axis from 0 on, given one that may count from the end."""
    if not -rank <= operator.index(axis) < rank:
        raise ValueError(f"a tensor of rank {rank} has no axis {axis}")
    return operator.index(axis) % rank


def is_list_of(value: object, kind: Any) -> bool:
    """Whether it is a list or a tuple of instances, and not empty."""
    if not isinstance(value, list | tuple) or not value:
        return False
    return all(isinstance(item, kind) for item in value)


def _has_dtype(array: Array) -> bool:
    while isinstance(array, list | tuple) and array:
        array = array[0]
    return hasattr(array, "__array__")


def _as_numpy(array: Array, what: str) -> np.ndarray:
    try:
        return np.asarray(array)
    except ValueError:
        raise ValueError(f"{what} have rows of different lengths: {reprlib.repr(array)}") from None


def _from_numpy(array: np.ndarray) -> Tensor:
    # PyTorch has no read-only tensors, negative strides or foreign byte order.
    plain = np.dtype(f"={array.dtype.kind}{array.itemsize}")
    has_odd_stride = any(stride < 0 or stride % array.itemsize for stride in array.strides)
    if has_odd_stride or not array.flags.writeable or not array.dtype.isnative:
        array = array.astype(plain, order="C")
    return torch.from_numpy(array.view(plain))
