"""Zip archives of NumPy arrays, read without pickle and without trusting the sizes they state."""

import contextlib
import lzma
import math
import os
import struct
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO

import numpy as np

from edgewise.errors import DGLError
from edgewise.files.contents import Array

ZIP_MAGIC = (b"PK\x03\x04", b"PK\x05\x06")
MANIFEST = "graphs.json"
"""The member that marks a file of ``save_graphs``."""

_MOST_DEFLATE_SHRINKS = 1032
# What zipfile and NumPy raise for bytes that are not as they should be.
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, lzma.LZMAError, struct.error, tokenize.TokenError),
    *(EOFError, OSError, OverflowError, RuntimeError, SyntaxError, TypeError, ValueError),
)


@contextlib.contextmanager
def reporting_damage(what: str) -> Iterator[None]:
    """Turns the errors of a library that reads ``what`` into a DGLError."""
    try:
        yield
    except _DAMAGE as error:
        raise DGLError(f"{what} is damaged or cut short: {error}") from error


class Archive:
    """The members of an open file. Each is checked against its CRC as it is read."""

    def __init__(self, file: IO[bytes]) -> None:
        self._size = file.seek(0, os.SEEK_END)
        with reporting_damage("the archive"):
            self._zip = zipfile.ZipFile(file)
        self.members = self._zip.namelist()
        self.array_names = [name[:-4] for name in self.members if name.endswith(".npy")]
        if any(name.endswith("/data.pkl") for name in self.members):
            raise DGLError("torch.save wrote this file; it holds a pickle, which is never loaded")

    def _entry(self, member: str) -> zipfile.ZipInfo:
        try:
            entry = self._zip.getinfo(member)
        except KeyError:
            raise DGLError(f"the archive lacks {member!r}") from None
        stored = min(entry.compress_size, self._size)
        is_compressed = entry.compress_type != zipfile.ZIP_STORED
        if entry.file_size > stored * (_MOST_DEFLATE_SHRINKS if is_compressed else 1):
            raise DGLError(
                f"{member!r} claims {entry.file_size:,} bytes, which its {stored:,} bytes in the "
                "archive cannot hold"
            )
        return entry

    def read(self, member: str) -> bytes:
        """A member's bytes."""
        with reporting_damage(repr(member)):
            return self._zip.read(self._entry(member))

    def shape(self, name: str) -> tuple[int, ...]:
        """An array's shape, once its member is known to hold just that much."""
        entry = self._entry(f"{name}.npy")
        with reporting_damage(f"the array {name!r}"), self._zip.open(entry) as member:
            if np.lib.format.read_magic(member) == (1, 0):
                shape, _, dtype = np.lib.format.read_array_header_1_0(member)
            else:
                shape, _, dtype = np.lib.format.read_array_header_2_0(member)
            held = entry.file_size - member.tell()
        if dtype.hasobject:
            raise DGLError(f"the array {name!r} holds pickled objects, which are never loaded")
        if math.prod(shape) * max(dtype.itemsize, 1) != held:
            raise DGLError(
                f"the array {name!r} claims the shape {shape} of {dtype}, but has {held:,} bytes"
            )
        return shape

    def array(self, name: str) -> Array:
        """An array in memory of its own, in this machine's byte order."""
        self.shape(name)
        with reporting_damage(f"the array {name!r}"), self._zip.open(f"{name}.npy") as member:
            array = np.lib.format.read_array(member, allow_pickle=False)
        return array.astype(array.dtype.newbyteorder("="), copy=False)
