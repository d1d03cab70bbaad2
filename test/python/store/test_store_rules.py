"""The contract of the key-value store, rule by rule."""

import gc
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse
import torch

import edgewise as ew
from edgewise.sparse import row_sparse_tensor

TABLE = torch.arange(12.0).view(4, 3)


@pytest.fixture(params=["local", "device"])
def store(request):
    made = ew.kv.create(request.param)
    made.init([3, 5], [TABLE, torch.ones(2)])
    return made


def contents(store):
    return [value.tolist() for value in store.pull([3, 5])]


def add(key, total, stored):
    stored += total


def rows(ids, value=1.0):
    return row_sparse_tensor(ids, torch.full((len(ids), 3), value), (4, 3))


def test_init_copies():
    store, tensor, array = ew.kv.create(), torch.ones(2), np.ones(2)
    store.init(["tensor", "array"], [tensor, array])
    tensor += 1
    array += 1
    assert [value.tolist() for value in store.pull(["tensor", "array"])] == [[1, 1], [1, 1]]
    assert (store.type, store.rank, store.num_workers) == ("local", 0, 1)


def out_of_range():
    value = rows([1])
    value.indices()[0] = 4
    return value


GOOD = torch.full((2,), 7.0)
BAD_CALLS = [
    (ValueError, "key 3 cannot be initialised twice", "init", [9, 3], [GOOD, TABLE]),
    (ValueError, "key 9 cannot be initialised twice", "init", [9, 9], [GOOD, GOOD]),
    (ValueError, "key 9 cannot be initialised twice", "init", 9, [GOOD, GOOD]),
    (TypeError, "cannot be mixed, got 'a' after 3", "init", [9, "a"], [GOOD, GOOD]),
    (TypeError, "got complex64", "init", [9, 10], [GOOD, GOOD.cfloat()]),
    (ValueError, r"key 9: expected shape \[2\]", "broadcast", 9, GOOD, torch.ones(3)),
    (KeyError, "key 9 has not been initialised", "push", [5, 9], [GOOD, GOOD]),
    (KeyError, "key 9 has not been initialised", "pull", 9),
    (TypeError, "cannot be mixed", "push", [5, "5"], [GOOD, GOOD]),
    (ValueError, r"key 3: expected shape \[4, 3\], got \[3, 4\]", "push", [5, 3], [GOOD, TABLE.T]),
    (ValueError, r"expected shape \[2\], got \[1\]", "push", 5, [GOOD, GOOD[:1]]),
    (
        TypeError,
        "key 3: expected dtype float32, got float64",
        "push",
        [5, 3],
        [GOOD, TABLE.double()],
    ),
    (ValueError, "key 3: the index 4 of entry 0", "push", [5, 3], [GOOD, out_of_range()]),
    (ValueError, "expected shape", "pushpull", 5, GOOD, torch.ones(3)),
    (TypeError, "expected dtype float32, got int64", "pushpull", 5, GOOD, torch.ones(2).long()),
    (ValueError, "must not share memory", "pushpull", 5, GOOD, torch.ones(1).expand(2)),
    (ValueError, "read-only", "pushpull", 5, GOOD, np.broadcast_to(np.float32(0), 2)),
    (TypeError, "an output must be", "pushpull", 5, GOOD, "text"),
    (TypeError, "an output must be", "pushpull", 5, GOOD.to_sparse()),
    (ValueError, "2 keys needs a list of as many values, got 1", "push", [5, 3], [GOOD]),
    (ValueError, "got one Tensor", "push", [5, 3], GOOD),
    (ValueError, "key 5 has an empty list", "push", 5, []),
    (TypeError, "a value must be", "push", 5, [7.0, 7.0]),
    (TypeError, "a value must be", "push", 5, None),
    (TypeError, "CPU or CUDA tensor|CPU tensor", "push", 5, GOOD.to("meta")),
    (TypeError, "a key must be an integer or a string, got 5.0", "push", 5.0, GOOD),
    (TypeError, "got True", "push", True, GOOD),
    (ValueError, "fit int64", "push", 2**63, GOOD),
    (ValueError, "NUL", "init", "a\0b", GOOD),
    (ValueError, "row id 4 at position 1 is out of range for 4 rows", "pull_rows", 3, [0, 4]),
    (ValueError, "row id -1 at position 0", "row_sparse_pull", 3, None, 0, [-1]),
    (TypeError, "row_ids must be integers", "row_sparse_pull", 3, None, 0, [1.0]),
    (ValueError, "must be a vector", "row_sparse_pull", 3, None, 0, torch.eye(2).long()),
    (TypeError, "needs row_ids", "row_sparse_pull", 3),
    (TypeError, "must be a row-sparse tensor", "row_sparse_pull", 3, TABLE.clone(), 0, [1]),
    (TypeError, "expected dtype", "row_sparse_pull", 3, rows([0]).double(), 0, [1]),
    (ValueError, "3 vectors of row_ids for 2", "row_sparse_pull", [3, 3], None, 0, [[0]] * 3),
    (ValueError, "needs num_rows", "init_table", 9, torch.ones),
    (ValueError, "expected 4 dense rows", "init_table", 9, lambda ids: TABLE[:2], 4),
    (ValueError, "an array of 5 rows, got shape", "init_table", 9, TABLE, 5),
    (TypeError, "an instance of SGD", "set_updater", ew.kv.SGD),
]


@pytest.mark.parametrize("updater", [None, add, ew.kv.Adam()])
@pytest.mark.parametrize("call", BAD_CALLS, ids=[f"{c[2]}-{n}" for n, c in enumerate(BAD_CALLS)])
def test_a_call_that_fails_names_the_cause_and_changes_nothing(store, updater, call):
    error, message, method, *arguments = call
    store.set_updater(updater)
    with pytest.raises(error, match=message):
        getattr(store, method)(*arguments)
    assert contents(store) == [TABLE.tolist(), [1, 1]]
    store.init(9, GOOD)


def test_a_failed_pull_leaves_every_output(store):
    outs = [torch.zeros(2), torch.zeros(7)]
    with pytest.raises(ValueError, match="key 3"):
        store.pull([5, 3], out=outs)
    sparse = [rows([0], 9.0), rows([0], 9.0)]
    with pytest.raises(ValueError, match="row id 8"):
        store.row_sparse_pull(3, out=sparse, row_ids=[[1], [8]])
    assert not outs[0].any() and sparse[0].values().tolist() == [[9, 9, 9]]


def test_a_failed_first_init_does_not_fix_the_kind_of_key():
    store = ew.kv.create()
    with pytest.raises(TypeError, match="cannot be mixed"):
        store.init(["a", 1], [GOOD, GOOD])
    store.init(np.int32(1), GOOD)
    assert store.pull(1).tolist() == [7, 7]


def test_an_unknown_type_is_named():
    with pytest.raises(ValueError, match="got 'dist_async'"):
        ew.kv.create("dist_async")
    with pytest.raises(RuntimeError, match="start the program with torchrun"):
        ew.kv.create("dist_sync")


def test_without_an_updater_the_sum_replaces_the_value(store):
    store.push([5, 3, 5], [[GOOD, GOOD], [rows([2, 0, 2]), rows([0])], GOOD])
    assert contents(store) == [[[2] * 3, [0] * 3, [2] * 3, [0] * 3], [21, 21]]
    store.push(3, [rows([1]), TABLE])
    assert torch.equal(store.pull(3), TABLE + rows([1]).to_dense())


def test_the_updater_runs_once_for_each_key_on_the_sum(store):
    calls = []

    def record(key, total, stored):
        calls.append((key, total, stored.clone()))
        stored -= 2 * total

    store.set_updater(record)
    store.push([5, 3, 5], [[GOOD, GOOD], [rows([2, 0, 2]), rows([0])], GOOD])
    (first, dense, before), (second, sparse, _) = calls
    assert (first, dense.tolist(), before.tolist(), second) == (5, [21, 21], [1, 1], 3)
    assert sparse.layout == "row_sparse" and sparse.indices().tolist() == [0, 2]
    assert contents(store) == [(TABLE - 2 * rows([0, 2], 2.0).to_dense()).tolist(), [-41, -41]]
    store.set_updater(None)
    store.push(5, GOOD)
    assert contents(store)[1] == [7, 7] and len(calls) == 2


def test_an_updater_that_raises_leaves_every_key(store):
    def fail_on_the_second(key, total, stored):
        stored += total
        if key == 3:
            raise ZeroDivisionError("mine")

    store.set_updater(fail_on_the_second)
    with pytest.raises(ZeroDivisionError, match="mine"):
        store.push([5, 3], [GOOD, TABLE])
    assert contents(store) == [TABLE.tolist(), [1, 1]]


def test_an_updater_may_call_another_store_but_not_its_own(store):
    other = ew.kv.create()
    other.init(0, GOOD)
    other.set_updater(add)
    store.set_updater(lambda key, total, stored: other.push(0, GOOD))
    store.push([3, 5], [TABLE, GOOD])
    assert other.pull(0).tolist() == [21, 21]
    for call in (lambda *_: store.pull(5), lambda *_: store.set_updater(add)):
        store.set_updater(call)
        for _ in range(2):
            with pytest.raises(ValueError, match="from its own updater"):
                store.push(5, GOOD)


def test_a_store_in_a_cycle_with_its_updater_is_collected():
    def make():
        store = ew.kv.create()
        store.set_updater(lambda *_: store)
        return weakref.ref(store)

    reference = make()
    gc.collect()
    assert reference() is None


def test_nothing_that_a_caller_holds_aliases_the_store(store):
    kept, pushed = [], torch.full((2,), 4.0)
    store.set_updater(lambda key, total, stored: kept.extend([total, stored.copy_(total)]))
    store.push(5, pushed)
    kept += [pushed, store.pull(5), store.pull_rows(5, [0, 1])]
    kept.append(store.row_sparse_pull(5, row_ids=[0, 1]).values())
    for tensor in kept:
        tensor += 1
    assert contents(store)[1] == [4, 4]
    del store
    assert all(tensor.tolist() == [5, 5] for tensor in kept)


def test_pull_copies_to_every_kind_of_output(store):
    with torch.inference_mode():
        for_inference = [torch.zeros(4, 3), torch.zeros(3, 4).T]
    outs = [
        torch.nn.Parameter(torch.zeros(4, 3)),
        torch.zeros(3, 4).T,
        torch.zeros(4, 3)._neg_view(),
        np.zeros((4, 3), np.float32),
        np.zeros((4, 6), np.float32)[::-1, ::2],
        np.zeros((4, 3), ">f4"),
        *for_inference,
    ]
    sparse = rows([1])
    assert store.pull(3, out=[*outs, sparse])[-1] is sparse
    assert all(out.tolist() == TABLE.tolist() for out in [*outs, sparse.to_dense()])


def test_autograd_notices_a_pull_into_a_saved_tensor(store):
    weight = torch.nn.Parameter(torch.zeros(2))
    loss = weight.square().sum()
    store.pull(5, out=weight)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_pushpull_overwrites_the_values_unless_it_has_outputs(store):
    values, out = [torch.ones(2), torch.full((2,), 2.0)], torch.zeros(2)
    store.pushpull(5, values, out=out)
    assert (out.tolist(), values[0].tolist()) == ([3, 3], [1, 1])
    store.pushpull(5, values)
    assert [value.tolist() for value in values] == [[3, 3], [3, 3]]


def test_row_sparse_pull_takes_ids_in_any_order_with_repeats(store):
    found = store.row_sparse_pull(3, row_ids=torch.tensor([3, 0, 3, 0]))
    assert (found.layout, found.indices().tolist()) == ("row_sparse", [0, 3])
    assert torch.equal(found.to_dense(), TABLE * torch.tensor([[1], [0], [0], [1]]))
    assert torch.equal(store.pull_rows(3, [3, 0, 3]), TABLE[[3, 0, 3]])
    assert store.row_sparse_pull(3, row_ids=[]).nnz() == 0


def test_row_sparse_pull_pairs_keys_outputs_and_ids(store):
    def ids_of(results):
        return [ids_of(r) if isinstance(r, list) else r.indices().tolist() for r in results]

    def pulled(key, out, row_ids):
        return ids_of(store.row_sparse_pull(key, out=out, row_ids=row_ids))

    assert pulled([3, 5], None, [1, 0]) == [[0, 1], [0, 1]]
    assert pulled([3, 5], None, [[2], np.array([1])]) == [[2], [1]]
    assert pulled(3, None, [[2], [1]]) == [[2], [1]]
    assert pulled(3, [rows([0]), rows([])], [2]) == [[2], [2]]
    assert pulled(3, [rows([0]), rows([])], [[2], [1]]) == [[2], [1]]
    nested = [[rows([]), rows([])], rows([])]
    assert pulled([3, 3], nested, [[1], [2]]) == [[[1], [1]], [2]]
    assert pulled([3, 3], nested, [[[0], [3]], [2]]) == [[[0], [3]], [2]]
    assert pulled([3, 3], nested, [[1], [2], [3]]) == [[[1], [2]], [3]]
    assert nested[1].values().tolist() == [[9, 10, 11]]


def test_other_libraries_sparse_gradients_are_row_sparse(store):
    embedding = torch.nn.Embedding(4, 3, sparse=True)
    embedding(torch.tensor([2, 2])).sum().backward()
    corner = torch.zeros(4, 3).index_put_((torch.tensor(0), torch.tensor(1)), torch.tensor(5.0))
    store.set_updater(ew.kv.SGD(1, weight_decay=1))
    store.push(3, [embedding.weight.grad, corner.to_sparse(), scipy.sparse.csr_array(corner)])
    assert contents(store)[0] == [[0, -10, 0], [3, 4, 5], [-2, -2, -2], [9, 10, 11]]


@pytest.mark.parametrize("is_sparse", [False, True])
def test_sums_keep_their_order_on_any_number_of_threads(is_sparse):
    values = torch.randn(11, 700, 101) * torch.logspace(-4, 4, 11)[torch.randperm(11), None, None]
    expected = sum(values[1:], values[0])
    store, before = ew.kv.create(), torch.get_num_threads()
    store.init(0, values[0])
    order = torch.randperm(700)
    given = [row_sparse_tensor(order, v[order], v.shape) if is_sparse else v for v in values]
    try:
        for threads in 1, 3:
            torch.set_num_threads(threads)
            store.push(0, given)
            assert torch.equal(store.pull(0), expected)
    finally:
        torch.set_num_threads(before)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_halves_add_up_in_float(dtype):
    store = ew.kv.create()
    store.init(0, torch.zeros(45, dtype=dtype))
    store.push(0, [torch.ones(45, dtype=dtype)] * 4096)
    assert store.pull(0).tolist() == [4096] * 45


@pytest.mark.parametrize("updater", [add, ew.kv.SGD(lr=1)])
def test_concurrent_pushes_lose_nothing(store, updater, tmp_path):
    store.set_updater(updater)
    store.init([0, 1], [torch.zeros(4, 3)] * 2)
    threads, pushes = 8, 100
    start = threading.Barrier(threads)

    def work(thread):
        start.wait()
        for count in range(pushes):
            keys = [0, 1] if thread % 2 else [1, 0]
            store.push(keys, [[rows([0, 1, 2, 3]), rows([])], torch.ones(4, 3)])
            assert torch.cat(store.pull(keys)).unique().numel() == 1
            if count % 40 == thread:
                store.init(100 + 1000 * thread + count, GOOD)
                store.save(path := tmp_path / str(thread))
                (copy := ew.kv.create()).load(path)
                assert torch.cat(copy.pull(keys)).unique().numel() == 1

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(work, range(threads)))
    assert torch.cat(store.pull([0, 1])).abs().unique().tolist() == [threads * pushes]


def test_a_table_reads_a_file_or_a_function(tmp_path):
    np.save(tmp_path / "features.npy", TABLE.numpy())
    store = ew.kv.create()
    store.init_table("file", np.load(tmp_path / "features.npy", mmap_mode="r"))
    store.init_table("made", lambda ids: TABLE[ids], num_rows=4)
    assert all(torch.equal(value, TABLE) for value in store.pull(["file", "made"]))


@pytest.mark.parametrize("count", [2, 3, 6])
def test_a_sum_too_large_for_the_caches(count):
    """It is written by streaming stores, between ends that are not whole cache lines."""
    first = torch.arange((1 << 22) + 77, dtype=torch.float64)
    store = ew.kv.create("local")
    store.init(0, first)
    store.push(0, [first + term for term in range(count)])
    assert torch.equal(store.pull(0), count * first + sum(range(count)))
