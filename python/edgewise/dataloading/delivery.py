"""What a loader does with a sample: bring it to a device, and gather its marked fields."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeAlias
from weakref import WeakKeyDictionary

import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from edgewise import rows
from edgewise.base import NID
from edgewise.dataloading.gathering import gather_now
from edgewise.errors import DGLError
from edgewise.graphs.dglgraph import DGLGraph
from edgewise.sparse import SparseTensor

FieldNames: TypeAlias = Iterable[str] | Mapping[Any, Iterable[str]] | None
"""Names for whichever types have such a field, or names by node or edge type."""
_View: TypeAlias = Literal["nodes", "srcnodes", "dstnodes", "edges"]

_TYPES = {
    "nodes": "ntypes",
    "srcnodes": "srctypes",
    "dstnodes": "dsttypes",
    "edges": "canonical_etypes",
}

# Each mark is a view, one of its types or None for all, and a field's name.
_marks: WeakKeyDictionary[DGLGraph, list[tuple[_View, Any, str]]] = WeakKeyDictionary()


def set_node_lazy_features(g: DGLGraph, feature_names: FieldNames) -> None:
    """Have the loader gather these node fields of a sample, from its own graph by ``NID``."""
    _mark(g, "nodes", feature_names)


def set_src_lazy_features(g: DGLGraph, feature_names: FieldNames) -> None:
    """``set_node_lazy_features``, for a block's sources."""
    _mark(g, "srcnodes", feature_names)


def set_dst_lazy_features(g: DGLGraph, feature_names: FieldNames) -> None:
    """``set_node_lazy_features``, for a block's destinations."""
    _mark(g, "dstnodes", feature_names)


def set_edge_lazy_features(g: DGLGraph, feature_names: FieldNames) -> None:
    """``set_node_lazy_features``, for edge fields, by ``EID``."""
    _mark(g, "edges", feature_names)


def _mark(g: DGLGraph, view: _View, given: FieldNames) -> None:
    for kind, names in given.items() if isinstance(given, Mapping) else [(None, given or ())]:
        for name in [names] if isinstance(names, str) else names:
            _marks.setdefault(g, []).append((view, kind, name))


def deliver(sample: Any, parent: DGLGraph, device: torch.device) -> Any:
    """The sample with its graphs and tensors on ``device``, and its marked fields gathered."""

    def move(item: Any) -> Any:
        if not isinstance(item, (DGLGraph, Tensor, SparseTensor)):
            return item
        moved: Any = item.to(device)
        if isinstance(item, DGLGraph):
            for view, kind, name in _marks.get(item, ()):
                kinds = getattr(moved, _TYPES[view]) if kind is None else [kind]
                if not sum(_gather(moved, parent, view, each, name) for each in kinds):
                    owner = "edge" if view == "edges" else "node"
                    where = "" if kind is None else f" for type {kind!r}"
                    raise DGLError(f"the graph has no {owner} field {name!r} to prefetch{where}")
        return moved

    return tree_map(move, sample)


def _gather(sample: DGLGraph, parent: DGLGraph, view: _View, kind: Any, name: str) -> bool:
    """Returns whether there is such a field."""
    fields = getattr(sample, view)[kind].data
    if name in fields:
        gather_now(sample._frames[fields._part], name)
        return True
    whole = (parent.edges if view == "edges" else parent.nodes)[kind].data
    if name not in whole:
        return False
    if NID not in fields:
        raise DGLError(
            f"to prefetch {name!r}, a sample needs its original ids in the field {NID!r}"
        )
    value = whole[name]
    fields[name] = rows.take(value, fields[NID].to(value.device)).to(sample.device)
    return True
