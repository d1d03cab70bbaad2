"""Ways to make one graph from another, as functions and as objects."""

from edgewise.transforms.compaction import compact_graphs
from edgewise.transforms.functional import (
    add_edges,
    add_nodes,
    add_reverse_edges,
    add_self_loop,
    line_graph,
    remove_edges,
    remove_nodes,
    remove_self_loop,
    reverse,
    to_bidirected,
    to_simple,
)
from edgewise.transforms.metapaths import metapath_reachable_graph
from edgewise.transforms.module import (
    AddReverse,
    AddSelfLoop,
    BaseTransform,
    Compose,
    RemoveSelfLoop,
    ToSimple,
)
from edgewise.transforms.reordering import reorder_graph

__all__ = [
    "AddReverse",
    "AddSelfLoop",
    "BaseTransform",
    "Compose",
    "RemoveSelfLoop",
    "ToSimple",
    "add_edges",
    "add_nodes",
    "add_reverse_edges",
    "add_self_loop",
    "compact_graphs",
    "line_graph",
    "metapath_reachable_graph",
    "remove_edges",
    "remove_nodes",
    "remove_self_loop",
    "reorder_graph",
    "reverse",
    "to_bidirected",
    "to_simple",
]
