"""Message passing within a model that is compiled or exported. Dynamo traces all of this file.

A function here gives None for a call that must end the traced graph, and run as it does outside.
"""

import threading
from collections.abc import Sequence
from typing import Any

from torch import Tensor

from edgewise import symbolic
from edgewise.errors import DGLError
from edgewise.function import MessageFunction, ReduceFunction
from edgewise.passing import eager, operators
from edgewise.passing.call import UNTYPED, Call, Fields, Role, Selection
from edgewise.structure import End, Structure

_ROLES: dict[str, Role] = {"u": "src", "v": "dst", "e": "edge"}


class _Backend(threading.local):
    # Whether it is Edgewise's own, which fuses gathers. Another one would store them.
    fuses = False


backend = _Backend()


def _backend_fuses() -> bool:
    return backend.fuses


# As torch.compiler.assume_constant_result does, which would import Dynamo for every user.
_backend_fuses._dynamo_marked_constant = True  # type: ignore[attr-defined]


class _Unsuited(Exception):
    """A field is missing or sparse, or may be a type by which a large row is looked up."""


class _FloatFields(dict[str, Tensor]):
    def __init__(self, fields: Fields) -> None:
        self._fields = fields

    def __contains__(self, name: object) -> bool:
        return name in self._fields

    def __iter__(self) -> Any:
        return iter(self._fields)

    def __getitem__(self, name: str) -> Tensor:
        value = _dense(self._fields, name)
        if not value.is_floating_point():
            raise _Unsuited
        return value


def _dense(fields: Fields, name: str) -> Tensor:
    if name not in fields or not isinstance(fields[name], Tensor):
        raise _Unsuited
    return fields[name]


def _edges(structure: Structure) -> tuple[Tensor, Tensor, int, int]:
    return structure.end("src"), structure.end("dst"), structure.num_src, structure.num_dst


def _as_list(functions: Any) -> Sequence[Any]:
    return functions if type(functions) in (list, tuple) else (functions,)


def _operands(call: Call, message: MessageFunction) -> list[Tensor]:
    return [_dense(call.fields[_ROLES[target]], name) for target, name in message.operands]


def _is_exported(structure: Structure) -> bool:
    return isinstance(structure, symbolic.SymbolicStructure)


def _send(call: Call, message: Any) -> dict[str, Tensor]:
    if not isinstance(message, MessageFunction):
        if _is_exported(call.structure):
            return eager.send(call, message)
        if not _backend_fuses() or not callable(message):
            raise _Unsuited
        fields: dict[Role, Fields] = {r: _FloatFields(own) for r, own in call.fields.items()}
        return eager.send(Call(call.structure, fields, relation=call.relation), message)
    operands = _operands(call, message)
    sent = operators.GSDDMM(*_edges(call.structure), operators.name_of(message), operands)
    if _backend_fuses() or _is_exported(call.structure):
        # The operator has checked the operands, and is dropped with its unused result.
        sent = _spelled_out(call.structure, message, operands).reshape(sent.shape)
    return {message.out_field: sent}


def _spelled_out(structure: Structure, message: MessageFunction, operands: list[Tensor]) -> Tensor:
    rank, rows = max([x.dim() for x in operands]), []
    for (target, _), x in zip(message.operands, operands, strict=True):
        if target != "e":
            x = x.index_select(0, structure.end("src" if target == "u" else "dst"))
        while x.dim() < rank:
            x = x.unsqueeze(1)
        rows.append(x)
    if message.operator == "copy":
        return rows[0].clone()
    lhs, rhs = rows
    if message.operator in ("add", "sub"):
        return lhs + rhs if message.operator == "add" else lhs - rhs
    result = lhs / rhs if message.operator == "div" else lhs * rhs
    return result.sum(-1) if message.operator == "dot" and rank > 1 else result


def _send_and_reduce(call: Call, messages: Sequence[Any], reducers: Sequence[Any]) -> Fields:
    builtins, sent, fuses = {}, {}, _backend_fuses() or _is_exported(call.structure)
    for message in messages:
        if isinstance(message, MessageFunction) and not fuses:
            builtins[message.out_field] = operators.name_of(message), _operands(call, message)
        else:
            sent.update(_send(call, message))
    builtins.update({name: ("copy_e", [rows]) for name, rows in sent.items()})
    reduced = {}
    for reducer in reducers:
        if not isinstance(reducer, ReduceFunction):
            reduced.update(eager.reduce_symbolically(call, sent, reducer))
            continue
        if reducer.msg_field not in builtins:
            raise _Unsuited
        name, operands = builtins[reducer.msg_field]
        edges = _edges(call.structure)
        reduced[reducer.out_field] = operators.GSPMM(*edges, name, reducer.name, operands)
    return reduced


def _untraceable(structure: Structure) -> dict[str, Tensor] | None:
    if _is_exported(structure):
        raise DGLError("only calls on all edges are exported")
    return None


def send_and_reduce(
    structure: Structure,
    src: Fields,
    dst: Fields,
    edge: Fields,
    message: Any,
    reduce: Any,
    apply: Any = None,
    selection: Selection | None = None,
    relation: Any = UNTYPED,
) -> dict[str, Tensor] | None:
    """As the engine's, for all edges. Only an export takes a user's reducer."""
    reducers = _as_list(reduce)
    are_builtin = [isinstance(reducer, ReduceFunction) for reducer in reducers]
    if selection is not None or not reducers or not (all(are_builtin) or _is_exported(structure)):
        return _untraceable(structure)
    call = Call(structure, {"src": src, "dst": dst, "edge": edge}, relation=relation)
    try:
        reduced = dict(_send_and_reduce(call, _as_list(message), reducers))
    except _Unsuited:
        return None
    if apply is None:
        return reduced
    return eager.apply_and_write(call, reduced, apply, type(reduce) in (list, tuple))


def apply_edges(
    structure: Structure,
    src: Fields,
    dst: Fields,
    edge: Fields,
    function: Any,
    edge_ids: Tensor | None = None,
    relation: Any = UNTYPED,
) -> dict[str, Tensor] | None:
    """As the engine's, for all edges."""
    call = Call(structure, {"src": src, "dst": dst, "edge": edge}, relation=relation)
    if edge_ids is not None or not _as_list(function):
        return _untraceable(structure)
    results = {}
    try:
        for message in _as_list(function):
            results.update(_send(call, message))
    except _Unsuited:
        return None
    return results


def by_end(name: str, structure: Structure, rows: Tensor, end: End) -> Tensor:
    """What ``by_end.program_by_end`` computes."""
    src, dst, num_src, num_dst = _edges(structure)
    edges = (src, dst, num_src, num_dst) if end == "dst" else (dst, src, num_dst, num_src)
    result: Tensor = (
        operators.EDGE_SOFTMAX(*edges, rows)
        if name == "edge_softmax"
        else operators.GSPMM(*edges, "copy_e", "sum", [rows])
    )
    return result
