"""Five models on each API, with inputs of any size."""

from typing import NamedTuple

import torch
import torch_geometric.nn as pyg
from torch import nn

import edgewise as ew

WIDTH, HIDDEN, CLASSES, RELATIONS = 7, 12, 3, 4


class Sample(NamedTuple):
    x: torch.Tensor
    edge_index: torch.Tensor
    types: torch.Tensor
    batch: torch.Tensor

    @property
    def num_graphs(self):
        return int(self.batch.max()) + 1

    @property
    def graph(self):
        graph = ew.graph(tuple(self.edge_index), num_nodes=len(self.x))
        graph.set_batch_num_nodes(self.batch.bincount())
        return graph

    @property
    def edges(self):
        """As the C program takes a graph."""
        return self.edge_index, len(self.x)


def sample(nodes, edges, graphs=3, seed=0):
    """With self loops, parallel edges, a hub, and a last node without edges."""
    generator = torch.Generator().manual_seed(seed)
    edge_index = torch.randint(max(nodes - 1, 1), (2, edges), generator=generator)
    edge_index[:, 2:4] = edge_index[0, :1].clone()
    edge_index[1, 4 : edges // 3] = 0
    return Sample(
        torch.randn(nodes, WIDTH, generator=generator),
        edge_index,
        torch.randint(RELATIONS, (edges,), generator=generator),
        torch.arange(nodes) * graphs // nodes,
    )


def mlp(width):
    return nn.Sequential(
        nn.Linear(width, HIDDEN), nn.BatchNorm1d(HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, HIDDEN)
    )


class PygStack(nn.Module):
    def __init__(self, first, second):
        super().__init__()
        self.first, self.second, self.dropout = first, second, nn.Dropout(0.5)

    def forward(self, x, edge_index, *rest):
        h = self.dropout(self.first(x, edge_index, *rest).relu())
        return self.second(h, edge_index, *rest).log_softmax(-1)


class PygGin(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = PygStack(pyg.GINConv(mlp(WIDTH), train_eps=True), pyg.GINConv(mlp(HIDDEN)))
        self.head = nn.Linear(2 * HIDDEN, CLASSES)

    def forward(self, x, edge_index, batch):
        h = self.body(x, edge_index)
        return self.head(
            torch.cat([pyg.global_add_pool(h, batch), pyg.global_max_pool(h, batch)], 1)
        )


class DglStack(nn.Module):
    def __init__(self, first, second, adds_loops=False):
        super().__init__()
        self.first, self.second, self.adds_loops = first, second, adds_loops

    def forward(self, g, x, *rest):
        g = ew.add_self_loop(g) if self.adds_loops else g
        return self.second(g, self.first(g, x, *rest).flatten(1).relu(), *rest).flatten(1)


class DglGin(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = DglStack(ew.nn.GINConv(mlp(WIDTH), learn_eps=True), ew.nn.GINConv(mlp(HIDDEN)))
        self.pool, self.head = ew.nn.AvgPooling(), nn.Linear(HIDDEN, CLASSES)

    def forward(self, g, x):
        return self.head(self.pool(g, self.body(g, x)))


def _pair(layer, *options, **keywords):
    return layer(WIDTH, HIDDEN, *options, **keywords), layer(HIDDEN, CLASSES, *options, **keywords)


# How to make each, its arguments in Python, and its inputs in C.
MODELS = {
    "pyg_gcn": (lambda: PygStack(*_pair(pyg.GCNConv)), "x edge_index", "x edges"),
    "pyg_sage": (lambda: PygStack(*_pair(pyg.SAGEConv)), "x edge_index", "x edges"),
    "pyg_gat": (
        lambda: PygStack(pyg.GATConv(WIDTH, 4, heads=3), pyg.GATConv(HIDDEN, CLASSES)),
        "x edge_index",
        "x edges",
    ),
    "pyg_gin": (PygGin, "x edge_index batch", "x edges batch num_graphs"),
    "pyg_rgcn": (
        lambda: PygStack(*_pair(pyg.RGCNConv, RELATIONS, num_bases=2)),
        "x edge_index types",
        "x edges types",
    ),
    "dgl_gcn": (lambda: DglStack(*_pair(ew.nn.GraphConv), adds_loops=True), "graph x", "edges x"),
    "dgl_sage": (lambda: DglStack(*_pair(ew.nn.SAGEConv, "mean")), "graph x", "edges x"),
    "dgl_gat": (
        lambda: DglStack(ew.nn.GATConv(WIDTH, 4, 3), ew.nn.GATConv(HIDDEN, CLASSES, 1), True),
        "graph x",
        "edges x",
    ),
    "dgl_gin": (DglGin, "graph x", "edges batch num_graphs x"),
    "dgl_rgcn": (
        lambda: DglStack(*_pair(ew.nn.RelGraphConv, RELATIONS, "basis", 2)),
        "graph x types",
        "edges x types",
    ),
}


def randomised(model, seed=0):
    """No bias is 0 and no statistic 1, so that leaving one out shows."""
    torch.manual_seed(seed)
    for name, tensor in model.state_dict().items():
        if tensor.is_floating_point():
            tensor.uniform_(0.5, 1.5) if name.endswith("_var") else tensor.normal_(0, 0.4)
    return model.eval()


def build(name, seed=0):
    return randomised(MODELS[name][0](), seed)


def arguments(name, data):
    return tuple(getattr(data, field) for field in MODELS[name][1].split())


def c_inputs(name, data):
    return [getattr(data, field) for field in MODELS[name][2].split()]


def assert_close(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=2e-4, atol=2e-4, check_stride=False)
