"""Saving and restoring the tree and the state. A uniform mesh needs neither: its old time level stays whole."""

from typing import Any

import taichi as ti

from amr.device import Table, Traced
from amr.mesh.indexing import divide
from amr.mesh.view import Mesh
from solvers.types import Bool, Int

SAVED_PAGE = 2


class Transaction(Traced):
    def __init__(self, mesh: Mesh, arrays: Any) -> None:
        self.mesh, self.shape, self.worker = mesh, mesh.shape, mesh.worker
        self.saved = Table(arrays.saved_blocks, mesh.shape.block_record)

    @ti.func
    def copy(self, first: Int, count: Int, saving: Bool) -> None:
        """Copy a range of the block table's rows, and the blocks that those rows list."""
        mesh, live, saved = self.mesh, self.mesh.blocks, self.saved
        for turn in range(self.worker.turns(count * live.width)):
            at = first * live.width + self.worker.item(turn)
            if saving:
                saved.run[at] = live.run[at]
            else:
                live.run[at] = saved.run[at]

        listed = ti.max(0, ti.min(count, mesh.tree.start[mesh.tree.max_level + 1] - first))
        for turn in range(self.worker.turns(listed * self.shape.cells)):
            number, cell = divide(self.worker.item(turn), self.shape.cells)
            slot = ti.select(saving, live[first + number].listed, saved[first + number].listed)
            newest = mesh.newest(ti.select(saving, live[slot].level, saved[slot].level))
            source, target = ti.select(saving, newest, SAVED_PAGE), ti.select(saving, SAVED_PAGE, newest)
            mesh.store[mesh.page(slot, target) + cell].store(mesh.store[mesh.page(slot, source) + cell].load())
