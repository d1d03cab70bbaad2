"""Leaves parts of an ATen graph to PyTorch, which runs them before the kernel.

That suits any op on the parameters alone, and a lookup by one table's fields.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import torch
from torch import Tensor, fx
from torch.fx.experimental.symbolic_shapes import free_symbols

from edgewise.devices import compute_once
from edgewise.ir_text import NotCompilable, Type

if TYPE_CHECKING:
    from edgewise.capture.aten import AtenGraph

# Stands for whatever exists only inside the kernel.
_INSIDE = object()


class Evaluation(Protocol):
    """The real tensors of one call."""

    closure: Sequence[Any]

    @property
    def memo(self) -> dict[Hashable, Any]:
        """Values computed so far, so that a random one is drawn once."""

    def whole(self, key: Hashable, table: Hashable) -> Tensor:
        """An input of the trace, with a row for each of ``table``'s."""

    def count(self, table: Hashable) -> int:
        """The number of a table's rows."""

    def is_in_order(self) -> bool:
        """False if the user has listed the batch's rows, and not as the table has them."""


class Operand(NamedTuple):
    """A tensor that PyTorch computes, and the type of its rows. Equal keys mean equal tensors."""

    key: Hashable
    type: Type
    how: Callable[[Evaluation], Any]


class Hoisting:
    """Knows which tables each node of a graph depends on."""

    def __init__(self, graph: "AtenGraph", table_of: Callable[[Hashable], Hashable | None]) -> None:
        self._graph = graph
        self._tables: dict[fx.Node, set[Hashable]] = {}
        self._has_rows: dict[fx.Node, bool] = {}
        # The same in every call, as a list of indices is.
        self._constants: set[fx.Node] = set()
        for node in graph.module.graph.nodes:
            example = node.meta.get("val")
            symbols = set() if example is None else free_symbols(example)
            # The row count is the same whichever input it is read from.
            operands = [] if self._is_row_count(node) else node.all_input_nodes
            tables = set().union(*(self._tables[operand] for operand in operands))
            has_rows = graph.rows in symbols or any(self._has_rows[o] for o in operands)
            if node in graph.inputs:
                tables = {table_of(graph.inputs[node]) or _INSIDE}
            is_random = torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())
            if graph.degree in symbols or (has_rows and (is_random or node in graph.closure)):
                tables.add(_INSIDE)
            self._tables[node], self._has_rows[node] = tables, has_rows
            if (
                node.op != "placeholder"
                and not is_random
                and self._constants.issuperset(node.all_input_nodes)
            ):
                self._constants.add(node)

    def _is_row_count(self, node: fx.Node) -> bool:
        example = node.meta.get("val")
        return isinstance(example, torch.SymInt) and example.node.expr == self._graph.rows

    def is_uniform(self, node: fx.Node) -> bool:
        """Whether the node is the same for every row."""
        return not self._tables[node] and not self._has_rows[node]

    def has_own_rows(self, node: fx.Node) -> bool:
        """Whether a closed-over tensor is used as if it had one row for each of the batch's."""
        return self._has_rows[node]

    def only_table(self, node: fx.Node) -> Hashable | None:
        """The one table whose rows determine the node's, if there is one."""
        tables = self._tables[node]
        if not tables or _INSIDE in tables:
            return None
        # An edge determines its two ends.
        return next(iter(tables)) if len(tables) == 1 else "edge"

    def computation(self, node: fx.Node, table: Hashable | None) -> Callable[[Evaluation], Any]:
        """Computes the node for all rows of ``table``."""
        graph = self._graph
        if node in graph.closure and table is None:
            position = graph.closure.index(node)
            return lambda call: call.closure[position]
        wrong_rows = NotCompilable("a tensor from outside lacks one row for each edge, in id order")

        def evaluate(node: fx.Node, call: Evaluation) -> Any:
            if node in graph.closure:
                value = call.closure[graph.closure.index(node)]
                if isinstance(value, float):
                    return torch.tensor(value, dtype=torch.float64, device="cpu")
                has_rows = isinstance(value, Tensor) and self._has_rows[node]
                if has_rows and (len(value) != call.count(table) or not call.is_in_order()):
                    raise wrong_rows
                return value
            if self._is_row_count(node):
                return call.count(table)
            if node in graph.inputs:
                return call.whole(graph.inputs[node], table)
            if node.op == "get_attr":
                return getattr(graph.module, str(node.target))
            if node.target is torch.ops.aten.clone.default:
                return evaluate(node.all_input_nodes[0], call)
            key = node, None if self.is_uniform(node) else table
            if key not in call.memo:
                arguments, keywords = fx.node.map_arg(
                    (node.args, node.kwargs), lambda operand: evaluate(operand, call)
                )
                # Fields may have any strides, which the traced stand-ins did not.
                is_view = node.target is torch.ops.aten.view.default
                op: Any = torch.reshape if is_view else node.target
                call.memo[key] = op(*arguments, **keywords)
            return call.memo[key]

        return self.kept_if_constant(node, lambda call: evaluate(node, call))

    def kept_if_constant(
        self, node: fx.Node, compute: Callable[[Evaluation], Any]
    ) -> Callable[[Evaluation], Any]:
        """Making a constant on a GPU may take a copy, which waits for it. So that is done once."""
        if node not in self._constants:
            return compute
        kept: dict[Hashable, Any] = {}
        return lambda call: compute_once(kept, node, self._graph.device, lambda: compute(call))
