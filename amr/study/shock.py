"""Finding a blast's outer shock in a solution, along rays from the centre of the domain."""

import math
from dataclasses import dataclass

import numpy as np

from amr.analysis import Snapshot
from amr.storage.tree import Reals

DISTURBED = 1.1  # times the density of the gas at rest. The blast's shock more than doubles it
FEWEST_RAYS = 256
RAYS_PER_BLOCK = 2  # where the rays are furthest apart
POINTS_AT_ONCE = 2**20


@dataclass(frozen=True)
class Shock:
    """An entry per ray. Where no shock was found, the radius is NaN and the level is -1."""

    radius: Reals
    level: Reals  # the coarsest that any cell of the shock lies on


def find_shock(snapshot: Snapshot, max_level: int) -> Shock:
    """The shock reaches from the steepest fall of the outermost flank of density to the foot of that flank."""
    grid = snapshot.tree.grid
    centre, reach = np.add(grid.lower, grid.upper) / 2, grid.width.min() / 2
    step = grid.spacing(max_level).min()
    radii = np.arange(step / 2, reach, step)
    rays = directions(grid.dimensions, reach / (step * grid.block))
    at_rest = snapshot.sample("density", [grid.lower])[0]  # a corner is the last place that the blast reaches

    batches = np.array_split(rays, math.ceil(len(rays) * len(radii) / POINTS_AT_ONCE))
    profiles = (snapshot.sample("density", centre + batch[:, None] * radii[:, None]) for batch in batches)
    first, last = np.array([shock_span(density, at_rest) for batch in profiles for density in batch]).T
    across = np.minimum(first[:, None] + np.arange((last - first).max() + 1), last[:, None])
    levels = snapshot.sample("level", centre + rays[:, None] * radii[across, None]).min(axis=1)
    return Shock(np.where(first < 0, np.nan, radii[first] + step / 2), np.where(first < 0, -1, levels))


def shock_span(density: Reals, at_rest: float) -> tuple[int, int]:
    """The first and the last sample of the shock on one ray, or -1 twice if it is not between the ray's ends."""
    disturbed = np.flatnonzero(density > DISTURBED * at_rest)
    if not disturbed.size or disturbed[-1] == len(density) - 1:
        return -1, -1
    foot = int(disturbed[-1]) + 1
    falls = -np.diff(density[: foot + 1])
    crest = int(np.flatnonzero(falls < 0).max(initial=-1)) + 1
    return crest + int(np.argmax(falls[crest:])), foot


def directions(dimensions: int, blocks: float) -> Reals:
    """Unit vectors, spread evenly enough to meet each block on a sphere with a radius of so many blocks."""
    if dimensions == 1:
        return np.array([[-1.0], [1.0]])
    surface = 2 * math.pi * blocks if dimensions == 2 else 4 * math.pi * blocks**2
    count = max(FEWEST_RAYS, math.ceil(RAYS_PER_BLOCK * surface))
    turn = np.arange(count) + 0.5
    if dimensions == 2:
        return np.column_stack([np.cos(2 * math.pi * turn / count), np.sin(2 * math.pi * turn / count)])
    height, angle = 1 - 2 * turn / count, math.pi * (3 - math.sqrt(5)) * turn  # a Fibonacci lattice
    ring = np.sqrt(1 - height**2)
    return np.column_stack([ring * np.cos(angle), ring * np.sin(angle), height])
