"""The continuous-filter convolution of SchNet (Schütt et al., 2017)."""

import math

from torch import Tensor, nn

from edgewise import function as fn
from edgewise.graphs.dglgraph import DGLGraph
from edgewise.graphs.fields import Fields
from edgewise.nn.messages import Features, update_all
from edgewise.nn.sparse_features import mapped, node_fields
from edgewise.udf import EdgeBatch
from edgewise.utils import expand_as_pair


class ShiftedSoftplus(nn.Module):
    """``softplus(x) - log(shift)``, which by default is 0 at 0."""

    def __init__(self, beta: float = 1, shift: float = 2, threshold: float = 20) -> None:
        super().__init__()
        self.shift = shift
        self.softplus = nn.Softplus(beta, threshold)

    def forward(self, inputs: Tensor) -> Tensor:
        """Of each element."""
        smooth: Tensor = self.softplus(inputs)
        return smooth - math.log(self.shift)


class CFConv(nn.Module):
    """``project_out(sum of project_node(h[u]) * project_edge(edge_feats))``."""

    def __init__(
        self, node_in_feats: int, edge_in_feats: int, hidden_feats: int, out_feats: int
    ) -> None:
        super().__init__()
        self.project_edge = nn.Sequential(
            *_dense(edge_in_feats, hidden_feats), *_dense(hidden_feats, hidden_feats)
        )
        self.project_node = nn.Linear(node_in_feats, hidden_feats)
        self.project_out = nn.Sequential(*_dense(hidden_feats, out_feats))

    def _message(self, edges: EdgeBatch) -> Fields:
        return {
            "m": mapped(self.project_node, edges.src, "project_node")
            * self.project_edge(edges.data["e"])
        }

    def forward(self, g: DGLGraph, node_feats: Features, edge_feats: Tensor) -> Tensor:
        """``(N, node_in_feats)`` and ``(E, edge_in_feats)`` to ``(N, out_feats)``."""
        src = node_fields(expand_as_pair(node_feats)[0], project_node=self.project_node)
        edge = {"e": edge_feats}
        received = update_all(g, self._message, fn.sum("m", "h"), src, {}, edge)["h"]
        result: Tensor = self.project_out(received)
        return result


def _dense(in_feats: int, out_feats: int) -> tuple[nn.Module, nn.Module]:
    return nn.Linear(in_feats, out_feats), ShiftedSoftplus()
