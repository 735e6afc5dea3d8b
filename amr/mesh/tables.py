"""Series and rasters in device memory, and looking values up in them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import taichi as ti

from amr.mesh.indexing import unflatten
from solvers.types import Int, Point, Real, Static


@dataclass(frozen=True, eq=False)
class SeriesTable:
    """Linear in time. Before and after its times it holds its end values, or is zero."""

    times: np.ndarray
    values: np.ndarray
    held: bool

    operation = "series"

    def numbers(self) -> Any:
        return np.concatenate([[len(self.times), self.held], self.times, self.values])


class CurveTable(SeriesTable):
    """The same, of the value that comes before it in an expression."""

    operation = "curve"


@dataclass(frozen=True, eq=False)
class RasterTable:
    """Linear between evenly spaced samples, which are indexed [x, y], and constant beyond the last."""

    origin: tuple[float, ...]
    spacing: tuple[float, ...]
    values: np.ndarray

    operation = "raster"

    def numbers(self) -> Any:
        head = np.column_stack([self.origin, self.spacing, self.values.shape])
        return np.concatenate([[self.values.ndim], head.ravel(), self.values.ravel()])


@dataclass(frozen=True, eq=False)
class MapsTable:
    """Rasters on one lattice, indexed [t, x, y], and linear between their times. Outside those it is as a series."""

    times: np.ndarray
    raster: RasterTable
    held: bool

    operation = "maps"

    def numbers(self) -> Any:
        """A series of the maps' numbers, and then the rasters."""
        head = np.column_stack([self.raster.origin, self.raster.spacing, self.raster.values.shape[1:]])
        series = SeriesTable(self.times, np.arange(1.0, len(self.times) + 1), self.held).numbers()
        return np.concatenate([series, [len(head)], head.ravel(), self.raster.values.ravel()])


@ti.func
def series_value(numbers: Static, start: Int, time: Real) -> Real:
    count, times = ti.cast(numbers[start], ti.i32), start + 2
    low, high = 0, count - 1
    while high - low > 1:
        middle = (low + high) >> 1
        earlier = numbers[times + middle] <= time
        low, high = ti.select(earlier, middle, low), ti.select(earlier, high, middle)
    before, after = numbers[times + low], numbers[times + high]
    share = ti.select(time <= before, 0, ti.select(time >= after, 1, (time - before) / (after - before)))
    value = numbers[times + count + low] + share * (numbers[times + count + high] - numbers[times + count + low])
    return ti.select((numbers[start + 1] != 0) | (before <= time <= after), value, 0)


@ti.func
def maps_value(numbers: Static, start: Int, point: Point, time: Real) -> Real:
    count, number = ti.i32(numbers[start]), series_value(numbers, start, time)
    earlier, total = ti.math.clamp(ti.i32(number) - 1, 0, count - 2), ti.f64(0.0)
    for later in range(2):
        share = ti.select(later, number - (earlier + 1), (earlier + 2) - number)
        total += share * raster_value(numbers, start + 2 + 2 * count, point, earlier + later)
    return ti.select(number > 0, total, 0)


@ti.func
def raster_value(numbers: Static, start: Int, point: Point, earlier: Int = 0) -> Real:
    """In the map that follows so many others."""
    axes, total = ti.cast(numbers[start], ti.i32), ti.cast(0, ti.f64)
    for n in range(1 << axes):
        corner, at, weight = unflatten(n, 2, point.n), earlier, ti.cast(1, ti.f64)
        for axis in ti.static(range(point.n)):
            if axis < axes:
                head = numbers.part(start + 1 + 3 * axis, 3).load()
                place = ti.min(ti.max((point[axis] - head[0]) / head[1], 0), head[2] - 1)
                low, count = ti.cast(place, ti.i32), ti.cast(head[2], ti.i32)
                at = at * count + ti.min(low + corner[axis], count - 1)
                weight *= ti.select(corner[axis], place - low, 1 - (place - low))
        total += weight * numbers[start + 1 + 3 * axes + at]
    return total
