"""The workloads as user functions in plain PyTorch, run unchanged by DGL and by Edgewise.

Each public function is named after its workload, and takes the graph and then the operands.
"""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import leaky_relu, linear

from benchmarks.contenders.torch_base import deviation
from benchmarks.workloads import LEAKY_SLOPE

Fields = dict[str, Tensor]
UserFunction = Callable[[Any], Fields]


def copy_u_sum(g: Any, x: Tensor) -> Tensor:
    g.srcdata["x"] = x
    return _update_all(g, _copy, _sum)


def u_mul_e_sum(g: Any, x: Tensor, w: Tensor) -> Tensor:
    g.srcdata["x"], g.edata["w"] = x, w
    return _update_all(g, lambda edges: {"m": edges.src["x"] * edges.data["w"].unsqueeze(-1)}, _sum)


def copy_u_mean(g: Any, x: Tensor) -> Tensor:
    g.srcdata["x"] = x
    return _update_all(g, _copy, lambda nodes: {"h": nodes.mailbox["m"].mean(1)})


def copy_u_max(g: Any, x: Tensor) -> Tensor:
    g.srcdata["x"] = x
    return _update_all(g, _copy, _max)


def u_dot_v(g: Any, a: Tensor, b: Tensor) -> Tensor:
    g.srcdata["a"], g.dstdata["b"] = a, b
    return _apply_edges(
        g, lambda edges: {"e": (edges.src["a"] * edges.dst["b"]).sum(-1, keepdim=True)}
    )


def u_add_v(g: Any, a: Tensor, b: Tensor) -> Tensor:
    g.srcdata["a"], g.dstdata["b"] = a, b
    return _apply_edges(g, lambda edges: {"e": edges.src["a"] + edges.dst["b"]})


def gat(g: Any, x: Tensor, el: Tensor, er: Tensor) -> Tensor:
    def message(edges: Any) -> Fields:
        logit = leaky_relu(edges.src["el"] + edges.dst["er"], LEAKY_SLOPE)
        return {"logit": logit, "m": edges.src["x"]}

    g.srcdata["x"], g.srcdata["el"], g.dstdata["er"] = x, el, er
    return _update_all(g, message, _attend)


def gatv2(g: Any, xl: Tensor, xr: Tensor, att: Tensor) -> Tensor:
    def message(edges: Any) -> Fields:
        hidden = leaky_relu(edges.src["xl"] + edges.dst["xr"], LEAKY_SLOPE)
        return {"logit": (hidden * att).sum(-1), "m": edges.src["xl"]}

    g.srcdata["xl"], g.dstdata["xr"] = xl, xr
    return _update_all(g, message, _attend)


def dot_attention(g: Any, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    def message(edges: Any) -> Fields:
        products = edges.dst["query"] * edges.src["key"]
        return {"logit": products.sum(-1) / math.sqrt(products.shape[-1]), "m": edges.src["value"]}

    g.dstdata["query"], g.srcdata["key"], g.srcdata["value"] = query, key, value
    return _update_all(g, message, _attend)


def gated_sum(g: Any, a: Tensor, b: Tensor, x: Tensor) -> Tensor:
    def message(edges: Any) -> Fields:
        return {"m": torch.sigmoid(edges.src["a"] + edges.dst["b"]) * edges.src["x"]}

    g.srcdata["a"], g.dstdata["b"], g.srcdata["x"] = a, b, x
    return _update_all(g, message, _sum)


def edge_conv(g: Any, x: Tensor, w: Tensor) -> Tensor:
    def message(edges: Any) -> Fields:
        pair = torch.cat([edges.dst["x"], edges.src["x"] - edges.dst["x"]], dim=-1)
        return {"m": torch.relu(linear(pair, w))}

    g.ndata["x"] = x
    return _update_all(g, message, _max)


def moments(g: Any, x: Tensor) -> tuple[Tensor, ...]:
    def reduce(nodes: Any) -> Fields:
        mailbox = nodes.mailbox["m"]
        return {
            "mean": mailbox.mean(1),
            "max": mailbox.max(1).values,
            "min": mailbox.min(1).values,
            "mean_square": (mailbox * mailbox).mean(1),
        }

    def apply(nodes: Any) -> Fields:
        # DGL writes only what the apply function returns.
        kept = {name: nodes.data[name] for name in ("mean", "max", "min")}
        return kept | {"deviation": deviation(nodes.data["mean_square"] - kept["mean"] ** 2)}

    g.srcdata["x"] = x
    g.update_all(_copy, reduce, apply)
    return tuple(g.dstdata[name] for name in ("mean", "max", "min", "deviation"))


def _copy(edges: Any) -> Fields:
    return {"m": edges.src["x"]}


def _sum(nodes: Any) -> Fields:
    return {"h": nodes.mailbox["m"].sum(1)}


def _max(nodes: Any) -> Fields:
    return {"h": nodes.mailbox["m"].max(1).values}


def _attend(nodes: Any) -> Fields:
    weights = torch.softmax(nodes.mailbox["logit"], dim=1)
    return {"h": (weights.unsqueeze(-1) * nodes.mailbox["m"]).sum(1)}


def _update_all(g: Any, message: UserFunction, reduce: UserFunction) -> Tensor:
    g.update_all(message, reduce)
    result: Tensor = g.dstdata.pop("h")
    return result


def _apply_edges(g: Any, function: UserFunction) -> Tensor:
    g.apply_edges(function)
    result: Tensor = g.edata.pop("e")
    return result
