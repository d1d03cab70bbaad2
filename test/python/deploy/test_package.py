"""The installed package, and the examples that are built against it."""

import re
import subprocess

import pytest
from commands import ROOT
from from_c import flags_of, run

from examples.deploy.train import train_and_export

EXAMPLES = ROOT / "examples" / "deploy"


def test_the_examples(tmp_path, package, offline):
    folder, build = tmp_path / "a model", tmp_path / "build"
    model, x, edge_index = train_and_export(folder, epochs=10)
    run("cmake", "-S", EXAMPLES, "-B", build, f"-DCMAKE_PREFIX_PATH={package}", f"-DMODEL={folder}")
    run("cmake", "--build", build)

    best, classes = model(x, edge_index).topk(2)
    is_clear = best[:, 0] - best[:, 1] > 1e-5
    assert is_clear.float().mean() > 0.99 and len(classes[:, 0].unique()) > 3
    for program in "classify", "classify-here":
        printed = run(build / program, folder / "gat.safetensors", folder / "graph.bin")
        assert (classes.new_tensor(list(map(int, printed.split()))) == classes[:, 0])[
            is_clear
        ].all()

    assert run(build / "message-host", EXAMPLES / "difference.mlir").split() == ["9", "0", "189"]
    wrong = tmp_path / "wrong.mlir"
    wrong.write_text((EXAMPLES / "difference.mlir").read_text().replace("absf", "absi"))
    refused = subprocess.run([build / "message-host", wrong], capture_output=True, text=True)
    assert refused.returncode == 1 and refused.stderr.startswith("line 4: 'math.absi' op")


@pytest.mark.parametrize("name", ["runtime", "compiler"])
def test_a_library_exports_the_c_api_alone_and_loads_no_llvm(package, name):
    (library,) = package.glob(f"lib*/**/libedgewise_{name}.so")
    symbols = run("nm", "--dynamic", "--defined-only", "--just-symbols", library).split()
    headers = "".join(path.read_text() for path in (package / "include/edgewise").glob("*.h"))
    assert symbols and set(symbols) <= set(re.findall(r"EW_API[^;(]*\b(ew_\w+)\(", headers))
    loaded = run("ldd", library)
    assert not re.search("LLVM|MLIR|not found", loaded) and str(ROOT / "build") not in loaded


def test_the_jit_works_in_a_host_that_has_its_own_llvm(tmp_path, package):
    other_llvm = run("llvm-config-22", "--libfiles", "--link-shared").split()
    source, program = EXAMPLES / "message_host.cpp", tmp_path / "host"
    flags = ["-Wl,--no-as-needed", *other_llvm, *flags_of(package, "edgewise-jit")]
    run("c++", "-std=c++20", source, *flags, "-o", program)
    assert "LLVM" in run("ldd", program)
    assert run(program, EXAMPLES / "difference.mlir").split() == ["9", "0", "189"]


def test_no_installed_text_names_the_place_of_the_build(package):
    texts = [*package.rglob("*.cmake"), *package.rglob("*.pc")]
    assert len(texts) >= 6
    assert not [path for path in texts if re.search(f"{ROOT}|/first/", path.read_text())]
