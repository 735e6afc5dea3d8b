"""Stiff sources on the mesh: half a step of them before each update of a level, and half after (Strang 1968).

Most cells need one cheap step and a few need hundreds, so that one lane would hold up its warp and one block its phase.
A first pass therefore finishes the easy cells, and pushes the others on a queue. In a second, every lane takes one
substep at a time, and draws a new cell whenever its own is done. A cell's result depends on nothing but itself.
"""

from typing import Any

import taichi as ti

from amr.device import Fields, Record, Segment, Traced, record
from amr.mesh.batch import Batch
from amr.mesh.indexing import directions_met, divide, flatten, unflatten
from amr.mesh.monitor import Monitor
from solvers.cooling import Townsend
from solvers.rosenbrock import Rosenbrock
from solvers.types import Bool, Index, Int, Pair, Real, State, Static

CELL_QUEUE = record("i4", length=32, drawn=32, effort=32)  # each counter has a cache line to itself
MOST_SUBSTEPS = 50_000  # of one cell in half a step
EFFORT = 64  # substeps that count as one unit of effort
INSIDE = 1 - 1e-6  # keeps the rates' times just within the step, at whose ends something may jump
COOLING = "cooling"  # the name of the table's form


def rate_of(field: str) -> str:
    """The name of a rate's form."""
    return f"rate of {field}"


class StiffSources(Traced):
    """`second` says which half of the step this is. With `fixed`, each lane keeps to its own share of the cells."""

    def __init__(self, batch: Batch, monitor: Monitor, arrays: Any, second: Bool, fixed: Bool) -> None:
        self.batch, self.monitor, self.second, self.fixed = batch, monitor, second, fixed
        self.mesh, self.layout, self.worker = batch.mesh, batch.layout, batch.worker
        self.queue = Record(arrays.cell_counts, CELL_QUEUE)
        self.cells, self.substeps = arrays.cell_queue, arrays.substeps
        self.changed = self.mesh.system.sources.stiff_fields
        self.booked = [field for field in self.changed if field < self.layout.booked]
        self.gains = Fields([getattr(arrays, f"gain_{field}") for field in self.booked])

    def span(self, block: Record) -> Real:
        return 0.5 * self.mesh.space.dt[block.level]

    def system_at(self, block: Record, cell: Index, time: Real) -> Any:
        """At a time from the start of the span. For the second half, the mesh's clock stands at the end of the step."""
        share = (time / self.span(block) - 0.5) * INSIDE + 0.5
        return self.mesh.at(block, cell, 0.5 * (share - self.second))

    def integrator(self, block: Record, cell: Index) -> Any:
        system, forms = self.mesh.at(block, cell), self.mesh.forms
        if system.terms.cooling:
            return Townsend(system, self.mesh.programs.part(ti.cast(self.mesh.programs[forms[COOLING][0]], ti.i32)))
        timed = system.sources.has_own_rates or any("t" in forms[rate_of(name)] for name in system.terms.rates)
        tolerance = ti.cast(self.mesh.space.rate_tolerance, self.worker.real)
        return Rosenbrock(system, lambda q, time: self.rates(self.system_at(block, cell, time), q), timed, tolerance)

    @ti.func
    def rates(self, system: Static, q: State) -> State:
        """Of the fields that change: the case's formulas, and the class's own `stiff_source`."""
        w, rates = system.primitive(q), ti.Vector([0.0] * q.n)
        if ti.static(system.sources.has_own_rates):
            rates += system.stiff_source(w)
        for field in ti.static(self.changed):
            if ti.static(system.fields[field] in system.terms.rates):
                rates[field] += self.formula(system, field, q, w)
        return ti.Vector([rates[field] for field in ti.static(self.changed)])

    def formula(self, system: Any, field: int, q: State, w: State) -> Real:
        state = {f"{name} {n}": Segment(vector)[n] for name, vector in (("q", q), ("w", w)) for n in range(q.n)}
        return system.site.coefficient(rate_of(system.fields[field]), state)

    @ti.func
    def is_due(self, entry: Static, cell: Index, reach: Static) -> Bool:
        """A parent's cells are read by the leaves near them, until restriction overwrites them."""
        near = directions_met(cell - reach, cell + reach, self.layout.block) & entry.leaves[0] != 0
        if ti.static(self.layout.magnetic):  # a parent may have no pressure
            q = self.mesh.data[self.batch.address(entry, cell)].load()
            near &= self.mesh.system.admissible(self.mesh.system.primitive(q))
        return ((entry.children == 0) | (near & (not self.second))) & self.mesh.volumes.holds_fluid(entry, cell)

    @ti.func
    def first_pass(self, count: Int, reach: Static) -> None:
        """Over the batch's blocks, for an update that reads so many cells around each."""
        for turn in range(self.worker.turns(count * self.layout.cells)):
            number, at = divide(self.worker.item(turn), self.layout.cells)
            entry, cell = self.batch[number], unflatten(at, self.layout.block, self.layout.dimensions)
            index, done = self.mesh.first_cell(entry.slot) + at, True
            if self.is_due(entry, cell, reach):
                address = entry.page[self.layout.centre] + at
                new, done = self.integrator(entry, cell).at_once(self.mesh.data[address].load(), self.span(entry))
                if done:
                    self.finish(entry, cell, index, address, new, 1)
            if self.fixed:
                self.cells[index] = ti.i32(not done)
            elif not done:
                self.cells[self.worker.draw(self.queue.length[0])] = index

    @ti.func
    def finish(self, block: Static, cell: Index, index: Int, address: Int, new: State, substeps: Int) -> None:
        mesh = self.mesh
        system, old = mesh.at(block, cell), mesh.store[address].load()
        q = system.sources.after_rates(new, old)
        if ti.static(self.layout.has_auxiliary):
            end = ti.cast(mesh.space.now + ti.select(self.second, 0.0, self.span(block)), float)
            mesh.store[address].store(system.records.track(q, old, end))
        else:
            for field in ti.static(self.changed):
                mesh.data[address].only(field).store(ti.Vector([q[field]]))
        if ti.static(self.booked):
            gain = ti.Vector([q[field] - old[field] for field in ti.static(self.booked)])
            if self.second:
                gain += self.gains[index].load()
            self.gains[index].store(gain)
        self.substeps[index] = ti.select(self.second, self.substeps[index], 0.0) + substeps
        if not self.monitor.accept(system, q):
            self.give_up(block, cell, old[: q.n])

    @ti.func
    def give_up(self, block: Static, cell: Index, q: State) -> None:
        self.monitor.record.unsolved = 1
        self.monitor.give_up(block, cell, self.mesh.system.primitive(q))

    @ti.func
    def next_cell(self, cursor: Int, first: Int, count: Int, lanes: Int) -> Pair:
        """The index of a cell that waits, or -1, and where a lane with a fixed share has then come to in the list."""
        index = -1
        if self.fixed:
            while (index < 0) & (cursor < count * self.layout.cells):
                row, at = divide(cursor, self.layout.cells)
                index = self.mesh.blocks[first + row].listed * self.layout.cells + at
                index, cursor = ti.select(self.cells[index] != 0, index, -1), cursor + lanes
        else:
            place = self.worker.draw(self.queue.drawn[0])
            if place < self.queue.length[0]:
                index = self.cells[place]
        return ti.select(self.worker.peek(self.monitor.record.unsolved) == 0, index, -1), cursor

    @ti.func
    def second_pass(self, task: Int, tasks: Int, first: Int, count: Int) -> None:
        """One of the tasks that share the cells which the first pass left, in a stretch of the list of blocks."""
        mesh, layout = self.mesh, self.layout
        cursor, index, substeps = task * self.worker.threads + self.worker.lane, -1, 0
        q, least = ti.Vector([0.0] * layout.fields), ti.Vector([0.0] * layout.fields)
        time, h = ti.f64(0.0), ti.f64(0.0)
        while True:
            if index < 0:
                index, cursor = self.next_cell(cursor, first, count, tasks * self.worker.threads)
                if index < 0:
                    break
                substeps, time, h = 0, 0.0, 0.0
            berth, at = divide(index, layout.cells)
            slot = mesh.tenant(berth)
            block, cell = mesh.blocks[slot], unflatten(at, layout.block, layout.dimensions)
            address, span = mesh.page(slot, mesh.newest(block.level)) + at, self.span(block)
            if substeps == 0:
                q = mesh.data[address].load()
                least = mesh.at(block, cell).sources.least_sizes(q)
            q, time, h = self.integrator(block, cell).substep(q, time, h, span, least)
            substeps += 1
            if time >= span:
                self.finish(block, cell, index, address, q, substeps)
                if substeps >= EFFORT:
                    ti.atomic_add(self.queue.effort[0], substeps // EFFORT)
                index = -1
            elif substeps == MOST_SUBSTEPS:
                self.give_up(block, cell, mesh.data[address].load())
                index = -1

    @ti.func
    def gain(self, entry: Static, at: Int) -> State:
        """Of a cell in both halves, for each field whose books are kept."""
        gain, values = ti.Vector([0.0] * self.layout.booked), self.gains[self.mesh.first_cell(entry.slot) + at].load()
        for n, field in ti.static(enumerate(self.booked)):
            gain[field] = values[n]
        return gain

    @ti.func
    def restrict_substeps(self) -> None:
        """Give the batch's parents the means of their children's counts."""
        batch, layout = self.batch, self.layout
        for turn in range(self.worker.turns(batch.parents.length * layout.cells)):
            row, at = divide(self.worker.item(turn), layout.cells)
            entry, total = batch[batch.parents.items[row]], 0.0
            corner = 2 * unflatten(at, layout.block, layout.dimensions)
            for n in ti.static(range(layout.family)):
                child, fine = locate_child(corner + unflatten(n, 2, layout.dimensions), layout.block)
                count = self.substeps[self.mesh.first_cell(entry.children + child) + fine]
                if ti.static(layout.copies):
                    place = unflatten(fine, layout.block, layout.dimensions)
                    count *= ti.i32(self.mesh.volumes.holds_fluid(self.mesh.blocks[entry.children + child], place))
                total += count
            self.substeps[self.mesh.first_cell(entry.slot) + at] = total * self.mesh.geometry.child_volume


@ti.func
def locate_child(cell: Index, block: Static) -> Pair:
    """Which child of a block holds one of the finer cells, and that cell's number there."""
    half = ti.cast(cell >= block, ti.i32)
    return flatten(half, 2), flatten(cell - half * block, block)
