"""The graph convolution of Kipf and Welling (2017)."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from edgewise.errors import DGLError
from edgewise.graphs.dglgraph import DGLGraph
from edgewise.nn.messages import Features, NeedsInEdges, aggregate, degree_factors
from edgewise.nn.sparse_features import require_plain_weights, sparse_refusal
from edgewise.rows import as_rows, is_sparse
from edgewise.utils import expand_as_pair

# The powers of the source's out-degree and the destination's in-degree that scale a message.
_POWERS = {"none": (0, 0), "both": (-0.5, -0.5), "right": (0, -1), "left": (-1, 0)}


class GraphConv(NeedsInEdges):
    """``activation(bias + sum of edge_weight * feat[u] @ weight / c)`` over each node's in-edges.

    ``c`` is the destination's in-degree for ``norm="right"``, the source's out-degree for "left",
    the root of their product for "both", and 1 for "none". Degrees count edges, not weights.
    """

    def __init__(
        self,
        in_feats: int,
        out_feats: int,
        norm: str = "both",
        weight: bool = True,
        bias: bool = True,
        activation: Callable[[Tensor], Tensor] | None = None,
        allow_zero_in_degree: bool = False,
    ) -> None:
        super().__init__(allow_zero_in_degree)
        if norm not in _POWERS:
            raise DGLError(f"norm must be one of {list(_POWERS)}, got {norm!r}")
        self._in_feats, self._out_feats, self._norm = in_feats, out_feats, norm
        self.weight = nn.Parameter(torch.empty(in_feats, out_feats)) if weight else None
        self.bias = nn.Parameter(torch.empty(out_feats)) if bias else None
        self._activation = activation
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the weight from Glorot's uniform distribution, and zero the bias."""
        if self.weight is not None:
            nn.init.xavier_uniform_(self.weight)
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def forward(
        self,
        graph: DGLGraph,
        feat: Features,
        weight: Tensor | None = None,
        edge_weight: Tensor | None = None,
    ) -> Tensor:
        """``(N, *, in_feats)`` to ``(N, *, out_feats)``. ``weight`` needs ``weight=False``."""
        self._check_in_degrees(graph)
        if weight is None:
            weight = self.weight
        elif self.weight is not None:
            raise DGLError("a GraphConv that is given a weight must be made with weight=False")
        h: Tensor = as_rows(expand_as_pair(feat)[0])
        src_power, dst_power = _POWERS[self._norm]
        # The narrower side of the product is the one to send.
        if weight is not None and self._in_feats > self._out_feats:
            h, weight = h @ weight, None
        elif is_sparse(h):
            if weight is None:
                raise sparse_refusal(self, "feat", "without a weight")
            require_plain_weights(self, edge_weight)
            h, weight = h @ weight, None
        if src_power:
            h = h * degree_factors(graph, "src", h, src_power)
        h = aggregate(graph, h, edge_weight)
        if dst_power:
            h = h * degree_factors(graph, "dst", h, dst_power)
        if weight is not None:
            h = h @ weight
        if self.bias is not None:
            h = h + self.bias
        return h if self._activation is None else self._activation(h)

    def extra_repr(self) -> str:
        return f"{self._in_feats}, {self._out_feats}, norm={self._norm!r}"
