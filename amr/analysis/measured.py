"""Measurements from a table, matched by their titles to the curves of a run."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from amr.analysis.curves import Curve, RunTable
from amr.analysis.units import Unit
from amr.errors import InputError
from amr.inputs import DataFile
from amr.inputs.cells import split
from amr.inputs.nodata import clear_marks
from amr.inputs.table import TextTable
from amr.inputs.titles import BRACKETS, unit_of
from amr.storage.tree import Reals
from amr.support.spelling import did_you_mean, loosely

_SPELLINGS = {
    "s": r"sec(ond)?s?",
    "min": r"min(ute)?s?",
    "h": r"hrs?|hours?",
    "d": r"days?",
    "m": r"met(er|re)s?",
    "ft": r"feet|foot",
}


@dataclass(frozen=True)
class Measurement:
    column: str  # of the run's table
    time: Reals
    values: Reals
    unchecked: tuple[str, ...]  # the units in its titles for which the run has none


def read_measurements(
    path: Path, run: RunTable, shown: Sequence[Curve], decimal: str | None = None
) -> list[Measurement]:
    """Those of the curves that are shown. A title that is no name in the run's table is refused."""
    if decimal not in (None, ".", ","):
        raise InputError(f"--decimal must be a point or a comma, not {decimal!r}.")
    try:
        table = DataFile(path, decimal).content
        if not isinstance(table, TextTable):
            raise ValueError("is a raster. Give a table with a column of times and titled columns of values.")
        if found := list(_measurements(table, run, shown)):
            return found
        raise ValueError(f"has no values for a curve that is shown, such as {shown[0].column}.")
    except ValueError as fault:
        cause = re.sub(r'decimal = "(.)"', r'--decimal "\1"', str(fault)).replace(" beside the file's name", "")
        raise InputError(f"{path} {cause}") from None


def _measurements(table: TextTable, run: RunTable, shown: Sequence[Curve]) -> Iterator[Measurement]:
    layout = table.layout
    if table.hashed:
        raise next(iter(table.hashed.values()))
    if not any(layout.titles):
        raise ValueError(f"has no titles above its columns. Add a line such as: time,{shown[0].column}")
    matches = {at: _match(layout.title(at), run) for at in table.filled}
    timed = layout.titled("time", [at for at in table.filled if not matches[at][0]])
    if timed is None:
        raise ValueError(f"has no column titled time. Its titles are {', '.join(filter(None, layout.titles))}.")
    clock, time = timed[1], table.rows[:, timed[1]]
    time_unit = _unchecked(unit_of(layout.title(clock)), run.time_unit, "time")
    for heading in table.dialect.headings if table.dialect.separator else ():
        for title in split(heading, table.dialect.separator)[table.dialect.width :]:
            if any(curve in shown for curve in _match(title, run)[0]):
                raise ValueError(
                    f"has no number under {title!r} on line {table.dialect.model}, or text in a column before it. "
                    "Move columns of text to the end."
                )

    for at in table.filled:
        title, (curves, unit) = layout.title(at), matches[at]
        if at == clock or (not curves and at == table.filled[0] and layout.has_index_title(at)):
            continue
        if not curves:
            names = [name for curve in run.curves for name in (curve.column, curve.member) if name]
            raise ValueError(
                f"has the title {title!r} on column {at + 1}, which names nothing in {run.path.name}."
                f"{did_you_mean(_bare(title), names)} Title it as a column there, such as {shown[0].column}."
            )
        curves = [curve for curve in curves if curve in shown]
        if len(curves) > 1:
            raise ValueError(
                f"has the title {title!r}, which may mean {curves[0].column} or {curves[1].column}. "
                "Title it so, or show only one of them with --field or --gauge."
            )
        for curve in curves:
            values = table.rows[:, at].copy()
            clear_marks(values, (), None, default=True)
            there = np.isfinite(values)
            if (untimed := there & np.isnan(time)).any():
                raise ValueError(f"has no time on line {table.line(int(untimed.argmax()))}.")
            unchecked = time_unit + _unchecked(unit, curve.unit, curve.column)
            yield Measurement(curve.column, time[there], values[there], unchecked)


def _match(title: str, run: RunTable) -> tuple[list[Curve], str]:
    """The curves that a title may mean, and the unit that it adds to their name."""
    for name, unit in ((title, ""), (_bare(title), title.removeprefix(_bare(title)).strip()[1:-1])):
        for spelled in (str, loosely):  # the reader drops and replaces some spaces
            for names_of in (lambda curve: [curve.column], _short_names):
                if found := [curve for curve in run.curves if spelled(name) in map(spelled, names_of(curve))]:
                    return found, unit
    return [], ""


def _short_names(curve: Curve) -> list[str]:
    """A gauge without its field, a field without its gauge, and the field of a total."""
    return [name for name in (curve.member, curve.quantity.removeprefix("total_" * curve.is_total)) if name]


def _bare(title: str) -> str:
    """Without the unit in brackets at its end."""
    return re.sub(rf"\s*({BRACKETS})$", "", title)


def _unchecked(written: str, unit: Unit, name: str) -> tuple[str, ...]:
    """A title's unit, if the run has none to compare it with. One that differs from the run's is refused."""
    written = written.replace("_", " ").strip()
    if written and str(unit) and _plain(written) != _plain(str(unit)):
        raise ValueError(
            f"gives {name} in {written}, and the run in {unit}. Nothing is converted: "
            f"convert the column, or write {unit} in its title if that is meant."
        )
    return (written,) if written and not str(unit) else ()


def _plain(unit: str) -> str:
    """So that m3/sec, m^3/s and m³/s agree."""
    unit = re.sub(r"[\s^*()]", "", unicodedata.normalize("NFKC", unit).replace("\u2212", "-"))
    for symbol, words in _SPELLINGS.items():
        unit = re.sub(rf"(?i)(?<![a-z])({words})(?![a-z])", symbol, unit)
    return unit
