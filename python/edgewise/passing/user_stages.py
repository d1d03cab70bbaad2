"""The regions that user functions stand for."""

from collections.abc import Sequence

from torch import Tensor

from edgewise.capture.builder import NotCompilable
from edgewise.passing.call import Frames, Phase, UserFunction
from edgewise.passing.plan import Stage
from edgewise.structure import Structure

_UNCAPTURED = NotCompilable("user functions are not captured")


def stage_for(
    function: UserFunction, phase: Phase, frames: Frames, structure: Structure
) -> tuple[Stage | NotCompilable, Sequence[Tensor]]:
    """The function's stage, and the tensors that it closes over."""
    return _UNCAPTURED, ()
