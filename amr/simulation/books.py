"""A run's books: what each total was, what has changed it, and what that leaves unexplained."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from amr.case import Case
from amr.case.units import Units
from amr.engine.cells import CellAccess
from amr.simulation.heights import Heights
from amr.simulation.logbook import Logbook
from amr.simulation.pushes import SIGNS, Pushes
from solvers import Euler
from solvers.gravity import GasPart
from solvers.system import after_velocity

RUNNING = ("sums", "lost")  # the engine's members, which a checkpoint keeps under the names of their columns


class Books:
    def __init__(
        self, case: Case, cells: CellAccess, units: Units, terrain: Heights, resume: Mapping[str, float] | None
    ) -> None:
        """Open the books on the engine's present state, or carry on those of a checkpoint if it has any.

        At t = 0 that state's row is left in the engine's log.
        """
        self.cells, self.engine = cells, (engine := cells.engine)
        self.logbook, self.unit = Logbook(case, units, terrain, engine.layout), units.density
        booked, kept = self.logbook.booked, resume or {}
        self.entries = [f"{name}_{field}" for name in engine.layout.account_names for field in booked]
        for member in RUNNING:
            values = [kept.get(f"books.{member}.{entry}", 0) / self.unit for entry in self.entries]
            engine.running.update(**{member: values})
        self.pushes, layout = None, engine.layout
        if (layout.domain.curvature or layout.domain.solid) and not layout.has_auxiliary and layout.fields > 1:
            self.pushes = Pushes(self.logbook, cells.reversed_fields(), kept)
            engine.annotate = self.pushes.annotate
        engine.measure()
        self.note(engine.last_row()[None] if resume is None else engine.take_log())

        audited = self.logbook.audited
        self.weighed: list[float] = []
        self.weigh_together()
        self.opening = {field: kept.get(f"books.opening.{field}", self.unexplained(field)) for field in audited}
        self.first_sizes = {
            field: kept[key] for field in booked if (key := f"books.size.{field}") in kept
        } or self.sizes()

    def note(self, log: NDArray[np.float64]) -> None:
        if len(log):
            self.now = dict(zip(self.logbook.amount_columns, self.logbook.amounts(log[-1:])[0].tolist(), strict=True))

    def weigh_together(self) -> None:
        """Ranks do that at each checkpoint, so that one of them can close the books alone."""
        system = self.engine.problem.system
        if self.engine.team.size > 1 and not (isinstance(system.equations, Euler) or system.has_terrain):
            self.weighed = self.weigh_roots()

    def carried(self) -> dict[str, float]:
        """For a checkpoint."""
        self.weigh_together()
        kept = {f"books.opening.{field}": total for field, total in self.opening.items()}
        kept |= {f"books.size.{field}": size for field, size in self.first_sizes.items()}
        for member in RUNNING:
            values = zip(self.entries, self.engine.running[member].tolist(), strict=True)
            kept |= {f"books.{member}.{entry}": value * self.unit for entry, value in values}
        return kept | (self.pushes.carried() if self.pushes else {})

    def changes(self, field: str) -> list[float]:
        """What each account has added to a field's total."""
        changes = [SIGNS[name] * self.now[f"{name}_{field}"] for name in self.logbook.accounts]
        return [*changes, self.now.get("regrid_volume", 0.0)]

    def unexplained(self, field: str) -> float:
        """The total without all that is booked, which should be the one that the books opened with."""
        return math.fsum([self.now[f"total_{field}"], *(-change for change in self.changes(field))])

    def sizes(self) -> dict[str, float]:
        """The integral of each field's size, or a bound on it. The total of a signed field can be zero by symmetry."""
        system, totals = self.engine.problem.system, [self.now[f"total_{name}"] for name in self.logbook.booked]
        if isinstance(system.equations, Euler):
            gas = GasPart(system)
            mass, energy = abs(totals[0]), abs(gas.as_pressure(totals[gas.pressure]))
            totals[1 : after_velocity(system)] = [math.sqrt(2 * mass) * math.sqrt(energy)] * gas.components
            if gas.magnetic:  # as if it were everywhere as strong as anywhere at first
                volume = self.logbook.volume * self.logbook.cells
                usual = max(system.scales.size_of(gas.magnetic + n) for n in range(3)) * math.sqrt(self.unit)
                totals[gas.magnetic : gas.magnetic + 3] = [volume * usual] * 3
            if gas.swirl:
                totals[gas.swirl] = totals[1] * float(self.logbook.levers[gas.swirl])
            for field, lowest, _ in system.bounds.ranges:
                totals[field] += 2 * mass * max(-lowest, 0) * (lowest > -1e29)
        elif not system.has_terrain:
            totals = self.weighed or self.weigh_roots()
        return dict(zip(self.logbook.booked, map(abs, totals), strict=True))

    def weigh_roots(self) -> list[float]:
        """The integral of each field's size, whichever ranks hold them."""
        engine, booked = self.engine, self.logbook.booked
        slots = np.flatnonzero(engine.owns(np.arange(engine.pool.roots)))
        roots = self.cells.read(slots, "checkpoint")
        own = [abs(roots[name]).reshape(-1, engine.layout.cells).sum(axis=1, dtype=float) for name in booked]
        return [self.logbook.volume * math.fsum(sums) for sums in np.hstack(engine.team.allgather(own))]

    def balance(self) -> dict[str, float]:
        """For each field, what is unexplained, relative to the largest of the terms."""
        balance, sizes = {}, self.sizes()
        for field, opening in self.opening.items():
            terms = [opening, self.now[f"total_{field}"], sizes[field], self.first_sizes[field], *self.changes(field)]
            balance[field] = abs(self.unexplained(field) - opening) / (max(map(abs, terms)) or 1)
        return balance
