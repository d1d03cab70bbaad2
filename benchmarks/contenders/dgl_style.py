"""What DGL and Edgewise share as contenders: one API, and so the same calls."""

from collections.abc import Sequence
from typing import Any

import torch

from benchmarks.contenders.base import Call
from benchmarks.contenders.torch_base import TorchContender
from benchmarks.graphs import Graph
from benchmarks.workloads import Workload


class DglStyle(TorchContender):
    def __init__(self, library: Any, layers: object) -> None:
        """`layers` has a function named after each workload."""
        super().__init__()
        self._library = library
        self._layers = layers

    def convert(self, graph: Graph) -> Any:
        edges = (torch.from_numpy(graph.src), torch.from_numpy(graph.dst))
        converted = self._library.graph(edges, num_nodes=graph.num_nodes, idtype=torch.int32)
        converted.create_formats_()
        return converted

    def bind(
        self, workload: Workload, width: int, graph: Any, inputs: Sequence[torch.Tensor]
    ) -> Call:
        layer = getattr(self._layers, workload.name)

        def call() -> Any:
            with graph.local_scope():
                return layer(graph, *inputs)

        return call
