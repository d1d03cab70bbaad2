"""What ``ndata``, ``edata``, ``nodes``, ``edges`` and ``local_scope`` return."""

from __future__ import annotations

from collections.abc import Callable, Iterator, MutableMapping
from typing import TYPE_CHECKING, Any, NamedTuple

from torch import Tensor

from edgewise import rows
from edgewise.base import is_all
from edgewise.errors import DGLError
from edgewise.graphs.ids import Ids

if TYPE_CHECKING:
    from edgewise.graphs.core import GraphCore, Part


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
        value = self._graph._fields[self._part][name]
        return value if self._ids is None else rows.take(value, self._ids)

    def __setitem__(self, name: str, value: Any) -> None:
        self._graph._write(self._part, {name: value}, self._ids)

    def update(self, fields: Any = (), /, **named: Any) -> None:
        """Set several fields: all of them or, after an error, none."""
        self._graph._write(self._part, dict(fields, **named), self._ids)

    def __delitem__(self, name: str) -> None:
        if self._ids is not None:
            raise DGLError(f"field {name!r} can be deleted only for all rows, not for some")
        del self._graph._fields[self._part][name]

    def __contains__(self, name: object) -> bool:
        return name in self._graph._fields[self._part]

    def __iter__(self) -> Iterator[str]:
        return iter(self._graph._fields[self._part])

    def __len__(self) -> int:
        return len(self._graph._fields[self._part])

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

    def __init__(self, graph: GraphCore, side: Part | None) -> None:
        self._graph = graph
        self._side = side

    def __call__(self, ntype: str | None = None) -> Tensor:
        return self._graph._all_ids(self._graph._node_part(ntype, self._side))

    def __getitem__(self, key: Ids) -> Space:
        ntype = None
        if isinstance(key, str) and not is_all(key):
            key, ntype = None, key
        elif isinstance(key, tuple) and len(key) == 2 and isinstance(key[1], str):
            key, ntype = key
        part = self._graph._node_part(ntype, self._side)
        ids = None if _is_everything(key) else self._graph._checked_ids(part, key).clone()
        return Space(DataView(self._graph, part, ids))


class EdgeView:
    """``view(form, order)`` gives the edges, as ``all_edges`` does.

    ``view[ids].data``, ``view[u, v].data`` and ``view[etype].data`` are their fields.
    """

    def __init__(
        self, graph: GraphCore, listing: Callable[..., Any], find: Callable[[Ids], Tensor]
    ) -> None:
        self._graph = graph
        self._listing = listing
        self._find = find

    def __call__(self, form: str = "uv", order: str | None = "eid", etype: Any = None) -> Any:
        return self._listing(form, order, etype)

    def __getitem__(self, key: Ids) -> Space:
        first = key[0] if isinstance(key, tuple) and key else key
        if isinstance(first, str) and not is_all(first):
            self._graph._structure_of(key)
            key = None
        ids = None if _is_everything(key) else self._find(key).clone()
        return Space(DataView(self._graph, "edge", ids))


class LocalScope:
    """Puts a graph's fields and edges back as they were on entry."""

    def __init__(self, graph: GraphCore) -> None:
        self._graph = graph

    def __enter__(self) -> None:
        graph = self._graph
        self._saved = graph.structure, graph._fields, graph._batch
        graph._fields = graph._copy_of_fields()

    def __exit__(self, *exception: object) -> None:
        graph = self._graph
        graph.structure, graph._fields, graph._batch = self._saved
