"""DGL's constants."""

from edgewise.errors import DGLError

ALL = "__ALL__"
"""Stands for every node or every edge."""
NID = EID = "_ID"
"""The field in which a subgraph keeps the original ids."""
NTYPE = ETYPE = "_TYPE"


class DGLWarning(UserWarning):
    """A call did its work, but perhaps not what was meant."""


def is_all(ids: object) -> bool:
    """Whether ``ids`` is ``ALL``."""
    return isinstance(ids, str) and ids == ALL


__all__ = ["ALL", "EID", "ETYPE", "NID", "NTYPE", "DGLError", "DGLWarning", "is_all"]
