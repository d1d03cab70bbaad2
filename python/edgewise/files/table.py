"""The lines of an edge list as a table, which pandas reads and whose rows know their lines."""

import csv
import io
import re
import reprlib
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from edgewise.errors import DGLError

SPACES = " "
"""The separator that stands for any run of spaces and tabs."""
TITLE_HINT = "If the line is a title, start it with # or pass skip_lines"

_SEPARATORS = "\t;,|"  # The first that a line has is its separator: others may be in a number.
_HEAD_LINES = 100
_INDEX_HINT = ". If the first column is an index, name it so, or write with R's row.names=FALSE"
_SPACED_NUMBERS = re.compile(r"[-+.0-9eE \t]+|[0-9]+ +[0-9]+ [^\t]*")
_SPREADSHEET_ERROR = r"#(?:N/A|[A-Z/0]+[!?])"


class Line(NamedTuple):
    """A line's number, from 1, and its text."""

    number: int
    text: str

    def __str__(self) -> str:
        return f"line {self.number} ({reprlib.repr(self.text)})"


class Lines:
    """A text's lines, and the separator that most of the first ones have."""

    def __init__(self, text: str, sep: str | None, comments: str, skip_lines: int) -> None:
        # Every line follows a line feed, which patterns find faster than they do a line's start.
        self.text = "\n" + text
        self._skip_lines = skip_lines
        mark = f"(?!{_SPREADSHEET_ERROR})[{re.escape(comments)}]" if comments else "(?!)"
        self._comment = rf"[ \t]*+{mark}.*"
        blank = f'[ "{re.escape(_SEPARATORS + (sep or ""))}]*+'
        self.ignored = f"(?:{self._comment}|{blank})"
        self.head = list(islice(self.filled(), _HEAD_LINES))
        votes = Counter(_separator(line.text) for line in reversed(self.head))
        del votes[""]
        self.sep = sep or max(votes, key=votes.__getitem__, default=SPACES)

    def _matching(self, pattern: str, start: int = 1) -> Iterator[Line]:
        number = position = 0
        for match in re.finditer(rf"\n({pattern})", self.text):
            number += self.text.count("\n", position, match.start(1))
            position = match.start(1)
            if number >= start and number > self._skip_lines:
                yield Line(number, match[1])

    def filled(self, start: int = 1) -> Iterator[Line]:
        """The lines from the number ``start`` on that are neither blank nor comments."""
        return self._matching(rf"(?!{self.ignored}\n).+", start)

    def comments(self) -> Iterator[Line]:
        """The comment lines."""
        return self._matching(self._comment)

    def cells(self, line: Line, sep: str | None = None) -> list[str]:
        """A line's cells, as pandas splits them."""
        sep = sep or self.sep
        text = line.text.replace("\t", " ").strip(" ") if sep == SPACES else line.text
        try:
            cells = next(csv.reader([text], delimiter=sep, skipinitialspace=True))
        except csv.Error as error:
            raise DGLError(f"{line} cannot be split into columns: {error}") from error
        return [cell.strip() for cell in cells]

    def filled_cells(self, line: Line, sep: str | None = None) -> list[str]:
        """``cells``, without the empty ones at the end."""
        cells = self.cells(line, sep)
        while cells and not cells[-1]:
            cells.pop()
        return cells


def _separator(line: str) -> str:
    """What a line seems to be split by, which is nothing if it has one cell."""
    unquoted = re.sub(r'"[^"]*"', "x", line).strip()
    sep = next((sep for sep in _SEPARATORS + SPACES if sep in unquoted), "")
    return SPACES if sep and _SPACED_NUMBERS.fullmatch(unquoted) else sep


def _fills(frame: Any, width: int) -> bool:
    """Whether every row ends with that many cells."""
    is_empty = frame.iloc[:, width - 1 :].eq("").to_numpy()
    return bool(is_empty.size and not is_empty[:, 0].any() and is_empty[:, 1:].all())


class Table:
    """The lines from ``first`` on, which must each have ``width`` cells, as ``model`` has."""

    def __init__(self, lines: Lines, first: Line, width: int, model: Line) -> None:
        import pandas

        self._lines, self._first, self._model, self.width = lines, first, model, width
        body = "\n" + lines.text.split("\n", first.number)[-1]
        self._body = re.sub(rf"\n{lines.ignored}(?=\n)", "", body)[1:].encode()
        try:
            frame = self._parse()
        except (pandas.errors.ParserError, pandas.errors.EmptyDataError):
            frame = None
        # pandas fills up a short line, and lets a quote run on into the next one.
        num_lines = self._body.count(b"\n")
        if frame is None or len(frame) != num_lines or not _fills(frame, width):
            self._check_lines()
            try:
                frame = self._parse(usecols=range(width))
            except ValueError as error:
                raise DGLError(f"the lines from {first} on are no table: {error}") from error
            if len(frame) != num_lines:
                raise DGLError(f"a quote after {first} is not closed on its own line")
        self._frame = frame

    def __len__(self) -> int:
        return len(self._frame)

    def _parse(self, **options: Any) -> Any:
        import pandas

        return pandas.read_csv(
            io.BytesIO(self._body),
            sep=r"\s+" if self._lines.sep == SPACES else self._lines.sep,
            header=None,
            skipinitialspace=True,
            na_filter=False,
            low_memory=False,
            **options,
        )

    def _check_lines(self) -> None:
        for line in self._lines.filled(self._first.number):
            # A cell that is still open takes in whatever is added to its line.
            if '"' in line.text:
                longer = line._replace(text=f"{line.text}{self._lines.sep}.")
                if self._lines.cells(longer)[-1] != ".":
                    raise DGLError(f"{line} has a quote that it does not close")
            cells = self._lines.cells(line)
            if len(cells) < self.width or any(cells[self.width :]):
                count = len(self._lines.filled_cells(line))
                lacks_a_name = line == self._first != self._model and count == self.width + 1
                raise DGLError(
                    f"{line} has {count} column{'s' * (count != 1)}, but {self._model} has "
                    f"{self.width}. If one of them is no edge, start it with #"
                    + _INDEX_HINT
                    * lacks_a_name
                )

    def line(self, row: int) -> Line:
        """Where a row came from."""
        return next(islice(self._lines.filled(self._first.number), row, None))

    def values(self, column: int) -> Any:
        """A column as a NumPy array, of the dtype that pandas finds."""
        return self._frame[column].to_numpy()

    def texts(self, column: int) -> Any:
        """A column as it is written, as a pandas series of strings."""
        return self._parse(usecols=[column], dtype=object)[column].str.strip()
