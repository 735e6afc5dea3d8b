"""Saving and restoring the tree and the state. A uniform mesh that is only updated keeps its old time level whole."""

import taichi as ti

from amr.device import Table
from amr.engine.partition import even_share
from amr.engine.phase import Phase, Reads
from amr.mesh.indexing import divide
from amr.schemes.rest import Rest
from solvers.types import Static

SAVED_PAGE = 2


class Save(Phase):
    """Copy the tree and the state, so that the root step can be undone."""

    purpose = "save and restore"

    def choose(self) -> None:
        changes = self.layout.stiff or (self.tree.max_level > 0) | (self.layout.diffuses and self.control.stages > 0)
        self.on_levels(0, ti.select(changes, self.tree.max_level + 1, 0))

    def run(self, share: Static) -> None:
        if not self.layout.shared:
            self.copy_rows(True)
        self.copy_cells(share, True)

    @ti.func
    def copy_rows(self, saving: Static) -> None:
        """This task's part of the block table, whether the slots are in use or not."""
        live, saved = self.mesh.blocks, Table(self.state.arrays.saved_blocks, self.layout.block_record)
        source, target = ti.static((live, saved) if saving else (saved, live))
        slots = self.tree.roots + self.tree.families * self.layout.family
        rows = even_share(0, slots, self.worker.notes.ticket - self.control.first_ticket, self.control.tasks)
        for turn in range(self.worker.turns(rows.count * live.width)):
            at = rows.first * live.width + self.worker.item(turn)
            target.run[at] = source.run[at]

    @ti.func
    def copy_cells(self, share: Static, saving: Static) -> None:
        mesh = self.mesh
        for turn in range(self.worker.turns(share.count * self.layout.cells)):
            number, cell = divide(self.worker.item(turn), self.layout.cells)
            live, saved = self.batch[number].page[self.layout.centre], mesh.page(self.batch[number].slot, SAVED_PAGE)
            source, target = ti.select(saving, live, saved), ti.select(saving, saved, live)
            mesh.store[target + cell].store(mesh.store[source + cell].load())


class SaveTree(Save):
    """Among ranks, since one that owns no block has the tree too."""

    reads = Reads.LIST

    def run(self, share: Static) -> None:
        self.copy_rows(True)


class Rewind(Save):
    """Put the saved tree back."""

    reads = Reads.LIST

    def run(self, share: Static) -> None:
        self.copy_rows(False)


class Restore(Save):
    """Put the saved state back, into the blocks of that tree."""

    def run(self, share: Static) -> None:
        self.copy_cells(share, False)
        if self.layout.rests:
            Rest(self.batch, self.state.monitor, self.state.config.scheme.halo).forget(share.count)
