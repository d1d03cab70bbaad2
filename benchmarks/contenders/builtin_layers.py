"""The workloads in DGL's builtins, composed as its layers compose them. Edgewise runs them too."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import leaky_relu, linear

from benchmarks.contenders.torch_base import deviation
from benchmarks.workloads import LEAKY_SLOPE


class BuiltinLayers:
    """Has a method named after each workload, which takes the graph and then the operands."""

    def __init__(self, library: Any) -> None:
        self._fn = library.function
        self.edge_softmax = library.ops.edge_softmax

    def copy_u_sum(self, g: Any, x: Tensor) -> Tensor:
        return self._neighbours(g, x, self._fn.sum)

    def u_mul_e_sum(self, g: Any, x: Tensor, weights: Tensor) -> Tensor:
        g.srcdata["x"], g.edata["w"] = x, weights
        return _reduce(g, self._fn.u_mul_e("x", "w", "m"), self._fn.sum)

    def copy_u_mean(self, g: Any, x: Tensor) -> Tensor:
        return self._neighbours(g, x, self._fn.mean)

    def copy_u_max(self, g: Any, x: Tensor) -> Tensor:
        return self._neighbours(g, x, self._fn.max)

    def u_dot_v(self, g: Any, a: Tensor, b: Tensor) -> Tensor:
        return _on_edges(g, self._fn.u_dot_v, a, b)

    def u_add_v(self, g: Any, a: Tensor, b: Tensor) -> Tensor:
        return _on_edges(g, self._fn.u_add_v, a, b)

    def gat(self, g: Any, x: Tensor, el: Tensor, er: Tensor) -> Tensor:
        logits = leaky_relu(self.u_add_v(g, el.unsqueeze(-1), er.unsqueeze(-1)), LEAKY_SLOPE)
        return self._attend(g, logits, x)

    def gatv2(self, g: Any, xl: Tensor, xr: Tensor, att: Tensor) -> Tensor:
        hidden = leaky_relu(self.u_add_v(g, xl, xr), LEAKY_SLOPE)
        return self._attend(g, (hidden * att).sum(-1, keepdim=True), xl)

    def dot_attention(self, g: Any, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        return self._attend(g, self.u_dot_v(g, key, query) / math.sqrt(key.shape[-1]), value)

    def gated_sum(self, g: Any, a: Tensor, b: Tensor, x: Tensor) -> Tensor:
        return self.u_mul_e_sum(g, x, torch.sigmoid(self.u_add_v(g, a, b)))

    def edge_conv(self, g: Any, x: Tensor, w: Tensor) -> Tensor:
        # As in dgl.nn.EdgeConv, the destination's half of the product and the ReLU run on nodes.
        own, offset = w.chunk(2, dim=1)
        g.edata["offset"] = linear(_on_edges(g, self._fn.u_sub_v, x, x), offset)
        g.dstdata["own"] = linear(x, own)
        return torch.relu(_reduce(g, self._fn.e_add_v("offset", "own", "m"), self._fn.max))

    def moments(self, g: Any, x: Tensor) -> tuple[Tensor, ...]:
        # dgl.nn.PNAConv reduces with a user function, which is slower than these four builtins.
        reducers = (self._fn.mean, self._fn.max, self._fn.min)
        mean, largest, smallest = (self._neighbours(g, x, reducer) for reducer in reducers)
        return mean, largest, smallest, deviation(self.copy_u_mean(g, x * x) - mean * mean)

    def _neighbours(self, g: Any, x: Tensor, reducer: Any) -> Tensor:
        g.srcdata["x"] = x
        return _reduce(g, self._fn.copy_u("x", "m"), reducer)

    def _attend(self, g: Any, logits: Tensor, values: Tensor) -> Tensor:
        return self.u_mul_e_sum(g, values, self.edge_softmax(g, logits))


def _reduce(g: Any, message: Any, reducer: Any) -> Tensor:
    g.update_all(message, reducer("m", "h"))
    result: Tensor = g.dstdata.pop("h")
    return result


def _on_edges(g: Any, builtin: Any, at_source: Tensor, at_destination: Tensor) -> Tensor:
    g.srcdata["u"], g.dstdata["v"] = at_source, at_destination
    g.apply_edges(builtin("u", "v", "e"))
    result: Tensor = g.edata.pop("e")
    return result
