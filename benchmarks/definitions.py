"""Each workload over explicit mailboxes, for the oracle to evaluate in f64.

Operands read at u or e have shape (nodes, degree, ...), and those read at v (nodes, 1, ...).
"""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn.functional import leaky_relu

from benchmarks.workloads import LEAKY_SLOPE, VARIANCE_EPSILON

# Values this close may compare either way once they have been computed in f32.
_NEAR = 2e-5
# A variance below this share of the mean square has lost most of its digits in f32.
_CANCELLED = 1e-3


def _attend(logits: Tensor, values: Tensor) -> list[Tensor]:
    return [(logits.softmax(1).unsqueeze(-1) * values).sum(1)]


def _edge_conv_products(x_u: Tensor, x_v: Tensor, w: Tensor) -> Tensor:
    return torch.cat([x_v.expand_as(x_u), x_u - x_v], dim=-1) @ w.T


def _variance(x: Tensor) -> Tensor:
    return (x - x.mean(1, keepdim=True)).square().mean(1)


DEFINITIONS: dict[str, Callable[..., list[Tensor]]] = {
    "copy_u_sum": lambda x: [x.sum(1)],
    "u_mul_e_sum": lambda x, w: [(x * w.unsqueeze(-1)).sum(1)],
    "copy_u_mean": lambda x: [x.mean(1)],
    "copy_u_max": lambda x: [x.amax(1)],
    "u_dot_v": lambda a, b: [(a * b).sum(-1, keepdim=True)],
    "u_add_v": lambda a, b: [a + b],
    "edge_softmax": lambda logits: [logits.softmax(1)],
    "gat": lambda x, el, er: _attend(leaky_relu(el + er, LEAKY_SLOPE), x),
    "gatv2": lambda xl, xr, att: _attend((leaky_relu(xl + xr, LEAKY_SLOPE) * att).sum(-1), xl),
    "dot_attention": lambda query, key, value: _attend(
        (query * key).sum(-1) / math.sqrt(key.shape[-1]), value
    ),
    "gated_sum": lambda a, b, x: [((a + b).sigmoid() * x).sum(1)],
    "edge_conv": lambda x_u, x_v, w: [_edge_conv_products(x_u, x_v, w).amax(1).relu()],
    "moments": lambda x: [
        x.mean(1),
        x.amax(1),
        x.amin(1),
        (_variance(x) + VARIANCE_EPSILON).sqrt(),
    ],
}


@torch.no_grad()
def unstable_elements(name: str, arguments: Sequence[Tensor]) -> dict[int, Tensor]:
    """By result number, the elements whose gradient depends on rounding or on a rule for ties."""
    x = arguments[0]
    if name == "copy_u_max":
        return {0: _is_tied(x)}
    if name == "edge_conv":
        products = _edge_conv_products(*arguments)
        return {0: _is_tied(products) | (products.amax(1).abs() < _NEAR)}
    if name == "moments" and x.shape[1] > 1:
        return {1: _is_tied(x), 2: _is_tied(-x), 3: _variance(x) < _CANCELLED * x.square().mean(1)}
    return {}


def _is_tied(mailbox: Tensor) -> Tensor:
    return (mailbox > mailbox.amax(1, keepdim=True) - _NEAR).sum(1) > 1
