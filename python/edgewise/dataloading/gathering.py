"""The gather of a batch's features, which costs about as much as sampling the batch."""

from functools import cache

import torch
from torch import Tensor

from edgewise.graphs.lazy import Frame, Lazy, LazyFrame
from edgewise.ir_text import ELEMENT_TYPES
from edgewise.program import Program

_LEAST_ROW_BYTES = 128


def gather_now(frame: Frame, name: str) -> None:
    """Gather a field if it is still lazy.

    Wide rows go through a kernel, which prefetches them and so is faster than ``index_select``.
    The field alone decides that, so that no later batch has anything to compile.
    """
    lazy = frame.stored[name] if isinstance(frame, LazyFrame) else None
    if not isinstance(lazy, Lazy) or isinstance(recipe := lazy.state, Tensor):
        return
    table, ids = recipe.source, recipe.ids
    if ids is not None and _suits_a_kernel(table):
        (rows,) = _row_reader(table.shape[1], table.dtype, ids.dtype)(table, ids.cpu())
        frame[name] = rows.to(recipe.device)
    else:
        lazy.get()


def _suits_a_kernel(table: Tensor) -> bool:
    """A kernel would copy the whole of a table that is not dense, which may be a huge file."""
    return (
        type(table) is Tensor
        and table.layout is torch.strided
        and table.is_cpu
        and table.dim() == 2
        and table.dtype in ELEMENT_TYPES
        and table.is_floating_point()
        and table.shape[1] * table.element_size() >= _LEAST_ROW_BYTES
        and table.is_contiguous()
        and table.data_ptr() % table.element_size() == 0
        and not table.requires_grad
    )


@cache
def _row_reader(width: int, dtype: torch.dtype, idtype: torch.dtype) -> Program:
    rows, ids = f"tensor<?x{width}x{ELEMENT_TYPES[dtype]}>", f"tensor<?x{ELEMENT_TYPES[idtype]}>"
    text = f"""
        func.func @rows(%table: {rows}, %ids: {ids}) -> {rows} {{
          %rows = graph.lookup %table, %ids : {rows}, {ids}
          return %rows : {rows}
        }}"""
    return Program(text, "rows")
