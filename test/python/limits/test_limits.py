"""What is at a limit of docs/limits.md works. What is past it is refused, with little memory."""

import warnings

import caps
import numpy as np
import processes
import pytest
import torch
from program_text import assert_close, assert_equal, chain, graph_function, random_floats, row, rows
from sized_programs import check_that_all_is_well, neighbor_sum, nested_calls, repeated, softmaxes

import edgewise as ew
from edgewise import ir


def zeros(count, dtype):
    """Two vectors of ids that take no memory."""
    return [np.broadcast_to(dtype(0), count)] * 2


def concatenation(pieces):
    names, types = ", ".join(["%u"] * pieces), ", ".join([row(1)] * pieces)
    body = f"%m = tensor.concat dim(0) {names} : ({types}) -> {row(pieces)}"
    regions = f"message (%u: {row(1)}) {{ {body} graph.yield %m : {row(pieces)} }} reduce sum"
    return graph_function(regions, rows(pieces), src=rows(1))


def ones_of_rank(rank):
    type = row(*[1] * rank)
    body = f"%c = arith.constant dense<1.0> : {type} return %c : {type}"
    return ir.compile(f"func.func @f(%unused: tensor<f32>) -> {type} {{ {body} }}")


def wide_sum(width):
    return ew.ops.copy_u_sum(ew.graph(([0], [1])), torch.ones(2, 1).expand(2, width))


# fmt: off
PAST = {
    "int32 id": (
        ew.DGLError, "2147483648 .* too many for idtype torch.int32",
        lambda: ew.graph(([2**31 - 1], [0]), idtype=torch.int32)),
    "int32 batch": (
        ew.DGLError, "too many for idtype torch.int32",
        lambda: ew.batch([ew.graph(([2**30], [0]), idtype=torch.int32)] * 2)),
    "int64 id": (
        ew.DGLError, "too many for idtype torch.int64", lambda: ew.graph(([2**63 - 1], [0]))),
    "beyond int64": (ew.DGLError, "fit int64", lambda: ew.graph(([2**63], [0]))),
    "int32 nodes in the runtime": (
        ValueError, "at most 2147483647 sources", lambda: ir.Graph(*zeros(1, np.int32), 2**31)),
    "int32 edges in the runtime": (
        ValueError, "at most 2147483647 edges", lambda: ir.Graph(*zeros(2**31, np.int32), 1)),
    "offsets beyond memory": (
        MemoryError, "cannot allocate", lambda: ir.Graph(*zeros(1, np.int64), 2**40).build("csc")),
    "offsets beyond 64 bits": (
        MemoryError, "overflows", lambda: ir.Graph(*zeros(1, np.int64), 2**63 - 1).build("csc")),
    "sample": (
        ew.DGLError, "too large",
        lambda: ew.sampling.sample_neighbors(ew.graph(([1], [0])), [0], 2**31, replace=True)),
    "threads": (ValueError, "0 to 1024", lambda: ir.set_num_threads(1025)),
    "rank": (
        ir.CompileError, "rank 1025, .* limit of 1024",
        lambda: ir.compile(neighbor_sum(*[1] * 1024))),
    "rank in NumPy": (ValueError, "rank 65, and NumPy's limit is 64", lambda: ones_of_rank(65)(0)),
    "sparse axes": (
        ValueError, "1 to 64 axes",
        lambda: ew.sparse.sparse_coo_tensor(torch.zeros(65, 1, dtype=torch.int64), [1.0])),
    "width": (
        ir.CompileError, "2147483648 elements", lambda: ir.compile(neighbor_sum(2**31 + 1))),
    "width beyond 64 bits": (
        ir.CompileError, "2147483648 elements", lambda: ir.compile(neighbor_sum(*[2**16] * 4))),
    "width of a builtin": (ew.DGLError, "2147483648 elements", lambda: wide_sum(2**31 + 1)),
    "width on a GPU": (
        ir.CompileError, "1073741824", lambda: ir.compile(neighbor_sum(2**30 + 1), gpu="sm_90")),
    "ops": (
        ir.CompileError, "limit of 20000 ops",
        lambda: ir.compile(repeated("math.sin {}", 20_000))),
    "ops through calls": (
        ir.CompileError, "limit of 20000 ops", lambda: ir.compile(nested_calls(60, 2))),
    "depth of calls": (ir.CompileError, "more than 64 deep", lambda: ir.compile(nested_calls(65))),
    "sweeps": (
        ir.CompileError, "513 sweeps .* limit of 512", lambda: ir.compile(softmaxes(256))),
    "pieces": (
        ir.CompileError, "8193 concatenated .* limit of 8192",
        lambda: ir.compile(concatenation(8193))),
    "instructions": (
        ir.CompileError, "instructions, .* limit of 150000",
        lambda: ir.compile(repeated("math.tanh {}", 5000))),
    "far past the instructions": (
        ir.CompileError, "instructions, .* limit of 150000",
        lambda: ir.compile(repeated("math.tanh {}", 19_000, 64))),
    "instructions on a GPU": (
        ir.CompileError, "instructions, .* limit of 150000",
        lambda: ir.compile(repeated("math.sin {}", 12_000, 512), gpu="sm_90")),
}
# fmt: on


def refuse(name):
    error, message, attempt = PAST[name]
    with caps.memory(caps.ROOM_TO_COMPILE), caps.work(60), pytest.raises(error, match=message):
        attempt()
    check_that_all_is_well()


@pytest.mark.parametrize("name", PAST)
def test_past_a_limit(name):
    processes.run(0, refuse, name)


def work_at_the_limits():
    with caps.memory(caps.ROOM_TO_COMPILE):
        for idtype in torch.int32, torch.int64:
            last = torch.iinfo(idtype).max - 1
            block = ew.create_block(([last, 0], [0, 0]), last + 1, 1, idtype=idtype)
            assert block.edges()[0].tolist() == [last, 0]
            assert_equal(ew.ops.copy_e_sum(block, torch.tensor([1.0, 2])), [3])
        assert ones_of_rank(64)(0).shape == (1,) * 64
        ones = [1] * 1023
        h = ir.compile(neighbor_sum(*ones))(chain(2), torch.ones(2, *ones))
        assert (h.dim(), h.view(2).tolist()) == (1024, [0, 1])
        assert ir.compile(nested_calls(64))(1.5) == 3
        assert ir.compile(neighbor_sum(2**31))(chain(0), torch.ones(0, 2**31)).shape == (0, 2**31)
        assert wide_sum(2**24 + 1).sum(1, dtype=torch.float64).tolist() == [0, 2**24 + 1]


def test_at_the_limits():
    processes.run(0, work_at_the_limits)


def fall_back(message):
    g = ew.graph(([0, 1, 1], [2, 2, 0]))
    g.ndata["x"] = x = random_floats(3, 2).requires_grad_()
    with (
        caps.memory(caps.ROOM_TO_COMPILE),
        caps.work(60),
        warnings.catch_warnings(record=True) as said,
    ):
        warnings.simplefilter("always", ew.FallbackWarning)
        for _ in range(2):
            g.update_all(lambda edges: {"m": message(edges.src["x"])}, ew.function.sum("m", "h"))
    (warning,) = [w for w in said if w.category is ew.FallbackWarning]
    assert "past the limit" in str(warning.message), warning.message
    assert warning.filename == __file__, warning

    sent = message(x.double()[[0, 1, 1]])
    expected = torch.stack([sent[2], 0 * sent[0], sent[0] + sent[1]])
    assert_close(g.ndata["h"].detach(), expected.detach(), 1e-4)
    gradients = [torch.autograd.grad(h.sum(), x)[0] for h in (g.ndata["h"], expected)]
    assert_close(*gradients, 1e-3)


def many_pieces(x):
    return torch.cat([x, x.sin()] * 4100, dim=1)


def many_steps(x):
    for _ in range(2000):
        x = x - 2**-10 * x.tanh()
    return x


@pytest.mark.parametrize("message", [many_pieces, many_steps])
def test_a_user_function_past_a_limit_runs_in_pytorch(message):
    processes.run(0, fall_back, message)
