"""Operations on the tensors of all nodes or all edges. None changes its arguments."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from edgewise import rows as any_rows
from edgewise.errors import DGLError
from edgewise.rows import Rows, is_sparse, refusal
from edgewise.sparse import SparseTensor

Fields = dict[str, Tensor]
"""A graph's own fields may also be sparse. What needs a dense one checks that."""


class Scheme(NamedTuple):
    """The shape and dtype of one row of a field."""

    shape: tuple[int, ...]
    dtype: torch.dtype


class SparseScheme(Scheme):
    """The ``Scheme`` of a sparse field, which prints as such."""


def scheme_of(value: Tensor) -> Scheme:
    """What the rows of ``value`` have in common."""
    return (SparseScheme if is_sparse(value) else Scheme)(tuple(value.shape[1:]), value.dtype)


def check_rows(
    value: Rows, count: int, what: str, device: torch.device, may_be_sparse: bool = False
) -> None:
    """Refuse anything but a tensor with ``count`` rows, on the graph's ``device``."""
    if not isinstance(value, (Tensor, SparseTensor)):
        raise DGLError(f"{what} must be a tensor, got {type(value).__name__}")
    if not may_be_sparse and value.layout is not torch.strided:
        raise refusal(what)
    if value.device != device:
        raise DGLError(f"{what} must be on {device}, as the graph is, got device {value.device}")
    if not value.ndim or value.shape[0] != count:
        raise DGLError(f"{what} must have {count} rows, got shape {tuple(value.shape)}")


def check_fields(
    fields: Mapping[str, Tensor], count: int, owner: str, device: torch.device
) -> None:
    """``check_rows`` for every field."""
    for name, value in fields.items():
        check_rows(value, count, f"{owner} field {name!r}", device)


def as_fields(given: Mapping[str, Any], count: int, owner: str, device: torch.device) -> Fields:
    """Checked fields for a graph, which may be sparse. A SciPy matrix becomes a sparse tensor."""
    if not isinstance(given, dict) and not isinstance(given, Mapping):  # The first is faster.
        raise DGLError(f"{owner} data must be a dict of tensors, got {type(given).__name__}")
    fields = {}
    for name, value in given.items():
        fields[name] = value = value if isinstance(value, Tensor) else any_rows.as_rows(value)
        check_rows(value, count, f"{owner} field {name!r}", device, may_be_sparse=True)
    return fields


def _check_same_scheme(name: str, old: Tensor, new: Tensor) -> None:
    if is_sparse(old) != is_sparse(new):
        raise DGLError(
            f"field {name!r} cannot have both sparse and dense rows; convert some with "
            "to_dense() or edgewise.sparse.to_sparse_csr()"
        )
    if old.dtype != new.dtype or old.shape[1:] != new.shape[1:]:
        raise DGLError(f"field {name!r} has rows of {scheme_of(old)}, got {scheme_of(new)}")


def take_rows(fields: Mapping[str, Tensor], ids: Tensor) -> Fields:
    """Those rows of every field."""
    return {name: any_rows.take(value, ids) for name, value in fields.items()}


def put_rows(
    old: Mapping[str, Tensor], count: int, ids: Tensor, rows: Mapping[str, Tensor]
) -> Fields:
    """The fields named in ``rows``, with those rows replaced. A new field is 0 elsewhere.

    The last row given for an id wins, and only that one gets a gradient.
    """
    ids = ids.long()
    positions = torch.arange(len(ids), device=ids.device)
    last = ids.new_zeros(count).scatter_reduce_(0, ids, positions, "amax")
    wins = last[ids] == positions
    if not wins.all():
        rows = take_rows(rows, positions[wins])
    ids = ids[wins]
    written = {}
    for name, value in rows.items():
        whole = old[name] if name in old else any_rows.zeros(value, count)
        _check_same_scheme(name, whole, value)
        written[name] = any_rows.put(whole, ids, value)
    return written


def concatenate(name: str, parts: Sequence[Tensor]) -> Tensor:
    """The rows of one field's parts, which must agree in shape and dtype."""
    for part in parts[1:]:
        _check_same_scheme(name, parts[0], part)
    return any_rows.join(parts)


def join_fields(
    frames: Mapping[int, Mapping[str, Tensor]],
    names: Iterable[str],
    owner: str,
    describe: Callable[[int], str],
) -> Fields:
    """Those fields, with the rows of each frame in turn. ``describe`` names a frame by its key."""
    if isinstance(names, str):
        raise DGLError(f"the fields to join must be a list of names, got {names!r}")
    names = list(names)
    for key, fields in frames.items():
        for name in names:
            if name not in fields:
                raise DGLError(f"{describe(key)} lacks the {owner} field {name!r}")
    return {name: concatenate(name, [own[name] for own in frames.values()]) for name in names}


def append_rows(
    old: Mapping[str, Tensor], count: int, new: Mapping[str, Tensor], added: int
) -> Fields:
    """``added`` rows after ``count`` old ones. A field that one side lacks is 0 there."""

    def part(fields: Mapping[str, Tensor], name: str, rows: int, like: Tensor) -> Tensor:
        return fields[name] if name in fields else any_rows.zeros(like, rows)

    return {
        name: concatenate(name, [part(old, name, count, like), part(new, name, added, like)])
        for name, like in {**old, **new}.items()
    }
