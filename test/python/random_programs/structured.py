"""Rules that emit linalg ops. They leave a dynamic axis alone, and return None where they do not
apply."""

import math
from dataclasses import replace

import torch

from . import elementwise, integers
from .block import Block, signature
from .elementwise import apply, confine, image, mix
from .values import POSITIVE, SIGNED, Uniform, Value, listed, symmetric, type_of, typed

BINARY = {
    "add": torch.add,
    "sub": torch.sub,
    "mul": torch.mul,
    "div": torch.div,
    "dot": lambda a, b: (a * b).sum(-1, keepdim=True),
}


def axes(rank):
    return "abcde"[:rank]


def indexing_maps(loops, *operands):
    maps = (f"affine_map<({listed(loops)}) -> ({listed(operand)})>" for operand in operands)
    return f"indexing_maps = [{listed(maps)}]"


def generic_attributes(loops, *operands):
    kinds = ('"parallel"' if loop in operands[-1] else '"reduction"' for loop in loops)
    return f"{{{indexing_maps(loops, *operands)}, iterator_types = [{listed(kinds)}]}}"


def scalars(block, *dtypes):
    return [Value(block.function.new_name(), dtype, None) for dtype in dtypes]


def contraction_text(block, op, equation, a, b, outs):
    """`op` is a named op that means `equation` as it stands, or "contract" or "generic"."""
    operands = equation.replace("->", ",").split(",")
    loops = list(dict.fromkeys(operands[2] + operands[0] + operands[1]))
    arguments, result = f"ins({typed(a, b)}) outs({outs})", outs.split(" : ")[1]
    if op == "contract" or equation == "ak,nk->an" and op == "matmul":
        return f"linalg.{op} {indexing_maps(loops, *operands)} {arguments} -> {result}"
    if op != "generic":
        return f"linalg.{op} {arguments} -> {result}"
    body = Block(block.function, None)
    left, right, total = scalars(block, a.dtype, a.dtype, a.dtype)
    product = body.write(f"arith.mulf {left}, {right} : {a.dtype}")
    added = body.write(f"arith.addf {total}, {product} : {a.dtype}")
    opening = f"^bb0({signature([left, right, total])}):\n"
    region = body.region(f"linalg.yield {added} : {a.dtype}", opening)
    return f"linalg.generic {generic_attributes(loops, *operands)} {arguments} {region} -> {result}"


def contract(block, op, equation, a, b, shape, length, initial=None, sum_products=None):
    """Sums `length` products for each element of a result of `shape`.

    `sum_products(evaluation)` takes the place of PyTorch's einsum.
    """
    batched = "..." + equation.replace(",", ",...").replace("->", "->...")
    magnitude = a.magnitude * b.magnitude * length
    rows = a if a.lead else b
    outs = block.filled(0, rows, shape) if initial is None else typed(initial)
    addends = [] if initial is None else [initial]

    def evaluate(evaluation):
        if sum_products:
            total = sum_products(evaluation)
        else:
            total = torch.einsum(batched, evaluation[a], evaluation[b])
        return sum((evaluation[addend] for addend in addends), total)

    return block.define(
        contraction_text(block, op, equation, a, b, outs),
        a,
        evaluate,
        shape=shape,
        bounds=symmetric(magnitude + sum(addend.magnitude for addend in addends)),
    )


def weights(block, dtype, shape, length):
    limit = 1.5 / math.sqrt(length)
    return block.function.parameter(dtype, shape, Uniform(-limit, limit))


def broadcast(block, x, like, added, shape=None):
    """Repeats `x` along the axes `added`, up to `shape` or else to that of `like`."""
    if not added:
        return x
    shape = like.shape if shape is None else shape
    outs = block.empty(like, dtype=x.dtype, shape=shape)

    def compute(x, like):
        for axis in added:
            x = x.unsqueeze(axis + 1)
        sizes = [size if isinstance(size, int) else like.shape[1] for size in shape]
        return x.expand(-1, *sizes)

    text = f"linalg.broadcast ins({typed(x)}) outs({outs}) dimensions = [{listed(added)}]"
    return block.emit(text, compute, x, like, shape=shape)


def transpose(block, x, order):
    shape = tuple(x.shape[axis] for axis in order)
    outs = block.empty(x, shape=shape)
    text = f"linalg.transpose ins({typed(x)}) outs({outs}) permutation = [{listed(order)}]"
    return block.emit(text, lambda x: x.permute(0, *(axis + 1 for axis in order)), x, shape=shape)


def linear(block, x):
    """A product with a weight matrix over the last axis, with or without a bias."""
    if not x.features:
        return None
    random, length = block.random, x.shape[-1]
    width = block.function.width(beside=x.features[:-1])
    shape, outer = (*x.shape[:-1], width), axes(x.rank - 1)
    layout = random.choice(["kn", "nk"])
    block.function.traits.add(f"weights {layout}")
    matrix = weights(block, x.dtype, (length, width) if layout == "kn" else (width, length), length)
    if layout == "nk" and random.random() < 0.3:
        matrix, layout = transpose(block, matrix, (1, 0)), "kn"

    bias, initial = None, None
    if random.random() < 0.4:
        block.function.traits.add("bias")
        bias = block.function.parameter(x.dtype, (width,), SIGNED)
        bias = broadcast(block, bias, x, range(x.rank - 1), shape)
        if random.random() < 0.5:
            bias, initial = None, bias

    named = {1: "vecmat" if layout == "kn" else "matvec", 2: "matmul"}.get(x.rank, "contract")
    (op,) = random.choices([named, "contract", "generic"], [4, 1, 1])
    if op == "matvec":
        product = contract(block, op, "nk,k->n", matrix, x, shape, length, initial)
    else:
        equation = f"{outer}k,{layout}->{outer}n"
        product = contract(block, op, equation, x, matrix, shape, length, initial)
    return product if bias is None else apply(block, "arith.addf", product, bias)


def linear_per_head(block, x):
    if x.lead or x.rank not in (2, 3):
        return None
    heads, length = x.shape[0], x.shape[-1]
    width = block.function.width(beside=x.shape[:-1])
    matrices = weights(block, x.dtype, (heads, length, width), length)
    op, equation = (
        ("batch_vecmat", "hk,hkn->hn") if x.rank == 2 else ("batch_matmul", "hak,hkn->han")
    )
    return contract(block, op, equation, x, matrices, (*x.shape[:-1], width), length)


def dot_per_head(block, x):
    if not x.features:
        return None
    length, outer = x.shape[-1], axes(x.rank - 1)
    if block.random.random() < 0.5:
        limit = 1.5 / math.sqrt(length)
        other, other_axes = block.operand(x, Uniform(-limit, limit)), outer
    else:
        other, other_axes = weights(block, x.dtype, x.features, length), outer[len(x.lead) :]
    op = "dot" if x.rank == 1 else block.random.choice(["contract", "generic"])
    return contract(block, op, f"{outer}k,{other_axes}k->{outer}", x, other, x.shape[:-1], length)


def reduce_text(block, x, axis, combiner, identity):
    outs = block.filled(identity, x, x.shape[:axis] + x.shape[axis + 1 :])
    body = Block(block.function, None)
    element, total = scalars(block, x.dtype, x.dtype)
    operands = block.random.sample([element, total], 2)
    combined = body.write(f"{combiner} {listed(operands)} : {x.dtype}")
    region = body.region(f"linalg.yield {combined} : {x.dtype}")
    return (
        f"linalg.reduce ins({typed(x)}) outs({outs}) dimensions = [{axis}] "
        f"({signature([element, total])}) {region}"
    )


def feature_axis(block, x):
    return block.random.randrange(len(x.lead), x.rank)


def reduce_features(block, x):
    if not x.features:
        return None
    axis = feature_axis(block, x)
    # An initial value that is not the identity must be counted exactly once.
    initial = block.random.choice([0, 0.5, -1])
    combiner, compute, length = block.random.choice(
        [
            ("arith.addf", lambda x: x.sum(axis + 1) + initial, x.shape[axis]),
            ("arith.maximumf", lambda x: x.amax(axis + 1).maximum(x.new_tensor(initial)), 1),
            ("arith.minimumf", lambda x: x.amin(axis + 1).minimum(x.new_tensor(initial)), 1),
        ]
    )
    text = reduce_text(block, x, axis, combiner, initial)
    shape = x.shape[:axis] + x.shape[axis + 1 :]
    return block.emit(text, compute, x, shape=shape, bounds=symmetric(x.magnitude * length + 1))


def softmax(block, x, axis):
    x = confine(block, x, -32, 32)
    text = f"linalg.softmax dimension({axis}) ins({typed(x)}) outs({block.empty(x)}) -> {x.type}"
    return block.emit(text, lambda x: x.softmax(axis + 1), x, bounds=(0, 1))


def softmax_features(block, x):
    return softmax(block, x, feature_axis(block, x)) if x.features else None


def add_axis(block, x):
    if len(x.features) == 3:
        return None
    axis = block.random.randint(len(x.lead), x.rank)
    shape = (*x.shape[:axis], block.function.width(beside=x.features), *x.shape[axis:])
    x = broadcast(block, x, x, [axis], shape)
    return mix(block, x, block.operand(x))


def transpose_features(block, x):
    if len(x.features) < 2:
        return None
    order = list(range(len(x.lead), x.rank))
    shift = block.random.randrange(1, len(order))
    return transpose(block, x, [*range(len(x.lead)), *order[shift:], *order[:shift]])


def mix_in_parameter(block, x):
    shape = x.features[block.random.randint(0, len(x.features)) :]
    parameter = block.function.parameter(x.dtype, shape, SIGNED)
    return mix(block, x, broadcast(block, parameter, x, range(x.rank - len(shape))))


def binary_text(op, a, b, shape):
    return f"graph.binary {op} {typed(a, b)} -> {type_of(a.dtype, shape)}"


def binary(block, op, a, b):
    """`graph.binary`, on values with no dynamic axis."""
    shape = tuple(torch.broadcast_shapes(a.shape, b.shape))
    rank = len(shape)
    if op == "dot":
        shape, bounds = (*shape[:-1], 1), symmetric(a.magnitude * b.magnitude * shape[-1])
    else:
        bounds = image(BINARY[op], a, b)

    def aligned(x):
        return x.reshape(len(x), *[1] * (rank + 1 - x.ndim), *x.shape[1:])

    def compute(a, b):
        return BINARY[op](aligned(a), aligned(b))

    return block.emit(binary_text(op, a, b, shape), compute, a, b, shape=shape, bounds=bounds)


def broadcastable_shape(random, shape, op):
    kept = len(shape) - 1 if op == "dot" else len(shape)
    start = random.choice([0, random.randint(0, kept)])
    outer = [1 if random.random() < 0.35 else size for size in shape[start:kept]]
    return (*outer, *shape[kept:])


def broadcasting_binary(block, x):
    if x.lead:
        return None
    op = block.random.choice([op for op in BINARY if x.rank or op != "dot"])
    shape = broadcastable_shape(block.random, x.shape, op)
    return binary(block, op, x, block.operand(x, POSITIVE if op == "div" else SIGNED, shape=shape))


def position(body, element, axis):
    """`linalg.index` as a float, in a block of scalars."""
    cast = body.random.choice(["arith.index_cast", "arith.index_castui"])
    index = body.write(f"{cast} {body.write(f'linalg.index {axis} : index')} : index to i32")
    # A remainder is exact in every float type, however long the axis.
    index = body.write(f"arith.remui {index}, {body.scalar(5, 'i32')} : i32")

    def compute(x):
        indices = torch.arange(x.shape[axis + 1]) % 5
        return indices.reshape(-1, *[1] * (x.ndim - axis - 2)).expand(x.shape)

    return body.emit(
        f"arith.sitofp {index} : i32 to {element.dtype}", compute, element, bounds=(0, 4)
    )


def map_scalars(block, x, build, op):
    """A `linalg.map` or `linalg.generic` whose body is `build(body, element)`."""
    inputs = {}

    def element_of(tensor):
        element = replace(tensor, name=block.function.new_name(), shape=None)
        inputs[element] = tensor
        return element

    body = Block(
        block.function,
        lambda dtype, _, distribution: element_of(block.supply(dtype, x.shape, distribution)),
    )
    result = build(body, element_of(x))
    arguments = signature([*inputs, *scalars(block, result.dtype)])
    operands = f"ins({typed(*inputs.values())}) outs({block.empty(x, dtype=result.dtype)})"
    terminator = f"linalg.yield {typed(result)}"
    if op == "map":
        text = f"linalg.map {operands} ({arguments}) {body.region(terminator)}"
    else:
        attributes = generic_attributes(axes(x.rank), *[axes(x.rank)] * (len(inputs) + 1))
        region = body.region(terminator, f"^bb0({arguments}):\n")
        text = (
            f"linalg.generic {attributes} {operands} {region} -> {type_of(result.dtype, x.shape)}"
        )

    def evaluate(evaluation):
        for element, tensor in inputs.items():
            evaluation[element] = evaluation[tensor]
        body.run(evaluation)
        return evaluation[result]

    return block.define(text, result, evaluate, shape=x.shape)


def scalar_body(block, x):
    rules = elementwise.RULES | integers.RULES
    (rule,) = block.random.choices(list(rules), list(rules.values()))
    return map_scalars(block, x, rule, block.random.choice(["map", "generic"]))


def mix_in_position(block, x, axis):
    def build(body, element):
        return mix(body, element, position(body, element, axis))

    return map_scalars(block, x, build, "generic")


def mix_in_feature_position(block, x):
    return mix_in_position(block, x, feature_axis(block, x)) if x.features else None


RULES = {
    linear: 9,
    linear_per_head: 6,
    dot_per_head: 4,
    reduce_features: 2,
    softmax_features: 1.5,
    add_axis: 3,
    transpose_features: 4,
    mix_in_parameter: 2,
    broadcasting_binary: 4,
    scalar_body: 8,
    mix_in_feature_position: 1,
}
