"""A graph's edges while a model is exported, when every count is a symbol.

Dynamo traces this file. The operators only mark places in the trace, and never run.
"""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import torch
from torch import Tensor

from edgewise.structure import End, Structure

Value = TypeVar("Value")


def _marker(name: str, schema: str, fake: Callable[..., Any]) -> Any:
    torch.library.define(f"edgewise::{name}", schema)
    torch.library.register_fake(f"edgewise::{name}", fake)
    return getattr(torch.ops.edgewise, name).default


def _unknown_size(least: int = 0) -> Any:
    return torch.library.get_ctx().new_dynamic_size(min=least)


def _fake_block(src: Tensor, *rest: Any) -> tuple[Tensor, Tensor, Tensor]:
    num_edges = _unknown_size()
    return src.new_empty(2, num_edges), src.new_empty(_unknown_size()), src.new_empty(num_edges)


OPEN_MAILBOXES = _marker(
    "open_mailboxes",
    "(Tensor dst, SymInt num_dst) -> Tensor",
    lambda dst, num_dst: dst.new_empty(num_dst, _unknown_size(1)),
)
"""Starts a reduce function. Its result has the shape (nodes, degree)."""
MAILBOX = _marker(
    "mailbox",
    "(Tensor opened, Tensor messages) -> Tensor",
    lambda opened, messages: messages.new_empty(*opened.shape, *messages.shape[1:]),
)
REDUCED = _marker(
    "reduced",
    "(Tensor opened, Tensor result) -> Tensor",
    lambda opened, result: result.new_empty(result.shape),
)
SAMPLE_BLOCK = _marker(
    "sample_block",
    "(Tensor src, Tensor dst, Tensor nodes, int hop, int fanout, bool replace, Tensor? weights)"
    " -> (Tensor, Tensor, Tensor)",
    _fake_block,
)
"""The block's two rows of ends, and the ids of its sources and its edges in the parent."""


class SymbolicStructure(Structure):
    """Nothing is copied, checked or kept."""

    has_zero_in_degree = False

    def __init__(
        self, src: Tensor, dst: Tensor, num_src: int, num_dst: int, idtype: torch.dtype
    ) -> None:
        self.num_src, self.num_dst, self.num_edges = num_src, num_dst, src.shape[0]
        self.idtype, self.native_dtype, self.device = idtype, src.dtype, src.device
        self.tags = {}
        self._src, self._dst = src, dst

    def end(self, end: End) -> Tensor:
        return self._src if end == "src" else self._dst

    def derived(self, key: Hashable, derive: Callable[[], Value]) -> Value:
        return derive()
