"""Columns of numbers in text."""

import re
import warnings
from contextlib import suppress
from itertools import islice

import numpy as np

from amr.case.data.dialect import Dialect, find_dialect, numeric, split, without_comments
from amr.case.data.files import chunks_of, lines_of
from amr.case.data.numbers import NO_DATA, not_a_number, number
from amr.case.operations import Array

# The titles by which a column is known, wherever it stands.
TITLES = {
    "time": r"t|times?|seconds|secs?",
    "x": r"x|east|eastings?|lon|long|longitude|distance",
    "y": r"y|north|northings?|lat|latitude",
}


class Table:
    def __init__(self, original: bytes, decimal: str | None) -> None:
        self.text = without_comments(original)
        self.dialect = find_dialect(original, self.text, decimal)
        pieces, line = [], self.dialect.line
        for _, chunk in chunks_of(self.text, self.dialect.offset):
            pieces.append(read_rows(chunk, line, self.dialect))
            line += chunk.count("\n")
        self.rows = np.concatenate(pieces)  # NaN in gaps
        self.filled = [at for at, column in enumerate(self.rows.T) if not np.isnan(column).all()]

    def line(self, row: int) -> int:
        """The line of the file that a row came from."""
        lines = islice(lines_of(self.text), self.dialect.line - 1, None)
        return next(islice((at for at, _, line in lines if self.dialect.holds_data(line)), row, None))

    def columns(self, variables: tuple[str, ...], column: int | None) -> list[Array]:
        """A column for each variable, then the values. Variables come first unless the titles say otherwise."""
        count, wanted = len(self.filled), len(variables) + 1
        if count < wanted or (count > wanted and column is None):
            advice = f"Say which holds the values, as in column = {self.filled[-1] + 1}, counting from 1."
            if self.dialect.separator == ",":
                advice += " If commas mark decimals, separate the columns with semicolons."
            raise ValueError(
                f"has {count} columns from line {self.dialect.line} on, not {wanted}: {', '.join(variables)}, value."
                + f" {advice}" * (count > wanted)
            )
        words = [re.split(r"[^a-z]", title.lower().strip("_ "))[0] for title in self.dialect.titles()]
        known = [[at for at, word in enumerate(words) if re.fullmatch(TITLES[name], word)] for name in variables]
        order = [places[0] for places in known] if all(known) else self.filled[: len(variables)]
        others = [at for at in self.filled if at not in order]
        if column is not None and column - 1 not in others:
            raise ValueError(f"has no values in column {column}. Try column = {others[-1] + 1}, counting from 1.")
        for name, at in zip(variables, order, strict=True):
            if (gaps := np.isnan(self.rows[:, at])).any():
                raise ValueError(f"has no {name} on line {self.line(int(gaps.argmax()))}.")
        values = self.rows[:, others[0] if column is None else column - 1]
        return [*(self.rows[:, at] for at in order), np.where(values == NO_DATA, np.nan, values)]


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
    cells = [read_row(line, at, dialect) for at, line in numbered if dialect.holds_data(line)]
    return np.reshape(cells, (-1, dialect.width))


def read_row(line: str, at: int, dialect: Dialect) -> list[float]:
    mixed = dialect.separator == "\t" and line.count("\t") < dialect.width - 1  # spaces stand for some tabs
    cells = split(line, None if mixed else dialect.separator)
    values = []
    for cell in cells if dialect.separator is None else cells[: dialect.width]:
        value = number(cell, dialect.decimal)
        if value is None or np.isinf(value):
            raise not_a_number(cell, at, dialect.decimal)
        values.append(value)
    surplus = [cell for cell in cells[dialect.width :] if cell]
    if (surplus and numeric(surplus[0])) or (dialect.separator is None and len(cells) < dialect.width):
        advice = " If commas mark decimals, separate the columns with semicolons." * (dialect.separator == ",")
        raise ValueError(
            f"has {len(cells)} column{'s' * (len(cells) > 1)} on line {at}, "
            f"but {dialect.width} on line {dialect.model}.{advice}"
        )
    return values + [np.nan] * (dialect.width - len(values))
