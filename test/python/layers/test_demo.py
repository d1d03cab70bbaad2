"""The demo learns, on Cora or on its stand-in. No test here downloads anything."""

import os
import re
from pathlib import Path

import pytest
from commands import ROOT

from examples import demo

pytestmark = [
    pytest.mark.filterwarnings("error::edgewise.FallbackWarning"),
    pytest.mark.usefixtures("offline"),
]

DATA = Path(os.environ.get("EDGEWISE_DATA") or ROOT.parent / "shared" / "data")


def accuracies(printed, graph):
    found = re.findall(rf"(\w+) on {re.escape(graph)}: test accuracy ([\d.]+)%", printed)
    return {model: float(percent) for model, percent in found}


def test_without_data_the_demo_learns_a_graph_that_it_calls_generated(
    monkeypatch, tmp_path, capsys
):
    monkeypatch.setenv("EDGEWISE_DATA", str(tmp_path))
    demo.main(["--seeds", "2", "--epochs", "30"])
    printed, progress = capsys.readouterr()
    found = accuracies(printed, "a generated graph (not Cora)")
    # Guessing gets 14%.
    assert found["GCN"] > 60 and found["GAT"] > 60
    assert printed.count("over 2 seeds") == 2 and "GAT, run 2 of 2" in progress


@pytest.mark.parametrize("value", ["0", "ten"])
def test_a_bad_count_of_seeds_is_named(value, capsys):
    with pytest.raises(SystemExit):
        demo.main(["--seeds", value])
    assert re.search(f"--seeds: .*{value}", capsys.readouterr().err)


@pytest.mark.slow
@pytest.mark.skipif(not (DATA / "cora.npz").exists(), reason="needs cora.npz in EDGEWISE_DATA")
def test_ten_seeds_reach_the_papers_accuracy(capsys):
    demo.main(["--seeds", "10"])
    found = accuracies(capsys.readouterr().out, "Cora")
    assert found == pytest.approx({"GCN": 81.5, "GAT": 83.0}, abs=1.5)
