"""Python numbers that are not constants: the degree, and closed-over values that keep changing."""

import functools
from typing import TYPE_CHECKING, Any

import sympy
import torch
from torch import fx

from edgewise.capture.arrays import Array, combiner
from edgewise.capture.context import Context
from edgewise.ir_text import NotCompilable, Type

if TYPE_CHECKING:
    from edgewise.capture.importer import Importer

_FOLDS = {"Add": "sum", "Mul": "prod", "Max": "max", "Min": "min"}
_OF_FLOATS = {
    "FloatTrueDiv": "arith.divf",
    "IntTrueDiv": "arith.divf",
    "FloatPow": "math.powf",
    "Pow": "math.powf",
    "PowByNatural": "math.powf",
    "Abs": "math.absf",
    "FloorToInt": "math.floor",
    "CeilToInt": "math.ceil",
    "TruncToInt": "math.trunc",
    "RoundToInt": "math.roundeven",
    **{
        f"OpaqueUnaryFn_{name}": f"math.{name}"
        for name in ("sqrt", "exp", "log", "log2", "sin", "cos", "tan", "tanh", "atan")
    },
}
_COMPARISONS = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}


def define(importer: "Importer", node: fx.Node) -> Any:
    """The value of a node that gives a number. Nothing is emitted until an op uses it as one."""
    number = node.meta["val"]
    if isinstance(number, int | float):
        return number
    expression = number.node.expr
    if not expression.free_symbols:
        return {torch.SymInt: int, torch.SymFloat: float, torch.SymBool: bool}[type(number)](
            expression
        )
    if expression.is_Symbol and expression != importer.graph.rows:
        importer.symbols.setdefault(expression, functools.partial(_source, importer, node))
    return number


def _source(importer: "Importer", node: fx.Node) -> Array:
    if not importer.hoisting.is_uniform(node):
        raise NotCompilable("it uses a number that was taken out of a tensor")
    type = Type((), torch.int64 if isinstance(node.meta["val"], torch.SymInt) else torch.float64)
    how = importer.hoisting.computation(node, None)
    return Array(importer.region.computed(node, None, type, how), ())


def to_array(importer: Context, expression: sympy.Basic) -> Array:
    """An i64, f64 or boolean of rank 0."""
    dtype = torch.int64 if expression.is_integer else torch.float64
    if expression.is_Symbol:
        if expression not in importer.symbols:
            raise NotCompilable("it uses the number of rows as a value")
        return importer.symbols[expression]()
    if expression.is_number:
        return importer.full(
            int(expression) if expression.is_integer else float(expression), (), dtype
        )
    name = type(expression).__name__
    operands = [to_array(importer, operand) for operand in expression.args]
    floats = [importer.cast(operand, torch.float64) for operand in operands]
    if name in _FOLDS:
        op = combiner(_FOLDS[name], dtype)
        terms = [importer.cast(operand, dtype) for operand in operands]
        return functools.reduce(lambda lhs, rhs: importer.map(op, lhs, rhs), terms)
    if name in _OF_FLOATS:
        return importer.cast(importer.map(_OF_FLOATS[name], *floats), dtype)
    if name in ("ToFloat", "Identity"):
        return importer.cast(operands[0], dtype)
    if name in ("FloorDiv", "Mod", "PythonMod") and expression.is_integer:
        quotient = importer.map("arith.floordivsi", *operands)
        multiple = importer.map("arith.muli", quotient, operands[1])
        return quotient if name == "FloorDiv" else importer.map("arith.subi", operands[0], multiple)
    if expression.is_Relational:
        return importer.compare(_COMPARISONS[expression.rel_op], *floats)
    raise NotCompilable(f"there is no rule for {name} of a Python number")
