"""The engine's log, as the rows of history.csv, gauges.csv and sections.csv, in the case's units."""

import math

import numpy as np
from numpy.typing import NDArray

from amr.case import Case
from amr.case.output import as_meant, force_columns
from amr.case.units import Units
from amr.engine.log import ROW_HEAD
from amr.mesh.layout import ACCOUNTS, BlockLayout
from amr.simulation.body import fluid_weights
from amr.simulation.setup import grid_of
from solvers.euler import ANGULAR_MOMENTUM
from solvers.system import System

Rows = list[list[float]]


class Logbook:
    def __init__(self, case: Case, units: Units) -> None:
        equations, self.units = case.physics(), units
        self.layout, self.has_terrain = BlockLayout.of(System(equations), case.mesh.block), equations.has_terrain
        domain, grid = self.layout.domain, grid_of(case)
        swirl = equations.conserved_fields[domain.swirl] if domain.swirl else None
        self.fields = tuple(ANGULAR_MOMENTUM if name == swirl else name for name in equations.conserved_fields)
        self.booked = self.fields[: self.layout.booked]
        self.accounts = ACCOUNTS[:-1] if self.has_terrain else ACCOUNTS  # water's cures are its regrid_volume
        self.gauged = [field for field in equations.shown_fields if field not in equations.record_fields]
        self.gauged *= len(case.output.gauges)

        levels = [f"blocks_{level}" for level in range(case.mesh.max_level + 1)]
        self.amount_columns = [f"total_{field}" for field in self.fields] + ["regrid_volume"] * self.has_terrain
        self.amount_columns += [f"{account}_{field}" for field in self.booked for account in self.accounts]
        self.history_columns = ["step", "time", "dt", *levels, *self.amount_columns, *case.output.integrals]
        self.history_columns += (forces := force_columns(equations))
        names = [gauge for gauge in case.output.gauges for _ in range(self.layout.gauged)]
        self.gauge_columns = ["time", *map("{}.{}".format, names, self.gauged)]
        self.section_columns = ["time", *case.output.sections]
        self.interval = as_meant(case.output.gauge_every or 1.0)

        self.counts = slice(ROW_HEAD, ROW_HEAD + len(levels))
        self.sums = slice(self.counts.stop, self.counts.stop + len(self.fields))
        self.entries = slice(self.sums.stop, self.sums.stop + self.layout.entries)
        self.integrals = slice(self.entries.stop, self.entries.stop + len(case.output.integrals))
        self.integrals = slice(self.integrals.start, self.integrals.stop + len(forces) * self.has_terrain)
        self.probes = slice(self.integrals.stop, self.integrals.stop + len(self.gauged) + len(case.output.sections))
        # `Pushes` adds these to the engine's rows.
        self.pushes = slice(self.probes.stop, self.probes.stop + len(self.booked))
        self.forces = slice(self.pushes.stop, None)

        # The device counts in root cells at the outer radius.
        self.area = (1, 2 * math.pi, 4 * math.pi)[domain.curvature] * grid.upper[0] ** domain.curvature
        self.volume, self.cells = self.area * float(grid.spacing(0).prod()), math.prod(case.mesh.cells)
        self.levers = np.array([grid.upper[0] if name == swirl else 1.0 for name in equations.conserved_fields])
        if units.datum and (weights := fluid_weights(case, grid, 0)) is not None:
            self.cells = weights.sum() * (grid.spacing(0)[0] / grid.upper[0]) ** domain.curvature

    def amounts(self, log: NDArray[np.float64]) -> NDArray[np.float64]:
        """The columns that are integrals."""
        totals = log[:, self.sums] + [self.cells * self.units.offset(field) for field in self.fields]
        made = log[:, ROW_HEAD - 1 : ROW_HEAD]
        books = np.zeros((len(log), len(self.accounts), len(self.booked)))
        books[:, : self.layout.accounts] = log[:, self.entries].reshape(
            len(log), self.layout.accounts, len(self.booked)
        )
        if not self.has_terrain:
            books[:, -1, :1] += made
        if log.shape[1] > self.pushes.start:
            books[:, ACCOUNTS.index("source")] += log[:, self.pushes]
        totals, books = totals * self.levers, books * self.levers[: len(self.booked)]
        columns = [totals, *[made] * self.has_terrain, *np.moveaxis(books, 2, 0)]
        return self.volume * self.units.density * np.hstack(columns)

    def history(self, log: NDArray[np.float64]) -> Rows:
        forces = self.volume * self.units.density * log[:, self.forces]
        sums = np.hstack([self.amounts(log), self.volume * log[:, self.integrals], forces])
        rows = zip(log.tolist(), sums.tolist(), strict=True)
        return [[int(row[0]), *row[1:3], *map(int, row[self.counts]), *sums] for row, sums in rows]

    def readings(self, log: NDArray[np.float64]) -> NDArray[np.float64]:
        """The time, the gauges and the sections, after each root step."""
        return np.column_stack([log[:, 1], log[:, self.probes]])

    def timed(self, samples: NDArray[np.float64]) -> NDArray[np.float64]:
        """The same of samples, which come with their numbers."""
        return np.column_stack([[float(int(number) * self.interval) for number in samples[:, 0]], samples[:, 1:]])

    def gauges(self, readings: NDArray[np.float64]) -> Rows:
        values = readings[:, 1 : len(self.gauge_columns)]
        if self.units:
            values = values * [*map(self.units.scale, self.gauged)] + [*map(self.units.offset, self.gauged)]
        rows: Rows = np.column_stack([readings[:, 0], values]).tolist()
        return rows

    def sections(self, readings: NDArray[np.float64]) -> Rows:
        flows = self.area * self.units.density * readings[:, len(self.gauge_columns) :] + 0.0
        rows: Rows = np.column_stack([readings[:, 0], flows]).tolist()
        return rows
