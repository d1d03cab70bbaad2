"""Traces a function with Dynamo, and keeps Dynamo's guards to tell when the trace is stale.

Dynamo is used as a tracer only. It gets no real field, just stand-ins whose row count and degree
are unbacked symbols, and it installs nothing in the user's frames, so it has no recompile limit.
"""

import itertools
import linecache
import logging
import re
import types
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Protocol

import torch
import torch._dynamo
from torch import Tensor, fx
from torch._dynamo import convert_frame, guards
from torch._dynamo.output_graph import OutputGraphCommon
from torch._dynamo.source import RandomValueSource
from torch._dynamo.utils import dynamo_timed, get_metrics_context
from torch._dynamo.variables.torch_function import torch_function_mode_stack_state_mgr
from torch._guards import CompileContext, compile_context

from edgewise.capture.locations import user_location
from edgewise.capture.methods import guarded_methods
from edgewise.capture.size_limit import TOO_LARGE, limited_size
from edgewise.capture.symbolic_math import symbolic_math
from edgewise.ir_text import Location, NotCompilable, Type

# Called as entry(function, sizes), where sizes.shape is (rows, degree). It gets tensors from
# `read`, and returns what `write` returns.
Entry = Callable[[Any, Tensor], Any]


class Inputs(Protocol):
    """Answers what a function asks while it is traced."""

    device: torch.device

    def type_of(self, key: Hashable) -> tuple[Type, bool]:
        """The type of a row of an input, and whether the input is a mailbox of such rows."""

    def ask(self, question: Hashable) -> Any:
        """A constant, which the caller must check again before it reuses the trace."""


_inputs: list[Inputs] = []
_family_numbers = itertools.count()

_SIZES_SOURCE = "L['sizes']"
with torch.inference_mode(False):
    _SIZES = torch.empty(2, 3, dtype=torch.float32, device="cpu")
# A region runs for one row at a time, so it never sees a batch or a mailbox that is empty.
for _axis in range(2):
    torch._dynamo.decorators.mark_unbacked(_SIZES, _axis, min=1)


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def read(sizes: Tensor, key: Hashable) -> Tensor:
    """In traced code: the input ``key``."""
    type, is_mailbox = _inputs[-1].type_of(key)
    shape = (*sizes.shape[: 1 + is_mailbox], *type.shape)
    # As if a gradient were wanted, so that Dynamo keeps a custom backward or a hook in sight.
    leaf = sizes.new_empty(
        shape,
        dtype=type.dtype,
        device=_inputs[-1].device,
        requires_grad=type.dtype.is_floating_point,
    )
    return leaf.clone()


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def write(sizes: Tensor, key: Hashable, value: Tensor) -> Tensor:
    """In traced code: make ``value`` the result ``key``."""
    return value.clone()


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def ask(*question: Hashable) -> Any:
    """In traced code: the answer of ``Inputs.ask``."""
    return _inputs[-1].ask(question)


class _Guards(guards.CheckFunctionManager):
    is_dead = False

    def invalidate(self, obj_str: str) -> None:
        # An object that is guarded by its id has died, and another may get that id.
        self.is_dead = True


class Guard:
    """Whether a function would be traced as an earlier one was, and what it closes over."""

    def __init__(self, code: types.CodeType, output: Any, sources: Sequence[str] = ()) -> None:
        # The stand-in never changes, and its made-up sizes need not meet what tracing has assumed.
        fakes = output.shape_env.tracked_fakes or []
        fakes[:] = [fake for fake in fakes if fake.source.name != _SIZES_SOURCE]
        for guard in [guard for guard in output.guards if guard.name == _SIZES_SOURCE]:
            output.guards.inner.discard(guard)
        self._guards = _Guards(code, output)
        self._check = self._guards.guard_manager.root.check
        scope = {**guards._get_closure_vars(), "G": output.global_scope}
        # The sources are Dynamo's own expressions, in which it quotes every name.
        self._fetch = eval(f"lambda L: [{', '.join(sources)}]", scope)

    @property
    def is_dead(self) -> bool:
        """Whether it can never match again."""
        return self._guards.is_dead

    def match(self, function: object) -> list[Any] | None:
        """The tensors and changing numbers that ``function`` closes over, or None if it differs."""
        arguments = {"function": function, "sizes": _SIZES}
        if self._guards.is_dead or not self._check(arguments):
            return None
        return self._fetch(arguments)  # type: ignore[no-any-return]


@dataclass
class Traced:
    """Dynamo's graph. Its placeholders are ``sizes``, and what ``Guard.match`` returns."""

    module: fx.GraphModule
    sizes: fx.Node
    closure: list[fx.Node]
    # To be called last: lowering the graph may add guards on numbers.
    make_guard: Callable[[], Guard]

    def closure_shapes(self) -> dict[str, torch.Size]:
        """The shape of each closed-over tensor, by its source."""
        examples = {node.meta["source"]: node.meta["example_value"] for node in self.closure}
        return {source: x.shape for source, x in examples.items() if isinstance(x, Tensor)}

    def outline(self) -> tuple[str, ...]:
        """What two traces share if they differ only in constants."""
        targets = [node.target for node in self.module.graph.nodes if node.op.startswith("call")]
        return tuple(map(str, [*targets, *self.closure_shapes().values()]))


class Untraceable(NotCompilable):
    """Dynamo stopped. ``guard`` covers what the function had read by then."""

    def __init__(self, reason: str, guard: Guard | None, location: Location | None = None) -> None:
        super().__init__(reason, location)
        self.guard = guard


class Tracer:
    """Traces one piece of code, as often as its guards fail.

    A number or a size that differs between two traces becomes a symbol, unless ``static`` is set.
    """

    def __init__(self, entry: Entry) -> None:
        # Dynamo remembers what has changed under the name of the outermost code.
        self._code = entry.__code__.replace(co_name=f"traced_{next(_family_numbers)}")
        self._globals = entry.__globals__

    @contextmanager
    def trace(
        self, function: object, inputs: Inputs, static: bool, unbacked: Sequence[str] = ()
    ) -> Iterator[Traced]:
        """Raises ``Untraceable``. ``unbacked`` has the sources whose first axis is a symbol."""
        # Dynamo adds names to the globals, which then go away with the guard.
        entry = types.FunctionType(self._code, dict(self._globals))
        with (
            convert_frame.compile_lock,
            torch._dynamo.config.patch(_settings(static)),
            torch.compiler.config.patch(unbacked_sources=",".join(f"{s}:0" for s in unbacked)),  # type: ignore[attr-defined]
            compile_context(CompileContext(None)),
            _quiet(),
            symbolic_math(),
            guarded_methods(),
            limited_size(),
            get_metrics_context(),
            dynamo_timed("edgewise_capture"),
        ):
            _inputs.append(inputs)
            try:
                yield self._capture(entry, function)
            finally:
                _inputs.pop()

    def _capture(self, entry: Entry, function: object) -> Traced:
        try:
            with torch_function_mode_stack_state_mgr:
                captured = convert_frame.fullgraph_capture(entry, (function, _SIZES))
        except Exception as error:
            raise self._failure(error) from None
        output = captured.graph_capture_output.output_graph
        if captured.backend_input is None:
            raise Untraceable("the function returns no tensor", Guard(self._code, output))
        module = captured.backend_input.graph_module
        by_index: dict[int, Any] = output.export_metadata.graph_input_idx_to_local_source
        placeholders = module.graph.find_nodes(op="placeholder")
        sources = {node: by_index[index].name for index, node in enumerate(placeholders)}
        if any(isinstance(source, RandomValueSource) for source in by_index.values()):
            raise Untraceable(
                "the function draws from Python's own `random`", Guard(self._code, output)
            )
        closure = [node for node, name in sources.items() if not name.startswith(_SIZES_SOURCE)]
        for node in closure:
            node.meta["source"] = sources[node]
        (sizes,) = (node for node, name in sources.items() if name == _SIZES_SOURCE)
        names = [sources[node] for node in closure]
        return Traced(module, sizes, closure, lambda: Guard(self._code, output, names))

    def _failure(self, error: Exception) -> Untraceable:
        frames = getattr(error, "real_stack", None) or []
        location = user_location([Location(f.filename, f.lineno or 0) for f in frames])
        line = linecache.getline(location.file, location.line).strip() if location else ""
        guard = None
        if tracer := getattr(error, "_torch_dynamo_tracer_output", None):
            graph = tracer.output_graph_for_cleanup
            state = graph.dump_guards_state()
            guard = Guard(self._code, OutputGraphCommon(state, graph.import_sources))
        subject = f"`{line}`" if line else "the function"
        return Untraceable(f"{subject} {_summary(error)}", guard, location)


@contextmanager
def _quiet() -> Iterator[None]:
    """PyTorch logs pages about an op that it cannot trace. The caller says it in one line."""
    previous = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        yield
    finally:
        logging.disable(previous)


def _settings(static: bool) -> dict[str, Any]:
    return {
        "automatic_dynamic_shapes": not static,
        "assume_static_by_default": True,
        "specialize_float": static,
        "specialize_int": static,
        "allow_unspec_int_on_nn_module": True,
        "force_parameter_static_shapes": static,
        "force_nn_module_property_static_shapes": static,
        "capture_scalar_outputs": True,
        "do_not_emit_runtime_asserts": True,
        # By default a new hook, or a parameter converted in place, would go unnoticed.
        "skip_nnmodule_hook_guards": False,
        "skip_tensor_guards_with_matching_dict_tags": False,
        # A trace is never run, so a side effect would be lost.
        "side_effect_replay_policy": "error",
    }


def _summary(error: Exception) -> str:
    """Dynamo's page of advice, as one clause."""
    text = str(error)
    if TOO_LARGE in text:
        return TOO_LARGE
    if "side effects happened" in text:
        return "changes a Python object outside the function"
    if "data-dependent expression" in text:
        return "has a branch or a size that depends on the degree, the batch or the data"
    title = text.partition("\n")[0]
    explanation = re.search(r"Explanation: (.*)", text)
    return f"cannot be traced by Dynamo ({title}{': ' + explanation[1] if explanation else ''})"
