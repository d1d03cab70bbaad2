"""The edge that gets an extreme's gradient, which the CPU finds in the extreme's own sweep."""

import math

import pytest
import torch

from edgewise import ir

# Two extremes of one message and one of another, so that a winner could follow the wrong one.
TEXT = """
!row = tensor<{width}xf32>
!rows = tensor<?x{width}xf32>
func.func @f(%g: !graph.graph<{ids}>, %a: !rows, %b: !rows, %c: !rows) -> (!rows, !rows, !rows) {{
  %h:3 = graph.update_all %g : !graph.graph<{ids}> edge(%a, %b, %c : !rows, !rows, !rows)
      message(%x: !row, %y: !row, %z: !row) {{
        %first = arith.addf %x, %z : !row
        %second = arith.addf %y, %z : !row
        graph.yield %first, %second : !row, !row
      }}
      reduce(%firsts: !rows, %seconds: !rows) {{
        %most = graph.aggregate max %firsts : !rows -> !row
        %least = graph.aggregate min %firsts : !rows -> !row
        %other = graph.aggregate max %seconds : !rows -> !row
        graph.yield %most, %least, %other : !row, !row, !row
      }} -> !rows, !rows, !rows
  return %h#0, %h#1, %h#2 : !rows, !rows, !rows
}}
"""
VALUES = torch.tensor([-math.inf, -1.0, -0.0, 0.0, 1.0, math.inf, math.nan])


def messages(dst, width):
    """Mostly ties. Node 0 is a hub with rare specials, and nodes 1 and 2 get only an identity."""
    common = VALUES[torch.randint(1, 5, (len(dst), width))]
    is_special = torch.rand(len(dst), width) < torch.where(dst == 0, 1e-4, 0.2)[:, None]
    values = torch.where(is_special, VALUES[torch.randint(7, (len(dst), width))], common)
    values[dst == 1], values[dst == 2] = -math.inf, math.inf
    return values


@pytest.mark.parametrize("ids", ["i32", "i64"])
@pytest.mark.parametrize("width", [1, 16, 19, 100])
def test_the_winner_is_the_first_of_pytorchs_extremes(width, ids):
    torch.manual_seed(width)
    dst = torch.cat([torch.zeros(9000), torch.randint(1, 40, (200,)), torch.tensor([1, 2])]).long()
    dst, num_nodes = dst[torch.randperm(len(dst))], 42
    a, b = (messages(dst, width).requires_grad_() for _ in range(2))
    seeds = [torch.full((num_nodes, width), 2.0**power) for power in range(3)]
    for edges in (torch.nonzero(dst == node)[:, 0] for node in dst.unique()):
        (a[edges].max(0).values + 2 * a[edges].min(0).values + 4 * b[edges].max(0).values).backward(
            torch.ones(width)
        )

    module = ir.compile(TEXT.format(width=width, ids=ids), gradients=[([1, 2], [])])
    dst = dst.int() if ids == "i32" else dst
    arguments = ir.Graph(dst, dst, num_nodes), a.detach(), b.detach(), torch.zeros(a.shape)
    found = module["f_backward"](*arguments, *module["f_forward"](*arguments), *seeds)
    torch.testing.assert_close(found, (a.grad, b.grad), rtol=0, atol=0)
