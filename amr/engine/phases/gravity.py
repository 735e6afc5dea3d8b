"""The phases of self-gravity: see `amr.gravity`. They look their blocks up in the table, and need no batch."""

import taichi as ti

from amr.engine.phase import Phase, Reads
from amr.engine.state import KernelState
from amr.gravity.bottom import Bottom
from amr.gravity.correction import Correction
from amr.gravity.defect import Defect
from amr.gravity.grids import Grids
from amr.gravity.pull import Pull
from solvers.types import Static


class GravityPhase(Phase):
    reads, purpose = Reads.LIST, "self-gravity"

    def __init__(self, state: KernelState, number: int) -> None:
        super().__init__(state, number)
        self.grids, self.solve, self.far_field = Grids(state.gravity), state.gravity.solve, state.gravity.far_field

    def choose(self) -> None:
        self.on_levels(self.solve.level, self.solve.level + 1)


class Weigh(GravityPhase):
    """Gather the root cells into bins."""

    def choose(self) -> None:
        self.on_items(0, self.tree.roots if self.layout.shared else self.far_field.bin_count(), False)

    @ti.func
    def run(self, share: Static) -> None:
        if ti.static(self.layout.shared):
            each = self.far_field.bins_in_block()
            for row in range(share.first, share.first + share.count):
                self.far_field.weigh(self.mesh.listed(row) * each, each)
        else:
            self.far_field.weigh(share.first, share.count)


class Enclose(GravityPhase):
    """Find the potential on the sides, or a periodic domain's means."""

    def choose(self) -> None:
        self.on_items(0, ti.select(self.far_field.settings.isolated != 0, self.far_field.node_count(), 1), False)

    @ti.func
    def run(self, share: Static) -> None:
        if self.far_field.settings.isolated != 0:
            self.far_field.enclose(share.first, share.count)
        else:
            self.far_field.average()


class FindDefect(GravityPhase):
    """Find one level's defect, and restrict it."""

    def run(self, share: Static) -> None:
        Defect(self.grids, self.state.monitor).run(share.first, share.count, self.solve.level)


class Correct(GravityPhase):
    """Take one stage of the work on a grid's correction, or all of them if it is small."""

    @ti.func
    def choose(self) -> None:
        GravityPhase.choose(self)
        if self.solve.alone != 0:
            self.control.count = 1

    @ti.func
    def run(self, share: Static) -> None:
        solve, alone = self.solve, self.solve.alone != 0
        count = ti.select(alone, self.tree.start[solve.level + 1] - share.first, share.count)
        for stage in range(solve.stage, ti.select(alone, solve.stages, solve.stage + 1)):
            if solve.depth == self.layout.depth:
                Bottom(self.grids).run(share.first, count, stage)
            else:
                Correction(self.grids).run(share.first, count, solve.level, solve.depth, stage)


class Accelerate(GravityPhase):
    """Find the pull on the levels that are about to step."""

    def choose(self) -> None:
        self.on_levels(self.control.stepping, self.tree.max_level + 1)

    def run(self, share: Static) -> None:
        Pull(self.grids, self.state.monitor).run(share.first, share.count)
