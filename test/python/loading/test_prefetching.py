"""The loader's threads run ahead, pass errors on, and end with their epoch."""

import gc
import queue
import signal
import subprocess
import sys
import threading
import traceback
import weakref

import pytest
import torch
from loader_scenes import loader_threads

import edgewise as ew
from edgewise.dataloading import DataLoader, Sampler

# Only a failing test waits this long.
PATIENCE = 60


class Calling(Sampler):
    def __init__(self, function):
        self.function = function

    def sample(self, g, indices):
        return self.function(int(indices))


def loader_of(function, count=20, **options):
    return DataLoader(None, range(count), Calling(function), **options)


@pytest.fixture(autouse=True)
def no_thread_is_left():
    yield
    assert not loader_threads()


def test_later_batches_are_prepared_unasked_but_not_without_bound():
    prepared = queue.SimpleQueue()
    batches = iter(loader_of(prepared.put))
    next(batches)
    assert [prepared.get(timeout=PATIENCE) for _ in range(3)] == [0, 1, 2]
    with pytest.raises(queue.Empty):
        prepared.get(timeout=0.05)
    batches.close()


def test_workers_run_together_and_batches_keep_their_order():
    meeting, started = threading.Barrier(3, timeout=PATIENCE), []

    def meet(number):
        meeting.wait()
        return number

    assert list(loader_of(meet, 9, num_workers=3, worker_init_fn=started.append)) == [*range(9)]
    assert sorted(started) == [0, 1, 2]


def test_without_prefetching_the_caller_samples():
    loader = loader_of(lambda _: threading.current_thread(), use_prefetch_thread=False)
    assert set(loader) == {threading.current_thread()}


def test_a_loaders_thread_works_alone_and_leaves_other_threads_their_counts():
    before, later = torch.get_num_threads(), []
    torch.set_num_threads(3)
    try:
        assert set(loader_of(lambda _: torch.get_num_threads())) == {1}
        thread = threading.Thread(target=lambda: later.append(torch.get_num_threads()))
        thread.start()
        thread.join()
        assert torch.get_num_threads() == 3 and later == [3]
    finally:
        torch.set_num_threads(before)


@pytest.mark.parametrize("options", [{}, {"num_workers": 3}, {"use_prefetch_thread": False}])
@pytest.mark.parametrize(
    ("raised", "caught"),
    [(KeyError, KeyError), (SystemExit, SystemExit), (StopIteration, RuntimeError)],
)
def test_an_error_reaches_the_caller_after_the_batches_before_it(options, raised, caught):
    def fail_at_four(number):
        if number == 4:
            raise raised(number)
        return number

    seen = []
    with pytest.raises(caught) as error:
        seen.extend(loader_of(fail_at_four, **options))
    assert seen == [0, 1, 2, 3]
    assert "fail_at_four" in "".join(traceback.format_exception(error.value))


def test_an_error_in_a_workers_start_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        list(loader_of(int, num_workers=2, worker_init_fn=lambda number: 1 / number))


def test_a_timeout_is_an_error():
    with pytest.raises(ew.DGLError, match="0.01 seconds"):
        list(loader_of(lambda _: threading.Event().wait(0.3), timeout=0.01))


def test_an_abandoned_epoch_ends_its_threads_and_frees_its_batches():
    made = weakref.WeakSet()

    def make(number):
        made.add(batch := threading.Event())
        return batch

    loader = loader_of(make, num_workers=2)
    for _ in loader:
        assert len(loader_threads()) == 2
        break
    del _
    assert not loader_threads() and not made
    cycle = [iter(loader)]
    cycle.append(cycle)
    next(cycle[0])
    del cycle
    gc.collect()
    assert not loader_threads() and len(list(loader)) == 20


def test_two_epochs_of_one_loader_do_not_meet():
    loader = loader_of(int)
    assert list(zip(loader, loader, strict=True)) == [(n, n) for n in range(20)]


PROGRAM = """
import sys, time, edgewise as ew

class Stuck(ew.dataloading.Sampler):
    def sample(self, g, indices):
        print("stuck", flush=True)
        time.sleep(1000)

g = ew.rand_graph(5000, 200000)
sampler = ew.dataloading.NeighborSampler([30, 30, 30])
held = iter(ew.dataloading.DataLoader(g, g.nodes(), sampler, batch_size=99, prefetch_factor=50))
ew.dataloading.background._PATIENCE_SECONDS = 1
try:
    next(iter(ew.dataloading.DataLoader(g, [0], Stuck())))
except KeyboardInterrupt:
    next(held)
    sys.exit(7)
"""


def test_ctrl_c_ends_a_program_with_a_stuck_sampler_and_a_busy_one():
    def default_handler():
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # A job in the background ignores it.

    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        [sys.executable, "-c", PROGRAM], preexec_fn=default_handler, **pipes
    ) as run:
        try:
            assert run.stdout.readline() == "stuck\n"
            run.send_signal(signal.SIGINT)
            assert run.communicate(timeout=PATIENCE) == ("", "") and run.returncode == 7
        finally:
            run.kill()
