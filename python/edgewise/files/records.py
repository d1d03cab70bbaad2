"""A graph as JSON, with lists of node types and relations. docs/files.md gives the layout."""

from collections.abc import Callable
from typing import Any

from edgewise.files.tensors import TensorReader, TensorWriter, dtype_name, dtype_named
from edgewise.files.values import decode_items, encode_items
from edgewise.graphs import pickling
from edgewise.graphs.dglgraph import DGLGraph


def _converted(
    graph: dict[str, Any], tensor: Callable[[Any], Any], items: Callable[[Any, str], Any]
) -> dict[str, Any]:
    """A pickle's state and a record differ only in how they hold tensors and named values."""

    def rows(own: dict[str, Any], owner: str, *ends: str) -> dict[str, Any]:
        return own | {
            **{end: tensor(own[end]) for end in ends},
            "fields": items(own["fields"], f"the {owner} field"),
            "batch": None if own["batch"] is None else tensor(own["batch"]),
        }

    return graph | {
        "node_types": [rows(own, "node") for own in graph["node_types"]],
        "relations": [rows(own, "edge", "src", "dst") for own in graph["relations"]],
        "attributes": items(graph["attributes"], "the attribute"),
    }


def record_of(graph: DGLGraph, writer: TensorWriter) -> dict[str, Any]:
    """All that a pickle of the graph would hold."""
    # A tensor whose shape was changed in place would make a file that does not load.
    graph.local_var()._write_parts({part: graph._frames[part] for part in graph._schema.parts})
    state = pickling.state_of(graph)
    del state["version"]
    record = _converted(state, writer.add, lambda items, what: encode_items(items, writer, what))
    return record | {"idtype": dtype_name(state["idtype"])}


def graph_of_record(record: dict[str, Any], reader: TensorReader) -> DGLGraph:
    """The inverse of ``record_of``. Ids and rows are checked as any other input is."""
    state = _converted(record, reader.get, lambda items, _: decode_items(items, reader))
    state |= {"version": pickling.FORMAT_VERSION, "idtype": dtype_named(record["idtype"])}
    graph = object.__new__(DGLGraph)
    pickling.restore(graph, state)
    return graph
