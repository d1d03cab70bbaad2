"""The agreement rule: how far a result may be from the f64 oracle."""

from functools import cached_property

import torch

from .derivative import Derivative
from .evaluation import Oracle, ProgramPrecision
from .values import DTYPES

F32_TOLERANCE = 1e-5
# Low enough to expose any step of an f64 program that is taken in f32.
F64_TOLERANCE = 1e-11
TIMES_PYTORCH_ERROR = 4
LARGEST_OWN_ERROR = 0.1
SAMPLES = 5
# A result that stays below this, yet is not 0, is the oracle's own rounding error.
RESIDUE = 1e-11


class IllConditioned(Exception):
    """PyTorch is itself so far from the oracle that agreeing would show nothing."""


def errors(actual, exact, sizes=None):
    """Errors relative to 1 + the row's largest value, so that a hub excuses no other row."""
    sizes = torch.atleast_1d(exact if sizes is None else sizes)
    rows = sizes.abs().reshape(len(sizes), -1).amax(1)
    return (actual.double() - exact).abs() / (1 + rows.reshape(-1, *[1] * (sizes.ndim - 1)))


def hub_drift(graph):
    """A gradient may sum a node's edges in a row, where PyTorch sums in blocks."""
    return min(int(graph.degrees().max(initial=0)), 4096) * 2.0**-26


def sizes_of_terms(derivative, exact):
    """Other signs on the cotangents show how large the terms are that happened to cancel."""
    generator, count = torch.Generator().manual_seed(derivative.seed), len(derivative.of.inputs)
    sizes = [gradient.abs() for gradient in exact]
    for _ in range(SAMPLES):
        cotangents = [
            cotangent.where(torch.rand(cotangent.shape, generator=generator) < 0.5, -cotangent)
            if cotangent.is_floating_point()
            else cotangent
            for cotangent in derivative.inputs[count:]
        ]
        gradients = derivative.evaluate(Oracle(), [*derivative.of.inputs, *cotangents])
        sizes = [
            size.maximum(gradient.detach().abs())
            for size, gradient in zip(sizes, gradients, strict=True)
        ]
    return sizes


def cancelled_scale(gradient, gradients):
    """A gradient that cancels to 0 hides its terms' size, so the smallest other one stands in."""
    if not 0 < gradient.abs().max() < RESIDUE:
        return 0
    peaks = [other.abs().max().item() for other in gradients if other.numel()]
    return min((peak for peak in peaks if peak >= RESIDUE), default=0)


def nudged(tensor, generator):
    """With each f32 or f64 moved by at most about a unit in its last place."""
    if tensor.dtype not in (torch.float32, torch.float64):
        return tensor
    steps = torch.randint(-1, 2, tensor.shape, generator=generator).to(tensor.dtype)
    return tensor * (1 + steps * torch.finfo(tensor.dtype).eps)


def largest_errors(results, exact):
    return torch.tensor(
        [
            errors(result, x).max().item() if x.is_floating_point() and x.numel() else 0.0
            for result, x in zip(results, exact, strict=True)
        ],
        dtype=torch.float64,
    )


def typical_errors(program):
    """The median of PyTorch's errors on inputs next to the program's."""
    generator, samples = torch.Generator().manual_seed(program.seed), []
    for _ in range(SAMPLES):
        inputs = [nudged(tensor, generator) for tensor in program.inputs]
        exact, own = (program.evaluate(way, inputs) for way in (Oracle(), ProgramPrecision()))
        samples.append(largest_errors(own, exact))
    return torch.stack(samples).median(0).values


class Expectation:
    def __init__(self, program):
        self.program, self.is_derivative = program, isinstance(program, Derivative)
        self.dtypes = [DTYPES[result.dtype] for result in program.results]
        self.exact = program.evaluate(Oracle())
        # Two orders of summation, because the error of one can be small by luck.
        own = (program.evaluate(ProgramPrecision(backwards)) for backwards in (False, True))
        self.own_errors = torch.maximum(*(largest_errors(results, self.exact) for results in own))
        if not self.own_errors.max() < LARGEST_OWN_ERROR:
            raise IllConditioned(f"PyTorch's own error is {self.own_errors.max():.2g}")

    def mismatches(self, results):
        """Describes each way in which `results` are wrong."""
        if len(results) != len(self.exact):
            return [f"{len(results)} results, expected {len(self.exact)}"]
        if not self._mismatches(results, self.own_errors, self.exact):
            return []
        return self._mismatches(results, *self._sampled_errors_and_sizes)

    @cached_property
    def _sampled_errors_and_sizes(self):
        """A small error or value can be luck. More samples are too slow to take every time."""
        typical = typical_errors(self.program)
        typical = typical.where(typical < LARGEST_OWN_ERROR, 0)
        sizes = sizes_of_terms(self.program, self.exact) if self.is_derivative else self.exact
        return self.own_errors.maximum(typical), sizes

    def _mismatches(self, results, own_errors, sizes):
        found = (
            self._mismatch(
                index, result, self._tolerance(index, own_errors[index].item()), sizes[index]
            )
            for index, result in enumerate(results)
        )
        return [f"result {index}: {text}" for index, text in enumerate(found) if text]

    def _tolerance(self, index, own_error):
        program, exact = self.program, self.exact[index]
        if not exact.is_floating_point() or not exact.numel():
            return 0
        is_f64 = program.function.dtypes == {"f64"}
        floor = F64_TOLERANCE if is_f64 else F32_TOLERANCE
        scale = cancelled_scale(exact, self.exact) if self.is_derivative else 0
        drifts = not is_f64 and (self.is_derivative or not program.results[index].lead)
        drift = hub_drift(program.graph) if drifts else 0
        return floor * (1 + scale) + drift + TIMES_PYTORCH_ERROR * own_error

    def _mismatch(self, index, actual, tolerance, sizes):
        exact, dtype = self.exact[index], self.dtypes[index]
        if (actual.dtype, actual.shape) != (dtype, exact.shape):
            return f"{actual.dtype} {list(actual.shape)}, expected {dtype} {list(exact.shape)}"
        wrong = ~(errors(actual, exact, sizes) <= tolerance) if tolerance else actual != exact
        if not wrong.any():
            return None
        first = tuple(wrong.nonzero()[0].tolist())[: exact.ndim]
        return (
            f"{int(wrong.sum())} of {wrong.numel()} elements are off by more than {tolerance:.1e}; "
            f"{list(first)} is {actual[first].item()}, expected {exact[first].item()}"
        )
