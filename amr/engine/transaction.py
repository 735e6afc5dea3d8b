"""Saving and restoring the tree and the state. A uniform mesh needs neither: its old time level stays whole."""

from typing import Any

import taichi as ti

from amr.device import Table, Traced
from amr.mesh.batch import Batch
from amr.mesh.indexing import divide
from solvers.types import Bool, Int, Static

SAVED_PAGE = 2


class Transaction(Traced):
    def __init__(self, batch: Batch, arrays: Any) -> None:
        self.batch, self.mesh, self.shape, self.worker = batch, batch.mesh, batch.shape, batch.worker
        self.saved = Table(arrays.saved_blocks, batch.shape.block_record)

    @ti.func
    def copy_rows(self, share: Static, saving: Bool) -> None:
        """Of the block table, whether their slots are in use or not."""
        live, saved = self.mesh.blocks, self.saved
        for turn in range(self.worker.turns(share.count * live.width)):
            at = share.first * live.width + self.worker.item(turn)
            if saving:
                saved.run[at] = live.run[at]
            else:
                live.run[at] = saved.run[at]

    @ti.func
    def copy_cells(self, count: Int, saving: Bool) -> None:
        mesh = self.mesh
        for turn in range(self.worker.turns(count * self.shape.cells)):
            number, cell = divide(self.worker.item(turn), self.shape.cells)
            live, saved = self.batch[number].page[self.shape.centre], mesh.page(self.batch[number].slot, SAVED_PAGE)
            source, target = ti.select(saving, live, saved), ti.select(saving, saved, live)
            mesh.store[target + cell].store(mesh.store[source + cell].load())
