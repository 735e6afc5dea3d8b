"""Numbers as programs and spreadsheets write them, with either decimal mark."""

import math
import re

from amr.inputs.files import line_at
from amr.support.faults import shown

PLAIN = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eEdD][-+]?\d+)?", re.ASCII)
GROUPED = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}([,' \u2019]\d{3})+(\.\d*)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}([.' \u2019]\d{3})+(,\d*)?"),
}
NO_DATA = -9999.0  # the usual mark, in a file that names none
GAPS = ("", "nan", "-nan", "+nan", "na", "n/a", "#n/a", "null", "none", "-", "*")

# A mark that cannot be one between thousands: three digits do not follow it, or 0 or four digits precede it.
DECIMAL = rb"M(?:(?!\d{3}(?![\deEdD]))(?=\d)|(?<=\d{4}M)|(?<=(?<![\d.,])0M))"


def number(word: str, decimal: str) -> float | None:
    """The value of a word: NaN if it marks a gap, and None if it is no number."""
    if word.lower() in GAPS:
        return math.nan
    if GROUPED[decimal].fullmatch(word):
        word = re.sub(rf"[^-+\d{decimal}]", "", word)
    elif decimal == "," and "." in word:
        return None
    word = word.replace(decimal, ".")
    return float(word.lower().replace("d", "e")) if PLAIN.fullmatch(word) else None


def is_number(word: str) -> bool:
    return word.lower() not in GAPS and any(number(word, mark) is not None for mark in ".,")


def not_a_number(word: str, line: int, decimal: str) -> ValueError:
    advice = "Correct it, or start the line with #."
    if is_number(word) and number(word, decimal) is None:
        advice = f"The decimal mark elsewhere is {shown(decimal)}: use one throughout."
    elif word.startswith(("#", "Err:")):
        advice = "A spreadsheet writes that for an error, or in a column that is too narrow. Correct it there."
    elif re.search(r"\d[-/:.]\d+[-/:.]\d|\d:\d", word):
        advice = "Write times as seconds since the start, or all with their dates, as in 2024-01-31 06:00."
    return ValueError(f"has {shown(word)} on line {line}, which is not a number. {advice}")


def decimal_mark(text: bytes, start: int, semicolons: bool) -> str:
    """The decimal mark of text in which commas do not separate values.

    Where semicolons do, points may stand between thousands, unless every number has one.
    """
    doubt = re.compile(rb",\d").search(text, start)
    if not doubt and semicolons and re.compile(rb"(?m)(^|;) *-?\d+ *(;|$)").search(text, start, start + 2**16):
        doubt = re.compile(rb"\.\d").search(text, start)
    if not doubt:
        return "."
    found = {mark: re.compile(DECIMAL.replace(b"M", re.escape(mark.encode()))) for mark in ".,"}
    for end in (start + 2**16, len(text)):
        places = {match.start(): mark for mark, pattern in found.items() if (match := pattern.search(text, start, end))}
        if places:
            return places[min(places)]
    if both := re.compile(rb"[.,]\d{3}([.,])\d").search(text, start):
        repeated = both[0][:1] == both[1]
        return "," if (both[1] == b",") != repeated else "."
    word = re.findall(rb"[-\d]*[.,]\d+", text[max(start, doubt.start() - 4) : doubt.start() + 4])[0].decode()
    raise ValueError(
        f"has {word} on line {line_at(text, doubt.start())}, where the mark may stand for decimals or thousands. "
        'Add decimal = "," or decimal = "." beside the file\'s name.'
    )
