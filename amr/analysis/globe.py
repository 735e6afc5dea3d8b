"""Longitudes in either convention, and lengths on the ground. On any other grid these change nothing."""

import numpy as np
from numpy.typing import ArrayLike

from amr.storage.tree import Grid, Reals

_FURTHEST = 720  # degrees. A number beyond this is no longitude


def turns_between(west: float, east: float, x: ArrayLike) -> Reals:
    """The multiple of 360 degrees that brings each longitude between two others, or as near to them as can be."""
    x = np.asarray(x, float)
    foreign = ((x < west) | (x > east)) & (abs(x) <= _FURTHEST)
    return np.where(foreign, 360 * np.rint(((west + east) / 2 - x) / 360), 0.0)


def turns(grid: Grid, x: ArrayLike) -> Reals:
    """What to add to longitudes to have them in the domain's convention."""
    return turns_between(grid.lower[0], grid.upper[0], x) if grid.is_geographic else np.zeros(np.shape(x))


def own_points(grid: Grid, points: Reals) -> Reals:
    """Points, with their coordinates last, in the domain's convention of longitude."""
    if not grid.is_geographic:
        return points
    x, y = np.moveaxis(points, -1, 0)
    moved, (west, east) = x + turns(grid, x), (grid.lower[0], grid.upper[0])
    inside = moved.clip(west, east)  # adding a turn rounds, which must not push a point off the domain's edge
    return np.stack([np.where(abs(inside - moved) < 1e-12, inside, moved), y], axis=-1)


def offset(grid: Grid, other: Grid) -> Reals:
    """What to add to another grid's coordinates to have them in this one's convention."""
    shift = np.zeros(other.dimensions)
    shift[0] = turns(grid, (other.lower[0] + other.upper[0]) / 2)
    return shift


def parallel_scale(grid: Grid, y: ArrayLike) -> Reals:
    """The length of a unit of x over that of a unit of y: on the globe, the cosine of the latitude."""
    return np.cos(np.radians(y)) if grid.is_geographic else np.ones(np.shape(y))


def distances(grid: Grid, ends: Reals, fractions: Reals) -> Reals:
    """From the start of a line that is straight in the coordinates, to places that run from 0 to 1 along it."""
    step = ends[1] - ends[0]
    if not grid.is_geographic:
        return fractions * np.linalg.norm(step)
    nodes, weights = np.polynomial.legendre.leggauss(5)
    spans = np.diff(fractions, prepend=0)
    latitudes = ends[0, 1] + step[1] * (fractions[:, None] - spans[:, None] * (1 - nodes) / 2)
    pace = np.hypot(step[0] * parallel_scale(grid, latitudes), step[1]) @ weights / 2
    return grid.unit_length * np.cumsum(pace * spans)
