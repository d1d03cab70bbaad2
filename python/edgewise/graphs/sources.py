"""Structures from the forms in which users give edges."""

import reprlib
import sys
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from edgewise.devices import CPU, Device, as_device
from edgewise.errors import DGLError
from edgewise.graphs.ids import ID_TYPES, as_count, as_vector, check_idtype, id_limit
from edgewise.graphs.segments import Segments
from edgewise.rows import as_rows, is_sparse
from edgewise.sparse.conversion import coordinates
from edgewise.sparse.exchange import is_scipy
from edgewise.sparse.tensor import entries_of
from edgewise.structure import Structure


def is_matrix(data: object) -> bool:
    """Whether it is a sparse matrix of SciPy, PyTorch or Edgewise."""
    return is_scipy(data) or is_sparse(data)


def stored_entries(matrix: Any) -> tuple[Any, Any, Any]:
    """A matrix's rows, columns and values: as stored or, for SciPy's, in ``tocoo()``'s order."""
    if is_scipy(matrix) and matrix.ndim == 2:
        entries = matrix.tocoo()
        return entries.row, entries.col, entries.data
    matrix = as_rows(matrix)
    if matrix.sparse_dim() != 2:
        raise DGLError(f"a graph's matrix needs two sparse axes, got {matrix.sparse_dim()}")
    rows, columns = coordinates(entries_of(matrix).pattern)
    return rows, columns, matrix.values()


def is_networkx_graph(data: object) -> bool:
    """Tells without importing NetworkX."""
    return "networkx" in sys.modules and isinstance(data, sys.modules["networkx"].Graph)


class EdgeList:
    """Checked edges, and the fewest nodes that hold them.

    ``data`` is ``(src, dst)``, ``("coo", (src, dst))``, ``("csr", (offsets, neighbours, edge
    ids))``, the same for "csc", a list of pairs, or a sparse matrix whose rows are sources. The
    edges go to ``device``, which is by default that of the id tensors.
    """

    def __init__(self, data: Any, device: Device = None) -> None:
        least_src = least_dst = 0
        if is_matrix(data):
            data, (least_src, least_dst, *_) = stored_entries(data)[:2], data.shape
        elif isinstance(data, list):
            data = _unzip(data)
        if not isinstance(data, tuple) or len(data) != 2:
            raise DGLError(f"edges must be a tuple (src, dst), got {reprlib.repr(data)}")
        layout, arrays = data if isinstance(data[0], str) else ("coo", data)
        held = {array.device for array in arrays if isinstance(array, Tensor)}
        if len(held) > 1:
            raise DGLError(f"the id tensors must be on one device, got {sorted(map(str, held))}")
        self.has_tensors = bool(held)
        own_device = held.pop() if held else CPU
        if (layout, len(arrays)) == ("coo", 2):
            src, dst = arrays
        elif (layout, len(arrays)) == ("csr", 3):
            src, dst, least_src = _expand(own_device, *arrays)
        elif (layout, len(arrays)) == ("csc", 3):
            dst, src, least_dst = _expand(own_device, *arrays)
        else:
            raise DGLError(
                "edges must be 'coo' with 2 arrays, or 'csr' or 'csc' with 3, "
                f"got {layout!r} with {len(arrays)}"
            )
        self.src = as_vector(src, "source node ids")
        self.dst = as_vector(dst, "destination node ids")
        if len(self.src) != len(self.dst):
            raise DGLError(
                "sources and destinations must have one length, "
                f"got {len(self.src)} and {len(self.dst)}"
            )
        self.least_src = max(least_src, id_limit(self.src, "source node ids"))
        self.least_dst = max(least_dst, id_limit(self.dst, "destination node ids"))
        self.device = as_device(own_device if device is None else device, CPU)
        given = {array.dtype for array in arrays if isinstance(array, Tensor)} & set(ID_TYPES)
        self.idtype = torch.int32 if given == {torch.int32} else torch.int64

    def homogeneous(self, num_nodes: int | None, idtype: torch.dtype | None) -> Structure:
        """The edges among one set of nodes."""
        count = _node_count(num_nodes, max(self.least_src, self.least_dst), "num_nodes")
        return self.bipartite(count, count, idtype)

    def bipartite(
        self, num_src: int | None, num_dst: int | None, idtype: torch.dtype | None
    ) -> Structure:
        """The edges from one set of nodes to another."""
        num_src = _node_count(num_src, self.least_src, "the number of sources")
        num_dst = _node_count(num_dst, self.least_dst, "the number of destinations")
        idtype = self.idtype if idtype is None else idtype
        check_idtype(idtype, num_src, num_dst, len(self.src))
        src, dst = self.src.to(self.device), self.dst.to(self.device)
        return Structure(src, dst, num_src, num_dst, idtype)


def _node_count(given: int | None, least: int, what: str) -> int:
    count = least if given is None else as_count(given, what)
    if count < least:
        raise DGLError(f"{what} must be above the largest node id, {least - 1}, got {count}")
    return count


def _unzip(pairs: list[Any]) -> tuple[list[Any], list[Any]]:
    try:
        return [src for src, _ in pairs], [dst for _, dst in pairs]
    except (TypeError, ValueError):
        raise DGLError(
            f"a list of edges must hold pairs, got {reprlib.repr(pairs)}; "
            "pass sources and destinations as a tuple (src, dst)"
        ) from None


def _expand(
    device: torch.device, offsets: Any, neighbors: Any, edge_ids: Any
) -> tuple[Tensor, Tensor, int]:
    """The rows and columns of a compressed matrix by edge id, and its number of rows."""
    offsets, neighbors = as_vector(offsets, "offsets"), as_vector(neighbors, "neighbour ids")
    if offsets[:1].tolist() != [0]:
        raise DGLError(f"offsets must start with 0, got {offsets[:1].tolist()}")
    rows = Segments(offsets.diff(), len(neighbors), "the steps between offsets", device).owners()
    edge_ids = as_vector(edge_ids, "edge ids")
    if len(edge_ids):
        order = order_of_ids(edge_ids, len(neighbors)).to(device)
        rows, neighbors = rows[order], neighbors.to(device)[order]
    return rows, neighbors, len(offsets) - 1


def order_of_ids(edge_ids: Tensor, count: int) -> Tensor:
    """Where each edge id stands in ``edge_ids``, which must hold each one once."""
    ascending, order = edge_ids.long().sort()
    if not ascending.equal(torch.arange(count, device=ascending.device)):
        shown = reprlib.repr(edge_ids.tolist())
        raise DGLError(f"edge ids must be 0 to {count - 1}, each once, got {shown}")
    return order


def networkx_edges(nx_graph: Any) -> tuple[Sequence[Any], list[tuple[int, int]], list[Any]]:
    """The sorted node labels, the directed edges by position in those, and their attributes."""
    import networkx

    numbered = networkx.convert_node_labels_to_integers(nx_graph, ordering="sorted")
    directed = numbered if numbered.is_directed() else numbered.to_directed()
    edges = list(directed.edges(data=True))
    return sorted(nx_graph), [(u, v) for u, v, _ in edges], [data for _, _, data in edges]
