"""The phases of stiff sources. The first half of a step serves all levels that are about to step, the second one."""

import taichi as ti

from amr.engine.block_sums import BlockSums
from amr.engine.phase import Phase, Reads
from amr.physics.stiff import EFFORT
from amr.schemes.new_cells import SOURCE
from solvers.types import Int, Pair, Real, Static

CELLS_PER_TASK = 64  # at least, on the queue
SUBSTEP = 8  # the work of one, in cell updates


class React(Phase):
    """Finish the cells that one cheap step will do for, and push the others on the queue."""

    purpose = "stiff sources"

    @ti.func
    def choose(self) -> None:
        queue = self.state.stiff.queue
        self.clock.work = self.clock.work + ti.f64(queue.effort[0]) * (EFFORT * SUBSTEP / self.layout.cells)
        queue.length[0], queue.drawn[0], queue.effort[0] = 0, 0, 0
        self.on_levels(*self.levels())

    @ti.func
    def levels(self) -> Pair:
        control, second = self.control, self.control.half != 0
        return control.level if second else control.stepping, control.level + 1 if second else self.tree.max_level + 1

    def run(self, share: Static) -> None:
        self.state.stiff.first_pass(share.count, self.state.config.scheme.halo + 2)


class Integrate(React):
    """Drain the queue of cells."""

    reads = Reads.LIST

    @ti.func
    def choose(self) -> None:
        waiting = self.state.stiff.queue.length[0]
        enough = (waiting + CELLS_PER_TASK - 1) // CELLS_PER_TASK
        tasks = ti.select(self.control.fixed_shares != 0, self.worker.count, enough)
        if ti.static(self.layout.shared):  # every rank has the same phases
            tasks = ti.max(tasks, 1)
        self.clock.work = self.clock.work + ti.f64(waiting) * (SUBSTEP / self.layout.cells)
        self.on_items(0, ti.min(tasks, self.worker.count), False)

    @ti.func
    def run(self, share: Static) -> None:
        level, end = self.levels()
        first = self.tree.start[level]
        self.state.stiff.second_pass(share.first, self.control.count, first, self.tree.start[end] - first)


class BookRates(Phase):
    """Enter what they have made in a level's leaves in the books, beside what its update has entered."""

    purpose = "stiff sources"

    def choose(self) -> None:
        self.on_levels(self.control.level, self.control.level + 1)

    def run(self, share: Static) -> None:
        if self.state.stiff.booked:
            BlockSums(self.batch, self.layout.booked).run(share.count, self.state.stiff.gain, self.enter)

    @ti.func
    def enter(self, entry: Static, field: Int, total: Real) -> None:
        ledger = self.state.ledger
        at = ledger.row(entry.slot, self.control.turn[entry.level] & 1) + SOURCE * self.layout.booked + field
        ledger.rows[at] = ledger.rows[at] + total
