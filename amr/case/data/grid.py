"""Text grids under a header: ESRI ASCII, and GeoClaw's topotypes 2 and 3, which put each value before its key."""

import math
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import numpy as np

from amr.case.data.files import chunks_of, line_at, lines_of
from amr.case.data.numbers import NO_DATA, is_number, not_a_number, number
from amr.case.data.raster import Raster, check_size
from amr.case.limits import MAX_TITLE_LINES
from amr.case.operations import Array

SPELLINGS = {
    "ncols": ("ncols", "mx"),
    "nrows": ("nrows", "my"),
    "xllcorner": ("xllcorner", "xllcenter", "xllcentre", "xlower"),
    "yllcorner": ("yllcorner", "yllcenter", "yllcentre", "ylower"),
    "cellsize": ("cellsize", "dx"),
    "dy": ("dy",),
    "nodata_value": ("nodata_value", "nodatavalue", "nodataval", "nodata", "no_data_value"),
}
KEYS = {spelling: key for key, spellings in SPELLINGS.items() for spelling in spellings}
REQUIRED = ("ncols", "nrows", "xllcorner", "yllcorner", "cellsize")


@dataclass(frozen=True)
class Entry:
    spelling: str
    values: list[float]
    line: int


Header = dict[str, Entry]


def read_header(text: bytes) -> tuple[Header, int] | None:
    """The entries of a grid's header and the offset of its values, or None if the text is no grid."""
    header: Header = {}
    start = len(text)
    for at, offset, line in islice(lines_of(text), MAX_TITLE_LINES):
        words = [word for word in re.split(r'[\s;=:"]+|(?<!\d),|,(?!\d)', line[:200].partition("#")[0].lower()) if word]
        names = [word for word in words if word in KEYS]
        values = [value for word in words if (value := number(word.replace(",", "."), ".")) is not None]
        if names and values and (words[0] in KEYS or is_number(words[0])) and len(values) <= 2:
            if header.setdefault(KEYS[names[0]], Entry(names[0], values, at)).line != at:
                raise ValueError(f"gives {names[0]} again on line {at}.")
        elif starts_values(words, len(values), header):
            start = offset
            break
    return (header, start) if len(header) > 1 and {"ncols", "nrows"} & header.keys() else None


def starts_values(words: list[str], numbers: int, header: Header) -> bool:
    """Whether a line with no known key holds values, perhaps with a slip among them, and is no title or other key."""
    if numbers == len(words):
        return numbers > (0 if header else 1)
    return header.keys() >= {*REQUIRED} and (is_number(words[0]) or 2 * numbers > len(words))


def read_grid(text: bytes, header: Header, start: int) -> Raster:
    if missing := [key for key in REQUIRED if key not in header]:
        raise ValueError(f"has a header without {missing[0]} and its value.")
    for key, entry in header.items():
        value = min(entry.values)
        counted = key in ("ncols", "nrows")
        if key != "nodata_value" and not all(map(math.isfinite, entry.values)):
            raise ValueError(f"has no finite {entry.spelling} on line {entry.line}.")
        if len(entry.values) > 1 and key != "cellsize":
            raise ValueError(f"has two values for {entry.spelling} on line {entry.line}.")
        if (value <= 0 and (counted or key in ("cellsize", "dy"))) or (counted and value % 1):
            rule = "a whole number above 0" if counted else "above 0"
            raise ValueError(f"has {entry.spelling} {value:g} on line {entry.line}. It must be {rule}.")
    columns, rows = (int(header[key].values[0]) for key in ("ncols", "nrows"))
    check_size((columns, rows))
    spacing = (header["cellsize"].values[0], header.get("dy", header["cellsize"]).values[-1])
    corners = (header["xllcorner"], header["yllcorner"])
    origin = [
        entry.values[0] + step / 2 * entry.spelling.endswith("corner")
        for entry, step in zip(corners, spacing, strict=True)
    ]
    values = read_values(text, start, columns, rows)
    no_data = header["nodata_value"].values[0] if "nodata_value" in header else NO_DATA
    # The lowest float32, a common mark, is written with more digits in some places than in others.
    values[(np.abs(values) > 1e38) if abs(no_data) > 1e38 else values == no_data] = np.nan
    return Raster(np.ascontiguousarray(values.reshape(rows, columns)[::-1].T), tuple(origin), spacing)


def commas_mark_decimals(sample: str, columns: int) -> bool:
    """Whether commas stand only within numbers. The count of the values, checked later, shows a wrong guess."""
    if re.search(r",\s|\s,|,[^\s;,]*,|,-|\.", sample):
        return False
    return columns != 2 or bool(re.search(r"\d[ \t;]+[-\d]", sample))


def read_values(text: bytes, start: int, columns: int, rows: int) -> Array:
    """All values in the order of the file, however they are spread over lines."""
    comma = text.find(b",", start)
    sample = text[max(start, comma - 2**12) : comma + 2**12].decode(errors="replace")
    decimal = "," if comma >= 0 and commas_mark_decimals(sample, columns) else "."
    spaces = str.maketrans({";": " ", '"': " "} | ({",": " "} if decimal == "." else {}))

    values, count = np.empty(min(columns * rows, len(text))), 0
    for offset, chunk in chunks_of(text, start, rb"\s"):
        piece = read_chunk(chunk.translate(spaces), decimal, text, offset)
        if count + len(piece) <= len(values):
            values[count : count + len(piece)] = piece
        count += len(piece)
    lengths = (len(line.translate(spaces).split()) for _, _, line in lines_of(text[start : start + 2**20]))
    if count != columns * rows:
        raise ValueError(
            f"has {count} values, but its header promises {columns} x {rows} = {columns * rows}."
            + odd_line(text, start, spaces, columns)
        )
    if columns != rows > 1 and set(islice(lengths, 2)) == {rows} and columns % rows:
        raise ValueError(
            f"has {rows} values on line {line_at(text, start)}, but ncols is {columns}. Swap it with nrows."
        )
    return values


def read_chunk(chunk: str, decimal: str, text: bytes, offset: int) -> Array:
    if chunk.strip():
        with suppress(ValueError):
            return np.loadtxt([chunk.replace(decimal, ".").replace("\n", " ")], comments=None, ndmin=1)
    values = []
    for at, line in enumerate(chunk.split("\n")):
        for word in line.partition("#")[0].split():
            if (value := number(word.replace(decimal, "."), ".")) is None:
                raise not_a_number(word, line_at(text, offset) + at, decimal)
            values.append(value)
    return np.array(values)


def odd_line(text: bytes, start: int, spaces: dict[int, str], columns: int) -> str:
    """A sentence on the first line that is not a whole row, if most lines are."""
    lines = ((at, line) for at, offset, line in lines_of(text) if offset >= start and line.strip())
    lengths = {at: len(line.translate(spaces).split()) for at, line in islice(lines, 20_000)}
    if lengths and Counter(lengths.values()).most_common(1)[0][0] == columns:
        for at, length in lengths.items():
            if length != columns:
                return f" Line {at} has {length}."
    return " Check ncols and nrows, and that the file is whole."
