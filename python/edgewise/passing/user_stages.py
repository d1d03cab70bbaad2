"""Finds the capture that fits a user function now, or makes one."""

import functools
import weakref
from collections.abc import Sequence
from types import MethodType
from typing import Any, NamedTuple

import torch
from torch import Tensor

from edgewise.capture import aten, tracing
from edgewise.capture.builder import Location, NotCompilable, Type
from edgewise.passing.call import Frames, Phase, UserFunction, name_of, row_type
from edgewise.passing.captured_stage import CapturedStage
from edgewise.passing.plan import Stage
from edgewise.passing.stand_ins import ENTRIES
from edgewise.structure import Structure

# How often one function may be captured again for the same fields and parameter shapes.
MAX_VARIANTS = 64


def _answer(question: tuple[Any, ...], frames: Frames, idtype: torch.dtype) -> Any:
    kind, role = question[:2]
    if role == "id":
        return Type((), idtype)
    if kind == "names":
        return tuple(frames[role])
    is_present = question[2] in frames[role]
    return is_present and (kind == "has" or row_type(frames, role, question[2]))


class _Questions:
    """Notes what a function learns about the fields while it is traced."""

    def __init__(self, frames: Frames, idtype: torch.dtype) -> None:
        self.answers: dict[tuple[Any, ...], Any] = {}
        self.types: dict[Any, Type] = {}
        self._frames = frames
        self._idtype = idtype

    def ask(self, question: Any) -> Any:
        self.answers[question] = _answer(question, self._frames, self._idtype)
        return self.answers[question]

    def type_of(self, key: Any) -> tuple[Type, bool]:
        self.answers.pop(("has", *key), None)
        shape, dtype = self.ask(("type", *key))
        self.types[key] = Type(tuple(shape), dtype)
        return self.types[key], key[0] == "mailbox"


class _Capture(NamedTuple):
    answers: tuple[tuple[tuple[Any, ...], Any], ...]
    # Without a guard, the outcome is a failure that holds for every function of this code.
    guard: tracing.Guard | None
    outcome: Stage | NotCompilable
    closure_shapes: tuple[str, ...] = ()


class _Family:
    """The captures of one piece of code, in one phase. The one used last comes first."""

    def __init__(self, phase: Phase, label: str, place: Location) -> None:
        self._phase = phase
        self._label = label
        self._place = place
        self._tracer = tracing.Tracer(ENTRIES[phase])
        self._captures: list[_Capture] = []

    def stage_for(
        self, function: UserFunction, frames: Frames, structure: Structure
    ) -> tuple[Stage | NotCompilable, Sequence[Any]]:
        captures, idtype = self._captures, structure.idtype
        for capture in captures:
            for question, answer in capture.answers:
                if _answer(question, frames, idtype) != answer:
                    break
            else:
                closure = capture.guard.match(function) if capture.guard else ()
                if closure is not None:
                    if capture is not captures[0] and capture.guard:
                        self._captures = [capture, *(c for c in captures if c is not capture)]
                    return capture.outcome, closure
        capture = self._capture(function, frames, structure)
        closure = capture.guard.match(function) if capture.guard else ()
        live = [c for c in captures if not (c.guard and c.guard.is_dead)]
        siblings = sum((c.answers, c.closure_shapes) == (capture[0], capture[3]) for c in captures)
        if closure is None or siblings >= MAX_VARIANTS:
            reason = f"{self._label} depends on a Python value that keeps changing"
            capture, closure = (
                _Capture(capture.answers, None, NotCompilable(reason, self._place)),
                (),
            )
        self._captures = [capture, *live] if capture.guard else [*live, capture]
        return capture.outcome, closure

    def _capture(self, function: UserFunction, frames: Frames, structure: Structure) -> _Capture:
        """Symbols for what has changed save later captures, but not every op takes one."""
        capture, inputs = self._attempt(function, frames, structure, static=False)
        if isinstance(capture.outcome, NotCompilable) and self._captures:
            capture, inputs = self._attempt(function, frames, structure, static=True)
        per_edge = [source for source, rows in inputs.items() if rows == structure.num_edges]
        if isinstance(capture.outcome, NotCompilable) and per_edge and self._phase == "message":
            other, _ = self._attempt(function, frames, structure, True, per_edge)
            if not isinstance(other.outcome, NotCompilable):
                return other
        return capture

    def _attempt(
        self,
        function: UserFunction,
        frames: Frames,
        structure: Structure,
        static: bool,
        unbacked: Sequence[str] = (),
    ) -> tuple[_Capture, dict[str, int]]:
        """A capture, and the length of each tensor that the function closes over."""
        questions = _Questions(frames, structure.idtype)
        outcome: Stage | NotCompilable
        shapes: dict[str, torch.Size] = {}
        try:
            with self._tracer.trace(function, questions, static, unbacked) as traced:
                examples = {n.meta["source"]: n.meta["example_value"] for n in traced.closure}
                shapes = {
                    s: x.shape for s, x in examples.items() if isinstance(x, Tensor) and x.ndim
                }
                try:
                    graph = aten.lower(traced)
                    outcome = CapturedStage(
                        graph, questions.types, self._phase, self._label, self._place
                    )
                except NotCompilable as failure:
                    outcome = failure
                guard: tracing.Guard | None = traced.make_guard()
        except tracing.Untraceable as failure:
            outcome, guard = failure, failure.guard
        if isinstance(outcome, NotCompilable):
            # A new one, which holds on to no frame and so to no tensor.
            outcome = NotCompilable(outcome.reason, outcome.location or self._place)
        answers = tuple(questions.answers.items())
        lengths = {source: shape[0] for source, shape in shapes.items() if type(shape[0]) is int}
        return _Capture(answers, guard, outcome, tuple(map(str, shapes.values()))), lengths


_families: dict[tuple[int, Phase], _Family] = {}


def stage_for(
    function: UserFunction, phase: Phase, frames: Frames, structure: Structure
) -> tuple[Stage | NotCompilable, Sequence[Any]]:
    """The function's stage and what it closes over, or why it cannot be compiled."""
    inner: Any = function
    while isinstance(inner, functools.partial | MethodType):
        inner = inner.func if isinstance(inner, functools.partial) else inner.__func__
    code = getattr(inner, "__code__", None) or type(inner)
    family = _families.get((id(code), phase))
    if family is None:
        written = (
            getattr(getattr(code, "forward", None) or code.__call__, "__code__", None)
            if isinstance(code, type)
            else code
        )
        place = (
            Location(written.co_filename, written.co_firstlineno, 1)
            if written
            else Location("<unknown>", 0)
        )
        family = _families[id(code), phase] = _Family(phase, name_of(function), place)
        weakref.finalize(code, _families.pop, (id(code), phase), None)
    return family.stage_for(function, frames, structure)
