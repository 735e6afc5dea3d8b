"""Columns of numbers in text, under any titles and with any of the usual separators."""

import csv
import re
import warnings
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import numpy as np

from amr.case.data.files import chunks_of, line_at, lines_of
from amr.case.data.numbers import GAPS, decimal_mark, is_number, not_a_number, number
from amr.case.limits import MAX_TITLE_LINES
from amr.case.operations import Array

COMMENT = re.compile(rb"(?:#(?!N/A|[A-Z/0]+[!?])|//|%(?<![^\n]%)|!(?<![^\n]!))[^\n]*")
BLANK = ' \t,;|"'
NO_DATA = -9999.0

# The titles by which a column is known, wherever it stands.
TITLES = {
    "t": r"t|times?|seconds|secs?",
    "x": r"x|east|eastings?|lon|long|longitude|distance",
    "y": r"y|north|northings?|lat|latitude",
}


@dataclass(frozen=True)
class Table:
    rows: Array  # NaN in gaps
    titles: list[str]  # of the columns, or empty
    text: bytes
    start: int  # the offset of the first row
    heading: str  # the line of titles, which may come again

    def line(self, row: int) -> int:
        """The line of the file that a row came from."""
        first = line_at(self.text, self.start)
        lines = (at for at, _, line in lines_of(self.text) if at >= first and holds_data(line, self.heading))
        return next(islice(lines, int(row), None))

    def columns(self, variables: str, column: int | None) -> list[Array]:
        """A column for each variable, then the values. Variables come first unless the titles say otherwise."""
        width, wanted = self.rows.shape[1], len(variables) + 1
        names = " ".join(variables).replace("t", "time")
        if width < wanted or (width > wanted and column is None):
            advice = "Say which holds the values, as in column = 3, counting from 1." if width > wanted else ""
            advice = advice or "Add the missing one."
            raise ValueError(f"has {width} columns on line {self.line(0)}, not {wanted}: {names} value. {advice}")
        words = [re.split(r"[^a-z]", title.lower().strip("#_ "))[0] for title in self.titles]
        known = [[at for at, word in enumerate(words) if re.fullmatch(TITLES[name], word)] for name in variables]
        order = [places[0] for places in known] if all(known) else list(range(len(variables)))
        others = [at for at in range(width) if at not in order]
        if column is not None and column - 1 not in others:
            raise ValueError(f"has no values in column {column}: it has {width} columns, with {names} among them.")
        for name, at in zip(variables, order, strict=True):
            if not (finite := np.isfinite(self.rows[:, at])).all():
                raise ValueError(f"has no {name.replace('t', 'time')} on line {self.line(int(finite.argmin()))}.")
        values = self.rows[:, others[0] if column is None else column - 1]
        return [*(self.rows[:, at] for at in order), np.where(values == NO_DATA, np.nan, values)]


def holds_data(line: str, heading: str) -> bool:
    return bool(line.strip(BLANK)) and line != heading


def split(line: str, separator: str | None) -> list[str]:
    """The cells of a line. A separator of None is any run of spaces and tabs."""
    if separator is None:
        return [cell.strip('"') for cell in line.split()]
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    except csv.Error:
        return [line]


def separator_of(line: str) -> str | None:
    unquoted = re.sub(r'"[^"]*"', "0", line).strip()
    for separator in ";|":
        if separator in unquoted:
            return separator
    if "," in unquoted and (re.search(r",\s|\s,", unquoted) or len(unquoted.split()) == 1):
        return ","
    return "\t" if "\t" in unquoted and not re.search(r"\t\t|[^\s] +[^\s]", unquoted) else None


def first_row(text: bytes) -> tuple[int, int, str]:
    """The first line that is mostly numbers, so that a slip in it is reported and not skipped as a title."""
    for at, offset, line in islice(lines_of(text), MAX_TITLE_LINES + 1):
        cells = split(line, separator_of(line)) if line.strip(BLANK) else []
        filled = [cell for cell in cells if cell]
        numeric = [bool(re.match(r"[-+]?[.,]?\d", cell)) or cell.lower() in GAPS for cell in filled]
        mostly = any(map(is_number, filled)) and 2 * sum(numeric) > len(filled)
        if mostly and len(cells) > 1 and (len(filled) > 1 or not cells[-1]):
            return at, offset, line
    raise ValueError(
        f"has neither a grid's header nor a row of two or more numbers in its first {MAX_TITLE_LINES} lines."
    )


def read_table(original: bytes, decimal: str | None) -> Table:
    text = COMMENT.sub(b"", original) if any(mark in original for mark in b"#/%!") else original
    first, start, line = first_row(text)
    separator = separator_of(line)
    if decimal is None:
        decimal = "." if separator == "," and b'"' not in text else decimal_mark(quoted_only(text, start, separator), 0)
    above = [title for _, _, title in islice(lines_of(original), first - 1) if title.strip(BLANK)]
    heading = above[-1] if above else ""

    pieces, at = [], first
    for _, chunk in chunks_of(text, start):
        if len(piece := read_rows(chunk, at, Dialect(separator, decimal, heading, first, len(split(line, separator))))):
            pieces.append(piece)
        at += chunk.count("\n")
    rows = np.concatenate(pieces)
    used = np.flatnonzero(~np.isnan(rows).all(axis=0))  # a spreadsheet may save empty columns
    titles = next(filter(None, (titles_in(title, separator, rows.shape[1]) for title in above[:-3:-1])), [])
    rows = rows if len(used) == rows.shape[1] else rows[:, used]
    return Table(rows, [titles[at] for at in used] if titles else [], text, start, heading)


def quoted_only(text: bytes, start: int, separator: str | None) -> bytes:
    """The rows on their own lines, without the commas that separate cells."""
    body = text[start:] if b"," in text else b""
    if separator == ",":
        body = re.sub(rb'("[^"\n]*")|,', lambda found: found[1] or b" ", body)
    return b"\n" * (line_at(text, start) - 1) + body


def titles_in(line: str, separator: str | None, width: int) -> list[str]:
    line = re.sub(r"\([^)]*\)|\[[^]]*\]", "", line.lstrip("#%!/"))
    choices = (split(line, separator), re.split(r"\s*\t\s*|\s{2,}", line.strip()), line.split()) if line else ()
    return next((titles for titles in choices if len(titles) == width), [])


@dataclass(frozen=True)
class Dialect:
    separator: str | None
    decimal: str
    heading: str
    first: int  # the line of the first row
    width: int


def read_rows(chunk: str, first: int, dialect: Dialect) -> Array:
    """NumPy reads clean text. Whatever it refuses is read cell by cell, which also finds the line at fault."""
    if dialect.decimal == "." or ("." not in chunk and dialect.separator != ","):
        with suppress(ValueError), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of a chunk with no rows
            lines = chunk.replace(dialect.decimal, ".").split("\n")
            rows = np.loadtxt(lines, delimiter=dialect.separator, comments=None, ndmin=2)
            if rows.shape[1] == dialect.width and not np.isinf(rows).any():
                return rows
    numbered = enumerate(chunk.split("\n"), start=first)
    return np.array([read_row(line, at, dialect) for at, line in numbered if holds_data(line, dialect.heading)])


def read_row(line: str, at: int, dialect: Dialect) -> list[float]:
    cells = split(line, dialect.separator)
    if dialect.separator == "\t" and " " in line.strip() and not all(map(is_number, filter(None, cells))):
        cells = split(line, None)
    values = []
    for cell in cells:
        value = number(cell, dialect.decimal)
        if value is None or np.isinf(value):
            raise not_a_number(cell, at, dialect.decimal)
        values.append(value)
    if any(cells[dialect.width :]) or (dialect.separator is None and len(cells) < dialect.width):
        advice = " If commas mark decimals, separate the columns with semicolons." * (dialect.separator == ",")
        raise ValueError(f"has {len(cells)} columns on line {at}, but {dialect.width} on line {dialect.first}.{advice}")
    return (values + [np.nan] * dialect.width)[: dialect.width]
