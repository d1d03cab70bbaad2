"""The graph ops that have no regions."""

from dataclasses import replace

import numpy as np
import torch

from .elementwise import apply, call, confine, convert, mix
from .graphs import Rows
from .integers import to_float
from .structured import broadcast
from .values import DTYPES, DYNAMIC, Value, listed, typed


def reverse(function, graph):
    name = function.body.write(f"graph.reverse {typed(graph)}")
    rows = graph.rows | {"src": graph.rows["dst"], "dst": graph.rows["src"]}
    return replace(graph, name=name, src=graph.dst, dst=graph.src, rows=rows)


def add_self_loops(function, graph):
    name = function.body.write(f"graph.add_self_loops {typed(graph)}")
    nodes = np.arange(graph.rows["dst"].count)
    src, dst = np.concatenate([graph.src, nodes]), np.concatenate([graph.dst, nodes])
    return replace(graph, name=name, src=src, dst=dst, rows=graph.rows | {"edge": Rows(len(src))})


def from_coo(function, graph):
    """The same nodes, with the later edges alone and in the opposite order."""
    src, dst = (ids[len(ids) // 8 :][::-1].copy() for ids in (graph.src, graph.dst))
    lists = [function.ids(graph.id_type, ids) for ids in (src, dst)]
    sizes = [
        function.body.write(f"graph.count {graph}[{key}] : {graph.type}") for key in ("src", "dst")
    ]
    name = function.body.write(
        f"graph.from_coo {listed([*lists, *sizes])} : {lists[0].type} -> {graph.type}"
    )
    return replace(graph, name=name, src=src, dst=dst, rows=graph.rows | {"edge": Rows(len(src))})


def counts(block, text, array):
    return block.define(text, Value("", "i64", (DYNAMIC,)), lambda _: torch.from_numpy(array)[None])


def scale_by_degree(block, graph, x):
    degrees = counts(block, f"graph.degrees {typed(graph)}", graph.degrees())
    bounds = (0, int(graph.degrees().max(initial=0)))
    degrees = convert(
        block, "arith.sitofp", degrees, x.dtype, lambda n: n.to(DTYPES[x.dtype]), bounds=bounds
    )
    scale = call(block, "math.rsqrt", torch.rsqrt, apply(block, "arith.maximumf", degrees, 1))
    return apply(block, "arith.mulf", x, broadcast(block, scale, x, range(1, x.rank)))


def mix_in_edge_ids(block, graph, x):
    arrays = {"src": graph.src, "dst": graph.dst, "edge": np.arange(len(graph.src))}
    key = block.random.choice(list(arrays))
    ids = counts(block, f"graph.edges {graph}[{key}] : {graph.type}", arrays[key])
    return mix(block, x, broadcast(block, to_float(block, ids, x.dtype), x, range(1, x.rank)))


def edge_softmax(block, graph, logits):
    logits = confine(block, logits, -32, 32)

    def evaluate(evaluation):
        x = evaluation[logits][0]
        groups = torch.from_numpy(graph.dst).reshape(-1, *[1] * (x.ndim - 1)).expand(x.shape)
        zeros = x.new_zeros(graph.rows["dst"].count, *x.shape[1:])
        # As in torch.softmax, no gradient goes through the maxima.
        maxima = zeros.scatter_reduce(0, groups, x.detach(), "amax", include_self=False)
        scores = (x - maxima[graph.dst]).exp()
        weights = scores / zeros.scatter_add(0, groups, scores)[graph.dst]
        return evaluation.rounded(weights, logits.dtype)[None]

    text = f"graph.edge_softmax {typed(graph, logits)}"
    return block.define(text, logits, evaluate, bounds=(0, 1))
