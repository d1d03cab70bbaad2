"""The tables of names in docs/dgl.md, against Edgewise and against real DGL."""

import functools
import re
from pathlib import Path

from commands import ROOT
from real_dgl import DGL_PYTHON, json_from, needs_dgl

import edgewise as ew

# For these, the table of missing names is complete.
COMPLETE = ["dgl", "dgl.DGLGraph", "dgl.nn", "dgl.ops", "dgl.sampling", "dgl.transforms"]


def listed(heading):
    """Each name in a section's table, with the module or class that has it."""
    section = (ROOT / "docs/dgl.md").read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    rows = re.findall(r"^\| .* \| `(dgl.*?)` \| (.*) \|$", section, re.MULTILINE)
    assert len(rows) == section.count("\n| ") - 1
    return {(place, name) for place, names in rows for name in re.findall(r"`(\w+)`", names)}


def is_in_edgewise(place, name):
    return hasattr(functools.reduce(getattr, place.split(".")[1:], ew), name)


PRESENT, MISSING = listed("What exists"), listed("What is missing")


def test_the_names_listed_as_present_exist():
    assert {entry for entry in PRESENT if not is_in_edgewise(*entry)} == set()


def test_the_names_listed_as_missing_do_not():
    assert {entry for entry in MISSING if is_in_edgewise(*entry)} == set()


@needs_dgl
def test_the_names_are_dgls_and_no_missing_one_is_left_out():
    places = {place for place, _ in PRESENT | MISSING}.union(COMPLETE)
    theirs = json_from(DGL_PYTHON, Path(__file__).with_name("dgl_names.py"), *places)
    unknown = {(place, name) for place, name in PRESENT | MISSING if name not in theirs[place]}
    assert unknown == set()

    # DGL has many of its names in several places. One mention serves them all.
    mentioned = {name for _, name in PRESENT | MISSING}
    left_out = {
        (place, name)
        for place in COMPLETE
        for name, module in theirs[place].items()
        if re.match(r"dgl\.(?!_ffi|backend)", module or "") and not name.startswith("_")
        if name not in mentioned and not is_in_edgewise(place, name)
    }
    assert left_out == set()
