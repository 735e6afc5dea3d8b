"""What diffusion meets at the domain's sides. To the flow itself a no-slip wall is a mirror, like any other."""

import taichi as ti

from amr.device import Segment, Traced
from amr.mesh.boundary import BoundaryFill
from amr.mesh.indexing import divide, flatten_face
from amr.mesh.layout import NO_SLIP, OUTFLOW, OUTLET, WALL, BlockLayout
from solvers.types import Index, Int, Pair, Real, State, Static

MOMENTS = 2  # the start of the step, and its middle


def wall_values(layout: BlockLayout) -> int:
    """For one block of a task: for each face on its sides and one further, a kind, a velocity, p / rho and swirl."""
    return int(2 * layout.dimensions * MOMENTS * (layout.block + 2) ** (layout.dimensions - 1) * row_width(layout))


def components(layout: BlockLayout) -> int:
    """Of the velocity, without any swirl."""
    return 3 if layout.magnetic else layout.dimensions


def row_width(layout: BlockLayout) -> int:
    return max(components(layout) + 2, layout.domain.swirl + 1)


class Walls(Traced):
    """Where sides have parts, a task works their values out once, into a table."""

    def __init__(self, boundaries: BoundaryFill, table: Segment) -> None:
        self.boundaries, self.table, self.tabled = boundaries, table, boundaries.interpreter.compiled
        self.batch, self.mesh, self.layout = boundaries.batch, boundaries.mesh, boundaries.layout
        self.width, self.swirl = row_width(self.layout), self.layout.domain.swirl
        self.rows = wall_values(self.layout) // self.width
        self.places = self.rows // (2 * self.layout.dimensions * MOMENTS)

    def row(self, number: Int, row: Int) -> Segment:
        first = (self.batch.worker.number * self.batch.size + number) * self.rows
        return self.table.part((first + row) * self.width, self.width)

    @ti.func
    def fill(self, count: Int) -> None:
        mesh, worker, boundaries = self.mesh, self.batch.worker, self.boundaries
        axes, block = ti.static(self.layout.dimensions, self.layout.block)
        for turn in range(worker.turns(count * self.rows)):
            number, row = divide(worker.item(turn), self.rows)
            face, rest = divide(row, MOMENTS * self.places)
            entry = self.batch[number]
            if self.batch.near_sides(entry.flags) >> face & 1:
                moment, rest = divide(rest, self.places)
                along, cell = ti.Vector(list(range(axes))) == face >> 1, ti.Vector([0] * axes)
                for axis in ti.static(range(axes)):
                    if axis == face >> 1:
                        cell[axis] = ti.select(face & 1, self.batch.side_at(entry, axis), -1)
                    else:
                        rest, cell[axis] = divide(rest, block + 2)
                        cell[axis] -= 1
                kind, start = boundaries.kind_at(entry, cell, along, face)
                values = ti.Vector([ti.cast(kind, float)] + [0.0] * (self.width - 1))
                if (kind == NO_SLIP) | ((kind == WALL) & (start > 0)):
                    index = mesh.geometry.global_cell(entry, cell)
                    index = mesh.geometry.inside(index, mesh.geometry.cells_across(entry.level), -1)
                    point = mesh.geometry.point(entry.level, 2 * index + ti.select(along, 2 * (face & 1), 1))
                    time = boundaries.just_after() + 0.5 * moment * mesh.space.dt[entry.level]
                    for field in range(1, min(self.width, self.layout.fields)):
                        program = ti.i32(boundaries.part(start).programs[field])
                        if program > 0:
                            value = ti.cast(boundaries.interpreter.evaluate(program, point, time), float)
                            values = ti.select(ti.Vector(list(range(self.width))) == field, value, values)
                            if not ((value > 0) | (field <= components(self.layout)) | (field == self.swirl)) & (
                                0 * value == 0
                            ):
                                boundaries.monitor.give_up(entry, cell, values[: min(self.width, self.layout.fields)])
                    values[1 : 1 + axes] *= self.mirrors(entry, cell, face >> 1)
                self.row(number, row).store(values)

    @ti.func
    def mirrors(self, entry: Static, cell: Index, normal: Int) -> Index:
        """Where a side runs on past a wall, it moves as its mirror image does: -1 along that wall's axis, or else 1."""
        signs = ti.Vector([1] * cell.n)
        for axis in range(cell.n):
            along = ti.Vector(list(range(cell.n))) == axis
            side = ti.select(along, ti.math.clamp(cell - self.batch.within(entry, cell), -1, 1), 0).sum()
            face = 2 * axis + (side + 1) // 2
            if (axis != normal) & (side != 0):
                kind, _ = self.boundaries.kind_at(entry, cell, along, face)
                signs = ti.select(along & ((kind == WALL) | (kind == NO_SLIP)), -1, signs)
        return signs

    @ti.func
    def beyond(
        self, number: Int, cell: Index, axis: Static, moment: Static, v: State, other: State, turn: Real
    ) -> Pair:
        """What stands opposite `v` across a cell's lower face, which is on a side, and whether that is a wall.

        Nothing changes across an outflow. A side that gives a state leaves it in the halo, as `other`. Gas that swirls
        without any stress is `turn` times as fast there.
        """
        axes = ti.static(components(self.layout))
        face = 2 * axis + ti.i32(cell[axis] > 0)
        wall = ti.Vector([ti.cast(self.mesh.tree.boundary[face], float)] + [0.0] * (self.width - 1))
        if ti.static(self.tabled):
            place = flatten_face(cell + 1, self.layout.block + 2, axis)
            wall = self.row(number, (face * MOMENTS + moment) * self.places + place).load()
        solid = (wall[0] == WALL) | (wall[0] == NO_SLIP)
        copied = solid | (wall[0] == OUTFLOW) | (wall[0] == OUTLET)
        other = ti.select(copied, v, other)
        if ti.static(self.swirl):
            free = ti.select(copied, turn, 1.0) * other[self.swirl]
            other[self.swirl] = ti.select(wall[0] == NO_SLIP, 2 * wall[self.swirl] - v[self.swirl], free)
        for n in ti.static(range(1, 1 + axes)):
            held = solid if ti.static(n == 1 + axis) else wall[0] == NO_SLIP
            other[n] = ti.select(held, 2 * wall[n] - v[n], other[n])
        if ti.static("conductivity" in self.mesh.system.terms.diffusion):
            other[axes + 1] = ti.select(wall[axes + 1] > 0, 2 * wall[axes + 1] - v[axes + 1], other[axes + 1])
        return other, solid
