"""What ``explain`` says of a rewritten graph: its programs, and why the rest stayed in PyTorch."""

from collections.abc import Iterable

from torch import fx

from edgewise.capture.locations import parse_stack
from edgewise.drawing import Box
from edgewise.models.analysis import Analysis
from edgewise.models.regions import Region
from edgewise.models.sizes import expression_of
from edgewise.models.statements import Statement, name_of, tensors_of
from edgewise.passing.report import Remainder


class Outline:
    """Takes statements and regions as they are put in the graph."""

    def __init__(self, analysis: Analysis) -> None:
        self.boxes: list[Box] = []
        self.in_pytorch: list[Remainder] = []
        self._edge_counts = analysis.edge_counts
        self._sources: dict[fx.Node, set[int]] = {}

    def _read(self, nodes: Iterable[fx.Node]) -> set[int]:
        return set().union(*(self._sources.get(node, ()) for node in nodes))

    def add_statement(self, statement: Statement) -> None:
        node = statement.node
        self._sources[node] = self._read(node.all_input_nodes)
        if statement.kind == "input" or statement.is_view or not tensors_of(node):
            return
        remainder = Remainder(name_of(node), _place(node), self._reason(statement))
        detail = f"{remainder.place}: {remainder.reason}"
        self.in_pytorch.append(remainder)
        self._add(Box(remainder.op, detail, tuple(sorted(self._sources[node])), False), [node])

    def add_region(self, region: Region) -> str:
        """Returns its title."""
        names = dict.fromkeys(name_of(s.node) for s in region.members if not s.is_view)
        title = f"fused({', '.join(names)})"
        inputs = tuple(sorted(self._read(node for node, _ in region.inputs)))
        box = Box(title, _place(region.outputs[-1].node), inputs, True)
        self._add(box, [statement.node for statement in region.outputs])
        return title

    def _add(self, box: Box, results: Iterable[fx.Node]) -> None:
        self._sources.update({node: {len(self.boxes)} for node in results})
        self.boxes.append(box)

    def _reason(self, statement: Statement) -> str:
        tensors = tensors_of(statement.node, *statement.node.all_input_nodes)
        sizes = {expression_of(size) for tensor in tensors for size in tensor.shape}
        if statement.kind != "barrier" and sizes.isdisjoint(self._edge_counts):
            return statement.obstacle or "it is not graph work"
        if statement.obstacle:
            return statement.obstacle
        if statement.is_structural:
            return "PyTorch needs these ids, or this mask"
        if statement.rows is None:
            return "it does not treat each edge alone"
        return "its values for each edge are needed in memory, so a kernel would save nothing"


def _place(node: fx.Node) -> str:
    location = parse_stack(node.stack_trace)
    return f"{location.file}:{location.line}" if location else "<model>"
