"""Faraday's law for one cell: a face's field changes by the electric field around it (Evans and Hawley 1988).

An edge lies on one side of the cell along each of two axes, a < b. Its value is the flux of the component b along a,
which is also the flux of the component a along b with the other sign. A cell's `edges` are a matrix, with a row for
each pair of axes and a column for each edge: the side along a, plus twice that along b.
"""

from itertools import combinations

import taichi as ti

from amr.device import Segment, Traced
from amr.mesh.batch import KEPT_FACES, Batch
from amr.mesh.indexing import flatten_face, unit
from solvers.types import NOTHING, Bool, Index, Int, Pair, Real, Slopes, Static


class Circulation(Traced):
    def __init__(self, batch: Batch, inflows: Segment, dt_over_dx: Segment) -> None:
        self.batch, self.inflows, self.dt_over_dx = batch, inflows, dt_over_dx
        self.mesh, self.layout, self.axes = batch.mesh, batch.layout, batch.layout.dimensions
        self.pairs = list(combinations(range(self.axes), 2))

    @ti.func
    def flux(self, edges: Slopes, axis: Static, component: Static, side: Static, end: Static) -> Real:
        """Of a component, through the lower (0) or upper (1) face across an axis, at its edge on one `end`."""
        if ti.static(axis < component):
            return edges[ti.static(self.pairs.index((axis, component))), side + 2 * end]
        else:
            return -edges[ti.static(self.pairs.index((component, axis))), end + 2 * side]

    @ti.func
    def losses(self, edges: Slopes) -> Pair:
        """Of the cell's field along the mesh's axes, and of its slopes."""
        faces = ti.Matrix([[NOTHING] * self.axes] * 2)
        for component, axis, end in ti.static(ti.ndrange(self.axes, self.axes, 2)):
            if ti.static(axis != component):
                rise = self.flux(edges, axis, component, 1, end) - self.flux(edges, axis, component, 0, end)
                faces[end, component] += self.dt_over_dx[axis] * rise
        return 0.5 * (faces[1, :] + faces[0, :]), 0.5 * (faces[1, :] - faces[0, :])

    @ti.func
    def keep(self, entry: Static, flags: Int, registers: Int, cell: Index, edges: Slopes, adding: Bool) -> None:
        """Register the edges of a cell's kept faces: the lower as the field's flux, the upper as its slope's."""
        if flags & KEPT_FACES != 0:
            for axis, side in ti.static(ti.ndrange(self.axes, 2)):
                if (flags >> (2 * axis + side) & 1 != 0) & (cell[axis] == side * (self.layout.block - 1)):
                    at = registers + (2 * axis + side) * self.layout.face_cells
                    for component in ti.static(range(self.axes)):
                        if ti.static(component != axis):
                            ends = [self.flux(edges, axis, component, side, end) for end in ti.static(range(2))]
                            register = self.mesh.field_along(
                                component, at + flatten_face(cell, self.layout.block, axis)
                            )
                            register.store(ti.Vector(ends) + ti.select(adding, register.load(), 0.0))

    @ti.func
    def is_on_wall(self, entry: Static, flags: Int, cell: Index, pair: Static) -> Bool:
        """Whether a cell's lowest edge for a pair of axes touches a wall, which has no electric field along it."""
        batch, found = self.batch, False
        if ti.static(batch.needs_wall_flux):
            for axis, other in ti.static((pair, pair[::-1])[: 1 + (pair[1] < self.axes)]):
                bit = ti.select(cell[axis] == 0, 1, ti.select(cell[axis] == batch.side_at(entry, axis), 2, 0))
                if batch.near_sides(flags) & (bit << 2 * axis) != 0:
                    beyond = cell - (2 - bit) * unit(axis, self.axes)
                    for back in ti.static(range(2)):
                        found |= (
                            self.inflows[batch.behind_side(entry, beyond - back * unit(other, self.axes), axis)] == 0
                        )
        return found
