"""Curing the cells that refluxing has spoilt."""

import taichi as ti

from amr.mesh.batch import BORDERING
from amr.mesh.indexing import divide, flatten, unflatten
from amr.schemes.reflux import Synchroniser
from solvers.magnetism import Magnetism
from solvers.types import Bool, Index, Int, Pair, State, Static


class Redistributor(Synchroniser):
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
                if self.faces_finer(entry, cell, axis) & self.volumes.holds_fluid(entry, cell):
                    touched = True
                    if face == 2 * axis + ti.cast(cell[axis] > 0, ti.i32):
                        other, beyond = entry.link[self.across(cell, axis)], self.opposite(cell, axis)
            if ti.static(self.layout.magnetic):  # or along an edge
                touched = (entry.flags & BORDERING != 0) & self.volumes.holds_fluid(entry, cell)
            if other >= 0:
                self.mix(entry, cell, other, beyond)
            elif touched & (face == 2 * axes):
                self.monitor.settle(entry, cell, entry.page[self.layout.centre] + at)

    @ti.func
    def mix(self, entry: Static, cell: Index, parent: Int, beyond: Index) -> None:
        mesh, system = self.mesh, self.mesh.at(entry, cell)
        here = entry.page[self.layout.centre] + flatten(cell, self.layout.block)
        first = self.stencil.covering(mesh.blocks[parent].children, entry.level, beyond)
        transfer, children = self.stencil.under(mesh.blocks[parent], beyond, first)
        old = self.gas_of(mesh.store[here].load())
        fine = transfer.mean([self.gas_of(child) for child in ti.static(children)])
        coarse, spoilt, part = old, self.is_spoilt(system, old, fine), ti.Vector([1.0] * old.n)
        if ti.static(self.layout.domain.solid):  # a refund can spoil the finer cells too
            for child in ti.static(children):
                spoilt |= self.is_spoilt(system, child, old)
        if ti.static(self.volumes.are_uneven):
            part, fine = self.weigh(entry, cell, mesh.blocks[parent], beyond, fine)
            coarse *= part
        if spoilt:
            new = system.bounds.redistribute(old, coarse, fine, True)
            if ti.static(
                self.volumes.are_uneven and system.bounds.has_floor
            ):  # what is still owed is the coarse cell's
                new[0] = ti.select(new[0] < 0, new[0] / part[0], new[0])
            self.put_gas(mesh.store[here], new)
            for child in range(self.layout.family):
                place = mesh.store[first + flatten(unflatten(child, 2, self.layout.dimensions), self.layout.block)]
                self.put_gas(place, system.bounds.redistribute(self.gas_of(place.load()), coarse, fine, False))
            if ti.static(self.layout.domain.solid):
                self.settle_children(mesh.blocks[parent], beyond, first)
            covered = mesh.page(parent, mesh.newest(entry.level)) + flatten(beyond, self.layout.block)
            self.stencil.restrict_into(mesh.blocks[parent], beyond, first, covered)

    @ti.func
    def gas_of(self, stored: State) -> State:
        """What can be mixed, which a magnetic field cannot."""
        if ti.static(self.layout.magnetic):
            return Magnetism(self.mesh.system).without_field(stored[: self.layout.first_slope])
        else:
            return stored

    @ti.func
    def put_gas(self, place: Static, gas: State) -> None:
        if ti.static(self.layout.magnetic):
            gas = Magnetism(self.mesh.system).with_field(gas, place.only(self.layout.magnetic, 3).load())
        place.only(0, gas.n).store(gas)

    @ti.func
    def is_spoilt(self, system: Static, q: State, beside: State) -> Bool:
        return (not system.admissible(system.primitive(q))) | system.bounds.overshoots(q, beside)

    @ti.func
    def weigh(self, entry: Static, cell: Index, parent: Static, beyond: Index, fine: State) -> Pair:
        """A factor for the coarse state, and the finer mean times its own, so that the two mix as equal cells do."""
        own, covered = self.volumes.weight(entry, cell, fine.n), self.volumes.weight(parent, beyond, fine.n)
        even = self.volumes.shares(*self.volumes.below(parent, beyond)).spread(ti.Vector([1.0] * fine.n))
        return 2 * own / (own + covered / even), 2 * covered * fine / (own + covered / even)

    @ti.func
    def settle_children(self, parent: Static, cell: Index, first: Int) -> None:
        child, corner = self.volumes.below(parent, cell)
        for n in range(self.layout.family):
            offset = unflatten(n, 2, cell.n)
            if self.volumes.holds_fluid(child, corner + offset):
                self.monitor.settle(child, corner + offset, first + flatten(offset, self.layout.block))
