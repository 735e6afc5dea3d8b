"""The phases that measure what a case asks for: its integrals, its sections and gauges, and the ranges of fields."""

import taichi as ti

from amr.engine.log import INTEGRAL_STRANDS, RUN
from amr.engine.phase import Phase, Reads
from amr.mesh.cell_formulas import INTEGRAND, CellFormulas, named
from amr.mesh.indexing import divide, unflatten
from solvers.types import Int, Pair, Static


class FindRanges(Phase):
    """Find the range of each field whose error is judged against that."""

    purpose = "estimate"

    @ti.func
    def choose(self) -> None:
        self.state.ranges.forget()
        self.on_levels(0, self.tree.max_level + 1)

    def run(self, share: Static) -> None:
        self.state.ranges.widen(share.count, self.clock.time)


class SumIntegrands(Phase):
    """Sum the leaves of one level in float64, in units of their cells' volume, and give each parent its children's."""

    purpose = "totals"

    def choose(self) -> None:
        self.on_levels(self.control.level, self.control.level + 1)

    def sizes(self) -> Pair:
        return self.layout.integrals, min(INTEGRAL_STRANDS, -(-self.layout.cells // RUN))

    @ti.func
    def run(self, share: Static) -> None:
        width, strands = ti.static(self.sizes())
        worker, sums = self.worker, self.state.arrays.integrals
        parts = self.state.arrays.integral_parts.part(worker.number * self.batch.size * strands * width)
        for turn in range(worker.turns(share.count * strands)):
            number, strand = divide(worker.item(turn), strands)
            parts.part(worker.item(turn) * width, width).store(self.strand_sum(self.batch[number], strand, strands))
        worker.barrier()
        for turn in range(worker.turns(share.count * width)):
            number, column = divide(worker.item(turn), width)
            entry, total = self.batch[number], ti.f64(0.0)
            for strand in range(ti.select(entry.children == 0, strands, 0)):
                total += parts[(number * strands + strand) * width + column]
            for child in range(ti.select(entry.children == 0, 0, self.layout.family)):
                total += sums[(entry.children + child) * width + column] * self.mesh.geometry.child_volume
            sums[entry.slot * width + column] = total

    @ti.func
    def strand_sum(self, entry: Static, strand: Int, strands: Static) -> Pair:
        layout, total = self.layout, ti.Vector([ti.f64(0.0)] * self.layout.integrals)
        for n in range(ti.select(entry.children == 0, divide(layout.cells - strand + strands - 1, strands)[0], 0)):
            at = strand + n * strands
            q, cell = (
                self.mesh.store[entry.page[layout.centre] + at].load(),
                unflatten(at, layout.block, layout.dimensions),
            )
            if self.mesh.volumes.holds_fluid(entry, cell):
                values = CellFormulas(self.batch).values(
                    named(self.mesh.forms, INTEGRAND), entry, cell, q, self.clock.time
                )
                if ti.static(layout.gravitates):  # the last is the potential energy
                    values[values.n - 1] = 0.5 * (q[0] - self.state.gravity.settings.mean_density) * q[layout.fields]
                if ti.static(self.mesh.volumes.are_uneven):
                    values *= self.mesh.volumes.weight(entry, cell, 1)[0]
                total += values
        return total


class ReadProbes(Phase):
    """Read the sections, and between root steps the gauges too."""

    reads, purpose = Reads.LIST, "totals"

    def choose(self) -> None:
        self.on_items(0, self.state.probes.tasks(), False)

    @ti.func
    def run(self, share: Static) -> None:
        for task in range(share.first, share.first + share.count):
            self.state.probes.run(task)
