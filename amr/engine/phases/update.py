"""The phases that step the levels, and bring each into agreement with the next finer one."""

import taichi as ti

from amr.engine.control import halfway
from amr.engine.phase import Phase, Reads
from amr.mesh.batch import BORDERING, CUT, EXPOSED, TROUBLED
from amr.schemes.redistribution import Redistributor
from amr.schemes.reflux import Synchroniser
from amr.schemes.repair import Marks
from amr.schemes.rest import Rest
from amr.schemes.surplus import Surplus
from solvers.types import Int, Static


class Update(Phase):
    """Step the levels that stand at one time, or in a repair pass redo their blocks around marked cells."""

    reads, purpose, overlaps = Reads.HALO, "update", True

    def choose(self) -> None:
        self.on_levels(self.control.stepping, self.tree.max_level + 1)

    def wanted(self) -> Int:
        return EXPOSED | ti.select(self.control.repair_pass > 0, TROUBLED, 0)

    def sift(self, count: Int) -> None:
        if self.layout.rests:
            Rest(self.batch, self.state.monitor, self.state.config.scheme.halo).sift(count)

    @ti.func
    def visit(self, blocks: Static, cut: Static = False) -> None:
        passes = ti.static(self.state.config.passes.count)
        if ti.static(passes == 1):
            self.step(blocks, 0, cut)
        else:
            for number in range(ti.select(blocks.length > 0, passes, 0)):
                self.step(blocks, number, cut)

    def step(self, blocks: Static, number: Int, cut: bool) -> None:
        state, config = self.state, self.state.config
        batch = config.passes.batch_in(number, self.batch)
        update = (config.scheme.cut_update if cut else config.scheme.update)(config.tiling, batch, state)
        update.run(blocks, self.control.repair_pass)

    @ti.func
    def run(self, share: Static) -> None:
        if ti.static(self.layout.domain.solid):  # noqa: SIM102
            if self.batch.notes.cut[0].length > 0:
                self.worker.barrier()
                self.visit(self.batch.notes.cut[0], True)
        if ti.static(self.state.config.has_books):
            self.state.ledger.enter(share.count, self.wanted(), halfway(self.control))


class HandOnSurplus(Phase):
    """Give the masters of small cut cells what those could not hold."""

    purpose = "update"
    choose = Update.choose

    def wanted(self) -> Int:
        return Update.wanted(self) | CUT  # type: ignore[arg-type]

    def run(self, share: Static) -> None:
        marks = Marks(self.batch, self.state.monitor, self.state.arrays.marks)
        Surplus(marks, self.state.dt_over_dx).run(self.batch.chosen, self.control.repair_pass)


class Floor(Phase):
    """Raise the leaves' cells that no repair has given a pressure."""

    reads, purpose = Reads.LIST, "update"
    choose = Update.choose

    @ti.func
    def run(self, share: Static) -> None:
        mesh = self.mesh
        for row in range(share.first, share.first + share.count):
            slot = mesh.listed(row)
            block = mesh.blocks[slot]
            wanted = block.troubled.load().any() & (block.children == 0)
            self.state.monitor.settle_block(block, mesh.page(slot, 1 - mesh.newest(block.level)), wanted)


class ClearMarks(Phase):
    """Drop the marks of a repair."""

    reads, purpose = Reads.LIST, "update"
    choose = Update.choose

    def run(self, share: Static) -> None:
        Marks(self.batch, self.state.monitor, self.state.arrays.marks).clear(share.first, share.count)


class Synchronise(Phase):
    """Restrict into a level's parents, and reflux the leaves beside them. A mesh that is being set up has no fluxes."""

    purpose = "reflux and restrict"

    def choose(self) -> None:
        self.on_levels(self.control.level, self.control.level + 1)

    def wanted(self) -> Int:
        return BORDERING

    def run(self, share: Static) -> None:
        Synchroniser(self.batch, self.state.monitor, self.state.dt_over_dx, self.control).run(self.control.seeding == 0)
        if self.state.config.has_books:
            self.state.ledger.carry_up()
        if self.layout.stiff:
            self.state.stiff.restrict_substeps()


class Redistribute(Synchronise):
    """Cure the cells that refluxing made inadmissible, across one of their faces."""

    def run(self, share: Static) -> None:
        redistributor = Redistributor(self.batch, self.state.monitor, self.state.dt_over_dx, self.control)
        redistributor.redistribute(share.count, self.control.face)
