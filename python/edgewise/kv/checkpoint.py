"""Saves values and their optimiser's state to one file, which any number of workers can load.

Only the first worker touches the file, so no shared file system is needed.
"""

import contextlib
import dataclasses
import json
import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import torch
from torch import Tensor

from edgewise.files.atomic import replacing
from edgewise.kv import tensor_file
from edgewise.kv.arguments import Key, ValueType, as_key, type_of
from edgewise.kv.shards import Shard, pieces_of
from edgewise.kv.updaters import BY_NAME, STATE_NAMES, BuiltIn
from edgewise.kv.workers import Workers
from edgewise.sparse.inputs import VALUE_TYPES

Path: TypeAlias = str | os.PathLike[str]
Entries: TypeAlias = Mapping[Key, Mapping[str, Shard]]
"""For each key, its "value" and the parts of its state."""


def _tensors_of(entries: Entries) -> dict[str, Shard]:
    return {
        f"{part}/{key}": shard for key, parts in entries.items() for part, shard in parts.items()
    }


def save(
    path: Path, workers: Workers, entries: Entries, updater: BuiltIn | None, extra: Any
) -> None:
    """Replaces the file, or leaves it as it was. ``path`` and ``extra`` are the first worker's."""
    shards = _tensors_of(entries)
    with contextlib.ExitStack() as stack:
        with workers.together("save") as agreement:
            agreement.terms = [(name, shard.shape) for name, shard in shards.items()]
            if not workers.rank:
                extras: dict[str, Tensor] = {}
                contents = {
                    "keys": [[key, p["value"].num_rows is not None] for key, p in entries.items()],
                    "updater": updater and [_name_of(updater), dataclasses.asdict(updater)],
                    "extra": _encode(extra, extras),
                }
                types = {name: type_of(tensor) for name, tensor in extras.items()}
                for name, shard in shards.items():
                    types[name] = type_of(shard.local)._replace(shape=shard.shape)
                writer = tensor_file.Writer(stack.enter_context(replacing(path)), contents, types)
                for name, tensor in extras.items():
                    writer.write(name, tensor)
        for name, shard in shards.items():
            for piece in shard.pieces():
                rows = shard.read(piece)
                with workers.together("save"):
                    if not workers.rank:
                        writer.write(name, rows)
        with workers.together("save"):
            if not workers.rank:
                writer.finish()
                stack.close()


def _name_of(updater: BuiltIn) -> str:
    return next(name for name, kind in BY_NAME.items() if isinstance(updater, kind))


class Saved(NamedTuple):
    """A key in a checkpoint."""

    type: ValueType
    is_table: bool
    has_state: bool


class Checkpoint:
    """A file that has been checked whole. Every worker must make the same calls."""

    def __init__(self, path: Path, workers: Workers, stack: contextlib.ExitStack) -> None:
        self.path, self._workers = path, workers
        with workers.together("load") as agreement:
            if not workers.rank:
                self._reader = stack.enter_context(tensor_file.opened(path))
                agreement.note = self._reader.types, self._reader.contents
        self._types: dict[str, ValueType] = agreement.notes[0][0]
        self._verify()
        # A right checksum does not show that Edgewise wrote the file.
        with tensor_file.naming(path):
            try:
                self._read_contents(json.loads(agreement.notes[0][1]))
            except (LookupError, RecursionError, OverflowError, TypeError) as error:
                raise ValueError(f"its contents are malformed: {error!r}") from None

    def _read_contents(self, contents: Any) -> None:
        self.updater: BuiltIn | None = None
        if contents["updater"]:
            rule, settings = contents["updater"]
            self.updater = BY_NAME[rule](**settings)
        self.keys = {as_key(key): self._saved(key, bool(table)) for key, table in contents["keys"]}
        if len(set(map(type, self.keys))) > 1:
            raise ValueError("its keys mix integers and strings")
        self._extra = contents["extra"]
        _decode(self._extra, self._types.__getitem__)

    def _saved(self, key: Key, is_table: bool) -> Saved:
        value = self._types[f"value/{key}"]
        if value.dtype not in VALUE_TYPES or (is_table and not value.shape):
            raise ValueError(f"its key {key!r} cannot be {list(value.shape)} of {value.dtype}")
        parts = [part for part in STATE_NAMES if f"{part}/{key}" in self._types]
        for part in parts:
            shape = self._types[f"{part}/{key}"].shape
            if shape != (value.shape[:1] if part == "steps" else value.shape):
                raise ValueError(f"the {part} of its key {key!r} cannot be {list(shape)}")
        has_state = bool({"mean", "squares"}.intersection(parts))
        if has_state and not value.dtype.is_floating_point:
            raise ValueError(f"its key {key!r} is of {value.dtype}, and so cannot have state")
        return Saved(value, is_table, has_state)

    def _verify(self) -> None:
        # The others hear of each piece, so that a large file does not look like a lost worker.
        for name, (shape, dtype, _) in self._types.items():
            for piece in pieces_of(shape, dtype):
                with self._workers.together("load"):
                    if not self._workers.rank:
                        self._reader.checksum.add(name, self._reader.read(name, piece))
        with self._workers.together("load"), tensor_file.naming(self.path):
            if not self._workers.rank:
                self._reader.verify()

    def require_fit(self, types: Mapping[Key, ValueType], updater: BuiltIn | None) -> None:
        """Raises unless these keys are saved with these types, and for this kind of updater."""
        with tensor_file.naming(self.path):
            if updater and self.updater and updater.rule != self.updater.rule:
                raise ValueError(f"it has the state of {self.updater}, but {updater} is in use")
            for key, own in types.items():
                if key not in self.keys:
                    raise ValueError(f"it has no key {key!r}, only {list(self.keys)!r:.200}")
                saved = self.keys[key].type
                if (saved.shape, saved.dtype) != (own.shape, own.dtype):
                    raise ValueError(
                        f"its key {key!r} is {list(saved.shape)} of {saved.dtype}, but the one "
                        f"in use is {list(own.shape)} of {own.dtype}"
                    )

    def restore(self, entries: Entries) -> None:
        """Overwrites the arrays. State that was not saved starts again."""
        for name, shard in _tensors_of(entries).items():
            if name not in self._types:
                shard.local.zero_()
                continue
            for piece in shard.pieces():
                with self._workers.together("load"):
                    rows = None if self._workers.rank else self._reader.read(name, piece)
                shard.write(piece, rows)

    def extra(self) -> Any:
        """What was saved with the keys, with its tensors on the CPU."""

        def tensor(name: str) -> Tensor:
            first = not self._workers.rank
            result = self._reader.copy_of(name) if first else self._types[name].empty()
            self._workers.broadcast(result)
            return result

        return _decode(self._extra, tensor)


@contextlib.contextmanager
def opened(path: Path, workers: Workers) -> Iterator[Checkpoint]:
    """Raises ``OSError`` or ``ValueError``, in every worker."""
    with contextlib.ExitStack() as stack:
        yield Checkpoint(path, workers, stack)


def _encode(value: Any, tensors: dict[str, Tensor]) -> Any:
    """JSON, in which an object's one member says what it stands for."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, Tensor) and value.layout == torch.strided:
        tensors[name := f"extra/{len(tensors)}"] = value
        return {"tensor": name}
    if isinstance(value, Mapping):
        return {"dict": [_encode(list(pair), tensors) for pair in value.items()]}
    if isinstance(value, list | tuple):
        items = [_encode(item, tensors) for item in value]
        return items if isinstance(value, list) else {"tuple": items}
    raise TypeError(
        "extra can hold dense tensors, numbers, strings, None, and dicts, lists and tuples of "
        f"those, got {value.layout if isinstance(value, Tensor) else type(value).__name__}"
    )


def _decode(value: Any, tensor: Callable[[str], object]) -> Any:
    match value:
        case {"tensor": name}:
            return tensor(name)
        case {"dict": pairs}:
            return dict(_decode(pairs, tensor))
        case {"tuple": items}:
            return tuple(_decode(items, tensor))
        case list():
            return [_decode(item, tensor) for item in value]
    return value
