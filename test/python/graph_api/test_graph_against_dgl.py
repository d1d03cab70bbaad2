"""One script, run by real DGL and by ``python -m edgewise``."""

import math
from pathlib import Path

import pytest
from real_dgl import needs_dgl, ours_and_theirs


def differences(ours, theirs, place=""):
    if isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs):
        for index, pair in enumerate(zip(ours, theirs, strict=True)):
            yield from differences(*pair, f"{place}[{index}]")
    elif type(ours) is not type(theirs) or not (
        math.isclose(ours, theirs, abs_tol=1e-5) if isinstance(ours, float) else ours == theirs
    ):
        yield f"{place}: {ours} where DGL has {theirs}"


@needs_dgl
@pytest.mark.parametrize("script", ["dgl_calls.py", "dgl_typed_calls.py"])
def test_results_and_signatures_are_dgls(script):
    ours, theirs = ours_and_theirs(Path(__file__).with_name(script))
    assert ours.keys() == theirs.keys() and len(ours) > 300
    found = [next(differences(ours[call], theirs[call], f"{call} "), None) for call in theirs]
    assert not any(found), "\n".join(filter(None, found))
