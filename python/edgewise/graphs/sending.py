"""The graph's methods that pass messages and apply functions."""

import warnings
from collections.abc import Callable
from typing import Any

from torch import Tensor

from edgewise import adjacency, passing
from edgewise.base import ALL, DGLWarning, is_all
from edgewise.errors import DGLError
from edgewise.graphs.core import EdgeType
from edgewise.graphs.fields import check_rows
from edgewise.graphs.ids import Ids
from edgewise.graphs.queries import Queries, as_pair, describe_non_edges
from edgewise.passing import Selection
from edgewise.structure import End


class Sending(Queries):
    """A message or reduce function is a builtin, a user function or a list of them.

    Functions read the values from before the call. A call writes all its results or, after an
    error, none. Writing some rows makes a new tensor, whose other rows keep their values, or are
    0 in a new field.
    """

    def update_all(
        self,
        message_func: Any,
        reduce_func: Any,
        apply_node_func: Any = None,
        etype: EdgeType = None,
    ) -> None:
        """Send along every edge, and replace whole fields. A node without messages reduces to 0."""
        self._send(None, message_func, reduce_func, apply_node_func, etype)

    def pull(
        self,
        v: Ids,
        message_func: Any,
        reduce_func: Any,
        apply_node_func: Any = None,
        etype: EdgeType = None,
    ) -> None:
        """Send along the edges into ``v``, which is taken as a set, and write the rows of ``v``."""
        selection = Selection("pull", self._node_ids_of("dst", v))
        self._send(selection, message_func, reduce_func, apply_node_func, etype)

    def push(
        self,
        u: Ids,
        message_func: Any,
        reduce_func: Any,
        apply_node_func: Any = None,
        etype: EdgeType = None,
    ) -> None:
        """Send along the edges out of ``u``, and write their destinations."""
        selection = Selection("push", self._node_ids_of("src", u))
        self._send(selection, message_func, reduce_func, apply_node_func, etype)

    def send_and_recv(
        self,
        edges: Ids,
        message_func: Any,
        reduce_func: Any,
        apply_node_func: Any = None,
        etype: EdgeType = None,
    ) -> None:
        """Send along these edge ids, or pairs ``(u, v)``, and write their destinations.

        A repeated edge sends twice, and a pair means its lowest edge id. A pair that is no edge
        is an error; a ``DGLGraph(matrix, readonly=True)`` skips it with a warning.
        """
        if self._readonly and isinstance(edges, tuple):
            src, dst = self._pairs(*as_pair(edges))
            ids, found = adjacency.lowest_edges(self.structure, src, dst)
            if len(ids) < len(src):
                message = f"{describe_non_edges(src, dst, found)}; only edges send"
                warnings.warn(message, DGLWarning, stacklevel=2)
        else:
            ids = self._edge_ids_of(edges)
        self._send(Selection("edges", ids), message_func, reduce_func, apply_node_func, etype)

    def apply_edges(self, func: Any, edges: Ids = ALL, etype: EdgeType = None) -> None:
        """Write the results of a message function to these edge ids, or pairs ``(u, v)``."""
        ids = None if is_all(edges) else self._edge_ids_of(edges)
        self._write("edge", self._on_edges(func, ids, etype), ids)

    def apply_nodes(self, func: Any, v: Ids = ALL, ntype: str | None = None) -> None:
        """Write the results of a function of a ``NodeBatch`` to the nodes ``v``."""
        part = self._node_part(ntype)
        ids = None if is_all(v) else self._checked_ids(part, v)
        fields = passing.apply_nodes(
            self.structure, self._fields[part], func, self._count(part), ids
        )
        self._write(part, fields, ids)

    def filter_nodes(
        self, predicate: Callable[[Any], Tensor], nodes: Ids = ALL, ntype: str | None = None
    ) -> Tensor:
        """Those of ``nodes`` for which a function of a ``NodeBatch`` gives true."""
        part = self._node_part(ntype)
        ids = self._all_ids(part) if is_all(nodes) else self._checked_ids(part, nodes)
        verdicts = passing.apply_nodes(
            self.structure, self._fields[part], _as_field(predicate), self._count(part), ids
        )
        return _chosen(ids, verdicts["chosen"]).to(self.idtype)

    def filter_edges(
        self, predicate: Callable[[Any], Tensor], edges: Ids = ALL, etype: EdgeType = None
    ) -> Tensor:
        """The ids of those of ``edges`` for which a function of an ``EdgeBatch`` gives true."""
        ids = self._edge_ids_of(edges)
        verdicts = self._on_edges(_as_field(predicate), ids, etype)
        return _chosen(ids, verdicts["chosen"]).to(self.idtype)

    def _node_ids_of(self, end: End, nodes: Ids) -> Tensor:
        return self._all_ids(end) if is_all(nodes) else self._checked_ids(end, nodes)

    def _on_edges(self, function: Any, ids: Tensor | None, etype: EdgeType) -> dict[str, Tensor]:
        fields = self._fields
        return passing.apply_edges(
            self._structure_of(etype), fields["src"], fields["dst"], fields["edge"], function, ids
        )

    def _send(
        self, selection: Selection | None, message: Any, reduce: Any, apply: Any, etype: EdgeType
    ) -> None:
        structure, fields = self._structure_of(etype), self._fields
        results = passing.send_and_reduce(
            structure,
            fields["src"],
            fields["dst"],
            fields["edge"],
            message,
            reduce,
            apply,
            selection,
        )
        fields["dst"].update(results)


def _as_field(predicate: Callable[[Any], Tensor]) -> Callable[[Any], dict[str, Tensor]]:
    return lambda batch: {"chosen": predicate(batch)}


def _chosen(ids: Tensor, verdicts: Tensor) -> Tensor:
    check_rows(verdicts, len(ids), "a predicate's result", ids.device)
    if verdicts.numel() != len(ids):
        raise DGLError(f"a predicate must give one value a row, got shape {tuple(verdicts.shape)}")
    return ids[verdicts.reshape(-1).bool()]
