"""The books: what crosses the domain's sides, and what sources make.

Each block has a row of entries for each of its two substeps. A leaf writes its own after its update, so a repair
replaces them, and a parent takes the sum of its children's when it is restricted. The roots' rows then hold the whole
root step, and are added to the running sums only once it stands. The order is fixed, as that of the totals is.
"""

from typing import Any

import numpy as np
import taichi as ti

from amr.device import Record, Segment, Traced, record
from amr.mesh.batch import BOUNDARIES, RESTING, VOID, Batch
from amr.mesh.indexing import divide
from amr.mesh.layout import SIDE_ACCOUNTS, BlockLayout
from solvers.types import Bool, Int, Real, State, Static

ROOM = 1280  # partial sums of one block, at most
TOGETHER = 4  # loads that a lane starts together


def running_record(layout: BlockLayout) -> np.dtype:
    """Each sum since t = 0, and what rounding has kept out of it (Kahan 1965)."""
    return record("f8", sums=layout.entries, lost=layout.entries)


def strands_of(layout: BlockLayout) -> tuple[int, int]:
    """The lanes that share one of a block's accounts: on its sides, and in its cells."""
    most = max(1, ROOM // layout.entries)
    return max(1, min(layout.face_cells // 4, 32, most)), max(1, min(layout.cells // 16, most))


def lanes_of(layout: BlockLayout) -> int:
    """For all of a block's accounts. Each leaves a partial sum of each field."""
    on_sides, in_cells = strands_of(layout)
    return (SIDE_ACCOUNTS + layout.side_accounts) * on_sides + (layout.cell_accounts - SIDE_ACCOUNTS) * in_cells


class Ledger(Traced):
    def __init__(self, batch: Batch, arrays: Any, dt_over_dx: Segment, control: Record) -> None:
        self.batch, self.dt_over_dx, self.control = batch, dt_over_dx, control
        self.mesh, self.layout, self.worker = batch.mesh, batch.layout, batch.worker
        self.rows, self.running = arrays.books, Record(arrays.running, running_record(batch.layout))
        self.on_sides, self.in_cells = strands_of(batch.layout)
        self.by_side = lanes_of(self.layout) - self.layout.side_accounts * self.on_sides  # the first lane of those

    def row(self, slot: Int, substep: Int) -> Int:
        return (2 * slot + substep) * self.layout.entries

    @ti.func
    def enter(self, count: Int, stepped: Int, halfway: Int) -> None:
        """Write the rows of the leaves that have all the flags `stepped`, in units of their own cells' volume."""
        booked, lanes = ti.static(self.layout.booked, lanes_of(self.layout))
        worker, busy = self.worker, (self.batch.notes.outside != 0) | (self.layout.cell_accounts > SIDE_ACCOUNTS)
        if busy:
            worker.barrier()
            for turn in range(worker.turns(count * lanes)):
                number, lane = divide(worker.item(turn), lanes)
                total = ti.Vector([0.0] * booked)
                if self.is_due(self.batch[number], stepped) & (self.batch[number].flags & (RESTING | VOID) == 0):
                    total = self.partial_sum(number, lane)
                worker.reals.part(worker.item(turn) * booked, booked).store(total)
            worker.barrier()
        for turn in range(worker.turns(count * self.layout.entries)):
            number, column = divide(worker.item(turn), self.layout.entries)
            entry, total = self.batch[number], ti.f64(0.0)
            account, field = divide(column, booked)
            first = ti.min(account, SIDE_ACCOUNTS) * self.on_sides + ti.max(account - SIDE_ACCOUNTS, 0) * self.in_cells
            kept = busy & (account < self.layout.cell_accounts) if ti.static(self.layout.stiff) else busy
            strands = ti.select(account < SIDE_ACCOUNTS, self.on_sides, self.in_cells)
            if ti.static(self.layout.by_side):  # noqa: SIM102
                if account >= self.layout.accounts - self.layout.side_accounts:
                    first, strands, kept = lanes - (self.layout.accounts - account) * self.on_sides, self.on_sides, busy
            for strand in range(ti.select(kept, strands, 0)):
                total += ti.f64(worker.reals[(number * lanes + first + strand) * booked + field])
            if self.is_due(entry, stepped):
                self.rows[self.row(entry.slot, ti.i32(entry.level == halfway)) + column] = total

    @ti.func
    def is_due(self, entry: Static, stepped: Int) -> Bool:
        return (entry.children == 0) & (entry.flags & stepped == stepped)

    @ti.func
    def partial_sum(self, number: Int, lane: Int) -> State:
        entry, total = self.batch[number], ti.Vector([0.0] * self.layout.booked)
        if lane < SIDE_ACCOUNTS * self.on_sides:
            account, strand = divide(lane, self.on_sides)
            for face in range(2 * self.layout.dimensions):
                if entry.flags >> (BOUNDARIES + face) & 1:
                    scale = self.dt_over_dx[face >> 1] * ti.select((face & 1) == account, 1.0, -1.0)
                    first = entry.registers + face * self.layout.face_cells
                    total += self.strided_sum(first, strand, self.on_sides, self.layout.face_cells, scale, True)
        elif ti.static(self.layout.by_side) and lane >= self.by_side:
            face, strand = divide(lane - self.by_side, self.on_sides)
            if entry.flags >> (BOUNDARIES + face) & 1:
                first, scale = entry.registers + face * self.layout.face_cells, self.dt_over_dx[face >> 1]
                total = self.strided_sum(first, strand, self.on_sides, self.layout.face_cells, scale, False)
        elif ti.static(self.layout.cell_accounts > SIDE_ACCOUNTS):
            account, strand = divide(lane - SIDE_ACCOUNTS * self.on_sides, self.in_cells)
            page = self.batch.account_page(number, SIDE_ACCOUNTS + account)
            total = self.strided_sum(page, strand, self.in_cells, self.layout.cells, 1.0, False)
        return total

    @ti.func
    def strided_sum(self, first: Int, at: Int, stride: Static, length: Static, scale: Real, positive: Static) -> State:
        """Of every so many values of a run, times a scale, or of the positive ones among those."""
        total = ti.Vector([0.0] * self.layout.booked)
        for _ in range(-(-length // (stride * TOGETHER))):
            for _n in ti.static(range(min(TOGETHER, length))):
                value = scale * self.mesh.booked[first + ti.min(at, length - 1)].load()
                total += ti.select((at < length) & ((value > 0) | (not positive)), value, 0.0)
                at += stride
        return total

    @ti.func
    def carry_up(self) -> None:
        """Give the task's parents what their children have entered in two substeps."""
        batch = self.batch
        for turn in range(self.worker.turns(batch.parents.length * self.layout.entries)):
            number, column = divide(self.worker.item(turn), self.layout.entries)
            entry, total = batch[batch.parents.items[number]], ti.f64(0.0)
            for n in ti.static(range(2 * self.layout.family)):
                total += self.rows[self.row(entry.children, n) + column]
            self.rows[self.row(entry.slot, self.control.turn[entry.level] & 1) + column] = (
                total * self.mesh.geometry.child_volume
            )

    @ti.func
    def post(self, log: Static) -> None:
        """Add the root step, which is now in the first root's row, to the running sums, and log those."""
        running = self.running
        for turn in range(self.worker.turns(self.layout.entries)):
            n = self.worker.item(turn)
            if (self.mesh.tree.entries > 0) & (self.control.seeding == 0):
                before, term = running.sums[n], self.rows[n] + running.lost[n]
                after = ti.select((term < 0) == (self.rows[n] < 0), before + term, before)  # an inflow never falls
                running.sums[n], running.lost[n] = after, term - (after - before)
            log[n] = running.sums[n]
            if ti.static(self.layout.by_side):  # noqa: SIM102
                if n >= self.layout.entries - self.layout.side_accounts * self.layout.booked:  # in this step alone
                    log[n] = ti.select((self.mesh.tree.entries > 0) & (self.control.seeding == 0), self.rows[n], 0.0)
