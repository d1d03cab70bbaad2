"""What the contenders share: a layer's inputs by name, and its gradients in their shapes."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from benchmarks.contenders.base import Call
from benchmarks.contenders.torch_base import TorchContender, with_backward
from benchmarks.graphs import Graph
from benchmarks.relations.problem import BASIS, BDD, NUM_BASES, NUM_BLOCKS
from benchmarks.workloads import Workload


class Layer(NamedTuple):
    """One case. The floating-point tensors are leaves, except for `norm`."""

    workload: str
    src: Tensor
    dst: Tensor
    types: Tensor
    norm: Tensor | None
    x: Tensor
    loop: Tensor
    bias: Tensor
    weight: Tensor
    coeff: Tensor | None = None

    @property
    def num_types(self) -> int:
        return len(self.weight if self.coeff is None else self.coeff)

    @property
    def regularizer(self) -> tuple[str | None, int | None]:
        """As DGL's layer takes it."""
        counts = {BASIS: NUM_BASES, BDD: NUM_BLOCKS}
        return (self.workload, counts[self.workload]) if self.workload in counts else (None, None)

    def matrices(self) -> Tensor:
        """Each relation's matrix, or its blocks."""
        return self.weight if self.coeff is None else torch.tensordot(self.coeff, self.weight, 1)

    def sorted_by_type(self) -> "Layer":
        types, order = self.types.sort(stable=True)
        norm = None if self.norm is None else self.norm[order]
        return self._replace(src=self.src[order], dst=self.dst[order], types=types, norm=norm)

    def lend(self, module: nn.Module, loop: str, bias: str, weight: str, coeff: str) -> None:
        """Puts the leaves in place of the parameters of these names, each in their shape."""
        values = {loop: self.loop, bias: self.bias, weight: self.weight, coeff: self.coeff}
        for path, value in values.items():
            if value is not None:
                owner, _, name = path.rpartition(".")
                shape = module.get_parameter(path).shape
                delattr(module.get_submodule(owner), name)
                with torch.enable_grad():
                    setattr(module.get_submodule(owner), name, value.view(shape))


class LayerContender(TorchContender):
    @abstractmethod
    def forward(self, layer: Layer) -> Call:
        """The forward pass. What this does before it returns is not timed."""

    def convert(self, graph: Graph) -> tuple[Tensor, Tensor]:
        return torch.from_numpy(graph.src), torch.from_numpy(graph.dst)

    def bind(self, workload: Workload, width: int, graph: Any, inputs: Sequence[Tensor]) -> Call:
        count = len(workload.operands)
        types, norm = (*inputs[count:], None)[:2]
        assert types is not None
        with self.setup("convert"):
            return self.forward(Layer(workload.name, *graph, types, norm, *inputs[:count]))  # type: ignore[call-arg]

    def bind_training(
        self,
        workload: Workload,
        width: int,
        graph: Any,
        inputs: Sequence[Tensor],
        cotangents: Sequence[Tensor],
    ) -> Call:
        leaves = [tensor.requires_grad_() for tensor in inputs[: len(workload.operands)]]
        return with_backward(self.bind(workload, width, graph, inputs), leaves, cotangents)


class Segments(LayerContender):
    """Plain PyTorch, with one product for each relation's run of sorted edges."""

    def forward(self, layer: Layer) -> Call:
        layer = layer.sorted_by_type()
        src, dst = layer.src.long(), layer.dst.long()
        lengths = layer.types.bincount(minlength=layer.num_types).tolist()

        def call() -> Tensor:
            runs = zip(layer.x.index_select(0, src).split(lengths), layer.matrices(), strict=True)  # type: ignore[no-untyped-call]
            messages = torch.cat([rows @ matrix for rows, matrix in runs])
            if layer.norm is not None:
                messages = messages * layer.norm
            return torch.addmm(layer.bias, layer.x, layer.loop).index_add_(0, dst, messages)

        return call
