"""Writes a traced model as one function of the dialect."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import sympy
import torch
from torch import Tensor, fx
from torch.export.graph_signature import InputKind

from edgewise.capture.arrays import ALL, Array, Axis
from edgewise.capture.rules import RULES
from edgewise.deploy.ends import MOVES, Ends, both_ends, ends_after
from edgewise.deploy.rows import Graph, RowEmitter, Rows
from edgewise.deploy.signature import GRAPH_TYPE, Signature
from edgewise.deploy.tracing import Trace, place_in, place_of_guard
from edgewise.ir_text import DYNAMIC, Location, NotCompilable, Type, Value
from edgewise.models.sizes import expression_of

aten = torch.ops.aten

Rule = Callable[..., Any]
EXPORT_RULES: dict[Any, Rule] = {}
"""These take the importer and the op's arguments, as nodes. ``NotImplemented`` leaves the op to the
rule that treats each row alone."""


def export_rule(*ops: Any) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        EXPORT_RULES.update(dict.fromkeys(ops, function))
        return function

    return register


def example_of(argument: Any) -> Any:
    """The fake value of a node, or a constant itself."""
    return argument.meta["val"] if isinstance(argument, fx.Node) else argument


class ModelImporter(RowEmitter):
    """An op that fails keeps the failure as its value, since only its size may be needed."""

    def __init__(self, trace: Trace) -> None:
        super().__init__()
        self.builder.location = Location("<model>", 0)
        self.trace = trace
        self.signature = Signature(trace.paths)
        self.ends: dict[fx.Node, Ends] = {}
        # The counts that the ends of each input graph were used with.
        self.node_counts: dict[tuple[str, str], sympy.Expr] = {}
        # For a count, how `load` finds it, and what the header calls it.
        self.origins: dict[sympy.Expr, tuple[dict[str, Any], str]] = {}
        # Reductions, without the values of the nodes that no edge reaches.
        self.where_received: dict[tuple[Any, ...], Array] = {}
        # The graph whose edges some rows are, and the mask behind a count.
        self.edge_graphs: dict[Rows, Callable[[], Graph] | None] = {}
        self.masks: dict[sympy.Expr, fx.Node] = {}
        self.looped: dict[Graph, Graph] = {}
        self.num_samples = 0
        self._values: dict[fx.Node, Any] = {}
        program = trace.program
        placeholders = program.graph.find_nodes(op="placeholder")
        self._specs = dict(zip(placeholders, program.graph_signature.input_specs, strict=True))
        given = [node for node, spec in self._specs.items() if spec.kind == InputKind.USER_INPUT]
        self.paths = dict(zip(given, trace.paths, strict=True))
        self._declare_counts()

    def _declare_counts(self) -> None:
        """A graph's counts come first, since a tensor may not be needed for anything else."""
        leaves, nodes = self.trace.inputs.leaves, {p: node for node, p in self.paths.items()}
        fixed = self._sizes_of_indexed_axes()
        meanings: dict[sympy.Expr, dict[str, Rows]] = {}

        def declare(size: Any, name: str, length: Callable[..., str], *of: Any) -> None:
            rows = Rows(functools.partial(length, *of))
            self.declare(size, rows)
            meanings.setdefault(expression_of(size), {}).setdefault(name, rows)

        for path, leaf in leaves.items():
            if leaf.kind == "edges":
                sizes = {"edge": (nodes[path].meta["val"].shape[1], f"the edges of {path}")}
                for key, count in zip(("src", "dst"), leaf.counts, strict=False):
                    sizes[key] = nodes[count].meta["val"].shape[0], leaves[count].description
                for key, (size, name) in sizes.items():
                    self._require_symbol(size, path)
                    declare(size, name, self._graph_count, path, key)
                edges = self.counts[expression_of(sizes["edge"][0])]
                self.edge_graphs.setdefault(edges, functools.partial(self.graph_of, path))
        for node, path in self.paths.items():
            size, leaf = node.meta["val"].shape[:1], leaves[path]
            if leaf.kind == "edges" or not size:
                continue
            if not (count := expression_of(size[0])).is_Integer or count in fixed:
                self._require_symbol(count, path)
                name = leaf.description if leaf.kind == "count" else f"the rows of {path}"
                declare(count, name, self._input_count, node)
                self.origins.setdefault(count, ({"kind": "count", "path": path}, name))
        for count in fixed:
            declare(count, "the model's nodes", self.index, int(count))
        # The trace holds only while the counts that it took for equal are so.
        for (first, expected), *others in (each.items() for each in meanings.values()):
            for name, rows in others:
                self.require_equal(rows, expected, f"{name} must be as many as {first}")

    def _sizes_of_indexed_axes(self) -> set[sympy.Expr]:
        """Constant numbers of nodes, as in a model that has an embedding for each."""
        ids = {
            n for n, path in self.paths.items() if self.trace.inputs.leaves[path].kind == "edges"
        }
        sizes = set()
        for node in self.trace.program.graph.nodes:
            if not ids.isdisjoint(node.all_input_nodes) and node.target is not aten.sym_size.int:
                if node.target in MOVES or (
                    node.target is aten.index.Tensor and node.args[0] in ids
                ):
                    ids.add(node)
                elif node.target in (aten.index_select.default, aten.scatter_add.default):
                    sizes.add(expression_of(example_of(node.args[0]).shape[node.args[1]]))
        return {size for size in sizes if size.is_Integer and size > 1}

    def _require_symbol(self, size: Any, path: str) -> None:
        count = expression_of(size)
        weights = [example_of(node) for node in self._specs if node not in self.paths]
        if count.is_Integer and not any(weight.shape[:1] == (count,) for weight in weights):
            equations = [guard for guard in self.trace.guards() if isinstance(guard.expr, sympy.Eq)]
            guards = [guard for guard in equations if count in sympy.solve(guard.expr)]
            place = place_of_guard(guards[0]) if guards else None
            raise NotCompilable(f"it fixes a size of {path} at {count}, the example's", place)

    def graph_of(self, path: str) -> Graph:
        leaf = self.trace.inputs.leaves[path]
        value = self.signature.add(path, GRAPH_TYPE, leaf.description, kind="edges", path=path)
        return Graph(value, GRAPH_TYPE, path)

    def _graph_count(self, path: str, key: str) -> str:
        return self.count(self.graph_of(path), key)

    def _input_count(self, node: fx.Node) -> str:
        path = self.paths[node]
        leaf = self.trace.inputs.leaves[path]
        if leaf.kind == "count":
            return self.signature.add(path, "index", leaf.description, kind="count", path=path)
        return self.length_of(self.value_of(node).value)

    def bind(self, graph: Graph, key: str, size: Any) -> bool:
        """Whether an end of a graph has that many nodes. An ``edge_index``'s first use decides."""
        count = expression_of(size)
        if graph.root is None or self.trace.inputs.leaves[graph.root].counts:
            return True
        if not self.counts.get(count, _EXACT).is_exact:
            return True
        is_given = count.is_Integer or count in self.origins
        return bool(is_given and self.node_counts.setdefault((graph.root, key), count) == count)

    def _placeholder(self, node: fx.Node) -> Array:
        example, spec = node.meta["val"], self._specs[node]
        axes = self.axes_of(example.shape)
        if node in self.paths:
            path = self.paths[node]
            if self.trace.inputs.leaves[path].kind == "edges":
                self.ends[node] = both_ends(self.graph_of(path))
                self.on(self.rows_in(example))
                return self.ends[node].array(self, example)
            if not any(axis.extents for axis in axes[1:]):
                type = Type(tuple(DYNAMIC if a.extents else a.size for a in axes), example.dtype)
                description = self.trace.inputs.leaves[path].description
                value = self.signature.add(path, type, description, kind="tensor", path=path)
                return self.array(Value(value, type), axes)
            raise NotCompilable(f"a width of {path} equals the fixed number of nodes")
        if spec.target in self.trace.names:
            stored = self.signature.weight(self.trace.names[spec.target], example)
        else:
            stored = self.constant(self.trace.program.constants[spec.target])
        array = self.array(stored, tuple(Axis(int(size)) for size in example.shape))
        return self.as_rows(array, axes.index(ALL)) if ALL in axes else array

    def value_of(self, argument: Any) -> Any:
        """An array for a tensor, and a size as it is. Raises the reason if there is none."""
        if not isinstance(argument, fx.Node):
            return argument
        if argument not in self._values:
            current = self._current
            self._values[argument] = self._placeholder(argument)
            self.on(current)
        if isinstance(value := self._values[argument], NotCompilable):
            raise value
        return value

    def ends_of(self, node: fx.Node) -> Ends | None:
        self.value_of(node)
        return self.ends.get(node)

    def run(self, outputs: list[fx.Node]) -> None:
        needed = set(outputs)
        for node in reversed(self.trace.program.graph.nodes):
            if node in needed:
                needed.update(node.all_input_nodes)
        for node in self.trace.program.graph.nodes:
            if node in needed and node.op == "call_function":
                self._values[node] = self._try_import(node)

    def _try_import(self, node: fx.Node) -> Any:
        self.node = node
        # PyTorch loses the stack of some ops, and the one before is then the best guess.
        self.builder.location = place_in(node.stack_trace) or self.builder.location
        try:
            return self._import(node)
        except NotCompilable as failure:
            return self.refusal(node, failure)

    def refusal(self, node: fx.Node, failure: NotCompilable) -> NotCompilable:
        """The failure with the op's name and place, unless it is an earlier op's."""
        if failure.location is not None:
            return failure
        op: Any = getattr(node.target, "overloadpacket", node.target)
        reason = f"{op.__name__} cannot be exported: {failure.reason}"
        return NotCompilable(reason, self.builder.location)

    def _import(self, node: fx.Node) -> Any:
        result: Any = NotImplemented
        if node.target in EXPORT_RULES:
            result = EXPORT_RULES[node.target](self, *node.args, **node.kwargs)
        if result is NotImplemented and not isinstance(self.example, Tensor | tuple | list):
            return self.example
        if result is NotImplemented:
            result = self._on_each_row(node)
            if ends := ends_after(self, node, self.ends):
                self.ends[node] = ends
                if ends.graph and isinstance(result, Array):
                    result = ends.array(self, example_of(node))
        if isinstance(result, Array):
            self.check(result)
        return result

    def enter_op(self) -> list[Rows]:
        """For an op that lines up its operands' rows. Those of its result come first."""
        rows = self.rows_in(self.example, list(map(example_of, self.node.all_input_nodes)))
        if len({each.mask for each in rows}) > 1:
            raise NotCompilable("it lines up rows that different masks have chosen")
        self.on(rows)
        return rows

    def _on_each_row(self, node: fx.Node) -> Any:
        if node.target is operator.getitem:
            item = self.value_of(node.args[0])[node.args[1]]
            if isinstance(item, NotCompilable):
                raise item
            self.on(self.rows_in(self.example))
            return item
        arguments, keywords = fx.node.map_arg((node.args, node.kwargs), self.value_of)
        if node.target not in RULES or RULES[node.target].takes_nodes:
            raise NotCompilable("there is no rule for it")
        self.enter_op()
        return RULES[node.target].function(self, *arguments, **keywords)


_EXACT = Rows(str)
