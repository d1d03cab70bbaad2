"""Message passing on bare tensors. Every result is differentiable."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from edgewise.base import ALL, is_all
from edgewise.devices import CPU
from edgewise.errors import DGLError
from edgewise.graphs.fields import check_rows, concatenate
from edgewise.graphs.ids import Ids
from edgewise.graphs.queries import Queries
from edgewise.graphs.schema import Part
from edgewise.graphs.segments import Segments
from edgewise.ops import kernels
from edgewise.structure import End, Structure

ARITHMETIC = ("add", "sub", "mul", "div")
_COPIES = ("copy_lhs", "copy_rhs")


def _operand(g: Queries, target: str, value: Tensor | None, what: str) -> tuple[str, Tensor]:
    structure = g.structure
    counts = {"u": structure.num_src, "v": structure.num_dst, "e": structure.num_edges}
    if target not in counts:
        raise DGLError(f"the target of {what} must be 'u', 'v' or 'e', got {target!r}")
    if value is None:
        raise DGLError(f"{what} must be a tensor, got None")
    check_rows(value, counts[target], what, structure.device)
    return target, value


def _operands(
    g: Queries, op: str, lhs: Tensor | None, rhs: Tensor | None, lhs_target: str, rhs_target: str
) -> tuple[str, kernels.Operands]:
    """The builtin operator that ``op`` names, and its checked operands."""
    if op == "copy_lhs":
        return "copy", [_operand(g, lhs_target, lhs, "lhs_data")]
    if op == "copy_rhs":
        return "copy", [_operand(g, rhs_target, rhs, "rhs_data")]
    if op not in ARITHMETIC and op != "dot":
        raise DGLError(f"op must be one of {(*ARITHMETIC, 'dot', *_COPIES)}, got {op!r}")
    return op, [_operand(g, lhs_target, lhs, "lhs_data"), _operand(g, rhs_target, rhs, "rhs_data")]


def gspmm(
    g: Queries, op: str, reduce_op: str, lhs_data: Tensor | None, rhs_data: Tensor | None
) -> Tensor:
    """For each destination, ``reduce_op`` over its edges of ``op(lhs_data[u], rhs_data[e])``.

    ``op`` is "add", "sub", "mul", "div", "dot", "copy_lhs" or "copy_rhs", and ``reduce_op`` is
    "sum", "mean", "max" or "min". The operands have one dtype, and their rows broadcast as in
    NumPy. A destination without edges gets 0.
    """
    operator, operands = _operands(g, op, lhs_data, rhs_data, "u", "e")
    return kernels.reduce_messages(g.structure, operator, reduce_op, operands)


def gsddmm(
    g: Queries,
    op: str,
    lhs_data: Tensor | None,
    rhs_data: Tensor | None,
    lhs_target: str = "u",
    rhs_target: str = "v",
) -> Tensor:
    """For each edge, ``op`` of the operands' rows at its source "u", destination "v" or self "e".

    ``op`` and the operands are as in ``gspmm``. "dot" leaves the last axis with length 1.
    """
    operator, operands = _operands(g, op, lhs_data, rhs_data, lhs_target, rhs_target)
    return kernels.messages(g.structure, operator, operands)


def edge_softmax(graph: Queries, logits: Any, eids: Ids = ALL, norm_by: str = "dst") -> Any:
    """The softmax of ``logits`` among the edges that share a destination, or with "src" a source.

    With ``eids``, only those edges take part, and ``logits`` has a row for each of them. Each
    element of a row has its own softmax. A logit of ``-inf`` gets the weight 0.

    With several relations ``logits`` is a dict by edge type, and so is any ``eids``. The result is
    a dict by relation, and a node's edges of all the given relations share one softmax.
    """
    if norm_by not in ("src", "dst"):
        raise DGLError(f"norm_by must be 'src' or 'dst', got {norm_by!r}")
    end: End = "src" if norm_by == "src" else "dst"
    if not isinstance(logits, Tensor) and isinstance(logits, Mapping):
        return _softmax_across(graph, logits, eids, end)
    structure = graph.structure
    if not is_all(eids):
        src, dst = graph.find_edges(eids)
        structure = Structure(src, dst, structure.num_src, structure.num_dst, structure.idtype)
    check_rows(logits, structure.num_edges, "logits", graph.device)
    return kernels.softmax(structure, logits, end)


def _softmax_across(
    graph: Queries, logits: Mapping[Any, Tensor], eids: Ids, end: End
) -> dict[Any, Tensor]:
    schema = graph._schema
    given = {schema.edge_part(etype): value for etype, value in logits.items()}
    chosen = {} if is_all(eids) else graph._edges_by_type(eids)
    ids = {schema.edge_parts[index]: own for index, own in chosen.items()}
    groups: dict[Part, list[Part]] = {}
    for part in sorted(given):
        count = len(ids[part]) if part in ids else graph._counts[part]
        check_rows(given[part], count, f"the logits{graph._of_type(part)}", graph.device)
        groups.setdefault(schema.ends[part][end == "dst"], []).append(part)
    results: dict[Part, Tensor] = {}
    for parts in groups.values():
        structures = [graph._structures[part] for part in parts]
        if ids:
            joined = _into_one_end(structures, end, [ids.get(part) for part in parts])
        else:
            joined = _kept_into_one_end(structures, end)
        values = [given[part] for part in parts]
        weights = kernels.softmax(joined, concatenate("logits", values), "dst")
        results |= dict(
            zip(parts, weights.split_with_sizes([len(own) for own in values]), strict=True)
        )
    return {schema.relations[part]: results[part] for part in sorted(results)}


def _into_one_end(
    structures: Sequence[Structure], end: End, ids: Sequence[Tensor | None]
) -> Structure:
    """An edge for each of those of the structures, or for all, into its node at that end."""
    ends = [structure.end(end) for structure in structures]
    nodes = torch.cat([e if own is None else e[own] for e, own in zip(ends, ids, strict=True)])
    return Structure(torch.zeros_like(nodes), nodes, 1, structures[0].num_nodes(end), torch.int64)


def _kept_into_one_end(structures: Sequence[Structure], end: End) -> Structure:
    # An edit may replace the other relations, so the first keeps only its latest company.
    first, *others = structures
    kept: dict[tuple[Structure, ...], Structure] = first.derived(("joined", end), dict)
    if tuple(others) not in kept:
        kept.clear()
        kept[tuple(others)] = _into_one_end(structures, end, [None] * len(structures))
    return kept[tuple(others)]


def segment_reduce(seglen: Ids, value: Tensor, reducer: str = "sum") -> Tensor:
    """The "sum", "mean", "max" or "min" of each run of ``seglen`` rows. An empty run gives 0."""
    return kernels.reduce_edges(_runs(seglen, value), reducer, value)


def segment_softmax(seglen: Ids, value: Tensor) -> Tensor:
    """The softmax within each run of ``seglen`` rows."""
    return kernels.softmax(_runs(seglen, value), value, "dst")


def _runs(seglen: Ids, value: Tensor) -> Structure:
    count = len(value) if isinstance(value, Tensor) and value.dim() else 1
    device = value.device if isinstance(value, Tensor) and value.is_cuda else CPU
    check_rows(value, count, "value", device)
    return Segments(seglen, count, "seglen", device).structure
