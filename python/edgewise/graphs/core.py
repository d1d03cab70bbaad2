"""A graph's state: its types, edges, counts, fields and batch sizes."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor

from edgewise.devices import CPU, Device, as_device
from edgewise.graphs.fields import as_fields, put_rows
from edgewise.graphs.ids import Ids, as_ids
from edgewise.graphs.lazy import Frame, moved
from edgewise.graphs.schema import EdgeType, Part, Schema, Side
from edgewise.graphs.segments import Segments
from edgewise.graphs.views import LocalScope
from edgewise.rows import is_sparse, refusal
from edgewise.structure import Structure

Graph = TypeVar("Graph", bound="GraphCore")
Reader = Callable[[Ids, int, str, torch.device], Tensor]

_DEFAULT_FORMATS = {"coo": True, "csr": False, "csc": False}
_ID_NAMES = {None: "node ids", "src": "source node ids", "dst": "destination node ids"}


class GraphCore:
    """An immutable ``Structure`` for each relation, and a count and fields for each ``Part``."""

    def _assemble(
        self,
        schema: Schema,
        structures: Sequence[Structure],
        num_nodes: Sequence[int],
        frames: list[Frame] | None = None,
    ) -> None:
        self._schema = schema
        self._structures = tuple(structures)
        self._counts = (*num_nodes, *[structure.num_edges for structure in structures])
        self._frames: list[Frame] = frames or [{} for _ in schema.parts]
        # These two are replaced and never changed, so copies of the graph share them.
        self._batch: dict[Part, Segments] = {}
        self._formats = _DEFAULT_FORMATS
        self._readonly = False

    def _with_structures(
        self: Graph,
        structures: Sequence[Structure],
        num_nodes: Sequence[int] | None = None,
        frames: list[Frame] | None = None,
        schema: Schema | None = None,
    ) -> Graph:
        """A graph of these edges. By default it has the same types and nodes, and no fields."""
        graph = object.__new__(type(self))
        num_nodes = self._num_nodes() if num_nodes is None else num_nodes
        graph._assemble(schema or self._schema, structures, num_nodes, frames)
        return graph

    def _view(self: Graph, schema: Schema, parts: Sequence[Part]) -> Graph:
        """A graph of these parts, on which a field that is set shows in this graph too."""
        count = len(schema.ntypes)
        return self._with_structures(
            [self._structures[part] for part in parts[count:]],
            [self._counts[part] for part in parts[:count]],
            [self._frames[part] for part in parts],
            schema,
        )

    def _num_nodes(self) -> tuple[int, ...]:
        return self._counts[: len(self._schema.ntypes)]

    @property
    def structure(self) -> Structure:
        """The edges of a graph of one relation."""
        structures = self._structures
        return structures[0] if len(structures) == 1 else self._structure_of(None)

    def _structure_of(self, etype: EdgeType) -> Structure:
        return self._structures[self._schema.edge_part(etype)]

    def _edge_fields(self, etype_id: int) -> Frame:
        return self._frames[self._schema.edge_parts[etype_id]]

    def _all_ids(self, part: Part) -> Tensor:
        return torch.arange(self._counts[part], dtype=self.idtype, device=self.device)

    def _checked_ids(
        self, part: Part, ids: Ids, side: Side = None, read: Reader = as_ids
    ) -> Tensor:
        what = "edge ids" if part < 0 else _ID_NAMES[side]
        return read(ids, self._counts[part], what + self._of_type(part), self.device)

    def _of_type(self, part: Part) -> str:
        """What a message adds to tell this part from the others of its kind."""
        others = self._schema.relations if part < 0 else self._schema.ntypes
        return "" if len(others) == 1 else f" of type {self._schema.name(part)!r}"

    def _nodes_by_type(
        self, nodes: Ids, side: Side = None, read: Reader = as_ids
    ) -> dict[Part, Tensor]:
        """Checked ids by node type id, from a dict by type or the ids of the only type."""
        parts = [(self._schema.node_part(ntype, side), ids) for ntype, ids in by_type(nodes)]
        return {part: self._checked_ids(part, ids, side, read) for part, ids in parts}

    def _edges_by_type(self, edges: Ids, read: Reader = as_ids) -> dict[int, Tensor]:
        """Checked ids by edge type id, from a dict by type or the ids of the only type."""
        parts = [(self._schema.edge_part(etype), ids) for etype, ids in by_type(edges)]
        count = len(self._structures)
        return {part + count: self._checked_ids(part, ids, None, read) for part, ids in parts}

    def _owner(self, part: Part) -> str:
        """What to call the part's rows in a message."""
        if len(self._structures) == 1 and (part < 0 or self._schema.ntypes[part] == "_N"):
            return owner_of(part)
        return f"{self._schema.name(part)!r} {owner_of(part)}"

    def _checked_fields(self, part: Part, values: Any, count: int) -> dict[str, Tensor]:
        return as_fields(values, count, self._owner(part), self._structures[0].device)

    def _write(self, part: Part, values: Mapping[str, Any], ids: Tensor | None = None) -> None:
        """Set whole fields, or their rows ``ids``: all of them or, after an error, none."""
        count, fields = self._counts[part], self._frames[part]
        values = self._checked_fields(part, values, count if ids is None else len(ids))
        fields.update(values if ids is None else put_rows(fields, count, ids, values))

    def _write_parts(self, values: Mapping[Part, Mapping[str, Any]]) -> None:
        """Set whole fields of several parts: all of them or, after an error, none."""
        checked = {p: self._checked_fields(p, own, self._counts[p]) for p, own in values.items()}
        for part, fields in checked.items():
            self._frames[part].update(fields)

    def _dense_field(self, part: Part, name: str) -> Tensor:
        value = self._frames[part][name]
        if is_sparse(value):
            raise refusal(f"{owner_of(part)} field {name!r}")
        return value

    def _segments(self, part: Part) -> Segments:
        if part in self._batch:
            return self._batch[part]
        count = self._counts[part]
        return self._structures[0].derived(
            ("whole", count), lambda: Segments([count], count, "sizes", self.device)
        )

    def _set_segments(self, lengths: Mapping[Part, Ids]) -> None:
        batch = dict(self._batch)
        for part, own in lengths.items():
            what = f"the batch's {owner_of(part)} counts{self._of_type(part)}"
            batch[part] = Segments(own, self._counts[part], what, self.device)
        self._batch = batch

    @property
    def idtype(self) -> torch.dtype:
        """The dtype of the ids that the graph returns."""
        return self._structures[0].idtype

    @property
    def device(self) -> torch.device:
        """Where the edges and all fields are."""
        return self._structures[0].device

    def to(self: Graph, device: Device, **kwargs: Any) -> Graph:
        """The graph on the CPU or a GPU: itself, or a copy.

        ``kwargs``, such as ``non_blocking``, go to each field's ``to``. An inherited field that
        has not been read moves when it is.
        """
        target = as_device(device, self.device)
        if target == self.device:
            return self
        graph = self.local_var()
        graph._structures = tuple(structure.to(target) for structure in self._structures)
        graph._frames = [moved(frame, target, **kwargs) for frame in self._frames]
        graph._set_segments({part: segments.lengths for part, segments in self._batch.items()})
        return graph

    def cpu(self: Graph) -> Graph:
        """``to("cpu")``."""
        return self.to(CPU)

    def cuda(self: Graph, device: Device = "cuda") -> Graph:
        """``to("cuda")``, or to the GPU that ``device`` names."""
        return self.to("cuda" if device is None else device)

    def local_scope(self) -> LocalScope:
        """A context after which the graph is as before. Changes made in place to a tensor stay."""
        return LocalScope(self)

    def local_var(self: Graph) -> Graph:
        """A graph that shares the tensors, and on which fields and edges can be set freely."""
        graph = object.__new__(type(self))
        graph.__dict__.update(self.__dict__)
        graph._frames = [frame.copy() for frame in self._frames]
        return graph

    clone = __copy__ = local_var

    @property
    def batch_size(self) -> int:
        """How many graphs were batched into this one."""
        return len(self._segments(0).lengths)

    def batch_num_nodes(self, ntype: str | None = None) -> Tensor:
        """The number of nodes of each graph in the batch."""
        return self._segments(self._schema.node_part(ntype)).lengths.to(self.idtype, copy=True)

    def batch_num_edges(self, etype: EdgeType = None) -> Tensor:
        """The number of edges of each graph in the batch."""
        return self._segments(self._schema.edge_part(etype)).lengths.to(self.idtype, copy=True)

    def set_batch_num_nodes(self, val: Ids) -> None:
        """Declare the graph a batch, with these node counts: a vector, or a dict by node type."""
        self._set_segments({self._schema.node_part(ntype): own for ntype, own in by_type(val)})

    def set_batch_num_edges(self, val: Ids) -> None:
        """Declare the graph a batch, with these edge counts: a vector, or a dict by edge type."""
        self._set_segments({self._schema.edge_part(etype): own for etype, own in by_type(val)})


def owner_of(part: Part) -> str:
    """What has the part's rows."""
    return "edge" if part < 0 else "node"


def by_type(values: Any) -> list[tuple[Any, Any]]:
    """The items of a dict by type. Anything else belongs to the only type, which is None."""
    return list(values.items()) if isinstance(values, Mapping) else [(None, values)]
