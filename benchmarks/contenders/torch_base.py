"""What the contenders that work on PyTorch tensors share."""

import torch

from benchmarks.contenders.base import Contender
from benchmarks.workloads import VARIANCE_EPSILON, Array


class TorchContender(Contender):
    def __init__(self) -> None:
        super().__init__()
        torch.set_grad_enabled(False)

    def version(self) -> str:
        return f"PyTorch {torch.__version__}"

    def set_threads(self, threads: int) -> None:
        torch.set_num_threads(threads)

    def adopt(self, array: Array) -> torch.Tensor:
        return torch.tensor(array)


def deviation(variance: torch.Tensor) -> torch.Tensor:
    return torch.sqrt(torch.relu(variance) + VARIANCE_EPSILON)
