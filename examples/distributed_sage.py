"""Trains GraphSAGE with learned node embeddings on several processes.

    torchrun --standalone --nproc-per-node 2 -m examples.distributed_sage --checkpoint sage.st

Each process holds the graph, and its share of the features and of the embeddings. Run it again,
with any number of processes, to go on from the checkpoint.
"""

import argparse
import datetime
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch.nn import functional as F
from torch.nn.parallel import DistributedDataParallel

import edgewise as dgl
from edgewise.dataloading import DataLoader, MultiLayerFullNeighborSampler, NeighborSampler
from examples import citations
from examples.demo import positive
from examples.sage import SAGE

EMBEDDING_WIDTH = 16


class Trainer:
    """One process's part of the model, the features and the optimisers."""

    def __init__(
        self, g: dgl.DGLGraph, store: dgl.kv.KVStore, device: torch.device, timeout: float
    ) -> None:
        self.store, self.device = store, device
        features: Any = g.ndata["feat"]
        store.init_table("features", lambda ids: features[ids].to_dense(), g.num_nodes())
        store.init("correct", torch.tensor(0))
        self.embedding = dgl.nn.NodeEmbedding(
            g.num_nodes(),
            EMBEDDING_WIDTH,
            "papers",
            init_func=lambda table: table.normal_(std=0.01),
            timeout=timeout,
        )
        classes = int(g.ndata["label"].max()) + 1
        self.model = SAGE(features.shape[1] + EMBEDDING_WIDTH, classes).to(device)
        self.replica = DistributedDataParallel(self.model) if dist.is_initialized() else self.model
        self.dense_optimizer = torch.optim.Adam(self.model.parameters(), 0.01, weight_decay=5e-4)
        self.sparse_optimizer = dgl.optim.SparseAdam([self.embedding], lr=1e-4)

    def inputs(self, nodes: Tensor) -> Tensor:
        features = self.store.pull_rows("features", nodes).to(self.device)
        return torch.cat([features, self.embedding(nodes, self.device)], dim=1)

    def add_gradients(self, nodes: Tensor, blocks: Sequence[dgl.DGLGraph]) -> None:
        logits = self.replica(blocks, self.inputs(nodes))
        F.cross_entropy(logits, blocks[-1].dstdata["label"]).backward()  # type: ignore[no-untyped-call]

    def step(self) -> None:
        for optimizer in self.dense_optimizer, self.sparse_optimizer:
            optimizer.step()
            optimizer.zero_grad()

    def train_epoch(self, batches: Iterable[Any]) -> None:
        for input_nodes, _output_nodes, blocks in batches:
            self.add_gradients(input_nodes, blocks)
            self.step()

    @torch.no_grad()
    def accuracy(self, g: dgl.DGLGraph, split: str) -> float:
        """Each process tests its share of the nodes, and the store adds up the counts."""
        nodes = g.ndata[f"{split}_mask"].nonzero()[:, 0]
        own = nodes[self.store.rank :: self.store.num_workers]
        input_nodes, _, blocks = MultiLayerFullNeighborSampler(2).sample(g, own)
        logits = self.model.eval()([b.to(self.device) for b in blocks], self.inputs(input_nodes))
        self.model.train()
        correct = (logits.argmax(1).cpu() == g.ndata["label"][own]).sum()
        self.store.pushpull("correct", correct)
        return int(correct) / len(nodes)

    def save(self, path: Path, epochs_done: int) -> None:
        dense = {"model": self.model.state_dict(), "optimizer": self.dense_optimizer.state_dict()}
        self.sparse_optimizer.save(path, extra={"epochs_done": epochs_done, **dense})

    def resume(self, path: Path) -> int:
        """The number of epochs that the checkpoint has, or 0 if there is none."""
        try:
            extra = self.sparse_optimizer.load(path)
        except FileNotFoundError:
            return 0
        self.model.load_state_dict(extra["model"])
        self.dense_optimizer.load_state_dict(extra["optimizer"])
        return int(extra["epochs_done"])


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--epochs", type=positive, default=40, help="default: %(default)s")
    add("--batch-size", type=positive, default=18, help="in each process; default: %(default)s")
    add("--checkpoint", type=Path, help="saved after each epoch, and resumed from")
    add("--timeout", type=positive, default=60, help="seconds; default: %(default)s")
    add("--seed", type=int, default=0, help="default: %(default)s")
    add("--cuda", action="store_true", help="give each process of a machine a GPU")
    options = parser.parse_args(arguments)
    if "RANK" not in os.environ:
        parser.error("start it with torchrun")
    return options


def main(arguments: Sequence[str] | None = None) -> float:
    options = parse(arguments)
    device = torch.device(f"cuda:{os.environ['LOCAL_RANK']}" if options.cuda else "cpu")
    if options.cuda:
        torch.cuda.set_device(device)
    # DistributedDataParallel waits as long as this group does.
    dist.init_process_group(timeout=datetime.timedelta(seconds=options.timeout))
    store = dgl.kv.create("dist_sync", timeout=options.timeout)

    def report(text: str) -> None:
        if store.rank == 0:
            print(text, flush=True)

    name, g = citations.load()
    torch.manual_seed(options.seed)
    trainer = Trainer(g, store, device, options.timeout)
    first = trainer.resume(options.checkpoint) if options.checkpoint else 0
    report(f"Training on {name} with {store.num_workers} processes, from epoch {first}")

    sampler = NeighborSampler([10, 10], prefetch_labels=["label"])
    nodes = g.ndata["train_mask"].nonzero()[:, 0]
    loader = DataLoader(
        g, nodes, sampler, device, use_ddp=True, batch_size=options.batch_size, shuffle=True
    )
    for epoch in range(first, options.epochs):
        # With these, a resumed run draws what an unbroken one would have.
        seed = hash((options.seed, epoch, store.rank)) % 2**31
        torch.manual_seed(seed)
        dgl.seed(seed)
        loader.set_epoch(epoch)
        trainer.train_epoch(loader)
        if options.checkpoint:
            trainer.save(options.checkpoint, epoch + 1)
        report(f"Epoch {epoch}: validation accuracy {trainer.accuracy(g, 'val'):.1%}")

    accuracy = trainer.accuracy(g, "test")
    report(f"GraphSAGE on {name}: test accuracy {accuracy:.1%}")
    dist.destroy_process_group()
    return accuracy


if __name__ == "__main__":
    main()
