"""Builtin message and reduce functions, as in ``dgl.function``.

In a message's name, ``u`` is the edge's source, ``v`` its destination and ``e`` the edge itself.
Two operands need one floating-point dtype, and broadcast by NumPy's rule once the first axis is set
aside. ``dot`` contracts the last axis and leaves it with length 1. Every reducer gives 0 to a node
that receives no message.
"""

from collections.abc import Callable
from typing import NamedTuple


class MessageFunction(NamedTuple):
    """A builtin message: ``operator`` applied to ``operands``, which are (target, field) pairs."""

    name: str
    operator: str
    operands: tuple[tuple[str, str], ...]
    out_field: str

    def __repr__(self) -> str:
        fields = [*(field for _, field in self.operands), self.out_field]
        return f"{self.name}({', '.join(map(repr, fields))})"


class ReduceFunction(NamedTuple):
    """A builtin reducer of the message ``msg_field``."""

    name: str
    msg_field: str
    out_field: str

    def __repr__(self) -> str:
        return f"{self.name}({self.msg_field!r}, {self.out_field!r})"


def copy_u(u: str, out: str) -> MessageFunction:
    """Send the source's field ``u`` as the message ``out``."""
    return MessageFunction("copy_u", "copy", (("u", u),), out)


def copy_e(e: str, out: str) -> MessageFunction:
    """Send the edge's field ``e`` as the message ``out``."""
    return MessageFunction("copy_e", "copy", (("e", e),), out)


def copy_src(src: str, out: str) -> MessageFunction:
    """Early DGL's spelling of ``copy_u``."""
    return copy_u(src, out)


def copy_edge(edge: str, out: str) -> MessageFunction:
    """Early DGL's spelling of ``copy_e``."""
    return copy_e(edge, out)


def src_mul_edge(src: str, edge: str, out: str) -> MessageFunction:
    """Early DGL's ``u_mul_e``: with one weight per edge, the message has the source's shape.

    So ``(N,)`` features times ``(E, 1)`` weights reduce to ``(N,)``, not ``(N, 1)``.
    """
    return MessageFunction("src_mul_edge", "scale", (("u", src), ("e", edge)), out)


def _binary(name: str) -> Callable[[str, str, str], MessageFunction]:
    lhs, operator, rhs = name.split("_")

    def builtin(lhs_field: str, rhs_field: str, out: str) -> MessageFunction:
        return MessageFunction(name, operator, ((lhs, lhs_field), (rhs, rhs_field)), out)

    builtin.__name__ = builtin.__qualname__ = name
    builtin.__doc__ = f"Send ``{operator}({lhs}[lhs_field], {rhs}[rhs_field])`` as ``out``."
    return builtin


u_add_v = _binary("u_add_v")
u_sub_v = _binary("u_sub_v")
u_mul_v = _binary("u_mul_v")
u_div_v = _binary("u_div_v")
u_dot_v = _binary("u_dot_v")
u_add_e = _binary("u_add_e")
u_sub_e = _binary("u_sub_e")
u_mul_e = _binary("u_mul_e")
u_div_e = _binary("u_div_e")
u_dot_e = _binary("u_dot_e")
v_add_u = _binary("v_add_u")
v_sub_u = _binary("v_sub_u")
v_mul_u = _binary("v_mul_u")
v_div_u = _binary("v_div_u")
v_dot_u = _binary("v_dot_u")
v_add_e = _binary("v_add_e")
v_sub_e = _binary("v_sub_e")
v_mul_e = _binary("v_mul_e")
v_div_e = _binary("v_div_e")
v_dot_e = _binary("v_dot_e")
e_add_u = _binary("e_add_u")
e_sub_u = _binary("e_sub_u")
e_mul_u = _binary("e_mul_u")
e_div_u = _binary("e_div_u")
e_dot_u = _binary("e_dot_u")
e_add_v = _binary("e_add_v")
e_sub_v = _binary("e_sub_v")
e_mul_v = _binary("e_mul_v")
e_div_v = _binary("e_div_v")
e_dot_v = _binary("e_dot_v")


def sum(msg: str, out: str) -> ReduceFunction:
    """Add up the messages ``msg`` into the field ``out``. Half precision accumulates in f32."""
    return ReduceFunction("sum", msg, out)


def mean(msg: str, out: str) -> ReduceFunction:
    """Average the messages ``msg`` into the field ``out``, over the edges that send."""
    return ReduceFunction("mean", msg, out)


def max(msg: str, out: str) -> ReduceFunction:
    """Take the largest message. NaN propagates; a tie's gradient goes to the lowest edge id."""
    return ReduceFunction("max", msg, out)


def min(msg: str, out: str) -> ReduceFunction:
    """Take the smallest message. NaN propagates; a tie's gradient goes to the lowest edge id."""
    return ReduceFunction("min", msg, out)
