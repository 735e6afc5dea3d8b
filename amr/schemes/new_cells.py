"""The end of a cell's step: its new state, its records and its books, and a mark if it must be redone."""

from functools import partial

import taichi as ti

from amr.device import Traced
from amr.mesh.fields import Role
from amr.mesh.indexing import flatten
from amr.mesh.layout import ACCOUNTS
from amr.schemes.repair import Marks
from solvers.types import Bool, Index, Int, State, Static

SOURCE, FIX = ACCOUNTS.index("source"), ACCOUNTS.index("fix")


class NewCells(Traced):
    """A GPU's lane writes its cell at once. A CPU first works out a whole plane, in a loop that can be vectorised."""

    def __init__(self, marks: Marks, cut: bool) -> None:
        self.cut, self.weighs = cut, cut or marks.layout.domain.padded or marks.layout.domain.is_curved
        self.marks, self.batch, self.monitor = marks, marks.batch, marks.monitor
        self.mesh, self.layout, self.worker = marks.mesh, marks.layout, marks.worker
        self.bits = ti.i64 if self.worker.real == ti.f64 else ti.i32
        self.stages = [*(partial(self.write, field) for field in range(self.layout.stored)), self.heed_verdict]

    @ti.func
    def commit(self, tile: Static, place: Index, net: State) -> None:
        """From the net loss of the cell at a place, which in 3D is that of the plane below."""
        fields = ti.static(self.layout.fields)
        cell = tile.cell(place, -1)
        system, at = self.mesh.at(tile.entry, cell, 1), flatten(cell, self.layout.block)
        old = ti.Vector([0.0] * self.layout.stored)
        old[:fields] = tile.old[place].load()
        if ti.static(self.layout.stored > fields):
            old[fields:] = tile.records[place].load()
        for field in ti.static(self.layout.places(Role.AUXILIARY)):  # spelt out, so that no sums are compiled for it
            net[field] = 0.0
        stepped, gain = old[:fields] - net, ti.Vector([0.0] * fields)
        q = system.sources.post_step(stepped, old, tile.dt)
        if ti.static(system.sources.active):
            gain = tile.finished_gain[place].load()
        if ti.static("fix" in self.layout.account_names):
            self.book(tile, cell, FIX, q - stepped)
        elif ti.static(system.sources.has_own_post_step):
            gain += q - stepped
        if ti.static(len(self.layout.ledgers) > 0):
            before = q
            q, old, amounts = system.sources.exchange(before, old, tile.dt)
            gain += q - before
            for n in ti.static(range(amounts.n)):
                self.book(tile, cell, FIX + n, ti.Vector([amounts[n]] * fields))
        if ti.static(self.layout.cell_accounts > SOURCE):
            self.book(tile, cell, SOURCE, gain)
        if ti.static(self.layout.gravitates):
            old = system.records.drifted(old, tile.dt)
        self.place_for(tile, place, at).store(system.records.track(q, old, tile.end))
        good, speed = self.monitor.judge(system, system.primitive(q))
        fluid = self.holds_fluid(tile, cell)
        if ti.static(self.weighs):
            good, speed = good | (not fluid), ti.select(fluid, speed, 1)
        if ti.static(self.worker.parallel):
            self.monitor.note_speed(good, speed)
        strays = system.bounds.overshoots(q - gain if ti.static(system.sources.active) else q, old) & fluid
        if ti.static(self.worker.parallel):
            self.look_back(tile, self.worker.afresh(at), system, q, good, strays)
        else:
            verdict = ti.cast(ti.select(good, ti.select(strays, -speed, speed), 0), self.bits)
            tile.verdict[place].store(ti.Vector([ti.bit_cast(verdict, self.worker.real)]))

    def holds_fluid(self, tile: Static, cell: Index) -> Bool:
        if self.cut:
            return self.mesh.volumes.holds_fluid(tile.entry, cell)
        return self.mesh.volumes.is_inside(tile.entry, cell) if self.layout.domain.padded else True

    @ti.func
    def book(self, tile: Static, cell: Index, account: Static, gain: State) -> None:
        if ti.static(self.cut):
            gain = self.mesh.volumes.amounts(tile.entry, cell, gain)
        elif ti.static(self.weighs):
            gain = ti.select(
                self.holds_fluid(tile, cell), gain * self.mesh.volumes.whole(tile.entry, cell, gain.n), 0.0
            )
        self.mesh.booked[self.batch.account_page(tile.number, account) + flatten(cell, self.layout.block)].store(gain)

    def place_for(self, tile: Static, place: Index, at: Int) -> Static:
        return self.mesh.store[tile.target + at] if self.worker.parallel else tile.new[place]

    @ti.func
    def look_back(self, tile: Static, at: Int, system: Static, q: State, good: Bool, strays: Bool) -> None:
        if (not good) | strays:
            self.marks.mark(tile.entry, at, system.primitive(q), good, tile.repair)

    @ti.func
    def write_out(self, group: Static, tile: Static) -> None:
        if ti.static(not self.worker.parallel):
            group.on_cells(self.stages, tile, 0)

    @ti.func
    def write(self, field: Static, tile: Static, lane: Int, place: Index) -> None:
        at = tile.target + flatten(tile.cell(place, -1), self.layout.block)
        self.mesh.store[at].only(field).store(tile.new[place].only(field).load())

    @ti.func
    def heed_verdict(self, tile: Static, lane: Int, place: Index) -> None:
        verdict = ti.i32(ti.bit_cast(tile.verdict[place].load()[0], self.bits))
        self.monitor.note_speed(True, abs(verdict))
        if verdict <= 0:
            cell, q = tile.cell(place, -1), tile.new[place].load()[: self.layout.fields]
            self.look_back(
                tile, flatten(cell, self.layout.block), self.mesh.at(tile.entry, cell, 1), q, verdict < 0, True
            )
