"""The edge network of Gilmer et al. (2017)."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from edgewise.graphs.dglgraph import DGLGraph
from edgewise.graphs.fields import Fields, check_rows
from edgewise.nn.messages import Features, Widths, reducer_named, update_all
from edgewise.nn.parts import glorot_normal, mixes_rows, residual_map
from edgewise.nn.sparse_features import require_dense
from edgewise.udf import EdgeBatch
from edgewise.utils import expand_as_pair


class NNConv(nn.Module):
    """The "sum" or "mean" of ``h[u] @ edge_func(efeat)``, plus the residual and the bias.

    ``edge_func`` gives each edge an ``(in_feats, out_feats)`` matrix, or its flattened entries.
    As in DGL, "max" is taken for each term of the product, before the terms are added.
    """

    def __init__(
        self,
        in_feats: Widths,
        out_feats: int,
        edge_func: Callable[[Tensor], Tensor],
        aggregator_type: str = "mean",
        residual: bool = False,
        bias: bool = True,
    ) -> None:
        super().__init__()
        self._in_src_feats, self._in_dst_feats = expand_as_pair(in_feats)
        self._out_feats, self._aggre_type = out_feats, aggregator_type
        self.edge_func, self.reducer = edge_func, reducer_named(aggregator_type)
        self.res_fc = residual_map(self._in_dst_feats, out_feats, False) if residual else None
        self.bias = nn.Parameter(torch.empty(out_feats)) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the residual's weight anew, and zero the bias. ``edge_func`` stays as it is."""
        glorot_normal(self.res_fc)
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def _message(self, edges: EdgeBatch) -> Fields:
        data = edges.data
        entries = data["matrix"] if "matrix" in data else self.edge_func(data["efeat"])
        matrix = entries.reshape(entries.shape[0], self._in_src_feats, self._out_feats)
        terms = edges.src["h"].unsqueeze(-1) * matrix
        return {"m": terms if self._aggre_type == "max" else terms.sum(1)}

    def forward(self, graph: DGLGraph, feat: Features, efeat: Tensor) -> Tensor:
        """``(N, in_feats)`` to ``(N, out_feats)``."""
        require_dense(self, "feat", feat)
        h_src, h_dst = expand_as_pair(feat, graph)
        edge = {"matrix": self.edge_func(efeat)} if mixes_rows(self.edge_func) else {"efeat": efeat}
        h = update_all(graph, self._message, self.reducer("m", "h"), {"h": h_src}, {}, edge)["h"]
        if self._aggre_type == "max":
            h = h.sum(1)
        if self.res_fc is not None:
            check_rows(h_dst, len(h), "the destinations' feat", graph.device)
            h = h + self.res_fc(h_dst)
        return h if self.bias is None else h + self.bias
