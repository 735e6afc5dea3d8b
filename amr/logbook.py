"""The engine's log, as the rows of history.csv and gauges.csv."""

import numpy as np
from numpy.typing import NDArray

from amr.case import Case
from amr.engine.tally import ROW_HEAD
from amr.setup import grid_of

Rows = list[list[float]]


class Logbook:
    def __init__(self, case: Case) -> None:
        equations = case.physics()
        levels = [f"blocks_{level}" for level in range(case.mesh.max_level + 1)]
        totals = [f"total_{field}" for field in equations.conserved_fields]
        readings = [f"{gauge}.{field}" for gauge in case.output.gauges for field in equations.primitive_fields]
        self.history_columns = ["step", "time", "dt", *levels, *totals]
        self.gauge_columns = ["time", *readings]
        self.counts = slice(ROW_HEAD, ROW_HEAD + len(levels))
        self.sums = slice(self.counts.stop, self.counts.stop + len(totals))
        self.volume = float(grid_of(case).spacing(0).prod())

    def history(self, log: NDArray[np.float64]) -> Rows:
        return [
            [int(row[0]), *row[1:3], *map(int, row[self.counts]), *(self.volume * total for total in row[self.sums])]
            for row in log.tolist()
        ]

    def gauges(self, log: NDArray[np.float64]) -> Rows:
        return [[row[1], *row[self.sums.stop :]] for row in log.tolist()]
