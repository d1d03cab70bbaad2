"""Sparse formats as IR text, random tensors in them, and conversions by plain PyTorch."""

import math
from dataclasses import dataclass, replace

import torch
from program_text import FLOATS, row, rows

DTYPES = FLOATS | {"i1": torch.bool} | {f"i{b}": getattr(torch, f"int{b}") for b in (8, 16, 32, 64)}


@dataclass(frozen=True)
class Format:
    layout: str
    sparse_rank: int
    shape: tuple  # "?" for a dynamic axis
    bits: int = 32
    dtype: str = "f32"

    def but(self, **changes):
        return replace(self, **changes)

    @property
    def name(self):
        return f"{self.layout}{self.sparse_rank}of{len(self.shape)}"

    @property
    def type(self):
        if self.layout == "dense":
            return row(*self.shape, dtype=self.dtype)
        axes = [f"d{axis}" for axis in range(len(self.shape))]
        if self.layout in ("csr", "csc"):
            levels = ["batch", "dense", "compressed"][-len(axes) :]
        else:
            levels = ["compressed"] + ["singleton"] * (self.sparse_rank - 1)
            levels[:-1] = [f"{level}(nonunique)" for level in levels[:-1]]
            levels += ["dense"] * (len(axes) - self.sparse_rank)
        order = axes[::-1] if self.layout == "csc" else axes
        mapped = ", ".join(map(" : ".join, zip(order, levels, strict=True)))
        return (
            f"{row(*self.shape, dtype=self.dtype)[:-1]}, #sparse_tensor.encoding<{{map = "
            f"({', '.join(axes)}) -> ({mapped}), posWidth = {self.bits}, crdWidth = {self.bits}}}>>"
        )

    @property
    def array_types(self):
        if self.layout == "dense":
            return [self.type]
        count = 2 if self.layout in ("csr", "csc") else self.sparse_rank
        values = rows(*self.shape[self.sparse_rank :], dtype=self.dtype)
        return [rows(dtype=f"i{self.bits}")] * count + [values]

    def function(self, name, body, results, extra=()):
        """It takes the arrays, the dynamic sizes and `extra`. `body` knows the tensor as %a, and
        `results` has the type of each name to return."""
        arrays = [f"%array{index}" for index in range(len(self.array_types))]
        sizes = [f"%size{axis}" for axis, size in enumerate(self.shape) if size == "?"]
        if self.layout == "dense":
            arrays, start = ["%a"], ""
        else:
            start = (
                f"%a = graph.assemble {', '.join(arrays)} "
                + (f"sizes({', '.join(sizes)})" if sizes else "")
                + f" : {', '.join(self.array_types)} -> {self.type}"
            )
        arguments = list(map(": ".join, zip(arrays, self.array_types, strict=True)))
        arguments += [f"{size}: index" for size in sizes] + list(extra)
        types = ", ".join(results.values())
        return f"""
          func.func @{name}({", ".join(arguments)}) -> ({types}) {{
            {start}
            {body}
            return {", ".join(results)} : {types}
          }}"""

    def sizes(self, shape):
        return [size for size, declared in zip(shape, self.shape, strict=True) if declared == "?"]

    def disassemble(self, value):
        """Text that takes the arrays of `value`, and their names with their types."""
        if self.layout == "dense":
            return "", {value: self.type}
        names = [f"{value}_{index}" for index in range(len(self.array_types))]
        text = f"{', '.join(names)} = graph.disassemble {value} : {self.type} -> "
        return text + ", ".join(self.array_types), dict(zip(names, self.array_types, strict=True))

    def pattern_of(self, coordinates, shape):
        """The offsets and indices for coordinates that are grouped as the layout needs."""
        pattern = list(coordinates)
        if self.layout in ("csr", "csc"):
            *groups, minor = pattern[::-1] if self.layout == "csc" else pattern
            counts = torch.zeros(shape[1:] if self.layout == "csc" else shape[:-1], dtype=int)
            counts.index_put_(tuple(groups), torch.ones_like(minor), accumulate=True)
            pattern = [torch.nn.functional.pad(counts.cumsum(-1), (1, 0)).flatten(), minor]
        return [array.to(DTYPES[f"i{self.bits}"]).contiguous() for array in pattern]

    def random(self, shape, entries):
        """With duplicates and stored zeros, and as unordered as the layout allows."""
        sparse_shape = shape[: self.sparse_rank]
        entries = entries if math.prod(sparse_shape) else 0
        coordinates = [torch.randint(max(size, 1), (entries,)) for size in sparse_shape]
        for axis in {"csr": range(len(shape) - 2, -1, -1), "csc": [1]}.get(self.layout, []):
            order = coordinates[axis].argsort(stable=True)
            coordinates = [indices[order] for indices in coordinates]
        size = shape if self.layout == "dense" else (entries, *shape[self.sparse_rank :])
        # Small positive integers: every dtype sums them exactly, and none cancel.
        values = torch.randint(1, 6, size) * (torch.rand(size) < 0.6)
        return Sample(self, shape, coordinates, values.to(DTYPES[self.dtype]))


@dataclass
class Sample:
    format: Format
    shape: tuple
    coordinates: list
    values: torch.Tensor

    @property
    def arrays(self):
        return [*self.format.pattern_of(self.coordinates, self.shape), self.values]

    @property
    def arguments(self):
        return [*self.arrays, *self.format.sizes(self.shape)]

    def with_values(self, values):
        return replace(self, values=values)

    def dense(self):
        if not self.coordinates:
            return self.values
        zeros = torch.zeros(self.shape, dtype=self.values.dtype)
        return zeros.index_put(tuple(self.coordinates), self.values, accumulate=True)

    def converted(self, target, axes=None):
        axes = axes or range(len(self.shape))
        dense = self.dense().permute(*axes)
        if target.layout == "dense":
            return Sample(target, dense.shape, [], dense)
        if all(axis < self.format.sparse_rank for axis in axes[: target.sparse_rank]):
            stored = self.with_values(torch.ones_like(self.values, dtype=bool)).dense()
            stored = stored.permute(*axes)
        else:
            stored = dense != 0
        stored = stored[..., None].flatten(target.sparse_rank).any(-1)
        by_column = target.layout == "csc"
        coordinates = stored.T.nonzero().T.flip(0) if by_column else stored.nonzero().T
        return Sample(target, dense.shape, list(coordinates), dense[tuple(coordinates)])


def formats(*shape, **options):
    """Every format of a shape in which the first axis alone may be dynamic."""
    kinds = [("dense", 0), ("row_sparse", 1), *(("coo", rank) for rank in range(2, len(shape) + 1))]
    kinds += {2: [("csr", 2), ("csc", 2)], 3: [("csr", 3)]}.get(len(shape), [])
    return [Format(layout, rank, shape, **options) for layout, rank in kinds]
