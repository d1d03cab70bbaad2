"""A loader brings the same batches to a GPU as to the CPU."""

import pytest
import torch
from cuda_checks import from_cuda, random_graph

import edgewise as ew
from edgewise.dataloading import DataLoader, NeighborSampler, Sampler, as_edge_prediction_sampler
from edgewise.dataloading.negative_sampler import GlobalUniform, Uniform
from edgewise.graphs.lazy import is_pending
from edgewise.nn import SAGEConv


@pytest.fixture
def g():
    graph = random_graph(30, 120)
    graph.ndata["feat"], graph.ndata["unused"] = torch.randn(2, 30, 32)
    graph.edata["w"] = torch.rand(120)
    return graph


def epoch(g, indices, sampler, **options):
    ew.seed(3)
    return list(DataLoader(g, indices, sampler, batch_size=5, shuffle=True, **options))


@pytest.mark.parametrize(
    ("home", "ids_on", "options"),
    [
        ("cpu", "cpu", {"device": "cuda"}),
        ("cpu", "cpu", {"device": 0, "use_prefetch_thread": False}),
        ("cpu", "cuda", {"use_uva": True, "num_workers": 2}),
        ("cuda", "cuda", {}),
    ],
)
def test_a_layer_trains_on_delivered_blocks(g, home, ids_on, options):
    sampler, layer = (
        NeighborSampler([3], prob="w", prefetch_node_feats=["feat"]),
        SAGEConv(32, 2, "mean"),
    )

    def step(inputs, outputs, blocks):
        (block,) = blocks
        features = block.srcdata["feat"].requires_grad_()
        h = layer.to(block.device)(block, features, block.edata["w"])
        return inputs, outputs, block.edges(), h, torch.autograd.grad(h.square().sum(), features)

    wanted = [step(*batch) for batch in epoch(g, range(8), sampler)]
    batches = epoch(g.to(home), torch.arange(8, device=ids_on), sampler, **options)
    sources = batches[0][2][0]._frames[0]
    assert is_pending(sources, "unused") and not is_pending(sources, "feat")
    torch.testing.assert_close(from_cuda([step(*batch) for batch in batches]), wanted)


@pytest.mark.parametrize("home", ["cpu", "cuda"])
@pytest.mark.parametrize("negative", [Uniform(2), GlobalUniform(2)])
def test_pair_graphs_are_delivered(g, home, negative):
    sampler = as_edge_prediction_sampler(
        NeighborSampler([2]), "reverse_id", torch.arange(120).flip(0), None, negative, ["w"]
    )

    def tensors(inputs, pairs, negatives, blocks):
        return inputs, pairs.edata["w"], pairs.edges(), negatives.edges(), blocks[0].edata[ew.EID]

    found = [tensors(*batch) for batch in epoch(g.to(home), range(8), sampler, device="cuda")]
    wanted = [tensors(*batch) for batch in epoch(g, range(8), sampler)]
    torch.testing.assert_close(from_cuda(found), wanted)


def test_the_loaders_thread_uses_the_stream_of_the_loop(g):
    class Where(Sampler):
        def sample(self, g, indices):
            return torch.cuda.current_stream()

    with torch.cuda.stream(side := torch.cuda.Stream()):
        assert epoch(g, [0], Where(), device="cuda") == [side]
