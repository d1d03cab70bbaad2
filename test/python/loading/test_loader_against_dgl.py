"""One script, run by real DGL and by ``python -m edgewise``."""

from pathlib import Path

from real_dgl import needs_dgl, ours_and_theirs


@needs_dgl
def test_signatures_and_full_neighbourhoods_are_dgls():
    script = Path(__file__).with_name("loader_calls.py")
    ours, theirs = ours_and_theirs(script)
    assert len(theirs) == 26 and ours == theirs
