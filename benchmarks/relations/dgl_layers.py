"""DGL's two ways to write R-GCN."""

import dgl
import dgl.nn
import torch
from torch import Tensor

from benchmarks.contenders.base import Call
from benchmarks.relations.base import Layer, LayerContender
from benchmarks.relations.dgl_style import rel_graph_conv


class RelGraphConv(LayerContender):
    def version(self) -> str:
        return f"DGL {dgl.__version__} on {super().version()}"

    def set_threads(self, threads: int) -> None:
        super().set_threads(threads)
        dgl.utils.set_num_threads(threads)

    def forward(self, layer: Layer) -> Call:
        return rel_graph_conv(dgl, layer)


class Presorted(RelGraphConv):
    def forward(self, layer: Layer) -> Call:
        return rel_graph_conv(dgl, layer, presorted=True)


class HeteroGraphConv(RelGraphConv):
    """A `GraphConv` for each relation, which is given its matrix, as in DGL's own example."""

    def forward(self, layer: Layer) -> Call:
        width, names = layer.x.shape[1], [f"r{number}" for number in range(layer.num_types)]
        masks = {name: layer.types == number for number, name in enumerate(names)}
        edges = {("n", name, "n"): (layer.src[m], layer.dst[m]) for name, m in masks.items()}
        graph = dgl.heterograph(edges, {"n": len(layer.x)}, idtype=torch.int32)
        graph.create_formats_()
        norm = "none" if layer.norm is None else "right"
        conv = dgl.nn.HeteroGraphConv(
            {name: dgl.nn.GraphConv(width, width, norm, weight=False, bias=False) for name in names}
        )

        def call() -> Tensor:
            weights = {n: {"weight": w} for n, w in zip(names, layer.matrices(), strict=True)}
            h: Tensor = conv(graph, {"n": layer.x}, mod_kwargs=weights)["n"]
            return h + layer.x @ layer.loop + layer.bias

        return call
