"""The graph's methods that add and remove nodes and edges in place."""

from collections.abc import Mapping
from typing import TypeVar

import torch
from torch import Tensor

from edgewise import adjacency
from edgewise.base import NID
from edgewise.errors import DGLError
from edgewise.graphs.fields import Fields, append_rows
from edgewise.graphs.ids import Ids, as_count, as_vector, check_idtype, id_limit, paired
from edgewise.graphs.lazy import Frame, inherit, take_now
from edgewise.graphs.queries import Queries
from edgewise.graphs.schema import EdgeType, Part
from edgewise.structure import Structure

Graph = TypeVar("Graph", bound="Editing")


class Editing(Queries):
    """Each edit builds a new graph and then becomes it, so a failed one changes nothing.

    An edit copies the edge lists that it touches: add many edges in one call.
    """

    def add_nodes(
        self, num: int, data: Mapping[str, Tensor] | None = None, ntype: str | None = None
    ) -> None:
        """Append nodes with the rows in ``data``. Rows that nobody gave are 0.

        A batch becomes one plain graph.
        """
        part, num = self._schema.node_part(ntype), as_count(num, "num")
        fields = self._checked_fields(part, _or_empty(data), num)
        if num:
            self._become(self._grown({part: num}, {part: fields}, {}))

    def add_edges(
        self, u: Ids, v: Ids, data: Mapping[str, Tensor] | None = None, etype: EdgeType = None
    ) -> None:
        """Append edges with the rows in ``data``, and any nodes that they need.

        A single id pairs with each of the others. Rows that nobody gave are 0. A batch becomes
        one plain graph.
        """
        part = self._schema.edge_part(etype)
        src, dst = paired(as_vector(u, "source node ids"), as_vector(v, "destination node ids"))
        fields = self._checked_fields(part, _or_empty(data), len(src))
        if not len(src):
            return
        added = {part: len(src)}
        limits = id_limit(src, "source node ids"), id_limit(dst, "destination node ids")
        for nodes, limit in zip(self._schema.ends[part], limits, strict=True):
            added[nodes] = max(added.get(nodes, 0), limit - self._counts[nodes])
        self._become(self._grown(added, {part: fields}, {part: (src, dst)}))

    add_edge = add_edges

    def remove_edges(self, eids: Ids, etype: EdgeType = None, store_ids: bool = False) -> None:
        """Remove edges. The others keep their order, and a batch stays a batch.

        ``store_ids`` puts the remaining edges' old ids in ``edata[EID]``.
        """
        part = self._schema.edge_part(etype)
        removed = self._checked_ids(part, eids)
        if len(removed):
            rows = {part: self._all_but(part, removed).nonzero()[:, 0]}
            self._shrink(rows, self._schema.edge_parts if store_ids else ())

    def remove_nodes(self, nids: Ids, ntype: str | None = None, store_ids: bool = False) -> None:
        """Remove nodes and their edges. A batch stays a batch.

        The other nodes keep their order. As in DGL, the other edges, of every relation, are then
        ordered by source. ``store_ids`` puts the old ids in ``ndata[NID]`` and ``edata[EID]``.
        """
        nodes = self._schema.node_part(ntype)
        removed = self._checked_ids(nodes, nids)
        if not len(removed):
            return
        stays = self._all_but(nodes, removed)
        rows = {nodes: stays.nonzero()[:, 0]}
        for part in self._schema.edge_parts:
            structure, (source, destination) = self._structures[part], self._schema.ends[part]
            edges = adjacency.grouped_by(structure, "src")[1]
            if source == nodes:
                edges = edges[stays[structure.end("src")[edges]]]
            if destination == nodes:
                edges = edges[stays[structure.end("dst")[edges]]]
            rows[part] = edges
        self._shrink(rows, self._schema.parts if store_ids else ())

    def _all_but(self, part: Part, ids: Tensor) -> Tensor:
        everything = torch.ones(self._counts[part], dtype=torch.bool, device=self.device)
        return everything.index_fill_(0, ids.long(), False)

    def _grown(
        self: Graph,
        added: Mapping[Part, int],
        data: Mapping[Part, Fields],
        new_edges: Mapping[Part, tuple[Tensor, Tensor]],
    ) -> Graph:
        """A graph with ``added`` more rows, from ``data``, in each part."""
        schema = self._schema
        counts = [self._counts[part] + added.get(part, 0) for part in schema.parts]
        check_idtype(self.idtype, *counts)
        structures = list(self._structures)
        for part in schema.edge_parts:
            source, destination = schema.ends[part]
            if any(added.get(own) for own in (part, source, destination)):
                src, dst = structures[part].end("src"), structures[part].end("dst")
                if part in new_edges:
                    src = torch.cat([src, new_edges[part][0].to(self.device)])
                    dst = torch.cat([dst, new_edges[part][1].to(self.device)])
                sizes = counts[source], counts[destination]
                structures[part] = Structure(src, dst, *sizes, self.idtype)
        frames = [frame.copy() for frame in self._frames]
        for part, more in added.items():
            if more:
                frames[part] = append_rows(
                    frames[part], self._counts[part], data.get(part, {}), more
                )
        return self._with_structures(structures, counts[: len(schema.ntypes)], frames)

    def _restricted(self: Graph, rows: Mapping[Part, Tensor], frames: list[Frame]) -> Graph:
        """The graph of these rows, numbered in the given order. A part left out stays whole.

        The nodes are distinct, and include the ends of the edges.
        """
        schema = self._schema
        ranked = {part: ids.long().sort() for part, ids in rows.items() if part >= 0}
        counts = [len(rows[p]) if p in rows else self._counts[p] for p in schema.node_parts]

        def renumbered(ids: Tensor, nodes: Part, part: Part) -> Tensor:
            ids = ids[rows[part]] if part in rows else ids
            if nodes not in rows:
                return ids
            return ranked[nodes].indices[torch.searchsorted(ranked[nodes].values, ids.long())]

        structures = list(self._structures)
        for part in schema.edge_parts:
            source, destination = schema.ends[part]
            if part in rows or source in rows or destination in rows:
                src = renumbered(structures[part].end("src"), source, part)
                dst = renumbered(structures[part].end("dst"), destination, part)
                sizes = counts[source], counts[destination]
                structures[part] = Structure(src, dst, *sizes, self.idtype)
        return self._with_structures(structures, counts, frames)

    def _subgraph(self: Graph, rows: Mapping[Part, Tensor], store_ids: bool) -> Graph:
        """``_restricted``, with lazy fields. The ids may be a caller's."""
        idtype = self.idtype if store_ids else None
        frames = [frame.copy() for frame in self._frames]
        for part, ids in rows.items():
            frames[part] = inherit(frames[part], ids.clone(), self.device, idtype)
        return self._restricted(rows, frames)

    def _shrink(self, rows: Mapping[Part, Tensor], with_ids: tuple[Part, ...]) -> None:
        frames = [frame.copy() for frame in self._frames]
        for part, ids in rows.items():
            frames[part] = take_now(frames[part], ids, self.device)
        for part in with_ids:
            ids = rows[part] if part in rows else self._all_ids(part)
            frames[part][NID] = ids.to(self.idtype, copy=True)
        graph = self._restricted(rows, frames)
        graph._batch = {
            part: segments.keeping(rows[part]) if part in rows else segments
            for part, segments in self._batch.items()
        }
        self._become(graph)

    def _become(self, graph: "Editing") -> None:
        if self._readonly:
            raise DGLError("the graph was made with readonly=True, so its edges cannot change")
        self._structures, self._counts = graph._structures, graph._counts
        self._frames, self._batch = graph._frames, graph._batch

    def _editable_copy(self: Graph) -> Graph:
        graph = self.local_var()
        graph._readonly = False
        return graph


def _or_empty(data: Mapping[str, Tensor] | None) -> Mapping[str, Tensor]:
    return {} if data is None else data
