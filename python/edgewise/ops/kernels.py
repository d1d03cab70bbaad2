"""The compiled work behind ``edgewise.ops``, on a bare structure."""

from collections.abc import Sequence

import torch
from torch import Tensor

from edgewise import passing
from edgewise.errors import DGLError
from edgewise.function import MessageFunction, ReduceFunction
from edgewise.ir_text import ELEMENT_TYPES
from edgewise.passing import traced
from edgewise.passing.by_end import program_by_end
from edgewise.structure import End, Structure

REDUCERS = ("sum", "mean", "max", "min")

Operands = Sequence[tuple[str, Tensor]]
"""One or two tensors, each after its target: "u", "v" or "e"."""


def _builtin(operator: str, operands: Operands) -> tuple[MessageFunction, dict[str, Tensor]]:
    """The message function, and the fields that it reads."""
    fields = {name: value for name, (_, value) in zip(("lhs", "rhs"), operands, strict=False)}
    targets = [target for target, _ in operands]
    name = f"copy_{targets[0]}" if operator == "copy" else f"_{operator}_".join(targets)
    return MessageFunction(name, operator, tuple(zip(targets, fields, strict=True)), "m"), fields


def reduce_messages(
    structure: Structure, operator: str, reducer: str, operands: Operands
) -> Tensor:
    """A builtin message, reduced at each destination."""
    if reducer not in REDUCERS:
        raise DGLError(f"the reducer must be one of {REDUCERS}, got {reducer!r}")
    message, fields = _builtin(operator, operands)
    reduce = ReduceFunction(reducer, "m", "out")
    return passing.send_and_reduce(structure, fields, fields, fields, message, reduce)["out"]


def reduce_edges(structure: Structure, reducer: str, value: Tensor) -> Tensor:
    """The rows of each destination's edges, reduced."""
    return reduce_messages(structure, "copy", reducer, [("e", value)])


def messages(structure: Structure, operator: str, operands: Operands) -> Tensor:
    """A builtin message for every edge."""
    message, fields = _builtin(operator, operands)
    return passing.apply_edges(structure, fields, fields, fields, message)["m"]


def softmax(structure: Structure, logits: Tensor, end: End) -> Tensor:
    """The softmax of one row for each edge, among the edges that share that end."""
    if not logits.is_floating_point() or logits.dtype not in ELEMENT_TYPES:
        raise DGLError(f"a softmax needs a floating-point dtype, got {logits.dtype}")
    return _by_end("edge_softmax", structure, logits, end)


def sum_edges(structure: Structure, value: Tensor, end: End) -> Tensor:
    """For each node, the sum of the rows of the edges that have it as that end."""
    return _by_end("sum_edges", structure, value, end)


def _by_end(name: str, structure: Structure, rows: Tensor, end: End) -> Tensor:
    if torch.compiler.is_dynamo_compiling():
        return traced.by_end(name, structure, rows, end)
    return program_by_end(name, structure, rows, end)(structure.native, rows)[0]
