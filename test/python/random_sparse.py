"""Seeded sparse tensors in every format, and what plain PyTorch says that they hold."""

import math
import random
from typing import NamedTuple

import torch

from edgewise import sparse

FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
INTEGERS = [torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]
DTYPES = [torch.bool, *INTEGERS, *FLOATS]
INDEX_DTYPES = [torch.int32, torch.int64]


class Format(NamedTuple):
    layout: str
    rank: int
    sparse_dim: int

    def __str__(self):
        return f"{self.layout}{self.sparse_dim}of{self.rank}"


FORMATS = [
    *[Format("dense", rank, 0) for rank in (1, 2, 3, 4)],
    *[Format("coo", rank, dim) for rank in (1, 2, 3, 4) for dim in range(1, rank + 1)],
    *[Format("row_sparse", rank, 1) for rank in (1, 2, 3, 4)],
    Format("csr", 2, 2),
    Format("csr", 3, 3),
    Format("csc", 2, 2),
]
SPARSE_FORMATS = [format for format in FORMATS if format.layout != "dense"]
MATRIX_FORMATS = [format for format in SPARSE_FORMATS if format.rank == 2]
PAIRS = [(a, b) for a in FORMATS for b in FORMATS if a.rank == b.rank]


class Case(NamedTuple):
    """Entries by their coordinates, in the order in which they are stored."""

    format: Format
    shape: tuple
    coordinates: torch.Tensor
    values: torch.Tensor
    index_dtype: torch.dtype

    def arrays(self):
        """The offsets or None, and the indices."""
        layout, coordinates = self.format.layout, self.coordinates
        if layout == "dense":
            return None, ()
        if layout in ("coo", "row_sparse"):
            return None, (coordinates if layout == "coo" else coordinates[0]).to(self.index_dtype)
        shape = self.shape
        if layout == "csc":
            coordinates, shape = coordinates.flip(0), shape[::-1]
        counts = torch.zeros(*shape[:-2], shape[-2] + 1, dtype=torch.int64)
        place = (*coordinates[:-2], coordinates[-2] + 1)
        counts.index_put_(place, torch.tensor(1), accumulate=True)
        offsets = counts.cumsum(-1).flatten()
        return offsets.to(self.index_dtype), coordinates[-1].to(self.index_dtype)

    def build(self, values=None):
        """Through the public constructors."""
        values = self.values if values is None else values
        if self.format.layout == "dense":
            return values
        make = {
            "coo": sparse.sparse_coo_tensor,
            "csr": sparse.sparse_csr_tensor,
            "csc": sparse.sparse_csc_tensor,
            "row_sparse": sparse.row_sparse_tensor,
        }[self.format.layout]
        return make(*[array for array in self.arrays() if array is not None], values, self.shape)

    def dense(self, values=None):
        """Differentiable in `values`."""
        values = self.values if values is None else values
        if self.format.layout == "dense":
            return values
        wide = values.double() if values.is_floating_point() else values.long()
        total = wide.new_zeros(self.shape).index_put(tuple(self.coordinates), wide, accumulate=True)
        return total.to(values.dtype)

    def stored(self):
        """Whether each element of the dense tensor is stored."""
        return self.dense(torch.ones_like(self.values, dtype=torch.bool))

    def converted(self, target, axes=None):
        """The coalesced case that a conversion must give."""
        axes = tuple(axes or range(len(self.shape)))
        dense, dim = self.dense().permute(axes), target.sparse_dim
        if not dim:
            return Case(target, tuple(dense.shape), None, dense, self.index_dtype)
        becomes_sparse = max(axes[:dim]) >= self.format.sparse_dim
        present = dense != 0 if becomes_sparse else self.stored().permute(axes)
        if not becomes_sparse and 0 in self.shape[self.format.sparse_dim :]:
            hollow = self._replace(shape=self.shape[: self.format.sparse_dim])
            marks = hollow.dense(torch.ones(len(self.values), dtype=torch.bool))
            present = marks.view(*marks.shape, *[1] * (self.values.dim() - 1)).permute(axes)
        present = present.reshape(*present.shape[:dim], math.prod(present.shape[dim:])).any(-1)
        found = present.T.nonzero().T.flip(0) if target.layout == "csc" else present.nonzero().T
        index_dtype = self.index_dtype if self.format.sparse_dim else torch.int64
        return Case(target, tuple(dense.shape), found, dense[tuple(found)], index_dtype)


def random_case(seed, format, dtype=torch.float64, index_dtype=torch.int64, shape=None, nnz=None):
    """Unsorted, with duplicates, stored zeros, empty rows and empty batches. Sums are exact."""
    choose, generator = random.Random(seed), torch.Generator().manual_seed(seed)
    if shape is None:
        shape = tuple(choose.choices(range(6), [1, 3, 5, 5, 5, 5], k=format.rank))

    def draw(*lengths):
        numbers = torch.randint(-2, 5, lengths, generator=generator)
        return (numbers * (torch.rand(lengths, generator=generator) < 0.8)).to(dtype)

    if format.layout == "dense":
        keep = torch.rand(shape[:1] + (1,) * (len(shape) - 1), generator=generator) < 0.7
        return Case(format, shape, None, draw(*shape) * keep, index_dtype)
    lengths = shape[: format.sparse_dim]
    nnz = choose.choice([0, 1, 3, 8, 8, 20, 20]) if nnz is None else nnz
    nnz = 0 if 0 in lengths else nnz
    # Cubing makes some rows long and leaves others empty.
    fractions = torch.rand(len(lengths), nnz, generator=generator, dtype=torch.float64) ** 3
    sizes = torch.tensor(lengths)[:, None]
    coordinates = ((fractions * sizes).long() + choose.randrange(7)) % sizes.clamp(min=1)
    for axis in {"csr": range(format.rank - 2, -1, -1), "csc": [1]}.get(format.layout, []):
        coordinates = coordinates[:, coordinates[axis].argsort(stable=True)]
    return Case(format, shape, coordinates, draw(nnz, *shape[format.sparse_dim :]), index_dtype)


def convert(x, target):
    """Through the public functions."""
    if target.layout == "coo":
        return sparse.to_sparse_coo(x, target.sparse_dim)
    if target.layout == "csc":
        return sparse.to_sparse_csc(x)
    return sparse.cast_storage(x, {"dense": "default"}.get(target.layout, target.layout))


def arrays_of(x):
    """As `Case.arrays`, and then the values."""
    if x.layout == "csr":
        return x.crows(), x.cols(), x.values()
    if x.layout == "csc":
        return x.ccols(), x.rows(), x.values()
    return None, x.indices(), x.values()


def assert_equal(actual, expected):
    """In dtype, shape and every element."""
    torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True, check_device=False)


def assert_holds(x, case):
    """The same format, and the same arrays."""
    if case.format.layout == "dense":
        return assert_equal(x, case.values)
    assert (x.layout, x.shape) == (case.format.layout, case.shape)
    assert_equal(arrays_of(x), (*case.arrays(), case.values))
