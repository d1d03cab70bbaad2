"""Runs a call as one compiled op, or else piece by piece."""

import functools
import warnings
from collections import ChainMap
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, TypeVar
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from edgewise import ir
from edgewise.errors import DGLError, FallbackWarning
from edgewise.function import MessageFunction, ReduceFunction, copy_e
from edgewise.ir_text import ELEMENT_TYPES, NotCompilable, Type
from edgewise.passing import eager, report, traced
from edgewise.passing.builtin_stages import message_stage, reduce_stage
from edgewise.passing.call import (
    UNTYPED,
    Call,
    Fields,
    Frames,
    Function,
    Functions,
    Phase,
    Relation,
    Selection,
    UserFunction,
)
from edgewise.passing.plan import Signature, Stage, check_partial_write, plan_for
from edgewise.program import Argument, Program
from edgewise.structure import Structure

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")
Outcome = dict[str, Tensor] | NotCompilable

_refused: WeakKeyDictionary[Program, dict[torch.device, NotCompilable]] = WeakKeyDictionary()


def _when_traced(
    substitute: Callable[..., Any],
) -> Callable[[Callable[Parameters, Result]], Callable[Parameters, Result]]:
    """``torch.compile`` traces ``substitute``, and if that gives None, stays out of the call."""

    def decorate(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
        @functools.wraps(function)
        def wrapper(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
            if not torch.compiler.is_dynamo_compiling():
                return function(*arguments, **keywords)
            result: Result | None = substitute(*arguments, **keywords)
            run = torch.compiler.disable  # Using it any sooner would import Dynamo for every user.
            return run(function)(*arguments, **keywords) if result is None else result  # type: ignore[no-untyped-call]

        return wrapper

    return decorate


@_when_traced(traced.send_and_reduce)
def send_and_reduce(
    structure: Structure,
    src: Fields,
    dst: Fields,
    edge: Fields,
    message: Functions,
    reduce: Functions,
    apply: UserFunction | None = None,
    selection: Selection | None = None,
    relation: Relation = UNTYPED,
) -> dict[str, Tensor]:
    """Send messages, reduce them, apply, and return whole new destination fields.

    Rows that ``selection`` does not write keep ``dst[name]``, or are 0. With ``apply``, the fields
    are the ones that it returns; if ``reduce`` is a list, as in early DGL, the reduced ones too.
    """
    messages, reducers = _listed(message, "message"), _listed(reduce, "reduce")
    if apply is not None and not callable(apply):
        raise DGLError(f"expected an apply function, got {apply!r}")
    keeps_reduced = apply is not None and type(reduce) in (list, tuple)
    call = Call(structure, {"src": src, "dst": dst, "edge": edge}, selection, None, relation)
    outcome = _compiled(call, messages, reducers, apply, keeps_reduced)
    if not isinstance(outcome, NotCompilable):
        return outcome

    part = call
    if selection is not None:
        part = eager.on_edges(call, eager.sending_edges(structure, selection))
    if selection is not None and selection.kind == "edges":
        # A message function sees the edges as they were listed, and a mailbox has them by id.
        listed = _send_each(eager.on_edges(call, selection.ids), messages)
        order = selection.ids.argsort(stable=True)
        sent = {name: rows.index_select(0, order) for name, rows in listed.items()}
    else:
        sent = _send_each(part, messages)
    mail = Call(
        part.structure, {"dst": dst, "edge": sent}, edge_ids=part.edge_ids, relation=relation
    )
    reduced = _reduce_each(mail, reducers, outcome)
    results = eager.apply_and_write(call, reduced, apply, keeps_reduced)
    _warn(outcome)
    return results


@_when_traced(traced.apply_edges)
def apply_edges(
    structure: Structure,
    src: Fields,
    dst: Fields,
    edge: Fields,
    function: Functions,
    edge_ids: Tensor | None = None,
    relation: Relation = UNTYPED,
) -> dict[str, Tensor]:
    """Compute fields with one row for each edge, or for each given id."""
    call = Call(structure, {"src": src, "dst": dst, "edge": edge}, relation=relation)
    if edge_ids is not None:
        call = eager.on_edges(call, edge_ids)
    messages = _listed(function, "message")
    outcome = _compiled(call, messages)
    if not isinstance(outcome, NotCompilable):
        return outcome
    results = _send_each(call, messages)
    _warn(outcome)
    return results


def _listed(functions: Any, phase: Phase) -> Sequence[Function]:
    listed = functions if type(functions) in (list, tuple) else (functions,)
    builtin = MessageFunction if phase == "message" else ReduceFunction
    for function in listed or [functions]:
        if not isinstance(function, builtin) and not callable(function):
            raise DGLError(f"expected a {phase} function, got {function!r}")
    return listed


def _stages(
    call: Call, phase: Phase, functions: Sequence[Function], frames: Frames
) -> tuple[tuple[Stage, ...], dict[str, Type]] | NotCompilable:
    """A stage for each function, and the types of all their results."""
    stages: list[Stage] = []
    outputs: dict[str, Type] = {}
    for function in functions:
        stage: Stage | NotCompilable
        closure: Sequence[Tensor] = ()
        if isinstance(function, MessageFunction):
            stage = message_stage(function, frames)
        elif isinstance(function, ReduceFunction):
            stage = reduce_stage(function, frames)
        else:
            # Importing Dynamo takes a second, which a program of builtins is spared.
            import edgewise.passing.user_stages as user_stages

            stage, closure = user_stages.stage_for(function, phase, frames, call)
        if isinstance(stage, NotCompilable):
            return stage
        stages.append(stage)
        outputs |= stage.outputs
        call.closures.append(closure)
    return tuple(stages), outputs


def _compiled(
    call: Call,
    messages: Sequence[Function],
    reducers: Sequence[Function] = (),
    apply: UserFunction | None = None,
    keeps_reduced: bool = False,
) -> Outcome:
    """The call's results from one program, or why there is none."""
    call.closures, call.hoisted = [], {}
    frames: Frames = dict(call.fields)
    if call.all_edge_fields is not None:
        frames["edge"] = call.all_edge_fields
    found = _stages(call, "message", messages, frames)
    if isinstance(found, NotCompilable):
        return found
    message_stages, outputs = found
    reduce_stages: tuple[Stage, ...] = ()
    if reducers:
        frames["mailbox"] = outputs
        found = _stages(call, "reduce", reducers, frames)
        if isinstance(found, NotCompilable):
            return found
        reduce_stages, outputs = found
    apply_stage = None
    if apply is not None and outputs:
        frames["node"] = ChainMap(outputs, frames["dst"])  # type: ignore[arg-type]
        found = _stages(call, "apply", [apply], frames)
        if isinstance(found, NotCompilable):
            report.note_eager_apply(found)
        elif found[1]:
            apply_stage, outputs = found[0][0], (outputs | found[1] if keeps_reduced else found[1])
    is_finished = apply is None or apply_stage is not None

    existing: tuple[str, ...] = ()
    if call.selection is not None and is_finished:
        old = call.fields["dst"]
        existing = tuple(name for name in outputs if name in old)
        for name in existing:
            check_partial_write(name, old[name], outputs[name])
    signature = Signature(
        call.structure.native_dtype,
        message_stages,
        reduce_stages,
        apply_stage,
        keeps_reduced,
        call.selection and call.selection.kind,
        existing,
        call.edge_ids is not None,
    )
    outcome = _run(call, signature) if outputs else {}
    if is_finished or isinstance(outcome, NotCompilable):
        return outcome
    return eager.apply_and_write(call, outcome, apply, keeps_reduced)


def _run(call: Call, signature: Signature) -> Outcome:
    plan = plan_for(signature)
    device = call.structure.device
    if _refused and device in _refused.get(plan.program, ()):
        return _refused[plan.program][device]
    try:
        arguments: list[Argument] = [call.structure.native, *[get(call) for get in plan.getters]]
        results = plan.program(*arguments)
    except NotCompilable as failure:
        return failure.with_traceback(None)
    except ir.CompileError as error:
        refusal = NotCompilable.from_diagnostic(str(error))
        return _refused.setdefault(plan.program, {}).setdefault(device, refusal)
    report.note_program(plan.label, plan.program, arguments)
    return dict(zip(plan.outputs, results, strict=True))


def _send_each(call: Call, messages: Sequence[Function]) -> dict[str, Tensor]:
    sent: dict[str, Tensor] = {}
    for message in messages:
        outcome = _compiled(call, [message])
        if isinstance(outcome, NotCompilable):
            outcome = eager.send(call, _user_function(message, outcome))
        sent |= outcome
    return sent


def _reduce_each(
    mail: Call, reducers: Sequence[Function], failure: NotCompilable
) -> dict[str, Tensor]:
    sent = mail.fields["edge"]
    can_copy = all(message.dtype in ELEMENT_TYPES for message in sent.values())
    reduced: dict[str, Tensor] = {}
    for reducer in reducers:
        outcome: Outcome = failure
        if isinstance(reducer, ReduceFunction):
            copies = [copy_e(name, name) for name in sent if can_copy or name == reducer.msg_field]
            outcome = _compiled(mail, copies, [reducer])
        elif can_copy:
            outcome = _compiled(mail, [copy_e(name, name) for name in sent], [reducer])
        if isinstance(outcome, NotCompilable):
            outcome = eager.reduce_by_buckets(mail, _user_function(reducer, outcome))
        reduced |= outcome
    return reduced


def _user_function(function: Function, failure: NotCompilable) -> UserFunction:
    if not callable(function):
        raise DGLError(f"{function!r} cannot be compiled: {failure}")
    return function


def _warn(failure: NotCompilable) -> None:
    """Called once the fallback has worked, so that a real error comes without a warning."""
    report.note_fallback(failure)
    if not failure.is_reported:
        file, line, _ = failure.location or ("<unknown>", 0, 0)
        text = f"{failure}; it runs in PyTorch instead, which is slower and stores values per edge"
        warnings.warn_explicit(text, FallbackWarning, file, line)
        failure.is_reported = True
