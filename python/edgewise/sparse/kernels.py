"""The compiled programs of sparse tensors, and the graphs that they run on.

An entry is an edge from its column to its row, and its position is the edge's id.
"""

import functools
import math
from collections.abc import Sequence

import torch
from torch import Tensor

from edgewise import ir
from edgewise.ir_text import ELEMENT_TYPES, Type
from edgewise.program import Program
from edgewise.sparse.conversion import coordinates
from edgewise.sparse.pattern import Pattern


class EntryGraph:
    """A graph with an edge for each entry. It checks and copies the ids."""

    def __init__(self, columns: Tensor, rows: Tensor, num_columns: int, num_rows: int) -> None:
        fits = max(len(rows), num_columns, num_rows) < torch.iinfo(torch.int32).max
        dtype = torch.int32 if fits else torch.int64
        self.native = ir.Graph(columns.to(dtype), rows.to(dtype), num_columns, num_rows)
        self.type = f"!graph.graph<{ELEMENT_TYPES[dtype]}>"

    def product(self, values: Tensor, dense: Tensor, transposed: bool) -> Tensor:
        """The matrix with these values, or its transpose, times a dense one."""
        return self._run("transposed_product" if transposed else "product", values, dense)

    def sampled_product(self, by_row: Tensor, by_column: Tensor) -> Tensor:
        """For each entry, the dot product of its row's and its column's vector."""
        return self._run("sampled_product", by_row, by_column).view(-1)

    def softmax(self, logits: Tensor) -> Tensor:
        """Among the entries of each row."""
        return self._run("softmax", logits)

    def _run(self, name: str, *operands: Tensor) -> Tensor:
        program = _program(name, self.type, tuple(operands[-1].shape[1:]), operands[-1].dtype)
        return program(self.native, *operands)[0]


def matrix_graph(pattern: Pattern) -> EntryGraph:
    """That of a vector as one row, of a matrix, or of a batch as one block-diagonal matrix."""

    def build() -> EntryGraph:
        vectors, shape = coordinates(pattern), pattern.shape
        if len(shape) == 1:
            vectors, shape = (torch.zeros_like(vectors[0]), *vectors), (1, *shape)
        columns, num_columns = flat_index(vectors, shape, without=-2)
        rows, num_rows = flat_index(vectors, shape, without=-1)
        return EntryGraph(columns, rows, num_columns, num_rows)

    return pattern.derived("matrix_graph", build)


def flat_index(vectors: Sequence[Tensor], shape: Sequence[int], without: int) -> tuple[Tensor, int]:
    """The row-major index over all axes but one, and how many there are."""
    kept = list(zip(vectors, shape, strict=True))
    del kept[without]
    count = math.prod(length for _, length in kept)
    if count >= 2**63:
        raise ValueError(f"a product's rows and columns must fit int64, got shape {tuple(shape)}")
    index = kept[0][0]
    for vector, length in kept[1:]:
        index = index.long() * length + vector
    return index, count


_PRODUCT = """
    func.func @{name}(%product: {graph}, %values: {scalars}, %dense: {rows}) -> {rows} {{
      %transposed_product = graph.reverse %product : {graph}
      %result = graph.update_all %{name} : {graph} src(%dense : {rows}) edge(%values : {scalars})
          message u_mul_e reduce sum -> {rows}
      return %result : {rows}
    }}"""

_TEXTS = {
    "product": _PRODUCT,
    "transposed_product": _PRODUCT,
    "sampled_product": """
        func.func @{name}(%g: {graph}, %by_row: {rows}, %by_column: {rows}) -> {column} {{
          %result = graph.apply_edges %g : {graph} src(%by_column : {rows}) dst(%by_row : {rows})
              message u_dot_v -> {column}
          return %result : {column}
        }}""",
    "softmax": """
        func.func @{name}(%g: {graph}, %logits: {rows}) -> {rows} {{
          %result = graph.edge_softmax %g, %logits : {graph}, {rows}
          return %result : {rows}
        }}""",
}


@functools.cache
def _program(name: str, graph: str, row_shape: tuple[int, ...], dtype: torch.dtype) -> Program:
    scalars, column, rows = (Type(shape, dtype).with_rows() for shape in ((), (1,), row_shape))
    text = _TEXTS[name].format(name=name, graph=graph, scalars=scalars, column=column, rows=rows)
    return Program(text, f"sparse_{name}")
