"""Draws a dataflow as SVG: its steps from top to bottom, and on their left what each one reads."""

import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple
from xml.etree import ElementTree

_COLUMNS, _CHARACTER, _LINE, _GAP = 84, 7.3, 16, 14
_MARGIN = 130
_KERNEL = {"fill": "#d3f0d8", "stroke": "#1a7f37", "stroke-width": 2}
_OTHER = {"fill": "#f6f8fa", "stroke": "#8c959f"}


class Box(NamedTuple):
    """A step. ``inputs`` has the positions of those that it reads."""

    title: str
    detail: str
    inputs: tuple[int, ...]
    is_kernel: bool


def _add(parent: ElementTree.Element, tag: str, **attributes: Any) -> ElementTree.Element:
    return ElementTree.SubElement(parent, tag, {k: str(v) for k, v in attributes.items()})


def _lines(text: str) -> list[str]:
    # XML has no way to write most control characters.
    return textwrap.wrap("".join(c if c.isprintable() else " " for c in text), _COLUMNS)


def draw(boxes: Sequence[Box]) -> str:
    """Kernels are green, and have the class "kernel"."""
    root = ElementTree.Element("svg", {"font-family": "monospace", "font-size": "12"})
    _add(root, "rect", width="100%", height="100%", fill="white")
    width, top = _COLUMNS * _CHARACTER + _LINE, float(_GAP)
    middles: list[float] = []
    for box in boxes:
        title = _lines(box.title)
        lines = title + _lines(box.detail)
        height = (len(lines) + 0.6) * _LINE
        group = _add(root, "g", **{"class": "kernel" if box.is_kernel else "pytorch"})
        style = _KERNEL if box.is_kernel else _OTHER
        _add(group, "rect", x=_MARGIN, y=top, width=width, height=height, rx=5, **style)
        for number, line in enumerate(lines, 1):
            color = "black" if number <= len(title) else "#57606a"
            _add(group, "text", x=_MARGIN + 8, y=top + number * _LINE, fill=color).text = line
        end = top + height / 2
        for start in (middles[source] for source in box.inputs):
            left = _MARGIN - min(_MARGIN, 6 * (end - start) ** 0.5)
            curve = f"M{_MARGIN} {start} C{left:.0f} {start} {left:.0f} {end} {_MARGIN - 6} {end}"
            _add(root, "path", d=curve, fill="none", stroke="#57606a")
        if box.inputs:
            _add(root, "path", d=f"M{_MARGIN} {end} l-7 -4 v8 z", fill="#57606a")
        middles.append(end)
        top += height + _GAP
    size = {"width": f"{_MARGIN + width + _GAP:.0f}", "height": f"{top:.0f}"}
    root.attrib.update(size, xmlns="http://www.w3.org/2000/svg")
    return ElementTree.tostring(root, encoding="unicode")
