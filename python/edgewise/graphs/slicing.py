"""Relation slices, and several relations as one."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor

from edgewise.base import NID, NTYPE
from edgewise.errors import DGLError
from edgewise.graphs.core import GraphCore, owner_of
from edgewise.graphs.fields import Fields, join_fields
from edgewise.graphs.ids import check_idtype
from edgewise.graphs.lazy import Frame
from edgewise.graphs.schema import Part, block_schema_of, schema_of
from edgewise.structure import End, Structure

Graph = TypeVar("Graph", bound="Slicing")

_ANY = slice(None)


class Slicing(GraphCore):
    """``g[etype]`` and ``g[source type, edge type, destination type]``, where ``:`` means any."""

    # Python would otherwise iterate over a graph by indexing it.
    __iter__ = None

    def __getitem__(self: Graph, key: Any) -> Graph:
        """The graph of the relations that match.

        For one relation it shares its fields with this graph, so that setting one shows in both.
        Several are flattened into one, with a copy of the fields that all their types have, and
        with each row's origin in ``NTYPE``, ``NID``, ``ETYPE`` and ``EID``.
        """
        schema, parts = self._schema, self._matching(key)
        return self._view(*schema.slice(parts[0])) if len(parts) == 1 else self._flattened(parts)

    def _matching(self, key: Any) -> list[Part]:
        schema = self._schema
        pattern = key if isinstance(key, tuple) else (_ANY, key, _ANY)
        if len(pattern) != 3 or not all(isinstance(x, str) or _is_any(x) for x in pattern):
            raise DGLError(
                "a slice is g[etype] or g[source type, etype, destination type], each a name or "
                f"':', got {key!r}"
            )
        if _ANY not in pattern:
            return [schema.edge_part(pattern)]
        parts = [
            part
            for part in schema.edge_parts
            if all(x in (_ANY, own) for x, own in zip(pattern, schema.relations[part], strict=True))
        ]
        if not parts:
            raise DGLError(f"the graph has no edge type {key!r}, only {list(schema.relations)}")
        return parts

    def _flattened(self: Graph, edges: Sequence[Part]) -> Graph:
        old = self._schema
        sources = sorted({old.ends[part][0] for part in edges})
        destinations = sorted({old.ends[part][1] for part in edges})
        groups = [sources] if sources == destinations else [sources, destinations]
        ntypes = tuple("+".join(sorted(old.names(group))) for group in groups)
        name = "+".join(sorted(old.relations[part][1] for part in edges))
        relations = ((ntypes[0], name, ntypes[-1]),)
        if old.is_block:
            schema = block_schema_of(ntypes[:1], ntypes[1:], relations)
        else:
            schema = schema_of(ntypes, relations)
        frames: list[Frame] = []
        for parts in (*groups, edges):
            types, ids = origins(self, parts)
            fields = joined_fields(self, parts, None)
            dtype = self.idtype if parts is edges else torch.int64  # As in DGL.
            frames.append(fields | {NTYPE: types.to(dtype), NID: ids.to(dtype)})
        structure = joined_edges(self, edges, sources, destinations)
        counts = [structure.num_src, structure.num_dst][: len(groups)]
        return self._with_structures([structure], counts, frames, schema)


def _is_any(key: object) -> bool:
    return isinstance(key, slice) and key == _ANY


def joined_edges(
    graph: GraphCore, edges: Sequence[Part], sources: Sequence[Part], destinations: Sequence[Part]
) -> Structure:
    """Those relations' edges in turn, with the nodes of each side numbered type after type."""

    def joined(end: End, nodes: Sequence[Part]) -> tuple[Tensor, int]:
        *starts, count = itertools.accumulate((graph._counts[part] for part in nodes), initial=0)
        check_idtype(graph.idtype, count)
        start = dict(zip(nodes, starts, strict=True))
        ids = [
            graph._structures[part].end(end).to(graph.idtype)
            + start[graph._schema.ends[part][end == "dst"]]
            for part in edges
        ]
        return torch.cat(ids), count

    (src, num_src), (dst, num_dst) = joined("src", sources), joined("dst", destinations)
    check_idtype(graph.idtype, len(src))
    return Structure(src, dst, num_src, num_dst, graph.idtype)


def origins(graph: GraphCore, parts: Sequence[Part]) -> tuple[Tensor, Tensor]:
    """For the rows of these parts in turn, each one's type id as int64, and its id in the type."""
    types = [
        torch.full(
            (graph._counts[part],),
            part + len(graph._structures) if part < 0 else part,
            device=graph.device,
        )
        for part in parts
    ]
    return torch.cat(types), torch.cat([graph._all_ids(part) for part in parts])


def joined_fields(graph: GraphCore, parts: Sequence[Part], names: Iterable[str] | None) -> Fields:
    """Those fields, or all that the parts share. A part without rows need not have them."""
    frames = {part: graph._frames[part] for part in parts if graph._counts[part]}
    frames = frames or {parts[0]: graph._frames[parts[0]]}
    if names is None:
        first = next(iter(frames.values()))
        names = [name for name in first if all(name in frame for frame in frames.values())]
        names = [name for name in names if name not in (NID, NTYPE)]
    return join_fields(
        frames, names, owner_of(parts[0]), lambda part: f"the type {graph._schema.name(part)!r}"
    )
