"""What `amr info` says of a run's sections and gauges: peaks, their times, and volumes."""

import math
from typing import Any

import numpy as np

from amr.analysis.curves import DISCHARGE, Curve, RunTable
from amr.analysis.units import titled
from amr.errors import InputError
from amr.storage.tree import Reals

Summary = dict[str, dict[str, Any]]  # by column


def summarise(run: RunTable) -> Summary:
    """Rows without a value are left out: those of a dry gauge's surface, and those from before a column was added."""
    if run.kind == "history":
        raise InputError(f"{run.path} holds no gauges or sections. Give the run's folder, or draw it with amr plot.")
    return {curve.column: (_section if run.kind == "sections" else _gauge)(run, curve) for curve in run.curves}


def tabulated(run: RunTable, summary: Summary) -> tuple[list[str], list[list[str]]]:
    """A header and rows."""
    time = titled("At time", run.time_unit)
    if run.kind == "sections":
        total = "Net volume" if run.curves[0].quantity == DISCHARGE else "Net total"
        titles = {"peak": "Peak", "unit": "Unit", "peak_time": time, "volume": total, "volume_unit": "Unit"}
    else:
        titles = {"minimum": "Minimum", "maximum": "Maximum", "unit": "Unit", "peak_time": time}
    rows = [[name, *(_text(entry[key]) for key in titles)] for name, entry in summary.items()]
    return ["Section" if run.kind == "sections" else "Gauge", *titles.values()], rows


def _section(run: RunTable, curve: Curve) -> dict[str, Any]:
    """The peak is the flow that is greatest in size, with its sign. The volume is by the trapezium rule."""
    flow = curve.values
    peak, time = _first_greatest(run.time, flow, abs(flow))
    parts = np.diff(run.time) * (flow[1:] + flow[:-1]) / 2
    volume = math.nan if math.isnan(peak) else float(np.nansum(parts))
    units = {"unit": str(curve.unit), "volume_unit": str(curve.unit * run.time_unit)}
    return {"peak": peak, "peak_time": time, "volume": volume} | units


def _gauge(run: RunTable, curve: Curve) -> dict[str, Any]:
    least, _ = _first_greatest(run.time, curve.values, -curve.values)
    greatest, time = _first_greatest(run.time, curve.values, curve.values)
    return {"minimum": least, "maximum": greatest, "peak_time": time, "unit": str(curve.unit)}


def _first_greatest(time: Reals, values: Reals, size: Reals) -> tuple[float, float]:
    """The value and the time in the first row of the greatest size."""
    if np.isnan(size).all():
        return math.nan, math.nan
    row = np.nanargmax(size)
    return float(values[row]), float(time[row])


def _text(entry: float | str) -> str:
    if isinstance(entry, str):
        return entry or "-"
    return "none" if math.isnan(entry) else f"{entry:.8g}"
