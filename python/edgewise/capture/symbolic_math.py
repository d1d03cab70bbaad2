"""Lets Dynamo trace what would ask for a symbolic size's value, such as ``np.log(degree)``."""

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


def _take_along_dim(x: torch.Tensor, index: torch.Tensor, dim: int | None = None) -> torch.Tensor:
    if dim is None:
        x, index, dim = x.flatten(), index.flatten(), 0
    if x.ndim != index.ndim or index.dtype != torch.int64:
        raise RuntimeError("the index must be int64, and have the input's rank")
    shape = list((x.narrow(dim, 0, 1) + index.narrow(dim, 0, 1)).shape)
    shape[dim] = -1
    return x.expand(shape).gather(dim, (index % x.shape[dim]).expand(shape))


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
    # Its C++ kernel reads the sizes as plain numbers.
    take = torch.ops.aten.take_along_dim.default
    in_python = {torch._C.DispatchKey.CompositeImplicitAutograd: _take_along_dim}
    with (
        mock.patch.dict(take.py_kernels, in_python),
        mock.patch.dict(take._dispatch_cache, clear=True),
        mock.patch.multiple(torch, create=True, **functions),
        mock.patch.object(traced_numpy, "_try_convert_to_tensor", to_tensor),
    ):
        yield
