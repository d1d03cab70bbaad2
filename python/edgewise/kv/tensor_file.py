"""Safetensors files, written and read a piece at a time, with a version and a checksum.

The library writes only tensors that are all in memory, so the header is made here.
"""

import contextlib
import json
import math
import os
import zlib
from collections.abc import Iterator, Mapping
from typing import IO, Any

import torch
from torch import Tensor

from edgewise.kv.arguments import ValueType, type_of
from edgewise.kv.workers import as_bytes

VERSION = 1
_VERSION_FIELD = "edgewise_checkpoint"


class Checksum:
    """Covers the contents, and each tensor's name, type and bytes."""

    def __init__(self, contents: str, types: Mapping[str, ValueType]) -> None:
        self._contents, self._types = contents, types
        self._of_tensors = dict.fromkeys(types, 0)

    def add(self, name: str, piece: Tensor) -> memoryview:
        """Takes the tensor's next rows, and returns their bytes."""
        dense = piece.detach().cpu().resolve_conj().resolve_neg().contiguous()
        data = as_bytes(dense).numpy().data
        self._of_tensors[name] = zlib.crc32(data, self._of_tensors[name])
        return data

    def text(self) -> str:
        """Eight hexadecimal digits."""
        tensors = [
            [name, str(dtype), shape, self._of_tensors[name]]
            for name, (shape, dtype, _) in sorted(self._types.items())
        ]
        return f"{zlib.crc32(json.dumps([self._contents, tensors]).encode()):08x}"


class Writer:
    """Each tensor's pieces come in order, and the tensors in any."""

    def __init__(self, file: IO[bytes], contents: Any, types: Mapping[str, ValueType]) -> None:
        from safetensors import SafetensorError, TensorSpec

        self._file, self._contents = file, json.dumps(contents)
        self._checksum = Checksum(self._contents, types)
        self._tensors: dict[str, Any] = {}
        self._cursors: dict[str, int] = {}
        end = 0
        # The widest first, so that every tensor is aligned.
        for name in sorted(types, key=lambda name: -types[name].dtype.itemsize):
            shape, dtype, _ = types[name]
            start, end = end, end + math.prod(shape) * dtype.itemsize
            try:
                dtype_name = str(dtype).removeprefix("torch.")
                code = TensorSpec(dtype=dtype_name, shape=shape, data_ptr=0, data_len=0).dtype
            except SafetensorError:
                raise TypeError(f"a checkpoint cannot hold a tensor of {dtype}") from None
            self._tensors[name] = {"dtype": code, "shape": shape, "data_offsets": [start, end]}
            self._cursors[name] = start
        self._data_start = len(self._header())

    def _header(self) -> bytes:
        metadata = {
            _VERSION_FIELD: str(VERSION),
            "contents": self._contents,
            "checksum": self._checksum.text(),
        }
        text = json.dumps({"__metadata__": metadata, **self._tensors}).encode()
        text += b" " * (-len(text) % 8)
        if len(text) > 10**8:
            raise ValueError(
                "a checkpoint has room for 100 MB of plain values; save long lists as tensors"
            )
        return len(text).to_bytes(8, "little") + text

    def write(self, name: str, piece: Tensor) -> None:
        """Appends rows to the tensor."""
        self._file.seek(self._data_start + self._cursors[name])
        self._cursors[name] += self._file.write(self._checksum.add(name, piece))

    def finish(self) -> None:
        """Writes the header, whose length does not depend on the checksum."""
        self._file.seek(0)
        self._file.write(self._header())


class Reader:
    """An open file of this version. Its errors do not name it."""

    def __init__(self, file: Any) -> None:
        metadata = file.metadata() or {}
        if not {_VERSION_FIELD, "contents", "checksum"} <= metadata.keys():
            raise ValueError("it is a safetensors file, but no checkpoint of Edgewise")
        if metadata[_VERSION_FIELD] != str(VERSION):
            raise ValueError(
                f"it has version {metadata[_VERSION_FIELD]} of the format, and this release of "
                f"Edgewise reads version {VERSION}"
            )
        self._file, self._expected = file, metadata["checksum"]
        self.contents: str = metadata["contents"]
        self.types = {name: self._type_of(name) for name in file.keys()}  # noqa: SIM118
        self.checksum = Checksum(self.contents, self.types)

    def _type_of(self, name: str) -> ValueType:
        shape = tuple(self._file.get_slice(name).get_shape())
        return type_of(self._rows(name, shape, slice(0, 1)))._replace(shape=shape)

    def _rows(self, name: str, shape: tuple[int, ...], piece: slice) -> Tensor:
        is_small = math.prod(shape) <= 1
        rows = self._file.get_tensor(name) if is_small else self._file.get_slice(name)[piece]
        return torch.atleast_1d(rows)[piece] if is_small else rows  # type: ignore[no-any-return, no-untyped-call]

    def read(self, name: str, piece: slice) -> Tensor:
        """Rows, which may be the file's own pages."""
        return self._rows(name, self.types[name].shape, piece)

    def copy_of(self, name: str) -> Tensor:
        """The whole tensor."""
        tensor: Tensor = self._file.get_tensor(name)
        return tensor.clone()

    def verify(self) -> None:
        """Call it once ``checksum`` has had every piece."""
        if self.checksum.text() != self._expected:
            raise ValueError("it is damaged: its checksum does not match")


@contextlib.contextmanager
def naming(path: str | os.PathLike[str]) -> Iterator[None]:
    """Names the file in the errors of reading it."""
    from safetensors import SafetensorError

    try:
        yield
    except SafetensorError as error:
        raise ValueError(
            f"cannot load {os.fspath(path)}: it is cut short, or no safetensors file: {error}"
        ) from None
    except ValueError as error:
        raise ValueError(f"cannot load {os.fspath(path)}: {error}") from None


@contextlib.contextmanager
def opened(path: str | os.PathLike[str]) -> Iterator[Reader]:
    """Raises ``OSError`` or ``ValueError``."""
    from safetensors import safe_open

    # Python's errors name the path and the cause, which the library's do not.
    with open(path, "rb"), contextlib.ExitStack() as stack:
        with naming(path):
            reader = Reader(stack.enter_context(safe_open(path, "pt")))
        yield reader
