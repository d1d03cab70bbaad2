"""Calls a user function on stand-ins for the fields. Dynamo traces all of this file."""

from collections.abc import Iterator, Mapping
from typing import Any

from torch import Tensor

from edgewise.capture.tracing import Entry, ask, read, write
from edgewise.passing.batches import EdgeBatch, LazyFields, NodeBatch
from edgewise.passing.call import Phase, Relation, Role


class _Names:
    """Asks about one name at a time, so that other fields can come and go."""

    def __init__(self, role: Role) -> None:
        self._role = role

    def __contains__(self, name: object) -> bool:
        return ask("has", self._role, name)  # type: ignore[no-any-return]

    def __iter__(self) -> Iterator[str]:
        names: tuple[str, ...] = ask("names", self._role)
        return iter(names)

    def __len__(self) -> int:
        return len(ask("names", self._role))


def _fields(role: Role, sizes: Tensor) -> LazyFields:
    return LazyFields(role, _Names(role), lambda name: read(sizes, (role, name)))


def _relation() -> Relation:
    return ask("relation", "edge")  # type: ignore[no-any-return]


def _written(sizes: Tensor, results: object) -> list[Tensor]:
    if not isinstance(results, Mapping):
        raise TypeError("the function does not return a dict")
    return [write(sizes, name, value) for name, value in results.items()]


def _message(function: Any, sizes: Tensor) -> list[Tensor]:
    def ids() -> tuple[Tensor, Tensor, Tensor]:
        return read(sizes, ("id", "src")), read(sizes, ("id", "dst")), read(sizes, ("id", "edge"))

    src, dst, data = _fields("src", sizes), _fields("dst", sizes), _fields("edge", sizes)
    return _written(sizes, function(EdgeBatch(src, dst, data, sizes.shape[0], ids, _relation)))


def _nodes(sizes: Tensor, data: LazyFields, mailbox: LazyFields | None) -> NodeBatch:
    return NodeBatch(
        data, mailbox, sizes.shape[0], lambda: read(sizes, ("id", "node")), lambda: _relation()[2]
    )


def _reduce(function: Any, sizes: Tensor) -> list[Tensor]:
    return _written(
        sizes, function(_nodes(sizes, _fields("dst", sizes), _fields("mailbox", sizes)))
    )


def _apply(function: Any, sizes: Tensor) -> list[Tensor]:
    return _written(sizes, function(_nodes(sizes, _fields("node", sizes), None)))


ENTRIES: dict[Phase, Entry] = {"message": _message, "reduce": _reduce, "apply": _apply}
