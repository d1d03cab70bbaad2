"""Layers with the arguments and parameter names of ``dgl.nn``, so that its checkpoints load."""

from edgewise.nn import conv, functional, glob, hetero, utils
from edgewise.nn.conv import *  # noqa: F403
from edgewise.nn.functional import edge_softmax
from edgewise.nn.glob import *  # noqa: F403
from edgewise.nn.hetero import *  # noqa: F403
from edgewise.nn.linear import TypedLinear
from edgewise.nn.sparse_emb import NodeEmbedding
from edgewise.nn.utils import Sequential

__all__ = ["Sequential", "conv", "edge_softmax", "functional", "glob", "utils"]
__all__ += conv.__all__
__all__ += glob.__all__
__all__ += ["hetero", *hetero.__all__]
__all__ += ["NodeEmbedding", "TypedLinear"]
