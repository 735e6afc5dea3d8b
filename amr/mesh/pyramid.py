"""Cell means on every level, as they lie in device memory: whole on the first levels, and in tiles beneath those.

levels      from the roots to `top`, with x varying fastest
directory   for each tile's place on level `top` + 1, its number from 1, or 0
tiles       the numbers of each one's children, and then its cells, with one more on each side
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import taichi as ti

from amr.device import Segment, Traced, evaluated
from amr.mesh.geometry import Geometry
from amr.mesh.indexing import flatten
from solvers.types import Index, Int, Pair, Real

SHIFT = 4
TILE = 1 << SHIFT  # cells along each axis
WIDE = TILE + 2
PAGE_SHIFT = 6
PAGE = 1 << PAGE_SHIFT  # numbers that a rank fetches together


@dataclass(frozen=True, eq=False)
class PyramidTable:
    """Among the programs, where `top` comes first. A cell below the last one that is stored has that one's value."""

    top: int
    parts: Sequence[np.ndarray]

    operation = "cells"

    def numbers(self) -> Any:
        return np.concatenate([[self.top], *self.parts])


class Paged(Segment):
    """Numbers of which only some pages are at hand. A table has each page's place among those."""

    def __init__(self, store: Segment, table: Segment) -> None:
        super().__init__(store.array, store.start)
        self.table = table

    def index(self, n: Any) -> Any:
        n = evaluated(n)
        return super().index((self.table[n >> PAGE_SHIFT] << PAGE_SHIFT) + (n & (PAGE - 1)))


class Pyramid(Traced):
    def __init__(self, geometry: Geometry, means: Segment, top: Int) -> None:
        self.geometry, self.layout, self.means, self.top = geometry, geometry.layout, means, top

    @ti.func
    def start_of(self, level: Int) -> Int:
        """The coarser levels have 1 + family + family^2 + ... times the roots' cells."""
        geometry, layout = self.geometry, self.layout
        roots = geometry.tree.roots * layout.cells
        if ti.static(layout.domain.padded):
            roots = 1
            for axis in ti.static(range(layout.dimensions)):
                roots *= geometry.tree.root_cells[axis]
        return roots * (((1 << layout.dimensions * level) - 1) // (layout.family - 1))

    @ti.func
    def stored(self, level: Int, cell: Index) -> Real:
        extent, at = self.geometry.cells_across(level), 0
        cell = self.geometry.inside(cell, extent, -1)
        for axis in ti.static(range(cell.n - 1, -1, -1)):
            at = at * extent[axis] + cell[axis]
        return self.means[self.start_of(level) + at]

    @ti.func
    def in_tiles(self, level: Int, index: Index) -> Pair:
        """The finest level, up to a cell's own, on which a tile lies over it, and that mean's place, or else 0."""
        family, size = ti.static(self.layout.family, self.layout.family + WIDE**self.layout.dimensions)
        found, address = ti.min(level, self.top), 0
        if level > self.top:
            across, at, places = (self.geometry.cells_across(self.top + 1) + (TILE - 1)) >> SHIFT, 0, 1
            for axis in ti.static(range(index.n - 1, -1, -1)):
                at, places = at * across[axis] + (index[axis] >> (level - self.top - 1 + SHIFT)), places * across[axis]
            directory = self.start_of(self.top + 1)
            tile = ti.i32(self.means[directory + at])
            while tile > 0:
                found, address = found + 1, directory + places + (tile - 1) * size
                child = flatten((index >> ti.max(level - found - 1 + SHIFT, 0)) & 1, 2)
                tile = ti.select(found < level, ti.i32(self.means[address + child]), 0)
            if address > 0:
                address += family + flatten(((index >> (level - found)) & (TILE - 1)) + 1, WIDE)
        return found, address

    @ti.func
    def mean(self, level: Int, index: Index) -> Real:
        """Of a cell in the domain."""
        whole, address = ti.min(level, self.top), self.in_tiles(level, index)[1]
        return ti.select(address > 0, self.means[address], self.stored(whole, index >> (level - whole)))
