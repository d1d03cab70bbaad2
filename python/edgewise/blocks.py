"""Blocks: bipartite graphs that hold only the nodes that one layer reads and writes."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor

from edgewise import _native, ir
from edgewise.devices import CPU
from edgewise.errors import DGLError
from edgewise.graphs.derived import block_of
from edgewise.graphs.dglgraph import DGLGraph
from edgewise.graphs.ids import Ids
from edgewise.structure import End, Structure

NodeType = tuple[str | None, int, Tensor, Tensor | None, bool]
"""The members of the runtime's ``ew_node_type``."""


@contextmanager
def calling_runtime() -> Iterator[None]:
    """Raise what the runtime refuses as ``DGLError``."""
    try:
        yield
    except (TypeError, ValueError) as error:
        raise DGLError(str(error)) from None


def nodes_on_cpu(g: DGLGraph, nodes: Ids, end: End = "dst") -> list[Tensor]:
    """Checked ids for every node type, on a block of that end. They may be the caller's own."""
    given = g._nodes_by_type(nodes, end if g.is_block else None)
    return [
        given[ntype].cpu() if ntype in given else torch.empty(0, dtype=torch.int32, device=CPU)
        for ntype in g._schema.node_parts
    ]


def node_types(
    g: DGLGraph, destinations: Sequence[Tensor], sources: Sequence[Tensor | None] | None = None
) -> list[NodeType]:
    """A block's nodes as the runtime takes them. Any ``sources`` are the first ones."""
    if g.is_block:
        raise DGLError("a block cannot be made from a block")
    names = g._schema.ntypes if len(destinations) > 1 else [None]
    firsts = sources or [None] * len(names)
    counts = g._counts[: len(names)]
    return [(*row, False) for row in zip(names, counts, destinations, firsts, strict=True)]


def wrap(
    g: DGLGraph, natives: Sequence[ir.Graph], device: torch.device, *, has_csc: bool = False
) -> list[Structure]:
    """The runtime's graphs for each of ``g``'s relations, on that device."""
    structures = [
        parent.of_sample(native, has_csc=has_csc)
        for parent, native in zip(g._structures, natives, strict=True)
    ]
    return structures if device == CPU else [each.to(device) for each in structures]


def to_block(
    g: DGLGraph, dst_nodes: Ids = None, include_dst_in_src: bool = True, src_nodes: Ids = None
) -> DGLGraph:
    """The graph's edges, in their order, as a block. Its fields are lazy rows of ``g``'s.

    ``dst_nodes`` are the destinations, in the given order; by default, all nodes with an in-edge.
    The sources are those, unless ``include_dst_in_src`` is off, and then the other ends of the
    edges by first appearance; or else they are ``src_nodes``. With several node types, both are
    dicts. ``NID`` and ``EID`` hold the ids in ``g``. Raises ``DGLError`` for a repeated node, and
    for an edge whose end is left out.
    """
    destinations = _ends_of_edges(g) if dst_nodes is None else nodes_on_cpu(g, dst_nodes)
    destinations = [nodes.clone() for nodes in destinations]
    types = node_types(g, destinations, None if include_dst_in_src else nodes_on_cpu(g, {}))
    if src_nodes is not None:
        types = _with_sources(g, types, src_nodes, include_dst_in_src)
    relations = [
        (structure.on_cpu.native, *ends, None)
        for structure, ends in zip(g._structures, g._schema.ends, strict=True)
    ]
    with calling_runtime():
        [(natives, sources)] = _native.make_blocks(types, [relations])
    return block_of(g, wrap(g, natives, g.device), sources, destinations, [None] * len(natives))


def _ends_of_edges(g: DGLGraph) -> list[Tensor]:
    ends = [[nodes] for nodes in nodes_on_cpu(g, {})]
    for structure, (_, ntype) in zip(g._structures, g._schema.ends, strict=True):
        ends[ntype].append(structure.on_cpu.end("dst"))
    return [torch.unique(torch.cat(parts)) for parts in ends]


def _with_sources(
    g: DGLGraph, types: list[NodeType], src_nodes: Ids, include_dst_in_src: bool
) -> list[NodeType]:
    """Fixes the sources of the types that ``src_nodes`` names."""
    types = list(types)
    for ntype, sources in g._nodes_by_type(src_nodes).items():
        name, count, destinations, _, _ = types[ntype]
        first = sources[: len(destinations)].cpu()
        if include_dst_in_src and not torch.equal(first.long(), destinations.long()):
            of_type = f"[{name!r}]" if isinstance(src_nodes, Mapping) and name else ""
            raise DGLError(
                f"with include_dst_in_src, src_nodes{of_type} must start with the destinations, "
                f"{destinations}, got {first}"
            )
        types[ntype] = name, count, destinations, sources.cpu(), True
    return types
