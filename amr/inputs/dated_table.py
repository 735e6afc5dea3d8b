"""A table whose rows have a date and a time of day, in one cell or in two, among any other cells."""

import math
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from itertools import islice

import numpy as np

from amr.inputs.cells import split, without_comments
from amr.inputs.dates import read_stamps, stamp_pattern
from amr.inputs.dialect import BLANK, HEADINGS, LONGEST_LINE, row_width, separator_of
from amr.inputs.files import line_at, lines_of
from amr.inputs.labels import Labels
from amr.inputs.nodata import Marks
from amr.inputs.numbers import decimal_mark, is_number, not_a_number, number
from amr.inputs.series import Series, checked_series
from amr.inputs.titles import is_index_title, unit_of
from amr.support.faults import listed, shown
from amr.support.limits import MAX_SERIES_ROWS, MAX_TITLE_LINES

STAMP, REST = "0\x01", "0\x02"  # stand for a row's date, and for each further cell of its time
ZONE_NAME = re.compile(r"[A-Z]{1,3}[SDE]T|GMT|UTC|MES?Z")
HASHED_DATE = re.compile(rb'(?m)^"?(#{3,})"?[ \t,;|]+"?[-+]?\d[-\d.,;:|" \t]*$')  # a spreadsheet's, and no comment
LIKE_DATE = re.compile(r"\w{1,4}[-/.]\w{1,3}[-/.]\d")


def masked(line: str, stamp: re.Match[str]) -> str:
    """The line with a mark in place of its stamp. The quotes and separators within the stamp are kept."""
    inner = re.findall(r'"?[,;|\t]+"?', stamp[0].replace(", ", " ") if re.match(r"[A-Za-z]", stamp[0]) else stamp[0])
    return line[: stamp.start()] + STAMP + "".join(gap + REST for gap in inner) + line[stamp.end() :]


def has_dates(text: bytes) -> bool:
    """Whether more of its first lines have a date, and a number beside it, than are plain rows of numbers."""
    pattern, dated, plain = stamp_pattern(None), 0, 0
    for _, _, line in islice(lines_of(without_comments(text[: 2**20])), MAX_TITLE_LINES + 1):
        if stamp := pattern.search(line := line[:LONGEST_LINE]):
            dated += bool(re.search(r"\d", line[: stamp.start()] + line[stamp.end() :]))
        else:
            plain += row_width(line) > 0
    return dated > plain


class DatedTable:
    """Columns are counted as the file has them: with spaces between them, a date and its time are two."""

    def __init__(
        self, original: bytes, decimal: str | None, date_format: str | None, places: Mapping[str, int]
    ) -> None:
        if wrong := [name for name in places if name != "time"]:
            raise ValueError(f"has dates, and so is a series. Remove {wrong[0]}_column.")
        text, self.pattern = without_comments(original), stamp_pattern(date_format)
        if text.count(b"\n") - text.count(b"\n\n") > MAX_SERIES_ROWS + MAX_TITLE_LINES:
            raise ValueError(f"has over {MAX_SERIES_ROWS} rows, which is the limit for a series. Thin it.")
        if hashes := HASHED_DATE.search(original):
            raise not_a_number(hashes[1].decode(), line_at(original, hashes.start()), ".")
        lines = [line[:LONGEST_LINE] for line in text.decode(errors="replace").split("\n")]
        first = self.find_rows(lines[: MAX_TITLE_LINES + 100], places.get("time"), date_format)
        above = [line for _, _, line in islice(lines_of(original), first) if line.strip(BLANK)]
        self.headings = above[::-1][:HEADINGS]
        self.lines, self.rows, stamps = [], [], []
        for at, line in enumerate(lines[first:], start=first + 1):
            if not line.strip(BLANK) or line in self.headings:
                continue
            if not (row := self.row_of(line)):
                raise ValueError(
                    f"has no date in column {self.column + 1} of line {at}: {shown(line)}. "
                    "Correct it, or start the line with #."
                )
            self.lines.append(at)
            stamps.append(row[0])
            self.rows.append(row[1])
        self.check_clocks(stamps)
        self.times, self.start = read_stamps(stamps, date_format, self.lines.__getitem__)
        self.decimal = decimal

    def cells_of(self, line: str, stamp: re.Match[str], separator: str | None) -> list[str]:
        if separator is None:  # every word of the stamp is a column
            words = " ".join([STAMP, *[REST] * (len(stamp[0].split()) - 1)])
            return split(line[: stamp.start()] + words + line[stamp.end() :], None)
        return split(masked(line, stamp), separator)

    def row_of(self, line: str) -> tuple[re.Match[str], list[str]] | None:
        for stamp in self.pattern.finditer(line):
            if (cells := self.cells_of(line, stamp, self.separator))[self.column : self.column + 1] == [STAMP]:
                return stamp, cells
        return None

    def find_rows(self, lines: list[str], column: int | None, date_format: str | None) -> int:
        """Settle the separator and the column of dates by what most lines have, and return the first row's index."""
        forms: Counter[tuple[str | None, int]] = Counter()
        for line in lines:
            for stamp in self.pattern.finditer(line):
                plain = masked(line, stamp).replace("\x01", "").replace("\x02", "")
                separator = "\t" if "\t" in plain.strip() else separator_of(self.pattern.sub("0", plain))
                if STAMP in (cells := self.cells_of(line, stamp, separator)):
                    forms[separator, cells.index(STAMP)] += 1
        wanted = [form for form, _ in forms.most_common() if column in (None, form[1] + 1)]
        if not wanted:
            form = f" of the form {shown(date_format)}" * bool(date_format)
            raise ValueError(f"has no dates{form}{f' in column {column}' * bool(column)}.")
        self.separator, self.column = wanted[0]
        if rivals := [at + 1 for _, at in wanted[1:] if forms[self.separator, at] > max(1, forms[wanted[0]] / 2)]:
            raise ValueError(
                f"has dates in columns {self.column + 1} and {rivals[0]}. "
                f"Say which holds the time, as in time_column = {self.column + 1}, counting from 1."
            )
        rows = {at: row[1] for at, line in enumerate(lines) if (row := self.row_of(line))}
        first = next((at for at, cells in rows.items() if any(map(is_number, cells))), min(rows))
        while first and (
            self.row_of(lines[first - 1])
            or LIKE_DATE.match("".join(split(lines[first - 1], self.separator)[self.column : self.column + 1]))
        ):
            first -= 1  # a row without a value, or with a slip in its date, is no title
        return first

    def check_clocks(self, stamps: list[re.Match[str]]) -> None:
        if not stamps[0]["hour"] and (clocks := [cell for cell in self.rows[0] if re.match(r"\d\d?:\d\d", cell)]):
            raise ValueError(
                f"has the time {clocks[0]} apart from its date on line {self.lines[0]}. Put it in the next column."
            )
        after = self.column + 1 + self.rows[0].count(REST)
        if ZONE_NAME.fullmatch(zone := "".join(self.rows[0][after : after + 1])):
            for at, row in zip(self.lines, self.rows, strict=True):
                if (other := "".join(row[after : after + 1])) != zone:
                    raise ValueError(
                        f"changes from {zone} to {shown(other)} on line {at}. "
                        "Save it in one time zone, or with offsets such as -05:00."
                    )

    def titles(self) -> list[str]:
        """With the units that stand on a line below them."""
        readings = [split(heading.lstrip("#%!/ "), self.separator) for heading in self.headings[:2]]
        fitting = [cells for cells in readings if len(cells) == len(self.rows[0])][::-1]
        if len(fitting) == 2:
            return [
                title if unit_of(title) else f"{title}({unit.strip('()[]')})"
                for title, unit in zip(*fitting, strict=True)
            ]
        return fitting[0] if fitting else [""] * len(self.rows[0])

    def value_column(self, column: int | None) -> int:
        """The one column of numbers after the date, or else before it."""
        sample = self.rows[:: len(self.rows) // 1000 + 1]
        filled = sorted({at for row in sample for at, cell in enumerate(row) if is_number(cell)})
        if column is not None and column - 1 in filled:
            return column - 1
        titles = self.titles()
        before = [at for at in filled if at < self.column]
        # Before the date stand the numbers of rows and of stations. Any other could be the values.
        rivals = [at for at in before if len({row[at] for row in sample}) > 1 and not self.counts(at, titles[at])]
        likely = rivals + [at for at in filled if at > self.column] or before
        if column is None and len(likely) == 1:
            return likely[0]
        if not filled:
            raise ValueError(f"has no numbers beside its dates, from line {self.lines[0]} on.")
        advice = " If commas mark decimals, separate the columns with semicolons." * (self.separator == ",")
        raise ValueError(
            f"has numbers in column{'s' * (len(filled) > 1)} {listed(str(at + 1) for at in filled)}. "
            f"Say which holds the values, as in column = {likely[-1] + 1}, counting from 1.{advice}"
        )

    def counts(self, at: int, title: str) -> bool:
        cells = [row[at] for row in self.rows[:100]]
        return all(map(str.isdecimal, cells)) and is_index_title(title) and set(np.diff(list(map(int, cells)))) == {1}

    def series(self, column: int | None, nodata: Marks) -> Series:
        at = self.value_column(column)
        widths = Counter(map(len, self.rows))
        cells = ["".join(row[at : at + 1]) for row in self.rows]
        usual = widths.most_common(1)[0][0]
        model = next(row for row in self.rows if len(row) == usual)
        for line, row in zip(self.lines, self.rows, strict=True) if len(widths) > 1 else ():
            # Between spaces, a missing number would let the next one slide into its place.
            is_short = self.separator is None and sum(map(is_number, row)) < sum(map(is_number, model))
            if any(map(is_number, row[usual:])) or (is_short and at < len(row) < usual):
                raise ValueError(f"has {len(row)} columns on line {line}, but {usual} on most.")
        by_line = dict(zip(self.lines, cells, strict=True))
        text = "\n".join(by_line.get(line, "") for line in range(1, self.lines[-1] + 1)).encode()
        decimal = self.decimal or decimal_mark(text, 0, semicolons=self.separator == ";")
        values = [number(cell, decimal) for cell in cells]
        for line, cell, value in zip(self.lines, cells, values, strict=True):
            if value is None or math.isinf(value):
                raise not_a_number(cell, line, decimal)
        labels = Labels(value_unit=unit_of("".join(self.titles()[at : at + 1])))
        series = checked_series(self.times, np.array(values), nodata, labels, self.lines.__getitem__)
        return replace(series, start=self.start)
