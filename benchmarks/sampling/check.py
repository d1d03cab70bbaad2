"""Whether blocks are a sample of the graph, and whether a model computes correctly on them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from benchmarks.check import WrongResult
from benchmarks.sampling.model import Batch, Sage
from benchmarks.sampling.problem import FANOUTS, Problem

# Of a whole gradient's norm. A ReLU whose input is almost 0 may fall on either side.
_TOLERANCE = 2e-3


def _require(condition: Any, complaint: str) -> None:
    if not condition:
        raise WrongResult(complaint)


def check_blocks(
    problem: Problem, weighted: bool, seeds: Tensor, input_nodes: Tensor, blocks: Sequence[Any]
) -> None:
    """Each destination has min(fanout, n) distinct edges, among its n of a weight above 0."""
    graph, nodes = problem.graph, input_nodes.long().numpy()
    allowed = problem.weights.numpy() > 0 if weighted else slice(None)
    keys = graph.dst[allowed].astype(np.int64) * graph.num_nodes + graph.src[allowed]
    degrees = np.bincount(graph.dst[allowed], minlength=graph.num_nodes)
    _require(len(blocks) == len(FANOUTS), f"there are {len(blocks)} blocks")
    _require(len(np.unique(nodes)) == len(nodes), "an input node repeats")
    _require(np.array_equal(nodes[: len(seeds)], seeds), "the seeds are not the first nodes")
    # Destinations come first among the sources, so every block's nodes begin the input nodes.
    counts = [len(nodes), *(block.num_dst_nodes() for block in blocks)]
    sources = [*(block.num_src_nodes() for block in blocks), len(seeds)]
    _require(counts == sources, f"the blocks do not chain: {counts} and {sources}")
    for fanout, block in zip(FANOUTS, blocks, strict=True):
        src, dst = (end.long().numpy() for end in block.edges())
        num_dst, found = block.num_dst_nodes(), np.sort(nodes[dst] * graph.num_nodes + nodes[src])
        places = np.searchsorted(keys, found).clip(max=len(keys) - 1)
        _require((keys[places] == found).all(), "a pair is no edge, or has weight 0")
        _require(np.diff(found).all(), "an edge repeats")
        wanted = np.minimum(degrees[nodes[:num_dst]], fanout)
        is_full = np.array_equal(np.bincount(dst, minlength=num_dst), wanted)
        _require(is_full, f"a node has the wrong number of edges for fanout {fanout}")
        sends = np.bincount(src, minlength=block.num_src_nodes())[num_dst:]
        _require(sends.all(), "a source has no edge")


def check_step(problem: Problem, model: Sage, batch: Batch) -> float:
    """Returns the largest relative error of the loss and the gradients, without dropout."""
    check_blocks(problem, False, batch.seeds, batch.input_nodes, batch.blocks)
    rows = problem.features[batch.input_nodes.long()]
    _require(torch.equal(batch.features, rows), "the features are not the input nodes'")
    _require(torch.equal(batch.labels, problem.labels[batch.seeds.long()]), "a label is wrong")
    weights = dict(model.named_parameters())
    loss = model.eval()(batch)
    model.train()
    exact = {name: value.detach().double().requires_grad_() for name, value in weights.items()}
    wanted = _plain_loss(exact, batch)
    found = [loss, *torch.autograd.grad(loss, list(weights.values()))]
    expected = [wanted, *torch.autograd.grad(wanted, list(exact.values()))]
    errors = [((a - b).norm() / b.norm()).item() for a, b in zip(found, expected, strict=True)]
    for name, error in zip(["the loss", *weights], errors, strict=True):
        _require(error <= _TOLERANCE, f"{name} has relative error {error:.1e}")
    return float(max(errors))


def _plain_loss(weights: dict[str, Tensor], batch: Batch) -> Tensor:
    h = batch.features.double()
    for number, block in enumerate(batch.blocks):
        src, dst = (end.long() for end in block.edges())
        shape = (block.num_dst_nodes(), block.num_src_nodes())
        shares = 1 / torch.bincount(dst).double()[dst]
        mean = torch.sparse_coo_tensor(
            torch.stack([dst, src]), shares, shape, check_invariants=True
        )
        h, layer = h.relu() if number else h, f"layers.{number}"
        own = F.linear(
            h[: shape[0]], *(weights[f"{layer}.fc_self.{n}"] for n in ("weight", "bias"))
        )
        h = own + F.linear(mean @ h, weights[f"{layer}.fc_neigh.weight"])
    return F.cross_entropy(h, batch.labels)


def check_epoch(problem: Problem, seeds: Sequence[Tensor], losses: Sequence[float]) -> None:
    visited, wanted = torch.cat(list(seeds)).long().sort()[0], problem.training_nodes.sort()[0]
    _require(torch.equal(visited, wanted), "the epoch did not visit each training node once")
    _require(all(map(math.isfinite, losses)), f"the losses are {losses}")
