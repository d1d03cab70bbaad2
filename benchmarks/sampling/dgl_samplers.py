"""DGL's three neighbour samplers."""

import os
import warnings
from collections.abc import Sequence
from typing import Any

import dgl
import dgl.graphbolt as gb
import dgl.nn
import torch
from torch import Tensor

from benchmarks.sampling.library import FEAT, WEIGHT, Epoch, Library, Sample, WithDataLoader
from benchmarks.sampling.model import Batch
from benchmarks.sampling.problem import FANOUTS, Problem

warnings.filterwarnings("ignore", "Dataloader CPU affinity")


class _Dgl(Library):
    api = dgl

    def set_threads(self, threads: int) -> None:
        super().set_threads(threads)
        dgl.utils.set_num_threads(threads)


class Plain(_Dgl, WithDataLoader):
    """`sample_neighbors`, and then `to_block`."""

    def __init__(self, problem: Problem, idtype: torch.dtype) -> None:
        super().__init__(problem, idtype)
        self.graph = self.graph.formats("csc")

    def block_sampler(self, **options: Any) -> Any:
        return dgl.dataloading.NeighborSampler(FANOUTS, fused=False, **options)


class _AlwaysFused(dgl.dataloading.NeighborSampler):  # type: ignore[misc]
    """DGL's own class declines to fuse on one thread, and so in its worker processes."""

    def sample_blocks(self, g: Any, seed_nodes: Tensor, exclude_eids: None = None) -> Any:
        # DGL's own table is int64 for any graph. With int32 ids its second call goes wrong.
        if (key := f"__mapping{os.getpid()}") not in self.mapping:
            self.mapping[key] = [torch.full((g.num_nodes(),), -1, dtype=g.idtype)]
        nodes, blocks = seed_nodes, []
        for fanout in self.fanouts[::-1]:
            blocks += [
                g.sample_neighbors_fused(nodes, fanout, prob=self.prob, mapping=self.mapping)
            ]
            nodes = blocks[-1].srcdata[dgl.NID]
        return nodes, seed_nodes, blocks[::-1]


class Fused(Plain):
    def block_sampler(self, **options: Any) -> Any:
        return _AlwaysFused(FANOUTS, **options)


class GraphBolt(_Dgl):
    """It is not asked for the edges' ids, which the other samplers give."""

    def _graph(self, **edge_fields: Tensor) -> Any:
        edges = self.problem.graph
        offsets, sources = (
            torch.from_numpy(a).to(self.idtype) for a in (edges.offsets(), edges.src)
        )
        return gb.fused_csc_sampling_graph(offsets, sources, edge_attributes=edge_fields or None)

    def sampler(self, weighted: bool) -> Sample:
        """The calls that its pipeline makes, without the pipeline's own cost."""
        graph = self._graph(**{WEIGHT: self.problem.weights} if weighted else {})
        fanouts = [torch.tensor([fanout]) for fanout in FANOUTS[::-1]]

        def sample(nodes: Tensor) -> tuple[Tensor, Sequence[Any]]:
            hops = []
            for fanout in fanouts:
                drawn = graph.sample_neighbors(nodes, fanout, False, WEIGHT if weighted else None)
                sources, csc = gb.unique_and_compact_csc_formats(drawn.sampled_csc, nodes)
                hops.append(gb.SampledSubgraphImpl(csc, nodes, sources))
                nodes = sources
            return nodes, gb.MiniBatch(sampled_subgraphs=hops[::-1]).blocks

        return sample

    def epoch(self, workers: int) -> Epoch:
        problem, nodes = self.problem, self.problem.training_nodes
        items = gb.ItemSet((nodes.to(self.idtype), problem.labels[nodes]), ("seeds", "labels"))
        store = gb.BasicFeatureStore({("node", None, FEAT): gb.TorchBasedFeature(problem.features)})
        pipe = gb.ItemSampler(items, problem.batch_size, shuffle=True)
        pipe = pipe.sample_neighbor(self._graph(), list(FANOUTS)).fetch_feature(store, [FEAT])
        loader = gb.DataLoader(pipe, num_workers=workers)
        return lambda: (
            Batch(each.input_nodes, each.seeds, each.blocks, each.node_features[FEAT], each.labels)
            for each in loader
        )
