"""Holds the C and C++ folders to the dependencies that docs/architecture.md gives."""

import re
from pathlib import Path

import pytest
from commands import ROOT

PASSES = ["include/edgewise/Passes.h"]
ABI = ["include/edgewise/module_abi.h"]
C_API = ["include/edgewise/[a-z]*"]
MLIR = ["llvm/**", "mlir/**"]
DENSE = [*MLIR, "dialects/graph/*", "lib/Dense/*"]
PIPELINE = [*MLIR, "include/edgewise/*", "dialects/graph/*", "lib/Target/*", "lib/Pipelines/*"]
CORE = [*C_API, "runtime/*", "runtime/cuda/*", "runtime/sparse/*", "runtime/steps/*"]

# What each folder may include, beside its own files and the system's. The longest match counts.
ALLOWED = {
    "dialects/graph": [*MLIR, "include/edgewise/sparse.h"],
    "lib/Dense": DENSE,
    "lib/Transforms": DENSE + PASSES,
    "lib/Conversion": [*DENSE, *PASSES, *ABI, "lib/Target/*"],
    "lib/Target": [*MLIR, *ABI, "include/edgewise/cpu_features.def"],
    "lib/DeviceMath": [],
    "lib/Pipelines": [*PIPELINE, "lib/Conversion/**"],
    "lib/Deploy": PIPELINE,
    "lib/Jit": [*PIPELINE, "lib/Deploy/*"],
    "runtime": [*CORE, "runtime/sampling/SamplingHost.h", "runtime/sampling/Scratch.h"],
    "runtime/cuda": CORE,
    "runtime/sparse": CORE,
    "runtime/steps": CORE,
    "runtime/sampling": CORE,
    "runtime/kv": CORE,
    "runtime/model": [*CORE, "nlohmann/*"],
    "include/edgewise": MLIR,
    "tools": [*PIPELINE, "lib/Deploy/*"],
    "tools/edgewise-run": C_API,
    "python/native": [*C_API, "nanobind/**"],
    "examples": C_API,
}
LIBRARIES = "llvm", "mlir", "nanobind", "nlohmann", "torch", "ATen", "c10"
SUFFIXES = ".c", ".cpp", ".cu", ".cuh", ".h", ".hpp"


def folder_of(path):
    """The folder whose rule applies. One without a rule is its own."""
    owners = [folder for folder in ALLOWED if path.is_relative_to(folder)]
    return max(owners, key=len, default=str(path.parent))


def includes_of(path):
    """Files of the repository, by their paths from its root, and the headers of ``LIBRARIES``."""
    for name in re.findall(r'^#\s*include ["<](.*?)[">]', (ROOT / path).read_text(), re.MULTILINE):
        places = [(ROOT / base / name).resolve() for base in (path.parent, ".", "include")]
        if found := next(filter(Path.is_file, places), None):
            yield found.relative_to(ROOT.resolve())
        elif name.partition("/")[0] in LIBRARIES:
            yield Path(name)


def matches(path, pattern):
    """As a glob: only ``**`` crosses a slash."""
    return re.fullmatch(re.sub(r"\*\*?", lambda m: "[^/]*" if m[0] == "*" else ".*", pattern), path)


@pytest.mark.parametrize("top", sorted({Path(folder).parts[0] for folder in ALLOWED}))
def test_a_folder_includes_only_what_it_may(top):
    files = [p.relative_to(ROOT) for p in (ROOT / top).rglob("*") if p.suffix in SUFFIXES]
    crossings = [
        (str(path), str(header), ALLOWED.get(folder_of(path), []))
        for path in files
        for header in includes_of(path)
        if folder_of(header) != folder_of(path)
    ]
    assert crossings
    assert not [
        f"{path} includes {header}"
        for path, header, patterns in crossings
        if not any(matches(header, pattern) for pattern in patterns)
    ]
