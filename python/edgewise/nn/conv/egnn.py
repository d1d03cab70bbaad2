"""The E(n)-equivariant layer of Satorras, Hoogeboom and Welling (2021)."""

import torch
from torch import Tensor, nn

from edgewise import function as fn
from edgewise.graphs.dglgraph import DGLGraph
from edgewise.graphs.fields import Fields
from edgewise.nn.messages import edge_input, require_homogeneous, update_all
from edgewise.nn.sparse_features import require_dense
from edgewise.udf import EdgeBatch


class EGNNConv(nn.Module):
    """Sends ``m = edge_mlp(h[u], h[v], |x[u] - x[v]|^2, edge_feat)``.

    Features become ``node_mlp(h[v], sum of m)``. Coordinates move by the mean of ``coord_mlp(m)``
    times the unit vector from ``x[v]`` to ``x[u]``. Where the two coincide, as on a self loop,
    that vector is 0 and gradients stay finite.
    """

    def __init__(
        self, in_size: int, hidden_size: int, out_size: int, edge_feat_size: int = 0
    ) -> None:
        super().__init__()
        self.in_size, self.hidden_size, self.out_size = in_size, hidden_size, out_size
        self.edge_feat_size = edge_feat_size

        def mlp(first: int, last: int, bias: bool = True) -> nn.Sequential:
            hidden = nn.Linear(first, hidden_size)
            return nn.Sequential(hidden, nn.SiLU(), nn.Linear(hidden_size, last, bias=bias))

        self.edge_mlp = mlp(2 * in_size + 1 + edge_feat_size, hidden_size).append(nn.SiLU())
        self.node_mlp = mlp(in_size + hidden_size, out_size)
        self.coord_mlp = mlp(hidden_size, 1, bias=False)

    def _message(self, edges: EdgeBatch) -> Fields:
        offset = edges.src["x"] - edges.dst["x"]
        squared = offset.square().sum(1, keepdim=True)
        parts = [edges.src["h"], edges.dst["h"], squared, *edges.data.values()]
        m = self.edge_mlp(torch.cat(parts, dim=-1))
        direction = offset * torch.where(squared == 0, 1, squared).rsqrt()
        return {"m": m, "move": self.coord_mlp(m) * direction}

    def forward(
        self,
        graph: DGLGraph,
        node_feat: Tensor,
        coord_feat: Tensor,
        edge_feat: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """The new ``(N, out_size)`` features, and the new coordinates."""
        require_homogeneous(self, graph)
        require_dense(self, "node_feat", node_feat)
        require_dense(self, "coord_feat", coord_feat)
        nodes, edge = {"h": node_feat, "x": coord_feat}, edge_input(edge_feat, self.edge_feat_size)
        reducers = [fn.sum("m", "m"), fn.mean("move", "move")]
        received = update_all(graph, self._message, reducers, nodes, nodes, edge)
        h = self.node_mlp(torch.cat([node_feat, received["m"]], dim=-1))
        return h, coord_feat + received["move"]
