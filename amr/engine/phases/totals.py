"""The totals of the conserved fields, after each root step.

A parent holds the mean of its children, so it is enough to sum the roots. Where the equations restrict in another way,
the leaves are summed, and the sums added up the tree. The order is fixed and no floating-point atomic is used, so
the totals do not depend on slots or workers.
"""

import taichi as ti

from amr.device import Record
from amr.engine.log import RUN, append_row, strands_of
from amr.engine.phase import Phase, Reads
from amr.engine.phases.update import Update
from amr.mesh.batch import COPIED, CUT, NEWLY, RESTING, VOID
from amr.mesh.indexing import divide, unflatten
from solvers.types import Bool, Int, State, Static

STRIDES = 8  # loads that a lane starts together
GROUP = RUN**2  # root sums that become one in a phase


class Sum(Phase):
    """Sum each block of one level, in units of its own cells' volume."""

    purpose = "totals"

    def choose(self) -> None:
        self.on_levels(self.control.level, self.control.level + 1)

    def is_due(self) -> Bool:
        """No later phase changes a uniform mesh's new cells, so they are summed in the update's own tasks."""
        if self.layout.stiff or self.layout.diffuses:
            return self.is_current()
        updating = self.control.phase == self.state.config.schedule.phases.index(Update)
        return self.is_current() | (updating & (self.tree.max_level == 0))

    def by_its_cells(self, entry: Record) -> Bool:
        return True if self.mesh.system.transfer.averages else entry.children == 0

    def is_plain(self, entry: Record) -> Bool:
        """Whether all its cells count alike."""
        if self.layout.domain.is_curved or not self.layout.copies:
            return self.mesh.volumes.are_plain
        return entry.flags & (COPIED | VOID) == 0

    def is_known(self, entry: Record) -> Bool:
        """A block that goes on resting keeps its sum, unless `Reduce` has put that of a run in its place."""
        known = self.layout.rests and (entry.flags & (RESTING | NEWLY) == RESTING) & (entry.slot & RUN - 1 != 0)
        if self.layout.domain.solid and not (self.layout.stiff or self.layout.diffuses):  # cut blocks are summed later
            twice = (self.tree.max_level == 0) & (self.control.seeding == 0)
            return known | twice & (self.is_current() != (entry.flags & CUT != 0))
        return known

    @ti.func
    def run(self, share: Static) -> None:
        count, sums = share.count, self.state.arrays.sums
        self.worker.barrier()
        fields, cells = ti.static(self.layout.fields, self.layout.cells)
        strands = ti.static(strands_of(self.layout))
        for turn in range(self.worker.turns(count * strands)):
            number, strand = divide(self.worker.item(turn), strands)
            entry, total = self.batch[number], ti.Vector([ti.cast(0, ti.f64)] * fields)
            if self.by_its_cells(entry) & (not self.is_known(entry)):
                page = ti.select(self.is_current(), entry.page[self.layout.centre], entry.target)
                if self.is_plain(entry):
                    for n in range(-(-cells // (strands * STRIDES))):
                        total += ti.cast(self.strided_sum(page, strand + n * STRIDES * strands, strands), ti.f64)
                elif ti.static(not self.mesh.volumes.are_plain):
                    for n in range(ti.select(entry.flags & VOID, 0, (cells - strand + strands - 1) // strands)):
                        at = strand + n * strands
                        cell = unflatten(at, self.layout.block, self.layout.dimensions)
                        total += ti.cast(
                            self.mesh.volumes.amounts(entry, cell, self.mesh.data[page + at].load()), ti.f64
                        )
            self.worker.reals.part((number * strands + strand) * fields, fields).store(ti.cast(total, self.worker.real))
        self.worker.barrier()
        for turn in range(self.worker.turns(count * fields)):
            number, field = divide(self.worker.item(turn), fields)
            entry, total = self.batch[number], ti.cast(0, ti.f64)
            if self.by_its_cells(entry):
                for strand in range(strands):
                    total += ti.cast(self.worker.reals[(number * strands + strand) * fields + field], ti.f64)
            else:
                for child in range(self.layout.family):
                    total += sums[(entry.children + child) * fields + field] * self.mesh.geometry.child_volume
            if not self.is_known(entry):
                sums[entry.slot * fields + field] = total

    def strided_sum(self, page: Int, first: Int, stride: int, terms: int = STRIDES) -> State:
        """Of those cells that the page has. Halves are added, so that a sum of equal float32 values is exact."""
        if terms > 1:
            starts = first, first + terms // 2 * stride
            low, high = (self.strided_sum(page, start, stride, terms // 2) for start in starts)
            return low + high
        if self.layout.cells % (stride * STRIDES) == 0:
            return self.mesh.data[page + first].load()
        return ti.select(
            first < self.layout.cells, self.mesh.data[page + ti.min(first, self.layout.cells - 1)].load(), 0
        )


class Reduce(Phase):
    """Add each group of the roots' sums, books and integrals into its first. The last group's go into the log."""

    reads, purpose = Reads.LIST, "totals"

    def choose(self) -> None:
        self.on_items(0, divide(divide(self.tree.roots - 1, self.control.stride)[0], GROUP)[0] + 1, False)

    @ti.func
    def run(self, share: Static) -> None:
        worker, arrays, stride = self.worker, self.state.arrays, self.control.stride
        fields, entries = self.layout.fields, self.tree.entries
        for group in range(share.first, share.first + share.count):
            for again in range(2):  # runs of neighbours, and then those runs
                for turn in range(worker.turns(ti.select(again, 1, RUN) * (fields + entries))):
                    run, column = divide(worker.item(turn), fields + entries)
                    start, step = group * GROUP + run * RUN, ti.select(again, RUN, 1)
                    if column < fields:
                        self.add_run(arrays.sums.part(column), stride * fields, start, step, stride)
                    else:
                        self.add_run(arrays.books.part(column - fields), stride * 2 * entries, start, step, stride)
                if ti.static(self.layout.integrals):
                    for turn in range(worker.turns(ti.select(again, 1, RUN) * self.layout.integrals)):
                        run, column = divide(worker.item(turn), self.layout.integrals)
                        start, step = group * GROUP + run * RUN, ti.select(again, RUN, 1)
                        self.add_run(arrays.integrals.part(column), stride * self.layout.integrals, start, step, stride)
                worker.barrier()
        if self.control.count == 1:
            append_row(self.state)

    @ti.func
    def add_run(self, column: Static, pitch: Int, start: Int, step: Int, stride: Int) -> None:
        """Add a run of a column's sums, which lie `pitch` values apart, into its first."""
        sums, total = divide(self.mesh.tree.roots - 1, stride)[0] + 1, ti.cast(0, ti.f64)
        for n in range(RUN):
            other = start + n * step
            total += ti.select(other < sums, column[ti.min(other, sums - 1) * pitch], 0)
        if start < sums:
            column[start * pitch] = total
