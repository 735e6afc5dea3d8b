"""The parts of the Euler equations, but for those that only tracers need."""

from typing import Any

import taichi as ti

from solvers.arithmetic import epsilon, reciprocal
from solvers.boundaries import Boundaries
from solvers.bounds import share
from solvers.gravity import GRAVITY, GasPart, Gravity
from solvers.levels import Transfer, lone_jump
from solvers.limiters import minmod
from solvers.predictor import Predictor
from solvers.sources import TRACE, Sources, own_source
from solvers.subclassing import built_in, offers, replaces
from solvers.types import Bool, Int, Pair, Real, Slopes, State, Static

STRONG_SHOCK = 2.0  # the pressure ratio across a cell above which faces along the shock use HLL
CLOSING = 1e-4  # about the squared Mach number at which flow counts as converging, so that rounding cannot decide
PILED = 2.0  # the ratio of the densities beside a cell from which it may hold a shock
ROUNDED = 1e6  # rounding errors in a field, of which any tolerance still leaves a few
RADICAL = 1e-6  # stands in for the usual size of a tracer that starts from nothing
STATE_METHODS = ("primitive", "conserved", "energy", "sound_speed")  # a class that has none of its own is an ideal gas


class GasPredictor(GasPart, Predictor):
    @property
    def by_flux(self) -> bool:
        """The predictor below is the ideal gas's. Any other gas takes differences of its own flux."""
        return self.gas.replaces("flux", *STATE_METHODS) and not replaces(self, "predictor_increment", "half_step")

    @ti.func
    def predictor_increment(self, w: State, slope: State, axis: Static) -> State:
        """A(w) slope, where A is the Jacobian in primitive variables (Toro 2009, section 14.4)."""
        if ti.static(self.by_flux):
            return Predictor.predictor_increment(self, w, slope, axis)
        else:
            increment = w[1 + axis] * slope
            increment[0] += w[0] * slope[1 + axis]
            increment[1 + axis] += self.as_pressure(slope[self.pressure]) * reciprocal(w[0])
            if ti.static(not self.isothermal):
                increment[self.pressure] += self.gas.gamma * w[self.pressure] * slope[1 + axis]
            return increment

    @ti.func
    def jacobian_times(self, w: State, change: State, axis: Static) -> State:
        if ti.static(self.by_flux or replaces(self, "predictor_increment", "half_step")):
            return Predictor.jacobian_times(self, w, change, axis)
        else:
            return self.predictor_increment(w, change, axis)

    @ti.func
    def half_step(self, w: State, increment: State) -> State:
        if ti.static(self.by_flux):
            return Predictor.half_step(self, w, increment)
        else:
            return w - increment

    @ti.func
    def spreading(self, w: State, bend: Real) -> State:
        if ti.static(self.by_flux or offers(self.gas.equations, "hoop_stress")):
            return Predictor.spreading(self, w, bend)
        else:
            gain = ti.Vector([0.0] * w.n)
            gain[0] = -bend * w[1] * w[0]
            if ti.static(not self.isothermal):
                gain[self.pressure] = -bend * w[1] * self.gas.gamma * w[self.pressure]
            if ti.static(self.swirl):
                gain[1], gain[self.swirl] = bend * w[self.swirl] ** 2, -bend * w[1] * w[self.swirl]
            return gain

    @property
    def may_pile_up(self) -> bool:
        """Whether the gas can be shocked and stay cold."""
        sources = self.gas.sources
        return self.gas.terms.soft or self.energy in sources.stiff_fields or self.gas.replaces("source", *STATE_METHODS)

    @ti.func
    def adjust_slope(self, slope: State, before: State, w: State, after: State, axis: Static) -> State:
        """Flatten a cell in a shock whose velocity falls by more than its speed of sound.

        Its far face would draw away from the gas behind it. It would then meet no pressure, and swallow the stream.
        """
        if ti.static(self.may_pile_up):  # noqa: SIM102
            if self.piles_up(before, w, after, axis):
                slope *= ti.math.clamp(2 + 4 * slope[1 + axis] / self.gas.sound_speed(w), 0.0, 1.0)
        return slope

    @ti.func
    def piles_up(self, before: State, w: State, after: State, axis: Static) -> Bool:
        return ti.max(before[0], w[0], after[0]) > PILED * ti.min(before[0], after[0])

    @ti.func
    def strong_shock(self, before: State, after: State, axis: Static) -> Bool:
        """A large pressure jump in converging flow. HLLC along such a shock grows stripes (Quirk 1994)."""
        p_before, p_after = before[self.pressure], after[self.pressure]
        found = False
        if (p_before > STRONG_SHOCK * p_after) | (p_after > STRONG_SHOCK * p_before):
            closing = before[1 + axis] - after[1 + axis]
            found = closing * abs(closing) * (before[0] + after[0]) > CLOSING * self.as_pressure(p_before + p_after)
        return found


class GasSources(GasPart, Sources):
    @property
    def active(self) -> bool:
        return bool(self.gravity_axes) or self.is_users

    @ti.func
    def stiff_sizes(self, q: State) -> State:
        """Energy counts without the kinetic part, which may be nearly all of it."""
        sizes = abs(q)
        if ti.static(not self.isothermal):
            kinetic = 0.5 * q[1 : self.energy].norm_sqr() / q[0]
            if ti.static(self.swirl):
                kinetic += 0.5 * q[self.swirl] ** 2 / q[0]
            sizes[self.energy] = abs(q[self.energy] - kinetic)
        return sizes

    @ti.func
    def least_sizes(self, q: State) -> State:
        """A tracer that starts from nothing may be a radical, of which very little lights a fire."""
        sizes, scales = ti.Vector([0.0] * q.n), self.gas.scales
        sizes[0] = ROUNDED * epsilon() * q[0]
        for axis in ti.static(range(self.components)):
            sizes[1 + axis] = TRACE * q[0] * self.gas.sound_speed(self.gas.primitive(q))
        if ti.static(self.swirl):
            sizes[self.swirl] = sizes[1]
        if ti.static(not self.isothermal):
            sizes[self.energy] = ti.min(ROUNDED * epsilon(), 0.01) * q[self.energy]
        for field in ti.static(range(self.first_tracer, q.n)):
            usual = scales.size_of(field)
            sizes[field] = TRACE * q[0] * ti.select(usual > 0, usual, RADICAL)
        return sizes

    def keeps_sign(self, field: int) -> Any:
        return field >= self.first_tracer and self.gas.bounds.ranges[field - self.first_tracer][1] >= 0

    @ti.func
    def apply_source(self, w: State, dt: Real) -> State:
        if ti.static(self.gas.replaces("source")):
            w = self.gas.primitive(self.gas.conserved(w) + dt * own_source(self.gas, w))
        for axis in ti.static(range(self.dimensions)):
            w[1 + axis] += dt * self.gas.coefficient(GRAVITY[axis])
        return w

    @ti.func
    def source_increment(self, half: State, slopes: Slopes, dt_over_dx: Static, dt: Real) -> State:
        rate = built_in(self.gas.equations).source(self.gas.equations, half)
        if ti.static(self.gas.replaces("source")):
            rate += own_source(self.gas, half)
        return -dt * rate


class GasTransfer(GasPart, Transfer):
    @ti.func
    def limited_slopes(self, centre: State, around: Static) -> Slopes:
        slopes = Transfer.limited_slopes(self, centre, around)
        for field in ti.static(
            range(self.first_tracer, len(self.gas.fields) if self.gas.terms.self_gravity else centre.n)
        ):
            others = ti.Vector([cell[field] / cell[0] for cell in ti.static(around)])
            slopes = self.within(centre, slopes, field, others.min(), others.max())
        return slopes

    @ti.func
    def limit_children(self, centre: State, slopes: Slopes) -> Slopes:
        for field, lowest, highest in ti.static(self.gas.bounds.ranges):
            slopes = self.within(centre, slopes, field, lowest, highest)
        return slopes

    @ti.func
    def within(self, centre: State, slopes: Slopes, field: Static, lowest: Real, highest: Real) -> Slopes:
        """A tracer's slope is the density's, times Y, plus as much of the rest as keeps its children in a range."""
        value = centre[field] / centre[0]
        rest = slopes[:, field] - value * slopes[:, 0]
        room = (centre[0] - abs(slopes[:, 0]).sum()) * ti.min(value - lowest, highest - value)
        slopes[:, field] = value * slopes[:, 0] + share(room, abs(rest).sum()) * rest
        return slopes

    @ti.func
    def detail(self, w: State, predicted: State, centre: State, around: Static) -> State:
        """A jump in velocity counts as the jump in pressure that it is about to make: rho c times as large."""
        detail, impedance = abs(w - predicted), centre[0] * self.gas.sound_speed(centre)
        jump = lone_jump(detail, centre, around, self.pressure, self.from_pressure(impedance))
        detail[self.pressure] = ti.max(detail[self.pressure], jump)
        return detail


class GasBoundaries(GasPart, Boundaries):
    """Without gravity a copy is all that a gas needs."""

    @property
    def uses_far_field(self) -> bool:
        return bool(self.gravity_axes) or super().uses_far_field

    @property
    def needs_wall_flux(self) -> bool:
        return type(self.gas.equations) is not built_in(self.gas.equations) or self.gas.sources.active

    @ti.func
    def continued(self, q: State, last: State, second: State, offset: Int, step: Real, axis: Static) -> State:
        if ti.static(axis in self.gravity_axes):
            q = Gravity(self.gas).continued(q, last, second, offset, step, axis)
        return q

    @ti.func
    def whirled(self, q: State, outwards: Real) -> State:
        """The gas further out by a share of the radius, if it turned as a whole, held in by its pressure."""
        w, outwards = self.gas.primitive(q), ti.math.clamp(outwards, -0.5, 0.5)
        rise = w[0] * w[self.swirl] ** 2 * outwards / self.as_pressure(w[self.pressure])
        w[self.pressure] *= 1 + ti.math.clamp(rise, -0.5, 0.5)
        w[self.swirl] *= 1 + outwards
        return ti.select(w[self.swirl] == 0, q, self.gas.conserved(w))

    @ti.func
    def extrapolated(self, last: State, second: State, otherwise: State) -> State:
        """The gas beyond a wall that holds it back or heats it, where gradients do not vanish."""
        q = 2 * last - second
        for field in ti.static(range(self.first_tracer, q.n)):
            q[field] = q[0] * (last[field] / last[0])
        return ti.select(self.gas.admissible(self.gas.primitive(q)), q, otherwise)

    @ti.func
    def bounded(self, q: State, last: State, second: State, far: State, offset: Int, step: Real, axis: Static) -> Pair:
        """Nothing else holds an atmosphere up, so its wind is bounded as water's is: see `WaterBoundaries`."""
        if ti.static(axis in self.gravity_axes):  # noqa: SIM102
            if far[q.n] > 0.5:
                gas, side = self.gas, ti.select(offset > 0, 1, -1)
                inside, w, outside = gas.primitive(last), gas.primitive(q), far[: q.n]
                wave, copied = side * self.wind_for(inside, outside, axis), inside[1 + axis]
                w[1 + axis] = 4 * minmod(copied, 0.5 * (copied + outside[1 + axis] + wave)) - copied
                q = gas.conserved(w)
        return q, False

    @ti.func
    def wind_for(self, inside: State, outside: State, axis: Static) -> Real:
        """The velocity of a wave that carries the difference of their pressures."""
        excess = self.as_pressure(inside[self.pressure] - outside[self.pressure])
        return excess / (outside[0] * self.gas.sound_speed(outside))

    @ti.func
    def enters(self, flux: State, w: State, side: Int) -> Bool:
        return (side * flux[0] < 0) | (side * flux[self.pressure] < 0)
