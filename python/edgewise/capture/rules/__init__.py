"""How each ATen op becomes IR. ``RULES`` maps an overload to its rule."""

from edgewise.capture.rules import elementwise, layout, lookups, reductions
from edgewise.capture.rules.table import RULES

__all__ = ["RULES", "elementwise", "layout", "lookups", "reductions"]
