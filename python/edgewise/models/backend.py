"""The backend that ``torch.compile`` knows as "edgewise"."""

import functools
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import torch
from torch import fx, nn
from torch._dynamo.callback import callback_handler
from torch._dynamo.repro.after_dynamo import WrapBackendDebug
from torch._guards import detect_fake_mode
from torch._higher_order_ops.wrap import tag_activation_checkpoint
from torch.fx.experimental import _config as shape_config
from torch.utils.checkpoint import checkpoint

from edgewise.models.analysis import Analysis
from edgewise.models.rewriting import rewrite
from edgewise.models.sparse_products import with_sparse_products
from edgewise.passing import report, traced

# Dynamo fails on some code once its sizes are symbols. With this it logs that, and runs the code.
_survive_errors = torch._dynamo.config._make_closure_patcher(suppress_errors=True)
_while_tracing = ExitStack()


def edgewise(module: fx.GraphModule, example_inputs: list[Any], **unused: Any) -> Any:
    """Graph work becomes compiled programs. Everything else runs as it does without a compiler.

    So ``torch.compile``'s ``mode`` and ``options``, which are Inductor's, change nothing.
    """
    examples = [node.meta.get("example_value") for node in module.graph.nodes]
    fake_mode = next((x.fake_mode for x in examples if hasattr(x, "fake_mode")), None)
    return _compile(module, fake_mode or detect_fake_mode(example_inputs))


def _compile(module: fx.GraphModule, fake_mode: Any) -> Callable[..., Any]:
    for node in module.graph.find_nodes(op="call_function", target=tag_activation_checkpoint):
        part: Any = module.get_submodule(node.args[0].target)
        node.target, node.args, node.kwargs = _checkpointed(part, fake_mode), node.args[1:], {}
    rewritten, outline = rewrite(module, Analysis(module.graph, fake_mode))
    cause = getattr(module, "compile_subgraph_reason", None)
    if cause and cause.graph_break:
        frame, reason = cause.user_stack[-1], cause.reason.partition("\n")[0]
        place = f"{frame.filename}:{frame.lineno}"
        outline.in_pytorch.append(report.Remainder("a graph break", place, reason))
    forward, boxes, in_pytorch = rewritten.forward, outline.boxes, outline.in_pytorch

    def run(*arguments: Any) -> Any:
        report.note_model(boxes, in_pytorch)
        return forward(*arguments)

    return run


def _checkpointed(part: fx.GraphModule, fake_mode: Any) -> Callable[..., Any]:
    """Dynamo's own op leaves it to the backend to repeat the random numbers."""
    run, context = _compile(part, fake_mode), part.meta.get("_checkpoint_context_fn")

    def checkpointed(*arguments: Any) -> Any:
        options = {"context_fn": context} if context else {}
        return checkpoint(run, *arguments, use_reentrant=False, **options)

    return checkpointed


def _start_tracing(_: object) -> None:
    if not traced.backend.fuses:
        return
    config: Any = torch._dynamo.config
    settings = config.patch(
        # Self loops are removed by a mask, whose result would otherwise end the graph in mid-layer.
        capture_dynamic_output_shape_ops=True,
        capture_scalar_outputs=True,
        specialize_float=True,
        # The next graph has other sizes, unless the user has said dynamic=False.
        assume_static_by_default=not config.automatic_dynamic_shapes,
    )
    _while_tracing.enter_context(settings)
    # Two sizes that are equal now need not be then.
    _while_tracing.enter_context(shape_config.patch(use_duck_shape=False))  # type: ignore[attr-defined]


class _Settings:
    """Dynamo enters this around each call of a model that has this backend."""

    def __enter__(self) -> None:
        if _start_tracing not in callback_handler.start_callbacks:  # A reset drops them.
            callback_handler.register_start_callback(_start_tracing)
            callback_handler.register_end_callback(lambda _: _while_tracing.close())
        self._undo = _survive_errors()
        self._fused, traced.backend.fuses = traced.backend.fuses, True

    def __exit__(self, *exception: object) -> None:
        traced.backend.fuses = self._fused
        self._undo()


class _SettingsOfThisBackend:
    """Dynamo asks a backend for its context, but ``torch.compile`` hides it behind two wrappers."""

    def __get__(self, wrapper: Any, owner: type) -> type[_Settings]:
        inner = getattr(wrapper, "_torchdynamo_orig_backend", None)
        if getattr(inner, "compiler_fn", inner) is not edgewise:
            raise AttributeError("backend_ctx_ctor")
        return _Settings


WrapBackendDebug.backend_ctx_ctor = _SettingsOfThisBackend()  # type: ignore[attr-defined]


def compile_model(model: Callable[..., Any], **options: Any) -> Any:
    """See ``edgewise.compile``."""
    model = getattr(model, "_orig_mod", model)
    compiled: Any = torch.compile(model, backend=edgewise, **options)
    if isinstance(model, nn.Module):
        compiled.forward = with_sparse_products(model, compiled.forward)
        return compiled
    return functools.wraps(model)(with_sparse_products(model, compiled))
