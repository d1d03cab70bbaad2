"""Keeps PyTorch's ops, which Edgewise's calls use too, from hanging in a forked child.

The threads of OpenMP's pool do not survive ``fork()``, and the child would wait for them for ever.
So the pool ends before each fork, and either process starts another when it needs one.
"""

import ctypes
import functools
import os

_SOFT_PAUSE = 1


def end_the_pool_before_forks() -> None:
    """Call it once the extension has loaded the library."""
    if pause := getattr(ctypes.CDLL("libgomp.so.1"), "omp_pause_resource_all", None):
        os.register_at_fork(before=functools.partial(pause, _SOFT_PAUSE))
