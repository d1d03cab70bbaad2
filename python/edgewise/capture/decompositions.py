"""ATen ops in terms of those that the importer has rules for.

PyTorch's own decompositions keep values, but not always gradients: at a kink, at zero, or beside an
infinity. These keep both.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch._decomp import core_aten_decompositions, get_decompositions

from edgewise.capture.rules import RULES

aten = torch.ops.aten
Dims = list[int] | None
Function = TypeVar("Function", bound=Callable[..., Any])

_BEYOND_THE_CORE = [
    aten._native_batch_norm_legit,
    aten._native_batch_norm_legit_no_training,
    aten._native_batch_norm_legit_functional,
    aten.native_batch_norm,
]
DECOMPOSITIONS: dict[Any, Callable[..., Any]] = {
    op: decomposition
    for table in (core_aten_decompositions(), get_decompositions(_BEYOND_THE_CORE))
    for op, decomposition in table.items()
    if op not in RULES
}


def _decomposes(*ops: Any) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        DECOMPOSITIONS.update(dict.fromkeys(ops, function))
        return function

    return register


@_decomposes(aten.relu.default, aten.threshold.default)
def _threshold(x: Tensor, threshold: float = 0, value: float = 0) -> Tensor:
    return torch.where(x <= threshold, value, x)


@_decomposes(aten.leaky_relu.default, aten._prelu_kernel.default)
def _leaky_relu(x: Tensor, slope: Tensor | float = 0.01) -> Tensor:
    return torch.where(x > 0, x, x * slope)


@_decomposes(aten.clamp.default, aten.clamp.Tensor, aten.clamp_min.default, aten.clamp_min.Tensor)
def _clamp(x: Tensor, min: Any = None, max: Any = None) -> Tensor:
    for bound, is_beyond, limit in ((min, torch.le, torch.maximum), (max, torch.ge, torch.minimum)):
        if isinstance(bound, Tensor):
            x = limit(x, bound)
        elif bound is not None:
            x = torch.where(is_beyond(x, bound), bound, x)
    return x


@_decomposes(aten.clamp_max.default, aten.clamp_max.Tensor)
def _clamp_max(x: Tensor, max: Any) -> Tensor:
    return _clamp(x, None, max)


@_decomposes(aten.hardtanh.default)
def _hardtanh(x: Tensor, low: float = -1, high: float = 1) -> Tensor:
    return _clamp(x, low, high).to(x.dtype)


@_decomposes(aten.hardsigmoid.default)
def _hardsigmoid(x: Tensor) -> Tensor:
    return _hardtanh(x + 3, 0, 6) / 6


@_decomposes(aten.hardswish.default)
def _hardswish(x: Tensor) -> Tensor:
    return x * _hardsigmoid(x)


@_decomposes(aten.elu.default)
def _elu(x: Tensor, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Tensor:
    negative = torch.expm1(torch.where(x > 0, 0, x) * input_scale) * (alpha * scale)
    return torch.where(x > 0, x * scale, negative)


@_decomposes(aten.celu.default)
def _celu(x: Tensor, alpha: float = 1) -> Tensor:
    return _elu(x, alpha, 1, 1 / alpha)


# The compiler knows a / (1 + exp(y)), and differentiates it without overflow.
@_decomposes(aten.sigmoid.default)
def _sigmoid(x: Tensor) -> Tensor:
    return torch.reciprocal(1 + torch.exp(-x))


@_decomposes(aten.silu.default)
def _silu(x: Tensor) -> Tensor:
    return x / (1 + torch.exp(-x))


@_decomposes(aten.gelu.default)
def _gelu(x: Tensor, approximate: str = "none") -> Tensor:
    if approximate == "tanh":
        return 0.5 * x * (1 + torch.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * (x * x * x))))
    return 0.5 * x * (1 + torch.erf(x * math.sqrt(0.5)))


@_decomposes(aten.softplus.default)
def _softplus(x: Tensor, beta: float = 1, threshold: float = 20) -> Tensor:
    is_linear = x * beta > threshold
    curve = torch.log1p(torch.exp(torch.where(is_linear, 0, x * beta))) / beta
    return torch.where(is_linear, x, curve)


@_decomposes(aten.mish.default)
def _mish(x: Tensor) -> Tensor:
    return x * torch.tanh(_softplus(x))


@_decomposes(aten.log_sigmoid_forward.default)
def _log_sigmoid(x: Tensor) -> tuple[Tensor, Tensor]:
    small = torch.exp(torch.where(x < 0, x, -x))
    return torch.where(x < 0, x, 0) - torch.log1p(small), small


@_decomposes(aten.sign.default, aten.sgn.default)
def _sign(x: Tensor) -> Tensor:
    return (x > 0).to(x.dtype) - (x < 0).to(x.dtype)


@_decomposes(aten.pow.Tensor_Scalar)
def _power(x: Tensor, exponent: Any) -> Any:
    if not isinstance(exponent, int | float) or abs(exponent) not in (0.5, *range(1, 9)):
        return NotImplemented
    x = x.to(torch.result_type(x, exponent))
    if abs(exponent) == 0.5:
        return torch.sqrt(x) if exponent > 0 else torch.rsqrt(x)
    result = math.prod([x] * (int(abs(exponent)) - 1), start=x.clone())
    return result if exponent > 0 else torch.reciprocal(result)


@_decomposes(aten.hypot.default)
def _hypot(x: Tensor, y: Tensor) -> Tensor:
    scale: Tensor = aten.detach.default(torch.maximum(x.abs(), y.abs()))
    scale = torch.where((scale == 0) | scale.isinf(), 1, scale)
    return torch.sqrt((x / scale) ** 2 + (y / scale) ** 2) * scale


@_decomposes(aten.remainder.Tensor, aten.remainder.Scalar)
def _remainder(x: Tensor, y: Any) -> Any:
    if x.dtype == torch.int64 and isinstance(y, int | torch.SymInt):
        return NotImplemented
    rest = torch.fmod(x, y)
    return torch.where((rest != 0) & ((rest < 0) == (torch.zeros_like(rest) < y)), rest + y, rest)


@_decomposes(aten.addmm.default)
def _addmm(bias: Tensor, x: Tensor, y: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    product = torch.mm(x, y) if alpha == 1 else torch.mm(x, y) * alpha
    return product if beta == 0 else torch.add(product, bias, alpha=beta)


@_decomposes(aten.repeat.default)
def _repeat(x: Tensor, counts: Sequence[int]) -> Tensor:
    x = x[(None,) * (len(counts) - x.ndim)]
    pairs = list(zip(counts, x.shape, strict=True))
    spread = x[(None, slice(None)) * x.ndim].expand([size for pair in pairs for size in pair])
    return spread.reshape([count * size for count, size in pairs])


@_decomposes(aten._trilinear.default)
def _trilinear(*arguments: Any) -> Any:
    """``nn.Bilinear``: three factors, the axes that each lacks, and the axes to sum."""
    factors, lacking, summed = arguments[:3], arguments[3:6], arguments[6]
    x, y, z = (
        functools.reduce(torch.unsqueeze, sorted(dims), factor)
        for factor, dims in zip(factors, lacking, strict=True)
    )
    early = [dim for dim in summed if dim in lacking[2]]
    return (((x * y).sum(early, keepdim=True) if early else x * y) * z).sum(summed)


@_decomposes(aten.logsumexp.default)
def _logsumexp(x: Tensor, dim: list[int], keepdim: bool = False) -> Tensor:
    largest = aten.detach.default(x.amax(dim, keepdim=True))
    shift = torch.where(largest.isinf(), 0, largest)
    result = torch.log(torch.exp(x - shift).sum(dim, keepdim=True)) + shift
    return result if keepdim else result.squeeze(tuple(dim))


@_decomposes(aten._log_softmax.default)
def _log_softmax(x: Tensor, dim: int, half_to_float: bool) -> Tensor:
    shifted: Tensor = x - aten.detach.default(x.amax(dim, keepdim=True))
    return shifted - torch.log(torch.exp(shifted).sum(dim, keepdim=True))


def _root(x: Tensor, order: float = 2) -> Tensor:
    """With slope 0 at 0, as PyTorch's norms and deviations have."""
    return torch.where(x == 0, 0, torch.where(x == 0, 1, x) ** (1 / order))


def _widened(x: Tensor) -> Tensor:
    return x.to(torch.promote_types(x.dtype, torch.float32))


@_decomposes(aten.var.correction)
def _var(x: Tensor, dim: Dims = None, *, correction: Any = None, keepdim: bool = False) -> Tensor:
    dims = list(dim or range(x.ndim))
    centered = x - x.mean(dims, keepdim=True)
    if correction == 0:
        return (centered * centered).mean(dims, keepdim)
    count: Any = math.prod(x.shape[axis] for axis in dims) - (
        1 if correction is None else correction
    )
    freedom: float = torch.sym_max(count, 0)
    return (centered * centered).sum(dims, keepdim) / freedom


@_decomposes(aten.std.correction)
def _std(x: Tensor, dim: Dims = None, **options: Any) -> Tensor:
    return _root(_var(x, dim, **options))


@_decomposes(aten.var_mean.correction)
def _var_mean(x: Tensor, dim: Dims = None, **options: Any) -> tuple[Tensor, Tensor]:
    return _var(x, dim, **options), x.mean(dim, options.get("keepdim", False))


@_decomposes(aten.std_mean.correction)
def _std_mean(x: Tensor, dim: Dims = None, **options: Any) -> tuple[Tensor, Tensor]:
    variance, mean = _var_mean(x, dim, **options)
    return _root(variance), mean


@_decomposes(aten.linalg_vector_norm.default)
def _norm(
    x: Tensor, ord: float = 2, dim: Dims = None, keepdim: bool = False, *, dtype: Any = None
) -> Tensor:
    x, dims = x.to(dtype or x.dtype), list(dim or range(x.ndim))
    if math.isinf(ord):
        return (torch.amax if ord > 0 else torch.amin)(x.abs(), dims, keepdim)
    if ord == 0:
        return (x != 0).sum(dims, keepdim).to(x.dtype)
    if ord == 1:
        return x.abs().sum(dims, keepdim)
    powers = x * x if ord == 2 else _root(x.abs(), 1 / ord) if ord > 0 else x.abs() ** ord
    return _root(powers.sum(dims, keepdim), ord)


def _standardized(x: Tensor, dims: list[int], eps: float) -> tuple[Tensor, Tensor, Tensor]:
    variance, mean = _var_mean(_widened(x), dims, correction=0, keepdim=True)
    scale = torch.rsqrt(variance + eps)
    return (x - mean) * scale, mean, scale


def _affine(x: Tensor, weight: Tensor | None, bias: Tensor | None, shape: Sequence[int]) -> Tensor:
    x = x if weight is None else x * weight.view(shape)
    return x if bias is None else x + bias.view(shape)


@_decomposes(aten.native_layer_norm.default)
def _layer_norm(
    x: Tensor, shape: Sequence[int], weight: Tensor | None, bias: Tensor | None, eps: float
) -> tuple[Tensor, Tensor, Tensor]:
    result, mean, scale = _standardized(x, list(range(-len(shape), 0)), eps)
    return _affine(result, weight, bias, shape).to(x.dtype), mean, scale


@_decomposes(aten.native_group_norm.default)
def _group_norm(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, *sizes: Any
) -> tuple[Tensor, Tensor, Tensor]:
    rows, channels, width, groups, eps = sizes
    grouped = x.reshape(rows, groups, channels // groups * width)
    result, mean, scale = _standardized(grouped, [2], eps)
    result = _affine(result.view(x.shape), weight, bias, [channels] + [1] * (x.ndim - 2))
    return result.to(x.dtype), mean.squeeze(2), scale.squeeze(2)


@_decomposes(aten.native_dropout.default)
def _dropout(x: Tensor, p: float, train: bool | None) -> tuple[Tensor, Tensor]:
    p = 0 if train is False else p
    keep = torch.rand_like(x, dtype=torch.float32) >= p
    scale = x.new_full((), 0 if p == 1 else 1 / (1 - p), dtype=_widened(x).dtype)
    return (x * torch.where(keep, scale, 0)).to(x.dtype), keep


@_decomposes(aten.bernoulli.p, aten.bernoulli.Tensor, aten.bernoulli.default)
def _bernoulli(x: Tensor, p: Any = None, *, generator: None = None) -> Any:
    if generator is not None:
        return NotImplemented
    return (torch.rand_like(x, dtype=torch.float32) < (x if p is None else p)).to(x.dtype)


@_decomposes(aten.randn_like.default)
def _randn_like(x: Tensor, **options: Any) -> Tensor:
    radius, turn = (torch.rand_like(x, dtype=torch.float32) for _ in range(2))
    normal = torch.sqrt(-2 * torch.log1p(-radius)) * torch.cos(2 * math.pi * turn)
    return normal.to(options.get("dtype") or x.dtype)
