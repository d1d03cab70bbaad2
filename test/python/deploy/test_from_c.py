"""Exported models, called from a C program that is built against the installed package."""

import platform
import re
import subprocess

import pytest
import zoo
from commands import ROOT, tool
from from_c import build_driver, check_from_c, run
from zoo import sample

import edgewise as ew

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="it emulates from x86-64")


def export(name, folder, target=None):
    model = zoo.build(name)
    ew.export(model, zoo.arguments(name, sample(20, 70)), folder, target, name="net")
    return model


@pytest.mark.parametrize("name", zoo.MODELS)
def test_a_model_matches_pytorch_and_allocates_nothing_when_warm(tmp_path, package, name):
    model = export(name, tmp_path, "native")
    driver = build_driver(tmp_path, package, "libnet.a" if "pyg" in name else "libnet.so")
    linked = run("ldd", driver)
    assert "libedgewise_runtime" in linked
    assert not re.search("llvm|mlir|python|torch", re.sub(r"=>.*", "", linked).lower())
    sizes = [(700, 9000, 40), (700, 9000, 40), (450, 3000, 7), (300, 40, 2), (1, 0, 1)]
    samples = [sample(*size, seed=seed) for seed, size in enumerate(sizes)]
    cold, *warm = check_from_c([driver], tmp_path, name, model, samples)
    assert cold > 0 and warm == [0] * 4


@on_x86
def test_each_cpu_gets_the_best_code_that_it_can_run(tmp_path, package):
    model = export("pyg_gat", tmp_path)
    driver = build_driver(tmp_path, package, "libnet.so", flags=["-DWITHOUT_BLAS"])
    describe = [package / "bin" / "edgewise-run", tmp_path / "libnet.so", "--describe"]
    for cpu, level in ("core2duo", "x86-64"), ("Haswell", "x86-64-v3"):
        emulator = ["qemu-x86_64", "-cpu", cpu]
        check_from_c([*emulator, driver], tmp_path, "pyg_gat", model, [sample(50, 700)])
        text = run(*emulator, *describe)
        assert f"cpu {level} (used here)" in text and "cpu x86-64-v4 (cannot run here)" in text

    source = tmp_path / "net.mlir"
    tool("edgewise-compile", source, "--emit=folder", "--cpu=x86-64-v4,haswell", "-o", tmp_path)
    command = ["qemu-x86_64", "-cpu", "Nehalem", driver, tmp_path / "net.safetensors"]
    refused = subprocess.run(command, capture_output=True, text=True)
    assert refused.returncode == 1
    assert re.search("needs CPU features that this machine lacks: .*avx2", refused.stderr)


@on_x86
@pytest.mark.slow
def test_aarch64_under_emulation(tmp_path):
    build, package = ROOT / "build-aarch64", tmp_path / "package"
    run("cmake", "--preset", "aarch64", cwd=ROOT)
    run("cmake", "--build", build)
    run("cmake", "--install", build, "--prefix", package)
    for name in "pyg_gat", "dgl_rgcn", "dgl_gin":
        folder = tmp_path / name
        model = export(name, folder, "aarch64")
        flags = ["-DWITHOUT_BLAS"]
        driver = build_driver(folder, package, "libnet.so", "aarch64-linux-gnu-gcc", flags)
        command = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", driver]
        check_from_c(command, folder, name, model, [sample(300, 5000), sample(9, 6)])
