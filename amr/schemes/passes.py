"""Stepping many tracers a few at a time, so that each costs the same however many there are.

A lane cannot hold the slopes of dozens of fields. So a block is stepped several times over, each time as the gas with
a few of its tracers. The gas does not feel them, and comes out the same in every pass.
"""

import copy
from dataclasses import dataclass
from functools import cached_property

import taichi as ti

from amr.device import Fields, array_of, chosen
from amr.mesh.batch import Batch
from amr.mesh.layout import BlockLayout
from solvers.system import System
from solvers.types import Int

MOST_TRACERS = 4  # tracers in a pass. With six, each costs as much


@dataclass(frozen=True)
class Passes:
    system: System
    whole: BlockLayout
    most: int

    @cached_property
    def count(self) -> int:
        return max(1, -(-self.system.bounds.passive // self.most))

    @cached_property
    def width(self) -> int:
        """The tracers in each. The last pass overlaps the one before if they do not divide evenly."""
        return -(-self.system.bounds.passive // self.count)

    @cached_property
    def layout(self) -> BlockLayout:
        """As a pass sees it."""
        if self.count == 1:
            return self.whole
        return BlockLayout.of(self.system.bounds.with_tracers([(0.0, 0.0)] * self.width), self.whole.block)

    @property
    def at_hand(self) -> int:
        """Bytes for each tracer's address and bounds."""
        return 32 * (self.width + 2) * (self.count > 1)

    def batch_in(self, number: Int, batch: Batch) -> Batch:
        """The batch as a pass sees it. Every lane must call this."""
        if self.count == 1:
            return batch
        mesh, worker, width = copy.copy(batch.mesh), batch.worker, self.width
        runs, ranges = [run for run, _ in mesh.data.runs], mesh.system.bounds.ranges
        addresses, ends = worker.near_at_hand(ti.i64, width), worker.near_at_hand(worker.real, 2 * width)
        worker.barrier()
        firsts = [min(n * width, len(ranges) - width) for n in range(self.count)]
        for n in range(width):
            options = [ranges[first + n] for first in firsts]
            addresses[n] = chosen(number, [runs[field].array.address for field, _, _ in options])
            ends[2 * n], ends[2 * n + 1] = (chosen(number, [option[end] for option in options]) for end in (1, 2))
        worker.barrier()
        runs = runs[: -len(ranges)] + [array_of(addresses[n], runs[0].array.dtype) for n in range(width)]
        mesh.data = mesh.booked = Fields(runs)
        mesh.store = Fields(runs + [run for run, _ in (*mesh.records.runs, *mesh.slopes.runs)])
        mesh.system = mesh.system.bounds.with_tracers([(ends[2 * n], ends[2 * n + 1]) for n in range(width)])
        narrow = copy.copy(batch)
        narrow.mesh, narrow.layout, mesh.layout = mesh, self.layout, self.layout
        mesh.volumes = copy.copy(mesh.volumes)
        mesh.volumes.layout = self.layout
        return narrow
