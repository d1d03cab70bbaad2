"""Layers with their options and inputs, for either library. As a script it records real DGL."""

import inspect
import sys
from typing import Any, NamedTuple

import torch
from torch import nn

NODES, DESTINATIONS, EDGES = 12, 7, 41


def make_graph(dgl, kind):
    """Every kind has parallel edges, and all but "holes" and "edgeless" an edge into each node."""
    generator = torch.Generator().manual_seed(0)
    receivers = DESTINATIONS if kind in ("block", "bipartite", "holes") else NODES
    src = torch.randint(1, NODES, (EDGES,), generator=generator)
    dst = torch.randint(receivers, (EDGES,), generator=generator)
    dst[:receivers] = torch.randperm(receivers, generator=generator)
    src[-1], dst[-1] = src[-2], dst[-2]
    if kind == "loopless":
        src = torch.where(src == dst, (src + 1) % NODES, src)
    if kind == "block":
        return dgl.create_block((src, dst), NODES, DESTINATIONS)
    if kind == "bipartite":
        return dgl.heterograph({("a", "to", "b"): (src, dst)}, {"a": NODES, "b": DESTINATIONS})
    if kind == "edgeless":
        src, dst = src[:0], dst[:0]
    if kind == "crowded":
        src, dst = (torch.ones(NODES, NODES).triu(-3) > 0).nonzero().unbind(1)
    graph = dgl.graph((src, dst), num_nodes=NODES)
    if kind == "batch":
        return dgl.batch([graph, dgl.graph(([0, 1, 2, 2], [1, 2, 0, 1]))])
    return graph.int() if kind == "int32" else graph


class Later(NamedTuple):
    """An argument that is a module, and so is made anew with each layer."""

    make: Any


class Case(NamedTuple):
    layer: str
    args: tuple
    options: dict
    # By argument name: a constant, or ("src" | "dst" | "edge" | "weight" | ..., *row shape).
    inputs: dict
    graph: str
    training: bool
    dtype: torch.dtype

    def __str__(self):
        extras = [name for name in self.inputs if "feat" not in name]
        options = [
            f"{name}={value}" if isinstance(value, str | int) else name
            for name, value in self.options.items()
        ]
        args = [arg for arg in self.args if isinstance(arg, str)]
        mode = [] if self.training else ["eval"]
        return "-".join([self.layer, self.graph, *args, *options, *extras, *mode])

    def make_layer(self, library):
        torch.manual_seed(0)
        args = [arg.make() if isinstance(arg, Later) else arg for arg in self.args]
        layer = getattr(library.nn, self.layer)(*args, **self.options)
        return layer.to(self.dtype).train(self.training)

    def make_inputs(self, graph):
        generator = torch.Generator().manual_seed(1)
        rows = {"src": graph.num_src_nodes(), "dst": graph.num_dst_nodes()}

        def make(recipe):
            if isinstance(recipe, list):
                return tuple(map(make, recipe))
            if not isinstance(recipe, tuple):
                return recipe
            kind, *shape = recipe
            if kind in ("type", "node type", "sorted type"):
                count = rows["src"] if kind == "node type" else graph.num_edges()
                types = torch.randint(*shape, (count,), generator=generator)
                return types.sort().values if kind == "sorted type" else types
            shape = shape if kind == "matrix" else [rows.get(kind, graph.num_edges()), *shape]
            value = torch.rand(shape, generator=generator, dtype=torch.float64)
            return (value + 0.2 if kind == "weight" else 3 * value - 1.5).to(self.dtype)

        return {name: make(recipe) for name, recipe in self.inputs.items()}


def case(layer, *args, on="plain", training=True, dtype=torch.float32, takes=None, **options):
    return Case(layer, args, options, takes or FEAT, on, training, dtype)


def mlp(*widths, norm=nn.Identity):
    first, hidden, last = widths
    return Later(
        lambda: nn.Sequential(
            nn.Linear(first, hidden), norm(hidden), nn.Tanh(), nn.Linear(hidden, last)
        )
    )


FEAT = {"feat": ("src", 6)}
PAIR = {"feat": [("src", 6), ("dst", 5)]}
EVEN_PAIR = {"feat": [("src", 6), ("dst", 6)]}
WEIGHTED = {**FEAT, "edge_weight": ("weight",)}
ATTENTION = {**FEAT, "get_attention": True}
NODE_FEAT = {"node_feat": ("src", 6)}
WITH_EDGES = {**FEAT, "edge_feat": ("edge", 6)}
EFEAT = {**FEAT, "efeat": ("edge", 2)}
FILTERED = {"node_feats": ("src", 6), "edge_feats": ("edge", 2)}
POINTS = {**NODE_FEAT, "coord_feat": ("src", 3)}
WEIGHTS = {"edge_weight": ("weight",)}
TYPED = {**FEAT, "etypes": ("type", 4)}
NORMED = {**TYPED, "norm": ("weight", 1)}
HGT_INPUTS = {"x": ("src", 6), "ntype": ("node type", 3), "etype": ("type", 4)}
ALLOW = {"allow_zero_in_degree": True}
USUAL_PNA = case(
    *("PNAConv", 6, 6, ["mean", "max", "min", "std"]),
    *(["identity", "amplification", "attenuation"], 1.5),
    on="batch",
    takes=NODE_FEAT,
)

CASES = [
    case("GraphConv", 6, 4),
    case("GraphConv", 6, 8, norm="left", bias=False, on="int32", takes=WEIGHTED),
    case("GraphConv", 6, 4, norm="right", activation=torch.tanh, on="block"),
    case("GraphConv", 6, 4, norm="none", on="bipartite", takes=PAIR),
    case("GraphConv", 6, 4, weight=False, takes={**FEAT, "weight": ("matrix", 6, 4)}),
    case("GraphConv", 6, 4, **ALLOW, on="holes", takes={"feat": ("src", 2, 6)}),
    case("GraphConv", 6, 4, **ALLOW, on="edgeless"),
    case("SAGEConv", 6, 4, "mean", on="holes", takes=WEIGHTED),
    case("SAGEConv", 6, 8, "mean", bias=False, norm=torch.sin, activation=torch.tanh, on="block"),
    case("SAGEConv", (6, 5), 4, "mean", on="bipartite", takes=PAIR),
    case("SAGEConv", 6, 4, "gcn", on="block", takes=WEIGHTED),
    case("SAGEConv", 6, 8, "gcn", on="holes"),
    case("SAGEConv", 6, 4, "gcn", bias=False, on="bipartite", takes=EVEN_PAIR),
    case("SAGEConv", 6, 4, "pool", on="holes", takes=WEIGHTED),
    case("SAGEConv", 6, 4, "lstm", on="holes", takes=WEIGHTED),
    case("SAGEConv", (6, 5), 4, "lstm", on="bipartite", takes=PAIR),
    case("SAGEConv", 6, 4, "lstm", on="edgeless"),
    case("GATConv", 6, 3, 2),
    case("GATConv", 6, 3, 2, residual=True, activation=torch.tanh, on="block"),
    case("GATConv", (6, 5), 3, 2, residual=True, on="bipartite", takes=PAIR),
    case("GATConv", 6, 3, 2, bias=False, on="bipartite", takes=EVEN_PAIR),
    case("GATConv", 6, 4, 1, negative_slope=0.5, **ALLOW, on="holes", takes=WEIGHTED),
    case("GATConv", 6, 3, 2, takes=WEIGHTED | ATTENTION),
    case("GATConv", 6, 3, 2, feat_drop=0.5, attn_drop=0.5, training=False),
    case("GATConv", 6, 3, 2, residual=True, takes={"feat": ("src", 4, 6)}),
    case("GATConv", 6, 3, 2, **ALLOW, on="edgeless"),
    case("GATv2Conv", 6, 3, 2, residual=True, activation=torch.tanh, on="block"),
    case("GATv2Conv", 6, 3, 2, share_weights=True, bias=False, **ALLOW, on="holes"),
    case("GATv2Conv", (6, 5), 3, 2, residual=True, on="bipartite", takes=PAIR),
    case("GATv2Conv", 6, 3, 2, takes=ATTENTION),
    case("DotGatConv", 6, 3, 2, on="block"),
    case("DotGatConv", (6, 5), 3, 2, on="bipartite", takes=PAIR),
    case("DotGatConv", 6, 3, 2, **ALLOW, on="holes", takes=ATTENTION),
    case("GINConv", on="holes"),
    case("GINConv", mlp(6, 5, 4), "max", init_eps=0.3, learn_eps=True, on="block"),
    case("GINConv", None, "mean", init_eps=0.3, activation=torch.tanh, takes=WEIGHTED),
    case("GINEConv", on="holes", takes={**NODE_FEAT, "edge_feat": ("edge", 6)}),
    case(
        "GINEConv",
        mlp(6, 5, 4),
        learn_eps=True,
        on="bipartite",
        takes={"node_feat": EVEN_PAIR["feat"], "edge_feat": ("edge", 6)},
    ),
    case("EdgeConv", 6, 4, on="block"),
    case("EdgeConv", 6, 4, batch_norm=True, **ALLOW, on="holes"),
    case("EdgeConv", 6, 4, batch_norm=True, on="bipartite", takes=EVEN_PAIR),
    case("EdgeConv", 6, 4, batch_norm=True, training=False),
    case("GatedGraphConv", 6, 8, 2, 1, bias=False, on="holes"),
    case("GatedGraphConv", 6, 6, 3, 3, takes={**FEAT, "etypes": ("type", 3)}),
    case("GatedGCNConv", 6, 6, 6, takes=WITH_EDGES),
    case("GatedGCNConv", 6, 6, 6, dropout=0.5, residual=False, training=False, takes=WITH_EDGES),
    case(
        *("GatedGCNConv", 6, 2, 4),
        batch_norm=False,
        activation=None,
        on="holes",
        takes={**FEAT, "edge_feat": ("edge", 2)},
    ),
    # In f64, because DGL's variance is a difference of squares, which loses digits.
    USUAL_PNA._replace(dtype=torch.float64),
    case(
        *("PNAConv", 6, 4, ["sum", "var"], ["attenuation"], 2),
        num_towers=2,
        edge_feat_size=2,
        on="holes",
        training=False,
        takes={**NODE_FEAT, "edge_feat": ("edge", 2)},
    ),
    # An odd moment of two messages is 0, where its root has no slope; so more edges, and f64.
    case(
        *("PNAConv", 6, 6, ["moment3", "moment4", "moment5"], ["identity"], 1.0),
        residual=False,
        on="crowded",
        dtype=torch.float64,
        takes=NODE_FEAT,
    ),
    case("APPNPConv", 3, 0.2, on="holes"),
    case("APPNPConv", 2, 0.2, edge_drop=0.5, training=False, on="holes", takes=WEIGHTED),
    case("SGConv", 6, 4, k=2, norm=torch.tanh, **ALLOW, on="holes"),
    case("SGConv", 6, 4, k=3, bias=False, takes=WEIGHTED),
    case("NNConv", 6, 3, mlp(2, 4, 18), on="holes", takes=EFEAT),
    case("NNConv", 6, 3, mlp(2, 4, 18), "max", residual=True, on="block", takes=EFEAT),
    case("NNConv", (6, 5), 5, mlp(2, 4, 30), "sum", True, on="bipartite", takes=EFEAT | PAIR),
    case("NNConv", 6, 3, mlp(2, 4, 18, norm=nn.BatchNorm1d), bias=False, takes=EFEAT),
    case("CFConv", 6, 2, 5, 4, on="holes", takes=FILTERED),
    case("CFConv", 6, 2, 5, 4, on="bipartite", takes=FILTERED | {"node_feats": PAIR["feat"]}),
    case("EGNNConv", 6, 5, 4, on="loopless", takes=POINTS),
    case("EGNNConv", 6, 5, 4, 2, on="loopless", takes={**POINTS, "edge_feat": ("edge", 2)}),
    # From 256 elements on, a matrix is multiplied in segments.
    case("RelGraphConv", 6, 48, 4, on="holes", takes=NORMED),
    case("RelGraphConv", 6, 96, 5, "bdd", 2, on="block", takes=NORMED),
    # Most of these types have no edge.
    case("RelGraphConv", 6, 4, 30, "basis", 3, layer_norm=True, on="block", takes=NORMED),
    case("RelGraphConv", 6, 4, 4, "bdd", 2, activation=torch.tanh, on="int32", takes=TYPED),
    case(
        "RelGraphConv", 6, 4, 4, "basis", bias=False, self_loop=False, on="bipartite", takes=TYPED
    ),
    case(
        *("RelGraphConv", 6, 4, 4),
        dropout=0.5,
        training=False,
        takes={**NORMED, "etypes": ("sorted type", 1, 3), "presorted": True},
    ),
    case("RelGraphConv", 6, 4, 4, on="edgeless", takes=NORMED),
    case("HGTConv", 6, 3, 2, 3, 4, dropout=0.0, on="holes", takes=HGT_INPUTS),
    case("HGTConv", 6, 12, 2, 5, 30, use_norm=True, training=False, on="block", takes=HGT_INPUTS),
    case("EdgeWeightNorm", on="holes", takes=WEIGHTS),
    case("EdgeWeightNorm", "both", 0.1, on="block", takes=WEIGHTS),
    case("EdgeWeightNorm", "right", 0.1, takes=WEIGHTS),
    case("EdgeWeightNorm", "none", takes=WEIGHTS),
    case("SumPooling", on="batch"),
    case("AvgPooling", on="batch"),
    case("MaxPooling", on="batch"),
    case("GlobalAttentionPooling", mlp(6, 3, 1)),
    case("GlobalAttentionPooling", mlp(6, 3, 1), mlp(6, 5, 4), on="batch", takes=ATTENTION),
]


def disturb(layer):
    """Moves every parameter and statistic, so that a bias of 0 or a scale of 1 hides nothing."""
    generator = torch.Generator().manual_seed(2)
    for value in layer.state_dict().values():
        if value.is_floating_point():
            value += 0.5 * torch.rand(value.shape, generator=generator) - 0.25
    return layer


def snapshot(layer):
    return {name: value.clone() for name, value in layer.state_dict().items()}


def observe(layer, inputs, call):
    """The results of ``call(**inputs)``, all gradients, and the layer's state afterwards."""
    leaves = dict(layer.named_parameters())
    for name, given in inputs.items():
        for index, value in enumerate(given if isinstance(given, tuple) else [given]):
            if isinstance(value, torch.Tensor) and value.is_floating_point():
                leaves[f"{name}[{index}]"] = value.requires_grad_()
    results = call(**inputs)
    results = results if isinstance(results, tuple) else (results,)
    sum((r * torch.arange(r.numel()).sin().view(r.shape)).sum() for r in results).backward()
    return {
        **{f"result {index}": result.detach() for index, result in enumerate(results)},
        **{
            f"gradient of {name}": torch.zeros_like(leaf) if leaf.grad is None else leaf.grad
            for name, leaf in leaves.items()
        },
        **snapshot(layer),
    }


def assert_agree(ours, expected):
    assert ours.keys() == expected.keys()
    for name, value in ours.items():
        # A gradient that sums terms of both signs is as exact as its terms, not as their sum.
        scale = max(1, float(expected[name].abs().max())) if value.numel() else 1
        tolerance = scale * (1e-9 if value.dtype == torch.float64 else 2e-5)
        torch.testing.assert_close(
            {name: value}, {name: expected[name]}, rtol=0, atol=tolerance, check_dtype=False
        )


def signatures(layer):
    """The names and defaults of the constructor's and the call's arguments."""
    return [
        (name, getattr(parameter.default, "__name__", parameter.default))
        for method in (layer.__init__, layer.forward)
        for name, parameter in inspect.signature(method).parameters.items()
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD
    ]


def record(dgl, case):
    layer, graph = case.make_layer(dgl), make_graph(dgl, case.graph)
    initial, state = snapshot(layer), snapshot(disturb(layer))
    seen = observe(layer, case.make_inputs(graph), lambda **inputs: layer(graph, **inputs))
    return {"signatures": signatures(layer), "initial": initial, "state": state, "seen": seen}


if __name__ == "__main__":
    import dgl
    import dgl.nn

    torch.save([record(dgl, case) for case in CASES], sys.argv[1])
