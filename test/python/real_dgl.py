"""Real DGL as an oracle. It needs an older PyTorch, so its scripts run in another Python."""

import json
import subprocess
import sys

import pytest
from commands import ROOT

DGL_PYTHON = ROOT / ".cache" / "dgl" / "bin" / "python"


def needs_dgl(test):
    reason = "scripts/setup-dgl.sh installs real DGL"
    return pytest.mark.slow(pytest.mark.skipif(not DGL_PYTHON.exists(), reason=reason)(test))


def json_from(*command, **options):
    """What a command prints last. DGL may greet before that."""
    return json.loads(subprocess.check_output(command, **options).splitlines()[-1])


def ours_and_theirs(script, **options):
    """The JSON that a script prints under ``python -m edgewise``, and under DGL."""
    pythons = [sys.executable, "-m", "edgewise"], [DGL_PYTHON]
    return [json_from(*python, script, **options) for python in pythons]
