"""Mini-batches: of a large graph's nodes or edges with their neighbourhoods, or of whole graphs."""

from edgewise.dataloading import negative_sampler
from edgewise.dataloading.base import BlockSampler, Sampler
from edgewise.dataloading.dataloader import DataLoader
from edgewise.dataloading.delivery import (
    set_dst_lazy_features,
    set_edge_lazy_features,
    set_node_lazy_features,
    set_src_lazy_features,
)
from edgewise.dataloading.edge_prediction import EdgePredictionSampler, as_edge_prediction_sampler
from edgewise.dataloading.graph_loader import GraphDataLoader
from edgewise.dataloading.neighbor_sampler import (
    MultiLayerFullNeighborSampler,
    MultiLayerNeighborSampler,
    NeighborSampler,
)

__all__ = [
    "BlockSampler",
    "DataLoader",
    "EdgePredictionSampler",
    "GraphDataLoader",
    "MultiLayerFullNeighborSampler",
    "MultiLayerNeighborSampler",
    "NeighborSampler",
    "Sampler",
    "as_edge_prediction_sampler",
    "negative_sampler",
    "set_dst_lazy_features",
    "set_edge_lazy_features",
    "set_node_lazy_features",
    "set_src_lazy_features",
]
