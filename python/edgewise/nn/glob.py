"""Pooling: one row for each graph of a batch. A graph without nodes gives 0."""

from torch import Tensor, nn

from edgewise.errors import DGLError
from edgewise.graphs.dglgraph import DGLGraph
from edgewise.readout import readout_nodes, softmax_nodes
from edgewise.rows import as_rows

__all__ = ["AvgPooling", "GlobalAttentionPooling", "MaxPooling", "SumPooling"]


class _Pooling(nn.Module):
    _OP: str

    def forward(self, graph: DGLGraph, feat: Tensor) -> Tensor:
        """``(N, *)`` to ``(B, *)``."""
        with graph.local_scope():
            graph.ndata["feat"] = feat
            return readout_nodes(graph, "feat", op=self._OP)


class SumPooling(_Pooling):
    """The sum over each graph's nodes."""

    _OP = "sum"


class AvgPooling(_Pooling):
    """The mean over each graph's nodes."""

    _OP = "mean"


class MaxPooling(_Pooling):
    """The maximum over each graph's nodes."""

    _OP = "max"


class GlobalAttentionPooling(nn.Module):
    """The sum of ``feat_nn(feat)``, weighted by each graph's softmax of ``gate_nn(feat)``."""

    def __init__(self, gate_nn: nn.Module, feat_nn: nn.Module | None = None) -> None:
        super().__init__()
        self.gate_nn = gate_nn
        self.feat_nn = feat_nn

    def forward(
        self, graph: DGLGraph, feat: Tensor, get_attention: bool = False
    ) -> Tensor | tuple[Tensor, Tensor]:
        """``(N, D)`` to ``(B, D')``. ``get_attention`` also returns the ``(N, 1)`` weights."""
        feat = as_rows(feat)
        gate = self.gate_nn(feat)
        if gate.shape[-1] != 1:
            raise DGLError(f"gate_nn's last axis must have length 1, got shape {tuple(gate.shape)}")
        with graph.local_scope():
            graph.ndata.update(gate=gate, feat=feat if self.feat_nn is None else self.feat_nn(feat))
            attention = graph.ndata["gate"] = softmax_nodes(graph, "gate")
            pooled = readout_nodes(graph, "feat", "gate")
        return (pooled, attention) if get_attention else pooled
