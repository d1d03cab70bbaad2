"""The examples' models in the graph dialect compute what the same layers do."""

import pytest
import torch
from commands import ROOT
from layer_cases import NODES, disturb, make_graph

import edgewise as ew
from edgewise.program import Program


def gcn():
    layers = ew.nn.GraphConv(1433, 64, activation=torch.relu), ew.nn.GraphConv(64, 7)
    return layers, [parameter for layer in layers for parameter in layer.parameters()]


def gat_model():
    first = ew.nn.GATConv(1433, 8, 8, activation=lambda h: torch.nn.functional.elu(h).flatten(1))
    layers, parameters = (first, ew.nn.GATConv(64, 7, 1)), []
    for layer in layers:
        per_head = layer.attn_l, layer.attn_r, layer.bias.view_as(layer.attn_l)
        parameters += [layer.fc.weight.T, *(value.squeeze() for value in per_head)]
    return layers, parameters


@pytest.mark.parametrize("make", [gcn, gat_model])
@torch.no_grad()
def test_a_model_in_ir_is_the_model_of_layers(make):
    torch.manual_seed(0)
    layers, parameters = make()
    model = disturb(ew.nn.Sequential(*layers))
    g, x = ew.to_bidirected(make_graph(ew, "holes")), torch.randn(NODES, 1433) / 10
    program = Program((ROOT / "examples" / f"{make.__name__}.mlir").read_text(), make.__name__)
    (result,) = program(g.structure.native, x, *parameters)
    torch.testing.assert_close(result, model(ew.add_self_loop(g), x).flatten(1))
