"""A solid body as device code sees it: for any cell in or near a block, its record in the tables of `amr.bodies`."""

from typing import Any

import taichi as ti

from amr.bodies import cut_record, outline_record
from amr.device import Record, Table, Traced, evaluated
from amr.mesh.geometry import Geometry
from amr.mesh.indexing import locate
from solvers.types import Index, Int, Real, Static

CLEAR, WHOLLY_SOLID = 0, 1  # the first two outlines, pages and records


class Solid(Traced):
    def __init__(self, geometry: Geometry, arrays: Any) -> None:
        self.geometry, self.layout, self.pages = geometry, geometry.layout, arrays.cut_pages
        self.records = Table(arrays.cut_records, cut_record(self.layout.dimensions))
        self.outlines = Table(arrays.outlines, outline_record(self.layout.dimensions))

    def outline(self, block: Any) -> Record:
        return self.outlines[block.outline[0]]

    def record(self, block: Any, cell: Index) -> Record:
        """Of a cell in the domain."""
        return self.records[self.number(block, cell)]

    @ti.func
    def number(self, block: Static, cell: Index) -> Int:
        direction, at = locate(cell, self.layout.block)
        return self.pages[self.outline(block).page[direction] * self.layout.cells + at]

    def mirrored(self, block: Any, cell: Index) -> Record:
        """Of any cell. The body goes on beyond the domain's sides as its mirror image."""
        return self.record(block, evaluated(self.geometry.mirrored(block, cell)))

    @ti.func
    def volume(self, block: Static, cell: Index) -> Real:
        return self.mirrored(block, cell).volume

    @ti.func
    def aperture(self, block: Static, cell: Index, axis: Static, side: Int) -> Real:
        """The share of a cell's lower (-1) or upper (1) face that is fluid."""
        image = self.geometry.mirrored(block, cell)
        record, upper = self.record(block, image), ti.i32((side > 0) == (image[axis] == cell[axis]))
        return record.aperture[2 * axis + upper]
