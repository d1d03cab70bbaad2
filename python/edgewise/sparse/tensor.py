"""The sparse tensor class."""

import copy
import numbers
import operator
from collections.abc import Callable
from typing import Any, NoReturn

import torch
from torch import Tensor

from edgewise.devices import Device
from edgewise.sparse import conversion, exchange, inputs, printing, products, rows
from edgewise.sparse.inputs import Array, Dtype
from edgewise.sparse.pattern import DENSE, Entries, Layout, checked

PICKLE_VERSION = 1

TORCH_FUNCTIONS: dict[Any, Callable[..., Any]] = {}
"""What runs instead of a PyTorch function that gets a sparse tensor. ``overrides`` fills it."""


class SparseTensor:
    """A pattern of entries, which never changes, and a tensor of their values.

    Entries with equal indices add up. Make one with ``sparse_coo_tensor``, ``to_sparse_csr``,
    ``from_scipy`` or their like.
    """

    # Leaves `array @ tensor` and `array * tensor` to this class.
    __array_ufunc__ = None

    # `nn.Module` asks a buffer for `is_meta`.
    is_sparse, is_meta = True, False

    # The caller's tensor that the values view, if it requires grad.
    _source: Tensor | None = None

    def __init__(self, entries: Entries) -> None:
        if not isinstance(entries, Entries):
            raise TypeError("make a sparse tensor with sparse_coo_tensor or another function")
        self._entries = entries

    @property
    def layout(self) -> Layout:
        """One of "coo", "csr", "csc" and "row_sparse"."""
        return self._entries.pattern.layout

    @property
    def shape(self) -> torch.Size:
        """That of the dense tensor."""
        return torch.Size(self._entries.shape)

    @property
    def ndim(self) -> int:
        """The rank."""
        return len(self._entries.shape)

    @property
    def dtype(self) -> torch.dtype:
        """That of the values."""
        return self.values().dtype

    @property
    def device(self) -> torch.device:
        """That of the values and the indices."""
        return self.values().device

    @property
    def is_cpu(self) -> bool:
        """Whether it is on the CPU."""
        return self.values().is_cpu

    @property
    def is_cuda(self) -> bool:
        """Whether it is on a GPU."""
        return self.values().is_cuda

    def is_floating_point(self) -> bool:
        """Whether the values are."""
        return self.dtype.is_floating_point

    def is_complex(self) -> bool:
        """Whether the values are, which they cannot be."""
        return self.dtype.is_complex

    def __len__(self) -> int:
        return self._entries.shape[0]

    def dim(self) -> int:
        """The rank."""
        return self.ndim

    def size(self, dim: int | None = None) -> Any:
        """The shape, or one axis's length."""
        return self.shape if dim is None else self.shape[dim]

    def sparse_dim(self) -> int:
        """How many leading axes have indices."""
        return len(self._entries.pattern.shape)

    def dense_dim(self) -> int:
        """How many trailing axes each value has."""
        return self.values().dim() - 1

    def nnz(self) -> int:
        """The number of entries, duplicates and stored zeros included."""
        return self._entries.pattern.nnz

    def is_coalesced(self) -> bool:
        """Whether the entries are sorted and have no duplicates."""
        return self._entries.pattern.is_coalesced()

    def values(self) -> Tensor:
        """A row for each entry. It is not a copy, and it carries the gradient."""
        return self._entries.values

    def indices(self) -> Tensor:
        """In COO a matrix with a row for each sparse axis, and in row-sparse the row ids."""
        self._require("indices", "coo", "row_sparse")
        pattern = self._entries.pattern
        return pattern.matrix() if self.layout == "coo" else pattern.vectors()[0]

    def crows(self) -> Tensor:
        """In CSR, where each row starts. Each batch's offsets start at 0."""
        return self._compressed("crows", "csr")[0]

    def cols(self) -> Tensor:
        """In CSR, each entry's column."""
        return self._compressed("cols", "csr")[1]

    def ccols(self) -> Tensor:
        """In CSC, where each column starts."""
        return self._compressed("ccols", "csc")[0]

    def rows(self) -> Tensor:
        """In CSC, each entry's row."""
        return self._compressed("rows", "csc")[1]

    def _compressed(self, name: str, layout: Layout) -> tuple[Tensor, ...]:
        self._require(name, layout)
        pattern = self._entries.pattern
        assert pattern.offsets is not None
        return pattern.offsets, *pattern.vectors()

    def _require(self, name: str, *layouts: Layout) -> None:
        if self.layout not in layouts:
            raise ValueError(
                f"{name}() needs the layout {' or '.join(layouts)}, got {self.layout}; "
                f"call to_sparse_{layouts[0]}() first"
            )

    def with_values(self, values: Array) -> "SparseTensor":
        """The same pattern, with all that is kept for it, and a new row for each entry."""
        pattern, values = self._entries.pattern, inputs.as_values(values)
        is_plain = values.layout == torch.strided and values.dtype in inputs.VALUE_TYPES
        row_shape = values.shape[1:] if pattern.offsets is None else ()
        if not is_plain or (values.shape, values.device) != ((self.nnz(), *row_shape), self.device):
            Entries(pattern, values).check()  # Only to raise, since on a GPU it waits.
        return adopt(Entries(pattern, values))

    def _or_self(self, entries: Entries) -> "SparseTensor":
        return self if entries is self._entries else SparseTensor(entries)

    def to_dense(self) -> Tensor:
        """A PyTorch tensor, with duplicates added."""
        return conversion.convert(self._entries, "dense").values

    def to_sparse_coo(self, sparse_dim: int | None = None) -> "SparseTensor":
        """COO with indices for that many axes: by default all, unless it is COO already."""
        return self._or_self(conversion.in_layout(self._entries, "coo", sparse_dim))

    def to_sparse_csr(self) -> "SparseTensor":
        """CSR, for rank 2 or 3."""
        return self._or_self(conversion.in_layout(self._entries, "csr"))

    def to_sparse_csc(self) -> "SparseTensor":
        """CSC, for rank 2."""
        return self._or_self(conversion.in_layout(self._entries, "csc"))

    def coalesce(self) -> "SparseTensor":
        """Sorted, with duplicates added. A coalesced tensor is returned as it is."""
        return self if self.is_coalesced() else SparseTensor(conversion.rearranged(self._entries))

    def sort(self) -> "SparseTensor":
        """Sorted, with duplicates kept in their order."""
        return self if self.is_coalesced() else SparseTensor(conversion.sort(self._entries))

    def transpose(self, dim0: int = -2, dim1: int = -1) -> "SparseTensor":
        """With two axes swapped, coalesced and in the same layout."""
        axes = list(range(self.ndim))
        dim0, dim1 = inputs.as_axis(dim0, self.ndim), inputs.as_axis(dim1, self.ndim)
        axes[dim0], axes[dim1] = dim1, dim0
        return SparseTensor(conversion.rearranged(self._entries, tuple(axes)))

    @property
    def T(self) -> "SparseTensor":
        """With the axes in reverse order, coalesced and in the same layout."""
        return SparseTensor(conversion.rearranged(self._entries, tuple(range(self.ndim))[::-1]))

    def t(self) -> "SparseTensor":
        """``T``, for rank 1 or 2."""
        if self.ndim > 2:
            raise ValueError(f"t() needs rank 1 or 2, got {self.ndim}; call transpose(a, b)")
        return self.T

    def to(
        self,
        device: Device | Dtype = None,
        dtype: Dtype = None,
        non_blocking: bool = False,
        copy: bool = False,
    ) -> "SparseTensor":
        """On a device, with a dtype, or like another tensor. It is itself if nothing changes."""
        device, dtype = inputs.as_target(device, dtype)
        pattern, values = self._entries
        values = values.to(device, dtype, non_blocking and values.is_cpu, copy)
        if values is self.values():
            return self
        if copy or values.device != pattern.device:
            pattern = pattern.map(lambda array: array.to(values.device, copy=True))
        return SparseTensor(Entries(pattern, values))

    def cpu(self) -> "SparseTensor":
        """``to("cpu")``."""
        return self.to("cpu")

    def cuda(self, device: Device = None) -> "SparseTensor":
        """On that GPU, or the current one."""
        return self.to("cuda" if device is None else device)

    def half(self) -> "SparseTensor":
        """``to(torch.float16)``."""
        return self.to(torch.float16)

    def bfloat16(self) -> "SparseTensor":
        """``to(torch.bfloat16)``."""
        return self.to(torch.bfloat16)

    def float(self) -> "SparseTensor":
        """``to(torch.float32)``."""
        return self.to(torch.float32)

    def double(self) -> "SparseTensor":
        """``to(torch.float64)``."""
        return self.to(torch.float64)

    def share_memory_(self) -> "SparseTensor":
        """Moves the arrays to memory that processes can share."""
        self._entries.pattern.map(Tensor.share_memory_)
        self.values().share_memory_()  # type: ignore[no-untyped-call]
        return self

    def copy_(self, other: Any, non_blocking: bool = False) -> "SparseTensor":
        """Takes the entries of a tensor of this shape, and keeps its layout, dtype and device.

        The values are overwritten if the patterns are equal. Otherwise this tensor gets new arrays.
        """
        given, pattern = entries_of(other), self._entries.pattern
        if given.shape != self._entries.shape:
            raise ValueError(f"copy_ needs the shape {self._entries.shape}, got {given.shape}")
        sparse_dim = self.sparse_dim() if self.layout == "coo" else None
        given = conversion.in_layout(given, self.layout, sparse_dim)
        new = SparseTensor(given).to(self, non_blocking=non_blocking, copy=True)._entries
        if pattern.equals(new.pattern):
            self.values().copy_(new.values)
        elif self.requires_grad:
            raise ValueError(
                "a sparse tensor that requires grad can copy only a tensor of the same pattern"
            )
        else:
            self._entries, self._source = new, None
        return self

    def clone(self) -> "SparseTensor":
        """A copy that shares no memory."""
        return self.to(copy=True)

    def to_scipy(self) -> Any:
        """A SciPy array, on the CPU and without gradients. Halves become float32."""
        return exchange.to_scipy(self._entries)

    def to_torch(self) -> Tensor:
        """A ``torch.sparse`` tensor, which is COO if PyTorch lacks the layout."""
        return exchange.to_torch(self._entries)

    @property
    def requires_grad(self) -> bool:
        """Whether the values do."""
        return self.values().requires_grad

    @requires_grad.setter
    def requires_grad(self, wanted: bool) -> None:
        self.requires_grad_(wanted)

    def requires_grad_(self, requires_grad: bool = True) -> "SparseTensor":
        """Changes this tensor, and not the array that its values came from."""
        if requires_grad and not self.dtype.is_floating_point:
            raise TypeError(f"only floating-point values can require grad, got {self.dtype}")
        if bool(requires_grad) != self.requires_grad:
            values = self.values().detach().requires_grad_(bool(requires_grad))
            self._entries = Entries(self._entries.pattern, values)
        return self

    def detach(self) -> "SparseTensor":
        """The same memory, without the history."""
        return SparseTensor(Entries(self._entries.pattern, self.values().detach()))

    def retain_grad(self) -> None:
        """Makes ``backward`` fill ``grad`` for the result of an operation too."""
        self.values().retain_grad()

    @property
    def grad(self) -> "SparseTensor | None":
        """The derivative by each stored value, in this tensor's pattern."""
        found = self.values().grad
        return None if found is None else SparseTensor(Entries(self._entries.pattern, found))

    @grad.setter
    def grad(self, gradient: Any) -> None:
        if (
            isinstance(gradient, SparseTensor)
            and gradient._entries.pattern is self._entries.pattern
        ):
            self.values().grad = gradient.values()
        else:
            self.values().grad = None if gradient is None else self._at_entries(gradient)

    def backward(
        self, gradient: Any = None, retain_graph: bool | None = None, create_graph: bool = False
    ) -> None:
        """Backpropagates a dense or sparse gradient, by default ones, at this tensor's entries."""
        torch.autograd.backward(
            self.values(), self._cotangent(gradient), retain_graph, create_graph
        )

    def _cotangent(self, gradient: Any) -> Tensor:
        return torch.ones_like(self.values()) if gradient is None else self._at_entries(gradient)

    def _at_entries(self, gradient: Any) -> Tensor:
        if isinstance(gradient, list | tuple):
            gradient = inputs.as_values(gradient, self.dtype).to(self.device)
        pattern, values = given = entries_of(gradient)
        if given.shape != self._entries.shape:
            raise ValueError(
                f"the gradient must have shape {self._entries.shape}, got {given.shape}"
            )
        return conversion.masked(Entries(pattern, values.to(self.dtype)), self._entries.pattern)

    def index_select(self, dim: int, index: Array) -> "SparseTensor":
        """Those rows, which may repeat. ``dim`` must be 0."""
        if inputs.as_axis(dim, self.ndim):
            raise ValueError(f"a sparse tensor selects only rows, along axis 0, got axis {dim}")
        return SparseTensor(rows.select(self._entries, inputs.as_index(index, "the rows")))

    def __getitem__(self, key: Any) -> Any:
        return wrap(rows.subscript(self._entries, key))

    def __matmul__(self, other: Any) -> Any:
        return wrap(products.matmul(self._entries, entries_of(other)))

    def __rmatmul__(self, other: Any) -> Any:
        return wrap(products.matmul(entries_of(other), self._entries))

    def __mul__(self, factor: Any) -> "SparseTensor":
        return self._scale(factor, operator.mul)

    __rmul__ = __mul__

    def __truediv__(self, divisor: Any) -> "SparseTensor":
        return self._scale(divisor, operator.truediv)

    def __rtruediv__(self, dividend: Any) -> NoReturn:
        refuse("use as a divisor")

    def __neg__(self) -> "SparseTensor":
        return SparseTensor(Entries(self._entries.pattern, -self.values()))

    def _scale(self, factor: Any, combine: Callable[[Tensor, Any], Tensor]) -> "SparseTensor":
        if not isinstance(factor, numbers.Real):
            pattern, factor = entries_of(factor)
            if pattern is not DENSE:
                refuse("an elementwise product or quotient of two sparse tensors")
            inputs.as_dtype(factor.dtype)
        return SparseTensor(rows.scale(self._entries, factor, combine))

    def __add__(self, other: Any) -> NoReturn:
        refuse("a sum or difference")

    __radd__ = __sub__ = __rsub__ = __add__

    def __array__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError(
            "a conversion to a NumPy array is not supported for a sparse tensor; call its "
            "to_dense() first. For `scipy_matrix @ x`, which tries one, call "
            "sparse.matmul(scipy_matrix, x)"
        )

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func not in TORCH_FUNCTIONS:
            refuse(torch.overrides.resolve_name(func) or getattr(func, "__name__", repr(func)))
        return TORCH_FUNCTIONS[func](*args, **(kwargs or {}))

    def __repr__(self) -> str:
        return printing.describe(self._entries)

    def _leaf(self) -> Tensor | None:
        """The values, or the parameter that they still view, unless an operation made them."""
        values, source = self.values(), self._source
        if values.is_leaf:
            return values
        if source is None or not source.is_leaf:
            return None
        # `module.double()` gives a parameter other memory.
        return source if source.data_ptr() == values.data_ptr() else None

    def __deepcopy__(self, memo: dict[int, Any]) -> "SparseTensor":
        if self._leaf() is None:
            raise RuntimeError(
                "only a sparse tensor whose values are a graph leaf, such as a Parameter, supports "
                "deepcopy; call its detach(), or make it with with_values() inside forward"
            )
        result = SparseTensor(self._entries)
        result.__setstate__(copy.deepcopy(self.__getstate__(), memo))
        return result

    def __getstate__(self) -> dict[str, Any]:
        # The parameter itself goes in, so that a module's copy views the copy's parameter.
        (pattern, values), leaf = self._entries, self._leaf()
        kept = values.detach().requires_grad_() if leaf is None else leaf
        return {
            "version": PICKLE_VERSION,
            "parts": (self.layout, self._entries.shape, pattern.offsets, pattern.indices, kept),
            "is_view": leaf is not None and leaf is not values,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state.get("version") != PICKLE_VERSION:
            raise ValueError(
                f"this sparse tensor was pickled in format {state.get('version')!r}, "
                f"and this Edgewise reads format {PICKLE_VERSION}"
            )
        self._entries = checked(*state["parts"])
        if state.get("is_view"):
            with torch.set_grad_enabled(not torch.is_inference_mode_enabled()):
                vars(self).update(vars(adopt(self._entries)))


def refuse(what: str) -> NoReturn:
    """Raises the error for an operation that sparse tensors lack."""
    raise TypeError(f"{what} is not supported for a sparse tensor; call its to_dense() first")


def entries_of(value: Any) -> Entries:
    """A sparse tensor of any library, or anything dense."""
    return value._entries if isinstance(value, SparseTensor) else exchange.from_foreign(value)


def wrap(entries: Entries) -> Any:
    """A PyTorch tensor if it is dense, and otherwise a ``SparseTensor``."""
    return entries.values if entries.pattern is DENSE else SparseTensor(entries)


def adopt(entries: Entries) -> SparseTensor:
    """A tensor on the caller's values, whose ``grad`` leaves out their other uses."""
    pattern, values = entries
    if not values.requires_grad:
        return SparseTensor(entries)
    if not torch.is_grad_enabled():
        return SparseTensor(entries).detach()
    result = SparseTensor(Entries(pattern, values.view_as(values)))
    result.retain_grad()
    result._source = values
    return result


# Loading checks the arrays, so `torch.load` may do it with `weights_only`.
torch.serialization.add_safe_globals([SparseTensor])
