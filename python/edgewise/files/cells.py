"""Node ids and edge values from a table's columns, with none rounded or made up."""

import re
import reprlib
from decimal import Decimal, InvalidOperation
from typing import NoReturn

import numpy as np

from edgewise.errors import DGLError
from edgewise.files.contents import Array
from edgewise.files.table import TITLE_HINT, Table

_MANTISSA = r"[-+]?+(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)"
_DECIMAL = rf"{_MANTISSA}(?:[eE][-+]?+[0-9]++)?+"
# Fortran starts a double's exponent with D.
REAL = rf"(?:{_MANTISSA}(?:[eEdD][-+]?+[0-9]++)?+|[-+]?+(?i:nan|inf(?:inity)?+))"
NUMBER_START = re.compile(r"[-+\u2212(]?\.?\d")

_DRESSED_NUMBER = re.compile(r"\W*\d+(,\d+)?\W*")  # As in the lines (0, 1) and 0,0;1,0.
_NAMES_HINT = "to take all ids as names, pass names=True"
_LEAST_SHORTENED = 10**6  # printf's %g keeps six digits, and so does a spreadsheet's 1.23457E+11.


def node_ids(table: Table, ends: tuple[int, ...], as_names: bool) -> tuple[Array, list[str] | None]:
    """The ids in columns that share them, and the sorted names if they are positions in those."""
    import pandas

    if not as_names and all(table.values(end).dtype == np.int64 for end in ends):
        ids = np.stack([table.values(end) for end in ends], axis=1)
        if ids.min() >= 0:
            return ids, None
    written = np.stack([table.texts(end).to_numpy(object) for end in ends], axis=1)
    codes, distinct = pandas.factorize(written.ravel())
    texts: list[str] = distinct.tolist()
    codes = codes.reshape(-1, len(ends))

    def refuse(code: int, reason: str) -> NoReturn:
        row = int((codes == code).any(axis=1).argmax())
        hint = "" if row else f". {TITLE_HINT}; if it names the columns, pass header=True"
        raise DGLError(f"{table.line(row)}: the id {reprlib.repr(texts[code])} {reason}{hint}")

    if "" in texts:
        refuse(texts.index(""), "is empty")
    is_number = np.array([bool(re.fullmatch(_DECIMAL, text)) for text in texts])
    if as_names or not is_number.any():
        for code, text in enumerate(() if as_names else texts):
            if _DRESSED_NUMBER.fullmatch(text):
                refuse(code, f"is not a plain number; {_NAMES_HINT}")
        order = np.array(sorted(range(len(texts)), key=texts.__getitem__))
        return order.argsort()[codes], sorted(texts)
    if not is_number.all():
        if is_number[codes].mean() < 0.5:
            refuse(int(is_number.argmax()), f"is a number among names; {_NAMES_HINT}")
        refuse(int(is_number.argmin()), f"is no number, as others are; {_NAMES_HINT}")
    some_are_plain = any(text.isdigit() for text in texts)
    numbers = np.empty(len(texts), np.int64)
    for code, text in enumerate(texts):
        if fault := _fault_of_id(text, some_are_plain):
            refuse(code, f"{fault}; {_NAMES_HINT}")
        numbers[code] = int(Decimal(text))
    return numbers[codes], None


def _fault_of_id(text: str, some_are_plain: bool) -> str | None:
    try:
        number = Decimal(text)
    except InvalidOperation:
        return "has an exponent out of range"
    if number < 0:
        return "is negative"
    if number >= 2**63:
        return "does not fit int64"
    if number != number.to_integral_value():
        return "is not a whole number"
    lacks_digits = int(number.as_tuple().exponent) > 0 and number >= _LEAST_SHORTENED
    if lacks_digits or (number >= 2**53 and not text.lstrip("+").isdigit()):
        return "was written as a float, which may have rounded it"
    if some_are_plain and re.fullmatch(r"[1-9][0-9]{0,2}\.000", text):
        return "may have a decimal point or a thousands separator"
    return None


def edge_values(table: Table, column: int) -> Array | int:
    """A column as int64 or float64, or else the first row that holds no number."""
    values: Array = table.values(column)
    if values.dtype in (np.int64, np.float64):
        return values
    texts = table.texts(column)
    is_number = texts.str.fullmatch(REAL).to_numpy(bool)
    if not is_number.all():
        return int(is_number.argmin())
    if values.dtype == np.uint64:
        return values
    return np.array(texts.str.replace("[dD]", "e", regex=True), object).astype(np.float64)
