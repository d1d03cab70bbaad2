"""``gspmm`` and ``gsddmm`` with the operator in the name: ``u_mul_e_sum``, ``u_dot_v``, ..."""

import itertools
from collections.abc import Callable, Iterator

from torch import Tensor

from edgewise.ops.general import ARITHMETIC, gsddmm, gspmm
from edgewise.ops.kernels import REDUCERS

Form = Callable[..., Tensor]


def _copy(target: str) -> Form:
    return lambda g, x: gsddmm(g, "copy_lhs", x, None, target)


def _combine(lhs: str, op: str, rhs: str) -> Form:
    return lambda g, x, y: gsddmm(g, op, x, y, lhs, rhs)


def _copy_and_reduce(op: str, reducer: str) -> Form:
    return lambda g, x: gspmm(g, op, reducer, x, x)


def _combine_and_reduce(op: str, reducer: str) -> Form:
    return lambda g, x, y: gspmm(g, op, reducer, x, y)


def _forms() -> Iterator[tuple[str, Form, str]]:
    for target in "uve":
        yield f"copy_{target}", _copy(target), f"For each edge, ``x[{target}]``."
    for (lhs, rhs), op in itertools.product(itertools.permutations("uve", 2), (*ARITHMETIC, "dot")):
        doc = f"For each edge, ``{op}(x[{lhs}], y[{rhs}])``, as in ``gsddmm``."
        yield f"{lhs}_{op}_{rhs}", _combine(lhs, op, rhs), doc
    for reducer in REDUCERS:
        doc = f"For each destination, the {reducer} over its edges of ``{{}}``, as in ``gspmm``."
        yield f"copy_u_{reducer}", _copy_and_reduce("copy_lhs", reducer), doc.format("x[u]")
        yield f"copy_e_{reducer}", _copy_and_reduce("copy_rhs", reducer), doc.format("x[e]")
        for op in ARITHMETIC:
            message = f"{op}(x[u], y[e])"
            yield f"u_{op}_e_{reducer}", _combine_and_reduce(op, reducer), doc.format(message)


def named_forms() -> dict[str, Form]:
    """Each takes the graph and one or two tensors."""
    forms = {}
    for name, form, doc in _forms():
        form.__name__ = form.__qualname__ = name
        form.__module__, form.__doc__ = "edgewise.ops", doc
        forms[name] = form
    return forms
