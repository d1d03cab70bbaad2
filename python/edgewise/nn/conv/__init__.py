"""Graph convolutions, with the arguments and parameter names of ``dgl.nn``."""

from edgewise.nn.conv.continuous_filter import CFConv
from edgewise.nn.conv.dot_gat import DotGatConv
from edgewise.nn.conv.edge import EdgeConv
from edgewise.nn.conv.edge_network import NNConv
from edgewise.nn.conv.edge_weights import EdgeWeightNorm
from edgewise.nn.conv.egnn import EGNNConv
from edgewise.nn.conv.gat import GATConv
from edgewise.nn.conv.gated_gcn import GatedGCNConv
from edgewise.nn.conv.gated_graph import GatedGraphConv
from edgewise.nn.conv.gatv2 import GATv2Conv
from edgewise.nn.conv.gcn import GraphConv
from edgewise.nn.conv.gin import GINConv, GINEConv
from edgewise.nn.conv.hgt import HGTConv
from edgewise.nn.conv.pna import PNAConv
from edgewise.nn.conv.propagation import APPNPConv, SGConv
from edgewise.nn.conv.relational import RelGraphConv
from edgewise.nn.conv.sage import SAGEConv

__all__ = [
    "APPNPConv",
    "CFConv",
    "DotGatConv",
    "EGNNConv",
    "EdgeConv",
    "EdgeWeightNorm",
    "GATConv",
    "GATv2Conv",
    "GINConv",
    "GINEConv",
    "GatedGCNConv",
    "GatedGraphConv",
    "GraphConv",
    "HGTConv",
    "NNConv",
    "PNAConv",
    "RelGraphConv",
    "SAGEConv",
    "SGConv",
]
