"""What ``ndata``, ``edata``, ``nodes``, ``edges`` and ``local_scope`` return."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, MutableMapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from torch import Tensor

from edgewise import rows
from edgewise.base import is_all
from edgewise.errors import DGLError
from edgewise.graphs.ids import Ids
from edgewise.graphs.schema import Part, Side

if TYPE_CHECKING:
    from edgewise.graphs.core import GraphCore


class DataView(MutableMapping[str, Tensor]):
    """The fields of a graph's nodes or edges, or of the rows ``ids`` alone.

    Assigning some rows makes a new tensor, and leaves the old one unchanged. A field may be
    sparse: an Edgewise or PyTorch sparse tensor stays what it is, and a SciPy matrix becomes a
    ``SparseTensor``.
    """

    def __init__(self, graph: GraphCore, part: Part, ids: Tensor | None = None) -> None:
        self._graph = graph
        self._part = part
        self._ids = ids

    def __getitem__(self, name: str) -> Tensor:
        value = self._graph._frames[self._part][name]
        return value if self._ids is None else rows.take(value, self._ids)

    def __setitem__(self, name: str, value: Any) -> None:
        self._graph._write(self._part, {name: value}, self._ids)

    def update(self, fields: Any = (), /, **named: Any) -> None:
        """Set several fields: all of them or, after an error, none."""
        self._graph._write(self._part, dict(fields, **named), self._ids)

    def __delitem__(self, name: str) -> None:
        if self._ids is not None:
            raise DGLError(f"field {name!r} can be deleted only for all rows, not for some")
        del self._graph._frames[self._part][name]

    def clear(self) -> None:
        """Delete every field."""
        for name in list(self):
            del self[name]

    def __contains__(self, name: object) -> bool:
        return name in self._graph._frames[self._part]

    def __iter__(self) -> Iterator[str]:
        return iter(self._graph._frames[self._part])

    def __len__(self) -> int:
        return len(self._graph._frames[self._part])

    def __repr__(self) -> str:
        return repr(dict(self))


class TypedDataView(MutableMapping[str, dict[Any, Tensor]]):
    """The fields of several types: each is a dict from the types that have it to their tensors.

    As in DGL, a field that no type has is an empty dict, and assigning a dict leaves the types
    that it does not name as they are.
    """

    def __init__(
        self, graph: GraphCore, parts: Sequence[Part], find: Callable[[Any], Part], hint: str = ""
    ) -> None:
        self._graph = graph
        self._parts = parts
        self._find = find
        self._hint = hint

    def __getitem__(self, name: str) -> dict[Any, Tensor]:
        schema, frames = self._graph._schema, self._graph._frames
        return {schema.name(p): frames[p][name] for p in self._named() if name in frames[p]}

    def _named(self) -> list[Part]:
        """In a block's ``ndata``, a source type hides the destination type of its name."""
        return [part for part in self._parts if self._find(self._graph._schema.name(part)) == part]

    def __setitem__(self, name: str, value: Any) -> None:
        self.update({name: value})

    def update(self, fields: Any = (), /, **named: Any) -> None:
        """Set several fields: all of them or, after an error, none."""
        by_part: dict[Part, dict[str, Any]] = {}
        for name, values in dict(fields, **named).items():
            if not isinstance(values, Mapping):
                raise DGLError(
                    f"field {name!r} must be a dict by type, got {type(values).__name__}: give one "
                    f"with keys among {self._graph._schema.names(self._named())}{self._hint}"
                )
            for key, value in values.items():
                by_part.setdefault(self._find(key), {})[name] = value
        self._graph._write_parts(by_part)

    def __delitem__(self, name: str) -> None:
        for part in self._named():
            if name in self._graph._frames[part]:
                del self._graph._frames[part][name]

    def clear(self) -> None:
        """Delete every field."""
        for part in self._named():
            self._graph._frames[part].clear()

    def __contains__(self, name: object) -> bool:
        return any(name in self._graph._frames[part] for part in self._named())

    def __iter__(self) -> Iterator[str]:
        return iter({name: None for part in self._named() for name in self._graph._frames[part]})

    def __len__(self) -> int:
        return len(list(iter(self)))

    def __repr__(self) -> str:
        return repr(dict(self))


class Space(NamedTuple):
    """Some nodes or edges."""

    data: DataView


def _is_everything(key: object) -> bool:
    if isinstance(key, slice) and key != slice(None):
        raise DGLError(f"the only slice of nodes or edges is ':', got {key}")
    return key is None or isinstance(key, slice) or is_all(key)


class NodeView:
    """``view()`` gives the node ids; ``view[ids].data`` and ``view[ntype].data`` their fields."""

    def __init__(self, graph: GraphCore, side: Side) -> None:
        self._graph = graph
        self._side = side

    def __call__(self, ntype: str | None = None) -> Tensor:
        return self._graph._all_ids(self._graph._schema.node_part(ntype, self._side))

    def __getitem__(self, key: Ids) -> Space:
        ntype = None
        if isinstance(key, str) and not is_all(key):
            key, ntype = None, key
        elif isinstance(key, tuple) and len(key) == 2 and isinstance(key[1], str):
            key, ntype = key
        part = self._graph._schema.node_part(ntype, self._side)
        ids = (
            None if _is_everything(key) else self._graph._checked_ids(part, key, self._side).clone()
        )
        return Space(DataView(self._graph, part, ids))


class EdgeView:
    """``view(form, order)`` gives the edges, as ``all_edges`` does.

    ``view[ids].data``, ``view[u, v].data`` and ``view[etype].data`` are their fields.
    """

    def __init__(
        self, graph: GraphCore, listing: Callable[..., Any], find: Callable[[Part, Ids], Tensor]
    ) -> None:
        self._graph = graph
        self._listing = listing
        self._find = find

    def __call__(self, form: str = "uv", order: str | None = "eid", etype: Any = None) -> Any:
        return self._listing(form, order, etype)

    def __getitem__(self, key: Ids) -> Space:
        etype = None
        first = key[0] if isinstance(key, tuple) and key else key
        if isinstance(first, str) and not is_all(first):
            key, etype = None, key
        part = self._graph._schema.edge_part(etype)
        ids = None if _is_everything(key) else self._find(part, key).clone()
        return Space(DataView(self._graph, part, ids))


class LocalScope:
    """Puts a graph's fields and edges back as they were on entry."""

    def __init__(self, graph: GraphCore) -> None:
        self._graph = graph

    def __enter__(self) -> None:
        graph = self._graph
        self._saved = graph._structures, graph._counts, graph._frames, graph._batch
        graph._frames = [frame.copy() for frame in graph._frames]

    def __exit__(self, *exception: object) -> None:
        graph = self._graph
        graph._structures, graph._counts, graph._frames, graph._batch = self._saved
