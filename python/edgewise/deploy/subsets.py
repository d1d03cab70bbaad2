"""Rules for ops that make a new count: masks, self loops, samples, and the largest id."""

from typing import Any

import torch
from torch import fx

from edgewise import symbolic
from edgewise.capture.arrays import ALL, Array
from edgewise.deploy.ends import Ends, both_ends
from edgewise.deploy.importer import ModelImporter, example_of, export_rule
from edgewise.deploy.rows import Graph, Rows, require_exact
from edgewise.deploy.signature import GRAPH_TYPE
from edgewise.ir_text import NotCompilable
from edgewise.models.sizes import expression_of

aten = torch.ops.aten


def _compares_ends(b: ModelImporter, mask: fx.Node) -> bool:
    if mask.target is not aten.ne.Tensor:
        return False
    left, right = (b.ends.get(node) for node in mask.args)  # type: ignore[arg-type]
    if not (left and right and left.graph and left.graph == right.graph):
        return False
    return {left.key, right.key} == {"src", "dst"}


def choose_rows(b: ModelImporter, node: fx.Node, dim: int, index: fx.Node) -> Array:
    """``node[index]`` along axis ``dim``, for a boolean index."""
    table, mask = b.value_of(node), b.value_of(index)
    if mask.axes != (ALL,) or table.axes[dim] != ALL:
        raise NotCompilable("its mask is not a vector with one value for each row")
    (old,), (own,) = b.rows_in(example_of(node)), b.rows_in(example_of(index))
    require_exact(old)
    count = expression_of(b.example.shape[dim])
    if old.mask != own.mask or b.masks.get(count, index) is not index:
        raise NotCompilable("it lines up rows that different masks have chosen")
    if count not in b.masks:
        b.on([old])
        both = mask if old.mask is None else b.map("arith.andi", old.mask, mask)
        if count in b.counts:
            # The model lines the chosen rows up with others, so they must really be moved.
            chosen = b.compacted(table, both)
            actual = Rows(lambda: b.length_of(chosen.value))
            if b.counts[count].mask is not None:
                raise NotCompilable("it lines up rows that different masks have chosen")
            require_exact(b.counts[count])
            b.require_equal(actual, b.counts[count], "a mask must choose as many rows as it meets")
            return chosen
        b.masks[count] = index
        b.declare(count, Rows(old.length, both, old.mask is None and _compares_ends(b, index)))
    if node in b.ends:
        b.ends[b.node] = b.ends[node]
    b.edge_graphs[b.counts[count]] = b.edge_graphs.get(old)
    return table  # type: ignore[no-any-return]


@export_rule(aten.arange.start_step)
def _arange(b: ModelImporter, start: Any, end: Any, step: Any = 1, **_: Any) -> Any:
    if not (rows := b.rows_in(b.example)):
        return NotImplemented
    if (start, step) != (0, 1) or rows[0].mask is not None or b.axes_of(b.example.shape) != (ALL,):
        raise NotCompilable("it counts otherwise than from 0, once for each row")
    b.ends[b.node] = Ends(None, torch.tensor([False], device="cpu"))
    return b.operand(b.iota(rows[0].length()))


@export_rule(aten.cat.default)
def _append_loops(b: ModelImporter, pieces: list[fx.Node], dim: int = 0) -> Any:
    """Rows for a graph's edges and then for its nodes are those of the graph with self loops."""
    shapes = [example_of(piece).shape for piece in pieces]
    if not any(
        len(shape) == b.example.dim() and b.axes_of([shape[dim]])[0].extents for shape in shapes
    ):
        return NotImplemented
    arrays = [b.operand(b.value_of(piece)) for piece in pieces]
    if len(pieces) == 1:
        return NotImplemented
    edges, *nodes = b.rows_in([example_of(piece) for piece in pieces])
    make_graph = b.edge_graphs.get(edges)
    if (
        len(nodes) != 1
        or any(a.axes[dim] != ALL for a in arrays)
        or not make_graph
        or nodes[0].mask is not None
        or b.edge_graphs.get(nodes[0])
        or not all(b.bind(make_graph(), key, shapes[1][dim]) for key in ("src", "dst"))
    ):
        raise NotCompilable("rows can be joined only as self loops are to a graph's edges")
    require_exact(nodes[0])
    graph = make_graph()
    if graph not in b.looped:
        b.looped[graph] = b.derived("add_self_loops", graph)
    looped = b.looped[graph]
    stored = Rows(lambda: b.count(looped, "edge"))
    b.on([stored])
    is_loop = b.compare("ge", b.edges(looped, "edge"), b.as_number(b.count(graph, "edge")))
    count = expression_of(b.example.shape[dim])
    if count not in b.counts:
        mask = edges.mask
        if edges.drops_loops:
            mask = b.compare("ne", b.edges(looped, "src"), b.edges(looped, "dst"))
        elif mask is not None:
            mask = _padded(b, graph, looped, mask)
        b.declare(count, Rows(stored.length, mask and b.map("arith.ori", mask, is_loop)))
        b.edge_graphs[b.counts[count]] = lambda: looped

    ends, loops = (b.ends.get(piece) for piece in pieces)
    if ends and loops and ends.graph == graph and loops.graph is None:
        b.ends[b.node] = Ends(looped, ends.is_dst)
        return b.ends[b.node].array(b, b.example)
    old, new = _padded(b, graph, looped, arrays[0]), b.gather(looped, "dst", arrays[1])
    b.on([stored])
    return b.where(b.along(is_loop, old), new, old)


def _padded(b: ModelImporter, graph: Graph, looped: Graph, values: Array) -> Array:
    """With a row of zeros for each self loop."""
    into_first_rows = b.from_ids(b.edges(graph, "edge"), b.count(looped, "edge"))
    wide = b.cast(values, torch.int32) if values.dtype == torch.bool else values
    return b.cast(b.fold(into_first_rows, "sum", wide), values.dtype)


@export_rule(aten._local_scalar_dense.default)
def _item(b: ModelImporter, node: fx.Node) -> Any:
    """PyG finds the number of graphs, or of nodes, as 1 more than the largest id."""
    number = b.example.node.expr
    b.symbols[number] = lambda: b.value_of(node)._replace(axes=())
    if node.target is not aten.max.default or not isinstance(ids := node.args[0], fx.Node):
        return b.example
    if (ends := b.ends_of(ids)) and (graph := ends.graph):
        b.declare(number + 1, Rows(lambda: b.count(graph, ends.key or "dst"), is_exact=False))
    elif path := b.paths.get(ids):
        name, source = f"{path}.size", {"kind": "size", "path": path}
        text = f"the number of graphs or groups in {path}: 1 more than its largest id"
        b.declare(number + 1, Rows(lambda: b.signature.add(name, "index", text, **source)))
        b.origins[number + 1] = source, name
    return b.example


@export_rule(symbolic.SAMPLE_BLOCK)
def _sample(b: ModelImporter, src: fx.Node, dst: fx.Node, nodes: fx.Node, *how: Any) -> list[Any]:
    hop, fanout, replace, weights = how
    ends = b.ends_of(dst)
    masks = [rows.mask for rows in b.rows_in(example_of(dst))]
    if not ends or not ends.graph or ends.key != "dst" or any(masks):
        raise NotCompilable("it samples a graph from which the model has removed edges")
    rows = b.rows_in(example_of(nodes))
    seeds = b.compacted(b.as_rows(b.value_of(nodes), 0), rows[0].mask if rows else None)
    b.on([Rows(lambda: b.length_of(seeds.value))])
    # An id that is out of range stays so.
    for op, bound in (("maxsi", -1), ("minsi", 2**31 - 1)):
        seeds = b.map(f"arith.{op}", seeds, b.operand(bound, seeds.dtype))
    narrow = b.cast(seeds, torch.int32).value
    b.num_samples += hop == 0
    stream = (b.num_samples - 1 << 32) + hop
    text = (
        f"graph.sample {ends.graph} : {GRAPH_TYPE} nodes({narrow} : {narrow.type}) "
        f"seed({b.signature.seed()}) stream {stream} fanout {fanout}" + " replace" * replace
    )
    if weights is not None:
        value = b.value_of(weights).value
        text += f" weights({value} : {value.type})"
    block = Graph(b.builder.emit(text), GRAPH_TYPE)
    edge_index, sources, _ = b.example
    edges = Rows(lambda: b.count(block, "edge"))
    b.declare(edge_index.shape[1], edges)
    b.declare(sources.shape[0], Rows(lambda: b.count(block, "src")))
    b.edge_graphs[edges] = lambda: block
    b.on([edges])
    b.ends[b.node] = Ends(block, [both_ends(block).is_dst, None, None])
    origins = b.op(
        f"graph.nodes {block}[origin] : {GRAPH_TYPE} -> tensor<?xi32>", [ALL], torch.int32
    )
    return [
        both_ends(block).array(b, edge_index),
        b.cast(origins, sources.dtype),
        b.cast(b.edges(block, "origin"), sources.dtype),
    ]
