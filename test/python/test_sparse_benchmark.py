"""The benchmark of conversions runs on a small graph, and refuses a wrong output."""

import json
import subprocess
import sys

import pytest
from commands import ROOT

from benchmarks import graphs
from benchmarks.check import WrongResult
from benchmarks.sparse import problems


def test_every_library_gives_every_result(tmp_path):
    options = ["--graph", graphs.SMALL, "--samples", "1", "--seconds", "1e-9", "--output", tmp_path]
    command = [sys.executable, "-m", "benchmarks.sparse", *options]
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
