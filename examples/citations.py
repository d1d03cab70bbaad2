"""The demo's graph: Cora or, where that cannot be had, a generated one."""

import torch

import edgewise as dgl


def load() -> tuple[str, dgl.DGLGraph]:
    """A name to print, and a graph with Cora's node fields. Its features are a CSR matrix."""
    try:
        return "Cora", dgl.data.CoraGraphDataset(verbose=False, sparse_features=True)[0]
    except dgl.DGLError as error:
        print(f"Cora is not available: {error}")
        return "a generated graph (not Cora)", generate()


def generate(per_class: int = 400, classes: int = 7, words: int = 200) -> dgl.DGLGraph:
    """Papers that tend to cite, and to use the ``words`` of, their own class."""
    torch.manual_seed(0)
    ids = torch.arange(per_class * classes)
    labels = ids % classes

    def picks(count: int, choices: int, own_share: float) -> torch.Tensor:
        """For each paper, ``count`` papers or words. The class of either is its id modulo."""
        shape = (len(ids), count)
        own = torch.rand(shape) < own_share
        topics = torch.where(own, labels[:, None], torch.randint(classes, shape))
        return torch.randint(choices, shape) * classes + topics

    g = dgl.to_bidirected(dgl.graph((ids.repeat_interleave(2), picks(2, per_class, 0.8).flatten())))
    bags = torch.zeros(len(ids), words * classes).scatter_(1, picks(18, words, 0.4), 1)
    g.ndata["feat"] = dgl.sparse.to_sparse_csr(bags / bags.sum(1, keepdim=True))
    g.ndata["label"] = labels
    g.ndata["train_mask"] = ids < 20 * classes
    g.ndata["val_mask"] = (ids >= 20 * classes) & (ids < 20 * classes + 500)
    g.ndata["test_mask"] = ids >= len(ids) - 1000
    return g
