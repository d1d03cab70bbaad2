"""Traces a model with ``torch.export``, with a symbol for every count."""

import contextlib
import inspect
import itertools
import logging
import os
import re
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple
from unittest import mock

import sympy
import torch
from torch import Tensor, nn
from torch._export.verifier import Verifier
from torch.export import Dim, ExportedProgram

from edgewise.capture.decompositions import DECOMPOSITIONS
from edgewise.capture.locations import frames_of, user_location
from edgewise.capture.symbolic_math import symbolic_math
from edgewise.deploy.inputs import Inputs, by_name, example_of
from edgewise.ir_text import Location, NotCompilable

_LAYERS = re.compile(r"/torch_geometric[./]|/edgewise/nn/")
_STANDARD_LIBRARY = os.path.dirname(inspect.__file__)


class Trace(NamedTuple):
    """``paths`` are those of the program's inputs. ``names`` has the model's for its weights."""

    program: ExportedProgram
    inputs: Inputs
    paths: list[str]
    parameters: list[str]
    names: dict[str, str]

    def guards(self) -> list[Any]:
        """What the trace assumed about the counts."""
        values = [node.meta.get("val") for node in self.program.graph.nodes]
        sizes: list[Any] = [s for v in values if isinstance(v, Tensor) for s in v.shape]
        symbolic: Any = next((size for size in sizes if isinstance(size, torch.SymInt)), None)
        return list(symbolic.node.shape_env.guards) if symbolic is not None else []


def place_in(stack: str | None) -> Location | None:
    """The innermost line of the user's own, or else of a library's layer."""
    frames = [f for f in frames_of(stack) if os.path.dirname(f.file) != _STANDARD_LIBRARY]
    own = [frame for frame in frames if not _LAYERS.search(frame.file)]
    return user_location(own) or user_location(frames)


class _Wrapper(nn.Module):
    def __init__(self, model: nn.Module, inputs: Inputs, paths: list[str], count: int) -> None:
        super().__init__()
        # PyTorch writes names into Python source unescaped, so it only gets to see these.
        self.call, self.paths = [model], paths
        self.names: dict[str, str] = {}
        known = set()
        for name, tensor in model.state_dict(keep_vars=True).items():
            if isinstance(tensor, Tensor) and id(tensor) not in known:
                known.add(id(tensor))
                self.names[plain := f"weight{len(known)}"] = name
                if isinstance(tensor, nn.Parameter):
                    self.register_parameter(plain, tensor)
                else:
                    self.register_buffer(plain, tensor)
        builders = list(inputs.builders.items())
        self.positional, self.named = [b for _, b in builders[:count]], dict(builders[count:])

    def forward(self, tensors: list[Tensor]) -> Any:
        traced = dict(zip(self.paths, tensors, strict=True))
        keywords = {name: build(traced) for name, build in self.named.items()}
        return self.call[0](*[build(traced) for build in self.positional], **keywords)


def trace(model: nn.Module, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Trace:
    """Raises ``NotCompilable``."""
    names = _names(model, len(arguments))
    inputs = Inputs(by_name(names, arguments, keywords))
    device = next((tensor.device for tensor in model.state_dict().values()), torch.device("cpu"))
    examples, shapes = {}, []
    for path, leaf in inputs.leaves.items():
        if (example := example_of(leaf, device)) is None:
            raise TypeError(f"the input {path} is sparse; an exported model takes dense tensors")
        if leaf.kind == "edges" and example.shape[1] < 2:
            raise ValueError(f"the example needs at least 2 edges in {path}")
        examples[path] = example
        shapes.append({int(leaf.kind == "edges"): Dim.AUTO} if example.dim() else None)
    wrapper = _Wrapper(model, inputs, list(examples), len(arguments))
    try:
        with _for_inference(model), _quietly(), symbolic_math(), _adapted_tracer():
            program = torch.export.export(
                wrapper, (list(examples.values()),), dynamic_shapes=(shapes,), strict=True
            ).run_decompositions({**DECOMPOSITIONS, torch.ops.aten.stack.default: _stack})
    except Exception as error:
        # PyTorch's tracers fail in many ways, and all mean the same here.
        raise NotCompilable(_reason(error), place_in(str(error))) from error
    traced = Trace(program, inputs, list(examples), names + list(keywords), wrapper.names)
    _refuse_branches_on_counts(traced)
    return traced


def _stack(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """PyTorch's own may join the rows first."""
    return torch.cat([tensor.unsqueeze(dim) for tensor in tensors], dim)


def _names(model: nn.Module, count: int) -> list[str]:
    names: list[str] = []
    for parameter in inspect.signature(model.forward).parameters.values():
        if parameter.kind is parameter.VAR_POSITIONAL:
            names += [f"{parameter.name}[{index}]" for index in range(count)]
        elif parameter.kind is not parameter.VAR_KEYWORD:
            names.append(parameter.name)
    return names[:count]


@contextlib.contextmanager
def _for_inference(model: nn.Module) -> Iterator[None]:
    with contextlib.ExitStack() as changes, torch.no_grad():

        def change(owner: object, name: str, value: object) -> None:
            changes.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)

        for module in model.modules():
            change(module, "training", False)
            # PyG's layers would keep using the graph that they were trained on.
            if caches := [name for name in vars(module) if name.startswith("_cached_")]:
                for name in [*caches, *{"cached"} & vars(module).keys()]:
                    change(module, name, None)
        if backend := sys.modules.get("torch_geometric.backend"):
            change(backend, "use_segment_matmul", False)
        yield


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """PyTorch would print the partial trace of a failure."""
    level = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(level)


@contextlib.contextmanager
def _adapted_tracer() -> Iterator[None]:
    with (
        # PyTorch's list of ops lacks the logarithm of a count, and the importer has its own.
        mock.patch.object(Verifier, "_check_graph_module"),
        # It would cut the start off the path of a guard's line.
        mock.patch("torch.utils._traceback.shorten_filename", lambda path, base=None: path),
    ):
        yield


def _reason(error: Exception) -> str:
    text = str(error)
    if "data-dependent" in text.lower() and "branch" in text.lower() or "Could not guard" in text:
        return "it branches on the values of a tensor"
    if raised := re.search(r"raised exception (.*)", text):
        return f"it raises {raised[1]}"
    explanation = re.search(r"Explanation: (.*)", text)
    return f"it cannot be traced: {explanation[1] if explanation else text.partition(chr(10))[0]}"


def place_of_guard(guard: Any) -> Location | None:
    """PyTorch keeps only the text "code  # file:line in function"."""
    found = re.search(r"# (.*):(\d+) in \S+$", guard.sloc.maybe_user_loc or "")
    return Location(found[1], int(found[2])) if found else None


def _refuse_branches_on_counts(traced: Trace) -> None:
    """The other branch has not been traced. PyTorch's own guards only choose strides."""
    for guard in traced.guards():
        condition = guard.expr
        is_branch = "_dynamo" in str(guard.sloc.framework_loc)
        # Each call checks these.
        is_tie = isinstance(condition, sympy.Eq) and all(side.is_Atom for side in condition.args)
        if not is_branch or is_tie:
            continue
        near = {int(n) + step for n in condition.atoms(sympy.Integer) for step in (-1, 0, 1)}
        counts = sorted({2, 3, 2**20 + 1} | {abs(n) for n in near if 2 <= abs(n) < 2**31 - 1})
        symbols = list(condition.free_symbols)
        for values in itertools.islice(itertools.product(counts, repeat=len(symbols)), 4096):
            if not condition.subs(zip(symbols, values, strict=True)):
                raise NotCompilable(
                    "it branches on a number of nodes or edges", place_of_guard(guard)
                )
