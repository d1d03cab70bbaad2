"""`edgewise-run`: its command line, and the .npy files that it reads and writes."""

import io
import subprocess
from pathlib import Path

import numpy as np
import pytest
from commands import TOOLS

SUM = """
func.func @sum(%g: !graph.graph<i64>, %x: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %h = graph.update_all %g : !graph.graph<i64> src(%x : tensor<?x2xf32>)
      message copy_u reduce sum -> tensor<?x2xf32>
  return %h : tensor<?x2xf32>
}
"""
SWAP = """
func.func @swap(%a: tensor<?xf32>, %b: tensor<?xi32>) -> (tensor<?xi32>, tensor<?xf32>) {
  return %b, %a : tensor<?xi32>, tensor<?xf32>
}
"""
X = np.array([[1, 2], [10, 20], [100, 200]], dtype=np.float32)
SUMS = [[10, 20], [0, 0], [111, 222]]
GRAPH = "--graph src.npy dst.npy 3 3"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("sum.mlir").write_text(SUM)
    Path("both.mlir").write_text(SUM + SWAP)
    np.save("src.npy", np.array([0, 1, 1, 2]))
    np.save("dst.npy", np.array([2, 2, 0, 2]))
    np.save("x.npy", X)
    np.save("a.npy", np.array([0.5, np.nan, 2.5], dtype=np.float32))
    np.save("b.npy", np.arange(-1, 9, dtype=np.int32))


def run(command, status=0):
    """Returns the standard output on success, and otherwise the error."""
    done = subprocess.run(
        [TOOLS / "edgewise-run", *command.split()], capture_output=True, text=True
    )
    assert done.returncode == status, done.stderr
    return done.stderr if status else done.stdout


def copy_through(shape_and_type):
    kind = f"tensor<{shape_and_type}>"
    Path("copy.mlir").write_text(f"func.func @copy(%x: {kind}) -> {kind} {{ return %x : {kind} }}")
    run("copy.mlir --input x.npy --output y.npy")
    return np.load("y.npy")


def saved(array, save=np.save):
    stream = io.BytesIO()
    save(stream, array)
    return stream.getvalue()


def with_header(text):
    return b"\x93NUMPY\x01\x00" + len(text).to_bytes(2, "little") + text.encode()


def with_shape(shape):
    return with_header(f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}")


@pytest.mark.parametrize(
    "options", ["", "--lowering reference", "--lowering=sparsifier --threads 2"]
)
def test_runs_source(options):
    assert run(f"sum.mlir {options} {GRAPH} --input x.npy --output h.npy") == ""
    assert np.load("h.npy").tolist() == SUMS


def test_runs_a_compiled_library():
    subprocess.run([TOOLS / "edgewise-compile", "sum.mlir", "-o", "sum.so"], check=True)
    run(f"{GRAPH} --input x.npy --output h.npy sum.so")
    assert np.load("h.npy").tolist() == SUMS

    Path("cut.so").write_bytes(Path("sum.so").read_bytes()[:1000])
    assert "'cut.so' is truncated" in run(f"cut.so {GRAPH} --input x.npy", status=1)


@pytest.mark.parametrize(
    "files",
    [
        "--input a.npy b.npy --output first.npy second.npy",
        "--input a.npy --output first.npy --input b.npy --output second.npy",
    ],
)
def test_files_keep_their_order(files):
    run(f"both.mlir --function swap {files}")
    np.testing.assert_array_equal(np.load("first.npy"), np.load("b.npy"), strict=True)
    np.testing.assert_array_equal(np.load("second.npy"), np.load("a.npy"), strict=True)


def test_prints_a_summary_without_outputs():
    assert run("both.mlir --function swap --input a.npy b.npy").splitlines() == [
        "result 0: int32 [10]",
        "  values: -1 0 1 2 3 4 5 6 ...",
        "  min -1, max 8, mean 3.5",
        "result 1: float32 [3]",
        "  values: 0.5 nan 2.5",
        "  min 0.5, max 2.5, mean 1.5, besides 1 NaN",
    ]


@pytest.mark.parametrize(
    ("shape_and_type", "array"),
    [
        ("?xi1", np.array([True, False])),
        ("?xi8", np.array([-128, 127], "i1")),
        ("?xi16", np.array([-300, 300], ">i2")),
        ("?xi64", np.array([-(2**63), 2**53 + 1])),
        ("?xf16", np.array([0.1, -np.inf], "f2")),
        ("?xbf16", np.array([0x3F80, 0xC020], "u2").view("V2")),
        ("?x2xf64", X.astype(">f8")),
        ("f32", np.array(1.5, "f4")),
        ("?x2xf32", X[:0]),
        ("?x3x4xi32", np.asfortranarray(np.arange(24, dtype="i4").reshape(2, 3, 4))),
    ],
)
def test_arrays_survive_the_round_trip(shape_and_type, array):
    np.save("x.npy", array)
    native = array.astype(array.dtype.newbyteorder("="))
    np.testing.assert_array_equal(copy_through(shape_and_type), native, strict=True)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_every_format_version(version):
    with open("x.npy", "wb") as file:
        np.lib.format.write_array(file, X, version)
    assert copy_through("?x2xf32").tolist() == X.tolist()


BAD_FILES = {
    "is empty": b"",
    "is not a .npy file": b"1,2\n3,4\n",
    ".npz": saved(X, np.savez),
    "is truncated: the signature": saved(X)[:4],
    "is truncated: the header needs": saved(X)[:40],
    "is truncated: the shape (3, 2) needs 24 bytes, but 23 remain": saved(X)[:-1],
    "needs 8000000000000 bytes": with_shape((10**12, 2)),
    "too large: (4611686018427387904, 2)": with_shape((2**62, 2)),
    "too large: a length": with_shape((10**30,)),
    "a length of 0 or more": with_shape((-3, 2)),
    "malformed header": with_header("{'descr': '<f4"),
    "header without": with_header("{'descr': '<f4'}"),
    "format version 4": b"\x93NUMPY\x04" + saved(X)[7:],
    "Python objects": saved(X.astype(object)),
    "structured array": saved(np.zeros(3, [("x", "f4")])),
    "unsupported dtype '<c8'": saved(X.astype("c8")),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_is_named_with_its_cause(cause):
    Path("x.npy").write_bytes(BAD_FILES[cause])
    error = run(f"sum.mlir {GRAPH} --input x.npy", status=1)
    assert "'x.npy'" in error and cause in error


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("", 2, "expected a .mlir file"),
        ("sum.mlir --fast", 2, "unknown option '--fast'"),
        ("sum.mlir --lowering quick", 2, "got 'quick'"),
        ("sum.so --lowering fused", 2, "--lowering needs a .mlir file"),
        ("sum.mlir --threads -1", 2, "got '-1'"),
        ("sum.mlir --graph src.npy dst.npy 3 --input x.npy", 2, "--graph needs"),
        ("sum.mlir --graph src.npy dst.npy 3 3.0", 2, "NUM_DST must be a count"),
        (f"sum.mlir {GRAPH} --input x.npy --output p.npy q.npy", 2, "expected 1, got 2"),
        ("absent.mlir", 1, "cannot read 'absent.mlir'"),
        ("absent.so", 1, "cannot open 'absent.so'"),
        ("both.mlir", 1, "it has 'sum', 'swap'"),
        ("both.mlir --function other", 1, "no function 'other'"),
        (f"sum.mlir {GRAPH}", 1, "expected 2, got 1"),
        (f"sum.mlir {GRAPH} --input absent.npy", 1, "cannot read 'absent.npy'"),
        (f"sum.mlir {GRAPH} --input b.npy", 1, "argument 1: expected dtype float32, got int32"),
        (f"sum.mlir --input x.npy {GRAPH}", 1, "argument 0: expected a graph"),
        ("sum.mlir --graph src.npy dst.npy 2 3", 1, "'dst.npy': source id 2 at position 3"),
    ],
)
def test_mistakes_are_explained(command, status, message):
    assert message in run(command, status)


def test_a_diagnostic_starts_with_its_location():
    Path("bad.mlir").write_text("\nnonsense")
    assert run("bad.mlir", status=1).startswith("bad.mlir:2:1")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ("--input a.npy a.npy --output x.npy new.npy", "expected dtype int32"),
        ("--input a.npy b.npy --output x.npy absent/new.npy", "cannot write 'absent/new.npy'"),
        ("--input a.npy b.npy --output x.npy --output .", "cannot write '.'"),
        ("--input a.npy b.npy --output x.npy ./x.npy", "two outputs"),
    ],
)
def test_a_failure_changes_no_file(files, message):
    def snapshot():
        return {path: path.read_bytes() for path in Path().iterdir()}

    before = snapshot()
    assert message in run(f"both.mlir --function swap {files}", status=1)
    assert snapshot() == before


def test_help_names_every_option():
    text = run("--help")
    for option in ["--graph", "--input", "--output", "--function", "--lowering", "--threads"]:
        assert option in text
