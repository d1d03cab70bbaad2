"""Finds the statements that a program could hold, and what reads each value."""

import functools
import math
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any

import sympy
from torch import Tensor, fx

from edgewise.ir_text import NotCompilable, Type, Value
from edgewise.models.graph_ops import End, GraphOp, find_graph_op
from edgewise.models.graph_rules import Facts, GraphRules
from edgewise.models.ids import IdFinder
from edgewise.models.importer import WholeImporter, needed_nodes
from edgewise.models.recording import example_of
from edgewise.models.sizes import Sizes, expression_of, hint
from edgewise.models.statements import Statement, read_statements


class Analysis:
    """``statements`` has those whose results or effects matter, in order."""

    def __init__(self, graph: fx.Graph, fake_mode: Any) -> None:
        self.statements = read_statements(graph, fake_mode)
        _tie_node_counts(self._find_graph_ops().values(), fake_mode.shape_env)
        self.sizes = Sizes(self.statements)
        ops = _keep_graph_work(self._find_graph_ops())
        self.counts = {count for op in ops for count in (op.num_edges, op.num_nodes)}
        self.edge_counts = {op.num_edges for op in ops}
        node_counts = [self.sizes.node_for(op.num_nodes) for op in ops]
        self.statements = _live(graph, self.statements, node_counts)
        self.position = {node: place for place, node in enumerate(self.statements)}
        self.readers: dict[fx.Node, list[fx.Node]] = defaultdict(list)
        # Those that are a function of the graph alone, such as a power of the degrees.
        self.free: set[fx.Node] = set()
        for node, statement in self.statements.items():
            if statement.kind == "call" and statement.can_wait:
                self._rehearse(statement)
            if statement.rows and not statement.is_random and self.free.issuperset(statement.reads):
                self.free.add(node)
        for node, statement in self.statements.items():
            for operand in statement.reads if statement.rows else self._operands(statement):
                self.readers[operand].append(node)

    def _operands(self, statement: Statement) -> list[fx.Node]:
        """A tuple reads nothing itself if each of its items stands for the whole call."""
        node = statement.node
        items = [self.statements[user] for user in node.users if user in self.statements]
        is_replaced = isinstance(statement.example, tuple | list) and all(s.rows for s in items)
        return [] if is_replaced and statement.can_wait else node.all_input_nodes

    def _find_graph_ops(self) -> dict[Statement, GraphOp]:
        finder, found = IdFinder(), {}
        for node in next(iter(self.statements)).graph.nodes:
            statement = self.statements[node]
            finder.add(statement)
            recording = statement.recording if statement.can_wait else None
            if recording and (op := find_graph_op(recording, finder)):
                found[statement] = op
        return found

    def _rehearse(self, statement: Statement) -> None:
        try:
            _rehearse(statement, self.counts, self.edge_counts)
        except NotCompilable as failure:
            statement.rows, statement.graph_op, statement.obstacle = None, None, failure.reason

    def width(self, statement: Statement) -> int:
        """The elements in a row of its result."""
        assert statement.rows is not None
        sizes = [hint(size) for size in statement.example.shape]
        return math.prod(sizes[: statement.rows.axis] + sizes[statement.rows.axis + 1 :])


def _tie_node_counts(ops: Iterable[GraphOp], shapes: Any) -> None:
    """The tensors that one vector of ids indexes may each have a symbol of their own."""
    counts: dict[tuple[int, sympy.Expr], sympy.Expr] = {}
    for op in ops:
        now = op.num_nodes.xreplace(shapes.backed_var_to_val)
        first = counts.setdefault((op.ids.number, now), op.num_nodes)
        if first != op.num_nodes:
            shapes.evaluate_expr(sympy.Eq(first, op.num_nodes))


def _keep_graph_work(found: dict[Statement, GraphOp]) -> list[GraphOp]:
    """Gathers by a single vector only pick rows, as for a batch or a loss."""
    ends: dict[sympy.Expr, set[End | None]] = defaultdict(set)
    for op in found.values():
        ends[op.num_edges] |= {op.end} if op.kind == "gather" else {op.end, None}
    for statement, op in found.items():
        statement.graph_op = op if len(ends[op.num_edges]) > 1 else None
    return [statement.graph_op for statement in found if statement.graph_op]


def _live(
    graph: fx.Graph, statements: dict[fx.Node, Statement], needed: Collection[object]
) -> dict[fx.Node, Statement]:
    live: set[fx.Node] = set()
    for node in reversed(graph.nodes):
        statement = statements[node]
        # An unused draw still moves the generator on.
        is_kept = statement.is_random or statement.kind == "check" or node in needed
        if not statement.can_wait or is_kept or not live.isdisjoint(node.users):
            live.add(node)
    return {node: statements[node] for node in graph.nodes if node in live}


def _rehearse(
    statement: Statement, counts: Collection[sympy.Expr], edge_counts: Collection[sympy.Expr]
) -> None:
    """Imports it on made-up operands, and fills in its rows and what it reads."""
    example, recording = statement.example, statement.recording
    if not isinstance(example, Tensor) or not recording:
        return
    count = next((c for c in map(expression_of, example.shape) if c in counts), None)
    if count is None:
        return
    keys = {each: "edge" if each in edge_counts else "dst" for each in counts}
    importer = WholeImporter(keys, counts, lambda symbol: symbol.node.hint)
    importer.enter(statement, count)
    needed = needed_nodes(statement)
    reads = [operand for own, operand in recording.operands.items() if own in needed]
    traced = recording.result.meta["val"]
    if [*map(expression_of, traced.shape)] != [*map(expression_of, example.shape)]:
        raise NotCompilable("the size of its result depends on the data")
    tensors = [example, *map(example_of, reads)]
    if traced.dtype != example.dtype or any(tensor.device != example.device for tensor in tensors):
        raise NotCompilable("its tensors are on different devices, or it depends on a mode")
    if example.device.type not in ("cpu", "cuda"):
        raise NotCompilable(f"it is on {example.device}")
    for tensor in tensors:
        Type((), tensor.dtype).require_supported()
    statement.reads = {operand: importer.rows_of(example_of(operand)) for operand in reads}
    operands = {
        operand: importer.array(
            Value("%unused", Type((), tensor.dtype)), importer.axes_of(tensor.shape)
        )
        for operand, tensor in zip(reads, tensors[1:], strict=True)
    }
    write = functools.partial(GraphRules(importer).write, Facts(False, False, False))
    importer.run(statement, operands, write)
    statement.rows = importer.rows_of(example)
