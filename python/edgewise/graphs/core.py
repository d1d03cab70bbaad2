"""A graph's state: its types, counts, fields and batch sizes."""

from collections.abc import Mapping
from typing import Any, Literal, TypeAlias, TypeVar

import torch
from torch import Tensor

from edgewise.devices import CPU, Device, as_device
from edgewise.errors import DGLError
from edgewise.graphs.fields import Fields, Scheme, as_fields, put_rows, scheme_of
from edgewise.graphs.ids import Ids, as_ids
from edgewise.graphs.segments import Segments
from edgewise.graphs.views import DataView, LocalScope, NodeView
from edgewise.rows import is_sparse, refusal
from edgewise.structure import Structure

Part: TypeAlias = Literal["src", "dst", "edge"]
"""Whose rows a field has. In a homogeneous graph, "src" and "dst" are the same nodes."""
Relation: TypeAlias = tuple[str, str, str]
EdgeType: TypeAlias = str | Relation | None
Graph = TypeVar("Graph", bound="GraphCore")

PLAIN_RELATION = ("_N", "_E", "_N")
_ID_NAMES = {"src": "source node ids", "dst": "destination node ids", "edge": "edge ids"}


class GraphCore:
    """One relation: an immutable ``structure``, and plain dicts of tensors.

    Methods reach these through ``_structure_of(etype)`` and ``_node_part(ntype)``, which is where
    a graph of several relations would choose among them.
    """

    def _assemble(
        self, structure: Structure, relation: Relation = PLAIN_RELATION, is_block: bool = False
    ) -> None:
        self.structure = structure
        self.is_block = is_block
        self.is_unibipartite = is_block or relation[0] != relation[2]
        self._relation = relation
        nodes: Fields = {}
        self._fields: dict[Part, Fields] = {
            "src": nodes,
            "dst": {} if self.is_unibipartite else nodes,
            "edge": {},
        }
        # These two are replaced and never changed, so copies of the graph share them.
        self._batch: dict[Part, Segments] = {}
        self._formats = {"coo": True, "csr": False, "csc": False}
        self._readonly = False

    def _with_structure(self: Graph, structure: Structure) -> Graph:
        """A graph of the same types, without fields."""
        graph = object.__new__(type(self))
        graph._assemble(structure, self._relation, self.is_block)
        return graph

    def _structure_of(self, etype: EdgeType) -> Structure:
        if etype is not None and etype not in (self._relation, self._relation[1]):
            raise DGLError(f"the graph has no edge type {etype!r}, only {self._relation}")
        return self.structure

    def _node_part(self, ntype: str | None, side: Part | None = None) -> Part:
        """Which nodes ``ntype`` names, among those of one side or of both."""
        if ntype is None:
            if side is None and self.is_unibipartite:
                raise DGLError(
                    "the graph's sources and destinations are different nodes: give a node type, "
                    "or use srcdata, dstdata, srcnodes or dstnodes"
                )
            return side or "src"
        source, _, destination = self._relation
        if side != "dst" and ntype in (source, f"SRC/{source}"):
            return "src"
        if side != "src" and ntype in (destination, f"DST/{destination}"):
            return "dst"
        known = {"src": self.srctypes, "dst": self.dsttypes, None: self.ntypes}[side]
        raise DGLError(f"the node type must be one of {known}, got {ntype!r}")

    def _same_rows(self, part: Part) -> tuple[Part, ...]:
        return (part,) if part == "edge" or self.is_unibipartite else ("src", "dst")

    def _distinct_parts(self) -> tuple[Part, ...]:
        return ("src", "dst", "edge") if self.is_unibipartite else ("src", "edge")

    def _count(self, part: Part) -> int:
        return self.structure.num_edges if part == "edge" else self.structure.num_nodes(part)

    def _all_ids(self, part: Part) -> Tensor:
        return torch.arange(self._count(part), dtype=self.idtype, device=self.device)

    def _checked_ids(self, part: Part, ids: Ids) -> Tensor:
        return as_ids(ids, self._count(part), _ID_NAMES[part], self.device)

    def _copy_of_fields(self) -> dict[Part, Fields]:
        fields = self._fields
        src = dict(fields["src"])
        dst = dict(fields["dst"]) if self.is_unibipartite else src
        return {"src": src, "dst": dst, "edge": dict(fields["edge"])}

    def _write(self, part: Part, values: Mapping[str, Any], ids: Tensor | None = None) -> None:
        """Set whole fields, or their rows ``ids``: all of them or, after an error, none."""
        count, fields = self._count(part), self._fields[part]
        values = as_fields(values, count if ids is None else len(ids), _owner(part), self.device)
        fields.update(values if ids is None else put_rows(fields, count, ids, values))

    def _dense_field(self, part: Part, name: str) -> Tensor:
        value = self._fields[part][name]
        if is_sparse(value):
            raise refusal(f"{_owner(part)} field {name!r}")
        return value

    def _segments(self, part: Part) -> Segments:
        if part in self._batch:
            return self._batch[part]
        count = self._count(part)
        return self.structure.derived(
            ("whole", count), lambda: Segments([count], count, "sizes", self.device)
        )

    def _set_segments(self, part: Part, lengths: Ids) -> None:
        segments = Segments(
            lengths, self._count(part), f"the batch's {_owner(part)} counts", self.device
        )
        self._batch = {**self._batch, **dict.fromkeys(self._same_rows(part), segments)}

    @property
    def idtype(self) -> torch.dtype:
        """The dtype of the ids that the graph returns."""
        return self.structure.idtype

    @property
    def device(self) -> torch.device:
        """Where the edges and all fields are."""
        return self.structure.device

    def to(self: Graph, device: Device, **kwargs: Any) -> Graph:
        """The graph on the CPU or a GPU: itself, or a copy.

        ``kwargs``, such as ``non_blocking``, go to each field's ``to``.
        """
        target = as_device(device, self.device)
        if target == self.device:
            return self
        graph = self.local_var()
        graph.structure = self.structure.to(target)
        for part in self._distinct_parts():
            fields = self._fields[part].items()
            graph._write(part, {name: value.to(target, **kwargs) for name, value in fields})
            if part in self._batch:
                graph._set_segments(part, self._batch[part].lengths)
        return graph

    def cpu(self: Graph) -> Graph:
        """``to("cpu")``."""
        return self.to(CPU)

    def cuda(self: Graph, device: Device = "cuda") -> Graph:
        """``to("cuda")``, or to the GPU that ``device`` names."""
        return self.to("cuda" if device is None else device)

    @property
    def is_homogeneous(self) -> bool:
        """Whether sources and destinations are the same nodes."""
        return not self.is_unibipartite

    @property
    def ntypes(self) -> list[str]:
        """The node types. A block lists its sources' and then its destinations'."""
        both = self.srctypes + self.dsttypes
        return both if self.is_block else sorted(set(both))

    @property
    def srctypes(self) -> list[str]:
        """The type of the sources."""
        return [self._relation[0]]

    @property
    def dsttypes(self) -> list[str]:
        """The type of the destinations."""
        return [self._relation[2]]

    @property
    def etypes(self) -> list[str]:
        """The type of the edges."""
        return [self._relation[1]]

    @property
    def canonical_etypes(self) -> list[Relation]:
        """The (source type, edge type, destination type) of the edges."""
        return [self._relation]

    def to_canonical_etype(self, etype: EdgeType) -> Relation:
        """The (source type, edge type, destination type) that ``etype`` names."""
        self._structure_of(etype)
        return self._relation

    def num_nodes(self, ntype: str | None = None) -> int:
        """The number of nodes. In a bipartite graph without ``ntype``, those of both sides."""
        if ntype is None and self.is_unibipartite:
            return self.structure.num_src + self.structure.num_dst
        return self._count(self._node_part(ntype))

    def num_src_nodes(self, ntype: str | None = None) -> int:
        """The number of nodes that can send."""
        return self._count(self._node_part(ntype, "src"))

    def num_dst_nodes(self, ntype: str | None = None) -> int:
        """The number of nodes that can receive."""
        return self._count(self._node_part(ntype, "dst"))

    def num_edges(self, etype: EdgeType = None) -> int:
        """The number of edges."""
        return self._structure_of(etype).num_edges

    number_of_nodes = num_nodes
    number_of_src_nodes = num_src_nodes
    number_of_dst_nodes = num_dst_nodes
    number_of_edges = num_edges

    @property
    def ndata(self) -> DataView:
        """The nodes' fields. A bipartite graph has ``srcdata`` and ``dstdata`` instead."""
        return DataView(self, self._node_part(None))

    @property
    def srcdata(self) -> DataView:
        """The sources' fields; in a homogeneous graph, ``ndata``."""
        return DataView(self, "src")

    @property
    def dstdata(self) -> DataView:
        """The destinations' fields; in a homogeneous graph, ``ndata``."""
        return DataView(self, "dst")

    @property
    def edata(self) -> DataView:
        """The edges' fields, with rows in the order of the edge ids."""
        return DataView(self, "edge")

    @property
    def nodes(self) -> NodeView:
        """``nodes()`` gives the node ids, and ``nodes[ids].data`` those nodes' fields."""
        return NodeView(self, None)

    @property
    def srcnodes(self) -> NodeView:
        """``nodes``, for the sources."""
        return NodeView(self, "src")

    @property
    def dstnodes(self) -> NodeView:
        """``nodes``, for the destinations."""
        return NodeView(self, "dst")

    def node_attr_schemes(self, ntype: str | None = None) -> dict[str, Scheme]:
        """The row shape and dtype of each node field."""
        return self._schemes(self._node_part(ntype))

    def edge_attr_schemes(self, etype: EdgeType = None) -> dict[str, Scheme]:
        """The row shape and dtype of each edge field."""
        self._structure_of(etype)
        return self._schemes("edge")

    def _schemes(self, part: Part) -> dict[str, Scheme]:
        return {name: scheme_of(value) for name, value in self._fields[part].items()}

    def local_scope(self) -> LocalScope:
        """A context after which the graph is as before. Changes made in place to a tensor stay."""
        return LocalScope(self)

    def local_var(self: Graph) -> Graph:
        """A graph that shares the tensors, and on which fields and edges can be set freely."""
        graph = object.__new__(type(self))
        graph.__dict__.update(self.__dict__)
        graph._fields = self._copy_of_fields()
        return graph

    clone = __copy__ = local_var

    @property
    def batch_size(self) -> int:
        """How many graphs were batched into this one."""
        return len(self._segments("src").lengths)

    def batch_num_nodes(self, ntype: str | None = None) -> Tensor:
        """The number of nodes of each graph in the batch."""
        return self._segments(self._node_part(ntype)).lengths.to(self.idtype, copy=True)

    def batch_num_edges(self, etype: EdgeType = None) -> Tensor:
        """The number of edges of each graph in the batch."""
        self._structure_of(etype)
        return self._segments("edge").lengths.to(self.idtype, copy=True)

    def set_batch_num_nodes(self, val: Ids) -> None:
        """Declare the graph a batch, with these node counts: a vector, or a dict by node type."""
        for ntype, lengths in val.items() if isinstance(val, Mapping) else [(None, val)]:
            self._set_segments(self._node_part(ntype), lengths)

    def set_batch_num_edges(self, val: Ids) -> None:
        """Declare the graph a batch, with these edge counts: a vector, or a dict by edge type."""
        for etype, lengths in val.items() if isinstance(val, Mapping) else [(None, val)]:
            self._structure_of(etype)
            self._set_segments("edge", lengths)


def _owner(part: Part) -> str:
    return "edge" if part == "edge" else "node"
