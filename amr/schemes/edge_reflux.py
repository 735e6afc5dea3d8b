"""Refluxing a magnetic field: where a coarse edge touches finer blocks, theirs replace it (Balsara 2001).

The coarse faces around it then keep up with the finer ones, and no cell gains a divergence.
"""

from itertools import permutations
from typing import Any

import taichi as ti

from amr.device import Traced
from amr.mesh.indexing import flatten, flatten_face
from solvers.types import Bool, Index, Int, Pair, Real, Static


class EdgeReflux(Traced):
    def __init__(self, synchroniser: Any) -> None:
        self.synchroniser, self.mesh, self.layout = synchroniser, synchroniser.mesh, synchroniser.layout
        self.pairs = list(permutations(range(self.layout.dimensions), 2))

    @ti.func
    def gain(self, entry: Static, cell: Index) -> Pair:
        """Of a leaf's field and of its slopes, in a cell on its surface, and whether any of its edges is replaced."""
        block, centre = ti.static(self.layout.block, self.layout.centre)
        steps = self.synchroniser.dt_over_dx.load()
        faces, touched = ti.Matrix([[0.0] * cell.n] * 2), False
        for axis, other in ti.static(self.pairs):
            side = ti.i32(cell[axis] > 0)
            for end in range(ti.select(cell[axis] == side * (block - 1), 2, 0)):
                across = (2 * side - 1) * 3**axis
                along = ti.select(cell[other] == end * (block - 1), (2 * end - 1) * 3**other, 0)
                facing, beside = self.is_finer(entry, centre + across), self.is_finer(entry, centre + along)
                due = facing & (not beside)  # an edge of the block is replaced once, from the first of its two faces
                if ti.static(axis < other):
                    due = facing | (self.is_finer(entry, centre + across + along) & (not beside))
                if due:
                    finer = entry.finer[centre + across + ti.select(facing, 0, along)]
                    excess = self.excess(entry, cell, finer, end, not facing, axis, other)
                    excess, touched = (2 * side - 1) * excess, True
                    for n in ti.static(range(2)):
                        faces[n, other] += ti.select(end == n, steps[axis] * excess, 0.0)
                        faces[n, axis] -= ti.select(
                            side == n, (2 * side - 1) * (2 * end - 1) * steps[other] * excess, 0.0
                        )
        return 0.5 * (faces[1, :] + faces[0, :]), 0.5 * (faces[1, :] - faces[0, :]), touched

    @ti.func
    def is_finer(self, entry: Static, direction: Int) -> Bool:
        return (entry.link[direction] >= 0) & (entry.finer[direction] > 0)

    @ti.func
    def excess(
        self, entry: Static, cell: Index, finer: Int, end: Int, diagonal: Bool, axis: Static, other: Static
    ) -> Real:
        """Of a face's edge at one end of the `other` axis, over the mean of the finer ones in their two substeps."""
        synchroniser, side = self.synchroniser, ti.i32(cell[axis] > 0)
        substep = synchroniser.substep(synchroniser.control.turn[entry.level] & 1)
        own = self.edge(self.mesh.register(entry.slot, substep, 2 * axis + side), cell, end, axis, other)
        beyond, far_end = synchroniser.opposite(cell, axis), ti.select(diagonal, 1 - end, end)
        beyond[other] = ti.select(diagonal, self.layout.block - 1 - cell[other], cell[other])
        half = ti.cast(2 * beyond >= self.layout.block, ti.i32)
        first, fine = 2 * beyond - half * self.layout.block, 0.0
        first[other] += far_end
        for turn, length in ti.static(ti.ndrange(2, cell.n - 1)):
            register = self.mesh.register(finer + flatten(half, 2), synchroniser.substep(turn), 2 * axis + 1 - side)
            third = ti.Vector([length * ti.static(int(n != axis and n != other)) for n in ti.static(range(cell.n))])
            fine += self.edge(register, first + third, far_end, axis, other)
        return own - fine * (0.5 / (cell.n - 1))

    @ti.func
    def edge(self, register: Int, cell: Index, end: Int, axis: Static, other: Static) -> Real:
        ends = self.mesh.field_along(other, register + flatten_face(cell, self.layout.block, axis)).load()
        return ti.select(end, ends[1], ends[0])
