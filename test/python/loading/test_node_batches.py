"""Batches of nodes: which ones, with which blocks and fields, and how a seed fixes them."""

import itertools
import mmap
import os

import numpy as np
import pytest
import torch
from loader_scenes import PLAYS, ByHand, check_blocks, ids_of, plain_graph, typed_graph

import edgewise as ew
from edgewise.dataloading import DataLoader, MultiLayerFullNeighborSampler, NeighborSampler, Sampler
from edgewise.nn import SAGEConv


class Echo(Sampler):
    def sample(self, g, indices):
        return indices


@pytest.mark.parametrize("idtype", [torch.int32, torch.int64])
@pytest.mark.parametrize("make", [lambda: NeighborSampler([3, 2]), ByHand])
def test_an_epoch_has_each_node_once_with_its_blocks(idtype, make):
    g, nodes = plain_graph(idtype), torch.arange(3, 48, dtype=idtype)
    seen = []
    for inputs, outputs, blocks in DataLoader(g, nodes, make(), batch_size=8, shuffle=True):
        check_blocks(g, blocks, [3, 2])
        assert inputs.dtype == outputs.dtype == idtype
        assert inputs.tolist() == ids_of(blocks[0].srcnodes, "_N")
        assert outputs.tolist() == ids_of(blocks[-1].dstnodes, "_N")
        assert torch.equal(blocks[0].srcdata["feat"], g.ndata["feat"][inputs])
        seen += outputs.tolist()
    assert sorted(seen) == nodes.tolist() != seen


@pytest.mark.parametrize("fanout", [2, -1, {"follows": 1, "plays": 0, "played-by": -1}])
def test_a_batch_of_several_types_names_those_that_it_has(fanout):
    g, nodes = typed_graph(), {"user": [4, 2, 9], "game": np.array([7, 1, 0, 3])}
    batches = list(DataLoader(g, nodes, NeighborSampler([fanout] * 2), batch_size=2))
    outputs = [{kind: ids.tolist() for kind, ids in batch[1].items()} for batch in batches]
    assert outputs == [
        {"user": [4, 2]},
        {"user": [9], "game": [7]},
        {"game": [1, 0]},
        {"game": [3]},
    ]
    for inputs, _, blocks in batches:
        check_blocks(g, blocks, [fanout] * 2)
        assert all(inputs[t].tolist() == ids_of(blocks[0].srcnodes, t) for t in g.ntypes)


def test_lengths_and_contents_for_every_small_size():
    for count, size, drop_last in itertools.product(range(8), range(1, 5), [False, True]):
        wanted = [list(range(count))[start : start + size] for start in range(0, count, size)]
        wanted = [batch for batch in wanted if len(batch) == size or not drop_last]
        loader = DataLoader(None, range(count), Echo(), batch_size=size, drop_last=drop_last)
        assert [batch.tolist() for batch in loader] == wanted and len(loader) == len(wanted)


def test_ready_batches_and_rows_of_indices_reach_the_sampler():
    pairs = torch.arange(6).view(3, 2)
    assert [b.tolist() for b in DataLoader(None, pairs, Echo(), batch_size=2)][1] == [[4, 5]]
    ready = torch.utils.data.DataLoader(range(5), batch_size=3)
    assert [b.tolist() for b in DataLoader(None, ready, Echo())] == [[0, 1, 2], [3, 4]]


@pytest.mark.parametrize("aggregator", ["mean", "gcn", "pool"])
@pytest.mark.parametrize("weighted", [False, True])
def test_full_neighbourhoods_give_the_whole_graphs_results_and_gradients(aggregator, weighted):
    torch.manual_seed(0)
    g, nodes = plain_graph(), torch.tensor([7, 3, 41, 20])
    layers = torch.nn.ModuleList([SAGEConv(4, 4, aggregator), SAGEConv(4, 2, aggregator)])

    def outcome(graphs, rows):
        h = graphs[0].srcdata["feat"]
        for layer, graph in zip(layers, graphs, strict=True):
            h = layer(graph, h, graph.edata["w"] if weighted else None)
        return h[rows], torch.autograd.grad(h[rows].square().sum(), list(layers.parameters()))

    ((_, _, blocks),) = DataLoader(g, nodes, MultiLayerFullNeighborSampler(2), batch_size=4)
    torch.testing.assert_close(
        outcome(blocks, slice(None)), outcome([g, g], nodes), rtol=1e-4, atol=1e-4
    )


@pytest.mark.parametrize("option", ["prob", "mask"])
def test_edges_of_no_weight_are_never_drawn(option):
    g = plain_graph()
    allowed = g.edata["w"] > 0.5
    g.edata["p"] = allowed if option == "mask" else allowed * g.edata["w"]
    sampler = NeighborSampler([3], replace=True, **{option: "p"})
    ((_, _, (block,)),) = DataLoader(g, g.nodes(), sampler, batch_size=50)
    assert allowed[block.edata[ew.EID]].all()
    assert block.num_edges() == 3 * len(g.edges()[1][allowed].unique())


def two_epochs(sampler, seed, **options):
    ew.seed(seed)
    loader = DataLoader(plain_graph(), range(50), sampler, batch_size=9, shuffle=True, **options)
    epochs = [[], []]
    for epoch in epochs:
        for _, outputs, blocks in loader:
            epoch.append((outputs.tolist(), [block.edata[ew.EID].tolist() for block in blocks]))
            ew.rand_graph(3, 2)  # The loop's own draws do not disturb the loader's.
    return epochs


@pytest.mark.parametrize("sampler", [NeighborSampler([3, 2]), ByHand()])
def test_a_seed_fixes_the_batches_however_they_are_prepared(sampler):
    wanted = two_epochs(sampler, 5, use_prefetch_thread=False)
    assert wanted[0] != wanted[1] and wanted != two_epochs(sampler, 6)
    for options in {}, {"num_workers": 3}, {"num_workers": 2, "prefetch_factor": 1}:
        assert two_epochs(sampler, 5, **options) == wanted
    ew.ir.set_num_threads(3)
    try:
        assert two_epochs(sampler, 5, use_prefetch_thread=False) == wanted
    finally:
        ew.ir.set_num_threads(0)


def test_each_batch_draws_anew():
    loader = DataLoader(plain_graph(), [*range(50)] * 3, NeighborSampler([2]), batch_size=50)
    assert len({tuple(blocks[0].edata[ew.EID].tolist()) for _, _, blocks in loader}) == 3


def test_a_generator_takes_the_place_of_the_seed():
    runs = [
        two_epochs(NeighborSampler([2]), seed, generator=torch.Generator().manual_seed(1))
        for seed in (1, 2)
    ]
    assert runs[0] == runs[1]


@pytest.mark.parametrize(("count", "drop_last"), [(11, False), (11, True), (2, False), (0, False)])
def test_processes_get_equal_shares_of_one_shuffle(monkeypatch, count, drop_last):
    monkeypatch.setattr(torch.distributed, "get_world_size", lambda: 3)

    def epochs_of(rank):
        monkeypatch.setattr(torch.distributed, "get_rank", lambda: rank)
        ew.seed(rank)
        loader = DataLoader(
            None, range(count), Echo(), use_ddp=True, shuffle=True, drop_last=drop_last
        )
        epochs = [[int(batch) for batch in loader] for _ in range(2)]
        loader.set_epoch(1)
        assert [int(batch) for batch in loader] == epochs[1] and len(loader) == len(epochs[1])
        return epochs

    first, second = zip(*map(epochs_of, range(3)), strict=True)
    assert first != second or count < 3
    for shares in first, second:
        assert {len(set(share)) for share in shares} == {(count + 2 * (not drop_last)) // 3}
        assert len(set(itertools.chain(*shares))) == (count // 3 * 3 if drop_last else count)


def test_only_the_named_fields_are_gathered_ahead():
    g = typed_graph()
    sampler = NeighborSampler(
        [-1, -1],
        prefetch_node_feats={"user": ["feat"]},
        prefetch_labels=["label"],
        prefetch_edge_feats={"plays": ["w"]},
    )
    ((_, _, (first, last)),) = DataLoader(g, {"user": [1], "game": [2]}, sampler, batch_size=2)
    for view, kinds in (g.nodes, g.ntypes), (g.edges, g.etypes):
        for kind in kinds:
            for value in view[kind].data.values():
                value.fill_(-7)

    def was_early(view, kind, name):
        return bool((view[kind].data[name] != -7).all())

    assert was_early(first.srcnodes, "user", "feat") and not was_early(
        first.srcnodes, "game", "feat"
    )
    assert all(was_early(last.dstnodes, ntype, "label") for ntype in g.ntypes)
    assert was_early(first.edges, PLAYS, "w") and was_early(last.edges, PLAYS, "w")
    assert not was_early(last.srcnodes, "user", "feat") and not was_early(
        last.edges, "follows", "w"
    )


@pytest.mark.parametrize(
    "make",
    [
        lambda x: x,
        lambda x: x.half(),
        lambda x: x.bfloat16(),
        lambda x: x[:, ::2],
        lambda x: x.requires_grad_(),
        lambda x: x.view(-1, 10, 7),
    ],
)
def test_wide_rows_are_prefetched_exactly(make):
    g, table = typed_graph(), torch.randn(12, 70)
    table[:, :3] = torch.tensor([torch.nan, -torch.inf, -0.0])
    g.nodes["game"].data["wide"] = table = make(table)
    sampler = NeighborSampler([0], prefetch_node_feats=["wide"])
    batches = DataLoader(g, {"user": [0, 1, 2], "game": [7, 11, 0]}, sampler, batch_size=3)
    for ids, (_, _, (block,)) in zip([[], [7, 11, 0]], batches, strict=True):
        rows = block.srcnodes["game"].data["wide"]
        torch.testing.assert_close(rows, table[ids], rtol=0, atol=0, equal_nan=True)
        assert rows.requires_grad == table.requires_grad
        assert torch.equal(rows.signbit(), table[ids].signbit())


def test_a_sample_of_any_shape_gets_its_marked_fields_by_id():
    class Bare(Sampler):
        def sample(self, g, indices):
            part = ew.graph(([], []), num_nodes=len(indices))
            part.ndata[ew.NID] = indices
            ew.set_node_lazy_features(part, ["feat"])
            return {"parts": [part], "note": "kept"}

    g = plain_graph()
    (batch,) = DataLoader(g, [5, 2], Bare(), batch_size=2)
    assert torch.equal(batch["parts"][0].ndata["feat"], g.ndata["feat"][[5, 2]])
    assert batch["note"] == "kept"


def mapped_pages(path):
    """How many pages of a file this process has touched, over all its mappings of it."""
    total, is_inside = 0, False
    with open("/proc/self/smaps") as lines:
        for line in lines:
            if not line.split()[0].endswith(":"):
                is_inside = line.rstrip().endswith(str(path))
            elif is_inside and line.startswith("Rss:"):
                total += int(line.split()[1]) * 1024 // mmap.PAGESIZE
    return total


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["r", "r+", "tensor"])
def test_of_a_mapped_file_only_the_batchs_rows_are_read(tmp_path, kind):
    count, path = 2**18, tmp_path / "feat.npy"
    written = np.lib.format.open_memmap(path, "w+", np.float32, (count, 1024))  # 1 GiB of holes
    written[[5, count - 1], :2] = [[1, 2], [3, 4]]
    del written
    array = np.load(path, mmap_mode="r" if kind == "r" else "r+")
    g = ew.graph(([count - 1], [5]))
    g.ndata["feat"] = torch.from_numpy(array) if kind == "tensor" else array
    ((_, _, (block,)),) = DataLoader(g, [5], NeighborSampler([1], prefetch_node_feats=["feat"]))
    assert block.srcdata["feat"][:, :2].tolist() == [[1, 2], [3, 4]]
    assert 0 < mapped_pages(path) < count // 50


def test_a_write_to_a_read_only_map_stays_in_memory(tmp_path):
    np.save(tmp_path / "feat.npy", np.arange(12.0).reshape(4, 3))
    g = ew.graph(([0], [1]))
    g.ndata["feat"] = np.load(tmp_path / "feat.npy", mmap_mode="r")[1::2, 1:]
    g.ndata["feat"] += 100
    assert g.ndata["feat"].tolist() == [[104, 105], [110, 111]]
    assert np.load(tmp_path / "feat.npy").max() == 11


def test_cores_are_divided_and_given_back():
    class Where(Sampler):
        def sample(self, g, indices):
            return os.sched_getaffinity(0)

    loader, before = DataLoader(None, [0], Where(), num_workers=1), os.sched_getaffinity(0)
    threads = torch.get_num_threads()
    with loader.enable_cpu_affinity([min(before)], [max(before)], verbose=False):
        assert list(loader) == [{min(before)}] and os.sched_getaffinity(0) == {max(before)}
    assert list(loader) == [before] and torch.get_num_threads() == threads


@pytest.mark.parametrize(
    ("indices", "sampler", "options", "message"),
    [
        ([4, 17, 17], {}, {"batch_size": 3}, "17"),
        ([50], {}, {}, "50"),
        ([0.5], {}, {}, "0.5"),
        (torch.ones(50, dtype=torch.bool), {}, {}, "got a mask"),
        (7, {}, {}, "got 7"),
        ({7}, {}, {}, r"got \{7}"),
        (iter([]), {}, {"shuffle": True}, "list_iterator needs a shuffle method"),
        ({"film": [0]}, {}, {}, "film"),
        ([0], {"fanouts": []}, {}, r"got \[\]"),
        ([0], {"fanouts": 5}, {}, "got 5"),
        ([0], {"prob": "w", "mask": "m"}, {}, "'w' and 'm'"),
        ([0], {"prefetch_labels": ["age"]}, {}, "no node field 'age'"),
        ([0], {"prefetch_edge_feats": ["feat"]}, {}, "no edge field 'feat'"),
        ([0], {}, {"batch_size": 0}, "batch_size .* got 0"),
        ([0], {}, {"num_workers": -1}, "num_workers .* got -1"),
        ([0], {}, {"prefetch_factor": 0}, "prefetch_factor .* got 0"),
        ([0], {}, {"device": "meta"}, "meta"),
        ([0], {}, {"use_ddp": True}, "process group"),
    ],
)
def test_bad_input_is_named(indices, sampler, options, message):
    with pytest.raises(ew.DGLError, match=message):
        sampler = NeighborSampler(**{"fanouts": [2]} | sampler)
        list(DataLoader(plain_graph(), indices, sampler, **options))


def test_whole_graphs_come_one_by_one_without_a_batch_size():
    g = plain_graph()
    ((graph, label),) = ew.dataloading.GraphDataLoader([(g, 4)], batch_size=None)
    assert graph is g and label == 4


def test_an_unknown_option_is_named():
    with pytest.raises(TypeError, match="batchsize"):
        DataLoader(plain_graph(), [0], Echo(), batchsize=4, persistent_workers=True)
