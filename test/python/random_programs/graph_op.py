"""One message-passing op: its operands, its text and its evaluation by degree bucket."""

from dataclasses import replace

import numpy as np
import torch

from .block import Block, indented, signature
from .structured import broadcast
from .values import DYNAMIC, Uniform, hull, listed, typed

ROLES = ("src", "dst", "edge")
OLD_VALUES = Uniform(-1, 1, 0.25)


def select_edges(function, graph, kind):
    """Draws the ids that an op takes. Returns them, the edges that send and the rows written."""
    generator = np.random.default_rng(function.random.getrandbits(32))
    everything = np.arange(len(graph.src))

    def some(role):
        count = graph.rows[role].count
        fraction = function.pick({0: 1, 0.3: 5, 1: 5})
        return generator.integers(max(count, 1), size=int(count * fraction))

    if kind in ("update_all", "apply_edges"):
        return [], everything, np.arange(graph.rows["dst"].count)
    if kind == "pull":
        nodes = some("dst")
        return [nodes], everything[np.isin(graph.dst, nodes)], np.unique(nodes)
    if kind == "push":
        ids = [some("src")]
        edges = everything[np.isin(graph.src, ids[0])]
    elif function.chance(0.5):
        function.traits.add("edges by id")
        ids = [some("edge")]
        edges = ids[0]
    else:
        function.traits.add("edges by pair")
        chosen = some("edge")
        ids = [graph.src[chosen], graph.dst[chosen]]
        lowest = {}
        for edge, pair in enumerate(zip(graph.src.tolist(), graph.dst.tolist(), strict=True)):
            lowest.setdefault(pair, edge)
        pairs = zip(ids[0].tolist(), ids[1].tolist(), strict=True)
        edges = np.array([lowest[pair] for pair in pairs], np.int64)
    return ids, np.sort(edges), np.unique(graph.dst[edges])


class GraphOp:
    """Regions ask for operands as they need them, so the op's text is written last."""

    def __init__(self, function, graph, kind):
        self.function, self.graph, self.kind = function, graph, kind
        ids, self.edges, self.written = select_edges(function, graph, kind)
        self.ids = [function.ids(graph.id_type, vector) for vector in ids]
        self.degree = int(graph.degrees(self.edges).max(initial=1))
        # For each role, every operand with the region argument that is its row.
        self.operands = {role: {} for role in ROLES}
        self.message = Block(function, self._supply_message)
        self.reduce = Block(function, self._supply_reduce)
        self.apply = Block(function, self._supply_apply)
        self.messages, self.mailboxes, self.reduced = [], [], []
        self.apply_arguments, self.applied = [], []
        self.builtin_messages, self.builtin_reducers = [], []
        self._takes_destination = set()

    def row_of(self, role, tensor):
        row = replace(tensor, name=self.function.new_name(), shape=tensor.features)
        return self.operands[role].setdefault(tensor, row)

    def row(self, role, dtype, shape, distribution):
        rows = self.graph.rows[role]
        tensor = self.function.features(rows, dtype, (DYNAMIC, *shape), distribution)
        return self.row_of(role, tensor)

    def send(self, message):
        """Yields a message, and returns its mailbox."""
        mailbox = replace(message, name=self.function.new_name(), shape=(DYNAMIC, *message.shape))
        self.messages.append(message)
        self.mailboxes.append(mailbox)
        return mailbox

    def receive(self, value):
        """Yields a reduced value, and returns the apply region's argument for it."""
        bounds = hull(value.bounds, (0, 0))
        self.reduced.append(value)
        self.apply_arguments.append(replace(value, name=self.function.new_name(), bounds=bounds))
        return self.apply_arguments[-1]

    def _supply_message(self, dtype, shape, distribution):
        return self.row(self.function.random.choice(ROLES), dtype, shape, distribution)

    def _supply_reduce(self, dtype, shape, distribution):
        per_message = shape[:1] == (DYNAMIC,)
        if per_message and not self.builtin_messages and self.function.chance(0.8):
            return self.send(self._supply_message(dtype, shape[1:], distribution))
        self._takes_destination.add(self.reduce)
        if not per_message:
            return self.row("dst", dtype, shape, distribution)
        row = self.row("dst", dtype, shape[1:], distribution)
        return broadcast(self.reduce, row, self.mailboxes[0], [0], shape)

    def _supply_apply(self, dtype, shape, distribution):
        self._takes_destination.add(self.apply)
        return self.row("dst", dtype, shape, distribution)

    def _region(self, keyword, block, arguments, results, builtins=()):
        if builtins:
            return f"{keyword} {builtins[0] if len(builtins) == 1 else f'[{listed(builtins)}]'}"
        if block in self._takes_destination:
            arguments = [*arguments, *self.operands["dst"].values()]
        return f"{keyword}({signature(arguments)}) {block.region(f'graph.yield {typed(*results)}')}"

    def _text(self, results, into):
        lists = {"edges" if self.kind == "send_and_recv" else "nodes": self.ids, "into": into}
        lists |= self.operands
        parts = [f"{keyword}({typed(*values)})" for keyword, values in lists.items() if values]
        rows = [row for role in ROLES for row in self.operands[role].values()]
        parts.append(
            self._region("message", self.message, rows, self.messages, self.builtin_messages)
        )
        if self.reduced:
            parts.append(
                self._region(
                    "reduce", self.reduce, self.mailboxes, self.reduced, self.builtin_reducers
                )
            )
        if self.applied:
            parts.append(self._region("apply", self.apply, self.apply_arguments, self.applied))
        body = indented(indented("\n".join(parts)))
        types = listed(result.type for result in results)
        return f"{listed(results)} = graph.{self.kind} {typed(self.graph)}\n{body} -> {types}"

    def emit(self):
        """Adds the op to the function, and returns its results."""
        function = self.function
        rows = self.applied or self.reduced or self.messages
        results = [
            replace(
                row,
                name=function.new_name(),
                shape=(DYNAMIC, *row.shape),
                bounds=hull(row.bounds, (-1.5, 1.5) if self.ids else (0, 0)),
            )
            for row in rows
        ]
        into = []
        if self.ids and function.chance(0.6):
            dense = function.dense(self.graph.rows["dst"])
            into = [dense.operand(result, OLD_VALUES) for result in results]
        function.body.lines.append(self._text(results, into))

        def step(evaluation):
            tensors = self._messages(evaluation)
            if self.reduced:
                tensors = self._reduce(evaluation, tensors)
                tensors = self._apply(evaluation, tensors) if self.applied else tensors
            for index, (result, tensor) in enumerate(zip(results, tensors, strict=True)):
                if self.ids:
                    kept = evaluation[into[index]][0].clone() if into else torch.zeros_like(tensor)
                    kept[self.written] = tensor[self.written]
                    tensor = kept
                evaluation[result] = evaluation.rounded(tensor, result.dtype)[None]

        function.body.steps.append(step)
        return results

    def _bind(self, evaluation, role, ids):
        for tensor, row in self.operands[role].items():
            evaluation[row] = evaluation[tensor][0][ids]

    def _messages(self, evaluation):
        self._bind(evaluation, "src", self.graph.src[self.edges])
        self._bind(evaluation, "dst", self.graph.dst[self.edges])
        self._bind(evaluation, "edge", self.edges)
        self.message.run(evaluation)
        return [evaluation[message] for message in self.messages]

    def _reduce(self, evaluation, messages):
        degrees = self.graph.degrees(self.edges)
        by_destination = np.argsort(self.graph.dst[self.edges], kind="stable")
        starts = np.cumsum(degrees) - degrees
        outputs = [
            torch.zeros(len(degrees), *value.shape, dtype=evaluation.storage(value.dtype))
            for value in self.reduced
        ]
        for degree in np.unique(degrees[degrees > 0]):
            nodes = np.flatnonzero(degrees == degree)
            slots = torch.from_numpy(by_destination[starts[nodes, None] + np.arange(degree)])
            for mailbox, message in zip(self.mailboxes, messages, strict=True):
                evaluation[mailbox] = message[slots]
            self._bind(evaluation, "dst", nodes)
            self.reduce.run(evaluation)
            for output, value in zip(outputs, self.reduced, strict=True):
                output[nodes] = evaluation[value]
        return outputs

    def _apply(self, evaluation, reduced):
        for argument, tensor in zip(self.apply_arguments, reduced, strict=True):
            evaluation[argument] = tensor
        self._bind(evaluation, "dst", slice(None))
        self.apply.run(evaluation)
        return [evaluation[value] for value in self.applied]
