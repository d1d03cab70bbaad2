"""Edgewise compiles graph message passing into fused kernels, behind DGL's interface.

>>> import torch
>>> import edgewise as ew
>>> g = ew.graph(([0, 1, 1], [2, 2, 0]))
>>> g.ndata["x"] = torch.tensor([1.0, 10.0, 100.0])
>>> g.update_all(ew.function.copy_u("x", "m"), ew.function.sum("m", "h"))
>>> g.ndata["h"]
tensor([10.,  0., 11.])

``edgewise.ir`` compiles programs in the ``graph`` dialect directly.
"""

# PyTorch loads before the extension, so that the two share one pool of OpenMP threads.
import torch as _torch  # noqa: F401

from edgewise import (
    aliases,
    base,
    data,
    dataloading,
    function,
    ir,
    kv,
    nn,
    ops,
    optim,
    random,
    sampling,
    sparse,
    transforms,
    udf,
    utils,
)
from edgewise.base import ALL, EID, ETYPE, NID, NTYPE
from edgewise.batching import batch, unbatch
from edgewise.blocks import to_block
from edgewise.convert import (
    bipartite_from_networkx,
    bipartite_from_scipy,
    create_block,
    from_networkx,
    from_scipy,
    graph,
    heterograph,
    to_networkx,
)
from edgewise.dataloading import (
    set_dst_lazy_features,
    set_edge_lazy_features,
    set_node_lazy_features,
    set_src_lazy_features,
)
from edgewise.deploy import export, load
from edgewise.errors import DGLError, ExportError, FallbackWarning
from edgewise.explaining import explain
from edgewise.files import load_graphs, load_labels, read_graph, save_graphs
from edgewise.generators import rand_bipartite, rand_graph
from edgewise.graphs.dglgraph import DGLGraph
from edgewise.models import compile
from edgewise.pyg import from_pyg, to_pyg
from edgewise.random import seed
from edgewise.readout import (
    broadcast_edges,
    broadcast_nodes,
    max_edges,
    max_nodes,
    mean_edges,
    mean_nodes,
    readout_edges,
    readout_nodes,
    softmax_edges,
    softmax_nodes,
    sum_edges,
    sum_nodes,
    topk_edges,
    topk_nodes,
)
from edgewise.retyping import block_to_graph, to_heterogeneous, to_homogeneous
from edgewise.sampling import sort_csc_by_tag, sort_csr_by_tag
from edgewise.subgraph import (
    edge_subgraph,
    edge_type_subgraph,
    in_subgraph,
    node_subgraph,
    node_type_subgraph,
    out_subgraph,
)
from edgewise.transforms import (
    AddReverse,
    AddSelfLoop,
    BaseTransform,
    Compose,
    RemoveSelfLoop,
    ToSimple,
    add_edges,
    add_nodes,
    add_reverse_edges,
    add_self_loop,
    compact_graphs,
    line_graph,
    metapath_reachable_graph,
    remove_edges,
    remove_nodes,
    remove_self_loop,
    reorder_graph,
    reverse,
    to_bidirected,
    to_simple,
)
from edgewise.tuning import set_autotune
from edgewise.utils import apply_each

__version__ = "0.1.0"

DGLHeteroGraph = DGLGraph

__all__ = [
    "ALL",
    "AddReverse",
    "AddSelfLoop",
    "BaseTransform",
    "Compose",
    "DGLError",
    "DGLGraph",
    "DGLHeteroGraph",
    "EID",
    "ETYPE",
    "ExportError",
    "FallbackWarning",
    "NID",
    "NTYPE",
    "RemoveSelfLoop",
    "ToSimple",
    "add_edges",
    "add_nodes",
    "add_reverse_edges",
    "add_self_loop",
    "apply_each",
    "base",
    "batch",
    "bipartite_from_networkx",
    "bipartite_from_scipy",
    "block_to_graph",
    "broadcast_edges",
    "broadcast_nodes",
    "compact_graphs",
    "compile",
    "create_block",
    "data",
    "dataloading",
    "edge_subgraph",
    "edge_type_subgraph",
    "explain",
    "export",
    "from_networkx",
    "from_pyg",
    "from_scipy",
    "function",
    "graph",
    "heterograph",
    "in_subgraph",
    "ir",
    "kv",
    "line_graph",
    "load",
    "load_graphs",
    "load_labels",
    "max_edges",
    "max_nodes",
    "mean_edges",
    "mean_nodes",
    "metapath_reachable_graph",
    "nn",
    "node_subgraph",
    "node_type_subgraph",
    "ops",
    "optim",
    "out_subgraph",
    "rand_bipartite",
    "rand_graph",
    "random",
    "read_graph",
    "readout_edges",
    "readout_nodes",
    "remove_edges",
    "remove_nodes",
    "remove_self_loop",
    "reorder_graph",
    "reverse",
    "sampling",
    "save_graphs",
    "seed",
    "set_autotune",
    "set_dst_lazy_features",
    "set_edge_lazy_features",
    "set_node_lazy_features",
    "set_src_lazy_features",
    "softmax_edges",
    "softmax_nodes",
    "sort_csc_by_tag",
    "sort_csr_by_tag",
    "sparse",
    "sum_edges",
    "sum_nodes",
    "to_bidirected",
    "to_block",
    "to_heterogeneous",
    "to_homogeneous",
    "to_networkx",
    "to_pyg",
    "to_simple",
    "topk_edges",
    "topk_nodes",
    "transforms",
    "udf",
    "unbatch",
    "utils",
]

aliases.complete_package()
