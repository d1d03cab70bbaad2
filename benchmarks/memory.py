"""The allocator's settings, and memory as Linux accounts for it."""

import ctypes
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

# Freed memory stays in the heap, so that a timed call does not pay for fresh pages.
ALLOCATOR_ENVIRONMENT = {
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(1 << 40),
    # NumPy asks for huge pages and PyTorch does not, which would favour NumPy's callers.
    "NUMPY_MADVISE_HUGEPAGE": "0",
}

HEAP_COUNTER = Path(__file__).with_name("heap_counter.c")

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4
_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")

_libc = ctypes.CDLL(None)


def keep_freed_pages() -> None:
    """The allocator settings above, for a process that has already started."""
    _libc.mallopt(_M_MMAP_MAX, 0)
    _libc.mallopt(_M_TRIM_THRESHOLD, -1)


def keep_huge_blocks() -> None:
    """Freed blocks of over a GiB serve the next request of their size. Needs HEAP_COUNTER."""
    _libc.keepHugeBlocks()


def return_freed_pages() -> None:
    if hasattr(_libc, "releaseHugeBlocks"):
        _libc.releaseHugeBlocks()
    _libc.malloc_trim(0)


def counts_heap() -> bool:
    """Whether HEAP_COUNTER is preloaded."""
    return hasattr(_libc, "stopCountingHeap")


def peak_heap_bytes(call: Callable[[], T]) -> tuple[T, int]:
    """The call's result, and how far the heap's live bytes rose. Needs HEAP_COUNTER preloaded."""
    stop = _libc.stopCountingHeap
    stop.restype = ctypes.c_long
    _libc.startCountingHeap()
    try:
        result = call()
    finally:
        peak = stop()
    return result, peak


def resident_high_water_bytes() -> int:
    """Of this program alone: getrusage would count the process that started it too."""
    return _read_bytes("/proc/self/status", "VmHWM")


def peak_resident_bytes(call: Callable[[], T]) -> tuple[T, int]:
    """The call's result, and how far the resident set rose above where it began."""
    return_freed_pages()
    Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
    before = _read_bytes("/proc/self/status", "VmRSS")
    result = call()
    return result, max(0, resident_high_water_bytes() - before)


def available_bytes() -> int:
    limits = [Path(path).read_text().strip() for path in _CGROUP_LIMITS if Path(path).exists()]
    numbers = [int(limit) for limit in limits if limit.isdigit()]
    return min([_read_bytes("/proc/meminfo", "MemAvailable"), *numbers])


def _read_bytes(path: str, field: str) -> int:
    fields = dict(line.split(":", 1) for line in Path(path).read_text().splitlines())
    return int(fields[field].split()[0]) * 1024
