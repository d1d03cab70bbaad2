"""The store of one process."""

from collections.abc import Callable
from typing import Any, TypeAlias

import torch
from torch import Tensor

from edgewise import _native
from edgewise.devices import Device
from edgewise.kv import checkpoint
from edgewise.kv.arguments import (
    NOTHING,
    Key,
    Rows,
    Value,
    ValueType,
    as_key,
    as_row_ids,
    check_row_sparse_output,
    is_list,
    is_list_of_vectors,
    outputs_of,
    row_requests,
    values_of,
)
from edgewise.kv.shards import Shard, own_rows, read_own_rows
from edgewise.kv.updaters import STATE_NAMES, BuiltIn
from edgewise.kv.workers import Workers
from edgewise.sparse import SparseTensor
from edgewise.sparse.inputs import as_usable_device
from edgewise.sparse.pattern import assemble

Updater: TypeAlias = Callable[[Any, Any, Tensor], object] | BuiltIn | None


def row_sparse(shape: tuple[int, ...], ids: Tensor, rows: Tensor) -> SparseTensor:
    """From ids that strictly ascend."""
    return SparseTensor(assemble("row_sparse", shape, None, ids, rows, is_coalesced=True))


class KVStore:
    """Values by key, which any thread may push and pull. Make one with ``create``.

    A key is an integer or a string, or a list of them with a value for each. A value is a tensor, a
    NumPy array or a row-sparse tensor, or a list of those to sum. An unknown key raises KeyError, a
    wrong dtype or kind of key TypeError, and a wrong shape or id ValueError. A call that raises has
    changed nothing. Calls have finished on return, so MXNet's ``priority`` has no effect.
    """

    def __init__(self, name: str, workers: Workers | None = None) -> None:
        self.type = name
        self._workers = workers or Workers()
        self._native = _native.Store(is_local=name == "local")
        self._updater: Updater = None
        # The function that the runtime calls. It stays until the runtime has stopped doing that.
        self._function: Any = None
        # The keys whose rows are dealt out among the workers, and their numbers of rows.
        self._tables: dict[Key, int] = {}

    @property
    def rank(self) -> int:
        """This worker's number."""
        return self._workers.rank

    @property
    def num_workers(self) -> int:
        """The number of processes."""
        return self._workers.size

    def __repr__(self) -> str:
        return f"KVStore({self.type!r}, rank={self.rank}, num_workers={self.num_workers})"

    def init(self, key: Any, value: Any) -> None:
        """Adds keys with copies of the first worker's values. A row-sparse value makes a table."""
        self._broadcast(key, value, NOTHING)

    def init_table(self, key: Key, rows: Any, num_rows: int | None = None) -> None:
        """Adds a table of which each worker reads only its own rows.

        ``rows`` is an array, such as a memory-mapped file, or else a function from a vector of ids
        to those rows, and then ``num_rows`` is needed.
        """
        with self._workers.lock:
            with self._workers.together("init_table") as agreement:
                key = as_key(key)
                num_rows, own = read_own_rows(self._workers, rows, num_rows)
                # One worker may have a NumPy array where another has a tensor.
                dtype = str(own.dtype).removeprefix("torch.")
                agreement.terms = key, num_rows, tuple(own.shape[1:]), dtype
            self._add([(key, own)], {key: num_rows})

    def broadcast(self, key: Any, value: Any, out: Any, priority: int = 0) -> None:
        """``init``, and then ``pull``."""
        self._broadcast(key, value, out)

    def push(self, key: Any, value: Any, priority: int = 0) -> None:
        """Sums each key's values. The sum goes to the updater, or replaces the stored value."""
        self._pushpull(key, value, NOTHING)

    def pull(self, key: Any, out: Any = None, priority: int = 0) -> Any:
        """Copies each key's value to all its outputs, or to a new tensor. Returns those."""
        if out is None:
            fresh = [self._type(as_key(each)).empty() for each in (key if is_list(key) else [key])]
            out = fresh if is_list(key) else fresh[0]
        self._pushpull(key, NOTHING, out)
        return out

    def pushpull(self, key: Any, value: Any, out: Any = None, priority: int = 0) -> None:
        """``push`` and ``pull`` as one step. Without ``out``, the values are overwritten."""
        self._pushpull(key, value, value if out is None else out)

    def row_sparse_pull(
        self, key: Any, out: Any = None, priority: int = 0, row_ids: Any = None
    ) -> Any:
        """Those rows, each once and by ascending id, as a row-sparse tensor on the ids' device.

        ``out``, if given, is such a tensor or a list of them, and is filled and returned. Several
        keys or outputs share one vector of ids, or have one each.
        """
        if row_ids is None:
            raise TypeError("row_sparse_pull needs row_ids")
        requests = row_requests(key, out, row_ids)
        results = [self._row_sparse_pull(*request) for request in requests]
        if out is None:
            return results if is_list(key) or is_list_of_vectors(row_ids) else results[0]
        for (_, _, target), result in zip(requests, results, strict=True):
            target.copy_(result)
        return out

    def pull_rows(self, key: Key, row_ids: Any) -> Tensor:
        """A dense tensor with a row for each id, on the ids' device."""
        return self._native.pull_rows(as_key(key), as_row_ids(row_ids))

    def set_updater(self, updater: Updater) -> None:
        """Sets ``SGD``, ``Adagrad``, ``Adam``, None, or a function of (key, sum, stored).

        A function changes ``stored`` in place, and its result is ignored. A built-in updater keeps
        the state of an earlier one of its class.
        """
        is_function = callable(updater) and not isinstance(updater, type)
        if not (is_function or updater is None or isinstance(updater, BuiltIn)):
            raise TypeError(
                "the updater must be a function, None, or an instance of SGD, Adagrad or Adam of "
                f"edgewise.kv, got {updater!r}"
            )
        with self._workers.lock:
            previous = self._function
            self._function = updater if is_function else previous
            try:
                settings = updater.settings() if isinstance(updater, BuiltIn) else None
                self._native.set_updater(is_function, settings)
            except ValueError:
                self._function = previous
                raise
            self._updater = updater

    set_optimizer = set_updater

    def barrier(self) -> None:
        """Waits for every worker."""
        with self._workers.lock, self._workers.together("barrier"):
            pass

    def save(self, path: checkpoint.Path, extra: Any = None) -> None:
        """Atomically writes all values and the built-in updater's state to a safetensors file.

        ``extra`` goes with them: tensors and plain values, in any dicts, lists and tuples.
        """

        def write(arrays: dict[Key, tuple[Any, ...]]) -> None:
            checkpoint.save(path, self._workers, self._entries(arrays), self._built_in(), extra)

        with self._workers.lock:
            self._native.visit(write)

    def load(self, path: checkpoint.Path, device: Device = None) -> Any:
        """Restores the saved keys, and the built-in updater with its state. Returns ``extra``.

        Keys that the store lacks are added on ``device``. Raises OSError, or ValueError if the file
        is damaged or does not fit the store.
        """
        with self._workers.lock, checkpoint.opened(path, self._workers) as saved:
            with self._workers.together("load"):
                home = as_usable_device(device)
                known = {key: self._type(key) for key in saved.keys if self._has(key)}
                saved.require_fit(known, self._built_in())
            new = {key: entry for key, entry in saved.keys.items() if key not in known}
            tables = {key: entry.type.shape[0] for key, entry in new.items() if entry.is_table}
            types = {key: entry.type._replace(device=home) for key, entry in new.items()}
            self._add([(k, self._own(t, k in tables).zeros()) for k, t in types.items()], tables)
            if saved.updater:
                self.set_updater(saved.updater)
            for key, entry in saved.keys.items():
                if entry.has_state:
                    self._native.prepare_state(key)
            self._native.visit(
                lambda arrays: saved.restore(self._entries({k: arrays[k] for k in saved.keys}))
            )
            return saved.extra()

    def _built_in(self) -> BuiltIn | None:
        return self._updater if isinstance(self._updater, BuiltIn) else None

    def _entries(self, arrays: dict[Key, tuple[Any, ...]]) -> checkpoint.Entries:
        return {
            key: {
                part: Shard(self._workers, array, self._tables.get(key))
                for part, array in zip(("value", *STATE_NAMES), own, strict=True)
                if array is not None
            }
            for key, own in arrays.items()
        }

    def _has(self, key: Key) -> bool:
        try:
            self._native.describe(key)
        except KeyError:
            return False
        return True

    def _own_type(self, key: Key) -> ValueType:
        shape, dtype, device = self._native.describe(key)
        return ValueType(tuple(shape), getattr(torch, dtype), torch.device(device))

    def _type(self, key: Key) -> ValueType:
        own = self._own_type(key)
        if key not in self._tables:
            return own
        return own._replace(shape=(self._tables[key], *own.shape[1:]))

    def _own(self, whole: ValueType, is_table: bool) -> ValueType:
        if not is_table:
            return whole
        return whole._replace(
            shape=(len(own_rows(self._workers, whole.shape[0])), *whole.shape[1:])
        )

    def _add(self, values: list[tuple[Key, Value]], tables: dict[Key, int]) -> None:
        with self._workers.together("init"):
            self._native.broadcast(values, [])
        self._tables.update(tables)

    def _broadcast(self, key: Any, value: Any, out: Any) -> None:
        values, outputs = values_of(key, value), outputs_of(key, out)
        self._native.broadcast(values, outputs.buffers)
        self._tables.update({k: v.shape[0] for k, v in values if isinstance(v, Rows)})
        outputs.deliver()

    def _pushpull(self, key: Any, value: Any, out: Any) -> None:
        values = [] if value is NOTHING else values_of(key, value)
        if out is NOTHING:
            return self._native.pushpull(values, (), self._call_function)
        outputs = outputs_of(key, out)
        self._native.pushpull(values, outputs.buffers, self._call_function)
        outputs.deliver()

    def _row_sparse_pull(self, key: Key, row_ids: Any, out: Any) -> SparseTensor:
        whole = self._check_row_sparse_pull(key, out)
        return row_sparse(whole.shape, *self._native.row_sparse_pull(key, as_row_ids(row_ids)))

    def _check_row_sparse_pull(self, key: Key, out: Any) -> ValueType:
        whole = self._type(key)
        if out is not NOTHING:
            whole.require(key, check_row_sparse_output(out).shape, out.dtype)
        return whole

    def _call_function(self, key: Key, ids: Tensor | None, total: Tensor, stored: Tensor) -> None:
        given = total if ids is None else row_sparse(tuple(stored.shape), ids, total)
        with torch.no_grad():
            self._function(key, given, stored)
        if stored.is_cuda:
            torch.cuda.current_stream(stored.device).synchronize()
