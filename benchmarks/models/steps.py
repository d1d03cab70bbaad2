"""A training step without the optimiser: how it is checked, timed and weighed."""

import statistics
from collections.abc import Callable, Mapping, Sequence
from time import perf_counter
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves, tree_map_only

from benchmarks import memory
from edgewise import ir

Inputs = tuple[Any, ...]

# Times the error of eager PyG in f32, and the least that is allowed, both relative to the norm.
# Rounding takes a few values across a ReLU's kink, which moves either's gradients by up to 1e-4.
_TOLERANCE, _FLOOR = 4, 2e-4


def _cotangent(result: Tensor) -> Tensor:
    return torch.linspace(0.5, 1.5, result.shape[-1], dtype=result.dtype).expand_as(result)


def step(model: Callable[..., Any], parameters: Sequence[Tensor], inputs: Inputs) -> list[Tensor]:
    """The results, and then the gradients of the inputs and of the parameters."""
    results = [x for x in tree_leaves(model(*inputs)) if isinstance(x, Tensor)]
    outputs = [result for result in results if result.requires_grad]
    leaves = [x for x in tree_leaves(inputs) if isinstance(x, Tensor) and x.requires_grad]
    if not outputs:
        return results
    cotangents = [_cotangent(output) for output in outputs]
    found = torch.autograd.grad(outputs, [*leaves, *parameters], cotangents, materialize_grads=True)
    return [*(result.detach() for result in results), *found]


def as_leaves(inputs: Inputs, dtype: torch.dtype | None = None) -> Inputs:
    """Without their history, so that a step does not go back past them."""

    def leaf(x: Tensor) -> Tensor:
        wide = x.detach().to(dtype) if dtype and x.is_floating_point() else x.detach()
        return wide.requires_grad_(x.requires_grad)

    return tree_map_only(Tensor, leaf, inputs)  # type: ignore[no-any-return]


def disagreement(
    model: nn.Module, wide: nn.Module, compiled: Callable[..., Any], inputs: Inputs
) -> str | None:
    """Compares it with ``wide``, the model in f64, and allows it a few times the eager error."""
    expected = step(wide, list(wide.parameters()), as_leaves(inputs, torch.float64))
    eager, found = (step(f, list(model.parameters()), inputs) for f in (model, compiled))
    # A gradient that is 0 but for rounding, such as that of a key's bias, is held to the others.
    scale = max(float(each.double().norm()) for each in expected) * 1e-2
    for place, (truth, peer, own) in enumerate(zip(expected, eager, found, strict=True)):
        if (own.shape, own.dtype) != (peer.shape, peer.dtype):
            return f"result or gradient {place} is {own.dtype} of shape {tuple(own.shape)}"
        size = max(float(truth.double().norm()), scale, 1e-30)
        peers, error = (float((x.double() - truth).norm()) / size for x in (peer, own))
        if not error <= max(_TOLERANCE * peers, _FLOOR):
            return f"result or gradient {place} is off by {error:.1e}, and eager's by {peers:.1e}"
    return None


def median_seconds(calls: Mapping[str, Callable[[], object]], samples: int) -> dict[str, float]:
    """The calls take turns."""
    seconds: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(samples):
        for name, call in calls.items():
            start = perf_counter()
            call()
            seconds[name].append(perf_counter() - start)
    return {name: statistics.median(own) for name, own in seconds.items()}


def peak_bytes(call: Callable[[], object]) -> int:
    """Of a warm call, with Edgewise's workspace."""
    call()
    ir.release_workspace()
    return memory.peak_heap_bytes(call)[1]
