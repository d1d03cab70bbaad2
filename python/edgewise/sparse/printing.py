"""A sparse tensor as text of a bounded length."""

import numpy as np
import torch
from torch import Tensor

from edgewise.sparse.pattern import Entries

_ARRAY_NAMES = {"csr": ("crows", "cols"), "csc": ("ccols", "rows")}
_WHOLE_UP_TO = 40
_EDGE_ITEMS = 3
_INDENT = " " * len("SparseTensor(")


def describe(x: Entries) -> str:
    """The layout, shape and dtype, and then each array on its own lines."""
    pattern, values = x
    facts = [f"layout={pattern.layout!r}", f"shape={x.shape}", f"nnz={pattern.nnz}"]
    facts.append(f"dtype={values.dtype}")
    if not values.is_cpu:
        facts.append(f"device='{values.device}'")
    if values.requires_grad:
        facts.append("requires_grad=True")
    indices = pattern.matrix() if pattern.layout == "coo" else pattern.vectors()[0]
    arrays = {"indices": indices}
    if pattern.offsets is not None:
        arrays = dict(zip(_ARRAY_NAMES[pattern.layout], (pattern.offsets, indices), strict=True))
    lines = [_line(name, array) for name, array in {**arrays, "values": values}.items()]
    return "SparseTensor(" + f",\n{_INDENT}".join([", ".join(facts), *lines]) + ")"


def _line(name: str, array: Tensor) -> str:
    array = array.detach()
    if array.dim() > 3 and array.numel() > _WHOLE_UP_TO:
        return f"{name}=<shape {tuple(array.shape)}>"
    numbers = (array.float() if array.dtype == torch.bfloat16 else array).numpy(force=True)
    text = np.array2string(
        numbers,
        max_line_width=100,
        precision=4,
        separator=", ",
        prefix=f"{_INDENT}{name}=",
        threshold=_WHOLE_UP_TO,
        edgeitems=_EDGE_ITEMS,
    )
    return f"{name}={text}"
