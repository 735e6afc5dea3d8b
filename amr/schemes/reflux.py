"""Bringing a level up to date once the next finer one has caught up with it (Berger and Colella 1989)."""

import taichi as ti

from amr.device import Record, Segment, Traced
from amr.mesh.batch import CUT, Batch
from amr.mesh.indexing import divide, flatten, flatten_face, unflatten, unit
from amr.mesh.monitor import Monitor
from amr.mesh.stencil import Stencil
from amr.schemes.edge_reflux import EdgeReflux
from solvers.types import Bool, Index, Int, Pair, Real, State, Static


class Synchroniser(Traced):
    refunds = True  # whether a small cut cell hands back to the finer ones what it cannot hold

    def __init__(self, batch: Batch, monitor: Monitor, dt_over_dx: Segment, control: Record) -> None:
        self.batch, self.monitor, self.dt_over_dx, self.control = batch, monitor, dt_over_dx, control
        self.mesh, self.layout, self.worker = batch.mesh, batch.layout, batch.worker
        self.stencil, self.volumes = Stencil(batch.mesh), batch.mesh.volumes
        self.surface, self.edges = self.layout.surface, EdgeReflux(self)

    @ti.func
    def run(self, refluxing: Bool) -> None:
        """Restrict into parents, and correct the cells of the chosen leaves that lie against finer blocks."""
        batch, worker = self.batch, self.worker
        for turn in range(worker.turns(batch.parents.length * self.layout.cells)):
            row, at = divide(worker.item(turn), self.layout.cells)
            entry, cell = batch[batch.parents.items[row]], unflatten(at, self.layout.block, self.layout.dimensions)
            if self.volumes.holds_fluid(entry, cell):
                first = self.stencil.covering(entry.children, entry.level, cell)
                if ti.static(self.layout.domain.solid and self.refunds):  # noqa: SIM102
                    if refluxing & (entry.flags & CUT != 0):
                        self.refund(entry, cell, first)
                self.stencil.restrict_into(entry, cell, first, entry.page[self.layout.centre] + at)
        for turn in range(worker.turns(ti.select(refluxing, batch.chosen.length * self.surface, 0))):
            row, n = divide(worker.item(turn), self.surface)
            cell, first = self.surface_cell(n)
            if first & self.volumes.holds_fluid(batch[batch.chosen.items[row]], cell):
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
                gain = self.mismatch(entry.slot, entry.finer[self.across(cell, axis)], entry.level, cell, axis)
                if ti.static(self.volumes.are_uneven):
                    gain /= self.capacity(entry, cell, self.beside(cell, axis), axis)
                correction += self.dt_over_dx[axis] * gain
                touched = True
        if ti.static(self.has_edges):
            first = ti.static(self.layout.magnetic)
            field, slopes, replaced = self.edges.gain(entry, cell)
            correction[first : first + cell.n], touched = field, touched | replaced
            if replaced:
                here = self.mesh.slopes[entry.page[self.layout.centre] + flatten(cell, self.layout.block)]
                here.store(here.load() + self.length(entry) * slopes)
        if touched:
            self.correct(entry, cell, correction)

    @property
    def has_edges(self) -> bool:
        """Whether the registers hold a magnetic field's."""
        return bool(self.layout.magnetic) and self.layout.dimensions > 1

    def length(self, entry: Static) -> Real:
        """Of the step that is being refluxed, over its level's dt."""
        return 1.0

    @ti.func
    def capacity(self, entry: Static, cell: Index, covered: Index, axis: Static) -> State:
        """The weight over which a coarse cell spreads what it gains through its face to a covered one."""
        volume = self.volumes.fluid(entry, cell)
        if ti.static(self.layout.domain.solid and self.refunds):
            aperture = self.volumes.solid.record(entry, cell).aperture[2 * axis + ti.i32(covered[axis] > cell[axis])]
            volume = ti.min(ti.max(volume, aperture), volume + self.volumes.fluid(entry, covered))
        return volume * self.volumes.whole(entry, cell, self.layout.fields)

    @ti.func
    def refund(self, entry: Static, cell: Index, first: Int) -> None:
        """Give the children of a parent's cell what the small cells of the leaves beside it do not take."""
        mesh, gain = self.mesh, ti.Vector([0.0] * self.layout.fields)
        for axis in ti.static(range(self.layout.dimensions)):
            direction, other = self.across(cell, axis), self.beside(cell, axis)
            if self.is_open(entry, cell, axis) & (entry.link[direction] >= 0) & (entry.finer[direction] == 0):
                kept = self.volumes.weight(entry, other, gain.n) / self.capacity(entry, other, cell, axis)
                if kept[0] < 1:
                    whole = self.mismatch(
                        entry.link[direction], entry.children, entry.level, self.opposite(cell, axis), axis
                    )
                    gain += self.dt_over_dx[axis] * (1 - kept) * whole
        if gain.any():
            child, corner = self.volumes.below(entry, cell)
            gain = self.volumes.shares(child, corner).spread(gain / self.volumes.weight(entry, cell, gain.n))
            for n in range(self.layout.family):
                offset = unflatten(n, 2, cell.n)
                if self.volumes.holds_fluid(child, corner + offset):
                    self.add(mesh.store[first + flatten(offset, self.layout.block)], child, corner + offset, gain)

    @ti.func
    def correct(self, entry: Static, cell: Index, correction: State) -> None:
        here = self.mesh.store[entry.page[self.layout.centre] + flatten(cell, self.layout.block)]
        self.add(here, entry, cell, correction)

    @ti.func
    def add(self, here: Static, block: Static, cell: Index, correction: State) -> None:
        system, old = self.mesh.at(block, cell), here.load()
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
        against = self.is_open(entry, cell, axis) & (entry.flags >> (2 * axis + upper) & 1 != 0)
        if ti.static(self.layout.magnetic):  # a face is kept for its edges too
            against &= entry.finer[self.across(cell, axis)] > 0
        return against & (entry.link[self.across(cell, axis)] >= 0)

    @ti.func
    def is_open(self, entry: Static, cell: Index, axis: Static) -> Bool:
        """Whether a cell lies on one of its block's faces across an axis, and fluid can pass there."""
        upper = ti.cast(cell[axis] > 0, ti.i32)
        against = cell[axis] == upper * (self.layout.block - 1)
        if ti.static(self.layout.domain.solid):
            against &= self.volumes.solid.record(entry, cell).aperture[2 * axis + upper] > 0
        return against

    @ti.func
    def beside(self, cell: Index, axis: Static) -> Index:
        """The cell of the halo that a cell on one of a block's faces touches."""
        cell[axis] += ti.select(cell[axis] > 0, 1, -1)
        return cell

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
    def mismatch(self, slot: Int, finer: Int, level: Int, cell: Index, axis: Static) -> State:
        """What a leaf's cell gains, over dt / dx, if the fluxes of the `finer` family through a face replace its own.

        That is -+(own - fine), where `fine` is the mean over the finer faces that cover it and over their two substeps.
        """
        block, axes = ti.static(self.layout.block, self.layout.dimensions)
        mesh = self.mesh
        upper, beyond = ti.cast(cell[axis] > 0, ti.i32), 2 * self.opposite(cell, axis)
        half = ti.cast(beyond >= block, ti.i32)
        child = finer + flatten(half, 2)
        fine = ti.Vector([0.0] * self.layout.fields)
        together = ti.static(min(self.layout.family, 4 if self.layout.fields < 8 else 1))  # as registers allow
        for turn in range(self.worker.afresh(self.layout.family // together)):
            for n in ti.static(range(together)):
                corner = unflatten(turn * together + n, 2, axes)  # along `axis` it counts the substeps
                at = flatten_face(beyond - half * block + corner * (1 - unit(axis, axes)), block, axis)
                fine += mesh.data[mesh.register(child, self.substep(corner[axis]), 2 * axis + 1 - upper) + at].load()
        substep = self.substep(self.control.turn[level] & 1)
        own = mesh.register(slot, substep, 2 * axis + upper) + flatten_face(cell, block, axis)
        excess = mesh.data[own].load() - fine * (0.5 * mesh.geometry.child_area)  # each for half the time
        return ti.select(
            upper,
            mesh.system.sources.one_sided_flux(excess, -1, axis),
            -mesh.system.sources.one_sided_flux(excess, 1, axis),
        )
