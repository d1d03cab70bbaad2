"""Reads the keys, values and outputs of a call to a store."""

import operator
import reprlib
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import torch
from torch import Tensor

from edgewise.sparse import SparseTensor, row_sparse_tensor
from edgewise.sparse.conversion import in_layout
from edgewise.sparse.exchange import is_scipy
from edgewise.sparse.inputs import as_index, as_values
from edgewise.sparse.tensor import entries_of

Key: TypeAlias = int | str
# Stands for a call's missing half, since None is a mistake that a caller can make.
NOTHING: Any = object()
_STRIDED = torch.strided


class Rows(NamedTuple):
    """A row-sparse value."""

    shape: tuple[int, ...]
    ids: Tensor
    values: Tensor


# The extension takes a NumPy array where it takes a dense tensor.
Value: TypeAlias = Tensor | Rows


class ValueType(NamedTuple):
    """What is fixed about a key."""

    shape: tuple[int, ...]
    dtype: torch.dtype
    device: torch.device

    def empty(self) -> Tensor:
        """An uninitialised tensor."""
        return torch.empty(self.shape, dtype=self.dtype, device=self.device)

    def zeros(self) -> Value:
        """In next to no memory."""
        if not self.shape:
            return self.empty().zero_()
        rows = self._replace(shape=(0, *self.shape[1:])).empty()
        return Rows(self.shape, rows.new_empty(0, dtype=torch.int64), rows)

    def require(self, key: Key, shape: tuple[int, ...], dtype: torch.dtype) -> None:
        """Raises as the runtime does for another dtype or shape."""
        if dtype != self.dtype:
            names = [str(each).removeprefix("torch.") for each in (self.dtype, dtype)]
            raise TypeError(f"key {key!r}: expected dtype {names[0]}, got {names[1]}")
        if tuple(shape) != self.shape:
            raise ValueError(f"key {key!r}: expected shape {list(self.shape)}, got {list(shape)}")


def type_of(value: Value) -> ValueType:
    """That of the dense tensor."""
    values = value.values if isinstance(value, Rows) else value
    return ValueType(tuple(value.shape), values.dtype, values.device)


def is_list(given: object) -> bool:
    """Whether it stands for several keys, values or outputs."""
    return isinstance(given, (list, tuple, range))


def as_key(key: Any) -> Key:
    """A plain integer or string."""
    if isinstance(key, str):
        if b"\0" in key.encode():
            raise ValueError(f"a key cannot hold a NUL character, got {key!r}")
        return str.__str__(key)
    if isinstance(key, bool) or not isinstance(key, (int, np.integer)):
        raise TypeError(f"a key must be an integer or a string, got {reprlib.repr(key)}")
    if not -(2**63) <= key < 2**63:
        raise ValueError(f"a key must fit int64, got {key}")
    return operator.index(key)


def paired(key: Any, given: Any, what: str) -> list[tuple[Key, Any]]:
    """Each key with each of its arrays. A list of keys has an array, or a list, for each."""
    if not is_list(key):
        key, given = [key], [given]
    elif not is_list(given) or len(given) != len(key):
        count = len(given) if is_list(given) else f"one {type(given).__name__}"
        raise ValueError(f"a list of {len(key)} keys needs a list of as many {what}, got {count}")
    pairs = []
    for name, arrays in zip(map(as_key, key), given, strict=True):
        if not is_list(arrays):
            pairs.append((name, arrays))
        elif arrays:
            pairs += [(name, array) for array in arrays]
        else:
            raise ValueError(f"key {name!r} has an empty list of {what}")
    return pairs


def as_value(array: Any) -> Value:
    """Without a copy, unless it is sparse along more than its rows."""
    if isinstance(array, Tensor) and array.layout == torch.strided:
        return array.detach() if array.requires_grad else array
    if isinstance(array, np.ndarray | np.generic):
        dense: Any = np.asarray(array)
        return dense  # type: ignore[no-any-return]
    if not isinstance(array, Tensor | SparseTensor) and not is_scipy(array):
        raise TypeError(
            f"a value must be a tensor, a NumPy array or a sparse tensor, got {reprlib.repr(array)}"
        )
    if isinstance(array, Tensor) and array.is_sparse and array.sparse_dim() == 1:
        return Rows(tuple(array.shape), array._indices()[0], array._values().detach())
    with torch.no_grad():
        entries = in_layout(entries_of(array), "row_sparse")
    return Rows(entries.shape, entries.pattern.vectors()[0], entries.values.detach())


def values_of(key: Any, value: Any) -> list[tuple[Key, Value]]:
    """A pair for each value."""
    if type(value) is list and value and type(key) in (int, str):  # The usual call, kept short.
        name = as_key(key)
        return [
            (name, array)
            if type(array) is Tensor and array.layout is _STRIDED and not array.requires_grad
            else (name, as_value(array))
            for array in value
        ]
    return [(name, as_value(array)) for name, array in paired(key, value, "values")]


def as_row_ids(row_ids: Any) -> Tensor:
    """An int32 or int64 vector."""
    ids = as_index(row_ids, "row_ids")
    if ids.dim() > 1:
        raise ValueError(f"row_ids must be a vector, got shape {list(ids.shape)}")
    return ids.reshape(-1)


def check_row_sparse_output(out: Any) -> SparseTensor:
    """The output, if it can take another pattern."""
    if not isinstance(out, SparseTensor) or out.layout != "row_sparse":
        found = f"one in {out.layout}" if isinstance(out, SparseTensor) else type(out).__name__
        raise TypeError(f"this output must be a row-sparse tensor of edgewise.sparse, got {found}")
    if out.requires_grad:
        raise ValueError("a row-sparse output cannot require grad")
    return out


class Outputs:
    """Dense tensors for the runtime to fill: the outputs themselves, where that is possible."""

    def __init__(self, pairs: list[tuple[Key, Any]]) -> None:
        self._deliveries: list[Callable[[], object]] = []
        self.buffers = [(key, self._buffer_for(out)) for key, out in pairs]

    def deliver(self) -> None:
        """Call it once the buffers are filled."""
        for delivery in self._deliveries:
            delivery()

    def _buffer_for(self, out: Any) -> Tensor:
        if isinstance(out, Tensor) and out.layout == torch.strided:
            # Autograd, and whatever is kept for a tensor, must notice that it has changed.
            self._deliveries.append(partial(torch.autograd.graph.increment_version, out))
            if out.is_contiguous() and not out.is_neg():
                return out.detach()
            _require_distinct_elements(out.shape, out.stride())
            buffer = type_of(out).empty()
            self._deliveries.append(partial(_copy, out.detach(), buffer))
        elif isinstance(out, np.ndarray):
            if not out.flags.writeable:
                raise ValueError("an output must be writable, got a read-only NumPy array")
            # NumPy calls some arrays contiguous that PyTorch must copy, such as a flipped row.
            if out.flags.c_contiguous and (own := as_values(out)).data_ptr() == out.ctypes.data:
                return own
            _require_distinct_elements(out.shape, out.strides)
            buffer = as_values(np.empty(out.shape, out.dtype))
            self._deliveries.append(partial(np.copyto, out, buffer.numpy()))
        elif isinstance(out, SparseTensor):
            buffer = ValueType(out.shape, check_row_sparse_output(out).dtype, out.device).empty()
            ids = torch.arange(len(out), device=out.device)
            self._deliveries.append(lambda: out.copy_(row_sparse_tensor(ids, buffer, out.shape)))
        else:
            found = out.layout if isinstance(out, Tensor) else reprlib.repr(out)
            raise TypeError(
                "an output must be a dense tensor, a NumPy array or a row-sparse tensor of "
                f"edgewise.sparse, got {found}"
            )
        return buffer


def _require_distinct_elements(shape: tuple[int, ...], strides: tuple[int, ...]) -> None:
    repeats = (length > 1 and not stride for length, stride in zip(shape, strides, strict=True))
    if any(repeats) and 0 not in shape:
        raise ValueError("an output's elements must not share memory, got an expanded array")


def _copy(out: Tensor, buffer: Tensor) -> None:
    with torch.inference_mode():  # The only mode in which every tensor may be written.
        out.copy_(buffer)


def outputs_of(key: Any, out: Any) -> Outputs:
    """There are none for ``NOTHING``."""
    return Outputs([] if out is NOTHING else paired(key, out, "outputs"))


def is_list_of_vectors(row_ids: Any) -> bool:
    """As opposed to a list of ids."""
    first = row_ids[0] if is_list(row_ids) and len(row_ids) else None
    return is_list(first) or getattr(first, "ndim", 0) > 0


def row_requests(key: Any, out: Any, row_ids: Any) -> list[tuple[Key, Any, Any]]:
    """The key, the ids and the output of each pull."""
    has_several = is_list_of_vectors(row_ids)
    if out is None:
        out = [NOTHING] * len(key if is_list(key) else row_ids if has_several else [key])
    targets = paired(key, out, "outputs")
    if not has_several:
        vectors = [row_ids] * len(targets)
    elif is_list(key) and len(row_ids) == len(key):
        # One vector for each key, or a list with one for each of its outputs.
        vectors = []
        for own, outs in zip(row_ids, out, strict=True):
            vectors += (
                own if is_list_of_vectors(own) else [own] * (len(outs) if is_list(outs) else 1)
            )
    else:
        vectors = list(row_ids)
    if len(vectors) != len(targets):
        raise ValueError(f"got {len(vectors)} vectors of row_ids for {len(targets)} outputs")
    return [(name, ids, target) for (name, target), ids in zip(targets, vectors, strict=True)]
