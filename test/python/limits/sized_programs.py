"""Programs of any size."""

import torch
from program_text import GRAPH, assert_equal, chain, graph_function, row, rows

from edgewise import ir


def neighbor_sum(*shape, dtype="f32"):
    features = rows(*shape, dtype=dtype)
    return graph_function("message copy_u reduce sum", features, src=features)


def repeated(step, count, width=16):
    """Sums a message that starts as `%u + %v`, and goes through `step`, an op on `{}`."""
    type, features = row(width), rows(width)
    lines = [f"%a{i + 1} = {step.format(f'%a{i}')} : {type}" for i in range(count)]
    body = "\n".join([f"%a0 = arith.addf %u, %v : {type}", *lines])
    regions = f"message (%u: {type}, %v: {type}) {{ {body}\n graph.yield %a{count} : {type} }}"
    return graph_function(f"{regions} reduce sum", features, src=features, dst=features)


def softmaxes(count):
    type = rows(4)
    lines = [f"%a{i + 1} = graph.edge_softmax %g, %a{i} : {GRAPH}, {type}\n" for i in range(count)]
    body = f"{''.join(lines)} return %a{count} : {type}"
    return f"func.func @f(%g: {GRAPH}, %a0: {type}) -> {type} {{ {body} }}"


def nested_calls(depth, calls_each=1):
    """Adds its argument to itself, `calls_each ** depth` times over."""
    text = (
        "func.func private @f0(%a0: f32) -> f32 { %r = arith.addf %a0, %a0 : f32 return %r : f32 }"
    )
    for level in range(1, depth + 1):
        call = f"func.call @f{level - 1}"
        body = "".join(f"%a{i + 1} = {call}(%a{i}) : (f32) -> f32\n" for i in range(calls_each))
        head = f"func.func {'private' * (level < depth)} @f{level}(%a0: f32) -> f32"
        text += f"\n{head} {{ {body} return %a{calls_each} : f32 }}"
    return text


def check_that_all_is_well():
    x = torch.tensor([1.0, 2, 3])
    assert_equal(ir.compile(neighbor_sum())(chain(3), x), [0, 1, 2])
