"""Takes each size from the first place that has it, so that no tensor is made for its shape."""

from typing import Any

import sympy
import torch
from torch import Tensor, fx

from edgewise.models.statements import Statement


def expression_of(size: Any) -> sympy.Expr:
    """A plain or symbolic integer, in a form that can be compared without a guard."""
    return sympy.sympify(size.node.expr if isinstance(size, torch.SymInt) else size)


class Sizes:
    """Making it changes the graph, and ``node_for`` may add to the graph and to the statements."""

    def __init__(self, statements: dict[fx.Node, Statement]) -> None:
        self._statements = statements
        self._numbers: dict[sympy.Expr, fx.Node] = {}
        self._axes: dict[sympy.Expr, tuple[fx.Node, int]] = {}
        # An input that is a number may come after the tensor whose size it is.
        for node, statement in sorted(statements.items(), key=lambda item: _rank(item[1])):
            example = statement.example
            if isinstance(example, Tensor) and not statement.obstacle:
                for axis, size in enumerate(example.shape):
                    self._axes.setdefault(expression_of(size), (node, axis))
            elif isinstance(example, torch.SymInt):
                self._share(statement, expression_of(example))

    def _share(self, statement: Statement, size: sympy.Expr) -> None:
        node = statement.node
        if not statement.can_wait or not (size in self._numbers or size in self._axes):
            self._numbers.setdefault(size, node)
            return
        first = self.node_for(size)
        for user in list(node.users):
            user.args, user.kwargs = fx.node.map_arg(
                (user.args, user.kwargs), lambda operand: first if operand is node else operand
            )

    def node_for(self, size: sympy.Expr) -> fx.Node | int:
        """A size that some tensor has."""
        if size.is_Integer:
            return int(size)
        if size not in self._numbers:
            tensor, axis = self._axes[size]
            with tensor.graph.inserting_after(tensor):
                node = self._numbers[size] = tensor.graph.call_method("size", (tensor, axis))
            node.meta["example_value"] = self._statements[tensor].example.shape[axis]
            self._statements[node] = Statement(node, "number", can_wait=True)
        return self._numbers[size]


def _rank(statement: Statement) -> int:
    return not (statement.kind == "input" and isinstance(statement.example, torch.SymInt))
