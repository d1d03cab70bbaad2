"""The store of several processes. Each has a copy of every dense key, and its rows of every table.

A call first checks its arguments and tells the others the outcome, so that it fails in all or none.
"""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from edgewise import _native
from edgewise.kv.arguments import (
    NOTHING,
    Key,
    Outputs,
    Rows,
    Value,
    ValueType,
    as_key,
    as_row_ids,
    is_list,
    outputs_of,
    type_of,
    values_of,
)
from edgewise.kv.shards import Route, check_row_ids, pieces_of
from edgewise.kv.store import KVStore, row_sparse
from edgewise.sparse import SparseTensor


def _summed(key: Key, values: list[Value]) -> Value:
    try:
        ids, total = _native.kv_sum([*values])
    except (TypeError, ValueError) as error:
        raise type(error)(f"key {key!r}: {error}") from None
    return total if ids is None else Rows(tuple(values[0].shape), ids, total)


def _terms(key: Key, value: Value) -> tuple[Any, ...]:
    return key, "row-sparse" if isinstance(value, Rows) else "dense", *type_of(value)[:2]


class DistributedStore(KVStore):
    """Every worker makes the same calls in the same order, except that any may read a dense key."""

    def _has_table(self, key: Any) -> bool:
        keys = key if is_list(key) else [key]
        return any(as_key(each) in self._tables for each in keys)

    def _broadcast(self, key: Any, value: Any, out: Any) -> None:
        workers = self._workers
        with workers.lock:
            with workers.together("init") as agreement:
                values = [(name, _summed(name, [given])) for name, given in values_of(key, value)]
                types = {name: type_of(given) for name, given in values}
                outputs = self._checked_outputs(key, out, types)
                routes = {
                    name: Route.to_owners(workers, v.ids[: 0 if self.rank else None], v.shape[0])
                    for name, v in values
                    if isinstance(v, Rows)
                }
                agreement.note = {name: route.counts for name, route in routes.items()}
                agreement.terms = (
                    [(*_terms(name, given), types[name].device.type) for name, given in values],
                    [name for name, _ in outputs.buffers if name in routes],
                )
            own: list[tuple[Key, Value]] = []
            for name, given in values:
                if isinstance(given, Rows):
                    arrived = routes[name].send([n[name] for n in agreement.notes], given.values)
                    given = Rows(self._own(types[name], is_table=True).shape, *arrived)
                else:
                    workers.broadcast(given)
                own.append((name, given))
            self._add(own, {name: types[name].shape[0] for name in routes})
            self._push_and_fill([], outputs)

    def _pushpull(self, key: Any, value: Any, out: Any) -> None:
        if value is NOTHING and not self._has_table(key):
            return super()._pushpull(key, value, out)
        workers = self._workers
        with workers.lock:
            with workers.together("pull" if value is NOTHING else "push") as agreement:
                sums = {} if value is NOTHING else self._sums(key, value)
                outputs = self._checked_outputs(key, out, {})
                routes = {
                    name: Route.to_owners(workers, total.ids, total.shape[0])
                    if name in self._tables
                    else Route.to_all(workers, total.ids)
                    for name, total in sums.items()
                    if isinstance(total, Rows)
                }
                agreement.note = {name: route.counts for name, route in routes.items()}
                agreement.terms = (
                    [_terms(name, total)[:2] for name, total in sums.items()],
                    [name for name, _ in outputs.buffers if name in self._tables],
                    repr(self._built_in() or (self._updater and "a function")),
                )
            dense = {name: total for name, total in sums.items() if not isinstance(total, Rows)}
            for name, total in list(sums.items()):
                if isinstance(total, Rows):
                    arrived = routes[name].send([n[name] for n in agreement.notes], total.values)
                    sums[name] = Rows(self._own_type(name).shape, *arrived)
            sums.update(zip(dense, workers.add_up([*dense.values()]), strict=True))
            self._push_and_fill([*sums.items()], outputs)

    def _sums(self, key: Any, value: Any) -> dict[Key, Value]:
        """This worker's share of each key's sum, on the key's device. A table's is row-sparse."""
        by_key: dict[Key, list[Value]] = {}
        for name, given in values_of(key, value):
            by_key.setdefault(name, []).append(given)
        sums: dict[Key, Value] = {}
        for name, values in by_key.items():
            whole, total = self._type(name), _summed(name, values)
            whole.require(name, *type_of(total)[:2])
            if isinstance(total, Rows):
                total = Rows(total.shape, total.ids.to(whole.device), total.values.to(whole.device))
            else:
                total = total.to(whole.device)
                if name in self._tables:
                    total = Rows(whole.shape, torch.arange(len(total), device=whole.device), total)
            sums[name] = total
        return sums

    def _checked_outputs(self, key: Any, out: Any, new: dict[Key, ValueType]) -> Outputs:
        outputs = outputs_of(key, out)
        for name, buffer in outputs.buffers:
            (new.get(name) or self._type(name)).require(name, buffer.shape, buffer.dtype)
        return outputs

    def _push_and_fill(self, sums: list[tuple[Key, Value]], outputs: Outputs) -> None:
        copies = [(name, buffer) for name, buffer in outputs.buffers if name not in self._tables]
        self._native.pushpull(sums, copies, self._call_function)
        for name, buffer in outputs.buffers:
            for piece in pieces_of(buffer.shape, buffer.dtype) if name in self._tables else ():
                buffer[piece] = self.pull_rows(name, torch.arange(piece.start, piece.stop))
        outputs.deliver()

    def _call_function(self, key: Key, ids: Tensor | None, total: Tensor, stored: Tensor) -> None:
        with self._workers.together("the updater"):
            super()._call_function(key, ids, total, stored)

    def pull_rows(self, key: Key, row_ids: Any) -> Tensor:
        if not self._has_table([key]):
            return super().pull_rows(key, row_ids)
        return self._fetch(as_key(key), row_ids, NOTHING, distinct=False)[1]

    def _row_sparse_pull(self, key: Key, row_ids: Any, out: Any) -> SparseTensor:
        if key not in self._tables:
            return super()._row_sparse_pull(key, row_ids, out)
        return row_sparse(self._type(key).shape, *self._fetch(key, row_ids, out, distinct=True))

    def _fetch(self, key: Key, row_ids: Any, out: Any, distinct: bool) -> tuple[Tensor, Tensor]:
        with self._workers.lock:
            with self._workers.together("a pull of rows") as agreement:
                whole, ids = self._check_row_sparse_pull(key, out), as_row_ids(row_ids)
                if distinct:
                    check_row_ids(ids, whole.shape[0])  # While their positions are the caller's.
                    ids = torch.unique(ids)
                route = Route.to_owners(self._workers, ids.to(whole.device), whole.shape[0])
                agreement.terms, agreement.note = key, route.counts
            rows = route.fetch(agreement.notes, partial(self._native.pull_rows, key))
        return ids, rows.to(ids.device)
