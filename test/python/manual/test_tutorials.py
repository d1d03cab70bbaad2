"""Runs the manual's tutorials. Their own assertions compare Edgewise with PyTorch."""

import os
import re
import subprocess
import warnings

import pytest
from commands import ROOT

import edgewise as ew

TUTORIALS = sorted((ROOT / "docs").glob("tutorial-*.md"))


@pytest.mark.parametrize("page", TUTORIALS, ids=lambda page: page.stem)
def test_a_tutorial_runs(page, tmp_path, monkeypatch, offline):
    text = page.read_text().replace("build/tutorial", os.path.relpath(tmp_path, ROOT))
    steps = re.findall(r"^## (Define|Compare|Time)", text, re.MULTILINE)
    assert steps == ["Define", "Compare", "Time"] and "assert_close" in text

    monkeypatch.chdir(ROOT)
    warnings.simplefilter("error", ew.FallbackWarning)
    names = {"__name__": "__main__"}
    for block in re.finditer(r"^```(python|sh)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        if block[1] == "sh":
            subprocess.run(["bash", "-e", "-c", block[2]], check=True)
        else:
            # Padded, so that a failure names the page's line.
            code = "\n" * text.count("\n", 0, block.start(2)) + block[2]
            exec(compile(code, page, "exec"), names)
