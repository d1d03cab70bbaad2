"""Ctrl-C raises KeyboardInterrupt before long work has finished, and the next call is right."""

import contextlib
import multiprocessing
import os
import signal
import threading
import time

import caps
import processes
import pytest
import torch
from program_text import assert_close, make_graph, random_floats
from sized_programs import check_that_all_is_well, repeated, softmaxes

from edgewise import ir
from edgewise.program import Program


@contextlib.contextmanager
def ctrl_c():
    """Presses it once the block is hard at work."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A job in the background ignores it.
    start = time.process_time()

    def press():
        while time.process_time() < start + 0.2:
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=press, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        yield


def interrupt_kernels(threads):
    ir.set_num_threads(threads)
    steps, width, edges = 30, 64, 8_000_000
    program, x = Program(repeated("math.sin {}", steps, width)), random_floats(4000, width)
    ends = torch.arange(edges) % len(x)
    # Any of these calls would take minutes.
    for dst in ends, torch.zeros_like(ends):
        graph = make_graph(ends, dst, len(x))
        graph.build("csc")
        program.compile()
        with caps.work(20), ctrl_c():
            program(graph, x, x)

    expected = x[0].double() + x[1]
    for _ in range(steps):
        expected = expected.sin()
    assert_close(program(make_graph([0], [1], len(x)), x, x)[0][1], expected)


@pytest.mark.parametrize("threads", [1, 2])
def test_in_a_kernel(threads):
    processes.run(0, interrupt_kernels, threads)


def interrupt_the_child_of_a_thread():
    def fork():
        check_that_all_is_well()
        child = multiprocessing.get_context("fork").Process(target=interrupt_kernels, args=(1,))
        child.start()
        child.join()
        codes.append(child.exitcode)

    codes, thread = [], threading.Thread(target=fork)
    thread.start()
    thread.join()
    assert codes == [0]


def test_in_a_child_that_another_thread_forked():
    processes.run(0, interrupt_the_child_of_a_thread)


def interrupt_the_compiler(cache):
    with ctrl_c():
        ir.compile(softmaxes(30), cache=cache)
    assert not list(cache.iterdir())
    check_that_all_is_well()


def test_in_the_compiler_whose_work_is_not_lost(tmp_path):
    processes.run(0, interrupt_the_compiler, tmp_path)
    assert len(list(tmp_path.iterdir())) == 1
