"""How a table is written: where its rows start, what separates their cells, and what marks decimals."""

import re
from dataclasses import dataclass
from itertools import islice, takewhile

from amr.inputs.cells import looks_like_number, numeric, split
from amr.inputs.files import lines_of
from amr.inputs.numbers import decimal_mark, is_number
from amr.inputs.titles import is_unit, names_a_variable, titles_in
from amr.support.limits import MAX_TITLE_LINES

BLANK = ' \t,;|"'
LONGEST_LINE = 4096  # characters that are looked at to tell a title from a row
HEADINGS = 4  # lines above the rows that may hold titles, units or a rule


@dataclass(frozen=True)
class Dialect:
    separator: str | None  # None is any run of spaces and tabs
    decimal: str
    width: int  # the columns of numbers; notes may follow them
    line: int  # of the first row
    offset: int  # of the first row
    model: int  # the line that set the width
    headings: tuple[str, ...]  # the last lines above the rows, the nearest first

    def holds_data(self, line: str) -> bool:
        """Files that were joined together repeat their headings."""
        return bool(line.strip(BLANK)) and line not in self.headings


def separator_of(line: str) -> str | None:
    unquoted = re.sub(r'"[^"]*"', "0", line).strip()
    for separator in ";|":
        if separator in unquoted:
            return separator
    if "," in unquoted and (re.search(r",\s|\s,", unquoted) or not re.search(r"\d\s+[-+.\d]", unquoted)):
        return ","
    return "\t" if "\t" in unquoted and not re.search(r"\t\t|\d +[-+.\d]", unquoted) else None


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


def is_mistyped_row(line: str, separator: str | None, width: int) -> bool:
    """Whether a line has the cells of a row, and each is a number or nearly one."""
    cells = split(line, separator)
    written = [cell for cell in cells[:width] if cell]
    if len(written) < 2 or len(cells) < width or (len(cells) > width and not separator):
        return False
    return all(looks_like_number(cell) or (separator and re.match(r"[-+]?\.?\d", cell)) for cell in written)


def follows_titles(line: str, heading: str, separator: str | None, width: int) -> bool:
    """Whether a line with a number in it stands below the columns' titles, where only units are no row."""
    cells = split(line, separator)
    if not (re.match(r"[-+]?\.?\d", cells[0]) or any(map(is_number, cells))):
        return False
    if (cells[0] and is_unit(cells[0]) and not numeric(cells[0])) or names_a_variable(cells[:1]):
        return False
    if not separator and (len(cells) > width or re.fullmatch(r"[A-Z][a-z]{2,}:?", cells[0])):
        return False  # as in "Gauge 5", below "Time series"
    titles = [] if heading.lstrip().startswith(("#", "%", "!", "/")) else titles_in(heading, separator, width, ())
    return names_a_variable(titles) and not any(re.match(r"[-+]?\d", title) for title in titles)


def first_row(lines: list[str], separator: str | None, width: int) -> int:
    """Where the rows start, given that the last line is the first sound one."""
    first = len(lines) - 1
    above = [at for at, line in enumerate(lines[:first]) if line.strip(BLANK)]
    while above:
        at = above.pop()
        if not (
            (at == first - 1 and is_faulty_row(lines[at], separator, width))
            or is_mistyped_row(lines[at], separator, width)
            or (above and follows_titles(lines[at], lines[above[-1]], separator, width))
        ) or is_numbered_titles(lines[at], lines[first]):
            break
        first = at
    return first


def is_numbered_titles(line: str, following: str) -> bool:
    """Whether it is the ",0,1" that pandas writes above an index and columns without names."""
    return line == "".join(f",{at}" for at in range(line.count(","))) and following.startswith("0,")


def no_rows(lines: list[str]) -> ValueError:
    for at, line in enumerate(lines, start=1):
        if found := re.match(r'\s*"?(\d+[-/.]\d+[-/.]\d+|\d+:\d\d)', line):
            return ValueError(
                f"has {found[1]} on line {at}, which is not a number. "
                "Write times as seconds since the start, or with their dates, as in 2024-01-31 06:00."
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
        end = offset + len(line) + 1
        if (width := row_width(lines[-1])) and not is_numbered_titles(line, text[end : end + 2].decode("latin-1")):
            break
    else:
        raise no_rows(lines)
    separator = separator_of(lines[-1])
    first = first_row(lines, separator, width)
    if decimal is None:
        plain = separator == "," and text.find(b'"', offsets[first]) < 0
        cells = without_commas(text) if separator == "," and not plain else text
        decimal = "." if plain else decimal_mark(cells, offsets[first], semicolons=separator == ";")
    above = [line[:LONGEST_LINE] for _, _, line in islice(lines_of(original), first) if line.strip(BLANK)]
    return Dialect(separator, decimal, width, first + 1, offsets[first], len(lines), tuple(above[::-1][:HEADINGS]))


def without_commas(text: bytes) -> bytes:
    """The text with a space for each comma outside quotes."""
    return re.sub(rb'("[^"\n]*")|,', lambda found: found[1] or b" ", text)
