"""Every convolution in ``torch_geometric.nn``, with the inputs that it takes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import torch
import torch_geometric.nn as pyg
from torch import Tensor, nn

EDGE_WIDTH, TYPES, HEADS = 8, 4, 8
_RELATION = ("node", "to", "node")

# They import a package that PyG does not install.
NEED_PACKAGES = (
    *("CuGraphGATConv", "CuGraphRGCNConv", "CuGraphSAGEConv", "DynamicEdgeConv", "FusedGATConv"),
    *("GravNetConv", "PANConv", "SplineConv", "XConv"),
)


@dataclass
class Problem:
    """A graph and seeded data for it. ``batch`` has each node's graph."""

    edge_index: Tensor
    batch: Tensor
    width: int
    dtype: torch.dtype = torch.float32

    def _random(self, seed: int, *shape: int) -> Tensor:
        return torch.randn(shape, generator=torch.Generator().manual_seed(seed)).to(self.dtype)

    @cached_property
    def x(self) -> Tensor:
        return self._random(0, len(self.batch), self.width).requires_grad_()

    @cached_property
    def pos(self) -> Tensor:
        return self._random(1, len(self.batch), 3)

    @cached_property
    def edge_attr(self) -> Tensor:
        return self._random(2, self.edge_index.shape[1], EDGE_WIDTH)

    @cached_property
    def edge_type(self) -> Tensor:
        return self.edge_index.sum(0) % TYPES

    @cached_property
    def node_type(self) -> Tensor:
        return torch.arange(len(self.batch)) % TYPES

    @cached_property
    def mesh_index(self) -> Tensor:
        """Four neighbours for each node, in order."""
        own = torch.arange(len(self.batch)).repeat_interleave(4)
        return torch.stack([(own + 1 + torch.arange(len(own)) % 4) % len(self.batch), own])


class Layer(NamedTuple):
    """``make`` takes the width."""

    make: Callable[[int], nn.Module]
    inputs: Callable[[Problem], tuple[Any, ...]] = lambda p: (p.x, p.edge_index)


def _mlp(width: int, out: int) -> nn.Module:
    return nn.Sequential(nn.Linear(width, out), nn.ReLU(), nn.Linear(out, out))


def _dense(width: int, out: int) -> nn.Module:
    return nn.Sequential(nn.Linear(width, out), nn.ReLU())


def _with_attr(p: Problem) -> tuple[Any, ...]:
    return p.x, p.edge_index, p.edge_attr


def _with_type(p: Problem) -> tuple[Any, ...]:
    return p.x, p.edge_index, p.edge_type


def _with_pos(p: Problem) -> tuple[Any, ...]:
    return p.x, p.pos, p.edge_index


def _with_first(p: Problem) -> tuple[Any, ...]:
    return p.x, p.x.flip(1), p.edge_index


def _by_type(p: Problem) -> tuple[Any, ...]:
    return {"node": p.x}, {_RELATION: p.edge_index}


def _pna(w: int) -> Any:
    scalers, degrees = ["identity", "amplification", "attenuation"], torch.arange(9)
    return pyg.PNAConv(w, w, ["mean", "min", "max", "std"], scalers, degrees)


_METADATA = ["node"], [_RELATION]

LAYERS: dict[str, Layer] = {
    "AGNNConv": Layer(lambda w: pyg.AGNNConv()),
    "AntiSymmetricConv": Layer(pyg.AntiSymmetricConv),
    "APPNP": Layer(lambda w: pyg.APPNP(K=3, alpha=0.1)),
    "ARMAConv": Layer(lambda w: pyg.ARMAConv(w, w, num_stacks=2, num_layers=2)),
    "CGConv": Layer(lambda w: pyg.CGConv(w, EDGE_WIDTH), _with_attr),
    "ChebConv": Layer(lambda w: pyg.ChebConv(w, w, K=3)),
    "ClusterGCNConv": Layer(lambda w: pyg.ClusterGCNConv(w, w, diag_lambda=0.5)),
    "DirGNNConv": Layer(lambda w: pyg.DirGNNConv(pyg.SAGEConv(w, w))),
    "DNAConv": Layer(
        lambda w: pyg.DNAConv(w, heads=4, groups=4),
        lambda p: (torch.stack([p.x, p.x.flip(1)], 1), p.edge_index),
    ),
    "EdgeConv": Layer(lambda w: pyg.EdgeConv(_dense(2 * w, w))),
    "EGConv": Layer(lambda w: pyg.EGConv(w, w)),
    "FAConv": Layer(pyg.FAConv, _with_first),
    "FastRGCNConv": Layer(lambda w: pyg.FastRGCNConv(w, w, TYPES), _with_type),
    "FeaStConv": Layer(lambda w: pyg.FeaStConv(w, w, heads=2)),
    "FiLMConv": Layer(lambda w: pyg.FiLMConv(w, w)),
    "GATConv": Layer(lambda w: pyg.GATConv(w, w // HEADS, HEADS)),
    "GatedGraphConv": Layer(lambda w: pyg.GatedGraphConv(w, num_layers=2)),
    "GATv2Conv": Layer(lambda w: pyg.GATv2Conv(w, w // HEADS, HEADS)),
    "GCN2Conv": Layer(lambda w: pyg.GCN2Conv(w, alpha=0.1), _with_first),
    "GCNConv": Layer(lambda w: pyg.GCNConv(w, w)),
    "GENConv": Layer(lambda w: pyg.GENConv(w, w)),
    "GeneralConv": Layer(lambda w: pyg.GeneralConv(w, w, EDGE_WIDTH, attention=True), _with_attr),
    "GINConv": Layer(lambda w: pyg.GINConv(_mlp(w, w), train_eps=True)),
    "GINEConv": Layer(lambda w: pyg.GINEConv(_mlp(w, w), edge_dim=EDGE_WIDTH), _with_attr),
    "GMMConv": Layer(lambda w: pyg.GMMConv(w, w, EDGE_WIDTH, kernel_size=3), _with_attr),
    "GPSConv": Layer(
        lambda w: pyg.GPSConv(w, pyg.GINConv(_mlp(w, w))), lambda p: (p.x, p.edge_index, p.batch)
    ),
    "GraphConv": Layer(lambda w: pyg.GraphConv(w, w)),
    "HANConv": Layer(lambda w: pyg.HANConv(w, w, _METADATA, HEADS), _by_type),
    "HEATConv": Layer(
        lambda w: pyg.HEATConv(w, w, TYPES, TYPES, 4, EDGE_WIDTH, 4),
        lambda p: (p.x, p.edge_index, p.node_type, p.edge_type, p.edge_attr),
    ),
    "HeteroConv": Layer(lambda w: pyg.HeteroConv({_RELATION: pyg.SAGEConv(w, w)}), _by_type),
    "HGTConv": Layer(lambda w: pyg.HGTConv(w, w, _METADATA, HEADS), _by_type),
    "HypergraphConv": Layer(lambda w: pyg.HypergraphConv(w, w)),
    "LEConv": Layer(lambda w: pyg.LEConv(w, w)),
    "LGConv": Layer(lambda w: pyg.LGConv()),
    "MeshCNNConv": Layer(lambda w: pyg.MeshCNNConv(w, w), lambda p: (p.x, p.mesh_index)),
    "MFConv": Layer(lambda w: pyg.MFConv(w, w)),
    "MixHopConv": Layer(lambda w: pyg.MixHopConv(w, w)),
    "NNConv": Layer(lambda w: pyg.NNConv(w, 8, nn.Linear(EDGE_WIDTH, w * 8)), _with_attr),
    "PDNConv": Layer(lambda w: pyg.PDNConv(w, w, EDGE_WIDTH, 4), _with_attr),
    "PNAConv": Layer(_pna),
    "PointGNNConv": Layer(
        lambda w: pyg.PointGNNConv(nn.Linear(w, 3), _dense(w + 3, w), _mlp(w, w)), _with_pos
    ),
    "PointNetConv": Layer(lambda w: pyg.PointNetConv(_dense(w + 3, w)), _with_pos),
    "PointTransformerConv": Layer(lambda w: pyg.PointTransformerConv(w, w), _with_pos),
    "PPFConv": Layer(
        lambda w: pyg.PPFConv(_dense(w + 4, w)), lambda p: (p.x, p.pos, p.pos.flip(1), p.edge_index)
    ),
    "ResGatedGraphConv": Layer(lambda w: pyg.ResGatedGraphConv(w, w)),
    "RGATConv": Layer(lambda w: pyg.RGATConv(w, 16, TYPES), _with_type),
    "RGCNConv": Layer(lambda w: pyg.RGCNConv(w, w, TYPES), _with_type),
    "SAGEConv": Layer(lambda w: pyg.SAGEConv(w, w)),
    "SGConv": Layer(lambda w: pyg.SGConv(w, w, K=2)),
    "SignedConv": Layer(
        lambda w: pyg.SignedConv(w, w // 2, first_aggr=True),
        lambda p: (p.x, p.edge_index[:, ::2], p.edge_index[:, 1::2]),
    ),
    "SimpleConv": Layer(lambda w: pyg.SimpleConv("mean", combine_root="sum")),
    "SSGConv": Layer(lambda w: pyg.SSGConv(w, w, alpha=0.1, K=2)),
    "SuperGATConv": Layer(lambda w: pyg.SuperGATConv(w, w // HEADS, HEADS)),
    "TAGConv": Layer(lambda w: pyg.TAGConv(w, w)),
    "TransformerConv": Layer(lambda w: pyg.TransformerConv(w, w // HEADS, HEADS)),
    "WLConv": Layer(lambda w: pyg.WLConv(), lambda p: (p.node_type, p.edge_index)),
    "WLConvContinuous": Layer(lambda w: pyg.WLConvContinuous()),
}


def random_problem(
    num_nodes: int, num_edges: int, width: int, seed: int = 0, dtype: torch.dtype = torch.float32
) -> Problem:
    """It may have loops and repeated edges. Its first node has no edge."""
    generator = torch.Generator().manual_seed(seed)
    edge_index = torch.randint(1, num_nodes, (2, num_edges), generator=generator)
    edge_index[1, -1] = num_nodes - 1  # HypergraphConv counts its destinations by their ids.
    return Problem(edge_index, torch.zeros(num_nodes, dtype=torch.int64), width, dtype)


def small_graphs(count: int, width: int, seed: int) -> Problem:
    """A batch like one of molecules: 15 to 35 nodes each, in a tree with a few more bonds."""
    generator = torch.Generator().manual_seed(seed)
    sizes = torch.randint(15, 36, (count,), generator=generator)
    batch = torch.repeat_interleave(sizes)
    first, nodes = (sizes.cumsum(0) - sizes)[batch], torch.arange(len(batch))
    later = nodes[nodes > first]
    ends = torch.cat([later, later[::10]])
    others = (
        first[ends] + (torch.rand(len(ends), generator=generator) * (ends - first[ends])).long()
    )
    bonds = torch.stack([ends, others])
    return Problem(torch.cat([bonds, bonds.flip(0)], 1), batch, width)
