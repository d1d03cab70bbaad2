"""Edgewise, compiling the programs in benchmarks/programs."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from benchmarks.contenders.base import Call
from benchmarks.contenders.torch_base import TorchContender
from benchmarks.graphs import Graph
from benchmarks.workloads import Workload, program
from edgewise import ir


class Edgewise(TorchContender):
    def __init__(self) -> None:
        super().__init__()
        self._modules: dict[str, Any] = {}

    def version(self) -> str:
        return f"on {super().version()}"

    def set_threads(self, threads: int) -> None:
        super().set_threads(threads)
        ir.set_num_threads(threads)

    def convert(self, graph: Graph) -> Any:
        converted = ir.Graph(graph.src, graph.dst, graph.num_nodes)
        converted.build("csc")
        return converted

    def bind(
        self, workload: Workload, width: int, graph: Any, inputs: Sequence[torch.Tensor]
    ) -> Call:
        text = program(workload.name, width)
        if text not in self._modules:
            with self.setup("compile"):
                self._modules[text] = self._compile(text)
        return partial(self._modules[text], graph, *inputs)

    def drop_scratch(self) -> None:
        ir.release_workspace()

    def _compile(self, text: str) -> Any:
        return ir.compile(text)


class Sparsifier(Edgewise):
    def _compile(self, text: str) -> Any:
        return ir.compile(text, lowering="sparsifier")
