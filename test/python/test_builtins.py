"""Every builtin message and reducer, against NumPy."""

import itertools

import numpy as np
import pytest
import torch
from program_text import (
    FLOATS,
    REDUCERS,
    assert_close,
    every_reducer,
    graph_function,
    make_graph,
    rows,
)

GENERATOR = np.random.default_rng(0)
# Destination 0 has no in-edge.
SRC, DST = GENERATOR.integers(7, size=24), GENERATOR.integers(1, 9, size=24)
ROLES = {"u": "src", "v": "dst", "e": "edge"}
COUNTS = {"u": 7, "v": 9, "e": 24}
GATHERS = {"u": SRC, "v": DST, "e": np.arange(24)}
OPS = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "dot": lambda a, b: (a * b).sum(-1, keepdims=True),
}
BROADCASTS = [
    ((), ()),
    ((9,), ()),
    ((9,), (1,)),
    ((), (9,)),
    ((), (1,)),
    ((3, 9), (3, 1)),
    ((3, 9), (9,)),
    ((3, 1), (1, 9)),
    ((2, 1, 5), (3, 5)),
    ((1, 5), (3, 5)),
]
# A few units in the last place, or the agreement rule.
TOLERANCES = {"f16": 1e-3, "bf16": 8e-3, "f32": 1e-5, "f64": 1e-13}


def features(letter, shape, dtype="f32"):
    generator = np.random.default_rng([ord(letter), *shape])
    size = (COUNTS[letter], *shape)
    values = generator.uniform(0.5, 1.5, size) * generator.choice([-1, 1], size)
    return torch.from_numpy(values).to(FLOATS[dtype])


def per_edge(letter, tensor):
    return tensor.double().numpy()[GATHERS[letter]]


def reduced(messages, reducer):
    result = np.zeros((COUNTS["v"], *messages.shape[1:]))
    for node in np.unique(DST):
        result[node] = getattr(np, reducer)(messages[node == DST], axis=0)
    return result


def graph():
    return make_graph(SRC, DST, COUNTS["u"], COUNTS["v"])


def messages_of(name, inputs):
    left, op, right = name.split("_")
    pairs = zip(per_edge(left, inputs[left]), per_edge(right, inputs[right]), strict=True)
    return np.array([OPS[op](a, b) for a, b in pairs])


def check_messages(build, names, shapes, dtype="f32", reducers=None):
    """Runs the messages `names` in one op, on operands of `shapes`, and reduces each if asked."""
    inputs = {letter: features(letter, shape, dtype) for letter, shape in shapes.items()}
    expected = [messages_of(name, inputs) for name in names]
    regions = f"message [{', '.join(names)}]"
    if reducers:
        regions += f" reduce [{', '.join(reducers)}]"
        expected = list(map(reduced, expected, reducers))
    function = graph_function(
        regions,
        [rows(*values.shape[1:], dtype=dtype) for values in expected],
        op="update_all" if reducers else "apply_edges",
        **{ROLES[letter]: rows(*shape, dtype=dtype) for letter, shape in shapes.items()},
    )
    results = build(function)(graph(), *inputs.values())
    for result, values in zip(results, expected, strict=True):
        assert result.dtype == FLOATS[dtype]
        assert_close(result, values, TOLERANCES[dtype])


@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize("reducers", [None, [*REDUCERS, "sum"]], ids=["edges", "reduced"])
def test_every_pair_of_operands(build, op, reducers):
    names = [f"{left}_{op}_{right}" for left, right in itertools.permutations(ROLES, 2)]
    check_messages(build, names, dict.fromkeys(ROLES, (2, 5)), reducers=reducers)


@pytest.mark.parametrize("dtype", FLOATS)
def test_every_op_with_every_reducer(build, dtype):
    names, reducers = zip(*itertools.product([f"u_{op}_e" for op in OPS], REDUCERS), strict=True)
    check_messages(build, names, {"u": (3,), "e": (3,)}, dtype, reducers)


@pytest.mark.parametrize(("left", "right"), BROADCASTS, ids=str)
@pytest.mark.parametrize("reducer", [None, "sum"], ids=["edges", "summed"])
def test_broadcasting_ignores_the_first_axis(build, left, right, reducer):
    has_dot = left and left[-1:] == right[-1:]
    names = [f"u_{op}_e" for op in OPS if op != "dot" or has_dot]
    check_messages(
        build, names, {"u": left, "e": right}, reducers=reducer and [reducer] * len(names)
    )


def test_copies(build):
    inputs = {letter: features(letter, (3,)) for letter in ROLES}
    lists = dict.fromkeys(ROLES.values(), rows(3))
    regions = "message [copy_u, copy_v, copy_e]"
    module = build(graph_function(regions, [rows(3)] * 3, op="apply_edges", **lists))
    for result, (letter, tensor) in zip(
        module(graph(), *inputs.values()), inputs.items(), strict=True
    ):
        assert_close(result, per_edge(letter, tensor), 0)


@pytest.mark.parametrize("shape", [(1,), (7,), (16,), (33,), (300,), (2, 3, 2, 3)], ids=str)
def test_one_message_goes_to_every_reducer(build, shape):
    x = features("u", shape)
    for result, reducer in zip(build(every_reducer(*shape))(graph(), x), REDUCERS, strict=True):
        assert_close(result, reduced(per_edge("u", x), reducer))
