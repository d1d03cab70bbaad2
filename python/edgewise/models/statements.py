"""Tells what each call in Dynamo's graph does, and whether it may run later than it stands."""

import operator
import re
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import sympy
import torch
from torch import Tensor, fx
from torch._subclasses import FakeTensor
from torch.amp import autocast_mode
from torch.utils._pytree import tree_leaves

from edgewise.models.recording import Recording, example_of, record, storage_of

if TYPE_CHECKING:
    from edgewise.models.graph_ops import GraphOp

aten = torch.ops.aten
Kind = Literal["input", "number", "check", "call", "barrier"]

_CHECKS = (aten._assert_scalar.default, aten.sym_constrain_range_for_size.default, torch._check)
_NUMBERS = (torch.SymInt, torch.SymFloat, torch.SymBool, int, float)


class Rows(NamedTuple):
    """The axis of a tensor that has a row for each node or edge, and its length."""

    count: sympy.Expr
    axis: int


@dataclass(eq=False)
class Statement:
    """One node of Dynamo's graph. Nothing moves past a barrier, such as a change of mode."""

    node: fx.Node
    kind: Kind
    recording: Recording | None = None
    # Whether it may run at any later time, or not at all.
    can_wait: bool = False
    # The operand that it changes in place. Every later reader of that has become a reader of this.
    overwrites: fx.Node | None = None
    # Why it cannot be part of a program.
    obstacle: str | None = None
    graph_op: "GraphOp | None" = None
    # Set if it can be part of a program. `reads` has the tensors whose elements it then needs.
    rows: Rows | None = None
    reads: dict[fx.Node, Rows | None] = field(default_factory=dict)

    @property
    def example(self) -> Any:
        return example_of(self.node)

    @property
    def is_random(self) -> bool:
        return bool(self.recording and self.recording.has_tag(torch.Tag.nondeterministic_seeded))

    @property
    def is_view(self) -> bool:
        shared = _storages(self.node) & _storages(*self.node.all_input_nodes)
        return bool(shared) and not self.overwrites

    @property
    def is_structural(self) -> bool:
        """Whether it makes integers of integers alone, and the same ones each time."""
        tensors = tensors_of(self.node, *self.node.all_input_nodes)
        is_exact = not any(x.is_floating_point() or x.is_complex() for x in tensors)
        return self.can_wait and is_exact and not self.is_random


def name_of(node: fx.Node) -> str:
    """That of the function or method that it calls."""
    return getattr(node.target, "__name__", str(node.target)).removesuffix(".default")


def tensors_of(*nodes: fx.Node) -> list[Tensor]:
    """The fake tensors among the nodes' values."""
    return [x for x in tree_leaves([example_of(node) for node in nodes]) if isinstance(x, Tensor)]


def _storages(*nodes: fx.Node) -> set[int]:
    return {storage_of(x) for x in tensors_of(*nodes) if _is_plain(x)}


def _is_plain(tensor: Tensor) -> bool:
    is_wrapped = torch._C._functorch.is_functorch_wrapped_tensor(tensor)
    return type(tensor) is FakeTensor and tensor.layout == torch.strided and not is_wrapped


def _is_pytorchs(node: fx.Node) -> bool:
    """Another function that Dynamo has kept whole may have effects, or a gradient of its own."""
    if node.op == "call_method" or isinstance(node.target, torch._ops.OperatorBase):
        return not isinstance(node.target, torch._ops.HigherOrderOperator)
    if any(node.target is function for function in vars(torch).values()):
        return True  # PyG puts wrappers of its own there.
    module = getattr(node.target, "__module__", None) or "torch"
    is_known = module.partition(".")[0] in ("torch", "_operator", "math", "builtins")
    is_machinery = module.startswith(("torch._dynamo", "torch._functorch", "torch._C._functorch"))
    return node.op == "call_function" and is_known and not is_machinery


def _kind_of(node: fx.Node) -> Kind:
    if node.op in ("placeholder", "get_attr"):
        return "input"
    if node.target in _CHECKS:
        return "check"
    if node.op == "output" or not _is_pytorchs(node):
        return "barrier"
    if tensors_of(node) or node.target is operator.setitem:
        return "call"
    example = example_of(node)
    is_sizes = isinstance(example, tuple) and all(isinstance(x, _NUMBERS) for x in example)
    is_arithmetic = getattr(node.target, "__module__", None) == "_operator"
    return "number" if is_sizes or is_arithmetic or isinstance(example, _NUMBERS) else "barrier"


def read_statements(graph: fx.Graph, fake_mode: Any) -> dict[fx.Node, Statement]:
    """Also changes the graph, so that a value that is written in place gets a new name."""
    with ExitStack() as modes:
        reader = _Reader(fake_mode, modes)
        for node in graph.nodes:
            reader.read(node)
    for node, statement in reader.statements.items():
        operands = statement.recording.operands.values() if statement.recording else ()
        if reader.shared & _storages(node, *node.all_input_nodes, *operands):
            statement.can_wait = False
            statement.obstacle = "it touches an input or a view that is changed in place"
    return reader.statements


class _Reader:
    def __init__(self, fake_mode: Any, modes: ExitStack) -> None:
        self.statements: dict[fx.Node, Statement] = {}
        # Memory that is written, and whose other names could tell when.
        self.shared: set[int] = set()
        self._fake_mode = fake_mode
        self._modes = modes
        self._autocasts: list[ExitStack] = []
        self._names: dict[int, list[fx.Node]] = defaultdict(list)
        self._tracks_gradients = torch.is_grad_enabled()

    def read(self, node: fx.Node) -> None:
        if node.target is torch._C._set_grad_enabled:
            self._tracks_gradients = bool(node.args[0])
        elif node.target is autocast_mode._enter_autocast:
            self._autocasts.append(self._modes.enter_context(ExitStack()))
            self._autocasts[-1].enter_context(torch.autocast(*node.args))  # type: ignore[arg-type]
        elif node.target is autocast_mode._exit_autocast and self._autocasts:
            self._autocasts.pop().close()
        statement = self.statements[node] = Statement(node, _kind_of(node))
        statement.can_wait = statement.kind in ("number", "check")
        if statement.kind == "call":
            self._read_call(statement)
        if statement.kind == "barrier":
            statement.obstacle = statement.obstacle or "it is no plain PyTorch op"
        for storage in _storages(node):
            self._names[storage].append(node)

    def _read_call(self, statement: Statement) -> None:
        node = statement.node
        if not all(map(_is_plain, tensors_of(node, *node.all_input_nodes))):
            statement.kind, statement.obstacle = "barrier", "a tensor is of a subclass, or sparse"
            return
        whole = node.args[0] if node.target is operator.getitem else None
        if isinstance(whole, fx.Node) and isinstance(example_of(whole), tuple | list):
            self._read_item(statement, self.statements[whole])
            return
        try:
            recording = statement.recording = record(node, self._fake_mode)
        except Exception as error:  # PyTorch's fake ops fail in many ways.
            reason = str(error).partition("\n")[0]
            statement.kind, statement.obstacle = "barrier", f"it cannot be traced ({reason})"
            return
        if re.search("[a-z]_$", name_of(node)) and not recording.written:
            # Such as detach_, which changes a tensor and not its elements.
            statement.kind, statement.obstacle = "barrier", "it changes how a tensor is tracked"
            return
        namespaces = {getattr(op.target, "namespace", "aten") for op in recording.ops()}
        statement.can_wait = recording.is_complete and namespaces <= {"aten", "prims", "edgewise"}
        if recording.written and not (statement.can_wait and self._rename(statement, recording)):
            self.shared |= _storages(*recording.written)

    def _read_item(self, statement: Statement, whole: Statement) -> None:
        """A program cannot take or give a tuple, so an item stands for the call that makes it."""
        statement.can_wait, index = True, statement.node.args[1]
        recording = whole.recording
        if recording and whole.can_wait and not (whole.is_random or recording.written):
            result = recording.result[index]
            statement.recording = Recording(recording.graph, recording.operands, result)

    def _rename(self, statement: Statement, recording: Recording) -> bool:
        """Succeeds if the one operand that is written is the only name left for its memory."""
        node, ((operand, value), *others) = statement.node, recording.written.items()
        old = example_of(operand)
        if others or value is None or (old.requires_grad and not self._tracks_gradients):
            return False
        if node.target is not operator.setitem and recording.result is not value:
            return False
        for name in self._names[storage_of(old)]:
            is_read_later = any(user not in self.statements for user in name.users)
            if self.statements[name].kind != "call" or (is_read_later and name is not operand):
                return False
        operand.replace_all_uses_with(node, lambda user: user not in self.statements)
        node.meta["example_value"], recording.result = old, value
        statement.overwrites = operand
        return True
