"""The products on nodes that remain of EdgeConv once its linear map has left the edges."""

from collections.abc import Sequence

import torch

from benchmarks.contenders.base import Call
from benchmarks.contenders.torch_base import TorchContender
from benchmarks.graphs import Graph
from benchmarks.workloads import Workload


class DenseProducts(TorchContender):
    def convert(self, graph: Graph) -> None:
        return None

    def bind(
        self, workload: Workload, width: int, graph: None, inputs: Sequence[torch.Tensor]
    ) -> Call:
        x, w = inputs
        own, offset = w.chunk(2, dim=1)
        at_source, at_destination = offset.contiguous().T, (own - offset).T
        return lambda: (x @ at_source, x @ at_destination)
