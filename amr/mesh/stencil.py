"""Gathering cells for the transfers between levels. A coarse cell covers a pair of cells along each axis."""

from collections.abc import Sequence
from typing import Any

import taichi as ti

from amr.device import Traced, evaluated
from amr.mesh.indexing import flatten, locate
from amr.mesh.layout import IN_PARTS, OUTSIDE, WALL
from amr.mesh.solenoidal import restricted
from amr.mesh.solid import CLEAR
from amr.mesh.view import Mesh
from solvers.levels import mean_of
from solvers.types import Bool, Index, Int, Pair, Point, State, Static

LOADS = 24  # that a lane starts together


class Stencil(Traced):
    def __init__(self, mesh: Mesh) -> None:
        self.mesh, self.layout, self.volumes = mesh, mesh.layout, mesh.volumes
        axes = range(self.layout.dimensions)
        self.offsets = [
            sum((n >> axis & 1) * self.layout.block**axis for axis in axes) for n in range(self.layout.family)
        ]
        self.steps = [[0 for _ in axes], *([side * (a == axis) for a in axes] for axis in axes for side in (-1, 1))]

    def children(self, first: Int, field: int = 0, count: int | None = None) -> list[State]:
        """The cells of a pair, from the address of the first: all of their fields, or some."""
        rows = (
            self.mesh.store[first + offset].only(field, count or self.layout.stored) for offset in self.offsets[::2]
        )
        return [cell for row in rows for cell in row.load_pairs()]

    @ti.func
    def restricted(self, first: Int) -> State:
        return self.mesh.system.transfer.restrict(self.children(first))

    def restrict(self, first: Int, target: Int) -> None:
        """Means are taken a few fields at a time, so that a GPU's lane has registers for their cells."""
        transfer, store, together = self.mesh.system.transfer, self.mesh.store, LOADS // self.layout.family
        if not transfer.averages:
            store[target].store(self.restricted(first))
            return
        for field in range(0, self.layout.stored, together):
            store[target].only(field, together).store(mean_of(self.children(first, field, together)))
        for axis in range(self.layout.dimensions if self.layout.magnetic else 0):  # its faces are the means instead
            rows = (self.mesh.field_along(axis, first + offset).load_pairs() for offset in self.offsets[::2])
            self.mesh.field_along(axis, target).store(restricted([pair for row in rows for pair in row], axis))

    def transfer_in(self, block: Any, first: Index, system: Any) -> Any:
        """For a pair of cells along each axis."""
        return (system.varied(shares=self.volumes.shares(block, first)) if self.volumes.are_uneven else system).transfer

    @ti.func
    def of_fluid(self, values: Static, shares: Point) -> Static:
        """A value for each child, where those without fluid take a sibling's."""
        some = values[0]
        for n in ti.static(range(1, len(values))):
            some = ti.select(shares[n] > 0, values[n], some)
        return [ti.select(shares[n] > 0, values[n], some) for n in ti.static(range(len(values)))]

    def fluid_of(self, block: Any, first: Index, address: Int, system: Any) -> tuple[Any, list[State]]:
        """The transfer of a pair that holds some fluid, and its cells."""
        transfer, cells = self.transfer_in(block, first, system), self.children(address)
        return transfer, self.of_fluid(cells, transfer.system.shares.volumes) if self.volumes.solid else cells

    def under(self, block: Any, cell: Index, address: Int) -> tuple[Any, list[State]]:
        """The same for the pair that covers a parent's cell."""
        if not self.volumes.are_uneven:
            return self.mesh.system.transfer, self.children(address)
        return self.fluid_of(*self.volumes.below(block, cell), address, self.mesh.system)

    @ti.func
    def restrict_into(self, block: Static, cell: Index, first: Int, target: Int) -> None:
        """A parent's cell that holds fluid."""
        if ti.static(not self.volumes.are_uneven) or self.is_even(block):
            self.restrict(first, target)
        else:
            transfer, children = self.under(block, cell, first)
            self.mesh.store[target].store(transfer.restrict(children))

    def is_even(self, block: Any) -> Bool:
        return False if self.layout.domain.is_curved else block.outline[0] == CLEAR

    def parent(self, entry: Any) -> Any:
        return self.mesh.blocks[self.mesh.blocks[entry.slot].parent]

    def over(self, entry: Any, pair: Index) -> Index:
        """The parent's cell over a pair."""
        return evaluated((entry.index.load() & 1) * (self.layout.block // 2) + pair)

    @ti.func
    def covering(self, children: Int, level: Int, cell: Index) -> Int:
        """The address of the first of the cells that cover a parent's cell."""
        block = ti.static(self.layout.block)
        half = ti.cast(2 * cell >= block, ti.i32)
        page = self.mesh.page(children + flatten(half, 2), self.mesh.newest(level + 1))
        return page + flatten(2 * cell - half * block, block)

    @ti.func
    def coarse_cell(self, entry: Static, cell: Index) -> Pair:
        """The slot that holds a cell in or near a block's parent, if any does, and the cell's number there."""
        direction, at = locate(cell, self.layout.block)
        slot = entry.coarser[direction]
        if ti.static(self.layout.domain.padded):
            slot = ti.select((cell < self.parent(entry).extent.load()).all(), slot, OUTSIDE)
        return slot, at

    def on_page(self, cells: Sequence[Pair], page: Int) -> list[State]:
        """There is no branch, so that all the loads overlap."""
        return [self.mesh.store[self.mesh.page(ti.max(slot, 0), page) + at].load() for slot, at in cells]

    @ti.func
    def around(self, entry: Static, pair: Index, halfway: Bool) -> Pair:
        """The coarse cell over a pair in or beside a block, and its neighbours: newest, or midway through a step."""
        mesh = self.mesh
        axes = ti.static(self.layout.dimensions)
        cell, newest = self.over(entry, pair), mesh.newest(entry.level - 1)
        cells = [self.coarse_cell(entry, cell + ti.Vector(step)) for step in ti.static(self.steps)]
        states = self.on_page(cells, newest)
        if halfway:
            before = self.on_page(cells, 1 - newest)
            for n in ti.static(range(len(cells))):
                states[n] = 0.5 * (before[n] + states[n])
        centre = states[0]
        for n in ti.static(range(2 * axes if self.layout.copies else 0)):
            reached = cells[1 + n][0] >= 0
            if ti.static(self.layout.domain.solid):
                reached &= self.volumes.solid.record(self.parent(entry), cell).aperture[n] > 0
            states[1 + n] = ti.select(reached, states[1 + n], centre)
        beyond = [self.stored_beyond(entry, pair, centre, states[1 + (n ^ 1)], n) for n in ti.static(range(2 * axes))]
        return centre, [ti.select(cells[1 + n][0] >= 0, states[1 + n], beyond[n]) for n in ti.static(range(2 * axes))]

    @ti.func
    def curved_slopes(self, entry: Static, pair: Index, halfway: Bool) -> Pair:
        """WENO's offsets of the upper children of that coarse cell, and whether it has all the neighbours for them."""
        axes, stored = ti.static(self.layout.dimensions, self.layout.stored)
        cell, newest = self.over(entry, pair), self.mesh.newest(entry.level - 1)
        slopes, complete = ti.Matrix([[0.0] * stored] * axes), True
        for n in range(axes):
            along = ti.cast(ti.Vector(list(range(axes))) == n, ti.i32)
            cells = [self.coarse_cell(entry, cell + distance * along) for distance in ti.static(range(-2, 3))]
            line = self.on_page(cells, newest)
            if halfway:
                before = self.on_page(cells, 1 - newest)
                for at in ti.static(range(5)):
                    line[at] = 0.5 * (before[at] + line[at])
            complete &= (cells[0][0] >= 0) & (cells[4][0] >= 0)
            if ti.static(self.layout.domain.solid):
                for distance in range(-2, 3):
                    complete &= self.volumes.solid.number(self.parent(entry), cell + distance * along) == CLEAR
            offsets, smooth = self.mesh.system.transfer.child_offsets(line)
            complete &= smooth
            for axis in ti.static(range(axes)):
                if n == axis:
                    slopes[axis, :] = offsets
        return slopes, complete

    @ti.func
    def stored_beyond(self, entry: Static, pair: Index, last: State, second: State, face: Static) -> State:
        count = ti.static(self.layout.fields if self.layout.gravitates else self.layout.first_slope)
        last[:count] = self.beyond(entry, pair, last[:count], second[:count], face)
        if ti.static(self.layout.gravitates):  # noqa: SIM102
            if self.mesh.tree.boundary[face] == WALL:
                last = self.mesh.system.records.mirrored(last, ti.static(face // 2))
        return last

    @ti.func
    def beyond(self, entry: Static, pair: Index, last: State, second: State, face: Static) -> State:
        """What stands in for a coarse cell's neighbour where that lies outside the domain."""
        mesh = self.mesh
        axis = ti.static(face // 2)
        step = mesh.geometry.spacing(entry.level - 1, axis)
        q = mesh.at(entry, 2 * pair).boundaries.continued(last, last, second, 2 * (face % 2) - 1, step, axis)
        if ti.static(self.layout.diffuses and not mesh.system.terms.equilibrium):  # noqa: SIM102
            if mesh.tree.boundary[face] == IN_PARTS:
                q = mesh.system.boundaries.extrapolated(last, second, q)
        if ti.static(self.layout.domain.swirl and face == 0):
            q[self.layout.domain.swirl] *= ti.select(mesh.space.inner[0] == 0, -1.0, 1.0)
        return ti.select(mesh.tree.boundary[face] == WALL, mesh.system.reflect(q, axis), q)
