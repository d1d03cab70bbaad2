"""Graphs from edge lists, SciPy and NetworkX. All of them copy the ids.

``idtype`` is ``torch.int32`` or ``torch.int64``: by default that of the id tensors, or else int64.
``device`` is the CPU or a GPU: by default that of the id tensors, or else the CPU.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from edgewise.devices import Device
from edgewise.errors import DGLError
from edgewise.graphs.dglgraph import DGLGraph, assemble, graph_of
from edgewise.graphs.ids import as_count, as_vector, check_idtype
from edgewise.graphs.schema import (
    PLAIN_RELATION,
    Relation,
    Schema,
    as_relation,
    block_schema_of,
    schema_of,
)
from edgewise.graphs.sources import (
    EdgeList,
    is_matrix,
    is_networkx_graph,
    networkx_edges,
    order_of_ids,
    stored_entries,
)

to_networkx = DGLGraph.to_networkx


def graph(
    data: Any,
    *,
    num_nodes: int | None = None,
    idtype: torch.dtype | None = None,
    device: Device = None,
    row_sorted: bool = False,
    col_sorted: bool = False,
) -> DGLGraph:
    """A graph in which edge ``i`` goes from ``src[i]`` to ``dst[i]``, for ``data = (src, dst)``.

    ``data`` may also be a list of pairs, ``("coo", (src, dst))``, or ``("csr", (offsets,
    neighbours, edge ids))`` and the same for "csc", where no edge ids mean consecutive ones.
    ``num_nodes`` defaults to the largest id plus one. The two hints on sorting have no effect.
    """
    if is_matrix(data) or is_networkx_graph(data):
        raise DGLError(f"pass a {type(data).__name__} to from_scipy or from_networkx, not to graph")
    return graph_of(EdgeList(data, device).homogeneous(num_nodes, idtype))


def heterograph(
    data_dict: Mapping[Relation, Any],
    num_nodes_dict: Mapping[str, int] | None = None,
    idtype: torch.dtype | None = None,
    device: Device = None,
) -> DGLGraph:
    """A graph from ``{(source type, edge type, destination type): edges}``.

    The edges are what ``graph`` takes, and each node type is numbered from 0. ``num_nodes_dict``
    has the count of every type, and may add types without edges. Type ids follow the sorted names.
    """
    edges = _relations(data_dict, device)
    counts = _node_counts(num_nodes_dict, edges, (0, 2), "node")
    return _of_relations(schema_of(tuple(counts), tuple(edges)), edges, [*counts.values()], idtype)


def create_block(
    data_dict: Any,
    num_src_nodes: int | Mapping[str, int] | None = None,
    num_dst_nodes: int | Mapping[str, int] | None = None,
    idtype: torch.dtype | None = None,
    device: Device = None,
    node_count_check: bool = True,
) -> DGLGraph:
    """A graph whose sources and destinations are numbered apart, and have their own fields.

    Layers take the first rows of the sources' features as the destinations'. ``data_dict`` is what
    ``graph`` or ``heterograph`` takes. Ids are checked whatever ``node_count_check`` says.
    """
    data = data_dict if isinstance(data_dict, Mapping) else {PLAIN_RELATION: data_dict}
    edges = _relations(data, device)
    src = _node_counts(num_src_nodes, edges, (0,), "source")
    dst = _node_counts(num_dst_nodes, edges, (2,), "destination")
    schema = block_schema_of(tuple(src), tuple(dst), tuple(edges))
    return _of_relations(schema, edges, [*src.values(), *dst.values()], idtype)


def _relations(data: Mapping[Relation, Any], device: Device) -> dict[Relation, EdgeList]:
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


def _node_counts(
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


def _of_relations(
    schema: Schema,
    edges: Mapping[Relation, EdgeList],
    counts: Sequence[int],
    idtype: torch.dtype | None,
) -> DGLGraph:
    # Relations that were given without tensors follow the others.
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


def from_scipy(
    sp_mat: Any,
    eweight_name: str | None = None,
    idtype: torch.dtype | None = None,
    device: Device = None,
) -> DGLGraph:
    """An edge from row to column for each stored entry of a square matrix, in ``tocoo()``'s order.

    The edge field ``eweight_name`` gets a copy of the entries' values. The matrix may also be a
    sparse tensor of Edgewise or PyTorch, whose entries keep their order and their gradients;
    but PyTorch's COO is coalesced first if it requires grad.
    """
    if is_matrix(sp_mat) and len(set(sp_mat.shape[:2])) > 1:
        raise DGLError(f"from_scipy needs a square matrix, got shape {tuple(sp_mat.shape)}")
    return bipartite_from_scipy(sp_mat, *PLAIN_RELATION, eweight_name, idtype, device)


def bipartite_from_scipy(
    sp_mat: Any,
    utype: str,
    etype: str,
    vtype: str,
    eweight_name: str | None = None,
    idtype: torch.dtype | None = None,
    device: Device = None,
) -> DGLGraph:
    """``from_scipy``, with rows of the node type ``utype`` and columns of ``vtype``."""
    if not is_matrix(sp_mat):
        raise DGLError(
            f"expected a SciPy sparse matrix or a sparse tensor, got {type(sp_mat).__name__}"
        )
    src, dst, values = stored_entries(sp_mat)
    counts = {vtype: sp_mat.shape[1], utype: sp_mat.shape[0]}
    if utype == vtype:
        counts[utype] = max(sp_mat.shape[:2])
    result = heterograph({(utype, etype, vtype): (src, dst)}, counts, idtype, device)
    if eweight_name is not None:
        copied = values.clone() if isinstance(values, Tensor) else torch.tensor(values)
        result.edata[eweight_name] = copied.to(result.device)
    return result


def from_networkx(
    nx_graph: Any,
    node_attrs: Sequence[str] | None = None,
    edge_attrs: Sequence[str] | None = None,
    edge_id_attr_name: str | None = None,
    idtype: torch.dtype | None = None,
    device: Device = None,
) -> DGLGraph:
    """The graph with its nodes numbered in sorted order, and those attributes as fields.

    An undirected edge becomes two edges, each with its attributes. Edge ids follow NetworkX's
    order, or the attribute ``edge_id_attr_name``.
    """
    if not is_networkx_graph(nx_graph):
        raise DGLError(f"expected a NetworkX graph, got {type(nx_graph).__name__}")
    labels, pairs, attributes = networkx_edges(nx_graph)
    if edge_id_attr_name is not None:
        ids = as_vector(_stacked(attributes, edge_id_attr_name, "edge"), "edge ids")
        order = order_of_ids(ids, len(pairs)).tolist()
        pairs, attributes = [pairs[i] for i in order], [attributes[i] for i in order]
    result = graph(pairs, num_nodes=len(labels), idtype=idtype, device=device)
    for name in node_attrs or ():
        rows = _stacked([nx_graph.nodes[label] for label in labels], name, "node")
        result.ndata[name] = rows.to(result.device)
    for name in edge_attrs or ():
        result.edata[name] = _stacked(attributes, name, "edge").to(result.device)
    return result


def _stacked(attributes: Sequence[Mapping[str, Any]], name: str, owner: str) -> Tensor:
    if not all(name in each for each in attributes):
        raise DGLError(f"not every {owner} has the attribute {name!r}")
    values = [each[name] for each in attributes]
    try:
        if values and isinstance(values[0], Tensor):
            return torch.stack(values)
        return torch.tensor(
            np.stack(values) if values and isinstance(values[0], np.ndarray) else values
        )
    except (TypeError, ValueError, RuntimeError) as error:
        raise DGLError(f"the {owner} attribute {name!r} does not make a tensor: {error}") from error
