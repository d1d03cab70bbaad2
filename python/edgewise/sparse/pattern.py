"""Where a tensor's entries are, and what is derived from that and kept."""

from collections.abc import Callable, Hashable
from typing import Any, Literal, NamedTuple, TypeVar

import torch
from torch import Tensor

from edgewise import _native
from edgewise.devices import compute_once

Layout = Literal["dense", "coo", "csr", "csc", "row_sparse"]
Indices = Tensor | tuple[Tensor, ...]
"""A vector; or in COO a matrix, or its rows apart, which is how SciPy keeps them."""
Value = TypeVar("Value")


class Pattern:
    """The indices of a tensor's entries. ``shape`` has the sparse axes alone.

    The arrays may be the user's, who could change them. So only the runtime, which checks them at
    each call, reads them as they are. What is derived from them holds copies.
    """

    def __init__(
        self,
        layout: Layout,
        shape: tuple[int, ...],
        offsets: Tensor | None,
        indices: Indices,
        is_coalesced: bool | None = None,
    ) -> None:
        self.layout = layout
        self.shape = shape
        self.offsets = offsets
        self.indices = indices
        self._arrays = (indices,) if isinstance(indices, Tensor) else indices
        if offsets is not None:
            self._arrays += (offsets,)
        self._versions = self._current_versions()
        self._derived: dict[Hashable, Any] = {}
        if is_coalesced is not None:
            self._derived["is_coalesced"] = is_coalesced

    @property
    def nnz(self) -> int:
        """The number of entries."""
        return self._arrays[0].shape[-1]

    @property
    def device(self) -> torch.device:
        """That of every array."""
        return self._arrays[0].device

    @property
    def index_dtype(self) -> torch.dtype:
        """That of every array: int32 or int64."""
        return self._arrays[0].dtype

    def vectors(self) -> tuple[Tensor, ...]:
        """The indices, with a vector for each axis that has some."""
        if not isinstance(self.indices, Tensor):
            return self.indices
        return self.indices.unbind() if self.layout == "coo" else (self.indices,)

    def matrix(self) -> Tensor:
        """The same, as the rows of a matrix."""
        if not isinstance(self.indices, Tensor):
            return torch.stack(self.indices)
        return self.indices if self.layout == "coo" else self.indices[None]

    def map(self, change: Callable[[Tensor], Tensor]) -> "Pattern":
        """The same pattern in other arrays, such as copies on another device."""
        given = self.indices
        indices = change(given) if isinstance(given, Tensor) else tuple(map(change, given))
        offsets = None if self.offsets is None else change(self.offsets)
        return Pattern(self.layout, self.shape, offsets, indices)

    def equals(self, other: "Pattern") -> bool:
        """Whether one on the same device has the same entries, in the same layout and order."""
        return (self.layout, self.shape) == (other.layout, other.shape) and all(
            torch.equal(*pair) for pair in zip(self._flat(), other._flat(), strict=True)
        )

    def _flat(self) -> tuple[Tensor, ...]:
        return self.vectors() if self.offsets is None else (self.offsets, *self.vectors())

    def blank(self) -> "Entries":
        """The pattern with values that take no memory, for work on the indices alone."""
        return Entries(self, torch.ones((), dtype=torch.bool, device=self.device).expand(self.nnz))

    def is_coalesced(self) -> bool:
        """Whether the entries strictly ascend."""
        return self.derived("is_coalesced", lambda: self.blank().check())

    def derived(self, key: Hashable, derive: Callable[[], Value]) -> Value:
        """``derive()``, computed again only after PyTorch has changed an array in place."""
        versions = self._current_versions()
        if versions != self._versions:
            self._derived, self._versions = {}, versions
        return compute_once(self._derived, key, self.device, derive)

    def _current_versions(self) -> list[int]:
        return [array._version for array in self._arrays if not array.is_inference()]


DENSE = Pattern("dense", (), None, ())


class Entries(NamedTuple):
    """A tensor in any layout: a pattern and a row of values for each entry, or a dense tensor."""

    pattern: Pattern
    values: Tensor

    @property
    def shape(self) -> tuple[int, ...]:
        """The sparse axes, and then the dense ones."""
        if self.pattern is DENSE:
            return tuple(self.values.shape)
        return (*self.pattern.shape, *self.values.shape[1:])

    def described(self) -> "_native._Sparse":
        """As the extension takes it."""
        pattern = self.pattern
        return pattern.layout, self.shape, pattern.offsets, pattern.indices, self.values.detach()

    def check(self) -> bool:
        """Raises the runtime's errors. Returns whether the entries are coalesced now."""
        return _native.sparse_check(self.described())


def assemble(
    layout: Layout,
    shape: tuple[int, ...],
    offsets: Tensor | None,
    indices: Indices,
    values: Tensor,
    is_coalesced: bool | None,
) -> Entries:
    """Arrays that the runtime has made or checked, with the shape of all axes."""
    if layout == "dense":
        return Entries(DENSE, values)
    sparse_shape = shape[: len(shape) - values.dim() + 1]
    return Entries(Pattern(layout, sparse_shape, offsets, indices, is_coalesced), values)


def checked(
    layout: Layout,
    shape: tuple[int, ...] | None,
    offsets: Tensor | None,
    indices: Indices,
    values: Tensor,
) -> Entries:
    """Any arrays, which the runtime checks. It also finds a missing shape."""
    arrays = offsets, indices, values.detach()
    if shape is None:
        shape = tuple(_native.sparse_infer_shape((layout, (), *arrays)))
    is_coalesced = _native.sparse_check((layout, shape, *arrays))
    return assemble(layout, shape, offsets, indices, values, is_coalesced)
