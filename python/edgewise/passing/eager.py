"""Runs user functions in PyTorch: on gathered edges, by degree buckets, or on chosen nodes."""

from collections import ChainMap
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from edgewise import rows as any_rows
from edgewise import symbolic
from edgewise.adjacency import degree_buckets
from edgewise.errors import DGLError
from edgewise.ir_text import Type
from edgewise.passing.batches import EdgeBatch, LazyFields, NodeBatch
from edgewise.passing.call import Call, Fields, Role, Selection, UserFunction, name_of
from edgewise.passing.plan import check_partial_write
from edgewise.rows import REMEDY, is_sparse
from edgewise.sparse import SparseTensor
from edgewise.structure import Structure


def _rows_of(role: Role, fields: Fields, ids: Tensor | None) -> LazyFields:
    if ids is None:
        return LazyFields(role, fields, fields.__getitem__)
    return LazyFields(role, fields, lambda name: any_rows.take(fields[name], ids))


def _sparse_reads(batch: EdgeBatch | NodeBatch) -> str:
    frames = (batch.src, batch.dst, batch.data) if isinstance(batch, EdgeBatch) else (batch.data,)
    return " and ".join(field for frame in frames for field in frame.sparse_reads())


def _results(
    function: UserFunction,
    batch: EdgeBatch | NodeBatch,
    device: torch.device,
    may_be_sparse: bool = False,
) -> dict[str, Tensor]:
    """Call the function, and check what it returns."""
    rows = len(batch)
    try:
        results: object = function(batch)
    except (AttributeError, IndexError, RuntimeError, TypeError) as error:
        if not (read := _sparse_reads(batch)):
            raise
        raise DGLError(
            f"{name_of(function)} failed after reading the sparse {read} ({error}). Few ops take "
            f"sparse rows: {REMEDY}"
        ) from error
    if not isinstance(results, Mapping):
        raise DGLError(
            f"{name_of(function)} must return a dict of tensors, got {type(results).__name__}"
        )
    for name, value in results.items():
        if not isinstance(value, Tensor | SparseTensor):
            raise DGLError(
                f"{name_of(function)} must return tensors, got {type(value).__name__} for {name!r}"
            )
        if is_sparse(value) and not may_be_sparse:
            origin = f", from the {read}" if (read := _sparse_reads(batch)) else ""
            raise DGLError(
                f"{name_of(function)} must return dense rows for {name!r}, got sparse ones"
                f"{origin}: {REMEDY}"
            )
        if value.shape[:1] != (rows,) or value.device != device:
            raise DGLError(
                f"{name_of(function)} must return {rows} rows on {device} for {name!r}, got shape "
                f"{tuple(value.shape)} on {value.device}"
            )
    return dict(results)


def apply_nodes(
    structure: Structure,
    data: Fields,
    function: UserFunction,
    num_nodes: int,
    node_ids: Tensor | None = None,
    may_be_sparse: bool = True,
    ntype: str = "_N",
) -> dict[str, Tensor]:
    """Run ``function`` in PyTorch. Each result has one row for each node, or for each given id."""
    if not callable(function):
        raise DGLError(f"expected a function of nodes, got {function!r}")
    size = num_nodes if node_ids is None else len(node_ids)

    def ids() -> Tensor:
        own = torch.arange(size, device=structure.device) if node_ids is None else node_ids
        return own.to(structure.idtype)

    batch = NodeBatch(_rows_of("node", data, node_ids), None, size, ids, lambda: ntype)
    return _results(function, batch, structure.device, may_be_sparse)


def on_edges(call: Call, edge_ids: Tensor) -> Call:
    """The call on a graph of only these edges, in this order."""
    whole = call.structure
    src, dst = (whole.end("src")[edge_ids], whole.end("dst")[edge_ids])
    fields = {**call.fields, "edge": _rows_of("edge", call.fields["edge"], edge_ids)}
    part = Structure(src, dst, whole.num_src, whole.num_dst, whole.idtype)
    return Call(part, fields, None, edge_ids, call.relation, call.fields["edge"])


def sending_edges(structure: Structure, selection: Selection) -> Tensor:
    """The ids of the edges that send, in ascending order."""
    if selection.kind == "edges":
        return selection.ids.sort().values
    ends = structure.end("dst" if selection.kind == "pull" else "src")
    return torch.isin(ends, selection.ids.to(ends.dtype)).nonzero().squeeze(1)


def send(call: Call, function: UserFunction) -> dict[str, Tensor]:
    """Run a message function on every edge of the call's graph."""
    structure, fields = call.structure, call.fields

    def ids() -> tuple[Tensor, Tensor, Tensor]:
        own = call.edge_ids
        if own is None:
            own = torch.arange(structure.num_edges, device=structure.device)
        return *structure.edges(), own.to(structure.idtype, copy=True)

    batch = EdgeBatch(
        _rows_of("src", fields["src"], structure.end("src")),
        _rows_of("dst", fields["dst"], structure.end("dst")),
        _rows_of("edge", fields["edge"], None),
        structure.num_edges,
        ids,
        lambda: call.relation,
    )
    return _results(function, batch, structure.device)


def reduce_by_buckets(call: Call, function: UserFunction) -> dict[str, Tensor]:
    """Run a reducer once for each in-degree. The call's edge fields are the messages."""
    structure, messages, data = call.structure, call.fields["edge"], call.fields["dst"]
    if structure.num_edges == 0:
        return _reduce_nothing(call, function)
    nodes, edges, shapes = degree_buckets(structure)
    # One gather and one split for each field keep the backward pass linear in the graph's size.
    node_counts = [count for count, _ in shapes]
    pieces: dict[tuple[Role, str], Sequence[Tensor]] = {}

    def piece(role: Role, name: str, bucket: int) -> Tensor:
        if (role, name) not in pieces and role == "dst":
            pieces[role, name] = any_rows.split(any_rows.take(data[name], nodes), node_counts)
        elif (role, name) not in pieces:
            flat = (
                messages[name].index_select(0, edges).split_with_sizes([n * d for n, d in shapes])
            )
            pieces[role, name] = tuple(
                torch.unflatten(rows, 0, shape) for rows, shape in zip(flat, shapes, strict=True)
            )
        # The pieces of a split may not be changed in place.
        rows = pieces[role, name][bucket]
        return rows if is_sparse(rows) else rows.clone()

    def reduce(bucket: int, ids: Tensor) -> dict[str, Tensor]:
        batch = NodeBatch(
            LazyFields("dst", data, lambda name: piece("dst", name, bucket)),
            LazyFields("mailbox", messages, lambda name: piece("mailbox", name, bucket)),
            len(ids),
            lambda: ids.to(structure.idtype, copy=True),
            lambda: call.relation[2],
        )
        return _results(function, batch, structure.device)

    results = [reduce(*bucket) for bucket in enumerate(nodes.split_with_sizes(node_counts))]
    layouts = [{name: tuple(rows.shape[1:]) for name, rows in part.items()} for part in results]
    for layout, (_, degree) in zip(layouts, shapes, strict=True):
        if layout != layouts[0]:
            raise DGLError(
                f"{name_of(function)} must return the same fields and row shapes for every degree, "
                f"got {layouts[0]} for {shapes[0][1]} and {layout} for {degree}"
            )
    joined = {name: torch.cat([part[name] for part in results]) for name in results[0]}
    return _written(joined, nodes, {}, structure.num_dst)


def reduce_symbolically(call: Call, messages: Fields, function: UserFunction) -> dict[str, Tensor]:
    """Trace a reducer for an export: on all nodes at once, with a symbol for their degree."""
    structure = call.structure
    opened = symbolic.OPEN_MAILBOXES(structure.end("dst"), structure.num_dst)
    batch = NodeBatch(
        _rows_of("dst", call.fields["dst"], None),
        LazyFields("mailbox", messages, lambda name: symbolic.MAILBOX(opened, messages[name])),
        structure.num_dst,
        lambda: torch.arange(structure.num_dst, dtype=structure.idtype, device=structure.device),
        lambda: call.relation[2],
    )
    results = _results(function, batch, structure.device)
    return {name: symbolic.REDUCED(opened, rows) for name, rows in results.items()}


def _reduce_nothing(call: Call, function: UserFunction) -> dict[str, Tensor]:
    """Zeros. Only running the reducer tells their names and types, so it gets a made-up node."""

    structure, data, messages = call.structure, call.fields["dst"], call.fields["edge"]
    batch = NodeBatch(
        LazyFields("dst", data, lambda name: any_rows.zeros(data[name], 1)),
        LazyFields("mailbox", messages, lambda name: any_rows.zeros(messages[name], 1)[None]),
        1,
        lambda: torch.zeros(1, dtype=structure.idtype, device=structure.device),
        lambda: call.relation[2],
    )
    results = _results(function, batch, structure.device)
    # Through the messages, so that their inputs get a gradient of zero.
    zero = sum(message.sum() for message in messages.values() if message.requires_grad)
    return {
        name: rows.new_zeros(structure.num_dst, *rows.shape[1:])
        + (zero.to(rows.dtype) if isinstance(zero, Tensor) and rows.is_floating_point() else False)
        for name, rows in results.items()
    }


def _written(results: Fields, rows: Tensor, old: Fields, num_rows: int) -> dict[str, Tensor]:
    fields = {}
    for name, values in results.items():
        if name in old:
            check_partial_write(name, old[name], Type(values.shape[1:], values.dtype))
        kept = old[name] if name in old else values.new_zeros(num_rows, *values.shape[1:])
        fields[name] = kept.index_copy(0, rows, values)
    return fields


def apply_and_write(
    call: Call, reduced: dict[str, Tensor], apply: UserFunction | None, keeps_reduced: bool
) -> dict[str, Tensor]:
    """Finish a call from its reduced fields, which have a row for every destination."""
    structure, selection, data = call.structure, call.selection, call.fields["dst"]
    rows = None
    if selection is not None:
        receivers = selection.ids
        if selection.kind != "pull":
            receivers = structure.end("dst")[sending_edges(structure, selection)]
        rows = torch.unique(receivers).long()
    results = dict(_rows_of("node", reduced, rows)) if keeps_reduced or apply is None else {}
    if apply is not None:
        visible = ChainMap(reduced, data)  # type: ignore[arg-type]
        results |= apply_nodes(
            structure, visible, apply, structure.num_dst, rows, rows is None, call.relation[2]
        )
    return results if rows is None else _written(results, rows, data, structure.num_dst)
