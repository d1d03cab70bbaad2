"""Without enough memory a call raises MemoryError, and the same call works once there is enough."""

import ctypes
import itertools
import resource

import caps
import numpy as np
import processes
import pytest
import torch
from caps import MIB
from commands import tool
from program_text import assert_equal, chain
from sized_programs import check_that_all_is_well, neighbor_sum, softmaxes

import edgewise as ew
from edgewise import ir

M_MMAP_THRESHOLD, M_ARENA_MAX = -3, -8


def with_growing_room(work, step):
    """The first result, after a failure at each allocation that a smaller cap does not allow."""
    for failures in itertools.count():
        try:
            with caps.memory(failures * step):
                result = work()
        except MemoryError:
            continue
        except RuntimeError as error:
            if "DefaultCPUAllocator" not in str(error):  # As PyTorch reports it.
                raise
            continue
        assert failures > 0
        return result


def run_short_of_memory():
    # So that malloc keeps no reserve: neither freed arrays nor the arenas of finished threads.
    ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, MIB)
    ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)
    count = 3_000_000
    module, x = ir.compile(neighbor_sum(4)), np.arange(4 * count, dtype=np.float32).reshape(-1, 4)
    src = np.arange(count, dtype=np.int32)
    dst = np.random.default_rng(0).permutation(src)
    graph = with_growing_room(lambda: ir.Graph(src, dst, count), 4 * MIB)
    np.testing.assert_array_equal(with_growing_room(lambda: module(graph, x), 4 * MIB)[dst], x)

    g = ew.graph((src, dst))
    seeds = g.nodes()
    sample = with_growing_room(lambda: ew.sampling.sample_neighbors(g, seeds, 1), 8 * MIB)
    assert_equal(sample.edges()[0], np.argsort(dst))

    matrix = ew.sparse.sparse_coo_tensor(np.stack([dst, src]), x[:, 0])
    csr = with_growing_room(lambda: ew.sparse.to_sparse_csr(matrix), 8 * MIB)
    assert_equal(csr.values(), x[np.argsort(dst), 0])

    store, table = ew.kv.create(), torch.from_numpy(x)
    with_growing_room(lambda: store.init("table", table), 8 * MIB)
    assert torch.equal(store.pull("table"), table)


def test_in_the_runtime():
    processes.run(0, run_short_of_memory)


def compile_short_of_memory():
    module = with_growing_room(lambda: ir.compile(neighbor_sum()), 16 * MIB)
    assert_equal(module(chain(3), torch.tensor([1.0, 2, 3])), [0, 1, 2])


def test_before_compiling():
    processes.run(0, compile_short_of_memory)


def compile_a_large_program_short_of_memory(room):
    with caps.memory(room * MIB), pytest.raises(MemoryError, match="while compiling"):
        ir.compile(softmaxes(120))
    check_that_all_is_well()


# The compiler starts with either of these, and then runs out in one pass or another.
@pytest.mark.parametrize("room", [700, 730])
def test_while_compiling(room):
    processes.run(0, compile_a_large_program_short_of_memory, room)


@pytest.mark.parametrize("name", ["edgewise-compile", "edgewise-opt"])
def test_in_a_tool(name, tmp_path):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (512 * MIB,) * 2)

    done = tool(
        name, "-", "-o", tmp_path / "a.o", input=neighbor_sum(), check=False, preexec_fn=cap
    )
    assert done.returncode == 1 and "out of memory" in done.stderr
