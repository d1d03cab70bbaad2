"""Lets Ctrl-C through while native code that cannot be stopped is at work."""

import functools
import mmap
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import ParamSpec, TypeVar

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

_ROOM_FOR_A_THREAD = 64 << 20


def interruptible(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Run ``function``, which releases the GIL, on another thread while the main one waits.

    After an interruption it finishes there, and the interpreter's exit waits for that.
    """

    @functools.wraps(function)
    def wrapper(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        if threading.current_thread() is not threading.main_thread():
            return function(*arguments, **keywords)
        worker = ThreadPoolExecutor(1, "edgewise")
        try:
            # Python waits for ever for a thread that runs out of memory as it starts.
            mmap.mmap(-1, _ROOM_FOR_A_THREAD, mmap.MAP_PRIVATE).close()
            outcome = worker.submit(function, *arguments, **keywords)
        except (OSError, RuntimeError):  # There is no room, or the interpreter is ending.
            return function(*arguments, **keywords)
        worker.shutdown(wait=False)
        # A signal that another thread receives does not end a wait.
        while not outcome.done():
            wait([outcome], timeout=0.1)
        return outcome.result()

    return wrapper
