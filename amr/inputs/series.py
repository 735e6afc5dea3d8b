"""A value that is tabulated in time."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from amr.expressions.expression import Opaque, as_array, spread
from amr.expressions.operations import Array
from amr.inputs.labels import Labels
from amr.inputs.nodata import Marks, clear_marks
from amr.inputs.table import TextTable
from amr.support.limits import MAX_SERIES_ROWS


@dataclass(frozen=True)
class Series(Opaque):
    """Linear between its times. Before and after them it is `outside`, or else its first and its last value."""

    times: Array = field(compare=False)
    values: Array = field(compare=False)
    path: Path = field(default=Path(), compare=False)
    sha256: str = ""
    options: tuple[tuple[str, Any], ...] = ()  # what the case gives beside the file's name
    outside: float | None = None
    labels: Labels = field(default_factory=Labels, compare=False)
    start: datetime | None = field(default=None, compare=False)  # the moment of its first time, if it has dates

    variables = frozenset("t")

    def evaluate(self, **arrays: ArrayLike) -> Array:
        values = np.interp(as_array(arrays["t"]), self.times, self.values, self.outside, self.outside)
        return spread(as_array(values), [as_array(array) for array in arrays.values()])


def read_series(table: TextTable, column: int | None, nodata: Marks) -> Series:
    (times, written), labels = table.columns(("time",), column)
    return checked_series(times, written, nodata, labels, table.line)


def checked_series(times: Array, written: Array, nodata: Marks, labels: Labels, line: Callable[[int], int]) -> Series:
    """Rising times and their values. A table may run backwards throughout, and may repeat a row."""
    if len(times) > MAX_SERIES_ROWS:
        raise ValueError(f"has {len(times)} rows, and the limit for a series is {MAX_SERIES_ROWS}. Thin it.")
    values = written.copy()
    clear_marks(values, (), nodata, default=True)
    if (gaps := np.isnan(values)).any():
        row = int(gaps.argmax())
        advice = "Give one, or remove the line."
        if nodata is None and not np.isnan(written[row]):
            advice = f"{written[row]:.10g} is probably a no-data mark. {advice} If it is real, add nodata = []."
        raise ValueError(f"has no value on line {line(row)}. {advice}")
    steps = np.diff(times)
    direction = -1 if (steps <= 0).all() else 1
    repeated = (steps == 0) & (np.diff(values) == 0)
    if (wrong := (direction * steps <= 0) & ~repeated).any():
        row = int(wrong.argmax()) + 1
        advice = "For a jump, give two times close together." if steps[row - 1] == 0 else "Times must rise."
        raise ValueError(f"has time {times[row]:.12g} on line {line(row)}, after {times[row - 1]:.12g}. {advice}")
    kept = np.append(True, ~repeated)
    if kept.sum() < 2:
        raise ValueError("has one row, and a series needs two or more. For a constant, give a number.")
    return Series(times[kept][::direction].copy(), values[kept][::direction].copy(), labels=labels)
