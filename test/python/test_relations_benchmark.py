"""The R-GCN benchmark runs, and its check tells the layer from another function."""

import json

import numpy as np
import pytest
import torch

from benchmarks import graphs
from benchmarks.check import WrongResult, check
from benchmarks.relations import problem
from benchmarks.relations.__main__ import main
from benchmarks.relations.base import Segments
from benchmarks.relations.roster import ROSTER


@pytest.mark.parametrize("name", [problem.FULL, problem.BASIS])
def test_one_edge_of_another_type_is_noticed(name):
    graph, workload, contender = problem.load(graphs.SMALL), problem.WORKLOADS[name], Segments()
    arrays, cotangents = problem.inputs(name, 8, graph)
    expected = problem.expected(name, graph.edges, arrays, *cotangents)

    def error():
        inputs, seeds = ([contender.adopt(a) for a in each] for each in (arrays, cotangents))
        call = contender.bind_training(workload, 8, contender.convert(graph.edges), inputs, seeds)
        return check(workload, arrays[0].shape, [np.asarray(x) for x in call()], expected)

    assert error() < 1e-5
    arrays[-2][0] = (arrays[-2][0] + 1) % graph.num_types
    with pytest.raises(WrongResult, match=f"result 0 .* in row {graph.edges.dst[0]}$"):
        error()


@pytest.fixture(autouse=True)
def _as_before():
    """A contender turns gradients off, and the oracle takes one thread."""
    threads = torch.get_num_threads()
    with torch.enable_grad():
        yield
    torch.set_num_threads(threads)


@pytest.mark.slow
@pytest.mark.skipif(not ROSTER["dgl"].python().exists(), reason="scripts/setup-dgl.sh installs DGL")
def test_every_eager_contender_computes_every_workload(tmp_path, capsys):
    peers = ["torch-segments", "pyg", "pyg-fast", "dgl", "dgl-sorted", "dgl-hetero"]
    options = [
        "--graph",
        graphs.SMALL,
        "--width",
        "16",
        "--threads",
        "1",
        "--output",
        str(tmp_path),
    ]
    assert main([*options, "--workloads", *problem.WORKLOADS, "--peers", *peers]) == 0
    cases = json.loads((tmp_path / "relations.json").read_text())["cases"]
    statuses = [m["status"] for case in cases for m in case["measurements"].values()]
    assert statuses == ["ok"] * 29 and "Notes" not in capsys.readouterr().out
