"""The region that a traced user function stands for."""

from collections.abc import Hashable, Sequence
from typing import Any

import torch
from torch import Tensor

from edgewise.capture.aten import AtenGraph
from edgewise.capture.hoisting import Operand
from edgewise.capture.importer import Computation, Importer
from edgewise.ir_text import Builder, Location, Type, Value
from edgewise.passing.call import Call, Phase
from edgewise.passing.plan import Getter, OpWriter

_ID = Type((), torch.int64)


class CapturedStage:
    """Raises ``NotCompilable`` if the graph cannot be imported.

    An input's key is (role, field name), or ("id", whose). ``types`` has the type of its rows.
    """

    def __init__(
        self, graph: AtenGraph, types: dict[Any, Type], phase: Phase, label: str, place: Location
    ) -> None:
        self.label = label
        self._graph = graph
        self._types = types
        self._phase = phase
        self._place = place
        rehearsal = self._importer(_Rehearsal())
        self.outputs: dict[Any, Type] = {key: row.type for key, row in rehearsal.run().items()}
        self._needed = rehearsal.needed()

    def emit(self, op: OpWriter) -> dict[Any, Value]:
        results = self._importer(op).run(self._needed)
        op.builder.location = self._place
        return results

    def _importer(self, op: "OpWriter | _Rehearsal") -> Importer:
        return Importer(self._graph, _Region(op, self._phase, self._types), self._place)


class _Rehearsal:
    """Stands in for an ``OpWriter``, to learn a stage's result types before there is an op."""

    position = 0
    stores_results = True

    def __init__(self) -> None:
        self.builder = Builder()

    def argument(self, key: Hashable, type: Type, getter: object) -> Value:
        return Value("%unused", type)

    def rows(self, role: str, key: Hashable, type: Type, getter: object) -> Value:
        return Value("%unused", type)

    def look_up(self, role: str, rows: Value, ids: Value) -> Value:
        return Value("%unused", Type(rows.type.shape[1:], rows.type.dtype))

    def field(self, role: str, name: str, type: Type) -> Value:
        type.require_supported()
        return Value("%unused", type.with_rows() if role == "mailbox" else type)

    def ids(self, kind: str) -> Value:
        return self.field(kind, "", _ID)

    def random_stream(self) -> tuple[Value, int]:
        return Value("%unused", _ID), 0


class _Region:
    """What the importer asks for, in terms of the op. The tables are "src", "dst" and "edge"."""

    def __init__(self, op: OpWriter | _Rehearsal, phase: Phase, types: dict[Any, Type]) -> None:
        self.builder = op.builder
        self.own_table: Hashable | None = "edge" if phase == "message" else None
        self.rounds_results = op.stores_results
        self._op = op
        self._phase = phase
        self._types = types

    def input(self, key: Any) -> Value:
        role, name = key
        type = self._types[key]
        if role != "id":
            return self._op.field(role, name, type)
        ids = self._op.ids(name)
        return (
            ids if type == _ID else self.builder.op(f"arith.trunci {ids} : {_ID} to {type}", type)
        )

    def table_of(self, key: Any) -> Hashable | None:
        role, name = key
        if role == "id":
            return "dst" if name == "node" else str(name)
        return role if role in ("src", "dst", "edge") else None

    def computed(self, key: Hashable, table: Any, type: Type, how: Computation) -> Value:
        if table is None:
            return self._op.argument((self._op.position, key), type, self._getter(how))
        return self._op.rows(table, (self._op.position, key), type, self._getter(how))

    def looked_up(self, table: Any, rows: Operand, ids: Operand) -> Value:
        wholes = (self.computed(key, None, type.with_rows(), how) for key, type, how in (rows, ids))
        return self._op.look_up(table, *wholes)

    def _getter(self, how: Computation) -> Getter:
        position = self._op.position
        return lambda call: how(_Evaluation(call, position))

    def mailbox(self) -> Value:
        return self._op.ids("mailbox")

    def random(self, per_message: bool) -> tuple[Value, int, Value]:
        if self._phase == "message":
            return *self._op.random_stream(), self._op.ids("edge")
        return *self._op.random_stream(), self._op.ids("mailbox" if per_message else "node")


class _Evaluation:
    __slots__ = ("_call", "_position", "closure")

    def __init__(self, call: Call, position: int) -> None:
        self._call = call
        self._position = position
        self.closure: Sequence[Any] = call.closures[position]

    @property
    def memo(self) -> dict[Hashable, Any]:
        return self._call.hoisted.setdefault(self._position, {})

    def count(self, table: Hashable) -> int:
        structure = self._call.structure
        if table == "edge":
            return structure.num_edges
        return structure.num_src if table == "src" else structure.num_dst

    def is_in_order(self) -> bool:
        selection = self._call.selection
        if selection is None or selection.kind != "edges":
            return True
        in_order = torch.arange(self.count("edge"), device=selection.ids.device)
        return torch.equal(selection.ids.long(), in_order)

    def whole(self, key: Any, table: Hashable) -> Tensor:
        rows, owner = self._own_rows(key), key[1] if key[0] == "id" else key[0]
        if table == "edge" and owner != "edge":
            return rows.index_select(0, self._call.structure.end(owner))
        return rows

    def _own_rows(self, key: Any) -> Tensor:
        call, (role, name) = self._call, key
        if role != "id":
            return call.fields[role][name]
        if name == "edge" and call.edge_ids is not None:
            return call.edge_ids.to(call.structure.idtype)
        return torch.arange(
            self.count(name), dtype=call.structure.idtype, device=call.structure.device
        )
