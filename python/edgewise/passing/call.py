"""What one message passing call works on."""

import functools
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor

from edgewise.errors import DGLError
from edgewise.function import MessageFunction, ReduceFunction
from edgewise.ir_text import Type
from edgewise.rows import refusal
from edgewise.structure import Structure

Fields = Mapping[str, Tensor]
UserFunction = Callable[[Any], Fields]
Function = MessageFunction | ReduceFunction | UserFunction
Functions = Function | Sequence[Function]

# A message function reads "src", "dst" and "edge", and a reducer "mailbox" and "dst". An apply
# function reads "node": the reduced fields, and behind them those of "dst".
Role = Literal["src", "dst", "edge", "mailbox", "node"]
Phase = Literal["message", "reduce", "apply"]

# Messages and reduced values exist only inside the kernel, so they are known by type alone.
Frames = dict[Role, Mapping[str, Tensor | Type]]

Relation = tuple[str, str, str]
UNTYPED = ("_N", "_E", "_N")

_OWNERS = {"src": "source", "dst": "destination", "mailbox": "message"}


class Selection(NamedTuple):
    """Which edges send: the in-edges of nodes, the out-edges of nodes, or edges by id."""

    kind: Literal["pull", "push", "edges"]
    ids: Tensor


@dataclass(slots=True)
class Call:
    """A graph and its fields. ``closures`` has the tensors that each function closes over."""

    structure: Structure
    fields: dict[Role, Fields]
    selection: Selection | None = None
    # The ids that a user sees, where the structure holds a part of their graph.
    edge_ids: Tensor | None = None
    relation: Relation = UNTYPED
    # The whole graph's edge fields then, which tell their types without a gather.
    all_edge_fields: Fields | None = None
    closures: list[Sequence[Any]] = field(default_factory=list)
    # For each function, the values that PyTorch has computed ahead of the kernel.
    hoisted: dict[int, dict[Hashable, Any]] = field(default_factory=dict)


class MissingField(DGLError, KeyError):
    """A field that is not there. DGL raises ``KeyError`` for one."""

    __str__ = Exception.__str__


class SparseField(DGLError):
    """A field that no kernel can read."""


def describe_field(role: Role, name: object) -> str:
    """What to call a field in a message."""
    return f"{_OWNERS.get(role, role)} field {name!r}"


def missing_field(role: Role, name: object, present: Sequence[str]) -> MissingField:
    """The error for reading ``name``."""
    return MissingField(f"there is no {describe_field(role, name)}; there are {list(present)}")


def row_type(frames: Frames, role: Role, name: str) -> Type:
    """The type of one row of a field, which kernels can read only if it is dense."""
    try:
        value = frames[role][name]
    except KeyError:
        raise missing_field(role, name, list(frames[role])) from None
    if isinstance(value, Type):
        return value
    if value.layout is not torch.strided:
        raise SparseField(refusal(describe_field(role, name)))
    return Type(value.shape[1:], value.dtype)


def name_of(function: object) -> str:
    """What to call a user function in a message."""
    while isinstance(function, functools.partial):
        function = function.func
    name = getattr(function, "__qualname__", type(function).__name__)
    return name.rpartition("<locals>.")[2]
