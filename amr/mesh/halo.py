"""Making up the cells that no block holds: halos at level edges and boundaries, and the cells of a new block."""

import taichi as ti

from amr.device import Traced
from amr.mesh.batch import Batch
from amr.mesh.indexing import divide, flatten, side_of, unflatten
from amr.mesh.interpreter import Interpreter
from amr.mesh.layout import COARSER, OUTSIDE, PRESCRIBED, WALL
from amr.mesh.monitor import Monitor
from amr.mesh.transfer import Transfer, child_value
from solvers.types import Bool, Index, Int, Pair, Real, State, Static


class Filler(Traced):
    """Works in pairs of cells: a halo is one pair deep, and a pair is one cell of the coarser level."""

    def __init__(self, batch: Batch, monitor: Monitor, interpreter: Interpreter) -> None:
        self.batch, self.monitor, self.interpreter = batch, monitor, interpreter
        self.mesh, self.shape, self.worker = batch.mesh, batch.shape, batch.worker
        self.transfer = Transfer(batch.mesh)
        self.pairs = self.shape.block // 2
        self.slab = (self.pairs + 2) ** (self.shape.dimensions - 1)

    @ti.func
    def fill(self, count: Int, interior: Bool, stepping: Int, substep: Int, time: Real) -> None:
        """Fill the task's missing halos, or the interiors of its new blocks.

        The level above `stepping` has already taken its step, so that level's halos are interpolated in time.
        """
        axes = ti.static(self.shape.dimensions)
        items = ti.select(interior, self.pairs**axes, 2 * axes * self.slab)
        for turn in range(self.worker.turns(count * items)):
            number, n = divide(self.worker.item(turn), items)
            entry = self.batch[number]
            pair, wanted = unflatten(n, self.pairs, axes), interior
            if not interior:
                pair, wanted = self.halo_pair(n)
            if wanted & (entry.link[flatten(side_of(pair, self.pairs), 3)] < 0):
                late = self.mesh.newest(ti.max(entry.level - 1, 0))
                early = late
                if (entry.level == stepping) & (not interior):
                    early = 1 - late
                    late = ti.select(substep == 0, early, late)
                self.fill_pair(entry, pair, interior, early, late, time)

    @ti.func
    def halo_pair(self, n: Int) -> Pair:
        """Pair `n` of the slabs around a block, and whether this is the one slab that fills it."""
        axes = ti.static(self.shape.dimensions)
        face, rest = divide(n, self.slab)
        pair, first = ti.Vector([0] * axes), True
        for axis in ti.static(range(axes)):
            if axis == face >> 1:
                pair[axis] = ti.select(face & 1, self.pairs, -1)
            else:
                rest, along = divide(rest, self.pairs + 2)
                pair[axis] = along - 1
                first &= (axis > face >> 1) | (0 < along <= self.pairs)
        return pair, first

    @ti.func
    def fill_pair(self, entry: Static, pair: Index, interior: Bool, early: Int, late: Int, time: Real) -> None:
        axes = ti.static(self.shape.dimensions)
        mesh = self.mesh
        side, source = side_of(pair, self.pairs), pair
        kinds = ti.Vector([0] * axes)  # of the boundaries that the pair lies beyond
        for axis in ti.static(range(axes)):
            if (side[axis] != 1) & (entry.link[self.shape.centre + (side[axis] - 1) * 3**axis] == OUTSIDE):
                kinds[axis] = mesh.tree.boundary[2 * axis + (side[axis] >> 1)]
                source[axis] += 1 - side[axis]

        coarser = entry.link[flatten(side_of(source, self.pairs), 3)] == COARSER
        centre, slopes = ti.Vector([0.0] * self.shape.fields), ti.Matrix([[0.0] * self.shape.fields] * axes)
        if coarser:
            centre, slopes = self.transfer.prolong(entry.slot, source, early, late)

        for child in range(self.shape.family):
            corner = unflatten(child, 2, axes)
            # A wall mirrors the cells inside. Any other boundary repeats the last of them.
            image = ti.select(kinds == 0, corner, ti.select(kinds == WALL, 1 - corner, side >> 1))
            q = child_value(centre, slopes, image)
            if not coarser:
                q = mesh.data[self.batch.address(entry, 2 * source + image)].load()
            if ti.static(self.interpreter.compiled):  # noqa: SIM102
                if (kinds == PRESCRIBED).any():
                    # Beyond a wall too, it is the mirror image of the boundary that is wanted.
                    cell = ti.select(kinds == WALL, 2 * source + image, 2 * pair + corner)
                    q = self.prescribe(entry.slot, cell, kinds == PRESCRIBED, q, time)
            for axis in ti.static(range(axes)):
                if kinds[axis] == WALL:
                    q = mesh.equations.reflect(q, axis)
            mesh.data[self.batch.address(entry, 2 * pair + corner)].store(q)
            if interior:
                self.monitor.accept(q)

    @ti.func
    def prescribe(self, slot: Int, cell: Index, beyond: Index, q: State, time: Real) -> State:
        """Replace the fields that the boundary gives, with their values at the centre of the halo's cell."""
        fields = ti.static(self.shape.fields)
        mesh = self.mesh
        face = 0
        for axis in ti.static(range(self.shape.dimensions - 1, -1, -1)):
            if beyond[axis]:
                face = 2 * axis + ti.cast(cell[axis] >= 0, ti.i32)
        w, point = mesh.equations.primitive(q), mesh.centre_of(slot, cell)
        for field in range(fields):
            program = mesh.tree.prescribed[face * fields + field]
            if program > 0:
                value = ti.cast(self.interpreter.evaluate(program, point, time), self.worker.real)
                w = ti.select(ti.Vector(list(range(fields))) == field, value, w)
        good, speed = self.monitor.judge(w)
        if not good:
            self.monitor.give_up(slot, cell, w)
        elif speed > self.monitor.record.inflow:
            ti.atomic_max(self.monitor.record.inflow, speed)
        return mesh.equations.conserved(w)
