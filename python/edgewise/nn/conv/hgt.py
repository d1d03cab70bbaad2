"""The heterogeneous graph transformer of Hu et al. (2020)."""

import math
from functools import partial

import torch
from torch import Tensor, nn

from edgewise.graphs.dglgraph import DGLGraph
from edgewise.graphs.fields import Fields, check_rows
from edgewise.graphs.ids import Ids
from edgewise.nn.linear import TypedLinear
from edgewise.nn.messages import update_all
from edgewise.nn.sparse_features import require_dense
from edgewise.ops.typed import as_types, typed_product
from edgewise.udf import EdgeBatch, NodeBatch
from edgewise.utils import expand_as_pair


class HGTConv(nn.Module):
    """Attention whose keys, queries and values come from a linear map for each node type.

    In each head the logit is ``(k[u] @ att[etype]) . q[v] * pri[etype] / sqrt(head_size)``, and
    the message is ``v[u] @ msg[etype]``. The sum goes through ``linear_a`` and dropout, and gets
    the share ``sigmoid(skip[ntype])`` of the result. The input gets the rest.
    """

    def __init__(
        self,
        in_size: int,
        head_size: int,
        num_heads: int,
        num_ntypes: int,
        num_etypes: int,
        dropout: float = 0.2,
        use_norm: bool = False,
    ) -> None:
        super().__init__()
        self.in_size, self.head_size, self.num_heads = in_size, head_size, num_heads
        self.sqrt_d, self.use_norm = math.sqrt(head_size), use_norm
        width, heads = head_size * num_heads, range(num_heads)
        self.linear_k, self.linear_q, self.linear_v, self.linear_a = (
            TypedLinear(size, width, num_ntypes) for size in (in_size, in_size, in_size, width)
        )
        self.relation_pri = nn.ParameterList(torch.ones(num_etypes) for _ in heads)
        self.relation_att, self.relation_msg = (
            nn.ModuleList(TypedLinear(head_size, head_size, num_etypes) for _ in heads)
            for _ in range(2)
        )
        self.skip = nn.Parameter(torch.ones(num_ntypes))
        self.drop = nn.Dropout(dropout)
        if use_norm:
            self.norm = nn.LayerNorm(width)
        if in_size != width:
            self.residual_w = nn.Parameter(nn.init.xavier_uniform_(torch.empty(in_size, width)))

    def forward(
        self, g: DGLGraph, x: Tensor, ntype: Ids, etype: Ids, *, presorted: bool = False
    ) -> Tensor:
        """``(N, in_size)`` to ``(N, num_heads * head_size)``.

        On a block, ``x`` and ``ntype`` are the sources'. Nodes and edges may have any order,
        ``presorted`` or not.
        """
        require_dense(self, "x", x)
        check_rows(x, g.num_src_nodes(), "x", g.device)
        prior = torch.stack(list(self.relation_pri), 1) / self.sqrt_d
        ntype = as_types(ntype, len(x), len(self.skip), "ntype", g.device)
        edge = {"etype": as_types(etype, g.num_edges(), len(prior), "etype", g.device)}
        x_dst, dst_type = expand_as_pair(x, g)[1], expand_as_pair(ntype, g)[1]

        src = {"k": self._heads(self.linear_k(x, ntype)), "v": self._heads(self.linear_v(x, ntype))}
        dst = {"q": self._heads(self.linear_q(x_dst, dst_type))}
        att, msg = _by_head(self.relation_att), _by_head(self.relation_msg)
        message = partial(_message, att * prior[:, :, None, None], msg)
        h = update_all(g, message, _attend, src, dst, edge)["h"].flatten(1)

        h = self.drop(self.linear_a(h, dst_type))
        residual = x_dst if x_dst.shape == h.shape else x_dst @ self.residual_w
        share = self.skip.sigmoid().index_select(0, dst_type)[:, None]
        h = h * share + residual * (1 - share)
        return self.norm(h) if self.use_norm else h  # type: ignore[no-any-return]

    def _heads(self, h: Tensor) -> Tensor:
        return h.view(len(h), self.num_heads, self.head_size)


def _by_head(linears: nn.ModuleList) -> Tensor:
    """One table of ``(heads, head_size, head_size)`` for each type."""
    return torch.stack([linear.get_weight() for linear in linears], 1)  # type: ignore[operator]


def _message(att: Tensor, msg: Tensor, edges: EdgeBatch) -> Fields:
    etype = edges.data["etype"]
    key = typed_product(edges.src["k"], att, etype, "etype")
    value = typed_product(edges.src["v"], msg, etype, "etype")
    return {"logit": (key * edges.dst["q"]).sum(-1, keepdim=True), "value": value}


def _attend(nodes: NodeBatch) -> Fields:
    assert nodes.mailbox is not None
    return {"h": (nodes.mailbox["logit"].softmax(1) * nodes.mailbox["value"]).sum(1)}
