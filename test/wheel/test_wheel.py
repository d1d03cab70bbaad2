"""Checks the wheel in dist/, and an install of the last commit. `make test-wheel` runs this."""

import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from environment import ROOT, Environment, run

SYSTEM_LIBRARY = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|stdc\+\+|gcc_s|gomp))\.so\.\d+")


@pytest.fixture(scope="module")
def wheel():
    (path,) = (ROOT / "dist").glob("edgewise-*.whl")
    return path


@pytest.fixture(scope="module")
def from_wheel(wheel, tmp_path_factory):
    environment = Environment(tmp_path_factory.mktemp("from-wheel"))
    environment.install(wheel)
    return environment


@pytest.fixture(scope="module")
def extension(from_wheel):
    (path,) = (from_wheel.site / "edgewise").rglob("*.so*")
    return path


def first_example(readme):
    return re.search(r"^```python\n(.*?)^```", readme, re.DOTALL | re.MULTILINE)[1]


def test_is_under_60_megabytes(wheel):
    assert wheel.stat().st_size < 60e6


def test_uses_the_stable_abi_where_there_is_one(wheel, extension):
    stable = sys.version_info >= (3, 12)
    assert ("-cp312-abi3-" in wheel.name) == stable
    assert (extension.name == "_native.abi3.so") == stable


def test_holds_the_package_and_the_licences(wheel):
    names = set(zipfile.ZipFile(wheel).namelist())
    assert set(run("git", "ls-files", "edgewise", cwd=ROOT / "python").split()) <= names
    assert {Path(name).name for name in names if "/licenses/" in name} == {"LICENSE", "NOTICE"}


def test_exports_only_its_entry_point(extension):
    exported = run("nm", "--dynamic", "--defined-only", "--just-symbols", extension)
    assert exported.split() == ["PyInit__native"]


def test_needs_only_system_libraries(extension):
    needed = re.findall(r"NEEDED +(\S+)", run("objdump", "--private-headers", extension))
    assert "libc.so.6" in needed
    assert [name for name in needed if not SYSTEM_LIBRARY.fullmatch(name)] == []


def test_leaves_only_python_and_system_symbols_undefined(extension):
    # The linker lets a module's undefined symbols pass. The system libraries' carry a version.
    undefined = re.findall(r" U (\S+)", run("nm", "--dynamic", "--undefined-only", extension))
    assert "PyErr_Occurred" in undefined
    assert [name for name in undefined if not re.match(r"_?Py|.*@", name)] == []


def test_shares_pytorchs_openmp(from_wheel):
    maps = from_wheel.run("import edgewise, torch; print(open('/proc/self/maps').read())")
    (library,) = set(re.findall(r"\S*/libgomp\S*", maps))
    assert "/torch/lib/" in library


def test_sees_neither_the_checkout_nor_undeclared_packages(from_wheel):
    path, pytest_spec = from_wheel.run(
        "import edgewise, importlib.util as u; print(edgewise.__file__, u.find_spec('pytest'))"
    ).split()
    assert Path(path).is_relative_to(from_wheel.site)
    assert pytest_spec == "None"


def test_reads_and_saves_files_with_only_its_dependencies(from_wheel):
    (from_wheel.folder / "a.csv").write_text("source,target\n0,1\n1,2\n")
    (from_wheel.folder / "b.mtx").write_text(
        "%%MatrixMarket matrix coordinate pattern general\n2 2 1\n1 2\n"
    )
    script = """
import edgewise as ew
ew.save_graphs("graphs.bin", [ew.read_graph("a.csv"), ew.read_graph("b.mtx")])
print(*(g.num_edges() for g in ew.load_graphs("graphs.bin")[0]))
"""
    assert from_wheel.run(script).split() == ["2", "1"]


def test_saves_a_checkpoint_with_only_its_dependencies(from_wheel):
    example = first_example((ROOT / "docs/store.md").read_text())
    check = 'store = ew.kv.create(); store.load("model.safetensors"); print(store.pull("bias"))'
    assert from_wheel.run(example + check).count("-0.0100") == 4


def test_exports_a_model_for_each_architecture(from_wheel):
    code = """
import torch, edgewise as ew
layer, g, x = ew.nn.SAGEConv(4, 3, "mean"), ew.rand_graph(20, 90), torch.randn(20, 4)
ew.export(layer, (g, x), "arm", "aarch64")
print(torch.allclose(ew.load(ew.export(layer, (g, x), "net"))(g, x), layer(g, x), atol=1e-5))
"""
    assert from_wheel.run(code).split() == ["True"]
    assert "AArch64" in run("readelf", "--file-header", from_wheel.folder / "arm/libarm.so")


def test_torch_compile_finds_the_backend(from_wheel):
    code = """
import torch
sums = torch.compile(lambda x, e: x.index_add(0, e[1], x[e[0]]), backend="edgewise")
import edgewise as ew
print(ew.explain(lambda: sums(torch.ones(3, 4), torch.tensor([[0, 1, 2, 2], [1, 1, 0, 1]]))))
"""
    assert "into a kernel" in from_wheel.run(code)


def test_runs_the_readme(from_wheel):
    from_wheel.run(first_example((ROOT / "README.md").read_text()))


@pytest.mark.parametrize("first", ["edgewise", "triton"])
def test_works_beside_triton(from_wheel, first):
    from_wheel.run(Path(__file__).with_name("beside_triton.py").read_text(), first)


def test_git_install_runs_the_readme(tmp_path):
    environment = Environment(tmp_path)
    environment.install(f"git+{ROOT.as_uri()}")
    environment.run(first_example(run("git", "show", "HEAD:README.md", cwd=ROOT)))


def test_source_build_names_missing_system_packages(tmp_path):
    hide_mlir = {"SKBUILD_CMAKE_DEFINE": "CMAKE_IGNORE_PATH=/usr/lib/llvm-22/lib/cmake/mlir"}
    command = ["pip", "wheel", "--no-deps", "-C", f"build-dir={tmp_path}", "-w", tmp_path, ROOT]
    result = subprocess.run(
        [sys.executable, "-m", *command], env=os.environ | hide_mlir, capture_output=True, text=True
    )
    assert result.returncode != 0
    assert re.search(r"apt-get install .*libmlir-22-dev", result.stderr)
