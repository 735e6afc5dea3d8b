"""Dates and times of day, as loggers, spreadsheets and agencies write them."""

import re
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta, timezone
from functools import cache

import numpy as np

from amr.expressions.operations import Array
from amr.support.faults import shown

MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
DATE = (
    r"\d{4}(?P<a>[-/.])\d\d?(?P=a)\d\d?|\d\d?(?P<b>[-/.])\d\d?(?P=b)(?:\d{4}|\d\d)"
    rf"|\d\d?[-/ ]{MONTH}[-/ ](?:\d{{4}}|\d\d)|{MONTH} \d\d?,? \d{{4}}"
)
CLOCK = (
    r'(?:(?:T|[ \t,;|"]+)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))?(?: ?(?P<half>[ap])m\b)?)?'
    r"(?P<zone> ?(?:Z|UTC|GMT)\b(?:[-+]\d\d?(?::?\d\d)?)?|[-+]\d\d(?::?\d\d)?"
    r"| [-+]\d\d:\d\d| [-+][01]\d[034][05](?=[,;|\"]))?"
)
FIELDS = {"Y": r"\d{4}", "j": r"\d{1,3}", "b": MONTH, "B": MONTH, "p": "[ap]m", "f": r"\d+", "z": r"(?:Z|[-+][\d:]+)"}
FIELDS |= dict.fromkeys("ymdHIMS", r"\d\d?")


def stamp_pattern(date_format: str | None) -> re.Pattern[str]:
    """A date, with the time of day and the zone if those follow."""
    date = DATE
    if date_format:
        pieces = re.findall(r"%.|\s+|.", date_format)
        if unknown := [piece for piece in pieces if piece[0] == "%" and piece[1:] not in FIELDS]:
            raise ValueError(f"has {unknown[0]}, and the fields are {' '.join(f'%{name}' for name in FIELDS)}.")
        date = "".join(FIELDS[p[1]] if p[0] == "%" else r'[ \t,;|"]+' if p.isspace() else re.escape(p) for p in pieces)
    return re.compile(rf"(?<![\w.:/-])(?P<date>{date}){CLOCK}(?![\w.:/-])", re.IGNORECASE)


def formats_of(date: str) -> list[str]:
    """The ways in which a date could be meant."""
    first, mark = re.findall(r"(\w+)(\W)", date)[0]
    year = "%Y" if re.search(r"\d{4}", date) else "%y"
    if first.isalpha():
        return [f"{month} %d{',' * (',' in date)} %Y" for month in ("%b", "%B")]
    if re.search("[A-Za-z]", date):
        orders = [("%d", month, year) for month in ("%b", "%B")]
    elif len(first) == 4:
        orders = [("%Y", "%m", "%d")]
    else:  # points are never put after the month first
        orders = [("%d", "%m", year), *[("%m", "%d", year)] * (mark != "."), *[("%y", "%m", "%d")] * (year == "%y")]
    return [mark.join(order) for order in orders]


@cache
def zone_of(text: str | None) -> timezone | None:
    if not text:
        return None
    sign, hours, minutes = [*re.findall(r"([-+])(\d\d?):?(\d\d)?$", text), ("+", "0", "")][0]
    return timezone(int(f"{sign}1") * timedelta(hours=int(hours), minutes=int(minutes or 0)))


def moment_of(stamp: re.Match[str], day: datetime) -> datetime:
    hour, minute, second = int(stamp["hour"] or 0), int(stamp["minute"] or 0), float(stamp["second"] or 0)
    if minute > 59 or second >= 61 or (hour, minute, second) > (24, 0, 0) or (stamp["half"] and hour > 12):
        raise ValueError
    if stamp["half"]:
        hour = hour % 12 + 12 * (stamp["half"].lower() == "p")
    moment = day + timedelta(0, 3600 * hour + 60 * minute + second)
    return moment.replace(tzinfo=zone_of(stamp["zone"])) if stamp["zone"] else moment


def read_moments(stamps: Sequence[re.Match[str]], date_format: str, line: Callable[[int], int]) -> list[datetime]:
    days: dict[str, datetime] = {}
    moments = []
    for row, stamp in enumerate(stamps):
        try:
            if (date := stamp["date"]) not in days:
                days[date] = datetime.strptime(*(re.sub(r'[\s,;|"]+', " ", text) for text in (date, date_format)))
            moments.append(moment_of(stamp, days[date]))
        except (ValueError, OverflowError, re.error):
            raise Misread(
                f"has {shown(stamp[0])} on line {line(row)}, which is no time as {date_format} reads it.", row
            ) from None
    return moments


class Misread(ValueError):
    """A stamp that a format does not fit."""

    def __init__(self, message: str, row: int) -> None:
        super().__init__(message)
        self.row = row


def read_stamps(
    stamps: Sequence[re.Match[str]], date_format: str | None, line: Callable[[int], int]
) -> tuple[Array, datetime]:
    """Seconds since the earliest moment, and that moment. Day and month are told by what fits and keeps its order."""
    readings, faults = {}, []
    for candidate in [date_format] if date_format else formats_of(stamps[0]["date"]):
        try:
            moments = read_moments(stamps, candidate, line)
        except Misread as fault:
            faults.append(fault)
            continue
        zoned = [moment.tzinfo is not None for moment in moments]
        if any(zoned) and not all(zoned):
            lines = f"on line {line(zoned.index(True))}, but none on line {line(zoned.index(False))}"
            raise ValueError(f"has a time zone {lines}. Give one throughout.")
        start = min(moments)
        readings[candidate] = np.array([(moment - start).total_seconds() for moment in moments]), start
    if not readings:
        raise max(faults, key=lambda fault: fault.row)
    ordered = {
        name: (times, start)
        for name, (times, start) in readings.items()
        if (np.diff(times) >= 0).all() or (np.diff(times) <= 0).all()
    }
    (name, (times, start)), *others = (ordered or readings).items()
    for other, (other_times, other_start) in others:
        if other_start != start or (other_times != times).any():
            raise ValueError(
                f"has dates such as {stamps[0]['date']} on line {line(0)}, which can be read in more than one way. "
                f"Add date_format = {shown(name)} or date_format = {shown(other)}."
            )
    return times, start
