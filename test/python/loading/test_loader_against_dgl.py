"""One script, run by real DGL and by ``python -m edgewise``."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from commands import ROOT

DGL_PYTHON = ROOT / ".cache" / "dgl" / "bin" / "python"


@pytest.mark.slow
@pytest.mark.skipif(not DGL_PYTHON.exists(), reason="scripts/setup-dgl.sh installs real DGL")
def test_signatures_and_full_neighbourhoods_are_dgls():
    script = Path(__file__).with_name("loader_calls.py")
    ours, theirs = (
        json.loads(subprocess.check_output([*python, script], text=True).splitlines()[-1])
        for python in ([sys.executable, "-m", "edgewise"], [DGL_PYTHON])
    )
    assert len(theirs) == 26 and ours == theirs
