"""A step of a two-layer model, against eager PyG and PyTorch's own compiler."""

import copy
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from benchmarks.models.layers import LAYERS, Problem
from benchmarks.models.steps import disagreement, median_seconds, peak_bytes
from benchmarks.table import megabytes, milliseconds, times

EAGER, INDUCTOR, EDGEWISE = "eager", "torch.compile", "Edgewise"

# The speed-up, and the saving in memory.
TARGETS = {
    **dict.fromkeys(["GCNConv", "SAGEConv"], (2, 0)),
    **dict.fromkeys(["GATConv", "GATv2Conv", "TransformerConv", "EdgeConv"], (5, 4)),
}


class TwoLayers(nn.Module):
    def __init__(self, name: str, width: int) -> None:
        super().__init__()
        self.first, self.second = LAYERS[name].make(width), LAYERS[name].make(width)

    def forward(self, x: Tensor, edge_index: Tensor) -> Any:
        return self.second(self.first(x, edge_index).relu(), edge_index)


@dataclass
class Comparison:
    name: str
    graph: str
    error: str | None
    seconds: dict[str, float]
    peak_bytes: dict[str, int]

    def cells(self) -> list[str]:
        peer = min(
            (name for name in self.seconds if name != EDGEWISE), key=self.seconds.__getitem__
        )
        speedup = self.seconds[peer] / self.seconds[EDGEWISE]
        saving = self.peak_bytes[peer] / self.peak_bytes[EDGEWISE]
        least_speedup, least_saving = TARGETS[self.name]
        is_met = speedup >= least_speedup and saving >= least_saving
        verdict = f"WRONG: {self.error}" if self.error else "met" if is_met else "MISSED"
        return [
            *(self.name, self.graph),
            *(milliseconds(self.seconds.get(name)) for name in (EAGER, INDUCTOR, EDGEWISE)),
            times(speedup),
            *(megabytes(self.peak_bytes[name]) for name in (peer, EDGEWISE)),
            verdict,
        ]


HEADER = (
    *("Layer", "Graph", "Eager, ms", "`torch.compile`, ms", "Edgewise, ms", "Speed-up"),
    *("Faster peer, MB", "Edgewise, MB", "Target"),
)


def compare(
    name: str, graph: str, problem: Problem, samples: int, with_inductor: bool
) -> Comparison:
    torch.compiler.reset()
    torch.manual_seed(0)
    model, inputs = TwoLayers(name, problem.width), (problem.x.detach(), problem.edge_index)
    labels = torch.randint(problem.width, (len(problem.x),))
    # With no learning, every contender has the same weights in every step.
    optimizer = torch.optim.Adam(model.parameters(), lr=0)
    models: dict[str, Any] = {EAGER: model, EDGEWISE: torch.compile(model, backend="edgewise")}
    if with_inductor:
        models[INDUCTOR] = torch.compile(model)

    def train(each: Any) -> None:
        optimizer.zero_grad()
        F.cross_entropy(each(*inputs), labels).backward()  # type: ignore[no-untyped-call]
        optimizer.step()

    calls = {contender: partial(train, each) for contender, each in models.items()}
    error = disagreement(model, copy.deepcopy(model).double(), models[EDGEWISE], inputs)
    peaks = {contender: peak_bytes(call) for contender, call in calls.items()}
    return Comparison(name, graph, error, median_seconds(calls, samples), peaks)
