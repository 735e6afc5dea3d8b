"""Diffusion through all the faces of a cell, and its place in the update.

The update takes it twice, which is the midpoint rule: from the old states for the prediction, and from the predicted
ones for the step. A face's flux needs the cells around both of its own, so a sweep finishes each plane one turn late.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import taichi as ti

from amr.device import Segment, Traced, evaluated, padded
from amr.mesh.batch import BOUNDARIES, KEPT_FACES
from amr.mesh.indexing import divide, step_along, unit
from amr.mesh.monitor import Monitor
from amr.mesh.walls import Walls
from amr.schemes.faces import Faces
from amr.schemes.tile import STASHED
from solvers.diffusion import Diffusion
from solvers.types import NOTHING, Index, Int, Pair, Real, Slopes, State, Static

Reader = Callable[[tuple[int, ...]], State]  # of `v`, at an offset from the cell


class CellDiffusion(Traced):
    def __init__(self, mesh: Any, monitor: Monitor, walls: Walls | None, dt_over_dx: Segment) -> None:
        self.mesh, self.monitor, self.dt_over_dx = mesh, monitor, dt_over_dx
        self.walls: Any = walls
        self.layout, self.axes = mesh.layout, mesh.layout.dimensions

    def stencil(self, read: Reader) -> Reader:
        """Which has read all that is needed, each cell once. Only viscosity needs those across edges."""
        read, viscous = cache(read), Diffusion(self.mesh.system).viscous
        moves = [(axis, side) for axis in range(self.axes) for side in (-1, 1)]
        for one in [(0, 0), *moves]:
            for other in [(0, 0), *(move for move in moves if viscous and move[0] > one[0])]:
                read(step_along(self.axes, one, other))
        return read

    def across(self, read: Reader, axis: int, side: int) -> Slopes:
        """The velocity's differences along a face, to which both of its cells come by the same sums."""
        rows = [ti.Vector([0.0] * self.axes)] * self.axes
        for other in range(self.axes if Diffusion(self.mesh.system).viscous else 0):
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

        `at` has the block's `entry`, its `number`, its `flags` and `per_spacing`. `moment` is 0 or 1, for the start or
        the middle of the step. `keep(cell, flux, axis)` is handed the flux through each of the block's kept faces.
        """
        system, aspect = self.mesh.at(at.entry, cell, 0.5 * moment), self.mesh.geometry.aspect.load()
        v, loss, number = read(ti.static((0,) * self.axes)), ti.Vector([NOTHING] * self.layout.fields), NOTHING
        for axis in ti.static(range(self.axes)):
            net, sizes = ti.Vector([NOTHING] * v.n), NOTHING
            for side in ti.static((-1, 1)):
                other, across = read(step_along(self.axes, ti.static((axis, side)))), self.across(read, axis, side)
                above = cell + ti.static(max(side, 0)) * unit(axis, self.axes)
                bit = ti.select(above[axis] == 0, 1, ti.select(above[axis] == self.layout.block, 2, 0)) << 2 * axis
                if ti.static(bool(self.walls)):  # noqa: SIM102
                    if at.flags >> BOUNDARIES & bit:
                        other, solid = self.walls.beyond(at.number, above, axis, moment, v, other)
                        across[:, axis] = ti.select(solid, 0.0, across[:, axis])
                states = (v, other) if ti.static(side > 0) else (other, v)
                flux, size = Diffusion(system.on_face(axis, side)).flux(*states, across, aspect, axis)
                net += side * flux
                sizes += size
                if ti.static(bool(keep)):  # noqa: SIM102
                    if at.flags & KEPT_FACES & bit:
                        keep(above, at.per_spacing * flux, axis)
            loss += (self.dt_over_dx[axis] * at.per_spacing) * net
            number += (self.dt_over_dx[axis] * at.per_spacing * aspect[axis]) * sizes
        return loss, number * self.mesh.worker.reciprocal(v[0])

    @ti.func
    def watch(self, entry: Static, cell: Index, number: Real, v: State) -> None:
        self.monitor.note_diffusion(number, entry.level)
        if not number < float("inf"):
            self.monitor.give_up(entry, cell, v)


class TileDiffusion(Traced):
    """The predicted states lie in shared memory: one plane of them, or three in a sweep."""

    def __init__(self, faces: Faces, monitor: Monitor, walls: Walls | None, dt_over_dx: Segment) -> None:
        self.faces, self.buffer, self.mesh, self.worker = faces, faces.buffer, faces.mesh, faces.worker
        self.cells, self.physics = CellDiffusion(self.mesh, monitor, walls, dt_over_dx), Diffusion(self.mesh.system)
        self.sweeps, fields, tiling = self.buffer.sweeps, faces.layout.fields, faces.tiling
        first = fields * self.worker.space.groups * (tiling.tile_room + STASHED * self.sweeps * padded(tiling.inner))
        self.predicted = self.worker.shared(first, fields, (1 + 2 * self.sweeps) * self.buffer.plane_cells)

    def plane(self, tile: Any, place: Index, rise: int, offset: int = 0) -> Any:
        """From 2 below the tile's plane to that itself. They rotate on a GPU, and move down on a CPU."""
        index, cells = self.buffer.index(place), self.buffer.plane_cells
        if self.sweeps and self.worker.parallel:
            return self.predicted.near(index + divide(tile.plane + (6 + rise), 3)[1] * cells, offset)
        return self.predicted.near(index, offset - rise * cells)

    def old_state(self, tile: Any, place: Index, step: tuple[int, ...]) -> State:
        return evaluated(self.physics.variables(self.buffer.near(tile, place, step)))

    def half_state(self, tile: Any, place: Index, step: tuple[int, ...]) -> State:
        return self.plane(tile, place, sum(step[2:]) - self.sweeps, self.buffer.offset(step)).load()

    def reader(self, state: Callable[..., State], tile: Any, place: Index) -> Reader:
        return self.cells.stencil(partial(state, tile, place))

    def keeper(self, tile: Any) -> Callable[..., None]:
        return lambda cell, flux, axis: self.faces.keep(tile, cell, flux, axis, True)

    @ti.func
    def first_gain(self, tile: Static, place: Index) -> State:
        """Of a cell in half a step."""
        gain = ti.Vector([0.0] * self.mesh.layout.fields)
        if self.mesh.space.explicit != 0:
            loss, _ = self.cells.loss(self.reader(self.old_state, tile, place), tile, tile.cell(place, 0), 0, None)
            gain = -0.5 * loss
        return gain

    @ti.func
    def note(self, tile: Static, place: Index, half: State) -> None:
        for rise in ti.static((-2, -1) if self.sweeps and not self.worker.parallel else ()):
            self.plane(tile, place, rise).store(self.plane(tile, place, rise + 1).load())
        self.plane(tile, place, 0).store(self.physics.variables(half))

    @ti.func
    def loss(self, tile: Static, lane: Int, place: Index) -> State:
        """Of the cell at a place, which in a sweep is that of the plane below. A barrier must have followed `note`."""
        loss = ti.Vector([0.0] * self.mesh.layout.fields)
        if self.mesh.space.explicit != 0:
            cell = tile.cell(place, -1)
            loss, number = self.cells.loss(self.reader(self.half_state, tile, place), tile, cell, 1, self.keeper(tile))
            self.cells.watch(tile.entry, cell, number, self.half_state(tile, place, ti.static((0,) * cell.n)))
        return loss
