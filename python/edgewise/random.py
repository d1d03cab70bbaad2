"""The randomness of graph operations. Dropout in user functions follows PyTorch's seed instead."""

import itertools
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

_STEP = 0xD1342543DE82EF95
"""Odd, so that no seed value comes twice."""


class _Source:
    def __init__(self, value: int) -> None:
        self.seeds = itertools.count(int(value), _STEP)
        self.generator = np.random.default_rng(int(value) % 2**64)


class _ThisThread(threading.local):
    source: _Source | None = None


_shared: _Source | None = None
_this_thread = _ThisThread()


def seed(val: int) -> None:
    """Fix the random graphs and samples from now on. Until then they follow ``torch.manual_seed``.

    The next sample is the one that the C API and ``graph.sample`` give for that seed value.
    """
    global _shared
    _shared = _Source(val)


@contextmanager
def seeded(val: int) -> Iterator[None]:
    """Draw as after ``seed(val)``, in this thread alone, and leave all other random state alone."""
    outer, _this_thread.source = _this_thread.source, _Source(val)
    try:
        yield
    finally:
        _this_thread.source = outer


def draw_seed() -> int:
    """The seed value for one sampling operation, from 0 to ``2**64 - 1``."""
    source = _this_thread.source or _shared
    return next(source.seeds) % 2**64 if source else int(torch.randint(2**62, (), device="cpu"))


def generator() -> np.random.Generator:
    """The generator for one operation."""
    source = _this_thread.source or _shared
    return source.generator if source else np.random.default_rng(draw_seed())
