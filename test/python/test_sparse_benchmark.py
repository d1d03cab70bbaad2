"""The benchmark of conversions runs on a small graph, and refuses a wrong output."""

import json
import re
import subprocess
import sys

import pytest
import torch
from commands import ROOT

from benchmarks import graphs, memory
from benchmarks.check import WrongResult
from benchmarks.sparse import features, problems
from examples import citations


def test_every_library_gives_every_result(tmp_path):
    options = f"--graph {graphs.SMALL} --threads 1 --samples 1 --seconds 1e-9".split()
    command = [sys.executable, "-m", "benchmarks.sparse", *options, "--output", tmp_path]
    printed = subprocess.check_output(command, cwd=ROOT, text=True)
    assert "Speed-up" in printed and "Growth" in printed
    saved = json.loads((tmp_path / "sparse.json").read_text())
    assert {case["conversion"] for case in saved["cases"]} == set(problems.CONVERSIONS)
    for case in saved["cases"]:
        assert case["failures"] == {}
        assert [len(samples) for samples in case["seconds"].values()] == [1, 1, 1]
    assert {case["entries"] for case in saved["tenths"]} == {1000}


def test_a_quarter_of_the_repeated_entries_merge():
    matrix = problems.matrix_of(graphs.load(graphs.SMALL), problems.REPEATS)
    merged = matrix.coalesced()
    assert (len(matrix), len(merged)) == (10_000, 7_500)
    assert merged.values.sum() == matrix.values.sum()


@pytest.mark.parametrize("array", range(3))
def test_one_wrong_element_is_named(array):
    matrix = problems.matrix_of(graphs.load(graphs.TINY), problems.EDGES)
    wanted = problems.expected(matrix, problems.CONVERSIONS["coo_to_csr"])
    results = [each.copy() for each in wanted]
    results[array][37] += 1
    with pytest.raises(WrongResult, match=f"array {array} differs first at element 37"):
        problems.check(results, wanted)


def test_the_features_benchmark_checks_and_times_both_forms(monkeypatch, capsys):
    monkeypatch.setattr(citations, "load", lambda: ("a graph", citations.generate(160, 7, 10)))
    monkeypatch.setattr(memory, "keep_freed_pages", lambda: None)
    threads = str(torch.get_num_threads())
    monkeypatch.setattr(sys, "argv", ["features", "--threads", threads, "--samples", "1"])
    features.main()
    assert len(re.findall(r"\| +[\d.]+x \|", capsys.readouterr().out)) == 3
