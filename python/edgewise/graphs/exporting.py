"""A graph for NetworkX."""

from collections.abc import Iterator, Sequence
from typing import Any

from edgewise.errors import DGLError
from edgewise.graphs.core import owner_of
from edgewise.graphs.schema import Part
from edgewise.graphs.slicing import joined_edges
from edgewise.graphs.typed import Typed


def to_networkx(
    g: Typed,
    node_attrs: Sequence[str] | None = None,
    edge_attrs: Sequence[str] | None = None,
    ntype_attr: str = "ntype",
    etype_attr: str = "etype",
    eid_attr: str = "id",
) -> Any:
    """A NetworkX ``MultiDiGraph`` with the rows of those fields, and each edge's id.

    With several types, nodes and edges are numbered as by ``to_homogeneous``. Each then has its
    type or relation too, and those of the fields that its type has.
    """
    import networkx

    nodes, edges = g._schema.node_parts, g._schema.edge_parts
    result = networkx.MultiDiGraph()
    result.add_nodes_from(enumerate(_attributes(g, nodes, node_attrs or (), ntype_attr)))
    src, dst = joined_edges(g, edges, nodes, nodes).edges()
    attributes = _attributes(g, edges, edge_attrs or (), etype_attr)
    result.add_edges_from(
        (u, v, {eid_attr: edge, **own})
        for edge, (u, v, own) in enumerate(zip(src.tolist(), dst.tolist(), attributes, strict=True))
    )
    return result


def _attributes(
    g: Typed, parts: Sequence[Part], names: Sequence[str], type_attr: str
) -> Iterator[dict[str, Any]]:
    if type_attr in names and not g.is_homogeneous:
        raise DGLError(f"the {owner_of(parts[0])} field {type_attr!r} would hide the type")
    for name in names:
        if not any(name in g._frames[part] for part in parts):
            raise KeyError(name)
    for part in parts:
        fields = {n: g._dense_field(part, n).cpu() for n in names if n in g._frames[part]}
        kind = {} if g.is_homogeneous else {type_attr: g._schema.name(part)}
        for row in range(g._counts[part]):
            yield kind | {name: value[row] for name, value in fields.items()}
