"""Records the ATen ops behind one call in Dynamo's graph, as ops that change nothing in place."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field
from operator import getitem
from typing import Any

import torch
from torch import Tensor, fx
from torch._dispatch.python import enable_python_dispatcher
from torch._ops import OpOverload
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from edgewise.capture.decompositions import DECOMPOSITIONS
from edgewise.capture.rules import RULES

aten = torch.ops.aten


def _like(op: OpOverload) -> Any:
    """These ops read only a shape, so their operand need not exist."""

    def make(like: Tensor, *numbers: Any, dtype: Any = None, device: Any = None, **_: Any) -> Any:
        return op(like.shape, *numbers, dtype=dtype or like.dtype, device=device or like.device)

    return make


_DECOMPOSITIONS = {
    **DECOMPOSITIONS,
    aten.full_like.default: _like(aten.full.default),
    aten.empty_like.default: _like(aten.empty.memory_format),
    aten.rand_like.default: _like(aten.rand.default),
}


@dataclass
class Recording:
    """Each node of ``graph`` has a fake "val". Sizes stay in the arguments, as symbols."""

    graph: fx.Graph = field(default_factory=fx.Graph)
    # For each placeholder that an op reads, the node of Dynamo's graph that it stands for.
    operands: dict[fx.Node, fx.Node] = field(default_factory=dict)
    # A node, or a sequence of them.
    result: Any = None
    # The operands that the call writes, with their new values where those are known.
    written: dict[fx.Node, fx.Node | None] = field(default_factory=dict)
    # False if the graph does not tell all that the result depends on.
    is_complete: bool = True
    # The ops before they were decomposed.
    called: set[OpOverload] = field(default_factory=set)

    def ops(self) -> list[fx.Node]:
        return [node for node in self.graph.nodes if node.op == "call_function"]

    def has_tag(self, tag: torch.Tag) -> bool:
        return any(tag in getattr(op.target, "tags", ()) for op in self.ops())


def example_of(node: fx.Node) -> Any:
    """The fake value of a node of Dynamo's graph."""
    return node.meta.get("example_value")


def storage_of(tensor: Tensor) -> int:
    """Equal for tensors that share memory."""
    return int(tensor.untyped_storage()._cdata)


def record(node: fx.Node, fake_mode: Any) -> Recording:
    """Raises whatever running the call on fake tensors does."""
    shapes = fake_mode.shape_env
    # Dynamo has made the guards that the call needs, and named the sizes that it finds.
    with (
        fake_mode,
        enable_python_dispatcher(),
        shapes.suppress_guards(),
        shapes.ignore_fresh_unbacked_symbols(),
        torch.no_grad(),
    ):
        values = {
            operand: tree_map_only(Tensor, Tensor.detach, example_of(operand))
            for operand in node.all_input_nodes
        }
        arguments, keywords = fx.node.map_arg((node.args, node.kwargs), values.__getitem__)
        function: Any = node.target
        if node.op == "call_method":
            function = getattr(Tensor, function)
        recorder = _Recorder(values)
        with recorder:
            result = function(*arguments, **keywords)
    return recorder.finish(result)


class _Recorder(TorchDispatchMode):
    def __init__(self, values: Mapping[fx.Node, Any]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._recording = Recording()
        self._values = values
        self._nodes: dict[int, fx.Node] = {}
        self._tensors: list[Tensor] = []
        for operand, value in values.items():
            if isinstance(value, Tensor):
                placeholder = self._recording.graph.placeholder(operand.name)
                self._recording.operands[self._define(value, placeholder)] = operand

    def finish(self, result: Any) -> Recording:
        recording = self._recording
        recording.result = tree_map_only(Tensor, self._node_of, result)
        kept = tree_leaves([recording.result, list(recording.written.values())])
        recording.operands = {
            p: operand for p, operand in recording.operands.items() if p.users or p in kept
        }
        return recording

    def _define(self, tensor: Tensor, node: fx.Node) -> fx.Node:
        node.meta["val"] = tensor
        self._tensors.append(tensor)
        self._nodes[id(tensor)] = node
        return node

    def _node_of(self, tensor: Tensor) -> fx.Node | None:
        self._recording.is_complete &= id(tensor) in self._nodes
        return self._nodes.get(id(tensor))

    def __torch_dispatch__(
        self, op: OpOverload, types: Any, arguments: Any = (), keywords: Any = None
    ) -> Any:
        keywords = keywords or {}
        self._recording.called.add(op)
        # Batch normalisation may write its statistics, and its decomposition tells whether it does.
        if op._schema.is_mutable and op is not aten._native_batch_norm_legit.default:
            return self._write(op, arguments, keywords)
        if op in _DECOMPOSITIONS or (op not in RULES and op.namespace == "aten"):
            with self:
                result = _DECOMPOSITIONS.get(op, op.decompose)(*arguments, **keywords)
            if result is not NotImplemented:
                return result
        result = op(*arguments, **keywords)
        if any(isinstance(leaf, Tensor) for leaf in tree_leaves(result)):
            node = self._recording.graph.call_function(op)
            # Set apart, because a graph that is to be run would be warned of symbolic arguments.
            node.args, node.kwargs = tree_map_only(Tensor, self._node_of, (arguments, keywords))
            self._add(node, result)
        elif torch.Tag.data_dependent_output in op.tags or not op._schema.returns:
            self._recording.is_complete &= op is aten._assert_tensor_metadata.default
        return result

    def _add(self, node: fx.Node, result: Any) -> None:
        if isinstance(result, Tensor):
            self._define(result, node)
            return
        node.meta["val"] = result
        for index, item in enumerate(result):
            if isinstance(item, Tensor):
                self._define(item, self._recording.graph.call_function(getitem, (node, index)))

    def _write(self, op: OpOverload, arguments: Any, keywords: dict[str, Any]) -> Any:
        given = (
            dict(zip((a.name for a in op._schema.arguments), arguments, strict=False)) | keywords
        )
        targets = [
            tensor
            for argument in op._schema.arguments
            if argument.alias_info and argument.alias_info.is_write
            for tensor in tree_leaves(given.get(argument.name))
            if tensor is not None
        ]
        new, twin = None, _out_of_place(op)
        if twin is not None:
            result = arguments[0]
            with self:
                new = self._node_of(twin(*arguments, **keywords).to(result.dtype))
        else:
            # Dynamo's own examples must keep their shapes.
            copies = tree_map_only(Tensor, torch.empty_like, (arguments, keywords))
            result = op(*copies[0], **copies[1])
            self._recording.is_complete = False
        for target in targets:
            for tensor in self._tensors:
                if storage_of(tensor) == storage_of(target):
                    self._nodes.pop(id(tensor), None)
            if new is not None:
                self._nodes[id(target)] = new
            for operand, value in self._values.items():
                tensors = [leaf for leaf in tree_leaves(value) if isinstance(leaf, Tensor)]
                if storage_of(target) in map(storage_of, tensors):
                    self._recording.written[operand] = new if value is target else None
        return result


@functools.cache
def _out_of_place(op: OpOverload) -> OpOverload | None:
    """The op that returns what this one writes to its first operand."""
    name = op.overloadpacket.__name__
    if op.namespace != "aten" or not name.endswith("_") or torch.Tag.inplace_view in op.tags:
        return None

    def signature(each: OpOverload) -> list[str]:
        return [str(argument.type) for argument in each._schema.arguments]

    packet = getattr(aten, name[:-1], None)
    twins = [getattr(packet, overload) for overload in packet.overloads()] if packet else []
    is_plain = signature(op)[0] == "Tensor"
    return next((twin for twin in twins if is_plain and signature(twin) == signature(op)), None)
