"""A graph as a versioned dict of tensors and plain values, which is what a pickle holds."""

from typing import Any

from edgewise.errors import DGLError
from edgewise.graphs.editing import Editing
from edgewise.graphs.sources import EdgeList

FORMAT_VERSION = 1

_OWN_ATTRIBUTES = frozenset(
    [
        "structure",
        "is_block",
        "is_unibipartite",
        "_relation",
        "_fields",
        "_batch",
        "_formats",
        "_readonly",
    ]
)


def state_of(graph: Editing) -> dict[str, Any]:
    """Everything but what can be derived again, with the attributes that the user has set."""
    structure, parts = graph.structure, graph._distinct_parts()
    return {
        "version": FORMAT_VERSION,
        "edges": (structure.end("src"), structure.end("dst")),
        "num_nodes": (structure.num_src, structure.num_dst),
        "idtype": structure.idtype,
        "relation": graph._relation,
        "is_block": graph.is_block,
        "readonly": graph._readonly,
        "formats": graph._formats,
        "fields": {part: graph._fields[part] for part in parts},
        "batch": {part: graph._batch[part].lengths for part in parts if part in graph._batch},
        "attributes": {k: v for k, v in vars(graph).items() if k not in _OWN_ATTRIBUTES},
    }


def restore(graph: Editing, state: dict[str, Any]) -> None:
    """Fill a blank graph from ``state_of``'s dict, which is checked as any other input is."""
    version = state.get("version")
    if version != FORMAT_VERSION:
        raise DGLError(
            f"the graph was saved in format version {version}, and this Edgewise reads version "
            f"{FORMAT_VERSION}; load it with the Edgewise that saved it, or a later one"
        )
    vars(graph).update(state["attributes"])
    num_src, num_dst = state["num_nodes"]
    structure = EdgeList(state["edges"]).bipartite(num_src, num_dst, state["idtype"])
    graph._assemble(structure, state["relation"], state["is_block"])
    graph._readonly, graph._formats = state["readonly"], state["formats"]
    for part, fields in state["fields"].items():
        graph._write(part, fields)
    for part, lengths in state["batch"].items():
        graph._set_segments(part, lengths)
