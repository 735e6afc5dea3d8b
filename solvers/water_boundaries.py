"""Open sides for shallow water.

A copy of the last cell leaves the incoming wave undetermined, and over a sloping bed the flow then feeds itself. A side
that is held at its first state drains a wave that runs along it. So the last cell is copied, and bounded by what lay
there at t = 0:

- A sea passes no more than it would if that state stood outside, and nothing against it. Waves leave, and the level
  returns.
- Dry land lets nothing in. Its bed goes on falling, so that water leaves at normal depth.
- A river, whose surface followed its bed, leaves in the same way, and comes in no deeper than it began.
"""

import taichi as ti

from solvers.arithmetic import epsilon
from solvers.boundaries import Boundaries
from solvers.hydrostatic import WaterPart
from solvers.limiters import minmod
from solvers.subclassing import replaces
from solvers.types import Index, Int, Pair, Real, State, Static

FLAT = 1e-6  # a bed that falls less steeply has no normal depth to speak of
GRADUAL = 10  # a river's surface, depth and bed are taken to slope up to so many times as steeply as friction
BISECTIONS = 40
ROUNDING = 16  # cells that differ by fewer rounding errors are equal


class WaterBoundaries(WaterPart, Boundaries):
    uses_far_field = True

    @ti.func
    def wall_flux(self, flux: State, w: State, inflow: Real, side: Int, axis: Static) -> State:
        """A wall, or one that lets in exactly `inflow` per width, no faster than critical flow."""
        passed = ti.Vector([0.0] * w.n)
        passed[1 + axis], passed[self.nonconservative] = flux[1 + axis], flux[self.nonconservative]
        if inflow > 0:
            depth = ti.max(w[0], (inflow * inflow / self.gravity) ** (1 / 3))
            passed[0], passed[self.nonconservative] = -side * inflow, 0.0
            passed[1 + axis] = inflow * inflow / depth + 0.5 * self.gravity * depth * depth
        return passed

    @ti.func
    def held_flux(self, w: State, outflow: Real, depth: Real, side: Int, axis: Static) -> State:
        """Through a face that passes a discharge per width at a depth. Deeper water inside may drown a jet."""
        flux = w * (side * ti.max(outflow, 0.0))
        flux[0], flux[self.nonconservative] = side * outflow, 0.0
        flux[1 + axis] = ti.select(depth > 0, outflow * outflow / depth, 0.0) + 0.5 * self.gravity * depth * depth
        if outflow < 0:
            flux[1 + axis] = ti.max(flux[1 + axis], self.wall_flux(flux, w, -outflow, side, axis)[1 + axis])
        return flux

    @ti.func
    def rated(self, depth_inside: Real, velocity: Real, bed: Real, rating: Static) -> Pair:
        """The discharge and the depth on a face that a rating curve holds, and no more than critical flow.

        They share u + 2 sqrt(g h) with the water inside, whose velocity counts outwards.
        """
        celerity = self.water.celerity(depth_inside)
        invariant = ti.max(velocity + 2 * celerity, 0.0)
        low, high = invariant / 3, invariant / 2  # celerities, from critical flow to none
        for _ in range(BISECTIONS):
            middle = 0.5 * (low + high)
            depth = middle * middle / self.gravity
            deeper = depth * (invariant - 2 * middle) > rating.flow_at(bed + depth)
            low, high = ti.select(deeper, middle, low), ti.select(deeper, high, middle)
        depth = high * high / self.gravity
        outflow = depth * (invariant - 2 * high)
        if (velocity > celerity) & (outflow > depth_inside * velocity):  # it leaves faster than its waves
            outflow, depth = depth_inside * velocity, depth_inside
        return outflow, depth

    @property
    def follows_rivers(self) -> bool:
        """A class that makes its own cells beyond the sides has made them for a slope of depth, not of bed."""
        return self.water.sources.has_drag and not replaces(self, "impose", "extend")

    @ti.func
    def river_slope(self, last: State, second: State, velocity: Real, spacing: Real) -> Pair:
        """The primitive fields' rise from the second cell to the last, and the most that friction accounts for."""
        most = GRADUAL * abs(velocity) * self.water.sources.drag(last) * spacing
        return ti.select(second[0] > self.dry_depth, ti.math.clamp(last - second, -most, most), 0.0), most

    @ti.func
    def level_beyond(self, given: State, last: State, rise: State, distance: Int) -> State:
        """A river's depth or surface is given on the side itself, and carries on from there as it did inside."""
        for field in ti.static((0, self.surface)):
            given[field] += (2 * distance - 1) * minmod(rise[field], 2 * (given[field] - last[field]))
        given[0] = ti.max(given[0], 0.0)
        return given

    @ti.func
    def carrying(self, w: State, last: State, across: Index, most: Real) -> State:
        """With the velocity across a side that keeps the last cell's discharge, over a small change of depth."""
        most = ti.min(most, 0.25 * last[0])
        deeper = ti.math.clamp(w[0] - last[0], -most, most)
        w[1 : self.bed] *= ti.select(across & (most > 0), last[0] / (last[0] + deeper), 1.0)
        return w

    @ti.func
    def impose(self, w: State, given: State, present: State) -> State:
        """Depth and surface follow each other. A velocity from the interior is held to the speed of long waves."""
        bed, new = w[self.surface] - w[0], ti.select(present, given, w)
        level = given[self.surface]
        new[0] = ti.select(present[self.surface], ti.select(level < bed, 0.0, level - bed), new[0])
        new[self.surface], celerity = bed + new[0], self.water.celerity(new[0])
        for axis in ti.static(range(self.dimensions)):
            if (present[0] | present[self.surface]) & (not present[1 + axis]):
                new[1 + axis] = ti.math.clamp(w[1 + axis], -celerity, celerity)
        return new

    @ti.func
    def extend(self, last: State, second: State, distance: Int, side: Int, spacing: Real, axis: Static) -> State:
        """A river's bed carries on, so that it leaves at normal depth. Still or smooth water keeps its surface."""
        if ti.static(self.water.sources.has_drag):
            w, rise = self.water.primitive(last), last[self.bed] - second[self.bed]
            lost = -side * w[1 + axis] * self.water.sources.drag(w) * spacing  # the rise that friction would balance
            last[self.bed] += (
                distance * rise * ti.math.clamp(GRADUAL * ti.select(rise != 0, lost / rise, 0.0) - 0.2, 0, 1)
            )
        return last

    @ti.func
    def far_depth(self, q: State, far: State) -> Real:
        """A finer bed changes the depth of a sea, and the surface of a river."""
        bed = ti.static(self.bed)
        return ti.select(far[q.n] > 0, far[0], ti.max(far[bed] - q[bed], 0.0))

    @ti.func
    def far_state(self, q: State, far: State) -> State:
        q[0] = self.far_depth(q, far)
        for axis in ti.static(range(self.dimensions)):
            q[1 + axis] = q[0] * far[1 + axis]
        return q

    @ti.func
    def bounded(self, q: State, last: State, second: State, far: State, offset: Int, step: Real, axis: Static) -> Pair:
        side, depth, closed = ti.select(offset > 0, 1, -1), self.far_depth(last, far), False
        if (far[q.n] > 0) | (depth <= self.dry_depth):
            q, closed = self.over_land(last, second, depth, side * far[1 + axis], offset, step, axis)
        elif (last[0] > self.dry_depth) & (abs(last - second) > self.rounding(last)).any():
            copied = side * last[1 + axis] / last[0]
            passed = 2 * minmod(copied, self.passed_by(depth, side * far[1 + axis], last[0], copied))
            if passed != copied:
                q = last
                q[1 + axis] = side * last[0] * (2 * passed - copied)  # so that the face has what is passed
        return q, closed

    @ti.func
    def rounding(self, q: State) -> State:
        size = ti.Vector([q[0] * self.water.celerity(q[0])] * q.n)
        size[0], size[self.bed] = q[0], q[0]
        return ROUNDING * epsilon() * size

    @ti.func
    def passed_by(self, far_depth: Real, far_velocity: Real, depth: Real, velocity: Real) -> Real:
        """The outward discharge, over the depth, once the far field has sent its wave in.

        That wave is what is left of the velocity when one outgoing bore or fan has accounted for the depth. It changes
        the discharge by a factor of 1 - Froude, and so cannot enter a flow that leaves faster than its waves.
        """
        water = self.water
        celerity = water.celerity(depth)
        outgoing = 2 * (celerity - water.celerity(far_depth))
        if depth > far_depth:
            outgoing = (depth - far_depth) * ti.sqrt(0.5 * water.gravity * (1 / depth + 1 / far_depth))
        return velocity - 0.5 * (velocity - far_velocity - outgoing) * ti.math.clamp(1 - velocity / celerity, 0.0, 2.0)

    @ti.func
    def over_land(
        self, last: State, second: State, far_depth: Real, far_velocity: Real, offset: Int, step: Real, axis: Static
    ) -> Pair:
        """Where the bed does not fall, the surface falls as friction demands. A level one would dam the flow."""
        water = self.water
        bed = ti.static(self.bed)
        side, w, river = ti.select(offset > 0, 1, -1), water.primitive(last), far_depth > self.dry_depth
        fall, velocity = second[bed] - last[bed], side * w[1 + axis]
        fastest = ti.select(river, ti.max(-far_velocity, 0.0), 0.0)  # inwards
        upstream = river & (fall < -FLAT * step)
        if upstream:
            fastest = ti.max(fastest, water.celerity(far_depth))
            if ti.static("manning" in water.coefficients):
                roughness = water.coefficient("manning")
                normal = far_depth ** (2 / 3) * ti.sqrt(-fall / step) / roughness
                fastest = ti.max(fastest, ti.select(roughness > 0, normal, 0.0))
        elif fall <= FLAT * step:
            fall = 0.0
            if ti.static(water.sources.has_drag):
                fall = ti.max(velocity, 0.0) * water.sources.drag(w) * step
        if upstream | (river & (velocity < 0)):
            w[0] = ti.min(w[0], far_depth)
        w[1 + axis] = side * (2 * ti.max(velocity, -fastest) - velocity)
        q = water.conserved(w)
        q[bed] = last[bed] - abs(offset) * fall
        return q, fastest == 0
