"""Bringing a level up to date once the next finer one has caught up with it (Berger and Colella 1989)."""

import taichi as ti

from amr.device import Record, Segment, Traced
from amr.mesh.batch import Batch
from amr.mesh.indexing import divide, flatten, flatten_face, unflatten, unit
from amr.mesh.monitor import Monitor
from amr.mesh.stencil import Stencil
from solvers.levels import mean_of
from solvers.types import Bool, Index, Int, Pair, State, Static


class Synchroniser(Traced):
    def __init__(self, batch: Batch, monitor: Monitor, dt_over_dx: Segment, control: Record) -> None:
        self.batch, self.monitor, self.dt_over_dx, self.control = batch, monitor, dt_over_dx, control
        self.mesh, self.layout, self.worker = batch.mesh, batch.layout, batch.worker
        self.stencil = Stencil(batch.mesh)
        self.surface = self.layout.surface

    @ti.func
    def run(self, refluxing: Bool) -> None:
        """Restrict into parents, and correct the cells of the chosen leaves that lie against finer blocks."""
        batch, worker = self.batch, self.worker
        for turn in range(worker.turns(batch.parents.length * self.layout.cells)):
            row, at = divide(worker.item(turn), self.layout.cells)
            entry, cell = batch[batch.parents.items[row]], unflatten(at, self.layout.block, self.layout.dimensions)
            first = self.stencil.covering(entry.children, entry.level, cell)
            self.stencil.restrict(first, entry.page[self.layout.centre] + at)
        for turn in range(worker.turns(ti.select(refluxing, batch.chosen.length * self.surface, 0))):
            row, n = divide(worker.item(turn), self.surface)
            cell, first = self.surface_cell(n)
            if first:
                self.reflux(batch[batch.chosen.items[row]], cell)

    @ti.func
    def surface_cell(self, n: Int) -> Pair:
        """Cell `n` of those on a block's faces, and whether this is the first face that has it."""
        block = self.layout.block
        face, rest = divide(n, self.layout.face_cells)
        cell, first = ti.Vector([0] * self.layout.dimensions), True
        for axis in ti.static(range(self.layout.dimensions)):
            if axis == face >> 1:
                cell[axis] = (face & 1) * (block - 1)
            else:
                rest, cell[axis] = divide(rest, self.layout.block)
                first &= (axis > face >> 1) | (0 < cell[axis] < block - 1)
        return cell, first

    @ti.func
    def reflux(self, entry: Static, cell: Index) -> None:
        correction, touched = ti.Vector([0.0] * self.layout.fields), False
        for axis in ti.static(range(self.layout.dimensions)):
            if self.faces_finer(entry, cell, axis):
                correction += self.dt_over_dx[axis] * self.mismatch(entry, cell, axis)
                touched = True
        if touched:
            self.correct(entry, cell, correction)

    @ti.func
    def correct(self, entry: Static, cell: Index, correction: State) -> None:
        here = self.mesh.store[entry.page[self.layout.centre] + flatten(cell, self.layout.block)]
        system, old = self.mesh.at(entry, cell), here.load()
        q = system.transfer.reflux(old[: self.layout.fields], correction)
        here.store(system.records.track(q, old, system.site.time()))
        if (not self.monitor.accept(system, q)) | system.bounds.overshoots(q, old):
            ti.atomic_add(self.monitor.record.marked, 1)

    def substep(self, number: Int) -> Int:
        """Whose registers hold its fluxes."""
        return number

    @ti.func
    def faces_finer(self, entry: Static, cell: Index, axis: Static) -> Bool:
        upper = ti.cast(cell[axis] > 0, ti.i32)
        against = (cell[axis] == upper * (self.layout.block - 1)) & (entry.flags >> (2 * axis + upper) & 1 != 0)
        return against & (entry.link[self.across(cell, axis)] >= 0)

    @ti.func
    def across(self, cell: Index, axis: Static) -> Int:
        """The direction of the neighbour beyond a cell on one of a block's faces."""
        return self.layout.centre + ti.select(cell[axis] > 0, 3**axis, -(3**axis))

    @ti.func
    def opposite(self, cell: Index, axis: Static) -> Index:
        """The neighbour's cell that such a cell touches."""
        cell[axis] = self.layout.block - 1 - cell[axis]
        return cell

    @ti.func
    def mismatch(self, entry: Static, cell: Index, axis: Static) -> State:
        """What a cell gains, over dt / dx, if the finer level's fluxes through a face replace its own.

        That is -+(own - fine), where `fine` is the mean over the finer faces that cover it and over their two substeps.
        """
        block, axes = ti.static(self.layout.block, self.layout.dimensions)
        mesh = self.mesh
        upper, beyond = ti.cast(cell[axis] > 0, ti.i32), 2 * self.opposite(cell, axis)
        half = ti.cast(beyond >= block, ti.i32)
        child = entry.finer[self.across(cell, axis)] + flatten(half, 2)
        fine = ti.Vector([0.0] * self.layout.fields)
        together = ti.static(min(self.layout.family, 4 if self.layout.fields < 8 else 1))  # as registers allow
        for turn in range(self.worker.afresh(self.layout.family // together)):
            for n in ti.static(range(together)):
                corner = unflatten(turn * together + n, 2, axes)  # along `axis` it counts the substeps
                at = flatten_face(beyond - half * block + corner * (1 - unit(axis, axes)), block, axis)
                fine += mesh.data[mesh.register(child, self.substep(corner[axis]), 2 * axis + 1 - upper) + at].load()
        substep = self.substep(self.control.turn[entry.level] & 1)
        own = mesh.register(entry.slot, substep, 2 * axis + upper) + flatten_face(cell, block, axis)
        excess = mesh.data[own].load() - fine * (0.5 * mesh.geometry.child_area)  # each for half the time
        return ti.select(
            upper,
            mesh.system.sources.one_sided_flux(excess, -1, axis),
            -mesh.system.sources.one_sided_flux(excess, 1, axis),
        )

    @ti.func
    def redistribute(self, count: Int, face: Int) -> None:
        """Refluxing can take more from a cell than it holds. Mix such a cell with the finer ones that received it.

        Each pass serves one face, so no two cells reach for the same finer ones. A last pass reports what is left.
        """
        axes = ti.static(self.layout.dimensions)
        for turn in range(self.worker.turns(count * self.layout.cells)):
            number, at = divide(self.worker.item(turn), self.layout.cells)
            entry, cell = self.batch[number], unflatten(at, self.layout.block, axes)
            touched, other, beyond = False, -1, cell
            for axis in ti.static(range(axes)):
                if self.faces_finer(entry, cell, axis):
                    touched = True
                    if face == 2 * axis + ti.cast(cell[axis] > 0, ti.i32):
                        other, beyond = entry.link[self.across(cell, axis)], self.opposite(cell, axis)
            if other >= 0:
                self.mix(entry, cell, other, beyond)
            elif touched & (face == 2 * axes):
                self.settle(entry, cell)

    @ti.func
    def mix(self, entry: Static, cell: Index, parent: Int, beyond: Index) -> None:
        mesh, system = self.mesh, self.mesh.at(entry, cell)
        here = entry.page[self.layout.centre] + flatten(cell, self.layout.block)
        first = self.stencil.covering(mesh.blocks[parent].children, entry.level, beyond)
        coarse, fine = mesh.store[here].load(), mean_of(self.stencil.children(first))
        if (not system.admissible(system.primitive(coarse))) | system.bounds.overshoots(coarse, fine):
            mesh.store[here].store(system.bounds.redistribute(coarse, coarse, fine, True))
            for child in range(self.layout.family):
                place = mesh.store[first + flatten(unflatten(child, 2, self.layout.dimensions), self.layout.block)]
                place.store(system.bounds.redistribute(place.load(), coarse, fine, False))
            covered = mesh.page(parent, mesh.newest(entry.level)) + flatten(beyond, self.layout.block)
            self.stencil.restrict(first, covered)

    @ti.func
    def settle(self, entry: Static, cell: Index) -> None:
        system = self.mesh.at(entry, cell)
        here = self.mesh.data[entry.page[self.layout.centre] + flatten(cell, self.layout.block)]
        q = here.load()
        if not system.admissible(system.primitive(q)):
            floored = system.bounds.floor(q)
            self.monitor.account(q[0], floored[0], entry.level)
            here.store(floored)
            q = floored
        if not self.monitor.accept(system, q):
            self.monitor.give_up(entry, cell, system.primitive(q))
