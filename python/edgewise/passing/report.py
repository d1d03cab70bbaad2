"""What the compiler made of each message passing call, or of a whole model."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from edgewise.drawing import Box, draw
from edgewise.ir_text import NotCompilable
from edgewise.program import Argument, Program


@dataclass
class Step:
    """A compiled program that ran, or a function that ran in PyTorch.

    ``remarks`` has the compiler's decisions under "forward" and, if an input needs a gradient,
    "backward". ``ir`` is the program's text. ``fallback`` says why a function was not compiled.
    In a whole model, ``saved_bytes`` is the size of the edge tensors that PyTorch would have made.
    """

    title: str
    remarks: dict[str, list[str]] = field(default_factory=dict)
    ir: str | None = None
    fallback: str | None = None
    saved_bytes: int = 0

    def __str__(self) -> str:
        lines = [self.title, *([f"  {self.fallback}"] if self.fallback else [])]
        if self.saved_bytes:
            lines.append(f"  saves {_megabytes(self.saved_bytes)} of edge tensors")
        for direction, remarks in self.remarks.items():
            lines += [f"  {direction}:", *(f"    {remark}" for remark in remarks)]
        return "\n".join(lines)


class Remainder(NamedTuple):
    """An op of a whole model that stayed in PyTorch."""

    op: str
    place: str
    reason: str


@dataclass(repr=False)
class Report:
    """The steps of some message passing calls or of a model, in order. Print it."""

    steps: list[Step] = field(default_factory=list)
    in_pytorch: list[Remainder] = field(default_factory=list)
    _boxes: list[Box] = field(default_factory=list)

    @property
    def saved_bytes(self) -> int:
        """That of all steps."""
        return sum(step.saved_bytes for step in self.steps)

    def svg(self, path: str | os.PathLike[str] | None = None) -> str:
        """A picture of the dataflow, with the compiled programs marked. ``path`` gets it too."""
        text = draw(self._boxes)
        if path is not None:
            Path(path).write_text(text, encoding="utf-8")
        return text

    def __repr__(self) -> str:
        parts = list(map(str, self.steps))
        by_reason: dict[str, dict[str, list[str]]] = {}
        for op, place, reason in dict.fromkeys(self.in_pytorch):
            by_reason.setdefault(reason, {}).setdefault(place, []).append(op)
        for reason, places in by_reason.items():
            lines = [f"  {place}: {', '.join(ops)}" for place, ops in places.items()]
            parts.append("\n".join([f"in PyTorch, because {reason}:", *lines]))
        if self.saved_bytes:
            parts.append(f"memory saved: {_megabytes(self.saved_bytes)} in the forward pass")
        return "\n\n".join(parts) or "no message passing call was made"

    def __contains__(self, text: str) -> bool:
        return text in repr(self)


def _megabytes(count: int) -> str:
    return f"{count / 1e6:,.0f} MB" if count >= 1e8 else f"{count / 1e6:.3g} MB"


_current: ContextVar[Report | None] = ContextVar("report", default=None)


@contextmanager
def collecting() -> Iterator[Report]:
    """The report of what runs meanwhile."""
    report = Report()
    token = _current.set(report)
    try:
        yield report
    finally:
        _current.reset(token)


def note(step: Step, is_drawn: bool = True) -> None:
    """Add a step to the report, if one is being collected."""
    if (report := _current.get()) is not None:
        report.steps.append(step)
        if is_drawn:
            after = (len(report._boxes) - 1,) if report._boxes else ()
            report._boxes.append(Box(step.title, step.fallback or "", after, step.ir is not None))


def note_model(boxes: Sequence[Box], in_pytorch: Sequence[Remainder]) -> None:
    """The same for a traced part of a model, whose programs then note themselves."""
    if (report := _current.get()) is not None:
        first = len(report._boxes)
        report._boxes += [b._replace(inputs=tuple(first + i for i in b.inputs)) for b in boxes]
        report.in_pytorch += in_pytorch


def note_program(
    title: str, program: Program, arguments: Sequence[Argument], saved_bytes: int | None = None
) -> None:
    """The same for a program that ran. Only one of a traced model has ``saved_bytes``."""
    if _current.get() is not None:
        remarks = program.remarks(*arguments)
        note(Step(title, remarks, program.text, None, saved_bytes or 0), saved_bytes is None)


def note_fallback(failure: NotCompilable) -> None:
    """The same for a message or reduce function that fell back."""
    title = "fallback: runs in PyTorch, by degree buckets, and stores every message"
    note(Step(title, fallback=str(failure)))


def note_eager_apply(failure: NotCompilable) -> None:
    """The same for an apply function that is left to PyTorch."""
    if _current.get() is not None:
        title = "the next call's apply function runs in PyTorch, on the rows written"
        note(Step(title, fallback=str(failure)))
