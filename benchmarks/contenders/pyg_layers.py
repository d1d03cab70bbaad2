"""The workloads as PyG layers: PyG's own, less the projections that come before propagation."""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import leaky_relu, linear
from torch_geometric.nn import MessagePassing
from torch_geometric.nn.aggr.fused import FusedAggregation
from torch_geometric.utils import softmax

from benchmarks.contenders.torch_base import deviation
from benchmarks.workloads import LEAKY_SLOPE

# Every forward takes the edges, the number of nodes and then the workload's operands.


class Neighbours(MessagePassing):
    def forward(self, edge_index: Tensor, nodes: int, x: Tensor) -> Tensor:
        return self.propagate(edge_index, x=x)


class WeightedSum(MessagePassing):
    """After GCNConv."""

    def forward(self, edge_index: Tensor, nodes: int, x: Tensor, w: Tensor) -> Tensor:
        return self.propagate(edge_index, x=x, w=w)

    def message(self, x_j: Tensor, w: Tensor) -> Tensor:
        return w.view(-1, 1) * x_j


class EdgeDot(MessagePassing):
    def forward(self, edge_index: Tensor, nodes: int, a: Tensor, b: Tensor) -> Tensor:
        return self.edge_updater(edge_index, a=a, b=b)

    def edge_update(self, a_j: Tensor, b_i: Tensor) -> Tensor:
        return (a_j * b_i).sum(dim=-1, keepdim=True)


class EdgeAdd(MessagePassing):
    def forward(self, edge_index: Tensor, nodes: int, a: Tensor, b: Tensor) -> Tensor:
        return self.edge_updater(edge_index, a=a, b=b)

    def edge_update(self, a_j: Tensor, b_i: Tensor) -> Tensor:
        return a_j + b_i


class EdgeSoftmax(torch.nn.Module):
    def forward(self, edge_index: Tensor, nodes: int, logits: Tensor) -> Tensor:
        return softmax(logits, edge_index[1], num_nodes=nodes)


class Gat(MessagePassing):
    """After GATConv."""

    def forward(self, edge_index: Tensor, nodes: int, x: Tensor, el: Tensor, er: Tensor) -> Tensor:
        alpha = self.edge_updater(edge_index, el=el, er=er)
        return self.propagate(edge_index, x=x, alpha=alpha)

    def edge_update(self, el_j: Tensor, er_i: Tensor, index: Tensor, dim_size: int) -> Tensor:
        return softmax(leaky_relu(el_j + er_i, LEAKY_SLOPE), index, num_nodes=dim_size)

    def message(self, x_j: Tensor, alpha: Tensor) -> Tensor:
        return alpha.unsqueeze(-1) * x_j


class GatV2(MessagePassing):
    """After GATv2Conv."""

    def forward(
        self, edge_index: Tensor, nodes: int, xl: Tensor, xr: Tensor, att: Tensor
    ) -> Tensor:
        alpha = self.edge_updater(edge_index, xl=xl, xr=xr, att=att)
        return self.propagate(edge_index, xl=xl, alpha=alpha)

    def edge_update(
        self, xl_j: Tensor, xr_i: Tensor, att: Tensor, index: Tensor, dim_size: int
    ) -> Tensor:
        logits = (leaky_relu(xl_j + xr_i, LEAKY_SLOPE) * att).sum(dim=-1)
        return softmax(logits, index, num_nodes=dim_size)

    def message(self, xl_j: Tensor, alpha: Tensor) -> Tensor:
        return xl_j * alpha.unsqueeze(-1)


class DotAttention(MessagePassing):
    """After TransformerConv."""

    def forward(
        self, edge_index: Tensor, nodes: int, query: Tensor, key: Tensor, value: Tensor
    ) -> Tensor:
        return self.propagate(edge_index, query=query, key=key, value=value)

    def message(
        self, query_i: Tensor, key_j: Tensor, value_j: Tensor, index: Tensor, size_i: int
    ) -> Tensor:
        logits = (query_i * key_j).sum(dim=-1) / math.sqrt(key_j.shape[-1])
        return value_j * softmax(logits, index, num_nodes=size_i).unsqueeze(-1)


class GatedSum(MessagePassing):
    """After ResGatedGraphConv."""

    def forward(self, edge_index: Tensor, nodes: int, a: Tensor, b: Tensor, x: Tensor) -> Tensor:
        return self.propagate(edge_index, a=a, b=b, x=x)

    def message(self, a_j: Tensor, b_i: Tensor, x_j: Tensor) -> Tensor:
        return torch.sigmoid(a_j + b_i) * x_j


class EdgeConv(MessagePassing):
    """After EdgeConv, with a linear map and a ReLU as its network."""

    def forward(self, edge_index: Tensor, nodes: int, x: Tensor, w: Tensor) -> Tensor:
        return self.propagate(edge_index, x=x, w=w)

    def message(self, x_i: Tensor, x_j: Tensor, w: Tensor) -> Tensor:
        return torch.relu(linear(torch.cat([x_i, x_j - x_i], dim=-1), w))


class Moments(torch.nn.Module):
    """After PNAConv, whose aggregators share one gather, one count and one mean."""

    def __init__(self) -> None:
        super().__init__()
        self.aggregators = FusedAggregation(["mean", "max", "min", "var"])

    def forward(self, edge_index: Tensor, nodes: int, x: Tensor) -> tuple[Tensor, ...]:
        messages = x.index_select(0, edge_index[0])
        mean, largest, smallest, variance = self.aggregators(
            messages, edge_index[1], dim_size=nodes
        )
        return mean, largest, smallest, deviation(variance)


LAYERS: dict[str, Callable[[], torch.nn.Module]] = {
    "copy_u_sum": lambda: Neighbours("sum"),
    "u_mul_e_sum": lambda: WeightedSum("sum"),
    "copy_u_mean": lambda: Neighbours("mean"),
    "copy_u_max": lambda: Neighbours("max"),
    "u_dot_v": EdgeDot,
    "u_add_v": EdgeAdd,
    "edge_softmax": EdgeSoftmax,
    "gat": lambda: Gat("sum", node_dim=0),
    "gatv2": lambda: GatV2("sum", node_dim=0),
    "dot_attention": lambda: DotAttention("sum", node_dim=0),
    "gated_sum": lambda: GatedSum("sum"),
    "edge_conv": lambda: EdgeConv("max"),
    "moments": Moments,
}
