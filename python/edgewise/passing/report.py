"""``explain``: what the compiler made of each message passing call."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from edgewise.capture.builder import NotCompilable
from edgewise.passing.plan import Plan
from edgewise.program import Argument


@dataclass
class Step:
    """A compiled program that ran, or a function that ran in PyTorch.

    ``remarks`` has the compiler's decisions under "forward" and, if an input needs a gradient,
    "backward". ``ir`` is the program's text. ``fallback`` says why a function was not compiled.
    """

    title: str
    remarks: dict[str, list[str]] = field(default_factory=dict)
    ir: str | None = None
    fallback: str | None = None

    def __str__(self) -> str:
        lines = [self.title, *([f"  {self.fallback}"] if self.fallback else [])]
        for direction, remarks in self.remarks.items():
            lines += [f"  {direction}:", *(f"    {remark}" for remark in remarks)]
        return "\n".join(lines)


@dataclass(repr=False)
class Report:
    """The steps of some message passing calls, in order. Print it."""

    steps: list[Step] = field(default_factory=list)

    def __repr__(self) -> str:
        return "\n\n".join(map(str, self.steps)) or "no message passing call was made"

    def __contains__(self, text: str) -> bool:
        return text in repr(self)


_current: ContextVar[Report | None] = ContextVar("report", default=None)


def explain(target: Callable[..., Any] | Any, /, *inputs: Any, **keywords: Any) -> Report:
    """Run ``target(*inputs, **keywords)``, and report on each message passing call that it makes.

    The report lists the kernels, forward and backward, and says why each edge value is or is not
    stored, or why a function ran in PyTorch. Backward kernels appear for the inputs that need a
    gradient. ``explain(graph, message, reduce)`` explains that ``update_all``, and
    ``explain(graph, message)`` that ``apply_edges``; both leave the graph's fields as they were.
    """
    report = Report()
    token = _current.set(report)
    try:
        if callable(target):
            target(*inputs, **keywords)
        elif hasattr(target, "update_all"):
            with target.local_scope():
                has_reducer = len(inputs) + len(keywords) > 1
                (target.update_all if has_reducer else target.apply_edges)(*inputs, **keywords)
        else:
            raise TypeError(f"expected a function, a module or a graph, got {target!r}")
    finally:
        _current.reset(token)
    return report


def note_program(plan: Plan, arguments: Sequence[Argument]) -> None:
    """Tell ``explain``, if it is running, of a program that ran."""
    if (report := _current.get()) is not None:
        report.steps.append(Step(plan.label, plan.program.remarks(*arguments), plan.program.text))


def note_fallback(failure: NotCompilable) -> None:
    """Tell ``explain``, if it is running, of a message or reduce function that fell back."""
    if (report := _current.get()) is not None:
        title = "fallback: runs in PyTorch, by degree buckets, and stores every message"
        report.steps.append(Step(title, fallback=str(failure)))


def note_eager_apply(failure: NotCompilable) -> None:
    """Tell ``explain``, if it is running, of an apply function that is left to PyTorch."""
    if (report := _current.get()) is not None:
        title = "the next call's apply function runs in PyTorch, on the rows written"
        report.steps.append(Step(title, fallback=str(failure)))
