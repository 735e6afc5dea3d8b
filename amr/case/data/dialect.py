"""How a table is written: where its rows start, what separates their cells, and what marks decimals."""

import csv
import re
from dataclasses import dataclass
from itertools import islice, takewhile

from amr.case.data.files import lines_of
from amr.case.data.numbers import GAPS, decimal_mark, is_number
from amr.case.limits import MAX_TITLE_LINES

COMMENT = re.compile(rb"(?:#(?!N/A|[A-Z/0]+[!?])|//|%(?<![^\n]%)|!(?<![^\n]!))[^\n]*")
BLANK = ' \t,;|"'
LONGEST_LINE = 4096  # characters that are looked at to tell a title from a row


@dataclass(frozen=True)
class Dialect:
    separator: str | None  # None is any run of spaces and tabs
    decimal: str
    width: int  # the columns of numbers; notes may follow them
    line: int  # of the first row
    offset: int  # of the first row
    model: int  # the line that set the width
    headings: tuple[str, ...]  # the last lines above the rows

    def holds_data(self, line: str) -> bool:
        """Files that were joined together repeat their headings."""
        return bool(line.strip(BLANK)) and line not in self.headings

    def titles(self) -> list[str]:
        """A title for each column, without units, or none at all."""
        for heading in self.headings:
            line = re.sub(r"\([^)]*\)|\[[^]]*\]", "", heading.lstrip("#%!/ "))
            for titles in (split(line, self.separator), re.split(r"\s*\t\s*|\s{2,}", line.strip()), line.split()):
                if len(titles) == self.width or (len(titles) > self.width and self.separator in (",", ";", "|")):
                    return titles[: self.width]
        return []


def without_comments(text: bytes) -> bytes:
    return COMMENT.sub(b"", text) if any(mark in text for mark in b"#/%!") else text


def split(line: str, separator: str | None) -> list[str]:
    if separator is None:
        return [cell.strip('"') for cell in line.split()]
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]
    except csv.Error:
        return [line]


def separator_of(line: str) -> str | None:
    unquoted = re.sub(r'"[^"]*"', "0", line).strip()
    for separator in ";|":
        if separator in unquoted:
            return separator
    if "," in unquoted and (re.search(r",\s|\s,", unquoted) or not re.search(r"\d\s+[-+.\d]", unquoted)):
        return ","
    return "\t" if "\t" in unquoted and not re.search(r"\t\t|\d +[-+.\d]", unquoted) else None


def numeric(cell: str) -> bool:
    """Whether a cell is meant as a number, though it may not read as one."""
    return bool(re.match(r"[-+(]?[.,]?\d|#|[-+]?inf(inity)?$", cell, re.IGNORECASE)) or cell.lower() in GAPS


def row_width(line: str) -> int:
    """The columns of numbers in a line, or 0 if it is a title."""
    separator = separator_of(line)
    cells = split(line, separator)
    leading = list(takewhile(numeric, cells))
    if sum(map(is_number, leading)) < 2:
        return 0
    return len(leading) if separator or 2 * len(leading) > len(cells) else 0


def is_faulty_row(line: str, separator: str | None, width: int) -> bool:
    """Whether a line just above the rows is one of them with a slip in it, and so must not be skipped as a title."""
    cells = split(line, separator)
    numbers = [cell for cell in cells if is_number(cell)]
    if not numbers or (cells[0].isalpha() and not numeric(cells[0]) and all(map(str.isdecimal, numbers))):
        return False  # as in "Gauge 5"
    return len(numbers) == len(cells) or (len(numbers) >= width - 1 and (bool(separator) or len(cells) <= width + 1))


def no_rows(lines: list[str]) -> ValueError:
    for at, line in enumerate(lines, start=1):
        if found := re.match(r'\s*"?(\d+[-/.]\d+[-/.]\d+|\d+:\d\d)', line):
            return ValueError(
                f"has {found[1]} on line {at}, which is not a number. "
                "Write times as plain numbers, such as seconds since the start."
            )
    if not any(line.strip() for line in lines):
        return ValueError("is empty.")
    within = f" in its first {MAX_TITLE_LINES} lines" * (len(lines) > MAX_TITLE_LINES)
    return ValueError(f"has neither a grid's header nor a row that starts with two numbers{within}.")


def find_dialect(original: bytes, text: bytes, decimal: str | None) -> Dialect:
    """`text` is `original` without its comments, one of which may hold the titles."""
    lines, offsets = [], []
    for _, offset, line in islice(lines_of(text), MAX_TITLE_LINES + 1):
        lines.append(line[:LONGEST_LINE])
        offsets.append(offset)
        if width := row_width(lines[-1]):
            break
    else:
        raise no_rows(lines)
    separator, first = separator_of(lines[-1]), len(lines) - 1
    while first and is_faulty_row(lines[first - 1], separator, width):
        first -= 1
    if decimal is None:
        plain = separator == "," and text.find(b'"', offsets[first]) < 0
        cells = without_commas(text) if separator == "," and not plain else text
        decimal = "." if plain else decimal_mark(cells, offsets[first], semicolons=separator == ";")
    above = [line[:LONGEST_LINE] for _, _, line in islice(lines_of(original), first) if line.strip(BLANK)]
    return Dialect(separator, decimal, width, first + 1, offsets[first], len(lines), tuple(above[:-3:-1]))


def without_commas(text: bytes) -> bytes:
    """The text with a space for each comma outside quotes."""
    return re.sub(rb'("[^"\n]*")|,', lambda found: found[1] or b" ", text)
