"""The isomorphism network of Xu et al. (2019), and its form with edge features, of Hu et al."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from edgewise import function as fn
from edgewise.graphs.dglgraph import DGLGraph
from edgewise.graphs.fields import Fields, check_rows
from edgewise.nn.messages import Features, aggregate, reducer_named, update_all
from edgewise.nn.parts import map_features
from edgewise.nn.sparse_features import (
    as_features,
    has_sparse,
    require_dense,
    require_plain_weights,
    sparse_refusal,
    steps_from_linear,
)
from edgewise.udf import EdgeBatch
from edgewise.utils import expand_as_pair


class _Isomorphism(nn.Module):
    eps: Tensor

    def __init__(
        self,
        apply_func: Callable[[Tensor], Tensor] | None = None,
        init_eps: float = 0,
        learn_eps: bool = False,
    ) -> None:
        super().__init__()
        self.apply_func = apply_func
        eps = torch.tensor([float(init_eps)])
        self.eps = nn.Parameter(eps) if learn_eps else nn.Buffer(eps)

    def _sum(self, own: Tensor, neighbours: Tensor) -> Tensor:
        check_rows(own, len(neighbours), "the destinations' features", neighbours.device)
        return torch.addcmul(neighbours, 1 + self.eps, own)

    def _combine(self, own: Tensor, neighbours: Tensor) -> Tensor:
        h = self._sum(own, neighbours)
        return h if self.apply_func is None else self.apply_func(h)


class GINConv(_Isomorphism):
    """``activation(apply_func((1 + eps) * h[v] + the "sum", "mean" or "max" of h[u]))``."""

    def __init__(
        self,
        apply_func: Callable[[Tensor], Tensor] | None = None,
        aggregator_type: str = "sum",
        init_eps: float = 0,
        learn_eps: bool = False,
        activation: Callable[[Tensor], Tensor] | None = None,
    ) -> None:
        super().__init__(apply_func, init_eps, learn_eps)
        self._reducer = reducer_named(aggregator_type)
        self.activation = activation

    def forward(self, graph: DGLGraph, feat: Features, edge_weight: Tensor | None = None) -> Tensor:
        """One row for each destination. ``edge_weight`` scales each message."""
        feat = as_features(feat)
        if has_sparse(feat):
            h = self._mapping_first(graph, feat, edge_weight)
        else:
            h_src, h_dst = expand_as_pair(feat, graph)
            h = self._combine(h_dst, aggregate(graph, h_src, edge_weight, self._reducer))
        return h if self.activation is None else self.activation(h)

    def _mapping_first(self, graph: DGLGraph, feat: Features, edge_weight: Tensor | None) -> Tensor:
        if self._reducer is fn.max:
            raise sparse_refusal(self, "feat", "with the 'max' aggregator")
        linear, *others = steps_from_linear(self, self.apply_func, "apply_func")
        require_plain_weights(self, edge_weight)
        mapped = map_features(lambda rows: nn.functional.linear(rows, linear.weight), feat)
        h_src, h_dst = expand_as_pair(mapped, graph)
        h = self._sum(h_dst, aggregate(graph, h_src, edge_weight, self._reducer))
        if linear.bias is not None:
            h = h + linear.bias
        h = h.to(h_dst.dtype)  # Under autocast, eps and the bias are wider than the map's result.
        for step in others:
            h = step(h)
        return h


class GINEConv(_Isomorphism):
    """``apply_func((1 + eps) * h[v] + sum of relu(h[u] + edge_feat))``."""

    def message(self, edges: EdgeBatch) -> Fields:
        """The source's and the edge's features, added and rectified."""
        return {"m": torch.relu(edges.src["hn"] + edges.data["he"])}

    def forward(self, graph: DGLGraph, node_feat: Features, edge_feat: Tensor) -> Tensor:
        """One row for each destination. Nodes and edges have features of one width."""
        require_dense(self, "node_feat", node_feat)
        h_src, h_dst = expand_as_pair(node_feat, graph)
        sums = update_all(
            graph, self.message, fn.sum("m", "h"), {"hn": h_src}, {}, {"he": edge_feat}
        )
        return self._combine(h_dst, sums["h"])
