"""Dense pieces that several layers have."""

from collections.abc import Callable
from typing import Any

from torch import Tensor, nn

from edgewise.nn.messages import Features

RELU_GAIN = 2**0.5


def glorot_normal(*parts: nn.Module | Tensor | None) -> None:
    """Draw the tensors and linear maps among ``parts`` anew, for ReLU, and zero their biases."""
    for part in parts:
        if isinstance(part, Tensor):
            nn.init.xavier_normal_(part, RELU_GAIN)
        elif isinstance(part, nn.Linear):
            nn.init.xavier_normal_(part.weight, RELU_GAIN)
            if part.bias is not None:
                nn.init.zeros_(part.bias)


def residual_map(in_feats: int, out_feats: int, bias: bool) -> nn.Module:
    """What brings a layer's input to the width of its output."""
    return nn.Identity() if in_feats == out_feats else nn.Linear(in_feats, out_feats, bias=bias)


def map_features(function: Callable[[Any], Any], feat: Features) -> Features:
    """``function`` of the one tensor, or of each of the pair."""
    return (function(feat[0]), function(feat[1])) if isinstance(feat, tuple) else function(feat)


def mixes_rows(function: object) -> bool:
    """Whether it normalises by the statistics of all rows, which a compiled message cannot."""
    return isinstance(function, nn.Module) and any(
        isinstance(part, nn.modules.batchnorm._BatchNorm)
        and (part.training or part.running_mean is None)
        for part in function.modules()
    )
