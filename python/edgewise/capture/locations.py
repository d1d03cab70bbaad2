"""Finds the user's own line among the frames that led to an op."""

import os
import re
from collections.abc import Sequence

import torch

from edgewise.capture.builder import Location

_HERE = os.path.dirname(__file__)
_NOT_THE_USERS = (
    os.path.dirname(torch.__file__) + os.sep,
    _HERE + os.sep,
    os.path.join(os.path.dirname(_HERE), "passing") + os.sep,
    "<frozen ",
)


def user_location(frames: Sequence[Location]) -> Location | None:
    """The innermost frame outside PyTorch and the capture. The outermost frame comes first."""
    return next((f for f in reversed(frames) if not f.file.startswith(_NOT_THE_USERS)), None)


def parse_stack(stack: str | None) -> Location | None:
    """The same for a printed stack."""
    frames = re.findall(r'^ *File "(.*)", line (\d+), in ', stack or "", re.MULTILINE)
    return user_location([Location(file, int(line), 1) for file, line in frames])
