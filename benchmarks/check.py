"""Comparison of a contender's results with the oracle's."""

from collections.abc import Sequence

import numpy as np

from benchmarks.oracle import Expected, Rows
from benchmarks.workloads import Array, Workload

_BLOCK_ELEMENTS = 1 << 17


class WrongResult(Exception):
    pass


def check(
    workload: Workload, shape: tuple[int, ...], results: Sequence[Array], expected: Expected
) -> float:
    """Returns the largest relative error, or raises WrongResult."""
    shapes = [result.shape for result in results]
    if shapes != [shape] * workload.num_results:
        raise WrongResult(f"expected {workload.num_results} of shape {shape}, got {shapes}")
    worst = 0.0
    for number, (result, values) in enumerate(zip(results, expected.values, strict=True)):
        error, row = _largest_error(result, values, expected.rows, workload.error_floor)
        if error > workload.tolerances[number]:
            raise WrongResult(f"result {number} has relative error {error:.1e} in row {row}")
        worst = max(worst, error)
    return worst


def _largest_error(result: Array, values: Array, rows: Rows, floor: float) -> tuple[float, int]:
    result, values = result.reshape(len(result), -1), values.reshape(len(values), -1)
    is_sample = len(rows) < len(result)
    step = max(1, _BLOCK_ELEMENTS // values.shape[1])
    worst, worst_row = 0.0, 0
    for start in range(0, len(rows), step):
        block = slice(start, start + step)
        want = values[block]
        errors = np.abs(result[rows[block] if is_sample else block] - want)
        root_mean_square = np.sqrt(np.einsum("rf,rf->r", want, want) / want.shape[1])
        errors /= np.maximum(root_mean_square, floor)[:, None]
        index = int(errors.argmax())  # a NaN, if there is one
        error = float(np.nan_to_num(errors.flat[index], nan=np.inf, posinf=np.inf))
        if error > worst:
            worst, worst_row = error, int(rows[start + index // want.shape[1]])
    return worst, worst_row
