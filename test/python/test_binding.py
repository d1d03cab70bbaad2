"""`edgewise.ir`: how values, errors and threads cross between Python and compiled code."""

import doctest
import gc
import math
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from commands import TOOLS
from torch.overrides import TorchFunctionMode

from edgewise import ir

SUM = """
func.func @sum(%g: !graph.graph<i64>, %x: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %h = graph.update_all %g : !graph.graph<i64> src(%x : tensor<?x2xf32>)
      message copy_u reduce sum -> tensor<?x2xf32>
  return %h : tensor<?x2xf32>
}
"""
OTHERS = """
func.func @degrees(%g: !graph.graph<i64>) -> tensor<?xi64> {
  %d = graph.degrees %g : !graph.graph<i64>
  return %d : tensor<?xi64>
}
func.func @swap(%a: tensor<?xf32>, %b: tensor<?xi32>) -> (tensor<?xi32>, tensor<?xf32>) {
  return %b, %a : tensor<?xi32>, tensor<?xf32>
}
func.func @project(%x: tensor<?x64xf32>, %w: tensor<64x64xf32>) -> tensor<?x64xf32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %rows = tensor.dim %x, %c0 : tensor<?x64xf32>
  %empty = tensor.empty(%rows) : tensor<?x64xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<?x64xf32>) -> tensor<?x64xf32>
  %y = linalg.matmul ins(%x, %w : tensor<?x64xf32>, tensor<64x64xf32>)
      outs(%zeros : tensor<?x64xf32>) -> tensor<?x64xf32>
  return %y : tensor<?x64xf32>
}
"""
DTYPES = {
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
    "f64": torch.float64,
    "i1": torch.bool,
    "i8": torch.int8,
    "i16": torch.int16,
    "i32": torch.int32,
    "i64": torch.int64,
}
# `rows_*` returns its vector. `scalar_*` returns its scalar; the vector only picks the framework.
IDENTITIES = "".join(
    f"""
func.func @rows_{name}(%x: tensor<?x{name}>) -> tensor<?x{name}> {{
  return %x : tensor<?x{name}>
}}
func.func @scalar_{name}(%s: tensor<{name}>, %x: tensor<?xf32>) -> tensor<{name}> {{
  return %s : tensor<{name}>
}}
"""
    for name in DTYPES
)

SRC, DST = np.array([0, 1, 1, 2]), np.array([2, 2, 0, 2])
X = np.array([[1, 2], [10, 20], [100, 200]], dtype=np.float32)
SUMS = [[10, 20], [0, 0], [111, 222]]


@pytest.fixture(scope="module")
def module():
    return ir.compile(SUM + OTHERS + IDENTITIES)


@pytest.fixture
def graph():
    return ir.Graph(SRC, DST, 3)


def test_the_example_in_the_docstring():
    outcome = doctest.testmod(ir)
    assert outcome.attempted > 0 and outcome.failed == 0


def test_pytorch_loads_before_the_extension_and_optional_packages_do_not_load():
    script = """
import sys, edgewise
loaded = list(sys.modules)
assert loaded.index("torch") < loaded.index("edgewise._native")
assert not {"scipy", "pandas", "networkx", "torch_geometric"} & set(loaded)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_graph_counts():
    graph = ir.Graph(SRC, DST, 3, num_dst=5)
    graph.build("csc")
    graph.build("csr")
    assert (graph.num_src, graph.num_dst, graph.num_edges) == (3, 5, 4)
    assert repr(ir.Graph(SRC, DST, 3)) == "Graph(num_src=3, num_dst=3, num_edges=4)"
    with pytest.raises(ValueError, match="got 'coo'"):
        graph.build("coo")


@pytest.mark.parametrize(
    ("src", "error", "message"),
    [
        (np.array([0, 1, 7, 2]), ValueError, "source id 7 at position 2 .* 3 sources"),
        (SRC[:3], ValueError, "got 3 and 4"),
        (SRC.astype(np.int32), TypeError, "got int32 and int64"),
        (SRC.astype(np.float64), TypeError, "sources: .* got float64"),
        ([0, 1, 1, 2], TypeError, "sources: .* got list"),
    ],
)
def test_bad_edge_lists(src, error, message):
    with pytest.raises(error, match=message):
        ir.Graph(src, DST, 3)


def test_results_follow_the_arguments_framework(module, graph):
    tensor_graph = ir.Graph(torch.from_numpy(SRC), torch.from_numpy(DST), 3)
    for result, kind, expected in [
        (module["sum"](graph, X), np.ndarray, SUMS),
        (module["sum"](graph, torch.from_numpy(X)), torch.Tensor, SUMS),
        (module["sum"](tensor_graph, X), np.ndarray, SUMS),
        (module["degrees"](graph), np.ndarray, [1, 0, 3]),
        (module["degrees"](tensor_graph), torch.Tensor, [1, 0, 3]),
    ]:
        assert type(result) is kind and result.tolist() == expected


def test_several_results_are_a_tuple(module):
    results = module["swap"](torch.tensor([0.5]), np.array([1, 2], dtype=np.int32))
    assert type(results) is tuple and all(type(result) is torch.Tensor for result in results)
    assert [result.tolist() for result in results] == [[1, 2], [0.5]]


def test_results_are_writable_and_outlive_everything(graph):
    first = ir.compile(SUM)(graph, X)
    ir.release_workspace()
    gc.collect()
    second = ir.compile(SUM)(graph, X)
    second += 1
    assert first.tolist() == SUMS and (second - first == 1).all()


@pytest.mark.parametrize("length", [0, 5])
@pytest.mark.parametrize("name", DTYPES)
def test_every_dtype_crosses(module, name, length):
    values = torch.arange(length).to(DTYPES[name])
    torch.testing.assert_close(module[f"rows_{name}"](values), values, rtol=0, atol=0)
    if name != "bf16":
        result = module[f"rows_{name}"](values.numpy())
        np.testing.assert_array_equal(result, values.numpy(), strict=True)


def packed_field():
    records = np.zeros(3, dtype=[("tag", "i1"), ("x", "f4", 2)])
    records["x"] = X
    return records["x"]


LAYOUTS = {
    "read-only": lambda: np.frombuffer(X.tobytes(), np.float32).reshape(3, 2),
    "misaligned": lambda: np.frombuffer(b"." + X.tobytes(), np.float32, offset=1).reshape(3, 2),
    "column-major": lambda: np.asfortranarray(X),
    "reversed": lambda: X[::-1, ::-1],
    "broadcast": lambda: np.broadcast_to(X[0], (3, 2)),
    "packed field": packed_field,
    "tensor slice": lambda: torch.arange(40.0).reshape(8, 5)[1:7:2, 2:4],
    "tensor transposed": lambda: torch.arange(6.0).reshape(2, 3).T,
    "tensor expanded": lambda: torch.tensor(3.0).expand(3, 2),
    "tensor lazily negated": lambda: torch.complex(torch.ones(3, 2), torch.tensor(X)).conj().imag,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout(module, graph, layout):
    x = LAYOUTS[layout]()
    expected = np.zeros((3, 2))
    np.add.at(expected, DST, np.array(x.tolist())[SRC])
    assert module["sum"](graph, x).tolist() == expected.tolist()


@pytest.mark.parametrize("name", ["f16", "bf16", "f32", "f64"])
def test_floats_round_as_in_pytorch(module, name):
    ties = [1 + 2**-11, 1 + 3 * 2**-11, 1 + 2**-8, 1 + 3 * 2**-8, 2**-25, 3 * 2**-25, 65520.0]
    others = [0.0, -0.0, 0.1, -7, 2047.9, 1e-40, 3.4e38, 1e300, -math.inf, math.nan, np.float32(2)]
    for value in ties + others:
        result = module[f"scalar_{name}"](value, torch.zeros(1))
        expected = torch.tensor(value, dtype=torch.float64).to(DTYPES[name])
        torch.testing.assert_close(result, expected, rtol=0, atol=0, equal_nan=True)
        assert math.isnan(value) or result.signbit() == expected.signbit()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("i8", -128),
        ("i64", 2**63 - 1),
        ("i32", np.int64(5)),
        ("i1", True),
        ("i1", np.False_),
        ("f32", np.array(1.5, np.float32)),
    ],
)
def test_exact_scalars(module, name, value):
    result = module[f"scalar_{name}"](value, X[0])
    assert result.shape == () and result == value


@pytest.mark.parametrize(
    ("name", "value", "error", "message"),
    [
        ("i8", 128, ValueError, "argument 0: 128 does not fit in int8"),
        ("i64", 2**63, ValueError, "does not fit in int64"),
        ("i32", 1.0, TypeError, "expected an integer, got float"),
        ("i1", 1, TypeError, "expected a bool, got int"),
        ("f32", "1", TypeError, "expected a real number, got str"),
        ("bf16", 1.0, TypeError, "result 0 is bfloat16"),
    ],
)
def test_bad_scalars(module, name, value, error, message):
    with pytest.raises(error, match=message):
        module[f"scalar_{name}"](value, X[0])


@pytest.mark.parametrize(
    ("x", "error", "message"),
    [
        (X.astype(np.float64), TypeError, "argument 1: expected dtype float32, got float64"),
        (X.astype(">f4"), TypeError, "argument 1: .* native byte order, got dtype >f4"),
        (X.astype(object), TypeError, "argument 1: .* got dtype object"),
        (np.zeros((3, 2), "datetime64[s]"), TypeError, "argument 1: .* got dtype datetime64"),
        (X.T, ValueError, r"argument 1: expected shape \[\?, 2\], got \[2, 3\]"),
        (X[:2], ValueError, "expected 3, got 2"),
        (X.tolist(), TypeError, "argument 1: .* got list"),
        (None, TypeError, "argument 1: .* got NoneType"),
        (torch.ones(3, 2).to_sparse(), TypeError, "argument 1: expected a strided CPU or CUDA"),
        (torch.ones(3, 2, device="meta"), TypeError, "argument 1: expected a strided CPU or CUDA"),
    ],
)
def test_bad_arguments(module, graph, x, error, message):
    with pytest.raises(error, match=message):
        module["sum"](graph, x)


def test_misplaced_arguments(module, graph):
    with pytest.raises(ValueError, match="expected 2, got 1"):
        module["sum"](graph)
    with pytest.raises(TypeError, match="argument 0: expected a graph"):
        module["sum"](X, graph)
    with pytest.raises(TypeError, match="argument 1: expected a tensor, got a graph"):
        module["sum"](graph, graph)


def test_a_result_too_large_for_memory(module):
    with pytest.raises(MemoryError, match="bytes"):
        module["rows_f32"](np.broadcast_to(np.float32(1), 2**58))


def test_gradients_are_not_dropped_silently(module, graph):
    x = torch.nn.Parameter(torch.tensor(X))
    with pytest.raises(ValueError, match="argument 1: .* requires grad"):
        module["sum"](graph, x)
    with torch.no_grad():
        assert module["sum"](graph, x).tolist() == SUMS


def test_finding_functions(module, graph):
    assert module.functions[:2] == ["sum", "degrees"] and "sum" in module
    with pytest.raises(KeyError, match="no function 'missing'"):
        module["missing"]
    with pytest.raises(ValueError, match="name a function"):
        module(graph, X)


def test_a_function_keeps_its_module_alive(graph):
    function = ir.compile(SUM)["sum"]
    gc.collect()
    assert function.name == "sum" and function(graph, X).tolist() == SUMS


@pytest.mark.parametrize("lowering", ["fused", "reference", "sparsifier"])
def test_lowerings(graph, lowering):
    assert ir.compile(SUM, lowering=lowering, cpu="x86-64-v2")(graph, X).tolist() == SUMS


def test_remarks_and_diagnostics_name_the_source():
    remarks = ir.compile(SUM, name="layer.mlir").remarks
    assert remarks and all(remark.startswith("layer.mlir:") for remark in remarks)
    with pytest.raises(ir.CompileError, match=r"layer\.mlir:1:1"):
        ir.compile("nonsense", name="layer.mlir")
    with pytest.raises(ValueError, match="got 'fast'"):
        ir.compile(SUM, lowering="fast")


def test_loading_a_compiled_library(tmp_path, graph):
    source, library = tmp_path / "sum.mlir", tmp_path / "sum.so"
    source.write_text(SUM)
    subprocess.run([TOOLS / "edgewise-compile", source, "-o", library], check=True)
    assert ir.load(library)(graph, X).tolist() == SUMS
    assert ir.load(str(library)).functions == ["sum"]


def test_loading_something_else(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent.so"):
        ir.load(tmp_path / "absent.so")
    with pytest.raises(ValueError, match="not a shared library"):
        ir.load(__file__)


class OnMatmul(TorchFunctionMode):
    def __init__(self, action):
        super().__init__()
        self.action = action

    def __torch_function__(self, func, types, args=(), kwargs=None):
        if func is torch.mm:
            self.action()
        return func(*args, **(kwargs or {}))


def test_products_are_pytorchs_and_may_run_any_python(module, graph):
    x, weight = torch.arange(640.0).reshape(64, 10).T, torch.eye(64).flip(0)
    inner = []

    def call_again():
        ir.release_workspace()
        inner.append(module["sum"](graph, X).tolist())

    with OnMatmul(call_again):
        result = module["project"](x, weight)
    assert inner == [SUMS] and torch.equal(result, x.flip(1))

    with OnMatmul(lambda: 1 / 0), pytest.raises(ZeroDivisionError):
        module["project"](x, weight)


@pytest.mark.filterwarnings("error")
def test_numpy_products_overflow_quietly(module):
    x, weight = np.ones((2, 64), np.float32), np.full((64, 64), 2, np.float32)
    x[1] = 3e38
    assert module["project"](x, weight).tolist() == [[128] * 64, [math.inf] * 64]


def test_each_thread_has_a_workspace_that_it_reuses(module):
    strided = np.ones(20_000, np.float32)[::2]
    ir.release_workspace()
    assert ir.workspace_bytes() == 0
    module["rows_f32"](strided)
    held = ir.workspace_bytes()
    module["rows_f32"](strided)
    assert ir.workspace_bytes() == held >= strided.nbytes
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(ir.workspace_bytes).result() == 0


def test_any_threads_give_the_same_bits(module):
    random = np.random.default_rng(0)
    graph = ir.Graph(random.integers(500, size=50_000), random.zipf(1.5, 50_000) % 500, 500)
    x = random.standard_normal((500, 2), dtype=np.float32)
    try:
        with ThreadPoolExecutor(4) as pool:
            results = list(pool.map(lambda _: module["sum"](graph, x), range(16)))
        for threads in (1, 3):
            ir.set_num_threads(threads)
            results.append(module["sum"](graph, x))
        with pytest.raises(ValueError, match="got -1"):
            ir.set_num_threads(-1)
    finally:
        ir.set_num_threads(0)
    assert len({result.tobytes() for result in results}) == 1
