"""True volumes. A cell's is the product of its widths and of a weight for each axis, which in flat space is 1.

`low` and `high` are the ends of spans along one axis. With `levered`, a span is also weighed by its distance from
the axis of rotation, as the momentum round that axis is in the angular momentum.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from amr.storage.tree import Grid, Integers, Reals

_AREAS = (1.0, 2 * math.pi, 4 * math.pi)  # of the face at x = 1, by curvature


def weighted_axes(grid: Grid) -> tuple[int, ...]:
    """Those along which cells of one level differ in volume."""
    return (1,) if grid.is_geographic else (0,) * grid.is_curved


def weight(grid: Grid, axis: int, low: ArrayLike, high: ArrayLike, levered: bool = False) -> Reals:
    """A span's volume over its width. On the globe, that of latitude turns square degrees into an area."""
    if axis not in weighted_axes(grid):
        return np.ones(np.broadcast(low, high).shape)
    if grid.is_geographic:
        return grid.unit_length**2 * mean_cosine(low, high)
    return _AREAS[grid.curvature] * _mean_power(low, high, grid.curvature + levered)


def centroid(grid: Grid, axis: int, low: ArrayLike, high: ArrayLike, levered: bool = False) -> Reals:
    """Where the centre of a span's volume lies, from 0 at its lower end to 1 at its upper."""
    if grid.is_geographic and axis == 1:
        half = np.radians(np.subtract(high, low)) / 2
        return 0.5 - np.tan(np.radians(np.add(low, high)) / 2) * _sag(half) / 2
    power = grid.curvature + levered if axis in weighted_axes(grid) else 0
    low, high = np.asarray(low, float), np.asarray(high, float)
    terms = [low ** (power - n) * high**n for n in range(power + 1)]
    moment, total = np.asarray(sum((n + 1) * term for n, term in enumerate(terms))), (power + 2) * sum(terms)
    return np.divide(moment, total, out=np.full(moment.shape, 0.5), where=total > 0)


def cell_ends(grid: Grid, level: int, axis: int, cells: Integers) -> tuple[Reals, Reals]:
    """Of some of a level's cells along an axis."""
    spacing = grid.spacing(level)[axis]
    return grid.lower[axis] + cells * spacing, grid.lower[axis] + (cells + 1) * spacing


def cell_weights(grid: Grid, level: int, axis: int, cells: Integers) -> Reals:
    return weight(grid, axis, *cell_ends(grid, level, axis, cells))


def cell_volumes(grid: Grid, level: int, cells: list[Integers]) -> Reals:
    """Of cells whose numbers are given by axis, in shapes that broadcast. In flat space it is one number."""
    volumes = np.asarray(grid.spacing(level).prod())
    for axis in weighted_axes(grid):
        volumes = volumes * cell_weights(grid, level, axis, cells[axis])
    return volumes


def lever_arms(grid: Grid, level: int, cells: Integers) -> Reals:
    """Of cells along x. In a cylinder, the integral of r^2 dr over that of r dr."""
    low, high = cell_ends(grid, level, 0, cells)
    return low + (high - low) * centroid(grid, 0, low, high)


def domain_volume(grid: Grid) -> float:
    spans = enumerate(zip(grid.lower, grid.upper, strict=True))
    return math.prod(float((high - low) * weight(grid, axis, low, high)) for axis, (low, high) in spans)


def mean_cosine(low: ArrayLike, high: ArrayLike) -> Reals:
    """Between two latitudes in degrees."""
    return np.cos(np.radians(np.add(low, high)) / 2) * np.sinc(np.subtract(high, low) / 360)


def _sag(angle: Reals) -> Reals:
    """1 / a - cot(a), without the loss of digits at small angles."""
    small = angle / 3 + angle**3 / 45 + 2 * angle**5 / 945 + angle**7 / 4725
    wide = np.maximum(angle, 0.05)
    return np.where(angle < 0.05, small, 1 / wide - 1 / np.tan(wide))


def _mean_power(low: ArrayLike, high: ArrayLike, power: int) -> Reals:
    """The mean of x^power, with no difference in it to lose digits far from the axis."""
    low, high = np.asarray(low, float), np.asarray(high, float)
    return np.asarray(sum(low ** (power - n) * high**n for n in range(power + 1))) / (power + 1)
