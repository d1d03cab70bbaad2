"""Pairs of nodes that stand for missing edges, in link prediction."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from edgewise import random
from edgewise.graphs.dglgraph import DGLGraph
from edgewise.graphs.ids import as_count
from edgewise.sampling.negative import global_uniform_negative_sampling

_Relation = tuple[str, str, str]


class _BaseNegativeSampler:
    def __call__(self, g: DGLGraph, eids: Any) -> Any:
        """Sources and destinations for edge ids, or a dict of both for a dict by edge type."""
        if not isinstance(eids, Mapping):
            return self._generate(g, eids, g.to_canonical_etype(None))
        by_relation = {g.to_canonical_etype(etype): ids for etype, ids in eids.items()}
        return {each: self._generate(g, ids, each) for each, ids in by_relation.items()}

    def _generate(
        self, g: DGLGraph, eids: Any, canonical_etype: _Relation
    ) -> tuple[Tensor, Tensor]:
        raise NotImplementedError


class PerSourceUniform(_BaseNegativeSampler):
    """``k`` pairs for each edge in turn: its source, and any node of the destination's type.

    A pair may be an edge of the graph.
    """

    def __init__(self, k: int) -> None:
        self.k = as_count(k, "k")

    def _generate(
        self, g: DGLGraph, eids: Any, canonical_etype: _Relation
    ) -> tuple[Tensor, Tensor]:
        src = g.find_edges(eids, canonical_etype)[0].repeat_interleave(self.k)
        dst = random.generator().integers(g.num_dst_nodes(canonical_etype[2]), size=len(src))
        return src, torch.from_numpy(dst).to(src)


Uniform = PerSourceUniform


class GlobalUniform(_BaseNegativeSampler):
    """``k`` pairs for each edge, from ``sampling.global_uniform_negative_sampling``."""

    def __init__(self, k: int, exclude_self_loops: bool = True, replace: bool = False) -> None:
        self.k = as_count(k, "k")
        self.exclude_self_loops = exclude_self_loops
        self.replace = replace

    def _generate(
        self, g: DGLGraph, eids: Any, canonical_etype: _Relation
    ) -> tuple[Tensor, Tensor]:
        return global_uniform_negative_sampling(
            g, len(eids) * self.k, self.exclude_self_loops, self.replace, canonical_etype
        )
