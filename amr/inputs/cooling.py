"""A cooling curve: the loss of energy over the density squared, against the temperature."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from amr.expressions.operations import Array
from amr.inputs.formats import DataFile
from amr.inputs.labels import Labels
from amr.inputs.table import TextTable
from amr.support.limits import MAX_COOLING_ROWS

DECADES = 300  # either side of 1, that float64 holds


@dataclass(frozen=True)
class CoolingCurve:
    """A power law between each two rows. Both columns are natural logarithms, and the temperatures rise."""

    temperatures: Array = field(compare=False)
    losses: Array = field(compare=False)
    path: Path = field(compare=False)
    sha256: str
    labels: Labels = field(compare=False)
    options: tuple[tuple[str, Any], ...] = ()  # what the case gives beside the file's name

    def from_floor(self, floor: float) -> tuple[Array, Array]:
        """The rows from the logarithm of a floor upwards, and one far beyond the last that continues its power law."""
        slope = (self.losses[-1] - self.losses[-2]) / (self.temperatures[-1] - self.temperatures[-2])
        rows = np.append(self.temperatures, self.temperatures[-1] + 100)
        losses, floor = np.append(self.losses, self.losses[-1] + 100 * slope), max(floor, rows[0])
        kept = np.append(floor, rows[rows > floor + 1e-9])
        return kept, np.interp(kept, rows, losses)


def read_curve(file: DataFile, column: int | None, log: bool) -> CoolingCurve:
    """With `log`, both columns hold logarithms to base 10. Without, rows of 0 at the cold end are left out."""
    if not isinstance(file.content, TextTable):
        raise ValueError("is a raster, and this key takes a table of temperature and loss.")
    if len(file.content.rows) > MAX_COOLING_ROWS:
        raise ValueError(f"has {len(file.content.rows)} rows, and the limit is {MAX_COOLING_ROWS}. Thin it.")
    try:
        series = file.series(column=column)
    except ValueError as fault:
        words = {"time": "temperature", "times": "temperatures", "Times": "Temperatures", "series": "curve"}
        cause = str(fault).removesuffix(" For a constant, give a number.")
        raise ValueError(re.sub(r"\b([Tt]imes?|series)(?=\b|_column)", lambda word: words[word[0]], cause)) from None
    rows = np.array([series.times, series.values])
    if log and abs(rows).max() > DECADES:
        raise ValueError(f"holds {rows.flat[abs(rows).argmax()]:g}, which is no logarithm. Remove log = true.")
    if not log:
        rows = rows[:, np.argmax(rows[1] != 0) :]
        if (wrong := (rows <= 0).any(axis=0)).any():
            temperature, loss = rows[:, wrong.argmax()]
            advice = "If they are logarithms, add log = true." if loss < 0 else "Give a small loss instead of 0."
            raise ValueError(f"gives {loss:g} at a temperature of {temperature:g}, and both must be above 0. {advice}")
        if rows.shape[1] < 2:
            raise ValueError("has one row with a loss, and a curve needs two or more.")
    temperatures, losses = rows * np.log(10) if log else np.log(rows)
    return CoolingCurve(temperatures, losses, file.path, file.sha256, series.labels)
