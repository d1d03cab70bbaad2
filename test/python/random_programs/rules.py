"""Chains of randomly chosen rules."""

from . import elementwise, integers, layout, structured

RULES = elementwise.RULES | integers.RULES | structured.RULES | layout.RULES


def extend(block, x, count):
    """Applies `count` rules, each to the result of the last, so that no op is dead."""
    while count:
        result = block.function.pick(RULES)(block, x)
        if result is not None:
            x, count = result, count - 1
    return x
