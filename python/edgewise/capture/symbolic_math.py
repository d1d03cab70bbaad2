"""Lets Dynamo trace ``math.log(degree)`` and ``np.log(degree)``, with which PNA scales messages."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

import torch
from torch._numpy import _util as traced_numpy


def _sym_log(x: Any, base: float = math.e) -> Any:
    return torch._sym_log2(x) / math.log2(base)  # type: ignore[attr-defined]


def _sym_log10(x: Any) -> Any:
    return _sym_log(x, 10)


def _sym_log1p(x: Any) -> Any:
    return _sym_log(x + 1)


def _sym_exp(x: Any) -> Any:
    return math.e ** torch.sym_float(x)


def _sym_pow(x: Any, y: Any) -> Any:
    return torch.sym_float(x) ** y


@contextmanager
def symbolic_math() -> Iterator[None]:
    """Dynamo looks for ``torch._sym_<name>``, and its NumPy would ask for a symbol's value."""
    convert = traced_numpy._try_convert_to_tensor

    def to_tensor(value: object) -> torch.Tensor:
        if not isinstance(value, torch.SymInt | torch.SymFloat):
            return convert(value)
        dtype = torch.int64 if isinstance(value, torch.SymInt) else torch.float64
        return torch.scalar_tensor(value, dtype=dtype)

    functions: dict[str, Any] = {
        f.__name__: f for f in (_sym_log, _sym_log10, _sym_log1p, _sym_exp, _sym_pow)
    }
    with (
        mock.patch.multiple(torch, create=True, **functions),
        mock.patch.object(traced_numpy, "_try_convert_to_tensor", to_tensor),
    ):
        yield
