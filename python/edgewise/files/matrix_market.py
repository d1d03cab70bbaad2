"""Matrix Market files, which SciPy reads once their lines are known to be well formed.

SciPy stops at the first character that does not fit a number, so that it would take ``1,5`` for 1
and the line ``1 2.5 7`` for the entry (1, 2) with the value 0.5. It also trusts the size line.
"""

import io
import re
import reprlib
from typing import Any

import numpy as np

from edgewise.errors import DGLError
from edgewise.files.cells import REAL
from edgewise.files.contents import WEIGHT, Array, Contents, check_node_count

_BANNER = re.compile(r'^[ \t"]*%+ ?MatrixMarket(.*)', re.IGNORECASE | re.MULTILINE)
_BANNER_REACH = 2**16
_SIZE_LINE = re.compile(r"\n[ \t]*+[^%\n].*")
_BLANK_LINE = re.compile(r"\n[ \t]*+(?=\n)")
_INDEX = r"\+?+[0-9]++"
# The columns after an entry's indices, and what a message calls them.
_VALUES = {
    "pattern": [],
    "integer": [("INTEGER", "[-+]?+[0-9]++")],
    "unsigned-integer": [("INTEGER", _INDEX)],
    "real": [("NUMBER", REAL)],
    "double": [("NUMBER", REAL)],
    "complex": [("REAL", REAL), ("IMAGINARY", REAL)],
}


def find_banner(text: str) -> re.Match[str] | None:
    """The line that makes a text a Matrix Market file. Any lines above it are a title."""
    return _BANNER.search(text, 0, _BANNER_REACH)


def read(text: str, banner: re.Match[str], max_nodes: int | None) -> Contents:
    """A coordinate file's entries and then their mirror images, or an array's non-zeros."""
    size_line = _SIZE_LINE.search(text, banner.end())
    if not size_line:
        raise DGLError("the file ends before the line with the matrix's size")
    body = size_line.end()
    size_number = text.count("\n", 0, body) + 1
    size = re.sub(r"(?<=\s)\+(?=[0-9])", "", size_line[0])
    # Blank lines stand in for the title and the comments, so that SciPy's line numbers hold.
    header = f"%%MatrixMarket{banner[1].lower()}" + "\n" * (size_number - 2) + size
    try:
        rows, columns, entries, layout, field, symmetry = _scipy("mminfo", header + "\n")
    except DGLError as error:
        raise DGLError(
            f"the banner {banner[0]!r} or the size on line {size_number}, "
            f"{reprlib.repr(size_line[0].strip())}, is malformed: {error}"
        ) from error
    where = f"line {size_number}"
    if symmetry != "general" and rows != columns:
        raise DGLError(f"a {symmetry} matrix must be square, but {where} has {rows} x {columns}")
    if layout == "array":
        diagonal = -1 if symmetry == "skew-symmetric" else 1
        entries = rows * columns if symmetry == "general" else rows * (rows + diagonal) // 2
    found = text.count("\n", body + 1) - len(_BLANK_LINE.findall(text, body))
    if entries > found:
        raise DGLError(
            f"{where} claims {entries:,} entries, but only {found:,} lines follow; the file is "
            "cut short, or the claim is wrong"
        )
    check_node_count(max(rows, columns), entries, max_nodes, where)
    indices = [("ROW", _INDEX), ("COLUMN", _INDEX)] if layout == "coordinate" else []
    _check_lines(text, body, indices + _VALUES[field], f"{layout} {field}")
    if entries < found:
        raise DGLError(f"{where} claims {entries:,} entries, but {found:,} follow")

    src = dst = np.empty(0, np.int64)
    values = np.empty(0, np.int64 if "integer" in field else np.float64)
    if entries:  # SciPy divides by an array's number of rows.
        # SciPy takes neither a leading plus nor Fortran's exponents.
        numbers = text[body:].replace("+", "").replace("D", "e").replace("d", "e")
        matrix = _scipy("mmread", header + numbers, spmatrix=False)
        if layout == "array":
            src, dst = matrix.nonzero()
            values = matrix[src, dst]
        else:
            src, dst, values = matrix.row, matrix.col, matrix.data
            if symmetry != "general":
                _check_one_triangle(src[:entries], dst[:entries], symmetry)
    return Contents(src, dst, (rows, columns), {} if field == "pattern" else {WEIGHT: values})


def _scipy(function: str, text: str, **options: Any) -> Any:
    import scipy.io

    try:
        return getattr(scipy.io, function)(io.BytesIO(text.encode()), **options)
    except (ValueError, OverflowError) as error:
        raise DGLError(str(error).replace("Line ", "line ")) from error


def _check_lines(text: str, start: int, columns: list[tuple[str, str]], kind: str) -> None:
    entry = r"[ \t]++".join(pattern for _, pattern in columns)
    if other := re.compile(rf"\n(?![ \t]*+(?:{entry}[ \t]*+)?\n)(.+)").search(text, start):
        number = text.count("\n", 0, other.end()) + 1
        raise DGLError(
            f"line {number} is {reprlib.repr(other[1])}, but an entry of this {kind} matrix is "
            f"'{' '.join(name for name, _ in columns)}'"
        )


def _check_one_triangle(rows: Array, columns: Array, symmetry: str) -> None:
    """Mirroring a matrix that is stored whole would double its edges."""
    below, above = rows > columns, rows < columns
    if not below.any() or not above.any():
        return
    lower = set(zip(rows[below].tolist(), columns[below].tolist(), strict=True))
    for row, column in zip(rows[above].tolist(), columns[above].tolist(), strict=True):
        if (column, row) in lower:
            raise DGLError(
                f"a {symmetry} file holds one triangle, but this one has both the entries "
                f"({row + 1}, {column + 1}) and ({column + 1}, {row + 1}); if it holds the whole "
                "matrix, its banner must say general"
            )
