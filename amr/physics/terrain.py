"""Terrain on the device: a pyramid of cell means, each level the mean of the next.

Levels finer than the pyramid see a plane through each of its last cells, which keeps the means.
"""

import taichi as ti

from amr.device import Segment
from amr.mesh.fields import Auxiliary
from amr.mesh.geometry import Geometry
from amr.mesh.globe import centroid_shift
from amr.mesh.indexing import unit
from amr.mesh.pyramid import WIDE, Pyramid
from solvers.types import Index, Int, Point, Real, Static


class Terrain(Auxiliary):
    def __init__(self, geometry: Geometry, means: Segment) -> None:
        super().__init__(geometry, means)
        self.pyramid = Pyramid(geometry, means, geometry.tree.auxiliary_level)

    @ti.func
    def value(self, block: Static, cell: Index) -> Real:
        return self.on_whole_levels(block.level, self.geometry.global_cell(block, cell))

    @ti.func
    def on_whole_levels(self, level: Int, index: Index) -> Real:
        top = ti.min(level, self.geometry.tree.auxiliary_level)
        finer = level - top
        height = self.pyramid.stored(top, index >> finer)
        if finer > 0:
            offset = self.offset(level, index, finer)
            for axis in ti.static(range(index.n)):
                for side in range(2):
                    beside = self.pyramid.stored(top, (index >> finer) + (2 * side - 1) * unit(axis, index.n))
                    height += (side - 0.5) * offset[axis] * beside
        return height

    @ti.func
    def offset(self, level: Int, index: Index, finer: Int) -> Point:
        """Of a cell's centroid from that of the one so many levels above it, in widths of the latter."""
        geometry, offset = self.geometry, (ti.cast(index & ((1 << finer) - 1), float) + 0.5) / (1 << finer) - 0.5
        if ti.static(geometry.layout.domain.geographic):
            for coarse in range(2):
                on, row = level - coarse * finer, index[1] >> (coarse * finer)
                shift = centroid_shift(geometry.latitude(on, 2 * row + 1), geometry.band(on))
                offset[1] += (1 - 2 * coarse) * shift / geometry.band(level - finer)
        return offset


class TiledTerrain(Terrain):
    """With finer levels where there is detail."""

    @ti.func
    def value(self, block: Static, cell: Index) -> Real:
        geometry, level, height = self.geometry, block.level, 0.0
        index = geometry.inside(geometry.global_cell(block, cell), geometry.cells_across(level), -1)
        found, address = self.pyramid.in_tiles(level, index)
        if address == 0:
            height = self.on_whole_levels(level, index)
        else:
            height, offset = self.means[address], self.offset(level, index, level - found)
            for axis in ti.static(range(cell.n)):
                height += 0.5 * offset[axis] * (self.means[address + WIDE**axis] - self.means[address - WIDE**axis])
        return height
