"""SSA values: their types, and what the generator knows about their contents."""

import math
from dataclasses import dataclass

import torch

FLOATS = {"f16": torch.float16, "bf16": torch.bfloat16, "f32": torch.float32, "f64": torch.float64}
INTEGERS = {"i8": torch.int8, "i16": torch.int16, "i32": torch.int32, "i64": torch.int64}
DTYPES = FLOATS | INTEGERS | {"i1": torch.bool}
DYNAMIC = "?"
UNBOUNDED = (-math.inf, math.inf)


def bit_width(dtype):
    return int(dtype.lstrip("bfi"))


def type_of(dtype, shape):
    return dtype if shape is None else f"tensor<{'x'.join(map(str, (*shape, dtype)))}>"


def listed(items):
    return ", ".join(map(str, items))


def typed(*values):
    return f"{listed(values)} : {listed(value.type for value in values)}"


@dataclass(frozen=True)
class Value:
    name: str
    dtype: str
    # None for a scalar. Only the first axis may be DYNAMIC.
    shape: tuple | None
    # Roughly encloses every element, so that an op can be kept inside its domain.
    bounds: tuple = UNBOUNDED

    def __str__(self):
        return self.name

    @property
    def type(self):
        return type_of(self.dtype, self.shape)

    @property
    def rank(self):
        return len(self.shape)

    @property
    def lead(self):
        """The dynamic axis, as a shape of rank 0 or 1."""
        return (DYNAMIC,) if self.shape and self.shape[0] == DYNAMIC else ()

    @property
    def features(self):
        return self.shape[len(self.lead) :]

    @property
    def magnitude(self):
        return max(map(abs, self.bounds))


def hull(*bounds):
    return min(low for low, _ in bounds), max(high for _, high in bounds)


def symmetric(magnitude):
    return -magnitude, magnitude


@dataclass(frozen=True)
class Uniform:
    """The distribution of an input: continuous, or on multiples of `step`."""

    low: float
    high: float
    step: float | None = None

    def sample(self, generator, dtype, shape):
        if self.step is None:
            unit = torch.rand(shape, generator=generator, dtype=torch.float64)
            return (self.low + (self.high - self.low) * unit).to(DTYPES[dtype])
        first, last = round(self.low / self.step), round(self.high / self.step)
        steps = torch.randint(first, last + 1, shape, generator=generator)
        return (steps * self.step).to(DTYPES[dtype])


SIGNED = Uniform(-1.5, 1.5)
POSITIVE = Uniform(0.5, 2)
# Exact in every float type and full of ties: the only input of discontinuous ops.
QUARTERS = Uniform(-3, 3, 0.25)
