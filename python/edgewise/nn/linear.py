"""A linear map for each type of row."""

import math

import torch
from torch import Tensor, nn

from edgewise.graphs.ids import Ids
from edgewise.nn.parts import RELU_GAIN
from edgewise.ops.typed import check_dense, typed_product

__all__ = ["TypedLinear"]


class TypedLinear(nn.Module):
    """``x[i] @ W[x_type[i]]``. In a message or reduce function it is compiled with the rest.

    With the ``regularizer`` "basis", each type's matrix is its own mixture ``coeff`` of
    ``num_bases`` shared ones. With "bdd" it is block-diagonal, with ``num_bases`` blocks.
    A bad ``regularizer`` or ``num_bases`` is a ``ValueError``, as in DGL.
    """

    def __init__(
        self,
        in_size: int,
        out_size: int,
        num_types: int,
        regularizer: str | None = None,
        num_bases: int | None = None,
    ) -> None:
        super().__init__()
        self.in_size, self.out_size, self.num_types = in_size, out_size, num_types
        self.regularizer = regularizer
        shape: tuple[int, ...] = (num_types, in_size, out_size)
        if regularizer not in (None, "basis", "bdd"):
            raise ValueError(f"regularizer must be None, 'basis' or 'bdd', got {regularizer!r}")
        if regularizer is not None:
            if num_bases is None or num_bases < 1:
                raise ValueError(f"{regularizer!r} needs a positive num_bases, got {num_bases}")
            self.num_bases, shape = num_bases, (num_bases, in_size, out_size)
        if regularizer == "bdd":
            if in_size % self.num_bases or out_size % self.num_bases:
                raise ValueError(f"num_bases must divide {in_size} and {out_size}, got {num_bases}")
            self.submat_in, self.submat_out = in_size // self.num_bases, out_size // self.num_bases
            shape = (num_types, in_size * self.submat_out)
        self.W = nn.Parameter(torch.empty(shape))
        if regularizer == "basis":
            self.coeff = nn.Parameter(torch.empty(num_types, self.num_bases))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw ``W`` as ``nn.Linear`` does, and ``coeff`` from Glorot's uniform distribution."""
        bound = 1 / math.sqrt(self.submat_in if self.regularizer == "bdd" else self.in_size)
        nn.init.uniform_(self.W, -bound, bound)
        if self.regularizer == "basis":
            nn.init.xavier_uniform_(self.coeff, RELU_GAIN)

    def get_weight(self) -> Tensor:
        """``(num_types, in_size, out_size)`` or, for "bdd", a row of each type's blocks."""
        if self.regularizer != "basis":
            return self.W
        return (self.coeff @ self.W.flatten(1)).view(self.num_types, self.in_size, self.out_size)

    def forward(self, x: Tensor, x_type: Ids, sorted_by_type: bool = False) -> Tensor:
        """``(N, in_size)`` to ``(N, out_size)``. ``sorted_by_type`` changes nothing."""
        check_dense(x, 2, "x", self.in_size)
        if self.regularizer != "bdd":
            return typed_product(x, self.get_weight(), x_type, "x_type")
        parts = (self.num_bases, self.submat_in)
        blocks = self.get_weight().unflatten(1, (*parts, self.submat_out))  # type: ignore[no-untyped-call]
        return typed_product(x.unflatten(1, parts), blocks, x_type, "x_type").flatten(1)  # type: ignore[no-untyped-call]

    def extra_repr(self) -> str:
        names = ["in_size", "out_size", "num_types"]
        names += ["regularizer", "num_bases"] if self.regularizer else []
        return ", ".join(f"{name}={getattr(self, name)}" for name in names)
