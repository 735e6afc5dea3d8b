"""Terrain on the device: a pyramid of cell means, each level the mean of the next."""

import taichi as ti

from amr.mesh.fields import Auxiliary
from amr.mesh.indexing import unit
from solvers.types import Index, Int, Real, Static


class Terrain(Auxiliary):
    @ti.func
    def stored(self, level: Int, cell: Index) -> Real:
        geometry, layout = self.geometry, self.geometry.layout
        extent, at = geometry.cells_across(level), 0
        cell = geometry.inside(cell, extent, -1)
        for axis in ti.static(range(cell.n - 1, -1, -1)):
            at = at * extent[axis] + cell[axis]
        # The coarser levels come first, and have 1 + family + family^2 + ... times the roots' cells.
        roots = geometry.tree.roots * layout.cells
        if ti.static(layout.domain.padded):
            roots = 1
            for axis in ti.static(range(cell.n)):
                roots *= geometry.tree.root_cells[axis]
        coarser = roots * (((1 << cell.n * level) - 1) // (layout.family - 1))
        return self.means[coarser + at]

    @ti.func
    def value(self, block: Static, cell: Index) -> Real:
        """Levels finer than the pyramid see a plane through each of its last cells, which keeps the means."""
        level, index = block.level, self.geometry.global_cell(block, cell)
        top = ti.min(level, self.geometry.tree.auxiliary_level)
        finer = level - top
        height = self.stored(top, index >> finer)
        if finer > 0:
            offset = (ti.cast(index & ((1 << finer) - 1), float) + 0.5) / (1 << finer) - 0.5
            for axis in ti.static(range(cell.n)):
                for side in range(2):
                    beside = self.stored(top, (index >> finer) + (2 * side - 1) * unit(axis, cell.n))
                    height += (side - 0.5) * offset[axis] * beside
        return height
