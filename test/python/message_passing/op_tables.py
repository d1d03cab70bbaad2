"""Every op that is compiled, as a function of tensors whose first axis is the batch."""

import math

import numpy as np
import torch
import torch.nn.functional as F

_generator = torch.Generator().manual_seed(1)
PARAMETERS = {
    name: torch.randn(shape, dtype=torch.float64, generator=_generator).requires_grad_()
    for name, shape in {"W": (5, 6), "b": (5,), "v": (6,), "T": (2, 3, 4), "S": (6, 6)}.items()
}
W, b, v, T, S = PARAMETERS.values()
MEAN, VARIANCE = v.detach() * 2, v.detach() ** 2
ORDER = torch.tensor([4, -1, 0, 0])

# Of one tensor. These also get zeros, kinks, infinities and NaN.
ACTIVATIONS = {
    "relu": F.relu,
    "relu6": F.relu6,
    "leaky_relu": lambda x: F.leaky_relu(x, 0.2),
    "elu": F.elu,
    "selu": F.selu,
    "celu": lambda x: F.celu(x, 2.0),
    "gelu": F.gelu,
    "gelu_tanh": lambda x: F.gelu(x, approximate="tanh"),
    "silu": F.silu,
    "mish": F.mish,
    "sigmoid": torch.sigmoid,
    "logsigmoid": F.logsigmoid,
    "tanh": torch.tanh,
    "softplus": lambda x: F.softplus(x, 0.5, 14),
    "softsign": F.softsign,
    "hardtanh": F.hardtanh,
    "hardsigmoid": F.hardsigmoid,
    "hardswish": F.hardswish,
    "hardshrink": lambda x: F.hardshrink(x, 1.0),
    "softshrink": lambda x: F.softshrink(x, 1.0),
    "tanhshrink": F.tanhshrink,
    "threshold": lambda x: F.threshold(x, 1.0, -2.0),
    "clamp": lambda x: x.clamp(-1, 3),
    "clamp_min": lambda x: x.clamp(min=0),
    "clamp_max": lambda x: x.clamp_max(1),
    "abs": torch.abs,
    "sign": torch.sign,
    "exp": torch.exp,
    "square": lambda x: x**2,
    "cube": lambda x: x.pow(3),
    "nan_to_num": lambda x: torch.nan_to_num(x, 1.0, 2.0, 3.0),
    "classify": lambda x: x.isnan() + 2 * x.isinf() + 4 * x.isfinite(),
    "round": lambda x: x.round() + x.floor() * 3 + x.ceil() * 7 + x.trunc() * 11 + x.frac(),
}

# Of two (rows, 6) tensors. These also get small integers, and so ties and rows of zeros.
WITH_TIES = {
    "maximum": lambda x, y: torch.maximum(x, y) + 3 * torch.min(x, y),
    "clamp_tensor": lambda x, y: x.clamp(min=y),
    "compare": lambda x, y: torch.stack([x < y, x <= y, x > y, x >= y, x == y, x != y], 1),
    "logic": lambda x, y: (~(x > 0) & (y > 0)) | torch.logical_xor(x, y),
    "where": lambda x, y: torch.where(x > y, x, y * 2),
    "where_number": lambda x, y: torch.where(x > 0, 1.5, y),
    "masked_fill": lambda x, y: x.masked_fill(y > 0, -3.0),
    "max_dim": lambda x, y: x.max(1)[0] + x.min(dim=-1).values * 2,
    "argmax": lambda x, y: x.argmax(1) * 10 + x.min(1).indices,
    "amax": lambda x, y: x.amax(1, keepdim=True) - y.amin(-1, keepdim=True),
    "gather_argmax": lambda x, y: x.gather(1, y.argmax(1, keepdim=True)),
    "any_all": lambda x, y: torch.stack([(x > 0).any(1), (y >= 0).all(1)], 1),
    "prod": lambda x, y: x.prod(1),
    "norm": lambda x, y: x.norm(dim=1),
    "norm_1": lambda x, y: torch.norm(x, p=1, dim=-1, keepdim=True),
    "norm_3": lambda x, y: torch.linalg.vector_norm(x, 3, 1),
    "norm_inf": lambda x, y: torch.linalg.norm(x, math.inf, dim=1),
    "normalize": lambda x, y: F.normalize(x, dim=-1),
    "cosine": lambda x, y: F.cosine_similarity(x, y, dim=-1),
    "distance": lambda x, y: F.pairwise_distance(x, y),
    "var": lambda x, y: x.var(1) + y.var(1, unbiased=False),
    "std": lambda x, y: x.std(1),
    "var_mean": lambda x, y: sum(torch.var_mean(x, 1)) + sum(torch.std_mean(y, 1)),
    "prelu": lambda x, y: F.prelu(x, v),
}


def _in_place(x, y):
    z = x * 2
    z += y
    z[:, 1:3] *= y[:, :2]
    z[:, 0] = 1
    z.view(-1, 2, 3)[:, 1].mul_(3)
    return F.relu(z, inplace=True)


def _masked_assignment(x, y):
    z = x.clone()
    z[y > 0] = 0
    return z


def _without_gradient(x, y):
    with torch.no_grad():
        scale = x * y
    return x * scale + y.data * y


# Of two (rows, 6) tensors.
FEATURES = {
    "arithmetic": lambda x, y: (2 - x) * y / (y * y + 1) + torch.add(x, y, alpha=3) - (-x) / 4,
    "fused": lambda x, y: torch.addcmul(x, x, y, value=2) + torch.lerp(x, y, 0.3),
    "logs": lambda x, y: (x * x).log() + y.abs().log1p() + y.abs().log2() + x.abs().log10(),
    "exps": lambda x, y: x.expm1() + torch.exp2(y) + 3**x + torch.logaddexp(x, y),
    "roots": lambda x, y: x.abs().sqrt() + y.abs().rsqrt() + y.abs() ** -0.5 + x.reciprocal(),
    "powers": lambda x, y: x.abs() ** y + x.abs() ** 1.7 + y**-2 + x**0 + x**1,
    "trigonometry": lambda x, y: x.sin() + y.cos() + (x / 4).tan() + x.atan() + x.atan2(y),
    "inverses": lambda x, y: (x / 9).asin() + (y / 9).acos() + x.asinh() + (y / 9).atanh(),
    "hyperbolic": lambda x, y: x.sinh() + y.cosh() + (x * x + 2).acosh(),
    "hypot": torch.hypot,
    "erf": lambda x, y: x.erf() + y.erfc(),
    "logit": lambda x, y: torch.logit(x.sigmoid()),
    "remainder": lambda x, y: x % y + torch.fmod(x, 0.3) + y % -0.7,
    "floor_divide": lambda x, y: (x // y).detach() + torch.div(x, y, rounding_mode="trunc"),
    "glu": lambda x, y: F.glu(x),
    "cat": lambda x, y: torch.cat([x, y[:, :1], x * y], dim=-1),
    "stack": lambda x, y: torch.stack([x, y], 2) + torch.stack([y, x], -1),
    "chunk": lambda x, y: math.prod(x.chunk(3, 1)) + y.split([1, 2, 3], -1)[1],
    "unbind": lambda x, y: sum(x.unbind(1)[1:]),
    "slices": lambda x, y: x[:, 1::2] + y[..., -3:] + x[:, 2, None] + y.narrow(1, 1, 3),
    "view": lambda x, y: x.view(-1, 2, 3) * y.reshape(len(y), 2, -1),
    "merged_rows": lambda x, y: (x.view(-1, 3) @ T[0]).view(-1, 2, 4),
    "transpose": lambda x, y: x.view(-1, 2, 3).transpose(1, 2).flatten(1) + (2 * y.t()).T,
    "squeeze": lambda x, y: x.unsqueeze(1).unsqueeze(-1).squeeze(1).squeeze(-1),
    "expand": lambda x, y: x[:, None].expand(-1, 2, -1) + y[:, :1, None].expand(-1, 2, 6),
    "repeat": lambda x, y: x.repeat(1, 2) + y.repeat_interleave(2, dim=1),
    "flip_roll": lambda x, y: x.flip(1) + y.roll(2, 1),
    "pad": lambda x, y: F.pad(x, (1, 2), value=3.0) + F.pad(y, (-1, 4)),
    "outer": lambda x, y: x[:, :, None] * y[:, None, :],
    "diagonal": lambda x, y: (x[:, :, None] * y[:, None]).diagonal(1, 1, 2),
    "tril": lambda x, y: (x[:, :, None] * y[:, None]).tril(),
    "cross": lambda x, y: torch.linalg.cross(x[:, :3], y[:, :3]),
    "index_list": lambda x, y: x[:, [3, 0, 3, -1]] + y[:, ORDER],
    "constants": lambda x, y: x * torch.tensor([1, 2, 3, 4, 5, 6]) + torch.arange(6) * 0.5,
    "linspace": lambda x, y: x - torch.linspace(0, 1, 6, dtype=x.dtype),
    "new_tensors": lambda x, y: torch.ones_like(x) + x.new_zeros(len(x), 1) + torch.full((6,), 2),
    "sums": lambda x, y: x.sum(1) + y.mean(-1) + x.view(-1, 2, 3).sum((1, 2)),
    "cumsum": lambda x, y: x.cumsum(1),
    "softmax": lambda x, y: x.softmax(-1) + F.softmax(y.view(-1, 2, 3), 1).flatten(1),
    "log_softmax": lambda x, y: F.log_softmax(x, 1) + torch.logsumexp(y, 1, True),
    "linear": lambda x, y: F.linear(x, W, b),
    "linear_3d": lambda x, y: F.linear(torch.stack([x, y], 1), W, b),
    "matmul": lambda x, y: x @ W.T + (y @ v)[:, None],
    "bmm": lambda x, y: torch.bmm(x.view(-1, 2, 3), y.view(-1, 3, 2)),
    "matmul_left": lambda x, y: T[0].T @ x.view(-1, 3, 2),
    "einsum_dot": lambda x, y: torch.einsum("ed,ed->e", x, y),
    "einsum_heads": lambda x, y: torch.einsum("ehd,hdk->ehk", x.view(-1, 2, 3), T),
    "einsum_bilinear": lambda x, y: torch.einsum("ei,ij,ej->e", x, S, y),
    "bilinear": lambda x, y: F.bilinear(x[:, :3], y[:, :4], T),
    "layer_norm": lambda x, y: F.layer_norm(x, (6,), v, S[0]),
    "rms_norm": lambda x, y: F.rms_norm(x, (6,), v),
    "group_norm": lambda x, y: F.group_norm(x, 2, v, S[0]),
    "batch_norm": lambda x, y: F.batch_norm(x, MEAN, VARIANCE, v, S[0], training=False),
    "on_parameters": lambda x, y: x @ torch.matrix_exp(S) * v.sort().values + W.mean(),
    "parameter_item": lambda x, y: x * MEAN[0].item(),
    "detach": lambda x, y: x * (x + y).detach(),
    "no_grad": _without_gradient,
    "in_place": _in_place,
    "masked_assignment": _masked_assignment,
    "rank_branch": lambda x, y: x if x.dim() == 1 else x * x.shape[-1] ** -0.5,
    "numpy_constant": lambda x, y: x / np.sqrt(x.size(1)),
    "casts": lambda x, y: (x * 3).long() + y.float().double() + (x > 0).to(y.dtype),
}

# Of two (nodes, degree, 4) mailboxes and a (nodes, 4) field. These also get ties.
MAILBOX_WITH_TIES = {
    "max": lambda m, n, h: m.max(1)[0] + 2 * torch.min(n, dim=1).values,
    "amax": lambda m, n, h: m.amax(1) + 2 * n.amin(1) + h.view(-1, 2, 2).amax((1, 2))[:, None],
    "argmax": lambda m, n, h: m.argmax(1) * 10 + n.min(1)[1],
    "gather_argmax": lambda m, n, h: m.gather(1, n.argmax(1, keepdim=True)).squeeze(1),
    "take_along": lambda m, n, h: m.take_along_dim(n[..., :1].argmax(1, keepdim=True), 1)[:, 0],
    "logsumexp_of_all": lambda m, n, h: m.logsumexp((1, 2)),
    "best_message": lambda m, n, h: m[torch.arange(len(m)), n[:, :, 0].argmax(1)],
    "prod": lambda m, n, h: m.prod(1),
    "count": lambda m, n, h: (m > 0).sum(1) + (n > 0).any(1) + (n > 0).all(1),
    "norm": lambda m, n, h: m.norm(dim=1),
    "std": lambda m, n, h: m.std(1, unbiased=False),
}

MAILBOX = {
    "sum": lambda m, n, h: m.sum(1) + h,
    "mean": lambda m, n, h: m.mean(1) + n.mean((1, 2), keepdim=True)[:, 0],
    "var": lambda m, n, h: m.var(1, correction=0) + (m * m).mean(1) - m.mean(1) ** 2,
    "moment": lambda m, n, h: ((m - m.mean(1, keepdim=True)) ** 3).mean(1),
    "softmax": lambda m, n, h: (F.softmax(m, dim=1) * n).sum(1),
    "log_softmax": lambda m, n, h: (m.log_softmax(1) * n).sum(1) + m.logsumexp(1),
    "first_last": lambda m, n, h: m[:, 0] + 2 * n[:, -1, :],
    "attention": lambda m, n, h: ((m @ h[:, :, None]).softmax(1).transpose(1, 2) @ n)[:, 0],
    "einsum": lambda m, n, h: torch.einsum("nkd,nke->nde", m, n),
    "einsum_scores": lambda m, n, h: torch.einsum(
        "nk,nkd->nd", torch.einsum("nd,nkd->nk", h, m), n
    ),
    "linear": lambda m, n, h: F.linear(m, W[:, :4], b).relu().sum(1),
    "flattened": lambda m, n, h: (m.reshape(-1, 4) @ T[0].T).view(len(m), -1, 3).tanh().sum(1),
    "heads": lambda m, n, h: m.view(len(m), -1, 2, 2).permute(0, 2, 1, 3).sum(2),
    "cat_node": lambda m, n, h: torch.cat([m, h[:, None].expand_as(m)], -1).tanh().sum(1),
    "repeat_node": lambda m, n, h: (h.unsqueeze(1).repeat(1, m.size(1), 1) * m).sum(1),
    "layer_norm": lambda m, n, h: F.layer_norm(m, (4,)).sum(1),
    "degree": lambda m, n, h: m.sum(1) / m.shape[1] + h * (m.size(1) + 1),
    "degree_sqrt": lambda m, n, h: m.sum(1) / math.sqrt(m.shape[1]) + h * m.shape[1] ** -0.5,
    "degree_log": lambda m, n, h: h * math.log(m.shape[1] + 1),
    "degree_numpy": lambda m, n, h: h * (np.log(m.shape[1] + 1) / 2.5),
    "degree_tensor": lambda m, n, h: h * torch.tensor(m.shape[1], dtype=h.dtype).log1p(),
    "degree_full": lambda m, n, h: torch.full((len(h), 1), m.shape[1]),
    "degree_bounded": lambda m, n, h: h / max(m.shape[1] - 1, 1) + m.shape[1] // 2,
    "positions": lambda m, n, h: (m * torch.arange(m.shape[1])[:, None]).sum(1),
}

# Of two (rows, 3) int64 tensors, the second without zeros, and a float32 one.
INTEGERS = {
    "arithmetic": lambda i, j, x: i * j - 3 * i + (-j).abs() + i**2,
    "division": lambda i, j, x: i // j + 10 * (i % j) + 100 * torch.fmod(i, j),
    "true_division": lambda i, j, x: i / j,
    "bits": lambda i, j, x: (i & j) + (i | 5) + (i ^ j) + ~i,
    "promotion": lambda i, j, x: i * x + j * 0.5,
    "narrow": lambda i, j, x: i.to(torch.int8) * 50 + j.to(torch.int8),
    "mixed_widths": lambda i, j, x: i.int() + j.short(),
    "double": lambda i, j, x: x + j.double(),
    "compare": lambda i, j, x: (i > 0.5) ^ (j < x),
    "booleans": lambda i, j, x: ((i > 0) + (j > 0)) * (x > 0) > (i > j),
    "mask": lambda i, j, x: x * (i == 1) + i.bool().float(),
    "clamp": lambda i, j, x: i.clamp(0, 2) + torch.maximum(i, j) + i.sign() + i.relu(),
    "reductions": lambda i, j, x: i.sum(1) + i.max(1)[0] + j.int().prod(1) + i.argmin(1),
    "functions": lambda i, j, x: i.exp() + j.abs().sqrt() + i.sigmoid(),
    "one_hot": lambda i, j, x: F.one_hot(i[:, 0].abs(), 5) * x[:, :1],
}
