import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from commands import ROOT
from program_text import SCALARS, assert_equal, chain, floats, graph_function

from edgewise import ir
from edgewise.program import Program

SUM = graph_function("message copy_u reduce sum", SCALARS, src=SCALARS)
MAX = graph_function("message copy_u reduce max", SCALARS, src=SCALARS)


def check(module):
    assert_equal(module(chain(3), floats([1, 2, 3])), [0, 1, 2])
    return module


def test_a_hit_leaves_the_file_and_gives_the_same_remarks(tmp_path):
    first = check(ir.compile(SUM, cache=tmp_path))
    (file,) = tmp_path.iterdir()
    written = file.stat().st_ino
    assert check(ir.compile(SUM, cache=tmp_path)).remarks == first.remarks != []
    assert file.stat().st_ino == written


def test_every_option_has_a_file_of_its_own(tmp_path):
    variants = [
        {},
        {"lowering": "reference"},
        {"cpu": "native"},
        {"name": "other.mlir"},
        {"gradients": [([1], [])]},
        {"gradients": [([], [0])]},
        {"gradients": [([1], [])], "split": False},
    ]
    for options in variants:
        ir.compile(SUM, cache=tmp_path, **options)
    assert len(list(tmp_path.iterdir())) == len(variants)


DAMAGES = {
    "empty": lambda data: b"",
    "truncated": lambda data: data[:-1],
    "one bit": lambda data: data[:-200] + bytes([data[-200] ^ 1]) + data[-199:],
    "another version": lambda data: data.replace(b"edgewise-kernel 1", b"edgewise-kernel 2"),
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_file_is_rebuilt(tmp_path, damage):
    ir.compile(SUM, cache=tmp_path)
    (file,) = tmp_path.iterdir()
    whole = file.read_bytes()
    file.write_bytes(DAMAGES[damage](whole))
    check(ir.compile(SUM, cache=tmp_path))
    assert file.read_bytes() == whole


def test_another_programs_file_is_not_run(tmp_path):
    ir.compile(SUM, cache=tmp_path / "sum")
    ir.compile(MAX, cache=tmp_path / "max")
    shutil.copy(*(tmp_path / "max").iterdir(), *(tmp_path / "sum").iterdir())
    assert_equal(
        ir.compile(SUM, cache=tmp_path / "sum")(
            ir.Graph(*floats([[0, 1], [0, 0]]).int(), 2), floats([1, 2])
        ),
        [3, 0],
    )


def test_a_folder_that_cannot_be_made_costs_only_time(tmp_path):
    (tmp_path / "file").touch()
    check(ir.compile(SUM, cache=tmp_path / "file" / "cache"))


def test_the_environment_names_the_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("EDGEWISE_CACHE", "")
    Program(SUM).compile()
    assert not list(tmp_path.iterdir())
    monkeypatch.setenv("EDGEWISE_CACHE", str(tmp_path / "named"))
    Program(SUM).compile()
    monkeypatch.delenv("EDGEWISE_CACHE")
    Program(SUM).compile()
    assert sorted(file.parent.name for file in tmp_path.glob("*/*")) == ["edgewise", "named"]


def run_in_a_process(cache, **environment):
    script = (
        "import sys, numpy as np; from edgewise import ir\n"
        "graph = ir.Graph(*np.array([[0, 1], [0, 0]], np.int32), 2)\n"
        "for text in sys.argv[2:]:\n"
        "    print(ir.compile(text, cache=sys.argv[1])(graph, np.array([1, 2], np.float32))[0])"
    )
    command = [sys.executable, "-c", script, cache, SUM, MAX]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    assert (done.stdout.split(), done.stderr) == (["3.0", "2.0"], "")


def test_processes_share_a_folder(tmp_path):
    # Each starts with a hit, and so links code before it has compiled any.
    ir.compile(SUM, cache=tmp_path)
    with ThreadPoolExecutor() as pool:
        list(pool.map(run_in_a_process, [tmp_path] * 2))
    assert [file.suffix for file in tmp_path.iterdir()] == [".kernel"] * 2


def test_another_build_compiles_again(tmp_path):
    ir.compile(SUM, cache=tmp_path / "cache")
    other = shutil.copy(ROOT / "build" / "lib" / "libedgewise_compiler.so", tmp_path)
    run_in_a_process(tmp_path / "cache", LD_PRELOAD=other)
    assert len(list((tmp_path / "cache").iterdir())) == 3
