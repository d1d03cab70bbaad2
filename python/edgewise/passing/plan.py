"""Joins the functions of a call into one surface-form op."""

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Literal, NamedTuple, Protocol

import torch
from torch import Tensor

from edgewise.devices import CPU, is_capturing
from edgewise.errors import DGLError
from edgewise.ir_text import ELEMENT_TYPES, Builder, Type, Value, type_list, typed_list
from edgewise.passing.call import Call, Phase, Role
from edgewise.program import Program
from edgewise.rows import is_sparse

Getter = Callable[[Call], Tensor]
IdKind = Literal["src", "dst", "edge", "node", "mailbox"]

_ID = Type((), torch.int64)
_PARTIAL_OPS = {
    "pull": ("pull", "nodes"),
    "push": ("push", "nodes"),
    "edges": ("send_and_recv", "edges"),
}


class Stage(Protocol):
    """A function, specialised to the types of the fields that it reads. Compared by identity."""

    label: str
    outputs: dict[str, Type]

    def __hash__(self) -> int: ...

    def emit(self, op: "OpWriter") -> dict[str, Value]:
        """Write the function's ops into the current region, and return its results by name."""


class Signature(NamedTuple):
    """All that the IR of a call depends on. Without reducers, the op is ``apply_edges``."""

    native_dtype: torch.dtype
    messages: tuple[Stage, ...]
    reducers: tuple[Stage, ...] = ()
    apply: Stage | None = None
    keeps_reduced: bool = False
    selection: str | None = None
    existing: tuple[str, ...] = ()
    has_edge_ids: bool = False


class Plan(NamedTuple):
    """A program, where its arguments come from, and the fields that its results are."""

    program: Program
    getters: tuple[Getter, ...]
    outputs: tuple[str, ...]
    label: str


class OpWriter:
    """Gives stages their inputs, adding operands and arguments as they are asked for."""

    def __init__(self, signature: Signature) -> None:
        self.builder = Builder()
        self.position = 0
        # False for messages, which only a reducer reads.
        self.stores_results = True
        self._signature = signature
        self._graph_type = f"!graph.graph<{ELEMENT_TYPES[signature.native_dtype]}>"
        self._prologue = self.builder.lines
        self._arguments: dict[Hashable, tuple[Value, Getter]] = {}
        # For each role, its whole tensors and the names of their rows in the regions.
        self._operands: dict[Role, dict[Value, Value]] = {"src": {}, "dst": {}, "edge": {}}
        self._edge_numbers: dict[str, Value] = {}
        self._messages: dict[str, Value] = {}
        self._mailboxes: dict[Value, Value] = {}
        self._reduced: dict[str, Value] = {}
        self._streams = 0

    def argument(self, key: Hashable, type: Type, getter: Getter) -> Value:
        """An argument of the function, one for each key."""
        if key not in self._arguments:
            self._arguments[key] = Value(self.builder.name(), type), getter
        return self._arguments[key][0]

    def rows(self, role: Role, key: Hashable, type: Type, getter: Getter) -> Value:
        """The current row of an argument that has one for each source, destination or edge."""
        return self._row_of(role, self.argument((role, key), type.with_rows(), getter))

    def look_up(self, role: Role, rows: Value, ids: Value) -> Value:
        """The one of ``rows`` that the current source, destination or edge has the id of."""
        found = Value(self.builder.name(), rows.type)
        self._prologue.append(
            f"{found} = graph.lookup {typed_list([rows, ids])} {self.builder.location.attribute()}"
        )
        return self._row_of(role, found)

    def field(self, role: Role, name: str, type: Type) -> Value:
        """The current row of a field, or a mailbox."""
        if role == "mailbox":
            return self._mailbox_of(self._messages[name])
        if role == "node" and name in self._reduced:
            return self._reduced[name]
        owner: Role = "dst" if role == "node" else role
        return self.rows(owner, name, type, lambda call: call.fields[owner][name])

    def ids(self, kind: IdKind) -> Value:
        """The id of this edge, of one of its ends or of this node, or a mailbox of edge ids."""
        if kind == "mailbox":
            return self._mailbox_of(self.ids("edge"))
        if kind == "node":
            return self.rows("dst", _node_ids, _ID, _node_ids)
        if kind == "edge" and self._signature.has_edge_ids:
            return self.rows("edge", _edge_ids, _ID, _edge_ids)
        if kind not in self._edge_numbers:
            numbers = self._edge_numbers[kind] = Value(self.builder.name(), _ID.with_rows())
            self._prologue.append(f"{numbers} = graph.edges %g[{kind}] : {self._graph_type}")
        return self._row_of("edge", self._edge_numbers[kind])

    def random_stream(self) -> tuple[Value, int]:
        """The call's seed, and a stream that no other op of the call has."""
        self._streams += 1
        return self.argument(_draw_seed, _ID, _draw_seed), self._streams

    def _row_of(self, role: Role, whole: Value) -> Value:
        row = Value(f"{whole}_row", Type(whole.type.shape[1:], whole.type.dtype))
        return self._operands[role].setdefault(whole, row)

    def _mailbox_of(self, message: Value) -> Value:
        mailbox = Value(f"{message}_mailbox", message.type.with_rows())
        return self._mailboxes.setdefault(message, mailbox)

    def _body(self, phase: Phase, stages: Sequence[Stage]) -> tuple[list[str], dict[str, Value]]:
        self.stores_results = phase != "message" or not self._signature.reducers
        results: dict[str, Value] = {}
        with self.builder.block() as lines:
            for stage in stages:
                results.update(stage.emit(self))
                self.position += 1
        return lines, results

    def _region(
        self, name: str, arguments: Sequence[Value], lines: list[str], results: Sequence[Value]
    ) -> str:
        ops = [*lines, f"graph.yield {typed_list(results)} {self.builder.location.attribute()}"]
        return f"{name}({_declarations(arguments)}) {{\n      " + "\n      ".join(ops) + "\n    }"

    def _into(self, results: dict[str, Value]) -> list[Value]:
        """What the rows that are not written hold."""

        def kept(name: str, type: Type) -> Value:
            if name in self._signature.existing:
                getter: Getter = lambda call: call.fields["dst"][name]  # noqa: E731
                return self.argument(("dst", name), type, getter)
            count = self.builder.emit(f"graph.count %g[dst] : {self._graph_type}")
            zero = self.builder.emit(f"arith.constant {_zero(type)} : {type.element}")
            return self.builder.op(f"tensor.splat {zero}[{count}] : {type}", type)

        return [kept(name, value.type.with_rows()) for name, value in results.items()]

    def write(self) -> Plan:
        """The whole function."""
        signature = self._signature
        message_lines, self._messages = self._body("message", signature.messages)
        results, head = self._messages, f"graph.apply_edges %g : {self._graph_type}"
        tail: list[str] = []
        sent = list(results.values())
        if signature.reducers:
            results, tail = self._reduce_and_apply()
            head, sent = self._head(results), list(self._mailboxes)
        rows = [row for operands in self._operands.values() for row in operands.values()]
        clauses = [
            head,
            *(f"{role}({typed_list(list(of))})" for role, of in self._operands.items() if of),
            self._region("message", rows, message_lines, sent),
            *tail,
        ]
        wholes = [Value(f"%r{i}", v.type.with_rows()) for i, v in enumerate(results.values())]
        types = type_list(whole.type for whole in wholes)
        op = ", ".join(map(str, wholes)) + " = " + "\n    ".join(clauses) + f" -> {types}"
        location = self.builder.location.attribute()
        body = [*self._prologue, f"{op} {location}", f"return {typed_list(wholes)} {location}"]
        arguments = [value for value, _ in self._arguments.values()]
        declarations = ", ".join(
            filter(None, [f"%g: {self._graph_type}", _declarations(arguments)])
        )
        text = f"func.func @call({declarations}) -> ({types}) {{\n  " + "\n  ".join(body) + "\n}\n"
        stages = filter(None, [*signature.messages, *signature.reducers, signature.apply])
        label = f"{head.split()[0].removeprefix('graph.')}({', '.join(s.label for s in stages)})"
        getters = tuple(getter for _, getter in self._arguments.values())
        return Plan(program_for(text), getters, tuple(results), label)

    def _reduce_and_apply(self) -> tuple[dict[str, Value], list[str]]:
        signature = self._signature
        reduce_lines, results = self._body("reduce", signature.reducers)
        reduced = list(results.values())
        if signature.apply:
            self._reduced = {
                name: Value(self.builder.name(), value.type) for name, value in results.items()
            }
            apply_lines, applied = self._body("apply", [signature.apply])
            results = {**self._reduced, **applied} if signature.keeps_reduced else applied
        if not self._mailboxes:
            self.ids("mailbox")  # The op needs a message, even if no reducer reads one.
        nodes = list(self._operands["dst"].values())
        mailboxes = list(self._mailboxes.values())
        regions = [self._region("reduce", mailboxes + nodes, reduce_lines, reduced)]
        if signature.apply:
            arguments = [*self._reduced.values(), *nodes]
            regions.append(self._region("apply", arguments, apply_lines, list(results.values())))
        return results, regions

    def _head(self, results: dict[str, Value]) -> str:
        if self._signature.selection is None:
            return f"graph.update_all %g : {self._graph_type}"
        op, keyword = _PARTIAL_OPS[self._signature.selection]
        ids_type = Type((), self._signature.native_dtype).with_rows()
        ids = self.argument(_selected_ids, ids_type, _selected_ids)
        head = f"graph.{op} %g : {self._graph_type} {keyword}({typed_list([ids])})"
        if self._signature.existing:
            head += f" into({typed_list(self._into(results))})"
        return head


def _declarations(values: Sequence[Value]) -> str:
    return ", ".join(f"{value}: {value.type}" for value in values)


def _zero(type: Type) -> str:
    return "0.0" if type.dtype.is_floating_point else "0"


def _selected_ids(call: Call) -> Tensor:
    assert call.selection is not None
    return call.selection.ids.to(call.structure.native_dtype)


def _edge_ids(call: Call) -> Tensor:
    assert call.edge_ids is not None
    return call.edge_ids.long()


def _node_ids(call: Call) -> Tensor:
    return torch.arange(call.structure.num_dst, device=call.structure.device)


def _draw_seed(call: Call) -> Tensor:
    return draw_seed(call.structure.device)


def draw_seed(device: torch.device) -> Tensor:
    """From PyTorch's generator, for a program on that device."""
    # A CUDA graph would keep the host's seed for ever, but the GPU draws anew at each replay.
    home = device if is_capturing(device) else CPU
    return torch.empty((), dtype=torch.int64, device=home).random_()


def check_partial_write(name: str, old: Tensor, new: Type) -> None:
    """Refuse to write some rows of a field with rows of another type."""
    if is_sparse(old):
        raise DGLError(
            f"cannot write dense rows into part of the sparse field {name!r}; write another "
            "field, or make this one dense with to_dense()"
        )
    if (old.shape[1:], old.dtype) != new:
        raise DGLError(
            f"cannot write rows of shape {tuple(new.shape)} and dtype {new.dtype} into part of the "
            f"field {name!r}, whose rows have shape {tuple(old.shape[1:])} and dtype {old.dtype}"
        )


# Functions that differ only in field names, or in what Dynamo guards on, share a program.
program_for = functools.lru_cache(maxsize=1024)(Program)


@functools.lru_cache(maxsize=4096)
def plan_for(signature: Signature) -> Plan:
    """The plan of every call with this signature."""
    return OpWriter(signature).write()
