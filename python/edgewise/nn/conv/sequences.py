"""An LSTM over each node's messages. It cannot be compiled, so PyTorch runs it by degree."""

import torch
from torch import Tensor, nn

from edgewise.adjacency import degree_buckets
from edgewise.graphs.dglgraph import DGLGraph
from edgewise.graphs.fields import check_rows


def last_lstm_states(
    lstm: nn.LSTM, graph: DGLGraph, feat: Tensor, edge_weight: Tensor | None
) -> Tensor:
    """For each destination, the last state over its sources' rows by edge id, or 0 without any."""
    structure = graph.structure
    check_rows(feat, structure.num_src, "feat", graph.device)
    nodes, edges, shapes = degree_buckets(structure)
    messages = feat.index_select(0, structure.end("src")[edges])
    if edge_weight is not None:
        check_rows(edge_weight, structure.num_edges, "edge_weight", graph.device)
        weights = edge_weight.index_select(0, edges)
        messages = messages * (weights[:, None] if weights.dim() == 1 else weights)
    result = feat.new_zeros(structure.num_dst, lstm.hidden_size)
    if not shapes:
        return result
    runs = torch.split(messages, [count * degree for count, degree in shapes])
    states = [
        lstm(torch.unflatten(run, 0, shape))[1][0][-1]
        for run, shape in zip(runs, shapes, strict=True)
    ]
    return result.index_copy(0, nodes, torch.cat(states).to(result.dtype))
