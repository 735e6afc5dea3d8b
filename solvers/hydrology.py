"""Water that enters or leaves a cell other than by its faces: inlets, pumps, the ground, and the edge of a catchment.

They act at the end of a cell's step, on the water that is then there, so none can take more than that.
"""

import taichi as ti

from solvers.hydrostatic import WaterPart
from solvers.types import Pair, Real, State

INLETS = "water inlets"  # the site gives their rates, and those of pumps
INFILTRATION = "water infiltration"  # a rate, or Green and Ampt's saturated conductivity
SUCTION = "water suction"  # their head at the wetting front, times the moisture deficit
OUTLET = "water outlet"  # the share of a cell that lies outside the catchment
HELD_SIDES = "water held sides"  # a rating curve or a supercritical inlet: see `WaterBoundaries.held_flux`

INFILTRATED = "infiltrated"  # the record of the depth that has soaked in
POURED, PUMPED, SOAKED, DRAINED = VOLUMES = "inlet_volume", "pumped_volume", "infiltrated_volume", "outlet_volume"
LEDGERS = {INLETS: (POURED, PUMPED), INFILTRATION: (SOAKED,), OUTLET: (DRAINED,)}


class Hydrology(WaterPart):
    def has(self, name: str) -> bool:
        return name in self.water.terms.forcing

    @property
    def ledgers(self) -> tuple[str, ...]:
        """The volumes that `exchange` gives, in its order."""
        return tuple(ledger for name, ledgers in LEDGERS.items() if self.has(name) for ledger in ledgers)

    @ti.func
    def capacity(self, soaked: Real, depth: Real, dt: Real) -> Real:
        """The most that the ground can take in a step.

        Green and Ampt's rate, K (1 + S / F), is taken at the middle of the step (Li, Stevens and Simons 1976). That is
        a quadratic in the gain of F, which holds at F = 0 too.
        """
        gain = dt * ti.max(self.water.site.coefficient(INFILTRATION), 0.0)
        if ti.static(self.has(SUCTION)):
            linear, constant = soaked - 0.5 * gain, 2 * gain * (self.water.site.coefficient(SUCTION) + soaked)
            root = ti.sqrt(linear * linear + constant)
            gain = ti.select(linear > 0, constant / (root + linear), root - linear)
        return gain

    @ti.func
    def exchange(self, q: State, old: State, dt: Real) -> Pair:
        """The new state, the old records with what has soaked in, and each ledger's depth. What comes in is at rest."""
        site, poured, pumped, soaked, drained = self.water.site, 0.0, 0.0, 0.0, 0.0
        depth = ti.max(q[0], 0.0)
        if ti.static(self.has(INLETS)):
            rates = site.inlet_rates()
            poured, pumped = dt * rates[0], ti.min(dt * rates[1], depth + dt * rates[0])
        full = depth + poured
        left = full - pumped
        if ti.static(self.has(OUTLET)):
            drained = ti.select(site.coefficient(OUTLET) > 0.5, left, 0.0)
            left -= drained
        if ti.static(self.has(INFILTRATION)):
            so_far = 0.0
            if ti.static(self.has(SUCTION)):
                so_far = old[self.water.records.place(INFILTRATED)]
            soaked = ti.min(self.capacity(so_far, left, dt), left)
            left -= soaked
            if ti.static(self.has(SUCTION)):
                old[self.water.records.place(INFILTRATED)] = so_far + soaked
        if q[0] >= 0:  # any other is redone
            q[1 : self.bed] *= ti.select(left > self.dry_depth, left / full, 0.0)
            q[0] = left
        every = ti.Vector([poured, pumped, soaked, drained])
        return q, old, ti.Vector([every[VOLUMES.index(name)] for name in ti.static(self.ledgers)])
