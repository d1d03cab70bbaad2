"""Fields that a graph inherits from another, and gathers only if they are read."""

from collections.abc import Iterator, Mapping, MutableMapping
from typing import Any, NamedTuple, TypeAlias

import torch
from torch import Tensor
from torch.utils._python_dispatch import _disable_current_modes

from edgewise import rows as any_rows
from edgewise.base import NID
from edgewise.devices import is_capturing
from edgewise.graphs.fields import Fields, Scheme, scheme_of


class _Recipe(NamedTuple):
    source: Tensor
    # None stands for all rows.
    ids: Tensor | None
    device: torch.device
    # If there is one, the result is a copy in this dtype.
    dtype: torch.dtype | None
    tracks_grad: bool

    def gather(self) -> Tensor:
        value, ids = self.source, self.ids
        if ids is not None:
            value = any_rows.take(value, ids.to(value.device))
        if self.dtype is not None:
            return value.to(self.device, self.dtype, copy=ids is None)
        return value.to(self.device)

    def gather_for_any_reader(self) -> Tensor:
        """``gather``, apart from the modes that the first reader is in, and a later one is not."""
        is_traced = torch._C._len_torch_dispatch_stack()
        if not (is_traced or self.source.requires_grad or torch.is_inference_mode_enabled()):
            return self.gather()
        tracks_grad = self.tracks_grad or torch.is_grad_enabled()
        # Capturing a user function reads its fields while every op gives a fake tensor.
        with (
            _disable_current_modes(),
            torch.inference_mode(False),
            torch.set_grad_enabled(tracks_grad),
        ):
            # Autograd cannot save ids that were made in inference mode.
            return self._replace(ids=None if self.ids is None else self.ids.clone()).gather()


class Lazy:
    """One field, which every copy of its graph shares. Once gathered, it lets its source go."""

    __slots__ = ("state",)

    def __init__(self, recipe: _Recipe) -> None:
        self.state: _Recipe | Tensor = recipe

    def get(self) -> Tensor:
        """The rows, which are the same tensor each time."""
        state = self.state
        if not isinstance(state, _Recipe):
            return state
        if torch.compiler.is_dynamo_compiling():
            self.state = value = state.gather()
            return value
        value = state.gather_for_any_reader()
        # Such a value would not outlive the capture or the transform.
        if not is_capturing(state.device) and not torch._C._are_functorch_transforms_active():
            self.state = value
        return value


class LazyFrame(MutableMapping[str, Tensor]):
    """Fields of which some may be ``Lazy``. Only reading a value gathers it."""

    __slots__ = ("stored",)

    def __init__(self, stored: dict[str, Tensor | Lazy]) -> None:
        self.stored = stored

    def __getitem__(self, name: str) -> Tensor:
        value = self.stored[name]
        return value.get() if isinstance(value, Lazy) else value

    def __setitem__(self, name: str, value: Tensor) -> None:
        self.stored[name] = value

    def __delitem__(self, name: str) -> None:
        del self.stored[name]

    def __contains__(self, name: object) -> bool:
        return name in self.stored

    def __iter__(self) -> Iterator[str]:
        return iter(self.stored)

    def __len__(self) -> int:
        return len(self.stored)

    def update(self, fields: Any, /) -> None:  # type: ignore[override]
        """Set the fields of a dict."""
        self.stored.update(fields)

    def clear(self) -> None:
        """Drop every field, unread."""
        self.stored.clear()

    def copy(self) -> "LazyFrame":
        """The same fields, under names that can be set apart from these."""
        return LazyFrame(dict(self.stored))


Frame: TypeAlias = Fields | LazyFrame
"""The fields of one node type or relation."""


def _stored(frame: Frame) -> Mapping[str, Tensor | Lazy]:
    return frame.stored if isinstance(frame, LazyFrame) else frame


def _state(value: Tensor | Lazy) -> Tensor | _Recipe:
    return value.state if isinstance(value, Lazy) else value


def is_pending(frame: Frame, name: str) -> bool:
    """Whether the field has yet to be gathered."""
    return isinstance(_state(_stored(frame)[name]), _Recipe)


def scheme_in(frame: Frame, name: str) -> Scheme:
    """A field's scheme, without gathering it."""
    state = _state(_stored(frame)[name])
    if not isinstance(state, _Recipe):
        return scheme_of(state)
    scheme = scheme_of(state.source)
    return scheme if state.dtype is None else scheme._replace(dtype=state.dtype)


def inherit(
    frame: Frame, ids: Tensor | None, device: torch.device, idtype: torch.dtype | None = None
) -> Frame:
    """Those rows, or all, of every field, on ``device``. ``ids`` is kept, and must never change.

    With ``idtype``, the field ``NID``, which is also ``EID``, has the ids.
    """
    tracks_grad = torch.is_grad_enabled()
    stored: dict[str, Tensor | Lazy] = {}
    composed: dict[int, Tensor] = {}
    for name, value in _stored(frame).items():
        if idtype is not None and name == NID:
            continue
        state = _state(value)
        if ids is None and state.device == device:
            stored[name] = value
        elif not isinstance(state, _Recipe):
            stored[name] = Lazy(_Recipe(state, ids, device, None, tracks_grad))
        else:
            own = state.ids if ids is None else ids
            if ids is not None and state.ids is not None:
                if id(state.ids) not in composed:
                    composed[id(state.ids)] = state.ids.index_select(0, ids.to(state.ids.device))
                own = composed[id(state.ids)]
            stored[name] = Lazy(_Recipe(state.source, own, device, state.dtype, state.tracks_grad))
    if idtype is not None and ids is not None:
        stored[NID] = Lazy(_Recipe(ids, None, device, idtype, False))
    return LazyFrame(stored) if stored else {}


def take_now(frame: Frame, ids: Tensor, device: torch.device) -> Frame:
    """``inherit``, but only the fields that are still lazy in ``frame`` stay so."""
    taken = inherit(frame, ids, device)
    for name in frame:
        if not is_pending(frame, name):
            taken[name] = taken[name]
    return taken if isinstance(frame, LazyFrame) else dict(taken)


def moved(frame: Frame, device: torch.device, **options: Any) -> Frame:
    """The fields on another device. One that is still lazy goes there when it is read."""
    waits = isinstance(frame, LazyFrame) and options.keys() <= {"non_blocking"}
    result = inherit(frame, None, device) if waits else {}
    for name in frame:
        if not (waits and is_pending(frame, name)):
            result[name] = frame[name].to(device, **options)
    return result
