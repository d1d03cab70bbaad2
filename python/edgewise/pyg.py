"""Graphs to and from PyTorch Geometric. Feature tensors are shared, and keep their names."""

from typing import Any

import torch
from torch import Tensor

from edgewise.convert import graph
from edgewise.errors import DGLError
from edgewise.graphs.dglgraph import DGLGraph
from edgewise.rows import is_sparse
from edgewise.sparse import SparseTensor
from edgewise.transforms.functional import require_homogeneous


def from_pyg(data: Any, idtype: torch.dtype | None = None) -> DGLGraph:
    """The graph of a PyG ``Data``, with its node and edge tensors as fields.

    A ``Batch`` becomes a batch. Attributes of the whole graph, such as a graph's label, and ones
    that are not tensors are left out.
    """
    from torch_geometric.data import Batch, Data

    if not isinstance(data, Data):
        raise DGLError(f"expected a homogeneous PyG Data, got {type(data).__name__}")
    if data.edge_index is None and ("adj_t" in data or "adj" in data):
        raise DGLError("the Data holds its edges as a sparse matrix; give it an edge_index")
    edges = ([], []) if data.edge_index is None else tuple(data.edge_index.as_subclass(Tensor))
    result = graph(edges, num_nodes=data.num_nodes, idtype=idtype)
    structural = {"edge_index"}
    if isinstance(data, Batch):
        structural |= {"batch", "ptr"}
        _copy_batch_sizes(data, result)
    for name, value in data.items():
        if name in structural or not isinstance(value, Tensor):
            continue
        if data.is_node_attr(name) or data.is_edge_attr(name):
            fields = result.ndata if data.is_node_attr(name) else result.edata
            fields[name] = (
                value if is_sparse(value) else value.movedim(data.__cat_dim__(name, value), 0)
            )
    return result


def _copy_batch_sizes(data: Any, result: DGLGraph) -> None:
    owners = data.batch[result.structure.end("src")]
    if (owners.diff() < 0).any():
        raise DGLError("the Batch's edges must be grouped by graph, in order")
    result.set_batch_num_nodes(data.batch.bincount(minlength=data.num_graphs))
    result.set_batch_num_edges(owners.bincount(minlength=data.num_graphs))


def to_pyg(g: DGLGraph) -> Any:
    """A PyG ``Data`` with the graph's fields as attributes; for a batch, with ``batch`` too.

    PyG has one set of names, so a node field and an edge field of the same name are an error.
    """
    from torch_geometric.data import Data

    require_homogeneous(g, "to_pyg")
    attributes = {"edge_index": torch.stack(g.edges()).long(), "num_nodes": g.num_nodes()}
    if g.batch_size > 1:
        attributes["batch"] = g._segments(0).owners()
    for name, value in [*g.ndata.items(), *g.edata.items()]:
        if name in attributes:
            raise DGLError(f"a PyG Data would have two attributes named {name!r}; rename the field")
        attributes[name] = value.to_torch() if isinstance(value, SparseTensor) else value
    return Data.from_dict(attributes)
