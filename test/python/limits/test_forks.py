"""The child of a fork can use all that its parent had, although the parent's threads are gone."""

import multiprocessing
import threading

import numpy as np
import processes
import torch
from numpy.testing import assert_array_equal
from program_text import assert_close, assert_equal, random_floats
from sized_programs import check_that_all_is_well, neighbor_sum

import edgewise as ew
from edgewise import ir


def in_a_fork(work):
    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join(60)
    child.kill()
    child.join()
    assert child.exitcode == 0


def fork_after_training():
    torch.set_num_threads(2)
    src, dst = torch.randint(5000, (2, 100_000), generator=torch.Generator().manual_seed(0))
    x, weight = random_floats(5000, 64), random_floats(64, 32) / 8
    adjacency = torch.sparse_coo_tensor(torch.stack([dst, src]), torch.ones(len(src)), (5000, 5000))
    expected = adjacency.double() @ (x.double() @ weight.double())
    layer = ew.nn.GraphConv(64, 32, "none", bias=False, allow_zero_in_degree=True)
    layer.weight.data = weight
    used = ew.graph((src, dst), num_nodes=5000)

    def train():
        for g in used, ew.graph((src, dst), num_nodes=5000):
            layer.zero_grad()
            h = layer(g, x)
            h.sum().backward()
            assert_close(h.detach(), expected, 1e-4)
            assert_close(layer.weight.grad[:, 0], x.double()[src].sum(0), 1e-2)
            sample = ew.sampling.sample_neighbors(g, g.nodes(), 3)
            assert_equal(sample.in_degrees(), dst.bincount(minlength=5000).clamp(max=3))
        check_that_all_is_well()

    train()
    in_a_fork(lambda: (train(), in_a_fork(train)))
    train()
    assert torch.get_num_threads() == 2


def test_after_threads_have_run():
    processes.run(0, fork_after_training)


def fork_during_a_first_call():
    count = 2_000_000
    module, x = ir.compile(neighbor_sum()), np.arange(count, dtype=np.float32)
    src, dst = np.arange(count, dtype=np.int32), np.random.default_rng(0).permutation(count)
    for _ in range(3):
        graph, started = ir.Graph(src, dst.astype(np.int32), count), threading.Event()

        def check(graph=graph, started=started):
            started.set()
            assert_array_equal(module(graph, x)[dst], x)

        # It sorts the edges, under the graph's lock, and gives up the GIL only for that.
        thread = threading.Thread(target=check)
        thread.start()
        started.wait()
        threading.Event().wait(0.002)
        in_a_fork(check)
        thread.join()


def test_while_another_thread_prepares_the_graph():
    processes.run(0, fork_during_a_first_call)
