"""Takes each size from the first place that has it, so that no tensor is made for its shape."""

from typing import Any

import sympy
import torch
from torch import Tensor, fx

from edgewise.models.statements import Statement


def expression_of(size: Any) -> sympy.Expr:
    """A plain or symbolic integer, in a form that can be compared without a guard."""
    return sympy.sympify(size.node.expr if isinstance(size, torch.SymInt) else size)


def hint(size: int | torch.SymInt) -> int:
    """Its value in the call being traced, without a guard. 0 if that depends on the data."""
    return size if isinstance(size, int) else int(size.node.hint or 0)


def tie(first: Any, second: Any) -> bool:
    """Whether two sizes are equal. If they only happen to be, a guard keeps them so."""
    if expression_of(first) != expression_of(second) and hint(first) == hint(second) > 0:
        bool(first == second)
    return bool(expression_of(first) == expression_of(second))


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
                size = expression_of(example)
                if statement.can_wait and self._is_known(size):
                    _replace(node, self.node_for(size), list(node.users))
                self._numbers.setdefault(size, node)
            elif isinstance(example, torch.Size) and statement.can_wait:
                self._spell_out(node, [expression_of(size) for size in example])

    def _is_known(self, size: sympy.Expr) -> bool:
        return bool(size.is_Integer or size in self._numbers or size in self._axes)

    def _spell_out(self, node: fx.Node, shape: list[sympy.Expr]) -> None:
        calls = [user for user in node.users if self._statements[user].kind == "call"]
        if calls and all(map(self._is_known, shape)):
            _replace(node, tuple(map(self.node_for, shape)), calls)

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


def _replace(old: fx.Node, new: Any, users: list[fx.Node]) -> None:
    for user in users:
        user.args, user.kwargs = fx.node.map_arg(
            (user.args, user.kwargs), lambda operand: new if operand is old else operand
        )
