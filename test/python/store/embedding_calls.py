"""Trains node embeddings through DGL's names, and prints all that can be seen of them."""

import json

import dgl
import torch
from dgl.nn.pytorch import NodeEmbedding
from dgl.optim import SparseAdagrad, SparseAdam

seen = []
for number, make in enumerate([SparseAdam, SparseAdagrad]):
    start = torch.linspace(-1, 1, 60).view(12, 5)
    embedding = NodeEmbedding(12, 5, f"edgewise_test_{number}", lambda t, s=start: t.copy_(s))
    assert isinstance(embedding, dgl.nn.NodeEmbedding)
    optimizer = make([embedding], lr=0.1, eps=0.01)
    for step in range(6):
        ids = torch.arange(7) ** 2 * (step + 1) % 11
        loss = embedding(ids).sin().sum() + embedding(ids[:3]).square().sum()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    saved = optimizer.state_dict()
    arrays = [embedding.weight, embedding.all_get_embedding(), *saved["state"][embedding.name]]
    facts = [embedding.rank, embedding.world_size, saved["param_groups"]]
    seen.append([[*facts, [str(a.dtype) for a in arrays]], [a.tolist() for a in arrays]])
print(json.dumps(seen))
