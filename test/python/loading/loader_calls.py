"""Prints, as JSON, what ``dgl.dataloading`` gives where nothing is left to chance."""

import functools
import inspect
import json

import dgl
import torch
from dgl.dataloading import DataLoader, MultiLayerFullNeighborSampler, as_edge_prediction_sampler

SIGNED = """
dataloading.DataLoader dataloading.NeighborSampler dataloading.MultiLayerNeighborSampler
dataloading.MultiLayerFullNeighborSampler dataloading.BlockSampler dataloading.Sampler.sample
dataloading.BlockSampler.sample dataloading.BlockSampler.sample_blocks set_src_lazy_features
dataloading.as_edge_prediction_sampler dataloading.DataLoader.enable_cpu_affinity
dataloading.negative_sampler.Uniform dataloading.negative_sampler.GlobalUniform
sampling.global_uniform_negative_sampling
"""


def signature(path):
    found = functools.reduce(getattr, path.split("."), dgl)
    parameters = inspect.signature(found.__init__ if inspect.isclass(found) else found).parameters
    return [[name, repr(each.default)] for name, each in parameters.items()]


def described(value):
    """Only a block's destinations have an order that both libraries promise."""
    if isinstance(value, dict):
        return {str(kind): described(ids) for kind, ids in value.items()}
    if isinstance(value, list | tuple):
        return [described(item) for item in value]
    if isinstance(value, torch.Tensor):
        return sorted(value.tolist())
    found = {"is_block": value.is_block, "idtype": str(value.idtype)}
    for relation in value.canonical_etypes:
        sides = (value.srcnodes, value.dstnodes) if value.is_block else (value.nodes,) * 2
        columns = [value.edges[relation].data.get("w", torch.zeros(value.num_edges(relation)))]
        for side, ntype, end in zip(sides, relation[::2], value.edges(etype=relation), strict=True):
            columns.append(side[ntype].data[dgl.NID][end.long()])
            found[f"{relation} {len(columns)}"] = described(side[ntype].data[dgl.NID])
        found[str(relation)] = sorted(zip(*(column.tolist() for column in columns), strict=True))
    return found


def fixed_pairs(g, ids):
    if isinstance(ids, dict):
        return {relation: fixed_pairs(g, each) for relation, each in ids.items()}
    return ids % 5, ids % 3


ids = torch.arange(24)
src, dst = ids * 7 % 17, ids * ids % 11
plain = dgl.graph((torch.cat([src, dst]), torch.cat([dst, src])))
typed = dgl.heterograph(
    {("a", "ab", "b"): (src, dst), ("b", "ba", "a"): (dst, src), ("a", "aa", "a"): (dst, src)}
)
for graph in plain, typed:
    for relation in graph.canonical_etypes:
        graph.edges[relation].data["w"] = torch.arange(graph.num_edges(relation)) / 2

full = MultiLayerFullNeighborSampler(2, fused=False)
edges = functools.partial(as_edge_prediction_sampler, full)
CASES = {
    "nodes": (plain, ids[:11], full),
    "typed nodes": (typed, {"b": ids[:5], "a": ids[3:9]}, full),
    "edges": (plain, ids[5:15], edges()),
    "self": (plain, ids[5:15], edges("self", negative_sampler=fixed_pairs)),
    "reverse_id": (plain, ids[5:15], edges("reverse_id", torch.arange(48).roll(24))),
    "reverse_types": (
        typed,
        {"ab": ids[:6], "ba": ids[9:12]},
        edges("reverse_types", None, {"ab": "ba", "ba": "ab"}, fixed_pairs),
    ),
}
results = {path: signature(path) for path in SIGNED.split()}
for name, case in CASES.items():
    for drop_last in False, True:
        loader = DataLoader(*case, batch_size=4, drop_last=drop_last)
        results[f"{name}, {drop_last}"] = [len(loader), described(list(loader))]
print(json.dumps(results))
