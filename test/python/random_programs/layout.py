"""Rules that emit tensor ops. They leave a dynamic axis alone, and return None where they do not
apply."""

import math

import torch

from .block import Block
from .elementwise import mix
from .structured import feature_axis
from .values import DYNAMIC, Uniform, hull, listed, type_of, typed


def with_size(shape, axis, size):
    return (*shape[:axis], size, *shape[axis + 1 :])


def sizes_text(block, x, shape):
    return listed(block.dynamic_size(x) if size == DYNAMIC else size for size in shape)


def random_window(block, x):
    """A strided range of one feature axis: its axis, shape, IR and index."""
    random, axis = block.random, feature_axis(block, x)
    offset, stride = random.randrange(x.shape[axis] // 2 + 1), random.choice([1, 1, 2, 3])
    size = random.randint(1, len(range(offset, x.shape[axis], stride)))
    shape = with_size(x.shape, axis, size)
    offsets, strides = with_size([0] * x.rank, axis, offset), with_size([1] * x.rank, axis, stride)
    text = f"[{listed(offsets)}] [{sizes_text(block, x, shape)}] [{listed(strides)}]"
    index = (*[slice(None)] * (axis + 1), slice(offset, offset + size * stride, stride))
    return axis, shape, text, index


def extract_slice(block, x):
    if not x.features:
        return None
    axis, shape, window, index = random_window(block, x)
    if shape[axis] == 1 and block.random.random() < 0.5:
        shape, index = shape[:axis] + shape[axis + 1 :], (*index[:-1], index[-1].start)
    text = f"tensor.extract_slice {x}{window} : {x.type} to {type_of(x.dtype, shape)}"
    return block.emit(text, lambda x: x[index], x, shape=shape)


def overwritten(tensor, index, part):
    result = tensor.clone()
    result[index] = part
    return result


def insert_slice(block, x):
    if not x.features:
        return None
    _, shape, window, index = random_window(block, x)
    if shape == x.shape:
        return None
    part = block.operand(x, shape=shape)
    text = f"tensor.insert_slice {part} into {x}{window} : {part.type} into {x.type}"
    bounds = hull(x.bounds, part.bounds)
    return block.emit(text, lambda x, part: overwritten(x, index, part), x, part, bounds=bounds)


def index_region(block, rank, build):
    """The region of `tensor.pad` or `tensor.generate`; `build` returns its typed result."""
    body = Block(block.function, None)
    indices = [block.function.new_name() for _ in range(rank)]
    opening = f"^bb0({listed(f'{index}: index' for index in indices)}):\n"
    return body.region(f"tensor.yield {build(body, indices)}", opening)


def pad(block, x):
    if not x.features:
        return None
    axis, fill = feature_axis(block, x), block.random.choice([0, 0.75])
    before, after = block.random.randint(0, 3), block.random.randint(1, 3)
    shape = with_size(x.shape, axis, before + x.shape[axis] + after)
    low, high = (listed(with_size([0] * x.rank, axis, amount)) for amount in (before, after))
    scalar = block.scalar(fill, x.dtype)
    region = index_region(block, x.rank, lambda *_: f"{scalar} : {x.dtype}")
    text = (
        f"tensor.pad {x} low[{low}] high[{high}] {region} : {x.type} to {type_of(x.dtype, shape)}"
    )
    amounts = (*[0, 0] * (x.rank - 1 - axis), before, after)
    return block.emit(
        text,
        lambda x: torch.nn.functional.pad(x, amounts, value=fill),
        x,
        shape=shape,
        bounds=hull(x.bounds, (fill, fill)),
    )


def concatenate(block, parts, axis):
    shape = with_size(parts[0].shape, axis, sum(part.shape[axis] for part in parts))
    types = f"({listed(part.type for part in parts)}) -> {type_of(parts[0].dtype, shape)}"
    return block.emit(
        f"tensor.concat dim({axis}) {listed(parts)} : {types}",
        lambda *parts: torch.cat(parts, axis + 1),
        *parts,
        shape=shape,
        bounds=hull(*(part.bounds for part in parts)),
    )


def concatenate_operand(block, x):
    if not x.features:
        return None
    axis = feature_axis(block, x)
    size = block.function.width(beside=with_size(x.shape, axis, 1)[len(x.lead) :])
    other = block.operand(x, shape=with_size(x.shape, axis, size))
    return concatenate(block, block.random.sample([x, other], 2), axis)


def reassociation(rank, axis):
    """Groups `axis` with the next, of `rank` axes."""
    groups = [[other] for other in range(rank)]
    return str([*groups[:axis], [axis, axis + 1], *groups[axis + 2 :]])


def random_factors(block, size):
    factor = block.random.choice([factor for factor in range(1, 9) if size % factor == 0])
    return factor, size // factor


def expand_shape(block, x):
    if len(x.features) not in (1, 2):
        return None
    axis = feature_axis(block, x)
    factors = random_factors(block, x.shape[axis])
    shape = (*x.shape[:axis], *factors, *x.shape[axis + 1 :])
    text = (
        f"tensor.expand_shape {x} {reassociation(x.rank + 1, axis)} output_shape "
        f"[{sizes_text(block, x, shape)}] : {x.type} into {type_of(x.dtype, shape)}"
    )
    return block.emit(text, lambda x: x.unflatten(axis + 1, factors), x, shape=shape)


def collapse_shape(block, x):
    if len(x.features) < 2:
        return None
    axis = block.random.randrange(len(x.lead), x.rank - 1)
    shape = (*x.shape[:axis], x.shape[axis] * x.shape[axis + 1], *x.shape[axis + 2 :])
    text = (
        f"tensor.collapse_shape {x} {reassociation(x.rank, axis)} : "
        f"{x.type} into {type_of(x.dtype, shape)}"
    )
    return block.emit(text, lambda x: x.flatten(axis + 1, axis + 2), x, shape=shape)


def reshape(block, x):
    if x.lead or not x.rank:
        return None
    shape = random_factors(block, math.prod(x.shape))
    sizes = block.write(f"arith.constant dense<{list(shape)}> : tensor<2xi64>")
    text = f"tensor.reshape {x}({sizes}) : ({x.type}, tensor<2xi64>) -> {type_of(x.dtype, shape)}"
    return block.emit(text, lambda x: x.reshape(len(x), *shape), x, shape=shape)


def cast_there_and_back(block, x):
    if x.lead or not x.rank:
        return None
    erased = type_of(x.dtype, with_size(x.shape, 0, DYNAMIC))
    name = block.write(f"tensor.cast {x} : {x.type} to {erased}")
    return block.emit(f"tensor.cast {name} : {erased} to {x.type}", lambda x: x, x)


def random_element(block, x):
    """A constant position in `x`: its IR and index."""
    indices = [block.random.randrange(size) for size in x.shape]
    return f"[{listed(map(block.index, indices))}]", (slice(None), *indices)


def extract(block, x):
    position, index = random_element(block, x)
    return block.emit(f"tensor.extract {x}{position} : {x.type}", lambda x: x[index], x, shape=None)


def splat(block, scalar, shape):
    text = f"tensor.splat {scalar} : {type_of(scalar.dtype, shape)}"
    return block.emit(
        text, lambda x: x.reshape(len(x), *[1] * len(shape)).expand(-1, *shape), scalar, shape=shape
    )


def from_elements(block, x):
    if x.lead:
        return None
    elements = [extract(block, x) for _ in range(block.random.randint(1, 3))]
    shape = (len(elements),)
    text = f"tensor.from_elements {listed(elements)} : {type_of(x.dtype, shape)}"
    return block.emit(text, lambda *elements: torch.stack(elements, 1), *elements, shape=shape)


def insert(block, x):
    if x.lead or math.prod(x.shape) == 1:
        return None
    scalar = extract(block, block.operand(x, shape=()))
    position, index = random_element(block, x)
    text = f"tensor.insert {scalar} into {x}{position} : {x.type}"
    bounds = hull(x.bounds, scalar.bounds)
    return block.emit(text, lambda x, part: overwritten(x, index, part), x, scalar, bounds=bounds)


def extract_at_computed_index(block, x):
    if x.lead or x.rank != 1:
        return None
    (length,) = x.shape
    choice = extract(block, block.operand(x, Uniform(-1, length, 1), dtype="i32", shape=()))
    index = block.write(f"arith.index_cast {typed(choice)} to index")

    def compute(x, choice):
        return torch.where(torch.arange(length) == choice[:, None], x, 0).sum(1)

    text = f"tensor.extract {x}[{index}] : {x.type}"
    element = block.emit(text, compute, x, choice, shape=None, bounds=hull(x.bounds, (0, 0)))
    return mix(block, x, splat(block, element, x.shape))


def generate_reversed(block, x):
    if x.lead or not x.rank:
        return None

    def build(body, indices):
        mirrored = body.write(f"arith.subi {body.index(x.shape[0] - 1)}, {indices[0]} : index")
        position = listed([mirrored, *indices[1:]])
        return f"{body.write(f'tensor.extract {x}[{position}] : {x.type}')} : {x.dtype}"

    text = f"tensor.generate {index_region(block, x.rank, build)} : {x.type}"
    return block.emit(text, lambda x: x.flip(1), x)


RULES = {
    extract_slice: 3,
    insert_slice: 1.5,
    pad: 1.5,
    concatenate_operand: 3,
    expand_shape: 3,
    collapse_shape: 4,
    reshape: 1.5,
    cast_there_and_back: 0.7,
    from_elements: 0.7,
    insert: 1,
    extract_at_computed_index: 1.5,
    generate_reversed: 1,
}
