"""Trains PyG's GAT on Cora, exports it, and writes the graph for ``classify.c``.

python -m examples.deploy.train FOLDER
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

import edgewise as ew
from examples import citations
from examples.deploy.gat import Gat


def write_graph(path: Path, x: Tensor, edge_index: Tensor) -> None:
    """The numbers of nodes, edges and features as int64, the two ends as int32, and ``x``."""
    with path.open("wb") as file:
        np.array([len(x), edge_index.shape[1], x.shape[1]], np.int64).tofile(file)
        edge_index.int().numpy().tofile(file)
        x.numpy().tofile(file)


def train_and_export(folder: Path, epochs: int) -> tuple[Gat, Tensor, Tensor]:
    """The model in eval mode, and its inputs."""
    name, g = citations.load()
    x, edge_index, labels = g.ndata["feat"].to_dense(), torch.stack(g.edges()), g.ndata["label"]
    train, test = g.ndata["train_mask"], g.ndata["test_mask"]
    torch.manual_seed(0)
    model = Gat(x.shape[1], int(labels.max()) + 1)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)
    for _ in range(epochs):
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(x, edge_index)[train], labels[train])
        loss.backward()  # type: ignore[no-untyped-call]
        optimizer.step()

    ew.export(model, (x, edge_index), folder, name="gat")
    write_graph(folder / "graph.bin", x, edge_index)
    classes = ew.load(folder)(x, edge_index).argmax(1)
    print(f"Test accuracy on {name}: {(classes == labels)[test].float().mean():.1%}")
    return model.eval(), x, edge_index


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--epochs", type=int, default=100)
    options = parser.parse_args()
    train_and_export(options.folder, options.epochs)
