"""Watching new states for their signal speeds, and for values that the equations do not admit."""

from typing import Any

import taichi as ti

from amr.device import Record, Traced
from amr.mesh.indexing import unflatten
from amr.mesh.view import Mesh
from solvers.arithmetic import epsilon
from solvers.types import Bool, Index, Int, Pair, Real, State, Static

INFINITY = 0x7F800000  # as the bits of a float32
FOCUSING = 0.0, 0.2, 0.55  # by curvature. Sound at the axis is stable up to Courant numbers of 0.72 and 0.49
EMPTYING = 0.0, 0.5, 1.0  # the same for a lone field, whose flow need not stop at the axis
TURNS = 4.0  # the fewest steps in which swirling gas turns by a radian
DIGITS, BASE = 3, 2.0**36  # what is made outside the conservation law is counted in integers, which add up in any order


class Monitor(Traced):
    def __init__(self, mesh: Mesh, arrays: Any) -> None:
        self.mesh = mesh
        self.record = Record(arrays.monitor, mesh.layout.monitor_record)
        self.regrid_volume = arrays.regrid_volume

    @ti.func
    def judge(self, system: Static, w: State) -> Pair:
        """Whether `w` is admissible and finite, and its speed.

        The speed is the sum over axes of the fastest signal, in cells of x's spacing, as a float32's bits rounded up.
        """
        mesh, speed = self.mesh, -0.0
        for axis in ti.static(range(mesh.layout.dimensions)):
            slow, fast = system.wave_speeds(w, axis)
            speed += ti.select(-slow > fast, -slow, fast) * mesh.geometry.aspect[axis]
            if ti.static(axis == 0 and mesh.layout.domain.curvature):
                speed = self.about_axis(system, w, speed)
            elif ti.static(axis == 0 and mesh.layout.domain.geographic):
                speed *= mesh.volumes.flare(system.site.block, system.site.cell, 0, 1)[0]
        if ti.static(not system.speeds_see_all):
            speed += 0.0 * w.sum()  # NaN unless every field is finite
        bits = ti.bit_cast(ti.cast(speed, ti.f32), ti.i32) & 0x7FFFFFFF
        return system.admissible(w) & (bits < INFINITY - 1), bits + 1

    @ti.func
    def about_axis(self, system: Static, w: State, radial: Real) -> Real:
        """Near the axis a face is large against its cell, and a swirl turns quickly."""
        haste = ti.static((FOCUSING if w.n > 1 else EMPTYING)[self.mesh.layout.domain.curvature]) * radial
        if ti.static(self.mesh.layout.domain.swirl):
            haste += TURNS * abs(w[self.mesh.layout.domain.swirl])
        return radial + haste / abs(self.mesh.volumes.radius(system.site.block, system.site.cell))

    @ti.func
    def accept(self, system: Static, q: State) -> Bool:
        """Note the speed of a new state, if it is admissible. The worker passes on its maximum when the task ends."""
        good, speed = self.judge(system, system.primitive(q))
        self.note_speed(good, speed)
        return good

    @ti.func
    def note_speed(self, good: Bool, speed: Int) -> None:
        notes = self.mesh.worker.notes
        if good & (speed > notes.fastest):
            ti.atomic_max(notes.fastest, speed)

    @ti.func
    def account(self, before: Real, after: Real, block: Static, cell: Index) -> None:
        """Count what a cell's first field, or the floored one, gained outside the conservation law, in root cells."""
        if ti.static(self.mesh.layout.has_auxiliary or self.mesh.system.bounds.has_floor):  # noqa: SIM102
            if abs(after - before) > 64 * epsilon() * abs(before):
                gain = self.mesh.volumes.weighed(block, cell, ti.Vector([after - before]))[0] / self.unit()
                made = self.mesh.geometry.root_volumes(gain, block.level)
                for digit in range(DIGITS):
                    whole = ti.round(made)
                    ti.atomic_add(self.regrid_volume[digit], ti.i64(whole))
                    made = (made - whole) * BASE

    @ti.func
    def accounted(self) -> Real:
        total = ti.f64(0.0)
        for digit in ti.static(range(DIGITS - 1, -1, -1)):
            total = total / BASE + ti.f64(self.regrid_volume[digit])
        return total * self.unit()

    def unit(self) -> Real:
        return self.mesh.system.bounds.floor_unit() if self.mesh.system.bounds.has_floor else 1.0

    @ti.func
    def settled(self, block: Static, cell: Index, q: State) -> State:
        """A leaf's new state, raised to its floor if it is not admissible. If that is no cure, the root step fails."""
        system = self.mesh.at(block, cell)
        field = ti.static(system.bounds.floored_field)
        if not system.admissible(system.primitive(q)):
            floored = system.bounds.floor(q)
            if ti.static(system.bounds.has_floor or self.mesh.layout.has_auxiliary):
                self.account(q[field], floored[field], block, cell)
            q = floored
        if not self.accept(system, q):
            self.give_up(block, cell, system.primitive(q))
        return q

    @ti.func
    def settle(self, block: Static, cell: Index, address: Int) -> None:
        self.mesh.data[address].store(self.settled(block, cell, self.mesh.data[address].load()))

    @ti.func
    def settle_block(self, block: Static, page: Int, wanted: Bool) -> None:
        """All of a leaf's cells, by all lanes."""
        layout, worker = self.mesh.layout, self.mesh.worker
        for turn in range(worker.turns(ti.select(wanted, layout.cells, 0))):
            cell = unflatten(worker.item(turn), layout.block, layout.dimensions)
            if self.mesh.volumes.holds_fluid(block, cell):
                self.settle(block, cell, page + worker.item(turn))

    @ti.func
    def note_stiffness(self, stiffness: Real) -> None:
        notes = self.mesh.worker.notes
        bits = ti.min(ti.bit_cast(ti.cast(stiffness, ti.f32), ti.i32) & 0x7FFFFFFF, INFINITY)
        if bits > notes.stiffest:
            ti.atomic_max(notes.stiffest, bits)

    @ti.func
    def note_diffusion(self, number: Real, level: Int) -> None:
        """A level's dt over the longest that explicit diffusion allows a cell there."""
        notes = self.mesh.worker.notes
        bits = ti.min(ti.bit_cast(ti.cast(number, ti.f32), ti.i32) & 0x7FFFFFFF, INFINITY)
        if bits > notes.diffusion:
            ti.atomic_max(notes.diffusion, bits)
        bits = ti.select(bits > 0, ti.min(bits, INFINITY - (level << 23)) + (level << 23), 0)  # times 2^level
        if bits > notes.stiffest_diffusion:
            ti.atomic_max(notes.stiffest_diffusion, bits)

    @ti.func
    def give_up(self, block: Static, cell: Index, w: State) -> None:
        """Fail the root step. The first cell to do so is kept for the error message."""
        if ti.atomic_add(self.record.broken, 1) == 0:
            self.record.level = block.level
            self.record.cell.store(self.mesh.geometry.global_cell(block, cell))
            for field in ti.static(range(w.n)):
                self.record.values[field] = ti.bit_cast(ti.cast(w[field], ti.f32), ti.i32)
