"""Finding which of many boxes lie near each of many others, without comparing all with all."""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from amr.expressions.operations import Array

Indices: TypeAlias = NDArray[np.intp]

PAIRS_AT_ONCE = 2**16
MOST_BUCKETS = 1024  # along an axis
ENTRIES_PER_BOX = 8


def runs(counts: Indices) -> tuple[Indices, Indices]:
    """For runs of these lengths laid end to end, the run of each item and its place within that."""
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]


class Lists:
    """A list of items for each key."""

    def __init__(self, keys: Indices, items: Indices, size: int) -> None:
        self.items = items[np.argsort(keys, kind="stable")]
        self.counts = np.bincount(keys, minlength=size)
        self.starts = np.cumsum(self.counts) - self.counts

    def pairs(self, keys: Indices) -> Iterator[tuple[Indices, Indices]]:
        """The position of each key with each of its items, in batches of bounded size that split no key's."""
        counts = self.counts[keys]
        ends = np.cumsum(counts)
        shifts, first = self.starts[keys] - (ends - counts), 0
        while first < len(keys):
            done = ends[first] - counts[first]
            last = max(first + 1, int(np.searchsorted(ends, done + PAIRS_AT_ONCE, "right")))
            positions = np.repeat(np.arange(first, last), counts[first:last])
            yield positions, self.items[shifts[positions] + np.arange(done, ends[last - 1])]
            first = last


class Buckets:
    """An even grid over a window, which lists the boxes that overlap each bucket. Corners are (2, n)."""

    def __init__(self, low: Array, high: Array, lower: Array, upper: Array) -> None:
        self.lower, self.side = lower, MOST_BUCKETS * 2
        most = ENTRIES_PER_BOX * low.shape[1] + 2**16
        while True:
            self.side //= 2
            self.scale = self.side / np.where(upper > lower, upper - lower, 1)
            if self.spans(low, high).sum() <= most:
                break
        boxes, keys = self.overlapped(low, high)
        self.lists = Lists(keys, boxes, self.side**2)
        self.sums = np.pad(self.lists.counts.reshape(self.side, -1).cumsum(0).cumsum(1), (1, 0))

    def along(self, axis: int, values: Array) -> Indices:
        return np.clip((values - self.lower[axis]) * self.scale[axis], 0, self.side - 1).astype(np.intp)

    def ranges(self, low: Array, high: Array) -> list[Indices]:
        """The first bucket along x and the one past the last, and the same along y."""
        return [self.along(axis, corner[axis]) + past for axis in (0, 1) for past, corner in enumerate((low, high))]

    def spans(self, low: Array, high: Array) -> Indices:
        """How many buckets each box overlaps."""
        west, east, south, north = self.ranges(low, high)
        return (east - west) * (north - south)

    def occupied(self, low: Array, high: Array) -> NDArray[np.bool_]:
        west, east, south, north = self.ranges(low, high)
        return self.sums[east, north] - self.sums[west, north] > self.sums[east, south] - self.sums[west, south]

    def overlapped(self, low: Array, high: Array) -> tuple[Indices, Indices]:
        """Each box with each bucket that it overlaps."""
        west, east, south, north = self.ranges(low, high)
        boxes, at = runs((east - west) * (north - south))
        column, row = np.divmod(at, (north - south)[boxes])
        return boxes, (west[boxes] + column) * self.side + south[boxes] + row

    def at(self, x: Array, y: Array) -> Iterator[tuple[Indices, Indices]]:
        """Each point with the listed boxes that may hold it."""
        return self.lists.pairs(self.along(0, x) * self.side + self.along(1, y))

    def near(self, low: Array, high: Array, most: int) -> Iterator[tuple[Indices, Indices]]:
        """Each box of at most so many buckets with the listed ones that may touch it, perhaps more than once."""
        small = np.flatnonzero(self.spans(low, high) <= most)
        boxes, keys = self.overlapped(low[:, small], high[:, small])
        return ((small[boxes[positions]], items) for positions, items in self.lists.pairs(keys))
