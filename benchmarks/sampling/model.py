"""GraphSAGE as DGL's examples write it, from either library's layers."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from benchmarks.sampling.problem import CLASSES, FANOUTS, FEATURES


class Batch(NamedTuple):
    input_nodes: Tensor
    seeds: Tensor
    blocks: Sequence[Any]
    features: Tensor
    labels: Tensor


class Sage(nn.Module):
    def __init__(self, conv: Any, hidden: int, dropout: float) -> None:
        super().__init__()
        widths = [FEATURES, *[hidden] * (len(FANOUTS) - 1), CLASSES]
        self.layers = nn.ModuleList(conv(a, b, "mean") for a, b in pairwise(widths))
        self.dropout = nn.Dropout(dropout)

    def forward(self, batch: Batch) -> Tensor:
        """The loss."""
        h = batch.features
        for number, (layer, block) in enumerate(zip(self.layers, batch.blocks, strict=True)):
            h = layer(block, self.dropout(h.relu()) if number else h)
        return F.cross_entropy(h, batch.labels)


def train(
    model: Sage, optimizer: torch.optim.Optimizer, batches: Iterable[Batch]
) -> tuple[list[Tensor], list[float]]:
    """One epoch. Returns each batch's seeds and loss."""
    seeds, losses = [], []
    for batch in batches:
        loss = model(batch)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        seeds.append(batch.seeds)
        losses.append(loss.item())
    return seeds, losses
