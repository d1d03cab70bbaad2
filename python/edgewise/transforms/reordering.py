"""The same graph with its nodes and edges in another order."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from edgewise import adjacency
from edgewise.errors import DGLError
from edgewise.graphs.editing import Editing, Graph
from edgewise.graphs.ids import as_ids
from edgewise.structure import Structure

_NODE_ORDERS = (None, "degree", "rcmk", "custom")
_EDGE_ORDERS = ("src", "dst", "custom")


def reorder_graph(
    g: Graph,
    node_permute_algo: str | None = None,
    edge_permute_algo: str = "src",
    store_ids: bool = True,
    permute_config: Mapping[str, Any] | None = None,
) -> Graph:
    """A homogeneous graph renumbered, with its fields, and the old ids in ``NID`` and ``EID``.

    Nodes keep their order, or go by falling in-degree (``"degree"``), by reverse Cuthill-McKee
    (``"rcmk"``), or as ``permute_config["nodes_perm"]`` lists them (``"custom"``). Edges go by
    their new source or destination, ties keeping their order, or as ``"edges_perm"`` lists them.
    ``"degree"`` with ``"dst"`` makes kernels faster where most nodes have few edges.
    """
    if len(g.ntypes) != 1 or len(g.etypes) != 1:
        raise DGLError(f"reorder_graph needs a homogeneous graph, got {g.canonical_etypes}")
    for name, given, known in (
        ("node_permute_algo", node_permute_algo, _NODE_ORDERS),
        ("edge_permute_algo", edge_permute_algo, _EDGE_ORDERS),
    ):
        if given not in known:
            raise DGLError(f"{name} must be one of {known}, got {given!r}")
    config = permute_config or {}
    (node_part,), (edge_part,) = g._schema.node_parts, g._schema.edge_parts
    structure = g._structures[edge_part]

    if node_permute_algo == "custom":
        nodes = _permutation(g, config, "nodes_perm", g.num_nodes())
    elif node_permute_algo == "rcmk":
        nodes = _cuthill_mckee(structure).to(g.device)
    elif node_permute_algo == "degree":
        nodes = structure.degrees("dst").argsort(descending=True, stable=True)
    else:
        nodes = torch.arange(g.num_nodes(), device=g.device)

    if edge_permute_algo == "custom":
        edges = _permutation(g, config, "edges_perm", g.num_edges())
    else:
        ends = structure.end("src" if edge_permute_algo == "src" else "dst")
        edges = nodes.argsort()[ends].argsort(stable=True)
    return g._subgraph({node_part: nodes, edge_part: edges}, store_ids)


def _permutation(g: Editing, config: Mapping[str, Any], name: str, count: int) -> Tensor:
    if name not in config:
        raise DGLError(f"the order 'custom' needs permute_config[{name!r}]")
    ids = as_ids(config[name], count, name, g.device)
    distinct = len(torch.unique(ids))
    if not len(ids) == distinct == count:
        raise DGLError(
            f"{name} must have each of {count} ids once, got {len(ids)} of which {distinct} differ"
        )
    return ids


def _cuthill_mckee(structure: Structure) -> Tensor:
    import scipy.sparse.csgraph

    count = structure.num_src
    if count == 0:
        return torch.arange(0)
    # Neighbours stay in the order of their edges, which decides ties as in DGL.
    offsets, order = adjacency.grouped_by(structure, "src")
    arrays = (torch.ones(len(order)), structure.end("dst")[order], offsets)
    matrix = scipy.sparse.csr_array(
        tuple(array.cpu().numpy().copy() for array in arrays), shape=(count, count)
    )
    return torch.tensor(scipy.sparse.csgraph.reverse_cuthill_mckee(matrix).copy()).long()
