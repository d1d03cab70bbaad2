"""The table of rules."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import torch

aten = torch.ops.aten
Function = TypeVar("Function", bound=Callable[..., Any])


class Rule(NamedTuple):
    """``function`` takes the importer, then the op's arguments: as arrays, or else as nodes."""

    function: Callable[..., Any]
    takes_nodes: bool


RULES: dict[Any, Rule] = {}


def rule(*names: str, takes_nodes: bool = False) -> Callable[[Function], Function]:
    """Register a rule for ATen ops, named as "add.Tensor", or as "neg" for the default overload."""

    def register(function: Function) -> Function:
        for name in names:
            op, _, overload = name.partition(".")
            RULES[getattr(getattr(aten, op), overload or "default")] = Rule(function, takes_nodes)
        return function

    return register
