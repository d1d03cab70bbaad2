"""Two-layer GCN and GAT models, with their papers' settings for Cora. Features may be sparse."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

import edgewise as dgl
from edgewise.nn import GATConv, GraphConv


class GCN(nn.Module):
    """Kipf and Welling (2017)."""

    epochs = patience = 200

    def __init__(self, in_feats: int, classes: int) -> None:
        super().__init__()
        self.conv1 = GraphConv(in_feats, 16, activation=F.relu)
        self.conv2 = GraphConv(16, classes)

    def forward(self, g: dgl.DGLGraph, features: Tensor) -> Tensor:
        h = self.conv1(g, F.dropout(features, 0.5, self.training))
        logits: Tensor = self.conv2(g, F.dropout(h, 0.5, self.training))
        return logits

    def optimizer(self) -> torch.optim.Optimizer:
        decayed: dict[str, Any] = {"params": self.conv1.parameters(), "weight_decay": 5e-4}
        return torch.optim.Adam([decayed, {"params": self.conv2.parameters()}], lr=0.01)


class GAT(nn.Module):
    """Veličković et al. (2018)."""

    epochs, patience = 1000, 100

    def __init__(self, in_feats: int, classes: int) -> None:
        super().__init__()
        self.conv1 = GATConv(
            in_feats, 8, num_heads=8, feat_drop=0.6, attn_drop=0.6, activation=F.elu
        )
        self.conv2 = GATConv(8 * 8, classes, num_heads=1, feat_drop=0.6, attn_drop=0.6)

    def forward(self, g: dgl.DGLGraph, features: Tensor) -> Tensor:
        h = self.conv1(g, features)
        heads: Tensor = self.conv2(g, h.flatten(1))
        return heads.mean(1)

    def optimizer(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), lr=0.005, weight_decay=5e-4)
