"""The edges of one relation, and what is derived from them and kept."""

import copy
import weakref
from collections.abc import Callable, Hashable
from functools import cache, cached_property
from typing import Any, Literal, TypeVar

import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from edgewise import _native, ir
from edgewise.devices import CPU, compute_once
from edgewise.ir_text import ELEMENT_TYPES
from edgewise.program import Program

End = Literal["src", "dst"]
Value = TypeVar("Value")

LARGE_EDGE_COUNT = 2**22
"""From here on, a second copy of the edges costs more than reading them back on demand."""


# The structure of each tensor of sources that traced code was given.
_owners: Any = WeakIdKeyDictionary()


def native_dtype_for(num_edges: int, num_src: int, num_dst: int) -> torch.dtype:
    """The narrowest, with room for the self loops that a program may add."""
    return torch.int32 if num_edges + max(num_src, num_dst) < 2**31 else torch.int64


def owner_of(src: Tensor) -> "Structure | None":
    """The structure that gave this tensor to traced code, if it still lives."""
    owner = _owners.get(src) if src.dim() == 1 else None
    return owner and owner()


def _untraced(read: Callable[[Any], Value]) -> Any:
    """A property that Dynamo reads and guards, as it does one written in C, and does not trace."""
    reader = type("Reader", (dict,), {"__missing__": staticmethod(read)})()
    return property(reader.__getitem__, doc=read.__doc__)


class Structure:
    """An immutable list of edges from ``num_src`` sources to ``num_dst`` destinations.

    ``src`` and ``dst`` are vectors of one length whose ids the caller has checked. They are copied,
    as int32 whenever the counts fit. ``idtype`` is the dtype in which users get ids. All
    that is derived from them is on their device.
    """

    def __init__(
        self, src: Tensor, dst: Tensor, num_src: int, num_dst: int, idtype: torch.dtype
    ) -> None:
        self.num_src = num_src
        self.num_dst = num_dst
        self.num_edges = src.shape[0]
        self.idtype = idtype
        self.device = src.device
        self.native_dtype = native_dtype_for(self.num_edges, num_src, num_dst)
        with torch.inference_mode(False):
            self._ends: dict[End, Tensor] | None = {
                "src": src.to(self.native_dtype, copy=True),
                "dst": dst.to(self.native_dtype, copy=True),
            }
        self._derived: dict[Hashable, Any] = {}
        self._has_csc = False
        self.tags: dict[End, Tensor] = {}
        """For an end, each edge's tag, if a node's edges are listed by that before their ids."""

    @staticmethod
    def of_native(
        native: ir.Graph, device: torch.device, native_dtype: torch.dtype, idtype: torch.dtype
    ) -> "Structure":
        """Nothing is copied or sorted."""
        made = object.__new__(Structure)
        made.num_src, made.num_dst, made.num_edges = (
            native.num_src,
            native.num_dst,
            native.num_edges,
        )
        made.native, made.native_dtype, made.idtype, made.device = (
            native,
            native_dtype,
            idtype,
            device,
        )
        made._ends, made._derived, made._has_csc, made.tags = None, {}, False, {}
        return made

    def of_sample(self, native: ir.Graph, *, has_csc: bool = False) -> "Structure":
        """Edges that the runtime took from these, on the CPU."""
        sample = Structure.of_native(native, CPU, self.native_dtype, self.idtype)
        sample._has_csc = has_csc
        return sample

    @cached_property
    def native(self) -> ir.Graph:
        """The graph that compiled programs take. Its ids are of ``native_dtype``."""
        native = ir.Graph(self.end("src"), self.end("dst"), self.num_src, self.num_dst)
        if self.num_edges >= LARGE_EDGE_COUNT:
            # The native graph has its own copy, and training needs only the degrees of ours.
            self.degrees("src")
            self.degrees("dst")
            self._ends = None
        # Threads that race here must all get the same one.
        return vars(self).setdefault("native", native)  # type: ignore[no-any-return]

    @property
    def on_cpu(self) -> "Structure":
        """Itself, or a copy that is kept."""
        return self if self.device == CPU else self.derived("on the CPU", lambda: self.to(CPU))

    def end(self, end: End) -> Tensor:
        """That end of every edge, in ``native_dtype``. It is shared: do not change it."""
        if torch.compiler.is_dynamo_compiling():
            return self._traced_ends[end]  # type: ignore[no-any-return]
        ends = self._ends or self.derived("ends", self._read_ends)
        return ends[end]

    @_untraced
    def _traced_ends(self) -> dict[End, Tensor]:
        if "traced ends" not in self._derived:
            ends = self._ends or self.derived("ends", self._read_ends)
            _owners[ends["src"]], self._derived["traced ends"] = weakref.ref(self), ends
        return self._derived["traced ends"]  # type: ignore[no-any-return]

    def has_ends(self, src: Tensor, dst: Tensor, num_src: int, num_dst: int) -> bool:
        """Whether these are the very tensors that it gave to traced code."""
        ends, counts = self._traced_ends, (self.num_src, self.num_dst)
        return ends["src"] is src and ends["dst"] is dst and counts == (num_src, num_dst)

    def _read_ends(self) -> dict[End, Tensor]:
        if self.device == CPU:
            src, dst = _native.graph_ids(self.native, "src"), _native.graph_ids(self.native, "dst")
        else:
            src, dst = _edge_reader(self.native_dtype)(self.native)
        return {"src": src, "dst": dst}

    def edges(self) -> tuple[Tensor, Tensor]:
        """The sources and the destinations, by edge id, as new tensors of ``idtype``."""
        src, dst = self.end("src"), self.end("dst")
        return src.to(self.idtype, copy=True), dst.to(self.idtype, copy=True)

    def with_idtype(self, idtype: torch.dtype) -> "Structure":
        """The same edges, sharing their memory, for a user who wants ids of another dtype."""
        other = copy.copy(self)
        other.idtype, other._derived = idtype, {}
        return other

    def with_tags(self, end: End, tags: Tensor) -> "Structure":
        """The same edges, sharing their memory, with each ``end`` node's listed by ``tags``."""
        other = self.with_idtype(self.idtype)
        other.tags = {**self.tags, end: tags}
        return other

    def to(self, device: torch.device) -> "Structure":
        """The same edges on another device."""
        src, dst = self.end("src").to(device), self.end("dst").to(device)
        moved = Structure(src, dst, self.num_src, self.num_dst, self.idtype)
        moved.tags = {end: tags.to(device) for end, tags in self.tags.items()}
        return moved

    def num_nodes(self, end: End) -> int:
        """``num_src`` or ``num_dst``."""
        return self.num_src if end == "src" else self.num_dst

    def derived(self, key: Hashable, derive: Callable[[], Value]) -> Value:
        """``derive()``, computed once for each key. The result is shared: do not change it."""
        return compute_once(self._derived, key, self.device, derive)

    def degrees(self, end: End) -> Tensor:
        """How many edges have each node as that end, in ``idtype``. It is shared."""
        if torch.compiler.is_dynamo_compiling():
            ids = self.end(end)
            zeros = ids.new_zeros(self.num_nodes(end), dtype=self.idtype)
            return zeros.index_add(0, ids, torch.ones_like(ids, dtype=self.idtype))
        return self.derived(("degrees", end), lambda: self._count_edges(end).to(self.idtype))

    def _count_edges(self, end: End) -> Tensor:
        if end == "dst" and self._has_csc:
            return _native.csc_offsets(self.native).diff()
        return torch.bincount(self.end(end), minlength=self.num_nodes(end))

    @_untraced
    def has_zero_in_degree(self) -> bool:
        """Whether some destination has no edge."""
        return self.derived("has zero in-degree", lambda: not bool(self.degrees("dst").all()))


@cache
def _edge_reader(dtype: torch.dtype) -> Program:
    """Gives a native graph's sources and destinations."""
    element = ELEMENT_TYPES[dtype]
    graph, ids = f"!graph.graph<{element}>", f"tensor<?x{element}>"
    cast_op = "arith.trunci" if dtype == torch.int32 else "tensor.cast"
    text = f"""
        func.func @edges(%g: {graph}) -> ({ids}, {ids}) {{
          %wide_src = graph.edges %g[src] : {graph}
          %wide_dst = graph.edges %g[dst] : {graph}
          %src = {cast_op} %wide_src : tensor<?xi64> to {ids}
          %dst = {cast_op} %wide_dst : tensor<?xi64> to {ids}
          return %src, %dst : {ids}, {ids}
        }}"""
    return Program(text, "edges")
