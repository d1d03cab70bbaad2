"""The agreement rule: how far a result may be from the f64 oracle."""

import torch

from .derivative import Derivative
from .evaluation import Oracle, ProgramPrecision
from .values import DTYPES

F32_TOLERANCE = 1e-5
# Low enough to expose any step of an f64 program that is taken in f32.
F64_TOLERANCE = 1e-11
TIMES_PYTORCH_ERROR = 4
# A result that stays below this, yet is not 0, is the oracle's own rounding error.
RESIDUE = 1e-11


class IllConditioned(Exception):
    """PyTorch is itself so far from the oracle that agreeing would show nothing."""


def errors(actual, exact):
    """Errors relative to 1 + the row's largest value, so that a hub excuses no other row."""
    exact = torch.atleast_1d(exact)
    rows = exact.abs().reshape(len(exact), -1).amax(1)
    return (actual.double() - exact).abs() / (1 + rows.reshape(-1, *[1] * (exact.ndim - 1)))


def hub_drift(graph):
    """A weight's gradient may sum a node's edges in a row, where PyTorch sums in blocks."""
    return min(int(graph.degrees().max(initial=0)), 4096) * 2.0**-26


def cancelled_scale(gradient, gradients):
    """A gradient that cancels to 0 hides its terms' size, so the smallest other one stands in."""
    if not 0 < gradient.abs().max() < RESIDUE:
        return 0
    peaks = [other.abs().max().item() for other in gradients if other.numel()]
    return min((peak for peak in peaks if peak >= RESIDUE), default=0)


class Expectation:
    def __init__(self, program):
        self.dtypes = [DTYPES[result.dtype] for result in program.results]
        self.exact = program.evaluate(Oracle())
        # Two orders of summation, because the error of one can be small by luck.
        own = [program.evaluate(ProgramPrecision(backwards)) for backwards in (False, True)]
        floor = F64_TOLERANCE if program.function.dtypes == {"f64"} else F32_TOLERANCE
        self.tolerances = []
        for result, exact, *inexact in zip(program.results, self.exact, *own, strict=True):
            if not exact.is_floating_point() or not exact.numel():
                self.tolerances.append(0)
                continue
            error = torch.stack([errors(tensor, exact).max() for tensor in inexact]).max().item()
            if not error < 0.1:
                raise IllConditioned(f"PyTorch's own error is {error:.2g}")
            drift = 0 if result.lead or floor == F64_TOLERANCE else hub_drift(program.graph)
            scale = cancelled_scale(exact, self.exact) if isinstance(program, Derivative) else 0
            self.tolerances.append(floor * (1 + scale) + drift + TIMES_PYTORCH_ERROR * error)

    def mismatches(self, results):
        """Describes each way in which `results` are wrong."""
        if len(results) != len(self.exact):
            return [f"{len(results)} results, expected {len(self.exact)}"]
        found = (self._mismatch(index, result) for index, result in enumerate(results))
        return [f"result {index}: {text}" for index, text in enumerate(found) if text]

    def _mismatch(self, index, actual):
        exact, dtype, tolerance = self.exact[index], self.dtypes[index], self.tolerances[index]
        if (actual.dtype, actual.shape) != (dtype, exact.shape):
            return f"{actual.dtype} {list(actual.shape)}, expected {dtype} {list(exact.shape)}"
        wrong = ~(errors(actual, exact) <= tolerance) if tolerance else actual != exact
        if not wrong.any():
            return None
        first = tuple(wrong.nonzero()[0].tolist())[: exact.ndim]
        return (
            f"{int(wrong.sum())} of {wrong.numel()} elements are off by more than {tolerance:.1e}; "
            f"{list(first)} is {actual[first].item()}, expected {exact[first].item()}"
        )
