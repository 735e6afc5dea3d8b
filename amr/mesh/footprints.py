"""Where inlets and pumps act, as it lies among the programs, and what they give a cell.

A footprint has a box of cells on each level, which hold the share of its discharge that falls on a unit of their area.
Each level is the mean of the next, so any mesh takes in the whole discharge. Buckets of root cells list the footprints
that reach into them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import taichi as ti

from amr.device import Record, Segment, Table, Traced, record, width
from solvers.types import Bool, Index, Int, Pair

HEAD = record("f8", "count", "shift", "across", "buckets")  # a bucket is 2^shift root cells wide
INLET = record("f8", "program", "discharge", "finest", "boxes")  # the discharge is that of the present root step
MOST_BUCKETS = 128  # along an axis


def box_record(axes: int) -> np.dtype:
    return record("f8", "values", low=axes, shape=axes)


@dataclass(frozen=True, eq=False)
class Footprint:
    lows: Sequence[np.ndarray]  # the first cell of each level's box, from the roots on
    shares: Sequence[np.ndarray]  # indexed [x, y]


@dataclass(frozen=True, eq=False)
class FootprintTable:
    cells: Sequence[int]  # of the root level
    footprints: Sequence[Footprint]
    discharges: Sequence[Any]  # in postfix order, until they are replaced by the places of their programs

    def buckets(self, shift: int) -> tuple[int, list[list[int]]]:
        """How many there are along x, and the footprints in each."""
        counts = [(count - 1 >> shift) + 1 for count in self.cells]
        lists: list[list[int]] = [[] for _ in range(int(np.prod(counts)))]
        for number, footprint in enumerate(self.footprints):
            low = footprint.lows[0]
            high = np.minimum(low + footprint.shares[0].shape, self.cells) - 1
            for bucket in product(*map(range, low >> shift, (high >> shift) + 1)):
                lists[np.ravel_multi_index(bucket, counts, order="F")].append(number)
        return counts[0], lists

    def numbers(self) -> Any:
        inlets, pieces = [], list[Any]()
        at = width(HEAD) + width(INLET) * len(self.footprints)
        for program, footprint in zip(self.discharges, self.footprints, strict=True):
            inlets += [program, 0, len(footprint.shares) - 1, at]
            at += len(footprint.shares) * width(box_record(len(self.cells)))
            for low, shares in zip(footprint.lows, footprint.shares, strict=True):
                pieces.append([at, *low, *shares.shape])
                at += shares.size
            pieces += [shares.ravel("F") for shares in footprint.shares]
        shift = ((max(self.cells) - 1) // MOST_BUCKETS).bit_length()
        across, lists = self.buckets(shift)
        starts = at + len(lists) + 1 + np.cumsum([0, *map(len, lists)])
        listed = [number for numbers in lists for number in numbers]
        return np.concatenate([[len(self.footprints), shift, across, at], inlets, *pieces, starts, listed])


class Footprints(Traced):
    def __init__(self, numbers: Segment, axes: int) -> None:
        self.numbers, self.head, self.box = numbers, Record(numbers, HEAD), box_record(axes)
        self.inlets = Table(numbers.part(width(HEAD)), INLET)

    @ti.func
    def listed(self, level: Int, index: Index) -> Pair:
        """Where the numbers of the footprints that may reach a cell start and end."""
        bucket = index >> (level + ti.i32(self.head.shift))
        at = ti.i32(self.head.buckets) + bucket[0]
        if ti.static(index.n > 1):
            at += bucket[1] * ti.i32(self.head.across)
        return ti.i32(self.numbers[at]), ti.i32(self.numbers[at + 1])

    @ti.func
    def is_near(self, level: Int, index: Index) -> Bool:
        first, end = self.listed(level, index)
        return end > first

    @ti.func
    def rates(self, level: Int, index: Index) -> Pair:
        """The depths that inlets pour into a cell, and that pumps would draw from it, in a unit of time."""
        rates = ti.Vector([0.0, 0.0])
        first, end = self.listed(level, index)
        for n in range(first, end):
            inlet = self.inlets[ti.i32(self.numbers[n])]
            stored = ti.min(level, ti.i32(inlet.finest))
            box = Table(self.numbers.part(ti.i32(inlet.boxes)), self.box)[stored]
            cell, shape = (
                (index >> (level - stored)) - ti.cast(box.low.load(), ti.i32),
                ti.cast(box.shape.load(), ti.i32),
            )
            if ((cell >= 0) & (cell < shape)).all():
                at = ti.i32(box.values) + cell[0] + (cell[cell.n - 1] * shape[0] if ti.static(cell.n > 1) else 0)
                rate = ti.cast(inlet.discharge * self.numbers[at], float)
                rates += ti.Vector([ti.select(rate < 0, 0.0, rate), ti.select(rate < 0, -rate, 0.0)])
        return rates
