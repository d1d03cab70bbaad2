"""An exported folder: its weights, its header, and what is refused."""

import json
import platform
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import zoo
from commands import ROOT, tool
from from_c import flags_of, run
from safetensors.torch import save_file
from torch import nn
from zoo import assert_close, sample

import edgewise as ew

NAME = "pyg_gin"
INPUTS = zoo.arguments(NAME, sample(40, 300, 4))


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported") / "net"
    return ew.export(zoo.build(NAME), zoo.arguments(NAME, sample(20, 70)), folder, "native")


@pytest.fixture
def folder(exported, tmp_path):
    return shutil.copytree(exported, tmp_path / "moved")


def test_the_files(exported):
    expected = {"net.mlir", "net.safetensors", "net.h", "libnet.so", "libnet.a", "edgewise.json"}
    assert {path.name for path in exported.iterdir()} == expected
    header = (exported / "net.h").read_text()
    assert "@param in_x float32 [n, 7]" in header
    assert (
        "in_edge_index graph with int32 ids: the edges of edge_index, from the rows of x" in header
    )
    described = tool("edgewise-run", exported / "libnet.so", "--describe").stdout
    for line in "format version 3", "input batch.size: int64 []", "weight head.bias: float32 [3]":
        assert line in described


def test_the_example_in_the_manual(tmp_path, monkeypatch):
    manual = (ROOT / "docs/deployment.md").read_text()
    (example,) = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    monkeypatch.chdir(tmp_path)
    exec(example, {})
    assert (tmp_path / "net" / "libnet.a").exists()


class Stateful(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second, self.norm = nn.Linear(3, 3), nn.Linear(3, 3), nn.BatchNorm1d(3)
        self.second.weight = self.first.weight
        self.normed = nn.utils.parametrizations.weight_norm(nn.Linear(3, 3))
        self.shift = nn.Buffer(torch.ones(3))

    def forward(self, x):
        return self.normed(self.second(self.norm(self.first(x)))) + self.shift


def test_no_tensor_of_the_state_is_compiled_in(tmp_path):
    model, x = Stateful().eval(), torch.randn(9, 3)
    loaded = ew.load(ew.export(model, x, tmp_path, "native"))
    for tensor in model.state_dict().values():
        tensor += torch.rand(tensor.shape).to(tensor.dtype)
        save_file({k: v.clone() for k, v in model.state_dict().items()}, tmp_path / "other")
        loaded.load_weights(tmp_path / "other")
        assert_close(loaded(x), model(x))


def test_weights_are_replaced_while_threads_call(folder):
    models, loaded = [zoo.build(NAME, seed) for seed in (0, 1)], ew.load(folder)
    save_file(models[1].state_dict(), folder / "other")
    expected = [model(*INPUTS) for model in models]
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda _: loaded(*INPUTS), range(200))
        for name in ["net.safetensors", "other"] * 10:
            loaded.load_weights(folder / name)
    for result in results:
        assert any(torch.allclose(result, each, atol=1e-3) for each in expected)
    assert_close(loaded(*INPUTS), expected[1])
    assert_close(ew.load(folder, weights=folder / "other")(*INPUTS), expected[1])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"head.bias": None}, "lacks the weight 'head.bias'"),
        ({"head.bias": torch.ones(4)}, r"'head.bias' in .* has shape \[4\], but .* needs \[3\]"),
        ({"head.bias": torch.ones(3).half()}, "has dtype F16, but the model needs F32"),
        ({"third.bias": torch.ones(3)}, "has the weight 'third.bias', which the model has not"),
    ],
)
def test_mismatched_weights_leave_the_old_ones(folder, change, message):
    state, loaded = zoo.build(NAME, 1).state_dict() | change, ew.load(folder)
    save_file({key: value for key, value in state.items() if value is not None}, folder / "other")
    with pytest.raises(ValueError, match=message):
        loaded.load_weights(folder / "other")
    assert_close(loaded(*INPUTS), zoo.build(NAME)(*INPUTS))


def test_missing_damaged_and_later_files(folder):
    weights, manifest = folder / "net.safetensors", folder / "edgewise.json"
    weights.write_bytes(weights.read_bytes()[:-1])
    with pytest.raises(ValueError, match="net.safetensors' is truncated"):
        ew.load(folder)
    torch.save(zoo.build(NAME).state_dict(), weights)
    with pytest.raises(ValueError, match="is not a safetensors file"):
        ew.load(folder)
    weights.unlink()
    with pytest.raises(FileNotFoundError, match="net.safetensors"):
        ew.load(folder)
    manifest.write_text(json.dumps({"version": 2}))
    with pytest.raises(ValueError, match="format version 2, and this Edgewise reads version 1"):
        ew.load(folder)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("name", None),
        ("parameters", 3),
        ("paths", [1]),
        ("constants", "x"),
        ("inputs", [None]),
        ("inputs", [{"path": "x"}]),
        ("inputs", [{"kind": "tensor"}]),
        ("inputs", [{"kind": "edges", "path": "edge_index", "counts": [{"kind": "seed"}] * 2}]),
        ("row_axes", [None]),
        ("results", "[0, 1]"),
    ],
    ids=str,
)
def test_a_damaged_manifest_is_refused_on_loading(folder, name, value):
    path = folder / "edgewise.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {name: value}))
    with pytest.raises(ValueError, match=f"edgewise.json: its '{name}' is damaged"):
        ew.load(folder)


@pytest.mark.parametrize("row_axes", [[2], [0, 0]], ids=str)
def test_a_manifest_with_other_results_is_named(folder, row_axes):
    path = folder / "edgewise.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"row_axes": row_axes}))
    with pytest.raises(ValueError, match="edgewise.json are not those of its library"):
        ew.load(folder)(*INPUTS)


def test_wrong_inputs(exported):
    loaded, (x, edge_index, batch) = ew.load(exported), INPUTS
    for inputs, error, message in [
        (
            (x[:, :3], edge_index, batch),
            ValueError,
            r"'x': expected shape \[\?, 7\], got \[40, 3\]",
        ),
        ((x.double(), edge_index, batch), TypeError, "'x': expected dtype float32"),
        ((x, edge_index, batch[1:]), ValueError, "expected 39, got 40|expected 40, got 39"),
        ((x, edge_index + 2**32, batch), ValueError, "out of range"),
        ((x, edge_index, batch - 1), ValueError, "id -1 at position 0 is out of range"),
        ((x, edge_index.T, batch), ValueError, "edge_index must be 2 rows of ids"),
        ((x, edge_index, None), ValueError, "exported with a tensor as batch, got None"),
        ((x, edge_index), TypeError, "exported with the inputs"),
    ]:
        with pytest.raises(error, match=message):
            loaded(*inputs)


@pytest.mark.parametrize("name", ["dgl_gcn", "dgl_gat", "dgl_rgcn"])
def test_rows_that_do_not_fit_the_graph(tmp_path, name):
    graph, *rest = inputs = zoo.arguments(name, sample(20, 70))
    loaded = ew.load(ew.export(zoo.build(name), inputs, tmp_path, "native"))
    for place in range(len(rest)):
        with pytest.raises(ValueError, match="expected"):
            loaded(graph, *[each[1:] if i == place else each for i, each in enumerate(rest)])


def test_a_failed_export_leaves_the_old_files(folder):
    before = {path.name: path.read_bytes() for path in folder.iterdir()}
    with pytest.raises(ew.ExportError, match="unknown CPU 'abacus'"):
        ew.export(nn.Linear(2, 2), torch.ones(5, 2), folder, "abacus", name="net")
    with pytest.raises(ValueError, match="C identifier, got '../net'"):
        ew.export(nn.Linear(2, 2), torch.ones(5, 2), folder, name="../net")
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it needs another architecture")
def test_code_for_another_architecture_is_not_loaded(tmp_path):
    ew.export(nn.Linear(2, 2), torch.ones(5, 2), tmp_path, "neoverse-n1")
    with pytest.raises(ValueError, match="compiled for AArch64, but this machine is x86-64"):
        ew.load(tmp_path)
    with pytest.raises(ew.ExportError, match="different architectures"):
        ew.export(nn.Linear(2, 2), torch.ones(5, 2), tmp_path, ["aarch64", "x86-64"])


KEYS = ["int", "a b", "a_b", "*/ #error /*", "??/\n#error", '"\\', "größe", "数", "", "{0}%s"]


class Named(nn.Module):
    def __init__(self):
        super().__init__()
        self.scales = nn.ParameterDict({f"w{key}": torch.rand(1) for key in KEYS})
        self.tied = self.scales["wint"]

    def forward(self, model):
        return {key: model[key] * self.scales[f"w{key}"] + self.tied for key in KEYS}


def test_any_name_stays_an_identifier_or_a_comment(tmp_path, package):
    inputs, model = {key: torch.rand(5) for key in KEYS}, Named()
    folder = ew.export(model, inputs, tmp_path / "3 * nets", "native")
    assert_close(ew.load(folder)(inputs), model(inputs))
    source = tmp_path / "main.c"
    source.write_text(
        '#include "model_3_nets.h"\nint main(int argc, char **argv) {\n'
        "  ew_model *model;\n  return argc != 2 || model_3_nets_load(argv[1], &model) != 0;\n}\n"
    )
    strict = ["-Wall", "-Wextra", "-Werror", "-pedantic", f"-I{folder}"]
    for language in ["cc", "-std=c99"], ["c++", "-std=c++11"]:
        linked = [folder / "libmodel_3_nets.a", *flags_of(package), "-o", tmp_path / "main"]
        run(*language, *strict, source, *linked)
        run(tmp_path / "main", folder / "model_3_nets.safetensors")
