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
from edgewise.graphs.building import checked_relations, graph_of_relations, node_counts
from edgewise.graphs.core import owner_of
from edgewise.graphs.dglgraph import DGLGraph, graph_of
from edgewise.graphs.ids import as_vector
from edgewise.graphs.schema import (
    PLAIN_RELATION,
    Part,
    Relation,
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
from edgewise.retyping import block_to_graph as block_to_graph
from edgewise.retyping import to_heterogeneous as to_heterogeneous
from edgewise.retyping import to_homogeneous as to_homogeneous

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
    edges = checked_relations(data_dict, device)
    counts = node_counts(num_nodes_dict, edges, (0, 2), "node")
    return graph_of_relations(
        schema_of(tuple(counts), tuple(edges)), edges, [*counts.values()], idtype
    )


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
    edges = checked_relations(data, device)
    src = node_counts(num_src_nodes, edges, (0,), "source")
    dst = node_counts(num_dst_nodes, edges, (2,), "destination")
    schema = block_schema_of(tuple(src), tuple(dst), tuple(edges))
    return graph_of_relations(schema, edges, [*src.values(), *dst.values()], idtype)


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
    # As in DGL, the rows' type comes first, which it does in a slice.
    result = heterograph({(utype, etype, vtype): (src, dst)}, counts, idtype, device)[etype]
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
    labels, pairs, attributes = _edges_by_id(nx_graph, edge_id_attr_name)
    result = graph(pairs, num_nodes=len(labels), idtype=idtype, device=device)
    _set_fields(result, 0, [nx_graph.nodes[label] for label in labels], node_attrs)
    _set_fields(result, -1, attributes, edge_attrs)
    return result


def bipartite_from_networkx(
    nx_graph: Any,
    utype: str,
    etype: str,
    vtype: str,
    u_attrs: Sequence[str] | None = None,
    e_attrs: Sequence[str] | None = None,
    v_attrs: Sequence[str] | None = None,
    edge_id_attr_name: str | None = None,
    idtype: torch.dtype | None = None,
    device: Device = None,
) -> DGLGraph:
    """``from_networkx``, for directed edges from nodes whose "bipartite" is 0 to ones with 1."""
    labels, pairs, attributes = _edges_by_id(nx_graph, edge_id_attr_name)
    if utype == vtype:
        raise DGLError(f"a bipartite graph needs two node types, got {utype!r} twice")
    sides: tuple[dict[int, int], ...] = ({}, {})
    for node, label in enumerate(labels):
        side = nx_graph.nodes[label].get("bipartite")
        if side not in (0, 1):
            raise DGLError(f"node {label!r} needs 0 or 1 as its 'bipartite', got {side!r}")
        sides[int(side)][node] = len(sides[int(side)])
    for u, v in pairs:
        if u not in sides[0] or v not in sides[1]:
            raise DGLError(f"the edge {(labels[u], labels[v])} must go from side 0 to side 1")
    edges = {(utype, etype, vtype): [(sides[0][u], sides[1][v]) for u, v in pairs]}
    result = heterograph(edges, {utype: len(sides[0]), vtype: len(sides[1])}, idtype, device)[etype]
    for part, nodes, names in zip(result._schema.ends[0], sides, (u_attrs, v_attrs), strict=True):
        _set_fields(result, part, [nx_graph.nodes[labels[node]] for node in nodes], names)
    _set_fields(result, -1, attributes, e_attrs)
    return result


def _edges_by_id(
    nx_graph: Any, id_name: str | None
) -> tuple[Sequence[Any], list[tuple[int, int]], list[Any]]:
    if not is_networkx_graph(nx_graph):
        raise DGLError(f"expected a NetworkX graph, got {type(nx_graph).__name__}")
    labels, pairs, attributes = networkx_edges(nx_graph)
    if id_name is None:
        return labels, pairs, attributes
    ids = _stacked(attributes, id_name, "edge")
    ids = as_vector(ids[:, 0] if ids.shape[1:] == (1,) else ids, "edge ids")
    order = order_of_ids(ids, len(pairs)).tolist()
    return labels, [pairs[i] for i in order], [attributes[i] for i in order]


def _set_fields(
    graph: DGLGraph, part: Part, attributes: Sequence[Any], names: Sequence[str] | None
) -> None:
    for name in names or ():
        graph._write(part, {name: _stacked(attributes, name, owner_of(part)).to(graph.device)})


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
