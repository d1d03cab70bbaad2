"""Keeps the structure behind tensors of ids, until they change or die."""

import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from edgewise import _native, ir
from edgewise.structure import LARGE_EDGE_COUNT, Structure, native_dtype_for, owner_of

# Gives the sources, the destinations, and how many nodes there are of each.
Recipe = Callable[..., tuple[Tensor, Tensor, int, int]]

# For one block of memory, which may be cut into batches or serve layers with other self loops.
_MAX_KEPT = 8


class _Version(NamedTuple):
    """Stands for a tensor on a GPU, where reading the elements would wait for it."""

    storage: "weakref.ref[Any]"
    number: int


class _Kept(NamedTuple):
    key: Hashable
    witnesses: list[Tensor | _Version]
    structure: Structure | None

    def fits(self, key: Hashable, tensors: Sequence[Tensor]) -> bool:
        return self.key == key and all(map(_is_unchanged, tensors, self.witnesses))


def _witness(tensor: Tensor) -> Tensor | _Version:
    if tensor.is_cpu or tensor.is_inference():
        return tensor.clone()
    return _Version(weakref.ref(tensor.untyped_storage()), tensor._version)


def _is_unchanged(tensor: Tensor, witness: Tensor | _Version) -> bool:
    if isinstance(witness, Tensor):
        return torch.equal(tensor, witness)
    is_same = witness.storage() is tensor.untyped_storage() and not tensor.is_inference()
    return is_same and witness.number == tensor._version


def _describe(given: Any) -> Hashable:
    if not isinstance(given, Tensor):
        return given  # type: ignore[no-any-return]
    return given.shape, given.stride(), given.storage_offset(), given.dtype, given.device


_kept: "weakref.WeakKeyDictionary[Any, dict[Hashable, _Kept]]" = weakref.WeakKeyDictionary()


class StructureSource:
    """Calls a pure ``recipe`` only for arguments that are new to every source of that ``name``.

    Arguments past the first ``deciding`` ones must be functions of those. It gives None if an id
    is out of range.
    """

    def __init__(self, recipe: Recipe, name: str, deciding: int | None = None) -> None:
        self._deciding = deciding
        self._recipe = recipe
        self._name = name
        # Serves a tensor that is made anew for each call, with the same elements.
        self._last: _Kept | None = None

    def __call__(self, *given: Any) -> Structure | None:
        tensors = [each for each in given[: self._deciding] if isinstance(each, Tensor)]
        if any(map(owner_of, tensors)):
            src, dst, *counts = self._recipe(*given)
            if (owner := owner_of(src)) and owner.has_ends(src, dst, *counts):
                return owner
        key = self._name, *map(_describe, given[: self._deciding])
        own = _kept.setdefault(tensors[0].untyped_storage() if tensors else self, {})
        kept = own.get(key) or self._last
        if kept is None or not kept.fits(key, tensors):
            own.pop(key, None)
            self._last = None
            kept = _Kept(key, list(map(_witness, tensors)), _build(*self._recipe(*given)))
            if len(own) >= _MAX_KEPT:
                own.pop(next(iter(own)), None)
        own[key] = kept
        if sum(tensor.numel() for tensor in tensors) < LARGE_EDGE_COUNT:
            self._last = kept
        return kept.structure


def _build(src: Tensor, dst: Tensor, num_src: int, num_dst: int) -> Structure | None:
    dtype = native_dtype_for(src.numel(), num_src, num_dst)
    if src.dim() != 1 or dst.dim() != 1:
        src, dst = src.reshape(-1), dst.reshape(-1)
    try:
        if src.is_cpu and dtype == torch.int32 and src.dtype == dst.dtype == torch.int64:
            native = _native.narrow_graph(src, dst, num_src, num_dst)  # One call for five.
        else:
            native = ir.Graph(_narrowed(src, dtype), _narrowed(dst, dtype), num_src, num_dst)
    except ValueError:
        return None
    return Structure.of_native(native, src.device, dtype, torch.int64)


def _narrowed(ids: Tensor, dtype: torch.dtype) -> Tensor:
    """An id that is out of range must not wrap around into it."""
    return (ids.clamp(-1, 2**31 - 1) if ids.dtype.itemsize > dtype.itemsize else ids).to(dtype)
