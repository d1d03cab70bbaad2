"""Rules for reading a tensor at computed indices.

A kernel picks an element by a mask, which reads the whole axis, or a row by ``graph.lookup``.
PyTorch checks the indices first, so that the error is its own. It also does the lookups that suit
neither.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch import fx

from edgewise.capture.arrays import DEGREE, ROWS, UNIT, Array, Axis, require_static
from edgewise.capture.hoisting import Evaluation, Operand
from edgewise.capture.rules.layout import pick, replaced
from edgewise.capture.rules.table import aten, rule
from edgewise.devices import check_once
from edgewise.ir_text import NotCompilable, Type

if TYPE_CHECKING:
    from edgewise.capture.context import Context
    from edgewise.capture.importer import Importer

# A mask over more rows costs more than storing the row that it picks.
_MAX_MASKED_ROWS = 16
# From this width on, the compiler takes a row for a matrix, and multiplies by it in segments.
_MIN_MATRIX_ELEMENTS = 256


def _out_of_range(b: Importer) -> NotCompilable:
    """Only running the function tells whether an edge reads the row that has the index."""
    return NotCompilable("an index is out of range on a row that is not read", b.builder.location)


def _require_in_range(
    indices: torch.Tensor, size: int, wraps: bool, failure: NotCompilable
) -> None:
    if indices.numel():
        low, high = torch.stack(torch.aminmax(indices)).tolist()
        if low < -size * wraps or high >= size:
            raise failure


def _valid_index(b: Importer, node: fx.Node, axis: Axis, wraps: bool) -> Array:
    """The node's value, as indices from 0 that are known to be in range."""
    index: Array = b.value_of(node)
    if index.indexes == axis:
        return index
    size, table = require_static(axis), b.hoisting.only_table(node)
    if index.dtype not in (torch.int32, torch.int64):
        raise NotCompilable("the size of its result depends on the data")
    if table is None and not b.hoisting.is_uniform(node):
        raise NotCompilable("its index cannot be checked before the kernel runs")
    compute, failure = b.hoisting.computation(node, table), _out_of_range(b)

    def check(call: Evaluation) -> int:
        check_once(_require_in_range, compute(call), size, wraps, failure)
        return 0

    b.region.computed((b.node, node), None, Type((), torch.int64), check)
    index, zero = b.cast(index, torch.int64), b.operand(0, torch.int64)
    wrapped = b.map("arith.addi", index, b.operand(size, torch.int64))
    return b.where(b.compare("lt", index, zero), wrapped, index) if wraps else index


def _hoisted_lookup(
    b: Importer, table: Hashable, source: fx.Node, given: Sequence[tuple[int, fx.Node]], wraps: bool
) -> Array:
    """``given`` has each axis of the source that is indexed, with its index."""
    compute, failure = b.hoisting.computation(b.node, table), _out_of_range(b)
    compute_source = b.hoisting.computation(source, None)
    indices = [(dim, b.hoisting.computation(index, table)) for dim, index in given]

    def look_up(call: Evaluation) -> Any:
        # On a GPU, PyTorch's own check would end all use of the device.
        shape = compute_source(call).shape
        for dim, index in indices:
            check_once(_require_in_range, index(call), shape[dim], wraps, failure)
        return compute(call)

    if b.axes_of(b.example.shape)[:1] != (ROWS,):
        raise NotCompilable("its result does not start with the rows")
    return b.hoisted(b.node, table, look_up)


def _suits_lookup_op(
    b: Importer, table: Hashable, source: fx.Node, given: Sequence[tuple[int, fx.Node]]
) -> bool:
    """Whether each row takes one row of the source, and storing those would be a loss."""
    example = source.meta["val"]
    row = example.shape[len(given) :]
    for position, (dim, index) in enumerate(given):
        ids = index.meta["val"]
        is_one_id = ids.dtype in (torch.int32, torch.int64) and b.axes_of(ids.shape) == (ROWS,)
        if dim != position or not is_one_id or ids.device != b.graph.device:
            return False
    if example.device != b.graph.device or not all(isinstance(size, int) for size in row):
        return False
    if math.prod(row) >= _MIN_MATRIX_ELEMENTS:
        return True
    is_long = len(given) > 1 or not _is_short(example.shape[0])
    # On a GPU the op waits and PyTorch's lookup does not, so there it takes only matrices.
    axes = sum(size > 1 for size in row)
    return table == "edge" and is_long and axes >= (1 if example.is_cpu else 2)


def _is_short(length: int | torch.SymInt) -> bool:
    return isinstance(length, int) and length <= _MAX_MASKED_ROWS


def _lookup_op(
    b: Importer, table: Hashable, source: fx.Node, indices: Sequence[fx.Node], wraps: bool
) -> Array:
    """``indices`` are those of the source's first axes."""
    compute_source, failure = b.hoisting.computation(source, None), _out_of_range(b)
    compute_indices = [b.hoisting.computation(index, table) for index in indices]
    count = len(indices)
    dtype = indices[0].meta["val"].dtype if count == 1 else torch.int64

    def from_zero(ids: torch.Tensor, size: int) -> torch.Tensor:
        try:
            check_once(_require_in_range, ids, size, False, failure)
        except NotCompilable:
            check_once(_require_in_range, ids, size, wraps, failure)
            return ids % size
        return ids

    def flat_ids(call: Evaluation) -> torch.Tensor:
        sizes = compute_source(call).shape
        ids = from_zero(compute_indices[0](call), sizes[0]).to(dtype)
        for compute, size in zip(compute_indices[1:], sizes[1:], strict=False):
            ids = ids * size + from_zero(compute(call), size)
        return ids

    # Tables of one length share their ids, and then none of their rows are stored.
    ids_key = *indices, wraps, _number_of_lengths(b, source.meta["val"].shape[:count])
    ids = Operand(ids_key, Type((), dtype), flat_ids)
    return b.looked_up(
        table, (source, count), lambda call: compute_source(call).flatten(0, count - 1), ids
    )


def _number_of_lengths(b: Importer, lengths: torch.Size) -> int:
    """One for all tables of these lengths. Comparing two that are symbols adds a guard."""
    if lengths not in b.table_lengths:
        b.table_lengths.append(lengths)
    return b.table_lengths.index(lengths)


def _look_up(
    b: Importer, source: fx.Node, dim: int, index: fx.Node, wraps: bool, can_mask: bool = True
) -> Array:
    table, length = b.hoisting.only_table(b.node), source.meta["val"].shape[dim]
    if table is not None and b.hoisting.is_uniform(source):
        b.value_of(index)  # Importing it has shown that it treats each row alone.
        if can_mask and _suits_lookup_op(b, table, source, [(dim, index)]):
            return _lookup_op(b, table, source, [index], wraps)
        if not (can_mask and _is_short(length) and table == b.region.own_table):
            return _hoisted_lookup(b, table, source, [(dim, index)], wraps)
    if not can_mask or b.hoisting.is_uniform(b.node):
        raise NotCompilable("its gradient is a special one")
    x: Array = b.value_of(source)
    dim %= len(x.axes)
    indices = _valid_index(b, index, x.axes[dim], wraps)
    count = len(indices.axes)
    x = x._replace(axes=(*x.axes[:dim], *(UNIT,) * count, *x.axes[dim:]))
    trailing = (UNIT,) * (len(x.axes) - dim - count)
    picked = pick(b, x, dim + count, indices._replace(axes=indices.axes + trailing))
    return picked._replace(axes=replaced(picked.axes, dim + count))


@rule("remainder.Scalar", "remainder.Tensor")
def _wrap(b: Context, x: Array, length: int | torch.SymInt) -> Array:
    """An integer modulo an axis's length is an index of that axis, and needs no check."""
    divisor, zero = b.operand(length), b.operand(0)
    rest = b.map("arith.remsi", x, divisor)
    signs_differ = b.compare("ne", b.compare("lt", rest, zero), b.compare("lt", divisor, zero))
    borrows = b.map("arith.andi", signs_differ, b.compare("ne", rest, zero))
    wrapped = b.where(borrows, b.map("arith.addi", rest, divisor), rest)
    if isinstance(length, int):
        return wrapped._replace(indexes=Axis(length) if length > 0 else None)
    return wrapped._replace(indexes=DEGREE if b.is_degree(length) else None)


@rule("embedding", takes_nodes=True)
def _embedding(
    b: Importer,
    weight: fx.Node,
    index: fx.Node,
    padding_index: int = -1,
    scales_by_frequency: bool = False,
    sparse: bool = False,
) -> Array:
    if scales_by_frequency:
        require_static(ROWS)
    return _look_up(b, weight, 0, index, False, can_mask=padding_index < 0 and not sparse)


@rule("index_select", takes_nodes=True)
def _index_select(b: Importer, source: fx.Node, dim: int, index: fx.Node) -> Array:
    return _look_up(b, source, dim, index, False)


def _counts_rows(b: Importer, node: fx.Node | None) -> bool:
    """Whether the node is ``arange(rows)``."""
    return (
        node is not None
        and node.target is aten.arange.start_step
        and str((node.args[0], *node.args[2:])) in ("(0,)", "(0, 1)")
        and b.axes_of(node.meta["val"].shape) == (ROWS,)
    )


@rule("index.Tensor", takes_nodes=True)
def _index(b: Importer, source: fx.Node, indices: Sequence[fx.Node | None]) -> Array:
    given = [(dim, index) for dim, index in enumerate(indices) if index is not None]
    if len(given) == 1:
        return _look_up(b, source, *given[0], True)
    if [dim for dim, _ in given] == [0, 1] and _counts_rows(b, indices[0]):
        # x[arange(len(x)), index] takes one element from each row.
        x: Array = b.value_of(source)
        index = _valid_index(b, given[1][1], x.axes[1], True)
        if x.axes[0] == ROWS and index.axes == (ROWS,):
            picked = pick(b, x, 1, index._replace(axes=(ROWS, *(UNIT,) * (len(x.axes) - 1))))
            return picked._replace(axes=replaced(picked.axes, 1))
    table = b.hoisting.only_table(b.node)
    if table is None or not b.hoisting.is_uniform(source):
        raise NotCompilable("it indexes several axes at once")
    for _, node in given:
        b.value_of(node)
    if _suits_lookup_op(b, table, source, given):
        return _lookup_op(b, table, source, [node for _, node in given], True)
    return _hoisted_lookup(b, table, source, given, True)


@rule("gather", takes_nodes=True)
def _gather(
    b: Importer, source: fx.Node, dim: int, index: fx.Node, sparse_grad: bool = False
) -> Array:
    x: Array = b.value_of(source)
    dim %= max(len(x.axes), 1)
    if not x.axes or replaced(x.axes, dim) != replaced(b.value_of(index).axes, dim) or sparse_grad:
        raise NotCompilable("its index has another shape than its source")
    indices = _valid_index(b, index, x.axes[dim], False)
    x = x._replace(axes=replaced(x.axes, dim, UNIT, x.axes[dim]))
    indices = indices._replace(axes=replaced(indices.axes, dim, indices.axes[dim], UNIT))
    picked = pick(b, x, dim + 1, indices)
    return picked._replace(axes=replaced(picked.axes, dim + 1))


@rule("_assert_async.msg", takes_nodes=True)
def _assert(b: Importer, condition: fx.Node, message: str) -> None:
    """As ``one_hot`` checks its indices."""
    table = b.hoisting.only_table(condition)
    if table is None and not b.hoisting.is_uniform(condition):
        raise NotCompilable("its operand cannot be checked before the kernel runs")
    compute, failure = b.hoisting.computation(condition, table), _out_of_range(b)

    def check(call: Evaluation) -> int:
        if (table is None or call.count(table)) and not compute(call):
            raise failure
        return 0

    b.region.computed(b.node, None, Type((), torch.int64), check)


@rule("_assert_tensor_metadata", "_assert_scalar", takes_nodes=True)
def _checked_already(b: Importer, *arguments: Any, **options: Any) -> None:
    """Tracing has checked the dtype, and what is assumed of sizes has been looked at."""
