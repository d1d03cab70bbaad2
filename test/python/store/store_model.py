"""Random calls to a store, beside a dictionary of NumPy arrays that follows the contract.

With several workers, each draws the same calls with the values of all, and passes its own.
Values are small integers, so that sums are exact in every dtype.
"""

import copy

import numpy as np
import pytest
import torch

import edgewise as ew
from edgewise.kv import SGD, Adagrad, Adam

DTYPES = [
    *(torch.float32, torch.float32, torch.float64, torch.float16, torch.bfloat16),
    *(torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8, torch.bool),
]
SHAPES = [(), (5,), (1, 1), (6, 3), (9, 41), (4, 2, 5), (0, 3), (3, 0), (70, 8)]


def rounded(array, dtype):
    """As float64, after a trip through the dtype."""
    exact = torch.tensor(np.asarray(array, np.float64))
    return (exact if dtype.is_floating_point else exact.long()).to(dtype).double().numpy()


def as_numpy(array):
    return (
        torch.as_tensor(np.array(array) if isinstance(array, np.ndarray) else array)
        .detach()
        .cpu()
        .double()
        .numpy()
    )


def optimized(updater, value, state, total, rows):
    """The documented formulas, on the given rows."""
    value, total = np.atleast_1d(value).copy(), np.atleast_1d(total)
    for name in "mean", "squares", "steps":
        state.setdefault(name, np.zeros_like(value))
    for row in rows:
        g = updater.rescale_grad * total[row] + updater.weight_decay * value[row]
        mean, squares = state["mean"][row], state["squares"][row]
        if isinstance(updater, SGD):
            change = state["mean"][row] = updater.momentum * mean + g
        elif isinstance(updater, Adagrad):
            state["squares"][row] = squares + g * g
            change = g / np.sqrt(state["squares"][row] + updater.eps)
        else:
            (b1, b2), t = updater.betas, state["steps"][row] + 1
            mean, squares = b1 * mean + (1 - b1) * g, b2 * squares + (1 - b2) * g * g
            state["mean"][row], state["squares"][row], state["steps"][row] = mean, squares, t
            change = mean / (1 - b1**t) / (np.sqrt(squares / (1 - b2**t)) + updater.eps)
        value[row] -= updater.lr * change
    return value


def add_to_stored(key, total, stored):
    stored += total


def add_then_fail(key, total, stored):
    stored += total
    if key in (1, "k1"):
        raise ValueError("the updater's own error")


class Session:
    def __init__(self, store, seed, devices=("cpu",), folder=None, make_store=None):
        self.store, self.devices, self.folder, self.make_store = store, devices, folder, make_store
        self.random = np.random.default_rng(seed)
        # For what may differ between workers.
        self.own_random = np.random.default_rng([seed, store.rank])
        self.key_named = self.pick([int, "k{}".format])
        self.values, self.dtypes, self.states, self.updater = {}, {}, {}, None

    def pick(self, choices, random=None):
        return choices[(random or self.random).integers(len(choices))]

    def some_keys(self):
        return [self.pick(list(self.values)) for _ in range(self.random.integers(1, 4))]

    def numbers(self, shape, dtype):
        return rounded(self.random.integers(-3, 4, shape), dtype)

    def ids(self, rows):
        return self.random.integers(0, max(rows, 1), self.random.integers(0, 2 * rows + 1))

    def disguised(self, array, dtype, device=None, plain=False):
        """As a tensor with odd strides, or a NumPy array, on any device."""
        tensor = (
            torch.tensor(array).to(dtype).to(device or self.pick(self.devices, self.own_random))
        )
        form = "plain" if plain else self.pick(["plain", "strided", "numpy"], self.own_random)
        if form == "strided":
            return torch.stack([tensor, tensor], dim=-1)[..., 1]
        if form == "numpy" and tensor.is_cpu and dtype != torch.bfloat16:
            return np.flip(np.flip(tensor.numpy()).copy()) if tensor.dim() else tensor.numpy()
        return tensor

    def draw_value(self, shape, dtype, is_sparse):
        """The dense equivalent, the rows that it has, and a function that makes the argument."""
        if not is_sparse:
            dense = self.numbers(shape, dtype)
            return dense, range(shape[0] if shape else 1), lambda: self.disguised(dense, dtype)
        ids = self.ids(shape[0])
        rows, dense = self.numbers((len(ids), *shape[1:]), dtype), np.zeros(shape)
        np.add.at(dense, ids, rows)

        def make():
            values = self.disguised(rows, dtype)
            index = torch.tensor(ids, dtype=self.pick([torch.int32, torch.int64], self.own_random))
            return ew.sparse.row_sparse_tensor(index, values, shape)

        return dense, ids, make

    def output(self, key):
        return self.disguised(np.ones(self.values[key].shape), self.dtypes[key])

    def expect(self, key, found, rows=None):
        expected, dtype = self.values[key], self.dtypes[key]
        expected = expected if rows is None else expected[rows]
        assert found.shape == expected.shape and str(found.dtype) in str(dtype)
        tolerance = 16 * torch.finfo(dtype).eps if dtype.is_floating_point else 0
        np.testing.assert_allclose(as_numpy(found), expected, rtol=tolerance, atol=tolerance)

    def init(self):
        key = self.key_named(len(self.values))
        shape, dtype = self.pick(SHAPES), self.pick(DTYPES)
        is_sparse = bool(shape) and self.random.random() < 0.4
        drawn = [self.draw_value(shape, dtype, is_sparse) for _ in range(self.store.num_workers)]
        self.values[key], self.dtypes[key] = rounded(drawn[0][0], dtype), dtype
        how = self.pick(["init", "broadcast", "table"] if shape else ["init", "broadcast"])
        if how == "table":
            self.store.init_table(key, self.disguised(self.values[key], dtype))
        elif how == "init":
            self.store.init(key, drawn[self.store.rank][2]())
        else:
            out = self.output(key)
            self.store.broadcast(key, drawn[self.store.rank][2](), out)
            self.expect(key, out)

    def draw_push(self, keys):
        """This worker's values, and for each key the sum of all and the rows that it has."""
        given, totals, touched = [], {}, {}
        for key in keys:
            shape, own = self.values[key].shape, []
            for _ in range(self.random.integers(1, 4)):
                is_sparse = bool(shape) and self.random.random() < 0.6
                for rank in range(self.store.num_workers):
                    dense, rows, make = self.draw_value(shape, self.dtypes[key], is_sparse)
                    totals[key] = totals.get(key, 0) + dense
                    touched.setdefault(key, set()).update(rows)
                    own += [make()] if rank == self.store.rank else []
            given.append(own)
        return given, totals, touched

    def push(self):
        keys = self.some_keys()
        given, totals, touched = self.draw_push(keys)
        outs = [self.output(key) for key in keys] if self.random.random() < 0.4 else None

        def call():
            return self.store.pushpull(keys, given, outs) if outs else self.store.push(keys, given)

        is_built_in = isinstance(self.updater, SGD | Adagrad | Adam)
        if is_built_in and not all(self.dtypes[key].is_floating_point for key in keys):
            with pytest.raises(TypeError, match="updates floats"):
                call()
            return
        if self.updater is add_then_fail and self.key_named(1) in keys:
            with pytest.raises(ValueError, match="the updater's own error"):
                call()
            return
        call()
        for key, total in totals.items():
            old, dtype = self.values[key], self.dtypes[key]
            if is_built_in:
                new = optimized(
                    self.updater, old, self.states.setdefault(key, {}), total, touched[key]
                )
            else:
                new = total + old if self.updater else total
            self.values[key] = rounded(np.reshape(new, old.shape), dtype)
            # Go on from the store's rounding, so that the tolerance is that of one step.
            self.expect(key, found := self.store.pull(key))
            self.values[key] = as_numpy(found)
        for key, out in zip(keys, outs or (), strict=False):
            self.expect(key, out)

    def pull(self):
        keys = self.some_keys()
        outs = [[self.output(key) for _ in range(self.random.integers(1, 3))] for key in keys]
        self.store.pull(keys, out=outs)
        for key, own in zip(keys, outs, strict=True):
            for out in own:
                self.expect(key, out)

    def pull_rows(self):
        key = self.some_keys()[0]
        shape = self.values[key].shape
        if not shape:
            with pytest.raises(ValueError, match="has no rows"):
                self.store.pull_rows(key, [0])
            return
        ids = [self.ids(shape[0]) for _ in range(self.store.num_workers)][self.store.rank]
        self.expect(key, self.store.pull_rows(key, self.disguised(ids, torch.int32)), ids)
        found = self.store.row_sparse_pull(key, row_ids=self.disguised(ids, torch.int64))
        assert (found.layout, found.shape) == ("row_sparse", shape)
        assert found.indices().tolist() == sorted(set(ids))
        self.expect(key, found.values(), np.unique(ids))

    def set_updater(self):
        common = {"weight_decay": self.pick([0, 0.125]), "rescale_grad": self.pick([1, 0.5])}
        built_in = [
            SGD(0.25, self.pick([0, 0.5]), **common),
            Adagrad(0.25, 0.5, **common),
            Adam(0.25, (0.5, 0.75), 0.5, **common),
        ]
        updater = self.pick([None, add_to_stored, add_then_fail, *built_in])
        momentum = [getattr(each, "momentum", 1) for each in (updater, self.updater)]
        if type(updater) is not type(self.updater) or not all(momentum):
            self.states = {}
        self.store.set_updater(updater)
        self.updater = updater

    def fail(self):
        """One worker's last value is bad, so nobody's first may count."""
        keys = self.some_keys()
        given, _, _ = self.draw_push(keys)
        key, culprit = keys[-1], self.random.integers(self.store.num_workers)
        shape, dtype = self.values[key].shape, self.dtypes[key]
        good = torch.zeros(shape, dtype=dtype)
        other_dtype = torch.float32 if dtype != torch.float32 else torch.float64
        error, name, value = self.pick(
            [
                (ValueError, key, torch.zeros((*shape, 2), dtype=dtype)),
                (TypeError, key, good.to(other_dtype)),
                (KeyError, self.key_named(99), good),
                (TypeError, "0" if self.key_named is int else 0, good),
                (TypeError, key, None),
            ]
        )
        if culprit == self.store.rank:
            keys, given = [*keys, name], [*given, value]
        with pytest.raises(error):
            self.store.push(keys, given)
        with pytest.raises(ValueError, match="twice"):
            self.store.init([self.key_named(99), key], [good, good])

    def restore(self):
        """Pushes after a save are undone by a load, into this store or a new one."""
        path = self.folder / "store.safetensors"
        self.store.save(path)
        saved = copy.deepcopy((self.values, self.states))
        self.push()
        self.values, self.states = saved
        if self.random.random() < 0.5:
            self.store = self.make_store()
            if callable(self.updater):
                self.store.set_updater(self.updater)
        self.store.load(path, device=self.pick(self.devices))

    def run(self, steps):
        self.init()
        actions = [self.init, *[self.push] * 5, self.pull, self.pull_rows, self.set_updater]
        for _ in range(steps):
            self.pick([*actions, self.fail, *[self.restore] * bool(self.folder)])()
        for key in self.values:
            self.expect(key, self.store.pull(key))


def run_random_calls(make_store, seed, steps=40, devices=("cpu",), folder=None):
    Session(make_store(), seed, devices, folder, make_store).run(steps)
