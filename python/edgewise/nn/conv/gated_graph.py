"""The gated graph network of Li et al. (2016)."""

import torch
from torch import Tensor, nn

from edgewise import function as fn
from edgewise.devices import check_once
from edgewise.errors import DGLError
from edgewise.graphs.dglgraph import DGLGraph
from edgewise.graphs.fields import Fields
from edgewise.graphs.ids import as_ids, as_vector
from edgewise.nn.messages import NeedsInEdges, aggregate, require_homogeneous, update_all
from edgewise.nn.parts import glorot_normal
from edgewise.nn.sparse_features import require_dense
from edgewise.udf import EdgeBatch


class GatedGraphConv(NeedsInEdges):
    """``n_steps`` times ``h[v] = gru(sum of linears[etype](h[u]), h[v])``.

    ``h`` starts as the input, padded with zeros to ``out_feats``. ``bias`` is that of the GRU.
    A node without in-edges is never an error.
    """

    def __init__(
        self, in_feats: int, out_feats: int, n_steps: int, n_etypes: int, bias: bool = True
    ) -> None:
        super().__init__(allow_zero_in_degree=True)
        if in_feats > out_feats:
            raise DGLError(f"in_feats must be at most out_feats, got {in_feats} and {out_feats}")
        self._out_feats, self._n_steps, self._n_etypes = out_feats, n_steps, n_etypes
        self.linears = nn.ModuleList(nn.Linear(out_feats, out_feats) for _ in range(n_etypes))
        self.gru = nn.GRUCell(out_feats, out_feats, bias=bias)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Reset the GRU, and draw the linear maps from Glorot's normal distribution for ReLU."""
        self.gru.reset_parameters()
        glorot_normal(*self.linears)

    def forward(self, graph: DGLGraph, feat: Tensor, etypes: Tensor | None = None) -> Tensor:
        """``(N, in_feats)`` to ``(N, out_feats)``. With one edge type, ``etypes`` is not read."""
        require_homogeneous(self, graph)
        require_dense(self, "feat", feat)
        if feat.shape[-1] > self._out_feats:
            raise DGLError(f"feat must be at most {self._out_feats} wide, got {tuple(feat.shape)}")
        edge = {}
        if self._n_etypes > 1:
            if etypes is None:
                raise DGLError(f"a layer with n_etypes={self._n_etypes} needs etypes, got None")
            etypes = as_vector(etypes, "etypes")
            check_once(as_ids, etypes, self._n_etypes, "etypes", etypes.device)
            edge["etypes"] = etypes
        h = nn.functional.pad(feat, (0, self._out_feats - feat.shape[-1]))
        for _ in range(self._n_steps):
            if edge:
                src = {"by_type": torch.stack([linear(h) for linear in self.linears], dim=1)}
                received = update_all(graph, _of_own_type, fn.sum("m", "h"), src, {}, edge)["h"]
            else:
                received = aggregate(graph, self.linears[0](h), None)
            h = self.gru(received, h)
        return h


def _of_own_type(edges: EdgeBatch) -> Fields:
    by_type = edges.src["by_type"]
    index = edges.data["etypes"].long()[:, None, None].expand(-1, 1, by_type.shape[2])
    if not torch.compiler.is_exporting():
        # The types have been checked, and the remainder shows that, so no call checks them again.
        index = index % by_type.shape[1]
    return {"m": by_type.gather(1, index).squeeze(1)}
