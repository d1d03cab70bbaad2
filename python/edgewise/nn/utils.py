"""Containers for layers that take a graph."""

from collections.abc import Sequence
from typing import Any

from torch import nn
from torch.nn import Identity

from edgewise.errors import DGLError
from edgewise.graphs.dglgraph import DGLGraph

__all__ = ["Identity", "Sequential"]


class Sequential(nn.Sequential):
    """Calls each layer with a graph and what the layer before it returned."""

    def forward(self, graph: DGLGraph | Sequence[DGLGraph], *feats: Any) -> Any:
        """``graph`` is one for all layers, or a list with one for each. A tuple is unpacked."""
        graphs = [graph] * len(self) if isinstance(graph, DGLGraph) else graph
        if not isinstance(graphs, list | tuple):
            raise TypeError(f"expected a graph or a list of graphs, got {type(graph).__name__}")
        if len(graphs) != len(self):
            raise DGLError(f"expected a graph for each of {len(self)} layers, got {len(graphs)}")
        result: Any = feats
        for layer, own in zip(self, graphs, strict=True):
            result = layer(own, *result) if isinstance(result, tuple) else layer(own, result)
        return result
