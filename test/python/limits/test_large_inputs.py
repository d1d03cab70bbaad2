"""Arrays whose offsets pass 32 bits, and rows of millions of edges."""

import pytest
import torch
from program_text import assert_close, assert_equal, random_floats

import edgewise as ew
from edgewise import ops

LEAVES = 10_000_000
WIDTH, ROWS = 256, 2**23 + 8
PLACES = [0, ROWS // 2, ROWS - 2, ROWS - 1]


def test_a_star_with_ten_million_leaves():
    leaves = torch.arange(1, LEAVES + 1, dtype=torch.int32)
    inward = ew.graph((leaves, torch.zeros_like(leaves)))
    x = (random_floats(LEAVES + 1) + 1).requires_grad_()
    exact = x.detach()[1:].double()

    mean, largest = ops.copy_u_mean(inward, x), ops.copy_u_max(inward, x)
    assert_close(mean.detach()[0], exact.mean())
    assert largest[0] == exact.max() and not largest[1:].any()
    (gradient,) = torch.autograd.grad(largest[0], x)
    assert gradient.nonzero().tolist() == [[exact.argmax() + 1]]
    weights = ops.edge_softmax(inward, x.detach()[1:])
    assert (weights / exact.softmax(0) - 1).abs().max() < 1e-5

    sources, _ = ew.sampling.sample_neighbors(inward, [0], 1000).edges()
    assert len(sources.unique()) == 1000 and sources.max() > 0.9 * LEAVES

    spread = ops.copy_u_sum(inward.reverse(), x)
    assert (spread[1:] == x[0]).all()
    (gradient,) = torch.autograd.grad(spread, x, x.detach())
    assert_close(gradient[0], exact.sum())


def mostly_unwritten(dtype):
    """More than 2^31 elements, of which only the rows at PLACES take memory."""
    x = torch.empty(ROWS, WIDTH, dtype=dtype)
    x[PLACES] = (8 * random_floats(len(PLACES), WIDTH)).round().to(dtype)
    assert x.numel() > 2**31
    return x


def test_reading_nodes_past_32_bits():
    x = mostly_unwritten(torch.float16)
    g = ew.create_block((PLACES, [3, 2, 1, 0]), ROWS, 4)
    assert_equal(ops.copy_u_max(g, x), x[PLACES].flip(0))


def test_reading_edges_past_32_bits():
    x, dst = mostly_unwritten(torch.float16), torch.zeros(ROWS, dtype=torch.int64)
    dst[PLACES] = torch.arange(1, 5)
    g = ew.graph((dst, dst))
    g.edata["x"] = x
    g.pull([1, 2, 3, 4], ew.function.copy_e("x", "m"), ew.function.sum("m", "h"))
    assert_equal(g.ndata["h"][1:], x[PLACES])


@pytest.mark.slow
@pytest.mark.parametrize("written", ["nodes", "edges", "gradient"])
def test_writing_past_32_bits(written):
    """Each takes over 4 GiB."""
    small = mostly_unwritten(torch.float16)[PLACES]
    if written == "nodes":
        large = ops.copy_u_sum(ew.create_block((range(4), PLACES), 4, ROWS), small)
    elif written == "edges":
        src = torch.full((ROWS,), 4)
        src[PLACES] = torch.arange(4)
        g = ew.graph((src, src))
        large = ops.copy_u(g, torch.cat([small, torch.zeros_like(small[:1])]))
    else:
        x = mostly_unwritten(torch.float16).requires_grad_()
        h = ops.copy_u_sum(ew.create_block((PLACES, range(4)), ROWS, 4), x)
        (large,) = torch.autograd.grad(h, x, small)
    assert_equal(large[PLACES], small)
    assert large.view(torch.int64).count_nonzero() == small.view(torch.int64).count_nonzero()
