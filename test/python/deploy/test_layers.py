"""Every layer of PyG's is exported with the right values, or refused."""

import pytest
import torch
from zoo import assert_close

import edgewise as ew
from benchmarks.models.layers import LAYERS, random_problem

pytestmark = pytest.mark.slow

# They branch on data, or need rows in an order that no graph has.
REFUSED = {"ClusterGCNConv", "GPSConv", "HEATConv", "HGTConv", "MeshCNNConv", "MFConv", "WLConv"}


@pytest.mark.parametrize("name", LAYERS)
def test_a_pyg_layer(tmp_path, name):
    torch.manual_seed(0)
    layer, inputs_of = LAYERS[name].make(16).eval(), LAYERS[name].inputs
    example = inputs_of(random_problem(21, 90, 16))
    layer(*example)
    if name in REFUSED:
        with pytest.raises(ew.ExportError, match=r"\.py:\d+: "):
            ew.export(layer, example, tmp_path, "native")
        return
    loaded = ew.load(ew.export(layer, example, tmp_path, "native"))
    inputs = inputs_of(random_problem(57, 400, 16, seed=1))
    with torch.no_grad():
        assert_close(loaded(*inputs), layer(*inputs))
