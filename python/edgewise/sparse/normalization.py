"""The softmax of a sparse tensor's stored entries."""

import torch

from edgewise.sparse.conversion import coordinates, distinct, masked, rearranged
from edgewise.sparse.inputs import FLOAT_TYPES, as_axis
from edgewise.sparse.kernels import EntryGraph
from edgewise.sparse.pattern import Entries, Pattern


def softmax(x: Entries, axis: int) -> Entries:
    """Among the entries that differ only on that axis, after adding duplicates."""
    if x.values.dtype not in FLOAT_TYPES:
        raise TypeError(f"a softmax needs a floating-point dtype, got {x.values.dtype}")
    axis = as_axis(axis, len(x.shape))
    pattern = distinct(x.pattern)
    logits = x.values if pattern is x.pattern else masked(x, pattern)
    if axis < len(pattern.shape):
        graph = pattern.derived(("groups", axis), lambda: _groups(pattern, axis))
        return Entries(pattern, graph.softmax(logits))
    axis += 1 - len(pattern.shape)
    is_void = logits.isneginf().all(axis, keepdim=True)
    return Entries(pattern, logits.masked_fill(is_void, 0).softmax(axis).masked_fill(is_void, 0))


def _groups(pattern: Pattern, axis: int) -> EntryGraph:
    """Only groups with entries get a node, since a shape may have more than any array can hold."""
    vectors = list(coordinates(pattern))
    vectors[axis] = zeros = torch.zeros_like(vectors[axis])
    flattened = Pattern("coo", pattern.shape, None, tuple(vectors))
    groups = rearranged(flattened.blank()).pattern
    numbered = Entries(groups, torch.arange(groups.nnz, device=pattern.device))
    return EntryGraph(zeros, masked(numbered, flattened), 1, groups.nnz)
