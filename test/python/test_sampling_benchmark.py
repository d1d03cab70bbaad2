"""The sampling benchmark runs on a small graph, and refuses a wrong sample or step."""

import json

import pytest
import torch

import edgewise as ew
from benchmarks import graphs
from benchmarks.check import WrongResult
from benchmarks.sampling import __main__ as benchmark
from benchmarks.sampling import check
from benchmarks.sampling.model import Batch, Sage
from benchmarks.sampling.problem import FANOUTS, Problem
from benchmarks.sampling.roster import ROSTER


def cases_of(folder, *options):
    small = f"--graphs {graphs.SMALL} --widths 8 --samples 1 --output {folder}".split()
    assert benchmark.main([*small, *options]) == 0
    cases = json.loads((folder / "sampling.json").read_text())["cases"]
    for case in cases:
        assert all(m["status"] == "ok" and m["seconds"] for m in case["measurements"].values())
    return cases


def test_edgewise_runs_every_workload(tmp_path):
    cases = cases_of(tmp_path, "--peers", "none", "--threads", "1")
    assert [case["workload"] for case in cases] == ["uniform", "weighted", "epoch"]
    assert cases[-1]["compilations"] == 0


@pytest.mark.slow
@pytest.mark.skipif(not ROSTER["dgl-plain-int64"].python().exists(), reason="needs real DGL")
def test_every_peer_passes_the_checks(tmp_path):
    assert [len(case["measurements"]) for case in cases_of(tmp_path, "--threads", "2")] == [8, 8, 7]


@pytest.fixture(scope="module")
def problem():
    return Problem(graphs.load(graphs.SMALL))


def batch_of(problem, fanouts=FANOUTS, shift=0, **options):
    edges, seeds = problem.graph, problem.batches()[0]
    g = ew.graph(((edges.src + shift) % edges.num_nodes, edges.dst), num_nodes=edges.num_nodes)
    inputs, _, blocks = ew.dataloading.NeighborSampler(fanouts, **options).sample(g, seeds)
    return Batch(inputs, seeds, blocks, problem.features[inputs], problem.labels[seeds])


@pytest.mark.parametrize(
    ("weighted", "options", "message"),
    [
        (True, {}, "weight 0"),
        (False, {"shift": 1}, "no edge"),
        (False, {"replace": True}, "edge repeats"),
        (False, {"fanouts": [15, 9, 5]}, "fanout 10"),
    ],
)
def test_a_wrong_sample_is_refused(problem, weighted, options, message):
    batch = batch_of(problem, **options)
    with pytest.raises(WrongResult, match=message):
        check.check_blocks(problem, weighted, batch.seeds, batch.input_nodes, batch.blocks)


def test_a_wrong_gradient_is_refused(problem):
    torch.manual_seed(0)
    model, batch = Sage(ew.nn.SAGEConv, 8, 0.5), batch_of(problem)
    assert check.check_step(problem, model, batch) < 1e-3
    model.layers[1].fc_neigh.weight.register_hook(lambda gradient: gradient * 1.01)
    with pytest.raises(WrongResult, match="layers.1.fc_neigh.weight"):
        check.check_step(problem, model, batch)
