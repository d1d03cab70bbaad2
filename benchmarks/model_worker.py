"""The process that `benchmarks.model` measures. It prints its figures as JSON."""

import json
import math
import sys
import warnings
from time import perf_counter

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, elu

import edgewise as ew
from benchmarks import memory
from edgewise.nn import GATConv

_HEADS, _DEPTH, _STEPS = 8, 8, 5
_WIDTH = _HEADS * _DEPTH


class Gat(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first, self.second = (
            GATConv(_WIDTH, _DEPTH, _HEADS, attn_drop=0.6, allow_zero_in_degree=True)
            for _ in range(2)
        )

    def forward(self, graph: ew.DGLGraph, x: Tensor) -> Tensor:
        heads: Tensor = self.second(graph, elu(self.first(graph, x)).flatten(1))
        return heads.mean(1)


def main() -> None:
    path, num_nodes, threads = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
    warnings.simplefilter("error", ew.FallbackWarning)
    torch.manual_seed(0)
    torch.set_num_threads(threads)
    ew.ir.set_num_threads(threads)

    src, dst = torch.from_numpy(np.load(path))
    graph = ew.graph((src, dst), num_nodes=num_nodes)
    x = torch.randn(num_nodes, _WIDTH)
    # Labels that two layers can learn, so that the loss should fall.
    labels = ew.ops.copy_u_mean(graph, ew.ops.copy_u_mean(graph, x[:, :_DEPTH])).argmax(1)
    model = Gat()
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)

    saved: set[tuple[int, str]] = set()

    def record(tensor: Tensor) -> Tensor:
        saved.add((tensor.nbytes, f"{tuple(tensor.shape)} {tensor.dtype}"))
        return tensor.detach()

    seconds, losses = [], []
    for _ in range(_STEPS):
        start = perf_counter()
        optimizer.zero_grad()
        with torch.autograd.graph.saved_tensors_hooks(record, lambda tensor: tensor):
            loss = cross_entropy(model(graph, x), labels)
        torch.autograd.backward(loss)
        optimizer.step()
        seconds.append(perf_counter() - start)
        losses.append(loss.item())
    if not all(map(math.isfinite, losses)):
        raise SystemExit(f"the losses are not finite: {losses}")

    size, description = max(saved)
    figures = {
        "peak_resident_bytes": memory.resident_high_water_bytes(),
        "step_seconds": seconds,
        "losses": losses,
        "largest_saved": description,
        "largest_saved_bytes": size,
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
