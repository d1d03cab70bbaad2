"""Graphs in ``.npz`` files: SciPy's sparse matrices, or the arrays ``src`` and ``dst``."""

import math
import reprlib
from typing import IO

from edgewise.errors import DGLError
from edgewise.files.archive import MANIFEST, Archive, reporting_damage
from edgewise.files.contents import WEIGHT, Array, Contents, check_node_count
from edgewise.graphs.sources import EdgeList

_INDEX_ARRAYS = ("row", "col", "coords", "indices", "indptr", "offsets")
_EDGE_ARRAYS = (WEIGHT, "etype")


def read(file: IO[bytes], max_nodes: int | None) -> Contents:
    """The graph in a zip archive."""
    archive = Archive(file)
    if MANIFEST in archive.members:
        raise DGLError("save_graphs wrote this file, so load_graphs reads it")
    shapes = {name: archive.shape(name) for name in archive.array_names}
    if {"src", "dst"} <= shapes.keys():
        return _edge_arrays(archive, shapes, max_nodes)
    if {"format", "shape", "data"} <= shapes.keys():
        return _sparse_matrix(file, archive, math.prod(shapes["data"]), max_nodes)
    raise DGLError(
        "an archive must have the arrays src and dst, or come from scipy.sparse.save_npz; this "
        f"one has {reprlib.repr(archive.members)}"
    )


def _integers(archive: Archive, name: str) -> Array:
    array = archive.array(name)
    if array.size and array.dtype.kind not in "iu":
        raise DGLError(f"the array {name!r} must hold integers, got {array.dtype}")
    return array


def _edge_arrays(
    archive: Archive, shapes: dict[str, tuple[int, ...]], max_nodes: int | None
) -> Contents:
    edges = EdgeList((_integers(archive, "src"), _integers(archive, "dst")))
    num_edges, count = len(edges.src), max(edges.least_src, edges.least_dst)
    if "num_nodes" in shapes:
        given = _integers(archive, "num_nodes")
        if given.size != 1 or given.item() < count:
            raise DGLError(
                f"num_nodes must be one number above the largest id, {count - 1}, got {given}"
            )
        count = given.item()
    what = "num_nodes" if "num_nodes" in shapes else "the largest id"
    check_node_count(count, num_edges, max_nodes, what)

    contents = Contents(edges.src.numpy(), edges.dst.numpy(), (count, count))
    for name, shape in shapes.items():
        if name in _EDGE_ARRAYS:
            contents.edge_fields[name] = archive.array(name)
        elif name in ("src", "dst", "num_nodes") or shape[:1] not in ((count,), (num_edges,)):
            continue
        elif count == num_edges:
            contents.notes.append(f"{name!r} is left out, since it fits both nodes and edges")
        elif (array := archive.array(name)).dtype.kind not in "biufc":
            contents.notes.append(f"{name!r} is left out, since it holds no numbers")
        else:
            (contents.node_fields if shape[0] == count else contents.edge_fields)[name] = array
    return contents


def _sparse_matrix(
    file: IO[bytes], archive: Archive, num_entries: int, max_nodes: int | None
) -> Contents:
    import scipy.sparse

    shape = _integers(archive, "shape")
    if shape.shape != (2,):
        raise DGLError(f"a graph is a matrix with two axes, got the shape {shape}")
    check_node_count(int(shape.max()), num_entries, max_nodes, "the shape")
    # SciPy rounds indices, and its conversions write wherever the offsets point.
    for name in set(_INDEX_ARRAYS).intersection(archive.array_names):
        array = _integers(archive, name).ravel()
        if name == "indptr" and (array[1:] < array[:-1]).any():
            raise DGLError("the offsets in 'indptr' must not decrease")
    file.seek(0)
    try:
        with reporting_damage("the sparse matrix"):
            matrix = scipy.sparse.load_npz(file)
            if matrix.format in ("csr", "csc", "bsr"):
                matrix.check_format(full_check=True)
            entries = matrix.tocoo()
    except (KeyError, AttributeError, ZeroDivisionError) as error:
        raise DGLError(f"the sparse matrix is malformed: {error}") from error
    return Contents(entries.row, entries.col, entries.shape, {WEIGHT: entries.data})
