"""Finds the vector of ids behind an index tensor, and which such vectors are equal."""

import math
from collections.abc import Hashable
from typing import Any, NamedTuple

import torch
from torch import Tensor, fx

from edgewise.models.sizes import expression_of
from edgewise.models.statements import Statement

aten = torch.ops.aten

_RESHAPES = (
    aten.view.default,
    aten._unsafe_view.default,
    aten.unsqueeze.default,
    aten.squeeze.default,
    aten.squeeze.dim,
    aten.squeeze.dims,
)
_COPIES = (aten.clone.default, aten.alias.default, aten.detach.default, aten.slice.Tensor)
_ID_TYPES = (torch.int32, torch.int64)


class Ids(NamedTuple):
    """A tensor that is a vector once it is flattened. Equal numbers mean equal elements."""

    node: fx.Node
    number: int


class Spread(NamedTuple):
    """A tensor that repeats a vector, which runs along ``axis``."""

    ids: Ids
    axis: int


def shape_of(node: fx.Node) -> list[Any]:
    """That of an ATen node, as expressions."""
    return [expression_of(size) for size in node.meta["val"].shape]


class IdFinder:
    """Takes the statements in order."""

    def __init__(self) -> None:
        self._known: dict[Hashable, int] = {}
        # These two are by nodes of Dynamo's graph and of the recordings alike.
        self._numbers: dict[fx.Node, int] = {}
        self._spreads: dict[fx.Node, Spread] = {}

    def spread_of(self, node: Any) -> Spread | None:
        """What an operand of an ATen op repeats, if anything."""
        return self._spreads.get(node) if isinstance(node, fx.Node) else None

    def add(self, statement: Statement) -> None:
        node, recording = statement.node, statement.recording
        if statement.kind == "barrier":
            self._known.clear()  # It may have written any tensor.
        self._numbers[node] = id(node)
        if recording and statement.can_wait:
            for placeholder, operand in recording.operands.items():
                self._numbers[placeholder] = self._numbers[operand]
                if operand in self._spreads:
                    self._spreads[placeholder] = self._spreads[operand]
            for op in recording.ops():
                self._numbers[op] = id(op) if statement.is_random else self._number(op)
                if spread := self._spread(op):
                    self._spreads[op] = spread
            if isinstance(recording.result, fx.Node):
                self._numbers[node] = self._numbers[recording.result]
                if recording.result in self._spreads:
                    self._spreads[node] = self._spreads[recording.result]
        example = statement.example
        if node not in self._spreads and isinstance(example, Tensor) and example.dtype in _ID_TYPES:
            long = [axis for axis, size in enumerate(example.shape) if expression_of(size) != 1]
            if len(long) == 1:
                self._spreads[node] = Spread(Ids(node, self._numbers[node]), long[0])

    def _number(self, op: fx.Node) -> int:
        if _is_copy(op):
            return self._numbers[op.all_input_nodes[0]]
        operands = fx.node.map_arg((op.args, op.kwargs), lambda node: [self._numbers[node]])
        return self._known.setdefault((op.target, repr(operands)), id(op))

    def _spread(self, op: fx.Node) -> Spread | None:
        source = op.args[0] if op.args else None
        spread = self.spread_of(source)
        if spread is None or not isinstance(source, fx.Node):
            return None
        if _is_copy(op) or (op.target is aten._to_copy.default and _is_widening(source, op)):
            return spread
        if op.target is aten.expand.default:
            return spread._replace(axis=spread.axis + len(shape_of(op)) - len(shape_of(source)))
        if op.target is aten.permute.default:
            order: Any = op.args[1]
            return spread._replace(axis=[axis % len(order) for axis in order].index(spread.axis))
        if op.target in _RESHAPES:
            old, new = shape_of(source), shape_of(op)
            place = math.prod(old[: spread.axis]), old[spread.axis]
            for axis, size in enumerate(new):
                if (math.prod(new[:axis]), size) == place:
                    return spread._replace(axis=axis)
        return None


def _is_copy(op: fx.Node) -> bool:
    return op.target in _COPIES and shape_of(op) == shape_of(op.all_input_nodes[0])


def _is_widening(source: fx.Node, op: fx.Node) -> bool:
    old, new = source.meta["val"], op.meta["val"]
    return bool(new.dtype == torch.int64 and new.device == old.device)
