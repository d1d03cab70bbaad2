"""The first inputs of the native fuzzers. Each fuzzer's source gives their form."""

import io
import json
import re
import struct
import subprocess
from pathlib import Path
from random import Random

import numpy as np

ROOT = Path(__file__).parents[2]
COMMAND_LINES = [
    "a.mlir --graph s.npy d.npy 3 4 --input x.npy y.npy --output h.npy --lowering reference",
    "a.mlir --gpu=sm_90 --gpu-schedule threads=64 --device 0 --repeat=2",
    "a.so --describe --function f --threads 2 --help",
]
OPTIONS = [
    *("", "", "D", "R", "RD", "DDJ", "D2", "S", "G", "GD"),
    "G:threads=64 in-flight=2 row-lanes=8 segment-edges=5",
    "D:prefetch-bytes=64 block-bytes=1024 stream-bytes=0",
]
# The forms that only the passes write have parsers and verifiers too.
LATER_FORMS = [[], ["--convert-graph-to-sparse"], ["--convert-graph-to-gpu"]]


def files(build):
    for array in np.eye(2, 3), np.eye(2, 3, dtype=">i2").T, np.bool_(1), np.ones((0, 2), "f2"):
        for version in (1, 0), (3, 0):
            np.lib.format.write_array(file := io.BytesIO(), np.asarray(array), version)
            yield b"\0" + file.getvalue()
    yield from (b"\1" + line.replace(" ", "\n").encode() for line in COMMAND_LINES)

    tensors = {
        "__metadata__": {"format": "pt"},
        "matrix": {"dtype": "F32", "shape": [2, 3], "data_offsets": [0, 24]},
        "rows": {"dtype": "I16", "shape": [1, 2], "data_offsets": [24, 28]},
        "flag": {"dtype": "BOOL", "shape": [], "data_offsets": [28, 29]},
        "unread": {"dtype": "U8", "shape": [0], "data_offsets": [29, 29]},
    }
    header, data = json.dumps(tensors, separators=(",", ":")).encode(), b"\n" + bytes(28)
    yield b"\2" + struct.pack("<Q", len(header)) + header + data
    yield b"\3" + header + data
    # An ELF header for x86-64, and one segment.
    elf = struct.pack("<16sHHIQQQI6H", b"\x7fELF\2\1\1", 3, 62, 1, 0, 64, 0, 0, 64, 56, 1, 64, 0, 0)
    yield b"\4" + elf + struct.pack("<II6Q", 1, 4, 0, 0, 0, 120, 120, 4096)


def api(build):
    random = Random(0)
    return [random.randbytes(random.choice([100, 400, 1000])) for _ in range(100)]


def programs(build):
    for folder in "test/lit", "examples", "benchmarks/programs":
        for path in sorted((ROOT / folder).rglob("*.mlir")):
            for case in path.read_text().split("// -----"):
                yield re.sub(r"(?m)^\s*//.*\n", "", case)
    for passes in LATER_FORMS:
        command = [build / "bin/edgewise-opt", ROOT / "examples/gat.mlir", "--graph-normalize"]
        command += ["--graph-fuse", *passes]
        yield subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL)


def compiler(build, random_programs=0):
    texts = list(programs(build))
    if random_programs:
        from random_programs import generate

        texts += [generate(seed).text for seed in range(random_programs)]
    yield b"// K\nobject"
    for number, text in enumerate(texts):
        yield f"// {OPTIONS[number % len(OPTIONS)]}\n{text}".encode()
