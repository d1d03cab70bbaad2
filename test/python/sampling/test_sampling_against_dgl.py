"""One script, run by real DGL and by ``python -m edgewise``."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from commands import ROOT

DGL_PYTHON = ROOT / ".cache" / "dgl" / "bin" / "python"


@pytest.mark.slow
@pytest.mark.skipif(not DGL_PYTHON.exists(), reason="scripts/setup-dgl.sh installs real DGL")
def test_top_k_full_fanouts_blocks_and_signatures_are_dgls():
    # On more threads, DGL numbers a block's sources in any order.
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    script = Path(__file__).with_name("dgl_samples.py")
    ours, theirs = (
        json.loads(subprocess.check_output([*python, script], env=environment).splitlines()[-1])
        for python in ([sys.executable, "-m", "edgewise"], [DGL_PYTHON])
    )
    assert ours.keys() == theirs.keys() and len(ours) > 200
    assert not {name: (ours[name], theirs[name]) for name in ours if ours[name] != theirs[name]}
