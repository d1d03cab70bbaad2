"""Rules for ops that work across all rows. Plain reductions need none of their own."""

from typing import Any

import torch
from torch import fx

from edgewise.capture.arrays import ALL, Array
from edgewise.deploy.importer import ModelImporter, export_rule
from edgewise.ir_text import NotCompilable

aten = torch.ops.aten


def _dims_with_rows(b: ModelImporter, node: fx.Node, dim: Any) -> list[int] | None:
    axes = b.value_of(node).axes
    listed = [dim] if isinstance(dim, int) else dim or range(len(axes))
    dims = [each % len(axes) for each in listed if axes]
    if ALL not in [axes[each] for each in dims]:
        return None
    b.enter_op()
    return dims


@export_rule(aten.mean.default, aten.mean.dim)
def _mean(b: ModelImporter, node: fx.Node, dim: Any = None, *_: Any, **__: Any) -> Any:
    if not (dims := _dims_with_rows(b, node, dim)):
        return NotImplemented
    return b.mean(b.operand(b.value_of(node)), dims)._replace(axes=b.axes_of(b.example.shape))


@export_rule(aten.max.dim, aten.min.dim)
def _extreme(b: ModelImporter, node: fx.Node, dim: int, keepdim: bool = False) -> Any:
    if not (dims := _dims_with_rows(b, node, dim)):
        return NotImplemented
    value = b.reduce("max" if b.node.target is aten.max.dim else "min", b.value_of(node), dims)
    no_position = NotCompilable(
        "the number of the largest or least row cannot be exported", b.builder.location
    )
    return [value._replace(axes=b.axes_of(b.example[0].shape)), no_position]


@export_rule(aten._softmax.default)
def _softmax(b: ModelImporter, node: fx.Node, dim: int, half_to_float: bool) -> Any:
    if not (dims := _dims_with_rows(b, node, dim)):
        return NotImplemented
    logits = b.value_of(node)
    powers = b.map("math.exp", b.map("arith.subf", logits, b.reduce("max", logits, dims)))
    return b.map("arith.divf", powers, b.reduce("sum", powers, dims))


@export_rule(aten.mm.default)
def _sum_of_outer_products(b: ModelImporter, left: fx.Node, right: fx.Node) -> Any:
    lhs: Array = b.value_of(left)
    if lhs.axes[1] != ALL:
        return NotImplemented
    b.enter_op()
    rhs: Array = b.value_of(right)
    axes = (lhs.axes[0], ALL, rhs.axes[1])
    terms = b.map("arith.mulf", b.rearrange(lhs, axes, [0, 1]), b.rearrange(rhs, axes, [1, 2]))
    return b.reduce("sum", terms, [1])._replace(axes=b.axes_of(b.example.shape))
