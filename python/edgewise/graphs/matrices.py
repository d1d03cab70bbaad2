"""The graph's methods that give it as a sparse matrix."""

from collections.abc import Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor

from edgewise import adjacency
from edgewise.devices import CPU, Device, as_device
from edgewise.errors import DGLError
from edgewise.graphs.core import GraphCore
from edgewise.graphs.schema import EdgeType

Graph = TypeVar("Graph", bound="Matrices")

FORMATS = ("coo", "csr", "csc")


def _sparse(rows: Tensor, columns: Tensor, values: Tensor, shape: tuple[int, ...]) -> Tensor:
    indices = torch.stack([rows, columns]).long()
    return torch.sparse_coo_tensor(
        indices, values, shape, device=values.device, check_invariants=False
    )


def _check_format(name: str) -> None:
    if name not in FORMATS:
        raise DGLError(f"a format must be one of {FORMATS}, got {name!r}")


class Matrices(GraphCore):
    """A matrix has one entry for each edge, so parallel edges add up."""

    def adj(self, etype: EdgeType = None, eweight_name: str | None = None) -> Tensor:
        """A PyTorch COO tensor with a row for each source, holding 1 or that edge field."""
        structure = self._structure_of(etype)
        values = (
            torch.ones(structure.num_edges, device=self.device)
            if eweight_name is None
            else self._dense_field(self._schema.edge_part(etype), eweight_name)
        )
        shape = (structure.num_src, structure.num_dst, *values.shape[1:])
        return _sparse(structure.end("src"), structure.end("dst"), values, shape)

    def adj_external(
        self,
        transpose: bool = False,
        ctx: Device = None,
        scipy_fmt: str | None = None,
        etype: EdgeType = None,
    ) -> Any:
        """``adj()`` or its transpose, on ``ctx`` or else the CPU; or a SciPy matrix."""
        device = as_device(ctx, CPU)
        if scipy_fmt is None:
            matrix = self.adj(etype).to(device)
            return matrix.t() if transpose else matrix
        import scipy.sparse

        _check_format(scipy_fmt)
        structure = self._structure_of(etype)
        src, dst = (end.cpu() for end in structure.edges())
        entries = scipy.sparse.coo_matrix(
            (torch.ones_like(src).numpy(), (src.numpy(), dst.numpy())),
            shape=(structure.num_src, structure.num_dst),
        )
        return (entries.T if transpose else entries).asformat(scipy_fmt)

    def adjacency_matrix(
        self,
        etype: EdgeType = None,
        *,
        transpose: bool = False,
        ctx: Device = None,
        scipy_fmt: str | None = None,
    ) -> Any:
        """``adj_external``, but rows are destinations on a ``DGLGraph(matrix, readonly=True)``."""
        return self.adj_external(bool(transpose) != self._readonly, ctx, scipy_fmt, etype)

    def adj_tensors(self, fmt: str, etype: EdgeType = None) -> tuple[Tensor, ...]:
        """``(src, dst)`` for "coo"; offsets, neighbours and edge ids for "csr" and "csc"."""
        _check_format(fmt)
        structure = self._structure_of(etype)
        if fmt == "coo":
            return structure.edges()
        offsets, order = adjacency.grouped_by(structure, "src" if fmt == "csr" else "dst")
        neighbors = structure.end("dst" if fmt == "csr" else "src")[order]
        return tuple(array.to(self.idtype, copy=True) for array in (offsets, neighbors, order))

    def inc(self, typestr: str, ctx: Device = None, etype: EdgeType = None) -> Tensor:
        """The incidence matrix, nodes by edges, as a PyTorch COO tensor on ``ctx`` or the CPU.

        "in" has 1 at each edge's destination and "out" at its source. "both" has 1 at the
        destination and -1 at the source, and nothing for a self loop.
        """
        structure, device = self._structure_of(etype), as_device(ctx, CPU)
        src, dst = structure.end("src").to(device), structure.end("dst").to(device)
        ids, ones = torch.arange(len(src), device=device), torch.ones(len(src), device=device)
        if typestr == "in":
            return _sparse(dst, ids, ones, (structure.num_dst, len(ids)))
        if typestr == "out":
            return _sparse(src, ids, ones, (structure.num_src, len(ids)))
        if typestr != "both":
            raise DGLError(f"typestr must be 'in', 'out' or 'both', got {typestr!r}")
        part = self._schema.edge_part(etype)
        if len(set(self._schema.ends[part])) > 1:
            relation = self._schema.relations[part]
            raise DGLError(f"typestr 'both' needs one node type, got the bipartite {relation}")
        shape = (structure.num_src, len(ids))
        ids = ids[src != dst]
        signs = torch.cat([-ones[ids], ones[ids]])
        return _sparse(torch.cat([src[ids], dst[ids]]), ids.repeat(2), signs, shape)

    incidence_matrix = inc

    def formats(self: Graph, formats: str | Sequence[str] | None = None) -> Any:
        """The formats asked for so far or, given some, a copy of the graph that lists only those.

        This is bookkeeping: a kernel builds the format that it needs on first use, whatever is
        listed here.
        """
        if formats is None:
            return {
                "created": [name for name, created in self._formats.items() if created],
                "not created": [name for name, created in self._formats.items() if not created],
            }
        names = [formats] if isinstance(formats, str) else list(formats)
        if not names:
            raise DGLError(f"formats must name at least one of {FORMATS}, got none")
        for name in names:
            _check_format(name)
        graph = self.local_var()
        graph._formats = {name: self._formats.get(name, False) for name in FORMATS if name in names}
        if not any(graph._formats.values()):
            graph._formats[next(iter(graph._formats))] = True
        return graph

    def create_formats_(self) -> None:
        """Build the listed formats now, for example before forking, and not on first use."""
        for structure in self._structures:
            if "csr" in self._formats:
                structure.native.build("csr")
            if "csc" in self._formats:
                structure.native.build("csc")
        self._formats = dict.fromkeys(self._formats, True)
