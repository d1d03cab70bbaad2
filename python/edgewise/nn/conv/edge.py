"""The edge convolution of Wang et al. (2019)."""

import torch
from torch import Tensor, nn

from edgewise import function as fn
from edgewise.errors import DGLError
from edgewise.graphs.dglgraph import DGLGraph
from edgewise.graphs.fields import Fields
from edgewise.nn.messages import Features, NeedsInEdges, update_all
from edgewise.nn.parts import map_features, mixes_rows
from edgewise.nn.sparse_features import as_features, has_sparse
from edgewise.udf import EdgeBatch
from edgewise.utils import expand_as_pair


class EdgeConv(NeedsInEdges):
    """The maximum over each node's in-edges of ``theta(h[v] - h[u]) + phi(h[v])``.

    ``batch_norm`` normalises those messages first, over all edges.
    """

    def __init__(
        self,
        in_feat: int,
        out_feat: int,
        batch_norm: bool = False,
        allow_zero_in_degree: bool = False,
    ) -> None:
        super().__init__(allow_zero_in_degree)
        self.batch_norm = batch_norm
        self.theta = nn.Linear(in_feat, out_feat)
        self.phi = nn.Linear(in_feat, out_feat)
        if batch_norm:
            self.bn = nn.BatchNorm1d(out_feat)

    def _edge_value(self, edges: EdgeBatch) -> Tensor:
        if "term" in edges.src:
            return edges.dst["term"] - edges.src["term"]
        value: Tensor = self.theta(edges.dst["h"] - edges.src["h"]) + self.phi(edges.dst["h"])
        return value

    def _message(self, edges: EdgeBatch) -> Fields:
        value = self._edge_value(edges)
        return {"m": self.bn(value) if self.batch_norm else value}

    def forward(self, g: DGLGraph, feat: Features) -> Tensor:
        """``(N, in_feat)`` to ``(N, out_feat)``."""
        self._check_in_degrees(g)
        feat = as_features(feat)
        if has_sparse(feat):
            src, dst = self._terms(g, feat)
        else:
            src, dst = ({"h": h} for h in expand_as_pair(feat, g))
        if self.batch_norm and mixes_rows(self.bn):
            return self._with_batch_statistics(g, src, dst)
        return update_all(g, self._message, fn.max("m", "h"), src, dst)["h"]

    def _terms(self, g: DGLGraph, feat: Features) -> tuple[Fields, Fields]:
        """Each end's part of the edge value."""
        theta_src, theta_dst = expand_as_pair(map_features(self.theta, feat), g)
        own = theta_dst + self.phi(expand_as_pair(feat, g)[1])
        return {"term": theta_src - self.theta.bias.to(own.dtype)}, {"term": own}

    def _with_batch_statistics(self, g: DGLGraph, src: Fields, dst: Fields) -> Tensor:
        """Takes the mean and the variance in sweeps of their own, so no message is stored."""
        count = g.num_edges()
        if count == 1:
            raise DGLError("batch_norm needs more than one edge in training, got 1")

        def over_edges(message: object) -> Tensor:
            sums = update_all(g, message, fn.sum("m", "h"), src, dst)["h"]
            return (sums / max(count, 1)).sum(0)

        mean = over_edges(lambda edges: {"m": self._edge_value(edges)})
        variance = over_edges(lambda edges: {"m": (self._edge_value(edges) - mean).square()})
        if count:
            with torch.no_grad():
                # Two rows with the edges' mean and unbiased variance move the running statistics.
                offset = (variance * (count / (count - 1) / 2)).sqrt()
                self.bn(torch.stack([mean - offset, mean + offset]))
        scale, shift = self.bn.weight * (variance + self.bn.eps).rsqrt(), self.bn.bias

        def normalised(edges: EdgeBatch) -> Fields:
            return {"m": (self._edge_value(edges) - mean) * scale + shift}

        return update_all(g, normalised, fn.max("m", "h"), src, dst)["h"]
