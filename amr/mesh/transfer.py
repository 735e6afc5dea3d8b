"""Conservative transfers between levels. A cell of the coarser level covers a pair of cells along each axis."""

import taichi as ti

from amr.device import Traced
from amr.mesh.indexing import flatten, side_of, unflatten, unit
from amr.mesh.layout import WALL
from amr.mesh.view import Mesh
from solvers.limiters import monotonised_central
from solvers.types import Index, Int, Pair, Slopes, State, Static

SHRINKS = 3  # how often the slopes are halved before they are dropped


@ti.func
def child_value(centre: State, slopes: Slopes, corner: Index) -> State:
    """The child in a corner, where the slopes are the offsets of the upper children."""
    offset = ti.select(corner[0] == 1, slopes[0, :], -slopes[0, :])
    for axis in ti.static(range(1, corner.n)):
        offset += ti.select(corner[axis] == 1, slopes[axis, :], -slopes[axis, :])
    return centre + offset


class Transfer(Traced):
    def __init__(self, mesh: Mesh) -> None:
        self.mesh, self.shape = mesh, mesh.shape

    def corner_offset(self, child: int) -> int:
        return sum((child >> axis & 1) * self.shape.block**axis for axis in range(self.shape.dimensions))

    @ti.func
    def mean(self, first: Int) -> State:
        """The mean of the cells in a pair, from the address of the first. Opposite corners meet first, for symmetry."""
        family = ti.static(self.shape.family)
        data = self.mesh.data
        total = ti.Vector([0.0] * self.shape.fields)
        for child in ti.static(range(family // 2)):
            total += (
                data[first + self.corner_offset(child)].load()
                + data[first + self.corner_offset(family - 1 - child)].load()
            )
        return total * (1 / family)

    @ti.func
    def covering(self, children: Int, level: Int, cell: Index) -> Int:
        """The address of the first of the cells that cover a parent's cell."""
        block = ti.static(self.shape.block)
        half = ti.cast(2 * cell >= block, ti.i32)
        page = self.mesh.page(children + flatten(half, 2), self.mesh.newest(level + 1))
        return page + flatten(2 * cell - half * block, block)

    @ti.func
    def coarse_value(self, parent: Static, cell: Index, early: Int, late: Int) -> Pair:
        """Whether a cell in or near the parent is inside the domain, and its value midway between two pages."""
        block = ti.static(self.shape.block)
        mesh = self.mesh
        side = side_of(cell, block)
        slot, at = parent.link[flatten(side, 3)], flatten(cell + (1 - side) * block, block)
        q = ti.Vector([0.0] * self.shape.fields)
        if slot >= 0:
            q = 0.5 * (mesh.data[mesh.page(slot, early) + at].load() + mesh.data[mesh.page(slot, late) + at].load())
        return slot >= 0, q

    @ti.func
    def prolong(self, slot: Int, pair: Index, early: Int, late: Int) -> Pair:
        """The centre and limited slopes of a pair in or beside a block, from the level above it.

        The slopes shrink until every child is admissible.
        """
        axes = ti.static(self.shape.dimensions)
        mesh = self.mesh
        block = mesh.blocks[slot]
        parent, cell = mesh.blocks[block.parent], (block.index.load() & 1) * (self.shape.block // 2) + pair
        _, centre = self.coarse_value(parent, cell, early, late)
        slopes = ti.Matrix([[0.0] * self.shape.fields] * axes)
        for axis in ti.static(range(axes)):
            below, above = centre, centre
            for upper in range(2):
                inside, q = self.coarse_value(parent, cell + (2 * upper - 1) * unit(axis, axes), early, late)
                if not inside:
                    wall = mesh.tree.boundary[2 * axis + upper] == WALL
                    q = ti.select(wall, mesh.equations.reflect(centre, axis), centre)
                below, above = above, q
            slopes[axis, :] = 0.25 * monotonised_central(centre - below, above - centre)

        for shrink in range(SHRINKS + 1):
            good = True
            for child in range(self.shape.family):
                q = child_value(centre, slopes, unflatten(child, 2, axes))
                good &= mesh.equations.admissible(mesh.equations.primitive(q))
            if good:
                break
            slopes *= ti.select(shrink < SHRINKS, 0.5, 0.0)
        return centre, slopes
