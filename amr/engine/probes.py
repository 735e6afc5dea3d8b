"""Sections, and gauges between root steps.

A leaf is read before and after each of its own steps that holds a sample's time, and the sample is interpolated between
the two. A section's sample is the sum of those on each level. Nothing is read in other steps, and no step is changed.
"""

from enum import IntEnum
from typing import Any

import numpy as np
import taichi as ti

from amr.device import Record, Table, Traced, record
from amr.engine.control import SAME_TIME
from amr.mesh.sections import ANY_LEVEL, flow_across, leaf_over, piece_record, state_in
from amr.mesh.view import Mesh
from solvers.types import Bool, Int, Pair, Real, Static

GAUGES_PER_TASK = 256
STRANDS = 16  # lanes that add up a section's pieces

# Samples are numbered by their time over `every`, and lie in a ring of rows.
PROBES = record(
    "i4",
    "sections",
    "reading",  # which one is being taken
    "last",  # the number of the case's last sample, or 0 if it takes none
    "room",  # rows in the ring
    "taken",  # the last sample that the host has
    "done",  # the last in a root step that stands
    "due",  # and the last in the present one
)


class Reading(IntEnum):
    NOW = 0  # for the log
    BEFORE = 1  # the steps of the levels that are about to take one
    AFTER = 2  # one level's step
    BEFORE_ALL = 3  # a root step with super-steps, within which no level holds the state of any one time
    AFTER_ALL = 4


def last_sample(time: float, every: float) -> int:
    return int(np.floor(time * (1 + SAME_TIME) / every))


class Probes(Traced):
    def __init__(self, mesh: Mesh, control: Record, clock: Record, arrays: Any) -> None:
        self.mesh, self.layout, self.worker, self.control, self.clock = mesh, mesh.layout, mesh.worker, control, clock
        self.record, self.arrays = Record(arrays.probes, PROBES), arrays
        self.pieces = Table(arrays.pieces, piece_record(mesh.layout.dimensions))

    def columns(self) -> Int:
        return self.control.gauges * self.layout.gauged + self.record.sections

    @ti.func
    def last_by(self, time: Real) -> Int:
        number = ti.floor(time * (1 + ti.f64(SAME_TIME)) / self.arrays.sample_every[0])
        return ti.max(self.record.done, ti.i32(ti.min(number, self.record.last)))

    @ti.func
    def lacks_room(self) -> Bool:
        """Note the samples that this attempt at a root step holds, and say if the ring is too short for them."""
        clock, probes = self.clock, self.record
        end = ti.select(self.control.lands != 0, clock.goal, clock.time + clock.dt)
        probes.due = ti.select(self.control.seeding != 0, probes.done, self.last_by(end))
        return probes.due - probes.taken > probes.room

    @ti.func
    def last_after(self, level: Int, steps: Int) -> Int:
        """The last sample within so many of a level's steps in this root step."""
        last = ti.min(self.last_by(self.clock.time + steps * self.mesh.space.dt[level]), self.record.due)
        return ti.select(steps == 0, self.record.done, ti.select(steps == 1 << level, self.record.due, last))

    @ti.func
    def samples_in(self, level: Int) -> Pair:
        """The range of those in a level's present step."""
        turn = self.control.turn[level]
        return self.last_after(level, turn) + 1, self.last_after(level, turn + 1) + 1

    @ti.func
    def levels(self) -> Pair:
        """The range of those that are being read. The root stands for all where they are read together."""
        reading, control = self.record.reading, self.control
        first = ti.select(
            reading == Reading.BEFORE, control.stepping, ti.select(reading == Reading.AFTER, control.level, 0)
        )
        return first, ti.select(reading == Reading.BEFORE, self.mesh.tree.max_level, first) + 1

    @ti.func
    def tasks(self) -> Int:
        """One for each section, and then some for the gauges."""
        probes, wanted = self.record, False
        count = probes.sections + (self.control.gauges + GAUGES_PER_TASK - 1) // GAUGES_PER_TASK
        if probes.reading == Reading.NOW:
            count, wanted = probes.sections, (probes.last == 0) | (self.control.seeding != 0)
        elif (probes.due > probes.done) & ((probes.reading >= Reading.BEFORE_ALL) == (self.control.stages > 0)):
            first, end = self.samples_in(self.levels()[0])
            wanted = end > first
        return ti.select(wanted, count, 0)

    @ti.func
    def run(self, task: Int) -> None:
        first, end = self.levels()
        for level in range(first, end):
            together = (self.record.reading != Reading.BEFORE) & (self.record.reading != Reading.AFTER)
            wanted = ti.select(together, ANY_LEVEL, level)
            start, stop = self.samples_in(level)
            if together | (stop > start):
                if task < self.record.sections:
                    self.read_section(task, level, wanted)
                else:
                    self.read_gauges((task - self.record.sections) * GAUGES_PER_TASK, level, wanted)

    @ti.func
    def post(self, log: Static) -> None:
        """Log the sections, which have just been read."""
        for turn in range(self.worker.turns(self.record.sections)):
            log[self.worker.item(turn)] = self.arrays.earlier[self.worker.item(turn)]

    @ti.func
    def read_gauges(self, first: Int, level: Int, wanted: Int) -> None:
        axes, gauged = ti.static(self.layout.dimensions, self.layout.gauged)
        for turn in range(self.worker.turns(ti.min(self.control.gauges - first, GAUGES_PER_TASK))):
            gauge = first + self.worker.item(turn)
            found, slot, cell = leaf_over(self.mesh, self.arrays.gauges.part(gauge * axes, axes).load(), ANY_LEVEL)
            if (wanted == found) | (wanted == ANY_LEVEL):
                shown = self.mesh.system.records.show(state_in(self.mesh, found, slot, cell))
                for field in range(gauged):
                    value = ti.select(ti.Vector(list(range(shown.n))) == field, shown, 0.0).sum()
                    self.enter(gauge * gauged + field, level, ti.f64(value), False)

    @ti.func
    def read_section(self, section: Int, level: Int, wanted: Int) -> None:
        worker, flows = self.worker, self.arrays.flows
        first, end = self.arrays.first_pieces[section], self.arrays.first_pieces[section + 1]
        for turn in range(worker.turns(end - first)):
            flows[first + worker.item(turn)] = flow_across(self.mesh, self.pieces[first + worker.item(turn)], wanted)
        worker.barrier()
        for turn in range(worker.turns(ti.min(end - first, STRANDS))):
            flows[first + worker.item(turn)] = self.summed(first + worker.item(turn), end, STRANDS)
        worker.barrier()
        if worker.lane == 0:
            total = self.summed(first, ti.min(end, first + STRANDS), 1)
            if self.record.reading == Reading.NOW:
                self.arrays.earlier[section] = total
            else:
                self.enter(self.control.gauges * self.layout.gauged + section, level, total, True)
        worker.barrier()

    @ti.func
    def summed(self, first: Int, end: Int, stride: Int) -> Real:
        total = ti.f64(0.0)
        for n in range((end - first + stride - 1) // stride):
            total += self.arrays.flows[first + n * stride]
        return total

    @ti.func
    def enter(self, column: Int, level: Int, value: Real, summed: Static) -> None:
        """Keep a reading from before a step, or fill in that step's samples. The root's first one clears a sum."""
        probes, samples, kept = self.record, self.arrays.samples, level * self.columns() + column
        after = (probes.reading == Reading.AFTER) | (probes.reading == Reading.AFTER_ALL)
        if not after:
            self.arrays.earlier[kept] = value
        first, end = self.samples_in(level)
        before, dt = self.arrays.earlier[kept], self.mesh.space.dt[level]
        for number in range(first, ti.select(after | (summed & (level == 0)), end, first)):
            at = number % probes.room * self.columns() + column
            share = (number * self.arrays.sample_every[0] - self.clock.time) / dt - self.control.turn[level]
            sample = ti.select(share > 1 - ti.f64(1e-6), value, before + share * (value - before))
            samples[at] = ti.select(after, sample + (samples[at] if ti.static(summed) else 0.0), 0.0)
