"""Diffusion through all the faces of one cell, which the update and the stages of a super-step share."""

from collections.abc import Callable
from functools import cache
from typing import Any

import taichi as ti

from amr.device import Segment, Traced
from amr.mesh.batch import Batch
from amr.mesh.indexing import step_along, unit
from amr.mesh.monitor import Monitor
from amr.mesh.solid import CLEAR
from amr.mesh.walls import Walls
from solvers.diffusion import Diffusion
from solvers.types import NOTHING, Index, Int, Pair, Real, Slopes, State, Static

Reader = Callable[[tuple[int, ...]], State]  # of `v`, at an offset from the cell


class CellDiffusion(Traced):
    def __init__(self, batch: Batch, monitor: Monitor, walls: Walls | None, dt_over_dx: Segment, cut: bool) -> None:
        """With `cut`, for cells that a solid may touch."""
        self.batch, self.mesh, self.monitor, self.dt_over_dx, self.cut = batch, batch.mesh, monitor, dt_over_dx, cut
        self.walls: Any = walls
        self.layout, self.axes, self.volumes = batch.layout, batch.layout.dimensions, batch.mesh.volumes
        self.curvature, self.viscous = self.layout.domain.curvature, Diffusion(self.mesh.system).viscous
        self.diagonal, self.width = self.viscous, self.layout.fields  # whether it reads across edges; of a loss
        self.velocity = [field for field in (*range(1, 1 + self.axes), self.layout.domain.swirl) if field]

    def stencil(self, read: Reader) -> Reader:
        """Which has read all that is needed, each cell once."""
        read, diagonal = cache(read), self.diagonal
        moves = [(axis, side) for axis in range(self.axes) for side in (-1, 1)]
        for one in [(0, 0), *moves]:
            for other in [(0, 0), *(move for move in moves if diagonal and move[0] > one[0])]:
                read(step_along(self.axes, one, other))
        return read

    def across(self, read: Reader, axis: int, side: int) -> Slopes:
        """The velocity's differences along a face, to which both of its cells come by the same sums."""
        rows = [ti.Vector([0.0] * self.axes)] * self.axes
        for other in range(self.axes if self.viscous else 0):
            if other != axis:
                cells = [read(step_along(self.axes, (axis, n), (other, end))) for n in (0, side) for end in (1, -1)]
                rows[other] = self.mean_difference(*cells)
        return self.matrix_of(rows)

    @ti.func
    def matrix_of(self, rows: Static) -> Slopes:
        return ti.Matrix.rows(rows)

    @ti.func
    def mean_difference(self, a: State, b: State, c: State, d: State) -> State:
        return 0.25 * ((a - b) + (c - d))[1 : 1 + self.axes]

    @ti.func
    def loss(self, read: Static, at: Static, cell: Index, moment: Static, keep: Static) -> Pair:
        """What a cell loses in its level's dt, and that dt over the longest that is stable.

        `at` has the block's `entry`, its `number`, its `flags`, `per_spacing` and `registers()`. `moment` is 0 or 1,
        for the start or the middle of the step. `keep(cell, flux, axis)` is handed the flux through each kept face.
        """
        system, aspect = self.mesh.at(at.entry, cell, 0.5 * moment), self.mesh.geometry.aspect.load()
        v, loss, number = read(ti.static((0,) * self.axes)), ti.Vector([NOTHING] * self.layout.fields), NOTHING
        radius, volume, spread = 1.0, 1.0, 0.0
        if ti.static(self.curvature):
            radius = self.volumes.radius(at.entry, cell)
        openings, cut = ti.Vector([1.0] * (2 * self.axes)), 0
        if ti.static(self.cut):
            volume, openings, cut = self.past_solid(at.entry, cell)
        for axis in ti.static(range(self.axes)):
            net, sizes = ti.Vector([NOTHING] * v.n), NOTHING
            for side in ti.static((-1, 1)):
                other, across = read(step_along(self.axes, ti.static((axis, side)))), self.across(read, axis, side)
                above, outwards = cell + ti.static(max(side, 0)) * unit(axis, self.axes), ti.static(side * (axis == 0))
                if ti.static(bool(self.walls)):  # noqa: SIM102
                    if self.batch.near_sides(at.flags) & self.face_bit(above, self.batch.side_at(at.entry, axis), axis):
                        other, solid = self.walls.beyond(
                            at.number, above, axis, moment, v, other, 1 + outwards / radius
                        )
                        across[:, axis] = ti.select(solid, 0.0, across[:, axis])
                face = ti.static(2 * axis + (side > 0))
                opening = openings[face]
                if ti.static(self.cut):
                    for along in ti.static(range(self.axes)):
                        across[along, :] = ti.select(cut >> (self.axes * face + along) & 1, 0.0, across[along, :])
                    other = ti.select(opening > 0, other, v)
                states, bend = (v, other) if ti.static(side > 0) else (other, v), 0.0
                if ti.static(self.curvature):
                    bend = ti.select(radius + 0.5 * outwards == 0, 0.0, 1 / (radius + 0.5 * outwards))
                    spread += 0.5 * side * aspect[axis] * other[1 + axis]
                flux, size = Diffusion(system.on_face(axis, side)).flux(*states, across, aspect, bend, axis)
                flux, size = self.with_field(flux, size, v, axis, side)
                felt = flux
                if ti.static(self.cut or self.curvature):
                    flux = ti.select(opening > 0, opening * flux, 0.0)
                    flare = self.volumes.flare(at.entry, cell, axis, side) / ti.select(volume > 0, volume, 1.0)
                    felt, size = flare * flux, ti.select(opening > 0, opening * abs(flare).max() * size, 0.0)
                net += side * felt
                sizes += size
                # A cell past the domain's side has that face below it, and must leave it alone.
                if ti.static(bool(keep)):  # noqa: SIM102
                    if at.flags & 1 << face & self.face_bit(above, self.batch.end(at.entry, axis), axis):
                        keep(above, at.per_spacing * flux, axis)
            loss += (self.dt_over_dx[axis] * at.per_spacing) * net
            number += (self.dt_over_dx[axis] * at.per_spacing * aspect[axis]) * sizes
        if ti.static(self.viscous and (self.curvature or (self.cut and self.layout.domain.no_slip))):
            rates, stiffest = self.other_stresses(at.entry, cell, v, radius, spread)
            scale = ti.select(volume > 0, self.dt_over_dx[0] * at.per_spacing * Diffusion(system).viscosity(v), 0.0)
            loss, number = loss + scale * rates, number + scale * stiffest
        return loss, number * self.mesh.worker.reciprocal(v[0])

    def with_field(self, flux: State, size: Real, v: State, axis: int, side: int) -> Pair:
        """A face's flux and its largest coefficient, with what a magnetic field's diffusion adds."""
        return flux, size

    @ti.func
    def face_bit(self, above: Index, end: Int, axis: Static) -> Int:
        return ti.select(above[axis] == 0, 1, ti.select(above[axis] == end, 2, 0)) << 2 * axis

    @ti.func
    def past_solid(self, entry: Static, cell: Index) -> Pair:
        """A cell's volume, the share of each face that is open to diffusion, and the differences that a wall cuts.

        No more of a face is open than either cell's volume, so that small cells are not stiff. The last has a bit
        for each face and each axis along it.
        """
        solid, faces = self.volumes.solid, ti.Vector(list(range(2 * self.axes)))
        volume, openings, cut = 1.0, ti.Vector([1.0] * (2 * self.axes)), 0
        for n in range(ti.select(entry.outline[0] == CLEAR, 0, 2 * self.axes + 1)):
            face = n - 1  # the cell itself comes first
            one = cell + ti.select(ti.Vector(list(range(self.axes))) == face >> 1, 2 * (face & 1) - 1, 0)
            image, closed = self.mesh.geometry.mirrored(entry, one), 0
            record = solid.record(entry, image)
            for axis in ti.static(range(self.axes)):
                below, above = record.aperture[2 * axis], record.aperture[2 * axis + 1]
                closed |= ti.select(ti.min(below, above) == 0, 1 << axis, 0)
                if n == 0:
                    flipped = image[axis] != one[axis]
                    openings[2 * axis] = ti.select(flipped, above, below)
                    openings[2 * axis + 1] = ti.select(flipped, below, above)
            volume = ti.select(n == 0, record.volume, volume)
            openings = ti.select((n == 0) | (faces == face), ti.min(openings, record.volume), openings)
            cut |= ti.select((n == 0) | (faces == face), closed << self.axes * faces, 0).sum()
        return volume, openings, cut

    @ti.func
    def other_stresses(self, entry: Static, cell: Index, v: State, radius: Real, spread: Real) -> Pair:
        """Those that act on no face, over the viscosity: the hoop stress, and a no-slip solid's. And their stiffness.

        `spread` is the divergence that the velocity would have in a box, times the spacing along x.
        """
        rates, stiffest = ti.Vector([0.0] * v.n), 0.0
        if ti.static(self.curvature):
            hoop = 2 * v[1] / radius - 2 / 3 * (spread + self.curvature * v[1] / radius)
            widening = self.volumes.flare(entry, cell, 0, 1)[0] - self.volumes.flare(entry, cell, 0, -1)[0]
            rates[1], stiffest = widening * hoop, abs(widening / radius)
        if ti.static(self.cut and self.layout.domain.no_slip):
            record = self.volumes.solid.mirrored(entry, cell)
            drag = ti.select(record.volume > 0, record.drag / record.volume, 0.0)
            for field in ti.static(self.velocity):
                rates[field] += drag * v[field]
            stiffest += 0.5 * drag
        return rates, stiffest

    @ti.func
    def watch(self, entry: Static, cell: Index, number: Real, v: State) -> None:
        if ti.static(self.layout.copies):
            number = ti.select(self.volumes.holds_fluid(entry, cell), number, 0.0)
        self.monitor.note_diffusion(number, entry.level)
        if not number < float("inf"):
            self.monitor.give_up(entry, cell, v)
