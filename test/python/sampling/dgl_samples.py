"""Prints samples that leave nothing to chance. Real DGL runs it, and so does Edgewise."""

import inspect
import json
import random

import dgl
import torch

SIGNATURES = """sampling.sample_neighbors sampling.sample_neighbors_fused sampling.select_topk
sampling.sample_neighbors_biased sampling.neighbor.sample_etype_neighbors to_block
transforms.to_block sort_csr_by_tag transforms.sort_csc_by_tag"""
# What Edgewise lets a caller leave out, in favour of `etypes`.
OPTIONAL = {("sample_etype_neighbors", "etype_offset"), ("sample_etype_neighbors", "fanout")}


def scene(rng, idtype):
    counts = {"a": 9, "b": 6}
    edges = {
        (src, name, dst): tuple(
            [rng.randrange(counts[end]) for _ in range(30)] for end in (src, dst)
        )
        for src, name, dst in [("a", "r", "a"), ("a", "s", "b"), ("b", "t", "a")]
    }
    h = dgl.heterograph(edges, counts, idtype=idtype)
    for etype in h.etypes:
        # DGL leaves ties open.
        h.edges[etype].data["w"] = weights = torch.tensor(rng.sample(range(-9, 90), 30)).float()
        h.edges[etype].data["p"] = weights.relu() * (weights % 3)
    g = dgl.graph(edges["a", "r", "a"], num_nodes=9, idtype=idtype)
    g.edata.update(h.edges["r"].data)
    nodes = {t: torch.tensor(rng.sample(range(n), 4), dtype=idtype) for t, n in counts.items()}
    return g, h, nodes


def edges(g, in_order=False):
    found = {}
    for relation in g.canonical_etypes:
        ends, fields = g.edges(etype=relation), g.edges[relation].data
        if g.is_block:
            sides = g.srcnodes[relation[0]], g.dstnodes[relation[2]]
            ends = [side.data[dgl.NID][end.long()] for side, end in zip(sides, ends)]  # noqa: B905
        rows = torch.stack([fields[dgl.EID], *ends, fields["w"].to(g.idtype)], 1).tolist()
        found[relation[1]] = rows if in_order else sorted(rows), str(fields[dgl.EID].dtype)
    return found, [g.num_src_nodes(), g.num_dst_nodes()]


def block(g):
    sides = [g.srcnodes[t] for t in g.srctypes] + [g.dstnodes[t] for t in g.dsttypes]
    return edges(g, in_order=True), [side.data[dgl.NID].tolist() for side in sides]


def samples(g, h, nodes, edge_dir, rng):
    seeds, sampling = nodes["a"], dgl.sampling
    excluded = torch.tensor(rng.sample(range(30), 9), dtype=g.idtype)
    fanouts = {"r": -1, "s": 0, "t": 99}
    yield edges(g.sample_neighbors(seeds, -1, edge_dir))
    yield edges(g.sample_neighbors(seeds, 99, edge_dir, "p", exclude_edges=excluded))
    # DGL ignores the edges to exclude under a relation's short name.
    by_type = {("b", "t", "a"): excluded}
    yield edges(h.sample_neighbors(nodes, fanouts, edge_dir, "p", exclude_edges=by_type))
    yield edges(
        g.sample_etype_neighbors(seeds, [0, 9, 20, 30], torch.tensor([-1, 0, 99]), edge_dir)
    )
    for ascending in False, True:
        yield edges(sampling.select_topk(g, 2, "w", None, edge_dir, ascending))
        yield edges(
            sampling.select_topk(h, {"r": 1, "s": -1, "t": 3}, "w", nodes, edge_dir, ascending)
        )
    sort = dgl.sort_csc_by_tag if edge_dir == "in" else dgl.sort_csr_by_tag
    tagged = sort(g, torch.tensor([rng.randrange(3) for _ in range(8)] + [2], dtype=g.idtype))
    yield tagged.ndata["_TAG_OFFSET"].tolist()
    yield [array.tolist() for array in tagged.adj_tensors("csc" if edge_dir == "in" else "csr")]
    yield edges(tagged.sample_neighbors_biased(seeds, -1, torch.tensor([1.0, 0, 2]), edge_dir))
    if edge_dir == "in":
        yield block(dgl.to_block(h))
        yield block(dgl.to_block(h.in_subgraph(nodes), nodes, include_dst_in_src=False))
        yield block(dgl.to_block(g.in_subgraph(seeds), seeds))
        # DGL shuffles a node's edges even when it takes them all.
        yield edges(g.long().sample_neighbors_fused(seeds.long(), -1))


def main():
    results = {}
    for seed in range(8):
        rng = random.Random(seed)
        for edge_dir in "in", "out":
            made = scene(rng, torch.int32 if seed % 2 else torch.int64)
            for index, sample in enumerate(samples(*made, edge_dir, rng)):
                results[f"seed {seed}, {edge_dir}, sample {index}"] = sample
    for name in SIGNATURES.split():
        function = eval(f"dgl.{name}")
        results[name] = [
            [each.name, None if (function.__name__, each.name) in OPTIONAL else str(each.default)]
            for each in inspect.signature(function).parameters.values()
            if each.kind != each.KEYWORD_ONLY
        ]
    print(json.dumps(results))


if __name__ == "__main__":
    main()
