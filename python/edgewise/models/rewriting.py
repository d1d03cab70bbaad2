"""Builds the graph that runs: Dynamo's, with programs in the place of its graph work.

A statement that can wait runs only once another needs its value. By then it is known what was
made of that value, so a whole layer can go into one program.
"""

from collections.abc import Callable, Hashable, Iterable
from typing import Any

from torch import fx

from edgewise.kept_structures import StructureSource
from edgewise.models.analysis import Analysis
from edgewise.models.copying import ancestry, copy_statement, extract
from edgewise.models.fused import Fused, Layout
from edgewise.models.outline import Outline
from edgewise.models.regions import Planner, Region
from edgewise.models.statements import Statement
from edgewise.models.writing import write_function


def rewrite(module: fx.GraphModule, analysis: Analysis) -> tuple[fx.GraphModule, Outline]:
    """A module that computes the same, and what ``explain`` says of it."""
    rewriter = _Rewriter(analysis)
    rewriter.run()
    return fx.GraphModule(module, rewriter.graph), rewriter.outline


class _Rewriter:
    def __init__(self, analysis: Analysis) -> None:
        self.graph = fx.Graph()
        self.outline = Outline(analysis)
        self._analysis = analysis
        self._statements = analysis.statements
        self._values: dict[fx.Node, fx.Node] = {}
        self._from_programs: set[fx.Node] = set()
        self._planner = Planner(analysis, self._values)
        self._structures: dict[Hashable, fx.Node] = {}
        self._checks = {s.node for s in self._statements.values() if s.kind == "check"}

    def run(self) -> None:
        statements = list(self._statements.values())
        for statement in statements:
            if statement.node.op == "placeholder":
                self._values[statement.node] = self.graph.placeholder(statement.node.name)
        for place, statement in enumerate(statements):
            node = statement.node
            if node.op == "output":
                self._store(node.all_input_nodes)
                self._store(self._checks)
            elif statement.kind == "barrier":
                self._store(s.node for s in statements[:place] if self._is_read_from(s, place))
                self._structures.clear()
            self._store(self._planner.must_store_first(statement))
            if self._planner.is_watched(statement):
                self._store([node])
            # A draw on nodes keeps its place, and so has the numbers that it has in PyTorch.
            keeps_place = statement.is_random and not self._planner.is_message(statement)
            if node not in self._values and (keeps_place or not statement.can_wait):
                self._store(node.all_input_nodes)
                self._copy(statement)

    def _is_read_from(self, statement: Statement, place: int) -> bool:
        position = self._analysis.position
        return any(position.get(user, -1) >= place for user in statement.node.users)

    def _in_order(self, nodes: Iterable[fx.Node]) -> list[fx.Node]:
        return sorted(nodes, key=self._analysis.position.__getitem__)

    def _store(self, nodes: Iterable[fx.Node]) -> None:
        """Make these values exist."""
        stack = [self._in_order(nodes)]
        while stack:
            wanted = [self._statements[node] for node in stack[-1] if node not in self._values]
            if not wanted:
                stack.pop()
                continue
            *others, target = wanted
            region = self._planner.plan(target, [self._viewed(other) for other in others])
            needed = target.node.all_input_nodes
            if region:
                needed = [*(node for node, _ in region.inputs), *self._recipe(region)[1]]
            if missing := {node for node in needed if node not in self._values}:
                stack.append(self._in_order(missing))
            elif region:
                self._call(region)
            else:
                self._copy(target)

    def _viewed(self, statement: Statement) -> Statement:
        while statement.is_view and len(statement.reads) == 1:
            statement = self._statements[next(iter(statement.reads))]
        return statement

    def _copy(self, statement: Statement) -> None:
        old = statement.overwrites
        # Another reader may still be waiting, and a program may have saved its result.
        is_private = bool(
            old
            and len(old.users) == 1
            and old not in self._from_programs
            and not self._statements[old].is_view
        )
        # Memory that has other names must really change.
        may_overwrite = is_private or not statement.can_wait
        value = copy_statement(self.graph, statement, self._values, may_overwrite)
        self._values[statement.node] = value
        self.outline.add_statement(statement)

    def _ends(self, region: Region) -> list[Any]:
        ops = region.src, region.dst
        counts = [self._analysis.sizes.node_for(op.num_nodes) for op in ops]
        return [*(op.ids.node for op in ops), *counts]

    def _recipe(self, region: Region) -> tuple[set[fx.Node], set[fx.Node]]:
        """The statements that make the graph's ids, and what they start from."""
        return ancestry(self._ends(region), lambda node: not self._statements[node].is_structural)

    def _structure(self, region: Region) -> fx.Node:
        inside, given = self._recipe(region)
        # What PyTorch assumes of the ids' sizes is checked where they are made.
        for check in list(self._checks):
            steps, known = ancestry([check], (inside | given).__contains__)
            is_own = all(self._statements[node].kind in ("number", "check") for node in steps)
            if is_own and known & inside:
                inside |= steps
                self._checks.remove(check)
        key = region.src.end, region.dst.end
        if key not in self._structures:
            ends, arguments = self._ends(region), self._in_order(given)
            name = self._extract(arguments, inside, ends).code
            # Ids that PyTorch has had to make anyway are not made again.
            checks = [node for node in inside if self._statements[node].kind == "check"]
            inside, made = ancestry([*ends, *checks], self._values.__contains__)
            shortcuts = self._in_order(made - given)
            recipe = self._extract(arguments + shortcuts, inside, ends)
            self._structures[key] = self._add_call(
                StructureSource(recipe.forward, name, len(arguments)),
                *map(self._values.get, arguments + shortcuts),
            )
        return self._structures[key]

    def _extract(
        self, arguments: list[fx.Node], inside: set[fx.Node], results: list[Any]
    ) -> fx.GraphModule:
        return extract(arguments, [self._statements[n] for n in self._in_order(inside)], results)

    def _add_call(self, function: Callable[..., Any], *arguments: Any) -> fx.Node:
        return self.graph.call_function(function.__call__, arguments)  # type: ignore[operator]

    def _call(self, region: Region) -> None:
        outputs = [statement.node for statement in region.outputs]
        inside, given = ancestry(outputs, self._values.__contains__)
        arguments = self._in_order(given)
        fused = Fused(
            *write_function(region, self._analysis),
            [rows.axis if rows else 0 for _, rows in region.inputs],
            [Layout.of(s.example, s.rows.axis) for s in region.outputs if s.rows],
            self._extract(arguments, inside, outputs).forward,
            self.outline.add_region(region),
            sum(self._analysis.width(s) * s.example.dtype.itemsize for s in region.unstored),
        )
        inputs = tuple(self._values[node] for node, _ in region.inputs)
        originals = tuple(self._values[node] for node in arguments)
        results = self._add_call(fused, self._structure(region), inputs, originals)
        for place, node in enumerate(outputs):
            self._values[node] = self.graph.call_method("__getitem__", (results, place))
        self._from_programs.update(outputs)
