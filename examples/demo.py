"""Trains a GCN and a GAT to classify the papers of Cora."""

import argparse
import copy
import math
import statistics
import time
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F
from tqdm import tqdm

import edgewise as dgl
from examples import citations
from examples.models import GAT, GCN


@torch.no_grad()
def evaluate(
    model: GCN | GAT, g: dgl.DGLGraph, features: Tensor, split: str
) -> tuple[float, float]:
    """The loss and the accuracy on the nodes of "val" or "test"."""
    mask = g.ndata[f"{split}_mask"]
    logits, labels = model.eval()(g, features)[mask], g.ndata["label"][mask]
    return F.cross_entropy(logits, labels).item(), (
        logits.argmax(1) == labels
    ).float().mean().item()


def train(model: GCN | GAT, g: dgl.DGLGraph, features: Tensor, epochs: int, title: str) -> None:
    """Leaves the model as it was at its lowest validation loss."""
    mask, optimizer = g.ndata["train_mask"], model.optimizer()
    best_loss, best_epoch, best_state = math.inf, 0, model.state_dict()
    with tqdm(range(epochs), title, unit="epoch", leave=False) as progress:
        for epoch in progress:
            logits = model.train()(g, features)
            loss = F.cross_entropy(logits[mask], g.ndata["label"][mask])
            optimizer.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            optimizer.step()

            val_loss, val_accuracy = evaluate(model, g, features, "val")
            progress.set_postfix_str(f"validation accuracy {val_accuracy:.1%}", refresh=False)
            if val_loss < best_loss:
                best_loss, best_epoch = val_loss, epoch
                best_state = copy.deepcopy(model.state_dict())
            elif epoch - best_epoch >= model.patience:
                break
    model.load_state_dict(best_state)


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 1, got {text}")
    return int(text)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=positive, default=1, help="runs of each model (default: 1)")
    parser.add_argument("--epochs", type=positive, help="most epochs a run (default: the papers')")
    parser.add_argument("--device", default="cpu", help="cpu, cuda or cuda:N (default: cpu)")
    options = parser.parse_args(arguments)

    name, g = citations.load()
    print(f"Training on {name}: {g.num_nodes():,} nodes, {g.num_edges():,} edges")
    try:
        g = dgl.add_self_loop(dgl.remove_self_loop(g)).to(options.device)
    except dgl.DGLError as error:
        parser.error(str(error))
    features, classes = g.ndata["feat"], int(g.ndata["label"].max()) + 1

    for kind in GCN, GAT:
        start, percents = time.perf_counter(), []
        for seed in range(options.seeds):
            torch.manual_seed(seed)
            model = kind(features.shape[1], classes).to(g.device)
            title = f"{kind.__name__}, run {seed + 1} of {options.seeds}"
            train(model, g, features, options.epochs or model.epochs, title)
            percents.append(100 * evaluate(model, g, features, "test")[1])
        accuracy = f"{statistics.mean(percents):.1f}%"
        if options.seeds > 1:
            accuracy += f" ± {statistics.stdev(percents):.1f} over {options.seeds} seeds"
        seconds = time.perf_counter() - start
        print(f"{kind.__name__} on {name}: test accuracy {accuracy}, in {seconds:.1f} s")


if __name__ == "__main__":
    main()
