"""Fills the message, reduce and apply regions of a graph op."""

from .elementwise import activation, apply, mix, storable
from .graph_op import ROLES
from .integers import random_condition, random_integers, to_float
from .layout import concatenate
from .mailbox import Reducer
from .rules import extend
from .structured import BINARY, binary, broadcastable_shape, linear
from .values import FLOATS, POSITIVE, SIGNED, Uniform

LETTERS = {"src": "u", "dst": "v", "edge": "e"}


def of_source(op, x):
    return linear(op.message, x)


def of_concatenation(op, x):
    roles = op.function.random.choice([["dst"], ["dst", "edge"], ["edge"]])
    outer = x.shape[:-1]
    shapes = [(*outer, op.function.width(beside=outer)) for _ in roles]
    rows = [op.row(role, x.dtype, shape, SIGNED) for role, shape in zip(roles, shapes, strict=True)]
    return linear(op.message, concatenate(op.message, [x, *rows], x.rank - 1))


def of_addition(op, x):
    name = op.function.random.choice(["arith.addf", "arith.subf"])
    return linear(op.message, apply(op.message, name, x, op.row("dst", x.dtype, x.shape, SIGNED)))


def of_edge_value(op, x):
    value = activation(op.message, mix(op.message, x, op.row("dst", x.dtype, x.shape, SIGNED)))
    return linear(op.message, value)


def of_weighted_source(op, x):
    return linear(op.message, binary(op.message, "mul", x, op.row("edge", x.dtype, (), SIGNED)))


def with_destination_scale(op, x):
    x = linear(op.message, x) if op.function.chance(0.5) else x
    kind = op.function.random.choice(["mul", "div"])
    shape = op.function.random.choice([(), (1,), x.shape])
    return binary(op.message, kind, x, op.row("dst", x.dtype, shape, POSITIVE))


# Products in the places where reordering rewrites them, which chance alone would seldom reach.
PRODUCTS = [
    of_source,
    of_concatenation,
    of_addition,
    of_edge_value,
    of_weighted_source,
    with_destination_scale,
]


class Regions:
    """Spends at most `budget` rules on the regions of `op`."""

    def __init__(self, op, budget):
        self.op, self.function, self.random = op, op.function, op.function.random
        self.budget = budget
        self.reducer = Reducer(op.reduce, op.degree)

    def spend(self, most):
        count = self.random.randint(0, min(most, self.budget))
        self.budget -= count
        return count

    def fill(self, role, tensor):
        """`tensor` is the operand, in `role`, that the first message starts from."""
        op, function = self.op, self.function
        x = op.row_of(role, tensor)
        style = function.pick({"builtin": 3, "product": 4 if x.rank else 0, "free": 6})
        if style == "builtin":
            self.builtin_messages(role, x)
        else:
            self.message_region(x, style == "product")
        if op.kind == "apply_edges":
            return
        floats_only = all(mailbox.dtype in FLOATS for mailbox in op.mailboxes)
        if floats_only and function.chance({"builtin": 0.6, "product": 0.65, "free": 0.2}[style]):
            self.builtin_reducers(favour_sums=style != "free")
        else:
            self.reduce_region()
        if function.chance(0.45):
            self.apply_region()

    def builtin_messages(self, role, x):
        op, random, first = self.op, self.random, LETTERS[role]
        if self.function.chance(0.3):
            choices = {f"copy_{first}": lambda: x}
        else:
            other_role = random.choice([other for other in (*ROLES, "edge") if other != role])
            kind = random.choice(
                [kind for kind in (*BINARY, "mul", "mul") if x.rank or kind != "dot"]
            )
            shape = broadcastable_shape(random, x.shape, kind)
            y = op.row(other_role, x.dtype, shape, POSITIVE if kind == "div" else SIGNED)
            second = LETTERS[other_role]
            choices = {f"{first}_{kind}_{second}": lambda: binary(op.message, kind, x, y)}
            if self.function.chance(0.15):
                choices[f"copy_{second}"] = lambda: y
            if self.function.chance(0.15):
                choices[f"{second}_sub_{first}"] = lambda: binary(op.message, "sub", y, x)
        for name, build in choices.items():
            op.builtin_messages.append(name)
            op.send(build())

    def message_region(self, x, with_product):
        op, function = self.op, self.function
        start = x
        if with_product:
            product = self.random.choice(PRODUCTS)
            function.traits.add(f"product {product.__name__}")
            self.budget -= 1
            x = product(op, x)
        if not with_product or function.chance(0.4):
            x = extend(op.message, x, self.spend(3) + self.spend(3))
        messages = [x]
        if function.chance(0.25):
            messages.append(extend(op.message, self.random.choice([start, x]), self.spend(2)))
        if self.budget and function.chance(0.2):
            self.budget -= 1
            rule = self.random.choice([random_integers, random_condition])
            messages.append(rule(op.message, start))
        for message in messages:
            op.send(storable(op.message, message) if op.kind == "apply_edges" else message)

    def builtin_reducers(self, favour_sums):
        op, mailboxes = self.op, self.op.mailboxes
        if len(mailboxes) == 1 and self.function.chance(0.25):
            mailboxes = mailboxes * self.random.randint(2, 3)
        for mailbox in mailboxes:
            name = self.function.pick(
                {"sum": 6 if favour_sums else 2, "mean": 2, "max": 1, "min": 1}
            )
            if mailbox.dtype == "f16" and mailbox.magnitude * op.degree > 60000:
                # A sum might overflow, so it is left to a region, which can clamp it.
                op.builtin_reducers, op.reduced, op.apply_arguments = [], [], []
                self.reduce_region()
                return
            op.builtin_reducers.append(name)
            op.receive(self.reducer.builtin(mailbox, name))
        if set(op.builtin_messages) & {"copy_u", "u_mul_e"} and "sum" in op.builtin_reducers:
            self.function.traits.add("weighted sum")

    def reduce_region(self):
        op, function, reducer = self.op, self.function, self.reducer
        for mailbox in list(op.mailboxes):
            if mailbox.dtype not in FLOATS:
                op.receive(reducer.finish_integers(mailbox))
                continue
            mailbox = extend(op.reduce, mailbox, self.spend(1))
            earlier_sweeps = self.spend(2)
            function.traits.add(f"{earlier_sweeps + 1} sweeps")
            mailbox = reducer.feed_back(mailbox, earlier_sweeps)
            if earlier_sweeps:
                mailbox = extend(op.reduce, mailbox, self.spend(1))
            for _ in range(function.pick({1: 5, 2: 1})):
                value = extend(op.reduce, reducer.finish(mailbox), self.spend(1))
                op.receive(storable(op.reduce, value))

    def apply_region(self):
        op, block = self.op, self.op.apply
        first, *others = op.apply_arguments
        if self.budget and first.rank and self.function.chance(0.35):
            self.function.traits.add("product after the sum")
            self.budget -= 1
            first = linear(block, first)
        kept = []
        for other in others:
            if other.shape == first.shape and other.dtype == first.dtype:
                first = mix(block, first, other)
            elif other.shape == first.shape and other.dtype not in FLOATS:
                first = mix(block, first, to_float(block, other, first.dtype))
            else:
                kept.append(other)
        op.applied = [storable(block, extend(block, first, self.spend(3))), *kept]

    def fill_weighted_sum(self, tensor):
        """The plain or weighted sum, which the sparsifier takes."""
        op = self.op
        x = op.row_of("src", tensor)
        if self.function.chance(0.4):
            op.builtin_messages = ["copy_u"]
        else:
            op.builtin_messages = ["u_mul_e"]
            shape = self.random.choice([(), (1,)]) if x.rank else ()
            x = binary(op.message, "mul", x, op.row("edge", x.dtype, shape, SIGNED))
        op.builtin_reducers = ["sum"]
        op.receive(self.reducer.builtin(op.send(x), "sum"))
        self.function.traits.add("weighted sum")

    def fill_product(self, role, dtype, shape):
        """The builtin product, of factors near enough to 1 for the longest mailbox."""
        op = self.op
        factors = Uniform(1 - 0.5 / op.degree, 1 + 0.5 / op.degree)
        op.builtin_messages, op.builtin_reducers = [f"copy_{LETTERS[role]}"], ["prod"]
        op.receive(self.reducer.builtin(op.send(op.row(role, dtype, shape, factors)), "prod"))
