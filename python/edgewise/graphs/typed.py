"""The graph's methods that give its types, and their counts and fields."""

from typing import Any

from edgewise.graphs.core import GraphCore
from edgewise.graphs.fields import Scheme
from edgewise.graphs.lazy import scheme_in
from edgewise.graphs.schema import EdgeType, Part, Relation, Side
from edgewise.graphs.views import DataView, NodeView, TypedDataView


class Typed(GraphCore):
    """A type may be left out where there is only one. An edge type's name will do if it is unique.

    A block's sources and destinations are different types, even under one name. A bare name
    then means the sources, and "DST/name" the destinations.
    """

    @property
    def is_block(self) -> bool:
        """Whether ``create_block``, ``to_block`` or a sampler of blocks made the graph."""
        return self._schema.is_block

    @property
    def is_unibipartite(self) -> bool:
        """Whether no node type both sends and receives."""
        return self._schema.is_unibipartite

    @property
    def is_homogeneous(self) -> bool:
        """Whether there is one node type and one relation."""
        return len(self._counts) == 2

    @property
    def ntypes(self) -> list[str]:
        """The node types, by id. A block lists its sources' and then its destinations'."""
        return list(self._schema.ntypes)

    @property
    def srctypes(self) -> list[str]:
        """All node types or, if the graph ``is_unibipartite``, those that do not receive."""
        return self._schema.names(self._schema.sides["src"])

    @property
    def dsttypes(self) -> list[str]:
        """All node types or, if the graph ``is_unibipartite``, those that receive."""
        return self._schema.names(self._schema.sides["dst"])

    @property
    def etypes(self) -> list[str]:
        """The edge types, by id. Several relations may have one name."""
        return [name for _, name, _ in self._schema.relations]

    @property
    def canonical_etypes(self) -> list[Relation]:
        """Each relation's (source type, edge type, destination type), by id."""
        return list(self._schema.relations)

    def to_canonical_etype(self, etype: EdgeType) -> Relation:
        """The (source type, edge type, destination type) that ``etype`` names."""
        return self._schema.relations[self._schema.edge_part(etype)]

    def get_ntype_id(self, ntype: str | None) -> int:
        """The type's position in ``ntypes``."""
        return self._schema.node_part(ntype)

    def get_ntype_id_from_src(self, ntype: str | None) -> int:
        """The position in ``ntypes`` of one of ``srctypes``."""
        return self._schema.node_part(ntype, "src")

    def get_ntype_id_from_dst(self, ntype: str | None) -> int:
        """The position in ``ntypes`` of one of ``dsttypes``."""
        return self._schema.node_part(ntype, "dst")

    def get_etype_id(self, etype: EdgeType) -> int:
        """The relation's position in ``canonical_etypes``."""
        return self._schema.edge_part(etype) + len(self._structures)

    def metagraph(self) -> Any:
        """A NetworkX ``MultiDiGraph`` with an edge for each relation, keyed by its edge type."""
        import networkx

        graph = networkx.MultiDiGraph()
        for part in sorted(self._schema.edge_parts, key=lambda part: self._schema.ends[part][0]):
            source, name, destination = self._schema.relations[part]
            graph.add_edge(source, destination, name)
        return graph

    def _count_nodes(self, ntype: str | None, side: Side) -> int:
        if ntype is not None:
            return self._counts[self._schema.node_part(ntype, side)]
        parts = self._schema.sides[side]
        return self._counts[parts[0]] if len(parts) == 1 else sum(self._counts[p] for p in parts)

    def num_nodes(self, ntype: str | None = None) -> int:
        """The number of nodes of that type, or of all types."""
        return self._count_nodes(ntype, None)

    def num_src_nodes(self, ntype: str | None = None) -> int:
        """The number of nodes of one or all of ``srctypes``."""
        return self._count_nodes(ntype, "src")

    def num_dst_nodes(self, ntype: str | None = None) -> int:
        """The number of nodes of one or all of ``dsttypes``."""
        return self._count_nodes(ntype, "dst")

    def num_edges(self, etype: EdgeType = None) -> int:
        """The number of edges of that type, or of all types."""
        if etype is None:
            return sum(self._counts[-len(self._structures) :])
        return self._counts[self._schema.edge_part(etype)]

    number_of_nodes = num_nodes
    number_of_src_nodes = num_src_nodes
    number_of_dst_nodes = num_dst_nodes
    number_of_edges = num_edges

    def _node_data(self, side: Side) -> Any:
        schema = self._schema
        parts = schema.sides[side]
        if len(parts) == 1:
            return DataView(self, parts[0])
        return TypedDataView(self, parts, lambda t: schema.node_part(t, side), schema.hint(side))

    @property
    def ndata(self) -> Any:
        """The nodes' fields. With several node types, each is a dict by type."""
        return self._node_data(None)

    @property
    def srcdata(self) -> Any:
        """``ndata``, for ``srctypes``."""
        return self._node_data("src")

    @property
    def dstdata(self) -> Any:
        """``ndata``, for ``dsttypes``."""
        return self._node_data("dst")

    @property
    def edata(self) -> Any:
        """The edges' fields, by edge id. With several relations, each is a dict by relation."""
        if len(self._structures) == 1:
            return DataView(self, -1)
        return TypedDataView(self, self._schema.edge_parts, self._schema.edge_part)

    @property
    def nodes(self) -> NodeView:
        """``nodes(ntype)`` gives ids. ``nodes[ids]`` and ``nodes[ntype]`` have ``data``."""
        return NodeView(self, None)

    @property
    def srcnodes(self) -> NodeView:
        """``nodes``, for ``srctypes``."""
        return NodeView(self, "src")

    @property
    def dstnodes(self) -> NodeView:
        """``nodes``, for ``dsttypes``."""
        return NodeView(self, "dst")

    def node_attr_schemes(self, ntype: str | None = None) -> dict[str, Scheme]:
        """The row shape and dtype of each node field."""
        return self._schemes(self._schema.node_part(ntype))

    def edge_attr_schemes(self, etype: EdgeType = None) -> dict[str, Scheme]:
        """The row shape and dtype of each edge field."""
        return self._schemes(self._schema.edge_part(etype))

    def _schemes(self, part: Part) -> dict[str, Scheme]:
        return {name: scheme_in(self._frames[part], name) for name in self._frames[part]}

    def __repr__(self) -> str:
        schema, counts = self._schema, self._counts
        kind = "Block" if schema.is_block else "Graph"
        sides: dict[str, Side] = {"num_nodes": None}
        if schema.is_block:
            sides = {"num_src_nodes": "src", "num_dst_nodes": "dst"}
        groups = {label: schema.sides[side] for label, side in sides.items()}
        groups["num_edges"] = schema.edge_parts
        if all(len(parts) == 1 for parts in groups.values()):
            lines = [", ".join(f"{label}={counts[parts[0]]}" for label, parts in groups.items())]
            if not schema.is_block:
                schemes = self._schemes(0), self._schemes(-1)
                lines.append("ndata_schemes={}\n      edata_schemes={}".format(*schemes))
        else:
            lines = [
                f"{label}={ {schema.name(part): counts[part] for part in parts} }"
                for label, parts in groups.items()
            ]
            lines.append(f"metagraph={[(src, dst, name) for src, name, dst in schema.relations]}")
        return f"{kind}(" + ",\n      ".join(lines) + ")"
