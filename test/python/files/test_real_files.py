"""Public data sets as they were found, against their published counts."""

import gzip
import os
from pathlib import Path

import numpy as np
import pytest
import torch
from commands import ROOT
from file_checks import NO_WARNINGS, edges_of, fields_of

import edgewise as ew

pytestmark = NO_WARNINGS

DATA = Path(os.environ.get("EDGEWISE_DATA") or ROOT.parent / "shared" / "data")
# Sources, destinations, edges, and the longest row or, for an edge list, the most neighbours.
COUNTS = {
    "karate.mtx": (34, 34, 156, 17),
    "Erdos971.mtx": (472, 472, 2628, 41),
    "bcspwr10.mtx": (5300, 5300, 21842, 14),
    "GD97_b.mtx": (47, 47, 264, 25),
    "zenios.mtx": (2873, 2873, 27191, 47),
    "west0067.mtx": (67, 67, 294, 6),
    "lp_afiro.mtx": (27, 51, 102, 10),
    "Ragusa16.mtx": (24, 24, 81, 9),
    "as20graph.txt": (6474, 6474, 26467, 1458),
    "facebook_combined.txt.gz": (4039, 4039, 88234, 1045),
    "lastfm_asia_edges.csv": (7624, 7624, 27806, 216),
}


def data_file(name):
    if not (DATA / name).exists():
        pytest.skip(f"needs {name} in EDGEWISE_DATA")
    return DATA / name


@pytest.mark.parametrize("name", COUNTS)
def test_counts(name):
    g = ew.read_graph(data_file(f"text/{name}"))
    degrees = g.out_degrees()
    if not name.endswith(".mtx"):
        pairs = {(min(edge), max(edge)) for edge in edges_of(g) if edge[0] != edge[1]}
        degrees = np.bincount(np.ravel(list(pairs)))
    assert (g.num_src_nodes(), g.num_dst_nodes(), g.num_edges(), degrees.max()) == COUNTS[name]


@pytest.mark.parametrize("name", COUNTS)
def test_saved_another_way(read, name):
    path = data_file(f"text/{name}")
    content = path.read_bytes()
    lines = (gzip.decompress(content) if name.endswith(".gz") else content).decode().splitlines()
    text = "\r\n\r\n".join(["\ufeffA graph from the web", *lines])
    if not name.endswith(".mtx"):
        text = text.translate(str.maketrans(" \t,", ";;;"))
    g, clean = read(text), ew.read_graph(path)
    assert torch.equal(torch.stack(g.edges()), torch.stack(clean.edges()))
    assert fields_of(g.srcdata) == fields_of(clean.srcdata)
    assert fields_of(g.edata) == fields_of(clean.edata)


def test_sparse_ids_are_kept_in_a_field():
    path = data_file("text/as20graph.txt")
    g, written = ew.read_graph(path), np.loadtxt(path, dtype=np.int64)
    assert np.array_equal(g.ndata[ew.NID][torch.stack(g.edges(), 1)], written)
    assert ew.read_graph(path, relabel=False).num_nodes() == 65106


@pytest.mark.parametrize("name", ["citeseer.npz", "fb15k237.npz"])
def test_arrays(name):
    g = ew.read_graph(data_file(name))
    with np.load(data_file(name)) as arrays:
        assert g.num_nodes() == arrays["num_nodes"]
        assert np.array_equal(torch.stack(g.edges()), [arrays["src"], arrays["dst"]])
        ((field, values),) = {**g.ndata, **g.edata}.items()
        assert field in ("labels", "etype") and np.array_equal(values, arrays[field])
