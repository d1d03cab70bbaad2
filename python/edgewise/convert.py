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
from edgewise.graphs.core import PLAIN_RELATION, Relation
from edgewise.graphs.dglgraph import DGLGraph, graph_of
from edgewise.graphs.ids import as_vector
from edgewise.graphs.sources import (
    EdgeList,
    is_matrix,
    is_networkx_graph,
    networkx_edges,
    order_of_ids,
    stored_entries,
)
from edgewise.missing import lacks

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
    """A graph of one relation, ``{(source type, edge type, destination type): (src, dst)}``.

    It is bipartite if the two node types differ. Several relations are an error.
    """
    relation, edges = _one_relation(data_dict, device)
    source, _, destination = relation
    if set(num_nodes_dict or ()) - {source, destination}:
        raise DGLError(lacks(f"node types beside a relation's own, as in {num_nodes_dict}"))
    num_src, num_dst = _count_of(num_nodes_dict, source), _count_of(num_nodes_dict, destination)
    if source == destination:
        return graph_of(edges.homogeneous(num_src, idtype), relation)
    return graph_of(edges.bipartite(num_src, num_dst, idtype), relation)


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
    relation, edges = _one_relation(
        data_dict if isinstance(data_dict, Mapping) else {PLAIN_RELATION: data_dict}, device
    )
    num_src, num_dst = _count_of(num_src_nodes, relation[0]), _count_of(num_dst_nodes, relation[2])
    return graph_of(edges.bipartite(num_src, num_dst, idtype), relation, is_block=True)


def _one_relation(data: Mapping[Relation, Any], device: Device) -> tuple[Relation, EdgeList]:
    if not isinstance(data, Mapping) or not data:
        raise DGLError(f"expected a dict from a relation to its edges, got {type(data).__name__}")
    if len(data) > 1:
        raise DGLError(lacks(f"graphs of several relations, such as {list(data)}"))
    ((relation, edges),) = data.items()
    if not isinstance(relation, tuple) or [type(name) for name in relation] != [str] * 3:
        raise DGLError(f"a relation must be a tuple of three type names, got {relation!r}")
    return relation, EdgeList(edges, device)


def _count_of(counts: int | Mapping[str, int] | None, ntype: str) -> int | None:
    if not isinstance(counts, Mapping):
        return counts
    if ntype not in counts:
        raise DGLError(f"the node counts {dict(counts)} lack the type {ntype!r}")
    return counts[ntype]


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
