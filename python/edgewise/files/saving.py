"""Edgewise's own files: an ``.npz`` archive of flat arrays, and JSON that says what they are."""

import contextlib
import json
import operator
import os
import reprlib
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import IO, Any

import numpy as np
from torch import Tensor

from edgewise.errors import DGLError
from edgewise.files.archive import MANIFEST, ZIP_MAGIC, Archive
from edgewise.files.atomic import replacing
from edgewise.files.records import graph_of_record, record_of
from edgewise.files.tensors import TensorReader, TensorWriter
from edgewise.files.values import decode_items, encode_items
from edgewise.graphs.dglgraph import DGLGraph
from edgewise.sparse import SparseTensor

FORMAT = "edgewise-graphs"
VERSION = 1

_DGL_MAGIC = (0xDD2E4FF046B4A13F).to_bytes(8, "little")
# What JSON of another structure than save_graphs writes ends in.
_MALFORMED = (ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError)


def save_graphs(
    filename: str | os.PathLike[str],
    g_list: DGLGraph | Sequence[DGLGraph],
    labels: Mapping[str, Tensor] | None = None,
    formats: object = None,
) -> None:
    """Write graphs, with all that they hold, and a dict of tensors. The format is not DGL's.

    An older file is replaced at once or, after any failure, not at all. Missing folders are made.
    Raises DGLError for a field or an attribute that is not tensors and plain values.
    ``formats`` has no effect.
    """
    graphs = list(g_list) if isinstance(g_list, Iterable) else [g_list]
    labels = {} if labels is None else labels
    if not isinstance(labels, Mapping):
        raise DGLError(f"labels must be a dict of tensors, got {type(labels).__name__}")
    for graph in graphs:
        if not isinstance(graph, DGLGraph):
            raise DGLError(f"expected a DGLGraph to save, got {type(graph).__name__}")
    for name, label in labels.items():
        if not isinstance(label, Tensor | SparseTensor):
            raise DGLError(f"the label {name!r} must be a tensor, got {type(label).__name__}")
    writer = TensorWriter()
    manifest = {
        "format": FORMAT,
        "version": VERSION,
        "graphs": [record_of(graph, writer) for graph in graphs],
        "labels": encode_items(labels, writer, "the label"),
    }
    text = json.dumps(manifest, separators=(",", ":"))
    with replacing(filename) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(MANIFEST), text, zipfile.ZIP_DEFLATED, compresslevel=1)
        for name, parts in writer.arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                array = parts[0] if len(parts) == 1 else np.concatenate(parts)
                np.lib.format.write_array(member, array, allow_pickle=False)


def load_graphs(
    filename: str | os.PathLike[str], idx_list: Sequence[int] | None = None
) -> tuple[list[DGLGraph], dict[str, Tensor]]:
    """The graphs, or those at ``idx_list``, and the labels that ``save_graphs`` wrote.

    All are on the CPU, and independent of the file. Raises DGLError for a file that is damaged,
    is of a later version, or was written by something else, DGL included.
    """
    with _opened(filename) as (manifest, reader):
        records = manifest["graphs"]
        if idx_list is not None:
            records = [records[index] for index in _positions(idx_list, len(records))]
        graphs = [graph_of_record(record, reader) for record in records]
        return graphs, decode_items(manifest["labels"], reader)


def load_labels(filename: str | os.PathLike[str]) -> dict[str, Tensor]:
    """The labels that ``save_graphs`` wrote, without reading the graphs."""
    return load_graphs(filename, [])[1]


def _positions(idx_list: Sequence[int], count: int) -> list[int]:
    try:
        positions = [operator.index(index) for index in idx_list]
    except TypeError:
        raise DGLError(f"idx_list must hold integers, got {reprlib.repr(idx_list)}") from None
    for position in positions:
        if not -count <= position < count:
            raise DGLError(f"idx_list has {position}, but the file has {count} graphs")
    return positions


@contextlib.contextmanager
def _opened(filename: str | os.PathLike[str]) -> Iterator[tuple[dict[str, Any], TensorReader]]:
    with open(os.fspath(filename), "rb") as file:
        try:
            archive = _own_archive(file)
            manifest = json.loads(archive.read(MANIFEST))
            if manifest["format"] != FORMAT:
                raise DGLError(f"the format is {manifest['format']!r}, not {FORMAT!r}")
            if manifest["version"] != VERSION:
                raise DGLError(
                    f"the file has format version {manifest['version']!r}, and this Edgewise reads "
                    f"version {VERSION}; load it with the Edgewise that saved it, or a later one"
                )
            yield manifest, TensorReader(archive)
        except DGLError as error:
            raise DGLError(f"{os.fspath(filename)}: {error}") from error.__cause__
        except _MALFORMED as error:
            raise DGLError(f"{os.fspath(filename)}: {MANIFEST} is malformed: {error!r}") from error


def _own_archive(file: IO[bytes]) -> Archive:
    start = file.read(len(_DGL_MAGIC))
    if start == _DGL_MAGIC:
        raise DGLError("DGL wrote this file; Edgewise's docs/files.md tells how to bring it over")
    if len(start) < len(_DGL_MAGIC):
        raise DGLError("the file is empty or cut short")
    archive = Archive(file) if start.startswith(ZIP_MAGIC) else None
    if not archive or MANIFEST not in archive.members:
        raise DGLError(
            "the file is damaged, or is not from save_graphs; read_graph reads Matrix Market, "
            "edge lists and other .npz files"
        )
    return archive
