"""The columns of a run's history.csv, gauges.csv and sections.csv, and which of them a plot shows."""

import csv
import re
import sys
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from amr.analysis.derived import is_water
from amr.analysis.units import NUMBER, UNKNOWN, Unit, UnitLabels
from amr.analysis.water import check_min_depth, depth_field, wet_depth
from amr.errors import InputError
from amr.storage.folder import CASE, HISTORY, OPENINGS
from amr.storage.tree import Reals
from amr.support.spelling import did_you_mean

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

BLOCKS, FLOW, DISCHARGE = "blocks", "flow through the section", "discharge"
_ACCOUNTS = ("inflow", "outflow", "source", "fix")
_MOST_LISTED = 40  # names in a message


@dataclass(frozen=True, eq=False)
class Curve:
    column: str
    values: Reals
    quantity: str  # curves with the same quantity and unit share a panel
    unit: Unit
    member: str = ""  # which of a panel's curves it is: a gauge, a section or a level
    is_total: bool = False
    by_default: bool = True


@dataclass(frozen=True)
class RunTable:
    path: Path
    kind: str  # history, gauges or sections
    time: Reals
    time_unit: Unit
    curves: Sequence[Curve]

    @classmethod
    def read(cls, path: Path, sections: bool = False, min_depth: float | None = None) -> "RunTable":
        """Units and the names of integrals come from the run's case.toml beside it, if that is there.

        A gauge has no surface while its water is no deeper than `min_depth`, which by default is the case's.
        """
        columns, case = read_table(path), _case_beside(path)
        time = columns.pop("time")
        kind = "sections" if sections else "history" if "dt" in columns else "gauges"
        integrals = case.get("output", {}).get("integrals", {})
        mesh, water = case.get("mesh", {}), is_water(case.get("equations", {}))
        first_field = "depth" if water else _first_field(path) if case else ""
        coordinates = mesh.get("coordinates", "cartesian")
        units = UnitLabels(case, len(mesh.get("cells", ())), first_field, coordinates, infer=kind != "history")
        gauges_water = kind == "gauges" and (water or (not case and any(name.endswith(".bed") for name in columns)))
        check_min_depth(min_depth, gauges_water)
        if gauges_water:
            columns |= _wet_surfaces(columns, wet_depth(case, min_depth))
        if kind == "sections":
            flow = DISCHARGE if water else FLOW
            curves = [Curve(name, values, flow, units.section(name), name) for name, values in columns.items()]
        else:
            curves = _history(columns, integrals, units) if kind == "history" else _gauges(columns, units)
        if not curves:
            raise InputError(f"{path} holds only times. Name some {kind} under output.{kind} in the case.")
        return cls(path, kind, time, units.time, curves)

    def named(self, name: str) -> list[Curve]:
        """The column of that name, or else the curves of that quantity, or else that field's total."""
        return (
            [curve for curve in self.curves if curve.column == name]
            or [curve for curve in self.curves if curve.quantity == name]
            or [curve for curve in self.curves if curve.is_total and curve.column == f"total_{name}"]
        )

    def chosen(self, names: Sequence[str], gauges: Sequence[str]) -> list[Curve]:
        """The curves with these names, at these gauges, in the order given. No names give the usual ones."""
        if gauges and self.kind != "gauges":
            raise InputError(f"--gauge does not apply to {self.path.name}. Choose its columns with --field.")
        members = dict.fromkeys(curve.member for curve in self.curves)
        for gauge in gauges:
            if gauge not in members:
                raise InputError(f"{self.path} has no gauge {gauge!r}.{advice(gauge, members)}")
        curves = [] if names else [curve for curve in self.curves if curve.by_default]
        for name in names:
            if not (found := self.named(name)):
                raise self._unknown(name, members)
            if gauges and not any(curve.member in gauges for curve in found):
                raise InputError(f"--field {name} belongs to none of the gauges that --gauge names.")
            curves += found
        if gauges:
            curves = [curve for gauge in gauges for curve in curves if curve.member == gauge]
        return list({curve.column: curve for curve in curves}.values())

    def _unknown(self, name: str, members: Collection[str]) -> InputError:
        if self.kind == "sections":
            return InputError(f"{self.path} has no section {name!r}.{advice(name, members)}")
        if self.kind == "gauges" and name in members:
            return InputError(f"{self.path} has no field {name!r}. That is a gauge: give --gauge {name}.")
        known = dict.fromkeys(curve.column if "." in name else curve.quantity for curve in self.curves)
        return InputError(f"{self.path} has no field {name!r}.{advice(name, known)}")


def advice(name: str, known: Collection[str]) -> str:
    more = f" and {len(known) - _MOST_LISTED} more" * (len(known) > _MOST_LISTED)
    return f"{did_you_mean(name, known)} It holds {', '.join(list(known)[:_MOST_LISTED])}{more}."


def read_table(path: Path) -> dict[str, Reals]:
    """Columns by name. A last line that a running job has not finished is left out."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        text = ""
    lines = text.split("\n")[:-1]
    names = next(csv.reader(lines), [])
    if "time" not in names or len(lines) < 2:
        raise InputError(f"{path} holds no rows with a time. Give a run's gauges.csv, sections.csv or history.csv.")
    if len(set(names)) < len(names):
        raise InputError(f"{path} has two columns named {max(names, key=names.count)!r}. Rename one.")
    try:
        return dict(zip(names, np.loadtxt(lines[1:], delimiter=",", ndmin=2).T, strict=True))
    except ValueError:
        raise InputError(f"{path} has a row that is not {len(names)} numbers.") from None


def _case_beside(table: Path) -> dict[str, Any]:
    path = table.with_name(CASE)
    try:
        text = path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else ""
        return tomllib.loads(text) if re.match(OPENINGS[CASE], text) else {}
    except (OSError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"{path}, which names the run's units and integrals, cannot be read: {error}.") from None


def _first_field(table: Path) -> str:
    """The first conserved one, which only the header of history.csv tells."""
    with suppress(OSError), table.with_name(HISTORY).open(encoding="utf-8-sig", errors="replace") as file:
        if found := re.search(r",total_(\w+)", file.readline()):
            return found[1]
    return ""


def _wet_surfaces(columns: Mapping[str, Reals], least: float) -> dict[str, Reals]:
    """With NaN where a gauge is dry, since the file then holds the bed."""
    surfaces = {}
    for name, values in columns.items():
        gauge, _, field = name.rpartition(".")
        if field in ("surface", "max_surface"):
            depth = depth_field(["max_depth"] * (f"{gauge}.max_depth" in columns), field)
            surfaces[name] = np.where(columns.get(f"{gauge}.{depth}", np.inf) > least, values, np.nan)
    return surfaces


def _gauges(columns: Mapping[str, Reals], units: UnitLabels) -> list[Curve]:
    curves = []
    for name, values in columns.items():
        gauge, _, field = name.rpartition(".")
        curves.append(Curve(name, values, field, units.field(field), gauge))
    return curves


def _history(columns: Mapping[str, Reals], integrals: Collection[str], units: UnitLabels) -> list[Curve]:
    """Of the books, only the first field's columns that are not zero show by default."""
    fields = [name.removeprefix("total_") for name in columns if name.startswith("total_") and name not in integrals]
    books = {f"{account}_{field}": field for field in fields for account in _ACCOUNTS}
    curves = []
    for name, values in columns.items():
        curve = Curve(name, values, name, UNKNOWN, by_default=name != "step")
        if name in integrals:
            curve = replace(curve, unit=units.integral(name))
        elif name == "dt":  # a row for the initial state has taken no step
            curve = replace(curve, values=np.where(values > 0, values, np.nan), unit=units.time)
        elif level := re.fullmatch(r"blocks_(\d+)", name):
            curve = replace(curve, quantity=BLOCKS, unit=NUMBER, member=level[1])
        elif name.startswith("total_"):
            constant = name == "total_bed" and "regrid_volume" in columns
            curve = replace(
                curve, unit=units.total(name.removeprefix("total_")), is_total=True, by_default=not constant
            )
        elif name == "regrid_volume":
            curve = replace(curve, unit=units.total("depth"))
        elif name in books:
            telling = books[name] == fields[0] and bool(np.nan_to_num(values).any())
            curve = replace(curve, unit=units.total(books[name]), by_default=telling)
        curves.append(curve)
    return curves
