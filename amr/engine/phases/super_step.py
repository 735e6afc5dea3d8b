"""The phases of a super-step of diffusion: see `amr.physics.super_step`."""

import taichi as ti

from amr.engine.block_sums import BlockSums
from amr.engine.phase import Phase, Reads
from amr.engine.phases.update import Synchronise
from amr.mesh.batch import BOUNDARIES, LEAF
from amr.mesh.indexing import divide
from amr.physics.super_step import MEASURES, Stage, StageSynchroniser
from amr.schemes.resistivity import cell_diffusion
from solvers.types import Int, Real, State, Static

UNIT = 2.0**50  # measures are added up as integers, in any order. This stands for a field's whole scale


class Diffuse(Phase):
    """Take one stage, in the leaves of all levels."""

    reads, purpose = Reads.HALO, "diffusion"

    def wanted(self) -> Int:
        return LEAF

    def stage(self) -> Stage:
        state = self.state
        cells = cell_diffusion(self.batch, state, self.layout.domain.solid)
        return Stage(self.batch, cells, state.stage, self.control.stage)

    def run(self, share: Static) -> None:
        self.stage().run(self.batch.chosen)


class SynchroniseStage(Synchronise):
    purpose = "diffusion"

    def run(self, share: Static) -> None:
        synchroniser = StageSynchroniser(self.batch, self.state.monitor, self.state.dt_over_dx, self.control)
        synchroniser.stage = self.state.stage
        synchroniser.run(True)


class Assess(Diffuse):
    """Check the new states, and add up the measures from which the step's error follows."""

    reads = Reads.LINKS

    @ti.func
    def run(self, share: Static) -> None:
        for which in range(len(MEASURES)):
            self.add_up(share.count, which)

    def add_up(self, count: Int, which: Int) -> None:
        BlockSums(self.batch, self.layout.fields).run(
            count,
            lambda entry, at: self.stage().measure(entry, at, which, self.means(), self.control.stages),
            lambda entry, field, total: self.enter(entry, which, field, total),
        )

    @ti.func
    def means(self) -> State:
        """Of each field per mass, and of a magnetic one per volume, from the last totals."""
        totals = self.state.arrays.sums.part(0, self.layout.fields).load()
        means = totals / totals[0]
        for field in ti.static(self.layout.magnetic_places):
            means[field] = totals[field] / self.mesh.geometry.root_cells()
        return ti.cast(means, float)

    @ti.func
    def enter(self, entry: Static, which: Int, field: Int, total: Real) -> None:
        share = self.mesh.geometry.root_volumes(total, entry.level) / self.state.scales()[field]
        amount = ti.i64(ti.round(ti.select(share < 1, share, 1) * UNIT))
        ti.atomic_add(self.state.arrays.measures[which * self.layout.fields + field], amount)


class BookSides(Phase):
    """Enter what has diffused through the sides in one level's second rows, which parents take from their children.

    A root has no second substep. It keeps the first half there, and then adds both halves to its step's row.
    """

    purpose = "diffusion"

    def choose(self) -> None:
        self.on_levels(self.control.level, self.control.level + 1)

    @ti.func
    def run(self, share: Static) -> None:
        ledger, layout = self.state.ledger, self.layout
        for turn in range(self.worker.turns(share.count * 2)):
            number, account = divide(self.worker.item(turn), 2)
            entry, total = self.batch[number], ti.Vector([ti.f64(0.0)] * layout.booked)
            if entry.children > 0:
                for child in range(layout.family):
                    below = ledger.rows.part(
                        ledger.row(entry.children + child, 1) + account * layout.booked, layout.booked
                    )
                    total += self.mesh.geometry.child_volume * below.load()
            else:
                for face in range(2 * layout.dimensions):
                    if entry.flags >> (BOUNDARIES + face) & 1:
                        scale = self.state.dt_over_dx[face >> 1] * ti.select((face & 1) == account, 1.0, -1.0)
                        first = self.mesh.register(entry.slot, 1, face)
                        total += ledger.strided_sum(first, 0, 1, layout.face_cells, scale * (1 << entry.level), True)
            step, half = [
                ledger.rows.part(ledger.row(entry.slot, n) + account * layout.booked, layout.booked)
                for n in ti.static(range(2))
            ]
            if (entry.level == 0) & (self.control.late != 0):
                step.store(step.load() + (half.load() + total))
            else:
                half.store(total)
