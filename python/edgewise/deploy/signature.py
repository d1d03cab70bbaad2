"""The arguments of an exported function, each of which is added when it is first used."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from edgewise.ir_text import Type, Value, quoted, type_list

GRAPH_TYPE = "!graph.graph<i32>"


class Argument(NamedTuple):
    """``source`` tells ``load`` how to get it from a call's arguments."""

    value: str
    type: str
    name: str
    description: str
    source: dict[str, Any]


class Signature:
    """``order`` has the paths of the inputs, as the model takes them."""

    def __init__(self, order: Sequence[str]) -> None:
        self._order = list(order)
        self._inputs: dict[str, Argument] = {}
        self._weights: dict[str, Value] = {}

    def add(self, name: str, type: object, description: str, **source: Any) -> str:
        """The value of the input with that name."""
        argument = Argument(f"%input{len(self._inputs)}", str(type), name, description, source)
        return self._inputs.setdefault(name, argument).value

    def describe(self, name: str, description: str, **source: Any) -> None:
        """Add what has been learnt about an input."""
        old = self._inputs[name]
        self._inputs[name] = old._replace(description=description, source=old.source | source)

    def seed(self) -> str:
        description = "the random seed, of which the sample is a function"
        return self.add("seed()", Type((), torch.int64), description, kind="seed")

    def weight(self, name: str, example: Tensor) -> Value:
        type = Type(tuple(example.shape), example.dtype)
        return self._weights.setdefault(name, Value(f"%weight{len(self._weights)}", type))

    @property
    def inputs(self) -> list[Argument]:
        """In the model's order. One that is made from another follows it."""
        places = {path: place for place, path in enumerate(self._order)}
        return sorted(
            self._inputs.values(),
            key=lambda a: (places.get(a.source.get("path", ""), len(places)), a.name not in places),
        )

    def function(
        self, body: Sequence[str], results: Sequence[tuple[Value, str, str]], state: Sequence[str]
    ) -> str:
        """The text. Each result has a name and a description, and ``state`` names all weights."""
        arguments = [f"{a.value}: {a.type} {_label(a.name, a.description)}" for a in self.inputs]
        for name, value in self._weights.items():
            arguments.append(f"{value}: {value.type} {{graph.weight = {quoted(name)}}}")
        types = ", ".join(f"{value.type} {_label(*label)}" for value, *label in results)
        unread = ", ".join(quoted(name) for name in state if name not in self._weights)
        values = [value for value, *_ in results]
        ending = f"return {', '.join(map(str, values))} : {type_list(v.type for v in values)}"
        return (
            "func.func @forward(\n    " + ",\n    ".join(arguments) + f")\n    -> ({types})\n"
            f"    attributes {{graph.unread_weights = [{unread}]}} {{\n  "
            + "\n  ".join([*body, ending])
            + "\n}\n"
        )


def _label(name: str, description: str) -> str:
    return f"{{graph.name = {quoted(name)}, graph.description = {quoted(description)}}}"
