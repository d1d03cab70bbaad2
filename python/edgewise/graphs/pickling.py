"""A graph as a versioned dict of tensors and plain values, which is what a pickle holds."""

from typing import Any

from edgewise.errors import DGLError
from edgewise.graphs.core import GraphCore
from edgewise.graphs.ids import as_count, check_idtype
from edgewise.graphs.schema import Schema, as_relation, block_schema_of, schema_of
from edgewise.graphs.sources import EdgeList

FORMAT_VERSION = 2

_OWN_ATTRIBUTES = frozenset(
    ["_schema", "_structures", "_counts", "_frames", "_batch", "_formats", "_readonly"]
)


def state_of(graph: GraphCore) -> dict[str, Any]:
    """Everything but what can be derived again, with the attributes that the user has set.

    A relation names the types at its ends by their positions in "node_types".
    """
    schema = graph._schema

    def rows(part: int) -> dict[str, Any]:
        sizes = graph._batch[part].lengths if part in graph._batch else None
        return {"fields": dict(graph._frames[part]), "batch": sizes}

    return {
        "version": FORMAT_VERSION,
        "idtype": graph.idtype,
        "is_block": schema.is_block,
        "num_srctypes": len(schema.sides["src"]) if schema.is_block else None,
        "readonly": graph._readonly,
        "formats": dict(graph._formats),
        "node_types": [
            {"name": schema.ntypes[part], "count": graph._counts[part], **rows(part)}
            for part in schema.node_parts
        ],
        "relations": [
            {
                "name": schema.relations[part][1],
                "src_type": schema.ends[part][0],
                "dst_type": schema.ends[part][1],
                "src": graph._structures[part].end("src"),
                "dst": graph._structures[part].end("dst"),
                **rows(part),
            }
            for part in schema.edge_parts
        ],
        "attributes": {k: v for k, v in vars(graph).items() if k not in _OWN_ATTRIBUTES},
    }


def restore(graph: GraphCore, state: dict[str, Any]) -> None:
    """Fill a blank graph from ``state_of``'s dict, which is checked as any other input is."""
    version = state.get("version")
    if version == 1:
        state = _from_version_1(state)
    elif version != FORMAT_VERSION:
        raise DGLError(
            f"the graph was saved in format version {version}, and this Edgewise reads up to "
            f"version {FORMAT_VERSION}; load it with the Edgewise that saved it, or a later one"
        )
    if "num_srctypes" not in state:
        state = _with_order_of_one_relation(state)
    schema = _schema_of(state)
    counts = [as_count(own["count"], "a number of nodes") for own in state["node_types"]]
    check_idtype(state["idtype"], *counts)
    structures = [
        EdgeList((own["src"], own["dst"])).bipartite(counts[src], counts[dst], state["idtype"])
        for own, (src, dst) in zip(state["relations"], schema.ends, strict=True)
    ]
    vars(graph).update(state["attributes"])
    graph._assemble(schema, structures, counts)
    graph._readonly, graph._formats = state["readonly"], state["formats"]
    rows = dict(zip(schema.parts, [*state["node_types"], *state["relations"]], strict=True))
    graph._write_parts({part: own["fields"] for part, own in rows.items()})
    graph._set_segments({p: own["batch"] for p, own in rows.items() if own["batch"] is not None})


def _schema_of(state: dict[str, Any]) -> Schema:
    names = tuple(own["name"] for own in state["node_types"])
    ends = tuple((own["src_type"], own["dst_type"]) for own in state["relations"])
    relations = tuple(
        as_relation((names[src], own["name"], names[dst]))
        for own, (src, dst) in zip(state["relations"], ends, strict=True)
    )
    if not relations or len(set(relations)) < len(relations):
        raise DGLError(f"a graph needs one or more distinct relations, got {list(relations)}")
    split = state["num_srctypes"]
    sides = (names[:split], names[split:]) if state["is_block"] else (names,)
    if any(not side or len(set(side)) < len(side) for side in sides):
        raise DGLError(
            "only a block has two node types of one name, and it has types on both sides, "
            f"got {[list(side) for side in sides]}"
        )
    if state["is_block"]:
        schema = block_schema_of(sides[0], sides[-1], relations)
    else:
        schema = schema_of(names, relations)
    if schema.ends != ends:
        raise DGLError(f"the relations must join the node types {schema.ends}, got {ends}")
    return schema


def _from_version_1(state: dict[str, Any]) -> dict[str, Any]:
    source, name, destination = state["relation"]

    def rows(part: str) -> dict[str, Any]:
        return {"fields": state["fields"][part], "batch": state["batch"].get(part)}

    node_types = [{"name": source, "count": state["num_nodes"][0], **rows("src")}]
    if state["is_block"] or source != destination:
        node_types.append({"name": destination, "count": state["num_nodes"][1], **rows("dst")})
    src, dst = state["edges"]
    ends = {"src_type": 0, "dst_type": len(node_types) - 1, "src": src, "dst": dst}
    return state | {"node_types": node_types, "relations": [{"name": name, **ends, **rows("edge")}]}


def _with_order_of_one_relation(state: dict[str, Any]) -> dict[str, Any]:
    """The first release listed the source type first, and numbered a graph's types by name."""
    if state["is_block"]:
        return state | {"num_srctypes": 1}
    types = state["node_types"]
    order = sorted(range(len(types)), key=lambda index: types[index]["name"])
    relations = [
        own | {end: order.index(own[end]) for end in ("src_type", "dst_type")}
        for own in state["relations"]
    ]
    ordered = [types[index] for index in order]
    return state | {"num_srctypes": None, "node_types": ordered, "relations": relations}
