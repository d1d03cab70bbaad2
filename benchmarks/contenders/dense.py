"""The products on nodes that remain of EdgeConv once its linear map has left the edges."""

from collections.abc import Sequence
from functools import partial

import torch

from benchmarks.contenders.base import Call
from benchmarks.contenders.torch_base import TorchContender, with_backward
from benchmarks.graphs import Graph
from benchmarks.workloads import Workload


class DenseProducts(TorchContender):
    def convert(self, graph: Graph) -> None:
        return None

    def bind(
        self, workload: Workload, width: int, graph: None, inputs: Sequence[torch.Tensor]
    ) -> Call:
        return partial(_products, *_operands(*inputs))

    def bind_training(
        self,
        workload: Workload,
        width: int,
        graph: None,
        inputs: Sequence[torch.Tensor],
        cotangents: Sequence[torch.Tensor],
    ) -> Call:
        leaves = [tensor.requires_grad_() for tensor in _operands(*inputs)]
        return with_backward(partial(_products, *leaves), leaves, [*cotangents, *cotangents])


def _operands(x: torch.Tensor, w: torch.Tensor) -> tuple[torch.Tensor, ...]:
    own, offset = w.chunk(2, dim=1)
    return x, offset.contiguous(), own - offset


def _products(x: torch.Tensor, *weights: torch.Tensor) -> tuple[torch.Tensor, ...]:
    return tuple(x @ weight.T for weight in weights)
