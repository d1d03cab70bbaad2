"""Layers that apply the normalised adjacency several times: APPNP and SGC."""

from collections.abc import Callable
from typing import Any, cast

import torch
from torch import Tensor, nn

from edgewise import function as fn
from edgewise.graphs.dglgraph import DGLGraph
from edgewise.graphs.fields import Fields, check_rows
from edgewise.nn.conv.edge_weights import check_weights, weighted_degrees
from edgewise.nn.messages import (
    NeedsInEdges,
    aggregate,
    degree_factors,
    require_homogeneous,
    update_all,
)
from edgewise.nn.sparse_features import require_dense, sparse_refusal, steps_from_linear
from edgewise.rows import Rows, as_rows, is_sparse
from edgewise.structure import End
from edgewise.udf import EdgeBatch


def _factors(
    graph: DGLGraph, feat: Tensor, edge_weight: Tensor | None, sender_degree: End
) -> tuple[Tensor, Tensor]:
    """What scales ``feat`` before and after a step. So no edge needs a weight of its own."""
    if edge_weight is None:
        return degree_factors(graph, sender_degree, feat, -0.5), degree_factors(
            graph, "dst", feat, -0.5
        )
    check_rows(feat, graph.num_nodes(), "feat", graph.device)
    check_weights(graph, edge_weight, positive=True)
    shape = (len(feat), *[1] * (feat.dim() - 1))
    out_of, into = (weighted_degrees(graph, end, edge_weight) for end in ("src", "dst"))
    return out_of.rsqrt().view(shape), into.rsqrt().view(shape)


class APPNPConv(nn.Module):
    """``k`` times ``h = (1 - alpha) * A @ h + alpha * feat`` (Gasteiger et al., 2019).

    ``A`` is the adjacency, divided by the roots of the source's out-degree and the destination's
    in-degree. ``edge_drop`` drops its entries, anew in each step.
    """

    def __init__(self, k: int, alpha: float, edge_drop: float = 0.0) -> None:
        super().__init__()
        self._k, self._alpha = k, alpha
        self.edge_drop = nn.Dropout(edge_drop)

    def _thinned(self, edges: EdgeBatch) -> Fields:
        h = edges.src["h"]
        weight = edges.data["weight"] if "weight" in edges.data else h.new_ones(h.shape[0])
        return {"m": h * self.edge_drop(weight).view(-1, *[1] * (h.dim() - 1))}

    def forward(self, graph: DGLGraph, feat: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        """``(N, *)`` to ``(N, *)``. ``edge_weight`` is positive, and makes the degrees weighted."""
        require_homogeneous(self, graph)
        require_dense(self, "feat", feat)
        before, after = _factors(graph, feat, edge_weight, "src")
        h, after, restart = feat, after * (1 - self._alpha), feat * self._alpha
        edge = {} if edge_weight is None else {"weight": edge_weight}
        for _ in range(self._k):
            if self.edge_drop.training and self.edge_drop.p:
                src = {"h": h * before}
                h = update_all(graph, self._thinned, fn.sum("m", "h"), src, {}, edge)["h"]
            else:
                h = aggregate(graph, h * before, edge_weight)
            h = torch.addcmul(restart, h, after)
        return h


class SGConv(NeedsInEdges):
    """``fc(norm(A^k @ feat))`` (Wu et al., 2019).

    ``A`` is the adjacency, divided by the roots of both ends' in-degrees; with weights it is as in
    ``APPNPConv``. ``cached`` keeps the first call's input to ``fc``, whatever later calls pass.
    Sparse features go through ``fc``'s weight first, so for them it keeps that call's arguments.
    """

    def __init__(
        self,
        in_feats: int,
        out_feats: int,
        k: int = 1,
        cached: bool = False,
        bias: bool = True,
        norm: Callable[[Tensor], Tensor] | None = None,
        allow_zero_in_degree: bool = False,
    ) -> None:
        super().__init__(allow_zero_in_degree)
        self.fc = nn.Linear(in_feats, out_feats, bias=bias)
        self._k, self._cached, self.norm = k, cached, norm
        self._cached_h: Tensor | None = None
        self._cached_inputs: tuple[DGLGraph, Rows, Tensor | None] | None = None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the weight from Glorot's uniform distribution, and zero the bias."""
        nn.init.xavier_uniform_(self.fc.weight)
        if self.fc.bias is not None:
            nn.init.zeros_(self.fc.bias)

    def forward(self, graph: DGLGraph, feat: Rows, edge_weight: Tensor | None = None) -> Tensor:
        """``(N, in_feats)`` to ``(N, out_feats)``."""
        require_homogeneous(self, graph)
        self._check_in_degrees(graph)
        h = self._cached_h
        if h is None:
            graph, rows, edge_weight = self._cached_inputs or (graph, as_rows(feat), edge_weight)
            if is_sparse(rows):
                return self._mapping_first(graph, rows, edge_weight)
            h = self._propagate(graph, cast(Tensor, rows), edge_weight)
            if self.norm is not None:
                h = self.norm(h)
            if self._cached:
                self._cached_h = h
        result: Tensor = self.fc(h)
        return result

    def _propagate(self, graph: DGLGraph, h: Tensor, edge_weight: Tensor | None) -> Tensor:
        before, after = _factors(graph, h, edge_weight, "dst")
        for _ in range(self._k):
            h = aggregate(graph, h * before, edge_weight) * after
        return h

    def _mapping_first(self, graph: DGLGraph, feat: Any, edge_weight: Tensor | None) -> Tensor:
        if self.norm is not None:
            raise sparse_refusal(self, "feat", "with a norm")
        fc = steps_from_linear(self, self.fc, "fc")[0]
        h = self._propagate(graph, nn.functional.linear(feat, fc.weight), edge_weight)
        if self._cached and self._cached_inputs is None:
            self._cached_inputs = graph._with_structures([graph.structure]), feat, edge_weight
        return h if fc.bias is None else h + fc.bias.to(h.dtype)
