"""The benchmark of whole models runs at a small size, and notices a wrong result."""

import copy
import subprocess
import sys

import pytest
from commands import ROOT

from benchmarks.models.layers import LAYERS, random_problem
from benchmarks.models.steps import disagreement


@pytest.mark.parametrize("part", [pytest.param("training", marks=pytest.mark.slow), "survey"])
def test_it_writes_a_table(part, tmp_path):
    options = f"{part} --layers SAGEConv --graphs 100-node --samples 1 --no-compile --output"
    command = [sys.executable, "-m", "benchmarks.models", *options.split(), tmp_path]
    subprocess.run(command, check=True, cwd=ROOT, capture_output=True)
    expected = (
        "1 of 1 layers agree, and 1 are fused" if part == "survey" else "| SAGEConv | 100-node"
    )
    assert expected in (tmp_path / f"{part}.md").read_text()


def test_a_wrong_gradient_is_named():
    model, problem = LAYERS["GCNConv"].make(8), random_problem(9, 30, 8)
    wide, inputs = copy.deepcopy(model).double(), (problem.x, problem.edge_index)
    assert disagreement(model, wide, model, inputs) is None
    halved = lambda x, edge_index: model((x + x.detach()) / 2, edge_index)  # noqa: E731
    assert "gradient 1 is off" in disagreement(model, wide, halved, inputs)
