"""The PyTorch functions that take sparse tensors. Their parameters have PyTorch's names."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from edgewise.sparse.functions import cat, is_sparse, matmul
from edgewise.sparse.pattern import Entries
from edgewise.sparse.rows import kept_coordinates
from edgewise.sparse.tensor import TORCH_FUNCTIONS, SparseTensor, entries_of, refuse


def _matmul(input: Any, other: Any) -> Any:
    return matmul(input, other)


def _mm(input: Any, mat2: Any) -> Any:
    if input.ndim != 2 or mat2.ndim != 2:
        raise ValueError(f"mm needs two matrices, got ranks {input.ndim} and {mat2.ndim}")
    return matmul(input, mat2)


def _linear(input: Any, weight: Any, bias: Any = None) -> Any:
    if is_sparse(bias) or (is_sparse(input) and is_sparse(weight)):
        refuse("linear with a sparse bias or with two sparse operands")
    if weight.ndim not in (1, 2):
        raise ValueError(f"linear needs a weight of rank 1 or 2, got shape {tuple(weight.shape)}")
    if is_sparse(weight) and weight.ndim == 2 and input.ndim > 1:
        product = matmul(weight, input.mT).mT.contiguous()
    else:
        product = matmul(weight, input) if is_sparse(weight) else matmul(input, weight.t())
    return product if bias is None else product + bias.to(product.dtype)


def _dropout(
    input: SparseTensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> SparseTensor:
    """Never in place, since the values may be a data set's."""
    pattern, values = entries_of(input)
    kept = F.dropout(values, p, training)
    return input if kept is values else SparseTensor(Entries(pattern, kept))


def _index_select(input: Any, dim: int, index: Any) -> Any:
    if is_sparse(index):
        refuse("use as an index")
    return input.index_select(dim, index)


def _multiply(input: Any, other: Any) -> Any:
    return input * other if is_sparse(input) else other * input


def _divide(input: Any, other: Any) -> Any:
    return input / other


def _add_in_place(input: Any, other: Any, *, alpha: Any = 1) -> Any:
    """``dense += sparse``, which touches only the entries."""
    if is_sparse(input):
        refuse("a sum or difference")
    pattern, values = entries_of(other.coalesce())
    if input.shape != other.shape:
        raise ValueError(f"cannot add shape {tuple(other.shape)} to shape {tuple(input.shape)}")
    index = kept_coordinates(pattern)
    return input.index_put_(index, input[index].add_(values, alpha=alpha))


def _subtract_in_place(input: Any, other: Any, *, alpha: Any = 1) -> Any:
    return _add_in_place(input, other, alpha=-alpha)


def _grad(outputs: Any, inputs: Any, grad_outputs: Any = None, **options: Any) -> tuple[Any, ...]:
    """Differentiates values by values, and gives each result its input's pattern."""
    if options.get("is_grads_batched"):
        raise TypeError("is_grads_batched is not supported for a sparse tensor; pass its values()")
    if grad_outputs is None:
        grad_outputs = [None] * len(outputs)
    elif torch.overrides.is_tensor_like(grad_outputs):  # type: ignore[no-untyped-call]
        grad_outputs = [grad_outputs]
    if len(grad_outputs) != len(outputs):
        raise ValueError(f"got {len(grad_outputs)} grad_outputs for {len(outputs)} outputs")
    cotangents = [
        y._cotangent(given) if is_sparse(y) else given
        for y, given in zip(outputs, grad_outputs, strict=True)
    ]
    ys, xs = ([x.values() if is_sparse(x) else x for x in group] for group in (outputs, inputs))
    return tuple(
        SparseTensor(Entries(entries_of(x).pattern, found))
        if is_sparse(x) and found is not None
        else found
        for x, found in zip(inputs, torch.autograd.grad(ys, xs, cotangents, **options), strict=True)
    )


def install() -> None:
    """Makes ``SparseTensor.__torch_function__`` serve them."""
    served: dict[Callable[..., Any], tuple[Any, ...]] = {
        _matmul: (torch.matmul, Tensor.matmul, Tensor.__matmul__),
        _mm: (torch.mm, Tensor.mm, torch.sparse.mm, torch.spmm),
        _linear: (F.linear,),
        _dropout: (F.dropout,),
        cat: (torch.cat, torch.concat),
        # PyG wraps `torch.index_select`, and it is the original that is dispatched.
        _index_select: (torch._C._VariableFunctions.index_select,),
        _multiply: (torch.mul, torch.multiply, Tensor.mul, Tensor.__mul__),
        _add_in_place: (Tensor.add_, Tensor.__iadd__),
        _subtract_in_place: (Tensor.sub_, Tensor.__isub__),
        _grad: (torch.autograd.grad,),
        _divide: (torch.div, torch.divide, torch.true_divide),
    }
    for override, functions in served.items():
        TORCH_FUNCTIONS.update(dict.fromkeys(functions, override))
