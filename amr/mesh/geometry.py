"""Where cells lie, and how wide they are. For the fluid that they hold, see `amr.mesh.volumes`."""

import taichi as ti

from amr.device import Record, Segment, Traced
from amr.mesh import globe
from amr.mesh.layout import FAR, PERIODIC, BlockLayout
from solvers.types import Index, Int, Point, Real, Static


class Geometry(Traced):
    """A `block` is any record with a `level` and an `index`: a row of the block table, or an entry of a batch."""

    def __init__(self, layout: BlockLayout, tree: Record, space: Record, aspect: Segment) -> None:
        self.layout, self.tree, self.space = layout, tree, space
        self.aspect = aspect  # the spacing along x over that along each axis
        self.child_volume = 1 / layout.family  # over its parent's
        self.child_area = 2 / layout.family  # of a face, likewise

    def root_volumes(self, amount: Real, level: Int) -> Real:
        """An amount per volume in one cell of a level, as the same spread over a root cell."""
        cells = ti.cast(1, ti.i64) << ti.cast(self.layout.dimensions * level, ti.i64)
        return ti.cast(amount, ti.f64) / ti.cast(cells, ti.f64)

    @ti.func
    def over_root_spacing(self, dt: Real) -> Point:
        """Along each axis, dt times a face's area over its cell's volume."""
        return ti.cast(dt / self.space.spacing.load(), float)

    def spacings(self, level: Int) -> Point:
        """In float64, and in the units of the coordinates."""
        return self.root_spacings() / (1 << level)

    def root_spacings(self) -> Point:
        return (self.space.degrees if self.layout.domain.geographic else self.space.spacing).load()

    @ti.func
    def lengths(self, block: Static, cell: Index) -> Point:
        """Of a cell along each axis, in float64."""
        lengths = self.space.spacing.load() / (1 << block.level)
        if ti.static(self.layout.domain.geographic):
            lengths[0] *= self.parallel(block, cell)
        return lengths

    @ti.func
    def spacing(self, level: Int, axis: Static) -> Real:
        """A length. On the globe it is that at the equator."""
        return ti.cast(self.space.spacing[axis] / (1 << level), float)

    def length(self, block: Static, cell: Index, axis: int) -> Real:
        spacing = self.spacing(block.level, axis)
        return spacing * self.parallel(block, cell) if self.layout.domain.geographic and axis == 0 else spacing

    @ti.func
    def band(self, level: Int) -> Real:
        """The height of a level's cells on the globe, in radians."""
        return ti.cast(self.space.radians[1], float) / (1 << level)

    @ti.func
    def latitude(self, level: Int, halves: Int) -> Real:
        """In radians, so many half cells from the domain's lower side."""
        latitude = ti.cast(self.space.radians[0], float) + (0.5 * self.band(level)) * halves
        return ti.math.clamp(latitude, -globe.HIGHEST, globe.HIGHEST)

    @ti.func
    def latitude_of(self, block: Static, cell: Index, side: Static = 0) -> Real:
        return self.latitude(block.level, 2 * self.global_cell(block, cell)[1] + (1 + side))

    @ti.func
    def parallel(self, block: Static, cell: Index, side: Static = 0) -> Real:
        """The cosine of the latitude on a cell's lower (-1) or upper (1) face, or its mean between them (0)."""
        cosine = globe.cosine(self.latitude_of(block, cell, side))
        return cosine * globe.sinc(0.5 * self.band(block.level)) if ti.static(side == 0) else cosine

    @ti.func
    def global_cell(self, block: Static, cell: Index) -> Index:
        return block.index.load() * self.layout.block + cell

    @ti.func
    def point(self, level: Int, halves: Index) -> Point:
        """The point so many half cells from the domain's corner. In float64, whatever the run's precision."""
        return self.space.lower.load() + ti.cast(halves, ti.f64) * (self.root_spacings() / ti.f64(2 << level))

    @ti.func
    def centre_of(self, block: Static, cell: Index) -> Point:
        return self.point(block.level, 2 * self.global_cell(block, cell) + 1)

    @ti.func
    def inside(self, index: Index, extent: Index, reach: Static) -> Index:
        """Wrap a nearby index along periodic axes, and along others hold it between 0 and `extent + reach`."""
        for axis in ti.static(range(self.layout.dimensions)):
            wrapped = (
                index[axis]
                + ti.select(index[axis] < 0, 1, ti.select(index[axis] >= extent[axis], -1, 0)) * extent[axis]
            )
            held = ti.max(0, ti.min(index[axis], extent[axis] + reach))
            index[axis] = ti.select(self.tree.boundary[2 * axis] == PERIODIC, wrapped, held)
        return index

    @ti.func
    def wrapped(self, block: Static, cell: Index) -> Index:
        """The same cell, from the block's corner, where the block that is across a periodic side has it."""
        index = self.global_cell(block, cell)
        inside = self.inside(index, self.cells_across(block.level), -1)
        for axis in ti.static(range(self.layout.dimensions)):
            cell[axis] += ti.select(self.tree.boundary[2 * axis] == PERIODIC, inside[axis] - index[axis], 0)
        return cell

    @ti.func
    def cells_across(self, level: Int) -> Index:
        if ti.static(self.layout.domain.padded):
            return self.tree.root_cells.load() << level
        else:
            return (self.tree.root_blocks.load() * self.layout.block) << level

    @ti.func
    def root_cells(self) -> Real:
        count = ti.f64(1.0)
        for axis in ti.static(range(self.layout.dimensions)):
            count *= self.cells_across(0)[axis]
        return count

    @ti.func
    def child_extent(self, block: Static, corner: Index) -> Index:
        return ti.min(2 * block.extent.load() - corner * self.layout.block, FAR)

    @ti.func
    def mirrored(self, block: Static, cell: Index) -> Index:
        """A cell in or near a block, or its mirror image if it lies beyond a side that is not periodic."""
        index, count = self.global_cell(block, cell), self.cells_across(block.level)
        image = ti.select(index < 0, -1 - index, ti.select(index < count, index, (count - 1) - (index - count)))
        for axis in ti.static(range(cell.n)):
            if self.tree.boundary[2 * axis] != PERIODIC:
                cell[axis] += ti.math.clamp(image[axis], 0, count[axis] - 1) - index[axis]
        return ti.max(cell, -self.layout.block)

    @ti.func
    def point_inside(self, block: Static, halves: Index) -> Point:
        return self.point(block.level, self.halves_inside(block, halves))

    @ti.func
    def halves_inside(self, block: Static, halves: Index) -> Index:
        """A point from a block's corner, wrapped or mirrored into the domain. Both blocks at a face find the same."""
        extent, halves = 2 * self.cells_across(block.level), 2 * self.global_cell(block, 0) + halves
        for axis in ti.static(range(self.layout.dimensions)):
            if self.tree.boundary[2 * axis] != PERIODIC:
                halves[axis] = extent[axis] - abs(extent[axis] - abs(halves[axis]))
        return self.inside(halves, extent, 0)
