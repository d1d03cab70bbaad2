"""Scaled dot-product attention over each node's in-edges."""

from torch import Tensor

from edgewise.graphs.dglgraph import DGLGraph
from edgewise.nn.conv.attention import Attention
from edgewise.nn.messages import Features, Widths
from edgewise.nn.sparse_features import as_features


class DotGatConv(Attention):
    """Attention with the logits ``z[u] . z[v] / sqrt(out_feats)``, where ``z = fc(h)``.

    A pair of ``in_feats`` gives each side its own projection.
    """

    def __init__(
        self, in_feats: Widths, out_feats: int, num_heads: int, allow_zero_in_degree: bool = False
    ) -> None:
        super().__init__(out_feats, num_heads, 0.0, allow_zero_in_degree)
        self._add_projections(in_feats)

    def _logit(self, src: Tensor, dst: Tensor) -> Tensor:
        return (src * dst).sum(-1, keepdim=True) / float(src.shape[-1] ** 0.5)

    def forward(
        self, graph: DGLGraph, feat: Features, get_attention: bool = False
    ) -> Tensor | tuple[Tensor, Tensor]:
        """``(N, in_feats)`` to ``(N, num_heads, out_feats)``.

        ``get_attention`` also returns the ``(E, num_heads, 1)`` weights.
        """
        z_src, z_dst = self._project(graph, as_features(feat), *self._projections())
        h, attention = self._attend(graph, z_src, z_dst, get_attention)
        return h if attention is None else (h, attention)
