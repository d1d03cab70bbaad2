"""FB15k-237's loader, and the R-GCN example."""

import re

import numpy as np
import pytest
import torch
from test_demo import DATA

import edgewise as ew
from edgewise.base import DGLWarning
from edgewise.data import FB15k237Dataset
from examples import rgcn

pytestmark = pytest.mark.filterwarnings("error::edgewise.FallbackWarning")
needs_data = pytest.mark.skipif(not (DATA / "fb15k237.npz").exists(), reason="needs fb15k237.npz")

ARRAYS = {"src": [0, 2, 2], "dst": [1, 1, 2], "etype": [2, 0, 2], "num_nodes": 4, "num_etypes": 3}


@pytest.fixture(autouse=True)
def folder(monkeypatch, tmp_path):
    monkeypatch.setenv("EDGEWISE_DATA", str(tmp_path))
    monkeypatch.setenv("DGL_DOWNLOAD_DIR", str(tmp_path / "downloads"))
    return tmp_path


def load(**options):
    with pytest.warns(DGLWarning, match="only the training triples"):
        return FB15k237Dataset(**options)


def test_the_graph_has_dgls_fields_and_inverse_edges(folder, capsys):
    np.savez(folder / "fb15k237.npz", **ARRAYS)
    data = load()
    g = data[0]
    assert (len(data), data.num_nodes, data.num_rels) == (1, 4, 3)
    assert "4 entities, 3 relations, 3 training triples" in capsys.readouterr().out
    assert [ids.tolist() for ids in g.edges()] == [[0, 2, 2, 1, 1, 2], [1, 1, 2, 0, 2, 2]]
    assert g.ndata["ntype"].tolist() == [0] * 4
    assert {name: value.tolist() for name, value in g.edata.items()} == {
        "etype": [2, 0, 2, 5, 3, 5],
        "train_mask": [True] * 6,
        "train_edge_mask": [True] * 3 + [False] * 3,
        **dict.fromkeys(
            ["val_mask", "test_mask", "valid_edge_mask", "test_edge_mask"], [False] * 6
        ),
    }
    assert load(reverse=False, transform=lambda g: g.edata["etype"])[0].tolist() == [2, 0, 2]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"etype": [2, 3, 2]}, "etype must be below 3, got 3"),
        ({"dst": [1, 1, 4]}, "dst must be below 4, got 4"),
        ({"src": [0]}, "one length, got 1, 3 and 3"),
    ],
)
def test_wrong_arrays_are_refused(folder, change, message):
    np.savez(folder / "fb15k237.npz", **ARRAYS | change)
    with pytest.raises(ew.DGLError, match=f"fb15k237.npz cannot be read .*{message}"):
        FB15k237Dataset()


@needs_data
def test_the_real_file():
    data = load(raw_dir=DATA)
    assert (data.num_nodes, data.num_rels, data[0].num_edges()) == (14_541, 237, 2 * 272_115)


def test_a_rank_skips_known_tails_and_loses_ties():
    model, h = rgcn.RGCN(5, 2, width=8), torch.tensor([1.0, 2, 3, 2, 5])[:, None].expand(5, 8)
    model.relations.data.fill_(1)
    asked, others = torch.tensor([[0, 0, 1], [0, 1, 1]]), torch.tensor([[0, 0, 4], [1, 0, 2]])
    assert rgcn.filtered_ranks(model, h, asked, others).tolist() == [3, 4]


def reciprocal_rank(printed, graph):
    return float(re.search(rf"on {re.escape(graph)}: filtered MRR ([\d.]+)", printed)[1])


def test_without_data_the_example_learns_a_graph_that_it_calls_generated(capsys):
    rgcn.main(["--steps", "100"])
    printed = capsys.readouterr().out
    assert "there is no fb15k237.npz" in printed
    # Guessing gets 0.03, and knowing the right group about 0.37.
    assert reciprocal_rank(printed, "a generated graph (not FB15k-237)") > 0.1


@pytest.mark.slow
@needs_data
def test_the_example_learns_fb15k237(monkeypatch, capsys):
    monkeypatch.setenv("EDGEWISE_DATA", str(DATA))
    rgcn.main(["--steps", "40"])
    assert reciprocal_rank(capsys.readouterr().out, "FB15k-237") > 0.08
