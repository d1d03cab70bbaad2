"""Whole models on a GPU, against themselves in eager PyTorch on the CPU."""

import copy

import pytest
import torch
from cuda_checks import from_cuda, to_cuda
from torch.testing import assert_close

import edgewise as ew
from edgewise import kept_structures

pytestmark = pytest.mark.filterwarnings("error::edgewise.FallbackWarning")


def attention(x, edge_index):
    src, dst = edge_index
    weights = (x[src] * x[dst]).sum(1, keepdim=True).sigmoid()
    return torch.zeros_like(x).index_add(0, dst, weights * x[src])


def test_values_and_gradients():
    x, edge_index = torch.randn(12, 6, requires_grad=True), torch.randint(12, (2, 40))
    expected = attention(x, edge_index)
    ours, results = x.detach().cuda().requires_grad_(), []
    report = ew.explain(lambda: results.append(ew.compile(attention)(ours, edge_index.cuda())))
    assert [step.fallback for step in report.steps] == [None]
    assert_close(from_cuda(results[0]), expected)
    (gradient,) = torch.autograd.grad(results[0], ours, torch.ones(12, 6).cuda())
    assert_close(from_cuda(gradient), torch.autograd.grad(expected.sum(), x)[0])


def test_a_structure_is_kept_until_the_version_moves(monkeypatch):
    builds, build = [], kept_structures._build
    monkeypatch.setattr(kept_structures, "_build", lambda *a: builds.append(a) or build(*a))
    compiled, on_cpu = ew.compile(attention), (torch.randn(12, 6), torch.randint(1, 12, (2, 40)))
    on_gpu = to_cuda(copy.deepcopy(on_cpu))
    for count in 1, 2:
        for _ in range(2):
            assert_close(from_cuda(compiled(*on_gpu)), attention(*on_cpu))
        assert len(builds) == count
        on_cpu[1][1, 0] = on_gpu[1][1, 0] = 0
