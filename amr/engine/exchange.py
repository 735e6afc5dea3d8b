"""Small kernels that move cells between the pool and flat arrays, a field to each, in the order of a list."""

from typing import Any

import numpy as np
import taichi as ti

from amr.device import Fields, Record, Traced, Worker, record
from amr.engine.control import CLOCK
from amr.engine.sampler import GAP
from amr.mesh.indexing import locate, unflatten, unit
from amr.mesh.monitor import Monitor
from amr.mesh.solenoidal import on_face
from amr.mesh.view import Mesh, Model
from solvers.magnetism import Magnetism
from solvers.stress import Stress
from solvers.types import Index, Int, Real, State, Static

ORDER = record("i4", "count", "samples", "radial")  # of slots, and of the initial data in each cell and along its x


@ti.func
def joined(values: State, last: Real) -> State:
    return ti.Vector([values[n] for n in ti.static(range(values.n))] + [last])


class Exchange(Traced):
    """Its last eight methods are the kernels. In float32, what goes out is put into the case's units."""

    def __init__(self, model: Model, flat: np.dtype, fields: int, worker: Worker, arrays: Any) -> None:
        self.layout, self.worker, self.flat_type = model.layout, worker, ti.f32 if flat.itemsize == 4 else ti.f64
        self.mesh = Mesh(worker, arrays, model, arrays.constants)
        self.monitor = Monitor(self.mesh, arrays)
        self.order, self.slots = Record(arrays.order, ORDER), arrays.slots
        self.clock = Record(arrays.clock, CLOCK)
        self.flat = Fields([getattr(arrays, f"flat_{n}") for n in range(fields)])
        self.substeps: Any = arrays.substeps if model.layout.stiff else None
        self.scales, self.offsets = arrays.units.part(0, fields), arrays.units.part(fields, fields)

    @ti.func
    def each_cell(self, action: Static) -> None:
        """Call `action(row, slot, cell, address)` for this worker's share of the cells."""
        worker, mesh = self.worker, self.mesh
        for n in range((self.order.count - worker.number + worker.count - 1) // worker.count):
            row = n * worker.count + worker.number
            slot = self.slots[row]
            page = mesh.page(slot, mesh.newest(mesh.blocks[slot].level))
            for turn in range(worker.turns(self.layout.cells)):
                action(row, slot, worker.item(turn), page + worker.item(turn))

    @ti.func
    def put(self, slot: Int, cell: Int, address: Int, q: State) -> None:
        whole = ti.Vector([0.0] * self.layout.stored)  # a magnetic field's slopes may follow later
        whole[: q.n] = q
        self.mesh.store[address].store(whole)
        index, alarms = unflatten(cell, self.layout.block, self.layout.dimensions), self.monitor.record
        block = self.mesh.blocks[slot]
        system = self.mesh.at(block, index)
        w = system.primitive(q)
        good, speed = self.monitor.judge(system, w)
        if ti.static(self.layout.copies):  # noqa: SIM102
            if not self.mesh.volumes.holds_fluid(block, index):
                good, speed = True, 0
        if not good:
            self.monitor.give_up(block, index, w)
        elif speed > alarms.fastest:
            ti.atomic_max(alarms.fastest, speed)

    @ti.func
    def mean(self, row: Int, slot: Int, cell: Int, convert: Static) -> State:
        """Summing differences from the first sample keeps the mean of equal samples exact."""
        samples, cells = self.order.samples, self.order.count * self.layout.cells + GAP
        first, excess = ti.Vector([0.0] * len(self.flat.runs)), ti.Vector([0.0] * len(self.flat.runs))
        for n in range(samples):
            value = ti.cast(self.flat[n * cells + row * self.layout.cells + cell].load(), self.worker.real)
            if ti.static(convert):
                value[: self.layout.fields] = self.mesh.system.conserved(value[: self.layout.fields])
            first = ti.select(n == 0, value, first)
            excess += self.weight(slot, cell, n) * (value - first)
        return first + excess / ti.cast(samples, self.worker.real)

    @ti.func
    def weight(self, slot: Int, cell: Int, sample: Int) -> Real:
        """The volume that a sample stands for, over the mean."""
        volumes, weight = self.mesh.volumes, 1.0
        if ti.static(self.layout.domain.curvature):
            radius, width = volumes.radius(self.mesh.blocks[slot], self.place(cell)), 1.0 / self.order.radial
            middle = radius - 0.5 + width * (sample % self.order.radial + 0.5)
            weight = volumes.moments(middle, 0.0, 1)[0] / volumes.moments(radius, (1 - width * width) / 12, 1)[0]
        return weight

    def place(self, cell: Int) -> Index:
        return unflatten(cell, self.layout.block, self.layout.dimensions)

    def fluid(self, slot: Int, cell: Int) -> Real:
        return self.mesh.volumes.fluid(self.mesh.blocks[slot], self.place(cell))

    @ti.func
    def send(self, row: Int, slot: Int, cell: Int, values: State) -> None:
        """A cell without fluid has zeros. The solid's share comes last."""
        out, fluid = ti.Vector([ti.f64(0.0)] * len(self.flat.runs)), self.fluid(slot, cell)
        out[: values.n] = ti.cast(values, ti.f64)
        if ti.static(self.worker.real == ti.f32):
            out = out * self.scales.load() + self.offsets.load()
        if ti.static(self.layout.copies):
            out = ti.select(fluid > 0, out, 0.0)
        if ti.static(self.layout.domain.solid):
            out[values.n] = 1 - ti.f64(fluid)
            if ti.static(self.layout.domain.padded):
                out[values.n] *= ti.i32(self.mesh.volumes.is_inside(self.mesh.blocks[slot], self.place(cell)))
        self.flat[row * self.layout.cells + cell].store(ti.cast(out, self.flat_type))

    @ti.func
    def counted(self, slot: Int, cell: Int, values: State) -> State:
        """With the cell's substeps, if it has any."""
        if ti.static(self.layout.stiff):
            return joined(values, self.substeps[self.mesh.first_cell(slot) + cell])
        else:
            return values

    @ti.func
    def divergence(self, slot: Int, cell: Int, address: Int) -> Real:
        """Of the field on the faces as the update sees it: the mean of what the two cells of a level hold there."""
        mesh, block, total = self.mesh, self.mesh.blocks[slot], 0.0
        for axis in ti.static(range(self.layout.dimensions)):
            own = mesh.field_along(axis, address).load()
            rise = 2 * own[1]
            for side in ti.static((-1, 1)):
                beside = self.place(cell) + side * unit(axis, self.layout.dimensions)
                direction, at = locate(beside, self.layout.block)
                if (block.link[direction] >= 0) & mesh.volumes.holds_fluid(block, beside):
                    other = mesh.field_along(axis, mesh.page(block.link[direction], mesh.newest(block.level)) + at)
                    rise += 0.5 * side * (on_face(other.load(), -side) - on_face(own, side))
            total += rise / mesh.geometry.spacing(block.level, axis)
        return total

    @ti.func
    def start(self, row: Int, slot: Int, cell: Int, address: Int) -> None:
        """From samples of the primitive fields, and of the equilibrium if there is one."""
        if ti.static(self.layout.has_auxiliary):
            index = unflatten(cell, self.layout.block, self.layout.dimensions)
            value = self.mesh.auxiliary.value(self.mesh.blocks[slot], index)
            self.put(
                slot, cell, address, self.mesh.system.records.initial_state(self.mean(row, slot, cell, False), value)
            )
        else:
            self.put(slot, cell, address, self.mean(row, slot, cell, True))

    @ti.func
    def magnetise(self, row: Int, slot: Int, cell: Int, address: Int) -> None:
        """From a magnetic field and its slopes, which replace the cell's own and leave its pressure as it is."""
        values = self.flat[row * self.layout.cells + cell].load()
        q = Magnetism(self.mesh.system).with_field(self.mesh.store[address].load(), values[:3])
        q[self.layout.first_slope :] = values[3:]
        self.put(slot, cell, address, q)

    @ti.func
    def restore(self, row: Int, slot: Int, cell: Int, address: Int) -> None:
        """From a checkpoint's fields."""
        values = self.flat[row * self.layout.cells + cell].load()
        self.put(slot, cell, address, values[: self.layout.stored])
        if ti.static(self.layout.stiff):
            self.substeps[self.mesh.first_cell(slot) + cell] = values[self.layout.stored]

    @ti.func
    def checkpoint(self, row: Int, slot: Int, cell: Int, address: Int) -> None:
        self.send(row, slot, cell, self.counted(slot, cell, self.mesh.store[address].load()))

    @ti.func
    def snapshot(self, row: Int, slot: Int, cell: Int, address: Int) -> None:
        shown = ti.Vector([0.0] * len(self.mesh.system.shown_fields))
        if self.mesh.volumes.holds_fluid(self.mesh.blocks[slot], self.place(cell)):
            records = self.mesh.system.records
            shown = records.as_of(records.show(self.mesh.store[address].load()), self.clock.time)
        if ti.static(self.layout.magnetic):
            self.send(row, slot, cell, self.counted(slot, cell, joined(shown, self.divergence(slot, cell, address))))
        else:
            self.send(row, slot, cell, self.counted(slot, cell, shown))

    @ti.func
    def fluid_share(self, row: Int, slot: Int, cell: Int, address: Int) -> None:
        self.flat[row * self.layout.cells + cell].store(ti.Vector([self.fluid(slot, cell)]))

    @ti.func
    def reversed_fields(self, row: Int, slot: Int, cell: Int, address: Int) -> None:
        """In its first cells: those that a mirror across each axis reverses."""
        for axis in ti.static(range(self.layout.dimensions)):
            self.flat[axis].store(Stress(self.mesh.system).odd(axis))

    @ti.func
    def convert(self, row: Int, slot: Int, cell: Int, address: Int) -> None:
        """Sizes of the conserved values, then how far `primitive` and `conserved` move them from where they were.

        Many mistakes hide while a field is zero, so the state is also tried with those fields nudged.
        """
        fields = ti.static(self.layout.fields)
        place = unflatten(cell, self.layout.block, self.layout.dimensions)
        system, q = self.mesh.at(self.mesh.blocks[slot], place), self.mesh.data[address].load()
        w, speed, flips = system.primitive(q), 0.0, ti.Vector([False] * fields)
        for axis in ti.static(range(self.layout.dimensions)):
            slow, fast = system.wave_speeds(w, axis)
            speed = ti.max(speed, abs(slow), abs(fast))
            flips |= system.reflect(ti.Vector([1.0] * fields), axis) < 0
        nudged = ti.select(w == 0, ti.select(flips, 0.1 * speed, ti.min(0.1 * speed, 0.1)), w)
        found = ti.Vector([0.0] * (2 * fields))
        for again in range(ti.select(system.admissible(nudged), 2, 1)):
            state = ti.select(again, system.conserved(nudged), q)
            found[:fields] = ti.max(found[:fields], abs(state))
            found[fields:] = ti.max(found[fields:], abs(system.conserved(system.primitive(state)) - state))
        self.flat[row * self.layout.cells + cell].store(found)
