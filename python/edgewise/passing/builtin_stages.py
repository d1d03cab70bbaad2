"""The regions that builtin functions stand for."""

import functools
import math

import numpy as np
import torch

from edgewise.errors import DGLError
from edgewise.function import MessageFunction, ReduceFunction
from edgewise.ir_text import ELEMENT_TYPES, Location, Type, Value
from edgewise.passing.call import Frames, Role, row_type
from edgewise.passing.plan import OpWriter, Stage

_ROLES: dict[str, Role] = {"u": "src", "v": "dst", "e": "edge"}


def message_stage(builtin: MessageFunction, frames: Frames) -> Stage:
    """Raises ``DGLError`` for a field that is missing or does not fit."""
    return _message(builtin, *[row_type(frames, _ROLES[t], name) for t, name in builtin.operands])


def reduce_stage(builtin: ReduceFunction, frames: Frames) -> Stage:
    """Raises ``DGLError`` for a message that is missing or does not fit."""
    return _reducer(builtin, row_type(frames, "mailbox", builtin.msg_field))


class _Message:
    def __init__(self, builtin: MessageFunction, *types: Type) -> None:
        self.label = repr(builtin)
        self._builtin = builtin
        self._types = types
        self._operator = builtin.operator
        self._shapes = [tuple(type.shape) for type in types]
        if types[0].dtype not in ELEMENT_TYPES:
            raise DGLError(f"{builtin!r} cannot send a field of dtype {types[0].dtype}")
        shape = self._shapes[0] if self._operator == "copy" else self._combined_shape()
        self._result = Type(shape, types[0].dtype)
        self.outputs = {builtin.out_field: self._result}

    def _combined_shape(self) -> tuple[int, ...]:
        lhs, rhs = self._types
        if lhs.dtype != rhs.dtype or not lhs.dtype.is_floating_point:
            raise DGLError(
                f"{self.label} needs one floating-point dtype, got {lhs.dtype} and {rhs.dtype}"
            )
        if self._operator == "scale" and math.prod(rhs.shape) == 1:
            self._shapes[1] = ()
        if self._operator == "scale" or (self._operator == "dot" and not any(self._shapes)):
            self._operator = "mul"
        mismatch = DGLError(
            f"{self.label} cannot combine rows of shapes {tuple(lhs.shape)} and {tuple(rhs.shape)}"
        )
        try:
            shape = np.broadcast_shapes(*self._shapes)
        except ValueError:
            raise mismatch from None
        if self._operator != "dot":
            return shape
        self._shapes = [operand or (1,) for operand in self._shapes]
        if self._shapes[0][-1] != self._shapes[1][-1]:
            raise mismatch
        return (*shape[:-1], 1)

    def emit(self, op: OpWriter) -> dict[str, Value]:
        builtin, builder = self._builtin, op.builder
        builder.location = Location(f"<{builtin.name}>", 0)
        result, *others = [
            builder.reshape(op.field(_ROLES[target], name, type), shape)
            for (target, name), type, shape in zip(
                builtin.operands, self._types, self._shapes, strict=True
            )
        ]
        for rhs in others:
            result = builder.op(
                f"graph.binary {self._operator} {result}, {rhs} : {result.type}, {rhs.type} "
                f"-> {self._result}",
                self._result,
            )
        return {builtin.out_field: result}


class _Reducer:
    def __init__(self, builtin: ReduceFunction, type: Type) -> None:
        countable = type.dtype != torch.bool and builtin.name != "mean"
        if type.dtype not in ELEMENT_TYPES or not (type.dtype.is_floating_point or countable):
            raise DGLError(f"{builtin!r} cannot reduce messages of dtype {type.dtype}")
        self.label = repr(builtin)
        self.outputs = {builtin.out_field: type}
        self._builtin = builtin
        self._type = type

    def emit(self, op: OpWriter) -> dict[str, Value]:
        name, message, out = self._builtin
        op.builder.location = Location(f"<{name}>", 0)
        mailbox = op.field("mailbox", message, self._type)
        # A user function's half-precision messages arrive as f32.
        held = Type(self._type.shape, mailbox.type.dtype)
        result = op.builder.op(f"graph.aggregate {name} {mailbox} : {mailbox.type} -> {held}", held)
        if held != self._type:
            result = op.builder.op(f"arith.truncf {result} : {held} to {self._type}", self._type)
        return {out: result}


_message = functools.lru_cache(maxsize=4096)(_Message)
_reducer = functools.lru_cache(maxsize=4096)(_Reducer)
