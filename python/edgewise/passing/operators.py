"""The builtins as ``torch.library`` operators, which is how traced code calls them.

Each takes the edges' sources and destinations, and the numbers of those nodes. A message is named
"copy_u", "u_mul_e" and so on, and has an operand for each of its targets.
"""

import re
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from edgewise.errors import DGLError
from edgewise.function import MessageFunction, ReduceFunction
from edgewise.ir_text import Type
from edgewise.kept_structures import StructureSource
from edgewise.passing.builtin_stages import message_stage, reduce_stage
from edgewise.passing.by_end import program_by_end
from edgewise.passing.call import Frames
from edgewise.passing.plan import Signature, Stage, plan_for
from edgewise.program import Program
from edgewise.structure import Structure

# In the place of a reducer.
_NONE, _SOFTMAX = "none", "softmax"
_MESSAGE = re.compile(r"(?P<copy>copy)_([uve])|([uve])_(?P<op>add|sub|mul|div|dot|scale)_([uve])")

_structures = StructureSource(lambda *edges: edges, "operators")


def name_of(message: MessageFunction) -> str:
    """What the operators call a builtin."""
    targets = [target for target, _ in message.operands]
    return f"copy_{targets[0]}" if len(targets) == 1 else f"_{message.operator}_".join(targets)


def _stages(message: str, reducer: str, operands: Sequence[Tensor]) -> list[Stage]:
    match, targets = _MESSAGE.fullmatch(message), [t for t in message.split("_") if len(t) == 1]
    if not match or len(targets) != len(operands) or not all(x.dim() for x in operands):
        raise DGLError(f"there is no builtin {message!r} of {len(operands)} tensors with rows")
    if reducer not in ("sum", "mean", "max", "min", "prod", _NONE):
        raise DGLError(f"there is no builtin reducer {reducer!r}")
    types = {
        name: Type(tuple(map(int, x.shape[1:])), x.dtype)
        for name, x in zip(("lhs", "rhs"), operands, strict=False)
    }
    fields = tuple(zip(targets, types, strict=True))
    frames: Frames = {"src": types, "dst": types, "edge": types}
    builtin = MessageFunction(message, match["copy"] or match["op"], fields, "m")
    stage = message_stage(builtin, frames)
    if reducer == _NONE:
        return [stage]
    return [stage, reduce_stage(ReduceFunction(reducer, "m", "m"), {"mailbox": stage.outputs})]


def _prepared(edges: Sequence[Any], how: Sequence[Any]) -> tuple[Program, Structure]:
    structure = _structures(*edges)
    if structure is None:
        raise DGLError(f"expected as many ids below {edges[2]} as below {edges[3]}, none negative")
    message, reducer, operands = how
    if reducer == _SOFTMAX:
        return program_by_end("edge_softmax", structure, operands[0], "dst"), structure
    first, *rest = _stages(message, reducer, operands)
    return plan_for(Signature(structure.native_dtype, (first,), tuple(rest))).program, structure


def _run(edges: Sequence[Any], *how: Any) -> Tensor:
    program, structure = _prepared(edges, how)
    return program(structure.native, *how[-1])[0]


def _empty_result(rows: int, *how: Any) -> Tensor:
    operands: Sequence[Tensor] = how[-1]
    return operands[0].new_empty((rows, *_stages(*how)[-1].outputs["m"].shape))


@torch.library.custom_op("edgewise::gspmm", mutates_args=())
def gspmm(
    src: Tensor,
    dst: Tensor,
    num_src: int,
    num_dst: int,
    message: str,
    reducer: str,
    operands: list[Tensor],
) -> Tensor:
    """The messages, reduced at each destination."""
    return _run((src, dst, num_src, num_dst), message, reducer, operands)


@torch.library.custom_op("edgewise::gsddmm", mutates_args=())
def gsddmm(
    src: Tensor, dst: Tensor, num_src: int, num_dst: int, message: str, operands: list[Tensor]
) -> Tensor:
    """The message of each edge."""
    return _run((src, dst, num_src, num_dst), message, _NONE, operands)


@torch.library.custom_op("edgewise::edge_softmax", mutates_args=())
def edge_softmax(src: Tensor, dst: Tensor, num_src: int, num_dst: int, logits: Tensor) -> Tensor:
    """Among the edges of each destination."""
    return _run((src, dst, num_src, num_dst), "copy_e", _SOFTMAX, [logits])


@torch.library.custom_op("edgewise::gradients", mutates_args=())
def gradients(
    src: Tensor,
    dst: Tensor,
    num_src: int,
    num_dst: int,
    message: str,
    reducer: str,
    operands: list[Tensor],
    varied: list[int],
    cotangent: Tensor,
) -> list[Tensor]:
    """Those of the operands at the positions ``varied``, for any of the other operators."""
    program, structure = _prepared((src, dst, num_src, num_dst), (message, reducer, operands))
    derivative = program.derivative(tuple(1 + position for position in varied), (0,))
    return list(derivative(structure.native, *operands, cotangent))


gspmm.register_fake(lambda src, dst, num_src, num_dst, *how: _empty_result(num_dst, *how))
gsddmm.register_fake(lambda src, *rest: _empty_result(src.shape[0], rest[-2], _NONE, rest[-1]))
edge_softmax.register_fake(lambda *arguments: arguments[-1].new_empty(arguments[-1].shape))
gradients.register_fake(lambda *rest: [rest[-3][i].new_empty(rest[-3][i].shape) for i in rest[-2]])


def _register_gradient(op: Any, describe: Any) -> None:
    """``describe`` gives the message, the reducer and the operands of the op's last arguments."""

    def keep(ctx: Any, inputs: Sequence[Any], output: Tensor) -> None:
        message, reducer, operands = describe(*inputs[4:])
        ctx.save_for_backward(*inputs[:2], *operands)
        ctx.constants, ctx.count = (*inputs[2:4], message, reducer), len(inputs)
        ctx.varied = [position for position, x in enumerate(operands) if x.requires_grad]

    def backward(ctx: Any, cotangent: Tensor) -> tuple[Any, ...]:
        src, dst, *operands = ctx.saved_tensors
        found = gradients(src, dst, *ctx.constants, operands, ctx.varied, cotangent)
        each = list(map(dict(zip(ctx.varied, found, strict=True)).get, range(len(operands))))
        return *[None] * (ctx.count - 1), each[0] if op is edge_softmax else each

    op.register_autograd(backward, setup_context=keep)


_register_gradient(gspmm, lambda *how: how)
_register_gradient(gsddmm, lambda message, operands: (message, _NONE, operands))
_register_gradient(edge_softmax, lambda logits: ("copy_e", _SOFTMAX, [logits]))

GSPMM = torch.ops.edgewise.gspmm.default
GSDDMM = torch.ops.edgewise.gsddmm.default
EDGE_SOFTMAX = torch.ops.edgewise.edge_softmax.default
