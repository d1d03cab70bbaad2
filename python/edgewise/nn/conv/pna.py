"""Principal neighbourhood aggregation, of Corso et al. (2020)."""

import math
from collections.abc import Callable, Collection, Sequence
from functools import partial

import torch
from torch import Tensor, nn

from edgewise.errors import DGLError
from edgewise.graphs.dglgraph import DGLGraph
from edgewise.graphs.fields import Fields
from edgewise.nn.messages import edge_input, require_homogeneous, update_all
from edgewise.nn.sparse_features import require_dense
from edgewise.udf import EdgeBatch, NodeBatch

# Keeps the slope of a root finite at 0.
_TINY = 1e-30


def _central_moment(mail: Tensor, order: int) -> Tensor:
    return (mail - mail.mean(1, keepdim=True)).pow(order).mean(1)


def _rooted_moment(mail: Tensor, order: int) -> Tensor:
    moment = _central_moment(mail, order)
    return moment.sign() * (moment.abs() + _TINY).pow(1 / order)


_AGGREGATORS: dict[str, Callable[[Tensor], Tensor]] = {
    "mean": lambda mail: mail.mean(1),
    "sum": lambda mail: mail.sum(1),
    "max": lambda mail: mail.max(1).values,
    "min": lambda mail: mail.min(1).values,
    "var": lambda mail: _central_moment(mail, 2),
    "std": lambda mail: (_central_moment(mail, 2) + _TINY).sqrt(),
    **{f"moment{order}": partial(_rooted_moment, order=order) for order in (3, 4, 5)},
}

# Of the aggregates, and of log(degree + 1) / delta.
_SCALERS: dict[str, Callable[[Tensor, float], Tensor]] = {
    "identity": lambda h, ratio: h,
    "amplification": lambda h, ratio: h * ratio,
    "attenuation": lambda h, ratio: h / ratio,
}


def _chosen(what: str, names: Sequence[str], known: Collection[str]) -> list[str]:
    if not names or any(name not in known for name in names):
        raise DGLError(f"{what} must be a list of some of {list(known)}, got {names!r}")
    return list(names)


class PNAConvTower(nn.Module):
    """``PNAConv``'s work on one slice of the features."""

    def __init__(
        self,
        in_size: int,
        out_size: int,
        aggregators: Sequence[str],
        scalers: Sequence[str],
        delta: float,
        dropout: float = 0.0,
        edge_feat_size: int = 0,
    ) -> None:
        super().__init__()
        self.aggregators = _chosen("aggregators", aggregators, _AGGREGATORS)
        self.scalers = _chosen("scalers", scalers, _SCALERS)
        self.delta, self.edge_feat_size = float(delta), edge_feat_size
        self.M = nn.Linear(2 * in_size + edge_feat_size, in_size)
        self.U = nn.Linear((1 + len(aggregators) * len(scalers)) * in_size, out_size)
        self.dropout = nn.Dropout(dropout)
        self.batchnorm = nn.BatchNorm1d(out_size)

    def _message(self, edges: EdgeBatch) -> Fields:
        parts = [edges.src["h"], edges.dst["h"], *edges.data.values()]
        return {"m": self.M(torch.cat(parts, dim=-1))}

    def _reduce(self, nodes: NodeBatch) -> Fields:
        assert nodes.mailbox is not None
        mail = nodes.mailbox["m"]
        h = torch.cat([_AGGREGATORS[name](mail) for name in self.aggregators], dim=1)
        ratio = math.log(mail.shape[1] + 1) / self.delta
        return {"h": torch.cat([_SCALERS[name](h, ratio) for name in self.scalers], dim=1)}

    def forward(
        self, graph: DGLGraph, node_feat: Tensor, edge_feat: Tensor | None = None
    ) -> Tensor:
        """``(N, in_size)`` to ``(N, out_size)``."""
        require_homogeneous(self, graph)
        nodes, edge = {"h": node_feat}, edge_input(edge_feat, self.edge_feat_size)
        received = update_all(graph, self._message, self._reduce, nodes, nodes, edge)["h"]
        h = self.U(torch.cat([node_feat, received], dim=-1))
        graphs = graph._segments(0)
        factors = graphs.spread(graphs.lengths.double().rsqrt().to(h.dtype))
        result: Tensor = self.dropout(self.batchnorm(h * factors[:, None]))
        return result


class PNAConv(nn.Module):
    """Every aggregator of the messages ``M(h[u], h[v], edge_feat)``, under every degree scaler.

    ``aggregators`` are among "mean", "sum", "max", "min", "var", "std", and "moment3" to "moment5".
    ``scalers`` are among "identity", "amplification" and "attenuation", and ``delta`` is the
    training set's mean of ``log(degree + 1)``. Each tower divides its result by the root of its
    graph's node count, and normalises it. ``residual`` applies only if the two sizes are equal.
    """

    def __init__(
        self,
        in_size: int,
        out_size: int,
        aggregators: Sequence[str],
        scalers: Sequence[str],
        delta: float,
        dropout: float = 0.0,
        num_towers: int = 1,
        edge_feat_size: int = 0,
        residual: bool = True,
    ) -> None:
        super().__init__()
        if num_towers < 1 or in_size % num_towers or out_size % num_towers:
            raise DGLError(f"num_towers must divide {in_size} and {out_size}, got {num_towers}")
        self.in_size, self.out_size, self.edge_feat_size = in_size, out_size, edge_feat_size
        self.residual = residual and in_size == out_size
        sizes = self.tower_in_size, self.tower_out_size = (
            in_size // num_towers,
            out_size // num_towers,
        )
        self.towers = nn.ModuleList(
            PNAConvTower(*sizes, aggregators, scalers, delta, dropout, edge_feat_size)
            for _ in range(num_towers)
        )
        self.mixing_layer = nn.Sequential(nn.Linear(out_size, out_size), nn.LeakyReLU())

    def forward(
        self, graph: DGLGraph, node_feat: Tensor, edge_feat: Tensor | None = None
    ) -> Tensor:
        """``(N, in_size)`` to ``(N, out_size)``."""
        require_dense(self, "node_feat", node_feat)
        if node_feat.shape[1:] != (self.in_size,):
            raise DGLError(f"node_feat must be {self.in_size} wide, got {tuple(node_feat.shape)}")
        slices = node_feat.chunk(len(self.towers), dim=1)
        parts = [tower(graph, h, edge_feat) for tower, h in zip(self.towers, slices, strict=True)]
        mixed: Tensor = self.mixing_layer(torch.cat(parts, dim=1))
        return mixed + node_feat if self.residual else mixed
