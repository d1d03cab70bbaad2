"""Values on edges as the runtime takes them, and what is kept of them between samples."""

from collections.abc import Hashable
from typing import Any

import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from edgewise import _native
from edgewise.errors import DGLError
from edgewise.structure import Structure

FEWEST_EDGES_TO_KEEP = 2**16
"""Fewer are checked faster than a batch is sampled."""

_PROBES = 256
_RUNTIME_TYPES = (torch.float32, torch.float64, torch.int32, torch.int64, torch.bool)


def notes_on(structure: Structure, value: Tensor) -> dict[Hashable, Any]:
    """A place for what is derived from a tensor on these edges. It is emptied when that changes.

    PyTorch counts a tensor's in-place edits, but not those through ``.data`` or NumPy. So some
    elements are compared too, which finds any that rewrites much of it.
    """
    if structure.num_edges < FEWEST_EDGES_TO_KEEP or value.is_inference():
        return {}
    kept: Any = structure.derived("notes on tensors", WeakIdKeyDictionary)
    state = value._version, value.data_ptr(), value.shape, value.stride(), value.dtype
    probes = value.detach()[:: structure.num_edges // _PROBES]
    known_state, known_probes, notes = kept.get(value, (None, None, None))
    if state != known_state or not torch.equal(probes, known_probes):
        notes = {}
        kept[value] = state, probes.clone(), notes
    return notes  # type: ignore[no-any-return]


def check_shape(value: object, count: int, what: str) -> None:
    """Refuse all but a dense tensor with one real number for each of ``count`` edges."""
    if not isinstance(value, Tensor) or value.layout != torch.strided:
        raise DGLError(f"{what} must be a dense tensor, got {type(value).__name__}")
    if value.shape[:1] != (count,) or value.numel() != count:
        raise DGLError(
            f"{what} must have one value for each of the {count} edges, "
            f"got shape {tuple(value.shape)}"
        )
    if value.is_complex():
        raise DGLError(f"{what} must be real, got dtype {value.dtype}")


def as_numbers(value: Tensor) -> Tensor:
    """A vector on the CPU, of a dtype that the runtime reads. It may share the memory."""
    dtype = value.dtype if value.dtype in _RUNTIME_TYPES else torch.float32
    return value.detach().flatten().to("cpu", dtype).contiguous()


def checked_weights(value: Tensor, what: str) -> Tensor:
    """``as_numbers``, if none is negative, infinite or NaN."""
    weights = as_numbers(value)
    if weights.dtype != torch.bool and len(weights):
        lowest, highest = weights.aminmax()
        if not 0 <= lowest.item() <= highest.item() < torch.inf:
            edge = int(((weights < 0) | ~weights.isfinite()).nonzero()[0])
            raise DGLError(
                f"{what} must be finite and not negative, "
                f"got {weights[edge].item():g} for edge {edge}"
            )
    return weights


def weights_for_drawing(
    structure: Structure, value: Tensor, what: str, outward: bool | None
) -> tuple[Tensor, _native.CumulativeWeights | None]:
    """Checked weights and, from their second use in a direction, each node's running sums.

    Those cost a pass over all edges, which weights that change for each sample would not repay.
    """
    check_shape(value, structure.num_edges, what)
    notes = notes_on(structure, value)
    if "weights" not in notes:
        notes["weights"] = checked_weights(value, what)
    elif outward is not None and ("sums", outward) not in notes:
        sums = _native.CumulativeWeights(structure.native, outward, notes["weights"])
        notes["sums", outward] = sums
    return notes["weights"], notes.get(("sums", outward))
