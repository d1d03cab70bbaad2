"""Trains an R-GCN to predict the missing head or tail of FB15k-237's triples."""

import argparse
import time
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from tqdm import tqdm

import edgewise as dgl
from edgewise.nn import RelGraphConv
from examples import triples as data
from examples.demo import positive

HELD_OUT_SHARE = 0.02
TARGET_SHARE = 0.05  # of the training triples, in each step
NEGATIVES = 500


class RGCN(nn.Module):
    """Schlichtkrull et al. (2018): two layers on entity embeddings, and a DistMult decoder."""

    def __init__(self, entities: int, relations: int, width: int = 64) -> None:
        super().__init__()
        self.entities = nn.Parameter(0.1 * torch.randn(entities, width))
        self.conv1 = RelGraphConv(width, width, relations, "bdd", 8, activation=F.relu, dropout=0.2)
        self.conv2 = RelGraphConv(width, width, relations, "bdd", 8, self_loop=False)
        self.relations = nn.Parameter(torch.randn(relations, width))

    def forward(self, g: dgl.DGLGraph, is_used: Tensor) -> Tensor:
        """Each entity's embedding, plus what the layers make of its in-edges that are used."""
        etype, weight = g.edata["etype"], is_used.float()
        norm = dgl.ops.e_div_v(g, weight, dgl.ops.copy_e_sum(g, weight).clamp(min=1))
        h: Tensor = self.conv2(g, self.conv1(g, self.entities, etype, norm), etype, norm)
        return h + self.entities

    def queries(self, h: Tensor, triples: Tensor) -> Tensor:
        """For each head and relation, the vector whose product with a tail's is the score."""
        return h[triples[:, 0]] * self.relations[triples[:, 1]]


def with_inverses(triples: Tensor, relations: int) -> Tensor:
    """A missing head is the missing tail of an inverse triple."""
    heads, kinds, tails = triples.unbind(1)
    return torch.cat([triples, torch.stack([tails, kinds + relations, heads], 1)])


def train(model: RGCN, g: dgl.DGLGraph, triples: Tensor, steps: int) -> None:
    """``triples`` are the graph's edges, with the inverses in the second half."""
    embeddings: dict[str, Any] = {"params": [model.entities, model.relations], "lr": 0.1}
    layers = {"params": [*model.conv1.parameters(), *model.conv2.parameters()]}
    optimizer = torch.optim.Adam([embeddings, layers], lr=0.01)
    model.train()
    with tqdm(range(steps), "R-GCN", unit="step", leave=False) as progress:
        for _ in progress:
            # What a step predicts sends no message, or the model would learn to copy it.
            is_target = (torch.rand(len(triples) // 2, device=g.device) < TARGET_SHARE).repeat(2)
            h, targets = model(g, ~is_target), triples[is_target]
            queries = model.queries(h, targets)
            others = h[torch.randint(len(h), (NEGATIVES,), device=g.device)]
            # DistMult tends to rank the head itself first, so that is always a wrong answer too.
            right, itself = ((queries * h[targets[:, end]]).sum(1) for end in (2, 0))
            scores = torch.stack([right, itself, (queries @ others.T).logsumexp(1)])
            loss = (scores.logsumexp(0) - right).mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            progress.set_postfix_str(f"loss {loss.item():.3f}", refresh=False)


@torch.no_grad()
def filtered_ranks(model: RGCN, h: Tensor, asked: Tensor, others: Tensor) -> Tensor:
    """The rank of each asked tail among the entities that make no known triple. Ties lose."""
    heads, kinds, tails = torch.cat([asked, others]).unbind(1)
    _, rows = torch.unique(kinds * len(h) + heads, return_inverse=True)
    ones = torch.ones(len(rows), device=h.device)
    known = dgl.sparse.sparse_coo_tensor(torch.stack([rows, tails]), ones, (len(rows), len(h)))
    ranks = []
    for batch in torch.arange(len(asked), device=h.device).split(1000):  # type: ignore[no-untyped-call]
        scores = model.queries(h, asked[batch]) @ h.T
        is_lower = scores < scores.gather(1, asked[batch, 2:])
        is_known = known.index_select(0, rows[batch]).to_dense() > 0
        ranks.append(1 + (~is_lower & ~is_known).sum(1))
    return torch.cat(ranks)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=positive, default=300, help="default: %(default)s")
    parser.add_argument("--device", default="cpu", help="cpu, cuda or cuda:N (default: cpu)")
    options = parser.parse_args(arguments)

    name, triples = data.load()
    entities, relations = int(triples[:, ::2].max()) + 1, int(triples[:, 1].max()) + 1
    print(f"Training on {name}: {len(triples):,} triples of {relations} relations")
    torch.manual_seed(0)
    is_held_out = torch.rand(len(triples)) < HELD_OUT_SHARE
    test, training = (with_inverses(triples[m], relations) for m in (is_held_out, ~is_held_out))
    try:
        g = dgl.graph((training[:, 0], training[:, 2]), num_nodes=entities).to(options.device)
    except dgl.DGLError as error:
        parser.error(str(error))
    test, training = test.to(g.device), training.to(g.device)
    g.edata["etype"] = training[:, 1].contiguous()

    start, model = time.perf_counter(), RGCN(entities, 2 * relations).to(g.device)
    train(model, g, training, options.steps)
    with torch.no_grad():
        h = model.eval()(g, torch.ones(len(training), device=g.device))
    ranks = filtered_ranks(model, h, test, training).float()
    print(
        f"R-GCN on {name}: filtered MRR {(1 / ranks).mean():.3f}, "
        f"hits at 10 {(ranks <= 10).float().mean():.1%}, on {len(test) // 2:,} held-out triples, "
        f"in {time.perf_counter() - start:.1f} s"
    )


if __name__ == "__main__":
    main()
