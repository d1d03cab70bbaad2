"""Transforms as objects, for the ``transform`` argument of a data set."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from edgewise.errors import DGLError
from edgewise.graphs.editing import Editing
from edgewise.missing import lacks
from edgewise.transforms import functional


class BaseTransform:
    """A function from a graph to a graph."""

    def __call__(self, g: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define __call__")


@dataclass(eq=False)
class Compose(BaseTransform):
    """Applies each of ``transforms`` in turn."""

    transforms: Sequence[Callable[[Any], Any]]

    def __call__(self, g: Any) -> Any:
        for transform in self.transforms:
            g = transform(g)
        return g


@dataclass(eq=False)
class RemoveSelfLoop(BaseTransform):
    """``remove_self_loop``. It leaves a bipartite graph as it is."""

    def __call__(self, g: Editing) -> Any:
        return functional.remove_self_loop(g) if g.is_homogeneous else g


@dataclass(eq=False)
class AddSelfLoop(BaseTransform):
    """``add_self_loop``, after removing the old loops unless ``allow_duplicate``.

    It leaves a bipartite graph as it is.
    """

    allow_duplicate: bool = False
    new_etypes: bool = False
    edge_feat_names: Sequence[str] | None = None
    fill_data: float | str | None = 1.0

    def __post_init__(self) -> None:
        if self.new_etypes:
            raise DGLError(lacks("graphs of several edge types, which new_etypes=True makes"))

    def __call__(self, g: Editing) -> Any:
        if not g.is_homogeneous:
            return g
        if not self.allow_duplicate:
            g = functional.remove_self_loop(g)
        return functional.add_self_loop(g, self.edge_feat_names, self.fill_data)


@dataclass(eq=False)
class AddReverse(BaseTransform):
    """``add_reverse_edges``, which here doubles self loops too.

    The reverses' rows are their edges' with ``copy_edata``, and 0 without.
    """

    copy_edata: bool = False

    def __call__(self, g: Editing) -> Any:
        functional.require_homogeneous(g, "AddReverse")
        src, dst = g.structure.edges()
        return functional.add_edges(g, dst, src, dict(g.edata) if self.copy_edata else None)


@dataclass(eq=False)
class ToSimple(BaseTransform):
    """``to_simple``, keeping the edge fields."""

    return_counts: str | None = "count"
    aggregator: str = "arbitrary"

    def __call__(self, g: Editing) -> Any:
        return functional.to_simple(
            g, self.return_counts, copy_edata=True, aggregator=self.aggregator
        )
