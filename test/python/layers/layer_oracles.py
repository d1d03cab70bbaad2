"""Each layer's formula in plain PyTorch, named after the layer.

An oracle takes the edges, the layer for its parameters, the constructor's arguments and the inputs.
"""

import math

import torch
from torch.nn.functional import leaky_relu, pad, silu, softplus


class Edges:
    def __init__(self, graph):
        self.src, self.dst = (ids.long() for ids in graph.edges())
        self.num_src, self.num_dst = graph.num_src_nodes(), graph.num_dst_nodes()
        self.sizes = graph.batch_num_nodes().tolist() if graph.is_homogeneous else None

    def pair(self, feat):
        return feat if isinstance(feat, tuple) else (feat, feat[: self.num_dst])

    def each(self, reduce, messages):
        """``reduce`` of each node's messages, or 0 for a node without any."""
        nothing = torch.zeros_like(reduce(messages.new_ones(1, *messages.shape[1:])))
        boxes = [messages[self.dst == node] for node in range(self.num_dst)]
        return torch.stack([reduce(box) if len(box) else nothing for box in boxes])

    def reduce(self, name, messages):
        return self.each(REDUCERS[name], messages)

    def degrees(self, weight=None):
        """For each edge, the total weight out of its source and into its destination."""
        weight = torch.ones(len(self.src), dtype=torch.float64) if weight is None else weight
        return [(ends[:, None] == ends).double() @ weight for ends in (self.src, self.dst)]


def moment(box, order):
    value = ((box - box.mean(0)) ** order).mean(0)
    return value.sign() * (value.abs() + 1e-30) ** (1 / order)


REDUCERS = {
    "sum": lambda box: box.sum(0),
    "mean": lambda box: box.mean(0),
    "max": lambda box: box.max(0).values,
    "min": lambda box: box.min(0).values,
    "var": lambda box: box.var(0, correction=0),
    "std": lambda box: (box.var(0, correction=0) + 1e-30).sqrt(),
    "moment3": lambda box: moment(box, 3),
    "moment4": lambda box: moment(box, 4),
    "moment5": lambda box: moment(box, 5),
}


def weigh(rows, weight):
    return rows if weight is None else rows * weight.reshape(-1, *[1] * (rows.dim() - 1))


def maybe(function, value):
    return value if function is None else function(value)


def GraphConv(e, layer, o, feat, weight=None, edge_weight=None):
    out_of, into = e.degrees()
    divisor = {"both": (out_of * into).sqrt(), "left": out_of, "right": into, "none": into**0}
    messages = weigh(weigh(e.pair(feat)[0][e.src], edge_weight), 1 / divisor[o.norm])
    h = e.reduce("sum", messages) @ (layer.weight if o.weight else weight)
    return maybe(o.activation, h + layer.bias if o.bias else h)


def SAGEConv(e, layer, o, feat, edge_weight=None):
    h_src, h_dst = e.pair(feat)
    kind = o.aggregator_type
    messages = weigh((layer.fc_pool(h_src).relu() if kind == "pool" else h_src)[e.src], edge_weight)
    if kind == "gcn":
        count = torch.bincount(e.dst, minlength=e.num_dst)[:, None] + 1
        h = layer.fc_neigh((e.reduce("sum", messages) + h_dst) / count)
        h = h + layer.bias if o.bias else h
    else:
        reducers = {**REDUCERS, "pool": REDUCERS["max"], "lstm": lambda box: layer.lstm(box)[0][-1]}
        h = layer.fc_neigh(e.each(reducers[kind], messages)) + layer.fc_self(h_dst)
    return maybe(o.norm, maybe(o.activation, h))


def attend(e, layer, o, feat, score, get_attention, edge_weight=None):
    def heads(h):
        return h.unflatten(-1, (o.num_heads, o.out_feats))

    h_src, h_dst = e.pair(feat)
    fc_src, fc_dst = [layer.fc] * 2 if hasattr(layer, "fc") else [layer.fc_src, layer.fc_dst]
    z_src, z_dst = heads(fc_src(h_src))[e.src], heads(fc_dst(h_dst))[e.dst]
    exps = score(z_src, z_dst).unsqueeze(-1).exp()
    attention = weigh(exps / e.reduce("sum", exps)[e.dst], edge_weight)
    h = e.reduce("sum", attention * z_src)
    if getattr(o, "residual", False):
        h = h + heads(layer.res_fc(h_dst))
    if "bias" in layer.state_dict():
        h = h + heads(layer.bias)
    h = maybe(getattr(o, "activation", None), h)
    return (h, attention) if get_attention else h


def GATConv(e, layer, o, feat, edge_weight=None, get_attention=False):
    def score(u, v):
        vector = torch.cat([layer.attn_l, layer.attn_r], -1)
        return leaky_relu((torch.cat([u, v], -1) * vector).sum(-1), o.negative_slope)

    return attend(e, layer, o, feat, score, get_attention, edge_weight)


def GATv2Conv(e, layer, o, feat, get_attention=False):
    def score(u, v):
        return torch.einsum("ehd,hd->eh", leaky_relu(u + v, o.negative_slope), layer.attn[0])

    return attend(e, layer, o, feat, score, get_attention)


def DotGatConv(e, layer, o, feat, get_attention=False):
    def score(u, v):
        return torch.einsum("ehd,ehd->eh", u, v) / math.sqrt(o.out_feats)

    return attend(e, layer, o, feat, score, get_attention)


def GINConv(e, layer, o, feat, edge_weight=None):
    h_src, h_dst = e.pair(feat)
    h = (1 + layer.eps) * h_dst + e.reduce(o.aggregator_type, weigh(h_src[e.src], edge_weight))
    return maybe(o.activation, maybe(layer.apply_func, h))


def GINEConv(e, layer, o, node_feat, edge_feat):
    h_src, h_dst = e.pair(node_feat)
    h = (1 + layer.eps) * h_dst + e.reduce("sum", (h_src[e.src] + edge_feat).relu())
    return maybe(layer.apply_func, h)


def EdgeConv(e, layer, o, feat):
    h_src, h_dst = e.pair(feat)
    messages = layer.theta(h_dst[e.dst] - h_src[e.src]) + layer.phi(h_dst[e.dst])
    return e.reduce("max", layer.bn(messages) if o.batch_norm else messages)


def GatedGraphConv(e, layer, o, feat, etypes=None):
    h = pad(feat, (0, o.out_feats - o.in_feats))
    etypes = torch.zeros_like(e.src) if etypes is None else etypes
    for _ in range(o.n_steps):
        messages = [layer.linears[t](h[u]) for t, u in zip(etypes, e.src, strict=True)]
        h = layer.gru(e.reduce("sum", torch.stack(messages)), h)
    return h


def typed_matrices(linear):
    """The whole matrix of each type of a ``TypedLinear``."""
    if linear.regularizer == "basis":
        return (linear.coeff[:, :, None, None] * linear.W).sum(1)
    if linear.regularizer == "bdd":
        blocks = linear.W.view(linear.num_types, linear.num_bases, -1, linear.submat_out)
        return torch.stack([torch.block_diag(*each) for each in blocks])
    return linear.W


def by_type(linear, rows, types):
    return (rows[:, :, None] * typed_matrices(linear)[types]).sum(1)


def RelGraphConv(e, layer, o, feat, etypes, norm=None, presorted=False):
    h_src, h_dst = e.pair(feat)
    messages = by_type(layer.linear_r, h_src[e.src], etypes)
    h = e.reduce(
        "sum", messages * norm if norm is not None and norm.dim() == 2 else weigh(messages, norm)
    )
    h = layer.layer_norm_weight(h) if o.layer_norm else h
    h = h + layer.h_bias if o.bias else h
    return maybe(o.activation, h + h_dst @ layer.loop_weight if o.self_loop else h)


def HGTConv(e, layer, o, x, ntype, etype):
    k, q, v = (
        by_type(linear, x, ntype).split(o.head_size, 1)
        for linear in (layer.linear_k, layer.linear_q, layer.linear_v)
    )
    heads = []
    for i in range(o.num_heads):
        logits = (by_type(layer.relation_att[i], k[i][e.src], etype) * q[i][e.dst]).sum(1)
        weights = (logits * layer.relation_pri[i][etype] / math.sqrt(o.head_size)).exp()
        messages = by_type(layer.relation_msg[i], v[i][e.src], etype)
        heads.append(e.reduce("sum", weigh(messages, weights / e.reduce("sum", weights)[e.dst])))
    x, ntype = x[: e.num_dst], ntype[: e.num_dst]
    h, share = by_type(layer.linear_a, torch.cat(heads, 1), ntype), layer.skip[ntype].sigmoid()
    h = weigh(h, share) + weigh(x if x.shape == h.shape else x @ layer.residual_w, 1 - share)
    return layer.norm(h) if o.use_norm else h


def GatedGCNConv(e, layer, o, feat, edge_feat):
    edge = layer.D(feat)[e.src] + layer.E(feat)[e.dst] + layer.C(edge_feat)
    shares = edge.sigmoid() / (e.reduce("sum", edge.sigmoid())[e.dst] + 1e-6)
    h = layer.A(feat) + e.reduce("sum", shares * layer.B(feat)[e.src])
    if o.batch_norm:
        h, edge = layer.bn_node(h), layer.bn_edge(edge)
    h, edge = maybe(o.activation, h), maybe(o.activation, edge)
    if o.residual and o.input_feats == o.edge_feats == o.output_feats:
        return h + feat, edge + edge_feat
    return h, edge


def PNAConv(e, layer, o, node_feat, edge_feat=None):
    def reduce(box):
        powers = {"identity": 0, "amplification": 1, "attenuation": -1}
        factors = [(math.log(len(box) + 1) / o.delta) ** powers[name] for name in o.scalers]
        return torch.cat([f * REDUCERS[name](box) for f in factors for name in o.aggregators])

    sizes = torch.tensor([size for size in e.sizes for _ in range(size)]).to(node_feat)
    parts = []
    for tower, h in zip(layer.towers, node_feat.chunk(o.num_towers, 1), strict=True):
        inputs = [h[e.src], h[e.dst], *([edge_feat] if o.edge_feat_size else [])]
        h = tower.U(torch.cat([h, e.each(reduce, tower.M(torch.cat(inputs, 1)))], 1))
        parts.append(tower.batchnorm(h / sizes[:, None].sqrt()))
    h = leaky_relu(layer.mixing_layer[0](torch.cat(parts, 1)))
    return h + node_feat if o.residual and o.in_size == o.out_size else h


def symmetric_weights(e, edge_weight, eps=0):
    out_of, into = e.degrees(edge_weight)
    return weigh(((out_of + eps) * (into + eps)).rsqrt(), edge_weight)


def APPNPConv(e, layer, o, feat, edge_weight=None):
    h, weights = feat, symmetric_weights(e, edge_weight)
    for _ in range(o.k):
        h = (1 - o.alpha) * e.reduce("sum", weigh(h[e.src], weights)) + o.alpha * feat
    return h


def SGConv(e, layer, o, feat, edge_weight=None):
    into = torch.bincount(e.dst, minlength=e.num_dst).clamp(min=1).double()
    plain = (into[e.src] * into[e.dst]).rsqrt()
    weights = plain if edge_weight is None else symmetric_weights(e, edge_weight)
    for _ in range(o.k):
        feat = e.reduce("sum", weigh(feat[e.src], weights))
    return layer.fc(maybe(o.norm, feat))


def NNConv(e, layer, o, feat, efeat):
    h_src, h_dst = e.pair(feat)
    terms = h_src[e.src, :, None] * layer.edge_func(efeat).unflatten(1, (-1, o.out_feats))
    h = e.reduce(o.aggregator_type, terms).sum(1)
    return h + (layer.res_fc(h_dst) if o.residual else 0) + (layer.bias if o.bias else 0)


def CFConv(e, layer, o, node_feats, edge_feats):
    def dense(linear, value):
        return softplus(linear(value)) - math.log(2)

    filters = dense(layer.project_edge[2], dense(layer.project_edge[0], edge_feats))
    messages = layer.project_node(e.pair(node_feats)[0])[e.src] * filters
    return dense(layer.project_out[0], e.reduce("sum", messages))


def EGNNConv(e, layer, o, node_feat, coord_feat, edge_feat=None):
    def mlp(parts, value):
        return parts[2](silu(parts[0](value)))

    offset = coord_feat[e.src] - coord_feat[e.dst]
    distance = offset.norm(dim=1, keepdim=True)
    inputs = [node_feat[e.src], node_feat[e.dst], distance**2]
    m = silu(mlp(layer.edge_mlp, torch.cat(inputs + ([edge_feat] if o.edge_feat_size else []), 1)))
    moves = mlp(layer.coord_mlp, m) * offset / torch.where(distance > 0, distance, 1)
    h = mlp(layer.node_mlp, torch.cat([node_feat, e.reduce("sum", m)], 1))
    return h, coord_feat + e.reduce("mean", moves)


def EdgeWeightNorm(e, layer, o, edge_weight):
    if o.norm == "both":
        return symmetric_weights(e, edge_weight, o.eps)
    return edge_weight / (e.degrees(edge_weight)[1] + o.eps if o.norm == "right" else 1)


def pooling(name):
    return lambda e, layer, o, feat: torch.stack([*map(REDUCERS[name], feat.split(e.sizes))])


SumPooling, AvgPooling, MaxPooling = map(pooling, ["sum", "mean", "max"])


def GlobalAttentionPooling(e, layer, o, feat, get_attention=False):
    attention = torch.cat([gates.softmax(0) for gates in layer.gate_nn(feat).split(e.sizes)])
    pooled = SumPooling(e, layer, o, attention * maybe(layer.feat_nn, feat))
    return (pooled, attention) if get_attention else pooled
