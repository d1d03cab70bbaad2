"""Writes PyTorch's gathers and reductions as the dialect's, with PyTorch's values and gradients."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import fx

from edgewise.capture.arrays import ALL, UNIT, Array, combiner
from edgewise.ir_text import NotCompilable, Value
from edgewise.models.graph_ops import GraphOp
from edgewise.models.importer import GRAPH_TYPE, WholeImporter

_KINDS = {"sum": "sum", "mean": "sum", "prod": "prod", "amax": "max", "amin": "min"}


class Facts(NamedTuple):
    """What a statement's place in the model tells about its op."""

    # Whether the ids are the graph's sources.
    by_source: bool
    needs_gradient: bool
    # Whether the values come from a ReLU, and so pass no gradient on where they are 0.
    is_rectified: bool


class GraphRules:
    """The graph is ``%g``."""

    def __init__(self, importer: WholeImporter) -> None:
        self._b = importer
        # What a reduction gives at the nodes that have an edge, which a gather reads alone.
        self._where_received: dict[tuple[Value, bool], Array] = {}

    def write(self, facts: Facts, op: GraphOp, array_of: Callable[[fx.Node], Array]) -> Array:
        b, values = self._b, array_of(op.values)
        if values.axes[op.axis] != ALL:
            raise NotCompilable("its ids are not those of nodes")
        if op.kind == "gather":
            values = self._where_received.get((values.value, facts.by_source), values)
            return self.gather("%g", "src" if facts.by_source else "dst", values)
        graph = b.builder.emit(f"graph.reverse %g : {GRAPH_TYPE}") if facts.by_source else "%g"
        if op.kind == "softmax":
            return self._op(f"graph.edge_softmax {graph},", values)
        if values.dtype == torch.bool or (op.reducer == "mean" and not b.dtype.is_floating_point):
            raise NotCompilable(f"it has no rule for {values.dtype}")
        if op.start is None:
            return self._builtin(graph, op.reducer, values)
        return self._reduce(graph, facts, op, b.operand(values), array_of(op.start))

    def gather(self, graph: str, key: str, values: Array) -> Array:
        return self._op(f"graph.gather {graph}[{key}],", values)

    def _op(self, head: str, values: Array) -> Array:
        text = f"{head} {values.value} : {GRAPH_TYPE}, {values.value.type}"
        return self._b.op(text, values.axes, values.dtype)

    def _builtin(self, graph: str, reducer: str, values: Array) -> Array:
        type = values.value.type
        text = (
            f"graph.update_all {graph} : {GRAPH_TYPE} edge({values.value} : {type}) "
            f"message copy_e reduce {reducer} -> {type}"
        )
        return self._b.op(text, values.axes, values.dtype)

    def _fold(self, graph: str, kind: str, values: Array) -> Array:
        name = combiner(kind, values.dtype).removeprefix("arith.").replace("si", "s")
        return self._op(f"graph.reduce {name} {graph},", values)

    def _reduce(self, graph: str, facts: Facts, op: GraphOp, values: Array, start: Array) -> Array:
        b, kind = self._b, _KINDS[op.reducer]
        axes = [axis if axis == ALL else UNIT for axis in values.axes]
        degrees = b.op(f"graph.degrees {graph} : {GRAPH_TYPE}", axes, torch.int64)
        if kind == "sum" and b.constant(values) == 1:
            received = b.broadcast(b.operand(degrees), values.axes)
        else:
            received = self._fold(graph, kind, values)
        result, starts_at_zero = received, kind == "sum" and b.constant(start) == 0
        if op.includes_start and not starts_at_zero:
            result = b.map(combiner(kind, b.dtype), start, result)
        if op.reducer == "mean":
            count = b.map(
                "arith.addi" if op.includes_start else "arith.maxsi", degrees, self._one()
            )
            result = b.map("arith.divf", result, b.operand(count))
        if kind in ("max", "min") and facts.needs_gradient and self._may_tie(facts, start):
            result = self._share_with_start(graph, op, values, received, start, result)
        # Even with the start, PyTorch gives a node without edges all of its own gradient.
        if starts_at_zero or (op.includes_start and kind in ("sum", "prod")):
            return result
        whole = b.where(b.compare("ge", degrees, self._one()), result, start)
        self._where_received[whole.value, facts.by_source] = result
        return whole

    def _one(self) -> Array:
        return self._b.operand(1, torch.int64)

    def _may_tie(self, facts: Facts, start: Array) -> bool:
        constant = self._b.constant(start)
        if constant is None:
            return True
        return math.isfinite(constant) and not (constant == 0 and facts.is_rectified)

    def _share_with_start(
        self, graph: str, op: GraphOp, values: Array, received: Array, start: Array, result: Array
    ) -> Array:
        """PyTorch counts an equal start among the ties, even one that it does not include."""
        b = self._b
        fixed = b.op(f"graph.detach {received.value} : {received.value.type}", values.axes, b.dtype)
        is_best = b.compare("eq", values, self.gather(graph, "dst", fixed))
        ties = b.map("arith.maximumf", self._fold(graph, "sum", b.operand(is_best)), b.operand(1))
        change = b.map("arith.mulf", b.map("arith.subf", received, fixed), ties)
        if op.includes_start:
            change = b.map("arith.addf", change, b.map("arith.subf", start, fixed))
        share = b.map("arith.divf", change, b.map("arith.addf", ties, b.operand(1)))
        # The difference is 0 only for equal numbers that are finite.
        is_tie = b.compare("eq", b.map("arith.subf", start, fixed), b.operand(0))
        return b.where(is_tie, b.map("arith.addf", fixed, share), result)
