"""The benchmark runs at a small size, and refuses a wrong result."""

import pytest
import torch

from benchmarks.deploy import __main__ as benchmark

THREADS = torch.get_num_threads()
OPTIONS = f"--models GCN --calls 3 --rounds 1 --epochs 2 --no-compile --threads {THREADS}"


@pytest.mark.slow
def test_it_times_both_sides(capsys, offline):
    benchmark.main(OPTIONS.split())
    assert capsys.readouterr().out.count("x |") == 2


def test_another_models_result_is_refused(monkeypatch):
    export, other = benchmark.ew.export, benchmark.MODELS["GCN"]()
    monkeypatch.setattr(benchmark.ew, "export", lambda _, *rest, **k: export(other, *rest, **k))
    with pytest.raises(AssertionError, match="not close"):
        benchmark.main(OPTIONS.split())
