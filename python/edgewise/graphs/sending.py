"""The graph's methods that pass messages and apply functions."""

import warnings
from collections.abc import Callable
from typing import Any

from torch import Tensor

from edgewise import adjacency
from edgewise.base import ALL, DGLWarning, is_all
from edgewise.errors import DGLError
from edgewise.graphs.across import AcrossRelations
from edgewise.graphs.fields import check_rows
from edgewise.graphs.ids import Ids
from edgewise.graphs.queries import as_pair, describe_non_edges
from edgewise.graphs.schema import EdgeType, Part
from edgewise.passing import Selection
from edgewise.structure import End


class Sending(AcrossRelations):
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
        """Send along every edge, and replace whole fields. A node without messages reduces to 0.

        Without ``etype`` all relations send, and each node reduces all its messages together.
        With several relations, that takes builtin reducers.
        """
        if etype is None and len(self._structures) > 1:
            self._update_across(message_func, reduce_func, apply_node_func)
        else:
            part = self._schema.edge_part(etype)
            self._send(part, None, message_func, reduce_func, apply_node_func)

    def pull(
        self,
        v: Ids,
        message_func: Any,
        reduce_func: Any,
        apply_node_func: Any = None,
        etype: EdgeType = None,
    ) -> None:
        """Send along the edges into ``v``, which is taken as a set, and write the rows of ``v``."""
        part = self._schema.edge_part(etype)
        selection = Selection("pull", self._node_ids_of(part, "dst", v))
        self._send(part, selection, message_func, reduce_func, apply_node_func)

    def push(
        self,
        u: Ids,
        message_func: Any,
        reduce_func: Any,
        apply_node_func: Any = None,
        etype: EdgeType = None,
    ) -> None:
        """Send along the edges out of ``u``, and write their destinations."""
        part = self._schema.edge_part(etype)
        selection = Selection("push", self._node_ids_of(part, "src", u))
        self._send(part, selection, message_func, reduce_func, apply_node_func)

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
        part = self._schema.edge_part(etype)
        if self._readonly and isinstance(edges, tuple):
            src, dst = self._pairs(part, *as_pair(edges))
            ids, found = adjacency.lowest_edges(self.structure, src, dst)
            if len(ids) < len(src):
                message = f"{describe_non_edges(src, dst, found)}; only edges send"
                warnings.warn(message, DGLWarning, stacklevel=2)
        else:
            ids = self._edge_ids_of(part, edges)
        self._send(part, Selection("edges", ids), message_func, reduce_func, apply_node_func)

    def apply_edges(self, func: Any, edges: Ids = ALL, etype: EdgeType = None) -> None:
        """Write the results of a message function to these edge ids, or pairs ``(u, v)``.

        Without ``edges`` and ``etype``, it runs on every relation.
        """
        if etype is None and is_all(edges) and len(self._structures) > 1:
            self._apply_across(func)
            return
        part = self._schema.edge_part(etype)
        ids = None if is_all(edges) else self._edge_ids_of(part, edges)
        self._write(part, self._on_edges(part, func, ids), ids)

    def apply_nodes(self, func: Any, v: Ids = ALL, ntype: str | None = None) -> None:
        """Write the results of a function of a ``NodeBatch`` to the nodes ``v``."""
        part = self._schema.node_part(ntype)
        ids = None if is_all(v) else self._checked_ids(part, v)
        self._write(part, self._on_nodes(part, self._frames[part], func, ids), ids)

    def filter_nodes(
        self, predicate: Callable[[Any], Tensor], nodes: Ids = ALL, ntype: str | None = None
    ) -> Tensor:
        """Those of ``nodes`` for which a function of a ``NodeBatch`` gives true."""
        part = self._schema.node_part(ntype)
        ids = self._all_ids(part) if is_all(nodes) else self._checked_ids(part, nodes)
        verdicts = self._on_nodes(part, self._frames[part], _as_field(predicate), ids)
        return _chosen(ids, verdicts["chosen"]).to(self.idtype)

    def filter_edges(
        self, predicate: Callable[[Any], Tensor], edges: Ids = ALL, etype: EdgeType = None
    ) -> Tensor:
        """The ids of those of ``edges`` for which a function of an ``EdgeBatch`` gives true."""
        part = self._schema.edge_part(etype)
        ids = self._edge_ids_of(part, edges)
        verdicts = self._on_edges(part, _as_field(predicate), ids)
        return _chosen(ids, verdicts["chosen"]).to(self.idtype)

    def _node_ids_of(self, part: Part, end: End, nodes: Ids) -> Tensor:
        if is_all(nodes):
            return self._all_ids(self._schema.ends[part][end == "dst"])
        return self._end_ids(part, end, nodes)

    def _send(
        self, part: Part, selection: Selection | None, message: Any, reduce: Any, apply: Any
    ) -> None:
        results = self._received(part, message, reduce, apply, selection)
        self._frames[self._schema.ends[part][1]].update(results)


def _as_field(predicate: Callable[[Any], Tensor]) -> Callable[[Any], dict[str, Tensor]]:
    return lambda batch: {"chosen": predicate(batch)}


def _chosen(ids: Tensor, verdicts: Tensor) -> Tensor:
    check_rows(verdicts, len(ids), "a predicate's result", ids.device)
    if verdicts.numel() != len(ids):
        raise DGLError(f"a predicate must give one value a row, got shape {tuple(verdicts.shape)}")
    return ids[verdicts.reshape(-1).bool()]
