"""Helpers for writing layers."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from edgewise import rows
from edgewise.errors import DGLError
from edgewise.graphs.typed import Typed


def expand_as_pair(input_: Any, g: Typed | None = None) -> tuple[Any, Any]:
    """A value for the sources and one for the destinations.

    A tuple is such a pair already. On a block the destinations get the first rows of the
    sources' tensor, or of each in a dict by type; otherwise both get ``input_``.
    """
    if isinstance(input_, tuple):
        return input_
    if g is not None and g.is_block and isinstance(input_, Mapping):
        return input_, {t: rows.first(value, g.num_dst_nodes(t)) for t, value in input_.items()}
    if g is not None and g.is_block:
        return input_, rows.first(input_, g.num_dst_nodes())
    return input_, input_


def recursive_apply(data: Any, fn: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """``fn(item, *args, **kwargs)`` for each item of nested dicts, lists and tuples."""
    if isinstance(data, Mapping):
        return {key: recursive_apply(item, fn, *args, **kwargs) for key, item in data.items()}
    if isinstance(data, list | tuple):
        results = [recursive_apply(item, fn, *args, **kwargs) for item in data]
        return tuple(results) if isinstance(data, tuple) else results
    return fn(data, *args, **kwargs)


def apply_each(data: Any, fn: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """``fn(item, *args, **kwargs)`` for each item of one dict or sequence, or else for ``data``."""
    if isinstance(data, Mapping):
        return {key: fn(item, *args, **kwargs) for key, item in data.items()}
    if isinstance(data, Sequence):
        return [fn(item, *args, **kwargs) for item in data]
    return fn(data, *args, **kwargs)


def check_eq_shape(input_: Any) -> None:
    """Refuse a pair of source and destination features whose rows differ in shape."""
    src, dst = (tuple(value.shape[1:]) for value in expand_as_pair(input_))
    if src != dst:
        raise DGLError(f"source and destination rows must have one shape, got {src} and {dst}")
