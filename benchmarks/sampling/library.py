"""What a worker needs from a library, and the part that DGL's API gives both of them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from benchmarks.sampling.model import Batch
from benchmarks.sampling.problem import Problem

# From seeds to the input nodes and the blocks.
Sample = Callable[[Tensor], tuple[Tensor, Sequence[Any]]]
Epoch = Callable[[], Iterator[Batch]]
WEIGHT, FEAT, LABEL = "weight", "feat", "label"


class Library(ABC):
    """One sampler, with ids of one type, on one graph. Making it converts the graph."""

    api: Any  # the module dgl, or edgewise
    compilations = 0

    def __init__(self, problem: Problem, idtype: torch.dtype) -> None:
        self.problem, self.idtype = problem, idtype

    def set_threads(self, threads: int) -> None:
        torch.set_num_threads(threads)

    @abstractmethod
    def sampler(self, weighted: bool) -> Sample: ...

    @abstractmethod
    def epoch(self, workers: int) -> Epoch:
        """The training nodes in a new order each time, with their features and labels."""


class WithDataLoader(Library):
    def __init__(self, problem: Problem, idtype: torch.dtype) -> None:
        super().__init__(problem, idtype)
        ends = (torch.from_numpy(end).to(idtype) for end in (problem.graph.src, problem.graph.dst))
        self.graph = self.api.graph(tuple(ends), num_nodes=problem.graph.num_nodes)

    @abstractmethod
    def block_sampler(self, **options: Any) -> Any:
        """It takes the options of `NeighborSampler`."""

    def sampler(self, weighted: bool) -> Sample:
        graph, sampler = (
            self.graph.local_var(),
            self.block_sampler(prob=WEIGHT if weighted else None),
        )
        if weighted:
            graph.edata[WEIGHT] = self.problem.weights

        def sample(seeds: Tensor) -> tuple[Tensor, Sequence[Any]]:
            input_nodes, _, blocks = sampler.sample(graph, seeds)
            return input_nodes, blocks

        return sample

    def epoch(self, workers: int) -> Epoch:
        problem, graph = self.problem, self.graph.local_var()
        graph.ndata[FEAT], graph.ndata[LABEL] = problem.features, problem.labels
        loader = self.api.dataloading.DataLoader(
            graph,
            problem.training_nodes.to(self.idtype),
            self.block_sampler(prefetch_node_feats=[FEAT], prefetch_labels=[LABEL]),
            batch_size=problem.batch_size,
            shuffle=True,
            num_workers=workers,
            persistent_workers=workers > 0,
        )
        return lambda: (
            Batch(inputs, seeds, blocks, blocks[0].srcdata[FEAT], blocks[-1].dstdata[LABEL])
            for inputs, seeds, blocks in loader
        )
