"""The classes that samplers derive from."""

from typing import Any, TypeAlias

from edgewise.dataloading.delivery import (
    FieldNames,
    set_dst_lazy_features,
    set_edge_lazy_features,
    set_node_lazy_features,
    set_src_lazy_features,
)
from edgewise.devices import Device
from edgewise.graphs.dglgraph import DGLGraph

BlockBatch: TypeAlias = tuple[Any, Any, list[DGLGraph]]
"""The input nodes, the output nodes and the blocks, of which the input layer's is first."""


class Sampler:
    """Turns a batch of indices into what a training step needs."""

    def sample(self, g: DGLGraph, indices: Any) -> Any:
        """Graphs and tensors, alone or in tuples, lists and dicts."""
        raise NotImplementedError(f"{type(self).__name__} must define sample(g, indices)")


class BlockSampler(Sampler):
    """A sampler of one block for each layer. A subclass defines ``sample_blocks``.

    A ``DataLoader`` gathers the named fields ahead of time: ``prefetch_node_feats`` for the first
    block's sources, ``prefetch_labels`` for the last block's destinations, and
    ``prefetch_edge_feats`` for every block. Each is a list of names, or a dict of lists by type.
    """

    def __init__(
        self,
        prefetch_node_feats: FieldNames = None,
        prefetch_labels: FieldNames = None,
        prefetch_edge_feats: FieldNames = None,
        output_device: Device = None,
    ) -> None:
        self.prefetch_node_feats = prefetch_node_feats or []
        self.prefetch_labels = prefetch_labels or []
        self.prefetch_edge_feats = prefetch_edge_feats or []
        self.output_device = output_device

    def sample_blocks(self, g: DGLGraph, seed_nodes: Any, exclude_eids: Any = None) -> BlockBatch:
        """The blocks that compute ``seed_nodes``, without the edges ``exclude_eids``."""
        raise NotImplementedError(
            f"{type(self).__name__} must define sample_blocks(g, seed_nodes, exclude_eids)"
        )

    def assign_lazy_features(self, result: BlockBatch) -> BlockBatch:
        """Mark the blocks' fields that are to be prefetched."""
        input_nodes, output_nodes, blocks = result
        set_src_lazy_features(blocks[0], self.prefetch_node_feats)
        set_dst_lazy_features(blocks[-1], self.prefetch_labels)
        for block in blocks:
            set_edge_lazy_features(block, self.prefetch_edge_feats)
        return input_nodes, output_nodes, blocks

    def sample(self, g: DGLGraph, seed_nodes: Any, exclude_eids: Any = None) -> BlockBatch:
        """``(input_nodes, output_nodes, blocks)``."""
        return self.assign_lazy_features(
            self.sample_blocks(g, seed_nodes, exclude_eids=exclude_eids)
        )


__all__ = [
    "BlockSampler",
    "Sampler",
    "set_dst_lazy_features",
    "set_edge_lazy_features",
    "set_node_lazy_features",
    "set_src_lazy_features",
]
