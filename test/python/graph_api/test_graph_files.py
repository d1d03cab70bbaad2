"""Pickles and data sets."""

import copy
import pickle

import numpy as np
import pytest
import scipy.sparse
import torch
from commands import ROOT
from graph_model import pairs_of

import edgewise as ew
from edgewise.data import CiteseerGraphDataset, CoraGraphDataset, PubmedGraphDataset

# What format version 1 holds. Every later release must still read it.
VERSION_1 = {
    "version": 1,
    "edges": (torch.tensor([0, 2], dtype=torch.int32), torch.tensor([1, 0], dtype=torch.int32)),
    "num_nodes": (3, 2),
    "idtype": torch.int64,
    "relation": ("user", "buys", "item"),
    "is_block": True,
    "readonly": False,
    "formats": {"csc": True},
    "fields": {"src": {"x": torch.ones(3)}, "dst": {"y": torch.ones(2)}, "edge": {}},
    "batch": {"edge": torch.tensor([1, 1])},
    "attributes": {"label": 7},
}


def restored(state):
    g = ew.DGLGraph.__new__(ew.DGLGraph)
    g.__setstate__(state)
    return g


def test_format_version_1_loads_and_survives_every_kind_of_copy(tmp_path):
    first = restored(VERSION_1)
    first.create_formats_()
    torch.save(first, tmp_path / "graph.pt")
    copies = [
        pickle.loads(pickle.dumps(first)),
        copy.deepcopy(first),
        torch.load(tmp_path / "graph.pt"),
    ]
    for g in first, *copies:
        assert (pairs_of(g), g.idtype, g.is_block, g.label) == (
            [(0, 1), (2, 0)],
            torch.int64,
            True,
            7,
        )
        assert (list(g.srcdata), list(g.dstdata), g.etypes) == (["x"], ["y"], ["buys"])
        assert (g.batch_num_edges().tolist(), g.formats()["created"]) == ([1, 1], ["csc"])
    copies[1].srcdata["x"].zero_()
    assert first.srcdata["x"].tolist() == [1, 1, 1]


def test_a_later_or_inconsistent_pickle_is_refused():
    with pytest.raises(ew.DGLError, match="version 3, and this Edgewise reads up to version 2"):
        restored({"version": 3})
    with pytest.raises(ew.DGLError, match="largest node id, 2, got 1"):
        restored({**VERSION_1, "num_nodes": (1, 2)})


ARRAYS = {
    "src": [1, 0, 2, 1],
    "dst": [0, 1, 1, 2],
    "num_nodes": 4,
    "feat_indptr": [0, 2, 2, 3, 4],
    "feat_indices": [0, 2, 1, 1],
    "feat_data": [1.0, 3.0, 5.0, 1.0],
    "feat_shape": [4, 3],
    "labels": [0, 2, 1, 0],
    "train_idx": [0],
    "val_idx": [3, 1],
    "test_idx": [2],
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty data folder, with downloads turned into errors."""

    def offline(self):
        raise ConnectionError("no network")

    monkeypatch.setattr("torch_geometric.datasets.Planetoid.download", offline)
    monkeypatch.setenv("DGL_DOWNLOAD_DIR", str(tmp_path / "downloads"))
    monkeypatch.setenv("EDGEWISE_DATA", str(tmp_path))
    return tmp_path


def test_a_citation_graph_has_dgls_fields(folder, capsys):
    np.savez(folder / "cora.npz", **ARRAYS)
    dataset = CoraGraphDataset()
    (g,) = dataset
    assert (dataset.num_classes, len(dataset), g.idtype) == (3, 1, torch.int64)
    assert pairs_of(g) == [(1, 0), (0, 1), (2, 1), (1, 2)]
    assert g.ndata["feat"].equal(torch.tensor([[0.25, 0, 0.75], [0, 0, 0], [0, 1, 0], [0, 1, 0]]))
    assert (g.ndata["label"].tolist(), g.ndata["label"].dtype) == ([0, 2, 1, 0], torch.int64)
    masks = [g.ndata[f"{split}_mask"] for split in ("train", "val", "test")]
    assert [g.nodes()[mask].tolist() for mask in masks] == [[0], [1, 3], [2]]
    assert "4 nodes, 4 edges" in capsys.readouterr().out


def test_the_options_of_a_citation_graph(folder, capsys):
    np.savez(folder / "cora.npz", **ARRAYS)
    (folder / "own").mkdir()
    np.savez_compressed(folder / "own" / "cora.npz", **{**ARRAYS, "labels": [0, 1, 2, 3]})
    looped = CoraGraphDataset(verbose=False, reverse_edge=False, transform=ew.AddSelfLoop())[0]
    assert pairs_of(looped) == [(0, 1), (1, 2), (0, 0), (1, 1), (2, 2), (3, 3)]
    g = CoraGraphDataset(raw_dir=folder / "own", verbose=False, reorder=True)[0]
    old = g.ndata["label"].tolist()
    assert old != sorted(old) == [0, 1, 2, 3]
    assert sorted((old[u], old[v]) for u, v in pairs_of(g)) == [(0, 1), (1, 0), (1, 2), (2, 1)]
    assert capsys.readouterr().out == ""


def test_incomplete_features_are_reported(folder):
    np.savez(folder / "pubmed.npz", **ARRAYS, feat_known_idx=[0, 2, 3])
    with pytest.warns(ew.base.DGLWarning, match="features for only 3 of its 4 nodes"):
        PubmedGraphDataset(verbose=False)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"labels": None}, "labels"),
        ({"labels": [0, 1]}, "must have 4 rows"),
        ({"labels": [0, -1, 0, 0]}, "labels must not be negative"),
        ({"labels": np.array([{}] * 4)}, "allow_pickle"),
        ({"src": [1, 0, 2, 4]}, "largest node id, 4"),
        ({"feat_indices": [0, 2, 1, 3]}, "feat_indices must be below 3"),
        ({"feat_indptr": [0, 2, 4]}, "CSR matrix of 4 rows"),
        ({"feat_data": [1.0]}, "CSR matrix of 4 rows"),
        ({"feat_data": [1, np.nan, 1, 1]}, "finite, got nan"),
        ({"test_idx": [-1]}, "test_idx must not be negative"),
    ],
)
def test_wrong_arrays_are_refused(folder, change, message):
    np.savez(folder / "cora.npz", **{k: v for k, v in (ARRAYS | change).items() if v is not None})
    with pytest.raises(ew.DGLError, match=f"cora.npz cannot be read.*{message}"):
        CoraGraphDataset()


def test_a_damaged_file_is_refused_or_read_correctly(folder):
    path = folder / "cora.npz"
    np.savez_compressed(path, **ARRAYS)
    whole, expected, refused = path.read_bytes(), CoraGraphDataset()[0], 0
    for place in range(0, len(whole), 23):
        for content in whole[:place], whole[:place] + b"\xff" + whole[place + 1 :]:
            path.write_bytes(content)
            try:
                g = CoraGraphDataset(verbose=False)[0]
            except ew.DGLError:
                refused += 1
            else:
                assert pairs_of(g) == pairs_of(expected)
                torch.testing.assert_close(dict(g.ndata), dict(expected.ndata))
    assert refused > len(whole) // 23


def test_without_a_file_pygs_loader_is_used(folder):
    with pytest.raises(ew.DGLError, match="no cora.npz in .*no network. Set EDGEWISE_DATA"):
        CoraGraphDataset()
    raw = folder / "downloads" / "Cora" / "raw"
    features, classes = np.arange(1.0, 1013).reshape(506, 2), np.eye(3)[np.arange(506) % 3]
    contents = {"graph": {0: [505], 505: [0]}}
    for prefix, rows in ("", slice(2)), ("all", slice(504)), ("t", slice(504, None)):
        contents[f"{prefix}x"] = scipy.sparse.csr_matrix(features[rows])
        contents[f"{prefix}y"] = classes[rows]
    for name, content in contents.items():
        (raw / f"ind.cora.{name}").write_bytes(pickle.dumps(content))
    (raw / "ind.cora.test.index").write_text("504\n505\n")
    g = CoraGraphDataset()[0]
    assert sorted(g.ndata) == ["feat", "label", "test_mask", "train_mask", "val_mask"]
    assert sorted(pairs_of(g)) == [(0, 505), (505, 0)]
    assert np.allclose(g.ndata["feat"], features / features.sum(1, keepdims=True))
    assert g.ndata["label"][g.ndata["test_mask"]].tolist() == [0, 1]


@pytest.mark.skipif(not (ROOT.parent / "shared/data/cora.npz").exists(), reason="needs the data")
@pytest.mark.parametrize(
    ("load", "sizes"),
    [
        (CoraGraphDataset, (2708, 1433, 10556, 7, 140)),
        (CiteseerGraphDataset, (3327, 3703, 9104, 6, 120)),
    ],
)
def test_the_real_files_are_found_from_any_folder(folder, monkeypatch, load, sizes):
    monkeypatch.delenv("EDGEWISE_DATA")
    monkeypatch.chdir(folder)
    dataset = load()
    g = dataset[0]
    assert (
        *g.ndata["feat"].shape,
        g.num_edges(),
        dataset.num_classes,
        g.ndata["train_mask"].sum(),
    ) == sizes


def test_a_users_data_set_is_processed_once(tmp_path):
    calls = []

    class Paths(ew.data.DGLDataset):
        def download(self):
            calls.append("download")

        def process(self):
            calls.append("process")
            self.graphs = [ew.graph(([0], [n])) for n in range(10)]

        def save(self):
            ew.save_graphs(f"{self.save_path}/graphs.bin", self.graphs)

        def has_cache(self):
            return (tmp_path / "paths" / "graphs.bin").exists()

        def load(self):
            self.graphs, _ = ew.load_graphs(f"{self.save_path}/graphs.bin")

        def __getitem__(self, index):
            return self.graphs[index]

        def __len__(self):
            return len(self.graphs)

    Paths("paths", raw_dir=tmp_path)
    parts = ew.data.utils.split_dataset(Paths("paths", raw_dir=tmp_path), [0.75, 0.25])
    assert calls == ["download", "process"]
    assert [[g.num_nodes() for g in part] for part in parts] == [[1, 2, 3, 4, 5, 6, 7], [8, 9, 10]]
    (tmp_path / "paths" / "graphs.bin").write_bytes(b"from DGL")
    with pytest.warns(ew.base.DGLWarning, match="rebuilding paths"):
        assert len(Paths("paths", raw_dir=tmp_path)) == 10
