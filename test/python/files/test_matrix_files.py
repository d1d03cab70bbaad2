"""Matrix Market and ``.npz`` files, against the matrices that were written to them."""

import gzip
import io
import random
import struct
import tracemalloc

import numpy as np
import pytest
import scipy.io
import scipy.sparse
import torch
from file_checks import NO_WARNINGS, edges_of, fields_of, with_members

import edgewise as ew
from edgewise.base import DGLWarning

pytestmark = NO_WARNINGS


def mtx(body, kind="coordinate real general"):
    return f"%%MatrixMarket matrix {kind}\n{body}"


def written(save, *arguments, **options):
    file = io.BytesIO()
    save(file, *arguments, **options)
    return file.getvalue()


def npz(**arrays):
    return written(np.savez, **arrays)


def dense_of(g):
    weights = g.edata["weight"].numpy()
    dense = np.zeros((g.num_src_nodes(), g.num_dst_nodes()), weights.dtype)
    np.add.at(dense, tuple(ids.numpy() for ids in g.edges()), weights)
    return dense


def random_matrix(seed, shape):
    rng = np.random.default_rng(seed)
    return rng.integers(-9, 9, shape) * (rng.random(shape) < 0.4)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.coo_array])
@pytest.mark.parametrize("unit", [1, 0.1, 1 + 0.5j])
def test_every_kind_of_matrix_market_file(read, form, unit):
    a = random_matrix(0, (6, 6)) * unit
    kinds = [("general", a), ("general", a[:4]), ("symmetric", a + a.T)]
    kinds += [("skew-symmetric", a - a.T)] + [("hermitian", a + a.conj().T)] * (unit.imag != 0)
    for symmetry, matrix in kinds:
        g = read(written(scipy.io.mmwrite, form(matrix), symmetry=symmetry))
        np.testing.assert_array_equal(dense_of(g), matrix, strict=True)
        assert g.num_edges() == np.count_nonzero(matrix)
        assert g.is_unibipartite == (len(matrix) == 4)


SYMMETRIC = mtx("% A note\n4 4 3\n3 1 0\n2 2 1.5\n2 1 -2\n", "coordinate real symmetric")


@pytest.mark.parametrize(
    "content",
    [
        *(SYMMETRIC.replace("\n", end) for end in ("\n", "\r\n", "\r", "\n\n", " \n", "\n \t\n")),
        *(start + SYMMETRIC for start in ("\ufeff", "\n", "A title\n")),
        *(SYMMETRIC[:-1], SYMMETRIC[:-1] + " ", SYMMETRIC[1:], SYMMETRIC.upper()),
        *(SYMMETRIC.replace(" ", "\t"), gzip.compress(SYMMETRIC.encode(), mtime=0)),
    ],
)
def test_entries_keep_their_order_and_zeros_and_mirror_images_follow(read, content):
    g = read(content)
    assert (edges_of(g), g.num_nodes()) == ([(2, 0), (1, 1), (1, 0), (0, 2), (0, 1)], 4)
    assert fields_of(g.edata) == {"weight": [0, 1.5, -2, 0, -2]}


def test_plus_signs_and_fortran_exponents(read):
    g = read(mtx("+3 +3 +4\n+1 +2 +1.5\n2 3 1.5D+02\n3 1 -25d-2\n1 1 +inf\n"))
    assert edges_of(g) == [(0, 1), (1, 2), (2, 0), (0, 0)]
    assert g.edata["weight"].tolist() == [1.5, 150, -0.25, np.inf]
    assert read(mtx("1 2\n+1\n-2\n", "array integer general")).edata["weight"].tolist() == [1, -2]


def test_a_square_matrix_can_be_bipartite(read):
    g = read(mtx("2 2 1\n1 2 1\n"), bipartite=True)
    assert (edges_of(g), g.ntypes, g.num_nodes()) == ([(0, 1)], ["_U", "_V"], 4)
    with pytest.raises(ew.DGLError, match="bipartite=False needs a square matrix, got 2 x 3"):
        read(mtx("2 3 0\n"), bipartite=False)


def test_patterns_repeats_and_empty_matrices(read):
    g = read(mtx("2 3 2\n1 3\n1 3\n", "coordinate pattern general"), "A.MTX")
    assert (edges_of(g), dict(g.edata), g.ntypes) == ([(0, 2), (0, 2)], {}, ["_U", "_V"])
    assert read(mtx("5 5 0\n")).num_nodes() == 5
    assert read(mtx("0 0\n", "array real general")).num_nodes() == 0
    with pytest.raises(ew.DGLError, match="line 1 must be a Matrix Market banner"):
        read("3 3 1\n1 2 1\n", "a.MTX.gz")


@pytest.mark.parametrize("layout", ["coo", "csr", "csc", "bsr", "dia"])
@pytest.mark.parametrize("shape", [(6, 6), (4, 6), (0, 0)])
def test_scipy_archives(read, layout, shape):
    dense = random_matrix(1, shape).astype(np.float32)
    g = read(written(scipy.sparse.save_npz, scipy.sparse.coo_array(dense).asformat(layout)))
    np.testing.assert_array_equal(dense_of(g), dense, strict=True)


def test_a_scipy_archive_keeps_its_order_zeros_and_repeats(read):
    matrix = scipy.sparse.coo_matrix(([0, 2, 3], ([1, 0, 1], [0, 1, 0])))
    g = read(written(scipy.sparse.save_npz, matrix))
    assert (edges_of(g), g.edata["weight"].tolist()) == ([(1, 0), (0, 1), (1, 0)], [0, 2, 3])


def test_arrays_of_edges(read):
    src, y = np.array([3, 0], ">u2"), np.arange(5, dtype=">f4")
    g = read(npz(src=src, dst=[0, 1], num_nodes=5, y=y, etype=[7, 8], other=[1, 2, 3]))
    assert (edges_of(g), g.num_nodes()) == ([(3, 0), (0, 1)], 5)
    assert (fields_of(g.ndata), fields_of(g.edata)) == ({"y": y.tolist()}, {"etype": [7, 8]})
    assert read(npz(src=[], dst=[], num_nodes=[2])).num_nodes() == 2
    with pytest.warns(DGLWarning, match="'y' is left out, since it fits both"):
        g = read(npz(src=[0, 1], dst=[1, 0], y=[1, 2], weight=[3, 4]))
    assert (dict(g.ndata), fields_of(g.edata)) == ({}, {"weight": [3, 4]})


def csr(**changes):
    arrays = {"format": "csr", "shape": [2, 2], "data": [1], "indices": [0], "indptr": [0, 1, 1]}
    return npz(**arrays | changes)


REFUSED = [
    (mtx("% no size\n"), "ends before the line with the matrix's size"),
    (mtx("3,3,1\n1,2,1\n"), "size on line 2, '3,3,1', is malformed"),
    (mtx("3 3 1\n1 2 1\n", "coordinate real"), "banner .* is malformed"),
    (mtx("3 3 2\n1 2 1\n"), "line 2 claims 2 entries, but only 1"),
    (mtx("3 3 1\n1 2 1\n2 3 1\n"), "line 2 claims 1 entries, but 2 follow"),
    (mtx("3 3 1\n1 2 2e"), "line 3 is '1 2 2e'"),
    (mtx("3 3 1\n1 2 1,5\n"), "line 3 is '1 2 1,5'"),
    (mtx("3 3 1\n1 2.5 7\n"), "line 3 is '1 2.5 7'"),
    (mtx("3 3 1\n1 2 1+3\n"), "line 3 .* 'ROW COLUMN NUMBER'"),
    (mtx("3 3 1\n1 2 1.5\n", "coordinate integer general"), "line 3 .* 'ROW COLUMN INTEGER'"),
    (mtx("3 3 1\n1 2 5\n", "coordinate pattern general"), "line 3 .* 'ROW COLUMN'"),
    (mtx("3 3 1\n1 2 1\0\n"), "line 3 has a NUL"),
    ("Title\n" + mtx("%\n3 3 2\n1 1 1\n\n0 2 1\n"), "line 7: Row index out of bounds"),
    (mtx("3 4 1\n1 4 1\n", "coordinate real symmetric"), "must be square, but line 2 has 3 x 4"),
    (mtx("2 2 2\n1 2\n2 1\n", "coordinate pattern symmetric"), r"both the entries \(1, 2\) and"),
    (npz(src=[0.0], dst=[1.0]), "'src' must hold integers, got float64"),
    (npz(src=[0, 1], dst=[1]), "one length, got 2 and 1"),
    (npz(src=[-1], dst=[1]), "must not be negative"),
    (npz(src=[0], dst=[3], num_nodes=3), "above the largest id, 3, got 3"),
    (npz(src=[0], dst=[1], weight=[1, 2]), "'weight' must have 1 rows"),
    (npz(src=np.array([{}]), dst=[0]), "pickled objects, which are never loaded"),
    (npz(edges=[[0, 1]]), "must have the arrays src and dst.*edges.npy"),
    (npz(src=[0], dst=[1])[:-30], "damaged or cut short"),
    (written(lambda file: torch.save([], file)), "torch.save wrote this file"),
    (csr(indices=[5]), "indices must be < 2"),
    (csr(indices=[0.5]), "'indices' must hold integers"),
    (csr(indptr=[0, 10**6, 0]), "must not decrease"),
    (csr(format="lil"), "sparse matrix is"),
    (csr(format="coo"), "sparse matrix is"),
    (csr(shape=[2, 2, 2]), "two axes"),
]


@pytest.mark.parametrize(("content", "message"), REFUSED, ids=[case[1] for case in REFUSED])
def test_refused(read, content, message):
    with pytest.raises(ew.DGLError, match=f"graph: .*{message}"):
        read(content)


def claiming_a_shape(count):
    header = {"descr": "<i8", "fortran_order": False, "shape": (count,)}
    member = written(np.lib.format.write_array_header_1_0, header) + bytes(8)
    return with_members(npz(src=[0], dst=[0]), {"src.npy": member})


def claiming_a_size(size):
    content = bytearray(written(np.savez_compressed, src=[0], dst=[0]))
    struct.pack_into("<I", content, content.index(b"PK\x01\x02") + 24, size)
    return bytes(content)


ABSURD = [
    (mtx(f"9 9 {10**9}\n1 1 1\n"), "1,000,000,000 entries"),
    (gzip.compress(mtx(f"9 9 {10**15}\n1 1 1\n").encode()), "line 2 claims 1,000,.* entries"),
    (mtx(f"9 9 {10**30}\n1 1 1\n"), "size on line 2"),
    (mtx(f"{10**5} {10**5}\n1\n", "array real general"), "10,000,000,000 entries"),
    (mtx(f"{2**32} {2**32}\n", "array real general"), "line 2"),
    (mtx(f"2 {2 * 10**9} 1\n1 1 1\n"), "2,000,000,000 nodes .* limit is 50,000,100"),
    (npz(src=[0], dst=[0], num_nodes=10**12), "num_nodes claims 1,000,000,000,000 nodes"),
    (npz(src=[0], dst=[10**12]), "the largest id claims"),
    (csr(shape=[2, 10**12]), "the shape claims"),
    (claiming_a_shape(10**9), r"'src' claims the shape \(1000000000,\) of int64, but has 8 bytes"),
    (claiming_a_size(10**9), "'src.npy' claims 1,000,000,000 bytes"),
]


@pytest.mark.parametrize(("content", "message"), ABSURD, ids=[case[1] for case in ABSURD])
def test_an_absurd_size_is_refused_before_it_is_allocated(read, content, message):
    tracemalloc.start()
    try:
        with pytest.raises(ew.DGLError, match=message):
            read(content)
        assert tracemalloc.get_traced_memory()[1] < 10**7
    finally:
        tracemalloc.stop()


def test_max_nodes_moves_the_limit(read):
    assert read(mtx(f"{10**10} {10**10} 1\n1 1 1\n"), max_nodes=10**10).num_nodes() == 10**10
    with pytest.raises(ew.DGLError, match="limit is 3"):
        read(SYMMETRIC, max_nodes=3)


def test_a_file_that_is_cut_anywhere_before_its_last_value_is_refused(read):
    for length in range(len(SYMMETRIC) - 1):
        with pytest.raises(ew.DGLError):
            read(SYMMETRIC[:length], "cut.mtx")


def test_a_changed_byte_leaves_the_other_entries_or_is_refused(read):
    rng = random.Random(0)
    for _ in range(500):
        content = bytearray(SYMMETRIC.encode())
        content[rng.randrange(len(content))] = rng.choice(b"\0\n\r\t %.,-+e09\xff")
        try:
            g = read(bytes(content), "changed.mtx")
        except ew.DGLError:
            continue
        assert len({(2, 0), (1, 1), (1, 0)} - set(edges_of(g)[:3])) <= 1, content
