"""PyTorch's products with a CSR matrix."""

import timeit
from collections.abc import Sequence
from functools import partial

import numpy as np
import torch

from benchmarks.contenders.base import Call
from benchmarks.contenders.torch_base import TorchContender
from benchmarks.graphs import Graph
from benchmarks.workloads import Workload


class TorchCsr(TorchContender):
    def convert(self, graph: Graph) -> torch.Tensor:
        indices = torch.from_numpy(np.stack([graph.dst, graph.src]))
        shape = (graph.num_nodes, graph.num_nodes)
        csr = torch.sparse_coo_tensor(indices, torch.ones(graph.num_edges), shape).to_sparse_csr()
        # MKL takes int32 indices, and PyTorch would convert wider ones in every call.
        return torch.sparse_csr_tensor(
            csr.crow_indices().int(), csr.col_indices().int(), csr.values(), shape
        )

    def bind(
        self, workload: Workload, width: int, graph: torch.Tensor, inputs: Sequence[torch.Tensor]
    ) -> Call:
        if workload.name == "u_dot_v":
            a, b = inputs
            return lambda: torch.sparse.sampled_addmm(graph, b, a.T, beta=0).values().unsqueeze(1)
        if workload.name == "u_mul_e_sum":
            graph = torch.sparse_csr_tensor(
                graph.crow_indices(), graph.col_indices(), inputs[1], graph.shape
            )
        product = partial(torch.sparse.mm, graph, inputs[0])
        if workload.name == "copy_u_mean":
            return partial(product, reduce="mean")
        if workload.name == "copy_u_max":
            return partial(product, reduce="amax")
        # Naming the reduction selects PyTorch's own kernel over MKL's, and either may be faster.
        sums: list[Call] = [product, partial(product, reduce="sum")]
        return min(sums, key=lambda call: min(timeit.repeat(call, number=1, repeat=3)))
