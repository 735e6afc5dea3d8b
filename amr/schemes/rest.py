"""Blocks at rest, such as dry land and a sea that no wave has reached. A step leaves them as they are.

Whether a block is at rest follows from its cells and their halo alone, so a resumed run finds the same ones. What the
block table keeps of the last step only saves work: a block that rested among others that did need not be looked at, and
both its pages hold its state.
"""

import taichi as ti

from amr.device import Traced
from amr.mesh.batch import BORDERING, COPIED, NEWLY, RESTING, VOID, Batch
from amr.mesh.indexing import divide, unflatten, unit
from amr.mesh.layout import COARSER, OUTFLOW, OUTLET, OUTSIDE, WALL
from amr.mesh.monitor import Monitor
from solvers.types import Bool, Index, Int, Static

MOVING = NEWLY << 1  # a cell is, or the block has children, a level's edge, a solid or a side that can bring water
STIRRED = NEWLY << 2  # it or a neighbour did not rest in the last step


class Rest(Traced):
    def __init__(self, batch: Batch, monitor: Monitor, halo: int) -> None:
        self.batch, self.monitor, self.halo = batch, monitor, halo
        self.mesh, self.layout, self.worker = batch.mesh, batch.layout, batch.worker

    @ti.func
    def sift(self, count: Int) -> None:
        """Flag the task's blocks that are at rest, and take their step."""
        worker, batch = self.worker, self.batch
        for turn in range(worker.turns(count * self.layout.directions)):
            number, direction = divide(worker.item(turn), self.layout.directions)
            self.glance(batch[number], direction)
        worker.barrier()
        for turn in range(worker.turns(count)):
            entry = batch[worker.item(turn)]
            if entry.flags & (MOVING | STIRRED) == STIRRED:
                batch.append(batch.calm, worker.item(turn))
            else:
                self.conclude(entry, entry.flags & MOVING == 0)
        worker.barrier()
        if batch.calm.length > 0:
            self.examine(batch.calm)

    @ti.func
    def examine(self, calm: Static) -> None:
        """Look at every cell in and near some blocks. Those that have just come to rest get both pages alike."""
        worker, batch = self.worker, self.batch
        axes, wide = ti.static(self.layout.dimensions, self.layout.block + 2 * self.halo)
        for row in range(calm.length):
            entry = batch[calm.items[row]]
            if worker.lane == 0:
                ti.atomic_or(entry.flags, ti.select(entry.speed[0] == 0, NEWLY, 0))
            for turn in range(worker.turns(wide**axes)):
                if not self.is_still(entry, unflatten(worker.item(turn), wide, axes) - self.halo):
                    ti.atomic_or(entry.flags, MOVING)
                    break
        worker.barrier()
        for row in range(calm.length):
            entry = batch[calm.items[row]]
            for turn in range(worker.turns(ti.select(entry.flags & (MOVING | NEWLY) == NEWLY, self.layout.cells, 0))):
                self.carry_over(entry, worker.item(turn))
        worker.barrier()
        for turn in range(worker.turns(calm.length)):
            entry = batch[calm.items[worker.item(turn)]]
            self.conclude(entry, entry.flags & MOVING == 0)
        worker.barrier()

    @ti.func
    def conclude(self, entry: Static, rests: Bool) -> None:
        speed = ti.select(rests, entry.speed[0], 0)
        entry.flags = entry.flags | ti.select(rests, RESTING, 0)
        self.mesh.blocks[entry.slot].rested[1 - self.mesh.newest(entry.level)] = speed
        self.monitor.note_speed(True, speed)

    @ti.func
    def glance(self, entry: Static, direction: Int) -> None:
        """Look at one link, and at one cell in that direction, which is enough to find most moving blocks."""
        mesh, link = self.mesh, entry.link[direction]
        rested = mesh.blocks[ti.max(link, 0)].rested[mesh.newest(entry.level)]
        flags = ti.select((link >= 0) & (rested == 0), STIRRED, 0)
        moving = (link == COARSER) | (entry.children > 0) | (entry.flags & (BORDERING | COPIED | VOID) != 0)
        for face in ti.static(range(2 * self.layout.dimensions)):
            kind = mesh.tree.boundary[face]
            moving |= self.lies_on(entry, face) & (kind != WALL) & (kind != OUTFLOW) & (kind != OUTLET)
        if direction == self.layout.centre:
            entry.speed[0] = rested
        if (not moving) & (flags != 0):
            cell = unflatten(direction, 3, self.layout.dimensions) * (self.layout.block // 2 - 1)
            moving = not self.is_still(entry, cell)
        ti.atomic_or(entry.flags, flags | ti.select(moving, MOVING, 0))

    def lies_on(self, entry: Static, face: int) -> Bool:
        return entry.link[self.batch.toward(face)] == OUTSIDE

    @ti.func
    def is_still(self, entry: Static, cell: Index) -> Bool:
        """Whether a cell in or near a block is at rest with the next one along each axis."""
        system = self.mesh.system
        axes, block = ti.static(self.layout.dimensions, self.layout.block)
        low, high, is_open = ti.Vector([0] * axes), ti.Vector([0] * axes), False
        for axis in ti.static(range(axes)):
            low[axis] = ti.select(self.lies_on(entry, 2 * axis), 0, -self.halo)
            high[axis] = ti.select(self.lies_on(entry, 2 * axis + 1), 0, self.halo) + block - 1
            for face in ti.static((2 * axis, 2 * axis + 1)):
                is_open |= self.lies_on(entry, face) & (self.mesh.tree.boundary[face] != WALL)
        cells = [ti.math.clamp(cell + unit(axis, axes), low, high) for axis in ti.static(range(-1, axes))]
        states = [system.primitive(self.mesh.data[self.batch.address(entry, one)].load()) for one in ti.static(cells)]
        still = (not is_open) | system.predictor.is_empty(states[0])
        for axis in ti.static(range(axes)):
            still &= self.mesh.at(entry, cells[0]).predictor.at_rest(states[0], states[1 + axis])
        return still

    @ti.func
    def carry_over(self, entry: Static, cell: Int) -> None:
        system = self.mesh.at(entry, unflatten(cell, self.layout.block, self.layout.dimensions))
        q = self.mesh.store[entry.page[self.layout.centre] + cell].load()
        self.mesh.store[entry.target + cell].store(q)
        speed = self.monitor.judge(system, system.primitive(q))[1]
        ti.atomic_max(entry.speed[0], speed)

    @ti.func
    def forget(self, count: Int) -> None:
        for turn in range(self.worker.turns(count)):
            self.mesh.blocks[self.batch[self.worker.item(turn)].slot].rested.store(ti.Vector([0, 0]))
