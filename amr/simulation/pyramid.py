"""A case's terrain as a pyramid of cell means. Each level is the mean of the next, so refining moves no earth."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from amr.case import Case, Expression, Raster
from amr.case.stored import Stored
from amr.case.survey import midpoints
from amr.device import Device
from amr.engine.sampler import Formula, Lattice, Sampler
from amr.errors import InputError
from amr.expressions.operations import AXES
from amr.inputs import Layers
from amr.mesh.pyramid import TILE, PyramidTable
from amr.ranks import ALONE, Team
from amr.ranks.homes import Cut, Slabs
from amr.simulation.body import fluid_in, fluid_weights
from amr.simulation.culverts import culvert_cells
from amr.simulation.earthquakes import uplift_of
from amr.simulation.formulas import program_of
from amr.simulation.grid import grid_of
from amr.simulation.heights import NO_TERRAIN, Heights
from amr.simulation.nesting import coarsened, refined
from amr.simulation.stored import stored_level, stored_terrain
from amr.simulation.tiles import Tiles, TileSampler
from amr.storage.tree import Grid, Integers, Reals
from amr.support.progress import report
from amr.support.wording import place

MOST_CELLS = 2**25  # on a level that is stored whole, unless the root level alone has more
ABOVE_TILES = 2**22  # and on the last of those, if there are tiles beneath it
COARSE = 2**20  # and on one whose cells may be too wide for the uplift at their centres to be their mean
MOST_SAMPLES = 2**26  # of an expression
SAMPLES_AT_ONCE = 2**21  # on the host


def last_level_within(grid: Grid, level: int, most: int) -> int:
    while level > 0 and math.prod(grid.cells) << grid.dimensions * level > most:
        level -= 1
    return level


def terrain_pyramid(
    case: Case, max_level: int | None = None, device: Device | None = None, tiled: bool = True, team: Team = ALONE
) -> Heights:
    """Empty for equations without terrain. Version 0.1.0 had no tiles."""
    field, grid = case.physics().terrain_field, grid_of(case)
    if field is None:
        return NO_TERRAIN
    source, uplift = case.initial[field], uplift_of(case)
    flat = source.constant is not None and not uplift
    finest = 0 if flat else case.mesh.max_level if max_level is None else max_level
    level = last_level_within(grid, finest, MOST_CELLS)
    if isinstance(source, Stored):
        cut, level = Cut.even(team, grid.cells[-1]), stored_level(source, grid, level)
        whole = finite_heights(case, stored_terrain(source, grid, level, cut.refined(level).own))
        return Heights(pyramid_over(whole.T, level, cut, case), cut)
    tiled &= level < finest
    if tiled and not isinstance(source, Expression):  # a formula's detail shows only in its samples
        level = last_level_within(grid, level, ABOVE_TILES)
    if isinstance(source, Layers):  # a part of a house's height would block the whole cell, and so widen every house
        source = replace(source, cell=tuple(grid.spacing(finest if tiled else level)))
    sampler = TileSampler(source, grid, lambda points: finite_samples(case, field, source, points))
    cut = Cut.even(team, grid.cells[-1], unit=max(1, tiled * TILE // 2 >> level))
    rows = cut.refined(level).own
    whole = sampler.band(level, rows) if isinstance(source, Layers) else band_of(case, field, level, rows, device).T
    if uplift and math.prod(grid.cells) << grid.dimensions * level <= COARSE:
        whole += TileSampler(uplift, grid).band(level, rows)
    elif uplift and whole.size:
        whole += uplift.evaluate(**dict(zip(grid.axes, np.ix_(*centres(grid, level, rows)), strict=True)))
    if not tiled:
        return Heights(pyramid_over(whole.T, level, cut, case), cut)
    if uplift:
        plain = sampler.evaluate
        sampler.evaluate = lambda points: plain(points) + uplift.evaluate(**dict(zip(grid.axes, points, strict=True)))
    tiles = Tiles(grid, level, team)
    try:
        tiles.grow(sampler, whole, finest, lambda *tile: is_needed(case, grid, *tile))
    except ValueError as fault:
        raise InputError(f"{case.name}: initial.{field} {fault}") from None
    whole = tiles.restrict(Slabs(whole, cut.refined(level)), partial(fluid_in, case, grid))
    return Heights(pyramid_over(whole.T, level, cut, case), cut, tiles)


def centres(grid: Grid, level: int, rows: slice) -> list[Reals]:
    spans = zip(grid.lower, grid.upper, strict=True)
    *others, last = (midpoints(span, count << level) for span, count in zip(spans, grid.cells, strict=True))
    return [*others, last[rows]]


def is_needed(case: Case, grid: Grid, level: int, index: Integers) -> Any:
    """Tiles over gauges and culverts, those that a region holds on the level, and those that a solid cuts."""
    needed, size = np.zeros(len(index), bool), TILE * grid.spacing(level)
    low, high = grid.lower + index * size, grid.lower + (index + 1) * size
    box = dict(zip(grid.axes, zip(low.T, high.T, strict=True), strict=True))
    cells = [grid.cell_at([point], case.mesh.max_level) for point in case.output.gauges.values()]
    cells += [end for ends in culvert_cells(case, grid) for end in ends]
    for tile in np.unique((np.concatenate(cells) >> case.mesh.max_level - level) // TILE, axis=0) if cells else ():
        needed |= (index == tile).all(axis=1)
    if isinstance(case.initial["bed"], Expression):
        for region in case.refine.regions:
            if (region.min_level or 0) >= level and region.where.variables <= set(grid.axes):
                needed |= np.any(region.where.bounds(**box), axis=0)
    if case.mesh.solid:
        needed |= np.not_equal(*map(np.sign, case.mesh.solid.bounds(**box)))
    return needed


def band_of(case: Case, field: str, level: int, band: slice, device: Device | None) -> Reals:
    """Some whole rows of a level, indexed [y, x]."""
    source, grid = case.initial[field], grid_of(case)
    cells, spacing, axes = [count << level for count in grid.cells], grid.spacing(level), grid.dimensions
    if isinstance(source, Raster):  # a sample for each of the raster's own, so a mesh that matches it gets its values
        samples = [math.ceil(step / own - 0.01) or 1 for step, own in zip(spacing, source.spacing, strict=False)]
        samples += [1] * (axes - len(samples))
    else:
        affordable = int((MOST_SAMPLES / math.prod(cells)) ** (1 / axes)) if source.constant is None else 1
        samples = [min(4, max(1, affordable))] * axes
    along = [
        (low + (np.arange(count * n) + 0.5) * (step / n)).reshape(count, n).T
        for low, count, step, n in zip(grid.lower, cells, spacing, samples, strict=True)
    ]
    is_part = band.stop - band.start < cells[-1]
    along[-1], cells[-1] = along[-1][:, band], band.stop - band.start

    sampler = device and isinstance(source, Expression | Raster) and source.constant is None and Sampler(device)
    finest = np.empty(cells[::-1])
    at_once = sampler.values_at_once / 4 if sampler else SAMPLES_AT_ONCE / math.prod(samples)
    rows = max(1, int(at_once / math.prod(cells[:-1])))
    for start in range(0, cells[-1], rows):
        report(f"Sampling the terrain: {start} of {cells[-1]} rows")
        slab = finest[start : start + rows]
        lattice = Lattice([*along[:-1], along[-1][:, start : start + rows]], np.zeros((1, axes), int), slab.shape[::-1])
        if sampler:
            program = program_of(source, lattice, cropped=is_part)  # type: ignore[arg-type]
            (means,), faulty = sampler.evaluate(lattice, [Formula(program)], averaged=True)
            slab[...] = means.read(slab.size).reshape(slab.shape)
        if not sampler or faulty:
            slab[...] = means_on_host(case, field, lattice).reshape(slab.shape)
    return finest


def pyramid_over(finest: Reals, level: int, cut: Cut, case: Case) -> list[Reals]:
    """From a rank's band of a level, which is indexed [y, x]. Each mean is over the ground that water can cover."""
    pyramid = [finest]
    weights = fluid_weights(case, grid_of(case), level, cut.refined(level).own) if level else None
    for _ in range(level):
        means = coarsened(pyramid[0])
        if weights is not None:
            moments, weights = coarsened(weights * (pyramid[0] - refined(means))), coarsened(weights)
            means += np.divide(moments, weights, out=np.zeros_like(means), where=weights > 0)
        pyramid.insert(0, means)
    return [heights.T for heights in pyramid]


def finite_heights(case: Case, heights: Reals) -> Reals:
    if not np.isfinite(heights).all():
        raise InputError(f"{case.name}: initial.bed is not finite everywhere, as it follows from initial.file.")
    return heights


def raised_pyramid(case: Case, max_levels: Sequence[int], device: Device, tiled: bool, team: Team) -> Heights:
    """For a run whose mesh.max_level has risen through these values.

    Each adds detail to the terrain, and leaves the means of the levels before it as they were.
    """
    first = terrain_pyramid(case, max_levels[0], device, tiled, team)
    if first.tiles and max_levels[1:]:
        raise InputError(
            f"Cannot resume: mesh.max_level was {max_levels[0]}, and the terrain is too large to add levels to. "
            "To go on with more, start a new run with the checkpoint as its initial.file."
        )
    pyramid = first.levels
    for level in max_levels[1:]:
        finer, top = terrain_pyramid(case, level, device, False, team), len(pyramid)
        excess = pyramid[-1] - finer[top - 1] if pyramid else np.zeros(0)
        for heights in finer[top:]:
            excess = np.asarray(refined(excess), float)
            pyramid.append(heights + excess)
    return first if first.tiles else Heights(pyramid[: case.mesh.max_level + 1], first.cut)


def finite_samples(case: Case, field: str, source: Any, points: Sequence[Reals]) -> Reals:
    heights = source.evaluate(**dict(zip(AXES, points, strict=False)))
    if not np.isfinite(heights).all():
        worst = np.unravel_index(np.argmin(np.isfinite(heights)), heights.shape)
        where = place(np.broadcast_to(along, heights.shape)[worst] for along in points)
        raise InputError(f"{case.name}: initial.{field} is {heights[worst]:g} at {where}. It must be finite.")
    return heights


def means_on_host(case: Case, field: str, lattice: Lattice) -> Reals:
    """That of equal values is exact."""
    heights = finite_samples(case, field, case.initial[field], lattice.points()).reshape(-1, lattice.cells)
    return heights[0] + (heights - heights[0]).mean(0)


def pyramid_table(source: Any, case: Case) -> PyramidTable:
    """The plain means of a coefficient that has no formula."""
    grid = grid_of(case)
    sampler = TileSampler(source, grid)
    tiles = Tiles(grid, last_level_within(grid, case.mesh.max_level, ABOVE_TILES // 4))
    cut = Cut.even(ALONE, grid.cells[-1])
    whole = sampler.band(tiles.top, cut.refined(tiles.top).own)
    try:
        if tiles.top < case.mesh.max_level:
            tiles.grow(sampler, whole, case.mesh.max_level, lambda *tile: False)
    except ValueError as fault:
        raise InputError(f"{case.name}: a list of layers under [equations] {fault}") from None
    levels = [tiles.restrict(Slabs.whole(whole), lambda *cells: np.ones(1))]
    while len(levels) <= tiles.top:
        levels.insert(0, coarsened(levels[0]))
    return PyramidTable(
        tiles.top, Heights(levels, cut, tiles if tiles.top < case.mesh.max_level else None).numbers(np.asarray)
    )
