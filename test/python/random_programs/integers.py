"""Elementwise integer and boolean ops, and the ways between them and floats."""

import numpy as np
import torch

from .elementwise import COMPARISONS, classify_floats, compare_floats, convert, mix, select
from .values import DTYPES, INTEGERS, QUARTERS, Uniform, bit_width, listed, type_of, typed

SMALL = Uniform(-120, 120, 1)
DIVISOR = Uniform(2, 9, 1)
NEGATIVE_DIVISOR = Uniform(-9, -2, 1)
SHIFT = Uniform(0, 7, 1)
BIT = Uniform(0, 1, 1)


def as_unsigned(x):
    # PyTorch has next to no unsigned arithmetic.
    return x.numpy().astype(f"u{x.element_size()}")


def unsigned(compute):
    def on_tensors(*operands):
        return torch.from_numpy(compute(*map(as_unsigned, operands)).astype(np.int64))

    return on_tensors


def count_bits(holds):
    """Counts the bit positions `i` for which `holds(x, i)` on the unsigned value."""
    return unsigned(lambda x: sum(holds(x, i) for i in range(8 * x.itemsize)))


# Each op's meaning, then the distributions that its second operand may have.
OPS = {
    "arith.addi": (torch.add, SMALL),
    "arith.subi": (torch.sub, SMALL),
    "arith.muli": (torch.mul, SMALL),
    "arith.andi": (torch.bitwise_and, SMALL),
    "arith.ori": (torch.bitwise_or, SMALL),
    "arith.xori": (torch.bitwise_xor, SMALL),
    "arith.maxsi": (torch.maximum, SMALL),
    "arith.minsi": (torch.minimum, SMALL),
    "arith.maxui": (unsigned(np.maximum), SMALL),
    "arith.minui": (unsigned(np.minimum), SMALL),
    "arith.divsi": (lambda a, b: a.div(b, rounding_mode="trunc"), DIVISOR, NEGATIVE_DIVISOR),
    "arith.floordivsi": (torch.floor_divide, DIVISOR, NEGATIVE_DIVISOR),
    "arith.ceildivsi": (lambda a, b: a // b + (a % b != 0), DIVISOR, NEGATIVE_DIVISOR),
    "arith.remsi": (torch.fmod, DIVISOR, NEGATIVE_DIVISOR),
    "arith.divui": (unsigned(np.floor_divide), DIVISOR),
    "arith.ceildivui": (unsigned(lambda a, b: a // b + (a % b != 0)), DIVISOR),
    "arith.remui": (unsigned(np.remainder), DIVISOR),
    "arith.shli": (torch.bitwise_left_shift, SHIFT),
    "arith.shrsi": (torch.bitwise_right_shift, SHIFT),
    "arith.shrui": (unsigned(np.right_shift), SHIFT),
    "math.ipowi": (torch.pow, Uniform(0, 3, 1)),
    "math.absi": (torch.abs,),
    "math.ctpop": (count_bits(lambda x, i: (x >> i) & 1 == 1),),
    "math.cttz": (count_bits(lambda x, i: x << i == 0),),
    "math.ctlz": (count_bits(lambda x, i: x >> i == 0),),
}


def plain_op(block, n):
    name = block.random.choice(list(OPS))
    compute, *distributions = OPS[name]
    operands = [n]
    if distributions:
        operands.append(block.operand(n, block.random.choice(distributions)))
    return block.emit(f"{name} {listed(operands)} : {n.type}", compute, *operands)


def extended_op(block, n):
    if n.dtype == "i64":
        n = convert(block, "arith.trunci", n, "i32")
    width, other = bit_width(n.dtype), block.operand(n, SMALL)
    name = block.random.choice(["addui", "mului", "mulsi"])
    text = f"arith.{name}_extended {n}, {other} : {n.type}"
    if name == "addui":
        text += f", {type_of('i1', n.shape)}"
        carries = unsigned(lambda a, b: a + b < a)
        carry = block.emit(text, carries, n, other, second_result=True, dtype="i1")
        return convert(block, "arith.extui", carry, n.dtype)
    if name == "mului":
        compute = unsigned(lambda a, b: (a.astype(np.uint64) * b) >> np.uint64(width))
        return block.emit(text, compute, n, other, second_result=True)
    return block.emit(text, lambda a, b: (a.long() * b) >> width, n, other, second_result=True)


def change_width(block, n):
    dtype = block.random.choice([dtype for dtype in INTEGERS if dtype != n.dtype])
    if bit_width(dtype) < bit_width(n.dtype):
        return convert(block, "arith.trunci", n, dtype)
    if block.random.random() < 0.5:
        return convert(block, "arith.extsi", n, dtype)
    return convert(block, "arith.extui", n, dtype, unsigned(lambda n: n))


def random_integers(block, like):
    """Integers of the shape of the float value `like`, after a few ops."""
    dtype = block.random.choice(list(INTEGERS))
    origin = block.random.choice(["input", "input", "input", "fptosi", "fptoui", "bitcast"])
    if origin == "input":
        n = block.operand(like, SMALL, dtype=dtype)
    elif origin == "bitcast":
        dtype = f"i{bit_width(like.dtype)}"
        n = convert(
            block,
            "arith.bitcast",
            block.operand(like, QUARTERS),
            dtype,
            lambda x: x.to(DTYPES[like.dtype]).view(DTYPES[dtype]),
        )
    else:
        distribution = Uniform(-30 if origin == "fptosi" else 0, 30, 0.25)
        n = convert(block, f"arith.{origin}", block.operand(like, distribution), dtype)
    for _ in range(block.random.randint(1, 3)):
        (rule,) = block.random.choices([plain_op, extended_op, change_width], [8, 1, 1.5])
        n = rule(block, n)
    return n


def compare_integers(block, like):
    a = random_integers(block, like)
    b = block.operand(a, Uniform(-4, 4, 1))
    relation = block.random.choice(list(COMPARISONS))
    prefix = "" if relation in ("eq", "ne") else block.random.choice("su")
    # Flipping the sign bit turns the unsigned order into the signed one.
    flip = torch.iinfo(DTYPES[a.dtype]).min if prefix == "u" else 0
    text = f"arith.cmpi {prefix}{relation}, {a}, {b} : {a.type}"
    return block.emit(
        text, lambda a, b: COMPARISONS[relation](a ^ flip, b ^ flip), a, b, dtype="i1"
    )


def random_condition(block, like):
    rule = block.random.choice([compare_floats, classify_floats, compare_integers])
    condition = rule(block, like)
    if block.random.random() < 0.3:
        name = block.random.choice(["arith.andi", "arith.ori", "arith.xori"])
        mask = block.operand(condition, BIT)
        return block.emit(f"{name} {condition}, {typed(mask)}", OPS[name][0], condition, mask)
    return condition


def to_float(block, n, dtype):
    """A small float that depends on every bit of `n`."""
    if n.dtype == "i1":
        return convert(block, "arith.uitofp", n, dtype, bounds=(0, 1))
    remainder, conversion = block.random.choice([("remsi", "sitofp"), ("remui", "uitofp")])
    modulus = block.constant(7, n)
    text = f"arith.{remainder} {n}, {typed(modulus)}"
    n = block.emit(text, OPS[f"arith.{remainder}"][0], n, modulus)
    return convert(block, f"arith.{conversion}", n, dtype, bounds=(-6, 6))


def mix_in_integers(block, x):
    return mix(block, x, to_float(block, random_integers(block, x), x.dtype))


def choose_by_condition(block, x):
    condition = random_condition(block, x)
    if block.random.random() < 0.25:
        return mix(block, x, to_float(block, condition, x.dtype))
    return select(block, condition, x, block.operand(x))


RULES = {mix_in_integers: 7, choose_by_condition: 5}
