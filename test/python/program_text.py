"""Short ways to write the IR and the graphs of a test, and to check its results."""

import torch

from edgewise import ir

FLOATS = {"f16": torch.float16, "bf16": torch.bfloat16, "f32": torch.float32, "f64": torch.float64}
GRAPH = "!graph.graph<i32>"
REDUCERS = ["sum", "mean", "max", "min", "prod"]


def row(*shape, dtype="f32"):
    return f"tensor<{'x'.join(map(str, (*shape, dtype)))}>"


def rows(*shape, dtype="f32"):
    return row("?", *shape, dtype=dtype)


SCALARS = rows()
IDS = rows(dtype="i32")


def as_list(types):
    return [types] if isinstance(types, str) else list(types)


def graph_function(regions, results, *, op="update_all", name="f", graph=GRAPH, given=(), **lists):
    """A function of one graph op. It takes the graph, the operands in `lists`, then the static
    tensors `given`, which regions know as %given0, %given1 and so on."""
    arguments, clauses = [f"%g: {graph}"], []
    for keyword, types in lists.items():
        types = as_list(types)
        names = [f"%{keyword}{index}" for index in range(len(types))]
        arguments += map(": ".join, zip(names, types, strict=True))
        clauses.append(f"{keyword}({', '.join(names)} : {', '.join(types)})")
    arguments += [f"%given{index}: {type_}" for index, type_ in enumerate(as_list(given))]
    outputs = ", ".join(f"%result{index}" for index in range(len(as_list(results))))
    types = ", ".join(as_list(results))
    return f"""
      func.func @{name}({", ".join(arguments)}) -> ({types}) {{
        {outputs} = graph.{op} %g : {graph} {" ".join(clauses)} {regions} -> {types}
        return {outputs} : {types}
      }}"""


def every_reducer(*shape, dtype="f32", role="src", **options):
    """Copies one operand to all of REDUCERS."""
    features, message = rows(*shape, dtype=dtype), {"src": "copy_u", "edge": "copy_e"}[role]
    regions = f"message {message} reduce [{', '.join(REDUCERS)}]"
    return graph_function(regions, [features] * len(REDUCERS), **options, **{role: features})


def ids(values):
    return torch.as_tensor(values, dtype=torch.int32)


def floats(values):
    return torch.tensor(values, dtype=torch.float32)


def make_graph(src, dst, num_src, num_dst=None):
    return ir.Graph(ids(src), ids(dst), num_src, num_dst)


def chain(length):
    return make_graph(range(length - 1), range(1, length), length)


def groups(degrees):
    """One source, whose edges go to destination 0 first, then to 1, and so on."""
    dst = torch.arange(len(degrees)).repeat_interleave(torch.tensor(degrees))
    return make_graph(torch.zeros_like(dst), dst, 1, len(degrees))


def random_floats(*shape, dtype=torch.float32):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape))).to(dtype)


def assert_equal(actual, expected):
    assert_close(actual, expected, 0)


def assert_close(actual, expected, tolerance=1e-5):
    expected = torch.as_tensor(expected, dtype=torch.float64)
    torch.testing.assert_close(
        actual.double(), expected, rtol=tolerance, atol=tolerance, equal_nan=True
    )
