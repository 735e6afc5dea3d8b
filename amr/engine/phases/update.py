"""The phases that step the levels, and bring each into agreement with the next finer one."""

import taichi as ti

from amr.engine.control import halfway
from amr.engine.phase import Phase, Reads
from amr.mesh.batch import BORDERING, EXPOSED, TROUBLED
from amr.schemes.reflux import Synchroniser
from amr.schemes.repair import Marks
from amr.schemes.rest import Rest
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
    def visit(self, blocks: Static) -> None:
        passes = ti.static(self.state.config.passes.count)
        if ti.static(passes == 1):
            self.step(blocks, 0)
        else:
            for number in range(ti.select(blocks.length > 0, passes, 0)):
                self.step(blocks, number)

    def step(self, blocks: Static, number: Int) -> None:
        state, config = self.state, self.state.config
        batch = config.passes.batch_in(number, self.batch)
        update = config.scheme.update(config.tiling, batch, state)
        update.run(blocks, self.control.repair_pass)

    def run(self, share: Static) -> None:
        if self.state.config.has_books:
            self.state.ledger.enter(share.count, self.wanted(), halfway(self.control))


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
        synchroniser = Synchroniser(self.batch, self.state.monitor, self.state.dt_over_dx, self.control)
        synchroniser.redistribute(share.count, self.control.face)
