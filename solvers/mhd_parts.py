"""The parts of magnetohydrodynamics, where they differ from those of a gas."""

from typing import Any

import taichi as ti

from solvers.arithmetic import inverse_root, reciprocal
from solvers.equilibrium import PARTS, AtmosphereBoundaries
from solvers.gas_parts import STRONG_SHOCK, GasBoundaries, GasPredictor, GasSources
from solvers.magnetism import Magnetism, least_heat
from solvers.records import Records
from solvers.tracers import TracerBounds, TracerScales
from solvers.types import Bool, Int, Real, State, Static

STRONG_FIELD = 0.1  # its energy over the kinetic energy


class MagneticPredictor(Magnetism, GasPredictor):
    @ti.func
    def predictor_increment(self, w: State, slope: State, axis: Static) -> State:
        """Without a divergence, only the advection has the slope of the field across the face (Stone et al. 2008)."""
        first = ti.static(self.magnetic)
        increment, per_density = GasPredictor.predictor_increment(self, w, slope, axis), reciprocal(w[0])
        for along in ti.static(((axis + 1) % 3, (axis + 2) % 3)):
            increment[1 + axis] += (per_density * w[first + along]) * slope[first + along]
            increment[1 + along] -= (per_density * w[first + axis]) * slope[first + along]
            increment[first + along] += w[first + along] * slope[1 + axis] - w[first + axis] * slope[1 + along]
        return increment

    @ti.func
    def strong_shock(self, before: State, after: State, axis: Static) -> Bool:
        """In a strong field the gas's own pressure can jump where there is no shock to speak of."""
        found = GasPredictor.strong_shock(self, before, after, axis)
        if found:
            one, other = self.total_pressure(before), self.total_pressure(after)
            found = (one > STRONG_SHOCK * other) | (other > STRONG_SHOCK * one)
        return found


class MagneticSources(Magnetism, GasSources):
    @ti.func
    def stiff_sizes(self, q: State) -> State:
        return GasSources.stiff_sizes(self, self.without_field(q))


class MagneticBounds(Magnetism, TracerBounds):
    """The field on the faces does not follow from the fluxes, so even a first-order step can leave no pressure."""

    @property
    def has_floor(self) -> bool:
        return not self.isothermal

    @property
    def floored_field(self) -> int:
        return self.energy

    def floor_unit(self) -> Any:
        return self.gas.scales.size_of(self.pressure) + self.usual_field() ** 2

    @ti.func
    def can_floor(self, w: State) -> Bool:
        return (w[0] > 0) & (0.0 * w.sum() == 0) & self.has_floor

    @ti.func
    def defies_repairs(self, w: State) -> Bool:
        """In a strong field each pass spoils the cells beside those that it cures."""
        return self.can_floor(w) & (self.energy_of(w) > STRONG_FIELD * 0.5 * w[0] * w[1:4].norm_sqr())

    @ti.func
    def floor(self, q: State) -> State:
        if ti.static(self.has_floor):  # noqa: SIM102
            if q[0] > 0:
                q[self.energy] = (1 + least_heat()) * (0.5 * q[1:4].norm_sqr() / q[0] + self.energy_of(q))
        return q


class MagneticBoundaries(Magnetism, GasBoundaries):
    @property
    def needs_wall_flux(self) -> bool:
        return True

    @ti.func
    def continued(self, q: State, last: State, second: State, offset: Int, step: Real, axis: Static) -> State:
        """A field along the side bears as much of the weight beyond it as it does within."""
        new = GasBoundaries.continued(self, q, last, second, offset, step, axis)
        if ti.static(axis in self.gravity_axes):
            w, along = self.gas.primitive(new), 1 - ti.Vector.unit(3, axis, float)
            weight = self.as_pressure(w[self.pressure] - self.gas.primitive(q)[self.pressure])
            own, outer, inner = [0.5 * (along * self.field(cell)).norm_sqr() for cell in ti.static((q, last, second))]
            observed = own * ((outer / inner) ** ti.cast(abs(offset), float) - 1)
            if (inner > 0) & (observed * weight > 0):
                borne = ti.math.clamp(observed, -abs(weight), abs(weight))
                w[self.pressure] -= self.from_pressure(borne)
                w[self.magnetic : self.magnetic + 3] *= 1 + along * (ti.sqrt(ti.max(1 + borne / own, 0.0)) - 1)
                new = self.gas.conserved(w)
        return new

    @ti.func
    def wind_for(self, inside: State, outside: State, axis: Static) -> Real:
        excess = self.total_pressure(inside) - self.total_pressure(outside)
        return excess / (outside[0] * self.fast_speed(outside, axis, inverse_root))

    @ti.func
    def wall_flux(self, flux: State, w: State, inflow: Real, side: Int, axis: Static) -> State:
        """A wall is a perfect conductor. Field lines that enter it are tied there, and an Alfven wave stops the gas."""
        field, stress = self.field(w), ti.Vector([0.0] * w.n)
        stress[1:4] = (side * abs(field[axis]) * ti.sqrt(w[0])) * w[1:4] - field[axis] * field
        stress[1 + axis] = flux[1 + axis]
        return stress


class MagneticAtmosphereBoundaries(MagneticBoundaries, AtmosphereBoundaries):
    continued = AtmosphereBoundaries.continued


class MagneticRecords(Records):
    @ti.func
    def track(self, q: State, old: State, time: Real) -> State:
        old[: q.n] = q
        return old


class MagneticScales(TracerScales):
    has_sizes = True


ATMOSPHERE_PARTS = PARTS | {"boundaries": MagneticAtmosphereBoundaries}
