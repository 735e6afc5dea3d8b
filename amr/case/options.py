"""The options beside a file's name, and their readers."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from amr.case.scope import Scope
from amr.case.values import as_list, choice, has_control_characters, integer, real
from amr.inputs.dates import stamp_pattern
from amr.inputs.files import find_file
from amr.inputs.raster import NEAREST
from amr.inputs.transforms import wkt_of
from amr.support.faults import shown
from amr.support.limits import MAX_CRS_LENGTH
from amr.support.spelling import loosely

MAX_MARKS = 16
LONGEST_NAME = 256


def file_path(value: Any, scope: Scope) -> Path:
    if not isinstance(value, str) or not value.strip() or has_control_characters(value):
        raise ValueError(f"must be a path in quotes, with / between folders, not {shown(value)}.")
    return find_file(value.strip(), scope.folders)


def decimal_mark(value: Any, scope: Scope) -> str:
    if value not in (".", ","):
        raise ValueError(f'must be "." or ",", not {shown(value)}.')
    return value


def truth_value(value: Any, scope: Scope) -> bool:
    if not isinstance(value, bool):
        raise ValueError(f"must be true or false, without quotes, not {shown(value)}.")
    return value


def nodata_marks(value: Any, scope: Scope) -> tuple[float, ...]:
    if len(marks := as_list(value)) > MAX_MARKS:
        raise ValueError(f"has {len(marks)} marks, and the limit is {MAX_MARKS}.")
    return tuple(real(mark, scope) for mark in marks)


def fill_value(value: Any, scope: Scope) -> float | str:
    return NEAREST if isinstance(value, str) and loosely(value) == NEAREST else real(value, scope)


def short_text(value: Any, scope: Scope) -> str:
    if not isinstance(value, str) or not 0 < len(value) <= LONGEST_NAME:
        raise ValueError(f"must be text in quotes, of 1 to {LONGEST_NAME} characters, not {shown(value)}.")
    return value


def date_format(value: Any, scope: Scope) -> str:
    stamp_pattern(text := short_text(value, scope))
    fields = re.findall("%(.)", text)
    if len(set(fields)) < len(fields) or not {"y", "Y"} & set(fields) or not {"d", "j"} & set(fields):
        raise ValueError(f'must place the day, month and year once each, as "%d/%m/%Y" does, not {shown(value)}.')
    return text


def projection_name(value: Any, scope: Scope) -> str:
    """A bare number is an EPSG code."""
    if type(value) not in (int, str) or len(name := str(value).strip()) > MAX_CRS_LENGTH:
        raise ValueError(
            f'must be a code such as "EPSG:32756", or a PROJ string or WKT of at most {MAX_CRS_LENGTH:,} characters, '
            f"not {shown(value)}."
        )
    wkt_of(name := f"EPSG:{name}" if name.isdecimal() else name)
    return name


OPTIONS: dict[str, Callable[[Any, Scope], Any]] = {
    "file": file_path,
    "scale": real,
    "fill": fill_value,
    "variable": short_text,
    "date_format": date_format,
    "crs": projection_name,
    "outside": partial(choice, among=("wall", "outlet")),
    "nodata": nodata_marks,
    **dict.fromkeys(("column", "time_column", "temperature_column", "x_column", "y_column"), partial(integer, least=1)),
    "log": truth_value,
    "add": truth_value,
    "floor": partial(real, above=0),
    "decimal": decimal_mark,
    "along": lambda value, scope: choice(value, scope, ("x", "t")),
}
