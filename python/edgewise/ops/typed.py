"""Products of each row with the matrix of its type, which is never copied for the row."""

import functools
import sys

import torch
from torch import Tensor

from edgewise.devices import check_once
from edgewise.errors import DGLError
from edgewise.graphs.ids import Ids, as_ids, as_vector
from edgewise.graphs.segments import Segments
from edgewise.ir_text import ELEMENT_TYPES, Type
from edgewise.program import Program
from edgewise.rows import as_rows, is_sparse, refusal


def gather_mm(a: Tensor, b: Tensor, *, idx_b: Ids) -> Tensor:
    """``a[i] @ b[idx_b[i]]`` for each row: ``(N, D1)`` and ``(R, D1, D2)`` to ``(N, D2)``.

    The ids may have any order, and one outside ``[0, R)`` is a ``DGLError``. In a message or
    reduce function it is compiled with the rest.
    """
    _check_factors(a, b)
    return typed_product(a, b, idx_b, "idx_b")


def segment_mm(a: Tensor, b: Tensor, seglen_a: Ids) -> Tensor:
    """The ``r``-th run of ``seglen_a[r]`` rows times ``b[r]``. The shapes are ``gather_mm``'s."""
    _check_factors(a, b)
    runs = Segments(seglen_a, len(a), "seglen_a", a.device)
    if len(runs.lengths) != len(b):
        raise DGLError(
            f"seglen_a must have a length for each of {len(b)} matrices, got {len(runs.lengths)}"
        )
    return typed_product(a, b, runs.owners(), "seglen_a")


def _check_factors(a: Tensor, b: Tensor) -> None:
    check_dense(b, 3, "b")
    check_dense(a, 2, "a", b.shape[1])


def check_dense(value: Tensor, rank: int, what: str, width: int | None = None) -> None:
    """Refuse anything but a dense tensor of that rank, whose last axis has that ``width``."""
    if is_sparse(as_rows(value)):
        raise refusal(what)
    if not isinstance(value, Tensor):
        raise DGLError(f"{what} must be a tensor, got {type(value).__name__}")
    if value.dim() != rank:
        raise DGLError(f"{what} must have {rank} axes, got shape {tuple(value.shape)}")
    if width is not None and value.shape[-1] != width:
        raise DGLError(f"{what} must be {width} wide, got shape {tuple(value.shape)}")


def as_types(types: Ids, count: int, num_types: int, what: str, device: torch.device) -> Tensor:
    """A vector on ``device`` of ``count`` types, each from 0 to ``num_types - 1``."""
    vector = as_vector(types, what)
    if len(vector) != count:
        raise DGLError(f"{what} must have length {count}, got {len(vector)}")
    check_once(as_ids, vector, num_types, what, vector.device)
    return vector.to(device)


def typed_product(rows: Tensor, table: Tensor, types: Ids, what: str) -> Tensor:
    """``(N, *, D1)`` rows times their types' ``(*, D1, D2)`` matrices. ``what`` names ``types``."""
    rows, table = _autocast(rows), _autocast(table)
    if rows.dtype != table.dtype or not rows.is_floating_point() or rows.dtype not in ELEMENT_TYPES:
        raise DGLError(
            "the rows and the matrices must have one floating-point dtype, "
            f"got {rows.dtype} and {table.dtype}"
        )
    if not torch.compiler.is_dynamo_compiling():
        return _run_alone(rows, table, types, what)
    if _is_in_user_function() or torch.compiler.is_exporting():
        return _formula(rows, table, types)
    # The caller's own torch.compile might store that lookup.
    return torch.compiler.disable(_run_alone)(rows, table, types, what)  # type: ignore[no-any-return,no-untyped-call]


def _formula(rows: Tensor, table: Tensor, types: Tensor) -> Tensor:
    return (rows.unsqueeze(-2) @ table.index_select(0, types)).squeeze(-2)


def _autocast(factor: Tensor) -> Tensor:
    """What autocast would make of it, but before the lookup rather than after."""
    kind = factor.device.type
    if factor.is_floating_point() and factor.dtype != torch.float64:
        return (
            factor.to(torch.get_autocast_dtype(kind)) if torch.is_autocast_enabled(kind) else factor
        )
    return factor


def _is_in_user_function() -> bool:
    tracing = sys.modules.get("edgewise.capture.tracing")
    return tracing is not None and bool(tracing._inputs)


# As torch.compiler.assume_constant_result does, which would import Dynamo for every user.
_is_in_user_function._dynamo_marked_constant = True  # type: ignore[attr-defined]


def _run_alone(rows: Tensor, table: Tensor, types: Ids, what: str) -> Tensor:
    if rows.device != table.device:
        raise DGLError(
            f"the rows and the matrices must be on one device, got {rows.device} and {table.device}"
        )
    types = as_types(types, len(rows), len(table), what, rows.device)
    if 0 in table.shape[1:]:
        # The compiler would find a constant, on which backward() fails.
        return _formula(rows, table, types)
    return _program(tuple(table.shape[1:]), table.dtype, types.dtype)(rows, table, types)[0]


@functools.cache
def _program(matrix: tuple[int, ...], dtype: torch.dtype, id_dtype: torch.dtype) -> Program:
    *blocks, depth, width = matrix
    shapes = (*blocks, depth), matrix, (*blocks, width)
    rows, table, result = (Type(shape, dtype).with_rows() for shape in shapes)
    ids, element = Type((), id_dtype).with_rows(), ELEMENT_TYPES[dtype]
    outer = ", ".join(["i", *(f"b{axis}" for axis in range(len(blocks)))])
    maps = (f"affine_map<({outer}, j, k) -> ({outer}, {inner})>" for inner in ("k", "k, j", "j"))
    text = f"""
        func.func @gather_mm(%rows: {rows}, %table: {table}, %ids: {ids}) -> {result} {{
          %matrices = graph.lookup %table, %ids : {table}, {ids}
          %first = arith.constant 0 : index
          %count = tensor.dim %rows, %first : {rows}
          %zero = arith.constant 0.0 : {element}
          %zeros = tensor.splat %zero[%count] : {result}
          %result = linalg.contract indexing_maps = [{", ".join(maps)}]
              ins(%rows, %matrices : {rows}, {table}) outs(%zeros : {result}) -> {result}
          return %result : {result}
        }}"""
    return Program(text, "gather_mm")
