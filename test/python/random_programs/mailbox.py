"""Rules for reduce regions, where the dynamic axis runs over one node's messages."""

from dataclasses import replace

import numpy as np
import torch

from .elementwise import apply, call, confine, mix
from .integers import unsigned
from .structured import broadcast, contract, mix_in_position, reduce_text, softmax
from .values import DTYPES, DYNAMIC, FLOATS, hull, listed, type_of, typed

COMBINERS = {
    "sum": ("arith.addf", 0),
    "prod": ("arith.mulf", 1),
    "max": ("arith.maximumf", -1e4),
    "min": ("arith.minimumf", 1e4),
}


def reduced(evaluation, mailbox, reducer, is_builtin):
    messages = evaluation[mailbox]
    if reducer in ("max", "min"):
        # The two differ in which of the messages that tie get the gradient.
        return (
            getattr(messages, reducer)(1)[0] if is_builtin else getattr(messages, f"a{reducer}")(1)
        )
    if mailbox.dtype not in FLOATS:
        return getattr(messages, reducer)(1)
    if reducer == "mean":
        return evaluation.accumulate(messages, "sum") / messages.shape[1]
    return evaluation.accumulate(messages, reducer)


class Reducer:
    """Emits reductions into `block`, for mailboxes of at most `degree` messages."""

    def __init__(self, block, degree):
        self.block = block
        self.function = block.function
        self.degree = max(degree, 1)

    def _define(self, text, mailbox, reducer):
        low, high = mailbox.bounds
        bounds = {"sum": hull((low, high), (low * self.degree, high * self.degree)), "prod": (0, 3)}
        return self.block.define(
            text,
            mailbox,
            lambda evaluation: reduced(evaluation, mailbox, reducer, text.startswith("graph.")),
            shape=mailbox.features,
            bounds=bounds.get(reducer, mailbox.bounds),
        )

    def builtin(self, mailbox, reducer):
        result = type_of(mailbox.dtype, mailbox.features)
        text = f"graph.aggregate {reducer} {typed(mailbox)} -> {result}"
        return self._define(text, mailbox, reducer)

    def aggregate(self, mailbox, reducer):
        """A builtin reducer, or the same written with upstream ops."""
        if self.function.chance(0.6) or mailbox.magnitude > 9000:
            return self.builtin(mailbox, reducer)
        if reducer == "mean":
            total = self.aggregate(mailbox, "sum")
            mean = apply(self.block, "arith.divf", total, self.own_degree(mailbox, total))
            return replace(mean, bounds=mailbox.bounds)
        text = reduce_text(self.block, mailbox, 0, *COMBINERS[reducer])
        return self._define(text, mailbox, reducer)

    def own_degree(self, mailbox, like):
        block = self.block
        degree = block.write(f"arith.index_cast {block.dynamic_size(mailbox)} : index to i64")
        degree = block.write(f"arith.sitofp {degree} : i64 to {like.dtype}")
        dtype = DTYPES[like.dtype]
        return block.emit(
            f"tensor.splat {degree} : {like.type}",
            lambda like, mailbox: torch.tensor(mailbox.shape[1]).to(dtype).expand(like.shape),
            like,
            mailbox,
            bounds=(1, self.degree),
        )

    def near_one(self, block, x):
        """Factors whose product over any mailbox stays between 0 and 3."""
        small = apply(block, "arith.mulf", apply(block, "math.tanh", x), 1 / self.degree)
        return apply(block, "arith.addf", small, 1)

    def spread(self, mailbox, reducer):
        return broadcast(self.block, self.aggregate(mailbox, reducer), mailbox, [0])

    def normalised(self, positive):
        total = self.spread(positive, "sum")
        text = f"arith.divf {positive}, {typed(total)}"
        return self.block.emit(text, torch.div, positive, total, bounds=(0, 1))

    def feed_back(self, mailbox, sweeps):
        """Per-message values that depend on `sweeps` reductions, one after another."""
        block, random = self.block, self.block.random
        if sweeps == 2 and self.function.chance(0.7):
            values = block.operand(mailbox)
            if self.function.chance(0.4):
                return apply(block, "arith.mulf", softmax(block, mailbox, 0), values)
            logits = confine(block, mailbox, -32, 32)
            shifted = apply(block, "arith.subf", logits, self.spread(logits, "max"))
            scores = apply(block, "math.exp", replace(shifted, bounds=(-64, 0)))
            return apply(block, "arith.mulf", self.normalised(scores), values)
        for _ in range(sweeps):
            kind = random.choice(["variance", "normalise", "mix"])
            if kind == "variance":
                centred = apply(block, "arith.subf", mailbox, self.spread(mailbox, "mean"))
                centred = confine(block, centred, -64, 64)
                mailbox = apply(block, "arith.mulf", centred, centred)
            elif kind == "normalise":
                mailbox = self.normalised(confine(block, mailbox, 0.25, 256))
            else:
                reducer = random.choice(["max", "min", "mean"])
                mailbox = mix(block, mailbox, self.spread(mailbox, reducer))
        return mailbox

    def weighted_sum(self, mailbox):
        weights = self.block.operand(mailbox, shape=(DYNAMIC,))
        features = "abc"[: mailbox.rank - 1]
        named = {"": "dot", "a": "vecmat"}.get(features, "contract")
        op = self.block.random.choice([named, "generic"])
        equation = f"k,k{features}->{features}"

        def sum_as_messages(evaluation):
            messages = torch.einsum("nk,nk...->nk...", evaluation[weights], evaluation[mailbox])
            return evaluation.accumulate(messages, "sum")

        operands = (weights, mailbox, mailbox.features, self.degree)
        return contract(self.block, op, equation, *operands, sum_products=sum_as_messages)

    def first_message(self, mailbox):
        zeros, ones = listed([0] * mailbox.rank), listed([1] * mailbox.rank)
        text = (
            f"tensor.extract_slice {mailbox}[{zeros}] [{listed([1, *mailbox.features])}] [{ones}] "
            f": {mailbox.type} to {type_of(mailbox.dtype, mailbox.features)}"
        )
        return self.block.emit(text, lambda x: x[:, 0], mailbox, shape=mailbox.features)

    def finish(self, mailbox):
        """The last sweep, which gives the node's value."""
        kinds = {"sum": 5, "mean": 3, "max": 2, "min": 2, "prod": 1}
        kind = self.function.pick(kinds | {"weighted": 2, "first": 1, "ordered": 1, "scaled": 1})
        if kind == "weighted":
            return self.weighted_sum(mailbox)
        if kind == "first":
            return self.first_message(mailbox)
        if kind == "ordered":
            return self.aggregate(mix_in_position(self.block, mailbox, 0), "sum")
        if kind == "scaled":
            total = self.aggregate(mailbox, "sum")
            degree = self.own_degree(mailbox, total)
            scale = call(self.block, "math.rsqrt", torch.rsqrt, degree)
            return apply(self.block, "arith.mulf", total, scale)
        if kind == "prod":
            mailbox = self.near_one(self.block, mailbox)
        return self.aggregate(mailbox, kind)

    def finish_integers(self, mailbox):
        boolean = mailbox.dtype == "i1"
        if not boolean and self.function.chance(0.4):
            return self.builtin(mailbox, self.block.random.choice(["sum", "prod", "max", "min"]))
        combiners = [
            ("arith.andi", np.bitwise_and, 1 if boolean else -1),
            ("arith.ori", np.bitwise_or, 0),
            ("arith.xori", np.bitwise_xor, 0),
        ]
        if not boolean:
            combiners += [("arith.maxui", np.maximum, 0), ("arith.minui", np.minimum, -1)]
        combiner, compute, identity = self.block.random.choice(combiners)
        return self.block.emit(
            reduce_text(self.block, mailbox, 0, combiner, identity),
            unsigned(lambda messages: compute.reduce(messages, axis=1)),
            mailbox,
            shape=mailbox.features,
        )
