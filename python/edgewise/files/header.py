"""Where an edge list's edges start, and which of its columns hold their ends."""

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from edgewise.errors import DGLError
from edgewise.files.cells import NUMBER_START
from edgewise.files.contents import WEIGHT
from edgewise.files.table import SPACES, Line, Lines

_NODE = "(node|vertex)?(n?id|idx|index|name)?"
# These match a column's name in lower case, without spaces and punctuation.
_ROLES = {
    "source": f"{_NODE}(src|source|from){_NODE}|(node|vertex|id)1|u|row",
    "destination": f"{_NODE}(dst|dest|destination|target|tgt|to){_NODE}|(node|vertex|id)2|v|col",
    "end": f"(head|tail){_NODE}",  # Fields disagree on which of these an edge starts from.
    "index": "|unnamed0",
    "row number": "id|index|idx|edgeid|eid",
    WEIGHT: "weights?",
}
# A name with one of these words is that of a time or a weight, and so of no end.
_MEASURE = re.compile(
    "(date|unix)?time(stamp|step)?s?|dates?|ts|year|month|week|day|hour|epoch|duration|weights?|wt"
    "|value|rating|score|count|amount|cost|distance|length|capacity|strength|probability"
)
_WORD = re.compile("[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
COLUMNS_HINT = "pass the sources' and the destinations' column, as in columns=(0, 1)"

FEW_ROWS = 10
"""In fewer, a pattern is likely chance."""


class Layout(NamedTuple):
    """``first`` is the first edge's position in ``Lines.head``. ``names`` are ``header``'s."""

    first: int
    header: Line | None = None
    names: Sequence[str] = ()


def role_of(name: str) -> str | None:
    """What a column of that name usually holds."""
    plain = re.sub(r"[\W_]", "", name.lower())
    for role, pattern in _ROLES.items():
        if re.fullmatch(pattern, plain):
            return role
    is_measure = any(_MEASURE.fullmatch(word.lower()) for word in _WORD.findall(name))
    return "measure" if is_measure or plain in ("t", "w") else None


def _roles(names: Sequence[str]) -> list[str | None]:
    """Only in pairs are these letters the ends: after u, i is an item, and t alone is a time."""
    roles, plain = [role_of(name) for name in names], [name.lower() for name in names]
    for first, second in ("ij", "ht"):
        if {first, second} <= set(plain) and not {"source", "destination", "end"} & set(roles):
            roles[plain.index(first)], roles[plain.index(second)] = "source", "destination"
    return roles


def names_both_ends(names: Sequence[str]) -> bool:
    """Whether these are a header's usual words."""
    roles = _roles(names)
    return {"source", "destination"} <= set(roles) or roles.count("end") == 2


def is_usual_header(names: Sequence[str]) -> bool:
    """Whether the words alone show a line to be a header."""
    return names_both_ends(names) or WEIGHT in map(role_of, names[2:])


def _names(lines: Lines, line: Line) -> list[str]:
    # Above numbers, tabs may separate names that have spaces.
    has_tabs = lines.sep == SPACES and "\t" in line.text
    return lines.filled_cells(line, "\t" if has_tabs else None)


def find_layout(lines: Lines, header: bool | None, as_names: bool) -> Layout:
    """Passes over titles and the header, but over no line that may be an edge with a slip in it."""
    if header is False:
        return Layout(0)
    if layout := _above_row_names(lines):
        return layout
    layout = (None if as_names else _above_numbers(lines)) or _above_names(lines)
    if layout.header:
        return layout
    if commented := _commented_header(lines, layout.first):
        return commented
    if header:
        first = max(layout.first, 1)
        return Layout(first, lines.head[first - 1], _names(lines, lines.head[first - 1]))
    return layout


def _above_row_names(lines: Lines) -> Layout | None:
    """R's ``write.table`` numbers the rows, in quotes by default, and names no such column."""
    rows = [lines.filled_cells(line) for line in lines.head]
    first = next((position for position, row in enumerate(rows) if row and row[0].isdigit()), 0)
    if not first or {len(row) - 1 for row in rows[first:]} != {len(rows[first - 1])}:
        return None
    header, names, labels = lines.head[first - 1], rows[first - 1], [row[0] for row in rows[first:]]
    counts = labels == [str(row + 1) for row in range(len(labels))]
    if header.text.startswith('"'):
        # If other numbers have quotes too, then these tell nothing.
        quoted = [re.findall(r'"([0-9]+)"', line.text) for line in lines.head[first:]]
        is_index = quoted == [[label] for label in labels] and len(set(labels)) == len(labels)
    else:
        is_index, counts = False, counts and names_both_ends(names)
    if len(names) > 1 and (is_index or (counts and len(labels) >= FEW_ROWS)):
        return Layout(first, header, ["", *names])
    return None


def _above_numbers(lines: Lines) -> Layout | None:
    rows = [_names(lines, line) for line in lines.head]
    first = next((position for position, row in enumerate(rows) if _starts_with_ids(row)), None)
    if first is None:
        return None
    if _is_pandas_numbering(rows[first]) and rows[-1][:1] != [""]:
        return Layout(first + 1, lines.head[first], rows[first])
    above = [Layout(first, lines.head[position], rows[position]) for position in range(first)]
    if above and is_usual_header(above[-1].names):
        return above[-1]
    width = len(lines.filled_cells(lines.head[first]))
    as_wide = [layout for layout in above if len(layout.names) == width]
    if len(as_wide) > 1:
        return None
    return as_wide[0] if as_wide and not _may_be_a_title(lines, as_wide[0]) else Layout(first)


def _starts_with_ids(cells: list[str]) -> bool:
    return any(map(NUMBER_START.match, [cell for cell in cells if cell][:2]))


def _is_pandas_numbering(names: list[str]) -> bool:
    """The header of a frame with an index, whose columns have no names."""
    return names[:1] == [""] and [n for n in names if role_of(n) != "index"][:2] == ["0", "1"]


def _may_be_a_title(lines: Lines, layout: Layout) -> bool:
    """Words with spaces between them name no field, unless they put the ends elsewhere."""
    is_prose = lines.sep == SPACES and layout.header is not None and "\t" not in layout.header.text
    return is_prose and role_of(layout.names[0]) in (None, "source", "index")


def _above_names(lines: Lines) -> Layout:
    widths = set()
    for position, line in enumerate(lines.head):
        names = _names(lines, line)
        if len(names) not in widths and is_usual_header(names):
            return Layout(position + 1, line, names)
        widths.add(len(names))
    return Layout(0)


def _commented_header(lines: Lines, first: int) -> Layout | None:
    """SNAP and ``numpy.savetxt`` write the header as the last comment above the edges."""
    edge = lines.head[first]
    for line in list(takewhile(lambda line: line.number < edge.number, lines.comments()))[-1:]:
        names = _names(lines, line._replace(text=line.text.lstrip()[1:].lstrip("#% \t")))
        if names_both_ends(names) and len(names) == len(lines.filled_cells(edge)):
            return Layout(first, line, names)
    return None


def chosen_ends(columns: Sequence[int | str], layout: Layout, width: int) -> tuple[int, int]:
    """The positions of the two columns that the user has named."""

    def position(column: int | str) -> int:
        if isinstance(column, str) and layout.names.count(column) == 1:
            return layout.names.index(column)
        if isinstance(column, int) and 0 <= column < width:
            return column
        known = f" or one of the names {list(layout.names)}" if layout.names else ""
        raise DGLError(f"a column must be a position below {width}{known}, got {column!r}")

    source, destination = map(position, columns)
    if source == destination:
        raise DGLError(f"columns must be two different ones, got {columns!r}")
    return source, destination


def named_ends(layout: Layout) -> tuple[int, int]:
    """The columns that the header calls source and destination, or else its first two."""
    roles = _roles(layout.names)

    def having(*wanted: str | None) -> list[int]:
        return [position for position, role in enumerate(roles) if role in wanted]

    sources, destinations = having("source"), having("destination")
    if len(sources) == len(destinations) == 1:
        return sources[0], destinations[0]
    free = having("source", "destination", "end", "row number", "measure", None)
    ends = having("end") if len(having("end")) == 2 else free[:2]
    is_clear = (
        len(ends) == 2
        and sources in ([], ends[:1])
        and destinations in ([], ends[1:])
        and (len(free) == 2 or roles[ends[0]] != "row number")
        and (
            all(roles[end] != "measure" for end in ends)
            or [layout.names[end].lower() for end in ends] in (["s", "t"], ["h", "t"])
        )
    )
    if not is_clear:
        raise DGLError(f"{layout.header} does not tell the edges' two ends; {COLUMNS_HINT}")
    return ends[0], ends[1]
