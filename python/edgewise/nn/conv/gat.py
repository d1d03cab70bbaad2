"""The graph attention layer of Veličković et al. (2018)."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from edgewise.graphs.dglgraph import DGLGraph
from edgewise.nn.conv.attention import Attention
from edgewise.nn.messages import Features, Widths
from edgewise.nn.parts import glorot_normal, map_features, residual_map
from edgewise.nn.sparse_features import as_features
from edgewise.utils import expand_as_pair


class GATConv(Attention):
    """Attention with the logits ``leaky_relu(attn_l . z[u] + attn_r . z[v])``, where ``z = fc(h)``.

    A pair of ``in_feats`` gives each side its own projection. ``residual`` adds the destination's
    input, through a linear map if its width is not ``num_heads * out_feats``; that map then holds
    the bias.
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
    ) -> None:
        super().__init__(out_feats, num_heads, attn_drop, allow_zero_in_degree)
        self._add_projections(in_feats)
        width = num_heads * out_feats
        self.attn_l = nn.Parameter(torch.empty(1, num_heads, out_feats))
        self.attn_r = nn.Parameter(torch.empty(1, num_heads, out_feats))
        self.feat_drop = nn.Dropout(feat_drop)
        self.leaky_relu = nn.LeakyReLU(negative_slope)
        self.res_fc = residual_map(self._in_dst_feats, width, bias) if residual else None
        has_own_bias = bias and not isinstance(self.res_fc, nn.Linear)
        self.bias = nn.Parameter(torch.empty(width)) if has_own_bias else None
        self.activation = activation
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the weights from Glorot's normal distribution for ReLU, and zero the biases."""
        glorot_normal(*dict.fromkeys(self._projections()), self.attn_l, self.attn_r, self.res_fc)
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def _logit(self, src: Tensor, dst: Tensor) -> Tensor:
        left = (src * self.attn_l).sum(-1, keepdim=True)
        right = (dst * self.attn_r).sum(-1, keepdim=True)
        logit: Tensor = self.leaky_relu(left + right)
        return logit

    def forward(
        self,
        graph: DGLGraph,
        feat: Features,
        edge_weight: Tensor | None = None,
        get_attention: bool = False,
    ) -> Tensor | tuple[Tensor, Tensor]:
        """``(N, *, in_feats)`` to ``(N, *, num_heads, out_feats)``.

        ``edge_weight`` scales the attention after the softmax. ``get_attention`` also returns the
        ``(E, *, num_heads, 1)`` weights that were used, after dropout and that scaling.
        """
        feat = map_features(self.feat_drop, as_features(feat))
        z_src, z_dst = self._project(graph, feat, *self._projections())
        h, attention = self._attend(graph, z_src, z_dst, get_attention, edge_weight)
        if self.res_fc is not None:
            h = h + self._heads(self.res_fc(expand_as_pair(feat, graph)[1]).to_dense())
        if self.bias is not None:
            h = h + self._heads(self.bias)
        if self.activation is not None:
            h = self.activation(h)
        return h if attention is None else (h, attention)
