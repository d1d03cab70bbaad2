"""Edge lists: a line for each edge, with its two ends and perhaps values."""

import re
import string
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from edgewise.base import NID
from edgewise.errors import DGLError
from edgewise.files.cells import NUMBER_START, edge_values, node_ids
from edgewise.files.contents import WEIGHT, Array, Contents, check_node_count
from edgewise.files.header import (
    COLUMNS_HINT,
    FEW_ROWS,
    Layout,
    chosen_ends,
    find_layout,
    is_usual_header,
    named_ends,
    names_both_ends,
    role_of,
)
from edgewise.files.table import SPACES, TITLE_HINT, Lines, Table
from edgewise.graphs.ids import as_count

_KONECT_BIPARTITE = re.compile(r"\s*%[ \t]*bip\b")
_NETWORKX_DATA = re.compile(r"[ \t,;|]\{'.*\}[ \t]*$")
_HEADER_HINT = "pass header=True if it names the columns, or header=False if it is an edge"


@dataclass(frozen=True)
class Options:
    """What ``read_graph`` takes for edge lists. None leaves the choice to the file."""

    bipartite: bool | None
    relabel: bool
    names: bool
    header: bool | None
    columns: Sequence[int | str] | None
    sep: str | None
    comments: str | None
    skip_lines: int

    def __post_init__(self) -> None:
        as_count(self.skip_lines, "skip_lines")
        for name in "bipartite", "names", "header":
            if not isinstance(value := getattr(self, name), bool | None):
                raise DGLError(f"{name} must be True or False, got {value!r}")
        if not isinstance(self.comments, str | None):
            raise DGLError(f"comments must be a string of characters, got {self.comments!r}")
        sep, columns = self.sep, self.columns
        if sep is not None and sep not in list("\t " + string.punctuation.replace('"', "")):
            raise DGLError(f"sep must be a tab, a space or one punctuation mark, got {sep!r}")
        if columns is not None and not (isinstance(columns, tuple | list) and len(columns) == 2):
            raise DGLError(f"columns must be a pair (sources, destinations), got {columns!r}")


@dataclass
class TwoSided(Contents):
    """Edges whose destinations have ids of their own. The other node data is the sources'."""

    dst_fields: dict[str, Array] = field(default_factory=dict)
    dst_names: list[str] | None = None


def read(text: str, options: Options, max_nodes: int | None) -> Contents:
    """The edges in a text whose lines all end in a line feed."""
    comments = "#%" if options.comments is None else options.comments
    lines = Lines(text, options.sep, comments, options.skip_lines)
    if not lines.head:
        raise DGLError("the file has no edges, only comments and blank or skipped lines")
    _check_no_dictionaries(lines)
    layout = find_layout(lines, options.header, options.names)
    if layout.first == len(lines.head):
        if next(lines.filled(lines.head[-1].number + 1), None):
            raise DGLError(f"the edges must start within {layout.first} lines; pass skip_lines")
        return Contents(np.empty(0, np.int64), np.empty(0, np.int64), (0, 0))
    edges = _EdgeList(lines, layout, options, max_nodes)
    is_bipartite = _KONECT_BIPARTITE.match(text) if options.bipartite is None else options.bipartite
    return edges.two_sided() if is_bipartite else edges.contents()


def _check_no_dictionaries(lines: Lines) -> None:
    """Under a header and between separators, a dictionary is a column of text like any other."""
    if "{'" not in lines.text or not (lines.sep == SPACES or lines.head[0].text.endswith("}")):
        return
    for line in lines.filled():
        if _NETWORKX_DATA.search(line.text):
            raise DGLError(
                f"{line} has a dictionary of attributes, as NetworkX's write_edgelist writes; "
                "write the file with nx.write_weighted_edgelist, or pass write_edgelist data=False "
                "or the attributes' names"
            )


class _EdgeList:
    def __init__(
        self, lines: Lines, layout: Layout, options: Options, max_nodes: int | None
    ) -> None:
        self._lines, self._layout, self._options = lines, layout, options
        self._max_nodes = max_nodes
        self._notes: list[str] = []
        first = lines.head[layout.first]
        model = layout.header or first
        width = len(layout.names or lines.filled_cells(first))
        if width < 2:
            raise DGLError(
                f"{model} has one column, and an edge needs two. If the separator is not "
                f"{lines.sep!r}, pass sep. {TITLE_HINT}"
            )
        self._table = Table(lines, first, width, model)

    def contents(self) -> Contents:
        ends = self._ends()
        ids, names = node_ids(self._table, ends, self._options.names)
        if names is None:
            self._check_first_row_is_no_size(ids)
        else:
            self._check_first_row_of_names(ids, names)
        ids, count, node_fields = self._numbered(ids, names)
        fields = self._fields(ends, has_names=names is not None)
        shape = (count, count)
        return Contents(ids[:, 0], ids[:, 1], shape, fields, node_fields, names, self._notes)

    def two_sided(self) -> TwoSided:
        ends = self._ends()
        (src, src_names), (dst, dst_names) = (
            node_ids(self._table, (end,), self._options.names) for end in ends
        )
        if src_names and dst_names:
            ids = np.hstack([src, dst + len(src_names)])
            self._check_first_row_of_names(ids, src_names + dst_names)
        elif not src_names and not dst_names:
            self._check_first_row_is_no_size(np.hstack([src, dst]))
        src, rows, src_fields = self._numbered(src, src_names)
        dst, columns, dst_fields = self._numbered(dst, dst_names)
        fields = self._fields(ends, has_names=bool(src_names and dst_names))
        edges = src[:, 0], dst[:, 0], (rows, columns), fields
        return TwoSided(*edges, src_fields, src_names, self._notes, dst_fields, dst_names)

    def _numbered(self, ids: Array, names: list[str] | None) -> tuple[Array, int, dict[str, Array]]:
        """The nodes that the ids stand for, their number and their fields."""
        count, originals = int(ids.max()) + 1, None
        if names is not None:
            self._check_comments_are_no_edges()
            self._notes += _lookalikes(names)
            originals = np.arange(count)
        elif not self._options.relabel:
            what = f"the id {count - 1}, with relabel=False,"
            check_node_count(count, len(ids), self._max_nodes, what)
        elif count > ids.size or not np.bincount(ids.ravel()).all():
            ids, originals = _relabelled(ids)
            count = len(originals)
        return ids, count, {} if originals is None else {NID: originals}

    def _doubt(self, message: str) -> None:
        if len(self._table) >= FEW_ROWS:
            raise DGLError(message)
        self._notes.append(message)

    def _ends(self) -> tuple[int, int]:
        table, layout = self._table, self._layout
        if self._options.columns is not None:
            return chosen_ends(self._options.columns, layout, table.width)
        if not layout.header and table.width > 3:
            raise DGLError(f"{table.line(0)} has {table.width} unnamed columns; {COLUMNS_HINT}")
        ends = named_ends(layout) if layout.header else (0, 1)
        if ends == (0, 1) and not names_both_ends(layout.names) and self._may_have_an_index():
            self._doubt(
                f"the first column counts the rows from {table.line(0)} on, so it may be an "
                f"index and not the sources; {COLUMNS_HINT}"
            )
        return ends

    def _may_have_an_index(self) -> bool:
        table = self._table
        if table.width < 3 or len(table) < 2 or is_usual_header(self._layout.names):
            return False
        first, second, third = map(table.values, range(3))
        counts = first.dtype == np.int64 and first[0] in (0, 1) and (np.diff(first) == 1).all()
        return bool(counts) and second.dtype == third.dtype

    def _check_first_row_is_no_size(self, ids: Array) -> None:
        if self._options.header is not None or self._layout.header or len(ids) < 3:
            return
        last = self._table.values(self._table.width - 1)[0]
        nodes = ids[0, 0] if self._table.width == 2 else ids[0].max()
        if last == len(ids) - 1 and nodes >= ids[1:].max():
            self._doubt(
                f"{self._table.line(0)} may be the numbers of nodes and edges; pass "
                "skip_lines to leave it out, or header=False if it is an edge"
            )

    def _check_first_row_of_names(self, ids: Array, names: list[str]) -> None:
        """Among names, only its words tell a header or a title from an edge."""
        if self._options.header is not None:
            return
        lines, layout = self._lines, self._layout
        if is_usual_header(layout.names):
            if repeated := set(layout.names).intersection(names):
                row = int((ids == names.index(min(repeated))).any(axis=1).argmax())
                raise DGLError(
                    f"{layout.header} looks like a header, but {self._table.line(row)} has "
                    f"{min(repeated)!r} as a node; {_HEADER_HINT}"
                )
            return
        message = f"cannot tell what {lines.head[0]} is; {_HEADER_HINT}. {TITLE_HINT}"
        if layout.first:
            raise DGLError(message)
        cells = lines.filled_cells(lines.head[0])
        later = ids[1:][(ids[1:] != ids[0]).any(axis=1)]
        signs = np.isin(ids[0], later).sum() + sum(bool(NUMBER_START.match(c)) for c in cells)
        if not signs:
            raise DGLError(message)
        if signs == 1 and lines.sep == SPACES:  # A title may have a number, or a node's name.
            self._doubt(message)

    def _check_comments_are_no_edges(self) -> None:
        if self._options.comments is not None:
            return
        for line in self._lines.comments():
            cells = self._lines.filled_cells(line)
            is_edge = len(cells) == self._table.width and re.match(r"[#%][^\s#%]", cells[0])
            if is_edge and not is_usual_header(cells):
                raise DGLError(
                    f"{line} may be a comment or an edge from {cells[0]!r}; pass "
                    f"comments={cells[0][0]!r} or comments=''"
                )

    def _fields(self, ends: tuple[int, int], has_names: bool) -> dict[str, Array]:
        table, header = self._table, self._layout.names
        fields = {}
        for column in sorted(set(range(table.width)) - set(ends)):
            name = header[column] if header else f"column{column}"
            if role_of(name) == "index" or (not header and column < min(ends)):
                continue
            if role_of(name) == WEIGHT or (not header and (table.width, column) == (3, 2)):
                name = WEIGHT
            values = edge_values(table, column)
            if isinstance(values, int):
                self._leave_out(column, name, values, has_names)
            elif name in fields:
                raise DGLError(f"{self._layout.header} has two columns for the field {name!r}")
            else:
                fields[name] = values
        return fields

    def _leave_out(self, column: int, name: str, row: int, has_names: bool) -> None:
        """Text makes no field. But weights with a slip in them are an error."""
        texts = self._table.texts(column)
        if texts.eq("").all():
            return
        fault = f"{self._table.line(row)} has {texts[row]!r}, which is no number"
        if name == WEIGHT and (self._layout.header or texts.str.match(NUMBER_START).any()):
            raise DGLError(f"{fault}, as its weight; write numbers as in -1234.5")
        if has_names and not self._layout.header and self._options.columns is None:
            raise DGLError(f"{self._table.line(0)} has three names; {COLUMNS_HINT}")
        label = repr(name) if self._layout.header else column
        self._notes.append(f"column {label} is left out, since {fault}")


def _lookalikes(names: list[str]) -> list[str]:
    """A note on the first two names that may be one node, typed in two ways."""
    seen: dict[str, str] = {}
    for name in names:
        plain = " ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".")
        if (other := seen.setdefault(plain, name)) != name:
            return [f"the names {other!a} and {name!a} look alike, but are different nodes"]
    return []


def _relabelled(ids: Array) -> tuple[Array, Array]:
    import pandas

    codes, originals = pandas.factorize(ids.ravel(), sort=True)
    return codes.reshape(ids.shape), originals
