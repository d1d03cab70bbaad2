"""Writes IR text, one op at a time."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import torch

DYNAMIC = -1

ELEMENT_TYPES = {
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.float32: "f32",
    torch.float64: "f64",
    torch.bool: "i1",
    torch.int8: "i8",
    torch.int16: "i16",
    torch.int32: "i32",
    torch.int64: "i64",
}

Number = bool | int | float


def quoted(text: str) -> str:
    """As an IR string, with every byte that could end or bend it escaped."""
    escaped = "".join(
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:02X}"
        for byte in text.encode(errors="replace")
    )
    return f'"{escaped}"'


class Location(NamedTuple):
    """A place in the user's code."""

    file: str
    line: int
    column: int = 0

    def attribute(self) -> str:
        """As IR."""
        return f"loc({quoted(self.file)}:{self.line}:{self.column})"


class NotCompilable(Exception):
    """Code that the compiler cannot take. That says nothing of whether the code is right."""

    def __init__(self, reason: str, location: Location | None = None) -> None:
        super().__init__(reason)
        self.reason = reason
        self.location = location
        self.is_reported = False

    @classmethod
    def from_diagnostic(cls, text: str) -> "NotCompilable":
        """The compiler's own refusal."""
        if match := re.search(r"^(.*):(\d+):(\d+): error: (.*)", text, re.MULTILINE):
            return cls(match[4], Location(match[1], int(match[2]), int(match[3])))
        return cls(text.partition("\n")[0])

    def __str__(self) -> str:
        place = f"{self.location.file}:{self.location.line}: " if self.location else ""
        return place + self.reason


class Type(NamedTuple):
    """A tensor type."""

    shape: tuple[int, ...]
    dtype: torch.dtype

    def require_supported(self) -> None:
        if self.dtype not in ELEMENT_TYPES:
            raise NotCompilable(f"the dtype {self.dtype} is not compiled")

    @property
    def element(self) -> str:
        self.require_supported()
        return ELEMENT_TYPES[self.dtype]

    def with_rows(self) -> "Type":
        """The type of any number of these: a field or a mailbox."""
        return Type((DYNAMIC, *self.shape), self.dtype)

    def __str__(self) -> str:
        sizes = "".join("?x" if size == DYNAMIC else f"{size}x" for size in self.shape)
        return f"tensor<{sizes}{self.element}>"


class Value(NamedTuple):
    """A tensor in the IR. It prints as its name."""

    name: str
    type: Type

    def __str__(self) -> str:
        return self.name


def typed_list(values: Sequence[Value]) -> str:
    """``%a, %b : A, B``"""
    return f"{', '.join(map(str, values))} : {type_list(value.type for value in values)}"


def type_list(types: Iterable[Type]) -> str:
    """``A, B``"""
    return ", ".join(map(str, types))


def literal(number: Number, dtype: torch.dtype) -> str:
    """``number`` rounded to ``dtype``. Floats are bit patterns, which cover NaN and infinity."""
    if dtype == torch.bool:
        return "true" if number else "false"
    if not dtype.is_floating_point:
        half = 1 << (8 * dtype.itemsize - 1)
        return str((int(number) + half) % (2 * half) - half)
    rounded = torch.tensor([float(number)], dtype=torch.float64, device="cpu").to(dtype)
    return "0x" + bytes(rounded.view(torch.uint8).tolist())[::-1].hex().upper()


class Builder:
    """Collects the ops of a function. Each op gets the current ``location``."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.location = Location("<builtin>", 0)
        self._numbers = itertools.count()

    def name(self) -> str:
        """A name that no other value has."""
        return f"%v{next(self._numbers)}"

    def emit(self, text: str) -> str:
        """Add an op with one result, and return the result's name."""
        name = self.name()
        self.lines.append(f"{name} = {text} {self.location.attribute()}")
        return name

    def op(self, text: str, type: Type) -> Value:
        """Add an op whose result is a tensor."""
        return Value(self.emit(text), type)

    @contextmanager
    def block(self) -> Iterator[list[str]]:
        """Collect the ops added meanwhile apart from the others."""
        outer, self.lines = self.lines, []
        try:
            yield self.lines
        finally:
            self.lines = outer

    def reshape(self, value: Value, shape: Sequence[int]) -> Value:
        """The same elements in another shape. A dynamic axis must come first in both."""
        result = Type(tuple(shape), value.type.dtype)
        if result == value.type:
            return value
        sizes = f"tensor<{len(shape)}xi64>"
        # The compiler reads the shape from the result's type.
        operand = self.emit(f"arith.constant dense<{list(shape) or ''}> : {sizes}")
        return self.op(
            f"tensor.reshape {value}({operand}) : ({value.type}, {sizes}) -> {result}", result
        )
