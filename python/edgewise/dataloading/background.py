"""Threads that compute results ahead of the loop that uses them."""

import atexit
import ctypes
import itertools
import threading
import time
import weakref
from collections.abc import Callable, Generator, Iterator
from queue import Empty, SimpleQueue
from typing import Any, Generic, TypeVar

import torch

from edgewise import _native
from edgewise.errors import DGLError

Result = TypeVar("Result")

# A task cannot be interrupted. A thread that is still in one after this long is left to end alone.
_PATIENCE_SECONDS = 3.0


class _Worker(threading.Thread, Generic[Result]):
    def __init__(self, number: int, start_up: Callable[[int], object]) -> None:
        super().__init__(name=f"edgewise-loader-{number}", daemon=True)
        self.number, self.start_up, self.is_wanted = number, start_up, True
        # Unlike locks, these are safe in a finaliser and under KeyboardInterrupt.
        self.tasks: SimpleQueue[Callable[[], Result] | None] = SimpleQueue()
        self.outcomes: SimpleQueue[tuple[Any, BaseException | None]] = SimpleQueue()

    def run(self) -> None:
        try:
            _leave_the_thread_pool()
            self.start_up(self.number)
            while (task := self.tasks.get()) is not None and self.is_wanted:
                self.outcomes.put((task(), None))
        except BaseException as error:
            self.outcomes.put((None, error))

    def result(self, timeout: float | None) -> Result:
        try:
            result, error = self.outcomes.get(timeout=timeout)
        except Empty:
            raise DGLError(f"no batch came within the timeout of {timeout} seconds") from None
        if isinstance(error, StopIteration):
            raise RuntimeError("a sampler raised StopIteration") from error
        if error is not None:
            raise error
        return result  # type: ignore[no-any-return]


_workers: weakref.WeakSet[_Worker[Any]] = weakref.WeakSet()


def in_background(
    tasks: Iterator[Callable[[], Result]],
    threads: int,
    ahead: int,
    start_up: Callable[[int], object],
    timeout: float | None = None,
) -> Generator[Result, None, None]:
    """The tasks' results in order, with each thread at most ``ahead`` tasks in front.

    A task's error is raised in its turn. The threads start with the first result that is asked
    for, and end when the generator ends, is closed or is dropped.
    """
    workers = [_Worker[Result](number, start_up) for number in range(threads)]
    given = 0

    def hand_out(count: int) -> None:
        nonlocal given
        for task in itertools.islice(tasks, count):
            workers[given % threads].tasks.put(task)
            given += 1

    def take(number: int) -> Result:
        result = workers[number % threads].result(timeout)
        hand_out(1)
        return result

    try:
        hand_out(threads * ahead)
        for worker in workers:
            _workers.add(worker)
            worker.start()
        taken = 0
        while taken < given:
            yield take(taken)  # No variable keeps the batch alive.
            taken += 1
    finally:
        _stop(workers)


def _stop(workers: list[_Worker[Any]]) -> None:
    for worker in workers:
        worker.is_wanted = False
        worker.tasks.put(None)
    deadline = time.monotonic() + _PATIENCE_SECONDS
    for worker in workers:
        # The garbage collector may close the generator on one of its own threads.
        if worker.is_alive() and worker is not threading.current_thread():
            worker.join(max(0, deadline - time.monotonic()))


# A thread that came back from native code while Python shuts down would abort the process.
atexit.register(lambda: _stop(list(_workers)))


def _leave_the_thread_pool() -> None:
    """Keep this thread's work on this thread: a second OpenMP team would spin against the first.

    ``torch.set_num_threads`` would also change the count of every thread that starts later.
    """
    torch.get_num_threads()  # PyTorch sets a thread's count on first use.
    ctypes.CDLL(_native.__file__).omp_set_num_threads(1)
