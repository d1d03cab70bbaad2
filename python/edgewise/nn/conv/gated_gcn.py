"""The residual gated network of Bresson and Laurent (2017), with edge features."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from edgewise.graphs.dglgraph import DGLGraph
from edgewise.graphs.fields import Fields
from edgewise.nn.messages import apply_edges, require_homogeneous, update_all
from edgewise.nn.sparse_features import mapped, node_fields
from edgewise.rows import Rows, as_rows
from edgewise.udf import EdgeBatch, NodeBatch


class GatedGCNConv(nn.Module):
    """Edges become ``e = D(h[u]) + E(h[v]) + C(e)``, and gate what the nodes receive.

    Nodes become ``A(h[v])`` plus the mean of ``B(h[u])``, weighted by ``sigmoid(e)``. Both then go
    through batch normalisation, the activation, the residual and dropout. ``residual`` applies
    only if all three widths are equal.
    """

    def __init__(
        self,
        input_feats: int,
        edge_feats: int,
        output_feats: int,
        dropout: float = 0,
        batch_norm: bool = True,
        residual: bool = True,
        activation: Callable[[Tensor], Tensor] | None = nn.functional.relu,
    ) -> None:
        super().__init__()
        self.dropout, self.batch_norm = nn.Dropout(dropout), batch_norm
        self.residual = residual and input_feats == edge_feats == output_feats
        self.A, self.B, self.D, self.E = (nn.Linear(input_feats, output_feats) for _ in range(4))
        self.C = nn.Linear(edge_feats, output_feats)
        self.bn_node, self.bn_edge = nn.BatchNorm1d(output_feats), nn.BatchNorm1d(output_feats)
        self.activation = activation

    def _new_edge(self, edges: EdgeBatch) -> Fields:
        ends = mapped(self.D, edges.src, "D") + mapped(self.E, edges.dst, "E")
        return {"e": ends + self.C(edges.data["e"])}

    def _message(self, edges: EdgeBatch) -> Fields:
        gate = torch.sigmoid(edges.data["e"])
        return {"gate": gate, "value": gate * mapped(self.B, edges.src, "B")}

    def _reduce(self, nodes: NodeBatch) -> Fields:
        assert nodes.mailbox is not None
        return {"h": nodes.mailbox["value"].sum(1) / (nodes.mailbox["gate"].sum(1) + 1e-6)}

    def _finish(self, new: Tensor, old: Rows, norm: nn.Module) -> Tensor:
        if self.batch_norm:
            new = norm(new)
        if self.activation is not None:
            new = self.activation(new)
        result: Tensor = self.dropout(new + old.to_dense() if self.residual else new)
        return result

    def forward(self, graph: DGLGraph, feat: Rows, edge_feat: Tensor) -> tuple[Tensor, Tensor]:
        """The nodes' and the edges' new features, each of width ``output_feats``."""
        require_homogeneous(self, graph)
        feat = as_rows(feat)
        nodes = node_fields(feat, B=self.B, D=self.D, E=self.E)
        edge = apply_edges(graph, self._new_edge, nodes, nodes, {"e": edge_feat})
        h = self.A(feat) + update_all(graph, self._message, self._reduce, nodes, {}, edge)["h"]
        return self._finish(h, feat, self.bn_node), self._finish(edge["e"], edge_feat, self.bn_edge)
