"""A case's refinement regions, and further ones over initial features that the root level's samples could miss."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from amr.case import Case, Expression
from amr.engine.problem import Region
from amr.storage import Grid

SLABS = 1024
AT_THE_START = ("t", 0.0, "le")  # in postfix order


def box_where(grid: Grid, expression: Expression, possible: Callable[[Any, Any], Any]) -> tuple[Any, Any]:
    """The middle and extent of a box around the thin slabs of the domain whose bounds pass a test."""
    box = dict(zip(grid.axes, zip(grid.lower, grid.upper, strict=True), strict=True))
    for axis in 3 * grid.axes:
        edges = np.linspace(*box[axis], SLABS + 1)
        found = np.flatnonzero(possible(*expression.bounds(t=(0.0, 1e30), **(box | {axis: (edges[:-1], edges[1:])}))))
        if len(found):
            box[axis] = edges[found[0]], edges[found[-1] + 1]
    low, high = np.transpose(list(box.values()))
    return (low + high) / 2, high - low


def specks(case: Case, grid: Grid) -> Iterator[Region]:
    """A region at t = 0 over each initial field that is constant but for a spot under half a root cell wide."""
    for source in case.initial.values():
        if isinstance(source, Expression) and source.constant is None:
            middle, extent = box_where(grid, source, np.not_equal)
            narrow = extent < grid.spacing(0) / 2
            beside = middle + np.vstack([np.diag(extent)[narrow], -np.diag(extent)[narrow]])
            points = np.vstack([middle, beside[((grid.lower < beside) & (beside < grid.upper)).all(axis=1)]])
            inside, *outside = source.evaluate(**dict(zip(grid.axes, points.T, strict=True)))
            if outside and inside not in outside:  # a spot, and not a jump
                level = math.ceil(math.log2((grid.spacing(0) / extent).max()))
                yield Region(AT_THE_START, min(level, case.mesh.max_level), case.mesh.max_level, middle, extent)


def regions_of(case: Case, grid: Grid) -> list[Region]:
    """In order: where they overlap, the later one wins."""
    finest = case.mesh.max_level
    if not finest:
        return []
    regions = list(specks(case, grid)) if case.refine.fields and case.refine.tolerance < math.inf else []
    for region in case.refine.regions:
        most = finest if region.max_level is None else min(finest, region.max_level)
        box = box_where(grid, region.where, lambda low, high: (low != 0) | (high != 0))
        regions.append(Region(region.where.program, min(finest, region.min_level or 0), most, *box))
    return regions
