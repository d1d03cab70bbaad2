"""The store's benchmark runs at a small size, and refuses a wrong result."""

import pytest
import torch

import edgewise as ew
from benchmarks import memory
from benchmarks.check import WrongResult
from benchmarks.store import __main__ as benchmark
from benchmarks.store import cases


def test_it_times_every_contender(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "keep_freed_pages", lambda: None)
    options = "--elements 50 --tables 90 --rows 40 --width 3 --samples 3 --no-compile --threads"
    benchmark.main([*options.split(), str(torch.get_num_threads()), f"--output={tmp_path}"])
    report = (tmp_path / "store.md").read_text()
    assert report.count("x |") == 2 and "NodeEmbedding" in report


def test_a_store_that_does_nothing_is_refused(monkeypatch):
    monkeypatch.setattr(ew.kv.KVStore, "push", lambda *_: None)
    with pytest.raises(WrongResult, match="KVStore"):
        cases.time_sum(50, 1, with_compiler=False)
    with pytest.raises(WrongResult, match="KVStore"):
        cases.time_adam(90, 40, 3, 1)
