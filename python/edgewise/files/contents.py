"""What a reader finds in a file, and how many nodes a file may claim."""

from dataclasses import dataclass, field
from typing import Any, TypeAlias

from numpy.typing import NDArray

from edgewise.errors import DGLError

Array: TypeAlias = NDArray[Any]

WEIGHT = "weight"
_NODES_IN_ANY_FILE = 50_000_000
_NODES_PER_EDGE = 100


@dataclass
class Contents:
    """Edges from the rows of a matrix of ``shape`` to its columns. ``notes`` become warnings."""

    src: Array
    dst: Array
    shape: tuple[int, int]
    edge_fields: dict[str, Array] = field(default_factory=dict)
    node_fields: dict[str, Array] = field(default_factory=dict)
    node_names: list[str] | None = None
    notes: list[str] = field(default_factory=list)


def check_node_count(count: int, num_edges: int, max_nodes: int | None, what: str) -> None:
    """Isolated nodes take no room in a file, but every kernel allocates rows for them."""
    limit = _NODES_IN_ANY_FILE + _NODES_PER_EDGE * num_edges if max_nodes is None else max_nodes
    if count > limit:
        raise DGLError(
            f"{what} claims {count:,} nodes for {num_edges:,} entries, and the limit is "
            f"{limit:,}; if the count is right, raise max_nodes"
        )
