"""The mini-batch examples learn, and compile only in their first step. Nothing is downloaded."""

import statistics

import pytest
import torch
from loader_scenes import plain_graph
from torch.nn import functional as F

import edgewise as ew
from benchmarks.graphs import data_file
from edgewise.capture.tracing import Tracer
from edgewise.dataloading import DataLoader, NeighborSampler
from edgewise.nn import GATConv, SAGEConv
from examples import citations, link_prediction, sage

pytestmark = [
    pytest.mark.filterwarnings("error::edgewise.FallbackWarning"),
    pytest.mark.usefixtures("offline"),
]


@pytest.fixture
def small_graph(monkeypatch):
    monkeypatch.setattr(citations, "load", lambda: ("a graph", citations.generate(240, 7, 20)))


def test_the_sage_example_learns(small_graph, capsys):
    accuracy = sage.main(["--epochs", "8"])
    # Guessing gets 14%.
    assert accuracy > 0.7 and f"test accuracy {accuracy:.1%}" in capsys.readouterr().out


def test_the_link_example_learns(small_graph, capsys):
    area = link_prediction.main(["--epochs", "4"])
    # Guessing gets 0.5. A fifth of this graph's links are noise, and the others follow classes.
    assert area > 0.7 and f"test AUC {area:.3f}" in capsys.readouterr().out


def test_the_link_example_holds_out_both_directions():
    graphs = link_prediction.split_links(citations.generate(30, 7, 5))
    known, linked, unlinked = ({*map(frozenset, torch.stack(g.edges()).T.tolist())} for g in graphs)
    assert linked and known.isdisjoint(linked) and unlinked.isdisjoint(known | linked)


def test_nothing_is_compiled_or_captured_after_the_first_batch(monkeypatch):
    events = []
    for owner, name in (ew.ir, "compile"), (Tracer, "trace"):
        function = getattr(owner, name)

        def counted(*arguments, event=name, function=function, **options):
            events.append(event)
            return function(*arguments, **options)

        monkeypatch.setattr(owner, name, counted)

    # The first batch has one seed, and the next two have no edges.
    g = ew.add_nodes(plain_graph(), 2)
    batches = [[3], [50], [51, 4], range(30), range(8, 13)]
    g.ndata["feat"] = torch.randn(52, 37)
    sampler = NeighborSampler([3, 2, 2], prefetch_node_feats=["feat"])
    loader = DataLoader(g, map(torch.tensor, batches), sampler, use_prefetch_thread=False)
    first, second = SAGEConv(37, 13, "mean"), GATConv(13, 11, 1, allow_zero_in_degree=True)
    counts = []
    for _, _, (outer, middle, inner) in loader:
        inner.srcdata["h"] = second(middle, first(outer, outer.srcdata["feat"]))
        inner.update_all(
            lambda edges: {"m": edges.src["h"].tanh() * edges.data["w"][:, None, None]},
            lambda nodes: {"h": nodes.mailbox["m"].amax(1)},
        )
        inner.dstdata["h"].sum().backward()
        counts.append(len(events))
    assert {*events} == {"compile", "trace"} and counts == [counts[0]] * len(batches)


def full_graph_accuracy(g, seed):
    """The example's model and optimiser, with neither sampling nor a loader."""
    torch.manual_seed(seed)
    features, labels = g.ndata["feat"], g.ndata["label"]
    train, val, test = (g.ndata[f"{split}_mask"] for split in ("train", "val", "test"))
    model, outcomes = sage.SAGE(features.shape[1], 7), []
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)
    for _ in range(200):
        optimizer.zero_grad()
        F.cross_entropy(model.train()([g, g], features)[train], labels[train]).backward()
        optimizer.step()
        with torch.no_grad():
            logits = model.eval()([g, g], features)
        accuracy = (logits.argmax(1) == labels)[test].float().mean()
        outcomes.append((F.cross_entropy(logits[val], labels[val]).item(), accuracy.item()))
    return min(outcomes)[1]


@pytest.mark.slow
@pytest.mark.skipif(not data_file("cora").exists(), reason="needs cora.npz in EDGEWISE_DATA")
def test_mini_batches_come_within_two_points_of_the_full_graph_on_cora():
    name, g = citations.load()
    whole = statistics.mean(full_graph_accuracy(g, seed) for seed in range(5))
    sampled = statistics.mean(sage.main(["--seed", str(seed)]) for seed in range(5))
    print(f"Full graph {whole:.1%}, mini-batches {sampled:.1%}")
    assert name == "Cora" and whole > 0.79 and sampled == pytest.approx(whole, abs=0.02)
