"""Copies statements into other graphs."""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import fx

from edgewise.models.statements import Statement


def copy_statement(
    graph: fx.Graph, statement: Statement, values: Mapping[fx.Node, fx.Node], may_overwrite: bool
) -> fx.Node:
    """Unless ``may_overwrite``, a statement that works in place does so on a copy."""
    node, target = statement.node, statement.overwrites
    operands = {operand: values[operand] for operand in node.all_input_nodes}
    if target and not may_overwrite:
        operands[target] = graph.call_method("clone", (operands[target],))
    arguments, keywords = fx.node.map_arg((node.args, node.kwargs), operands.__getitem__)
    copy = graph.create_node(node.op, node.target, arguments, keywords)
    return operands[target] if target and node.target is operator.setitem else copy


def ancestry(
    results: Sequence[Any], is_given: Callable[[fx.Node], bool]
) -> tuple[set[fx.Node], set[fx.Node]]:
    """The nodes that make these results, and the given ones that they are made of."""
    inside: set[fx.Node] = set()
    given: set[fx.Node] = set()
    stack = [result for result in results if isinstance(result, fx.Node)]
    while stack:
        if is_given(node := stack.pop()):
            given.add(node)
        elif node not in inside:
            inside.add(node)
            stack += node.all_input_nodes
    return inside, given


def extract(
    arguments: Sequence[fx.Node], statements: Sequence[Statement], results: Sequence[Any]
) -> fx.GraphModule:
    """A function that changes no argument. Its code is the same wherever the statements stand."""
    graph = fx.Graph()
    values = {node: graph.placeholder(f"given_{place}") for place, node in enumerate(arguments)}
    for statement in statements:
        values[statement.node] = copy_statement(graph, statement, values, may_overwrite=False)
    graph.output(fx.node.map_arg(tuple(results), values.__getitem__))
    return fx.GraphModule(torch.nn.Module(), graph)
