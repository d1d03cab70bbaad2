"""The two sources of a citation graph. Both give raw features, labels and three masks."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from edgewise.base import DGLWarning
from edgewise.convert import graph
from edgewise.data.single_graph import arrays_in
from edgewise.devices import CPU
from edgewise.errors import DGLError
from edgewise.graphs.dglgraph import DGLGraph
from edgewise.graphs.ids import as_count, as_ids, as_vector, id_limit
from edgewise.graphs.sources import EdgeList
from edgewise.pyg import from_pyg
from edgewise.sparse import sparse_coo_tensor

SPLITS = ("train", "val", "test")


def read_npz(path: Path) -> DGLGraph:
    """The graph in a NumPy archive, whose arrays docs/dgl.md lists. Warns of missing features."""
    with arrays_in(path, "a citation graph") as arrays:
        result = _graph_of_arrays(arrays)
        known = len(arrays.get("feat_known_idx", result.nodes()))
    if known < result.num_nodes():
        warnings.warn(
            f"{path} has features for only {known} of its {result.num_nodes()} nodes, and the "
            "other rows are 0, so accuracy will not match published figures. For the whole data "
            f"set, point EDGEWISE_DATA at a folder without {path.name}.",
            DGLWarning,
            stacklevel=2,
        )
    return result


def _graph_of_arrays(arrays: Mapping[str, Any]) -> DGLGraph:
    count = as_count(arrays["num_nodes"], "num_nodes")
    rows, width = (as_count(size, "feat_shape") for size in arrays["feat_shape"])
    result = graph((arrays["src"], arrays["dst"]), num_nodes=count)
    entries = EdgeList(("csr", (arrays["feat_indptr"], arrays["feat_indices"], [])))
    values = torch.from_numpy(arrays["feat_data"].astype(np.float32))
    if not count == rows == entries.least_src or values.shape != entries.src.shape:
        raise DGLError(f"the feat arrays do not make a CSR matrix of {count} rows")
    if not values.isfinite().all():
        raise DGLError(f"feat_data must be finite, got {float(values[~values.isfinite()][0])}")
    positions = torch.stack([entries.src, as_ids(entries.dst, width, "feat_indices", CPU)])
    result.ndata["feat"] = sparse_coo_tensor(positions, values, (rows, width)).to_dense()
    result.ndata["label"] = as_vector(arrays["labels"], "labels").long()
    id_limit(result.ndata["label"], "labels")
    for split in SPLITS:
        ids = as_ids(arrays[f"{split}_idx"], count, f"{split}_idx", CPU)
        result.ndata[f"{split}_mask"] = torch.isin(result.nodes(), ids)
    return result


def read_with_pyg(name: str, root: str, force_reload: bool) -> DGLGraph:
    """The graph from PyG's loader, which downloads it into ``root`` unless it is there."""
    from torch_geometric.datasets import Planetoid

    result = from_pyg(Planetoid(root, name, force_reload=force_reload)[0])
    result.ndata.update(feat=result.ndata.pop("x"), label=result.ndata.pop("y"))
    return result
