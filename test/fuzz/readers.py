"""Fuzzes the package's file readers with atheris. It takes a corpus and libFuzzer's flags.

An input is a byte that picks the reader, two for its options, and the parts of a file. The readers
that check a sum get a right one, so that the damage reaches what lies behind it.
"""

import io
import json
import sys
import tempfile
import traceback
import warnings
import zipfile
from pathlib import Path
from unittest import mock

import atheris
import torch
from reader_inputs import EXAMPLE, READERS, edited, first_inputs, input_for, json_parts, parts_of

import edgewise as ew
from edgewise.kv import tensor_file

INSTRUMENTED = ("files.", "kv.", "deploy.loading", "graphs.pickling", "graphs.schema")
# Each has a bit or two of the options, where 0 is the default.
GRAPH_OPTIONS = {
    "bipartite": [None, None, True, False],
    "relabel": [True, False],
    "names": [False, True],
    "header": [None, None, True, False],
    "columns": [None, None, (1, 2), ("src", "dst")],
    "sep": [None, None, " ", ","],
    "comments": [None, ""],
    "skip_lines": [0, 1],
    "encoding": ["utf-8", "utf-8", "utf-16", "cp1252"],
    "idtype": [None, torch.int32],
}
warnings.simplefilter("ignore")
SCRATCH = tempfile.TemporaryDirectory(prefix="edgewise-fuzz-")
FILE = Path(SCRATCH.name, "file")
FIRST_INPUTS = list(first_inputs(Path(SCRATCH.name)))
WITH_JSON = [data for data in FIRST_INPUTS if json_parts(data)]


def check_graph(graph):
    for source, name, destination in graph.canonical_etypes:
        relation = graph[source, name, destination]
        counts = relation.num_src_nodes(), relation.num_dst_nodes()
        for ids, count in zip(relation.edges(), counts, strict=True):
            assert len(ids) == relation.num_edges()
            assert not len(ids) or 0 <= int(ids.min()) <= int(ids.max()) < count
        views = relation.srcdata, relation.dstdata, relation.edata
        for view, rows in zip(views, (*counts, relation.num_edges()), strict=True):
            assert all(field.shape[0] == rows for field in view.values())
    repr(graph)


def read_graph(bits, data):
    options = {}
    for name, values in GRAPH_OPTIONS.items():
        bits, choice = divmod(bits, len(values))
        options[name] = values[choice]
    FILE.write_bytes(data)
    try:
        graph = ew.read_graph(FILE, max_nodes=100_000, **options)
    except ew.DGLError:
        return
    check_graph(graph)


def load_graphs(bits, data):
    FILE.write_bytes(data)
    try:
        graphs, _ = ew.load_graphs(FILE)
    except ew.DGLError:
        return
    for graph in graphs:
        check_graph(graph)


def zipped(parts):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, member in zip(parts[::2], parts[1::2], strict=False):
            archive.writestr(zipfile.ZipInfo(name[:100].decode("latin-1")), member)
    return file.getvalue()


def read_arrays(bits, parts):
    read_graph(bits, zipped(parts))


def load_members(bits, parts):
    load_graphs(bits, zipped(parts))


def load_checkpoint(bits, data):
    FILE.write_bytes(data)
    store, before = ew.kv.create("local"), torch.full((3, 2), 7.0)
    if bits & 1:
        store.init("w", before)
    try:
        store.load(FILE)
    except ValueError:
        assert not bits & 1 or torch.equal(store.pull("w"), before), "a refused file was loaded"


def load_checkpoint_parts(bits, parts):
    tensors, contents, data = (*parts, b"", b"")[:3]
    metadata = {"edgewise_checkpoint": "1", "checksum": "", "contents": contents.decode("latin-1")}
    header = b'{"__metadata__":' + json.dumps(metadata).encode() + b"," + tensors[1:]
    with mock.patch.object(tensor_file.Checksum, "text", return_value=""):
        load_checkpoint(bits, len(header).to_bytes(8, "little") + header + data)


def load_manifest(bits, data):
    """The library beside it is never damaged, since loading runs its code."""
    folder = Path(SCRATCH.name)
    (folder / "edgewise.json").write_bytes(data)
    try:
        model = ew.load(folder)
    except (ValueError, OSError):
        return
    try:
        model(*EXAMPLE)
    except (ValueError, TypeError) as error:
        # A manifest may ask for other inputs. Then the package says so, in a `raise` or in C++.
        line = traceback.extract_tb(error.__traceback__)[-1].line
        assert line.startswith("raise") or "_native(" in line or "ir.Graph(" in line, error


def edit_json(bits, edits):
    run_one(edited(WITH_JSON[bits % len(WITH_JSON)], edits))


def run_one(data):
    if len(data) >= 3:
        reader = READERS[data[0] % len(READERS)]
        globals()[reader](int.from_bytes(data[1:3], "little"), parts_of(data, reader))


def instrument():
    """Doing so on import would take in all of the package, for many seconds."""
    for name, module in list(sys.modules.items()):
        if name.removeprefix("edgewise.").startswith(INSTRUMENTED) and name.startswith("edgewise."):
            own = [v for v in vars(module).values() if getattr(v, "__module__", "") == name]
            methods = [v for each in own if isinstance(each, type) for v in vars(each).values()]
            for function in own + methods:
                function = getattr(function, "__wrapped__", function)
                if hasattr(function, "__code__"):
                    atheris.instrument_func(function)


if __name__ == "__main__":
    if Path(sys.argv[1]).is_dir():
        edits = [input_for("edit_json", bytes(3), bits=bits) for bits in range(len(WITH_JSON))]
        for number, data in enumerate(FIRST_INPUTS + edits):
            Path(sys.argv[1], f"first-{number}").write_bytes(data)
    instrument()
    atheris.Setup(sys.argv, run_one)
    atheris.Fuzz()
