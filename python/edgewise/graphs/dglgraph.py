"""The graph class that users see."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from edgewise import subgraph as subgraphs
from edgewise.base import ALL, is_all
from edgewise.errors import DGLError
from edgewise.graphs import pickling
from edgewise.graphs.core import PLAIN_RELATION, Relation
from edgewise.graphs.editing import Editing
from edgewise.graphs.ids import Ids, check_idtype
from edgewise.graphs.matrices import Matrices
from edgewise.graphs.sending import Sending
from edgewise.graphs.sources import EdgeList, is_matrix, is_networkx_graph, networkx_edges
from edgewise.missing import lacks
from edgewise.structure import Structure
from edgewise.transforms import functional


class DGLGraph(Sending, Editing, Matrices):
    """A directed multigraph with tensors on its nodes and edges. ``edgewise.graph`` makes one.

    The constructor is early DGL's. It takes nothing, for an empty graph, or what ``graph`` takes,
    or a sparse matrix, or a NetworkX graph. With a matrix, ``readonly=True`` fixes the edges,
    makes the rows of ``adjacency_matrix()`` destinations, and lets ``send_and_recv`` skip pairs
    that are not edges. ``multigraph`` has no effect: parallel edges are always allowed.
    """

    def __init__(
        self, graph_data: Any = None, *, readonly: bool = False, multigraph: bool | None = None
    ) -> None:
        if isinstance(graph_data, DGLGraph):
            raise DGLError("the argument is a DGLGraph already; clone() copies one")
        num_nodes = None
        if is_networkx_graph(graph_data):
            labels, graph_data, _ = networkx_edges(graph_data)
            num_nodes = len(labels)
        edges = EdgeList([] if graph_data is None else graph_data)
        self._assemble(edges.homogeneous(num_nodes, None))
        self._readonly = bool(readonly) and is_matrix(graph_data)

    def astype(self, idtype: torch.dtype | None) -> "DGLGraph":
        """The graph with ids of that dtype: itself, or a copy that shares the tensors."""
        if idtype is None or idtype == self.idtype:
            return self
        structure = self.structure
        check_idtype(idtype, structure.num_src, structure.num_dst, structure.num_edges)
        graph = self.local_var()
        graph.structure = structure.with_idtype(idtype)
        return graph

    def set_n_repr(self, data: Mapping[str, Tensor], u: Ids = ALL) -> None:
        """Early DGL's ``nodes[u].data.update(data)``."""
        part = self._node_part(None)
        self._write(part, data, None if is_all(u) else self._checked_ids(part, u))

    def set_e_repr(self, data: Mapping[str, Tensor], edges: Ids = ALL) -> None:
        """Early DGL's ``edges[edges].data.update(data)``."""
        self._write("edge", data, None if is_all(edges) else self._edge_ids_of(edges))

    def get_n_repr(self, u: Ids = ALL) -> dict[str, Tensor]:
        """Early DGL's ``dict(nodes[u].data)``."""
        return dict(self.nodes[u].data)

    def get_e_repr(self, edges: Ids = ALL) -> dict[str, Tensor]:
        """Early DGL's ``dict(edges[edges].data)``."""
        return dict(self.edges[edges].data)

    def to_networkx(
        self, node_attrs: list[str] | None = None, edge_attrs: list[str] | None = None
    ) -> Any:
        """A NetworkX ``MultiDiGraph`` with the rows of those fields, and each edge's "id"."""
        import networkx

        node_fields = {name: self._dense_field("src", name).cpu() for name in node_attrs or ()}
        edge_fields = {name: self._dense_field("edge", name).cpu() for name in edge_attrs or ()}
        result = networkx.MultiDiGraph()
        result.add_nodes_from(
            (node, {name: value[node] for name, value in node_fields.items()})
            for node in self.nodes().tolist()
        )
        src, dst = self.structure.edges()
        result.add_edges_from(
            (u, v, {"id": edge, **{name: value[edge] for name, value in edge_fields.items()}})
            for edge, (u, v) in enumerate(zip(src.tolist(), dst.tolist(), strict=True))
        )
        return result

    add_self_loop = functional.add_self_loop
    remove_self_loop = functional.remove_self_loop
    reverse = functional.reverse
    to_simple = functional.to_simple
    line_graph = functional.line_graph
    subgraph = subgraphs.node_subgraph
    edge_subgraph = subgraphs.edge_subgraph
    in_subgraph = subgraphs.in_subgraph
    out_subgraph = subgraphs.out_subgraph

    def __repr__(self) -> str:
        counts = f"num_nodes={self.num_nodes()}"
        schemes = [f"ndata_schemes={self._schemes('src')}"]
        if self.is_unibipartite:
            counts = f"num_src_nodes={self.num_src_nodes()}, num_dst_nodes={self.num_dst_nodes()}"
            schemes = [
                f"{end}data_schemes={self._schemes(end)}" for end in self._distinct_parts()[:2]
            ]
        head = f"{'Block' if self.is_block else 'Graph'}({counts}, num_edges={self.num_edges()}"
        if self.is_block:
            return f"{head})"
        return "\n      ".join([f"{head},", *schemes, f"edata_schemes={self._schemes('edge')})"])

    def __getstate__(self) -> dict[str, Any]:
        return pickling.state_of(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        pickling.restore(self, state)

    if not TYPE_CHECKING:  # Type checkers should go on reporting unknown names.

        def __getattr__(self, name):
            raise AttributeError(lacks(f"DGLGraph.{name}"), name=name, obj=self)

    # These come last, since they hide Python's own names in the class body.
    def long(self) -> "DGLGraph":
        """``astype(torch.int64)``."""
        return self.astype(torch.int64)

    def int(self) -> "DGLGraph":
        """``astype(torch.int32)``."""
        return self.astype(torch.int32)


def graph_of(
    structure: Structure, relation: Relation = PLAIN_RELATION, is_block: bool = False
) -> DGLGraph:
    """A graph of these edges, without fields."""
    graph = object.__new__(DGLGraph)
    graph._assemble(structure, relation, is_block)
    return graph


# A pickled graph is tensors and plain values, so torch.load may read it with weights_only.
torch.serialization.add_safe_globals([DGLGraph])
