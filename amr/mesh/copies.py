"""Blocks that are read from a copy in the worker's scratch, halo and all, since some of their cells hold no fluid.

In the copy a solid cell has the state of a fluid one, so that no method of the equations meets a meaningless value.
Where a side of the domain lies within the block, or just beyond it, the cells past that side are a halo like any other.
"""

import taichi as ti

from amr.device import Traced
from amr.mesh.batch import Batch
from amr.mesh.indexing import divide, locate, unflatten
from solvers.types import Index, Int, Pair, Static


class Copies(Traced):
    def __init__(self, batch: Batch, depth: int) -> None:
        """With so many cells of halo."""
        self.batch, self.depth = batch, depth
        self.mesh, self.layout, self.worker = batch.mesh, batch.layout, batch.worker
        self.listed, self.wide = batch.notes.copied[0], self.layout.block + 2 * depth

    def cells(self) -> Int:
        return self.listed.length * self.wide**self.layout.dimensions if self.layout.copies else 0

    @ti.func
    def place(self, item: Int) -> Pair:
        row, n = divide(item, self.wide**self.layout.dimensions)
        return self.listed.items[row], unflatten(n, self.wide, self.layout.dimensions) - self.depth

    @ti.func
    def page(self, number: Int, direction: Int) -> Int:
        return ti.select(
            direction == self.layout.centre, self.batch.copy_page(number), self.batch.scratch(number, direction)
        )

    @ti.func
    def make(self) -> None:
        """Halos from a coarser level must be in place."""
        batch, mesh, worker = self.batch, self.mesh, self.worker
        for turn in range(worker.turns(self.cells())):
            number, cell = self.place(worker.item(turn))
            if (batch.within(batch[number], cell) == cell).all():
                direction, at = locate(cell, self.layout.block)
                mesh.store[self.page(number, direction) + at].store(mesh.store[self.origin(batch[number], cell)].load())
        worker.barrier()
        for turn in range(worker.turns(self.listed.length * self.layout.directions)):
            row, direction = divide(worker.item(turn), self.layout.directions)
            number = self.listed.items[row]
            batch[number].page[direction] = self.page(number, direction)
        worker.barrier()

    @ti.func
    def origin(self, entry: Static, cell: Index) -> Int:
        address = self.batch.address(entry, cell)
        if ti.static(self.layout.domain.solid):  # noqa: SIM102
            if not self.mesh.volumes.holds_fluid(entry, cell):
                address = entry.page[self.layout.centre] + self.mesh.volumes.solid.outline(entry).donor
        return address

    @ti.func
    def beyond(self, item: Int) -> Pair:
        """One of their cells, and whether a boundary must fill it. One further out than a halo becomes a plain copy."""
        batch, mesh = self.batch, self.mesh
        number, cell = self.place(item)
        last = batch.within(batch[number], cell)
        far = (cell - last > self.depth).any()
        if far:
            mesh.store[batch.address(batch[number], cell)].store(mesh.store[batch.address(batch[number], last)].load())
        return number, cell, (last != cell).any() & (not far)
