"""Message passing on each relation, and on several at once."""

import contextlib
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from torch import Tensor

from edgewise import passing
from edgewise.errors import DGLError
from edgewise.function import ReduceFunction
from edgewise.graphs import merging
from edgewise.graphs.fields import Fields
from edgewise.graphs.merging import Arrival
from edgewise.graphs.queries import Queries
from edgewise.graphs.schema import EdgeType, Part
from edgewise.passing import Selection

Arrivals = dict[Part, dict[str, list[Arrival]]]
"""For each destination type and field, what each relation made of it."""


class AcrossRelations(Queries):
    """Each relation is one compiled call. All of them read the values from before the first."""

    def multi_update_all(
        self,
        etype_dict: Mapping[EdgeType, tuple[Any, ...]],
        cross_reducer: str | Callable[[list[Tensor]], Tensor],
        apply_node_func: Any = None,
    ) -> None:
        """``update_all`` with a ``(message, reduce)`` or ``(message, reduce, apply)`` by relation.

        ``cross_reducer`` merges the fields of one name that reach one node type: "sum", "mean",
        "max", "min", "stack" along axis 1 by edge type id, or a function of the list of tensors,
        in the dict's order, which is called only if there are several. A relation that sent a
        node nothing takes no part in its max or min. ``apply_node_func`` then runs on each type
        that was sent to, and both the merged fields and its own are written.
        """
        if not callable(cross_reducer):
            merging.check_name(cross_reducer)
        if not isinstance(etype_dict, Mapping):
            raise DGLError(f"etype_dict must be a dict by edge type, got {etype_dict!r}")
        calls = [(self._schema.edge_part(etype), own) for etype, own in etype_dict.items()]
        for part, functions in calls:
            if type(functions) not in (tuple, list) or len(functions) not in (2, 3):
                raise DGLError(
                    f"the relation {self._schema.relations[part]} needs (message, reduce) or "
                    f"(message, reduce, apply), got {functions!r}"
                )
        if not callable(cross_reducer):
            # Not by sorting, which Dynamo cannot trace when the ids are symbols.
            calls = [call for part in self._schema.edge_parts for call in calls if call[0] == part]

        def merge(name: str, arrivals: list[Arrival]) -> Tensor:
            if not callable(cross_reducer):
                return merging.merge(cross_reducer, arrivals, f"field {name!r}")
            values = [arrival.value for arrival in arrivals]
            return cross_reducer(values) if len(values) > 1 else values[0]

        self._merge_and_apply(self._arrivals(calls), merge, apply_node_func, keeps_merged=True)

    def _update_across(self, message: Any, reduce: Any, apply: Any) -> None:
        is_list = type(reduce) in (list, tuple)
        reducers = reduce if is_list else [reduce]
        if not all(isinstance(reducer, ReduceFunction) for reducer in reducers):
            raise DGLError(
                f"update_all on several relations needs builtin reducers, got {reduce!r}; "
                "give an etype, or use multi_update_all"
            )
        kinds = {reducer.out_field: reducer.name for reducer in reducers}

        def merge(name: str, arrivals: list[Arrival]) -> Tensor:
            return merging.merge(kinds[name], arrivals, f"field {name!r}", by_edges=True)

        arrivals = self._arrivals([(part, (message, reduce)) for part in self._schema.edge_parts])
        self._merge_and_apply(arrivals, merge, apply, keeps_merged=is_list or apply is None)

    def _apply_across(self, function: Any) -> None:
        results = {}
        for part in self._schema.edge_parts:
            with self._naming(part):
                results[part] = self._on_edges(part, function, None)
        self._write_parts(results)

    def _arrivals(self, calls: list[tuple[Part, tuple[Any, ...]]]) -> Arrivals:
        arrivals: Arrivals = {}
        for part, functions in calls:
            with self._naming(part):
                results = self._received(part, *functions)
            fields = arrivals.setdefault(self._schema.ends[part][1], {})
            for name, value in results.items():
                arrival = Arrival(self._schema.relations[part], self._structures[part], value)
                fields.setdefault(name, []).append(arrival)
        return arrivals

    def _merge_and_apply(
        self,
        arrivals: Arrivals,
        merge: Callable[[str, list[Arrival]], Tensor],
        apply: Any,
        keeps_merged: bool,
    ) -> None:
        results = {}
        for part, fields in arrivals.items():
            merged = {name: merge(name, own) for name, own in fields.items()}
            merged = self._checked_fields(part, merged, self._counts[part])
            results[part] = dict(merged) if keeps_merged else {}
            if apply is not None:
                visible = ChainMap(merged, self._frames[part])
                results[part] |= self._on_nodes(part, visible, apply, None)
        self._write_parts(results)

    @contextlib.contextmanager
    def _naming(self, part: Part) -> Iterator[None]:
        try:
            yield
        except DGLError as error:
            error.args = (f"in the relation {self._schema.relations[part]}: {error}",)
            raise

    def _received(
        self,
        part: Part,
        message: Any,
        reduce: Any,
        apply: Any = None,
        selection: Selection | None = None,
    ) -> Fields:
        frames, (src, dst) = self._frames, self._schema.ends[part]
        return passing.send_and_reduce(
            self._structures[part],
            frames[src],
            frames[dst],
            frames[part],
            message,
            reduce,
            apply,
            selection,
            self._schema.relations[part],
        )

    def _on_edges(self, part: Part, function: Any, ids: Tensor | None) -> Fields:
        frames, (src, dst) = self._frames, self._schema.ends[part]
        return passing.apply_edges(
            self._structures[part],
            frames[src],
            frames[dst],
            frames[part],
            function,
            ids,
            self._schema.relations[part],
        )

    def _on_nodes(
        self, part: Part, fields: Mapping[str, Tensor], function: Any, ids: Tensor | None
    ) -> Fields:
        count, ntype = self._counts[part], self._schema.ntypes[part]
        return passing.apply_nodes(self._structures[0], fields, function, count, ids, ntype=ntype)
