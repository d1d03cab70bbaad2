"""Writes a region as a function."""

import functools

import torch
from torch import fx
from torch.fx.experimental.symbolic_shapes import guard_scalar

from edgewise.capture.arrays import ALL, Array, Axes
from edgewise.ir_text import DYNAMIC, Type, Value, type_list, typed_list
from edgewise.models.analysis import Analysis
from edgewise.models.graph_rules import Facts, GraphRules
from edgewise.models.importer import GRAPH_TYPE, SEED, WholeImporter
from edgewise.models.recording import example_of
from edgewise.models.regions import Region
from edgewise.models.statements import Rows, Statement

aten = torch.ops.aten


def write_function(region: Region, analysis: Analysis) -> tuple[str, bool]:
    """The text, and whether the function takes a seed.

    It takes the graph, the region's inputs and then that seed. Rows come first in every tensor.
    """
    return _Writer(region, analysis).write()


def _stored_shape(axes: Axes) -> tuple[int, ...]:
    return (DYNAMIC,) * (ALL in axes) + tuple(axis.size for axis in axes if axis != ALL)


class _Writer:
    def __init__(self, region: Region, analysis: Analysis) -> None:
        self._region = region
        self._statements = analysis.statements
        src, dst = region.src, region.dst
        keys = {src.num_nodes: "src", dst.num_nodes: "dst", dst.num_edges: "edge"}
        self._importer = WholeImporter(keys, analysis.counts, guard_scalar)
        self._rules = GraphRules(self._importer)
        self._arguments: dict[tuple[fx.Node, Rows | None], Value] = {}
        self._arrays: dict[tuple[fx.Node, Rows | None], Array] = {}

    def write(self) -> tuple[str, bool]:
        b, region = self._importer, self._region
        for statement in region.members:
            assert statement.rows is not None
            b.enter(statement, statement.rows.count)
            operands = {node: self._operand(node, rows) for node, rows in statement.reads.items()}
            write = functools.partial(self._rules.write, self._facts(statement))
            self._arrays[statement.node, statement.rows] = b.run(statement, operands, write)
        results = [self._result(statement) for statement in region.outputs]
        arguments = [self._arguments[key] for key in region.inputs] + [SEED] * bool(b.streams)
        declared = ", ".join([f"%g: {GRAPH_TYPE}", *(f"{a}: {a.type}" for a in arguments)])
        body = "\n  ".join([*b.builder.lines, f"return {typed_list(results)}"])
        types = type_list(result.type for result in results)
        return f"func.func @layer({declared}) -> ({types}) {{\n  {body}\n}}\n", bool(b.streams)

    def _operand(self, node: fx.Node, rows: Rows | None) -> Array:
        if (node, rows) not in self._arrays:
            b, example = self._importer, example_of(node)
            axes = b.axes_of(example.shape)
            type = Type(_stored_shape(axes), example.dtype)
            value = self._arguments[node, rows] = Value(b.builder.name(), type)
            array = b.array(value, axes)
            if rows and rows.count == self._region.dst.num_edges:
                array = self._rules.gather("%g", "edge", array)
            self._arrays[node, rows] = array
        return self._arrays[node, rows]

    def _result(self, statement: Statement) -> Value:
        b = self._importer
        array = b.cast(self._arrays[statement.node, statement.rows], statement.example.dtype)
        return b.builder.reshape(array.value, _stored_shape(array.axes))

    def _facts(self, statement: Statement) -> Facts:
        op, recording = statement.graph_op, statement.recording
        if op is None or recording is None:
            return Facts(False, False, False)
        source = recording.operands.get(op.values)
        producer = source and self._statements[source].recording
        is_rectified = bool(producer and aten.relu.default in producer.called)
        return Facts(op.end != self._region.dst.end, statement.example.requires_grad, is_rectified)
