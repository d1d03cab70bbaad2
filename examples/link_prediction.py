"""Trains GraphSAGE on mini-batches of edges to predict which papers of Cora cite each other."""

import time
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F
from tqdm import tqdm

import edgewise as dgl
from edgewise.dataloading import (
    DataLoader,
    NeighborSampler,
    as_edge_prediction_sampler,
    negative_sampler,
)
from examples import citations
from examples.sage import SAGE, parse


def split_links(g: dgl.DGLGraph) -> tuple[dgl.DGLGraph, dgl.DGLGraph, dgl.DGLGraph]:
    """Nine tenths of the links, in both directions; the other tenth; as many unlinked pairs."""
    pairs, count = torch.stack(g.edges()), g.num_nodes()
    links = pairs[:, pairs[0] < pairs[1]]
    links = links[:, torch.randperm(links.shape[1])]
    held_out, kept = links.tensor_split([links.shape[1] // 10], dim=1)
    unlinked = dgl.sampling.global_uniform_negative_sampling(g, held_out.shape[1])
    known = dgl.add_reverse_edges(dgl.graph(tuple(kept), num_nodes=count))
    known.ndata["feat"] = g.ndata["feat"]
    return known, dgl.graph(tuple(held_out), num_nodes=count), dgl.graph(unlinked, num_nodes=count)


def scores(pairs: dgl.DGLGraph, h: Tensor) -> Tensor:
    logits: Tensor = dgl.ops.u_dot_v(pairs, h, h)
    return logits[:, 0]


def train(model: SAGE, loader: DataLoader, epochs: int) -> None:
    optimizer = torch.optim.Adam(model.parameters(), lr=0.005)
    for _ in tqdm(range(epochs), "Link prediction", unit="epoch", leave=False):
        for _input_nodes, linked, unlinked, blocks in loader:
            h = model.train()(blocks, blocks[0].srcdata["feat"])
            loss = F.softplus(-scores(linked, h)).mean() + F.softplus(scores(unlinked, h)).mean()
            optimizer.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            optimizer.step()


@torch.no_grad()
def area_under_curve(
    model: SAGE, known: dgl.DGLGraph, linked: dgl.DGLGraph, unlinked: dgl.DGLGraph
) -> float:
    """How often a held-out link scores above an unlinked pair."""
    h = model.eval()([known, known], known.ndata["feat"])
    margins = scores(linked, h)[:, None] - scores(unlinked, h)
    return (1 + margins.sign().mean().item()) / 2


def main(arguments: Sequence[str] | None = None) -> float:
    options = parse(__doc__, arguments, epochs=20, batch_size=512)
    name, g = citations.load()
    torch.manual_seed(options.seed)
    dgl.seed(options.seed)
    known, linked, unlinked = split_links(g)
    links = known.num_edges() // 2
    print(f"Training on {name}: {links:,} links, and {linked.num_edges():,} held out")

    # A link that a batch predicts must not carry its messages, in either direction.
    sampler = as_edge_prediction_sampler(
        NeighborSampler([10, 10], prefetch_node_feats=["feat"]),
        exclude="reverse_id",
        reverse_eids=torch.arange(2 * links).roll(links),
        negative_sampler=negative_sampler.Uniform(1),
    )
    start, device = time.perf_counter(), options.device
    edges = torch.arange(known.num_edges())
    loader = DataLoader(known, edges, sampler, device, batch_size=options.batch_size, shuffle=True)
    model = SAGE(g.ndata["feat"].shape[1], 32, hidden=64).to(device)
    train(model, loader, options.epochs)
    area = area_under_curve(model, *(each.to(device) for each in (known, linked, unlinked)))
    print(f"Link prediction on {name}: test AUC {area:.3f}, in {time.perf_counter() - start:.1f} s")
    return area


if __name__ == "__main__":
    main()
