"""What DGL and Edgewise share as contenders: one API, and so the same calls."""

from functools import partial
from typing import Any

import torch

from benchmarks.contenders.base import Call
from benchmarks.relations.base import Layer


def make_graph(library: Any, layer: Layer) -> Any:
    graph = library.graph((layer.src, layer.dst), num_nodes=len(layer.x), idtype=torch.int32)
    graph.create_formats_()
    return graph


def rel_graph_conv(library: Any, layer: Layer, presorted: bool = False) -> Call:
    layer, width = layer.sorted_by_type() if presorted else layer, layer.x.shape[1]
    conv = library.nn.RelGraphConv(width, width, layer.num_types, *layer.regularizer)
    layer.lend(conv, "loop_weight", "h_bias", "linear_r.W", "linear_r.coeff")
    graph = make_graph(library, layer)
    return partial(conv, graph, layer.x, layer.types, layer.norm, presorted=presorted)
