"""Takes a model's arguments apart into tensors, and puts them together again while it is traced.

Each part has a path, such as ``x`` or ``g.ndata['feat']``, which is its name in the C header.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor

from edgewise.deploy.segments import SymbolicSegments
from edgewise.graphs.dglgraph import DGLGraph
from edgewise.graphs.schema import Part
from edgewise.rows import is_sparse
from edgewise.structure import Structure
from edgewise.symbolic import SymbolicStructure

Builder = Callable[[Mapping[str, Tensor]], Any]
"""Makes an argument from the traced tensors, by their paths."""


class Leaf(NamedTuple):
    """``get`` gives a tensor; two rows of ids, or a ``Structure``, for "edges"; or a number."""

    kind: Literal["tensor", "edges", "count"]
    get: Callable[[], Any]
    description: str
    # For a graph's edges, the paths of its numbers of sources and destinations.
    counts: tuple[str, ...] = ()


class Inputs:
    """``constants`` has all that is not a tensor, which the compiled code takes for granted."""

    def __init__(self, arguments: Mapping[str, Any]) -> None:
        self.leaves: dict[str, Leaf] = {}
        self.constants: dict[str, str] = {}
        self.builders = {name: self._add(name, value) for name, value in arguments.items()}

    def _add(self, path: str, value: Any) -> Builder:
        if isinstance(value, Tensor) and not is_sparse(value):
            is_edges = value.dim() == 2 and len(value) == 2 and value.dtype in _ID_TYPES
            self.leaves[path] = Leaf("edges" if is_edges else "tensor", lambda: value, path)
            return lambda traced: traced[path]
        if isinstance(value, DGLGraph):
            return self._add_graph(path, value)
        if isinstance(value, Mapping):
            items = {key: self._add(f"{path}[{key!r}]", item) for key, item in value.items()}
            return lambda traced: {key: build(traced) for key, build in items.items()}
        if isinstance(value, list | tuple):
            parts = [self._add(f"{path}[{index}]", item) for index, item in enumerate(value)]
            kind = list if isinstance(value, list) else tuple
            return lambda traced: kind([build(traced) for build in parts])
        if hasattr(value, "edge_attrs") and hasattr(value, "edge_index"):
            return self._add_data(path, value)
        if value is not None and not isinstance(value, int | float | str):
            kind_name = "sparse tensor" if is_sparse(value) else type(value).__name__
            raise TypeError(
                f"the input {path} is a {kind_name}; an exported model takes dense tensors, "
                "graphs, PyG's Data, constants, and lists, tuples and dicts of those"
            )
        self.constants[path] = repr(value)
        return lambda traced: value

    def _add_data(self, path: str, data: Any) -> Builder:
        names = [n for n, v in data.to_dict().items() if isinstance(v, Tensor) and not is_sparse(v)]
        fields = {name: self._add(f"{path}.{name}", data[name]) for name in names}
        return lambda traced: _Data({name: build(traced) for name, build in fields.items()})

    def _add_graph(self, path: str, graph: DGLGraph) -> Builder:
        schema, idtype = graph._schema, graph.idtype
        paths = {part: _paths_of(path, graph, part) for part in schema.parts}
        for part in schema.edge_parts:
            counts = tuple(paths[end].rows for end in schema.ends[part])
            get: Any = functools.partial(graph._structures.__getitem__, part)
            self.leaves[paths[part].rows] = Leaf(
                "edges", get, f"the graph {paths[part].name}", counts
            )
        for part in schema.node_parts:
            get = functools.partial(graph._counts.__getitem__, part)
            self.leaves[paths[part].rows] = Leaf("count", get, f"the nodes of {paths[part].name}")
        fields = {part: self._add_fields(paths[part].data, graph, part) for part in schema.parts}
        for part, own in paths.items():
            rows = "edge" if part < 0 else "node"
            text = f"for each {rows} of {own.name}, the number of its graph, from 0"
            self.leaves[own.batch] = Leaf("tensor", functools.partial(_owners, graph, part), text)
        batch_size = f"{path}.batch_size"
        text = f"the number of graphs in {path}"
        self.leaves[batch_size] = Leaf("count", lambda: graph.batch_size, text)
        # Dynamo cannot trace the first use of a cached property.
        _ = schema.slice(-1), graph.is_block or schema.of_block.slice(-1)
        self.constants[path] = repr((schema.relations, graph.is_block))

        def build(traced: Mapping[str, Tensor]) -> DGLGraph:
            counts = [traced[paths[part].rows].shape[0] for part in schema.node_parts]
            structures = []
            for part in schema.edge_parts:
                ends, (src, dst) = traced[paths[part].rows], schema.ends[part]
                structures.append(
                    SymbolicStructure(ends[0], ends[1], counts[src], counts[dst], idtype)
                )
            frames: list[Any] = [
                {name: traced[own] for name, own in fields[part].items()} for part in schema.parts
            ]
            made = graph._with_structures(structures, counts, frames)
            made._batch = {
                part: SymbolicSegments(traced[own.batch], traced[batch_size].shape[0])
                for part, own in paths.items()
            }
            return made

        return build

    def _add_fields(self, path: str, graph: DGLGraph, part: Part) -> dict[str, str]:
        frame = graph._frames[part]
        paths = {name: f"{path}[{name!r}]" for name in frame}
        for name, own in paths.items():
            self.leaves[own] = Leaf("tensor", functools.partial(frame.__getitem__, name), own)
        return paths


_ID_TYPES = (torch.int32, torch.int64)


class _Paths(NamedTuple):
    name: str
    rows: str
    data: str
    batch: str


def _paths_of(path: str, graph: DGLGraph, part: Part) -> _Paths:
    schema = graph._schema
    name = path if len(graph._structures) == 1 else f"{path}[{schema.name(part)!r}]"
    if part < 0:
        return _Paths(name, name, f"{name}.edata", f"{name}.edge_batch")
    side = "" if len(schema.ntypes) == 1 else "src" if part == 0 else "dst"
    if len(graph._structures) > 1:
        side = ("src" if part < len(graph.srctypes) else "dst") if graph.is_block else ""
    return _Paths(
        name, f"{name}.num_{side}nodes", f"{name}.{side or 'n'}data", f"{name}.{side}batch"
    )


def _owners(graph: DGLGraph, part: Part) -> Tensor:
    return graph._segments(part).owners()


class _Data:
    """What a model reads of PyG's ``Data``, which Dynamo cannot make."""

    x = edge_attr = edge_weight = pos = batch = None

    def __init__(self, fields: Mapping[str, Tensor]) -> None:
        for name, value in fields.items():
            setattr(self, name, value)

    def __getitem__(self, name: str) -> Any:
        return getattr(self, name)

    @property
    def num_nodes(self) -> Any:
        return self["pos" if self.x is None else "x"].shape[0]

    @property
    def num_graphs(self) -> int:
        return int(self["batch"].max()) + 1


def example_of(leaf: Leaf, device: torch.device) -> Tensor | None:
    """A tensor to trace with, which stands for a count by its length. None for a sparse field."""
    value = leaf.get()
    if leaf.kind == "count":
        # PyTorch would take a length of 0 or 1 for a constant.
        return torch.empty(max(value, 2), dtype=torch.int8, device=device)
    if isinstance(value, Structure):
        return torch.empty(2, value.num_edges, dtype=torch.int64, device=device)
    return None if is_sparse(value) else torch.empty_like(value, memory_format=_ROW_MAJOR)


_ROW_MAJOR = torch.contiguous_format


def by_name(names: Sequence[str], arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
    """The arguments of a call, of which the first ones have these names."""
    if len(arguments) > len(names):
        raise TypeError(f"expected at most {len(names)} inputs, got {len(arguments)}")
    named = dict(zip(names, arguments, strict=False))
    if twice := named.keys() & keywords.keys():
        raise TypeError(f"the input {min(twice)} is given twice")
    return named | dict(keywords)
