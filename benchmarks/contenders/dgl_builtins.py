"""DGL's builtins, composed as its layers compose them."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import dgl
import dgl.function as fn
import torch
from dgl.nn.functional import edge_softmax
from torch import Tensor
from torch.nn.functional import leaky_relu, linear

from benchmarks.contenders.base import Call
from benchmarks.contenders.torch_base import TorchContender, deviation
from benchmarks.graphs import Graph
from benchmarks.workloads import LEAKY_SLOPE, Workload


def _reduce(g: Any, message: Any, reducer: Any) -> Tensor:
    g.update_all(message, reducer("m", "h"))
    result: Tensor = g.dstdata.pop("h")
    return result


def _neighbours(g: Any, x: Tensor, reducer: Any) -> Tensor:
    g.srcdata["x"] = x
    return _reduce(g, fn.copy_u("x", "m"), reducer)


def _weighted_sum(g: Any, x: Tensor, weights: Tensor) -> Tensor:
    g.srcdata["x"], g.edata["w"] = x, weights
    return _reduce(g, fn.u_mul_e("x", "w", "m"), fn.sum)


def _on_edges(g: Any, builtin: Any, at_source: Tensor, at_destination: Tensor) -> Tensor:
    g.srcdata["u"], g.dstdata["v"] = at_source, at_destination
    g.apply_edges(builtin("u", "v", "e"))
    result: Tensor = g.edata.pop("e")
    return result


def _gat(g: Any, x: Tensor, el: Tensor, er: Tensor) -> Tensor:
    logits = leaky_relu(_on_edges(g, fn.u_add_v, el.unsqueeze(-1), er.unsqueeze(-1)), LEAKY_SLOPE)
    return _weighted_sum(g, x, edge_softmax(g, logits))


def _gatv2(g: Any, xl: Tensor, xr: Tensor, att: Tensor) -> Tensor:
    hidden = leaky_relu(_on_edges(g, fn.u_add_v, xl, xr), LEAKY_SLOPE)
    return _weighted_sum(g, xl, edge_softmax(g, (hidden * att).sum(-1, keepdim=True)))


def _dot_attention(g: Any, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    logits = _on_edges(g, fn.u_dot_v, key, query) / math.sqrt(key.shape[-1])
    return _weighted_sum(g, value, edge_softmax(g, logits))


def _gated_sum(g: Any, a: Tensor, b: Tensor, x: Tensor) -> Tensor:
    return _weighted_sum(g, x, torch.sigmoid(_on_edges(g, fn.u_add_v, a, b)))


def _edge_conv(g: Any, x: Tensor, w: Tensor) -> Tensor:
    # As in dgl.nn.EdgeConv, the destination's half of the product and the ReLU run on nodes.
    own, offset = w.chunk(2, dim=1)
    g.edata["offset"] = linear(_on_edges(g, fn.u_sub_v, x, x), offset)
    g.dstdata["own"] = linear(x, own)
    return torch.relu(_reduce(g, fn.e_add_v("offset", "own", "m"), fn.max))


def _moments(g: Any, x: Tensor) -> tuple[Tensor, ...]:
    # dgl.nn.PNAConv reduces with a user function, which is slower than these four builtins.
    mean, largest, smallest = (_neighbours(g, x, op) for op in (fn.mean, fn.max, fn.min))
    return mean, largest, smallest, deviation(_neighbours(g, x * x, fn.mean) - mean * mean)


_LAYERS: dict[str, Callable[..., Any]] = {
    "copy_u_sum": lambda g, x: _neighbours(g, x, fn.sum),
    "u_mul_e_sum": _weighted_sum,
    "copy_u_mean": lambda g, x: _neighbours(g, x, fn.mean),
    "copy_u_max": lambda g, x: _neighbours(g, x, fn.max),
    "u_dot_v": lambda g, a, b: _on_edges(g, fn.u_dot_v, a, b),
    "u_add_v": lambda g, a, b: _on_edges(g, fn.u_add_v, a, b),
    "edge_softmax": edge_softmax,
    "gat": _gat,
    "gatv2": _gatv2,
    "dot_attention": _dot_attention,
    "gated_sum": _gated_sum,
    "edge_conv": _edge_conv,
    "moments": _moments,
}


class Dgl(TorchContender):
    def version(self) -> str:
        return f"DGL {dgl.__version__} on {super().version()}"

    def set_threads(self, threads: int) -> None:
        super().set_threads(threads)
        dgl.utils.set_num_threads(threads)

    def convert(self, graph: Graph) -> Any:
        edges = (torch.from_numpy(graph.src), torch.from_numpy(graph.dst))
        converted = dgl.graph(edges, num_nodes=graph.num_nodes, idtype=torch.int32)
        converted.create_formats_()
        return converted

    def bind(self, workload: Workload, width: int, graph: Any, inputs: Sequence[Tensor]) -> Call:
        layer = _LAYERS[workload.name]

        def call() -> Any:
            with graph.local_scope():
                return layer(graph, *inputs)

        return call
