"""Trains GraphSAGE on sampled mini-batches to classify the papers of Cora."""

import argparse
import copy
import math
import time
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from tqdm import tqdm

import edgewise as dgl
from edgewise.dataloading import DataLoader, MultiLayerFullNeighborSampler, NeighborSampler
from edgewise.nn import SAGEConv
from examples import citations
from examples.demo import positive


class SAGE(nn.Module):
    """Hamilton, Ying and Leskovec (2017), with two layers. Features may be sparse."""

    def __init__(self, in_feats: int, out_feats: int, hidden: int = 32) -> None:
        super().__init__()
        self.conv1 = SAGEConv(in_feats, hidden, "mean", activation=F.relu)
        self.conv2 = SAGEConv(hidden, out_feats, "mean")

    def forward(self, blocks: Sequence[dgl.DGLGraph], features: Tensor) -> Tensor:
        """From the first block's sources to the last one's destinations. ``[g, g]`` works too."""
        h = self.conv1(blocks[0], F.dropout(features, 0.5, self.training))
        result: Tensor = self.conv2(blocks[1], F.dropout(h, 0.5, self.training))
        return result


def loader_of(g: dgl.DGLGraph, split: str, batch_size: int, device: torch.device) -> DataLoader:
    """Training draws 10 neighbours a node, and evaluation takes them all."""
    sampler = (
        NeighborSampler([10, 10], prefetch_node_feats=["feat"], prefetch_labels=["label"])
        if split == "train"
        else MultiLayerFullNeighborSampler(2)
    )
    nodes = g.ndata[f"{split}_mask"].nonzero()[:, 0]
    return DataLoader(g, nodes, sampler, device, batch_size=batch_size, shuffle=split == "train")


@torch.no_grad()
def evaluate(model: SAGE, loader: DataLoader) -> tuple[float, float]:
    """The loss and the accuracy."""
    outputs, targets = [], []
    for _, _, blocks in loader:
        outputs.append(model.eval()(blocks, blocks[0].srcdata["feat"]))
        targets.append(blocks[-1].dstdata["label"])
    logits, labels = torch.cat(outputs), torch.cat(targets)
    accuracy = (logits.argmax(1) == labels).float().mean()
    return F.cross_entropy(logits, labels).item(), accuracy.item()


def train(model: SAGE, training: DataLoader, validation: DataLoader, epochs: int) -> None:
    """Leaves the model as it was at its lowest validation loss."""
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)
    best_loss, best_state = math.inf, model.state_dict()
    with tqdm(range(epochs), "GraphSAGE", unit="epoch", leave=False) as progress:
        for _ in progress:
            for _input_nodes, _output_nodes, blocks in training:
                logits = model.train()(blocks, blocks[0].srcdata["feat"])
                loss = F.cross_entropy(logits, blocks[-1].dstdata["label"])
                optimizer.zero_grad()
                loss.backward()  # type: ignore[no-untyped-call]
                optimizer.step()

            val_loss, val_accuracy = evaluate(model, validation)
            progress.set_postfix_str(f"validation accuracy {val_accuracy:.1%}", refresh=False)
            if val_loss < best_loss:
                best_loss, best_state = val_loss, copy.deepcopy(model.state_dict())
    model.load_state_dict(best_state)


def parse(
    description: str | None, arguments: Sequence[str] | None, epochs: int, batch_size: int
) -> argparse.Namespace:
    """The options of a mini-batch example."""
    parser = argparse.ArgumentParser(description=description)
    add = parser.add_argument
    add("--epochs", type=positive, default=epochs, help="default: %(default)s")
    add("--batch-size", type=positive, default=batch_size, help="default: %(default)s")
    add("--seed", type=int, default=0, help="default: %(default)s")
    add("--device", default="cpu", help="cpu, cuda or cuda:N; the graph stays on the CPU")
    options = parser.parse_args(arguments)
    try:
        options.device = dgl.DGLGraph().to(options.device).device
    except dgl.DGLError as error:
        parser.error(str(error))
    return options


def main(arguments: Sequence[str] | None = None) -> float:
    options = parse(__doc__, arguments, epochs=50, batch_size=35)
    name, g = citations.load()
    print(f"Training on {name}: {g.num_nodes():,} nodes, {g.num_edges():,} edges")
    torch.manual_seed(options.seed)
    dgl.seed(options.seed)

    start, device = time.perf_counter(), options.device
    model = SAGE(g.ndata["feat"].shape[1], int(g.ndata["label"].max()) + 1).to(device)
    training = loader_of(g, "train", options.batch_size, device)
    train(model, training, loader_of(g, "val", 1024, device), options.epochs)
    accuracy = evaluate(model, loader_of(g, "test", 1024, device))[1]
    seconds = time.perf_counter() - start
    print(f"GraphSAGE on {name}: test accuracy {accuracy:.1%}, in {seconds:.1f} s")
    return accuracy


if __name__ == "__main__":
    main()
