"""Watching new states for their signal speeds, and for values that the equations do not admit."""

from typing import Any

import taichi as ti

from amr.device import Record, Traced
from amr.mesh.view import Mesh
from solvers.types import Bool, Index, Int, Pair, State

INFINITY = 0x7F800000  # as the bits of a float32


class Monitor(Traced):
    def __init__(self, mesh: Mesh, arrays: Any) -> None:
        self.mesh = mesh
        self.record = Record(arrays.monitor, mesh.shape.monitor_record)

    @ti.func
    def judge(self, w: State) -> Pair:
        """Whether `w` is admissible and finite, and its speed.

        The speed is the sum over axes of the fastest signal, in cells of x's spacing, as a float32's bits rounded up.
        """
        mesh, speed = self.mesh, 0.0
        for axis in ti.static(range(mesh.shape.dimensions)):
            slow, fast = mesh.equations.wave_speeds(w, axis)
            speed += ti.select(-slow > fast, -slow, fast) * mesh.aspect[axis]
        bits = ti.bit_cast(ti.cast(speed, ti.f32), ti.i32) & 0x7FFFFFFF
        return mesh.equations.admissible(w) & (bits < INFINITY - 1), bits + 1

    @ti.func
    def accept(self, q: State) -> Bool:
        """Note the speed of a new state, if it is admissible. The worker passes on its maximum when the task ends."""
        notes = self.mesh.worker.notes
        good, speed = self.judge(self.mesh.equations.primitive(q))
        if good & (speed > notes.fastest):
            ti.atomic_max(notes.fastest, speed)
        return good

    @ti.func
    def give_up(self, slot: Int, cell: Index, w: State) -> None:
        """Fail the root step. The first cell to do so is kept for the error message."""
        if ti.atomic_add(self.record.broken, 1) == 0:
            self.record.level = self.mesh.blocks[slot].level
            self.record.cell.store(self.mesh.global_cell(slot, cell))
            for field in ti.static(range(w.n)):
                self.record.values[field] = ti.bit_cast(ti.cast(w[field], ti.f32), ti.i32)
