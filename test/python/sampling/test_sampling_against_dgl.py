"""One script, run by real DGL and by ``python -m edgewise``."""

import os
from pathlib import Path

from real_dgl import needs_dgl, ours_and_theirs


@needs_dgl
def test_top_k_full_fanouts_blocks_and_signatures_are_dgls():
    # On more threads, DGL numbers a block's sources in any order.
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    script = Path(__file__).with_name("dgl_samples.py")
    ours, theirs = ours_and_theirs(script, env=environment)
    assert ours.keys() == theirs.keys() and len(ours) > 200
    assert not {name: (ours[name], theirs[name]) for name in ours if ours[name] != theirs[name]}
