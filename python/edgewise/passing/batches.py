"""What user functions are given, whether they are traced or run."""

from collections.abc import Callable, Collection, Iterator, MutableMapping

from torch import Tensor

from edgewise.passing.call import Relation, Role, describe_field, missing_field
from edgewise.rows import is_sparse


class LazyFields(MutableMapping[str, Tensor]):
    """Fields that are fetched when first read. What is assigned stays in this object."""

    def __init__(self, role: Role, names: Collection[str], fetch: Callable[[str], Tensor]) -> None:
        self._role = role
        self._names = names
        self._fetch = fetch
        self._held: dict[str, Tensor] = {}

    def __getitem__(self, name: str) -> Tensor:
        if name not in self._held:
            if name not in self._names:
                raise missing_field(self._role, name, self._all_names())
            self._held[name] = self._fetch(name)
        return self._held[name]

    def __setitem__(self, name: str, value: Tensor) -> None:
        self._held[name] = value

    def __delitem__(self, name: str) -> None:
        self._names = [other for other in self._names if other != name]
        self._held.pop(name, None)

    def __contains__(self, name: object) -> bool:
        return name in self._held or name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._all_names())

    def __len__(self) -> int:
        return len(self._all_names())

    def __repr__(self) -> str:
        return repr(dict(self))

    def sparse_reads(self) -> list[str]:
        """Describes the sparse fields that have been fetched."""
        return [describe_field(self._role, name) for name, x in self._held.items() if is_sparse(x)]

    def _all_names(self) -> list[str]:
        return [*self._names, *[name for name in self._held if name not in self._names]]


class EdgeBatch:
    """The edges that a message function works on.

    ``src``, ``dst`` and ``data`` map field names to tensors with one row for each edge.
    """

    def __init__(
        self,
        src: LazyFields,
        dst: LazyFields,
        data: LazyFields,
        size: int,
        ids: Callable[[], tuple[Tensor, Tensor, Tensor]],
        relation: Callable[[], Relation],
    ) -> None:
        self.src = src
        self.dst = dst
        self.data = data
        self._size = size
        self._ids = ids
        self._relation = relation

    @property
    def canonical_etype(self) -> Relation:
        """The edges' (source type, edge type, destination type)."""
        return self._relation()

    def edges(self) -> tuple[Tensor, Tensor, Tensor]:
        """Each edge's source, destination and id in the whole graph, in the graph's id type."""
        return self._ids()

    def batch_size(self) -> int:
        """The number of edges."""
        return self._size

    def __len__(self) -> int:
        return self._size


class NodeBatch:
    """The nodes that a reduce or apply function works on.

    ``data`` maps field names to tensors with one row for each node. In a reduce function,
    ``mailbox`` maps message names to tensors of shape ``(nodes, degree, ...)``, in ascending edge
    id; elsewhere it is None.
    """

    def __init__(
        self,
        data: LazyFields,
        mailbox: LazyFields | None,
        size: int,
        ids: Callable[[], Tensor],
        ntype: Callable[[], str],
    ) -> None:
        self.data = data
        self.mailbox = mailbox
        self._size = size
        self._ids = ids
        self._ntype = ntype

    @property
    def ntype(self) -> str:
        """The nodes' type."""
        return self._ntype()

    def nodes(self) -> Tensor:
        """Each node's id, in the graph's id type."""
        return self._ids()

    def batch_size(self) -> int:
        """The number of nodes."""
        return self._size

    def __len__(self) -> int:
        return self._size
