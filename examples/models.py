"""The demo's two models: their IR, their parameters, and their twins in plain PyTorch."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from string import Template

import torch
from torch import Tensor
from torch.nn.functional import elu, leaky_relu

HEADS, DEPTH = 8, 8
HIDDEN = HEADS * DEPTH


@dataclass(frozen=True)
class Model:
    name: str
    program: str
    parameters: list[Tensor]
    # Takes sources and destinations that include the self loops, the features and the parameters.
    in_pytorch: Callable[..., Tensor]


def gcn(features: int, classes: int) -> Model:
    shapes = [(features, HIDDEN), (HIDDEN,), (HIDDEN, classes), (classes,)]
    return Model("GCN", _program("gcn.mlir", features, classes), _parameters(shapes), _gcn)


def gat(features: int, classes: int) -> Model:
    shapes = [(features, HIDDEN), *[(HEADS, DEPTH)] * 3, (HIDDEN, classes), *[(classes,)] * 3]
    return Model("GAT", _program("gat_model.mlir", features, classes), _parameters(shapes), _gat)


def _program(file: str, features: int, classes: int) -> str:
    return Template(Path(__file__).with_name(file).read_text()).substitute(
        features=features, hidden=HIDDEN, heads=HEADS, depth=DEPTH, classes=classes
    )


def _parameters(shapes: list[tuple[int, ...]]) -> list[Tensor]:
    generator = torch.Generator().manual_seed(1)
    return [torch.randn(shape, generator=generator) * shape[0] ** -0.5 for shape in shapes]


def _sum_into(dst: Tensor, messages: Tensor, nodes: int) -> Tensor:
    # On a CPU, scatter_add_ with an expanded index is faster than index_add_.
    index = dst.view(-1, *[1] * (messages.dim() - 1)).expand_as(messages)
    return messages.new_zeros(nodes, *messages.shape[1:]).scatter_add_(0, index, messages)


def _gcn(
    src: Tensor, dst: Tensor, x: Tensor, w1: Tensor, b1: Tensor, w2: Tensor, b2: Tensor
) -> Tensor:
    norm = torch.bincount(dst).to(x.dtype).rsqrt()
    weights = (norm[src] * norm[dst]).unsqueeze(1)

    def layer(h: Tensor, w: Tensor, bias: Tensor) -> Tensor:
        return _sum_into(dst, (h @ w).index_select(0, src) * weights, len(h)) + bias

    return layer(layer(x, w1, b1).relu(), w2, b2)


def _gat(src: Tensor, dst: Tensor, x: Tensor, *parameters: Tensor) -> Tensor:
    def layer(h: Tensor, w: Tensor, a_src: Tensor, a_dst: Tensor, bias: Tensor) -> Tensor:
        z = (h @ w).view(len(h), -1, bias.shape[-1])
        el, er = (z * a_src).sum(-1), (z * a_dst).sum(-1)
        logits = leaky_relu(el.index_select(0, src) + er.index_select(0, dst), 0.2)
        largest = torch.full_like(er, -torch.inf).scatter_reduce_(
            0, dst.unsqueeze(1).expand_as(logits), logits, "amax"
        )
        weights = (logits - largest.index_select(0, dst)).exp()
        alpha = weights / _sum_into(dst, weights, len(h)).index_select(0, dst)
        messages = z.index_select(0, src) * alpha.unsqueeze(-1)
        return (_sum_into(dst, messages, len(h)) + bias).flatten(1)

    return layer(elu(layer(x, *parameters[:4])), *parameters[4:])
