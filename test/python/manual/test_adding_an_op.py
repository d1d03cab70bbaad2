"""docs/adding-an-op.md against the code that it describes."""

import re
import warnings
from unittest import mock

import torch
from commands import ROOT

import edgewise as ew
from edgewise.capture.rules import RULES

PAGE = ROOT / "docs/adding-an-op.md"


def test_each_file_has_the_names_that_its_row_gives():
    rows = re.findall(r"^\|.*\| \[.*\]\(([^#)]+).*\) \| (.*`.*) \|$", PAGE.read_text(), re.M)
    assert len(rows) >= 25
    absent = [
        (path, name)
        for path, names in rows
        for name in re.findall("`(.*?)`", names)
        if name not in (PAGE.parent / path).read_text()
    ]
    assert not absent


def signed(u, v):
    return u.copysign(v) + 3 * v.copysign(-2)


def test_the_example_rule_compiles_its_op():
    (example,) = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)
    torch.manual_seed(0)
    g = ew.rand_graph(20, 100)
    x = g.ndata["x"] = torch.randn(20, 5, requires_grad=True)
    warnings.simplefilter("error", ew.FallbackWarning)
    with mock.patch.dict(RULES):
        exec(example, {})
        g.apply_edges(lambda edges: {"y": signed(edges.src["x"], edges.dst["x"])})
    src, dst = g.edges()
    actual, expected = g.edata["y"], signed(x[src], x[dst])
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(*(torch.autograd.grad(y.sum(), x) for y in (actual, expected)))
