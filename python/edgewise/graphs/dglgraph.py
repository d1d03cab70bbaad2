"""The graph class that users see."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from edgewise import subgraph as subgraphs
from edgewise.base import ALL, is_all
from edgewise.errors import DGLError
from edgewise.graphs import exporting, pickling
from edgewise.graphs.editing import Editing
from edgewise.graphs.ids import Ids, check_idtype
from edgewise.graphs.lazy import Frame
from edgewise.graphs.matrices import Matrices
from edgewise.graphs.schema import PLAIN_RELATION, Relation, Schema, schema_of_relation
from edgewise.graphs.sending import Sending
from edgewise.graphs.slicing import Slicing
from edgewise.graphs.sources import EdgeList, is_matrix, is_networkx_graph, networkx_edges
from edgewise.missing import lacks
from edgewise.structure import Structure
from edgewise.transforms import functional


class DGLGraph(Sending, Editing, Matrices, Slicing):
    """A directed multigraph of one or more relations, with tensors on its nodes and edges.

    ``edgewise.graph`` and ``edgewise.heterograph`` make one. The constructor is early DGL's.
    It takes nothing, for an empty graph, or what ``graph`` takes, or a sparse matrix, or a
    NetworkX graph. With a matrix, ``readonly=True`` fixes the edges, makes the rows of
    ``adjacency_matrix()`` destinations, and lets ``send_and_recv`` skip pairs that are not edges.
    ``multigraph`` has no effect: parallel edges are always allowed.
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
        structure = edges.homogeneous(num_nodes, None)
        self._assemble(schema_of_relation(PLAIN_RELATION), [structure], [structure.num_src])
        self._readonly = bool(readonly) and is_matrix(graph_data)

    def astype(self, idtype: torch.dtype | None) -> "DGLGraph":
        """The graph with ids of that dtype: itself, or a copy that shares the tensors."""
        if idtype is None or idtype == self.idtype:
            return self
        check_idtype(idtype, *self._counts)
        graph = self.local_var()
        graph._structures = tuple(structure.with_idtype(idtype) for structure in self._structures)
        return graph

    def set_n_repr(self, data: Mapping[str, Tensor], u: Ids = ALL) -> None:
        """Early DGL's ``nodes[u].data.update(data)``."""
        part = self._schema.node_part(None)
        self._write(part, data, None if is_all(u) else self._checked_ids(part, u))

    def set_e_repr(self, data: Mapping[str, Tensor], edges: Ids = ALL) -> None:
        """Early DGL's ``edges[edges].data.update(data)``."""
        part = self._schema.edge_part(None)
        self._write(part, data, None if is_all(edges) else self._edge_ids_of(part, edges))

    def get_n_repr(self, u: Ids = ALL) -> dict[str, Tensor]:
        """Early DGL's ``dict(nodes[u].data)``."""
        return dict(self.nodes[u].data)

    def get_e_repr(self, edges: Ids = ALL) -> dict[str, Tensor]:
        """Early DGL's ``dict(edges[edges].data)``."""
        return dict(self.edges[edges].data)

    to_networkx = exporting.to_networkx
    add_self_loop = functional.add_self_loop
    remove_self_loop = functional.remove_self_loop
    reverse = functional.reverse
    to_simple = functional.to_simple
    line_graph = functional.line_graph
    subgraph = subgraphs.node_subgraph
    edge_subgraph = subgraphs.edge_subgraph
    in_subgraph = subgraphs.in_subgraph
    out_subgraph = subgraphs.out_subgraph
    node_type_subgraph = subgraphs.node_type_subgraph
    edge_type_subgraph = subgraphs.edge_type_subgraph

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


def assemble(
    schema: Schema,
    structures: Sequence[Structure],
    num_nodes: Sequence[int],
    frames: list[Frame] | None = None,
) -> DGLGraph:
    """A graph from its pieces, by type id, which are neither checked nor copied."""
    graph = object.__new__(DGLGraph)
    graph._assemble(schema, structures, num_nodes, frames)
    return graph


def graph_of(
    structure: Structure, relation: Relation = PLAIN_RELATION, is_block: bool = False
) -> DGLGraph:
    """A graph of these edges, without fields."""
    schema = schema_of_relation(relation, is_block)
    counts = dict(zip(schema.ends[0], (structure.num_src, structure.num_dst), strict=True))
    return assemble(schema, [structure], [counts[part] for part in schema.node_parts])


# A pickled graph is tensors and plain values, so torch.load may read it with weights_only.
torch.serialization.add_safe_globals([DGLGraph])
