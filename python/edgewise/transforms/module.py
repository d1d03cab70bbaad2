"""Transforms as objects, for the ``transform`` argument of a data set."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from edgewise.errors import DGLError
from edgewise.graphs.editing import Editing
from edgewise.graphs.lazy import Frame
from edgewise.graphs.schema import Relation, schema_of
from edgewise.structure import Structure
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


def _within_one_type(g: Editing) -> list[Relation]:
    return g._schema.names([p for p in g._schema.edge_parts if not functional.is_bipartite(g, p)])


def _with_relations(g: Editing, added: Mapping[Relation, tuple[Structure, Frame]]) -> Editing:
    """The graph with these relations too, and its types in sorted order."""
    if g.is_block:
        raise DGLError(f"a block cannot gain the relations {list(added)}")
    old = g._schema
    edges = {old.relations[p]: (g._structures[p], g._frames[p].copy()) for p in old.edge_parts}
    edges |= added
    nodes, relations = sorted(old.node_parts, key=old.name), sorted(edges)
    return g._with_structures(
        [edges[relation][0] for relation in relations],
        [g._counts[part] for part in nodes],
        [g._frames[part].copy() for part in nodes] + [edges[own][1] for own in relations],
        schema_of(tuple(old.names(nodes)), tuple(relations)),
    )


@dataclass(eq=False)
class RemoveSelfLoop(BaseTransform):
    """``remove_self_loop``, on every relation within one node type."""

    def __call__(self, g: Editing) -> Any:
        for relation in _within_one_type(g):
            g = functional.remove_self_loop(g, relation)
        return g


@dataclass(eq=False)
class AddSelfLoop(BaseTransform):
    """``add_self_loop``, on every relation within one node type.

    It first removes the old loops, unless ``allow_duplicate``. With ``new_etypes`` each node type
    also gets a relation "self" of nothing but loops, unless it has one of that name.
    """

    allow_duplicate: bool = False
    new_etypes: bool = False
    edge_feat_names: Sequence[str] | None = None
    fill_data: float | str | None = 1.0

    def __call__(self, g: Editing) -> Any:
        for relation in _within_one_type(g):
            if not self.allow_duplicate:
                g = functional.remove_self_loop(g, relation)
            g = functional.add_self_loop(g, self.edge_feat_names, self.fill_data, relation)
        if not self.new_etypes:
            return g
        added: dict[Relation, tuple[Structure, Frame]] = {}
        for ntype, count in zip(g.ntypes, g._num_nodes(), strict=True):
            if (ntype, "self", ntype) not in g._schema.relations:
                nodes = torch.arange(count, device=g.device)
                added[ntype, "self", ntype] = Structure(nodes, nodes, count, count, g.idtype), {}
        return _with_relations(g, added)


@dataclass(eq=False)
class AddReverse(BaseTransform):
    """Adds the reverse of every edge, self loops included.

    A relation between two node types, and with ``sym_new_etype`` any, gets its reverses as a new
    relation ``rev_`` + its name. With ``copy_edata`` a reverse has its edge's rows; without, it has
    rows of 0, or in a new relation no fields.
    """

    copy_edata: bool = False
    sym_new_etype: bool = False

    def __call__(self, g: Editing) -> Any:
        added: dict[Relation, tuple[Structure, Frame]] = {}
        for part in g._schema.edge_parts:
            source, name, destination = relation = g._schema.relations[part]
            fields = g._frames[part].copy() if self.copy_edata else {}
            if self.sym_new_etype or functional.is_bipartite(g, part):
                new = destination, f"rev_{name}", source
                if new in g._schema.relations:
                    raise DGLError(f"the graph has the relation {new} already")
                added[new] = functional.turned_round(g._structures[part]), fields
            else:
                src, dst = g._structures[part].edges()
                g = functional.add_edges(g, dst, src, fields, relation)
        return _with_relations(g, added) if added else g


@dataclass(eq=False)
class ToSimple(BaseTransform):
    """``to_simple``, keeping the edge fields."""

    return_counts: str | None = "count"
    aggregator: str = "arbitrary"

    def __call__(self, g: Editing) -> Any:
        return functional.to_simple(
            g, self.return_counts, copy_edata=True, aggregator=self.aggregator
        )
