import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import caps
import processes
import pytest
from commands import ROOT
from program_text import SCALARS, assert_equal, chain, floats, graph_function

from edgewise import ir
from edgewise.program import Program

SUM = graph_function("message copy_u reduce sum", SCALARS, src=SCALARS)
MAX = graph_function("message copy_u reduce max", SCALARS, src=SCALARS)
NOBODY = 65534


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


def compile_with_a_full_disk(folder):
    for room in 0, 100:
        with caps.file_size(room):
            check(ir.compile(SUM, cache=folder))
        assert not list(folder.iterdir())
    check(ir.compile(SUM, cache=folder))
    assert len(list(folder.iterdir())) == 1


def test_a_full_disk_costs_only_time_and_leaves_nothing(tmp_path):
    processes.run(0, compile_with_a_full_disk, tmp_path)


def compile_without_permission(folder):
    os.chdir(folder)
    remarks = ir.compile(SUM, cache=".").remarks
    (file,) = Path().iterdir()
    file.chmod(0o444)
    Path().chmod(0o555)
    if os.geteuid() == 0:
        os.seteuid(NOBODY)  # Root may write anywhere.
    with pytest.raises(PermissionError):
        Path("other").touch()

    assert check(ir.compile(SUM, cache=".")).remarks == remarks
    os.environ["EDGEWISE_CACHE_SIZE"] = "1"
    check(ir.compile(MAX, cache="."))
    check(ir.compile(MAX, cache="below"))
    assert list(Path().iterdir()) == [file]
    os.seteuid(os.getuid())


def test_a_read_only_folder_costs_only_time(tmp_path):
    processes.run(0, compile_without_permission, tmp_path)


def test_the_files_that_have_gone_unused_longest_are_evicted(tmp_path, monkeypatch):
    def compile_as(name):
        """The file that it adds, if any."""
        before = set(tmp_path.iterdir())
        check(ir.compile(SUM, name=name, cache=tmp_path))
        return next(iter(set(tmp_path.iterdir()) - before), None)

    a, b, c = map(compile_as, "abc")
    abandoned, foreign = tmp_path / f"{'0' * 32}.kernel.77", tmp_path / "notes.kernel"
    for age, file in enumerate([foreign, abandoned, a, b, c]):
        file.touch()
        os.utime(file, (age, age))
    monkeypatch.setenv("EDGEWISE_CACHE_SIZE", str(int(3.5 * a.stat().st_size)))
    assert compile_as("a") is None
    d = compile_as("d")
    assert set(tmp_path.iterdir()) == {foreign, a, c, d}


def test_a_long_process_stays_within_the_limit(tmp_path, monkeypatch):
    monkeypatch.setenv("EDGEWISE_CACHE_SIZE", "1M")
    for number in range(200):
        (tmp_path / f"{number:032x}.kernel").write_bytes(bytes(10_000))
        os.utime(tmp_path / f"{number:032x}.kernel", (number, number))
    for number in range(12):
        ir.compile(SUM, name=f"{number:02000}", cache=tmp_path)  # Its remarks make it large.
        assert 0.9 * 2**20 < sum(file.stat().st_size for file in tmp_path.iterdir()) <= 2**20


@pytest.mark.parametrize(
    ("size", "files"), [("1k", 0), ("0", 1), ("", 1), ("1G", 1), (f"{2**60}G", 1)]
)
def test_sizes(tmp_path, monkeypatch, size, files):
    monkeypatch.setenv("EDGEWISE_CACHE_SIZE", size)
    check(ir.compile(SUM, cache=tmp_path))
    assert len(list(tmp_path.iterdir())) == files


@pytest.mark.parametrize("size", ["-1", "1.5G", "G", "10 MB"])
def test_a_size_that_cannot_be_read(tmp_path, monkeypatch, size):
    monkeypatch.setenv("EDGEWISE_CACHE_SIZE", size)
    with pytest.raises(ValueError, match=f"EDGEWISE_CACHE_SIZE .* got '{size}'"):
        ir.compile(SUM, cache=tmp_path)
