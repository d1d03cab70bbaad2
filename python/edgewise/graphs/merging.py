"""One tensor for a node type, from those that several relations made for it."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from edgewise.errors import DGLError
from edgewise.graphs.schema import Relation
from edgewise.rows import is_sparse, refusal
from edgewise.structure import Structure

CROSS_REDUCERS = ("sum", "mean", "max", "min", "stack")


class Arrival(NamedTuple):
    """A relation's result, with a row for each of its destinations."""

    relation: Relation
    structure: Structure
    value: Tensor


def check_name(reducer: object) -> None:
    """Refuse what names no cross-type reducer."""
    if not isinstance(reducer, str) or reducer not in CROSS_REDUCERS:
        raise DGLError(
            f"a cross-type reducer must be a function or one of {CROSS_REDUCERS}, got {reducer!r}"
        )


def merge(reducer: str, arrivals: Sequence[Arrival], what: str, by_edges: bool = False) -> Tensor:
    """A mean counts each relation once or, ``by_edges``, once for each message that it sent."""
    first = arrivals[0]
    if len(arrivals) == 1 and reducer != "stack":
        return first.value
    for arrival in arrivals:
        if is_sparse(arrival.value):
            raise refusal(f"{what} from {arrival.relation}")
        if not isinstance(arrival.value, Tensor):
            kind = type(arrival.value).__name__
            raise DGLError(f"{what} from {arrival.relation} must be a tensor, got {kind}")
        if arrival.value.shape != first.value.shape:
            raise DGLError(
                f"{what} has shape {tuple(first.value.shape)} from {first.relation}, "
                f"but {tuple(arrival.value.shape)} from {arrival.relation}"
            )
    values = [arrival.value for arrival in arrivals]
    if reducer == "stack":
        return torch.stack(values, dim=1)
    if reducer in ("max", "min"):
        return _extreme(arrivals, reducer == "max", what)
    dtype = functools.reduce(torch.promote_types, [value.dtype for value in values])
    if reducer == "mean" and not dtype.is_floating_point:
        raise DGLError(f"a mean needs a floating-point dtype, and {what} has {dtype}")
    wide = torch.promote_types(dtype, torch.float32) if dtype.is_floating_point else dtype
    values = [value.to(wide) for value in values]
    if reducer == "mean" and by_edges:
        degrees = [_degrees(arrival) for arrival in arrivals]
        total = functools.reduce(torch.add, degrees).clamp(min=1)
        values = [v * (own.to(wide) / total) for v, own in zip(values, degrees, strict=True)]
    result: Tensor = functools.reduce(torch.add, values)
    return (result / len(values) if reducer == "mean" and not by_edges else result).to(dtype)


def _degrees(arrival: Arrival) -> Tensor:
    """How many messages each node got, in a shape that broadcasts over the rows."""
    return arrival.structure.degrees("dst").view(-1, *[1] * (arrival.value.dim() - 1))


def _extreme(arrivals: Sequence[Arrival], is_max: bool, what: str) -> Tensor:
    """Among the relations that sent a node something or, if none did, among all.

    NaN propagates, and a tie's gradient goes to the first relation.
    """
    best, count = arrivals[0].value, arrivals[0].structure.num_dst
    if best.shape[:1] != (count,):
        raise DGLError(f"{what} must have {count} rows, got shape {tuple(best.shape)}")
    any_sent = _degrees(arrivals[0]) > 0
    for arrival in arrivals[1:]:
        value, sent = arrival.value, _degrees(arrival) > 0
        keeps = (best >= value if is_max else best <= value) | best.isnan()
        best = torch.where(torch.where(sent == any_sent, keeps, any_sent), best, value)
        any_sent = any_sent | sent
    return best
