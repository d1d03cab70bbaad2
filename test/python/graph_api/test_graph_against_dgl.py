"""One script, run by real DGL and by ``python -m edgewise``."""

import json
import math
import subprocess
import sys
from pathlib import Path

import pytest
from commands import ROOT

DGL_PYTHON = ROOT / ".cache" / "dgl" / "bin" / "python"


def results_of(script, *interpreter):
    command = [*interpreter, Path(__file__).with_name(script)]
    return json.loads(subprocess.check_output(command, text=True).splitlines()[-1])


def differences(ours, theirs, place=""):
    if isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs):
        for index, pair in enumerate(zip(ours, theirs, strict=True)):
            yield from differences(*pair, f"{place}[{index}]")
    elif type(ours) is not type(theirs) or not (
        math.isclose(ours, theirs, abs_tol=1e-5) if isinstance(ours, float) else ours == theirs
    ):
        yield f"{place}: {ours} where DGL has {theirs}"


@pytest.mark.slow
@pytest.mark.skipif(not DGL_PYTHON.exists(), reason="scripts/setup-dgl.sh installs real DGL")
@pytest.mark.parametrize("script", ["dgl_calls.py", "dgl_typed_calls.py"])
def test_results_and_signatures_are_dgls(script):
    ours = results_of(script, sys.executable, "-m", "edgewise")
    theirs = results_of(script, DGL_PYTHON)
    assert ours.keys() == theirs.keys() and len(ours) > 300
    found = [next(differences(ours[call], theirs[call], f"{call} "), None) for call in theirs]
    assert not any(found), "\n".join(filter(None, found))
