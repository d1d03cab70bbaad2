"""Stops the trace of a function that would take minutes to compile, such as a long loop."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

from torch._dynamo.output_graph import SubgraphTracer

MAX_OPS = 3000
TOO_LARGE = f"takes the function past the limit of {MAX_OPS} ops"


@contextmanager
def limited_size() -> Iterator[None]:
    """Dynamo passes the error on in a type of its own, whose text has ``TOO_LARGE``."""
    create = SubgraphTracer.create_node

    def count_and_create(self: SubgraphTracer, *arguments: Any, **keywords: Any) -> Any:
        if len(self.graph.nodes) >= MAX_OPS:
            raise OverflowError(TOO_LARGE)
        return create(self, *arguments, **keywords)

    with mock.patch.object(SubgraphTracer, "create_node", count_and_create):
        yield
