"""Graph convolutions, with the arguments and parameter names of ``dgl.nn``."""

from edgewise.nn.conv.gat import GATConv
from edgewise.nn.conv.gcn import GraphConv

__all__ = ["GATConv", "GraphConv"]
