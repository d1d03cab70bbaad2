"""Finds the capture that fits a user function now, or makes one."""

import functools
import weakref
from collections import Counter
from collections.abc import Hashable, Sequence
from types import MethodType
from typing import Any, NamedTuple

import torch

from edgewise.capture import aten, tracing
from edgewise.ir_text import Location, NotCompilable, Type
from edgewise.passing.call import (
    Call,
    Frames,
    Phase,
    SparseField,
    UserFunction,
    describe_field,
    name_of,
    row_type,
)
from edgewise.passing.captured_stage import CapturedStage
from edgewise.passing.plan import Stage
from edgewise.passing.stand_ins import ENTRIES

Found = tuple[Stage | NotCompilable, Sequence[Any]]

# How often one function may be captured again when only its constants differ.
MAX_VARIANTS = 32

_SPARSE = "sparse"


def _answer(question: tuple[Any, ...], frames: Frames, call: Call) -> Any:
    kind, role = question[:2]
    if kind == "relation":
        return call.relation
    if role == "id":
        return Type((), call.structure.idtype)
    if kind == "names":
        return tuple(frames[role])
    is_present = question[2] in frames[role]
    try:
        return is_present and (kind == "has" or row_type(frames, role, question[2]))
    except SparseField:
        return _SPARSE


class _Questions:
    """Notes what a function learns about the fields while it is traced."""

    def __init__(self, frames: Frames, call: Call) -> None:
        self.device = call.structure.device
        self.answers: dict[tuple[Any, ...], Any] = {}
        self.types: dict[Any, Type] = {}
        self.sparse_field: str | None = None
        self._frames = frames
        self._call = call

    def ask(self, question: Any) -> Any:
        self.answers[question] = _answer(question, self._frames, self._call)
        return self.answers[question]

    def type_of(self, key: Any) -> tuple[Type, bool]:
        self.answers.pop(("has", *key), None)
        if (answer := self.ask(("type", *key))) is _SPARSE:
            self.sparse_field = describe_field(*key)
            raise SparseField(self.sparse_field)
        shape, dtype = answer
        self.types[key] = Type(tuple(shape), dtype)
        return self.types[key], key[0] == "mailbox"


class _Capture(NamedTuple):
    answers: tuple[tuple[tuple[Any, ...], Any], ...]
    # Without a guard, the outcome is a failure that holds for every function of this code.
    guard: tracing.Guard | None
    outcome: Stage | NotCompilable
    outline: Hashable = None
    # The sources of the closed-over tensors that are as long as the graph has edges.
    per_edge: Sequence[str] = ()


class _Family:
    """The captures of one piece of code, for one phase and device. The one used last is first."""

    def __init__(self, phase: Phase, label: str, place: Location) -> None:
        self._phase = phase
        self._label = label
        self._place = place
        self._tracer = tracing.Tracer(ENTRIES[phase])
        self._captures: list[_Capture] = []
        self._variants: Counter[Hashable] = Counter()
        self._under_transform = NotCompilable(f"{label} is called under torch.func", place)

    def stage_for(self, function: UserFunction, frames: Frames, call: Call) -> Found:
        if torch._C._are_functorch_transforms_active():
            # No guard covers this, so a failed capture would outlast the transform.
            return self._under_transform, ()
        captures = self._captures
        for capture in captures:
            for question, answer in capture.answers:
                if _answer(question, frames, call) != answer:
                    break
            else:
                closure = capture.guard.match(function) if capture.guard else ()
                if closure is not None:
                    if capture is not captures[0] and capture.guard:
                        self._captures = [capture, *(c for c in captures if c is not capture)]
                    return capture.outcome, closure
        return self._add(self._capture(function, frames, call), function)

    def _add(self, capture: _Capture, function: UserFunction) -> Found:
        closure = capture.guard.match(function) if capture.guard else ()
        self._variants[capture.answers, capture.outline] += 1
        if closure is None or self._variants[capture.answers, capture.outline] > MAX_VARIANTS:
            failure = capture.outcome
            if not isinstance(failure, NotCompilable):
                reason = f"{self._label} depends on a Python value that keeps changing"
                failure = NotCompilable(reason, self._place)
            capture, closure = _Capture(capture.answers, None, failure), ()
        live = [c for c in self._captures if not (c.guard and c.guard.is_dead)]
        self._captures = [capture, *live] if capture.guard else [*live, capture]
        return capture.outcome, closure

    def _capture(self, function: UserFunction, frames: Frames, call: Call) -> _Capture:
        attempt = functools.partial(self._attempt, function, frames, call)
        # Symbols for what has changed save later captures, but not every op takes one.
        general = capture = attempt(static=False)
        if isinstance(capture.outcome, NotCompilable) and self._captures:
            capture = attempt(static=True)
        if not isinstance(capture.outcome, NotCompilable):
            return capture
        if capture.per_edge and self._phase == "message":
            as_edge_fields = attempt(static=True, unbacked=capture.per_edge)
            if not isinstance(as_edge_fields.outcome, NotCompilable):
                return as_edge_fields
        # An op that fails here fails for other sizes too, unless Dynamo itself refused the sizes.
        guard = capture.guard if isinstance(general.outcome, tracing.Untraceable) else general.guard
        # A new failure, which holds on to no frame and so to no tensor.
        failure = NotCompilable(capture.outcome.reason, capture.outcome.location or self._place)
        for earlier in self._captures:
            # The same cause, met with other sizes or in another mode, is not news.
            if isinstance(earlier.outcome, NotCompilable) and earlier.answers == capture.answers:
                failure = earlier.outcome if str(earlier.outcome) == str(failure) else failure
        return _Capture(capture.answers, guard or capture.guard, failure, str(failure))

    def _attempt(
        self,
        function: UserFunction,
        frames: Frames,
        call: Call,
        static: bool,
        unbacked: Sequence[str] = (),
    ) -> _Capture:
        questions = _Questions(frames, call)
        try:
            with self._tracer.trace(function, questions, static, unbacked) as traced:
                outcome = self._import(traced, questions)
                guard = traced.make_guard()
        except tracing.Untraceable as failure:
            cause: NotCompilable = failure
            if field := questions.sparse_field:
                cause = NotCompilable(f"{self._label} reads the sparse {field}", failure.location)
            return _Capture(tuple(questions.answers.items()), failure.guard, cause, str(cause))
        except Exception as error:
            # PyTorch's tracers fail in many ways, and running the function is always right.
            unguarded = NotCompilable(f"Dynamo cannot guard {self._label} ({error!r})")
            return _Capture(tuple(questions.answers.items()), None, unguarded)
        per_edge = [
            source
            for source, shape in traced.closure_shapes().items()
            if str(tuple(shape[:1])) == str((call.structure.num_edges,))
        ]
        return _Capture(
            tuple(questions.answers.items()), guard, outcome, traced.outline(), per_edge
        )

    def _import(self, traced: tracing.Traced, questions: _Questions) -> Stage | NotCompilable:
        try:
            graph = aten.lower(traced, questions.device)
            return CapturedStage(graph, questions.types, self._phase, self._label, self._place)
        except NotCompilable as failure:
            return failure
        except Exception as error:
            return NotCompilable(f"{self._label} cannot be lowered ({error!r})")


_families: dict[tuple[int, Phase, torch.device], _Family] = {}


def stage_for(function: UserFunction, phase: Phase, frames: Frames, call: Call) -> Found:
    """The function's stage or why there is none, and what the function closes over."""
    inner: Any = function
    while isinstance(inner, functools.partial | MethodType):
        inner = inner.func if isinstance(inner, functools.partial) else inner.__func__
    code = getattr(inner, "__code__", None) or type(inner)
    key = id(code), phase, call.structure.device
    if key not in _families:
        _families[key] = _Family(phase, name_of(function), _place_of(inner))
        weakref.finalize(code, _families.pop, key, None)
    return _families[key].stage_for(function, frames, call)


def _place_of(function: Any) -> Location:
    """Where a function, or a module's or another object's method, is defined."""
    for candidate in (function, getattr(function, "forward", None), function.__call__):
        if code := getattr(candidate, "__code__", None):
            return Location(code.co_filename, code.co_firstlineno, 1)
    return Location("<unknown>", 0)
