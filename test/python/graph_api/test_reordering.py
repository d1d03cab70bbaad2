"""``reorder_graph`` renumbers a graph and changes nothing else."""

from random import Random

import pytest
import torch

import edgewise as ew


def random_graph(num_nodes=30, num_edges=100, idtype=torch.int64):
    torch.manual_seed(num_edges)
    ends = torch.randint(max(num_nodes, 1), (2, num_edges))
    g = ew.graph(tuple(ends), num_nodes=num_nodes, idtype=idtype)
    g.ndata["x"], g.edata["w"] = torch.randn(num_nodes, 2), torch.randn(num_edges)
    return g


@pytest.mark.parametrize("sizes", [(30, 100, torch.int32), (30, 100), (3, 0), (0, 0)])
@pytest.mark.parametrize("edge_order", ["src", "dst", "custom"])
@pytest.mark.parametrize("node_order", [None, "degree", "rcmk", "custom"])
def test_it_is_the_same_graph_in_the_order_asked_for(node_order, edge_order, sizes):
    g = random_graph(*sizes)
    config = {"nodes_perm": torch.randperm(sizes[0]), "edges_perm": torch.randperm(sizes[1])}
    new = ew.reorder_graph(g, node_order, edge_order, permute_config=config)
    nodes, edges = new.ndata[ew.NID], new.edata[ew.EID]
    assert new.idtype == nodes.dtype == edges.dtype == g.idtype
    assert sorted(nodes.tolist()) == list(range(sizes[0]))
    assert sorted(edges.tolist()) == list(range(sizes[1]))
    assert all(map(torch.equal, (nodes[end] for end in new.edges()), (e[edges] for e in g.edges())))
    assert torch.equal(new.ndata["x"], g.ndata["x"][nodes])
    assert torch.equal(new.edata["w"], g.edata["w"][edges])

    if node_order == "degree":
        assert (new.in_degrees().diff() <= 0).all()
    elif node_order != "rcmk":
        assert torch.equal(nodes.long(), config["nodes_perm"] if node_order else g.nodes().long())
    if edge_order == "custom":
        assert torch.equal(edges.long(), config["edges_perm"])
    else:
        keys = list(zip(new.edges()[edge_order == "dst"].tolist(), edges.tolist(), strict=True))
        assert keys == sorted(keys)


def test_cuthill_mckee_straightens_a_shuffled_path():
    torch.manual_seed(0)
    path = torch.randperm(50)
    new = ew.reorder_graph(ew.graph((path[:-1], path[1:])), "rcmk", store_ids=False)
    assert (torch.sub(*new.edges()).abs() == 1).all() and not new.ndata and not new.edata


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["metis"], "node_permute_algo must be one of .* got 'metis'"),
        ([None, None], "edge_permute_algo must be one of"),
        (["custom"], r"needs permute_config\['nodes_perm'\]"),
        (["custom", "src", True, {"nodes_perm": [0] * 30}], "got 30 of which 1 differ"),
        ([None, "custom", True, {"edges_perm": [0, 1]}], "each of 100 ids once, got 2"),
    ],
)
def test_a_wrong_order_is_refused(arguments, message):
    with pytest.raises(ew.DGLError, match=message):
        ew.reorder_graph(random_graph(), *arguments)


def test_several_types_are_refused():
    with pytest.raises(ew.DGLError, match="needs a homogeneous graph"):
        ew.reorder_graph(ew.rand_bipartite("u", "e", "v", 2, 2, 2))


def test_rcmk_breaks_ties_as_dgl_does():
    """The expected order is that of DGL 2.2.1."""
    random = Random(1)
    src, dst = ([random.randrange(8) for _ in range(20)] for _ in range(2))
    new = ew.reorder_graph(ew.graph((src, dst), num_nodes=8), "rcmk")
    assert new.ndata[ew.NID].tolist() == [7, 5, 3, 6, 1, 4, 0, 2]
