"""The model, which knows nothing of Edgewise."""

from torch import Tensor, nn
from torch_geometric.nn import GATConv


class Gat(nn.Module):
    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        self.first = GATConv(features, 8, heads=8, dropout=0.6)
        self.second = GATConv(64, classes, dropout=0.6)
        self.dropout = nn.Dropout(0.6)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        h = nn.functional.elu(self.first(x, edge_index))
        scores: Tensor = self.second(self.dropout(h), edge_index)
        return scores
