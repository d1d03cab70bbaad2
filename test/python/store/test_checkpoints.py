import errno
import json
import os
import signal
from pathlib import Path

import processes
import pytest
import safetensors
import safetensors.torch
import torch

import edgewise as ew
from edgewise.kv import shards, tensor_file
from edgewise.kv.arguments import type_of
from edgewise.sparse import row_sparse_tensor
from edgewise.sparse.inputs import VALUE_TYPES

GRADIENT = row_sparse_tensor([2, 0], torch.tensor([[1.0, -2.0], [3.0, 4.0]]), (3, 2))


def trained(steps=1):
    store = ew.kv.create()
    store.init_table("table", torch.arange(6.0).view(3, 2))
    store.init("count", torch.tensor(7))
    store.set_updater(ew.kv.Adam(0.5))
    for _ in range(steps):
        store.push("table", GRADIENT)
    return store


@pytest.fixture
def path(tmp_path):
    trained().save(tmp_path / "a.safetensors", extra={"epoch": 1})
    return tmp_path / "a.safetensors"


def loaded(path):
    store = ew.kv.create()
    store.load(path)
    return store


def test_the_safetensors_library_reads_it(path):
    tensors = safetensors.torch.load_file(path)
    assert tensors.keys() == {
        "value/count",
        *(f"{p}/table" for p in ("value", "steps", "mean", "squares")),
    }
    assert tensors["value/count"] == 7 and tensors["steps/table"].tolist() == [1, 0, 1]
    torch.testing.assert_close(tensors["mean/table"], 0.1 * GRADIENT.to_dense())
    with safetensors.safe_open(path, "pt") as file:
        assert file.metadata()["edgewise_checkpoint"] == "1"


@pytest.mark.parametrize("piece_bytes", [1, 100, 2**25])
def test_every_dtype_shape_and_name_comes_back(tmp_path, monkeypatch, piece_bytes):
    monkeypatch.setattr(shards, "_PIECE_BYTES", piece_bytes)
    values = {
        f'{dtype} "{shape}" /é\n': torch.randint(100, shape).to(dtype)
        for dtype in VALUE_TYPES
        for shape in [(), (1,), (7, 3), (0,), (2, 0)]
    }
    values |= {"": torch.tensor([torch.nan, -0.0]), "__metadata__": torch.ones(1)}
    store = ew.kv.create()
    store.init(list(values), list(values.values()))
    store.save(path := tmp_path / "new folder" / "é.st")
    found = loaded(path).pull(list(values))
    torch.testing.assert_close(found, list(values.values()), rtol=0, atol=0, equal_nan=True)


def test_a_models_and_an_optimisers_state_go_with_it(tmp_path):
    model = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.BatchNorm1d(2))
    optimizer = torch.optim.Adam(model.parameters())
    model(torch.randn(4, 2)).sum().backward()
    optimizer.step()
    tensors = [model.state_dict(), optimizer.state_dict()["state"], torch.eye(2, 3).T]
    plain = [optimizer.state_dict()["param_groups"], {(1, "a"): float("inf"), "tensor": True}]
    ew.kv.create().save(tmp_path / "c", extra=(tensors, plain))
    found = ew.kv.create().load(tmp_path / "c")
    (tmp_path / "c").write_bytes(b"")
    torch.testing.assert_close(found[0], tensors, rtol=0, atol=0)
    assert found[1] == plain


def test_loading_forgets_later_state_and_keeps_other_keys(tmp_path):
    trained(0).save(tmp_path / "c")
    store = trained(3)
    store.init("other", torch.ones(1))
    store.set_updater(ew.kv.Adam(9))
    store.load(tmp_path / "c")
    store.push("table", [GRADIENT, GRADIENT])
    torch.testing.assert_close(store.pull("table"), trained(1).pull("table"))
    assert store.pull("other") == 1


def with_metadata(**changes):
    def change(path):
        with safetensors.safe_open(path, "pt") as file:
            metadata = file.metadata() | changes
        safetensors.torch.save_file(safetensors.torch.load(path.read_bytes()), path, metadata)

    return change


def rewritten(tensors=None, **changes):
    """As another program might write the file, with a checksum that is right."""

    def change(path):
        with safetensors.safe_open(path, "pt") as file:
            contents = json.loads(file.metadata()["contents"]) | changes
        every = safetensors.torch.load(path.read_bytes()) | (tensors or {})
        with path.open("wb") as file:
            writer = tensor_file.Writer(file, contents, {k: type_of(v) for k, v in every.items()})
            for name, tensor in every.items():
                writer.write(name, tensor)
            writer.finish()

    return change


@pytest.mark.parametrize(
    ("error", "message", "damage"),
    [
        (FileNotFoundError, "No such file", Path.unlink),
        (IsADirectoryError, "directory", lambda p: (p.unlink(), p.mkdir())),
        (ValueError, "cut short", lambda p: p.write_bytes(b"")),
        (ValueError, "cut short", lambda p: p.write_bytes(p.read_bytes()[:-1])),
        (ValueError, "no safetensors file", lambda p: torch.save({}, p)),
        (ValueError, "no checkpoint of Edgewise", lambda p: safetensors.torch.save_file({}, p)),
        (ValueError, "version 2 of the format", with_metadata(edgewise_checkpoint="2")),
        (ValueError, "checksum", with_metadata(contents=json.dumps({}))),
        (ValueError, "checksum", lambda p: p.write_bytes(p.read_bytes()[:-1] + b"\x55")),
        (ValueError, "malformed.*Lion", rewritten(updater=["Lion", {}])),
        (ValueError, "malformed.*speed", rewritten(updater=["Adam", {"speed": 1}])),
        (ValueError, "malformed", rewritten(keys=[3])),
        (ValueError, "malformed.*value/other", rewritten(keys=[["other", False]])),
        (ValueError, "malformed.*extra/7", rewritten(extra={"tensor": "extra/7"})),
        (ValueError, "malformed", rewritten(extra={"tuple": 3})),
        (ValueError, r"'count' cannot be \[\]", rewritten(keys=[["count", True]])),
        (ValueError, r"mean of its key .* \[2, 3\]", rewritten({"mean/table": torch.ones(2, 3)})),
        (ValueError, "cannot have state", rewritten({"mean/count": torch.tensor(0.0)})),
    ],
)
def test_a_bad_file_is_named_and_changes_nothing(path, error, message, damage):
    store = trained(2)
    damage(path)
    with pytest.raises(error, match=message) as raised:
        store.load(path)
    assert path.name in str(raised.value)
    store.push("table", GRADIENT)
    assert torch.equal(store.pull("table"), trained(3).pull("table"))


def test_no_damaged_byte_gives_other_numbers(path):
    whole, expected = path.read_bytes(), trained(2).pull("table")
    for place in range(len(whole)):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        try:
            extra = (store := ew.kv.create()).load(path)
        except ValueError:
            continue
        store.push("table", GRADIENT)
        assert extra == {"epoch": 1} and torch.equal(store.pull("table"), expected)


def test_a_file_that_does_not_fit_changes_nothing(path):
    for key, value, updater, error, message in [
        ("table", torch.ones(3, 3), None, ValueError, r"is \[3, 2\] of torch.float32, but"),
        ("table", torch.ones(3, 2).double(), None, ValueError, "of torch.float64"),
        ("table", torch.ones(3, 2), ew.kv.SGD(), ValueError, "state of Adam"),
        (0, torch.ones(1), None, TypeError, "cannot be mixed"),
    ]:
        store = ew.kv.create()
        store.init(key, value)
        store.set_updater(updater)
        with pytest.raises(error, match=message):
            store.load(path)
        with pytest.raises((KeyError, TypeError)):
            store.pull("count")
        assert torch.equal(store.pull(key), value)


def test_a_save_that_fails_leaves_the_previous_checkpoint(path, monkeypatch):
    before, store = path.read_bytes(), trained(2)
    with pytest.raises(TypeError, match="got set"):
        store.save(path, extra={1})
    with pytest.raises(TypeError, match="complex128"):
        store.save(path, extra=torch.ones(1, dtype=torch.complex128))

    def fill_the_disk(self):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tensor_file.Writer, "finish", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        store.save(path)
    assert path.read_bytes() == before and list(path.parent.iterdir()) == [path]


def die_while_saving(path, step):
    owner = os if step == "fsync" else tensor_file.Writer
    original = getattr(owner, step)

    def run_and_die(*arguments):
        original(*arguments)
        os.kill(os.getpid(), signal.SIGKILL)

    setattr(owner, step, run_and_die)
    trained(2).save(path)


@pytest.mark.parametrize("step", ["write", "finish", "fsync"])
def test_a_kill_during_a_save_leaves_the_previous_checkpoint(path, step):
    before = path.read_bytes()
    assert processes.run(0, die_while_saving, path, step, lost=[0]) == []
    assert path.read_bytes() == before
    assert torch.equal(loaded(path).pull("table"), trained(1).pull("table"))
