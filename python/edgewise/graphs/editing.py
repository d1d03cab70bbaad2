"""The graph's methods that add and remove nodes and edges in place."""

from collections.abc import Mapping
from typing import TypeVar

import torch
from torch import Tensor

from edgewise import adjacency
from edgewise.base import EID, NID
from edgewise.errors import DGLError
from edgewise.graphs.core import EdgeType, Part
from edgewise.graphs.fields import append_rows, as_fields, take_rows
from edgewise.graphs.ids import Ids, as_count, as_vector, check_idtype, id_limit, paired
from edgewise.graphs.queries import Queries
from edgewise.structure import Structure

Graph = TypeVar("Graph", bound="Editing")


class Editing(Queries):
    """Each edit builds a new graph and then becomes it, so a failed one changes nothing.

    An edit copies the edge list: add many edges in one call.
    """

    def add_nodes(
        self, num: int, data: Mapping[str, Tensor] | None = None, ntype: str | None = None
    ) -> None:
        """Append nodes with the rows in ``data``. Rows that nobody gave are 0.

        A batch becomes one plain graph.
        """
        part, num = self._node_part(ntype), as_count(num, "num")
        data = as_fields(_or_empty(data), num, "node", self.device)
        if num:
            added = dict.fromkeys(self._same_rows(part), num)
            self._become(
                self._grown(
                    self.structure.end("src"), self.structure.end("dst"), added, {part: data}
                )
            )

    def add_edges(
        self, u: Ids, v: Ids, data: Mapping[str, Tensor] | None = None, etype: EdgeType = None
    ) -> None:
        """Append edges with the rows in ``data``, and any nodes that they need.

        A single id pairs with each of the others. Rows that nobody gave are 0. A batch becomes
        one plain graph.
        """
        structure = self._structure_of(etype)
        src, dst = paired(as_vector(u, "source node ids"), as_vector(v, "destination node ids"))
        data = as_fields(_or_empty(data), len(src), "edge", self.device)
        if not len(src):
            return
        more_src = max(id_limit(src, "source node ids") - structure.num_src, 0)
        more_dst = max(id_limit(dst, "destination node ids") - structure.num_dst, 0)
        if self.is_homogeneous:
            more_src = more_dst = max(more_src, more_dst)
        added: dict[Part, int] = {"src": more_src, "dst": more_dst, "edge": len(src)}
        src = torch.cat([structure.end("src"), src.to(self.device)])
        dst = torch.cat([structure.end("dst"), dst.to(self.device)])
        self._become(self._grown(src, dst, added, {"edge": data}))

    add_edge = add_edges

    def remove_edges(self, eids: Ids, etype: EdgeType = None, store_ids: bool = False) -> None:
        """Remove edges. The others keep their order, and a batch stays a batch.

        ``store_ids`` puts the remaining edges' old ids in ``edata[EID]``.
        """
        self._structure_of(etype)
        removed = self._checked_ids("edge", eids)
        if len(removed):
            self._shrink({"edge": self._all_but("edge", removed).nonzero()[:, 0]}, store_ids)

    def remove_nodes(self, nids: Ids, ntype: str | None = None, store_ids: bool = False) -> None:
        """Remove nodes and their edges. A batch stays a batch.

        The other nodes keep their order. As in DGL, the other edges are then ordered by source.
        ``store_ids`` puts the old ids in ``ndata[NID]`` and ``edata[EID]``.
        """
        part = self._node_part(ntype)
        removed = self._checked_ids(part, nids)
        if not len(removed):
            return
        stays, ends = self._all_but(part, removed), self._same_rows(part)
        edge_stays = torch.ones(self.num_edges(), dtype=torch.bool, device=self.device)
        for end in ends:
            edge_stays &= stays[self.structure.end("src" if end == "src" else "dst")]
        rows = dict.fromkeys(ends, stays.nonzero()[:, 0])
        by_source = adjacency.grouped_by(self.structure, "src")[1]
        self._shrink({**rows, "edge": by_source[edge_stays[by_source]]}, store_ids)

    def _all_but(self, part: Part, ids: Tensor) -> Tensor:
        everything = torch.ones(self._count(part), dtype=torch.bool, device=self.device)
        return everything.index_fill_(0, ids.long(), False)

    def _grown(
        self: Graph,
        src: Tensor,
        dst: Tensor,
        added: Mapping[Part, int],
        data: Mapping[Part, Mapping[str, Tensor]],
    ) -> Graph:
        """A graph with these edges, and ``added`` more rows from ``data`` in each part."""
        num_src = self.structure.num_src + added.get("src", 0)
        num_dst = self.structure.num_dst + added.get("dst", 0)
        check_idtype(self.idtype, num_src, num_dst, len(src))
        graph = self._with_structure(Structure(src, dst, num_src, num_dst, self.idtype))
        for part in self._distinct_parts():
            fields = self._fields[part]
            if added.get(part):
                given = {
                    k: v for same in self._same_rows(part) for k, v in data.get(same, {}).items()
                }
                fields = append_rows(fields, self._count(part), given, added[part])
            graph._fields[part].update(fields)
        return graph

    def _restricted(self: Graph, rows: Mapping[Part, Tensor], store_ids: bool) -> Graph:
        """The graph of these rows, numbered in the given order. A part left out stays whole.

        The nodes are distinct, and include the ends of the edges.
        """

        def renumbered(end: Part, ids: Tensor) -> tuple[Tensor, int]:
            if end not in rows:
                return ids, self._count(end)
            nodes, positions = rows[end].long().sort()
            return positions[torch.searchsorted(nodes, ids.long())], len(nodes)

        src, dst = self._ends(rows["edge"])
        (src, num_src), (dst, num_dst) = renumbered("src", src), renumbered("dst", dst)
        graph = self._with_structure(Structure(src, dst, num_src, num_dst, self.idtype))
        for part in self._distinct_parts():
            fields = self._fields[part]
            graph._fields[part].update(take_rows(fields, rows[part]) if part in rows else fields)
            if store_ids and part in rows:
                name = EID if part == "edge" else NID
                graph._fields[part][name] = rows[part].to(self.idtype, copy=True)
        return graph

    def _shrink(self, rows: Mapping[Part, Tensor], store_ids: bool) -> None:
        graph = self._restricted(rows, store_ids)
        graph._batch = {
            part: segments.keeping(rows[part]) if part in rows else segments
            for part, segments in self._batch.items()
        }
        self._become(graph)

    def _become(self, graph: "Editing") -> None:
        if self._readonly:
            raise DGLError("the graph was made with readonly=True, so its edges cannot change")
        self.structure, self._fields, self._batch = graph.structure, graph._fields, graph._batch

    def _editable_copy(self: Graph) -> Graph:
        graph = self.local_var()
        graph._readonly = False
        return graph


def _or_empty(data: Mapping[str, Tensor] | None) -> Mapping[str, Tensor]:
    return {} if data is None else data
