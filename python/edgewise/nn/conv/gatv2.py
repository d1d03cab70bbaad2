"""The dynamic attention of Brody, Alon and Yahav (2022)."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from edgewise.graphs.dglgraph import DGLGraph
from edgewise.nn.conv.attention import Attention
from edgewise.nn.messages import Features, Widths
from edgewise.nn.parts import glorot_normal, map_features, residual_map
from edgewise.nn.sparse_features import as_features
from edgewise.utils import expand_as_pair


class GATv2Conv(Attention):
    """Attention with the logits ``attn . leaky_relu(fc_src(h[u]) + fc_dst(h[v]))``.

    ``share_weights`` makes the two projections one, unless ``in_feats`` is a pair. ``bias`` is
    that of the linear maps. ``residual`` is as in ``GATConv``.
    """

    def __init__(
        self,
        in_feats: Widths,
        out_feats: int,
        num_heads: int,
        feat_drop: float = 0.0,
        attn_drop: float = 0.0,
        negative_slope: float = 0.2,
        residual: bool = False,
        activation: Callable[[Tensor], Tensor] | None = None,
        allow_zero_in_degree: bool = False,
        bias: bool = True,
        share_weights: bool = False,
    ) -> None:
        super().__init__(out_feats, num_heads, attn_drop, allow_zero_in_degree)
        self._in_src_feats, self._in_dst_feats = expand_as_pair(in_feats)
        width = num_heads * out_feats
        self.fc_src = self.fc_dst = nn.Linear(self._in_src_feats, width, bias=bias)
        if isinstance(in_feats, tuple) or not share_weights:
            self.fc_dst = nn.Linear(self._in_dst_feats, width, bias=bias)
        self.attn = nn.Parameter(torch.empty(1, num_heads, out_feats))
        self.feat_drop = nn.Dropout(feat_drop)
        self.leaky_relu = nn.LeakyReLU(negative_slope)
        self.res_fc = residual_map(self._in_dst_feats, width, bias) if residual else None
        self.activation, self.bias, self.share_weights = activation, bias, share_weights
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the weights from Glorot's normal distribution for ReLU, and zero the biases."""
        fc_dst = None if self.share_weights else self.fc_dst
        glorot_normal(self.fc_src, fc_dst, self.attn, self.res_fc)

    def _logit(self, src: Tensor, dst: Tensor) -> Tensor:
        return torch.sum(self.leaky_relu(src + dst) * self.attn, -1, keepdim=True)

    def forward(
        self, graph: DGLGraph, feat: Features, get_attention: bool = False
    ) -> Tensor | tuple[Tensor, Tensor]:
        """``(N, in_feats)`` to ``(N, num_heads, out_feats)``.

        ``get_attention`` also returns the ``(E, num_heads, 1)`` weights, after dropout.
        """
        feat = map_features(self.feat_drop, as_features(feat))
        fc_dst = self.fc_src if self.share_weights and not isinstance(feat, tuple) else self.fc_dst
        z_src, z_dst = self._project(graph, feat, self.fc_src, fc_dst)
        h, attention = self._attend(graph, z_src, z_dst, get_attention)
        if self.res_fc is not None:
            h = h + self._heads(self.res_fc(expand_as_pair(feat, graph)[1]).to_dense())
        if self.activation is not None:
            h = self.activation(h)
        return h if attention is None else (h, attention)
