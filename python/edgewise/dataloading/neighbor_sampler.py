"""Samplers of each node's neighbours, hop by hop."""

from collections.abc import Mapping, Sequence
from typing import Any

from edgewise.base import NID
from edgewise.dataloading.base import BlockBatch, BlockSampler
from edgewise.dataloading.delivery import FieldNames
from edgewise.devices import Device
from edgewise.errors import DGLError
from edgewise.graphs.dglgraph import DGLGraph
from edgewise.graphs.ids import as_count
from edgewise.sampling import sample_blocks


class NeighborSampler(BlockSampler):
    """Up to ``fanouts[i]`` edges for each destination of layer ``i``; the input layer is first.

    A fanout is a count, -1 for all edges, or a dict of those by edge type. ``prob`` or ``mask``
    names an edge field of weights. Sampling is always fused with relabelling, whatever ``fused``
    says. A repeated seed is a ``DGLError``.
    """

    def __init__(
        self,
        fanouts: Sequence[int | Mapping[Any, int]],
        edge_dir: str = "in",
        prob: str | None = None,
        mask: str | None = None,
        replace: bool = False,
        prefetch_node_feats: FieldNames = None,
        prefetch_labels: FieldNames = None,
        prefetch_edge_feats: FieldNames = None,
        output_device: Device = None,
        fused: bool = True,
    ) -> None:
        super().__init__(prefetch_node_feats, prefetch_labels, prefetch_edge_feats, output_device)
        if prob is not None and mask is not None:
            raise DGLError(f"give prob or mask, not both: got {prob!r} and {mask!r}")
        if not hasattr(fanouts, "__len__") or isinstance(fanouts, Mapping) or not len(fanouts):
            raise DGLError(f"fanouts must be a list with an entry for each layer, got {fanouts!r}")
        self.fanouts = fanouts
        self.edge_dir = edge_dir
        self.prob = mask if prob is None else prob
        self.replace = replace
        self.fused = fused

    def sample_blocks(self, g: DGLGraph, seed_nodes: Any, exclude_eids: Any = None) -> BlockBatch:
        blocks = sample_blocks(
            g,
            seed_nodes,
            self.fanouts,
            edge_dir=self.edge_dir,
            prob=self.prob,
            replace=self.replace,
            exclude_eids=exclude_eids,
            output_device=self.output_device,
        )
        last = blocks[-1]
        if isinstance(seed_nodes, Mapping):
            output_nodes: Any = {ntype: last.dstnodes[ntype].data[NID] for ntype in seed_nodes}
        else:
            output_nodes = last.dstdata[NID]
        return blocks[0].srcdata[NID], output_nodes, blocks


MultiLayerNeighborSampler = NeighborSampler


class MultiLayerFullNeighborSampler(NeighborSampler):
    """Every edge of every destination, for ``num_layers`` layers."""

    def __init__(self, num_layers: int, **kwargs: Any) -> None:
        super().__init__([-1] * as_count(num_layers, "num_layers"), **kwargs)
