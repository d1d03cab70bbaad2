"""A graph as JSON, with lists of node types and relations. docs/files.md gives the layout."""

from typing import Any

from edgewise.errors import DGLError
from edgewise.files.tensors import TensorReader, TensorWriter, dtype_name, dtype_named
from edgewise.files.values import decode_items, encode_items
from edgewise.graphs import pickling
from edgewise.graphs.core import Part
from edgewise.graphs.dglgraph import DGLGraph
from edgewise.missing import lacks


def record_of(graph: DGLGraph, writer: TensorWriter) -> dict[str, Any]:
    """All that a pickle of the graph would hold."""
    state = pickling.state_of(graph)
    source, edge_type, destination = state["relation"]

    def rows(part: Part, owner: str) -> dict[str, Any]:
        fields, sizes = state["fields"][part], state["batch"].get(part)
        # A tensor whose shape was changed in place would make a file that does not load.
        graph.local_var()._write(part, fields)
        return {
            "fields": encode_items(fields, writer, f"the {owner} field"),
            "batch": None if sizes is None else writer.add(sizes),
        }

    node_types = [{"name": source, "count": state["num_nodes"][0], **rows("src", "node")}]
    if graph.is_unibipartite:
        count = state["num_nodes"][1]
        node_types.append({"name": destination, "count": count, **rows("dst", "node")})
    src, dst = map(writer.add, state["edges"])
    ends = {"src_type": 0, "dst_type": len(node_types) - 1, "src": src, "dst": dst}
    return {
        "idtype": dtype_name(state["idtype"]),
        "is_block": state["is_block"],
        "readonly": state["readonly"],
        "formats": state["formats"],
        "node_types": node_types,
        "relations": [{"name": edge_type, **ends, **rows("edge", "edge")}],
        "attributes": encode_items(state["attributes"], writer, "the attribute"),
    }


def graph_of_record(record: dict[str, Any], reader: TensorReader) -> DGLGraph:
    """The inverse of ``record_of``. Ids and rows are checked as any other input is."""
    node_types, relations = record["node_types"], record["relations"]
    if len(relations) != 1:
        raise DGLError(lacks(f"graphs of {len(relations)} relations"))
    (edges,) = relations
    source, destination = node_types[edges["src_type"]], node_types[edges["dst_type"]]
    parts = {"src": source, "edge": edges} | ({} if source is destination else {"dst": destination})
    if len(node_types) != len(parts) - 1:
        raise DGLError(lacks("node types beside a relation's own"))
    if ("dst" in parts) != (record["is_block"] or source["name"] != destination["name"]):
        raise DGLError("only a block has two node types of one name, and it never has just one")
    graph = object.__new__(DGLGraph)
    state = {
        "version": pickling.FORMAT_VERSION,
        "edges": (reader.get(edges["src"]), reader.get(edges["dst"])),
        "num_nodes": (source["count"], destination["count"]),
        "idtype": dtype_named(record["idtype"]),
        "relation": (source["name"], edges["name"], destination["name"]),
        **{key: record[key] for key in ("is_block", "readonly", "formats")},
        "fields": {part: decode_items(rows["fields"], reader) for part, rows in parts.items()},
        "batch": {part: reader.get(rows["batch"]) for part, rows in parts.items() if rows["batch"]},
        "attributes": decode_items(record["attributes"], reader),
    }
    pickling.restore(graph, state)
    return graph
