"""Each layer is exported with its own values, or refused."""

import pytest
import torch
from layer_cases import CASES, disturb, make_graph

import edgewise as ew

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("case", [case for case in CASES if case.graph != "edgeless"], ids=str)
def test_a_layer(tmp_path, case):
    layer, graph = disturb(case.make_layer(ew)).eval(), make_graph(ew, case.graph)
    inputs = case.make_inputs(graph)
    if "lstm" in case.args:
        with pytest.raises(ew.ExportError, match=r"\.py:\d+: "):
            ew.export(layer, graph, tmp_path, "native", kwargs=inputs)
        return
    loaded = ew.load(ew.export(layer, graph, tmp_path, "native", kwargs=inputs))
    with torch.no_grad():
        torch.testing.assert_close(
            loaded(graph, **inputs), layer(graph, **inputs), check_stride=False
        )
