"""Closed-over tensors that are read by index, or that have a row for each edge."""

import warnings

import pytest
import torch
from torch import nn

import edgewise as ew
import edgewise.function as fn
from edgewise import passing
from edgewise.structure import Structure
from message_passing.oracle import (
    NUM_EDGES,
    NUM_NODES,
    assert_agree,
    check_edges,
    check_update,
    leaf,
    make_graph,
    send,
    update,
)


def kinds(length):
    return {"kind": torch.randint(length, (NUM_NODES,))}, {
        "kind": torch.randint(length, (NUM_EDGES,))
    }


@pytest.mark.parametrize("length", [3, 1000])
def test_tables_by_integer_field(length):
    embedding, weights = nn.Embedding(length, 4, dtype=torch.float64), leaf(length, 4, 2)
    padded = nn.Embedding(length, 4, padding_idx=0, dtype=torch.float64)

    def message(edges):
        h = embedding(edges.src["kind"]) * padded(edges.data["kind"] % 2)
        scale = weights[:, 0].index_select(0, edges.dst["kind"])
        return {"m": torch.bmm(h[:, None], weights[edges.data["kind"] - 1])[:, 0] * scale}

    def reduce(nodes):
        return {"o": nodes.mailbox["m"].sum(1) + embedding(nodes.data["kind"])[:, :2]}

    parameters = {"embedding": embedding.weight, "padded": padded.weight, "weights": weights}
    check_update(*kinds(length), message, reduce, None, parameters)


@pytest.mark.parametrize("length", [3, 1000])
def test_an_index_made_of_an_edge_and_its_ends(length):
    table = leaf(length * 3, 2)

    def message(edges):
        by_id = table[(edges.edges()[1] + edges.edges()[2]) // 3]
        return {"m": table[edges.data["kind"] * 2 + edges.src["kind"]] * by_id}

    ndata, edata = kinds(length)
    check_edges(ndata, edata, message, {"table": table})
    graph = make_graph(ndata, edata)
    graph.apply_edges(message, [9, 2])
    torch.testing.assert_close(graph.edata["m"][[9, 2]], send(ndata, edata, message, [9, 2])["m"])


def test_take_along_dim_broadcasts_and_counts_from_the_end():
    def message(edges):
        h, index = edges.src["h"], edges.data["index"]
        return {"m": h.take_along_dim(index[:, None, None], dim=1), "rest": index % -2}

    edata = {"index": torch.arange(NUM_EDGES) % 6 - 3}
    check_edges({"h": leaf(NUM_NODES, 3, 4)}, edata, message)


def test_a_long_table_is_not_read_for_each_edge():
    table = torch.randn(1000, 4)
    report = ew.explain(make_graph(*kinds(1000)), lambda edges: {"m": table[edges.data["kind"]]})
    assert "1000" not in "".join(part.split(" loc(")[0] for part in report.steps[0].ir.split("\n"))


@pytest.mark.parametrize("length", [3, 1000])
@pytest.mark.parametrize("role", ["src", "data"])
def test_an_index_out_of_range_raises(length, role):
    embedding = nn.Embedding(length, 4)
    graph = make_graph(*kinds(length))
    for bad in (length, -1):
        graph.ndata["kind"][3] = graph.edata["kind"][3] = bad
        with pytest.raises(IndexError):
            graph.update_all(lambda e: {"m": embedding(getattr(e, role)["kind"])}, fn.sum("m", "o"))


def test_an_index_that_no_edge_reads_may_be_out_of_range():
    embedding, (ndata, _) = nn.Embedding(3, 4), kinds(3)
    ndata["kind"][6] = -1
    with pytest.warns(ew.FallbackWarning, match="out of range"):
        check_edges(ndata, {}, lambda edges: {"m": embedding(edges.src["kind"])})


def test_tensors_with_a_row_for_each_node_or_edge_fit_any_graph(traces):
    programs = set()
    for num_nodes, num_edges in [(20, 30), (21, 40), (35, 41), (50, 18)]:
        graph = ew.rand_graph(num_nodes, num_edges)
        src, dst = graph.edges()
        x, w = leaf(num_nodes, 2), leaf(num_edges, 1)

        def message(edges, x=x, w=w):
            u, v, e = edges.edges()
            return {"m": (x[u] - x[v]) * w[e]}

        def weighted(edges, w=w):
            return {"n": edges.data["m"] * w}

        traces.clear()
        for function in (message, weighted):
            programs.add(ew.explain(graph.apply_edges, function).steps[0].ir)
        expected = (x[src] - x[dst]) * w * w
        torch.testing.assert_close(
            *(torch.autograd.grad(n.square().sum(), (x, w)) for n in (graph.edata["n"], expected))
        )
    assert (traces, len(programs)) == ([], 2)
    with pytest.raises(RuntimeError, match="must match"):
        graph.apply_edges(lambda edges: weighted(edges, leaf(5, 1)))


@pytest.mark.parametrize("ids", [[10, 2, 7, 0], list(range(NUM_EDGES))[::-1]])
def test_a_tensor_from_outside_lines_up_with_the_edges_as_listed(ids):
    ndata, weights = {"h": leaf(NUM_NODES, 2)}, leaf(len(ids), 1)

    def reduce(nodes):
        return {"first": nodes.mailbox["m"][:, 0], "sum": nodes.mailbox["m"].sum(1)}

    graph = make_graph(ndata)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ew.FallbackWarning)
        graph.send_and_recv(ids, lambda edges: {"m": edges.src["h"] * weights}, reduce)
    edata = {"w": weights.new_zeros(NUM_EDGES, 1).index_copy(0, torch.tensor(ids), weights)}
    expected = update(ndata, edata, lambda e: {"m": e.src["h"] * e.data["w"]}, reduce, None, ids)
    assert_agree(graph.ndata, expected, {**ndata, "weights": weights})


def test_sources_and_destinations_may_differ():
    src, dst = torch.tensor([4, 0, 4, 2]), torch.tensor([1, 1, 0, 1])
    by_source, by_destination = torch.randn(5, 2), torch.randn(3, 2)

    def message(edges):
        return {"m": by_source[edges.edges()[0]]}

    def reduce(nodes):
        return {"o": nodes.mailbox["m"].sum(1) * by_destination[nodes.nodes()]}

    structure = Structure(src, dst, 5, 3, torch.int32)
    expected = torch.zeros(3, 2).index_add(0, dst, by_source[src]) * by_destination
    fields = passing.send_and_reduce(structure, {}, {}, {}, message, reduce)
    torch.testing.assert_close(fields, {"o": expected})
