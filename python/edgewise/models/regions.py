"""Chooses the statements that become one program: about a layer, on one graph."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

import torch
from torch import fx

from edgewise.models.analysis import Analysis
from edgewise.models.graph_ops import End, GraphOp
from edgewise.models.recording import example_of
from edgewise.models.sizes import hint
from edgewise.models.statements import Rows, Statement

aten = torch.ops.aten

# An edge value up to this wide is kept for a later program, rather than computed again there.
_NARROW = 8
# The elements for each edge that a program must keep out of memory, to be worth a call.
_MIN_SAVED = 2


@dataclass
class Region:
    """``src`` and ``dst`` are ops that use those ends. Members are in order."""

    src: GraphOp
    dst: GraphOp
    members: list[Statement]
    inputs: list[tuple[fx.Node, Rows | None]]
    outputs: list[Statement]
    # The edge tensors that PyTorch would have made.
    unstored: list[Statement]


class Planner:
    """``stored`` has the nodes whose values exist by now. It grows between calls."""

    def __init__(self, analysis: Analysis, stored: Collection[fx.Node]) -> None:
        self._analysis = analysis
        self._statements = analysis.statements
        self._stored = stored

    def _is_open(self, statement: Statement) -> bool:
        return statement.rows is not None and statement.node not in self._stored

    def _operands(self, statement: Statement) -> list[Statement]:
        """Those that could be in its program."""
        found = [(self._statements[node], rows) for node, rows in statement.reads.items()]
        return [
            operand for operand, rows in found if self._is_open(operand) and operand.rows == rows
        ]

    def _cone(
        self, roots: Iterable[Statement], passes: Callable[[Statement], bool]
    ) -> list[Statement]:
        """The roots and what they are made of, as far as the first that do not pass. In order."""
        found = {root for root in roots if self._is_open(root)}
        stack = list(found)
        while stack:
            if passes(statement := stack.pop()):
                new = set(self._operands(statement)) - found
                found |= new
                stack += new
        return sorted(found, key=lambda statement: self._analysis.position[statement.node])

    def _nearest_ops(self, roots: Iterable[Statement]) -> list[GraphOp]:
        cone = self._cone(roots, lambda statement: statement.graph_op is None)
        return [s.graph_op for s in cone if s.graph_op and s.node not in self._analysis.free]

    def _pending(self, *roots: Statement) -> list[GraphOp]:
        """The reductions that have yet to run for these, with no gather in between."""
        return [op for op in self._nearest_ops(roots) if op.kind != "gather"]

    def must_store_first(self, statement: Statement) -> list[fx.Node]:
        """The operands at which one layer ends, because nothing past them gains from its sweep."""
        operands, op = self._operands(statement), statement.graph_op
        if op and op.kind == "gather":
            return [s.node for s in operands if any(p.end != op.end for p in self._pending(s))]
        if _is_product(statement) and not self._is_on_edges(statement):
            cone = self._cone(operands, lambda each: each.graph_op is None)
            if any(_is_product(each) and self._pending(each) for each in cone):
                return [operand.node for operand in operands]
        return []

    def _is_on_edges(self, statement: Statement) -> bool:
        return statement.rows is not None and statement.rows.count in self._analysis.edge_counts

    def is_message(self, statement: Statement) -> bool:
        """Whether it has a row for each edge, and comes from a gather that has yet to run."""
        ops = self._nearest_ops([statement])
        return any(op.kind != "reduce" and _is_on(op, statement) for op in ops)

    def is_watched(self, statement: Statement) -> bool:
        """Whether a hook may look at its gradient, which must then hold all its readers' shares.

        A result for each edge does not count, or no layer that leaves one in a field would fuse.
        """
        readers = [self._statements[node] for node in self._analysis.readers[statement.node]]
        if statement.rows is None or not statement.example.requires_grad or len(readers) < 2:
            return False
        outside = [reader.node.op for reader in readers if reader.kind == "barrier"]
        return any(op != "output" or not self.is_message(statement) for op in outside)

    def plan(self, target: Statement, others: Collection[Statement]) -> Region | None:
        """A program that gives ``target``, and any of ``others`` that share its graph."""
        ends = None if target.is_view else self._choose_ends(target, others)
        if ends is None:
            return None
        src, dst = ends
        counts = {dst.num_edges, src.num_nodes, dst.num_nodes}

        def fits(statement: Statement) -> bool:
            if op := statement.graph_op:
                return op.num_edges == dst.num_edges and op.end in (src.end, dst.end)
            allowed = {dst.num_edges} if statement.is_random else counts
            return statement.rows is not None and statement.rows.count in allowed

        cone = [s for s in self._cone([target, *others], fits) if fits(s)]
        core: set[Statement] = set()
        for statement in cone:
            is_op = statement.graph_op and statement.node not in self._analysis.free
            if is_op or not core.isdisjoint(self._operands(statement)):
                core.add(statement)
        if target not in core:
            return None
        wanted = {s for s in (target, *others) if s in core and not s.is_view}
        members = self._choose_members(cone, core, wanted, dst)
        outputs = self._choose_outputs(members, wanted, dst)
        inputs = {
            (node, rows): None
            for member in members
            for node, rows in member.reads.items()
            if self._statements[node] not in members or self._statements[node].rows != rows
        }
        unstored = [
            s
            for s in members
            if _is_on(dst, s) and not (s.is_view or s.overwrites or s in outputs)
            if s.node not in self._analysis.free
        ]
        if sum(map(self._analysis.width, unstored)) < _MIN_SAVED:
            return None
        return Region(src, dst, members, list(inputs), outputs, unstored)

    def _choose_ends(
        self, target: Statement, others: Collection[Statement]
    ) -> tuple[GraphOp, GraphOp] | None:
        nearest = self._nearest_ops([target])
        if not nearest:
            return None
        anchor = (self._pending(target) or nearest)[-1]

        def is_alike(statement: Statement) -> bool:
            return statement.graph_op is None or statement.graph_op.num_edges == anchor.num_edges

        widths: Counter[End] = Counter()
        ops: dict[End, GraphOp] = {}
        reductions = []
        for statement in self._cone([target, *others], is_alike):
            if (op := statement.graph_op) and is_alike(statement):
                widths[op.end] += self._analysis.width(statement)
                ops.setdefault(op.end, op)
                if op.kind != "gather" and statement.node not in self._analysis.free:
                    reductions.append(op)
        dst = anchor if anchor.kind != "gather" else (reductions or [anchor])[-1]
        del widths[dst.end]
        src = ops[widths.most_common(1)[0][0]] if widths else dst
        if not reductions and (src is dst or _picks_few(src) or _picks_few(dst)):
            return None
        return src, dst

    def _choose_members(
        self, cone: list[Statement], core: set[Statement], wanted: set[Statement], dst: GraphOp
    ) -> list[Statement]:
        """What comes before the graph's ops joins them only if nothing else needs it."""
        members: set[Statement] = set()
        read = set(wanted)
        for statement in reversed(cone):
            if statement not in read:
                continue
            readers = [self._statements[node] for node in self._analysis.readers[statement.node]]
            if (
                statement in core
                or statement.node in self._analysis.free
                or (members.issuperset(readers) and self._gains_by_joining(statement, dst))
            ):
                members.add(statement)
                read.update(self._operands(statement))
        return [statement for statement in cone if statement in members]

    def _gains_by_joining(self, statement: Statement, dst: GraphOp) -> bool:
        if statement.is_structural or self._pending(statement):
            return False
        if _is_on(dst, statement) or not _is_product(statement):
            return True
        # Only a product that widens the rows might move past a sum.
        widths = [
            hint(example_of(node).shape[-1]) for node, rows in statement.reads.items() if rows
        ]
        return max(widths, default=0) < hint(statement.example.shape[-1])

    def _choose_outputs(
        self, members: list[Statement], wanted: set[Statement], dst: GraphOp
    ) -> list[Statement]:
        """Besides those wanted, what a later statement reads and should not compute again."""
        drawn: set[Statement] = set()
        reduced: set[Statement] = set()
        for statement in members:
            operands, op = self._operands(statement), statement.graph_op
            if statement.is_random or not drawn.isdisjoint(operands):
                drawn.add(statement)
            if (op and op.kind != "gather") or not reduced.isdisjoint(operands):
                reduced.add(statement)
        inside = {statement.node for statement in members}
        outputs, again = [], set()
        for statement in reversed(members):
            is_read = statement in again or not inside.issuperset(
                self._analysis.readers[statement.node]
            )
            if statement.node in self._analysis.free or not (is_read or statement in wanted):
                continue
            is_small = statement in reduced and self._analysis.width(statement) <= _NARROW
            is_kept = not _is_on(dst, statement) or is_small or statement in drawn
            if statement in wanted or (is_kept and not statement.is_view):
                outputs.append(statement)
            else:
                again.update(self._operands(statement))
        return outputs[::-1]


def _is_on(op: GraphOp, statement: Statement) -> bool:
    """Whether the statement has a row for each of the op's edges."""
    return statement.rows is not None and statement.rows.count == op.num_edges


def _is_product(statement: Statement) -> bool:
    ops = statement.recording.ops() if statement.recording else []
    return any(op.target in (aten.mm.default, aten.bmm.default) for op in ops)


def _picks_few(op: GraphOp) -> bool:
    """The compiler moves work to the nodes, which is a loss if they outnumber the edges."""
    edges, nodes = (hint(node.meta["val"].shape[op.axis]) for node in (op.op, op.values))
    return 0 < edges < nodes
