"""Finds the user's own line among the frames that led to an op."""

import os
import re
from collections.abc import Sequence

import torch

from edgewise.ir_text import Location

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_LIBRARIES = (os.path.dirname(torch.__file__) + os.sep, _PACKAGE, "<frozen ")
# The layers are user functions like any other.
_LAYERS = _PACKAGE + "nn" + os.sep


def user_location(frames: Sequence[Location]) -> Location | None:
    """The innermost frame outside PyTorch and Edgewise. The outermost frame comes first."""
    own = [f for f in frames if f.file.startswith(_LAYERS) or not f.file.startswith(_LIBRARIES)]
    return own[-1] if own else None


def frames_of(stack: str | None) -> list[Location]:
    """Those of a printed stack."""
    frames = re.findall(r'^ *File "(.*)", line (\d+), in ', stack or "", re.MULTILINE)
    return [Location(file, int(line), 1) for file, line in frames]


def parse_stack(stack: str | None) -> Location | None:
    """``user_location`` of a printed stack."""
    return user_location(frames_of(stack))
