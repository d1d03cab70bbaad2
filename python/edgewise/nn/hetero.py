"""Layers that hold one module for each type."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any

from torch import Tensor, nn

from edgewise import rows
from edgewise.errors import DGLError
from edgewise.graphs import merging
from edgewise.graphs.dglgraph import DGLGraph
from edgewise.graphs.merging import Arrival
from edgewise.graphs.schema import Relation
from edgewise.passing.call import MissingField

__all__ = ["HeteroEmbedding", "HeteroGraphConv", "HeteroLinear"]

ByType = Mapping[Any, Tensor]


def _module(modules: nn.ModuleDict, *keys: Hashable) -> nn.Module:
    """That of the first key that has one. Another type is a ``KeyError``, as in DGL."""
    for key in keys:
        if str(key) in modules:
            return modules[str(key)]
    raise MissingField(f"there is no module for the type {keys[0]!r}, only for {list(modules)}")


class HeteroGraphConv(nn.Module):
    """Runs a module on each relation, and merges the results for each destination type.

    ``mods`` has the modules by edge type or by whole relation. ``aggregate`` is "sum", "mean",
    "max", "min", "stack" along axis 1, or a function of the list of results and the node type.
    A relation that has no edge into a node takes no part in its max or min, unless none has.
    """

    def __init__(
        self,
        mods: Mapping[str | Relation, nn.Module],
        aggregate: str | Callable[[list[Any], str], Any] = "sum",
    ) -> None:
        super().__init__()
        if not callable(aggregate):
            merging.check_name(aggregate)
        self.mod_dict = dict(mods)
        self.mods = nn.ModuleDict({str(key): module for key, module in mods.items()})
        self.agg_fn = aggregate
        # A node may well lack edges of one relation.
        for module in mods.values():
            if callable(allow := getattr(module, "set_allow_zero_in_degree", None)):
                allow(True)

    def forward(
        self,
        g: DGLGraph,
        inputs: ByType | tuple[ByType, ByType],
        mod_args: Mapping[Any, tuple[Any, ...]] | None = None,
        mod_kwargs: Mapping[Any, Mapping[str, Any]] | None = None,
    ) -> dict[str, Any]:
        """Features by node type, or the sources' and the destinations', to results by node type.

        On a block, one dict gives the destinations the first rows. A relation is skipped if one
        of its ends has no features, and a type that no relation reaches has no result.
        ``mod_args`` and ``mod_kwargs`` have further arguments, by edge type or by relation.
        """
        src_inputs, dst_inputs = _sides(g, inputs)
        arrivals: dict[str, list[Arrival]] = {ntype: [] for ntype in g.dsttypes}
        for relation in g.canonical_etypes:
            source, etype, destination = relation
            if source not in src_inputs or destination not in dst_inputs:
                continue
            graph, feat = g[relation], (src_inputs[source], dst_inputs[destination])
            args, kwargs = _own(mod_args, relation, ()), _own(mod_kwargs, relation, {})
            result = _module(self.mods, relation, etype)(graph, feat, *args, **kwargs)
            arrivals[destination].append(Arrival(relation, graph.structure, result))
        return {ntype: self._merged(own, ntype) for ntype, own in arrivals.items() if own}

    def _merged(self, arrivals: list[Arrival], ntype: str) -> Any:
        if callable(self.agg_fn):
            return self.agg_fn([arrival.value for arrival in arrivals], ntype)
        return merging.merge(self.agg_fn, arrivals, f"the result for {ntype!r}")


def _sides(g: DGLGraph, inputs: ByType | tuple[ByType, ByType]) -> tuple[ByType, ByType]:
    src, dst = inputs if isinstance(inputs, tuple) else (inputs, inputs)
    for side in src, dst:
        if not isinstance(side, Mapping | nn.ParameterDict):
            raise DGLError(f"inputs must be dicts by node type, got {type(side).__name__}")
    if g.is_block and not isinstance(inputs, tuple):
        dst = {t: rows.first(src[t], g.num_dst_nodes(t)) for t in g.dsttypes if t in src}
    return src, dst


def _own(given: Mapping[Any, Any] | None, relation: Relation, default: Any) -> Any:
    return given.get(relation, given.get(relation[1], default)) if given else default


class HeteroLinear(nn.Module):
    """A linear map for each type, from its width in ``in_size`` to ``out_size``."""

    def __init__(self, in_size: Mapping[Any, int], out_size: int, bias: bool = True) -> None:
        super().__init__()
        self.linears = nn.ModuleDict(
            {str(key): nn.Linear(width, out_size, bias=bias) for key, width in in_size.items()}
        )

    def forward(self, feat: ByType) -> dict[Any, Tensor]:
        """Each type's ``(N, in_size[type])`` to ``(N, out_size)``."""
        return {key: _module(self.linears, key)(value) for key, value in feat.items()}


class HeteroEmbedding(nn.Module):
    """A table for each type, with its number of rows in ``num_embeddings``."""

    def __init__(self, num_embeddings: Mapping[Any, int], embedding_dim: int) -> None:
        super().__init__()
        self.embeds = nn.ModuleDict(
            {str(key): nn.Embedding(count, embedding_dim) for key, count in num_embeddings.items()}
        )
        self.raw_keys = {str(key): key for key in num_embeddings}

    @property
    def weight(self) -> dict[Any, Tensor]:
        """The tables, by type."""
        return {
            key: self.embeds[name].get_parameter("weight") for name, key in self.raw_keys.items()
        }

    def reset_parameters(self) -> None:
        """Draw the tables again, by Xavier's uniform rule. As in DGL, they start out normal."""
        for table in self.weight.values():
            nn.init.xavier_uniform_(table)

    def forward(self, input_ids: ByType) -> dict[Any, Tensor]:
        """Each type's ids to their rows."""
        return {key: _module(self.embeds, key)(ids) for key, ids in input_ids.items()}
