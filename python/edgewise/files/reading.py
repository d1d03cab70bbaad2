"""``read_graph``: tells a file's format by its content, and makes the graph."""

import gzip
import io
import os
import reprlib
import warnings
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from edgewise.base import DGLWarning
from edgewise.devices import Device
from edgewise.errors import DGLError
from edgewise.files import edge_list, matrix_market, npz
from edgewise.files.archive import ZIP_MAGIC
from edgewise.files.contents import Array, Contents
from edgewise.graphs.dglgraph import DGLGraph, graph_of
from edgewise.graphs.ids import as_count
from edgewise.graphs.schema import PLAIN_RELATION
from edgewise.graphs.sources import EdgeList

_GZIP_MAGIC = b"\x1f\x8b"
_BIPARTITE_RELATION = ("_U", "_E", "_V")
_NOT_TEXT = (
    "pass the file's encoding, such as encoding='utf-16' for a spreadsheet's Unicode text, or "
    "'cp1252'. An archive other than gzip must be unpacked first"
)


def read_graph(
    path: str | os.PathLike[str],
    *,
    bipartite: bool | None = None,
    relabel: bool = True,
    names: bool = False,
    header: bool | None = None,
    columns: Sequence[int | str] | None = None,
    sep: str | None = None,
    comments: str | None = None,
    skip_lines: int = 0,
    encoding: str = "utf-8",
    max_nodes: int | None = None,
    idtype: torch.dtype | None = None,
    device: Device = None,
) -> DGLGraph:
    """The graph in a Matrix Market file, an edge list or an ``.npz`` file, gzipped or not.

    Edges keep the file's order, and values become ``edata["weight"]``. A matrix's rows are
    sources, a symmetric one gives both directions, and a rectangular one a bipartite graph.
    Otherwise both ends share their ids, unless ``bipartite`` is true or the file starts with
    KONECT's ``% bip``.

    The options from ``relabel`` to ``skip_lines`` are for edge lists. Ids other than 0 to n - 1
    are numbered in ascending order and kept in ``ndata[NID]``, unless ``relabel`` is false. Names
    are numbered in sorted order and kept in the list ``node_names``, which in a bipartite graph
    is a dict of lists by node type; ``names=True`` takes numbers as names too.
    ``header`` says whether a line names the columns, and ``columns`` which two hold the sources
    and the destinations, by name or by position. ``sep`` is one character, where " " is any run
    of spaces and tabs. ``comments`` has the characters that start a comment line.

    Raises DGLError, with the line, for a file that is malformed or ambiguous, and for one that
    claims more than ``max_nodes`` nodes: by default 50 million, and 100 more for each entry.
    """
    if header is None and isinstance(columns, Sequence) and str in map(type, columns):
        header = True
    options = edge_list.Options(
        bipartite, relabel, names, header, columns, sep, comments, skip_lines
    )
    max_nodes = None if max_nodes is None else as_count(max_nodes, "max_nodes")
    try:
        contents = _read(Path(path), encoding, options, max_nodes)
        graph = _graph(contents, bipartite, idtype, device)
    except DGLError as error:
        raise DGLError(f"{os.fspath(path)}: {error}") from error.__cause__
    for note in contents.notes:
        warnings.warn(f"{os.fspath(path)}: {note}", DGLWarning, stacklevel=2)
    return graph


def _read(path: Path, encoding: str, options: edge_list.Options, max_nodes: int | None) -> Contents:
    data = path.read_bytes()
    if data.startswith(_GZIP_MAGIC):
        try:
            data = gzip.decompress(data)
        except (OSError, EOFError, zlib.error) as error:
            raise DGLError(f"the gzip data is damaged or cut short: {error}") from error
    if data.startswith(ZIP_MAGIC):
        return npz.read(io.BytesIO(data), max_nodes)
    text = _text(data, encoding)
    del data
    if banner := matrix_market.find_banner(text):
        return matrix_market.read(text, banner, max_nodes)
    if path.name.lower().removesuffix(".gz").endswith(".mtx"):
        raise DGLError("line 1 must be a Matrix Market banner, which starts with %%MatrixMarket")
    return edge_list.read(text, options, max_nodes)


def _text(data: bytes, encoding: str) -> str:
    """Lines that each end in a line feed, without a NUL: SciPy's reader crashes on others."""
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding).read().removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        found = reprlib.repr(error.object[error.start : error.end])
        raise DGLError(f"line {line} has {found}, which is not {encoding}; {_NOT_TEXT}") from error
    except (UnicodeError, LookupError) as error:
        raise DGLError(f"the file cannot be read with encoding={encoding!r}: {error}") from error
    if not text or text.isspace():
        raise DGLError("the file is empty")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise DGLError(f"line {line} has a NUL character, which text does not; {_NOT_TEXT}")
    return text if text.endswith("\n") else text + "\n"


def _graph(
    contents: Contents, bipartite: bool | None, idtype: torch.dtype | None, device: Device
) -> DGLGraph:
    rows, columns = contents.shape
    if bipartite is False and rows != columns:
        raise DGLError(f"bipartite=False needs a square matrix, got {rows} x {columns}")
    has_sides = bipartite or rows != columns or isinstance(contents, edge_list.TwoSided)
    structure = EdgeList((contents.src, contents.dst), device).bipartite(rows, columns, idtype)
    graph = graph_of(structure, _BIPARTITE_RELATION if has_sides else PLAIN_RELATION)
    views = [(graph.srcdata, contents.node_fields), (graph.edata, contents.edge_fields)]
    names: object = contents.node_names
    if isinstance(contents, edge_list.TwoSided):
        views.append((graph.dstdata, contents.dst_fields))
        sides = zip(_BIPARTITE_RELATION[::2], (names, contents.dst_names), strict=True)
        names = {node_type: each for node_type, each in sides if each}
    for view, fields in views:
        view.update({name: _field(name, array).to(graph.device) for name, array in fields.items()})
    if names:
        vars(graph)["node_names"] = names
    return graph


def _field(name: str, array: Array) -> Tensor:
    try:
        return torch.from_numpy(np.require(array, array.dtype.newbyteorder("="), ["C", "W"]))
    except TypeError as error:
        raise DGLError(f"{name!r} has the dtype {array.dtype}, which PyTorch lacks") from error
