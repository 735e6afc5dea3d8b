"""The potential in a block's cells, and beyond its faces.

Its values are means over cells. Beside a coarser level they continue as the parabola through two fine cells and the
coarse one, and at a free side as the line through the side's own value.
"""

from typing import Any

import taichi as ti

from amr.device import Record, Traced
from amr.gravity.far_field import FarField
from amr.gravity.settings import FREE, MIRROR, MULTIGRID, WRAPPED, gravity_record
from amr.mesh.indexing import flatten, locate, unflatten
from amr.mesh.view import Mesh
from solvers.self_gravity import FIRST_PULL
from solvers.types import Index, Int, Pair, Point, Real, State, Static


@ti.func
def along(axis: Int, axes: Static) -> Index:
    """The unit vector of an axis that is known only at run time."""
    return ti.cast(ti.Vector(list(range(axes))) == axis, ti.i32)


class Potential(Traced):
    """A `block` is a row of the block table. `ahead` is a time from now, to which the rate carries the potential."""

    def __init__(self, mesh: Mesh, arrays: Any, clock: Record) -> None:
        self.mesh, self.layout, self.worker, self.clock, self.arrays = mesh, mesh.layout, mesh.worker, clock, arrays
        self.axes = self.layout.dimensions
        self.strides = [(self.layout.block + 2) ** axis for axis in range(self.axes)]
        self.settings, self.solve = (
            Record(arrays.gravity, gravity_record(self.axes)),
            Record(arrays.multigrid, MULTIGRID),
        )
        self.far_field = FarField(mesh, arrays, self.settings)

    def with_rate(self, address: Int) -> Any:
        return self.mesh.records[address].only(0, FIRST_PULL)

    def page(self, slot: Int, level: Int) -> Int:
        return self.mesh.page(slot, self.mesh.newest(level))

    @ti.func
    def value(self, address: Int, ahead: Static) -> Real:
        stored = self.with_rate(address).load()
        if ti.static(isinstance(ahead, int)):
            return stored[0]
        else:
            return stored[0] + ahead * stored[1]

    @ti.func
    def side(self, block: Static, face: Int) -> Int:
        """What one of a block's faces is to the potential. Within the domain, the same as a periodic side."""
        axis, last = along(face >> 1, self.axes), (self.mesh.tree.root_blocks.load() << block.level) - 1
        on_side = axis.dot(block.index.load()) == (face & 1) * axis.dot(last)
        return ti.select(on_side, ti.i32(self.settings.sides[face]), WRAPPED)

    @ti.func
    def beyond(self, slot: Int, face: Int, cell: Index, ahead: Static) -> Real:
        """Across a face from one of the block's cells against it."""
        block, outward = self.mesh.blocks[slot], (2 * (face & 1) - 1) * along(face >> 1, self.axes)
        direction, at = locate(cell + outward, self.layout.block)
        side, other, value = self.side(block, face), block.link[direction], 0.0
        if (side == WRAPPED) & (other >= 0):
            value = self.value(self.page(other, block.level) + at, ahead)
        else:
            page = self.page(slot, block.level)
            last, second = [
                self.value(page + flatten(cell - n * outward, self.layout.block), ahead) for n in ti.static((0, 1))
            ]
            value = last
            if side == FREE:
                value += 2 * (self.on_side(block, face, cell, ahead) - last)
            elif side == WRAPPED:
                value += 0.5 * (self.coarser(block, cell + outward, outward, ahead) - last) + 0.25 * (last - second)
        return value

    @ti.func
    def earlier(self, slot: Int, level: Int, at: Int, since: Real, ahead: Static) -> Pair:
        """The change in a cell of a coarser level, and its potential. One that is not being solved has stepped on."""
        stepped = level < self.solve.base
        stored = self.with_rate(self.mesh.page(slot, self.mesh.newest(level) ^ ti.i32(stepped)) + at).load()
        return (ti.select(stepped, ti.cast(since, float), 0.0) + ahead) * stored[1], stored[0]

    @ti.func
    def on_side(self, block: Static, face: Int, cell: Index, ahead: Static) -> Real:
        """The far field is that of the root step's start, and moves on as the root cell does."""
        mesh, index = self.mesh, self.mesh.geometry.global_cell(block, cell)
        root, slot = index >> block.level, 0
        for axis in ti.static(range(self.axes - 1, -1, -1)):
            slot = slot * mesh.tree.root_blocks[axis] + (root[axis] >> self.layout.depth)
        at = flatten(root & self.layout.block - 1, self.layout.block)
        change, _ = self.earlier(slot, 0, at, mesh.space.now - self.clock.time, ahead)
        return ti.cast(self.far_field.at(face, (ti.cast(index, ti.f64) + 0.5) / (1 << block.level)), float) + change

    @ti.func
    def coarser(self, block: Static, cell: Index, outward: Index, ahead: Static) -> Real:
        """In the coarse cell over one of the halo, but at that one's place along the face."""
        parent, centre = (
            self.mesh.blocks[block.parent],
            (block.index.load() & 1) * (self.layout.block // 2) + (cell >> 1),
        )
        weights = [self.weights(parent, centre, cell, outward, axis) for axis in ti.static(range(self.axes))]
        total, since = 0.0, self.mesh.space.dt[block.level]
        for n in range(self.layout.directions):
            offset, weight = unflatten(n, 3, self.axes), 1.0
            for axis in ti.static(range(self.axes)):
                weight *= ti.select(
                    offset[axis] == 1, weights[axis][1], ti.select(offset[axis], weights[axis][2], weights[axis][0])
                )
            if weight != 0:
                direction, at = locate(centre + offset - 1, self.layout.block)
                change, value = self.earlier(parent.link[direction], block.level - 1, at, since, ahead)
                total += weight * (value + change)
        return total

    @ti.func
    def weights(self, parent: Static, centre: Index, cell: Index, outward: Index, axis: Static) -> Point:
        """Of three coarse cells in a row, in the mean over half of the middle one."""
        eighth = ti.select(outward[axis] != 0, 0.0, ti.select(cell[axis] & 1, 0.125, -0.125))
        weights, geometry = ti.Vector([-eighth, 1.0, eighth]), self.mesh.geometry
        index, last = geometry.global_cell(parent, centre)[axis], geometry.cells_across(parent.level)[axis] - 1
        for end in ti.static(range(2)):
            side = self.settings.sides[2 * axis + end]
            if (index == end * last) & (side != WRAPPED):  # the missing one is a mirror image, or lies on a line
                weights[1] += ti.select(side == MIRROR, 1, 2) * weights[2 * end]
                weights[2 - 2 * end] -= ti.select(side == MIRROR, 0, 1) * weights[2 * end]
                weights[2 * end] = 0.0
        return weights

    @ti.func
    def load_tiles(self, grids: Static, first: Int, count: Int, ahead: Static) -> None:
        """Put the potential of a stretch of the list of blocks into shared tiles, with what lies across their faces."""
        worker, layout, blocks = self.worker, self.layout, self.mesh.blocks
        for number in range(count):
            slot = self.mesh.listed(first + number)
            page = self.page(slot, blocks[slot].level)
            for turn in range(worker.turns(layout.cells)):
                cell = unflatten(worker.item(turn), layout.block, self.axes)
                worker.reals[grids.in_tile(number, cell)] = self.value(page + worker.item(turn), ahead)
        for turn in range(worker.turns(count * layout.surface)):
            number, face, cell = grids.on_surface(worker.item(turn))
            across = cell + (2 * (face & 1) - 1) * along(face >> 1, self.axes)
            value = self.beyond(self.mesh.listed(first + number), face, cell, ahead)
            worker.reals[grids.in_tile(number, across)] = value
        worker.barrier()

    @ti.func
    def rises(self, at: Int) -> Pair:
        """In a tile: to a cell from the one below, and from it to the one above, along each axis."""
        tile = self.worker.reals
        below = ti.Vector([tile[at] - tile[at - stride] for stride in ti.static(self.strides)])
        return below, ti.Vector([tile[at + stride] - tile[at] for stride in ti.static(self.strides)])

    @ti.func
    def excess(self, level: Int, w: State) -> Real:
        """A cell's width over the share of its Jeans length that the case allows."""
        width = self.mesh.space.spacing.load().max() / (1 << level)
        wavenumber = ti.sqrt(self.settings.strength * w[0]) / self.mesh.system.sound_speed(w)
        return ti.cast(self.settings.jeans * width * wavenumber / (2 * ti.math.pi), float)
