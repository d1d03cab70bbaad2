"""Graphs for the loaders' tests, and a plain model of what their blocks must be."""

import threading

import torch

import edgewise as ew

FOLLOWS, PLAYS, PLAYED_BY = (
    ("user", "follows", "user"),
    ("user", "plays", "game"),
    ("game", "played-by", "user"),
)


def random_ends(num_src, num_dst, num_edges, seed):
    generator = torch.Generator().manual_seed(seed)
    return tuple(torch.randint(n, (num_edges,), generator=generator) for n in (num_src, num_dst))


def with_fields(g):
    generator = torch.Generator().manual_seed(0)
    for ntype in g.ntypes:
        count = g.num_nodes(ntype)
        g.nodes[ntype].data["feat"] = torch.randn(count, 4, generator=generator)
        g.nodes[ntype].data["label"] = torch.arange(count) % 3
    for etype in g.canonical_etypes:
        g.edges[etype].data["w"] = torch.rand(g.num_edges(etype), generator=generator)
    return g


def plain_graph(idtype=torch.int64):
    """Of its 400 edges, edge i + 200 is the reverse of edge i."""
    src, dst = random_ends(50, 50, 200, 0)
    ends = torch.cat([src, dst]), torch.cat([dst, src])
    return with_fields(ew.graph(ends, num_nodes=50, idtype=idtype))


def typed_graph(idtype=torch.int64):
    plays = random_ends(30, 12, 90, 1)
    edges = {FOLLOWS: random_ends(30, 30, 120, 2), PLAYS: plays, PLAYED_BY: plays[::-1]}
    return with_fields(ew.heterograph(edges, {"user": 30, "game": 12}, idtype=idtype))


def ids_of(view, kind):
    return view[kind].data[ew.NID].tolist()


def check_blocks(g, blocks, fanouts, excluded=None):
    """Each block has the graph's own edges, as many as its fanout allows, and feeds the next."""
    for number, (block, fanout) in enumerate(zip(blocks, fanouts, strict=True)):
        assert block.is_block and block.idtype == g.idtype
        for ntype in g.ntypes:
            sources, destinations = ids_of(block.srcnodes, ntype), ids_of(block.dstnodes, ntype)
            assert sources[: len(destinations)] == destinations
            assert len(set(sources)) == len(sources)
            assert not number or sources == ids_of(blocks[number - 1].dstnodes, ntype)
        for relation in g.canonical_etypes:
            src, dst = (end.tolist() for end in g.edges(etype=relation))
            sources = ids_of(block.srcnodes, relation[0])
            destinations = ids_of(block.dstnodes, relation[2])
            edges = ids_of(block.edges, relation)
            local_src, local_dst = (end.tolist() for end in block.edges(etype=relation))
            assert [sources[u] for u in local_src] == [src[e] for e in edges]
            assert [destinations[v] for v in local_dst] == [dst[e] for e in edges]
            banned = set((excluded or {}).get(relation, ()))
            assert len(set(edges)) == len(edges) and banned.isdisjoint(edges)
            limit = fanout[relation[1]] if isinstance(fanout, dict) else fanout
            for place, node in enumerate(destinations):
                own = {e for e, v in enumerate(dst) if v == node}
                most = len(own) if limit < 0 else min(limit, len(own))
                assert most - len(own & banned) <= local_dst.count(place) <= most


def loader_threads():
    return [thread for thread in threading.enumerate() if thread.name.startswith("edgewise-loader")]


class ByHand(ew.dataloading.BlockSampler):
    """A sampler as DGL's guide has users write one."""

    def sample_blocks(self, g, seed_nodes, exclude_eids=None):
        output_nodes, blocks = seed_nodes, []
        for fanout in 2, 3:
            frontier = g.sample_neighbors(seed_nodes, fanout, exclude_edges=exclude_eids)
            block = ew.to_block(frontier, seed_nodes)
            block.edata[ew.EID] = frontier.edata[ew.EID]
            seed_nodes = block.srcdata[ew.NID]
            blocks.insert(0, block)
        return seed_nodes, output_nodes, blocks
