"""PyG's two R-GCN layers. Each finds the norm itself, as it has no argument for one."""

from functools import partial
from typing import Any

import torch
import torch._dynamo
import torch_geometric
from torch_geometric.nn import FastRGCNConv, RGCNConv

from benchmarks import memory
from benchmarks.contenders.base import Call
from benchmarks.relations.base import Layer, LayerContender


class Rgcn(LayerContender):
    def version(self) -> str:
        return f"PyG {torch_geometric.__version__} on {super().version()}"

    def forward(self, layer: Layer) -> Call:
        layer = layer.sorted_by_type()
        width, (regularizer, count) = layer.x.shape[1], layer.regularizer
        conv = self._make(
            width,
            width,
            layer.num_types,
            num_bases=count if regularizer == "basis" else None,
            num_blocks=count if regularizer == "bdd" else None,
            aggr="sum" if layer.norm is None else "mean",
            is_sorted=True,
        )
        layer.lend(conv, "root", "bias", "weight", "comp")
        return partial(conv, layer.x, torch.stack([layer.src, layer.dst]).long(), layer.types)

    def _make(self, *arguments: int, **options: object) -> Any:
        return RGCNConv(*arguments, **options)


class Fast(Rgcn):
    def __init__(self) -> None:
        super().__init__()
        memory.keep_huge_blocks()  # for its matrix of each edge

    def _make(self, *arguments: int, **options: object) -> Any:
        return FastRGCNConv(*arguments, **options)


class FastCompiled(Fast):
    """With static sizes, for each case."""

    def forward(self, layer: Layer) -> Call:
        torch._dynamo.reset()
        eager: Any = super().forward(layer)
        return partial(torch.compile(eager.func, fullgraph=True, dynamic=False), *eager.args)

    def warm_up(self, call: Call) -> None:
        with self.setup("first call"):
            call()
