"""The relational graph convolution of Schlichtkrull et al. (2018)."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from edgewise import function as fn
from edgewise.errors import DGLError
from edgewise.graphs.dglgraph import DGLGraph
from edgewise.graphs.fields import Fields, check_rows
from edgewise.graphs.ids import Ids
from edgewise.nn.linear import TypedLinear
from edgewise.nn.messages import update_all
from edgewise.nn.parts import RELU_GAIN
from edgewise.nn.sparse_features import require_dense
from edgewise.ops.typed import as_types, check_dense
from edgewise.udf import EdgeBatch


class RelGraphConv(nn.Module):
    """The sum of ``norm * h[u] @ W[etype]``, plus the bias and ``h[v] @ loop_weight``.

    ``W`` is a ``TypedLinear``'s, whose ``num_bases`` defaults to ``num_rels``. ``layer_norm``
    applies to the sum alone. The activation and dropout come last.
    """

    def __init__(
        self,
        in_feat: int,
        out_feat: int,
        num_rels: int,
        regularizer: str | None = None,
        num_bases: int | None = None,
        bias: bool = True,
        activation: Callable[[Tensor], Tensor] | None = None,
        self_loop: bool = True,
        dropout: float = 0.0,
        layer_norm: bool = False,
    ) -> None:
        super().__init__()
        num_bases = num_rels if num_bases is None else num_bases
        self.linear_r = TypedLinear(in_feat, out_feat, num_rels, regularizer, num_bases)
        self.bias, self.activation = bias, activation
        self.self_loop, self.layer_norm = self_loop, layer_norm
        self.presorted = False  # DGL's subclasses pass it on, in their own `message`.
        if bias:
            self.h_bias = nn.Parameter(torch.zeros(out_feat))
        if layer_norm:
            self.layer_norm_weight = nn.LayerNorm(out_feat)
        if self_loop:
            self.loop_weight = nn.Parameter(torch.empty(in_feat, out_feat))
            nn.init.xavier_uniform_(self.loop_weight, RELU_GAIN)
        self.dropout = nn.Dropout(dropout)

    def message(self, edges: EdgeBatch) -> Fields:
        """The message "m", from the source's "h" and the edge's "etype" and "norm"."""
        m = self.linear_r(edges.src["h"], edges.data["etype"])
        return {"m": m * edges.data["norm"] if "norm" in edges.data else m}

    def forward(
        self,
        g: DGLGraph,
        feat: Tensor | tuple[Tensor, Tensor],
        etypes: Ids,
        norm: Tensor | None = None,
        *,
        presorted: bool = False,
    ) -> Tensor:
        """``(N, in_feat)`` to ``(N, out_feat)``. Edges may have any order, ``presorted`` or not.

        ``norm`` is ``(E,)``, ``(E, 1)`` or ``(E, out_feat)``. As in DGL, it defaults to the
        graph's edge field "norm", if there is one.
        """
        require_dense(self, "feat", feat)
        linear, count = self.linear_r, g.structure.num_edges
        h_src = feat[0] if isinstance(feat, tuple) else feat
        check_dense(h_src, 2, "feat", linear.in_size)
        edge = {"etype": as_types(etypes, count, linear.num_types, "etypes", g.device)}
        if (norm := g.edata.get("norm") if norm is None else norm) is not None:
            check_rows(norm, count, "norm", g.device)
            if norm.shape[1:] not in ((), (1,), (linear.out_size,)):
                raise DGLError(
                    f"norm must be 1 or {linear.out_size} wide, got shape {tuple(norm.shape)}"
                )
            edge["norm"] = norm if norm.dim() == 2 else norm[:, None]

        h = update_all(g, self.message, fn.sum("m", "h"), {"h": h_src}, {}, edge)["h"]
        if self.layer_norm:
            h = self.layer_norm_weight(h)
        if self.bias:
            h = h + self.h_bias
        if self.self_loop:
            h_dst = feat[1] if isinstance(feat, tuple) else feat[: len(h)]
            check_rows(h_dst, len(h), "the destinations' feat", g.device)
            h = h + h_dst @ self.loop_weight
        result: Tensor = self.dropout(h if self.activation is None else self.activation(h))
        return result
