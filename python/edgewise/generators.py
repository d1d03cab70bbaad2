"""Random graphs."""

import numpy as np
import torch

from edgewise.convert import heterograph
from edgewise.devices import Device
from edgewise.errors import DGLError
from edgewise.graphs.dglgraph import DGLGraph
from edgewise.graphs.ids import as_count
from edgewise.graphs.schema import PLAIN_RELATION
from edgewise.random import generator


def rand_graph(
    num_nodes: int, num_edges: int, idtype: torch.dtype = torch.int64, device: Device = None
) -> DGLGraph:
    """Distinct edges, self loops included, drawn uniformly. ``edgewise.seed`` fixes the draw."""
    return rand_bipartite(*PLAIN_RELATION, num_nodes, num_nodes, num_edges, idtype, device)


def rand_bipartite(
    utype: str,
    etype: str,
    vtype: str,
    num_src_nodes: int,
    num_dst_nodes: int,
    num_edges: int,
    idtype: torch.dtype = torch.int64,
    device: Device = None,
) -> DGLGraph:
    """``rand_graph``, from nodes of the type ``utype`` to nodes of ``vtype``."""
    num_src = as_count(num_src_nodes, "the number of nodes")
    num_dst = as_count(num_dst_nodes, "the number of nodes")
    if as_count(num_edges, "num_edges") > num_src * num_dst:
        raise DGLError(f"num_edges must be at most {num_src} x {num_dst}, got {num_edges}")
    pairs = generator().choice(num_src * num_dst, int(num_edges), replace=False)
    edges = {(utype, etype, vtype): np.divmod(pairs, num_dst)}
    return heterograph(edges, {utype: num_src, vtype: num_dst}, idtype, device)
