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
        gauged = [field for field in equations.shown_fields if field not in equations.record_fields]
        readings = [f"{gauge}.{field}" for gauge in case.output.gauges for field in gauged]
        self.made = [ROW_HEAD - 1] if equations.has_terrain else []
        self.history_columns = ["step", "time", "dt", *levels, *totals, *["regrid_volume" for _ in self.made]]
        self.gauge_columns = ["time", *readings]
        self.counts = slice(ROW_HEAD, ROW_HEAD + len(levels))
        self.sums = slice(self.counts.stop, self.counts.stop + len(totals))
        self.volume = float(grid_of(case).spacing(0).prod())

    def history(self, log: NDArray[np.float64]) -> Rows:
        totals = self.volume * np.hstack([log[:, self.sums], log[:, self.made]])
        rows = zip(log.tolist(), totals.tolist(), strict=True)
        return [[int(row[0]), *row[1:3], *map(int, row[self.counts]), *sums] for row, sums in rows]

    def gauges(self, log: NDArray[np.float64]) -> Rows:
        return [[row[1], *row[self.sums.stop :]] for row in log.tolist()]
