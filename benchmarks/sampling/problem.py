"""What is sampled and trained on. Every worker derives the same arrays from fixed seeds."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from benchmarks.graphs import Graph

UNIFORM, WEIGHTED = SAMPLING = ("uniform", "weighted")
EPOCH, DROPOUT_EPOCH = TRAINING = ("epoch", "epoch_dropout")

# As DGL's NeighborSampler takes them: the input layer's first, and the seeds' last.
FANOUTS = (15, 10, 5)
BATCHES_IN_AN_EPOCH = 8
FEATURES, CLASSES = 100, 47
_BATCH_SIZE = 1024
_SHARE_OF_ZERO_WEIGHTS = 0.1


class Problem:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.batch_size = min(_BATCH_SIZE, graph.num_nodes // BATCHES_IN_AN_EPOCH)
        self._order = torch.from_numpy(np.random.default_rng(0).permutation(graph.num_nodes))
        self.training_nodes = self._order[: BATCHES_IN_AN_EPOCH * self.batch_size]

    def batches(self) -> Tensor:
        """Rows of seeds, with no node in two of them."""
        count = len(self._order) // self.batch_size
        return self._order[: count * self.batch_size].view(count, -1)

    @cached_property
    def weights(self) -> Tensor:
        """Some are 0, so that a check can tell whether a sampler reads them."""
        weights = np.random.default_rng(1).random(self.graph.num_edges, np.float32)
        weights[weights < _SHARE_OF_ZERO_WEIGHTS] = 0
        return torch.from_numpy(weights)

    @cached_property
    def features(self) -> Tensor:
        shape = (self.graph.num_nodes, FEATURES)
        return torch.tensor(np.random.default_rng(2).standard_normal(shape, np.float32))

    @cached_property
    def labels(self) -> Tensor:
        return self.features[:, :CLASSES].argmax(1)
