"""Readers of single values: numbers, choices, points, expressions, names and sizes."""

import math
import re
import unicodedata
from collections.abc import Callable, Collection
from fractions import Fraction
from typing import Any, TypeVar

from amr.analysis.globe import turns_between
from amr.case.scope import Scope
from amr.expressions.expression import Expression, root_cells
from amr.support.faults import listed, read_each, shown
from amr.support.limits import MAX_NAME_BYTES
from amr.support.spelling import did_you_mean, loosely

Value = TypeVar("Value")

FILE_NAME = re.compile(r".*\.(asc|csv|dat|gz|nc|npy|tiff?|tt[123]|txt|xyz)", re.IGNORECASE)
UNITS = {"B": 1, "kB": 10**3, "KiB": 2**10, "MB": 10**6, "MiB": 2**20}
UNITS |= {"GB": 10**9, "GiB": 2**30, "TB": 10**12, "TiB": 2**40}


def expression(value: Any, scope: Scope, variables: Collection[str] = ()) -> Expression:
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        raise ValueError(f"must be a number or an expression in quotes, not {shown(value)}.")
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError(f"must be finite, not {value}.")
    cells = root_cells(*(scope.accepted.get(f"mesh.{key}", ()) for key in ("lower", "upper", "cells")))
    return Expression.parse(str(value), variables, scope.parameters, cells)


def rule(least: float, above: float) -> str:
    return f"above {above:g}" if above > -math.inf else f"{least:g} or more"


def real(value: Any, scope: Scope, above: float = -math.inf, least: float = -math.inf, most: float = math.inf) -> float:
    """A finite number, or a constant expression."""
    number = float(expression(value, scope).program[0])
    if number < least or number <= above:
        raise ValueError(f"must be {rule(least, above)}, not {number:.12g}.")
    if number > most:
        raise ValueError(f"must be at most {most:g}, not {number:.12g}.")
    return number


def bounded(
    value: Any, scope: Scope, variables: Collection[str], least: float = -math.inf, above: float = -math.inf
) -> Expression:
    """An expression in a place that could also take a file. If it is a constant, it keeps to a bound."""
    if isinstance(value, str) and FILE_NAME.fullmatch(value):
        raise ValueError(f"looks like the name of a file. Write {{ file = {shown(value)} }}.")
    result = expression(value, scope, variables)
    if result.constant is not None and (result.constant < least or result.constant <= above):
        raise ValueError(f"must be {rule(least, above)}, not {result.constant:.12g}.")
    return result


def integer(value: Any, scope: Scope, least: int = 0, most: int = 2**63 - 1) -> int:
    """A whole number, also when written as 128.0, 1e3 or "2^7"."""
    number = value if type(value) is int else real(value, scope)
    if number != int(number):
        raise ValueError(f"must be a whole number, not {number}.")
    if number < least:
        raise ValueError(f"must be {least} or more, not {shown(value)}.")
    if number > most:
        raise ValueError(f"must be at most {most}, not {shown(value)}.")
    return int(number)


def choice(value: Any, scope: Scope, among: Collection[str]) -> str:
    """One of some words, whatever its letter case and separators."""
    for word in among:
        if isinstance(value, str) and loosely(value) == loosely(word):
            return word
    raise ValueError(f"must be {listed(map(shown, among), 'or')}, not {shown(value)}.{did_you_mean(str(value), among)}")


def table(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError(f"must be a table, not {shown(value)}.")
    return value


def as_list(value: Any) -> list[Any]:
    """A single value stands for a list of one."""
    return list(value) if isinstance(value, list | tuple) else [value]


def per_axis(value: Any, scope: Scope, entry: Callable[[Any, Scope], Value]) -> tuple[Value, ...]:
    entries = as_list(value)
    if isinstance(value, dict) or (isinstance(value, str) and re.fullmatch(r"[^(,]*,.*|\([^,]*,.*\)", value)):
        raise ValueError(f"must be a list in square brackets, with one entry per axis, not {shown(value)}.")
    if not 1 <= len(entries) <= 3:
        raise ValueError(f"must have one, two or three entries, not {len(entries)}.")
    if len(entries) != (scope.axis_count or len(entries)):
        raise ValueError(f"must be a list with an entry for {listed(scope.axes)}, like the mesh, not {shown(value)}.")
    return tuple(read_each(dict(enumerate(entries)), lambda _, item: entry(item, scope)).values())


def point(value: Any, scope: Scope) -> tuple[float, ...]:
    return per_axis(value, scope, real)


def own_longitude(x: float, scope: Scope) -> float:
    """On the globe, the same meridian in the domain's convention: as near as can be to its middle."""
    if not scope.is_geographic:
        return x
    return x + float(turns_between(scope["mesh.lower"][0], scope["mesh.upper"][0], x))


def has_control_characters(text: str) -> bool:
    return any(unicodedata.category(letter) in ("Cc", "Cs", "Zl", "Zp") for letter in text)


def file_name(value: Any, scope: Scope) -> str:
    """A name for files and a folder, which cannot lead anywhere else."""
    if type(value) not in (str, int):
        raise ValueError(f"must be text in quotes, not {shown(value)}.")
    name = str(value).strip()
    if not name.strip(".") or re.search(r"[/\\]|^[A-Za-z]:", name) or has_control_characters(name):
        raise ValueError(f"must be a plain file name, with no folder or control character, not {shown(value)}.")
    if len(name.encode()) > MAX_NAME_BYTES:
        raise ValueError(f"is longer than {MAX_NAME_BYTES} bytes. Choose a shorter one.")
    return name


def byte_size(value: Any, scope: Scope) -> int:
    """A size with its unit. A bare number counts bytes, unless it is so small that a unit must be missing."""
    if type(value) in (int, float) and 10**6 <= value < 2**63:
        return int(value)
    units = {unit.lower(): size for unit, size in UNITS.items()}
    match = re.fullmatch(r"(\d{1,19}(?:\.\d{0,19})?|\.\d{1,19})\s*([a-z]+)", str(value).strip().lower())
    if not match or match[2] not in units:
        raise ValueError(f'must be a size with a unit, such as "8 GB" or "512 MiB", not {shown(value)}.')
    size = int(Fraction(match[1]) * units[match[2]])
    if not 0 < size < 2**63:
        raise ValueError(f"must be above 0 and below 2^63 bytes, not {shown(value)}.")
    return size


def size_text(size: int) -> str:
    """The shortest text that `byte_size` reads as `size`."""
    return min((f"{size // factor} {unit}" for unit, factor in UNITS.items() if size % factor == 0), key=len)
