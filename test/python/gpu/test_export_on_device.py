"""A model that is exported for a GPU."""

import device
import pytest
import torch
from commands import TOOLS, tool
from safetensors.torch import save_file
from torch_geometric.nn import GAT

import edgewise as ew
from edgewise import _native

pytestmark = pytest.mark.skipif(not TOOLS.exists(), reason="it needs the tools and a linker")


def test_its_weights_go_to_the_gpu_and_can_be_replaced(tmp_path):
    first, second = (GAT(5, 8, 2, heads=2).eval() for _ in range(2))
    example = torch.randn(9, 5), torch.randint(9, (2, 30))
    ew.export(first, example, tmp_path, ew.ir.gpu_architecture(), name="net")
    assert "PTX" in tool("edgewise-run", tmp_path / "libnet.so", "--describe").stdout
    save_file(second.state_dict(), tmp_path / "second")

    x, edge_index = torch.randn(40, 5), torch.randint(40, (2, 300))
    inputs = device.to_device(x), ew.ir.Graph(*edge_index.int().numpy(), 40).to("cuda")
    loaded = _native.Model(tmp_path / "libnet.so", tmp_path / "net.safetensors")
    for model in first, second:
        actual = torch.as_tensor(device.to_host(loaded(*inputs)))
        torch.testing.assert_close(actual, model(x, edge_index), rtol=1e-4, atol=1e-5)
        loaded.set_weights(tmp_path / "second")
