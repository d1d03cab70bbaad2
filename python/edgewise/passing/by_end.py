"""Programs on the edges that share a source, or a destination."""

import functools

import torch
from torch import Tensor

from edgewise.ir_text import ELEMENT_TYPES, Type
from edgewise.program import Program
from edgewise.structure import End, Structure

_OPS = {
    "edge_softmax": "graph.edge_softmax %{end}, %rows : {graph}, {tensor}",
    "sum_edges": "graph.update_all %{end} : {graph} edge(%rows : {tensor}) "
    "message copy_e reduce sum -> {tensor}",
}


def program_by_end(name: str, structure: Structure, rows: Tensor, end: End) -> Program:
    """ "edge_softmax" or "sum_edges". It takes the native graph and the rows."""
    return _program(name, structure.native_dtype, tuple(rows.shape[1:]), rows.dtype, end)


@functools.cache
def _program(
    name: str, id_dtype: torch.dtype, row_shape: tuple[int, ...], dtype: torch.dtype, end: End
) -> Program:
    graph = f"!graph.graph<{ELEMENT_TYPES[id_dtype]}>"
    tensor = Type(row_shape, dtype).with_rows()
    text = f"""
        func.func @{name}(%dst: {graph}, %rows: {tensor}) -> {tensor} {{
          %src = graph.reverse %dst : {graph}
          %result = {_OPS[name].format(end=end, graph=graph, tensor=tensor)}
          return %result : {tensor}
        }}"""
    return Program(text, name)
