"""Which polygon holds a point, and which boxes and lines their edges cross, for millions at a time."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from amr.expressions.expression import as_array, spread
from amr.expressions.operations import Array
from amr.inputs.buckets import MOST_BUCKETS, Buckets, Indices, Lists, runs
from amr.inputs.polygons import Polygons

FEW_BUCKETS = 9  # a box over more is not compared with single edges
MOST_PIECES = 2**18  # that are added by cutting long edges, so that their boxes stay close to them
POINTS_AT_ONCE = 2**15


class PolygonIndex:
    """Answers within a window. As a shape it is 1 in any polygon and 0 elsewhere, whatever z is."""

    def __init__(self, polygons: Polygons, lower: Sequence[float], upper: Sequence[float]) -> None:
        self.polygons = polygons
        self.low, self.high = (corner.T.copy() for corner in polygons.boxes())
        window = np.array([lower[:2], upper[:2]], float)
        seen = np.flatnonzero(_overlap(self.low, self.high, *window[..., None]))
        box = np.clip([self.low.min(axis=1), self.high.max(axis=1)], *window)
        self.seen, self.rings = seen, Buckets(self.low[:, seen], self.high[:, seen], *box)

        # Every edge runs upwards, so that two rings which share one agree on it to the bit.
        ring, at = runs(polygons.sizes)
        first, second = polygons.points.T, polygons.points[polygons.starts[ring] + (at + 1) % polygons.sizes[ring]].T
        rises = first[1] < second[1]
        self.start, self.end = np.where(rises, first, second), np.where(rises, second, first)
        self.step = self.end - self.start
        self._list_by_height(ring)
        self._list_by_place(window, box)

    def _list_by_height(self, ring: Indices) -> None:
        """Cut each ring into as many level slabs as keep its edges in about three each."""
        height, climb = self.high[1] - self.low[1], np.bincount(ring, self.step[1])
        self.slab_counts = (2 * self.polygons.sizes * height / np.where(climb > 0, climb, 1)).astype(np.intp) + 1
        self.slab_scale = self.slab_counts / np.where(height > 0, height, 1)
        self.first_slab = np.cumsum(self.slab_counts) - self.slab_counts
        bottom, top = self._slab(ring, self.start[1]), self._slab(ring, self.end[1])
        edges, at = runs((top - bottom + 1) * (self.step[1] > 0))
        self.slabs = Lists(bottom[edges] + at, edges, int(self.slab_counts.sum()))

    def _slab(self, ring: Indices, y: Array) -> Indices:
        within = ((y - self.low[1][ring]) * self.slab_scale[ring]).astype(np.intp)
        return self.first_slab[ring] + np.minimum(within, self.slab_counts[ring] - 1)

    def _list_by_place(self, window: Array, box: Array) -> None:
        low, high = np.minimum(self.start, self.end), np.maximum(self.start, self.end)
        seen = _overlap(low, high, *window[..., None])
        size = np.where(box[1] > box[0], box[1] - box[0], 1)[:, None]
        lengths = np.minimum(((high - low) / size).max(axis=0), 4) * seen * MOST_BUCKETS / 2
        counts = (lengths * MOST_PIECES / max(lengths.sum(), MOST_PIECES)).astype(np.intp) + seen
        self.edge_of, at = runs(counts)
        ends = [
            self.start[:, self.edge_of] + self.step[:, self.edge_of] * (at + past) / counts[self.edge_of]
            for past in (0, 1)
        ]
        self.slack = 16 * np.spacing(np.maximum(-low, high).max(axis=0))  # of each edge, for rounding
        margin = self.slack[self.edge_of]
        self.pieces = Buckets(np.minimum(*ends) - margin, np.maximum(*ends) + margin, *box)
        self.extent = self.low.min(axis=1, keepdims=True), self.high.max(axis=1, keepdims=True)

    def locate(self, x: ArrayLike, y: ArrayLike) -> Indices:
        """The last feature that holds each point, or -1."""
        xs, ys = np.broadcast_arrays(as_array(x), as_array(y))
        found, flat_x, flat_y = np.empty(xs.size, np.intp), xs.ravel(), ys.ravel()
        for start in range(0, xs.size, POINTS_AT_ONCE):
            part = slice(start, start + POINTS_AT_ONCE)
            found[part] = self._locate(flat_x[part], flat_y[part])
        return found.reshape(xs.shape)

    def _locate(self, x: Array, y: Array) -> Indices:
        found = np.full(len(x), -1)
        for points, listed in self.rings.at(x, y):
            rings, heights = self.seen[listed], y[points]
            level = np.flatnonzero((heights >= self.low[1][rings]) & (heights < self.high[1][rings]))
            inside = level[self._surrounds(rings[level], x[points[level]], heights[level])]
            points, rings = points[inside], rings[inside]
            features = self.polygons.features[rings]
            firsts = np.flatnonzero(np.diff(points, prepend=-1) | np.diff(features, prepend=-1))
            held = firsts[np.add.reduceat(1 - 2 * self.polygons.holes[rings], firsts) > 0]
            np.maximum.at(found, points[held], features[held])
        return found

    def _surrounds(self, rings: Indices, x: Array, y: Array) -> NDArray[np.bool_]:
        """Whether a ray along x crosses each ring an odd number of times."""
        crossings = np.zeros(len(rings), np.intp)
        for at, edges in self.slabs.pairs(self._slab(rings, y)):
            heights = y[at]
            rise = heights - self.start[1][edges]
            ahead = (x[at] - self.start[0][edges]) * self.step[1][edges] < rise * self.step[0][edges]
            crossings += np.bincount(at[ahead & (rise >= 0) & (heights < self.end[1][edges])], minlength=len(rings))
        return crossings % 2 == 1

    def evaluate(self, **arrays: ArrayLike) -> Array:
        return spread(as_array(self.locate(arrays["x"], arrays["y"]) >= 0), list(map(as_array, arrays.values())))

    def bounds(self, **ranges: tuple[ArrayLike, ArrayLike]) -> tuple[Array, Array]:
        ends = np.broadcast_arrays(*(as_array(end) for axis in sorted(ranges) for end in ranges[axis]))
        low, high = np.reshape(ends[0:4:2], (2, -1)), np.reshape(ends[1:4:2], (2, -1))
        near = np.flatnonzero(_overlap(low, high, *self.extent) & self.pieces.occupied(low, high))
        touched = np.zeros(low.shape[1], bool)
        touched[near] = self.pieces.spans(low[:, near], high[:, near]) > FEW_BUCKETS
        for at, pieces in self.pieces.near(low[:, near], high[:, near], FEW_BUCKETS):
            boxes = near[at]
            touched[boxes[self._touches(self.edge_of[pieces], low.take(boxes, 1), high.take(boxes, 1))]] = True
        inside = np.zeros_like(touched)
        inside[~touched] = self.locate(*(low + high)[:, ~touched] / 2) >= 0
        return as_array(inside).reshape(ends[0].shape), as_array(inside | touched).reshape(ends[0].shape)

    def _touches(self, edges: Indices, low: Array, high: Array) -> NDArray[np.bool_]:
        """Whether neither axis nor the edge's normal separates it from the box."""
        step, half = self.step.take(edges, 1), (high - low) / 2 + self.slack[edges]
        offset = (low + high) / 2 - self.start.take(edges, 1) - step / 2
        beside = np.abs(offset[0] * step[1] - offset[1] * step[0]) <= (half * np.abs(step[::-1])).sum(axis=0)
        return beside & (np.abs(offset) <= half + np.abs(step) / 2).all(axis=0)

    def crossing(self, axis: int, start: Sequence[Array], length: float) -> Array:
        """How far along each short line, which follows an axis from a point, it meets an edge. NaN if none is found."""
        found = np.full(len(start[0]), np.nan)
        if axis > 1:
            return found
        low, other = np.array(start[:2]), 1 - axis
        for lines, pieces in self.pieces.near(low, low + length * np.eye(2)[:, axis, None], FEW_BUCKETS):
            edges = self.edge_of[pieces]
            with np.errstate(all="ignore"):
                share = (low[other][lines] - self.start[other][edges]) / self.step[other][edges]
                distance = self.start[axis][edges] - low[axis][lines] + share * self.step[axis][edges]
            meets = (share >= 0) & (share <= 1) & (distance >= 0) & (distance <= length)
            found[lines[meets]] = distance[meets]
        return found


def _overlap(low: Array, high: Array, lower: Array, upper: Array) -> NDArray[np.bool_]:
    return (low[0] <= upper[0]) & (low[1] <= upper[1]) & (high[0] >= lower[0]) & (high[1] >= lower[1])
