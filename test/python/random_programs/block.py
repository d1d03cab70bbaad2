"""A list of ops, held both as IR text and as steps of a PyTorch evaluation."""

import textwrap
from dataclasses import replace

import torch

from .values import DTYPES, FLOATS, SIGNED, listed, type_of


def literal(number, dtype):
    return f"{number:.17e}" if dtype in FLOATS else str(int(number))


def indented(text):
    return textwrap.indent(text, "  ")


class Block:
    """`supply(dtype, shape, distribution)` provides a further input that the block can read."""

    def __init__(self, function, supply):
        self.function = function
        self.random = function.random
        self.supply = supply
        self.lines = []
        self.steps = []

    def operand(self, like, distribution=SIGNED, **changes):
        wanted = replace(like, **changes)
        return self.supply(wanted.dtype, wanted.shape, distribution)

    def write(self, text):
        """Adds an op whose result the evaluation does not need, and returns its name."""
        name = self.function.new_name()
        self.lines.append(f"{name} = {text}")
        return name

    def define(self, text, like, evaluate, *, second_result=False, **changes):
        """Adds an op whose value is `like` but for `changes`, and is `evaluate(evaluation)`."""
        result = replace(like, name=self.function.new_name(), **changes)
        unused = f"{self.function.new_name()}, " if second_result else ""
        self.lines.append(f"{unused}{result} = {text}")

        def step(evaluation):
            evaluation[result] = evaluate(evaluation)

        self.steps.append(step)
        return result

    def emit(self, text, compute, *operands, **changes):
        """Adds an op that is `compute` of its operands, and is like the first but for `changes`."""
        return self.define(
            text,
            operands[0],
            lambda evaluation: compute(*(evaluation[operand] for operand in operands)),
            **changes,
        )

    def index(self, number):
        return self.write(f"arith.constant {number} : index")

    def dynamic_size(self, value):
        """The name of the dynamic axis's length, or "" where there is no such axis."""
        if not value.lead:
            return ""
        return self.write(f"tensor.dim {value}, {self.index(0)} : {value.type}")

    def scalar(self, number, dtype):
        return self.write(f"arith.constant {literal(number, dtype)} : {dtype}")

    def constant(self, number, like):
        number = torch.tensor(number, dtype=torch.float64).to(DTYPES[like.dtype]).item()
        if like.shape is None:
            text = f"arith.constant {literal(number, like.dtype)} : {like.type}"
        elif like.lead:
            scalar = self.scalar(number, like.dtype)
            text = f"tensor.splat {scalar}[{self.dynamic_size(like)}] : {like.type}"
        else:
            text = f"arith.constant dense<{literal(number, like.dtype)}> : {like.type}"
        return self.emit(text, lambda x: torch.full_like(x, number), like, bounds=(number, number))

    def empty(self, like, **changes):
        """An `outs` operand with its type. A dynamic axis is as long as that of `like`."""
        wanted = replace(like, **changes)
        size = self.dynamic_size(like) if wanted.lead else ""
        return f"{self.write(f'tensor.empty({size}) : {wanted.type}')} : {wanted.type}"

    def filled(self, number, like, shape):
        scalar, result = self.scalar(number, like.dtype), type_of(like.dtype, shape)
        outs = self.empty(like, shape=shape)
        name = self.write(f"linalg.fill ins({scalar} : {like.dtype}) outs({outs}) -> {result}")
        return f"{name} : {result}"

    def region(self, terminator, opening=""):
        body = "\n".join([*self.lines, terminator])
        return f"{{\n{opening}{indented(body)}\n}}"

    def run(self, evaluation):
        for step in self.steps:
            step(evaluation)


def signature(values):
    return listed(f"{value}: {value.type}" for value in values)
