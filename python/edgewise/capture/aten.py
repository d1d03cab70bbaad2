"""Lowers Dynamo's graph to ATen ops that change nothing in place."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import sympy
import torch
from torch import Tensor, fx
from torch._dispatch.python import enable_python_dispatcher
from torch._subclasses.functional_tensor import FunctionalTensorMode, dispatch_functionalize
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._pytree import tree_leaves

from edgewise.capture import tracing
from edgewise.capture.decompositions import DECOMPOSITIONS
from edgewise.capture.locations import parse_stack
from edgewise.ir_text import Location, NotCompilable


@dataclass
class AtenGraph:
    """A function of batches of rows.

    Each node's ``meta`` has a fake "val", and may have the "origin" of the op in the user's code.
    ``rows`` and ``degree`` are the symbols in the shapes. The inputs are on ``device``.
    """

    module: fx.GraphModule
    closure: list[fx.Node]
    inputs: dict[fx.Node, Hashable]
    outputs: dict[Hashable, fx.Node]
    rows: sympy.Symbol
    degree: sympy.Symbol
    device: torch.device


def origin_of(node: fx.Node) -> tuple[str, Location | None]:
    """The name and the place of the call that the user wrote."""
    return node.meta.get("custom", {}).get("origin", (node.name, None))  # type: ignore[no-any-return]


class _Replay(fx.Interpreter):
    """Runs Dynamo's graph on given inputs, and spells out where gradients stop."""

    def __init__(
        self, module: fx.GraphModule, inputs: dict[fx.Node, Tensor], wants_gradients: bool
    ) -> None:
        super().__init__(module, garbage_collect_values=False)
        self.extra_traceback = False
        self._inputs = inputs
        self._wants_gradients = self._is_recording = wants_gradients

    def run_node(self, node: fx.Node) -> Any:
        if node.op in ("placeholder", "output"):
            return self._inputs.get(node)
        if node.target is tracing.read:
            return self._inputs[node].clone()
        if node.target is torch._C._set_grad_enabled:
            self._is_recording = bool(node.args[0])
            return None
        name = getattr(node.target, "__name__", str(node.target))
        location = parse_stack(node.stack_trace)
        if isinstance(node.target, torch._ops.HigherOrderOperator):
            raise NotCompilable(f"{name} is not compiled", location)
        node.meta["custom"] = {"origin": (name, location)}
        try:
            result = super().run_node(node)
            with self._set_current_node(node):
                return self._stop_gradient(node, result)
        except Exception as error:
            reason = str(error).partition("\n")[0]
            raise NotCompilable(f"{name} cannot be traced ({reason})", location) from None

    def _stop_gradient(self, node: fx.Node, result: Any) -> Any:
        sources = [source for source in node.all_input_nodes if _requires_grad(source)]
        if not self._wants_gradients or not sources:
            return result
        if not self._is_recording and any(result is self.env[source] for source in sources):
            raise NotCompilable("it changes a tensor in place under no_grad")
        if self._is_recording and _requires_grad(node):
            return result
        return torch.utils._pytree.tree_map_only(Tensor, _detached, result)


def _detached(tensor: Tensor) -> Tensor:
    return torch.ops.aten.detach.default(tensor) if tensor.is_floating_point() else tensor


def _requires_grad(node: fx.Node) -> bool:
    examples = tree_leaves(node.meta.get("example_value"))
    return any(isinstance(example, Tensor) and example.requires_grad for example in examples)


def lower(traced: tracing.Traced, device: torch.device) -> AtenGraph:
    """Raises ``NotCompilable``, also if the function holds only for some sizes."""
    graph = traced.module.graph
    reads = graph.find_nodes(op="call_function", target=tracing.read)
    writes = graph.find_nodes(op="call_function", target=tracing.write)
    placeholders = graph.find_nodes(op="placeholder")
    sizes = traced.sizes.meta["example_value"]
    wants_gradients = torch.is_grad_enabled()

    def replay(*values: Tensor) -> list[Tensor]:
        inputs = dict(zip(placeholders + reads, values, strict=True))
        interpreter = _Replay(traced.module, inputs, wants_gradients)
        interpreter.run()
        return [interpreter.env[node] for node in writes]

    with (
        sizes.fake_mode,
        enable_python_dispatcher(),
        fx.traceback.preserve_node_meta(),
        torch.inference_mode(False),
        torch.no_grad(),
    ):
        examples = [node.meta["example_value"] for node in placeholders]
        examples += [tracing.read(sizes, node.args[1]).detach() for node in reads]
        mode = FunctionalTensorMode()
        functional = dispatch_functionalize(replay, mode, propagate_input_mutations=True)
        module = make_fx(functional, DECOMPOSITIONS)(*examples)
    module.graph.eliminate_dead_code()

    lowered = dict(
        zip(placeholders + reads, module.graph.find_nodes(op="placeholder"), strict=True)
    )
    results: Any = module.graph.output_node().args[0]
    rows, degree = _free_sizes(sizes)
    return AtenGraph(
        module,
        [lowered[node] for node in traced.closure],
        {lowered[node]: node.args[1] for node in reads},
        {node.args[1]: result for node, result in zip(writes, results, strict=True)},
        rows,
        degree,
        device,
    )


def _free_sizes(sizes: Any) -> tuple[sympy.Symbol, sympy.Symbol]:
    """Tracing assumes what an op needs of a size, such as ``degree == 3`` for a broadcast."""
    environment = sizes.fake_mode.shape_env
    symbols = [size.node.expr for size in sizes.shape]
    for symbol, name in zip(symbols, ("number of rows", "degree"), strict=True):
        is_free = symbol.is_Symbol and environment.is_unbacked_symint(symbol)
        bounds = environment.var_to_range.get(symbol)
        if not is_free or symbols[0] == symbols[1] or bounds.lower > 1 or bounds.upper < 2**62:
            raise NotCompilable(f"the function's shapes fit only a certain {name}")
    any_size = {symbol: sympy.Dummy(integer=True, positive=True) for symbol in symbols}
    names = dict(zip(symbols, sympy.symbols("rows degree"), strict=True))
    for check in tree_leaves(list(environment.deferred_runtime_asserts.values())):
        condition = environment.replace(check.expr)
        if condition.xreplace(any_size) is not sympy.true:
            raise NotCompilable(f"the function works only if {condition.xreplace(names)}")
    return symbols[0], symbols[1]
