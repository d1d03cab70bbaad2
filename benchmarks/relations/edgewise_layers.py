"""Edgewise's layer, and the same layer as a user would write it."""

import warnings

import torch
from torch import Tensor

import edgewise as ew
from benchmarks.contenders.base import Call
from benchmarks.relations.base import Layer, LayerContender
from benchmarks.relations.dgl_style import make_graph, rel_graph_conv
from benchmarks.relations.problem import BDD
from edgewise.udf import EdgeBatch


class RelGraphConv(LayerContender):
    def __init__(self) -> None:
        super().__init__()
        warnings.simplefilter("error", ew.FallbackWarning)

    def set_threads(self, threads: int) -> None:
        super().set_threads(threads)
        ew.ir.set_num_threads(threads)

    def warm_up(self, call: Call) -> None:
        with self.setup("first call"):
            call()

    def drop_scratch(self) -> None:
        ew.ir.release_workspace()

    def forward(self, layer: Layer) -> Call:
        return rel_graph_conv(ew, layer)


class UserFunction(RelGraphConv):
    def forward(self, layer: Layer) -> Call:
        graph = make_graph(ew, layer)
        graph.edata["etype"] = layer.types
        if layer.norm is not None:
            graph.edata["norm"] = layer.norm

        def call() -> Tensor:
            weight = layer.matrices()

            def message(edges: EdgeBatch) -> dict[str, Tensor]:
                h, w = edges.src["h"], weight[edges.data["etype"]]
                if layer.workload == BDD:
                    m = torch.einsum("ebi,ebio->ebo", h.view(w.shape[:3]), w).flatten(1)
                else:
                    m = torch.bmm(h.unsqueeze(1), w).squeeze(1)
                return {"m": m * edges.data["norm"] if "norm" in edges.data else m}

            with graph.local_scope():
                graph.ndata["h"] = layer.x
                graph.update_all(message, ew.function.sum("m", "h"))
                h: Tensor = graph.ndata["h"]
            return h + layer.bias + layer.x @ layer.loop

        return call
