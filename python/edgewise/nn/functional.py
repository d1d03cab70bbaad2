"""Functions for writing layers, as in ``dgl.nn.functional``."""

from edgewise.ops import edge_softmax

__all__ = ["edge_softmax"]
