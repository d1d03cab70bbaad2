"""Compares a compiled function with the same function in eager PyTorch."""

import torch
from torch.testing import assert_close
from torch.utils._pytree import tree_leaves

import edgewise as ew

NODES, EDGES, WIDTH = 11, 37, 6


def edges(nodes=NODES, count=EDGES, seed=0):
    """With loops and repeats. Node 0 has no edge."""
    return torch.randint(1, nodes, (2, count), generator=torch.Generator().manual_seed(seed))


def features(*shape, seed=1, dtype=torch.float64):
    generator = torch.Generator().manual_seed(seed)
    return torch.randn(shape or (NODES, WIDTH), generator=generator, dtype=dtype).requires_grad_()


def observe(function, inputs, parameters=()):
    """The results, and the gradients of a sum of them."""
    results = [x for x in tree_leaves(function(*inputs)) if isinstance(x, torch.Tensor)]
    leaves = [x for x in tree_leaves([inputs, list(parameters)]) if getattr(x, "requires_grad", 0)]
    outputs = [result for result in results if result.requires_grad]
    if not outputs:
        return results
    loss = sum((x * torch.arange(x.numel()).cos().view(x.shape)).sum() for x in outputs)
    return [*results, *torch.autograd.grad(loss, leaves, materialize_grads=True)]


def check(function, *inputs, compiled=None, **tolerances):
    """Returns the report of the compiled call."""
    if compiled is None:
        compiled = torch.compile(function, backend="edgewise")
    parameters = list(function.parameters()) if isinstance(function, torch.nn.Module) else []
    expected, found = observe(function, inputs, parameters), []
    report = ew.explain(lambda: found.extend(observe(compiled, inputs, parameters)))
    assert [x.requires_grad for x in found] == [x.requires_grad for x in expected]
    assert_close(found, expected, equal_nan=True, **tolerances)
    return report


def programs(report):
    return [step for step in report.steps if step.ir]


def assert_fused(report, count=1):
    """That many programs ran, and no edge value was stored, by them or by PyTorch."""
    assert len(programs(report)) == len(report.steps) == count, report
    assert "stored an edge value" not in report, report
    assert {each.reason for each in report.in_pytorch} <= {"it is not graph work"}, report
