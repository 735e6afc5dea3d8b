"""The cells over which each of a case's inlets and pumps spreads its discharge."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from amr.case import Case, Expression
from amr.engine.problem import Region
from amr.errors import InputError
from amr.inputs.polygon_index import PolygonIndex
from amr.inputs.polygons import Polygons
from amr.mesh.footprints import Footprint
from amr.simulation.body import fluid_in
from amr.simulation.nesting import pooled
from amr.simulation.regions import ALWAYS, box_where
from amr.storage import Grid
from amr.storage.tree import Integers, Reals

MOST_SAMPLES = 2**20  # over the box around one
MOST_FINER = 6  # levels on which it is sampled, beyond the finest, unless it is narrower than a cell there
ACROSS = 4  # cells that the mesh gives it at least


def box_of(place: Any, grid: Grid) -> tuple[Reals, Reals]:
    if isinstance(place, Expression):
        middle, extent = box_where(grid, place, lambda low, high: (low != 0) | (high != 0))
        return middle - extent / 2, middle + extent / 2
    points = (place.points if isinstance(place, Polygons) else np.array([place])).clip(grid.lower, grid.upper)
    return points.min(axis=0), points.max(axis=0)


def halved(low: Integers, values: Reals) -> tuple[Integers, Reals]:
    """A box's sums on the next coarser level."""
    margins = [(first % 2, (first + count) % 2) for first, count in zip(low.tolist(), values.shape, strict=True)]
    return low >> 1, pooled(np.pad(values, margins))


def cover_of(place: Any, grid: Grid, finest: int) -> tuple[int, Integers, Reals]:
    """A level, the first cell of a box there, and the share of each cell that lies in a place, in any unit."""
    if isinstance(place, tuple):
        return finest, grid.cell_at([place], finest)[0], np.ones([1] * grid.dimensions)
    corners, level = np.array(box_of(place, grid)), 0
    while level < 40 and (level < finest + MOST_FINER or np.ptp(grid.cell_at(corners, level), axis=0).min() < 64):
        if np.prod(np.ptp(grid.cell_at(corners, level + 1), axis=0) + 1.0) > MOST_SAMPLES:
            break
        level += 1
    low, high = grid.cell_at(corners, level)
    along = (
        first + (np.arange(a, b + 1) + 0.5) * step
        for first, a, b, step in zip(grid.lower, low, high, grid.spacing(level), strict=True)
    )
    shape = PolygonIndex(place, grid.lower, grid.upper) if isinstance(place, Polygons) else place
    cover = (shape.evaluate(**dict(zip(grid.axes, np.ix_(*along), strict=True))) != 0).astype(float)
    for _ in range(level - (stored := min(finest, max(level - 2, 0)))):
        low, cover = halved(low, cover)
    return stored, low, cover


def footprint_of(case: Case, grid: Grid, number: int) -> Footprint:
    def fluid(level: int, low: Integers, like: Reals) -> Reals:
        cells = np.ix_(*(first + np.arange(count) for first, count in zip(low, like.shape, strict=True)))
        return np.broadcast_to(fluid_in(case, grid, level, list(cells)), like.shape)

    finest, low, amounts = cover_of(case.equations.terms["inlets"][number].place, grid, case.mesh.max_level)
    amounts = amounts * fluid(finest, low, amounts)
    if not amounts.any():
        apart = ", apart from mesh.solid" * grid.has_solid
        raise InputError(f"{case.name}: equations.inlets[{number}] covers none of the domain{apart}. Check its place.")
    lows, shares, amounts = list[Integers](), list[Reals](), amounts / amounts.sum()
    for level in range(finest, -1, -1):
        areas = fluid(level, low, amounts)
        lows.insert(0, low)
        shares.insert(0, np.divide(amounts, areas, out=np.zeros(amounts.shape), where=amounts > 0))
        low, amounts = halved(low, amounts)
    return Footprint(lows, shares)


def inlet_regions(case: Case, grid: Grid) -> Iterator[Region]:
    finest = case.mesh.max_level
    for inlet in case.equations.terms.get("inlets", ()):
        low, high = box_of(inlet.place, grid)
        extent = np.maximum(high - low, grid.spacing(finest) / 2)
        if (level := math.ceil(math.log2((ACROSS * grid.spacing(0) / extent).max()))) > 0:
            yield Region(ALWAYS, min(level, finest), finest, ((low + high) / 2).tolist(), extent.tolist())
