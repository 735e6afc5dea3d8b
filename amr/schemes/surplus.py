"""Handing each small cut cell's surplus to its master, once all blocks have been stepped.

It is one more flux through the face between the two, so where that lies at a level's edge it goes in the registers.
"""

import taichi as ti

from amr.device import Segment, Traced
from amr.mesh.indexing import divide, flatten, flatten_face, locate, unflatten, unit
from amr.schemes.repair import Marks
from solvers.types import Index, Int, Pair, State, Static

FLUNG = 1 << 20  # in the bits of a float32: a rise of 6 to 12%


class Surplus(Traced):
    def __init__(self, marks: Marks, dt_over_dx: Segment) -> None:
        self.marks, self.monitor, self.dt_over_dx = marks, marks.monitor, dt_over_dx
        self.batch, self.mesh, self.layout, self.worker = marks.batch, marks.mesh, marks.layout, marks.worker
        self.volumes = self.mesh.volumes

    @ti.func
    def run(self, blocks: Static, repair: Int) -> None:
        for turn in range(self.worker.turns(blocks.length * self.layout.cells)):
            row, at = divide(self.worker.item(turn), self.layout.cells)
            entry, cell = self.batch[blocks.items[row]], unflatten(at, self.layout.block, self.layout.dimensions)
            record = self.volumes.solid.record(entry, cell)
            if (record.small != 0) | (record.master >= 0):
                gain, fastest = self.exchange(entry, cell, ti.i32(record.master), ti.i32(record.small))
                if gain.any():
                    self.take(entry, cell, gain / self.volumes.weight(entry, cell, gain.n), fastest, repair)

    @ti.func
    def exchange(self, entry: Static, cell: Index, master: Int, small: Int) -> Pair:
        """What a cell gets from its small neighbours, and their fastest signal before the step.

        A parent takes nothing from another, which may not have stepped.
        """
        gain, fastest = ti.Vector([0.0] * self.layout.fields), 0
        for axis in ti.static(range(cell.n)):
            for upper in range(2):
                face, side = 2 * axis + upper, 2 * upper - 1
                gives, other = master == face, cell + side * unit(axis, cell.n)
                direction = locate(other, self.layout.block)[0]
                stepped = (direction == self.layout.centre) | (entry.children == 0) | (entry.finer[direction] == 0)
                if gives | ((small >> face & 1) & (entry.link[direction] >= 0) & stepped):
                    loss = self.of(entry, ti.select(gives, cell, other))
                    if not gives:
                        gain -= loss
                        old = self.mesh.store[self.batch.address(entry, other)].load()
                        fastest = ti.max(fastest, self.speed_of(entry, other, old))
                    if (direction != self.layout.centre) & (entry.flags >> face & 1):
                        at = (
                            entry.registers
                            + face * self.layout.face_cells
                            + flatten_face(cell, self.layout.block, axis)
                        )
                        flux = ti.select(gives, -side, side) * loss / self.dt_over_dx[axis]
                        self.mesh.data[at].store(self.mesh.data[at].load() + flux)
        return gain, fastest

    @ti.func
    def speed_of(self, entry: Static, cell: Index, q: State) -> Int:
        system = self.mesh.at(entry, cell)
        return self.monitor.judge(system, system.primitive(q))[1]

    @ti.func
    def of(self, entry: Static, cell: Index) -> State:
        """The amount that a small cell has yet to lose."""
        direction, at = locate(cell, self.layout.block)
        surplus = self.mesh.data[self.mesh.surplus_page(entry.link[direction]) + at].load()
        return surplus * self.volumes.whole(entry, cell, surplus.n)

    @ti.func
    def take(self, entry: Static, cell: Index, gain: State, fastest: Int, repair: Int) -> None:
        """A master that holds little, such as a film of water, may not be flung about by it."""
        at, system = flatten(cell, self.layout.block), self.mesh.at(entry, cell, 1)
        old = self.mesh.store[entry.target + at].load()
        q = system.sources.after_rates(old[: gain.n] + gain, old)
        self.mesh.store[entry.target + at].store(system.records.track(q, old, system.site.time()))
        good, speed = self.monitor.judge(system, system.primitive(q))
        flung = speed > ti.max(fastest, self.speed_of(entry, cell, old)) + FLUNG
        self.monitor.note_speed(good & (not flung), speed)
        if (not good) | flung | system.bounds.overshoots(q, old):
            self.marks.mark(entry, at, system.primitive(q), good, repair)
