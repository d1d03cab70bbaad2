"""The graph's methods that ask about edges and neighbours."""

from typing import Any

import torch
from torch import Tensor

from edgewise import adjacency
from edgewise.base import ALL, is_all
from edgewise.errors import DGLError
from edgewise.graphs.ids import Ids, as_vector, id_limit, is_single, paired
from edgewise.graphs.schema import EdgeType, Part
from edgewise.graphs.typed import Typed
from edgewise.graphs.views import EdgeView
from edgewise.structure import End, Structure


class Queries(Typed):
    """Every result is a new tensor of the graph's ``idtype``, or a plain number for a plain id."""

    @property
    def edges(self) -> EdgeView:
        """``edges()`` is ``all_edges()``. ``edges[ids]``, ``[u, v]`` and ``[etype]`` have data."""
        return EdgeView(self, self.all_edges, self._edge_ids_of)

    @property
    def is_multigraph(self) -> bool:
        """Whether some pair of nodes has more than one edge of one relation."""
        return any(adjacency.has_parallel_edges(structure) for structure in self._structures)

    def all_edges(self, form: str = "uv", order: str | None = "eid", etype: EdgeType = None) -> Any:
        """The edges as ``(src, dst)`` for "uv", ids for "eid", or ``(src, dst, ids)`` for "all".

        ``order`` is "eid", or "srcdst" for by source, then destination, then id.
        """
        part = self._schema.edge_part(etype)
        structure = self._structures[part]
        if order == "srcdst":
            return _listed(structure, adjacency.sorted_pairs(structure)[1], form)
        if order not in ("eid", None):
            raise DGLError(f"order must be 'eid' or 'srcdst', got {order!r}")
        return structure.edges() if form == "uv" else _listed(structure, self._all_ids(part), form)

    def find_edges(self, eid: Ids, etype: EdgeType = None) -> tuple[Tensor, Tensor]:
        """The sources and the destinations of these edges."""
        part = self._schema.edge_part(etype)
        return ends_of(self._structures[part], self._checked_ids(part, eid))

    def in_edges(self, v: Ids, form: str = "uv", etype: EdgeType = None) -> Any:
        """The edges into each of ``v`` in turn, by ascending id, in a form of ``all_edges``."""
        return _listed(*self._incident("dst", v, etype), form)

    def out_edges(self, u: Ids, form: str = "uv", etype: EdgeType = None) -> Any:
        """The edges out of each of ``u`` in turn, by ascending id, in a form of ``all_edges``."""
        return _listed(*self._incident("src", u, etype), form)

    def predecessors(self, v: Ids, etype: EdgeType = None) -> Tensor:
        """The source of each edge into ``v``, so once for each parallel edge."""
        return ends_of(*self._incident("dst", v, etype))[0]

    def successors(self, v: Ids, etype: EdgeType = None) -> Tensor:
        """The destination of each edge out of ``v``, so once for each parallel edge."""
        return ends_of(*self._incident("src", v, etype))[1]

    def in_degrees(self, v: Ids = ALL, etype: EdgeType = None) -> Any:
        """The number of edges into each of ``v``."""
        return self._degrees("dst", v, etype)

    def out_degrees(self, u: Ids = ALL, etype: EdgeType = None) -> Any:
        """The number of edges out of each of ``u``."""
        return self._degrees("src", u, etype)

    def has_nodes(self, vid: Ids, ntype: str | None = None) -> Any:
        """Whether each id is a node's. A negative id is an error."""
        ids = as_vector(vid, "node ids")
        id_limit(ids, "node ids")
        present = ids.to(self.device, torch.int64) < self._counts[self._schema.node_part(ntype)]
        return bool(present) if is_single(vid) else present

    def has_edges_between(self, u: Ids, v: Ids, etype: EdgeType = None) -> Any:
        """Whether an edge goes from each of ``u`` to its partner in ``v``."""
        part = self._schema.edge_part(etype)
        _, found = adjacency.lowest_edges(self._structures[part], *self._pairs(part, u, v))
        return bool(found) if is_single(u) and is_single(v) else found

    def edge_ids(self, u: Ids, v: Ids, return_uv: bool = False, etype: EdgeType = None) -> Any:
        """The lowest id of an edge from each of ``u`` to its partner in ``v``.

        A pair without an edge is an error. With ``return_uv`` the result is instead
        ``(src, dst, ids)`` of all the edges between the pairs, however many each has.
        """
        part = self._schema.edge_part(etype)
        structure, (src, dst) = self._structures[part], self._pairs(part, u, v)
        if return_uv:
            return _listed(structure, adjacency.edges_between(structure, src, dst)[0], "all")
        ids, found = adjacency.lowest_edges(structure, src, dst)
        if len(ids) < len(src):
            raise DGLError(describe_non_edges(src, dst, found))
        return int(ids) if is_single(u) and is_single(v) else ids.to(self.idtype)

    def _end_ids(self, part: Part, end: End, nodes: Ids) -> Tensor:
        """Checked ids of nodes of the type at that end of a relation."""
        return self._checked_ids(self._schema.ends[part][end == "dst"], nodes, end)

    def _pairs(self, part: Part, u: Ids, v: Ids) -> tuple[Tensor, Tensor]:
        return paired(self._end_ids(part, "src", u), self._end_ids(part, "dst", v))

    def _edge_ids_of(self, part: Part, edges: Ids) -> Tensor:
        """The checked ids that ``ALL``, ids or a tuple ``(u, v)`` stand for."""
        if isinstance(edges, tuple):
            ids = self.edge_ids(*as_pair(edges), etype=self._schema.relations[part])
            return torch.as_tensor(ids, device=self.device).reshape(-1)
        return self._all_ids(part) if is_all(edges) else self._checked_ids(part, edges)

    def _incident(self, end: End, nodes: Ids, etype: EdgeType) -> tuple[Structure, Tensor]:
        part = self._schema.edge_part(etype)
        structure = self._structures[part]
        return structure, adjacency.incident_edges(structure, end, self._end_ids(part, end, nodes))

    def _degrees(self, end: End, nodes: Ids, etype: EdgeType) -> Any:
        part = self._schema.edge_part(etype)
        degrees = self._structures[part].degrees(end)
        if is_all(nodes):
            return degrees.clone()
        chosen = degrees[self._end_ids(part, end, nodes)]
        return int(chosen) if is_single(nodes) else chosen


def ends_of(structure: Structure, ids: Tensor) -> tuple[Tensor, Tensor]:
    """The sources and the destinations of these edges, in ``idtype``."""
    src, dst = structure.end("src"), structure.end("dst")
    return src[ids].to(structure.idtype), dst[ids].to(structure.idtype)


def _listed(structure: Structure, ids: Tensor, form: str) -> Any:
    if form == "uv":
        return ends_of(structure, ids)
    if form == "eid":
        return ids.to(structure.idtype)
    if form == "all":
        return (*ends_of(structure, ids), ids.to(structure.idtype))
    raise DGLError(f"form must be 'uv', 'eid' or 'all', got {form!r}")


def as_pair(edges: tuple[Ids, ...]) -> tuple[Ids, Ids]:
    """A tuple that stands for edges, which must be ``(u, v)``."""
    if len(edges) != 2:
        raise DGLError(
            f"a tuple of edges must be (u, v), got {len(edges)} items; pass edge ids as a list"
        )
    return edges[0], edges[1]


def describe_non_edges(src: Tensor, dst: Tensor, found: Tensor) -> str:
    """Names the first pair that is not ``found``, and counts the others."""
    absent = (~found).nonzero()[:, 0]
    others = f", nor are {len(absent) - 1} more of the pairs" if len(absent) > 1 else ""
    return f"({int(src[absent[0]])}, {int(dst[absent[0]])}) is not an edge{others}"
