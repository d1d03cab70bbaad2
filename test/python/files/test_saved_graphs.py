"""What ``save_graphs`` writes comes back, and ``load_graphs`` refuses anything else."""

import json
import pickle
import zipfile

import numpy as np
import pytest
import scipy.sparse
import torch
from commands import ROOT
from file_checks import edges_of, fields_of, with_members

import edgewise as ew
from edgewise.data.utils import load_labels

VERSION_1 = ROOT / "test/python/formats/fixtures/saved-1.graphs"
DTYPES = [
    *(torch.bool, torch.int8, torch.int16, torch.int32, torch.int64, torch.uint8, torch.uint64),
    *(torch.float8_e4m3fn, torch.bfloat16, torch.float16, torch.float32, torch.float64),
    *(torch.complex64, torch.complex128),
]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "new folder" / "graphs.bin"


@pytest.fixture
def again(path):
    def saved_and_loaded(g):
        ew.save_graphs(path, g)
        (loaded,), labels = ew.load_graphs(path)
        assert labels == {}
        return loaded

    return saved_and_loaded


def triangle():
    return ew.graph(([0, 2, 1], [1, 0, 2]))


def described(g):
    nodes = [f"SRC/{g.srctypes[0]}", f"DST/{g.dsttypes[0]}"]
    return [
        (edges_of(g), g.idtype, g.num_src_nodes(), g.num_dst_nodes(), g.formats()),
        (
            g.canonical_etypes,
            g.is_block,
            g.is_homogeneous,
            g.adjacency_matrix().to_dense().tolist(),
        ),
        [list(fields_of(view).items()) for view in (g.srcdata, g.dstdata, g.edata)],
        [g.batch_num_edges().tolist(), *(g.batch_num_nodes(name).tolist() for name in nodes)],
    ]


@pytest.mark.parametrize("idtype", [torch.int32, torch.int64])
def test_every_kind_of_graph(path, idtype):
    edges = ([2, 0, 2], [1, 1, 1])
    bipartite = ew.heterograph({("user", "büys", "a/b"): edges}, {"user": 5, "a/b": 2})
    graphs = [
        *(ew.graph(([], [])), ew.graph(([], []), num_nodes=2), ew.graph(edges, num_nodes=7)),
        *(bipartite, ew.create_block(edges, 3, 3), ew.heterograph({("n", "e", "n"): edges})),
        *(ew.batch([triangle(), ew.graph(([], [])), triangle()]), ew.batch([bipartite] * 2)),
        triangle().formats("csc"),
        ew.DGLGraph(scipy.sparse.eye(3, k=1), readonly=True),
    ]
    graphs = [g.astype(idtype) for g in graphs]
    for g in graphs:
        g.srcdata["z"], g.dstdata["a"] = torch.rand(g.num_src_nodes()), g.in_degrees()
        g.edata["w"] = torch.rand(g.num_edges(), 2)
    ew.save_graphs(path, graphs)
    assert list(map(described, ew.load_graphs(path)[0])) == list(map(described, graphs))


def test_more_nodes_than_int32_holds(again):
    assert edges_of(again(ew.graph(([2**40], [0])))) == [(2**40, 0)]


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_bit_of_every_dtype(again, dtype):
    g, rng = triangle(), torch.Generator().manual_seed(0)
    bits = torch.randint(2 if dtype == torch.bool else 256, (3, 64), generator=rng).byte()
    x = bits.view(dtype)
    g.ndata.update(x=x, column=x[:, 1], empty=x[:, :0], repeated=x[0, 0].expand(3), last=x[:, 2:3])
    for name, value in again(g).ndata.items():
        assert (value.dtype, value.shape) == (dtype, g.ndata[name].shape)
        as_bytes = [
            t.new_empty(t.numel()).copy_(t.flatten()).view(torch.uint8)
            for t in (value, g.ndata[name])
        ]
        assert torch.equal(*as_bytes)


def test_tensors_that_share_memory_or_need_grad_become_leaves_of_their_own(again):
    g, x = triangle(), torch.rand(3, 2)
    weight = torch.nn.Parameter(x.clone())
    z = torch.complex(x, x).conj()
    g.ndata.update(x=x, same=x, weight=weight, product=weight * 2, z=z, imaginary=z.imag)
    loaded = again(g).ndata
    assert fields_of(loaded) == fields_of(g.ndata)
    assert [name for name, value in loaded.items() if value.requires_grad] == ["weight", "product"]
    assert all(value.is_leaf for value in loaded.values())
    loaded["x"].zero_()
    assert torch.equal(loaded["same"], x) and loaded["same"].untyped_storage().nbytes() == x.nbytes


def test_any_field_name(again):
    g = triangle()
    names = ["", "../a/b", "\0", "\ud800é", "graphs.json", "x" * 70000, "1", 1, ("a", 2), None]
    for number, name in enumerate(names):
        g.edata[name] = torch.full((3,), number)
    assert list(fields_of(again(g).edata).items()) == list(fields_of(g.edata).items())


def test_attributes(again):
    g = triangle()
    g.about = {
        "list": [1, 2**70, -0.0, float("nan"), None, True],
        3: ("a", {}),
        "t": torch.ones(()),
    }
    g.arrays = np.arange(4, dtype=np.int16).reshape(2, 2).T, np.float32(1.5)
    loaded = again(g)
    assert repr((loaded.about, loaded.arrays)) == repr((g.about, g.arrays))


DENSE = torch.tensor([[0, 1.5], [0, 0], [2, 3]])
SPARSE = {
    "coo": lambda: ew.sparse.sparse_coo_tensor([[2, 0, 2], [1, 0, 1]], [1, 0, 3], (3, 2)),
    "dense axes": lambda: ew.sparse.to_sparse_coo(DENSE.bfloat16(), 1),
    "csr": lambda: ew.sparse.to_sparse_csr(DENSE).requires_grad_(),
    "batched": lambda: ew.sparse.to_sparse_csr(DENSE.expand(3, 3, 2)),
    "csc": lambda: ew.sparse.to_sparse_csc(DENSE > 0),
    "rows": lambda: ew.sparse.cast_storage(DENSE, "row_sparse"),
    "empty": lambda: ew.sparse.to_sparse_csr(DENSE * 0),
    "scipy": lambda: ew.sparse.from_scipy(ew.sparse.to_sparse_coo(DENSE, 2).to_scipy()),
}


@pytest.mark.parametrize("kind", SPARSE)
def test_sparse_fields_and_labels(path, kind):
    g = triangle()
    g.ndata["x"] = x = SPARSE[kind]()
    ew.save_graphs(path, g, {"y": x})
    (loaded,), labels = ew.load_graphs(path)
    for y in loaded.ndata["x"], labels["y"]:
        assert (y.layout, y.requires_grad) == (x.layout, x.requires_grad)
        torch.testing.assert_close((y.values(), y.to_dense()), (x.values(), x.to_dense()))


@pytest.mark.filterwarnings("ignore:Sparse")
def test_pytorch_sparse_labels(path):
    labels = {
        "repeats": torch.sparse_coo_tensor([[1, 0, 1]], [1.0, 2.0, 3.0], requires_grad=True),
        "coo": DENSE.to_sparse(),
        "csr": DENSE.to_sparse_csr(),
        "csc": DENSE.to_sparse_csc(),
        "bsr": DENSE.to_sparse_bsr((1, 2)),
    }
    ew.save_graphs(path, [], labels)
    assert repr(load_labels(path)) == repr(labels)


def test_idx_list_and_labels_among_small_and_large_graphs(path):
    graphs = [ew.graph(([0], [n])) for n in range(8)]
    for g, width in zip(graphs, [1, 10**5, 10**5, 0, 10**5, 10**6, 0, 3], strict=True):
        g.edata["x"] = torch.rand(1, width)
    ew.save_graphs(str(path), tuple(graphs), {"y": torch.tensor(3)})
    for idx_list in None, [], [5, 0, 5, -1], torch.tensor([6, 4]), range(2):
        loaded, labels = ew.load_graphs(path, idx_list)
        expected = graphs if idx_list is None else [graphs[index] for index in idx_list]
        torch.testing.assert_close(
            *([(*g.edges(), g.edata["x"]) for g in each] for each in (loaded, expected))
        )
        assert fields_of(labels) == fields_of(load_labels(path)) == {"y": 3}
    with pytest.raises(ew.DGLError, match="idx_list has 8, but the file has 8 graphs"):
        ew.load_graphs(path, [8])
    with pytest.raises(ew.DGLError, match=r"idx_list must hold integers, got \[0.5\]"):
        ew.load_graphs(path, [0.5])


def test_a_loaded_graph_does_not_depend_on_the_file(again, path):
    g = triangle()
    g.ndata["x"] = torch.rand(3, 10**5)
    loaded = again(g)
    with path.open("r+b") as file:
        file.write(bytes(path.stat().st_size))
    assert torch.equal(loaded.ndata["x"], g.ndata["x"])


def test_what_cannot_be_saved_touches_no_file(path):
    with_function, resized = triangle(), triangle()
    with_function.score = [len]
    resized.ndata["x"] = torch.ones(3)
    resized.ndata["x"].unsqueeze_(0)
    for arguments, message in [
        ([["graph"]], "expected a DGLGraph to save, got str"),
        ([[], [1]], "labels must be a dict of tensors, got list"),
        ([[], {"y": [1]}], "label 'y' must be a tensor, got list"),
        ([[], {"y": torch.ones(1, device="meta")}], "label 'y' cannot be saved: it is a meta"),
        ([with_function], "attribute 'score' cannot be saved: it holds a builtin_function"),
        ([resized], "'x' must have 3 rows"),
    ]:
        with pytest.raises(ew.DGLError, match=message):
            ew.save_graphs(path, *arguments)
        assert not path.parent.exists()


def test_numpy_and_json_alone_read_a_file():
    with np.load(VERSION_1) as arrays:
        place = json.loads(arrays["graphs.json"])["graphs"][0]["relations"][0]["src"]
        assert arrays[place["array"]][place["start"] :][: place["shape"][0]].tolist() == [0, 3, 2]


def test_other_programs_files_are_named(tmp_path):
    path = tmp_path / "other.npz"
    for write, message in [
        (lambda: path.write_bytes(b""), "the file is empty"),
        (lambda: path.write_bytes(b"?\xa1\xb4F\xf0O.\xdd\x02" + bytes(99)), "DGL wrote this"),
        (lambda: torch.save({"graphs": [triangle()]}, path), "torch.save wrote this"),
        (lambda: path.write_bytes(pickle.dumps(triangle())), "not from save_graphs"),
        (lambda: np.savez(path, src=[0], dst=[1]), "not from save_graphs; read_graph"),
    ]:
        write()
        with pytest.raises(ew.DGLError, match=f"other.npz: .*{message}"):
            ew.load_graphs(path)
    with pytest.raises(ew.DGLError, match="load_graphs reads it"):
        ew.read_graph(VERSION_1)


@pytest.mark.parametrize(
    ("keys", "value", "message"),
    [
        ("version", 2, "format version 2, and this Edgewise reads version 1"),
        ("format", "other", "the format is 'other'"),
        ("graphs", None, "graphs.json is malformed"),
        ("graphs 0 relations", [], "one or more distinct relations"),
        ("graphs 0 is_block", True, "only a block"),
        ("graphs 0 idtype", "load", "'load' is no dtype"),
        ("graphs 0 node_types 0 count", 2, "largest node id, 3, got 2"),
        ("graphs 0 relations 0 src shape", [10**12], "does not hold"),
        ("graphs 0 relations 0 src start", -1, "does not hold"),
        ("graphs 0 relations 0 src dtype", "float32", "of int32, does not hold"),
        ("graphs 0 relations 0 src array", "gone", "lacks 'gone.npy'"),
        ("graphs 2 node_types 0 fields 0 1 sparse shape", [3, 1], "malformed"),
        ("labels 0 1", {"code": "1"}, "unknown kind 'code'"),
    ],
)
def test_a_later_or_inconsistent_file_is_refused(tmp_path, keys, value, message):
    with zipfile.ZipFile(VERSION_1) as archive:
        place = manifest = json.loads(archive.read("graphs.json"))
    *parents, last = (int(key) if key.isdigit() else key for key in keys.split())
    for key in parents:
        place = place[key]
    place[last] = value
    path = tmp_path / "edited"
    path.write_bytes(with_members(VERSION_1.read_bytes(), {"graphs.json": json.dumps(manifest)}))
    with pytest.raises(ew.DGLError, match=message):
        ew.load_graphs(path)


def test_a_cut_or_a_changed_byte_never_gives_another_graph(again, path):
    g = triangle()
    g.edata["w"] = torch.rand(3)
    expected, content = described(again(g)), path.read_bytes()
    for position in range(len(content)):
        path.write_bytes(content[:position])
        with pytest.raises(ew.DGLError, match="cut short"):
            ew.load_graphs(path)
        changed = bytearray(content)
        changed[position] ^= 1 << position % 8
        path.write_bytes(changed)
        try:
            (loaded,), _ = ew.load_graphs(path)
        except ew.DGLError:
            continue
        assert described(loaded) == expected
