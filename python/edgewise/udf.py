"""The arguments of user functions."""

from edgewise.passing import EdgeBatch, NodeBatch

__all__ = ["EdgeBatch", "NodeBatch"]
