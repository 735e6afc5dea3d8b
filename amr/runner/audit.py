"""Reading a run's books and counts for signs that its answer is wrong."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from amr.simulation.stepper import Stepper
from amr.storage.frame import Frame

UNBALANCED = {"float64": 1e-9, "float32": 1e-4}
WIDESPREAD = 0.01  # repairs, as a share of the cell updates
OFTEN = 0.25  # retries or very short steps, as a share of the root steps
FEW = 20  # steps or cells, which are no cause for alarm whatever their share
OUTRUN = 1.25  # times the speed of the longest fall
REGRIDDED = 0.02  # the volume that regrids made or lost, as a share of the water's
THIN = 1e-3  # of an equilibrium


@dataclass
class Extremes:
    """What the run's files have held."""

    top_speed: float | None = None  # of water, by the records in the latest one
    thinnest: float = 1.0  # a cell's share of the equilibrium, in density or in energy, whichever is more

    def note(self, frame: Frame, stepper: Stepper) -> None:
        """On the thread that writes."""
        fields, case, team = frame.fields, stepper.case, stepper.team.writers
        if stepper.setup.water:
            self.top_speed = max(team.allgather(float(fields["max_speed"].max(initial=0))))
        if frame.kind == "checkpoint" and "equilibrium" in case.equations.terms and case.mesh.max_level:
            gas = fields["equilibrium_density"] > 0  # a solid's cells, and those past the sides, hold zeros
            share = fields["density"][gas] / fields["equilibrium_density"][gas]
            if "energy" in fields:
                share = np.maximum(share, fields["energy"][gas] / fields["equilibrium_pressure"][gas])
            self.thinnest = min(self.thinnest, *team.allgather(float(share.min(initial=1))))


class Audit:
    def __init__(self, stepper: Stepper, extremes: Extremes) -> None:
        self.stepper, self.water = stepper, stepper.setup.water
        self.top_speed, self.thinnest = extremes.top_speed, extremes.thinnest
        self.books, self.balance = stepper.books, stepper.books.balance()

    def findings(self) -> dict[str, Any]:
        """The entries of summary.json."""
        warnings = [*self.stepper.warnings, *self.on_balance(), *self.on_steps(), *self.on_gas(), *self.on_water()]
        findings = {"balance": self.balance, "warnings": warnings}
        return findings | ({"volume": self.volume(), "top_speed": self.top_speed} if self.water else {})

    def volume(self) -> dict[str, float]:
        now = self.books.now
        booked = {name: now[f"{name}_depth"] for name in self.books.logbook.accounts}
        return {
            "start": self.books.opening["depth"],
            **booked,
            "regrids": now["regrid_volume"],
            "end": now["total_depth"],
        } | {name.removesuffix("_volume"): now[name] for name in self.books.logbook.layout.ledgers}

    def on_balance(self) -> Iterator[str]:
        case = self.stepper.case
        cause = "Look for a method of the class that does not conserve." if case.equations.code else "Please report it."
        if case.compute.precision == "float32":
            cause = 'Rounding in float32 can do that. Set compute.precision = "float64".'
        for field, share in self.balance.items():
            if not share <= UNBALANCED[case.compute.precision]:
                yield f"The books of {field} do not close: {share:.2g} of it is unexplained. {cause}"

    def on_steps(self) -> Iterator[str]:
        counts, clock, steps = self.stepper.counts, self.stepper.engine.clock, self.stepper.step
        if counts["fallbacks"] > max(FEW, WIDESPREAD * counts["leaf_cell_updates"]):
            yield (
                f"Repairs are widespread: {counts['fallbacks'] / counts['leaf_cell_updates']:.1%} of the cell updates "
                "were redone at first order, so the solution is more smeared than its mesh suggests."
            )
        if counts["retries"] > max(FEW, OFTEN * steps):
            advice = "A stiff source does that." if clock["stiff_steps"] > FEW else "Try a lower time.cfl."
            yield f"{counts['retries']} attempts at {steps} root steps were undone. {advice}"
        if clock["stiff_steps"] > max(FEW, OFTEN * steps):
            yield (
                f"The time step collapsed, because the source is stiff: {clock['stiff_steps']:.0f} of {steps} root "
                "steps were under a hundredth of what the flow allows."
            )
        elif clock["short_steps"] > max(FEW, OFTEN * steps):
            yield (
                f"The time step collapsed: {clock['short_steps']:.0f} of {steps} root steps were under a hundredth of "
                f"{clock['usual_dt']:.3g}. Look for extreme values, such as a near vacuum or a racing film."
            )

    def on_gas(self) -> Iterator[str]:
        if self.stepper.system.is_magnetic and (added := self.books.now.get("fix_energy")):
            yield (
                "Some cells were left with no pressure, as happens at low beta, and were raised to a floor. That added "
                f"{added / self.books.now['total_energy']:.2g} of the total energy, which is booked as fix_energy."
            )
        clock, jeans = self.stepper.engine.clock, self.stepper.case.refine.jeans
        if jeans and clock["jeans_excess"]:
            yield (
                f"From t = {clock['jeans_time']:.6g} the finest level had fewer than refine.jeans = {jeans:g} cells to "
                f"the Jeans length, and at worst {jeans / clock['jeans_excess']:.3g}. Below 4, gas can fragment "
                "falsely. Raise mesh.max_level, or stop sooner."
            )
        if self.thinnest < THIN:
            yield (
                f"The gas fell to {self.thinnest:.2g} of equations.equilibrium, whose weight stirs it where levels "
                "meet. Remove that key, which is for a gas that stays near it."
            )

    def on_water(self) -> Iterator[str]:
        if not self.water:
            return
        if self.top_speed is not None and self.top_speed > OUTRUN * self.water.fall_speed:
            yield (
                f"Water reached a speed of {self.top_speed:.3g}, but the longest fall that the terrain offers gives "
                f"only {self.water.fall_speed:.3g}. Plot max_speed to see where, and check the boundaries there."
            )
        volume = self.volume()
        if abs(regrids := volume.pop("regrids")) > REGRIDDED * max(volume.values()):
            yield (
                f"Regrids changed the volume by {regrids:+.3g}, of {max(volume.values()):.3g}, since the levels see "
                "different shores. Hold the shore on one level with a region, or raise mesh.cells."
            )
