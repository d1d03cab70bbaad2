"""The names of a graph's node types and relations, and how they join."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any, Literal, TypeAlias

from edgewise.errors import DGLError

Relation: TypeAlias = tuple[str, str, str]
EdgeType: TypeAlias = str | Relation | None
Side: TypeAlias = Literal["src", "dst"] | None
Part: TypeAlias = int
"""Whose rows a field has: a node type's id, or a relation's position counted from the end.

So a relation's part is negative, and indexes both a sequence over the relations and one over the
node types followed by the relations.
"""

PLAIN_RELATION = ("_N", "_E", "_N")

_NODE_TYPE = {None: "node type", "src": "source node type", "dst": "destination node type"}


class Schema:
    """Immutable, and shared by all graphs of these types. ``schema_of`` makes one.

    A block lists its ``num_srctypes`` source types and then its destination types, which are
    other nodes even if they have the same names.
    """

    def __init__(
        self, ntypes: tuple[str, ...], relations: tuple[Relation, ...], num_srctypes: int | None
    ) -> None:
        self.ntypes, self.relations = ntypes, relations
        self.is_block = num_srctypes is not None
        self.node_parts = tuple(range(len(ntypes)))
        self.edge_parts = tuple(range(-len(relations), 0))
        self.parts = self.node_parts + self.edge_parts
        sources = destinations = self.node_parts
        if self.is_block:
            sources, destinations = sources[:num_srctypes], sources[num_srctypes:]
        src_ids, dst_ids = ({ntypes[i]: i for i in side} for side in (sources, destinations))
        self.ends = tuple((src_ids[src], dst_ids[dst]) for src, _, dst in relations)
        senders, receivers = map(set, zip(*self.ends, strict=True))
        self.is_unibipartite = senders.isdisjoint(receivers)
        if self.is_unibipartite and not self.is_block:
            src_ids = {name: i for name, i in sorted(src_ids.items()) if i not in receivers}
            dst_ids = {name: i for name, i in sorted(dst_ids.items()) if i in receivers}
        self.sides: dict[Side, tuple[Part, ...]] = {
            None: self.node_parts,
            "src": tuple(src_ids.values()),
            "dst": tuple(dst_ids.values()),
        }
        self._nodes = self._node_names(src_ids, dst_ids)
        self._edges = self._edge_names()

    def _node_names(
        self, src_ids: dict[str, Part], dst_ids: dict[str, Part]
    ) -> dict[Side, dict[str | None, Part]]:
        src: dict[Any, Part] = {f"SRC/{name}": i for name, i in src_ids.items()} | src_ids
        dst: dict[Any, Part] = {f"DST/{name}": i for name, i in dst_ids.items()} | dst_ids
        names: dict[Side, dict[str | None, Part]] = {None: dst | src, "src": src, "dst": dst}
        for side, parts in self.sides.items():
            if len(parts) == 1:
                names[side][None] = parts[0]
        return names

    def _edge_names(self) -> dict[EdgeType, Part]:
        names: dict[EdgeType, Part] = {None: -1} if len(self.relations) == 1 else {}
        by_name: dict[str, list[Part]] = {}
        for part in self.edge_parts:
            names[self.relations[part]] = part
            by_name.setdefault(self.relations[part][1], []).append(part)
        return names | {name: parts[0] for name, parts in by_name.items() if len(parts) == 1}

    def node_part(self, ntype: str | None, side: Side = None) -> Part:
        """The type that is named, or the only one, among those of one side or among all."""
        if (ntype is None or isinstance(ntype, str)) and ntype in self._nodes[side]:
            return self._nodes[side][ntype]
        known = self.names(self.sides[side])
        if ntype is not None:
            raise DGLError(f"the {_NODE_TYPE[side]} must be one of {known}, got {ntype!r}")
        raise DGLError(f"the graph has the {_NODE_TYPE[side]}s {known}: name one{self.hint(side)}")

    def hint(self, side: Side) -> str:
        """What else to try than naming a node type."""
        if side is None and self.is_unibipartite:
            return ", or use srcdata, dstdata, srcnodes or dstnodes"
        return ""

    def edge_part(self, etype: EdgeType) -> Part:
        """The relation that is named, by its edge type or in full, or the only one."""
        try:
            return self._edges[etype]
        except (KeyError, TypeError):
            pass
        if etype is None:
            raise DGLError(
                f"the graph has the relations {list(self.relations)}: name one, "
                "or take the slice g[etype]"
            )
        meant = [r for r in self.relations if isinstance(etype, str) and r[1] == etype]
        if meant:
            raise DGLError(f"the edge type {etype!r} is ambiguous: give one of {meant}")
        raise DGLError(f"the graph has no edge type {etype!r}, only {list(self.relations)}")

    def name(self, part: Part) -> Any:
        """The node type or the relation."""
        return self.relations[part] if part < 0 else self.ntypes[part]

    def names(self, parts: Sequence[Part]) -> list[Any]:
        """The ``name`` of each."""
        return [self.name(part) for part in parts]

    def only(self, nodes: Sequence[Part], edges: Sequence[Part]) -> "Schema":
        """These types, in this order. A block's sources must come first."""
        ntypes, relations = tuple(self.names(nodes)), tuple(self.names(edges))
        if not self.is_block:
            return schema_of(ntypes, relations)
        count = sum(part in self.sides["src"] for part in nodes)
        return block_schema_of(ntypes[:count], ntypes[count:], relations)

    def slice(self, part: Part) -> tuple["Schema", tuple[Part, ...]]:
        """The schema of that relation alone, and its parts in this one."""
        return self._slices[part]

    @cached_property
    def _slices(self) -> list[tuple["Schema", tuple[Part, ...]]]:
        slices = []
        for part in self.edge_parts:
            nodes = tuple(dict.fromkeys(self.ends[part]))
            slices.append((self.only(nodes, [part]), (*nodes, part)))
        return slices

    @cached_property
    def reversed(self) -> "Schema":
        """The schema, of a graph that is no block, with every relation turned round."""
        return schema_of(self.ntypes, tuple((dst, name, src) for src, name, dst in self.relations))

    @cached_property
    def of_block(self) -> "Schema":
        """The schema of a block that has every node type on both sides."""
        return block_schema_of(self.ntypes, self.ntypes, self.relations)


@lru_cache(maxsize=4096)
def schema_of(ntypes: tuple[str, ...], relations: tuple[Relation, ...]) -> Schema:
    """The names are distinct, and there is a relation."""
    return Schema(ntypes, relations, None)


@lru_cache(maxsize=4096)
def block_schema_of(
    srctypes: tuple[str, ...], dsttypes: tuple[str, ...], relations: tuple[Relation, ...]
) -> Schema:
    """``schema_of``, for a block."""
    return Schema(srctypes + dsttypes, relations, len(srctypes))


@lru_cache(maxsize=256)
def schema_of_relation(relation: Relation, is_block: bool = False) -> Schema:
    """One relation, and the types at its ends."""
    source, _, destination = relation
    if is_block:
        return block_schema_of((source,), (destination,), (relation,))
    return schema_of(tuple(sorted({source, destination})), (relation,))


def as_relation(relation: Any) -> Relation:
    """A user's (source type, edge type, destination type), as plain strings."""
    is_triple = isinstance(relation, tuple) and len(relation) == 3
    if not is_triple or not all(isinstance(name, str) for name in relation):
        raise DGLError(f"a relation must be a tuple of three type names, got {relation!r}")
    source, name, destination = map(str, relation)
    return source, name, destination
