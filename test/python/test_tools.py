"""One program gives the same result through every way of running it."""

import json
import re

import numpy as np
import pytest
from commands import ROOT, tool

from edgewise import ir

GAT = ROOT / "examples" / "gat.mlir"
LOWER = "--graph-lower-to-llvm"
NODES = 5
SRC = np.array([1, 2, 3, 0, 2, 4, 4], np.int32)
DST = np.array([0, 0, 0, 1, 2, 2, 3], np.int32)


def pattern(shape, step):
    """The inputs that examples/jit_host.cpp makes."""
    return ((np.arange(np.prod(shape)) * step % 11 - 4) / 4).astype(np.float32).reshape(shape)


INPUTS = {
    "x": pattern((NODES, 2, 4), 3),
    "el": pattern((NODES, 2), 5),
    "er": pattern((NODES, 2), 7),
}


def expected_attention(x, el, er):
    scores = el[SRC].astype(np.float64) + er[DST]
    weights = np.exp(np.maximum(scores, 0.2 * scores))
    totals, result = np.zeros(el.shape), np.zeros(x.shape)
    np.add.at(totals, DST, weights)
    np.add.at(result, DST, (weights / totals[DST])[..., None] * x[SRC])
    return result


@pytest.fixture
def run_file(tmp_path):
    for name, array in {"src": SRC, "dst": DST, **INPUTS}.items():
        np.save(tmp_path / name, array)

    def run(path):
        graph = ["--graph", "src.npy", "dst.npy", str(NODES), str(NODES)]
        inputs = ["--input", *(f"{name}.npy" for name in INPUTS)]
        tool("edgewise-run", path, *graph, *inputs, "--output", "h.npy", cwd=tmp_path)
        return np.load(tmp_path / "h.npy")

    return run


def pass_by_pass(folder, passes):
    source = GAT
    for index, flag in enumerate(passes):
        output = folder / f"step{index}.mlir"
        tool("edgewise-opt", source, flag, "-o", output)
        source = output
    return source


def test_every_way_of_running_gives_the_same_bits(tmp_path, run_file):
    in_python = ir.compile(GAT.read_text())(ir.Graph(SRC, DST, NODES), *INPUTS.values())
    np.testing.assert_allclose(in_python, expected_attention(**INPUTS), rtol=1e-5, atol=1e-6)

    passes = ["--graph-normalize", "--graph-reorder", "--graph-fuse", "--convert-graph-to-sparse"]
    tool("edgewise-compile", GAT, "-o", tmp_path / "gat.so")
    printed = tool("edgewise-jit-host", GAT).stdout
    results = {
        "pass by pass": run_file(pass_by_pass(tmp_path, [*passes, LOWER])),
        "ahead of time": run_file(tmp_path / "gat.so"),
        "edgewise-run's JIT": run_file(GAT),
        "the C++ host": np.array(printed.split(), np.float32).reshape(in_python.shape),
    }
    for way, result in results.items():
        np.testing.assert_array_equal(result, in_python, err_msg=way)


@pytest.mark.parametrize(
    "passes",
    [
        ["--graph-normalize", "--convert-graph-to-loops", LOWER],
        ["--graph-normalize", "--graph-reorder", "--convert-graph-to-loops", LOWER],
        ["--graph-normalize", "--graph-fuse", "--convert-graph-to-sparse", LOWER],
        ["--graph-normalize", "--graph-reorder", "--graph-compile"],
    ],
)
def test_other_orders_of_passes_agree(tmp_path, run_file, passes):
    result = run_file(pass_by_pass(tmp_path, passes))
    np.testing.assert_allclose(result, expected_attention(**INPUTS), rtol=1e-5, atol=1e-6)


def test_a_failed_compilation_keeps_the_old_output(tmp_path):
    (tmp_path / "bad.mlir").write_text(GAT.read_text().replace("aggregate sum", "aggregate median"))
    (tmp_path / "gat.so").write_text("old")
    failed = tool("edgewise-compile", "bad.mlir", "-o", "gat.so", cwd=tmp_path, check=False)
    assert failed.returncode == 1
    assert re.match(r"bad\.mlir:\d+:\d+: error: ", failed.stderr)
    assert (tmp_path / "gat.so").read_text() == "old"


def test_names_and_paths_stay_text(tmp_path):
    name = 'exp"; $(touch x) %s é'
    escaped = name.replace('"', "\\22")
    source = tmp_path / "a $(b); c.mlir"
    source.write_text(GAT.read_text().replace("@gat", f'@"{escaped}"'))
    tool("edgewise-compile", source, "-o", tmp_path / "-l; d.so")
    assert list(ir.load(tmp_path / "-l; d.so").functions) == [name]


def test_a_function_may_share_its_name_with_the_c_library():
    module = ir.compile(
        "func.func @erf(%x: f64) -> f64 { %y = math.erf %x : f64 return %y : f64 }",
    )
    assert module(0.5) == pytest.approx(0.5204998778130465)


def test_the_readmes_example_runs():
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    assert "assert " in example
    exec(example, {})


def test_the_language_server_reports_the_dialects_errors():
    text = GAT.read_text().replace("src(%x, %el : !rows, !scores)", "src(%x : !rows)")
    document = {"uri": "file:///gat.mlir", "languageId": "mlir", "version": 1, "text": text}
    messages = [
        {"id": 0, "method": "initialize", "params": {"capabilities": {}}},
        {"method": "textDocument/didOpen", "params": {"textDocument": document}},
        {"id": 1, "method": "shutdown"},
        {"method": "exit"},
    ]
    bodies = [json.dumps({"jsonrpc": "2.0", **message}) for message in messages]
    stream = "".join(f"Content-Length: {len(body)}\r\n\r\n{body}" for body in bodies)
    assert "needs its message region to take" in tool("edgewise-lsp-server", input=stream).stdout
