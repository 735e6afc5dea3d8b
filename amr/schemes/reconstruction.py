"""The first half of a step: a cell's state at the middle of the step, and how its faces differ from that.

Across each axis the faces hold half + bulge -+ slope. A straight line has no bulge.
"""

from typing import Any

import taichi as ti

from amr.device import Segment, Traced, evaluated
from amr.mesh.indexing import step_along
from amr.schemes.tile_buffer import TileBuffer
from solvers.diffusion import Diffusion
from solvers.equilibrium import Atmosphere
from solvers.gravity import Gravity
from solvers.limiters import QUICKER
from solvers.types import NOTHING, Bool, Index, Int, Pair, Slopes, State, Static
from solvers.weno import parabola

MARKED, BESIDE_MARK = 16, 32  # a cell's flags, from a repair's marks until the cell is predicted


class Linear(Traced):
    """MUSCL-Hancock: limited slopes, and w(1/2) = w - sum over axes of dt/dx A(w) slope (van Leer 1984)."""

    reach, curved = 1, False

    def __init__(self, limiter: Any, buffer: TileBuffer, dt_over_dx: Segment) -> None:
        self.buffer, self.layout, self.dt_over_dx = buffer, buffer.layout, dt_over_dx
        self.limiter, system = QUICKER.get((limiter, buffer.worker.unit), limiter), buffer.mesh.system
        self.gravity_axes, self.axes = system.sources.gravity_axes, buffer.layout.dimensions
        self.atmosphere: Any = Atmosphere(system) if system.terms.equilibrium else None

    def steps(self, tile: Any, place: Index) -> Any:
        return self.buffer.mesh.volumes.local_steps(tile.entry, tile.cell(place, 0), self.dt_over_dx)

    def near(self, tile: Any, place: Index, *moves: tuple[int, int]) -> State:
        """A neighbour. In an equilibrium, it is scaled to what it would be in the middle cell's atmosphere."""
        step = step_along(self.axes, *moves)
        w = self.buffer.near(tile, place, step)
        if self.atmosphere and any(step):
            return evaluated(w * self.atmosphere.factors(self.rest(tile, place) / self.rest(tile, place, *moves)))
        return w

    def rest(self, tile: Any, place: Index, *moves: tuple[int, int]) -> State:
        return self.buffer.rest(tile, place, ti.Vector(step_along(self.axes, *moves)))

    def beside(self, tile: Any, place: Index, axis: int) -> Pair:
        """The neighbours below and above, from which a straight line is drawn."""
        return self.near(tile, place, (axis, -1)), self.near(tile, place, (axis, 1))

    def line(self, tile: Any, place: Index, axis: int, reach: int) -> list[State]:
        return [self.near(tile, place, (axis, distance)) for distance in range(-reach, reach + 1)]

    def face_factors(self, tile: Any, place: Index, axis: int, side: int) -> State:
        """By which the atmosphere on a face differs from the cell's."""
        rest = self.rest(tile, place)
        return self.atmosphere.factors(self.atmosphere.on_face(rest, self.rest(tile, place, (axis, side))) / rest)

    def rise(self, tile: Any, place: Index, axis: int) -> State:
        return self.face_factors(tile, place, axis, 1) - self.face_factors(tile, place, axis, -1)

    @ti.func
    def with_atmosphere(self, tile: Static, place: Index, w: State, slope: State, axis: Static) -> State:
        """The slope that the predictor sees, which has the atmosphere's own in it."""
        if ti.static(not self.atmosphere):
            return slope
        else:
            return slope + 0.5 * w * self.rise(tile, place, axis)

    @ti.func
    def support(self, tile: Static, place: Index) -> State:
        """The momentum that the atmosphere's pressures on a cell's faces would take from it in a step."""
        support = ti.Vector([0.0] * self.layout.fields)
        for axis in ti.static(range(self.axes)):
            rise = self.rise(tile, place, axis)[self.atmosphere.pressure]
            support[1 + axis] = self.dt_over_dx[axis] * self.atmosphere.pressure_of(self.rest(tile, place)) * rise
        return support

    @ti.func
    def with_gravity(self, tile: Static, place: Index, half: State) -> State:
        """In an equilibrium, gravity is the acceleration that its pressures bear."""
        if ti.static(bool(self.atmosphere)):
            half += 0.5 / self.rest(tile, place)[0] * self.support(tile, place)
        return half

    @ti.func
    def flat(self) -> Slopes:
        return ti.Matrix([[0.0] * self.layout.fields] * self.axes)

    @ti.func
    def predict(self, tile: Static, place: Index, system: Static, flags: Int, gain: State) -> Pair:
        """A cell now and at the half step, its slopes and bulges, a bit for each axis that needs care, and g dt / 2.

        `gain` is what diffusion brings in that time.
        """
        every_axis = (1 << self.axes) - 1
        w, careful = self.near(tile, place), ti.select(flags & MARKED, every_axis, 0)
        slopes, increment = self.flat(), ti.Vector([NOTHING] * self.layout.fields)
        pull, h = ti.Vector([0.0] * self.axes), self.steps(tile, place)
        for axis in ti.static(range(self.axes)):
            before, after = self.beside(tile, place, axis)
            if ti.static(axis in self.gravity_axes):
                spacing, g = tile.dt / self.dt_over_dx[axis], 0.0
                if ti.static(not self.atmosphere):
                    slopes[axis, :], g = Gravity(system).slope(before, w, after, self.limiter, spacing, axis)
                else:
                    g = Gravity(system).held(before, w, after, spacing, axis)
                g = Gravity(system).worked(before, w, after, g, spacing, axis)
                pull[axis] = ti.select(flags & MARKED, 0.0, 0.5 * g * tile.dt)
            if ti.static(axis not in self.gravity_axes or bool(self.atmosphere)):
                slopes[axis, :] = system.predictor.slope(before, w, after, self.limiter)
            slopes[axis, :] = system.predictor.adjust_slope(slopes[axis, :], before, w, after, axis)
            slope = self.with_atmosphere(tile, place, w, slopes[axis, :], axis)
            increment += h[axis] * system.predictor.predictor_increment(w, slope, axis)
            careful |= ti.select(system.predictor.strong_shock(before, after, axis), every_axis - (1 << axis), 0)
        half = self.half_state(tile, place, system, w, increment, gain)
        half, slopes = system.bounds.limit_to_bounds(w, half, slopes, self.dt_over_dx)
        return w, half, slopes, self.flat(), careful, pull

    @ti.func
    def half_state(self, tile: Static, place: Index, system: Static, w: State, increment: State, gain: State) -> State:
        half = self.with_gravity(tile, place, system.predictor.half_step(w, increment))
        if ti.static(self.layout.domain.curvature):
            radius = self.buffer.mesh.volumes.radius(tile.entry, tile.cell(place, 0))
            half += system.predictor.spreading(w, 0.5 * self.layout.domain.curvature * self.dt_over_dx[0] / radius)
        elif ti.static(self.layout.domain.geographic):
            volumes, cell = self.buffer.mesh.volumes, tile.cell(place, 0)
            growth = volumes.flare(tile.entry, cell, 1, 1) - volumes.flare(tile.entry, cell, 1, -1)
            half += system.predictor.spreading(w, 0.5 * self.dt_over_dx[1] * growth[0])
        if ti.static(self.layout.diffuses):
            half = Diffusion(system).changed(half, w, gain)
        return half

    @ti.func
    def fall_back(self, system: Static, w: State, half: State, slopes: Slopes, unmarked: Bool) -> Pair:
        """An admissible prediction, and the multiples of its slopes on the lower and the upper faces.

        It is halved before it is dropped: switching between all and nothing, a shock in cold gas sheds ripples.
        Two multiples make each face one fused multiply-add.
        """
        whole, down, up = unmarked, -1.0, 1.0
        for axis in ti.static(range(slopes.n)):
            whole &= system.predictor.admissible_faces(half, slopes[axis, :])
        if not whole:
            middle, halved = 0.5 * (w + half), unmarked
            for axis in ti.static(range(slopes.n)):
                halved &= system.predictor.admissible_faces(middle, 0.5 * slopes[axis, :])
            half = ti.select(halved, middle, w)
            down, up = ti.select(halved, -0.5, 0.0), ti.select(halved, 0.5, 0.0)
        return half, down, up


class Weno(Linear):
    """A parabola along each axis, and a Taylor series in time to the second order. With h = dt / dx on each axis,

        g[d] = 12 h A[d] bulge[d] + sum over the other axes of h A[e] (the mixed difference in d and e)
        w(1/2) = w - sum over axes of h A[d] (slope[d] - g[d] / 6)

    and the slopes lose g[d] / 4. That is third order on linear waves, and second on any other flow. Cells that a
    repair has marked, or where this fails, are predicted as `Linear` does it.
    """

    reach, curved = 2, True

    def worth_trying(self, good: Bool) -> Bool:
        """On a GPU, a branch of its own keeps the compiler from mixing the axes' work, which would spill."""
        worker = self.buffer.worker
        return worker.afresh(ti.cast(good, ti.i32)) != 0 if worker.parallel else True

    def may_curve(self, tile: Any, place: Index) -> Bool:
        return True

    def mixed_difference(self, tile: Any, place: Index, one: int, other: int) -> State:
        a, b, c, d = (self.near(tile, place, (one, m), (other, n)) for m, n in ((1, 1), (-1, -1), (1, -1), (-1, 1)))
        return 0.25 * ((a + b) - (c + d))

    @ti.func
    def parabolas(self, tile: Static, place: Index, system: Static, axis: Static) -> Pair:
        """A cell's slope and bulge along an axis, g dt / 2, and whether it may have them."""
        line, pull = self.line(tile, place, axis, 2), 0.0
        slope, bulge = ti.Vector([NOTHING] * self.layout.fields), ti.Vector([0.0] * self.layout.fields)
        allowed, level = system.predictor.may_curve(line, axis), self.line(tile, place, axis, 2)
        if ti.static(axis in self.gravity_axes):
            spacing = tile.dt / self.dt_over_dx[axis]
            g = Gravity(system).held(line[1], line[2], line[3], spacing, axis)
            pull = 0.5 * Gravity(system).worked(line[1], line[2], line[3], g, spacing, axis) * tile.dt
            if ti.static(not self.atmosphere):
                levelled, slope = Gravity(system).levelled(line, g, spacing)
                for n in ti.static(range(5)):
                    level[n] = levelled[n]
        for field in ti.static(range(self.layout.fields)):
            rise, bulge[field] = parabola(level, field)
            slope[field] += rise
        slope = system.predictor.adjust_slope(slope, line[1], line[2], line[3], axis)
        return slope, bulge, pull, allowed

    @ti.func
    def predict(self, tile: Static, place: Index, system: Static, flags: Int, gain: State) -> Pair:
        predictor, h = system.predictor, self.steps(tile, place)
        good, careful = (flags & (MARKED | BESIDE_MARK) == 0) & self.may_curve(tile, place), 0
        slopes, bulges, bends, pull = self.flat(), self.flat(), self.flat(), ti.Vector([0.0] * self.axes)
        for axis in ti.static(range(self.axes)):
            if self.worth_trying(good):
                slopes[axis, :], bulges[axis, :], pull[axis], allowed = self.parabolas(tile, place, system, axis)
                good &= allowed
        w = self.near(tile, place)
        for axis in ti.static(range(self.axes)):
            bends[axis, :] = predictor.jacobian_times(w, 12 * h[axis] * bulges[axis, :], axis)
        increment = ti.Vector([NOTHING] * self.layout.fields)
        for axis in ti.static(range(self.axes)):
            for other in ti.static(range(axis + 1, self.axes)):
                mixed = self.mixed_difference(tile, place, axis, other)
                bends[axis, :] += h[other] * predictor.jacobian_times(w, mixed, other)
                bends[other, :] += h[axis] * predictor.jacobian_times(w, mixed, axis)
            slope = self.with_atmosphere(tile, place, w, slopes[axis, :] - 1 / 6 * bends[axis, :], axis)
            increment += h[axis] * predictor.predictor_increment(w, slope, axis)
        half = self.half_state(tile, place, system, w, increment, gain)
        slopes -= 0.25 * bends
        if ti.static(system.bounds.limits):
            half, slopes, bulges = system.bounds.limit_parabolas(w, half, slopes, bulges, h)
        for axis in ti.static(range(self.axes)):
            good &= predictor.admissible_faces(half + bulges[axis, :], slopes[axis, :])
            good &= predictor.admissible_faces(half, slopes[axis, :])
        if not good:
            w, half, slopes, bulges, careful, pull = Linear.predict(self, tile, place, system, flags, gain)
        return w, half, slopes, bulges, careful, pull
