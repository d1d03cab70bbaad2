"""Message passing with builtins, user functions or a mix, as one compiled op.

These functions change nothing, and return the fields to write. Ids arrive range-checked.
"""

from edgewise.passing.batches import EdgeBatch, NodeBatch
from edgewise.passing.call import Selection
from edgewise.passing.eager import apply_nodes
from edgewise.passing.engine import apply_edges, send_and_reduce

__all__ = [
    "EdgeBatch",
    "NodeBatch",
    "Selection",
    "apply_edges",
    "apply_nodes",
    "send_and_reduce",
]
