"""Graphs from the dicts in which users give relations and node counts."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from edgewise.devices import Device
from edgewise.errors import DGLError
from edgewise.graphs.dglgraph import DGLGraph, assemble
from edgewise.graphs.ids import as_count, check_idtype
from edgewise.graphs.schema import Relation, Schema, as_relation
from edgewise.graphs.sources import EdgeList


def checked_relations(data: Mapping[Relation, Any], device: Device) -> dict[Relation, EdgeList]:
    """Checked edges, in sorted order of their relations."""
    if not isinstance(data, Mapping) or not data:
        kind = "an empty one" if isinstance(data, Mapping) else type(data).__name__
        raise DGLError(f"expected a dict from relations to their edges, got {kind}")
    edges = {}
    for relation, own in sorted((as_relation(key), key) for key in data):
        try:
            edges[relation] = EdgeList(data[own], device)
        except DGLError as error:
            if len(data) == 1:
                raise
            raise DGLError(f"in the relation {relation}: {error}") from None
    return edges


def node_counts(
    given: int | Mapping[str, int] | None,
    edges: Mapping[Relation, EdgeList],
    ends: tuple[int, ...],
    owner: str,
) -> dict[str, int]:
    """The counts, in sorted order, of the given types and those at these places in a relation."""
    least: dict[str, int] = {}
    for relation, own in edges.items():
        for end in ends:
            limit = own.least_dst if end else own.least_src
            least[relation[end]] = max(least.get(relation[end], 0), limit)
    if given is None:
        return dict(sorted(least.items()))
    if not isinstance(given, Mapping):
        if len(least) > 1:
            raise DGLError(f"the {owner} counts must be a dict of {sorted(least)}, got {given!r}")
        given = dict.fromkeys(least, given)
    if missing := sorted(least.keys() - given.keys()):
        raise DGLError(f"the {owner} counts {dict(given)} lack the type {missing[0]!r}")
    counts = {}
    for ntype, count in given.items():
        if not isinstance(ntype, str):
            raise DGLError(f"a node type must be a name, got {ntype!r}")
        what = f"the number of {owner}s" if ntype == "_N" else f"the number of {ntype!r} {owner}s"
        counts[str(ntype)] = count = as_count(count, what)
        if count < least.get(ntype, 0):
            raise DGLError(
                f"{what} must be above the largest node id, {least[ntype] - 1}, got {count}"
            )
    return dict(sorted(counts.items()))


def graph_of_relations(
    schema: Schema,
    edges: Mapping[Relation, EdgeList],
    counts: Sequence[int],
    idtype: torch.dtype | None,
) -> DGLGraph:
    """Relations that were given without tensors take the device and the dtype of the others."""
    lists = [own for own in edges.values() if own.has_tensors] or list(edges.values())
    devices = {own.device for own in lists}
    if len(devices) > 1:
        raise DGLError(f"the id tensors must be on one device, got {sorted(map(str, devices))}")
    if idtype is None:
        idtype = torch.int32 if all(own.idtype == torch.int32 for own in lists) else torch.int64
    check_idtype(idtype, *counts)
    structures = []
    for own, (src, dst) in zip(edges.values(), schema.ends, strict=True):
        own.device = lists[0].device
        structures.append(own.bipartite(counts[src], counts[dst], idtype))
    return assemble(schema, structures, counts)
