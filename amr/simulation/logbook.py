"""The engine's log, as the rows of history.csv, gauges.csv and sections.csv, in the case's units."""

import math

import numpy as np
from numpy.typing import NDArray

from amr.case import Case
from amr.case.output import as_meant, force_columns
from amr.case.structures import culvert_names
from amr.case.units import Units
from amr.engine.control import SAME_TIME
from amr.engine.log import ROW_HEAD
from amr.mesh.layout import ACCOUNTS, BlockLayout
from amr.simulation.body import fluid_volume
from amr.simulation.grid import grid_of, side_sections
from amr.simulation.heights import Heights
from solvers import ShallowWater
from solvers.euler import ANGULAR_MOMENTUM
from solvers.hydrology import DRAINED
from solvers.self_gravity import POTENTIAL_ENERGY, gauged_fields
from solvers.system import MAGNETIC, System, is_magnetic

Rows = list[list[float]]
LEVELS = ("depth", "bed", "surface")


def unbooked_field(case: Case) -> list[str]:
    """The components of a magnetic field that lie along some side. What is conserved of those is the flux alone."""
    periodic = case.boundary.periodic if is_magnetic(case.physics()) else ()
    return [MAGNETIC[axis] for axis in range(len(periodic)) if not all(periodic[:axis] + periodic[axis + 1 :])]


class Logbook:
    def __init__(self, case: Case, units: Units, terrain: Heights, layout: BlockLayout) -> None:
        equations, self.units = case.physics(), units
        self.layout, self.has_terrain = layout, equations.has_terrain
        domain, grid = self.layout.domain, grid_of(case)
        swirl = equations.conserved_fields[domain.swirl] if domain.swirl else None
        self.fields = tuple(ANGULAR_MOMENTUM if name == swirl else name for name in equations.conserved_fields)
        self.booked = self.fields[: self.layout.booked]
        self.audited = tuple(field for field in self.booked if field not in unbooked_field(case))
        self.floored = System(equations).bounds.floored_field
        self.accounts = ACCOUNTS[:-1] if self.has_terrain else ACCOUNTS  # water's cures are its regrid_volume
        self.gauged = gauged_fields(equations) * len(case.output.gauges)

        levels = [f"blocks_{level}" for level in range(case.mesh.max_level + 1)]
        self.amount_columns = [f"total_{field}" for field in self.fields] + ["regrid_volume"] * self.has_terrain
        self.amount_columns += [f"{account}_{field}" for field in self.audited for account in self.accounts]
        self.amount_columns += layout.ledgers
        self.history_columns = ["step", "time", "dt", *levels, *self.amount_columns, *case.output.integrals]
        self.history_columns += [POTENTIAL_ENERGY] * layout.gravitates
        self.history_columns += (forces := force_columns(equations))
        names = [gauge for gauge in case.output.gauges for _ in range(self.layout.gauged)]
        self.gauge_columns = ["time", *map("{}.{}".format, names, self.gauged)]
        culverts = culvert_names(case.equations.terms.get("culverts", ()))
        self.section_columns = ["time", *case.output.sections, *culverts]
        self.interval = as_meant(case.output.gauge_every or 1.0)

        self.counts = slice(ROW_HEAD, ROW_HEAD + len(levels))
        self.sums = slice(self.counts.stop, self.counts.stop + len(self.fields))
        self.entries = slice(self.sums.stop, self.sums.stop + self.layout.entries)
        self.integrals = slice(self.entries.stop, self.entries.stop + len(case.output.integrals))
        self.integrals = slice(
            self.integrals.start, self.integrals.stop + len(forces) * self.has_terrain + layout.gravitates
        )
        self.probes = slice(self.integrals.stop, self.integrals.stop + len(self.gauged) + len(self.section_columns) - 1)
        # `Pushes` adds these to the engine's rows.
        self.pushes = slice(self.probes.stop, self.probes.stop + len(self.booked))
        self.forces = slice(self.pushes.stop, None)

        # The device counts in root cells at the outer radius, or at the equator.
        self.area = (1, 2 * math.pi, 4 * math.pi)[domain.curvature] * grid.upper[0] ** domain.curvature
        self.area *= grid.unit_length
        self.volume = self.area * grid.unit_length * float(grid.spacing(0).prod())
        self.cells: float = math.prod(grid.cells)
        self.levers = np.array([grid.upper[0] if name == swirl else 1.0 for name in equations.conserved_fields])
        self.levers *= [units.scale(name, True) / units.density for name in equations.conserved_fields]
        if units.datum and (fluid := fluid_volume(case, grid)) is not None:
            self.cells = fluid / self.volume

        # The readings that are means over a root step: the culverts', and those of sections along a side.
        self.sides = {len(self.gauge_columns) + number: side for number, side in side_sections(case).items()}
        last = len(self.gauge_columns) + len(self.section_columns) - 1
        self.stepwise, self.waiting = [*self.sides, *range(last - len(culverts), last)], list[NDArray[np.float64]]()

        self.areas = np.array([self.area] * len(case.output.sections) + [1.0] * len(culverts))

        # The finest bed at each gauge, which stands for that of a coarser cell that is dry.
        self.banks: list[float] = []
        finest, is_water = case.mesh.max_level, isinstance(equations, ShallowWater) and {*LEVELS} <= {*self.gauged}
        if is_water and finest and (terrain.tiles or len(terrain) > finest):
            self.banks = [terrain.at(finest, grid.cell_at([at], finest)[0]) for at in case.output.gauges.values()]
            self.film = max(System(equations).dry_depth, case.output.min_depth or 0)

    def entries_in(self, log: NDArray[np.float64]) -> dict[str, NDArray[np.float64]]:
        """By account, with a column for each booked field."""
        entries = log[:, self.entries].reshape(len(log), self.layout.accounts, len(self.booked))
        return dict(zip(self.layout.account_names, entries.swapaxes(0, 1), strict=True))

    def amounts(self, log: NDArray[np.float64]) -> NDArray[np.float64]:
        """The columns that are integrals."""
        totals = log[:, self.sums] + [self.cells * self.units.offset(field) for field in self.fields]
        made = log[:, ROW_HEAD - 1 : ROW_HEAD]
        entries, none = self.entries_in(log), np.zeros((len(log), len(self.booked)))
        books = np.stack([entries.get(name, none) for name in self.accounts], axis=1)
        if DRAINED in entries:  # it has left the model, as if by a side
            books[:, [ACCOUNTS.index("outflow"), ACCOUNTS.index("source")]] += entries[DRAINED][:, None]
        if not self.has_terrain:
            books[:, -1, self.floored] += made[:, 0]
        if log.shape[1] > self.pushes.start:
            books[:, ACCOUNTS.index("source")] += log[:, self.pushes]
        totals, books = totals * self.levers, books * self.levers[: len(self.booked)]
        columns = [
            totals,
            *[made] * self.has_terrain,
            *(books[:, :, self.booked.index(field)] for field in self.audited),
            *(entries[name] for name in self.layout.ledgers),
        ]
        return self.volume * self.units.density * np.hstack(columns)

    def history(self, log: NDArray[np.float64]) -> Rows:
        forces = self.volume * self.units.density * log[:, self.forces]
        integrals = self.volume * log[:, self.integrals]
        if self.layout.gravitates:
            integrals[:, -1] *= self.units.density
        sums = np.hstack([self.amounts(log), integrals, forces])
        rows = zip(log.tolist(), sums.tolist(), strict=True)
        return [[int(row[0]), *row[1:3], *map(int, row[self.counts]), *sums] for row, sums in rows]

    def readings(self, log: NDArray[np.float64]) -> NDArray[np.float64]:
        """The time, the gauges and the sections, after each root step."""
        readings, stepped = np.column_stack([log[:, 1], log[:, self.probes]]), log[:, 0] > 0
        for column, (face, sign) in self.sides.items():
            passed = self.entries_in(log)[f"side {face}"][stepped, 0]
            readings[stepped, column] = sign * self.volume / self.area * passed / log[stepped, 2]
        return readings

    def completed(self, samples: NDArray[np.float64], log: NDArray[np.float64]) -> NDArray[np.float64]:
        """Samples, with the means over the root step that holds each. One waits until that step has been logged."""
        if not self.stepwise or not (len(samples) or self.waiting):
            return samples
        samples = np.concatenate([*self.waiting, samples])
        rows = np.searchsorted(log[:, 1] * (1 + SAME_TIME), self.timed(samples)[:, 0])
        ready = rows < len(log)
        samples, self.waiting = samples[ready], [samples[~ready]]
        samples[:, self.stepwise] = self.readings(log)[rows[ready]][:, self.stepwise]
        return samples

    def timed(self, samples: NDArray[np.float64]) -> NDArray[np.float64]:
        """The same of samples, which come with their numbers."""
        return np.column_stack([[float(int(number) * self.interval) for number in samples[:, 0]], samples[:, 1:]])

    def gauges(self, readings: NDArray[np.float64]) -> Rows:
        values = readings[:, 1 : len(self.gauge_columns)]
        if self.units:
            values = values * [*map(self.units.scale, self.gauged)] + [*map(self.units.offset, self.gauged)]
        if self.banks:
            values = values.copy()
            depth, bed, surface = (values[:, self.gauged.index(name) :: self.layout.gauged] for name in LEVELS)
            bed[:] = np.where(depth > self.film, bed, self.banks)
            surface[:] = np.where(depth > self.film, surface, bed + depth)
        rows: Rows = np.column_stack([readings[:, 0], values]).tolist()
        return rows

    def sections(self, readings: NDArray[np.float64]) -> Rows:
        flows = self.areas * self.units.density * readings[:, len(self.gauge_columns) :] + 0.0
        rows: Rows = np.column_stack([readings[:, 0], flows]).tolist()
        return rows
