"""The devices that graphs can be on: the CPU and NVIDIA GPUs."""

from collections.abc import Callable, Hashable
from typing import Any, TypeAlias, TypeVar

import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from edgewise import ir
from edgewise.errors import DGLError

Device: TypeAlias = torch.device | str | int | None
Value = TypeVar("Value")

CPU = torch.device("cpu")

# For a tensor, its version, and the checks that this has passed.
_passed: Any = WeakIdKeyDictionary()


def as_device(device: Device, default: torch.device) -> torch.device:
    """The device as a tensor there would name it. Raises ``DGLError`` if it cannot be used."""
    if device is None:
        return default
    try:
        named = torch.device("cuda", device) if isinstance(device, int) else torch.device(device)
        if named.type == "cpu":
            return CPU
        if named.type != "cuda":
            raise RuntimeError("Edgewise runs on the CPU and on NVIDIA GPUs")
        current = torch.cuda.current_device()  # Says why, if PyTorch has no GPU.
        index = current if named.index is None else named.index
        ir.gpu_architecture(index)
    # A PyTorch that was built without CUDA raises AssertionError.
    except (AssertionError, RuntimeError, TypeError, ValueError) as error:
        raise DGLError(f"cannot use device '{device}': {error}") from None
    return torch.device("cuda", index)


def is_capturing(device: torch.device) -> bool:
    """Whether work on the device goes into a CUDA graph, and so does not run until a replay."""
    return device.type == "cuda" and torch.cuda.is_current_stream_capturing()


def compute_once(
    kept: dict[Hashable, Any], key: Hashable, device: torch.device, compute: Callable[[], Value]
) -> Value:
    """``kept[key]``, made on first use of tensors that any later call, on any stream, may read."""
    if key not in kept:
        # A tensor made in inference mode could not be used in training later.
        with torch.inference_mode(False):
            value = compute()
        if is_capturing(device):
            return value
        if device.type == "cuda":
            torch.cuda.current_stream(device).synchronize()
        kept[key] = value
    return kept[key]  # type: ignore[no-any-return]


def check_once(check: Callable[..., object], value: Tensor, *arguments: Hashable) -> None:
    """Call ``check(value, *arguments)``, which reads the elements and may raise.

    That waits for a GPU, so there it is skipped until the tensor changes, and during a capture.
    An export has no elements to read.
    """
    if is_capturing(value.device) or torch.compiler.is_exporting():
        return
    if not value.is_cuda or value.is_inference():
        check(value, *arguments)
        return
    version, checks = _passed.get(value, (None, ()))
    checks = checks if version == value._version else ()
    if (check, arguments) not in checks:
        check(value, *arguments)
        _passed[value] = value._version, (*checks, (check, arguments))
