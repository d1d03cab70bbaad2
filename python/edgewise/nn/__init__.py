"""Layers with the arguments and parameter names of ``dgl.nn``, so that its checkpoints load."""

from edgewise.nn import conv, functional, glob
from edgewise.nn.conv import *  # noqa: F403
from edgewise.nn.glob import *  # noqa: F403

__all__ = ["conv", "functional", "glob"]
__all__ += conv.__all__
__all__ += glob.__all__
