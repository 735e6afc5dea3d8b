"""The phases of a regrid, which changes only the levels finer than `control.base`."""

import taichi as ti

from amr.engine.phase import Phase, Reads
from amr.mesh.estimate import Estimator
from amr.mesh.subdivide import Subdivider
from solvers.types import Static


class ClearTags(Phase):
    """Drop the tags that finer levels left at the last regrid."""

    reads, purpose = Reads.LIST, "estimate"

    def choose(self) -> None:
        self.on_levels(self.control.base, self.tree.max_level - 1)

    @ti.func
    def run(self, share: Static) -> None:
        for turn in range(self.worker.turns(share.count)):
            self.mesh.blocks[self.mesh.blocks[share.first + self.worker.item(turn)].listed].nesting_mask = 0


class Estimate(Phase):
    """Tag the blocks that need children: all at first, and after a sweep those that it made."""

    reads, purpose = Reads.HALO, "estimate"

    @ti.func
    def choose(self) -> None:
        self.on_levels(self.control.base, self.tree.max_level)
        if self.control.sweeps > 0:
            self.on_items(0, self.control.filled, True)

    def run(self, share: Static) -> None:
        state = self.state
        Estimator(self.batch, state.interpreter, state.criteria, state.gravity).run(share.count, self.control.base)


class Subdivide(Phase):
    """Link, split and merge one level."""

    reads, purpose = Reads.LIST, "subdivide"

    def choose(self) -> None:
        self.on_levels(self.control.level, self.control.level + 1)

    def run(self, share: Static) -> None:
        control = self.control
        may_merge = (control.sweeps == 0) & (control.seeding == 0)
        Subdivider(self.state.monitor).run(share.first, share.count, control.level, control.base, may_merge)


class Merge(Subdivide):
    """The end of `Subdivide`, which reads cells. Among ranks it stands apart, and the finer level is then dealt out."""

    def run(self, share: Static) -> None:
        Subdivider(self.state.monitor).merge(share.first, share.count, self.control.level)


class Prolong(Phase):
    """Give the level's new blocks their cells."""

    reads, purpose = Reads.PARENT, "subdivide"

    def choose(self) -> None:
        self.on_items(self.control.filled, self.mesh.sweep.born - self.control.filled, True)
