"""A run's CSV files: history.csv, and gauges.csv and sections.csv if the case has any."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from amr.case.output import as_meant
from amr.engine.probes import last_sample
from amr.simulation.logbook import Rows
from amr.simulation.stepper import Stepper
from amr.storage.folder import GAUGES, HISTORY, SECTIONS, RunFolder
from amr.storage.tables import CsvTable
from amr.storage.writer import Writer

Values = NDArray[np.float64]
KEYS = {GAUGES: "gauges", SECTIONS: "sections"}  # under [output]


def last_reading(time: float, every: float | None) -> float:
    """The time of the last row, in a run that has come so far."""
    return float(last_sample(time, every) * as_meant(every)) if every else time


class Tables:
    def __init__(self, folder: RunFolder, stepper: Stepper, writer: Writer) -> None:
        self.folder, self.writer, self.logbook = folder, writer, (logbook := stepper.books.logbook)
        self.every = stepper.case.output.gauge_every
        self.history = CsvTable(folder, HISTORY, logbook.history_columns)
        kinds = (GAUGES, logbook.gauge_columns, logbook.gauges), (SECTIONS, logbook.section_columns, logbook.sections)
        self.probes = {CsvTable(folder, name, columns): lines for name, columns, lines in kinds if len(columns) > 1}
        self.rows: list[Values] = []  # of the engine's log, not yet handed to the writer
        self.readings: list[Values] = []

    def start(self, first_row: Values) -> None:
        for table in (self.history, *self.probes):
            table.start()
        self.rows, self.readings = [first_row], [self.logbook.readings(first_row)]

    def rewind(self, step: int, time: float, earlier: Mapping[str, Any], say: Callable[[str], None]) -> None:
        """Drop the rows past a checkpoint, whose case had the `earlier` table of output."""
        if self.history.rewind(step) != step:
            say(f"{self.history.path} has lost rows up to step {step}, and will have a gap.")
        last, tables = last_reading(time, earlier.get("gauge_every")), {one.path.name: one for one in self.probes}
        for name, key in KEYS.items():
            if name in tables or (self.folder.opening(name) and (name == GAUGES or earlier.get(key))):
                table = tables.get(name) or CsvTable(self.folder, name, [])
                if not math.isclose(table.rewind(max(time, last)), last, rel_tol=1e-12) and earlier.get(key):
                    say(f"{table.path} has lost rows up to t = {time:g}, and will have a gap.")

    def log(self, rows: Values, samples: Values) -> None:
        if len(rows):
            self.rows.append(rows)
        if self.every and len(samples):
            self.readings.append(self.logbook.timed(samples))
        elif self.probes and len(rows) and not self.every:
            self.readings.append(self.logbook.readings(rows))

    def flush(self) -> None:
        """Add the rows logged so far."""
        if self.rows:
            self.append(self.history, self.logbook.history, np.concatenate(self.rows))
        for table, lines in self.probes.items() if self.readings else ():
            self.append(table, lines, np.concatenate(self.readings))
        self.rows, self.readings = [], []

    def append(self, table: CsvTable, lines: Callable[[Values], Rows], rows: Values) -> None:
        self.writer.submit(table.path, lambda: table.append(lines(rows)))

    def sync(self) -> None:
        self.flush()
        for table in (self.history, *self.probes):
            self.writer.submit(table.path, table.sync)
