"""Turns a trace into IR text, and into what ``load`` needs to call it as the model is called."""

from collections.abc import Mapping, Sequence
from typing import Any

from torch import Tensor, fx
from torch.export.graph_signature import OutputKind

from edgewise.capture.arrays import ALL, Array
from edgewise.deploy import indexing, mailboxes, subsets, totals  # noqa: F401 (their rules)
from edgewise.deploy.importer import ModelImporter, example_of
from edgewise.deploy.rows import require_exact
from edgewise.deploy.tracing import Trace, place_in
from edgewise.ir_text import DYNAMIC, NotCompilable, Value


def write_function(trace: Trace, state: Sequence[str]) -> tuple[str, dict[str, Any]]:
    """``state`` names all of the model's weights. Raises ``NotCompilable``."""
    program = trace.program
    outputs: Any = program.graph.output_node().args[0]
    for node, spec in zip(outputs, program.graph_signature.output_specs, strict=True):
        if spec.kind != OutputKind.USER_OUTPUT:
            reason = "it changes an input or a weight in place"
            raise NotCompilable(reason, place_in(node.stack_trace))
    nodes = [node for node in outputs if node is not None]
    if not nodes or not all(isinstance(example_of(node), Tensor) for node in nodes):
        raise NotCompilable("a model must return tensors, or tuples, lists and dicts of them")
    importer = ModelImporter(trace)
    importer.run(nodes)
    values, axes = zip(*(_result(importer, node) for node in nodes), strict=True)
    _describe_graphs(importer)

    numbers = iter(range(len(nodes)))
    leaves = [None if node is None else next(numbers) for node in outputs]
    names: dict[int, str] = {}
    layout = _plain(program.call_spec.out_spec.unflatten(leaves), "", names)
    results = [
        (value, names[index], f"with axis {axis} moved to the front" if axis else "")
        for index, (value, axis) in enumerate(zip(values, axes, strict=True))
    ]
    signature = importer.signature
    return signature.function(importer.builder.lines, results, state), {
        "parameters": trace.parameters,
        "paths": trace.paths,
        "constants": trace.inputs.constants,
        "inputs": [argument.source for argument in signature.inputs],
        "results": repr(layout),
        "row_axes": axes,
    }


def _result(b: ModelImporter, node: fx.Node) -> tuple[Value, int]:
    """With its dynamic axis first, and where PyTorch has that axis."""
    array: Array = b.value_of(node)
    try:
        if any(axis.extents and axis != ALL for axis in array.axes):
            raise NotCompilable("its rows are merged with another axis")
        for rows in b.rows_in(example_of(node)):
            require_exact(rows)
            array = b.compacted(array, rows.mask)
    except NotCompilable as failure:
        raise NotCompilable(
            f"a result cannot be exported: {failure}", place_in(node.stack_trace)
        ) from None
    shape = [DYNAMIC] * (ALL in array.axes) + [axis.size for axis in array.axes if axis != ALL]
    value = b.builder.reshape(b.cast(array, example_of(node).dtype).value, shape)
    return value, array.axes.index(ALL) if ALL in array.axes else 0


def _plain(layout: Any, path: str, names: dict[int, str]) -> Any:
    """The results' containers as built-in ones. ``names`` gets each result's path."""

    def inner(key: object, item: Any) -> Any:
        return _plain(item, f"{path}.{key}" if path else str(key), names)

    if isinstance(layout, Mapping):
        return {key: inner(key, item) for key, item in layout.items()}
    if isinstance(layout, list | tuple):
        keys = getattr(layout, "_fields", range(len(layout)))
        return (list if isinstance(layout, list) else tuple)(map(inner, keys, layout))
    if layout is not None:
        names[layout] = path or "result"
    return layout


def _describe_graphs(b: ModelImporter) -> None:
    """An ``edge_index`` does not say how many nodes it has, but its uses do."""
    for argument in b.signature.inputs:
        path = argument.name
        if argument.source["kind"] != "edges" or b.trace.inputs.leaves[path].counts:
            continue
        src, dst = (b.node_counts.get((path, key)) for key in ("src", "dst"))
        counts = [dst if src is None else src, src if dst is None else dst]
        origins = [
            ({"kind": "constant", "value": int(count)}, str(count))
            if count is not None and count.is_Integer
            else b.origins.get(count, ({"kind": "size", "path": path}, "any nodes"))
            for count in counts
        ]
        text = f"the edges of {path}, from {origins[0][1]} to {origins[1][1]}"
        b.signature.describe(path, text, counts=[source for source, _ in origins])
