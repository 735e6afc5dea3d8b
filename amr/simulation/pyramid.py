"""A case's terrain as a pyramid of cell means. Each level is the mean of the next, so refining moves no earth."""

import math
from collections.abc import Sequence

import numpy as np

from amr.case import Case, Expression, Raster
from amr.case.stored import Stored
from amr.device import Device
from amr.engine.sampler import Formula, Lattice, Sampler
from amr.errors import InputError
from amr.expressions.operations import AXES
from amr.simulation.body import fluid_weights
from amr.simulation.formulas import program_of
from amr.simulation.setup import grid_of
from amr.simulation.stored import stored_terrain
from amr.storage.tree import Grid, Reals
from amr.support.progress import report
from amr.support.wording import place

MOST_CELLS = 2**25  # on the pyramid's finest level, unless the root level alone has more
MOST_SAMPLES = 2**26  # of an expression
SAMPLES_AT_ONCE = 2**21  # on the host


def terrain_pyramid(case: Case, max_level: int | None = None, device: Device | None = None) -> list[Reals]:
    """Arrays indexed [x, y], from the root level down. Empty for equations without terrain."""
    field, grid = case.physics().terrain_field, grid_of(case)
    if field is None:
        return []
    source, axes = case.initial[field], grid.dimensions
    level = 0 if source.constant is not None else case.mesh.max_level if max_level is None else max_level
    while level > 0 and math.prod(grid.cells) << axes * level > MOST_CELLS:
        level -= 1
    if isinstance(source, Stored):
        return pyramid_over(finite_heights(case, stored_terrain(source, grid, level)).T, grid, case)
    cells, spacing = [count << level for count in grid.cells], grid.spacing(level)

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

    sampler = device and isinstance(source, Expression | Raster) and source.constant is None and Sampler(device)
    finest = np.empty(cells[::-1])
    at_once = sampler.values_at_once / 4 if sampler else SAMPLES_AT_ONCE / math.prod(samples)
    rows = max(1, int(at_once / math.prod(cells[:-1])))
    for start in range(0, cells[-1], rows):
        report(f"Sampling the terrain: {start} of {cells[-1]} rows")
        slab = finest[start : start + rows]
        lattice = Lattice([*along[:-1], along[-1][:, start : start + rows]], np.zeros((1, axes), int), slab.shape[::-1])
        if sampler:
            (means,), faulty = sampler.evaluate(lattice, [Formula(program_of(source, lattice))], averaged=True)  # type: ignore[arg-type]
            slab[...] = means.read(slab.size).reshape(slab.shape)
        if not sampler or faulty:
            slab[...] = means_on_host(case, field, lattice).reshape(slab.shape)

    return pyramid_over(finest, grid, case)


def pyramid_over(finest: Reals, grid: Grid, case: Case) -> list[Reals]:
    """From heights that are indexed [y, x]. Each mean is over the ground that water can cover."""
    pyramid, level = [finest], (finest.shape[-1] // grid.cells[0]).bit_length() - 1
    weights = fluid_weights(case, grid, level) if level else None
    while pyramid[0].shape[-1] > grid.cells[0]:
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


def raised_pyramid(case: Case, max_levels: Sequence[int], device: Device) -> list[Reals]:
    """For a run whose mesh.max_level has risen through these values.

    Each adds detail to the terrain, and leaves the means of the levels before it as they were.
    """
    pyramid = terrain_pyramid(case, max_levels[0], device)
    for level in max_levels[1:]:
        finer, top = terrain_pyramid(case, level, device), len(pyramid)
        excess = pyramid[-1] - finer[top - 1] if pyramid else np.zeros(0)
        for heights in finer[top:]:
            excess = np.asarray(refined(excess), float)
            pyramid.append(heights + excess)
    return pyramid[: case.mesh.max_level + 1]


def means_on_host(case: Case, field: str, lattice: Lattice) -> Reals:
    """That of equal values is exact."""
    points = lattice.points()
    heights = case.initial[field].evaluate(**dict(zip(AXES, points, strict=False)))
    if not np.isfinite(heights).all():
        worst = np.unravel_index(np.argmin(np.isfinite(heights)), heights.shape)
        where = place(np.broadcast_to(along, heights.shape)[worst] for along in points)
        raise InputError(f"{case.name}: initial.{field} is {heights[worst]:g} at {where}. It must be finite.")
    heights = heights.reshape(-1, lattice.cells)
    return heights[0] + (heights - heights[0]).mean(0)


def coarsened(values: Reals) -> Reals:
    """Means over pairs along each axis."""
    for axis in range(values.ndim):
        lower, upper = (values[(slice(None),) * axis + (slice(first, None, 2),)] for first in (0, 1))
        values = 0.5 * (lower + upper)
    return values


def refined(values: Reals) -> Reals:
    for axis in range(values.ndim):
        values = values.repeat(2, axis)
    return values
