"""Limits that a child process puts on itself, so that a runaway fails the test and nothing else."""

import contextlib
import math
import resource
import time
from pathlib import Path

MIB = 2**20
# The compiler reserves about 600 MiB of addresses before it starts.
ROOM_TO_COMPILE = 1536 * MIB


@contextlib.contextmanager
def _limited(kind, limit):
    before = resource.getrlimit(kind)
    resource.setrlimit(kind, (limit, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(kind, before)


def memory(more_bytes):
    """The address space may grow by this much."""
    pages = int(Path("/proc/self/statm").read_text().split()[0])
    return _limited(resource.RLIMIT_AS, pages * resource.getpagesize() + more_bytes)


def work(more_seconds):
    """The process is killed once it has computed for this much longer."""
    return _limited(resource.RLIMIT_CPU, math.ceil(time.process_time()) + more_seconds)


def file_size(limit):
    """Writing past this fails, as on a full disk."""
    return _limited(resource.RLIMIT_FSIZE, limit)
