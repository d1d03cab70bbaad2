"""A save leaves the old file or the new one, and nothing else."""

import errno
import os
import signal
import stat
import subprocess
import sys

import numpy as np
import pytest

import edgewise as ew


def save(path, num_nodes):
    ew.save_graphs(path, ew.graph(([0], [0]), num_nodes=num_nodes))


def saved_count(path):
    return ew.load_graphs(path)[0][0].num_nodes()


@pytest.fixture(params=["unnamed", "named"])
def path(request, tmp_path, monkeypatch):
    """An older file, on a file system with or without unnamed files."""
    if request.param == "named":
        monkeypatch.setattr(os, "O_TMPFILE", os.O_DIRECTORY)  # As a kernel without it reads it.
    path = tmp_path / ("g" * 255)
    save(path, 1)
    return path


@pytest.mark.parametrize("step", [(np.lib.format, "write_array"), (os, "fsync"), (os, "replace")])
@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space"), KeyboardInterrupt()])
def test_a_failure(path, monkeypatch, step, error):
    def fail(*arguments, **options):
        raise error

    monkeypatch.setattr(*step, fail)
    with pytest.raises(type(error)):
        save(path, 2)
    assert (saved_count(path), list(path.parent.iterdir())) == (1, [path])


def test_a_kill(tmp_path):
    try:
        os.close(os.open(tmp_path, os.O_TMPFILE | os.O_WRONLY))
    except OSError:
        pytest.skip("this file system has no unnamed files")
    path = tmp_path / "graphs"
    save(path, 1)
    script = """
import os, signal, sys, edgewise as ew
os.fsync = lambda file: os.kill(os.getpid(), signal.SIGKILL)
ew.save_graphs(sys.argv[1], ew.graph(([0], [1])))
"""
    assert subprocess.run([sys.executable, "-c", script, path]).returncode == -signal.SIGKILL
    assert (saved_count(path), list(tmp_path.iterdir())) == (1, [path])


def test_all_data_is_flushed_before_the_rename_and_the_folder_after_it(path, monkeypatch):
    flushed = []
    monkeypatch.setattr(os, "fsync", lambda fd: flushed.append((os.fstat(fd), saved_count(path))))
    save(path, 2)
    (file, before), (folder, after) = flushed
    assert (file.st_size, before) == (path.stat().st_size, 1)
    assert (folder.st_ino, after) == (path.parent.stat().st_ino, 2)


def test_permissions_are_the_old_files_or_the_umasks(path):
    path.chmod(0o604)
    umask = os.umask(0o027)
    try:
        save(path, 2)
        save(path.with_name("new"), 2)
    finally:
        os.umask(umask)
    modes = [stat.S_IMODE(file.stat().st_mode) for file in (path, path.with_name("new"))]
    assert modes == [0o604, 0o640]


def test_a_link_is_followed(path):
    for target in path.name, "missing":
        link = path.with_name(f"to {target[:9]}")
        link.symlink_to(target)
        save(link, 2)
        assert link.is_symlink() and saved_count(path.with_name(target)) == 2


def test_only_a_regular_file_is_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for path in tmp_path / "pipe", tmp_path:
        with pytest.raises(ew.DGLError, match="is not a regular file"):
            save(path, 1)
    assert (tmp_path / "pipe").is_fifo()
