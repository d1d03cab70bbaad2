"""The inputs of readers.py: their form, the first ones, and how JSON in them is changed."""

import copy
import gzip
import io
import json
import zipfile

import numpy as np
import scipy.sparse
import torch

import edgewise as ew

READERS = (
    *("read_graph", "read_arrays", "load_graphs", "load_members"),
    *("load_checkpoint", "load_checkpoint_parts", "load_manifest", "edit_json"),
)
SEPARATOR = b"\n--\n"
EXAMPLE = torch.ones(3, 2), torch.tensor([[0, 1], [2, 2]]), 2.0
ODD_VALUES = [None, True, -1, 0, 1, 2, 3, 2**31, 2**63, 10**30, 1.5, "", "x", [], {}, [0], [[]]]
ODD_VALUES += [
    "F64",
    "BOOL",
    "U8",
    "C64",
    "F8_E4M3",
    "F4",
    "int32",
    "complex32",
    "SGD",
    "seed",
    "size",
]
TEXTS = [
    "0 1\n1 2\n2 0\n",
    "# FromNodeId\tToNodeId\n10\t20\n20\t31\n",
    "% bip\n1 1 0.5\n2 1 -1e3\n",
    'A title\nsrc,dst,weight,kind\nann,"bob, jr",1.5,x\n"bob, jr",cy,2D0,y\n',
    ",0,1\n0,3.0,4\n1,4.0,5\n",
    '"from";"to"\n"1";5;6\n"2";6;7\n',
    "%%MatrixMarket matrix coordinate real general\n% c\n2 3 2\n1 2 1.5\n2 3 +1D2\n",
    "%%MatrixMarket matrix coordinate pattern symmetric\n3 3 2\n2 1\n3 3\n",
    "%%MatrixMarket matrix coordinate complex hermitian\n2 2 1\n2 1 1 -1\n",
    "%%MatrixMarket matrix array integer skew-symmetric\n3 3\n1\n0\n-2\n",
    "%%MatrixMarket matrix array unsigned-integer general\n1 2\n1\n0\n",
]


def parts_of(data, reader):
    return (
        data[3:].split(SEPARATOR) if reader.endswith(("arrays", "members", "parts")) else data[3:]
    )


def input_for(reader, *parts, bits=0):
    return bytes([READERS.index(reader), bits, 0]) + SEPARATOR.join(parts)


def members_of(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return [part for name in archive.namelist() for part in (name.encode(), archive.read(name))]


def graph_files():
    yield from (input_for("read_graph", text.encode()) for text in TEXTS)
    yield input_for("read_graph", gzip.compress(TEXTS[0].encode(), mtime=0))
    matrix = scipy.sparse.coo_array(np.tri(4))
    files = [io.BytesIO() for _ in range(6)]
    for file, layout in zip(files, ["coo", "csr", "csc", "bsr", "dia"], strict=False):
        scipy.sparse.save_npz(file, matrix.asformat(layout))
    np.savez(
        files[-1], src=[0, 1], dst=[2, 2], num_nodes=3, weight=[1.0, 2], x=np.eye(3, dtype="f4")
    )
    yield input_for("read_graph", files[1].getvalue())
    yield from (input_for("read_arrays", *members_of(file.getvalue())) for file in files)


def saved_graphs(path):
    plain = ew.graph(([0, 1], [1, 2]))
    plain.ndata["x"] = torch.ones(3, 2, dtype=torch.bfloat16, requires_grad=True)
    batch, block = ew.batch([plain, plain]), ew.to_block(plain, torch.tensor([1, 2]))
    plain.notes = {"a": (1, [float("inf"), np.arange(2), np.float32(1)])}
    typed = ew.heterograph({("a", "r", "b"): ([0], [1]), ("b", "s", "b"): ([1], [0])})
    labels = {
        "own": ew.sparse.sparse_coo_tensor([[0], [1]], [2.0]),
        "coo": torch.eye(2).to_sparse(),
        "csr": torch.eye(2).to_sparse_csr(),
    }
    for graphs, own in [(plain, {}), (batch, {}), (block, {}), (typed, {}), ([], labels)]:
        ew.save_graphs(path, graphs, own)
        yield input_for("load_members", *members_of(path.read_bytes()))
    yield input_for("load_graphs", path.read_bytes())


def checkpoints(path):
    store = ew.kv.create("local")
    store.init("w", torch.ones(3, 2))
    store.init_table("table", torch.ones(2, 1))
    for updater in None, ew.kv.Adam():
        store.set_updater(updater)
        store.push("w", torch.ones(3, 2))
        store.save(path, {"step": (1, [torch.ones(1)])})
        data = path.read_bytes()
        end = 8 + int.from_bytes(data[:8], "little")
        header = json.loads(data[8:end])
        contents = header.pop("__metadata__")["contents"]
        parts = json.dumps(header).encode(), contents.encode(), data[end:]
        yield input_for("load_checkpoint_parts", *parts, bits=bool(updater))
    yield input_for("load_checkpoint", data, bits=1)


class Model(torch.nn.Module):
    def forward(self, x, edge_index, scale):
        sums = torch.zeros_like(x).index_add(0, edge_index[1], x[edge_index[0]])
        return {"sums": sums * scale, "pair": (sums.T, None)}


def first_inputs(folder):
    """Leaves an exported model in the folder."""
    yield from graph_files()
    yield from saved_graphs(folder / "file")
    yield from checkpoints(folder / "file")
    ew.export(Model(), EXAMPLE, folder, "generic", name="model")
    yield input_for("load_manifest", (folder / "edgewise.json").read_bytes())


def places_in(value):
    """Each container in a JSON value, with each of its keys."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places_in(value[key])


def json_parts(data):
    parts = data[3:].split(SEPARATOR)
    return {index: json.loads(part) for index, part in enumerate(parts) if part.startswith(b"{")}


def edited(data, edits):
    """Every three bytes change a value in the input's JSON, which few changes of bytes would."""
    parts, documents = data[3:].split(SEPARATOR), json_parts(data)
    for place, action, choice in list(zip(*[iter(edits)] * 3, strict=False))[:6]:
        if not (places := [each for own in documents.values() for each in places_in(own)]):
            break
        container, key = places[(place + action // 4 * 256) % len(places)]
        other, other_key = places[choice % len(places)]
        if action % 4 < 2:
            container[key] = copy.deepcopy(ODD_VALUES[choice % len(ODD_VALUES)])
        elif action % 4 == 2:
            container[key] = copy.deepcopy(other[other_key])
        elif isinstance(container, list) and choice % 2:
            container.append(copy.deepcopy(container[key]))
        else:
            del container[key]
    for index, document in documents.items():
        parts[index] = json.dumps(document).encode()
    return data[:3] + SEPARATOR.join(parts)
