"""``explain``: runs something, and reports what the compiler made of it."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from edgewise import models
from edgewise.passing.report import Report, collecting


def explain(target: Callable[..., Any] | Any, /, *inputs: Any, **keywords: Any) -> Report:
    """Run ``target(*inputs, **keywords)`` once, and report on its graph work.

    The report lists the kernels, forward and backward, and says why each edge value is or is not
    stored, or why something ran in PyTorch. Backward kernels appear for the inputs that need a
    gradient. A module, or a function that is given a tensor of ids or a sparse matrix, runs as
    ``compile`` would run it. ``explain(graph, message, reduce)`` explains that ``update_all``, and
    ``explain(graph, message)`` that ``apply_edges``; both leave the graph's fields as they were.
    """
    with collecting() as report:
        if callable(target):
            is_model = isinstance(target, nn.Module) or _has_edges([*inputs, *keywords.values()])
            (models.compile(target) if is_model else target)(*inputs, **keywords)
        elif hasattr(target, "update_all"):
            with target.local_scope():
                has_reducer = len(inputs) + len(keywords) > 1
                (target.update_all if has_reducer else target.apply_edges)(*inputs, **keywords)
        else:
            raise TypeError(f"expected a function, a module or a graph, got {target!r}")
    return report


def _has_edges(inputs: list[Any]) -> bool:
    tensors = [x for x in inputs if isinstance(x, torch.Tensor)]
    has_graph = any(hasattr(x, "update_all") for x in inputs)
    return not has_graph and any(
        x.layout != torch.strided or not x.is_floating_point() for x in tensors
    )
