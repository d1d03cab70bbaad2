"""DGL's arguments, as what the runtime is to draw from each relation."""

import operator
import reprlib
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import torch
from torch import Tensor

from edgewise import _native
from edgewise.errors import DGLError
from edgewise.graphs.dglgraph import DGLGraph
from edgewise.graphs.ids import Ids
from edgewise.sampling.hypersparse import with_few_rows
from edgewise.sampling.weights import weights_for_drawing
from edgewise.structure import End

Fanout: TypeAlias = Any
"""An integer, or one for each edge type: a dict by name, or a sequence by type id."""

_RELATION_STREAMS = 2**32
"""Each relation has this many streams of random numbers, one for each hop."""


class Draw(NamedTuple):
    """The members of the runtime's ``ew_sampling``."""

    fanout: int
    outward: bool
    replace: bool = False
    weights: Tensor | None = None
    cumulative: _native.CumulativeWeights | None = None
    excluded: Tensor | None = None
    exclude_first: bool = False
    seed: int = 0
    stream: int = 0


def is_outward(edge_dir: str) -> bool:
    """Whether the seeds are the sources of the sampled edges."""
    if edge_dir not in ("in", "out"):
        raise DGLError(f"edge_dir must be 'in' or 'out', got {edge_dir!r}")
    return edge_dir == "out"


def seed_end(outward: bool) -> End:
    """The end of the sampled edges that the seeds are."""
    return "src" if outward else "dst"


def as_fanout(value: Any, what: str = "a fanout") -> int:
    """A whole number from -1 up."""
    try:
        fanout = operator.index(value)
    except TypeError:
        raise DGLError(f"{what} must be an integer, got {reprlib.repr(value)}") from None
    if fanout < -1:
        raise DGLError(f"{what} must be -1 or more, got {fanout}")
    return min(fanout, torch.iinfo(torch.int64).max)


def as_list(value: Any) -> list[Any] | None:
    """The items of a sequence or a vector, and ``None`` for a single value."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    return list(value) if isinstance(value, list | tuple | range) else None


def fanouts_by_type(fanout: Fanout, num_types: int, what: str = "a fanout") -> list[int]:
    """From one integer, or a sequence of them."""
    given = as_list(fanout)
    if given is None:
        return [as_fanout(fanout, what)] * num_types
    if len(given) != num_types:
        raise DGLError(
            f"expected {what} for each of the {num_types} edge types, "
            f"got {len(given)}: {reprlib.repr(given)}"
        )
    return [as_fanout(each, what) for each in given]


def fanouts_by_relation(g: DGLGraph, fanout: Fanout, what: str = "a fanout") -> list[int]:
    """The same, or from a dict that names every relation."""
    relations = g._schema.relations
    if not isinstance(fanout, Mapping):
        return fanouts_by_type(fanout, len(relations), what)
    given = {g.get_etype_id(etype): as_fanout(value, what) for etype, value in fanout.items()}
    if missing := [relation for etype, relation in enumerate(relations) if etype not in given]:
        raise DGLError(
            f"expected {what} for each of the {len(relations)} edge types, got {len(given)}: "
            f"{missing[0]} has none"
        )
    return [given[etype] for etype in range(len(relations))]


def describe_field(g: DGLGraph, name: str, etype: int) -> str:
    """How a message names one relation's field."""
    relations = g._schema.relations
    return f"edge field {name!r}" + (f" of {relations[etype]}" if len(relations) > 1 else "")


class Drawing:
    """What the hops of one sample have in common, checked.

    With ``few_rows``, its structures are those of ``hypersparse.with_few_rows``.
    """

    def __init__(
        self,
        g: DGLGraph,
        edge_dir: str,
        prob: str | None,
        replace: bool,
        exclude_edges: Ids,
        exclude_first: bool,
        *,
        few_rows: bool = False,
    ) -> None:
        self.outward = is_outward(edge_dir)
        self.structures = [structure.on_cpu for structure in g._structures]
        if few_rows:
            self.structures = [with_few_rows(s, seed_end(self.outward)) for s in self.structures]
        excluded = {} if exclude_edges is None else g._edges_by_type(exclude_edges)
        weights = {} if prob is None else self._weights(g, prob)
        self._draws = [
            Draw(
                -1,
                self.outward,
                bool(replace),
                weights[etype][0] if etype in weights else None,
                weights[etype][1] if etype in weights else None,
                excluded[etype].cpu() if etype in excluded else None,
                bool(exclude_first),
            )
            for etype in range(len(self.structures))
        ]

    def _weights(
        self, g: DGLGraph, name: str
    ) -> dict[int, tuple[Tensor, _native.CumulativeWeights | None]]:
        """As in DGL, a relation without the field is sampled uniformly."""
        if not isinstance(name, str):
            raise DGLError(f"prob must be the name of an edge field, got {type(name).__name__}")
        found = {
            etype: weights_for_drawing(
                structure, fields[name], describe_field(g, name, etype), self.outward
            )
            for etype, structure in enumerate(self.structures)
            if name in (fields := g._edge_fields(etype))
        }
        if not found:
            raise DGLError(f"the graph has no edge field {name!r} to take weights from")
        return found

    def draws(self, fanouts: list[int], seed: int, hop: int = 0) -> list[Draw]:
        """One for each relation."""
        return [
            draw._replace(fanout=fanout, seed=seed, stream=etype * _RELATION_STREAMS + hop)
            for etype, (fanout, draw) in enumerate(zip(fanouts, self._draws, strict=True))
        ]
