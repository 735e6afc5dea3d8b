"""A gas under its own weight.

Pressure is reconstructed about the local hydrostatic profile, p[i + 1] - p[i] = g dx (rho[i] + rho[i + 1]) / 2, so that
a gas with that profile stays at rest (Kappeli and Mishra 2016). Gravity's work is taken from the mass fluxes, so that
total plus potential energy is kept (Springel 2010, section 5.4).

Both need the pressure to bear a cell's weight. In colder gas their errors would exceed the pressure itself, so they
fade out there, and gravity is a plain source.
"""

from typing import Any

import taichi as ti

from solvers.arithmetic import copied, reciprocal
from solvers.system import Part, after_velocity
from solvers.types import Int, Pair, Real, State, Static

THINNEST = 0.05  # the least share of a cell's pressure that is left beyond a side
GRAVITY = ("gravity_x", "gravity_y", "gravity_z")


class GasPart(Part):
    def __init__(self, gas: Any) -> None:
        super().__init__(gas)
        self.gas = gas
        self.first_tracer = len(gas.fields) - len(gas.tracers)
        self.swirl, self.magnetic = gas.domain.swirl, gas.field_place
        self.isothermal = (self.swirl or self.magnetic or self.first_tracer) == after_velocity(gas)
        self.energy = after_velocity(gas)  # its place in q, unless the gas is isothermal
        self.components = self.energy - 1  # of the velocity, without any swirl
        self.pressure = 0 if self.isothermal else self.energy  # the place in w of the field that gives it
        self.gravity_axes = tuple(axis for axis in range(gas.dimensions) if GRAVITY[axis] in gas.coefficients)

    def as_pressure(self, value: Any) -> Any:
        """Of the field that gives it."""
        return value * (self.gas.speed_of_sound * self.gas.speed_of_sound) if self.isothermal else value

    def from_pressure(self, value: Any) -> Any:
        return value * reciprocal(self.as_pressure(1.0)) if self.isothermal else value


class Gravity(GasPart):
    def along(self, axis: int) -> Any:
        return self.gas.coefficient(GRAVITY[axis])

    @ti.func
    def borne(self, weight: Real, pressure: Real) -> Real:
        """1 while a cell's weight is less than the pressure, falling to 0 at twice that."""
        return ti.math.clamp(2 - abs(weight) * reciprocal(pressure), 0.0, 1.0)

    @ti.func
    def held(self, before: State, w: State, after: State, spacing: Real, axis: Static) -> Real:
        """The part of gravity that is treated as hydrostatic."""
        p = ti.static(self.pressure)
        g, least = self.along(axis), self.as_pressure(ti.min(before[p], w[p], after[p]))
        return g * self.borne(ti.max(before[0], w[0], after[0]) * g * spacing, least)

    @ti.func
    def worked(self, before: State, w: State, after: State, held: Real, spacing: Real, axis: Static) -> Real:
        """The part of gravity whose work is taken from the fluxes. A collapse needs that at the foot of a shock too."""
        if ti.static(self.gas.terms.self_gravity):
            p = ti.static(self.pressure)
            g = self.along(axis)
            held = g * self.borne(w[0] * g * spacing, self.as_pressure(ti.max(before[p], w[p], after[p])))
        return held

    @ti.func
    def slope(self, before: State, w: State, after: State, limiter: Static, spacing: Real, axis: Static) -> Pair:
        """A cell's slope, and that part of gravity."""
        p = ti.static(self.pressure)
        g = self.held(before, w, after, spacing, axis)
        half_cell = self.from_pressure(0.5 * g * spacing)
        before[p] += half_cell * (before[0] + w[0])
        after[p] -= half_cell * (after[0] + w[0])
        slope = self.gas.predictor.slope(before, w, after, limiter)
        slope[p] += half_cell * w[0]
        return slope, g

    @ti.func
    def levelled(self, line: Static, g: Real, spacing: Real) -> Pair:
        """A row of cells without the hydrostatic rise from its middle one, and the slope that this takes from it."""
        middle, p = ti.static(len(line) // 2, self.pressure)
        half_cell, level = self.from_pressure(0.5 * g * spacing), [copied(cell) for cell in ti.static(line)]
        for side in ti.static((-1, 1)):
            rise = 0.0
            for n in ti.static(range(middle + side, middle + side * (middle + 1), side)):
                rise += side * half_cell * (line[n][0] + line[n - side][0])
                level[n][p] -= rise
        slope = ti.Vector([0.0] * line[0].n)
        slope[p] = half_cell * line[middle][0]
        return level, slope

    @ti.func
    def work(self, pull: Real, flux: State) -> State:
        """The energy that a cell gains from the mass that passes one of its faces. `pull` is g dt / 2."""
        gain = ti.Vector([0.0] * flux.n)
        if ti.static(not self.isothermal):
            gain[self.energy] = pull * flux[0]
        return gain

    @ti.func
    def cushion(self, w: State, dt: Real) -> State:
        """Heat for a cell under repair. If it loses half its mass, the rest gains this much more speed than work."""
        gain = ti.Vector([0.0] * w.n)
        for axis in ti.static(self.gravity_axes):
            gain[self.energy] += 0.5 * w[0] * (self.along(axis) * dt) ** 2
        return gain

    @ti.func
    def continued(self, q: State, last: State, second: State, offset: Int, step: Real, axis: Static) -> State:
        """The gas of `q`, so many cells of `step` along an axis, beyond a side that the other two cells lie against.

        Its density follows theirs, but no faster than at constant temperature and no other way.
        """
        gas = self.gas
        p = ti.static(self.pressure)
        w = gas.primitive(q)
        rise = self.along(axis) * step * offset  # of the pressure, over the density
        rise *= self.borne(w[0] * self.along(axis) * step, self.as_pressure(w[p]))
        isothermal, observed = rise * w[0] / self.as_pressure(w[p]), ti.log(last[0] / second[0]) * abs(offset)
        if ti.static(self.isothermal):  # by the trapezoidal rule, as the slopes have it
            cells = ti.cast(abs(offset), float)
            w[0] *= (ti.max(cells + 0.5 * isothermal, 0.0) / ti.max(cells - 0.5 * isothermal, THINNEST)) ** cells
            w[0] = ti.max(w[0], THINNEST * q[0])
        else:
            density = w[0] * ti.exp(ti.math.clamp(observed, ti.min(isothermal, 0.0), ti.max(isothermal, 0.0)))
            w[p] = ti.max(w[p] + 0.5 * rise * (w[0] + density), THINNEST * w[p])
            w[0] = density
        return ti.select(rise == 0, q, gas.conserved(w))
