"""What a worker needs from a library."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from benchmarks.graphs import Graph
from benchmarks.workloads import Array, Workload

# Allocates and returns one result, or a tuple of them.
Call = Callable[[], Any]

_CACHE_LINE = 64


class Contender(ABC):
    def __init__(self) -> None:
        # Time outside the timed call, by kind, such as "convert" or "compile".
        self.setup_seconds: dict[str, float] = {}

    @abstractmethod
    def version(self) -> str: ...

    @abstractmethod
    def set_threads(self, threads: int) -> None: ...

    @abstractmethod
    def convert(self, graph: Graph) -> Any:
        """The graph in the library's own format."""

    @abstractmethod
    def bind(self, workload: Workload, width: int, graph: Any, inputs: Sequence[Any]) -> Call:
        """The call to time, on the results of `convert` and `adopt`."""

    def bind_training(
        self,
        workload: Workload,
        width: int,
        graph: Any,
        inputs: Sequence[Any],
        cotangents: Sequence[Any],
    ) -> Call:
        """A call that returns the results, and then the gradient of every input."""
        raise NotImplementedError(f"{type(self).__name__} has no backward pass")

    def warm_up(self, call: Call) -> None:  # noqa: B027 - most libraries compile nothing
        """Does what only a first call does, for the call that was bound last."""

    def adopt(self, array: Array) -> Any:
        """A copy of an input, in the library's own type."""
        copy = aligned_empty(array.shape)
        copy[...] = array
        return copy

    def drop_scratch(self) -> None:  # noqa: B027 - most libraries keep nothing between calls
        """Frees what is kept between calls, so that it counts towards the next call's peak."""

    @contextmanager
    def setup(self, kind: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.setup_seconds[kind] = self.setup_seconds.get(kind, 0.0) + time.perf_counter() - start


def as_tuple(output: Any) -> tuple[Any, ...]:
    return output if isinstance(output, tuple) else (output,)


def aligned_empty(shape: tuple[int, ...]) -> Array:
    """An array that starts on a cache line, as PyTorch's tensors do."""
    size = 4 * math.prod(shape)
    buffer = np.empty(size + _CACHE_LINE, np.uint8)
    start = -buffer.ctypes.data % _CACHE_LINE
    return buffer[start : start + size].view(np.float32).reshape(shape)
