"""A file of each version of each format, as the Edgewise of that version wrote it, still opens.

A fixture is named FORMAT-VERSION, and is never written again. docs/formats.md says how to add one.
"""

import json
import pickle
import pickletools
import platform
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
import safetensors
import torch
from commands import ROOT, tool
from program_text import assert_close, random_floats

import edgewise as ew
from edgewise import ir
from edgewise.deploy import loading
from edgewise.files import saving
from edgewise.graphs import pickling
from edgewise.kv import tensor_file
from edgewise.sparse import row_sparse_tensor
from edgewise.sparse.tensor import PICKLE_VERSION

FIXTURES = Path(__file__).with_name("fixtures")


def edges_of(g, etype=None):
    return torch.stack(g.edges(etype=etype), 1).tolist()


def edges_with_a_hub(nodes):
    """Node 0 has enough edges for its row to be cut, and the last node has none."""
    src, dst = torch.randint(nodes - 1, (2, 12_000), generator=torch.Generator().manual_seed(0))
    dst[::2] = 0
    return src, dst


def check_module(path):
    """fixtures/layer.mlir, compiled with --gradient."""
    src, dst = edges_with_a_hub(300)
    inputs = [random_floats(300, 4), random_floats(len(src)), random_floats(4, 3)]
    x, logits, weight = exact = [value.double().requires_grad_() for value in inputs]
    attention = logits.exp() / x.new_zeros(300).index_add(0, dst, logits.exp())[dst]
    expected = x.new_zeros(300, 3).index_add(0, dst, attention[:, None] * (x @ weight)[src])
    cotangent = random_floats(300, 3)

    module, graph = ir.load(path), ir.Graph(src, dst, 300)
    outputs = module["layer_forward"](graph, *inputs)
    assert_close(outputs[0], expected.detach())
    gradients = module["layer_backward"](graph, *inputs, *outputs, cotangent)
    for found, right in zip(
        gradients, torch.autograd.grad(expected, exact, cotangent.double()), strict=True
    ):
        assert_close(found, right, 1e-4)


def check_export(path):
    """A linear layer, a sum of neighbours and a ReLU."""
    src, dst = edges_with_a_hub(300)
    x = (4 * random_floats(300, 4)).round()
    h = x @ (torch.arange(12.0).view(3, 4) / 4 - 1).T + torch.tensor([0.5, 0, -0.5])
    found = ew.deploy.load(path)(x, torch.stack([src, dst]))
    assert found.keys() == {"h"}
    assert_close(found["h"], torch.zeros_like(h).index_add(0, dst, h[src]).relu())


def check_batch(batch):
    assert (edges_of(batch), batch.idtype) == ([[0, 1], [3, 2], [2, 2]], torch.int32)
    assert (batch.batch_num_nodes().tolist(), batch.batch_num_edges().tolist()) == ([2, 3], [1, 2])
    assert batch.ndata["x"].tolist() == [0, 1, 2, 3, 4]
    assert (batch.edata["w"].requires_grad, batch.edata["w"].tolist()) == (True, [[1], [2], [3]])
    assert ew.ops.copy_u_sum(batch, batch.ndata["x"]).tolist() == [0, 0, 5, 0, 0]


def check_block(block, edges):
    assert (block.is_block, block.num_src_nodes(), edges_of(block)) == (True, 3, edges)
    assert (list(block.srcdata), block.dstdata["y"].tolist()) == ([], [True, False])


def check_pickled_graphs(path):
    graphs = pickle.loads(path.read_bytes())
    check_batch(graphs["batch"])
    assert graphs["batch"].label == 7
    check_block(graphs["block"], [[2, 0], [0, 1]])
    if version_of(path) >= 2:
        typed = graphs["typed"]
        assert typed.canonical_etypes == [("user", "buys", "item"), ("user", "follows", "user")]
        assert (edges_of(typed, "buys"), edges_of(typed, "follows")) == ([[0, 1], [2, 0]], [[1, 0]])
        assert typed.nodes["user"].data["x"].tolist() == [1, 2, 4]
        assert typed.edges["follows"].data["w"].tolist() == [5]


def check_saved_graphs(path):
    (batch, block, bipartite), labels = ew.load_graphs(path)
    check_batch(batch)
    assert batch.ndata["x"].dtype == torch.bfloat16
    assert batch.about == {"name": "two", "range": (1, float("inf")), 3: [None, True]}
    check_block(block, [[2, 0]])
    assert bipartite.canonical_etypes == [("user", "buys", "item")]
    for x, layout in (bipartite.srcdata["x"], "csr"), (labels["torch"], torch.sparse_coo):
        assert (x.layout, x.to_dense().tolist()) == (layout, [[0, 1.5], [0, 0], [2, 3]])
    assert labels["y"].tolist() == [7, 8, 9]


def check_sparse_tensors(path):
    tensors = pickle.loads(path.read_bytes())
    for layout in "coo", "csr", "csc", "row_sparse":
        assert tensors[layout].layout == layout
        assert tensors[layout].to_dense().tolist() == [[0, 1, 0], [0, 0, 0], [2, 0, 3]]
    assert tensors["coo"].requires_grad


def check_checkpoint(path):
    """One step of Adam, after which training goes on as in PyTorch."""
    store = ew.kv.create()
    extra = store.load(path)
    assert extra.pop("weight").tolist() == [1, 2] and extra == {"epoch": 1, 0: (0.5, [None, "é"])}
    first, second = torch.tensor([[[3.0, 4], [0, 0], [1, -2]], [[-1, 1], [0, 0], [2, 5]]])
    store.push("table", row_sparse_tensor([0, 2], second[::2], (3, 2)))

    table = torch.arange(6.0).view(3, 2).clone()
    adam = torch.optim.Adam([table], 0.5)
    for table.grad in first, second:
        adam.step()
    assert_close(store.pull("table"), table)
    assert store.pull("count") == 7


def module_version(path):
    return re.search(r"version (\d+)", tool("edgewise-run", path, "--describe").stdout)[1]


def pickled_version(path):
    values = [value for op, value, _ in pickletools.genops(path.read_bytes()) if value is not None]
    return values[values.index("version") + 1]


def saved_version(path):
    with np.load(path) as members:
        return json.loads(members["graphs.json"])["version"]


def checkpoint_version(path):
    with safetensors.safe_open(path, "pt") as file:
        return file.metadata()["edgewise_checkpoint"]


def export_version(path):
    return json.loads((path / "edgewise.json").read_text())["version"]


class Format(NamedTuple):
    oldest: int
    current: int
    stated_version: Callable
    check: Callable
    is_code: bool = False


ABI = (ROOT / "include/edgewise/module_abi.h").read_text()
MODULE_VERSION = int(re.search(r"#define EW_MODULE_VERSION (\d+)", ABI)[1])
FORMATS = {
    "module": Format(2, MODULE_VERSION, module_version, check_module, is_code=True),
    "export": Format(1, loading.VERSION, export_version, check_export, is_code=True),
    "graph": Format(1, pickling.FORMAT_VERSION, pickled_version, check_pickled_graphs),
    "saved": Format(1, saving.VERSION, saved_version, check_saved_graphs),
    "sparse": Format(1, PICKLE_VERSION, pickled_version, check_sparse_tensors),
    "checkpoint": Format(1, tensor_file.VERSION, checkpoint_version, check_checkpoint),
}
EVERY_VERSION = [
    (name, version)
    for name, format in FORMATS.items()
    for version in range(format.oldest, format.current + 1)
]


def version_of(path):
    return int(path.stem.rpartition("-")[2])


@pytest.mark.parametrize(("name", "version"), EVERY_VERSION)
def test_each_version_has_a_fixture_that_opens(name, version):
    paths = [path for path in FIXTURES.glob(f"{name}-*") if version_of(path) == version]
    assert paths, f"add {name}-{version} to {FIXTURES}"
    if FORMATS[name].is_code and platform.machine() != "x86_64":
        pytest.skip("the fixture is x86-64 code")
    for path in paths:
        assert int(FORMATS[name].stated_version(path)) == version
        FORMATS[name].check(path)


def test_no_fixture_is_left_out():
    stems = {path.stem for path in FIXTURES.glob("*-*")}
    assert stems <= {f"{name}-{version}" for name, version in EVERY_VERSION}
