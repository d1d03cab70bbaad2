"""Compiled IR and its derivatives, against PyTorch's."""

import torch
from program_text import assert_close

from edgewise import ir


def compile_text(text, derivatives, **options):
    """A first derivative is split into forward and backward."""
    return ir.compile(text, gradients=[([], [])] * derivatives, split=derivatives == 1, **options)


def as_tuple(results):
    return results if isinstance(results, tuple) else (results,)


def check_derivatives(compile_module, text, name, arguments, oracle):
    """Of first and second order, by every float. `oracle` takes those, and gives all results."""
    varied = [a.clone() for a in arguments if torch.is_tensor(a) and a.is_floating_point()]
    results = oracle(*(tensor.requires_grad_() for tensor in varied))
    seeds = [torch.randint_like(result, -2, 3) for result in results]

    def gradients(outputs, cotangents, inputs):
        total = sum((a * b).sum() for a, b in zip(outputs, cotangents, strict=True))
        return torch.autograd.grad(total, inputs, create_graph=True, materialize_grads=True)

    def check(actual, expected):
        for result, wanted in zip(as_tuple(actual), expected, strict=True):
            assert_close(result, wanted.detach(), 1e-4)

    split = compile_module(text, 1)
    saved = as_tuple(split(f"{name}_forward")(*arguments))
    check(saved[: len(results)], results)
    varied_seeds = [seed.requires_grad_() for seed in seeds if seed.is_floating_point()]
    first = gradients(results, seeds, varied)
    seeds = [seed.detach() for seed in seeds]
    check(split(f"{name}_backward")(*arguments, *saved, *seeds), first)
    again = [torch.randint_like(gradient, -2, 3) for gradient in first]
    second = compile_module(text, 2)(f"{name}_gradient_gradient")(*arguments, *seeds, *again)
    check(second, gradients(first, again, varied + varied_seeds))
