"""What a model may do, each against the model itself on graphs of other sizes."""

import inspect
import re

import pytest
import torch
import torch_geometric.nn as pyg
import zoo
from torch import nn
from torch_geometric import utils
from torch_geometric.data import Batch, Data
from zoo import WIDTH, assert_close, randomised, sample

import edgewise as ew
from edgewise import function as fn


class Lambda(nn.Module):
    def __init__(self, function, **parts):
        super().__init__()
        self.function = function
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, *inputs):
        return self.function(self, *inputs)


def check(tmp_path, model, inputs_of, sizes=((61, 900, 5), (9, 6, 2), (4, 0, 1))):
    ew.export(randomised(model), inputs_of(sample(20, 70)), tmp_path, target="native")
    loaded = ew.load(tmp_path)
    for size in sizes:
        inputs = inputs_of(sample(*size, seed=1))
        with torch.no_grad():
            assert_close(loaded(*inputs), model(*inputs))
    return loaded


def plain(data):
    return data.x, data.edge_index


def weighted(data):
    return data.x, data.edge_index, data.types.float() + torch.arange(len(data.types)) % 3 + 1


def test_edge_values_go_with_their_edges_when_self_loops_are_replaced(tmp_path):
    def forward(m, x, edge_index, weight):
        return m.gcn(x, edge_index, weight), m.gat(x, edge_index, torch.stack([weight, -weight], 1))

    parts = {"gcn": pyg.GCNConv(WIDTH, 5), "gat": pyg.GATv2Conv(WIDTH, 2, heads=2, edge_dim=2)}
    check(tmp_path, Lambda(forward, **parts), weighted)


def test_rows_that_a_mask_has_chosen(tmp_path):
    def forward(m, x, edge_index, weight):
        heavy = edge_index[:, weight > 2]
        h, (edges, attention) = m.gat(x, heavy, return_attention_weights=True)
        positive = x[x[:, 0] > 0]
        return {"h": h, "rest": [edges, attention, positive, positive.sum(0) / positive.shape[0]]}

    check(tmp_path, Lambda(forward, gat=pyg.GATConv(WIDTH, 4)), weighted, [(61, 900), (9, 6)])


def test_chosen_rows_may_meet_another_input(tmp_path):
    def inputs_of(data):
        mask = data.x[:, 0] > 0
        return data.x, mask, data.x[: int(mask.sum())]

    model = Lambda(lambda m, x, mask, y: (x[mask] - y, x[mask].sum(0)))
    loaded = check(tmp_path, model, inputs_of, [(61, 900), (9, 6)])
    x, mask, _ = inputs_of(sample(9, 6))
    with pytest.raises(ValueError, match="a mask must choose as many rows"):
        loaded(x, mask, x)


def test_work_across_all_rows(tmp_path):
    def forward(m, x):
        sums = x.sum(), x.mean(0), x.std(0), x.amax(0), x.min(0).values, (x > 0).sum(0)
        return *sums, x.softmax(0), x.T @ x, x[0] - x[-1], x / len(x), m.norm(x), x.argmax(1)

    norm = nn.BatchNorm1d(WIDTH, track_running_stats=False)
    check(tmp_path, Lambda(forward, norm=norm), lambda data: (data.x,))


def test_normalisations_and_readouts_of_a_batch(tmp_path):
    def forward(m, x, edge_index, batch):
        h = m.graph_norm(m.layer_norm(m.conv(x, edge_index), batch), batch)
        return pyg.global_mean_pool(h, batch), m.pool(h, batch), pyg.global_add_pool(h, batch, 8)

    model = Lambda(
        forward,
        conv=pyg.TransformerConv(WIDTH, 3, heads=2),
        layer_norm=pyg.LayerNorm(6),
        graph_norm=pyg.GraphNorm(6),
        pool=pyg.aggr.AttentionalAggregation(nn.Linear(6, 1)),
    )
    check(tmp_path, model, lambda data: (*plain(data), data.batch))


def test_embeddings_and_constants(tmp_path):
    def forward(m, atoms, edge_index, types):
        h = m.atoms(atoms).sum(1) + m.atoms(atoms[:, 0]) * m.scale + m.other[:, m.columns]
        h = h + m.degrees(utils.degree(edge_index[1], len(h), torch.long).clamp(max=5))
        return m.fast(m.conv(h, edge_index, m.bonds(types)), edge_index, types)[:, m.columns[:2]]

    model = Lambda(
        forward,
        atoms=nn.Embedding(11, 4),
        degrees=nn.Embedding(6, 4),
        bonds=nn.Embedding(zoo.RELATIONS, 4),
        conv=pyg.GINEConv(nn.Linear(4, 16)),
        fast=pyg.FastRGCNConv(16, 16, zoo.RELATIONS),
        scale=nn.Buffer(torch.tensor([1.0, 2, 3, 4]), persistent=False),
        other=torch.arange(5.0)[None],
        columns=nn.Buffer(torch.tensor([4, 0, -2, 0])),
    )
    check(
        tmp_path,
        model,
        lambda data: ((data.x[:, :3].abs() * 9).long() % 11, data.edge_index, data.types),
    )


def test_a_model_with_an_embedding_for_each_node_fixes_only_that_count(tmp_path):
    def forward(m, edge_index, pairs):
        z = m.conv(m.nodes.weight, edge_index)
        return (z[pairs[0]] * z[pairs[1]]).sum(-1)

    model = Lambda(forward, nodes=nn.Embedding(20, 6), conv=pyg.GCNConv(6, 5))
    check(tmp_path, model, lambda data: (data.edge_index, data.edge_index[:, ::2]), [(20, 300)])


def test_hand_written_gathers_and_scatters(tmp_path):
    def forward(m, x, edge_index, types):
        src, dst = edge_index.flip(0)
        messages = x[src] * utils.softmax(x[dst, :1], dst)
        sums = x.clone().index_add_(0, dst, messages)
        least = x.scatter_reduce(0, dst[:, None].expand_as(messages), messages, "amin")
        by_type = x.new_ones(zoo.RELATIONS, WIDTH).index_reduce(0, types, messages, "mean")
        sums[x[:, 1] > 0] = 2
        return sums, least, by_type, x.gather(1, x.argmin(1, keepdim=True))

    check(tmp_path, Lambda(forward), lambda data: (*plain(data), data.types), [(61, 900), (9, 6)])


def test_one_edge_index_may_index_tensors_of_several_lengths(tmp_path):
    def forward(m, x, edge_index, longer):
        src, dst = edge_index
        sums = torch.zeros_like(longer).index_add(0, dst, x[src] + longer[src] + x[dst])
        return sums, x[(src + 3) % len(x)], x[dst][src]

    def inputs_of(data):
        return *plain(data), data.x.repeat(2, 1).flip(0)

    check(tmp_path, Lambda(forward), inputs_of, [(61, 900), (9, 30)])


@pytest.mark.parametrize(
    "function",
    [
        lambda m, x, y: x.sum(0) if len(x) == len(y) else y.sum(0),
        lambda m, x, y: y.mean(0) * (x + y).shape[0],
    ],
)
def test_counts_that_the_trace_took_for_equal_are_checked_in_each_call(tmp_path, function):
    loaded = check(tmp_path, Lambda(function), lambda data: (data.x, -data.x))
    x = sample(9, 6).x
    with pytest.raises(ValueError, match=r"rows of inputs.1. must be as many .* 9, got 1"):
        loaded(x, x[:1])


def test_pyg_data_cached_layers_and_training_mode(tmp_path):
    def batch_of(count):
        return Batch.from_data_list([Data(*plain(sample(5 + i, 9, seed=i))) for i in range(count)])

    def forward(m, data):
        return pyg.global_add_pool(m.drop(m.conv(data.x, data.edge_index)), data.batch)

    model = Lambda(forward, conv=pyg.GCNConv(WIDTH, 4, cached=True), drop=nn.Dropout())
    model(batch_of(3))
    ew.export(model, batch_of(3), tmp_path, target="native")
    assert model.drop.training and model.conv._cached_edge_index is not None
    model.eval().conv._cached_edge_index = None
    assert_close(ew.load(tmp_path)(batch_of(6)), model(batch_of(6)))


def test_pyg_with_two_kinds_of_node(tmp_path):
    def inputs_of(data):
        likes = torch.stack([data.edge_index[0], data.edge_index[1] // 2])
        x = {"user": data.x, "item": -data.x[: len(data.x) // 2 + 1]}
        return x, {("user", "likes", "item"): likes, ("item", "of", "user"): likes.flip(0)}

    relations = inputs_of(sample(9, 9))[1]
    check(tmp_path, pyg.HeteroConv({key: pyg.SAGEConv(WIDTH, 3) for key in relations}), inputs_of)


@pytest.mark.parametrize("drops_loops", [False, True])
def test_user_functions(tmp_path, drops_loops):
    def forward(m, g):
        def message(edges):
            return {"m": m.linear(edges.src["x"] - edges.dst["x"]) * edges.data["w"][:, None]}

        def reduce(nodes):
            box = nodes.mailbox["m"]
            closeness = (box * nodes.data["x"][:, None, :2]).sum(-1, keepdim=True).softmax(1)
            return {
                "h": (closeness * box).sum(1) / box.shape[1] ** 0.5,
                "first": box[:, 0] + m.bias,
            }

        g = ew.remove_self_loop(g) if drops_loops else g.local_var()
        g.update_all(message, reduce)
        g.apply_edges(fn.u_dot_v("h", "h", "score"))
        g.edata["a"] = ew.ops.edge_softmax(g, g.edata["score"])
        g.update_all(fn.u_mul_e("first", "a", "m"), fn.max("m", "top"))
        return g.ndata["top"], g.edata["a"], ew.sum_nodes(g, "h"), g.in_degrees()

    def inputs_of(data):
        graph = data.graph
        graph.ndata.update(x=data.x, unread=data.x)
        graph.edata["w"] = weighted(data)[2]
        return (graph,)

    model = Lambda(forward, linear=nn.Linear(WIDTH, 2), bias=nn.Parameter(torch.ones(2)))
    sizes = [(61, 900, 1), (9, 6, 1)]
    check(tmp_path, model, inputs_of, sizes)
    assert "unread" not in next(tmp_path.glob("*.h")).read_text()


def test_a_heterogeneous_graph(tmp_path):
    def inputs_of(data):
        src, dst, items = *data.edge_index, len(data.x) // 2 + 1
        edges = {("user", "likes", "item"): (src, dst // 2), ("user", "knows", "user"): (dst, src)}
        graph = ew.heterograph(edges, {"user": len(data.x), "item": items})
        return graph, {"user": data.x, "item": -data.x[:items]}

    layers = {name: ew.nn.SAGEConv(WIDTH, 3, "pool") for name in ("likes", "knows")}
    check(tmp_path, ew.nn.HeteroGraphConv(layers), inputs_of, [(61, 900), (9, 6)])


def sage_on_blocks(m, blocks, h):
    return m.second(blocks[1], m.first(blocks[0], h).relu())


def sage_layers():
    return {"first": ew.nn.SAGEConv(WIDTH, 6, "mean"), "second": ew.nn.SAGEConv(6, 3, "gcn")}


def test_blocks_as_inputs(tmp_path):
    def inputs_of(data):
        blocks = ew.sampling.sample_blocks(data.graph, torch.arange(1, 4), [3, 2], seed=1)
        return blocks, data.x[blocks[0].srcdata[ew.NID]]

    check(tmp_path, Lambda(sage_on_blocks, **sage_layers()), inputs_of, [(61, 900), (9, 6)])


def test_a_model_that_samples(tmp_path):
    sampler = ew.dataloading.NeighborSampler([4, 3])

    def forward(m, g, seeds):
        blocks = sampler.sample_blocks(g, seeds)[2]
        return sage_on_blocks(m, blocks, blocks[0].srcdata["x"]), blocks[0].srcdata[ew.NID]

    def inputs_of(data, count):
        graph = data.graph
        graph.ndata["x"] = data.x
        return graph, torch.arange(count).flip(0)

    model = randomised(Lambda(forward, **sage_layers()))
    loaded = ew.load(ew.export(model, inputs_of(sample(20, 70), 4), tmp_path, target="native"))
    inputs = inputs_of(sample(300, 5000), 17)
    for seed in (5, 6):
        ew.seed(seed)
        expected = model(*inputs)
        ew.seed(seed)
        assert_close(loaded(*inputs), expected)


def sorts(m, x, edge_index):
    return x.sort(0).values + 1


def branches_on_data(m, x, edge_index):
    return x if x.sum() > 0 else -x


def branches_on_a_count(m, x, edge_index):
    return x if len(x) < 100 else -x


def branches_on_an_even_count(m, x, edge_index):
    return x if len(x) % 2 == 0 else -x


def joins_two_sets_of_edges(m, x, edge_index):
    return x[torch.cat([edge_index, edge_index.flip(0)], 1)[0]]


def adds_loops_up_to_the_largest_id(m, x, edge_index):
    return x[utils.add_self_loops(edge_index)[0][0]]


def counts_back_from_the_largest_id(m, x, edge_index):
    return utils.degree(edge_index[0])[-1]


def fixes_a_count(m, x, edge_index):
    return x.view(20, WIDTH).index_select(0, edge_index[0])


def draws(m, x, edge_index):
    return nn.functional.dropout(x, 0.5)


def mixes_masks(m, x, edge_index):
    return x[x[:, 0] > 0] + x[x[:, 1] > 0]


def counts_nodes_by_their_ids(m, x, edge_index):
    return utils.degree(edge_index[0]).mean()


def densifies(m, x, edge_index):
    return utils.to_dense_adj(edge_index, max_num_nodes=len(x))


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (sorts, "sort cannot be exported: there is no rule"),
        (branches_on_data, "branches on the values"),
        (branches_on_a_count, "branches on a number of nodes"),
        (branches_on_an_even_count, "branches on a number of nodes"),
        (joins_two_sets_of_edges, "rows can be joined only"),
        (adds_loops_up_to_the_largest_id, "pass that number"),
        (counts_back_from_the_largest_id, "pass that number"),
        (fixes_a_count, "fixes a size of inputs.0. at 20"),
        (draws, "random numbers"),
        (mixes_masks, "masks"),
        (counts_nodes_by_their_ids, "pass that number"),
        (densifies, ""),
    ],
)
def test_a_refusal_names_the_users_line(tmp_path, function, reason):
    line = inspect.getsourcelines(function)[1] + 1
    with pytest.raises(ew.ExportError, match=f"{re.escape(__file__)}:{line}: .*{reason}"):
        ew.export(Lambda(function), plain(sample(20, 70)), tmp_path / "model")
    assert not (tmp_path / "model").exists()
