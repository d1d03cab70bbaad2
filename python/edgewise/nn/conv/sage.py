"""GraphSAGE, of Hamilton, Ying and Leskovec (2017)."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from edgewise import function as fn
from edgewise.errors import DGLError
from edgewise.graphs.dglgraph import DGLGraph
from edgewise.graphs.fields import check_rows
from edgewise.nn.conv.sequences import last_lstm_states
from edgewise.nn.messages import Features, Widths, aggregate, degree_factors
from edgewise.nn.parts import RELU_GAIN, map_features
from edgewise.nn.sparse_features import (
    acts_as,
    as_features,
    has_plain_weights,
    require_plain_weights,
    sparse_refusal,
)
from edgewise.rows import is_sparse
from edgewise.utils import check_eq_shape, expand_as_pair

_AGGREGATORS = ("mean", "gcn", "pool", "lstm")


class SAGEConv(nn.Module):
    """``norm(activation(fc_self(h[v]) + fc_neigh(aggregate of h[u])))``.

    The aggregate is the "mean", the maximum of ``relu(fc_pool(h[u]))`` for "pool", or the last
    state of an "lstm" that reads the neighbours by ascending edge id; without neighbours it is 0.
    "gcn" has no ``fc_self``, and takes the mean over the neighbours and the node itself.
    """

    def __init__(
        self,
        in_feats: Widths,
        out_feats: int,
        aggregator_type: str,
        feat_drop: float = 0.0,
        bias: bool = True,
        norm: Callable[[Tensor], Tensor] | None = None,
        activation: Callable[[Tensor], Tensor] | None = None,
    ) -> None:
        super().__init__()
        if aggregator_type not in _AGGREGATORS:
            raise DGLError(
                f"aggregator_type must be one of {_AGGREGATORS}, got {aggregator_type!r}"
            )
        self._in_src_feats, self._in_dst_feats = expand_as_pair(in_feats)
        self._out_feats, self._aggre_type = out_feats, aggregator_type
        self.norm, self.feat_drop, self.activation = norm, nn.Dropout(feat_drop), activation
        width = self._in_src_feats
        if aggregator_type == "pool":
            self.fc_pool = nn.Linear(width, width)
        elif aggregator_type == "lstm":
            self.lstm = nn.LSTM(width, width, batch_first=True)
        self.fc_neigh = nn.Linear(width, out_feats, bias=False)
        if aggregator_type == "gcn":
            self.bias = nn.Parameter(torch.zeros(out_feats)) if bias else None
        else:
            self.fc_self = nn.Linear(self._in_dst_feats, out_feats, bias=bias)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the linear maps' weights from Glorot's uniform distribution for ReLU."""
        if self._aggre_type == "lstm":
            self.lstm.reset_parameters()
        for name in "fc_pool", "fc_self", "fc_neigh":
            if hasattr(self, name):
                nn.init.xavier_uniform_(getattr(self, name).weight, RELU_GAIN)

    def forward(self, graph: DGLGraph, feat: Features, edge_weight: Tensor | None = None) -> Tensor:
        """``(N, in_feats)`` to ``(N, out_feats)``. ``edge_weight`` scales each message."""
        feat = map_features(self.feat_drop, as_features(feat))
        h_src, h_dst = expand_as_pair(feat, graph)
        count = graph.num_dst_nodes()
        check_rows(h_dst, count, "the destinations' feat", graph.device, may_be_sparse=True)
        is_gcn = self._aggre_type == "gcn"
        if is_gcn:
            check_eq_shape(feat)
        # A linear map commutes with a mean, and the narrower side is the one to send. But a block
        # has far fewer destinations than sources to map, and few edges. Its counts are not asked,
        # since a choice that changed between batches would compile again.
        is_linear = is_gcn or self._aggre_type == "mean"
        maps_first = is_linear and self._in_src_feats > self._out_feats
        if graph.is_block and has_plain_weights(edge_weight):
            maps_first = False
        if is_linear and not maps_first and (is_sparse(h_src) or (is_gcn and is_sparse(h_dst))):
            require_plain_weights(self, edge_weight)
            maps_first = True
        if maps_first:
            feat = map_features(self.fc_neigh, feat if is_gcn else h_src)
        h = self._aggregate(graph, feat, edge_weight)
        if is_gcn:
            h = h if maps_first else self.fc_neigh(h)
            h = h if self.bias is None else h + self.bias
        else:
            h = h + self.fc_self(h_dst) if maps_first else self._map_and_add(h, h_dst)
        if self.activation is not None:
            h = self.activation(h)
        return h if self.norm is None else self.norm(h)

    def _map_and_add(self, neighbors: Tensor, own: Tensor) -> Tensor:
        h: Tensor = self.fc_self(own)
        is_plain = all(acts_as(nn.Linear, each) for each in (self.fc_self, self.fc_neigh))
        if is_plain and not is_sparse(own) and h.dim() == neighbors.dim() == 2:
            weight = self.fc_neigh.weight
            # The product adds to the first result, which saves an array and a pass over it.
            if type(weight) is nn.Parameter and h.dtype == neighbors.dtype == weight.dtype:
                return h.addmm_(neighbors, weight.T)
        total: Tensor = self.fc_neigh(neighbors) + h
        return total

    def _aggregate(self, graph: DGLGraph, feat: Features, edge_weight: Tensor | None) -> Tensor:
        h_src, h_dst = expand_as_pair(feat, graph)
        if self._aggre_type == "mean":
            return aggregate(graph, h_src, edge_weight, fn.mean)
        if self._aggre_type == "pool":
            return aggregate(graph, self.fc_pool(h_src).relu(), edge_weight, fn.max)
        if self._aggre_type == "lstm":
            if is_sparse(h_src):
                raise sparse_refusal(self, "feat", "with the 'lstm' aggregator")
            return last_lstm_states(self.lstm, graph, h_src, edge_weight)
        total: Tensor = aggregate(graph, h_src, edge_weight) + h_dst
        return total * degree_factors(graph, "dst", total, -1, self_loops=1)
