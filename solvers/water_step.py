"""The parts of a step of shallow water: its slopes, its friction, rain and bed, and its cure for a negative depth."""

import taichi as ti

from solvers.arithmetic import inverse_cube_root
from solvers.bounds import Bounds
from solvers.forcing import AIR_PRESSURE, CORIOLIS, WIND, Forcing
from solvers.hydrology import INFILTRATION, INLETS, OUTLET, Hydrology
from solvers.hydrostatic import WaterPart, own_flux
from solvers.limiters import minmod
from solvers.predictor import Predictor
from solvers.sources import Sources, own_source
from solvers.subclassing import built_in, replaces
from solvers.types import NOTHING, Bool, Pair, Real, Slopes, State, Static

STILL = 16 * 2.0**-52
DEEP = 2.0
OVERRUN = 0.25  # of the drop across a cell: the excess of head at which gravity has stopped pulling


class WaterPredictor(WaterPart, Predictor):
    @property
    def can_rest(self) -> bool:
        """A user's class may stir still water in ways of its own."""
        stirred = "rain" in self.water.coefficients or self.water.sources.is_stiff
        return type(self.water.equations) is built_in(self.water.equations) and not stirred

    @property
    def stirs_still_water(self) -> bool:
        return bool({WIND, AIR_PRESSURE, INFILTRATION, OUTLET} & set(self.water.terms.forcing))

    @ti.func
    def at_rest(self, w: State, beside: State) -> Bool:
        """They are level, or the higher one is bare. Both tests allow for the rounding of the depth in float64."""
        rise, depth = beside[self.surface] - w[self.surface], ti.max(w[0], beside[0])
        level = (abs(rise) <= STILL * depth) | (ti.select(rise > 0, beside[0], w[0]) == 0)
        for axis in ti.static(range(self.dimensions)):
            level &= ti.max(abs(w[1 + axis]), abs(beside[1 + axis])) <= STILL * self.water.celerity(depth)
        if ti.static(self.stirs_still_water):
            level &= depth == 0
        if ti.static(INLETS in self.water.terms.forcing):
            level &= not self.water.site.has_inlet()
        return level

    @ti.func
    def may_curve(self, line: Static, axis: Static) -> Bool:
        """Only in water that is deep against the steps in its bed and its surface. Shores have their own rules."""
        deep = True
        for n in ti.static(range(1, len(line))):
            rise = line[n] - line[n - 1]
            steps = abs(rise[self.surface]) + abs(rise[self.surface] - rise[0])
            deep &= ti.min(line[n][0], line[n - 1][0]) > self.dry_depth + DEEP * steps
        return deep

    @ti.func
    def jacobian_times(self, w: State, change: State, axis: Static) -> State:
        return self.predictor_increment(w, change, axis)

    @ti.func
    def is_empty(self, w: State) -> Bool:
        return w[0] == 0

    @ti.func
    def slope(self, before: State, w: State, after: State, limiter: Static) -> State:
        """In thin water only minmod keeps the order of the surfaces at a face. Any other would dam a sliding sheet.

        A river's depth follows from its surface and its bed. A bed that followed from the other two would move with
        every ripple, and near critical flow each of its steps would make a larger ripple.
        """
        left, right = w - before, after - w
        slope, depths = left, ti.Vector([before[0], w[0], after[0]])
        if (depths <= self.dry_depth + abs(left[self.surface] - left[0]) + abs(right[self.surface] - right[0])).any():
            slope = minmod(left, right)
            for axis in ti.static(range(self.dimensions)):
                slope[1 + axis] = ti.select((depths > self.dry_depth).all(), slope[1 + axis], 0.0)
        elif ti.static(self.water.boundaries.follows_rivers):
            left[0], right[0] = left[self.surface] - left[0], right[self.surface] - right[0]
            slope = limiter(left, right)
            slope[0] = slope[self.surface] - slope[0]
        else:
            slope = limiter(left, right)
        return slope

    @ti.func
    def adjust_slope(self, slope: State, before: State, w: State, after: State, axis: Static) -> State:
        """Stop pulling on water that has more head, u^2 / 2g + surface, than the water uphill (Bernoulli).

        A draining cell never quite empties, and a pit hardly does, so what stays in them would otherwise fall down the
        same slope again and again. An unsteady flow may gain twice the depth that moves, as a dam break's front does.
        """
        surface, normal = ti.static(self.surface, 1 + axis)
        drop = -2 * slope[surface]  # to the next cell along the axis
        if w[normal] * drop > 0:
            uphill, downhill = ti.select(drop > 0, before, after), ti.select(drop > 0, after, before)
            moving = ti.min(w[0], w[surface] - (downhill[surface] - downhill[0]))
            fall = uphill[surface] - w[surface] + 2 * moving
            excess = (w[normal] ** 2 - uphill[normal] ** 2) - 2 * self.gravity * fall
            if excess > 0:
                slope[surface] *= ti.max(1 - excess / (2 * self.gravity * OVERRUN * abs(drop)), 0.0)
        return slope

    @ti.func
    def predictor_increment(self, w: State, slope: State, axis: Static) -> State:
        increment = w[1 + axis] * slope
        increment[0] += w[0] * slope[1 + axis]
        increment[1 + axis] += ti.select(w[0] > self.dry_depth, self.gravity * slope[self.surface], 0.0)
        if ti.static(self.water.replaces("flux")):
            more = 0.5 * (own_flux(self.water, w + slope, axis) - own_flux(self.water, w - slope, axis))
            increment[0] += more[0]
            for n in ti.static(range(1, self.bed)):
                increment[n] += ti.select(w[0] > self.dry_depth, (more[n] - w[n] * more[0]) / w[0], 0.0)
        increment[self.surface] = increment[0]
        return increment

    @ti.func
    def half_step(self, w: State, increment: State) -> State:
        return w - increment

    @ti.func
    def admissible_faces(self, half: State, slope: State) -> Bool:
        if ti.static(self.water.replaces("admissible")):
            return Predictor.admissible_faces(self, half, slope)
        else:
            return half[0] >= abs(slope[0])


class WaterSources(WaterPart, Sources):
    active = True

    @property
    def makes_first_field(self) -> bool:
        return super().makes_first_field or "rain" in self.water.coefficients or bool(self.ledgers)

    @property
    def ledgers(self) -> tuple[str, ...]:
        return Hydrology(self.water).ledgers

    @property
    def is_forced(self) -> bool:
        return bool({CORIOLIS, WIND, AIR_PRESSURE} & set(self.water.terms.forcing))

    def exchange(self, q: State, old: State, dt: Real) -> Pair:
        return Hydrology(self.water).exchange(q, old, dt)

    @property
    def has_drag(self) -> bool:
        return "manning" in self.water.coefficients or replaces(self, "drag")

    def keeps_sign(self, field: int) -> bool:
        return field == 0

    @ti.func
    def after_rates(self, q: State, old: State) -> State:
        return WaterSources.post_step(self, q, old, 0.0)

    @ti.func
    def speed(self, w: State) -> Real:
        return ti.sqrt(sum([w[1 + axis] ** 2 for axis in ti.static(range(self.dimensions))]))

    @ti.func
    def drag(self, w: State) -> Real:
        """Manning's friction slope, over the velocity: n^2 |u| / h^(4/3)."""
        roughness = self.water.coefficient("manning")
        return ti.select(w[0] > self.dry_depth, roughness**2 * self.speed(w) * inverse_cube_root(w[0]) ** 4, 0.0)

    @ti.func
    def friction(self, w: State, dt: Real) -> Real:
        """The share of the velocity that is left after a backward Euler step, which is exact in steady flow."""
        if ti.static(self.has_drag):
            return 2 / (1 + ti.sqrt(1 + 4 * dt * self.gravity * self.drag(w)))
        else:
            return 1.0

    @ti.func
    def apply_source(self, w: State, dt: Real) -> State:
        if ti.static(self.water.replaces("source")):
            w = self.water.primitive(self.water.conserved(w) + dt * own_source(self.water, w))
        rain = dt * self.water.coefficient("rain") if ti.static("rain" in self.water.coefficients) else NOTHING
        if ti.static("rain" in self.water.coefficients and INFILTRATION in self.water.terms.forcing):
            rain = ti.max(rain - dt * self.water.site.coefficient(INFILTRATION), 0.0)  # what soaks in does not flow
        if ti.static(self.is_forced):
            w = Forcing(self.water).accelerated(w, dt)
        slowed = w * self.friction(w, dt)
        slowed[0], slowed[self.surface] = w[0] + rain, w[self.surface] + rain
        return slowed

    @ti.func
    def source_increment(self, half: State, slopes: Slopes, dt_over_dx: Static, dt: Real) -> State:
        """Rain, and the non-conservative term within the cell: g h times the rise of the bed from face to face."""
        loss = ti.Vector([NOTHING] * half.n)
        if ti.static("rain" in self.water.coefficients):
            loss[0] = -dt * self.water.coefficient("rain")
        if ti.static(self.water.replaces("source")):
            loss -= dt * own_source(self.water, half)
        if ti.static(self.is_forced):
            loss[1 : self.bed] -= dt * Forcing(self.water).force(half)
        for axis in ti.static(range(self.dimensions)):
            bed_slope = slopes[axis, self.surface] - slopes[axis, 0]
            loss[1 + axis] += dt_over_dx[axis] * (2 * self.gravity * half[0] * bed_slope)
        return loss

    @ti.func
    def bulge_increment(self, slopes: Slopes, bulges: Slopes, dt_over_dx: Static) -> State:
        """The bed's push balances the pressure only if it acts on the mean of the faces' depths."""
        loss = ti.Vector([NOTHING] * slopes.m)
        for axis in ti.static(range(self.dimensions)):
            bed_slope = slopes[axis, self.surface] - slopes[axis, 0]
            loss[1 + axis] = dt_over_dx[axis] * (2 * self.gravity * bulges[axis, 0] * bed_slope)
        return loss

    @ti.func
    def one_sided_flux(self, flux: State, side: Static, axis: Static) -> State:
        if ti.static(side > 0):
            flux[1 + axis] += flux[self.nonconservative]
        flux[self.nonconservative] = 0.0
        return flux

    @ti.func
    def post_step(self, q: State, old: State, dt: Real) -> State:
        """Friction, which is implicit. Water that counts as dry has no momentum."""
        w = self.water.primitive(q)
        share = ti.select(q[0] > self.dry_depth, self.friction(w, dt), 0.0)
        if q[0] < 0.5 * old[0]:
            # What is left of an emptied cell is a small difference, which may not outrun a front from its old state.
            front = self.speed(self.water.primitive(old)) + 2 * self.water.celerity(old[0])
            share = ti.select(self.speed(w) * share > front, front / self.speed(w), share)
        for axis in ti.static(range(self.dimensions)):
            q[1 + axis] *= share
        return q


class WaterBounds(WaterPart, Bounds):
    has_floor = True

    @ti.func
    def redistribute(self, q: State, coarse: State, fine: State, is_coarse: Static) -> State:
        """The finer cells give back what they took too much, each in proportion to its depth."""
        left = coarse[0] + fine[0]
        share = 0.0 if ti.static(is_coarse) else ti.select(left > 0, left / fine[0], 0.0)
        for field in ti.static(range(self.bed)):
            q[field] *= share
        if ti.static(is_coarse):
            q[0] = ti.min(left, 0.0)
        return q

    @ti.func
    def floor(self, q: State) -> State:
        for field in ti.static(range(self.bed)):
            q[field] = ti.select(q[field] == q[field], 0.0, q[field])
        return q
