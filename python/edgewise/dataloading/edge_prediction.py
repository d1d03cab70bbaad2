"""Mini-batches of edges, for edge classification and link prediction."""

import inspect
import reprlib
import warnings
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import torch
from torch import Tensor

from edgewise.base import EID, NID, DGLWarning
from edgewise.convert import heterograph
from edgewise.dataloading.base import Sampler
from edgewise.dataloading.delivery import FieldNames, set_edge_lazy_features
from edgewise.errors import DGLError
from edgewise.graphs.dglgraph import DGLGraph
from edgewise.graphs.ids import as_ids, as_vector
from edgewise.transforms import compact_graphs

NegativeSampler: TypeAlias = Callable[[DGLGraph, Any], Any]
_ByRelation: TypeAlias = dict[tuple[str, str, str], Any]

_MODES = ("self", "reverse_id", "reverse_types")


class EdgePredictionSampler(Sampler):
    """What ``as_edge_prediction_sampler`` returns."""

    def __init__(
        self,
        sampler: Any,
        exclude: Any = None,
        reverse_eids: Any = None,
        reverse_etypes: Mapping[Any, Any] | None = None,
        negative_sampler: NegativeSampler | None = None,
        prefetch_labels: FieldNames = None,
    ) -> None:
        try:
            inspect.signature(sampler.sample).bind("g", "seed_nodes", "exclude_eids")
        except TypeError:
            raise TypeError(
                f"{type(sampler).__name__}.sample must take the edges to exclude as its third "
                "argument, to serve for edge prediction"
            ) from None
        if isinstance(exclude, str):
            if exclude not in _MODES:
                raise DGLError(f"exclude must be ids, a function or in {_MODES}, got {exclude!r}")
            if exclude == "reverse_id" and reverse_eids is None:
                raise DGLError("exclude='reverse_id' needs reverse_eids, got None")
            if exclude == "reverse_types" and reverse_etypes is None:
                raise DGLError("exclude='reverse_types' needs reverse_etypes, got None")
        self.sampler = sampler
        self.exclude = exclude
        self.reverse_eids = reverse_eids
        self.reverse_etypes = reverse_etypes
        self.negative_sampler = negative_sampler
        self.prefetch_labels = prefetch_labels or []
        self.output_device = getattr(sampler, "output_device", None)

    def sample(self, g: DGLGraph, seed_edges: Any) -> tuple[Any, ...]:
        """``(input_nodes, pair_graph, blocks)``, with any negative graph before the blocks."""
        if isinstance(seed_edges, Mapping):
            seed_edges = _by_relation(g, seed_edges)
        graphs = [g.edge_subgraph(seed_edges, relabel_nodes=False)]
        edge_ids = graphs[0].edata[EID]
        if self.negative_sampler is not None:
            graphs.append(_graph_of_pairs(g, self.negative_sampler(g, seed_edges)))
        graphs = compact_graphs(graphs)
        graphs[0].edata[EID] = edge_ids
        excluded = self._excluded(g, seed_edges)
        input_nodes, _, blocks = self.sampler.sample(g, graphs[0].ndata[NID], excluded)
        graphs = [graph.to(self.output_device) for graph in graphs]
        return self.assign_lazy_features((input_nodes, *graphs, blocks))

    def assign_lazy_features(self, result: tuple[Any, ...]) -> tuple[Any, ...]:
        """Mark the pair graph's fields that are to be prefetched."""
        set_edge_lazy_features(result[1], self.prefetch_labels)
        return result

    def _excluded(self, g: DGLGraph, seed_edges: Any) -> Any:
        if isinstance(self.exclude, str):
            seeds = _by_relation(g, seed_edges)
            found = {each: [as_vector(ids, "edge ids").to(g.device)] for each, ids in seeds.items()}
            for relation, ids in self._reverses(g, seeds):
                found.setdefault(relation, []).append(as_vector(ids, "edge ids").to(g.device))
            given = {relation: torch.cat(parts) for relation, parts in found.items()}
        else:
            given = self.exclude(seed_edges) if callable(self.exclude) else self.exclude
        if given is None:
            return None
        excluded = {each: _existing(g, each, ids) for each, ids in _by_relation(g, given).items()}
        return excluded if isinstance(seed_edges, Mapping) else next(iter(excluded.values()), None)

    def _reverses(self, g: DGLGraph, seeds: _ByRelation) -> list[tuple[Any, Any]]:
        """Relations, each with the ids of some of the seeds' reverse edges."""
        if self.exclude == "reverse_types":
            opposites = _by_relation(g, self.reverse_etypes).items()
            return [(g.to_canonical_etype(b), seeds[a]) for a, b in opposites if a in seeds]
        if self.exclude != "reverse_id":
            return []
        tables, reverses = _by_relation(g, self.reverse_eids), []
        for relation, ids in seeds.items():
            if relation not in tables:
                raise DGLError(f"reverse_eids has no entry for edge type {relation}")
            table = as_vector(tables[relation], "reverse_eids")
            rows = as_ids(ids, len(table), "edge ids that index reverse_eids", table.device)
            reverses.append((relation, table[rows]))
        return reverses


def as_edge_prediction_sampler(
    sampler: Any,
    exclude: Any = None,
    reverse_eids: Any = None,
    reverse_etypes: Mapping[Any, Any] | None = None,
    negative_sampler: NegativeSampler | None = None,
    prefetch_labels: FieldNames = None,
) -> EdgePredictionSampler:
    """A sampler for batches of edge ids, which runs ``sampler`` on the ends of those edges.

    ``exclude`` keeps edges out of the blocks: "self" the batch's own; "reverse_id" also
    ``reverse_eids[id]`` for each; "reverse_types" also the same ids in ``reverse_etypes[type]``;
    or those that a function of the batch's ids returns. ``negative_sampler(g, ids)`` gives pairs
    of nodes for a second graph. Both graphs have the last block's destinations as their nodes.
    """
    return EdgePredictionSampler(
        sampler, exclude, reverse_eids, reverse_etypes, negative_sampler, prefetch_labels
    )


def _by_relation(g: DGLGraph, values: Any) -> _ByRelation:
    pairs = values.items() if isinstance(values, Mapping) else [(None, values)]
    return {g.to_canonical_etype(etype): value for etype, value in pairs}


def _existing(g: DGLGraph, relation: tuple[str, str, str], given: Any) -> Tensor:
    """DGL's scripts may exclude ids past the last edge, which changes no sample."""
    ids, count = as_vector(given, "edge ids to exclude"), g.num_edges(relation)
    if len(ids) and (highest := int(ids.max())) >= count:
        message = f"edge {highest} is to be excluded, but {relation} has only {count} edges"
        warnings.warn(message, DGLWarning, stacklevel=2)
        ids = ids[ids < count]
    return ids.to(g.device, g.idtype)


def _graph_of_pairs(g: DGLGraph, pairs: Any) -> DGLGraph:
    none = torch.empty(0, dtype=g.idtype, device=g.device)
    edges: _ByRelation = dict.fromkeys(g.canonical_etypes, (none, none))
    for relation, ends in _by_relation(g, pairs).items():
        if not hasattr(ends, "__len__") or len(ends) != 2:
            got = reprlib.repr(ends)
            raise DGLError(f"a negative sampler must give sources and destinations, got {got}")
        edges[relation] = tuple(as_vector(end, "negative pairs").to(none) for end in ends)
    pairs = heterograph(edges, {ntype: g.num_nodes(ntype) for ntype in g.ntypes})
    # That sorts the types, which a slice of a graph need not.
    return g._with_structures([pairs._structure_of(relation) for relation in g.canonical_etypes])
