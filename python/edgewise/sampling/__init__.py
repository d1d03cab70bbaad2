"""Neighbour sampling, with DGL's signatures. ``edgewise.seed`` fixes the samples."""

from edgewise import transforms as _transforms
from edgewise.blocks import to_block as _to_block
from edgewise.graphs.dglgraph import DGLGraph as _DGLGraph
from edgewise.sampling.frontiers import sample_neighbors, select_topk
from edgewise.sampling.fused import sample_blocks, sample_neighbors_fused
from edgewise.sampling.negative import global_uniform_negative_sampling
from edgewise.sampling.tags import sample_neighbors_biased, sort_csc_by_tag, sort_csr_by_tag
from edgewise.sampling.typed import sample_etype_neighbors

__all__ = [
    "global_uniform_negative_sampling",
    "sample_blocks",
    "sample_etype_neighbors",
    "sample_neighbors",
    "sample_neighbors_biased",
    "sample_neighbors_fused",
    "select_topk",
    "sort_csc_by_tag",
    "sort_csr_by_tag",
]

# DGL has these in places that come before this package in the order of imports.
for _function in (
    global_uniform_negative_sampling,
    sample_etype_neighbors,
    sample_neighbors,
    sample_neighbors_biased,
    sample_neighbors_fused,
    select_topk,
):
    setattr(_DGLGraph, _function.__name__, _function)
for _transform in sort_csc_by_tag, sort_csr_by_tag, _to_block:
    setattr(_transforms, _transform.__name__, _transform)
    setattr(_transforms.functional, _transform.__name__, _transform)
